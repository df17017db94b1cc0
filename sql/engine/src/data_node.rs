//! What runs on a node whose only role is `data`: no sessions and no catalog, only the work that other nodes send.

use std::path::Path;
use std::sync::Arc;

use fulmar_exec::Executor;
use fulmar_tables::{DataServer, Options};
use fulmar_types::{Error, Result};

pub struct DataNode {
    server: DataServer,
    /// Takes the tasks of queries.
    _executor: Executor,
}

impl DataNode {
    /// Returns once the cluster counts it as up. Its work will run on the calling runtime.
    pub async fn open(folder: &Path, options: Options) -> Result<Arc<Self>> {
        let memory_bytes = options.query_memory_bytes;
        let server = DataServer::open(folder, options).await?;
        let node = Arc::new(Self { _executor: Executor::new(memory_bytes, None, server.depot(), None)?, server });
        // Last, since work arrives from then on.
        node.server.take_work().await?;
        Ok(node)
    }

    pub fn can_serve(&self) -> bool {
        self.server.can_serve()
    }

    /// Returns when its cluster has no place for it any more.
    pub async fn stopped(&self) -> Error {
        self.server.stopped().await
    }

    pub async fn shutdown(&self) {
        self.server.shutdown().await;
    }
}

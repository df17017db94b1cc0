//! A node's port to the other nodes, and the threads behind it.

use std::sync::Arc;

use fulmar_engine::STACK_BYTES;
use fulmar_raft::{Peering, TcpTransport, Tls};
use tokio::runtime::Runtime;

use crate::Failure;
use crate::config::ClusterConfig;

const THREADS: usize = 2;

/// Raft and the transport run on threads of their own, so that no heartbeat waits behind a statement's work.
/// Dropping this stops them.
pub struct ClusterThreads(Option<Runtime>);

impl Drop for ClusterThreads {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

pub fn bind(config: &ClusterConfig, tls: Option<Tls>) -> Result<(Peering, ClusterThreads), Failure> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(THREADS)
        .thread_name("fulmar-cluster")
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()?;
    let bound = {
        let _entered = runtime.enter();
        TcpTransport::bind(config.listen, &config.key, tls)
    };
    let threads = ClusterThreads(Some(runtime));
    let transport = bound?;
    let advertise = config.advertise.clone().unwrap_or_else(|| transport.address().to_string());
    Ok((
        Peering {
            transport: Arc::new(transport),
            advertise,
            set: config.set.clone(),
            join: config.join.clone(),
            roles: config.roles,
            site: config.site.clone(),
        },
        threads,
    ))
}

//! Working on rows that a request describes, which is how a data server reads a table without a catalog.
//!
//! | module | job |
//! | --- | --- |
//! | `divide` | pruning a table on the root, and cutting it into portions |
//! | `portion`, `sound` | what travels, and checking it where it arrives |
//! | `shipped` | a portion's fresh rows, as columns |
//! | `kept` | the files that stay open between requests |
//! | `figures` | what a node tells the others of itself |

mod divide;
mod figures;
mod kept;
mod portion;
mod shipped;
mod sound;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use fulmar_raft::{Messenger, Service, Transport};
use fulmar_state::{NodeId, TableId};
use fulmar_types::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::divide::Division;
pub use self::figures::Figures;
pub(crate) use self::kept::Kept;
pub use self::portion::Portion;
pub(crate) use self::shipped::Shipped;
pub(crate) use self::sound::check_described;
use crate::delegate::Output;
use crate::files::Files;
use crate::{Attached, Scratch, View};

/// What any node has for working on files that a request describes. Clones share one, and do not keep the node running,
/// so a handler may hold one.
#[derive(Clone)]
pub struct Depot(Arc<Inner>);

struct Inner {
    messenger: Messenger,
    folder: PathBuf,
    files: Arc<Files>,
    empty: View,
    scanned_rows: AtomicU64,
    output: Output,
}

impl Depot {
    /// It answers pings from now on.
    pub(crate) fn open(messenger: Messenger, folder: &Path, files: Arc<Files>) -> Self {
        let (empty, scanned_rows) = (View::new(Arc::default(), Arc::default()), AtomicU64::new(0));
        let depot = Self(Arc::new(Inner {
            messenger,
            folder: folder.into(),
            files,
            empty,
            scanned_rows,
            output: Output::default(),
        }));
        depot.listen();
        depot
    }

    pub fn id(&self) -> NodeId {
        self.0.messenger.id()
    }

    pub fn messenger(&self) -> &Messenger {
        &self.0.messenger
    }

    /// The node's data folder.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// None on a single server.
    pub fn transport(&self) -> Option<Arc<dyn Transport>> {
        self.0.messenger.transport().cloned()
    }

    pub fn scratch(&self) -> Scratch {
        Scratch::new(&self.0.files.store)
    }

    pub(crate) fn files(&self) -> &Arc<Files> {
        &self.0.files
    }

    pub(crate) fn output(&self) -> &Output {
        &self.0.output
    }

    /// Of a catalog that has no tables.
    pub fn empty_view(&self) -> View {
        self.0.empty.clone()
    }

    /// Scans, seeks and statistics of `as_id` then read the portion. Reads nothing. 08P01 if it is malformed.
    ///
    /// Only the view that the portion was cut from keeps its files from being deleted.
    pub fn attach(&self, view: View, as_id: TableId, portion: Portion) -> Result<View> {
        portion.check()?;
        let Portion { table, files, dead, fresh, buckets } = portion;
        let shipped = Shipped::new(&table, fresh, buckets)?;
        let layout = self.files().lay_out_described(table, files, dead.iter().any(|ids| !ids.is_empty()))?;
        Ok(view.attach(as_id, Attached::portion(layout, dead, shipped)))
    }

    /// The handler runs on the calling runtime, and to its end even if its caller has gone.
    pub fn answer<Q, A, F>(&self, service: Service, handle: impl Fn(NodeId, Q) -> F + Send + Sync + 'static)
    where
        Q: DeserializeOwned + 'static,
        A: Serialize,
        F: Future<Output = Result<A>> + Send + 'static,
    {
        self.0.messenger.answer(service, handle);
    }

    /// Counts rows that a task has scanned here.
    pub fn note_scanned(&self, rows: u64) {
        self.0.scanned_rows.fetch_add(rows, Relaxed);
    }
}

impl fmt::Debug for Depot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Depot").field("id", &self.id()).finish_non_exhaustive()
    }
}

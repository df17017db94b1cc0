//! Has the other roots and the data servers load a serving table's new files before the entry that names them is proposed.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use fulmar_raft::Service;
use fulmar_state::{DataFile, NodeId, Table};
use fulmar_types::{Error, Result};
use futures::future::{join, join_all};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

use super::pin_each;
use crate::database::{Shared, stopped};
use crate::files::{OpenFile, StoredFile};

/// A writer waits a second for the others, and one more for each of these, up to the most.
const BYTES_A_SECOND: u64 = 64 << 20;
pub(super) const MAX_WAIT: Duration = Duration::from_secs(5);
/// How long a node keeps files that no entry has named, once it has loaded them. That delays their deletion.
pub(super) const LAPSE_AFTER: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(super) struct Notice {
    /// The entry may be the one that creates or alters it.
    pub table: Arc<Table>,
    pub files: Vec<Arc<DataFile>>,
}

/// Announced files, each with the time at which it lapses. Held open, they share their pieces with the layout to come.
#[derive(Default)]
pub(super) struct Expected(Mutex<Vec<(Instant, Arc<OpenFile>)>>);

impl Expected {
    pub fn forget(&self, named: &[Arc<OpenFile>]) {
        let named: HashSet<_> = named.iter().map(|file| file.id).collect();
        self.0.lock().retain(|(_, file)| !named.contains(&file.id));
    }

    pub fn forget_lapsed(&self) {
        self.0.lock().retain(|(lapses_at, _)| Instant::now() < *lapses_at);
    }
}

impl Shared {
    /// Returns once the others have loaded those of the files that are a serving table's, or have taken too long.
    pub async fn herald(&self, files: &[StoredFile]) {
        if !self.node.has_peering() {
            return;
        }
        let tables = files.chunk_by(|one, next| Arc::ptr_eq(&one.open.table, &next.open.table));
        let notices: Vec<_> = tables.filter(|files| files[0].open.table.is_serving()).map(Notice::of).collect();
        let bytes: u64 = notices.iter().flat_map(|notice| &notice.files).map(|file| file.bytes).sum();
        let patience = Duration::from_secs(1 + bytes / BYTES_A_SECOND).min(MAX_WAIT);
        let mut calls = Vec::new();
        for node in self.other_roots() {
            for notice in &notices {
                calls.push(timeout(patience, self.node.ask::<_, ()>(node, Service::Serving, notice)));
            }
        }
        join(join_all(calls), self.preload(&notices, patience)).await;
    }

    /// Without those that are thought to be away.
    fn other_roots(&self) -> Vec<NodeId> {
        let catalog = self.node.catalog();
        let nodes = catalog.replica_leases().filter(|(_, lease)| lease.on_duty).map(|(_, lease)| lease.node);
        let is_root = |node| catalog.cluster().member(node).is_some_and(|member| member.roles.root);
        nodes.filter(|&node| node != self.node.id() && is_root(node)).collect()
    }

    async fn expect(&self, Notice { table, files }: Notice) -> Result<()> {
        if table.keys.iter().flat_map(|key| &key.columns).any(|&position| position >= table.columns.len()) {
            return Err(Error::internal("files were announced with a malformed table"));
        }
        if !self.serves(&table) {
            return Ok(());
        }
        let files: Vec<_> = files.into_iter().map(|file| self.files.reopen(&table, file).open).collect();
        let loaded = pin_each(&self.files, &files).await;
        let lapses_at = Instant::now() + LAPSE_AFTER;
        self.serving.expected.0.lock().extend(files.into_iter().map(|file| (lapses_at, file)));
        loaded
    }
}

impl Notice {
    fn of(files: &[StoredFile]) -> Self {
        Self { table: files[0].open.table.clone(), files: crate::files::descriptions(files) }
    }
}

pub(crate) fn listen(shared: &Arc<Shared>) {
    let weak = Arc::downgrade(shared);
    shared.node.answer(Service::Serving, move |_, notice: Notice| {
        let shared = weak.upgrade();
        async move { shared.ok_or_else(stopped)?.expect(notice).await }
    });
}

//! Keeps the files of tables with `serving = true` pinned in the cache of whoever answers their lookups: of every root
//! that reads them itself, as described here, and of the data servers that [`assign`] tells.
//!
//! A new file is pinned before the entry that names it: by its writer, from the bytes in hand, and by the other roots
//! when the writer tells them. That is for speed alone. Each root also pins whatever its latest catalog names and it
//! lacks, and unpins what the catalog no longer names, so any step may fail or be repeated.

mod assign;
mod herald;
mod holdings;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use foldhash::HashSet;
use fulmar_state::{Table, TableId};
use fulmar_types::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub(crate) use self::assign::keep_assigning;
use self::herald::Expected;
pub(crate) use self::herald::listen;
pub use self::holdings::Held;
pub(crate) use self::holdings::{Holdings, serve_roots};
use crate::aggregate::prepare_seeks;
use crate::database::Shared;
use crate::files::{Files, OpenFile};
use crate::{Database, View};

#[derive(Default)]
pub(crate) struct Serving {
    /// The files of serving tables, as of the last pass.
    files: Mutex<Vec<Weak<OpenFile>>>,
    expected: Expected,
    /// The tables that the log has been told do not fit.
    too_large: Mutex<BTreeSet<TableId>>,
}

/// How much of a table's latest version is pinned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pinned {
    pub files: u64,
    /// In memory.
    pub bytes: u64,
}

impl Database {
    /// On this node, for each table that has a pinned file.
    pub fn pinned(&self) -> BTreeMap<TableId, Pinned> {
        let mut tables = BTreeMap::<_, Pinned>::new();
        for file in self.shared.served_files(&self.view()) {
            if let Some(bytes) = file.pinned_bytes() {
                let pinned = tables.entry(file.table.id).or_default();
                *pinned = Pinned { files: pinned.files + 1, bytes: pinned.bytes + bytes as u64 };
            }
        }
        tables
    }
}

impl Shared {
    /// Whether this node pins the table's files.
    pub fn serves(&self, table: &Table) -> bool {
        table.is_serving() && self.node.roles().root && self.reads_itself(table)
    }

    /// As the catalog has it. A lookup that no data server answers is read here all the same.
    fn reads_itself(&self, table: &Table) -> bool {
        let catalog = self.node.catalog();
        let Some(here) = catalog.cluster().member(self.node.id()).filter(|_| self.node.has_peering()) else {
            return true;
        };
        let has_servers = || catalog.cluster().servers(&here.site, table.server_set()).any(|(id, _)| catalog.is_up(id));
        self.is_server_of(&catalog, table) || !(table.is_confined() || has_servers())
    }

    /// Brings the pins of the chosen tables up to date with the latest version, and unpins the files of any table that
    /// have left it. A file that cannot be read does not keep the others from being pinned.
    pub async fn warm(&self, is_chosen: impl Fn(TableId) -> bool) -> Result<()> {
        let mut files = {
            let view = self.view();
            let tables = view.catalog().states().map(|state| &state.table);
            let tables = tables.filter(|table| is_chosen(table.id) && table.is_serving() && self.node.roles().root);
            for part in tables.filter_map(|table| view.committed(table.id)).collect::<Vec<_>>() {
                part.stored_statistics();
                prepare_seeks(part).await?;
            }
            self.served_files(&view)
        };
        self.files.free_retired();
        files.retain(|file| is_chosen(file.table.id));
        // New before old, since they may share pieces. Then again, in the room that the old have left.
        let pinned = pin_each(&self.files, &files).await;
        self.unpin_departed(&files);
        pinned?;
        if files.iter().any(|file| file.pinned_bytes().is_none()) {
            let pinned = pin_each(&self.files, &files).await;
            self.unpin_departed(&files);
            pinned?;
        }
        self.warn_of_overflow(&files);
        Ok(())
    }

    /// Lets go of the files that another node announced and has not committed in time.
    pub fn forget_unfulfilled(&self) {
        self.serving.expected.forget_lapsed();
    }

    fn served_files(&self, view: &View) -> Vec<Arc<OpenFile>> {
        let states = view.catalog().states().filter(|state| self.serves(&state.table));
        let parts = states.filter_map(|state| view.committed(state.table.id));
        parts.flat_map(|part| &part.layout.files).map(|file| file.open.clone()).collect()
    }

    /// `seen` are files that some version has named. They may have departed while they were being pinned.
    fn unpin_departed(&self, seen: &[Arc<OpenFile>]) {
        self.serving.expected.forget(seen);
        let mut listed = self.serving.files.lock();
        let latest = self.served_files(&self.view());
        let staying: HashSet<_> = latest.iter().map(Arc::as_ptr).collect();
        let known = listed.iter().filter_map(Weak::upgrade).chain(seen.iter().cloned());
        known.filter(|file| !staying.contains(&Arc::as_ptr(file))).for_each(|file| file.unpin());
        *listed = latest.iter().map(Arc::downgrade).collect();
    }

    /// Once for each table, until it has fitted again.
    fn warn_of_overflow(&self, files: &[Arc<OpenFile>]) {
        let (mut warned, view) = (self.serving.too_large.lock(), self.view());
        warned.retain(|&table| view.state(table).is_some_and(|state| state.table.is_serving()));
        let mut latest = self.served_files(&view);
        let tried: HashSet<_> = files.iter().map(Arc::as_ptr).collect();
        latest.retain(|file| tried.contains(&Arc::as_ptr(file)));
        for files in latest.chunk_by(|one, next| one.table.id == next.table.id) {
            let (table, pinned) = (&files[0].table, files.iter().filter_map(|file| file.pinned_bytes()).count());
            if pinned == files.len() {
                warned.remove(&table.id);
            } else if warned.insert(table.id) {
                tracing::warn!(
                    "only {pinned} of the {} files of serving table \"{}\" are pinned: serving tables may take {} kB \
                     of the cache, which --memory sets",
                    files.len(),
                    table.name,
                    self.files.cache.most_pinned_bytes() >> 10,
                );
            }
        }
    }
}

async fn pin_each(all: &Files, files: &[Arc<OpenFile>]) -> Result<()> {
    let mut loads = Vec::new();
    for file in files.iter().filter(|file| file.pinned_bytes().is_none()) {
        loads.push(async move { Ok(file.pin().await) });
    }
    all.store.overlap(loads).await?.into_iter().collect()
}

//! The files that roots have told a data server to pin, and those that it knows by name.
//!
//! All of it may be lost: a root repeats what is to be pinned, and describes whatever the server says that it lacks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use foldhash::{HashMap, HashSet};
use fulmar_raft::Service;
use fulmar_state::{FileId, Table, TableId};
use fulmar_types::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::herald::LAPSE_AFTER;
use super::{Pinned, pin_each};
use crate::Depot;
use crate::courier::{self, Described, Edition};
use crate::files::{OpenFile, StoredFile};

const MAX_EDITIONS: usize = 4096;

/// A file as one definition of its table has it.
pub(crate) type Name = (Edition, FileId);

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Pin these files, which an entry is about to name.
    Expect(Described),
    /// Gives the names that it has no description of, and has then done nothing.
    Hold(Assignment),
    /// Gives a [`Held`] for each table.
    Report,
}

/// All that one server is to pin.
#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    /// Of the log. A root that lags is not heeded.
    pub position: u64,
    pub files: Vec<Name>,
    pub described: Vec<Described>,
    /// Whether to answer only once they are loaded.
    pub waits: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Response {
    Lacks(Vec<Name>),
    Report(BTreeMap<TableId, Held>),
}

/// What one data server has of a serving table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    /// Those that it is the first or second choice for.
    pub files: u64,
    pub pinned: Pinned,
}

pub(crate) struct Holdings {
    pub depot: Depot,
    state: Mutex<State>,
    /// The files that may have a pin of ours. Whoever has the lock is bringing the pins up to date.
    pinned: tokio::sync::Mutex<Vec<Arc<OpenFile>>>,
    is_stale: AtomicBool,
}

#[derive(Default)]
struct State {
    position: u64,
    assigned: HashMap<Name, StoredFile>,
    /// Each with the time at which it lapses.
    expected: Vec<(Instant, Arc<OpenFile>)>,
    editions: HashMap<Edition, Arc<Table>>,
}

/// Has the node answer lookups and pin what it is told to. Slow work will run on the calling runtime.
pub(crate) fn serve_roots(depot: &Depot) {
    let holdings = Arc::new(Holdings {
        depot: depot.clone(),
        state: Mutex::default(),
        pinned: tokio::sync::Mutex::default(),
        is_stale: AtomicBool::new(false),
    });
    courier::listen(&holdings);
    depot.messenger().answer(Service::Holdings, move |_, request| holdings.clone().heed(request));
}

impl Holdings {
    /// The files of these names, or else the names that are neither known nor described.
    pub fn open(&self, names: &[Name], described: &[Described]) -> Result<Result<Vec<StoredFile>, Vec<Name>>> {
        let given = self.learn(described)?;
        let (state, mut files, mut lacking) = (self.state.lock(), Vec::with_capacity(names.len()), Vec::new());
        for name @ (edition, id) in names {
            let kept = || {
                let (table, file) = (state.editions.get(edition)?, self.depot.files().kept.reuse(*id)?);
                (Arc::ptr_eq(table, &file.open.table) || table.is_identical(&file.open.table)).then_some(file)
            };
            match given.get(name).or_else(|| state.assigned.get(name)).cloned().or_else(kept) {
                Some(file) => files.push(file),
                None => lacking.push(*name),
            }
        }
        let mut seen = HashSet::default();
        lacking.retain(|name| seen.insert(*name));
        Ok(if lacking.is_empty() { Ok(files) } else { Err(lacking) })
    }

    fn learn(&self, described: &[Described]) -> Result<HashMap<Name, StoredFile>> {
        let mut given = HashMap::default();
        for Described { edition, table, files } in described {
            let files = self.depot.files().open_described(table, files)?;
            let editions = &mut self.state.lock().editions;
            if editions.len() >= MAX_EDITIONS {
                editions.clear();
            }
            editions.insert(*edition, files.first().map_or(table, |file| &file.open.table).clone());
            given.extend(files.into_iter().map(|file| ((*edition, file.meta.id), file)));
        }
        Ok(given)
    }

    async fn heed(self: Arc<Self>, request: Request) -> Result<Response> {
        let waits = match request {
            Request::Expect(described) => {
                let (files, lapses_at) = (self.learn(&[described])?, Instant::now() + LAPSE_AFTER);
                self.state.lock().expected.extend(files.into_values().map(|file| (lapses_at, file.open)));
                tokio::spawn(self.clone().forget_lapsed());
                true
            }
            Request::Hold(assignment) => match self.take(&assignment)? {
                lacking if lacking.is_empty() => assignment.waits,
                lacking => return Ok(Response::Lacks(lacking)),
            },
            Request::Report => return Ok(Response::Report(self.report())),
        };
        let settling = tokio::spawn(self.settle());
        if waits {
            settling.await.ok();
        }
        Ok(Response::Lacks(Vec::new()))
    }

    /// Gives the names that it lacks.
    fn take(&self, Assignment { position, files: names, described, .. }: &Assignment) -> Result<Vec<Name>> {
        // An expected file's description will not do: it is numbered anew as it commits, and the pin then goes to
        // whoever first opens it so.
        let given = self.learn(described)?;
        let state = &mut *self.state.lock();
        let find = |name| given.get(name).or_else(|| state.assigned.get(name));
        let lacking: Vec<_> = names.iter().filter(|name| find(name).is_none()).copied().collect();
        if lacking.is_empty() && *position >= state.position {
            state.assigned = names.iter().filter_map(|name| Some((*name, find(name)?.clone()))).collect();
            state.position = *position;
            let named: HashSet<_> = names.iter().map(|(_, id)| id).collect();
            state.expected.retain(|(_, file)| !named.contains(&file.id));
        }
        Ok(lacking)
    }

    async fn forget_lapsed(self: Arc<Self>) {
        sleep(LAPSE_AFTER).await;
        self.state.lock().expected.retain(|(lapses_at, _)| Instant::now() < *lapses_at);
        self.settle().await;
    }

    /// Pins what is assigned or expected, and unpins the rest. What fails is tried again with the next assignment.
    async fn settle(self: Arc<Self>) {
        self.is_stale.store(true, SeqCst);
        let mut pinned = self.pinned.lock().await;
        if !self.is_stale.swap(false, SeqCst) {
            return;
        }
        let wanted: Vec<_> = {
            let State { assigned, expected, .. } = &*self.state.lock();
            assigned.values().map(|file| &file.open).chain(expected.iter().map(|(_, file)| file)).cloned().collect()
        };
        // New before old, since they may share pieces. Then again, in the room that the old have left.
        let files = self.depot.files();
        let mut loaded = pin_each(files, &wanted).await;
        let staying: HashSet<_> = wanted.iter().map(|file| Arc::as_ptr(file).addr()).collect();
        pinned.retain(|file| !staying.contains(&Arc::as_ptr(file).addr()));
        pinned.iter().for_each(|file| file.unpin());
        if loaded.is_ok() && !pinned.is_empty() {
            loaded = pin_each(files, &wanted).await;
        }
        *pinned = wanted;
        if let Err(error) = loaded {
            tracing::warn!("could not load all the files of serving tables: {error}");
        }
    }

    fn report(&self) -> BTreeMap<TableId, Held> {
        let mut tables = BTreeMap::<_, Held>::new();
        for ((edition, _), file) in &self.state.lock().assigned {
            let (held, bytes) = (tables.entry(edition.table).or_default(), file.open.pinned_bytes());
            held.files += 1;
            held.pinned.files += u64::from(bytes.is_some());
            held.pinned.bytes += bytes.unwrap_or_default() as u64;
        }
        tables
    }
}

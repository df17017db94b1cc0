//! Lookups on a root that leaves a table's files to data servers.
//!
//! | module | job |
//! | --- | --- |
//! | `fetch` | the root's share: pruning, deletes, fresh rows and merging |
//! | `dispatch` | choosing a server for each probe, hedging, and moving away from one that fails |
//! | `line` | sharing calls to one server, and noticing that it is silent |
//! | `answer` | the data server's share: searching tablets |
//! | `message` | what travels |

mod answer;
mod dispatch;
mod fetch;
mod line;
mod message;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use fulmar_state::{Catalog, FileId, NodeId, Placement, Table, TableId};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;
use tokio::runtime::Handle;

pub(crate) use self::answer::listen;
use self::dispatch::Budget;
pub use self::fetch::{Fetch, Fetched, Find, SeekStanding, SentRows, SentTotals};
use self::line::{Counts, Line};
pub use self::message::Extent;
pub(crate) use self::message::{Described, Edition};
use crate::database::Shared;
use crate::read::Part;
use crate::{Database, Fleet, View};

const MAX_EDITIONS: usize = 4096;

/// Carries a root's lookups to data servers. Clones share their lines.
#[derive(Clone)]
pub struct Courier {
    lines: Arc<Lines>,
    /// The servers that have answered, if that is wanted.
    trace: Option<Arc<Mutex<BTreeSet<NodeId>>>>,
}

struct Lines {
    shared: Arc<Shared>,
    fleet: Fleet,
    runtime: Handle,
    by_server: ArcSwap<BTreeMap<NodeId, Arc<Line>>>,
    budget: Budget,
    /// By the definition's address, which the weak pointer keeps from being used again.
    editions: Mutex<HashMap<usize, (Weak<Table>, Edition)>>,
}

/// One view's way to the data servers of one table.
pub struct Route<'a> {
    courier: &'a Courier,
    parts: [Option<Part<'a>>; 2],
    /// The definition that the rows have.
    table: &'a Arc<Table>,
    /// The one that says where they are to be read.
    latest: Arc<Table>,
    placement: Placement,
}

/// What a root has sent to one data server since it started.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    pub server: NodeId,
    pub seeks: u64,
    pub requests: u64,
    pub calls: u64,
    pub descriptions: u64,
    pub hedges: u64,
    pub failures: u64,
    /// How long an answer may take before it is hedged.
    pub patience: Duration,
    pub is_silent: bool,
}

impl Courier {
    /// None on a single server.
    pub fn of(database: &Database) -> Option<Self> {
        let lines = Lines {
            runtime: database.depot().messenger().transport()?.runtime().unwrap_or_else(Handle::current),
            shared: database.shared.clone(),
            fleet: database.fleet(),
            by_server: ArcSwap::default(),
            budget: Budget::full(),
            editions: Mutex::default(),
        };
        Some(Self { lines: Arc::new(lines), trace: None })
    }

    /// One that remembers the servers that answer it.
    pub fn tracing(&self) -> Self {
        Self { lines: self.lines.clone(), trace: Some(Arc::default()) }
    }

    /// Their addresses.
    pub fn traced(&self) -> Vec<String> {
        let servers = self.trace.as_ref().map(|trace| trace.lock().clone()).unwrap_or_default();
        servers.into_iter().filter_map(|server| self.lines.fleet.address(server)).collect()
    }

    pub fn traffic(&self) -> Vec<Traffic> {
        let traffic = |Line { server, .. }: &Line| {
            let Counts { seeks, errands, calls, hedges, failures, descriptions } = &server.counts;
            Traffic {
                server: server.id,
                seeks: seeks.load(Relaxed),
                requests: errands.load(Relaxed),
                calls: calls.load(Relaxed),
                descriptions: descriptions.load(Relaxed),
                hedges: hedges.load(Relaxed),
                failures: failures.load(Relaxed),
                patience: server.patience(),
                is_silent: server.silent_for().is_some(),
            }
        };
        self.lines.by_server.load().values().map(|line| traffic(line)).collect()
    }

    /// None if this node reads the table itself.
    pub fn route<'a>(&'a self, view: &'a View, table: TableId) -> Result<Option<Route<'a>>> {
        let parts = view.parts(table)?;
        let Some(table) = parts.iter().flatten().map(|part| &part.layout.table).next() else { return Ok(None) };
        let catalog = self.lines.shared.node.catalog();
        let latest = catalog.state(table.id).map_or(table, |state| &state.table);
        if self.lines.shared.is_server_of(&catalog, latest) {
            return Ok(None);
        }
        let (placement, latest) = (self.lines.fleet.placement(latest), latest.clone());
        let route = Route { courier: self, parts, table, latest, placement };
        if route.placement.servers().is_empty() {
            return route.without_servers();
        }
        Ok(route.parts.iter().flatten().any(|part| !part.layout.files.is_empty()).then_some(route))
    }

    fn line(&self, server: NodeId) -> Arc<Line> {
        let Lines { shared, fleet, runtime, by_server, .. } = &*self.lines;
        if let Some(line) = by_server.load().get(&server) {
            return line.clone();
        }
        let (line, catalog) =
            (Arc::new(Line::open(server, shared.clone(), fleet.clone(), runtime)), shared.node.catalog());
        let earlier = by_server.rcu(|lines| {
            let mut lines = BTreeMap::clone(lines);
            lines.retain(|&id, _| !catalog.cluster().has_removed(id));
            lines.entry(server).or_insert_with(|| line.clone());
            lines
        });
        earlier.get(&server).cloned().unwrap_or(line)
    }

    fn edition(&self, table: &Arc<Table>) -> Result<Edition> {
        let (mut editions, address) = (self.lines.editions.lock(), Arc::as_ptr(table).addr());
        if let Some(&(_, edition)) = editions.get(&address) {
            return Ok(edition);
        }
        if editions.len() >= MAX_EDITIONS {
            editions.clear();
        }
        let edition = Edition::of(table)?;
        editions.insert(address, (Arc::downgrade(table), edition));
        Ok(edition)
    }

    fn note_answer(&self, server: NodeId) {
        if let Some(trace) = &self.trace {
            trace.lock().insert(server);
        }
    }
}

impl Route<'_> {
    /// The first in the file's order of preference that is fit, be it avoided or not if need be.
    fn choose(&self, file: FileId, is_fit: impl Fn(NodeId) -> bool) -> Option<NodeId> {
        self.placement.choices(file).into_iter().flatten().find(|&server| is_fit(server)).or_else(|| {
            let node = &self.courier.lines.shared.node;
            let catalog = node.catalog();
            let up = Placement::of(&catalog, &catalog.cluster().member(node.id())?.site, self.latest.server_set());
            let unfit: Vec<_> = up.servers().iter().copied().filter(|&server| !is_fit(server)).collect();
            up.without(&unfit).choices(file)[0]
        })
    }

    fn share_bytes(&self) -> u64 {
        let bytes: u64 = self.parts.iter().flatten().map(|part| part.layout.file_bytes).sum();
        bytes / self.placement.servers().len().max(1) as u64
    }

    fn is_confined(&self) -> bool {
        self.latest.is_confined()
    }

    /// None, if this node may read the table itself.
    fn without_servers<T>(&self) -> Result<Option<T>> {
        if !self.is_confined() {
            return Ok(None);
        }
        let (table, set) = (&self.latest.name, self.latest.server_set());
        Err(Error::new(SqlState::CannotConnectNow, format!("no data server of set \"{set}\" is up"))
            .detail(format!("Table \"{table}\" is confined to that set."))
            .hint(format!(
                "Start a node with --roles data --server-set {set}, or reset the table's parameter servers."
            )))
    }
}

impl Shared {
    /// Whether this node is a data server of the table's set.
    pub fn is_server_of(&self, catalog: &Catalog, table: &Table) -> bool {
        let here = catalog.cluster().member(self.node.id());
        here.is_some_and(|here| here.roles.data && here.set == table.server_set())
    }
}

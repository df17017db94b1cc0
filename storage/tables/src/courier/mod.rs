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
use fulmar_types::Result;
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
use crate::{Database, View};

const MAX_EDITIONS: usize = 4096;

/// Carries a root's lookups to data servers. Clones share their lines.
#[derive(Clone)]
pub(crate) struct Courier {
    lines: Arc<Lines>,
    /// The servers that have answered, if that is wanted.
    trace: Option<Arc<Mutex<BTreeSet<NodeId>>>>,
}

struct Lines {
    shared: Arc<Shared>,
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

impl Database {
    /// The same view, whose [`View::route`] then leads to data servers.
    #[inline]
    pub fn routing(&self, mut view: View) -> View {
        view.courier.clone_from(&self.courier);
        view
    }

    pub fn lookup_traffic(&self) -> Vec<Traffic> {
        self.courier.as_ref().map(Courier::traffic).unwrap_or_default()
    }
}

impl View {
    /// None if this node reads the table itself.
    #[inline]
    pub fn route(&self, table: TableId) -> Result<Option<Route<'_>>> {
        self.courier.as_ref().map_or(Ok(None), |courier| courier.route(self, table))
    }

    /// The same view, which remembers the servers that answer its lookups.
    pub fn tracing(mut self) -> Self {
        self.courier.iter_mut().for_each(|courier| courier.trace = Some(Arc::default()));
        self
    }

    /// Their addresses.
    pub fn traced(&self) -> Vec<String> {
        let Some(Courier { lines, trace: Some(trace) }) = &self.courier else { return Vec::new() };
        trace.lock().iter().filter_map(|&server| lines.shared.fleet.address(server)).collect()
    }
}

impl Courier {
    /// None on a single server.
    pub fn of(shared: &Arc<Shared>) -> Option<Self> {
        let lines = Lines {
            runtime: shared.depot.messenger().transport()?.runtime().unwrap_or_else(Handle::current),
            shared: shared.clone(),
            by_server: ArcSwap::default(),
            budget: Budget::full(),
            editions: Mutex::default(),
        };
        Some(Self { lines: Arc::new(lines), trace: None })
    }

    fn traffic(&self) -> Vec<Traffic> {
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

    fn route<'a>(&'a self, view: &'a View, table: TableId) -> Result<Option<Route<'a>>> {
        let parts = view.parts(table)?;
        let Some(table) = parts.iter().flatten().map(|part| &part.layout.table).next() else { return Ok(None) };
        let catalog = self.lines.shared.node.catalog();
        let latest = catalog.state(table.id).map_or(table, |state| &state.table);
        if self.lines.shared.is_server_of(&catalog, latest) {
            return Ok(None);
        }
        let (placement, latest) = (self.lines.shared.fleet.placement(latest), latest.clone());
        let route = Route { courier: self, parts, table, latest, placement };
        if route.placement.servers().is_empty() {
            return route.without_servers();
        }
        Ok(route.parts.iter().flatten().any(|part| !part.layout.files.is_empty()).then_some(route))
    }

    fn line(&self, server: NodeId) -> Arc<Line> {
        let Lines { shared, runtime, by_server, .. } = &*self.lines;
        if let Some(line) = by_server.load().get(&server) {
            return line.clone();
        }
        let (line, catalog) = (Arc::new(Line::open(server, shared.clone(), runtime)), shared.node.catalog());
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
        if self.is_confined() { Err(self.latest.no_server()) } else { Ok(None) }
    }
}

impl Shared {
    /// Whether this node is a data server of the table's set.
    pub fn is_server_of(&self, catalog: &Catalog, table: &Table) -> bool {
        let here = catalog.cluster().member(self.node.id());
        here.is_some_and(|here| here.roles.data && here.set == table.server_set())
    }
}

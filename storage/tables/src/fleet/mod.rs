//! What a root knows of the data servers: where files go, and which servers to keep away from.
//!
//! The catalog takes seconds to learn that a server has gone, and never learns that one is slow, so each root also
//! judges for itself. Any server can read any file, so a wrong judgement costs only cache misses.
//!
//! Silence is counted in short sleeps and not read from a clock. A pause of the root's own is then one sleep.

mod health;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use fulmar_raft::{Messenger, Service};
use fulmar_state::{Catalog, NodeId, Placement, Seating, Table};
use fulmar_types::Result;
use futures::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use self::health::Health;
use crate::Figures;
use crate::database::Shared;

/// The time between pings, and the unit in which silence is counted.
const TICK: Duration = Duration::from_millis(100);
const SILENT_TICKS: usize = 10;
/// One ping may fail on a connection that broke while the root was paused. The next dials anew.
const REFUSALS: usize = 2;
const LONGEST_BETWEEN_PROBES: Duration = Duration::from_secs(1);
/// A call is slow if it takes this long, and this many times as long as is usual for the others of its set.
const NEVER_SLOW: Duration = Duration::from_millis(5);
const SLOW_RATIO: u32 = 8;

/// The node that a fleet belongs to, which it does not keep running.
trait Root: Send + Sync {
    /// None once it has stopped.
    fn catalog(&self) -> Option<Arc<Catalog>>;
    fn ping(&self, server: NodeId) -> BoxFuture<'_, Result<()>>;
    fn figures(&self, node: NodeId) -> BoxFuture<'_, Result<Figures>>;
}

impl Root for (Weak<Shared>, Messenger) {
    fn catalog(&self) -> Option<Arc<Catalog>> {
        Some(self.0.upgrade()?.node.catalog())
    }

    fn ping(&self, server: NodeId) -> BoxFuture<'_, Result<()>> {
        self.1.ask(server, Service::Ping, &())
    }

    fn figures(&self, node: NodeId) -> BoxFuture<'_, Result<Figures>> {
        self.1.ask(node, Service::Figures, &())
    }
}

/// Clones share one.
#[derive(Clone)]
pub struct Fleet(Arc<Inner>);

struct Inner {
    id: NodeId,
    /// None on a single server.
    root: Option<Box<dyn Root>>,
    /// Where it pings: the cluster's own threads, if there are any.
    runtime: Handle,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    health: HashMap<NodeId, Health>,
    /// Each has a task that probes it.
    avoided: BTreeSet<NodeId>,
    /// Each has a task that pings it, and drops the sender when it is lost.
    watched: HashMap<NodeId, watch::Sender<()>>,
    seating: Option<Seating>,
    /// By set, for `seating` and `avoided`.
    sets: HashMap<String, Set>,
}

struct Set {
    up: Placement,
    in_use: Placement,
}

/// What one root thinks of one server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    pub is_avoided: bool,
    /// A moving average of the calls that were noted.
    pub latency: Option<Duration>,
}

enum Reply {
    Answer,
    Refusal,
    Silence,
}

impl Fleet {
    pub(crate) fn of(messenger: Messenger, shared: &Weak<Shared>) -> Self {
        let transport = messenger.transport();
        let runtime = transport.and_then(|transport| transport.runtime()).unwrap_or_else(Handle::current);
        Self::new(messenger.id(), transport.map(|_| Box::new((shared.clone(), messenger.clone())) as _), runtime)
    }

    fn new(id: NodeId, root: Option<Box<dyn Root>>, runtime: Handle) -> Self {
        Self(Arc::new(Inner { id, root, runtime, state: Mutex::default() }))
    }

    /// This node's.
    pub fn id(&self) -> NodeId {
        self.0.id
    }

    /// Whether another node has the data role, be it up or not.
    #[inline]
    pub fn has_servers(&self) -> bool {
        self.catalog().is_some_and(|catalog| {
            catalog.cluster().members().any(|(id, member)| member.is_data_server() && id != self.0.id)
        })
    }

    /// The servers of the table's set and this site that are up and not avoided, or if all are, those that are up.
    pub fn placement(&self, table: &Table) -> Placement {
        self.placement_in(table.server_set())
    }

    /// The same for a set.
    pub fn placement_in(&self, set: &str) -> Placement {
        let Some(catalog) = self.catalog() else { return Placement::default() };
        self.0.state.lock().set(&catalog, self.0.id, set).in_use.clone()
    }

    pub fn address(&self, node: NodeId) -> Option<String> {
        Some(self.catalog()?.cluster().member(node)?.address.clone())
    }

    pub fn standing(&self, server: NodeId) -> Standing {
        let state = self.0.state.lock();
        let latency = state.health.get(&server).and_then(Health::latency);
        Standing { is_avoided: state.avoided.contains(&server), latency }
    }

    /// Returns once the server has not answered a ping for about a second, or refuses connections. It is then avoided
    /// until it answers again. All who wait share the pings, and a wait of under a tenth of a second may send none.
    pub async fn lost(&self, server: NodeId) {
        let start = || {
            self.0.runtime.spawn(self.clone().watch(server));
            watch::Sender::new(())
        };
        let mut watched = self.0.state.lock().watched.entry(server).or_insert_with(start).subscribe();
        watched.changed().await.ok();
    }

    /// Sends one ping, and waits up to a second. A server that does not answer is avoided until it does.
    pub async fn answers(&self, server: NodeId) -> bool {
        let fleet = self.clone();
        let reply = self.0.runtime.spawn(async move { fleet.ping(server).await }).await;
        let answers = matches!(reply, Ok(Reply::Answer));
        if !answers {
            self.avoid(&mut self.0.state.lock(), server, Duration::ZERO);
        }
        answers
    }

    /// Takes note of how long a call took, or that it failed through the server's fault. Latencies are compared between
    /// servers, so give only those of calls that should be quick. An outlier is avoided for a while, unless that would
    /// leave fewer than half of its set.
    pub fn note(&self, server: NodeId, outcome: Result<Duration, ()>) {
        let (now, state) = (Instant::now(), &mut *self.0.state.lock());
        let health = state.health.entry(server).or_default();
        if let Ok(latency) = outcome {
            health.note_latency(latency, now);
            if latency < NEVER_SLOW {
                return health.note_good();
            }
        }
        if health.is_news(outcome, now) && !state.avoided.contains(&server) {
            self.judge(state, server, outcome, now);
        }
    }

    /// Those of every other node that answers within a second.
    pub async fn figures(&self) -> BTreeMap<NodeId, Figures> {
        let Some((root, catalog)) = self.0.root.as_ref().zip(self.catalog()) else { return BTreeMap::new() };
        let others = catalog.cluster().members().map(|(id, _)| id).filter(|&id| id != self.0.id);
        let ask = async |id| Some((id, within_a_second(root.figures(id)).await?.ok()?));
        let asks: Vec<_> = others.map(ask).collect();
        join_all(asks).await.into_iter().flatten().collect()
    }

    #[inline]
    fn catalog(&self) -> Option<Arc<Catalog>> {
        self.0.root.as_ref()?.catalog()
    }

    /// For a call that failed or may have been slow.
    fn judge(&self, state: &mut State, server: NodeId, outcome: Result<Duration, ()>, now: Instant) {
        let Some(catalog) = self.catalog() else { return };
        let Some(member) = catalog.cluster().member(server) else { return };
        let set = state.set(&catalog, self.0.id, &member.set);
        let (up, in_use) = (set.up.servers().len(), set.in_use.clone());
        let others = || in_use.servers().iter().filter(|&&other| other != server && !state.avoided.contains(&other));
        let can_spare = 2 * others().count() >= up.max(1);
        let mut usual: Vec<_> = others().filter_map(|other| state.health.get(other)?.recent_latency(now)).collect();
        usual.sort_unstable();
        let is_slow = |latency| usual.get(usual.len() / 2).is_some_and(|&usual| latency / SLOW_RATIO > usual);
        let health = state.health.entry(server).or_default();
        if outcome.is_ok_and(|latency| !is_slow(latency)) {
            health.note_good();
        } else if health.note_bad(now) && can_spare {
            let rest = health.begin_rest(now);
            self.avoid(state, server, rest);
        }
    }

    fn avoid(&self, state: &mut State, server: NodeId, rest: Duration) {
        if state.avoided.insert(server) {
            tracing::info!(
                "avoiding node {server}, which is {}",
                if rest.is_zero() { "silent" } else { "slow or failing" }
            );
            state.sets.clear();
            self.0.runtime.spawn(self.clone().probe(server, rest));
        }
    }

    /// Takes a server back once it has rested and answers.
    async fn probe(self, server: NodeId, rest: Duration) {
        sleep(rest).await;
        let mut pause = TICK;
        while self.address(server).is_some() && !matches!(self.ping(server).await, Reply::Answer) {
            sleep(pause).await;
            pause = LONGEST_BETWEEN_PROBES.min(2 * pause);
        }
        let mut state = self.0.state.lock();
        state.avoided.remove(&server);
        state.health.entry(server).and_modify(Health::clear);
        state.sets.clear();
    }

    /// Pings a server until it is lost or nobody waits.
    async fn watch(self, server: NodeId) {
        let mut refusals = 0;
        while refusals < REFUSALS {
            sleep(TICK).await;
            if self.0.state.lock().stop_unless_awaited(server) {
                return;
            }
            match self.ping(server).await {
                Reply::Answer => refusals = 0,
                Reply::Refusal => refusals += 1,
                Reply::Silence => break,
            }
        }
        let mut state = self.0.state.lock();
        self.avoid(&mut state, server, Duration::ZERO);
        state.watched.remove(&server);
    }

    async fn ping(&self, server: NodeId) -> Reply {
        let Some(root) = self.0.root.as_ref().filter(|_| server != self.0.id) else { return Reply::Answer };
        match within_a_second(root.ping(server)).await {
            Some(Ok(())) => Reply::Answer,
            Some(Err(_)) => Reply::Refusal,
            None => Reply::Silence,
        }
    }
}

/// A second of the time for which this node runs.
async fn within_a_second<T>(call: impl Future<Output = T>) -> Option<T> {
    let mut call = pin!(call);
    for _ in 0..SILENT_TICKS {
        if let Ok(answer) = timeout(TICK, &mut call).await {
            return Some(answer);
        }
    }
    None
}

impl State {
    fn set(&mut self, catalog: &Catalog, root: NodeId, name: &str) -> &Set {
        let cluster = catalog.cluster();
        if !self.seating.as_ref().is_some_and(|seating| seating.holds_in(catalog)) {
            self.seating = Some(Seating::of(catalog));
            self.sets.clear();
            self.health.retain(|&id, _| !cluster.has_removed(id));
        }
        if !self.sets.contains_key(name) {
            let up = cluster.member(root).map(|root| Placement::of(catalog, &root.site, name)).unwrap_or_default();
            let rest = up.without(&Vec::from_iter(self.avoided.iter().copied()));
            let in_use = if rest.servers().is_empty() { up.clone() } else { rest };
            self.sets.insert(name.into(), Set { up, in_use });
        }
        &self.sets[name]
    }

    /// Whether it stopped.
    fn stop_unless_awaited(&mut self, server: NodeId) -> bool {
        self.watched.get(&server).is_none_or(watch::Sender::is_closed) && self.watched.remove(&server).is_some()
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fleet").field("id", &self.0.id).finish_non_exhaustive()
    }
}

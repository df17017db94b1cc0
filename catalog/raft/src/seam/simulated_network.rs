//! A network in memory that drops, delays and duplicates messages on a seed, and is partitioned when told to.
//!
//! It promises no more than [`Transport`] does. A request and its answer travel apart, so either may be lost alone; a
//! handler runs on after its caller has given up; and a caller hears of a loss only after a while, as it would from
//! unanswered pings.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use fulmar_types::{Error, SqlState};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};

use super::network::{ByteStream, CallError, Receiver, Transport};

/// How long a caller takes to find that a connection is dead.
const GIVE_UP_AFTER: Duration = Duration::from_secs(2);

/// What happens to each message on a link that is not cut.
#[derive(Clone, Debug)]
pub struct Weather {
    pub delay: RangeInclusive<Duration>,
    /// The share of messages that take up to `longest_delay` instead.
    pub late_percent: u32,
    pub longest_delay: Duration,
    pub drop_percent: u32,
    pub duplicate_percent: u32,
}

impl Default for Weather {
    /// A healthy network, which still reorders.
    fn default() -> Self {
        Self {
            delay: Duration::from_millis(1)..=Duration::from_millis(3),
            late_percent: 0,
            longest_delay: Duration::from_secs(3),
            drop_percent: 0,
            duplicate_percent: 0,
        }
    }
}

/// Messages so far, answers included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub sent: u64,
    pub bytes: u64,
    pub dropped: u64,
    pub late: u64,
    pub duplicated: u64,
}

/// Clones share one network.
#[derive(Clone)]
pub struct SimulatedNetwork(Arc<Mutex<State>>);

struct State {
    random: SmallRng,
    weather: Weather,
    /// The latest process at each address.
    processes: BTreeMap<String, Arc<Process>>,
    /// From and to.
    cuts: BTreeSet<(String, String)>,
    traffic: Traffic,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Running,
    Paused,
    Dead,
}

struct Process {
    address: String,
    life: watch::Sender<Life>,
    receiver: Mutex<Option<Receiver>>,
}

impl Process {
    fn life(&self) -> Life {
        *self.life.borrow()
    }

    fn change(&self, life: Life) {
        if self.life() != Life::Dead {
            self.life.send_replace(life);
        }
        // Dropped outside the lock, since it may own the node that owns this transport.
        let receiver = self.receiver.lock().take_if(|_| life == Life::Dead);
        drop(receiver);
    }

    async fn until(&self, holds: impl Fn(Life) -> bool) {
        self.life.subscribe().wait_for(|&life| holds(life)).await.ok();
    }

    /// Waits out a pause, and says whether the process lives.
    async fn awake(&self) -> bool {
        if self.life() == Life::Paused {
            self.until(|life| life != Life::Paused).await;
        }
        self.life() != Life::Dead
    }
}

impl SimulatedNetwork {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            random: SmallRng::seed_from_u64(seed),
            weather: Weather::default(),
            processes: BTreeMap::new(),
            cuts: BTreeSet::new(),
            traffic: Traffic::default(),
        })))
    }

    /// The transport of a new process. An earlier one at this address is killed.
    pub fn transport(&self, address: &str) -> Arc<dyn Transport> {
        self.kill(address);
        let life = watch::Sender::new(Life::Running);
        let process = Arc::new(Process { address: address.to_owned(), life, receiver: Mutex::default() });
        self.0.lock().processes.insert(address.to_owned(), process.clone());
        Arc::new(SimulatedTransport { network: self.clone(), process })
    }

    pub fn set_weather(&self, weather: Weather) {
        self.0.lock().weather = weather;
    }

    /// Loses every request and answer that goes this way.
    pub fn cut(&self, from: &str, to: &str) {
        self.0.lock().cuts.insert((from.to_owned(), to.to_owned()));
    }

    /// Cuts both ways between these addresses and all others that have had a process.
    pub fn isolate(&self, side: &[&str]) {
        let others: Vec<_> = self.0.lock().processes.keys().filter(|a| !side.contains(&a.as_str())).cloned().collect();
        for inside in side {
            for outside in &others {
                self.cut(inside, outside);
                self.cut(outside, inside);
            }
        }
    }

    /// Mends every cut.
    pub fn heal(&self) {
        self.0.lock().cuts.clear();
    }

    /// Holds back what the process sends and is sent, until it is resumed. Its timers run on.
    pub fn pause(&self, address: &str) {
        self.change(address, Life::Paused);
    }

    pub fn resume(&self, address: &str) {
        self.change(address, Life::Running);
    }

    /// Stops the process's handlers and lets it send no more. What it has sent may still arrive.
    pub fn kill(&self, address: &str) {
        self.change(address, Life::Dead);
    }

    pub fn traffic(&self) -> Traffic {
        self.0.lock().traffic
    }

    fn change(&self, address: &str, life: Life) {
        let process = self.0.lock().processes.get(address).cloned();
        process.inspect(|process| process.change(life));
    }

    fn is_cut(&self, from: &Process, to: &Process) -> bool {
        self.0.lock().cuts.iter().any(|cut| cut.0 == from.address && cut.1 == to.address)
    }

    /// Takes a message's time on the wire, and says whether it arrives.
    async fn carry(&self, from: &Process, to: &Process, message: &Bytes) -> bool {
        if !from.awake().await || self.is_cut(from, to) {
            return false;
        }
        let delay = self.0.lock().fate(message);
        let Some(delay) = delay else { return false };
        sleep(delay).await;
        to.awake().await
    }

    async fn deliver(self, from: Arc<Process>, to: Arc<Process>, request: Bytes, caller: oneshot::Sender<Bytes>) {
        if !self.carry(&from, &to, &request).await {
            return;
        }
        let receiver = to.receiver.lock().clone();
        let Some(handler) = receiver.map(|receiver| receiver(request)) else { return };
        let answer = tokio::select! {
            biased;
            () = to.until(|life| life == Life::Dead) => return,
            answer = handler => answer,
        };
        if self.carry(&to, &from, &answer).await {
            caller.send(answer).ok();
        }
    }

    async fn call(self, from: Arc<Process>, address: String, request: Bytes) -> Result<Bytes, CallError> {
        let failure = |why: &str| Error::new(SqlState::ConnectionFailure, format!("node at {address} {why}"));
        let is_alive = from.awake().await;
        let to = self.0.lock().processes.get(&address).cloned();
        let Some(to) = to.filter(|to| is_alive && to.receiver.lock().is_some()) else {
            let delay = *self.0.lock().weather.delay.end();
            sleep(delay).await;
            return Err(CallError::NotSent(failure("refuses connections")));
        };
        if self.0.lock().duplicates() {
            tokio::spawn(self.clone().deliver(from.clone(), to.clone(), request.clone(), oneshot::channel().0));
        }
        let (caller, mut answer) = oneshot::channel();
        tokio::spawn(self.clone().deliver(from.clone(), to.clone(), request, caller));
        loop {
            match timeout(GIVE_UP_AFTER, &mut answer).await {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(_)) if to.life() == Life::Dead && !self.is_cut(&to, &from) => {
                    return Err(CallError::Lost(failure("closed the connection")));
                }
                Ok(Err(_)) => {
                    let delay = self.0.lock().random.random_range(Duration::ZERO..=GIVE_UP_AFTER);
                    break sleep(delay).await;
                }
                // A handler may take as long as it likes while its node answers pings.
                Err(_) if to.life() == Life::Running && !self.is_cut(&from, &to) && !self.is_cut(&to, &from) => {}
                Err(_) => break,
            }
        }
        Err(CallError::Lost(failure("does not answer")))
    }
}

impl State {
    fn happens(&mut self, percent: u32) -> bool {
        self.random.random_ratio(percent.min(100), 100)
    }

    fn duplicates(&mut self) -> bool {
        let duplicates = self.happens(self.weather.duplicate_percent);
        self.traffic.duplicated += u64::from(duplicates);
        duplicates
    }

    /// How long the message takes, unless it is dropped.
    fn fate(&mut self, message: &Bytes) -> Option<Duration> {
        self.traffic.sent += 1;
        self.traffic.bytes += message.len() as u64;
        if self.happens(self.weather.drop_percent) {
            self.traffic.dropped += 1;
            return None;
        }
        if self.happens(self.weather.late_percent) {
            self.traffic.late += 1;
            return Some(self.random.random_range(Duration::ZERO..=self.weather.longest_delay));
        }
        Some(self.random.random_range(self.weather.delay.clone()))
    }
}

struct SimulatedTransport {
    network: SimulatedNetwork,
    process: Arc<Process>,
}

impl fmt::Debug for SimulatedTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SimulatedTransport").field(&self.process.address).finish()
    }
}

impl Transport for SimulatedTransport {
    fn call(&self, address: &str, message: Bytes) -> BoxFuture<'static, Result<Bytes, CallError>> {
        self.network.clone().call(self.process.clone(), address.to_owned(), message).boxed()
    }

    fn listen(&self, receiver: Receiver) {
        if self.process.life() != Life::Dead {
            *self.process.receiver.lock() = Some(receiver);
        }
    }

    fn connect(&self, _: &str) -> BoxFuture<'static, io::Result<Box<dyn ByteStream>>> {
        async { Err(io::Error::new(io::ErrorKind::Unsupported, "the simulated network carries only calls")) }.boxed()
    }

    fn incoming(&self) -> mpsc::Receiver<Box<dyn ByteStream>> {
        mpsc::channel(1).1
    }

    fn close(&self) {
        self.process.change(Life::Dead);
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::Instant;

    use super::*;
    use crate::seam::host::simulate_seed;

    type Heard = Arc<Mutex<Vec<u8>>>;

    /// Answers a byte with itself, after as many seconds as the bytes that follow it.
    fn echo(network: &SimulatedNetwork, address: &str) -> (Arc<dyn Transport>, Heard) {
        let (transport, heard) = (network.transport(address), Heard::default());
        let record = heard.clone();
        transport.listen(Arc::new(move |message: Bytes| {
            record.lock().push(message[0]);
            sleep(Duration::from_secs(message.len() as u64 - 1)).map(|()| message).boxed()
        }));
        (transport, heard)
    }

    #[test]
    fn a_one_way_cut_loses_requests_or_answers() {
        simulate_seed(1, async {
            let network = SimulatedNetwork::new(1);
            let ((a, a_heard), (b, b_heard)) = (echo(&network, "a"), echo(&network, "b"));
            network.cut("a", "b");
            assert!(matches!(a.call("b", vec![1].into()).await, Err(CallError::Lost(_))));
            assert!(matches!(b.call("a", vec![2].into()).await, Err(CallError::Lost(_))));
            assert!(matches!(b.call("nobody", vec![3].into()).await, Err(CallError::NotSent(_))));
            network.heal();
            assert!(a.call("b", vec![4; 60].into()).await.is_ok(), "a slow handler is not a dead one");
            assert_eq!((a_heard.lock().clone(), b_heard.lock().clone()), (vec![2], vec![4]));
        });
    }

    #[test]
    fn a_paused_process_hears_late_and_a_killed_one_never() {
        simulate_seed(1, async {
            let network = SimulatedNetwork::new(1);
            let ((a, _), (b, heard)) = (echo(&network, "a"), echo(&network, "b"));
            network.pause("b");
            assert!(matches!(a.call("b", vec![1].into()).await, Err(CallError::Lost(_))));
            assert!(heard.lock().is_empty());
            network.resume("b");
            sleep(Duration::from_secs(1)).await;
            network.kill("b");
            assert!(matches!(a.call("b", vec![2].into()).await, Err(CallError::NotSent(_))));
            assert!(matches!(b.call("a", vec![3].into()).await, Err(CallError::NotSent(_))));
            assert_eq!(*heard.lock(), [1]);
        });
    }

    #[test]
    fn a_seed_decides_what_is_dropped_delayed_and_duplicated() {
        let run = |seed| {
            simulate_seed(seed, async {
                let (network, start) = (SimulatedNetwork::new(seed), Instant::now());
                let ((a, _), (_b, heard)) = (echo(&network, "a"), echo(&network, "b"));
                let storm = Weather { drop_percent: 10, late_percent: 10, duplicate_percent: 10, ..Weather::default() };
                network.set_weather(storm);
                join_all((0..200).map(|byte| a.call("b", vec![byte].into()))).await;
                (heard.lock().clone(), start.elapsed())
            })
        };
        let (heard, _) = run(1);
        let distinct = BTreeSet::from_iter(&heard).len();
        assert!(distinct < 200 && distinct < heard.len() && !heard.is_sorted());
        assert_eq!(run(1), run(1));
        assert_ne!(run(1), run(2));
    }
}

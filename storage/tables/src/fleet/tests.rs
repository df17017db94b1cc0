//! A fleet over made-up servers, on a clock that moves only while every task waits.

use std::future::pending;

use fulmar_raft::simulate_seed;
use fulmar_state::{ClusterChange, DEFAULT_SET, Enrolment, Entry, Roles, Site, Start};
use futures::FutureExt;

use super::*;
use crate::database::stopped;

const ROOT: NodeId = NodeId(1);
const QUICK: Result<Duration, ()> = Ok(Duration::from_micros(300));
const SLOW: Result<Duration, ()> = Ok(Duration::from_millis(40));

#[derive(Clone, Copy)]
enum Manner {
    AnswersAfter(Duration),
    Refuses,
    RefusesOnce,
    Stalls,
}

#[derive(Default)]
struct World {
    catalog: Arc<Catalog>,
    /// The others answer at once.
    manners: HashMap<NodeId, Manner>,
    pings: usize,
}

impl Root for Arc<Mutex<World>> {
    fn catalog(&self) -> Option<Arc<Catalog>> {
        Some(self.lock().catalog.clone())
    }

    fn ping(&self, server: NodeId) -> BoxFuture<'_, Result<()>> {
        let mut world = self.lock();
        world.pings += 1;
        let manner = world.manners.get(&server).copied().unwrap_or(Manner::AnswersAfter(Duration::ZERO));
        if matches!(manner, Manner::RefusesOnce) {
            world.manners.remove(&server);
        }
        async move {
            match manner {
                Manner::AnswersAfter(delay) => {
                    // In steps, as a reply takes its turns after the root's own pause.
                    for _ in 0..4 {
                        sleep(delay / 4).await;
                    }
                    Ok(())
                }
                Manner::Refuses | Manner::RefusesOnce => Err(stopped()),
                Manner::Stalls => pending().await,
            }
        }
        .boxed()
    }

    fn figures(&self, node: NodeId) -> BoxFuture<'_, Result<Figures>> {
        self.ping(node)
            .map(move |reply| {
                reply.map(|()| Figures { caches: Vec::new(), scanned_rows: node.0, work: Default::default() })
            })
            .boxed()
    }
}

impl World {
    fn apply(&mut self, entry: &Entry) {
        Arc::make_mut(&mut self.catalog).apply(entry);
    }

    fn enrol(&mut self, roles: Roles) {
        let number = self.catalog.cluster().members().len() as u64 + 1;
        self.apply(&Entry::Cluster(ClusterChange::Enrol(Enrolment {
            token: number,
            start: Start { number: 1, nonce: number },
            address: format!("node{number}:7000"),
            roles,
            site: Site::default(),
            is_standby: false,
            set: DEFAULT_SET.into(),
            release: String::new(),
            levels: 1..=1,
        })));
        self.apply(&Entry::BeginLease(NodeId(number)));
    }
}

/// The servers are nodes 2, 3 and so on.
fn fleet_of(servers: usize) -> (Fleet, Arc<Mutex<World>>) {
    let mut world = World::default();
    world.enrol(Roles { data: false, ..Roles::ALL });
    (0..servers).for_each(|_| world.enrol(Roles::DATA_ONLY));
    let world = Arc::new(Mutex::new(world));
    (Fleet::new(ROOT, Some(Box::new(world.clone())), Handle::current()), world)
}

fn in_use(fleet: &Fleet) -> Vec<u64> {
    fleet.placement_in(DEFAULT_SET).servers().iter().map(|id| id.0).collect()
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// One after another.
async fn calls(fleet: &Fleet, count: usize, outcomes: &[(u64, Result<Duration, ()>)]) {
    for &(server, outcome) in outcomes.iter().cycle().take(count * outcomes.len()) {
        sleep(outcome.unwrap_or(millis(30))).await;
        fleet.note(NodeId(server), outcome);
    }
}

#[test]
fn placements_follow_the_catalog() {
    simulate_seed(0, async {
        let (fleet, world) = fleet_of(0);
        assert!(!fleet.has_servers() && in_use(&fleet).is_empty());
        (0..3).for_each(|_| world.lock().enrol(Roles::DATA_ONLY));
        assert!(fleet.has_servers());
        assert_eq!((in_use(&fleet), fleet.address(NodeId(3)).as_deref()), (vec![2, 3, 4], Some("node3:7000")));
        let (lease, _) = world.lock().catalog.lease_of(NodeId(3)).unwrap();
        world.lock().apply(&Entry::EndLease(lease));
        assert_eq!(in_use(&fleet), [2, 4]);
        world.lock().apply(&Entry::Cluster(ClusterChange::MoveToSet(NodeId(2), "other".into())));
        assert_eq!((in_use(&fleet), fleet.placement_in("other").servers()), (vec![4], &[NodeId(2)][..]));
    });
}

#[test]
fn a_server_that_refuses_or_stalls_is_lost_and_avoided_until_it_answers() {
    for (manner, within) in [(Manner::Refuses, millis(200)..millis(300)), (Manner::Stalls, millis(1000)..millis(1300))]
    {
        simulate_seed(0, async {
            let (fleet, world) = fleet_of(2);
            world.lock().manners.insert(NodeId(2), manner);
            let start = Instant::now();
            fleet.lost(NodeId(2)).await;
            assert!(within.contains(&start.elapsed()), "{:?}", start.elapsed());
            sleep(millis(60_000)).await;
            assert_eq!((in_use(&fleet), fleet.standing(NodeId(2)).is_avoided), (vec![3], true));
            assert_eq!(Vec::from_iter(fleet.figures().await.into_keys()), [NodeId(3)]);

            assert!(fleet.answers(NodeId(3)).await);
            world.lock().manners.insert(NodeId(3), manner);
            assert!(!fleet.answers(NodeId(3)).await);
            assert_eq!(in_use(&fleet), [2, 3], "all are avoided");
            world.lock().manners.remove(&NodeId(2));
            sleep(millis(2200)).await;
            assert_eq!(in_use(&fleet), [2]);
        });
    }
}

#[test]
fn a_busy_server_is_not_lost_and_pings_are_shared_and_end_with_the_wait() {
    simulate_seed(0, async {
        let (fleet, world) = fleet_of(1);
        timeout(millis(50), fleet.lost(NodeId(2))).await.unwrap_err();
        sleep(millis(1000)).await;
        assert_eq!(world.lock().pings, 0);

        world.lock().manners.insert(NodeId(2), Manner::AnswersAfter(millis(900)));
        let waits = futures::future::select_all((0..10).map(|_| fleet.lost(NodeId(2)).boxed()));
        assert!(timeout(millis(10_050), waits).await.is_err());
        sleep(millis(10_000)).await;
        assert_eq!(world.lock().pings, 10);
    });
}

#[test]
fn a_root_that_was_paused_blames_nobody() {
    simulate_seed(0, async {
        let (fleet, world) = fleet_of(3);
        calls(&fleet, 10, &[(2, QUICK), (3, QUICK), (4, QUICK)]).await;
        world.lock().manners.insert(NodeId(2), Manner::AnswersAfter(millis(200)));
        let pause = async {
            sleep(millis(120)).await;
            tokio::time::advance(millis(30_000)).await;
            world.lock().manners.insert(NodeId(2), Manner::RefusesOnce);
            for _ in 0..100 {
                fleet.note(NodeId(3), Ok(millis(30_000)));
                fleet.note(NodeId(4), Err(()));
            }
            assert_eq!(in_use(&fleet), [2, 3, 4]);
            sleep(millis(5000)).await;
        };
        tokio::select! {
            () = fleet.lost(NodeId(2)) => panic!("it was taken for lost"),
            () = pause => {}
        }
    });
}

#[test]
fn an_outlier_rests_for_longer_each_time() {
    for bad in [SLOW, Err(())] {
        simulate_seed(0, async {
            let (fleet, _) = fleet_of(3);
            calls(&fleet, 50, &[(2, QUICK), (2, QUICK), (2, QUICK), (2, QUICK), (2, bad), (3, QUICK)]).await;
            calls(&fleet, 10, &[(2, QUICK)]).await;
            assert_eq!(in_use(&fleet), [2, 3, 4], "one bad call in five is tolerated");
            for rest in [1000, 2000, 4000] {
                calls(&fleet, 4, &[(3, QUICK), (4, QUICK), (2, bad)]).await;
                sleep(millis(rest - 50)).await;
                assert_eq!(in_use(&fleet), [3, 4]);
                sleep(millis(100)).await;
                assert_eq!((in_use(&fleet), fleet.standing(NodeId(2))), (vec![2, 3, 4], Standing::default()));
            }
        });
    }
}

#[test]
fn servers_that_are_slow_alike_are_no_outliers_and_half_are_always_left() {
    simulate_seed(0, async {
        let (fleet, _) = fleet_of(4);
        calls(&fleet, 20, &[(2, SLOW), (3, SLOW), (4, SLOW), (5, SLOW)]).await;
        assert_eq!((in_use(&fleet).len(), fleet.standing(NodeId(2)).latency), (4, SLOW.ok()));
        calls(&fleet, 6, &[(2, Err(())), (3, Err(())), (4, Err(())), (5, Err(()))]).await;
        assert_eq!(in_use(&fleet), [4, 5]);
    });
}

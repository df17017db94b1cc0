//! A second site of two nodes with a bucket of its own, under cuts of the network and of power.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use fulmar_raft::{Tuning, simulate_seed};
use fulmar_state::{DEFAULT_SET, Table};
use fulmar_types::SqlState;

use super::*;
use crate::site::promote_on;
use crate::tests::{ID, all, create_keyed, delete_where, insert, rows, write};
use crate::{Promotion, site_promoted};

const FIRST: [usize; 3] = [0, 1, 2];
const WEST: [usize; 2] = [3, 4];

struct Sites {
    cluster: Cluster,
    west: Bucket,
    table: Arc<Table>,
}

impl Sites {
    /// Snapshots are taken often, so that they overtake what is served and are sent to a node that was away.
    async fn start() -> Self {
        let log = Tuning { snapshot_after_bytes: 8 << 10, ..Tuning::default() };
        let cluster = Cluster::start(FIRST.len(), Options { log, ..cluster_options() }).await;
        let table = create_keyed(&cluster.database(0)).await;
        let mut sites = Self { cluster, west: Bucket::new(salt()), table };
        for machine in WEST {
            sites.cluster.add(Roles::ALL);
            sites.restart(machine).await;
        }
        sites
    }

    fn options(&mut self, machine: usize) -> Options {
        let (join, cluster) = (Some(self.cluster.machines[0].address.clone()), &mut self.cluster);
        let machine = &mut cluster.machines[machine];
        machine.store = self.west.client();
        let (transport, advertise) = (cluster.network.transport(&machine.address), machine.address.clone());
        let (site, set) = ("west".parse().unwrap(), DEFAULT_SET.into());
        Options {
            peering: Some(Peering { transport, advertise, join, roles: machine.roles, site, set }),
            store: StoreLocation::objects(Arc::new(machine.store.clone()), "west"),
            ..cluster.options.clone()
        }
    }

    async fn restart(&mut self, machine: usize) {
        let options = self.options(machine);
        let machine = &mut self.cluster.machines[machine];
        let opening = Database::open_on(Path::new(FOLDER), plant::disk(&machine.disk), machine.clock.clone(), options);
        machine.database = Some(opening.await.unwrap());
    }

    async fn promote(&mut self, machine: usize, force: bool) -> Result<Promotion> {
        self.cluster.cut_power(machine);
        let options = self.options(machine);
        let machine = &self.cluster.machines[machine];
        promote_on(Path::new(FOLDER), plant::disk(&machine.disk), machine.clock.clone(), options, force).await
    }

    async fn read(&self, machine: usize) -> (u64, BTreeSet<i64>) {
        let view = self.cluster.database(machine).view();
        let ids = all(&view, &self.table).await.into_iter().map(|row| row[ID].physical_int().unwrap());
        (view.catalog().version(), ids.collect())
    }
}

/// Adds rows, now and then enough for a file, and deletes others. The table keeps no history, so files go at once.
async fn change(first: &Database, table: &Table, ids: &mut BTreeSet<i64>) -> u64 {
    let (mut transaction, next) = (first.begin(), ids.last().map_or(0, |last| last + 1));
    let added = next..next + if salt().is_multiple_of(3) { 30 } else { 5 };
    let is_deleted = |id: i64| id < next - 100 || id % 17 == next % 17;
    delete_where(&mut transaction, table, |row| is_deleted(row[ID].physical_int().unwrap())).await;
    write(&mut transaction, table, &rows(added.clone())).await.unwrap();
    ids.retain(|&id| !is_deleted(id));
    ids.extend(added);
    transaction.commit().await.unwrap().unwrap()
}

#[test]
fn a_second_site_serves_only_whole_versions_and_never_goes_back() {
    simulate_seed(0, async {
        let mut sites = Sites::start().await;
        let (first, table) = (sites.cluster.database(0), sites.table.clone());
        let history = RefCell::new(BTreeMap::from([(1, BTreeSet::new())]));
        let (is_done, mut seen) = (Cell::new(false), Vec::new());
        let writing = async {
            let mut ids = BTreeSet::new();
            while !is_done.get() {
                let version = change(&first, &table, &mut ids).await;
                history.borrow_mut().insert(version, ids.clone());
                sleep(Duration::from_millis(salt() % 600)).await;
            }
        };
        let disturbing = async {
            for _ in 0..14 {
                let machine = WEST[salt() as usize % 2];
                match salt() % 6 {
                    0 => sites.cluster.isolate(&WEST),
                    1 => sites.cluster.isolate(&[machine]),
                    2 | 3 => sites.cluster.network.heal(),
                    _ => {
                        seen.push((machine, sites.read(machine).await));
                        sites.cluster.cut_power(machine);
                        sites.restart(machine).await;
                    }
                }
                for machine in WEST.repeat(2) {
                    seen.push((machine, sites.read(machine).await));
                    sleep(Duration::from_millis(salt() % 600)).await;
                }
            }
            is_done.set(true);
        };
        futures::join!(writing, disturbing);
        sites.cluster.network.heal();
        let version = |database: &Database| database.view().catalog().version();
        for machine in WEST {
            until("it catches up", || version(&sites.cluster.database(machine)) == version(&first)).await;
            seen.push((machine, sites.read(machine).await));
            assert!(seen.iter().filter(|(at, _)| *at == machine).is_sorted_by_key(|(_, (version, _))| version));
        }
        assert!(seen.iter().all(|(_, (version, ids))| history.borrow()[version] == *ids));

        let stores = [&first, &sites.cluster.database(WEST[0])].map(|database| database.shared.files.store.clone());
        for waited in 0.. {
            let named: BTreeSet<_> = first.view().catalog().named_files().map(|file| file.id).collect();
            if stores[0].list().await.unwrap() == named && stores[1].list().await.unwrap() == named {
                break;
            }
            assert!(waited < 120, "a store keeps files that nothing names");
            sleep(Duration::from_secs(1)).await;
        }
    });
}

#[test]
fn a_site_that_is_cut_off_is_promoted_only_by_force_with_the_newest_that_any_of_its_nodes_has() {
    simulate_seed(7, async {
        let mut sites = Sites::start().await;
        let (first, table, mut ids) = (sites.cluster.database(0), sites.table.clone(), BTreeSet::new());
        let [heir, ahead] = WEST;
        sites.cluster.kill(heir);
        insert(&first, &table, 1000..1050).await.unwrap();
        let (newest, reader) = (first.view().catalog().version(), sites.cluster.database(ahead));
        reader.catch_up(Duration::from_millis(1)).await.unwrap();
        assert_eq!(reader.view().catalog().version(), newest);
        sites.cluster.isolate(&WEST);
        sleep(Duration::from_secs(1)).await;
        assert_eq!(reader.catch_up(Duration::from_millis(500)).await.unwrap_err().state(), SqlState::CannotConnectNow);

        let refusal = sites.promote(heir, false).await.unwrap_err();
        assert_eq!(refusal.message(), "the first site cannot be reached, so nothing has been changed");
        let promotion = sites.promote(heir, true).await.unwrap();
        assert_eq!((promotion.kept_version, promotion.known_version, promotion.is_fenced), (newest, newest, false));
        assert_eq!(reader.node().stopped().await, site_promoted());
        sites.cluster.cut_power(heir);
        sites.restart(heir).await;
        assert_eq!(sites.read(heir).await, (promotion.version, (1000..1050).collect()));

        // Until the two meet, both take commits, but no version or file has the same name on both.
        let promoted = sites.cluster.database(heir);
        let last = change(&first, &table, &mut ids).await;
        insert(&promoted, &table, 2000..2050).await.unwrap();
        assert!(last < promotion.version);
        assert!(!first.view().catalog().has_granted(promoted.shared.files.lease()));
        sites.cluster.network.heal();
        let fenced_at = || promoted.view().catalog().cluster().predecessors()[0].fenced_at;
        until("the first site is fenced", || fenced_at() == Some(last)).await;
        for machine in FIRST {
            let error = insert(&sites.cluster.database(machine), &table, [3000]).await.unwrap_err();
            assert_eq!(error.state(), SqlState::ReadOnlySqlTransaction);
        }
        assert_eq!(sites.read(heir).await.1.len(), 100);
    });
}

//! Nodes on a simulated network. Each commit takes one version, so the version counts the commits applied.

mod members;
mod outposts;
mod reads;
mod writes;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fulmar_state::{ClusterId, Commit, Entry, NodeId, Outcome, SchemaId, Table, TableDefinition, TableId, Write};
use fulmar_types::{Result, SqlState};
use futures::future::BoxFuture;
use tokio::time::{Instant, sleep};

use crate::{Node, Peering, Setup, SimulatedDisk, SimulatedNetwork, Tuning, simulate_seed};

const TUNING: Tuning = Tuning { zero_ahead_bytes: 512, snapshot_piece_bytes: 64, ..Tuning::DEFAULT };
const ALL: &str = "root,meta,data";
const STRICT: Duration = Duration::ZERO;

struct Cluster {
    network: SimulatedNetwork,
    id: Option<ClusterId>,
    machines: Vec<Machine>,
}

struct Machine {
    address: String,
    roles: &'static str,
    tuning: Tuning,
    disk: SimulatedDisk,
    node: Option<Arc<Node>>,
}

fn table() -> Arc<Table> {
    let definition = TableDefinition { name: "t".into(), ..TableDefinition::default() };
    Arc::new(Table::new(TableId(20_000), SchemaId(2200), definition))
}

async fn commit(node: &Node) -> Result<u64> {
    match node.propose(Entry::Commit(Commit { writes: vec![Write::to(&table())], ..Commit::default() })).await? {
        Outcome::Applied(version) => Ok(version),
        other => panic!("{other:?}"),
    }
}

async fn read(node: &Node) -> Result<u64> {
    node.catch_up(STRICT).await.map(|()| node.catalog().version())
}

async fn until(what: &str, is_so: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        sleep(Duration::from_millis(10)).await;
    }
}

impl Cluster {
    async fn start(seed: u64, roles: &[&'static str]) -> Self {
        let mut cluster = Self { network: SimulatedNetwork::new(seed), id: None, machines: Vec::new() };
        for roles in roles {
            let index = cluster.add(roles);
            cluster.boot(index).await.unwrap();
        }
        let mut create = Commit::default();
        create.definitions.created.push(table());
        assert_eq!(cluster.node(0).propose(Entry::Commit(create)).await.unwrap(), Outcome::Applied(1));
        cluster
    }

    fn add(&mut self, roles: &'static str) -> usize {
        let address = format!("node-{}", self.machines.len());
        self.machines.push(Machine { address, roles, tuning: TUNING, disk: SimulatedDisk::default(), node: None });
        self.machines.len() - 1
    }

    fn setup(&self, index: usize) -> Setup {
        let Machine { address, roles, .. } = &self.machines[index];
        let join = self.machines.iter().find(|other| other.node.is_some()).map(|other| other.address.clone());
        let (transport, advertise) = (self.network.transport(address), address.clone());
        let peering = Some(Peering {
            transport,
            advertise,
            join,
            roles: roles.parse().unwrap(),
            site: Default::default(),
            set: fulmar_state::DEFAULT_SET.into(),
        });
        Setup { store_owner: self.id, is_standby: false, peering }
    }

    fn opening(&self, index: usize) -> BoxFuture<'static, Result<Node>> {
        let Machine { tuning, disk, .. } = &self.machines[index];
        Node::open_in(Path::new("/log"), Arc::new(disk.clone()), *tuning, self.setup(index))
    }

    async fn boot(&mut self, index: usize) -> Result<()> {
        let node = self.opening(index).await?;
        self.id.get_or_insert(node.cluster_id());
        self.machines[index].node = Some(Arc::new(node));
        Ok(())
    }

    fn node(&self, index: usize) -> Arc<Node> {
        self.machines[index].node.clone().unwrap()
    }

    fn kill(&mut self, index: usize) {
        let machine = &mut self.machines[index];
        self.network.kill(&machine.address);
        machine.disk = machine.disk.after_power_loss(index as u64);
        machine.node = None;
    }

    fn isolate(&self, index: usize) {
        self.network.isolate(&[&self.machines[index].address]);
    }

    async fn voters(&self, asked: usize) -> Vec<u64> {
        self.node(asked).status().await.unwrap().iter().filter(|node| node.is_voter).map(|node| node.id.0).collect()
    }
}

//! Queries in stages, on a root that has no data role and three data servers.

mod answers;
mod faults;
mod limits;
mod strategies;

use std::collections::BTreeMap;

use tokio_postgres::Client;

use crate::answer::{ask, rows};
use crate::cluster::{Cluster, eventually};
use crate::optimizations::number_after;

/// Spreads every scan, and shuffles every aggregation that has keys.
pub const SPREAD_ALL: &str = "SET fulmar.distribute_rows = 0";
pub const SERVERS: [usize; 3] = [1, 2, 3];

/// The root is node 0 here, and node 1 in SQL. Every node gets the variables.
pub fn start(variables: &[(&str, &str)]) -> Cluster {
    let mut cluster = Cluster::empty();
    for roles in ["root,meta", "data", "data", "data"] {
        cluster.add_with(roles, variables);
    }
    cluster
}

pub fn with_small_files() -> Cluster {
    start(&[("FULMAR_FILE_ROWS", "4096")])
}

pub async fn run(client: &Client, statements: &str) {
    for statement in statements.split(';').filter(|statement| !statement.trim().is_empty()) {
        client.batch_execute(statement).await.unwrap_or_else(|error| panic!("{statement}: {error:?}"));
    }
}

/// One session whose queries run on the root alone, and one with the settings under test.
pub struct Sessions {
    pub local: Client,
    pub spread: Client,
}

impl Sessions {
    pub async fn of(cluster: &Cluster, settings: &str) -> Self {
        let (local, spread) = (cluster.connect(0).await, cluster.connect(0).await);
        run(&local, "SET fulmar.enable_distribution = off").await;
        run(&spread, settings).await;
        Self { local, spread }
    }

    /// Both must give the same names, types and rows, or the same error. Gives the answer.
    pub async fn agree(&self, sql: &str) -> Vec<String> {
        let (local, spread) = tokio::join!(ask(&self.local, sql, None), ask(&self.spread, sql, None));
        if let Some(difference) = spread.differs_from(&local.lines) {
            panic!("{sql}\n{difference}");
        }
        local.lines
    }
}

/// By node id, summed over a plan's stages.
pub fn rows_scanned(plan: &str) -> BTreeMap<u64, f64> {
    let mut scanned = BTreeMap::new();
    for figures in plan.lines().filter_map(|line| line.trim().strip_prefix("Rows Scanned: ")) {
        for figure in figures.split(", ") {
            *scanned.entry(number_after(figure, "node ") as u64).or_default() += number_after(figure, "=");
        }
    }
    scanned
}

/// Until the root gives work to all three again.
pub async fn recovered(client: &Client) {
    let usable = "SELECT count(*) FROM fulmar.data_servers WHERE is_up AND NOT is_avoided";
    eventually("three servers", async || (rows(client, usable).await == ["3"]).then_some(())).await;
}

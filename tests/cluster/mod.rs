//! Several `fulmar serve` processes on loopback that share a folder as their store.

mod data_servers;
mod figures;
mod ingest;
mod local;
mod locks;
mod lookups;
mod membership;
mod reads;
mod refusals;
mod sequences;
mod sites;
mod statements;

use std::net::{TcpListener, UdpSocket};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use tokio_postgres::{Client, SimpleQueryMessage};

use crate::server::{PATIENCE, Server};

pub const ALL_ROLES: &str = "root,meta,data";

/// Nodes are numbered from 0 in the order of their making. Dropping it kills them all.
pub struct Cluster {
    nodes: Vec<Node>,
    folder: tempfile::TempDir,
}

struct Node {
    port: Port,
    roles: String,
    join: Option<String>,
    variables: Vec<(String, String)>,
    server: Option<Server>,
}

/// A TCP port that stays ours while its server is down.
struct Port {
    number: u16,
    /// Other tests, in any process, keep off a number whose UDP port is bound.
    _claim: UdpSocket,
}

impl Port {
    fn claim() -> Self {
        // Below the ports that the kernel hands to outgoing connections.
        let numbers = std::iter::repeat_with(|| rand::random_range(20_000..30_000));
        let claim = |number| {
            let claim = UdpSocket::bind(("127.0.0.1", number)).ok()?;
            TcpListener::bind(("127.0.0.1", number)).ok().map(|_| Self { number, _claim: claim })
        };
        numbers.take(1000).find_map(claim).expect("no port is free")
    }
}

impl Cluster {
    pub fn empty() -> Self {
        Self { nodes: Vec::new(), folder: tempfile::tempdir().unwrap() }
    }

    /// Each node has every role.
    pub fn start(nodes: usize) -> Self {
        Self::with_roles(&vec![ALL_ROLES; nodes])
    }

    pub fn with_roles(roles: &[&str]) -> Self {
        let mut cluster = Self::empty();
        roles.iter().for_each(|roles| _ = cluster.add(roles));
        cluster
    }

    /// Starts one more node, and waits until it serves.
    pub fn add(&mut self, roles: &str) -> usize {
        self.add_with(roles, &[])
    }

    /// With variables of its own, which it keeps at every restart.
    pub fn add_with(&mut self, roles: &str, variables: &[(&str, &str)]) -> usize {
        let node = self.plan(roles);
        self.nodes[node].variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.restart(node);
        node
    }

    /// Gives a node its folder and flags, and does not start it. It will join through a node that is running now.
    pub fn plan(&mut self, roles: &str) -> usize {
        let join = self.running().first().map(|&node| self.address(node));
        self.nodes.push(Node {
            port: Port::claim(),
            roles: roles.to_owned(),
            join,
            variables: Vec::new(),
            server: None,
        });
        self.nodes.len() - 1
    }

    /// The node's command line. Its variables may be overridden, and flags added.
    pub fn command(&self, node: usize) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fulmar"));
        command.env_clear().args(["serve", "--listen", "127.0.0.1:0"]);
        command.env("FULMAR_DATA", self.data(node)).env("FULMAR_STORE", self.store());
        command.env("FULMAR_CLUSTER_KEY", format!("the key of {}", self.folder.path().display()));
        command.env("FULMAR_CLUSTER_LISTEN", self.address(node)).env("FULMAR_ROLES", &self.nodes[node].roles);
        command.env("FULMAR_CACHE_DISK", "64MB");
        command.envs(self.nodes[node].join.as_ref().map(|join| ("FULMAR_JOIN", join)));
        command.envs(self.nodes[node].variables.iter().cloned());
        command
    }

    /// Starts the node with `command` and waits until it serves. The error is what it printed as it refused.
    pub fn launch(&mut self, node: usize, command: &mut Command) -> Result<(), String> {
        self.kill(node);
        self.nodes[node].server = Some(Server::launch(command)?);
        Ok(())
    }

    /// Kills the node if it runs, starts it and waits until it serves, which takes a majority.
    pub fn restart(&mut self, node: usize) {
        self.restart_together(&[node]);
    }

    /// For nodes that need each other to make a majority.
    pub fn restart_together(&mut self, nodes: &[usize]) {
        nodes.iter().for_each(|&node| self.kill(node));
        let servers: Vec<_> = nodes.iter().map(|&node| Server::spawn(&mut self.command(node))).collect();
        for (&node, server) in nodes.iter().zip(servers) {
            let server = server.ready().unwrap_or_else(|output| panic!("node {node} did not start:\n{output}"));
            self.nodes[node].server = Some(server);
        }
    }

    /// `kill -9`.
    pub fn kill(&mut self, node: usize) {
        self.nodes[node].server = None;
    }

    /// SIGSTOP.
    pub fn pause(&self, node: usize) {
        self.server(node).signal("STOP");
    }

    pub fn resume(&self, node: usize) {
        self.server(node).signal("CONT");
    }

    /// Sends SIGTERM and expects a clean exit.
    pub async fn stop(&mut self, node: usize) {
        self.take(node).stop().await;
    }

    /// Hands a running node's process over to the test.
    pub fn take(&mut self, node: usize) -> Server {
        self.nodes[node].server.take().expect("the node is not running")
    }

    pub fn server(&self, node: usize) -> &Server {
        self.nodes[node].server.as_ref().expect("the node is not running")
    }

    pub async fn connect(&self, node: usize) -> Client {
        self.server(node).connect().await
    }

    /// As in `fulmar.nodes`.
    pub fn address(&self, node: usize) -> String {
        format!("127.0.0.1:{}", self.nodes[node].port.number)
    }

    pub fn data(&self, node: usize) -> PathBuf {
        self.folder.path().join(format!("node-{node}"))
    }

    pub fn store(&self) -> PathBuf {
        self.folder.path().join("store")
    }

    pub fn running(&self) -> Vec<usize> {
        (0..self.nodes.len()).filter(|&node| self.nodes[node].server.is_some()).collect()
    }

    fn roots(&self) -> impl Iterator<Item = usize> {
        self.running().into_iter().filter(|&node| self.nodes[node].roles.contains("root"))
    }

    /// Waits until the first running root names a running node as the leader.
    pub async fn leader(&self) -> usize {
        let client = self.connect(self.roots().next().expect("no root is running")).await;
        eventually("a leader", async || {
            let named = first_value(&client, "SELECT address FROM fulmar.nodes WHERE is_leader").await?;
            self.running().into_iter().find(|&node| self.address(node) == named)
        })
        .await
    }

    /// A running root that does not lead.
    pub async fn follower(&self) -> usize {
        let leader = self.leader().await;
        self.roots().find(|&node| node != leader).expect("no other root is running")
    }
}

/// Tries again and again until there is an answer.
pub async fn eventually<T>(awaited: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = attempt().await {
            return answer;
        }
        assert!(started.elapsed() < PATIENCE, "waited in vain for {awaited}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

/// None on an error too.
pub async fn first_value(client: &Client, sql: &str) -> Option<String> {
    client.simple_query(sql).await.ok()?.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    })
}

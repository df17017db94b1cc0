//! `fulmar local-cluster`.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use super::{eventually, first_value};
use crate::server::{Server, connect};

fn spawn(folder: &Path, flags: &[&str]) -> Server {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fulmar"));
    Server::spawn(
        command.env_clear().current_dir(folder).args(["local-cluster", "--listen", "127.0.0.1:0"]).args(flags),
    )
}

/// The SQL addresses that the guide gives.
fn addresses(cluster: &Server) -> Vec<String> {
    let output = cluster.wait_for("Ctrl-C").unwrap();
    let commands = output.lines().filter_map(|line| line.strip_prefix("  psql -h ")?.split_once(" -U "));
    commands.map(|(address, _)| address.replace(" -p ", ":")).collect()
}

#[tokio::test]
async fn one_command_starts_a_cluster_and_starts_it_again() {
    let folder = tempfile::tempdir().unwrap();
    let client = async |address: &str| connect(&format!("postgresql://postgres@{address}")).await;
    let cluster = spawn(folder.path(), &[]);
    let nodes = addresses(&cluster);
    client(&nodes[2]).await.batch_execute("CREATE TABLE t AS SELECT 7 AS n").await.unwrap();
    cluster.stop().await;
    assert!(nodes.len() == 3 && nodes.iter().all(|node| TcpStream::connect(node).is_err()));

    let refusal = spawn(folder.path(), &["--nodes", "2"]).ready().err().unwrap();
    assert!(refusal.contains("has 3 nodes, not 2"), "{refusal}");

    let cluster = spawn(folder.path(), &["--nodes", "4", "--data-servers", "1"]);
    let nodes = addresses(&cluster);
    let totals = "SELECT (TABLE t) || ' on ' || count(*) FROM fulmar.nodes";
    assert_eq!(first_value(&client(&nodes[3]).await, totals).await.unwrap(), "7 on 5");

    client(&nodes[0]).await.batch_execute("DROP NODE 1").await.unwrap();
    cluster.wait_for("node 1 stopped").unwrap();
    cluster.stop().await;
    let cluster = spawn(folder.path(), &[]);
    let nodes = addresses(&cluster);
    assert_eq!(first_value(&client(&nodes[0]).await, totals).await.unwrap(), "7 on 4");

    // Even a kill leaves no node behind.
    drop(cluster);
    if cfg!(target_os = "linux") {
        let is_down = |node: &String| TcpStream::connect(node).is_err();
        eventually("the nodes to stop", async || nodes.iter().all(is_down).then_some(())).await;
    }
}

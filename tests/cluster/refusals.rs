//! Nodes that do not belong, and flags that do not go together.

use tokio_postgres::NoTls;

use super::{ALL_ROLES, Cluster, first_value};
use crate::server::{Server, self_signed};

#[test]
fn flags_that_do_not_go_together_are_refused_before_anything_is_made() {
    let mut cluster = Cluster::empty();
    let node = cluster.plan(ALL_ROLES);
    for (flags, unset, reason) in [
        ("", "FULMAR_CLUSTER_KEY", "--cluster-listen needs FULMAR_CLUSTER_KEY"),
        ("--join 127.0.0.1:1", "FULMAR_CLUSTER_LISTEN", "--join needs --cluster-listen"),
        ("--advertise 127.0.0.1:1", "FULMAR_CLUSTER_LISTEN", "--advertise needs --cluster-listen"),
        ("--roles root", "FULMAR_CLUSTER_LISTEN", "--roles needs --cluster-listen"),
        ("--join 127.0.0.1:1", "FULMAR_STORE", "--join needs --store"),
        ("--cluster-listen 0.0.0.0:0", "", "needs --advertise"),
        ("--advertise 0.0.0.0:1", "", "names no host"),
        ("--join localhost", "", "names no port"),
        ("--roles root,leader", "", "leader"),
        ("--roles meta --demo", "", "--demo needs the role root"),
        ("--server-set hot", "FULMAR_CLUSTER_LISTEN", "--server-set needs --cluster-listen"),
        ("--roles root --server-set hot", "", "--server-set needs the role data"),
        ("--server-set a,b", "", "invalid name for a set"),
        ("--tls-cert node.pem", "", "--tls-cert and --tls-key go together"),
        ("--store ftp://files", "", "--store: "),
    ] {
        let mut command = cluster.command(node);
        let refusal = Server::launch(command.args(flags.split_whitespace()).env_remove(unset)).err().unwrap();
        assert!(refusal.contains(reason) && refusal.lines().count() == 1, "{flags}: {refusal}");
        assert!(!cluster.data(node).exists(), "{flags}");
    }
}

#[tokio::test]
async fn a_node_that_does_not_belong_is_told_why_and_changes_nothing() {
    let (mut cluster, other) = (Cluster::start(1), Cluster::start(1));
    let node = cluster.plan(ALL_ROLES);
    let (sql_port, other_store) = (cluster.server(0).address.clone(), other.store());
    for (variable, value, reason) in [
        ("FULMAR_CLUSTER_KEY", Some("a key that is long but wrong"), "another cluster key"),
        ("FULMAR_JOIN", Some(&sql_port), "an SQL port"),
        ("FULMAR_JOIN", None, "--join"),
        ("FULMAR_STORE", other_store.to_str(), "store"),
    ] {
        let mut command = cluster.command(node);
        command.env_remove(variable).envs(value.map(|value| (variable, value)));
        let refusal = cluster.launch(node, &mut command).unwrap_err();
        assert!(refusal.lines().last().unwrap().contains(reason), "{variable}: {refusal}");
    }
    cluster.server(0).wait_for("another cluster key").unwrap();

    let stray = tokio_postgres::connect(&format!("postgresql://postgres@{}", cluster.address(0)), NoTls).await;
    assert!(stray.err().unwrap().as_db_error().unwrap().message().contains("--cluster-listen"));

    let client = cluster.connect(0).await;
    assert_eq!(first_value(&client, "SELECT count(*) FROM fulmar.nodes").await.unwrap(), "1");
    cluster.restart(node);
    assert_eq!(first_value(&client, "SELECT count(*) FROM fulmar.nodes").await.unwrap(), "2");
}

#[tokio::test]
async fn nodes_with_certificates_talk_only_over_tls() {
    let mut cluster = Cluster::empty();
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let first = cluster.plan(ALL_ROLES);
    cluster.launch(first, cluster.command(first).envs(self_signed(folders[0].path()))).unwrap();

    let second = cluster.plan(ALL_ROLES);
    let refusal = cluster.launch(second, &mut cluster.command(second)).unwrap_err();
    assert!(refusal.contains("it has a TLS certificate, and this node has none"), "{refusal}");
    cluster.server(first).wait_for("it has no TLS certificate").unwrap();

    cluster.launch(second, cluster.command(second).envs(self_signed(folders[1].path()))).unwrap();
    cluster.connect(second).await.batch_execute("CREATE TABLE t AS SELECT 7 AS n").await.unwrap();
    assert_eq!(first_value(&cluster.connect(first).await, "TABLE t").await.unwrap(), "7");
}

#[tokio::test]
async fn the_password_holds_on_a_node_that_was_not_given_it() {
    let mut cluster = Cluster::empty();
    let first = cluster.plan(ALL_ROLES);
    cluster.launch(first, cluster.command(first).env("FULMAR_PASSWORD", "sesame")).unwrap();
    let second = cluster.add("root");
    let url = |credentials| format!("postgresql://{credentials}@{}", cluster.server(second).address);
    assert!(tokio_postgres::connect(&url("postgres"), NoTls).await.is_err());
    assert!(tokio_postgres::connect(&url("postgres:sesame"), NoTls).await.is_ok());
}

//! Cancel requests and limits on memory reach the servers.

use std::time::Duration;

use super::{SERVERS, SPREAD_ALL, run, start};
use crate::answer::{ask, rows};
use crate::cluster::{Cluster, eventually};
use crate::optimizations::analyze;

/// In ticks of the clock, for all the data servers.
fn processor_time(cluster: &Cluster) -> u64 {
    let of = |server| {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", cluster.server(server).pid())).unwrap();
        stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2).map(|it| it.parse::<u64>().unwrap()).sum::<u64>()
    };
    SERVERS.into_iter().map(of).sum()
}

async fn until_servers_are(cluster: &Cluster, busy: bool) {
    eventually("the servers to start or stop", async || {
        let before = processor_time(cluster);
        tokio::time::sleep(Duration::from_millis(400)).await;
        let used = processor_time(cluster) - before;
        (if busy { used > 4 } else { used <= 1 }).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_cancel_or_a_dead_root_stops_every_stage() {
    let mut cluster = start(&[("FULMAR_FILE_ROWS", "4096")]);
    let client = cluster.connect(0).await;
    run(&client, &format!("CREATE TABLE t AS SELECT generate_series(1, 12288) n; {SPREAD_ALL}")).await;
    until_servers_are(&cluster, false).await;
    let endless = "SELECT count(*) FROM (SELECT n + g % 7 FROM t, generate_series(n, 2000000000) g GROUP BY 1) groups";
    let (answer, ()) = tokio::join!(ask(&client, endless, None), async {
        until_servers_are(&cluster, true).await;
        client.cancel_token().cancel_query(tokio_postgres::NoTls).await.unwrap();
    });
    assert_eq!(answer.lines, ["error 57014"]);
    until_servers_are(&cluster, false).await;

    tokio::join!(ask(&client, endless, None), async {
        until_servers_are(&cluster, true).await;
        cluster.kill(0);
    });
    until_servers_are(&cluster, false).await;
}

#[tokio::test]
async fn a_limit_stops_a_join_of_a_billion_rows_and_a_large_broadcast_is_charged_to_the_root() {
    let cluster = start(&[("FULMAR_FILE_ROWS", "16384"), ("FULMAR_MEMORY", "64MB")]);
    let client = cluster.connect(0).await;
    run(&client, &format!("CREATE TABLE t AS SELECT n, n % 2 j FROM generate_series(1, 49152) n; {SPREAD_ALL}")).await;
    for sql in [
        "SELECT * FROM (SELECT x.n FROM t x JOIN t y USING (j) UNION ALL SELECT 1) u LIMIT 1",
        "SELECT x.n FROM t x JOIN t y USING (j) WHERE random() + x.n + y.n > 0 LIMIT 1",
        "SELECT z.n FROM t x JOIN t y USING (j) LEFT JOIN t z ON z.n = x.n + y.n LIMIT 1",
    ] {
        assert_eq!(rows(&client, sql).await.len(), 1);
    }

    let with_texts = |count| {
        let texts = format!("SELECT repeat(md5(g::text), 320) s FROM generate_series(1, {count}) g");
        format!("SELECT count(*) FROM t JOIN ({texts}) z ON s > j::text || n WHERE n + 0 < 0")
    };
    assert_eq!(rows(&client, &with_texts(50)).await, ["0"]);
    assert_eq!(ask(&client, &with_texts(500), None).await.lines, ["error 53200"]);
}

#[tokio::test]
async fn a_server_spills_or_refuses_what_its_memory_cannot_hold() {
    let mut cluster = Cluster::empty();
    cluster.add_with("root,meta", &[("FULMAR_FILE_ROWS", "4096")]);
    for _ in 0..2 {
        cluster.add_with("data", &[("FULMAR_MEMORY", "8MB")]);
    }
    let client = cluster.connect(0).await;
    run(&client, &format!("CREATE TABLE t AS SELECT generate_series(1, 16384) n; {SPREAD_ALL}")).await;
    let groups = "SELECT count(*) FROM (SELECT repeat(md5(n::text), 25) FROM t GROUP BY 1) groups";
    assert_eq!(rows(&client, groups).await, ["16384"]);
    let plan = analyze(&client, groups).await;
    assert!(plan.contains("Spilled: node 2="), "{plan}");

    let one_group = "SELECT length(string_agg(repeat(md5(n::text), 50), '')) FROM t";
    assert_eq!(ask(&client, one_group, None).await.lines, ["error 53200"]);
    run(&client, "SET fulmar.enable_distribution = off").await;
    assert_eq!(rows(&client, one_group).await, ["26214400"]);
}

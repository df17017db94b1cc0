//! Where a query's parts run, and how a join's sides meet.

use super::{Sessions, rows_scanned, run, with_small_files};
use crate::answer::{ask, rows};
use crate::optimizations::analyze;

const TABLES: &str = "
    CREATE TABLE orders (id int PRIMARY KEY, customer int, note text);
    CREATE TABLE items (id bigint, part int) WITH (sort_by = 'id');
    CREATE TABLE parts (part int, kind int) WITH (partition_by = 'bucket(6, part)');
    CREATE TABLE stock (part int, count int) WITH (partition_by = 'bucket(6, part)');
    INSERT INTO orders SELECT g, g % 1000, 'note ' || g FROM generate_series(1, 24576) g;
    INSERT INTO items SELECT (g + 1) / 2, g * 7 % 9000 FROM generate_series(1, 49152) g;
    INSERT INTO parts SELECT g, g % 10 FROM generate_series(1, 9000) g;
    INSERT INTO stock SELECT g, g % 7 FROM generate_series(1, 9000) g";

#[tokio::test]
async fn joins_follow_the_sizes_and_layouts_of_their_sides() {
    let cluster = with_small_files();
    let sessions =
        Sessions::of(&cluster, "SET fulmar.distribute_rows = 8000; SET fulmar.broadcast_limit = '20kB'").await;
    run(&sessions.local, TABLES).await;
    let client = &sessions.spread;

    let plan = analyze(client, "SELECT part % 3, sum(id) FROM items GROUP BY 1").await;
    assert!(plan.contains("Sends: partial aggregates"), "{plan}");
    let scanned = rows_scanned(&plan);
    assert_eq!(scanned.values().sum::<f64>(), 49152.0, "{plan}");
    assert!(
        scanned.keys().eq(&[2, 3, 4]) && scanned.values().all(|rows| (3.0..=5.0).contains(&(rows / 4096.0))),
        "{plan}"
    );
    assert_eq!(rows_scanned(&analyze(client, "SELECT max(part) FROM items WHERE id % 2 = 0").await), scanned);
    let plan =
        analyze(client, "SELECT customer, count(*) FROM orders WHERE id < 5000 + id % 1 AND id < 4000 GROUP BY 1")
            .await;
    assert!(plan.contains("From: one data server") && rows_scanned(&plan).len() == 1, "{plan}");

    // The planner cannot tell the first two apart.
    let by_part = "SELECT count(*), sum(id) FROM items JOIN parts USING (part) WHERE length(parts.part::text) <";
    for (sql, marks) in [
        (format!("{by_part} 3"), &["Exchange: broadcast"][..]),
        (format!("{by_part} 9"), &["Exchange: shuffle", "Shuffle  (cost"]),
        ("SELECT sum(customer + part) FROM orders JOIN items USING (id)".into(), &["co-partitioned by key range"]),
        ("SELECT sum(kind * count) FROM parts JOIN stock USING (part)".into(), &["co-partitioned by bucket"]),
        ("SELECT note FROM orders JOIN (VALUES (7), (20000)) v (id) USING (id)".into(), &["Key Lookups", "pruned=4"]),
        ("SELECT max(c) FROM (SELECT count(*) c FROM items GROUP BY part) g".into(), &["Shuffle  (cost"]),
    ] {
        assert!(sessions.agree(&sql).await.len() > 1);
        let plan = analyze(client, &sql).await;
        assert!(marks.iter().all(|mark| plan.contains(mark)), "{sql}\n{plan}");
    }
    let aligned = "SELECT max(c) FROM (SELECT count(*) c FROM items GROUP BY id) g";
    assert_eq!(sessions.agree(aligned).await[1], "2");
    assert!(!analyze(client, aligned).await.contains("Shuffle"));
    run(client, "SET fulmar.enable_copartitioned_join = off").await;
    assert!(analyze(client, aligned).await.contains("Shuffle"));
    assert!(!analyze(&sessions.local, aligned).await.contains("Gather"));
}

#[tokio::test]
async fn an_aggregate_table_is_dealt_by_the_key_column_that_its_files_follow() {
    let cluster = with_small_files();
    let sessions = Sessions::of(&cluster, super::SPREAD_ALL).await;
    let facts = "INSERT INTO calls SELECT g % 4096, date '2025-01-01' + g / 4096, 1 FROM generate_series(0, 24575";
    let create = "CREATE TABLE calls (who int, day date, n bigint) WITH (aggregate = 'sum(n)', partition_by = 'day')";
    run(&sessions.local, &format!("{create}; {facts}) g; {facts}, 100) g")).await;
    let merged = "SELECT n, count(*) FROM calls GROUP BY n";
    assert_eq!(sessions.agree(merged).await[1..], ["1 | 24330", "2 | 246"]);
    let scanned = rows_scanned(&analyze(&sessions.spread, merged).await);
    assert!(scanned.len() == 3 && scanned.values().all(|&rows| rows > 2000.0), "{scanned:?}");
}

#[tokio::test]
async fn a_confined_table_is_read_by_its_set_alone() {
    let mut cluster = with_small_files();
    let apart = cluster.add_with("data", &[("FULMAR_SERVER_SET", "apart")]);
    let sessions = Sessions::of(&cluster, "SET fulmar.distribute_rows = 8000; SET fulmar.broadcast_limit = 0").await;
    let client = &sessions.spread;
    let tables = "CREATE TABLE open AS SELECT generate_series(1, 24576) n;
        CREATE TABLE kept WITH (servers = 'apart', sort_by = 'n') AS SELECT generate_series(1, 12288) n";
    run(client, tables).await;
    let join = "SELECT count(*) FROM open JOIN kept ON open.n = kept.n + 1";
    let scanned = rows_scanned(&analyze(client, join).await);
    assert_eq!((scanned[&5], scanned.values().sum::<f64>()), (12288.0, 36864.0));
    assert_eq!(
        rows(client, "SELECT sum(used_bytes) FROM fulmar.caches WHERE node_id = 1 AND tier = 'memory'").await,
        ["0"]
    );
    assert_eq!(sessions.agree(join).await[1], "12288");

    cluster.kill(apart);
    let refusal = ask(client, join, None).await;
    assert!(refusal.lines == ["error 57P03"] && refusal.remark.contains("\"apart\""), "{}", refusal.remark);
    assert_eq!(ask(client, "SELECT n FROM kept WHERE n = 5", None).await.lines, ["error 57P03"]);
    assert_eq!(rows(&sessions.local, "SELECT n FROM kept WHERE n = 5").await, ["5"]);

    // They are down in the catalog by the time that the join's second stage is dealt.
    run(client, "SET fulmar.broadcast_limit = '1MB'").await;
    super::SERVERS.into_iter().for_each(|server| cluster.kill(server));
    let late = "SELECT sum(n) FROM open JOIN (SELECT 7 n WHERE pg_sleep(2.6) IS NOT NULL) late USING (n)";
    assert_eq!(rows(client, late).await, ["7"]);
}

#[tokio::test]
async fn nodes_with_every_role_share_a_large_query_and_keep_a_small_one() {
    let mut cluster = crate::cluster::Cluster::empty();
    for _ in 0..2 {
        cluster.add_with(crate::cluster::ALL_ROLES, &[("FULMAR_FILE_ROWS", "4096")]);
    }
    let client = cluster.connect(1).await;
    run(&client, "CREATE TABLE t AS SELECT generate_series(1, 16384) n").await;
    let groups = "SELECT count(*) FROM (SELECT n % 9000 FROM t GROUP BY 1) g";
    assert!(!analyze(&client, groups).await.contains("Gather"));
    run(&client, super::SPREAD_ALL).await;
    assert!(rows_scanned(&analyze(&client, groups).await).keys().eq(&[1, 2]));
    assert_eq!(rows(&client, groups).await, ["9000"]);
}

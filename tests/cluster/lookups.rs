//! Lookups from a root that leaves the files to data servers.

use futures::future::join_all;
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio_postgres::{Client, NoTls};

use super::{Cluster, eventually, first_value};
use crate::answer::{ask, rows};
use crate::lookup::generate::{COLUMNS, Queries, TABLES, fill};

const ROOT: &str = "root,meta";
/// So many rows make a statement write a file.
const FILE_ROWS: u32 = 8200;
/// Each has one file, and the files follow each other, so that every server is the first choice of some.
const SMALL_TABLES: u32 = 6;

async fn run(client: &Client, sql: &str) {
    client.batch_execute(sql).await.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
}

async fn number(client: &Client, sql: &str) -> i64 {
    rows(client, sql).await[0].parse().unwrap_or_else(|_| panic!("no number from {sql}"))
}

async fn sent(root: &Client, counter: &str) -> i64 {
    number(root, &format!("SELECT coalesce(sum({counter}), 0) FROM fulmar.lookups")).await
}

async fn until(client: &Client, sql: &str) {
    eventually(sql, async || first_value(client, sql).await.filter(|holds| holds == "t")).await;
}

/// The addresses of those that answer.
async fn servers_of(root: &Client, sql: &str) -> Vec<String> {
    let plan = rows(root, &format!("EXPLAIN ANALYZE {sql}")).await;
    assert!(plan.concat().contains("KeyLookup"), "{sql}: {plan:?}");
    let named = plan.iter().filter_map(|line| Some(line.split_once("Servers: ")?.1));
    named.flat_map(|list| list.split(", ")).map(|address| address.trim_matches('\'').to_owned()).collect()
}

/// On a busy machine, a hedge may leave all to one.
async fn until_both_answer(root: &Client, sql: &str) {
    eventually("two servers to answer", async || (servers_of(root, sql).await.len() == 2).then_some(())).await;
}

/// The rows of `fill`, in a file with others that no query names.
fn fill_file(table: &str, remainder: u32) -> String {
    format!(
        "{} UNION ALL SELECT g + {FILE_ROWS} * ({remainder} + 1), 99, 0, 'pad', 'pad', 7, date '2030-01-01',
            timestamptz '2024-01-01 00:00+00', 0 FROM generate_series(1, {FILE_ROWS}) AS g",
        fill(table, remainder)
    )
}

/// In a transaction, which it keeps alive.
async fn answers(client: &Client, shapes: std::ops::Range<u64>) -> Vec<(String, Vec<String>)> {
    let mut answers = Vec::new();
    run(client, "SAVEPOINT asked").await;
    for shape in shapes {
        let sql = Queries { shape: StdRng::seed_from_u64(shape), values: StdRng::seed_from_u64(!shape) }.next();
        let mut lines = ask(client, &sql, None).await.lines;
        if lines[0].starts_with("error") {
            run(client, "ROLLBACK TO asked").await;
        } else if !sql.contains("ORDER BY") {
            lines.sort();
        }
        answers.push((sql, lines));
    }
    answers
}

#[tokio::test]
async fn agree_with_a_root_that_reads_its_own_files() {
    const SHAPES: u64 = 120;
    let cluster = Cluster::with_roles(&[ROOT, "data", "data", "root,data"]);
    let (remote, local) = (cluster.connect(0).await, cluster.connect(3).await);
    let for_each = |statement: &dyn Fn(&str) -> String| TABLES.map(|(table, _)| statement(table)).join(";");
    let erase = |table: &str, small| format!("DELETE FROM {table} WHERE small = {small} AND code = 'c1'");
    let change = |table: &str| match table.starts_with("by_") {
        true => format!("DELETE FROM {table} WHERE n % 11 = 0; UPDATE {table} SET views = n WHERE n % 3 = 0"),
        false => erase(table, 0),
    };
    run(&local, &TABLES.map(|(table, key)| format!("CREATE TABLE {table} ({COLUMNS}{key}")).join(";")).await;
    run(&local, &for_each(&|table| format!("{}; {}", fill(table, 0), fill(table, 1)))).await;
    run(&local, "VACUUM").await;
    let version = number(&local, "SELECT fulmar_version()").await;
    run(&local, &for_each(&|table| format!("{}; {}", change(table), fill(table, 2)))).await;

    // Nothing merges a transaction's own files, so facts and keys are sure to be in several.
    let add = |table: &str| match table {
        "by_n" | "sums" | "parts" => fill_file(table, 3),
        _ => fill(table, 3),
    };
    let own =
        format!("{}; {}", for_each(&|table| format!("{}; {}", add(table), erase(table, 1))), fill_file("sums", 0));
    let past = format!("SET LOCAL fulmar.as_of = '{version}'");
    for (stage, setting) in (0..).zip(["", &past, &own]) {
        let (shapes, mut both, seeks) =
            (stage * SHAPES..(stage + 1) * SHAPES, Vec::new(), sent(&remote, "seeks").await);
        for client in [&remote, &local] {
            run(client, &format!("BEGIN; {setting}")).await;
            both.push(answers(client, shapes.clone()).await);
            run(client, "ROLLBACK").await;
        }
        both[0].iter().zip(&both[1]).for_each(|(remote, local)| assert_eq!(remote, local));
        assert!(both[0].iter().filter(|(_, lines)| lines.len() > 1).count() as u64 > SHAPES / 3);
        assert!(sent(&remote, "seeks").await - seeks > SHAPES as i64 / 2);
    }
    assert_eq!(sent(&local, "seeks").await, 0);
}

#[tokio::test]
async fn take_limits_and_totals_from_several_servers_or_decline() {
    let cluster = Cluster::with_roles(&[ROOT, "data", "data"]);
    let root = cluster.connect(0).await;
    run(&root, "CREATE TABLE plain (k int, at int, n int) WITH (sort_by = 'k, at')").await;
    run(&root, "CREATE TABLE sums (k int, at int, n int) WITH (aggregate = 'sum(n)')").await;
    run(&root, "BEGIN").await;
    for table in ["plain", "sums"] {
        for n in 1..=3 {
            run(&root, &format!("INSERT INTO {table} SELECT 1, g, {n} FROM generate_series(1, {FILE_ROWS}) g")).await;
        }
        let total = format!("SELECT sum(n), max(at) FROM {table} WHERE k = 1");
        assert_eq!(rows(&root, &total).await, ["49200 | 8200"]);
        until_both_answer(&root, &total).await;
        let all = format!("SELECT at FROM {table} WHERE k = 1");
        assert!(!rows(&root, &format!("EXPLAIN ANALYZE {all}")).await.concat().contains("KeyLookup"));

        // More rows are dead or filtered out than a LIMIT first asks for.
        run(&root, &format!("DELETE FROM {table} WHERE k = 1 AND (at <= 100 OR at > 8100)")).await;
        for (rest, expected) in [
            ("ORDER BY at LIMIT 1", "101"),
            ("ORDER BY at DESC LIMIT 1", "8100"),
            ("AND at % 1000 = 0 ORDER BY at DESC LIMIT 1", "8000"),
            ("AND at % 1000 = 0 LIMIT 1", "1000"),
        ] {
            assert_eq!(rows(&root, &format!("{all} {rest}")).await, [expected], "{table} {rest}");
            until_both_answer(&root, &format!("{all} {rest}")).await;
        }
        assert_eq!(rows(&root, &format!("{all} AND at % 8000 = 0 ORDER BY at LIMIT 1")).await, ["8000"]);
        assert_eq!(rows(&root, &total).await, ["48000 | 8100"]);
    }
    // Two transactions that roll back give one column different values.
    run(&root, "COMMIT").await;
    for default in ["1.0", "1.00"] {
        run(&root, &format!("BEGIN; ALTER TABLE plain ADD extra numeric DEFAULT {default}")).await;
        assert_eq!(rows(&root, "SELECT extra FROM plain WHERE k = 1 AND at = 500 LIMIT 1").await, [default]);
        run(&root, "ROLLBACK").await;
    }
}

#[tokio::test]
async fn read_blocks_on_a_server_whose_share_is_larger_than_its_memory() {
    let mut cluster = Cluster::with_roles(&[ROOT]);
    let root = cluster.connect(0).await;
    run(&root, "CREATE TABLE t (k int PRIMARY KEY, other int UNIQUE, digest text)").await;
    run(&root, "INSERT INTO t SELECT g, -g, md5(g::text) || md5((-g)::text) FROM generate_series(1, 40000) g").await;
    let small = cluster.plan("data");
    cluster.launch(small, cluster.command(small).args(["--memory", "2MB"])).unwrap();
    let total = "SELECT sum(other) FROM t WHERE k BETWEEN 1001 AND 3000";
    eventually("the server", async || servers_of(&root, total).await.pop()).await;
    assert_eq!(rows(&root, total).await, ["-4001000"]);
    run(&root, "DELETE FROM t WHERE k = 2049").await;
    let last = "SELECT k FROM t WHERE k BETWEEN 1 AND 2050 ORDER BY k DESC LIMIT 3";
    assert_eq!(rows(&root, last).await, ["2050", "2048", "2047"]);
    assert_eq!(
        rows(&root, "SELECT k, digest LIKE md5('30000') || '%' FROM t WHERE other = -30000").await,
        ["30000 | t"]
    );
    let read = "SELECT missed_bytes FROM fulmar.caches JOIN fulmar.data_servers USING (node_id) WHERE tier = 'memory'";
    assert!(number(&root, read).await < number(&root, "SELECT file_bytes / 2 FROM fulmar.tables").await);
}

async fn create_small_tables(root: &Client, parameters: &str) {
    for table in 0..SMALL_TABLES {
        run(root, &format!("CREATE TABLE t{table} (k int PRIMARY KEY, v int) WITH ({parameters})")).await;
        run(root, &format!("INSERT INTO t{table} SELECT g, g + {table} FROM generate_series(1, 100) g")).await;
    }
    run(root, "VACUUM").await;
}

fn point(table: u32) -> String {
    format!("SELECT v FROM t{table} WHERE k = 7")
}

async fn check_small_tables(root: &Client) {
    for table in 0..SMALL_TABLES {
        assert_eq!(rows(root, &point(table)).await, [(7 + table).to_string()]);
    }
}

/// Waits until the node is the one that answers for some table, and gives that.
async fn table_served_by(cluster: &Cluster, root: &Client, node: usize) -> u32 {
    eventually("a server to answer", async || {
        for table in 0..SMALL_TABLES {
            if servers_of(root, &point(table)).await == [cluster.address(node)] {
                return Some(table);
            }
        }
        None
    })
    .await
}

#[tokio::test]
async fn share_calls_and_go_round_a_server_that_is_paused_or_dead() {
    let mut cluster = Cluster::with_roles(&[ROOT, "data", "data"]);
    let root = cluster.connect(0).await;
    create_small_tables(&root, "serving = false").await;
    let touched = "SELECT sum(hits + misses) FROM fulmar.caches JOIN fulmar.nodes USING (node_id) WHERE is_local";
    let touched_before = number(&root, touched).await;

    // A file is described to its first choice, and with a hedge to its second, but not with each lookup.
    for _ in 0..10 {
        check_small_tables(&root).await;
    }
    assert!((1..4).contains(&(sent(&root, "descriptions").await / i64::from(SMALL_TABLES))));
    let shared_requests = sent(&root, "seeks + descriptions - requests").await;
    assert_eq!(rows(&root, "SELECT sum(v) FROM t0 WHERE k IN (1, 2, 3, 4, 5, 999)").await, ["15"]);
    assert!(sent(&root, "seeks + descriptions - requests").await - shared_requests >= 4);
    let clients = join_all((0..24).map(|_| cluster.connect(0))).await;
    eventually("statements to share a call", async || {
        join_all(clients.iter().map(check_small_tables)).await;
        (sent(&root, "requests - calls").await > 0).then_some(())
    })
    .await;

    let address = cluster.address(1);
    let of_server = |what: &str| {
        format!("SELECT {what} FROM fulmar.lookups JOIN fulmar.nodes USING (node_id) WHERE address = '{address}'")
    };
    let table = table_served_by(&cluster, &root, 1).await;
    let (hedges, seeks) = (number(&root, &of_server("hedges")).await, number(&root, &of_server("seeks")).await);
    cluster.server(1).signal("STOP");
    for _ in 0..20 {
        assert_eq!(rows(&root, &point(table)).await, [(7 + table).to_string()]);
    }
    cluster.server(1).signal("CONT");
    let asked = number(&root, &of_server("seeks")).await - seeks;
    assert!(asked < 10, "the paused server was asked {asked} times");
    assert_eq!(number(&root, &of_server("hedges")).await > hedges, asked > 0);
    table_served_by(&cluster, &root, 1).await;

    let failures = number(&root, &of_server("failures")).await;
    cluster.kill(1);
    for _ in 0..5 {
        check_small_tables(&root).await;
    }
    assert!(number(&root, &of_server("failures")).await - failures < 10);
    cluster.restart(1);
    table_served_by(&cluster, &root, 1).await;
    assert_eq!(number(&root, touched).await, touched_before);

    // With no server left, the root reads for itself.
    cluster.kill(1);
    cluster.server(2).signal("STOP");
    check_small_tables(&root).await;
    assert!(number(&root, touched).await > touched_before);
}

#[tokio::test]
async fn keep_to_a_tables_set_and_can_be_cancelled() {
    let mut cluster = Cluster::with_roles(&["root,meta,data"]);
    let root = cluster.connect(0).await;
    run(&root, "CREATE TABLE t0 (k int PRIMARY KEY, v int); INSERT INTO t0 VALUES (7, 7)").await;
    run(&root, "VACUUM").await;
    run(&root, "ALTER TABLE t0 SET (servers = 'edge')").await;
    let is_refused = async || {
        let answer = ask(&root, &point(0), None).await;
        answer.lines == ["error 57P03"] && answer.remark.contains("\"edge\"")
    };
    assert!(is_refused().await);

    let edge = cluster.plan("data");
    cluster.launch(edge, cluster.command(edge).args(["--server-set", "edge"])).unwrap();
    until(&root, "SELECT v = 7 FROM t0 WHERE k = 7").await;
    assert_eq!(servers_of(&root, &point(0)).await, [cluster.address(edge)]);

    cluster.server(edge).signal("STOP");
    run(&root, "SET statement_timeout = 100").await;
    assert_eq!(ask(&root, &point(0), None).await.lines, ["error 57014"]);
    run(&root, "RESET statement_timeout").await;
    let (sql, token) = (point(0), root.cancel_token());
    let cancel = eventually("the cancel", async || token.cancel_query(NoTls).await.ok().and(None));
    tokio::select! {
        answer = ask(&root, &sql, None) => assert_eq!(answer.lines, ["error 57014"]),
        () = cancel => {}
    }
    cluster.kill(edge);
    eventually("a refusal", async || is_refused().await.then_some(())).await;
}

#[tokio::test]
async fn find_a_serving_tables_files_pinned_by_both_choices() {
    let mut cluster = Cluster::with_roles(&[ROOT, "data", "data"]);
    let root = cluster.connect(0).await;
    let pinned_on = |servers: u32| {
        format!(
            "SELECT count(DISTINCT node_id) = {servers} AND sum(pinned_files) = sum(files)
                AND sum(files) = (SELECT 2 * sum(files) FROM fulmar.tables) FROM fulmar.serving_pins"
        )
    };
    let pinned_bytes = "SELECT sum(pinned_bytes) FROM fulmar.caches";
    let holds_no_more =
        format!("SELECT ({pinned_bytes}) = (SELECT coalesce(sum(pinned_bytes), 0) FROM fulmar.serving_pins)");

    // The files are loaded by the time that they are named.
    run(&root, "CREATE TABLE big (k int PRIMARY KEY, v int) WITH (serving = true)").await;
    run(&root, &format!("INSERT INTO big SELECT g, g FROM generate_series(1, {FILE_ROWS}) g")).await;
    assert_eq!(rows(&root, "SELECT v FROM big WHERE k = 7").await, ["7"]);
    assert_eq!(sent(&root, "descriptions").await, 0);
    create_small_tables(&root, "serving = true").await;
    until(&root, &pinned_on(2)).await;
    let misses = "SELECT sum(misses) FROM fulmar.caches";
    let misses_before = number(&root, misses).await;
    check_small_tables(&root).await;
    assert_eq!(number(&root, misses).await, misses_before);
    assert_eq!(number(&root, "SELECT sum(pinned_files) FROM fulmar.tables").await, 0);

    cluster.add("data");
    until(&root, &pinned_on(3)).await;
    cluster.restart(1);
    until(&root, &pinned_on(3)).await;
    run(&root, "DELETE FROM t0 WHERE k > 50; DROP TABLE t1").await;
    run(&root, "VACUUM").await;
    until(&root, &pinned_on(3)).await;
    until(&root, &holds_no_more).await;

    for node in 1..=3 {
        cluster.stop(node).await;
    }
    until(&root, "SELECT sum(pinned_files) = sum(files) FROM fulmar.tables").await;
    cluster.restart(1);
    until(&root, "SELECT sum(pinned_files) = 0 FROM fulmar.tables").await;
    run(&root, "DROP TABLE t0, t2, t3, t4, t5; ALTER TABLE big SET (serving = false)").await;
    until(&root, &format!("SELECT ({pinned_bytes}) = 0")).await;
    run(&root, "ALTER TABLE big SET (serving = true)").await;
    until(&root, "SELECT pinned_files = 1 FROM fulmar.serving_pins").await;
}

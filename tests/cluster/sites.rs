//! A second site, with a store of its own: what it serves, the checker, and promotion.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tokio_postgres::Client;
use tokio_postgres::error::{DbError, SqlState};

use super::{ALL_ROLES, Cluster, eventually, first_value};
use crate::server::connect;

const SCHEMA: &str = "
    CREATE TABLE accounts (id int PRIMARY KEY, balance int) WITH (history = '1 hour');
    INSERT INTO accounts SELECT i, 100 FROM generate_series(1, 50) i;
    CREATE TABLE events (id bigint, note jsonb, price numeric);
    CREATE TABLE totals (k int, n bigint, seen hll) WITH (aggregate = 'sum(n), sketch_union(seen)');
    CREATE SEQUENCE tickets;
    CREATE VIEW rich AS SELECT id FROM accounts WHERE balance > 100";

fn store_of(cluster: &Cluster, site: &str) -> PathBuf {
    cluster.store().with_file_name(site)
}

fn add_to(cluster: &mut Cluster, site: &str, roles: &str) -> usize {
    let store = store_of(cluster, site);
    cluster.add_with(roles, &[("FULMAR_SITE", site), ("FULMAR_STORE", store.to_str().unwrap())])
}

fn files_in(store: &Path) -> BTreeSet<String> {
    let names = fs::read_dir(store).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".artus")).collect()
}

async fn value(client: &Client, sql: &str) -> String {
    first_value(client, sql).await.unwrap_or_else(|| panic!("no value: {sql}"))
}

async fn version(client: &Client) -> u64 {
    value(client, "SELECT fulmar_version()").await.parse().unwrap()
}

async fn until(client: &Client, sql: &str, wanted: &str) {
    eventually(sql, async || first_value(client, sql).await.filter(|found| found == wanted)).await;
}

async fn catch_up(second: &Client, first: &Client) {
    until(second, "SELECT fulmar_version()", &version(first).await.to_string()).await;
}

async fn refusal(client: &Client, sql: &str) -> DbError {
    client.batch_execute(sql).await.expect_err(sql).as_db_error().unwrap().clone()
}

/// Whether it succeeded, with all that it printed.
fn outcome(command: &mut Command) -> (bool, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(matches!(status.code(), Some(0 | 1)), "{status}");
    (status.success(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

fn fulmar() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fulmar"));
    command.env_clear();
    command
}

fn compare(cluster: &Cluster, nodes: [usize; 2], flags: &[&str]) -> (bool, String) {
    let [url, other] = nodes.map(|node| format!("postgresql://postgres@{}/postgres", cluster.server(node).address));
    outcome(fulmar().args(["compare-sites", "--url", &url, "--other", &other]).args(flags))
}

/// Runs a command with the variables that the node serves with.
fn run_on(cluster: &Cluster, node: usize, args: &[&str]) -> (bool, String) {
    let serving = cluster.command(node);
    outcome(fulmar().args(args).envs(serving.get_envs().filter_map(|(name, value)| Some((name, value?)))))
}

#[track_caller]
fn assert_says((succeeded, output): (bool, String), should_succeed: bool, words: &[&str]) {
    assert!(succeeded == should_succeed && words.iter().all(|words| output.contains(words)), "{output}");
}

async fn assert_fenced(client: &Client) {
    for sql in ["INSERT INTO events VALUES (1)", "CREATE TABLE late (i int)", "SELECT nextval('tickets')"] {
        let error = refusal(client, sql).await;
        assert_eq!(*error.code(), SqlState::READ_ONLY_SQL_TRANSACTION);
        assert_eq!(error.message(), "this site is fenced: site \"west\" has been promoted");
    }
}

#[tokio::test]
async fn a_second_site_serves_whole_versions_under_load_and_the_checker_finds_its_damage() {
    let mut cluster = Cluster::start(1);
    let first = cluster.connect(0).await;
    first.batch_execute(SCHEMA).await.unwrap();
    let west = [ALL_ROLES, "root"].map(|roles| add_to(&mut cluster, "west", roles));
    let (payer, readers) = (cluster.connect(0).await, [cluster.connect(west[0]).await, cluster.connect(west[1]).await]);

    let is_done = Cell::new(false);
    let reshape = async {
        for round in 0..3 {
            for sql in [
                "INSERT INTO events SELECT i, jsonb_build_object('k', i % 9), i / 7.0 FROM generate_series(1, 9000) i",
                "INSERT INTO totals SELECT i % 40, i, to_hll(i) FROM generate_series(1, 200) i",
                "DELETE FROM events WHERE id % 3 > 0",
                &format!("ALTER TABLE accounts ADD COLUMN extra{round} int DEFAULT {round}"),
                "CREATE TABLE brief WITH (history = '0 seconds') AS SELECT i FROM generate_series(1, 9000) i",
                "VACUUM accounts, events, totals",
                "DROP TABLE brief",
            ] {
                first.batch_execute(sql).await.unwrap();
            }
        }
        first
            .batch_execute("INSERT INTO totals VALUES (1, 5, to_hll(0)); DELETE FROM events WHERE id = 3")
            .await
            .unwrap();
        is_done.set(true);
    };
    let pay = async {
        for turn in (0..).take_while(|_| !is_done.get()) {
            let (from, to) = (turn % 50 + 1, turn * 7 % 50 + 1);
            let sql = format!(
                "UPDATE accounts SET balance = balance - 3 WHERE id = {from};
                 UPDATE accounts SET balance = balance + 3 WHERE id = {to}"
            );
            let conflict = payer.batch_execute(&sql).await.err();
            assert!(conflict.is_none_or(|error| error.code().is_some_and(|code| code.code().starts_with("40"))));
        }
    };
    let audit = async |reader: &Client| {
        let mut seen = 0;
        while !is_done.get() {
            let sql = "SELECT fulmar_version(), count(*), sum(balance), (SELECT sum(id) FROM events) FROM accounts";
            let row = reader.query_one(sql, &[]).await.unwrap();
            assert_eq!((row.get::<_, i64>(1), row.get::<_, i64>(2)), (50, 5000));
            assert!(std::mem::replace(&mut seen, row.get::<_, i64>(0)) <= seen);
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::join!(reshape, pay, audit(&readers[0]), audit(&readers[1]));

    let reader = &readers[0];
    catch_up(reader, &first).await;
    let writes =
        ["UPDATE accounts SET balance = 0", "CREATE TEMP TABLE t (i int)", "SELECT nextval('tickets')", "VACUUM"];
    for sql in writes {
        let error = refusal(reader, sql).await;
        assert_eq!(*error.code(), SqlState::READ_ONLY_SQL_TRANSACTION);
        assert_eq!(error.hint(), Some("Connect to site \"main\", which takes the commits."));
    }
    assert_eq!(*refusal(reader, "SET transaction_read_only = off").await.code(), SqlState::FEATURE_NOT_SUPPORTED);
    reader.batch_execute("BEGIN; LOCK accounts IN ACCESS SHARE MODE; TABLE rich; COMMIT").await.unwrap();
    let hosts = format!("{},{}", cluster.server(west[0]).address, cluster.server(0).address);
    let writer = connect(&format!("postgresql://postgres@{hosts}/postgres?target_session_attrs=read-write")).await;
    assert_eq!(value(&writer, "SELECT pg_is_in_recovery()").await, "f");
    assert_eq!(value(reader, "SELECT pg_is_in_recovery()").await, "t");
    assert_eq!(value(&first, "SELECT count(*) FROM fulmar.nodes WHERE is_voter").await, "1");
    let lag = "SELECT concat_ws(' ', state, lag_versions, lag_time, lag_bytes) FROM fulmar.sites WHERE site = 'west'";
    until(&first, lag, "standby 0 00:00:00 0").await;

    // What was dropped goes from both stores.
    let (store, copies) = (cluster.store(), store_of(&cluster, "west"));
    eventually("the same files in both stores", async || (files_in(&store) == files_in(&copies)).then_some(())).await;
    assert_says(compare(&cluster, [0, west[0]], &[]), true, &["\"main\" and \"west\" are equal", "3 tables"]);
    assert_says(compare(&cluster, [west[1], 0], &["--as-of", "3"]), true, &["equal at version 3", "were not compared"]);
    assert_says(compare(&cluster, west, &[]), false, &["both of site \"west\""]);

    // The readers have both files in their caches.
    let file_of = async |table: &str| {
        let file = value(reader, &format!("SELECT min(file) FROM fulmar.tablets WHERE table_name = '{table}'")).await;
        copies.join(file).with_extension("artus")
    };
    let (damaged, lost) = (file_of("events").await, file_of("totals").await);
    let mut bytes = fs::read(&damaged).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(&damaged, bytes).unwrap();
    fs::remove_file(lost).unwrap();
    let faults =
        ["public.events: in site \"west\"", "checksum mismatch", "public.totals: in site \"west\"", "2 faults"];
    assert_says(compare(&cluster, [0, west[0]], &[]), false, &faults);
    fs::remove_file(damaged).unwrap();
    cluster.restart(west[1]);
    eventually("new copies", async || (files_in(&store) == files_in(&copies)).then_some(())).await;
    assert_says(compare(&cluster, [0, west[1]], &[]), true, &["are equal"]);
}

#[tokio::test]
async fn a_planned_promotion_loses_nothing_and_the_other_machines_follow() {
    let mut cluster = Cluster::start(1);
    let (first, idle) = (cluster.connect(0).await, cluster.connect(0).await);
    first.batch_execute(SCHEMA).await.unwrap();
    let [heir, other, _] = [ALL_ROLES, ALL_ROLES, "data"].map(|roles| add_to(&mut cluster, "west", roles));
    assert_says(run_on(&cluster, heir, &["promote"]), false, &["must be stopped first"]);

    // It is behind when the command starts.
    cluster.stop(heir).await;
    assert_says(run_on(&cluster, heir, &["check"]), true, &["is sound"]);
    first.batch_execute("INSERT INTO events SELECT generate_series(1, 9000); SELECT nextval('tickets')").await.unwrap();
    idle.batch_execute("BEGIN; INSERT INTO events VALUES (-1)").await.unwrap();
    let last = version(&first).await;
    let fenced = format!("\"main\" is fenced, and its last version is {last}");
    assert_says(run_on(&cluster, heir, &["promote"]), true, &["lost: nothing", &fenced]);
    assert_says(run_on(&cluster, heir, &["promote"]), false, &["promoted already"]);
    assert_eq!(*refusal(&idle, "COMMIT").await.code(), SqlState::READ_ONLY_SQL_TRANSACTION);
    assert_fenced(&first).await;
    assert_eq!(value(&cluster.connect(0).await, "SHOW transaction_read_only").await, "on");

    cluster.restart(heir);
    let promoted = cluster.connect(heir).await;
    promoted.batch_execute("INSERT INTO events SELECT generate_series(1, 9000)").await.unwrap();
    assert_eq!(version(&promoted).await, last + 1);
    assert_eq!(value(&promoted, "SELECT nextval('tickets') > 1").await, "t");
    until(&promoted, "SELECT count(*) || ' ' || count(*) FILTER (WHERE is_voter) FROM fulmar.nodes WHERE alive", "3 2")
        .await;
    cluster.server(other).wait_for("joins it anew").unwrap();
    assert_eq!(value(&promoted, "SELECT count(*) FROM events").await, "18000");

    // The old machine cannot take the new site's store, but on an empty folder it becomes its second site.
    let mut intruder = cluster.command(0);
    let refused =
        cluster.launch(0, intruder.env("FULMAR_STORE", store_of(&cluster, "west")).env("FULMAR_SITE", "west"));
    assert!(refused.unwrap_err().contains("the store belongs to cluster"));
    fs::remove_dir_all(cluster.data(0)).unwrap();
    let mut command = cluster.command(0);
    command.env("FULMAR_STORE", store_of(&cluster, "east")).env("FULMAR_JOIN", cluster.address(heir));
    cluster.launch(0, command.args(["--site", "east"])).unwrap();
    catch_up(&cluster.connect(0).await, &promoted).await;
    assert_says(compare(&cluster, [heir, 0], &[]), true, &["\"west\" and \"east\" are equal", "18050 rows"]);
}

#[tokio::test]
async fn a_site_that_is_held_up_serves_an_older_version_and_is_promoted_without_the_rest() {
    let mut cluster = Cluster::start(1);
    let first = cluster.connect(0).await;
    first.batch_execute(SCHEMA).await.unwrap();
    let west = add_to(&mut cluster, "west", ALL_ROLES);

    // The first site's file is damaged before the second can copy it.
    cluster.pause(west);
    first.batch_execute("INSERT INTO events VALUES (1)").await.unwrap();
    let (kept, before) = (version(&first).await, files_in(&cluster.store()));
    first.batch_execute("INSERT INTO events SELECT generate_series(1, 9000)").await.unwrap();
    first.batch_execute("UPDATE accounts SET balance = 0").await.unwrap();
    for file in files_in(&cluster.store()).difference(&before).map(|name| cluster.store().join(name)) {
        fs::write(&file, vec![0; fs::read(&file).unwrap().len()]).unwrap();
    }
    cluster.resume(west);
    cluster.server(west).wait_for("is damaged").unwrap();
    let lag = "SELECT concat_ws(' ', version, lag_versions, lag_time > '0', lag_bytes > 0) FROM fulmar.sites WHERE site = 'west'";
    let (behind, contents) =
        (format!("{kept} 2 t t"), "SELECT count(*) || ' ' || (SELECT sum(balance) FROM accounts) FROM events");
    until(&first, lag, &behind).await;
    assert_eq!(value(&cluster.connect(west).await, contents).await, "1 5000");

    cluster.stop(west).await;
    first.batch_execute("UPDATE accounts SET balance = 1").await.unwrap();
    cluster.kill(0);
    cluster.restart(west);
    let second = cluster.connect(west).await;
    assert_eq!((value(&second, contents).await, value(&second, lag).await), ("1 5000".into(), behind));
    assert_eq!(value(&second, "SELECT in_touch FROM fulmar.sites WHERE state = 'primary'").await, "f");
    assert_eq!(cluster.server(west).http_status("/readyz"), 200);

    cluster.kill(west);
    let lost = format!("lost: versions {} to {}", kept + 1, kept + 2);
    assert_says(run_on(&cluster, west, &["promote", "--force"]), true, &[&lost, "could not be reached"]);
    cluster.restart(west);
    let promoted = cluster.connect(west).await;
    assert_eq!(value(&promoted, contents).await, "1 5000");
    promoted.batch_execute("INSERT INTO events VALUES (2)").await.unwrap();
    assert_eq!(version(&promoted).await, 1_000_000_000_001);
    let count_at = |version| format!("SELECT count(*) FROM events FOR VERSION AS OF {version}");
    assert_eq!(value(&promoted, &count_at(kept)).await, "1");
    assert_eq!(refusal(&promoted, &count_at(kept + 1)).await.message(), format!("version {} is lost", kept + 1));
    let former = "SELECT concat_ws(' ', state, lost_from, version) FROM fulmar.sites WHERE site = 'main'";
    assert_eq!(value(&promoted, former).await, format!("unfenced {}", kept + 1));

    cluster.restart(0);
    assert_fenced(&cluster.connect(0).await).await;
    until(&promoted, former, &format!("fenced {} {}", kept + 1, kept + 3)).await;
    cluster.kill(west);
    cluster.restart(0);
    assert_fenced(&cluster.connect(0).await).await;
}

#[tokio::test]
async fn a_site_that_is_cut_off_takes_no_answer_from_another_clusters_data_server() {
    let load =
        |n| format!("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 9000), {n}");
    let mut cluster = Cluster::with_roles(&["root,meta"]);
    let stray = cluster.plan("data");
    let mut mistyped = cluster.command(stray);
    mistyped.env("FULMAR_SITE", "wets").env("FULMAR_STORE", store_of(&cluster, "wets"));
    assert!(cluster.launch(stray, &mut mistyped).unwrap_err().contains("there is no site \"wets\""));
    let [west, server] = ["root,meta", "data"].map(|roles| add_to(&mut cluster, "west", roles));
    let (first, second) = (cluster.connect(0).await, cluster.connect(west).await);
    first.batch_execute(&load(1)).await.unwrap();
    catch_up(&second, &first).await;
    // Nobody is left to tell the root that its server is down.
    cluster.kill(0);
    cluster.kill(server);

    // The same key, the same address, and a file of the same name.
    let (command, address, mut other) = (cluster.command(0), cluster.address(server), Cluster::empty());
    let key = command.get_envs().find(|(name, _)| *name == "FULMAR_CLUSTER_KEY").and_then(|(_, key)| key?.to_str());
    let key = ("FULMAR_CLUSTER_KEY", key.unwrap());
    other.add_with("root,meta", &[key]);
    other.connect(0).await.batch_execute(&load(2)).await.unwrap();
    other.add_with("data", &[key, ("FULMAR_CLUSTER_LISTEN", &address)]);
    assert_eq!(files_in(&other.store()), files_in(&store_of(&cluster, "west")));

    assert_eq!(value(&second, "SELECT n FROM t WHERE id = 5").await, "1");
    assert_eq!(value(&second, "SELECT sum(n) FROM t").await, "9000");
}

//! Prepared statements, portals and pipelines.

use super::Fixture;
use super::client::*;

#[test]
fn portals_are_fetched_in_turns_until_their_transaction_ends() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    client.query("BEGIN");
    let series = parse("s", "SELECT n FROM generate_series($1::int, $1 + 2) n");
    let opening = [series, bind("a", "s", &["1"]), bind("b", "s", &["7"]), execute("a", 2), execute("b", 1), sync()];
    assert_eq!(client.exchange(&opening), "1, 2, 2, D 1, D 2, s, D 7, s, Z T");
    let rest = [execute("a", 2), execute("a", 0), execute("b", 1), close("Pa"), bind("a", "s", &["4"]), sync()];
    assert_eq!(client.exchange(&rest), "D 3, C SELECT 1, C SELECT 0, D 8, s, 3, 2, Z T");
    client.query("COMMIT");
    assert_eq!(client.exchange(&[execute("b", 0), sync()]), "E ERROR 34000, Z I");

    // With no BEGIN, a portal lives until Sync.
    client.send(&[bind("", "s", &["1"]), execute("", 1), flush()]);
    assert_eq!(client.until("s"), "2, D 1, s");
    assert_eq!(client.exchange(&[execute("", 1), sync()]), "D 2, s, Z I");
    assert_eq!(client.exchange(&[execute("", 1), sync()]), "E ERROR 34000, Z I");
}

#[test]
fn a_result_streams_instead_of_being_gathered() {
    let fixture = Fixture::start();
    let endless = "SELECT n FROM generate_series(1, 1000000000000000) n";
    let messages = [parse("", endless), bind("", "", &[]), execute("", 2), sync()];
    assert_eq!(fixture.connect().exchange(&messages), "1, 2, D 1, D 2, s, Z I");
}

#[test]
fn formats_are_chosen_for_each_parameter_and_column() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    client.query("CREATE TABLE t (id int PRIMARY KEY, n int2, note text); INSERT INTO t VALUES (1, 2, NULL)");
    let statement = parse("s", "SELECT id, n, note FROM t WHERE id = $1 AND n = $2");
    assert_eq!(client.exchange(&[statement, describe("Ss"), sync()]), "1, t 23 21, T id:23 n:21 note:25, Z I");
    for fast_path in ["on", "off"] {
        client.query(&format!("SET fulmar.fast_path = {fast_path}"));
        let bind = bind_as("", "s", &[1, 0], &[&1_i32.to_be_bytes(), b"2"], &[0, 1, 1]);
        assert_eq!(
            client.exchange(&[bind, describe("P"), execute("", 0), sync()]),
            r"2, T id:23 n:21:binary note:25:binary, D 1 \x00\x02 NULL, C SELECT 1, Z I"
        );
        let path = if fast_path == "on" { "KeyLookup" } else { "ArtusScan" };
        assert!(client.query("EXPLAIN SELECT n FROM t WHERE id = 1").contains(path));
    }
}

#[test]
fn an_error_skips_to_sync_and_undoes_the_work_since_the_last() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    client.query("CREATE TABLE t (n int)");
    let insert = |n: i32| run(&format!("INSERT INTO t VALUES (6 / {n})"));
    client.send(&[insert(1), sync(), insert(2), insert(0), insert(3), query("SELECT 1"), sync(), insert(6), sync()]);
    assert_eq!(client.until("Z"), "1, 2, C INSERT 0 1, Z I");
    assert_eq!(client.until("Z"), "1, 2, C INSERT 0 1, 1, 2, E ERROR 22012, Z I");
    assert_eq!(client.until("Z"), "1, 2, C INSERT 0 1, Z I");
    assert_eq!(client.query("SELECT n FROM t ORDER BY n"), "T n:23, D 1, D 6, C SELECT 2, Z I");
}

#[test]
fn answers_do_not_wait_for_a_slow_statement_behind_them() {
    let fixture = Fixture::start();
    let messages = [run("SELECT 1"), sync(), run("SELECT pg_sleep(1000)"), sync()];
    assert_eq!(fixture.connect().exchange(&messages), "1, 2, D 1, C SELECT 1, Z I");
}

#[test]
fn a_prepared_statement_follows_its_table_until_its_result_changes() {
    let fixture = Fixture::start();
    let (mut client, mut other) = (fixture.connect(), fixture.connect());
    let select = "SELECT * FROM t WHERE id = $1";
    let lookup = [bind("", "s", &["1"]), execute("", 0), sync()];
    let mut recreate = |ty: &str, value: &str| {
        let table = format!("CREATE TABLE t (id int PRIMARY KEY, v {ty})");
        other.query(&format!("DROP TABLE IF EXISTS t; {table}; INSERT INTO t VALUES (1, '{value}')"));
    };
    recreate("text", "first");
    client.exchange(&[parse("s", select), sync()]);
    assert_eq!(client.exchange(&lookup), "2, D 1 first, C SELECT 1, Z I");
    recreate("text", "second");
    assert_eq!(client.exchange(&lookup), "2, D 1 second, C SELECT 1, Z I");
    recreate("int", "3");
    assert_eq!(client.exchange(&lookup), "E ERROR 0A000, Z I");
    assert!(client.error.contains(&"RRevalidateCachedQuery".to_owned()));
    client.exchange(&[close("Ss"), parse("s", select), sync()]);
    assert_eq!(client.exchange(&lookup), "2, D 1 3, C SELECT 1, Z I");
}

#[test]
fn a_shared_plan_does_not_carry_one_sessions_zone_or_clock() {
    let fixture = Fixture::start();
    let (mut tokyo, mut utc) = (fixture.connect(), fixture.connect());
    tokyo.query("SET TIME ZONE 'Asia/Tokyo'");
    let noon = "SELECT timestamptz '2024-01-01 12:00' AS t";
    assert!(tokyo.query(noon).contains("12:00:00+09") && utc.query(noon).contains("12:00:00+00"));
    let now = "SELECT timestamptz 'now' = now() AS same";
    assert!(tokyo.query(now).contains("D t") && tokyo.query(now).contains("D t"));
}

#[test]
fn empty_texts_and_misused_names_get_their_own_answers() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    assert_eq!(client.query(" ; -- ping"), "I, Z I");
    for (messages, expected) in [
        (vec![parse("", ""), bind("", "", &[]), describe("P"), execute("", 0)], "1, 2, n, I"),
        (vec![parse("", "SELECT 1; SELECT 2")], "E ERROR 42601"),
        (vec![bind("", "", &[])], "E ERROR 26000"),
        (vec![parse("s", "SELECT $1::int"), parse("s", "SELECT 2")], "1, E ERROR 42P05"),
        (vec![bind("p", "s", &["1"]), bind("p", "s", &["1"])], "2, E ERROR 42P03"),
        (vec![bind("", "s", &[])], "E ERROR 08P01"),
        (vec![bind("", "s", &["one"])], "E ERROR 22P02"),
        (vec![bind_as("", "s", &[2], &[b"1"], &[])], "E ERROR 22023"),
        (vec![bind_as("", "s", &[], &[b"1"], &[0, 0])], "E ERROR 08P01"),
        (vec![close("Sabsent"), close("Pabsent"), describe("Pabsent")], "3, 3, E ERROR 34000"),
        (vec![run("DEALLOCATE s"), execute("", 0)], "1, 2, C DEALLOCATE, E ERROR 55000"),
        (vec![describe("Ss")], "E ERROR 26000"),
    ] {
        assert_eq!(client.exchange(&[messages.concat(), sync()]), format!("{expected}, Z I"));
    }
}

#[test]
fn a_portal_ends_with_its_transaction_however_that_ends() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    client.exchange(&[parse("end", "COMMIT"), parse("s", "SELECT 1"), sync()]);
    client.query("BEGIN");
    let reuse = [bind("p", "end", &[]), execute("p", 0), bind("p", "s", &[]), sync()];
    assert_eq!(client.exchange(&reuse), "2, C COMMIT, 2, Z I");
    client.query("BEGIN");
    client.exchange(&[bind("p", "s", &[]), run("SELECT 1 / 0"), sync()]);
    assert_eq!(client.exchange(&[execute("p", 0), sync()]), "E ERROR 25P02, Z E");
}

#[test]
fn portals_that_are_never_closed_meet_a_limit() {
    let fixture = Fixture::start();
    let binds: Vec<_> = (0..=10_000).map(|number| bind(&format!("p{number}"), "", &[])).collect();
    let answers = fixture.connect().exchange(&[parse("", "SELECT 1"), binds.concat(), sync()]);
    assert_eq!(answers, format!("1, {}E ERROR 54000, Z I", "2, ".repeat(10_000)));
}

#[test]
fn long_texts_and_parameters_arrive_whole() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    client.query("CREATE TABLE t (s text PRIMARY KEY)");
    let long = "é".repeat(50_000);
    let insert = [parse("", "INSERT INTO t VALUES ($1)"), bind("", "", &[&long]), execute("", 0), sync()];
    assert_eq!(client.exchange(&insert), "1, 2, C INSERT 0 1, Z I");
    let select = |key: &str| format!("SELECT length(s) FROM t WHERE s = {key}");
    let by_parameter = [parse("", &select("$1")), bind("", "", &[&long]), execute("", 0)].concat();
    for messages in [by_parameter, run(&select(&format!("'{long}'")))] {
        assert_eq!(client.exchange(&[messages, sync()]), "1, 2, D 50000, C SELECT 1, Z I");
    }
}

#[test]
fn discard_all_is_not_undone_by_an_error_behind_it() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    client.query("SET statement_timeout = '1h'");
    assert!(client.exchange(&[run("DISCARD ALL"), run("SELECT 1 / 0"), sync()]).contains("E ERROR 22012"));
    assert!(client.query("SHOW statement_timeout").contains("D 0,"));
}

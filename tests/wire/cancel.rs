//! Stopping a statement: on request, on time, or because its client or the server is going.

use std::net::Shutdown;

use super::Fixture;
use super::client::*;

const SLEEP: &str = "SELECT pg_sleep(1000)";
const SCAN: &str = "SELECT count(*) FROM generate_series(1, 1000000000000000) n WHERE n % 7 = 8";

/// Returns once the server has acted on it.
fn cancel(address: &str, key: &[u8]) {
    assert_eq!(Client::open(address).exchange(&[packet(&[&80_877_102_u32.to_be_bytes(), key])]), "closed");
}

#[test]
fn a_cancel_request_stops_any_statement() {
    let fixture = Fixture::start();
    let (address, mut client) = (&fixture.server.address, fixture.connect());
    client.query("CREATE TABLE t (n int)");
    let endless_output = "COPY (SELECT generate_series(1, 1000000000000000)) TO STDOUT";
    for sql in [SLEEP, SCAN, "COPY t FROM STDIN", endless_output] {
        // Flush is answered only when the statement behind it has to wait, and so has begun.
        client.send(&[parse("", sql), flush(), bind("", "", &[]), execute("", 0), sync()]);
        client.until("1");
        cancel(address, &client.key);
        assert!(client.until("E").ends_with("E ERROR 57014"), "{sql}");
        if sql.ends_with("STDIN") {
            client.send(&[sync()]);
        }
        assert_eq!(client.next(), "Z I");
    }
}

#[test]
fn a_cancel_with_a_wrong_key_or_nothing_to_stop_is_ignored() {
    let fixture = Fixture::start();
    let (address, mut client) = (&fixture.server.address, fixture.connect());
    client.query("CREATE TABLE t (n int)");
    cancel(address, &client.key);
    client.send(&[query("COPY t FROM STDIN")]);
    assert_eq!(client.next(), "G");
    let mut wrong = client.key.clone();
    wrong[7] ^= 1;
    cancel(address, &wrong);
    cancel(address, &client.key[..4]);
    assert_eq!(client.exchange(&[message(b'c', &[])]), "C COPY 0, Z I");
}

#[test]
fn timeouts_end_statements_and_idle_transactions() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    for sql in [SLEEP, SCAN] {
        assert!(client.query(&format!("SET statement_timeout = 50; {sql}")).ends_with("E ERROR 57014, Z I"));
    }
    client.query("SET idle_in_transaction_session_timeout = 50; BEGIN");
    assert_eq!(client.until("Z"), "E FATAL 25P03, closed");
}

#[test]
fn a_run_of_small_writes_can_be_stopped() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    client.query("CREATE TABLE t (n int)");
    let inserts = [bind("", "", &[]), execute("", 0)].concat().repeat(20_000);
    client.send(&[parse("", "INSERT INTO t VALUES (1)"), inserts, sync()]);
    client.until("C");
    // One that comes between two reads is dropped, as in PostgreSQL.
    (0..3).for_each(|_| cancel(&fixture.server.address, &client.key));
    assert!(client.until("Z").ends_with("E ERROR 57014, Z I"));
    assert!(client.query("SELECT count(*) FROM t").contains("D 0"));
}

#[test]
fn a_client_that_leaves_takes_its_statement_with_it() {
    let fixture = Fixture::start();
    // The second leaves more behind the statement than the server reads ahead.
    for backlog in [0, 1_060_000] {
        let mut client = fixture.connect();
        client.send(&[query(&format!("CREATE TABLE t (n int); {SLEEP}")), query(&" ".repeat(backlog))]);
        client.stream.get_ref().shutdown(Shutdown::Write).unwrap();
        assert!(client.until("Z").ends_with("closed"));
        assert_eq!(fixture.connect().query("TABLE t"), "E ERROR 42P01, Z I");
    }
}

#[test]
fn busy_sessions_hold_up_no_others() {
    let fixture = Fixture::start();
    // More than a runtime has blocking threads by default.
    let mut sleepers: Vec<_> = (0..520).map(|_| fixture.connect()).collect();
    for sleeper in &mut sleepers {
        sleeper.send(&[parse("", SLEEP), flush(), bind("", "", &[]), execute("", 0), sync()]);
        sleeper.until("1");
    }
    let answer = fixture.connect().query("CREATE TABLE t AS SELECT generate_series(1, 9)");
    assert_eq!(answer, "C SELECT 9, Z I");
}

#[test]
fn a_lookup_that_may_be_slow_leaves_its_thread() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    client.query("CREATE TABLE t (id int PRIMARY KEY, s text); INSERT INTO t VALUES (1, 'ab')");
    let lookup = |times: u32| format!("SELECT length(md5(repeat(s, {times}))) AS n FROM t WHERE id = 1");
    assert!(client.query(&format!("EXPLAIN {}", lookup(2))).contains("KeyLookup"));
    assert_eq!(client.query(&lookup(2)), "T n:23, D 32, C SELECT 1, Z I");
    // On the connection's thread it would run to its end, and the timeout would be seen only behind the description.
    client.query("SET statement_timeout = 20");
    assert_eq!(client.query(&lookup(50_000_000)), "E ERROR 57014, Z I");
}

#[tokio::test]
async fn a_stopping_server_tells_its_clients() {
    let fixture = Fixture::start();
    let (mut idle, mut busy) = (fixture.connect(), fixture.connect());
    busy.send(&[parse("", SLEEP), flush(), bind("", "", &[]), execute("", 0), sync()]);
    busy.until("2");
    fixture.server.stop().await;
    assert_eq!(idle.until("Z"), "E FATAL 57P01, closed");
    assert_eq!(busy.until("Z"), "E FATAL 57P01, closed");
}

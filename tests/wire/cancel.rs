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
fn a_client_that_leaves_takes_its_statement_with_it() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    client.send(&[query(&format!("CREATE TABLE t (n int); {SLEEP}"))]);
    client.stream.get_ref().shutdown(Shutdown::Write).unwrap();
    assert!(client.until("Z").ends_with("closed"));
    assert_eq!(fixture.connect().query("TABLE t"), "E ERROR 42P01, Z I");
}

#[test]
fn busy_sessions_hold_up_no_others() {
    let fixture = Fixture::start();
    let threads = std::thread::available_parallelism().unwrap().get();
    let mut sleepers: Vec<_> = (0..=threads).map(|_| fixture.connect()).collect();
    for sleeper in &mut sleepers {
        sleeper.send(&[parse("", SLEEP), flush(), bind("", "", &[]), execute("", 0), sync()]);
        sleeper.until("1");
    }
    assert_eq!(fixture.connect().query("SELECT 1 AS n"), "T n:23, D 1, C SELECT 1, Z I");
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

//! The COPY subprotocol.

use super::Fixture;
use super::client::*;

fn data(bytes: &str) -> Vec<u8> {
    message(b'd', &[bytes.as_bytes()])
}

fn done() -> Vec<u8> {
    message(b'c', &[])
}

#[test]
fn copy_works_in_both_protocols() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    client.query("CREATE TABLE t (n int, label text DEFAULT 'none')");
    let simple = [query("COPY t FROM STDIN; SELECT 1 AS next"), data("1\to"), data(""), data("ne\n"), done()];
    assert_eq!(client.exchange(&simple), "G, C COPY 1, T next:23, D 1, C SELECT 1, Z I");
    let extended = [run("COPY t (n) FROM STDIN"), sync(), data("2\n"), done(), sync()];
    assert_eq!(client.exchange(&extended), "1, 2, G, C COPY 1, Z I");

    let marked = |line| [query("COPY t FROM STDIN (DEFAULT '?')"), data(line), done()];
    assert_eq!(client.exchange(&marked("3\t?\n")), "G, C COPY 1, Z I");
    assert_eq!(client.exchange(&marked("?\tfour\n")), "G, E ERROR 22P04, Z I");

    let lenient = [query("COPY t (n) FROM STDIN (ON_ERROR ignore)"), data("x\n"), done()];
    assert_eq!(client.exchange(&lenient), "G, N NOTICE 00000, C COPY 0, Z I");

    let out = "COPY (SELECT * FROM t ORDER BY n) TO STDOUT (FORMAT csv, DELIMITER '|', HEADER)";
    let expected = r"H, d n|label\n, d 1|one\n, d 2|none\n, d 3|none\n, c, C COPY 3, Z I";
    assert_eq!(client.query(out), expected);
    assert_eq!(client.exchange(&[run(out), sync()]), format!("1, 2, {expected}"));
}

#[test]
fn a_failed_copy_loads_nothing_and_its_leftovers_are_ignored() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    client.query("CREATE TABLE t (n int NOT NULL)");
    let copy = || query("COPY t FROM STDIN");
    assert_eq!(client.exchange(&[copy(), data("1\n"), message(b'f', &[b"no more\0"])]), "G, E ERROR 57014, Z I");

    let megabytes = || data(&format!("{:>99}\n", 7).repeat(30_000));
    let messages = [copy(), megabytes(), data("\\N\n"), megabytes(), data("x\n"), megabytes(), done()];
    assert_eq!(client.exchange(&messages), "G, E ERROR 23502, Z I");
    assert!(client.error.iter().any(|field| field.starts_with("WCOPY t, line 30001")), "{:?}", client.error);
    assert_eq!(client.query("SELECT count(*) FROM t"), "T count:20, D 0, C SELECT 1, Z I");
    assert_eq!(client.exchange(&[copy(), query("SELECT 1")]), "G, E FATAL 08P01, closed");
}

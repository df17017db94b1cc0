//! Broken messages cost their statement or their connection, and nothing more.

use super::Fixture;
use super::client::*;

#[test]
fn a_message_cut_short_or_too_long_fails_its_statement() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    client.exchange(&[parse("s", "SELECT $1::int"), sync()]);
    let binding = bind_as("p", "s", &[0], &[b"12"], &[1]);
    for whole in [parse("t", "SELECT 1"), binding, describe("Ss"), execute("p", 1), close("Ss")] {
        let (kind, body) = (whole[0], &whole[5..]);
        let cuts = (0..body.len()).map(|length| message(kind, &[&body[..length]]));
        for broken in cuts.chain([message(kind, &[body, b"x"])]) {
            assert_eq!(client.exchange(&[broken.clone(), sync()]), "E ERROR 08P01, Z I", "{}", broken.escape_ascii());
        }
    }
    let negative_length = message(b'B', &[b"\0s\0\0\0\0\x01", &(-2_i32).to_be_bytes(), b"\0\0"]);
    assert_eq!(client.exchange(&[negative_length, sync()]), "E ERROR 08P01, Z I");
    assert_eq!(client.exchange(&[describe("Xs"), sync()]), "E ERROR 08P01, Z I");
    assert_eq!(client.exchange(&[message(b'F', &[])]), "E ERROR 0A000, Z I");
}

#[test]
fn text_that_is_not_utf8_is_refused_rather_than_mended() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    assert_eq!(client.exchange(&[message(b'Q', &[b"SELECT '\xff'\0"])]), "E ERROR 22021, Z I");
    for broken in [message(b'P', &[b"\0SELECT '\xff'\0\0\0"]), message(b'C', &[b"S\xff\0"])] {
        assert_eq!(client.exchange(&[broken, sync()]), "E ERROR 22021, Z I");
    }
    for value in [b"\xff", b"\0"] {
        let messages = [parse("", "SELECT $1::text"), bind_as("", "", &[], &[value], &[]), sync()];
        assert_eq!(client.exchange(&messages), "1, E ERROR 22021, Z I");
    }
}

#[test]
fn a_bad_header_ends_only_its_connection() {
    let fixture = Fixture::start();
    let mut bystander = fixture.connect();
    for header in [b"?\0\0\0\x04", b"Q\0\0\0\x03", b"Q\xff\xff\xff\xff", b"B\x7f\xff\xff\xff", b"S\0\x01\0\0"] {
        assert_eq!(fixture.connect().exchange(&[header.to_vec()]), "E FATAL 08P01, closed");
    }
    assert_eq!(bystander.query("SELECT 1 AS n"), "T n:23, D 1, C SELECT 1, Z I");
}

#[test]
fn a_deep_statement_is_answered_or_refused_without_overflowing_the_stack() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    for depth in [90, 400, 20_000] {
        for (open, close) in [("(", ")"), ("1+", ""), ("abs(", ")"), ("(SELECT ", ")"), ("1 UNION SELECT ", "")] {
            let answer = client.query(&format!("SELECT {}1{}", open.repeat(depth), close.repeat(depth)));
            assert!(answer.ends_with("C SELECT 1, Z I") || answer.ends_with("E ERROR 54001, Z I"), "{open} {answer}");
        }
    }
}

//! A plan that texts share gives way when what a text means changes.

use crate::server::Server;
use crate::wire::client::{Client, bind, execute, parse, sync};

/// The rows or the error that a text gets, after another text of its kind has been run.
fn second_of_kind(client: &mut Client, pattern: &str, [first, second]: [&str; 2]) -> String {
    client.query(&pattern.replace('#', first));
    let answer = client.query(&pattern.replace('#', second));
    answer.split(", ").filter(|message| message.starts_with(['D', 'E'])).collect::<Vec<_>>().join(", ")
}

#[test]
fn follows_definitions_grants_and_settings() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let (mut client, mut other) = (Client::connect(&server.address), Client::connect(&server.address));
    other.query(
        "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TABLE moods (k mood PRIMARY KEY, v int);
        INSERT INTO moods VALUES ('sad', 1), ('glad', 2);
        CREATE TABLE t (k timestamptz PRIMARY KEY, v int);
        INSERT INTO t VALUES ('2024-01-02 00:00+00', 1), ('2024-02-01 00:00+00', 2), ('2024-01-02 05:00+00', 3);
        CREATE SCHEMA s; CREATE TABLE s.t AS SELECT k, -v AS v FROM t; CREATE ROLE ann; GRANT SELECT ON t TO ann",
    );
    let by_mood = "SELECT v FROM moods WHERE k = '#'";
    assert_eq!(second_of_kind(&mut client, by_mood, ["sad", "glad"]), "D 2");
    assert_eq!(second_of_kind(&mut client, by_mood, ["sad", "mad"]), "E ERROR 22P02");
    assert!(client.error.contains(&"P31".to_owned()), "{:?}", client.error);

    let by_time =
        |client: &mut Client| second_of_kind(client, "SELECT v FROM t WHERE k = '#'", ["epoch", "01/02/2024"]);
    for (own, others, expected) in [
        ("", "", "D 1"),
        ("SET DateStyle = DMY", "", "D 2"),
        ("RESET DateStyle; SET TimeZone = 'America/New_York'", "", "D 3"),
        ("SET search_path = s, public", "", "D -3"),
        ("", "DROP TABLE s.t", "D 3"),
        ("SET ROLE ann", "", "D 3"),
        ("", "REVOKE SELECT ON t FROM ann", "E ERROR 42501"),
        ("RESET ROLE; CREATE TEMPORARY TABLE t AS SELECT k, 9 AS v FROM t", "", "D 9"),
        ("BEGIN; SELECT 1 / 0", "", "E ERROR 25P02"),
    ] {
        client.query(own);
        other.query(others);
        assert_eq!(by_time(&mut client), expected, "after {own}{others}");
    }
}

#[test]
fn the_unnamed_statement_keeps_its_own_text() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let (mut client, mut other) = (Client::connect(&server.address), Client::connect(&server.address));
    other.query("CREATE TABLE t (k int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 10), (2, 20)");
    other.query("SELECT v FROM t WHERE k = '1'");
    assert_eq!(client.exchange(&[parse("", "SELECT v FROM t WHERE k = '02'"), sync()]), "1, Z I");
    let run = [bind("", "", &[]), execute("", 0), sync()];
    assert_eq!(client.exchange(&run), "2, D 20, C SELECT 1, Z I");
    assert!(other.query("SELECT query FROM pg_stat_activity").contains("k = \\'02\\'"));
    assert_eq!(client.exchange(&[bind("", "", &["1"]), sync()]), "E ERROR 08P01, Z I");

    other.query("ALTER TABLE t ALTER k TYPE text USING '0' || (3 - k)");
    assert_eq!(client.exchange(&run), "2, D 10, C SELECT 1, Z I");
}

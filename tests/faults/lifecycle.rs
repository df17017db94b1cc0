//! Starting and stopping.

use crate::answer::{ask, rows};
use crate::server::Server;

#[tokio::test]
async fn a_second_server_on_the_folder_is_refused() {
    let data = tempfile::tempdir().unwrap();
    let first = Server::start(data.path());
    let client = first.connect().await;
    client.batch_execute("CREATE TABLE t (n int); INSERT INTO t VALUES (1)").await.unwrap();
    client.batch_execute("VACUUM").await.unwrap();

    let refusal = Server::try_start(data.path()).err().expect("two servers share a folder");
    assert!(refusal.contains("in use") && refusal.contains(data.path().to_str().unwrap()), "{refusal}");

    client.batch_execute("INSERT INTO t VALUES (2)").await.unwrap();
    drop(first);
    let successor = Server::start(data.path());
    assert_eq!(rows(&successor.connect().await, "SELECT n FROM t").await, ["1", "2"]);
}

#[tokio::test]
async fn a_stop_keeps_what_was_committed_and_nothing_else() {
    for is_clean in [true, false] {
        let data = tempfile::tempdir().unwrap();
        let server = Server::start(data.path());
        let client = server.connect().await;
        for statement in [
            "CREATE TABLE kept (id int PRIMARY KEY, label text NOT NULL DEFAULT 'none')",
            "CREATE TABLE emptied AS SELECT n FROM generate_series(1, 100) n",
            "CREATE TABLE dropped (n int)",
            "INSERT INTO kept VALUES (1, 'in a file')",
            "VACUUM",
            "INSERT INTO kept VALUES (2, 'in the log')",
            "TRUNCATE emptied",
            "DROP TABLE dropped",
            "BEGIN; INSERT INTO kept VALUES (3, 'uncommitted'); CREATE TABLE uncommitted (n int)",
        ] {
            client.batch_execute(statement).await.unwrap();
        }
        if is_clean {
            server.stop().await
        } else {
            drop(server)
        }

        let server = Server::start(data.path());
        let client = server.connect().await;
        for (sql, expected) in [
            ("INSERT INTO kept VALUES (3)", "ok 1"),
            ("INSERT INTO kept VALUES (1)", "error 23505"),
            ("INSERT INTO kept VALUES (2)", "error 23505"),
            ("INSERT INTO kept VALUES (4, NULL)", "error 23502"),
            ("SELECT * FROM dropped", "error 42P01"),
            ("SELECT * FROM uncommitted", "error 42P01"),
        ] {
            assert_eq!(ask(&client, sql, None).await.lines, [expected], "{sql}");
        }
        assert_eq!(rows(&client, "SELECT * FROM kept").await, ["1 | in a file", "2 | in the log", "3 | none"]);
        assert_eq!(rows(&client, "SELECT count(*) FROM emptied").await, ["0"]);
    }
}

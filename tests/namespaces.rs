//! Databases and temporary tables, in what takes several connections or a crash, and what DROP says of dependents.

use tokio_postgres::Client;

use crate::answer::{ask, rows};
use crate::cluster::{ALL_ROLES, Cluster, eventually, first_value};
use crate::server::{Server, connect};

async fn run(client: &Client, sql: &str) {
    client.batch_execute(sql).await.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
}

async fn outcome(client: &Client, sql: &str) -> String {
    ask(client, sql, None).await.lines.remove(0)
}

async fn await_temporary_tables(client: &Client, expected: &str) {
    let listed =
        "SELECT coalesce(string_agg(relname, ' '), '') FROM pg_class WHERE relpersistence = 't' AND relkind = 'r'";
    eventually(expected, async || first_value(client, listed).await.filter(|names| names == expected)).await;
}

#[tokio::test]
async fn a_database_has_its_own_objects_and_goes_only_when_vacant() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let admin = server.connect().await;
    for (sql, expected) in [
        ("CREATE DATABASE shop TEMPLATE template0 ENCODING 'UTF-8' LOCALE = 'C'", "ok 0"),
        ("CREATE DATABASE shop", "error 42P04"),
        ("CREATE DATABASE other ENCODING 'LATIN1'", "error 0A000"),
        ("CREATE DATABASE other TEMPLATE shop", "error 0A000"),
        ("CREATE DATABASE other colour = 'red'", "error 42601"),
        ("SELECT 1; CREATE DATABASE other", "error 25001"),
        ("ALTER DATABASE shop SET TimeZone = 'Nowhere'", "error 22023"),
        ("ALTER DATABASE shop SET TimeZone = 'Asia/Tokyo'", "ok 0"),
        ("ALTER DATABASE shop RENAME TO store", "ok 0"),
        ("DROP DATABASE postgres", "error 55006"),
        ("CREATE TABLE t AS SELECT 'here' AS place", "ok 1"),
    ] {
        assert_eq!(outcome(&admin, sql).await, expected, "{sql}");
    }
    let url = format!("postgresql://postgres@{}/store", server.address);
    let guest = connect(&url).await;
    assert_eq!(outcome(&guest, "SELECT * FROM t").await, "error 42P01");
    run(&guest, "CREATE TYPE e AS ENUM ('there'); CREATE TABLE t (id serial, place e); CREATE VIEW v AS TABLE t").await;
    run(&guest, "INSERT INTO t (place) VALUES ('there'); CREATE TEMP TABLE scratch (n int)").await;
    let seen = rows(&guest, "SELECT place, current_setting('TimeZone') FROM store.public.v").await;
    assert_eq!(seen, ["there | Asia/Tokyo"]);
    assert_eq!(rows(&admin, "SELECT place, to_regclass('v') FROM t").await, ["here | NULL"]);

    assert_eq!(outcome(&admin, "DROP DATABASE store").await, "error 55006");
    run(&admin, "DROP DATABASE store WITH (FORCE)").await;
    assert!(guest.simple_query("SELECT 1").await.is_err());
    run(&admin, "CREATE DATABASE store").await;
    assert_eq!(outcome(&connect(&url).await, "SELECT * FROM t").await, "error 42P01");
}

#[tokio::test]
async fn a_temporary_table_is_private_and_goes_with_its_connection_or_its_server() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let (first, second) = (server.connect().await, server.connect().await);
    run(&first, "CREATE TEMP TABLE t AS SELECT 1 AS n; CREATE TYPE pg_temp.e AS ENUM ('x')").await;
    run(&first, "CREATE TABLE lasting (n int, e pg_temp.e UNIQUE); INSERT INTO lasting VALUES (7, 'x')").await;
    assert_eq!(rows(&first, "SELECT n FROM t").await, ["1"]);
    assert_eq!(outcome(&second, "SELECT n FROM t").await, "error 42P01");
    let schema = rows(&first, "SELECT pg_my_temp_schema()::regnamespace::text").await.remove(0);
    assert_eq!(outcome(&second, &format!("SELECT n FROM {schema}.t")).await, "error 0A000");
    run(&second, "CREATE TEMP TABLE t AS SELECT 2 AS n").await;
    assert_eq!([rows(&first, "SELECT n FROM t").await, rows(&second, "SELECT n FROM t").await], [["1"], ["2"]]);

    run(&second, "ALTER TABLE t RENAME TO kept").await;
    drop(first);
    await_temporary_tables(&second, "kept").await;
    assert_eq!(rows(&second, "SELECT * FROM lasting").await, ["7"]);

    drop(server);
    let server = Server::start(data.path());
    await_temporary_tables(&server.connect().await, "").await;
}

#[tokio::test]
async fn the_temporary_tables_of_a_lost_node_go() {
    let mut cluster = Cluster::with_roles(&[ALL_ROLES, "root"]);
    let (stays, leaves) = (cluster.connect(0).await, cluster.connect(1).await);
    run(&stays, "CREATE TEMP TABLE kept (n int)").await;
    run(&leaves, "CREATE TEMP TABLE lost AS SELECT 1").await;
    cluster.kill(1);
    run(&stays, &format!("DROP NODE '{}'", cluster.address(1))).await;
    await_temporary_tables(&stays, "kept").await;
}

/// The texts are PostgreSQL's.
#[tokio::test]
async fn a_refused_drop_lists_what_depends_on_what() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    let schema = "CREATE SCHEMA s; CREATE TYPE s.e AS ENUM ('x'); CREATE TABLE s.t (id serial PRIMARY KEY, e s.e);
        CREATE VIEW v AS SELECT id FROM s.t; CREATE VIEW w AS TABLE v;
        CREATE TABLE u (t int REFERENCES s.t, n int DEFAULT nextval('s.t_id_seq'), e s.e)";
    run(&client, schema).await;
    let of_table = "default value for column n of table u depends on sequence s.t_id_seq\n\
        view v depends on table s.t\nview w depends on view v\nconstraint u_t_fkey on table u depends on table s.t";
    for (sql, what, detail) in [
        ("DROP TABLE s.t", "table s.t", of_table),
        (
            "DROP TYPE s.e",
            "type s.e",
            "column e of table s.t depends on type s.e\ncolumn e of table u depends on type s.e",
        ),
        (
            "ALTER TABLE s.t DROP CONSTRAINT t_pkey",
            "constraint t_pkey on table s.t",
            "constraint u_t_fkey on table u depends on index s.t_pkey",
        ),
    ] {
        let error = client.batch_execute(sql).await.unwrap_err();
        let error = error.as_db_error().unwrap();
        assert_eq!(error.message(), format!("cannot drop {what} because other objects depend on it"));
        assert_eq!(error.detail(), Some(detail));
    }
}

//! What takes more than one connection, or is Fulmar's own: signing in, kept plans, old versions, files and secrets.
//! The rules that PostgreSQL shares are in the golden files `roles` and `privileges*`.

use std::fs;
use std::process::Command;

use tokio_postgres::{Client, Config, Error, NoTls};

use crate::answer::{ask, rows};
use crate::server::{Server, self_signed};

async fn sign_in(server: &Server, user: &str, password: &str, database: &str) -> Result<Client, Error> {
    let mut config: Config = format!("postgresql://{}", server.address).parse().unwrap();
    let (client, connection) = config.user(user).password(password).dbname(database).connect(NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

fn state<T>(result: Result<T, Error>) -> String {
    result.map_or_else(|error| error.code().unwrap().code().to_owned(), |_| "ok".into())
}

async fn outcome(client: &Client, sql: &str) -> String {
    ask(client, sql, None).await.lines.pop().unwrap()
}

/// A server with the table `pay`, its superuser, and `ann`, who may read it.
async fn with_reader(data: &std::path::Path) -> (Server, Client, Client) {
    let server = Server::start(data);
    let admin = server.connect().await;
    let set_up = "CREATE ROLE ann LOGIN PASSWORD 'sesame';
        CREATE TABLE pay (id int PRIMARY KEY, salary int CHECK (salary > 0), note text);
        INSERT INTO pay VALUES (1, 100, 'private'); GRANT SELECT ON pay TO ann";
    admin.batch_execute(set_up).await.unwrap();
    let ann = sign_in(&server, "ann", "sesame", "postgres").await.unwrap();
    (server, admin, ann)
}

#[tokio::test]
async fn each_role_signs_in_by_its_own_rules_across_a_crash() {
    let data = tempfile::tempdir().unwrap();
    let (server, admin, _) = with_reader(data.path()).await;
    let verifier = postgres_protocol::password::scram_sha_256(b"hashed");
    for sql in [
        "CREATE USER open; CREATE ROLE staff PASSWORD 'x'; CREATE USER old PASSWORD 'x' VALID UNTIL '2001-01-01'",
        &format!("CREATE USER single CONNECTION LIMIT 1 PASSWORD '{verifier}'"),
        "CREATE DATABASE closed",
        "REVOKE CONNECT ON DATABASE closed FROM PUBLIC; GRANT CONNECT ON DATABASE closed TO open",
    ] {
        admin.batch_execute(sql).await.unwrap();
    }
    drop(server);

    let server = Server::start(data.path());
    let _first = sign_in(&server, "single", "hashed", "postgres").await.unwrap();
    for (user, password, database, expected) in [
        ("ann", "sesame", "postgres", "ok"),
        ("ann", "Sesame", "postgres", "28P01"),
        ("ann", "sesame", "closed", "42501"),
        ("ann", "sesame", "absent", "3D000"),
        ("open", "", "closed", "ok"),
        ("staff", "x", "postgres", "28000"),
        ("old", "x", "postgres", "28P01"),
        ("single", "hashed", "postgres", "53300"),
        ("single", &verifier, "postgres", "28P01"),
    ] {
        assert_eq!(state(sign_in(&server, user, password, database).await), expected, "{user} in {database}");
    }

    server.connect().await.batch_execute("ALTER ROLE postgres PASSWORD 'top'").await.unwrap();
    for (user, password, expected) in [("postgres", "top", "ok"), ("open", "x", "28P01"), ("nobody", "x", "28P01")] {
        assert_eq!(state(sign_in(&server, user, password, "postgres").await), expected, "{user}");
    }
}

#[tokio::test]
async fn a_revoke_reaches_every_kept_plan_and_old_version() {
    let data = tempfile::tempdir().unwrap();
    let (server, admin, ann) = with_reader(data.path()).await;
    let version = rows(&admin, "SELECT fulmar_version()").await.remove(0);
    admin.batch_execute("CREATE TABLE later (n int)").await.unwrap();
    let (past, held) = (sign_in(&server, "ann", "sesame", "postgres"), sign_in(&server, "ann", "sesame", "postgres"));
    let (past, held) = (past.await.unwrap(), held.await.unwrap());
    past.batch_execute(&format!("SET fulmar.as_of = '{version}'")).await.unwrap();
    held.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ").await.unwrap();

    let lookup = "SELECT salary FROM pay WHERE id = 1";
    let old_read = format!("SELECT salary FROM pay FOR VERSION AS OF {version}");
    let prepared = ann.prepare("SELECT salary FROM pay WHERE id = $1").await.unwrap();
    for (expected, prepared_state) in [("100", "ok"), ("error 42501", "42501")] {
        // The superuser's plan for the same text is in the cache too.
        assert_eq!(outcome(&admin, lookup).await, "100");
        for (client, sql) in [(&ann, lookup), (&ann, &old_read), (&past, lookup), (&held, lookup)] {
            assert_eq!(outcome(client, sql).await, expected, "{sql}");
        }
        assert_eq!(state(ann.query(&prepared, &[&1]).await), prepared_state);
        let tablets = outcome(&ann, "SELECT count(*) FROM fulmar.tablets").await;
        admin.batch_execute("VACUUM pay").await.unwrap();
        assert_eq!(tablets, "0", "zone maps show values");
        admin.batch_execute("REVOKE SELECT ON pay FROM ann").await.unwrap();
    }
}

#[tokio::test]
async fn a_held_snapshot_keeps_no_revoked_power() {
    let (data, files) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (_server, admin, ann) = with_reader(data.path()).await;
    let set_up = "CREATE ROLE staff; CREATE TABLE theirs (n int); ALTER TABLE theirs OWNER TO staff;
        CREATE SEQUENCE counter; CREATE FUNCTION one() RETURNS int RETURN 1; REVOKE ALL ON FUNCTION one FROM PUBLIC;
        CREATE SCHEMA closed; CREATE TABLE closed.t (n int); GRANT SELECT ON closed.t TO ann";
    admin.batch_execute(set_up).await.unwrap();
    let copy = format!("COPY pay TO '{}'", files.path().join("pay").display());
    for (power, sql) in [
        ("", "CREATE ROLE backdoor SUPERUSER"),
        ("pg_write_server_files", &copy),
        ("TRUNCATE ON pay", "TRUNCATE pay"),
        ("CREATE ON SCHEMA public", "CREATE TABLE mine (n int)"),
        ("CREATE ON SCHEMA public", "CREATE TABLE mine AS SELECT 1"),
        ("staff", "SET ROLE staff"),
        ("staff", "SELECT set_config('role', 'staff', true)"),
        ("staff", "GRANT SELECT ON theirs TO ann"),
        ("EXECUTE ON FUNCTION one", "SELECT one()"),
        ("USAGE ON SEQUENCE counter", "SELECT nextval('counter')"),
        ("USAGE ON SCHEMA closed", "TABLE closed.t"),
    ] {
        let (grant, revoke) = match power {
            "" => ("ALTER ROLE ann SUPERUSER".into(), "ALTER ROLE ann NOSUPERUSER".into()),
            _ => (format!("GRANT {power} TO ann"), format!("REVOKE {power} FROM ann")),
        };
        // With definitions of its own, a transaction has another catalog again.
        ann.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; CREATE TEMP TABLE own (n int)").await.unwrap();
        ann.batch_execute("SAVEPOINT start").await.unwrap();
        for (change, expected) in [(&grant, "ok"), (&revoke, "42501")] {
            admin.batch_execute(change).await.unwrap();
            assert_eq!(state(ann.batch_execute(sql).await), expected, "{sql} after {change}");
            ann.batch_execute("ROLLBACK TO start").await.unwrap();
        }
        admin.batch_execute(&grant).await.unwrap();
        ann.batch_execute("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await.unwrap();
        admin.batch_execute(&revoke).await.unwrap();
        assert_eq!(state(ann.batch_execute(sql).await), "42501", "{sql}");
        ann.batch_execute("ROLLBACK").await.unwrap();
    }
}

#[tokio::test]
async fn a_held_snapshot_joins_no_old_body_to_a_new_owner_or_grant() {
    let data = tempfile::tempdir().unwrap();
    let (_server, admin, ann) = with_reader(data.path()).await;
    let set_up = "REVOKE SELECT ON pay FROM ann; CREATE VIEW notes AS SELECT note FROM pay;
        CREATE FUNCTION taken() RETURNS text SECURITY DEFINER RETURN (SELECT note FROM pay);
        CREATE FUNCTION dropped() RETURNS text SECURITY DEFINER RETURN (SELECT note FROM pay);
        ALTER FUNCTION taken OWNER TO ann; ALTER FUNCTION dropped OWNER TO ann;
        CREATE VIEW moved AS SELECT note FROM pay; CREATE TABLE tally (n int); GRANT SELECT ON tally TO ann";
    admin.batch_execute(set_up).await.unwrap();
    ann.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; SAVEPOINT start").await.unwrap();
    let changes = "CREATE OR REPLACE VIEW notes AS SELECT 'public' AS note; GRANT SELECT ON notes TO ann;
        CREATE OR REPLACE FUNCTION taken() RETURNS text SECURITY DEFINER RETURN 'public';
        ALTER FUNCTION taken OWNER TO postgres; DROP FUNCTION dropped; INSERT INTO tally VALUES (1);
        CREATE TABLE later (note text); CREATE OR REPLACE VIEW moved AS TABLE later; GRANT SELECT ON moved TO ann";
    admin.batch_execute(changes).await.unwrap();
    for (sql, expected) in [
        ("SELECT count(*) FROM tally", "0"),
        ("TABLE notes", "public"),
        ("SELECT taken()", "public"),
        ("SELECT dropped()", "error 42501"),
        ("TABLE moved", "error 42501"),
    ] {
        assert_eq!(outcome(&ann, sql).await, expected, "{sql}");
        ann.batch_execute("ROLLBACK TO start").await.unwrap();
    }
}

#[tokio::test]
async fn a_portal_keeps_no_revoked_right_to_write() {
    let data = tempfile::tempdir().unwrap();
    let (_server, admin, mut ann) = with_reader(data.path()).await;
    admin.batch_execute("GRANT DELETE ON pay TO ann").await.unwrap();
    let open = ann.transaction().await.unwrap();
    let portal = open.bind("DELETE FROM pay", &[]).await.unwrap();
    admin.batch_execute("REVOKE DELETE ON pay FROM ann").await.unwrap();
    assert_eq!(state(open.query_portal(&portal, 0).await), "42501");
}

#[tokio::test]
async fn a_dropped_table_is_for_those_who_may_read_everything() {
    let data = tempfile::tempdir().unwrap();
    let (_server, admin, ann) = with_reader(data.path()).await;
    admin.batch_execute("CREATE SNAPSHOT before").await.unwrap();
    admin.batch_execute("DROP TABLE pay").await.unwrap();
    let read = "SELECT note FROM pay FOR VERSION AS OF 'before'";
    assert_eq!([outcome(&admin, read).await, outcome(&ann, read).await], ["private", "error 42501"]);
    admin.batch_execute("GRANT pg_read_all_data TO ann").await.unwrap();
    assert_eq!(outcome(&ann, read).await, "private");
}

#[tokio::test]
async fn what_cannot_be_made_safe_is_refused() {
    let data = tempfile::tempdir().unwrap();
    let (_server, admin, ann) = with_reader(data.path()).await;
    let set_up = "ALTER DATABASE postgres OWNER TO ann;
        CREATE FUNCTION seen() RETURNS bigint SECURITY DEFINER RETURN (SELECT count(query) FROM pg_stat_activity);
        CREATE FUNCTION closed() RETURNS text RETURN 'secret'; REVOKE ALL ON FUNCTION closed FROM PUBLIC";
    admin.batch_execute(set_up).await.unwrap();
    for (sql, expected) in [
        ("ALTER DATABASE postgres SET fulmar.batch_id = 'b'", "error 0A000"),
        ("ALTER ROLE ann SET \"Fulmar.Batch_Id\" = 'b'", "error 0A000"),
        ("SELECT query, seen() FROM pg_stat_activity", "error 0A000"),
        ("CREATE TABLE t AS SELECT * FROM pay FOR VERSION AS OF (closed()) WITH NO DATA", "error 42501"),
    ] {
        assert_eq!(outcome(&ann, sql).await, expected, "{sql}");
    }
}

#[tokio::test]
async fn a_load_or_a_refresh_shows_no_row_that_its_user_may_not_read() {
    let data = tempfile::tempdir().unwrap();
    let (_server, admin, ann) = with_reader(data.path()).await;
    let set_up = "REVOKE SELECT ON pay FROM ann; GRANT INSERT (id, salary) ON pay TO ann;
        ALTER TABLE pay ALTER note SET DEFAULT 'private', ALTER salary SET NOT NULL, ADD UNIQUE (note);
        CREATE MATERIALIZED VIEW twice AS SELECT note FROM pay, generate_series(1, 2) WITH NO DATA;
        CREATE UNIQUE INDEX ON twice (note); GRANT MAINTAIN ON twice TO ann";
    admin.batch_execute(set_up).await.unwrap();
    let copy = "COPY pay (id, salary) FROM STDIN CSV";
    // The error of a long load comes while its client is still sending.
    let long = "2,0\n".repeat(1 << 20);
    for (sql, data, expected) in [
        (copy, Some("2,0\n"), "error 23514"),
        (copy, Some(&long), "error 23514"),
        (copy, Some("2,\n"), "error 23502"),
        (copy, Some("2,1\n"), "error 23505"),
        ("REFRESH MATERIALIZED VIEW twice", None, "error 23505"),
    ] {
        for (client, may_see) in [(&admin, true), (&ann, false)] {
            let answer = ask(client, sql, data).await;
            assert_eq!(answer.lines, [expected]);
            assert_eq!(answer.remark.contains("private"), may_see, "{}", answer.remark);
        }
    }
    // Not in a golden file, since the driver loses its connection when PostgreSQL refuses a COPY at once.
    let probe = ask(&ann, &format!("{copy} WHERE note LIKE 'x%'"), Some("2,1\n")).await;
    assert_eq!(probe.lines, ["error 42501"]);
}

#[tokio::test]
async fn files_and_the_cluster_are_for_those_who_are_granted_them() {
    let (data, files) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (_server, admin, ann) = with_reader(data.path()).await;
    let path = files.path().join("pay.csv");
    let (write, read) =
        (format!("COPY pay TO '{}' CSV", path.display()), format!("COPY mine FROM '{}' CSV", path.display()));
    ann.batch_execute("CREATE TEMP TABLE mine (LIKE pay)").await.unwrap();
    for sql in
        [&*write, &read, "CREATE SNAPSHOT s", "DROP SNAPSHOT s", "DROP NODE 2", "ALTER CLUSTER SET (feature_level = 1)"]
    {
        assert_eq!(outcome(&ann, sql).await, "error 42501", "{sql}");
    }
    assert!(!path.exists());

    admin.batch_execute("GRANT pg_write_server_files TO ann").await.unwrap();
    assert_eq!([outcome(&ann, &write).await, outcome(&ann, &read).await], ["ok 1", "error 42501"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), "1,100,private\n");
    admin.batch_execute("GRANT pg_read_server_files TO ann").await.unwrap();
    assert_eq!([outcome(&ann, &read).await, outcome(&ann, "TABLE mine").await], ["ok 1", "1 | 100 | private"]);
    for (sql, expected) in [
        ("COPY pay TO 'pay.csv'".into(), "error 42602"),
        (format!("COPY pay FROM '{}/absent'", files.path().display()), "error 58P01"),
        (format!("COPY pay FROM '{}'", files.path().display()), "error 42809"),
        ("COPY pay TO PROGRAM 'true'".into(), "error 0A000"),
    ] {
        assert_eq!(outcome(&admin, &sql).await, expected, "{sql}");
    }
}

#[tokio::test]
async fn no_secret_is_shown() {
    let data = tempfile::tempdir().unwrap();
    let (server, admin, ann) = with_reader(data.path()).await;
    admin.batch_execute("REVOKE SELECT ON pay FROM ann; GRANT UPDATE ON pay TO ann").await.unwrap();
    let refusal = ask(&ann, "UPDATE pay SET salary = 0", None).await;
    assert!(refusal.lines == ["error 23514"] && !refusal.remark.contains("private"), "{}", refusal.remark);

    let mut shown = String::new();
    for sql in
        ["ALTER ROLE ann PASSWORD hunter2", "ALTER ROLE ann PASSWRD 'hunter2'", "ALTER ROLE ann PASSWORD 'hunter2"]
    {
        let answer = ask(&ann, sql, None).await;
        assert_eq!(answer.lines, ["error 42601"]);
        shown += &answer.remark;
    }
    ann.batch_execute("ALTER ROLE ann PASSWORD 'hunter2'").await.unwrap();
    for table in ["pg_stat_activity", "pg_authid", "pg_shadow", "pg_roles", "pg_user"] {
        shown += &rows(&admin, &format!("TABLE {table}")).await.concat();
    }
    assert_eq!(state(sign_in(&server, "ann", "hunter22", "postgres").await), "28P01");
    shown += &server.wait_for("password authentication failed").unwrap();
    assert!(!shown.contains("hunter2") && !shown.contains("SCRAM-SHA-256$"), "{shown}");
}

#[tokio::test]
async fn of_two_changes_that_cannot_both_hold_the_later_fails() {
    let data = tempfile::tempdir().unwrap();
    let (server, first, _) = with_reader(data.path()).await;
    let second = server.connect().await;
    first
        .batch_execute("CREATE ROLE a; CREATE ROLE b; CREATE ROLE c; CREATE SCHEMA s; CREATE TYPE e AS ENUM ()")
        .await
        .unwrap();
    for (open, other, expected) in [
        ("GRANT SELECT ON pay TO a", "GRANT SELECT ON pay TO b", "error 40001"),
        ("GRANT SELECT ON pay TO a", "DROP ROLE a", "error 40001"),
        ("DROP ROLE c", "GRANT SELECT ON pay TO c", "error 40001"),
        ("GRANT b TO c", "GRANT c TO b", "error 40001"),
        ("DROP SCHEMA s", "CREATE TABLE s.t (n int)", "error 40001"),
        ("CREATE TABLE uses (v e)", "DROP TYPE e", "error 40001"),
        ("CREATE ROLE twin", "CREATE ROLE twin", "error 42710"),
        ("CREATE VIEW twin AS SELECT 1", "CREATE TABLE twin (n int)", "error 42P07"),
    ] {
        first.batch_execute(&format!("BEGIN; {open}")).await.unwrap();
        second.batch_execute(other).await.unwrap();
        assert_eq!(outcome(&first, "COMMIT").await, expected, "{open}, beside {other}");
    }
}

#[tokio::test]
async fn tls_can_be_required() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_fulmar"));
    command.env_clear().args(["serve", "--listen", "127.0.0.1:0", "--http", "off", "--require-tls", "--data"]);
    command.arg(folder.path().join("data"));
    assert!(Server::launch(&mut command).err().unwrap().contains("--require-tls needs --tls-cert"));
    let server = Server::launch(command.envs(self_signed(folder.path()))).unwrap();
    assert_eq!(state(sign_in(&server, "postgres", "", "postgres").await), "28000");
}

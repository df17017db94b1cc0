//! Flags, variables, the HTTP routes, `--demo` and `inspect`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::client::Client;
use crate::server::Server;

/// Runs in `folder`, where the default data folder then is.
fn fulmar(folder: &Path, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fulmar"));
    command.env_clear().current_dir(folder).args(args.split(' '));
    command
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let config = "data = 'from-file'\nlisten = '127.0.0.1:0'\nhttp = 'off'\n";
    fs::write(folder.path().join("fulmar.toml"), config).unwrap();
    for (flags, variable, expected) in [
        ("", None, "from-file"),
        ("", Some(("FULMAR_DATA", "from-variable")), "from-variable"),
        (" --data from-flag", Some(("FULMAR_DATA", "from-variable")), "from-flag"),
    ] {
        let mut command = fulmar(folder.path(), &format!("serve{flags}"));
        let server = Server::launch(command.env("FULMAR_CONFIG", "fulmar.toml").envs(variable)).unwrap();
        assert!(folder.path().join(expected).is_dir() && !server.output.contains("http"), "{expected}");
    }
}

#[test]
fn a_server_that_cannot_start_says_why_in_one_line() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("typo.toml"), "demo = false\nlisen = 'x'\n").unwrap();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (flags, variable, reason) in [
        ("--listen 0.0.0.0:0", None, "loopback only"),
        ("--listen 127.0.0.1:0 --http 0.0.0.0:0", None, "loopback only"),
        ("--listen 5433", None, "HOST:PORT"),
        ("--listen 127.0.0.1:0", Some(("FULMAR_MEMORY", "lots")), "--memory: \"lots\" is not a size"),
        ("--listen 127.0.0.1:0 --tls-cert absent --tls-key absent", None, "cannot read a certificate from absent"),
        ("--listen 127.0.0.1:0 --config typo.toml", None, "typo.toml, line 2: unknown field `lisen`"),
        ("--listen 127.0.0.1:0 --data typo.toml", None, "cannot open typo.toml"),
        (&format!("--http off --listen {}", taken.local_addr().unwrap()), None, "cannot bind"),
    ] {
        let refusal = Server::launch(fulmar(folder.path(), &format!("serve {flags}")).envs(variable)).err().unwrap();
        assert!(refusal.contains(reason) && refusal.lines().count() == 1, "{flags}: {refusal}");
    }
}

/// Starts a server from a shell that has run `setup`.
fn serve_after(folder: &Path, setup: &str) -> Server {
    let script = format!("{setup}; exec \"$0\" serve --listen 127.0.0.1:0");
    let mut shell = Command::new("/bin/sh");
    Server::launch(shell.env_clear().current_dir(folder).args(["-c", &script, env!("CARGO_BIN_EXE_fulmar")])).unwrap()
}

#[test]
fn a_failed_log_leaves_its_commit_in_doubt_and_the_server_unready() {
    let folder = tempfile::tempdir().unwrap();
    let server = serve_after(folder.path(), "trap '' XFSZ; ulimit -f 512");
    let statuses = || ["/healthz", "/readyz", "/absent"].map(|route| server.http_status(route));
    let mut client = Client::connect(&server.address);
    assert_eq!(client.query("CREATE TABLE t (s text)"), "C CREATE TABLE, Z I");
    assert_eq!(statuses(), [200, 200, 404]);

    assert_eq!(client.query("INSERT INTO t VALUES (repeat('x', 1000000))"), "E FATAL 08007, closed");
    assert_eq!(statuses(), [200, 503, 404]);
    let mut client = Client::connect(&server.address);
    assert_eq!(client.query("INSERT INTO t VALUES ('x')"), "E ERROR 58030, Z I");
    assert_eq!(client.query("TABLE t"), "T s:25, C SELECT 0, Z I");
}

#[test]
fn a_low_soft_limit_on_open_files_is_raised() {
    let folder = tempfile::tempdir().unwrap();
    let server = serve_after(folder.path(), "ulimit -S -n 64");
    let mut clients: Vec<_> = (0..100).map(|_| Client::connect(&server.address)).collect();
    assert_eq!(clients[0].query("CREATE TABLE t (n int)"), "C CREATE TABLE, Z I");
}

#[test]
fn the_demo_is_filled_once_and_its_queries_run() {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let server = Server::launch(&mut fulmar(folder.path(), "serve --demo --listen 127.0.0.1:0")).unwrap();
        let (invitation, rest) = server.output.split_once("and try").unwrap();
        assert!(invitation.contains(&format!("psql -h {} -U postgres", server.address.replace(':', " -p "))));
        let mut client = Client::connect(&server.address);
        for sql in rest.split("\n\n").nth(1).unwrap().split_terminator(';') {
            assert!(client.query(sql).contains(", D "), "{sql}: {:?}", client.error);
        }
        assert_eq!(client.query("SELECT count(*) FROM videos"), "T count:20, D 1000, C SELECT 1, Z I");
    }
}

#[test]
fn inspect_reports_a_file_or_its_damage() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path());
    let mut client = Client::connect(&server.address);
    client.query("CREATE TABLE t AS SELECT n FROM generate_series(1, 777) n");
    assert_eq!(client.query("VACUUM t"), "C VACUUM, Z I");
    drop(server);
    let file = files_under(folder.path()).into_iter().find(|file| file.extension().is_some_and(|end| end == "artus"));
    let file = file.unwrap();
    let inspect = || fulmar(folder.path(), "inspect").arg(&file).output().unwrap();

    let report = String::from_utf8(inspect().stdout).unwrap();
    assert!(report.contains("777 rows") && report.contains("column 1: integer"), "{report}");
    let mut bytes = fs::read(&file).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&file, bytes).unwrap();
    let refusal = inspect();
    assert!(!refusal.status.success() && String::from_utf8(refusal.stderr).unwrap().contains(file.to_str().unwrap()));
}

//! Negotiation, logging in, and the settings that the server reports.

use std::io::Read;

use super::Fixture;
use super::client::*;

#[test]
fn encryption_is_declined_and_the_version_negotiated() {
    let fixture = Fixture::start();
    let mut client = Client::open(&fixture.server.address);
    for request in [80_877_104_u32, 80_877_103] {
        client.send(&[packet(&[&request.to_be_bytes()])]);
        let mut answer = [0];
        client.stream.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"N");
    }
    let greeting = client.exchange(&[startup(VERSION_3_0 + 9, &[("user", "postgres"), ("_pq_.zip", "on")])]);
    assert!(greeting.starts_with("v 0x30002 _pq_.zip , R, "), "{greeting}");
    assert!(greeting.contains("S server_version 18.0, ") && greeting.ends_with("K, Z I"), "{greeting}");
    assert_eq!(client.key.len(), 4 + 32);
    assert_eq!(fixture.connect().key.len(), 4 + 4);
}

#[test]
fn a_bad_login_is_told_why() {
    let fixture = Fixture::start();
    let user = ("user", "postgres");
    for (first_packet, state) in [
        (startup(2 << 16, &[user]), "0A000"),
        (startup(VERSION_3_0, &[("database", "postgres")]), "28000"),
        (startup(VERSION_3_0, &[("user", "nobody")]), "28000"),
        (startup(VERSION_3_0, &[user, ("database", "absent")]), "3D000"),
        (startup(VERSION_3_0, &[user, ("no_such_setting", "1")]), "42704"),
        (startup(VERSION_3_0, &[user, ("options", "-c")]), "42601"),
        (packet(&[&VERSION_3_0.to_be_bytes(), b"user\0postgres"]), "08P01"),
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "08P01"),
    ] {
        assert_eq!(Client::open(&fixture.server.address).exchange(&[first_packet]), format!("E FATAL {state}, closed"));
    }
}

#[test]
fn settings_start_from_the_login_and_changes_are_reported() {
    let fixture = Fixture::start();
    let mut client = Client::open(&fixture.server.address);
    let options = ("options", r"-c application_name=two\ words --statement-timeout=9000 -cTimeZone=Asia/Tokyo");
    let greeting =
        client.exchange(&[startup(VERSION_3_0, &[("user", "postgres"), ("TimeZone", "America/Lima"), options])]);
    assert!(greeting.contains("S application_name two words, ") && greeting.contains("S TimeZone America/Lima, "));
    assert_eq!(client.query("SHOW statement_timeout"), "T statement_timeout:25, D 9s, C SHOW, Z I");

    assert_eq!(client.query("BEGIN; SET TIME ZONE 'UTC'"), "C BEGIN, C SET, S TimeZone UTC, Z T");
    assert_eq!(client.query("ROLLBACK"), "C ROLLBACK, S TimeZone America/Lima, Z I");
    assert_eq!(client.query("SET application_name = 'other'; SELEC"), "E ERROR 42601, Z I");
    assert_eq!(client.query("SET application_name = 'other'"), "C SET, S application_name other, Z I");
    assert_eq!(client.query("DISCARD ALL"), "C DISCARD ALL, S application_name two words, Z I");
}

#[test]
fn a_pool_can_reset_its_connection() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    let tuning = "SET work_mem = '1024MB'; SET max_parallel_workers_per_gather = 0; SHOW work_mem";
    assert_eq!(client.query(tuning), "C SET, C SET, T work_mem:25, D 1GB, C SHOW, Z I");
    assert_eq!(client.query("SET work_mem = '5s'"), "E ERROR 22023, Z I");
    client.exchange(&[run("BEGIN"), parse("", "SELECT 1"), bind("p", "", &[]), sync()]);

    let reset = client.query("SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL; SHOW work_mem");
    assert!(reset.ends_with("C CLOSE CURSOR ALL, C UNLISTEN, C RESET, T work_mem:25, D 4MB, C SHOW, Z T"), "{reset}");
    assert_eq!(client.exchange(&[execute("p", 0), sync()]), "E ERROR 34000, Z E");
}

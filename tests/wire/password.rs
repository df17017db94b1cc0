//! Passwords, and TLS for SQL clients.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256_PLUS, ScramSha256};
use sha2::{Digest, Sha384};
use tokio_postgres::NoTls;
use tokio_rustls::rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned, crypto};

use super::client::*;
use crate::server::{Server, self_signed};

const SSL_REQUEST: [u8; 4] = 80_877_103_u32.to_be_bytes();

fn serve(data: &Path, listen: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fulmar"));
    command.env_clear().args(["serve", "--http", "off", "--listen", listen, "--data"]).arg(data.join("data"));
    command
}

/// "ok", or the SQLSTATE.
async fn log_in(server: &Server, user: &str, password: &str) -> String {
    let port = server.address.rsplit(':').next().unwrap().parse().unwrap();
    let mut config = tokio_postgres::Config::new();
    match config.host("127.0.0.1").port(port).user(user).password(password).dbname("postgres").connect(NoTls).await {
        Ok(_) => "ok".to_owned(),
        Err(error) => error.code().unwrap().code().to_owned(),
    }
}

#[tokio::test]
async fn the_first_password_stays_and_allows_any_address() {
    let folder = tempfile::tempdir().unwrap();
    Server::launch(&mut serve(folder.path(), "127.0.0.1:0")).unwrap().stop().await;
    let refusal = Server::launch(&mut serve(folder.path(), "0.0.0.0:0")).err().unwrap();
    assert!(refusal.contains("loopback only"), "{refusal}");

    for given in ["pässword", "", "another"] {
        let server = Server::launch(serve(folder.path(), "0.0.0.0:0").env("FULMAR_PASSWORD", given)).unwrap();
        assert_eq!(log_in(&server, "postgres", "pässword").await, "ok");
        assert_eq!(log_in(&server, "postgres", "another").await, "28P01");
        assert_eq!(log_in(&server, "nobody", "pässword").await, "28P01");
    }
}

#[test]
fn nothing_runs_before_the_password_is_proved() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::launch(serve(folder.path(), "127.0.0.1:0").env("FULMAR_PASSWORD", "sesame")).unwrap();
    for answer in [
        query("SELECT 1"),
        message(b'p', &[b"sesame\0"]),
        message(b'p', &[b"SCRAM-SHA-256\0", &(-1_i32).to_be_bytes()]),
        message(b'p', &[b"SCRAM-SHA-256\0", &(-9_i32).to_be_bytes()]),
        message(b'p', &[b"SCRAM-SHA-256\0", &99_i32.to_be_bytes(), b"n,,"]),
        message(b'p', &[b"PLAIN\0", &9_i32.to_be_bytes(), b"n,,n=,r=x"]),
        b"p\x7f\xff\xff\xff".to_vec(),
    ] {
        let mut client = Client::open(&server.address);
        assert_eq!(
            client.exchange(&[startup(VERSION_3_0, &[("user", "postgres")]), answer]),
            "R, E FATAL 08P01, closed"
        );
    }
}

fn read_message(stream: &mut impl Read) -> (u8, Vec<u8>) {
    let mut header = [0; 5];
    stream.read_exact(&mut header).unwrap();
    let [kind, length @ ..] = header;
    let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
    stream.read_exact(&mut body).unwrap();
    (kind, body)
}

#[test]
fn a_login_over_tls_is_bound_to_the_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let variables = self_signed(folder.path());
    let certificate = CertificateDer::from_pem_slice(&fs::read(&variables[0].1).unwrap()).unwrap();
    let mut command = serve(folder.path(), "127.0.0.1:0");
    let server = Server::launch(command.envs(variables).env("FULMAR_PASSWORD", "sesame")).unwrap();

    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    #[expect(deprecated, reason = "ring is the provider that the server is built with")]
    let builder = ClientConfig::builder_with_provider(crypto::ring::default_provider().into());
    let mut config =
        builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    let config = Arc::new(config);

    for (is_direct, seen) in [(false, &certificate[..]), (true, &certificate), (false, b"a relay's certificate")] {
        let mut plain = TcpStream::connect(&server.address).unwrap();
        if !is_direct {
            let mut answer = [0];
            plain.write_all(&packet(&[&SSL_REQUEST])).unwrap();
            plain.read_exact(&mut answer).unwrap();
            assert_eq!(&answer, b"S");
        }
        let session = ClientConnection::new(config.clone(), "localhost".try_into().unwrap()).unwrap();
        let mut stream = StreamOwned::new(session, plain);
        let mut exchange = |request: Vec<u8>| {
            stream.write_all(&request).unwrap();
            read_message(&mut stream)
        };
        let (_, offer) = exchange(startup(VERSION_3_0, &[("user", "postgres")]));
        assert!(offer[4..].starts_with(SCRAM_SHA_256_PLUS.as_bytes()));
        let mut scram =
            ScramSha256::new(b"sesame", ChannelBinding::tls_server_end_point(Sha384::digest(seen).to_vec()));
        let length = (scram.message().len() as u32).to_be_bytes();
        let (_, challenge) = exchange(message(b'p', &[SCRAM_SHA_256_PLUS.as_bytes(), &[0], &length, scram.message()]));
        scram.update(&challenge[4..]).unwrap();
        let (kind, verdict) = exchange(message(b'p', &[scram.message()]));
        if seen != &certificate[..] {
            assert!(kind == b'E' && String::from_utf8(verdict).unwrap().contains("channel binding"));
            continue;
        }
        scram.finish(&verdict[4..]).unwrap();
        let encrypted = "pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl AND version = 'TLSv1.3'";
        stream.write_all(&query(&format!("SELECT repeat('x', 1000000 * count(*)::int) FROM {encrypted}"))).unwrap();
        let row = std::iter::repeat_with(|| read_message(&mut stream)).find(|(kind, _)| *kind == b'D').unwrap();
        assert_eq!(row.1.len(), 2 + 4 + 1_000_000);
    }
}

#[test]
fn with_a_certificate_plain_clients_are_served_but_not_behind_a_request_for_tls() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::launch(serve(folder.path(), "127.0.0.1:0").envs(self_signed(folder.path()))).unwrap();
    assert_eq!(Client::connect(&server.address).query("SELECT 1 AS n"), "T n:23, D 1, C SELECT 1, Z I");

    let mut client = Client::open(&server.address);
    client.send(&[packet(&[&SSL_REQUEST]), startup(VERSION_3_0, &[("user", "postgres")])]);
    let mut answer = Vec::new();
    // The server may reset the connection.
    let _ = client.stream.read_to_end(&mut answer);
    assert!(!String::from_utf8_lossy(&answer).contains("server_version"));
}

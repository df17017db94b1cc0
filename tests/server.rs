//! A `fulmar serve` process on a free loopback port, and connections to it or to PostgreSQL.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::SinkExt;
use tokio_postgres::{Client, Error, NoTls};

/// Only a hang should reach this, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Dropping it is `kill -9`.
pub struct Server {
    process: Child,
    /// HOST:PORT.
    pub address: String,
    /// What it printed before it was ready.
    pub output: String,
    transcript: Arc<(Mutex<Transcript>, Condvar)>,
}

/// All that a server has printed so far.
#[derive(Default)]
struct Transcript {
    text: String,
    is_complete: bool,
}

impl Server {
    pub fn start(data: &Path) -> Self {
        Self::start_with(data, &[])
    }

    pub fn start_with(data: &Path, flags: &[&str]) -> Self {
        Self::try_start_with(data, flags).unwrap_or_else(|output| panic!("the server did not start:\n{output}"))
    }

    /// The error is what a server that refused to start printed.
    pub fn try_start(data: &Path) -> Result<Self, String> {
        Self::try_start_with(data, &[])
    }

    fn try_start_with(data: &Path, flags: &[&str]) -> Result<Self, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fulmar"));
        command.args(["serve", "--listen", "127.0.0.1:0", "--http", "off", "--data"]).arg(data).args(flags);
        Self::launch(command.env_clear())
    }

    pub fn launch(command: &mut Command) -> Result<Self, String> {
        Self::spawn(command).ready()
    }

    /// Does not wait for it to be [`Self::ready`].
    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (stderr, pid) = (BufReader::new(process.stderr.take().unwrap()), process.id());
        let transcript = Arc::<(Mutex<Transcript>, Condvar)>::default();
        let shared = transcript.clone();
        std::thread::spawn(move || {
            let (transcript, grown) = &*shared;
            for line in stderr.lines().map_while(Result::ok) {
                // Its output belongs to the test's own, shown on failure.
                eprintln!("server {pid}: {line}");
                transcript.lock().unwrap().text += &(line + "\n");
                grown.notify_all();
            }
            transcript.lock().unwrap().is_complete = true;
            grown.notify_all();
        });
        Self { process, address: String::new(), output: String::new(), transcript }
    }

    pub fn ready(mut self) -> Result<Self, String> {
        let output = self.wait_for("listening on ").inspect_err(|output| {
            let status = self.process.wait().unwrap();
            assert_eq!(status.code(), Some(1), "a refusal is exit status 1, not a crash:\n{output}");
        })?;
        let (before, rest) = output.split_once("listening on ").unwrap();
        (self.address, self.output) = (rest.lines().next().unwrap().trim().into(), before.into());
        Ok(self)
    }

    /// Waits until it has printed `words`, and gives all of its output: as an error, if it ended without them.
    pub fn wait_for(&self, words: &str) -> Result<String, String> {
        let (transcript, grown) = &*self.transcript;
        let is_awaited = |seen: &mut Transcript| !seen.is_complete && !seen.text.contains(words);
        let (seen, wait) = grown.wait_timeout_while(transcript.lock().unwrap(), PATIENCE, is_awaited).unwrap();
        assert!(!wait.timed_out(), "the server does not print \"{words}\":\n{}", seen.text);
        if seen.text.contains(words) { Ok(seen.text.clone()) } else { Err(seen.text.clone()) }
    }

    pub async fn connect(&self) -> Client {
        connect(&format!("postgresql://postgres@{}/postgres", self.address)).await
    }

    pub fn http_status(&self, route: &str) -> u16 {
        let output = self.wait_for("http://").unwrap();
        let address = output.split("http://").nth(1).unwrap().split('/').next().unwrap();
        let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "GET {route} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
        response.split(' ').nth(1).unwrap().parse().unwrap()
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Sends a signal by its name, such as `STOP`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Sends SIGTERM and expects a clean exit.
    pub async fn stop(mut self) {
        self.signal("TERM");
        assert!(self.exit_status().await.success(), "the server did not stop cleanly");
    }

    pub async fn exit_status(&mut self) -> ExitStatus {
        let started = Instant::now();
        while self.process.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < PATIENCE, "the server does not stop");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        self.process.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// Writes a certificate for `localhost` and its key into `folder`, and gives the variables that name them.
pub fn self_signed(folder: &Path) -> [(&'static str, PathBuf); 2] {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let (certificate, key) = (folder.join("certificate.pem"), folder.join("key.pem"));
    std::fs::write(&certificate, made.cert.pem()).unwrap();
    std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    [("FULMAR_TLS_CERT", certificate), ("FULMAR_TLS_KEY", key)]
}

pub async fn connect(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// If `FULMAR_RECORD` holds a PostgreSQL URL, a connection to it that works in `schema`, made anew.
pub async fn recorder(schema: &str) -> Option<Client> {
    let client = connect(&std::env::var("FULMAR_RECORD").ok()?).await;
    let reset = format!("DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}; SET search_path = {schema}");
    client.batch_execute(&reset).await.unwrap();
    client.batch_execute("SET TimeZone = 'UTC'").await.unwrap();
    Some(client)
}

/// Runs `COPY … FROM STDIN`, with messages that end in the middle of lines.
pub async fn copy_in(client: &Client, statement: &str, data: impl Into<Bytes>) -> Result<u64, Error> {
    let mut data = data.into();
    let mut sink = std::pin::pin!(client.copy_in(statement).await?);
    while !data.is_empty() {
        sink.send(data.split_to(data.len().min(50_021))).await?;
    }
    sink.finish().await
}

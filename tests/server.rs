//! A `fulmar serve` process on a free loopback port, and connections to it or to PostgreSQL.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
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
}

impl Server {
    pub fn start(data: &Path) -> Self {
        Self::try_start(data).unwrap_or_else(|output| panic!("the server did not start:\n{output}"))
    }

    /// The error is what a server that refused to start printed.
    pub fn try_start(data: &Path) -> Result<Self, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fulmar"));
        command.args(["serve", "--listen", "127.0.0.1:0", "--http", "off", "--data"]).arg(data);
        Self::launch(command.env_clear())
    }

    pub fn launch(command: &mut Command) -> Result<Self, String> {
        let mut process = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(process.stderr.take().unwrap());
        let mut server = Self { process, address: String::new(), output: String::new() };

        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            for line in stderr.lines().map_while(Result::ok) {
                // Once the server is up, its output belongs to the test's own, shown on failure.
                sender.send(line).unwrap_or_else(|unsent| eprintln!("server: {}", unsent.0));
            }
        });
        let mut output = String::new();
        loop {
            match lines.recv_timeout(PATIENCE) {
                Ok(line) => {
                    if let Some((_, address)) = line.split_once("listening on ") {
                        (server.address, server.output) = (address.trim().into(), output);
                        return Ok(server);
                    }
                    output += &(line + "\n");
                }
                Err(RecvTimeoutError::Timeout) => panic!("the server hangs at its start:\n{output}"),
                Err(RecvTimeoutError::Disconnected) => {
                    let status = server.process.wait().unwrap();
                    assert_eq!(status.code(), Some(1), "a refusal is exit status 1, not a crash:\n{output}");
                    return Err(output);
                }
            }
        }
    }

    pub async fn connect(&self) -> Client {
        connect(&format!("postgresql://postgres@{}/postgres", self.address)).await
    }

    /// Sends SIGTERM and expects a clean exit.
    pub async fn stop(mut self) {
        let kill = format!("kill -TERM {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let started = Instant::now();
        while self.process.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < PATIENCE, "the server does not stop");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        assert!(self.process.wait().unwrap().success(), "the server did not stop cleanly");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

async fn connect(url: &str) -> Client {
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

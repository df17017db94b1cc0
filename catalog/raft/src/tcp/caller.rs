//! The calling end of a connection: dials on demand, and matches replies to calls.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fulmar_types::{Error, SqlState};
use futures::stream::{FuturesUnordered, StreamExt};
use parking_lot::Mutex;
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};

use super::frame::{Kind, malformed};
use super::handshake::{Channel, Failure, Use};
use super::link::{self, Message, Outbox, Reader};
use super::{Endpoint, sealed};
use crate::{ByteStream, CallError};

/// Short, because the kernel's own retries back off, and would be slow to find that a partition has healed.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
/// For this long after a failed attempt, calls fail as it did.
const REDIAL_PAUSE: Duration = Duration::from_millis(50);

/// An attempt to reach an address, which every call shares while it or its connection lasts.
pub type Peer = watch::Receiver<Option<Dialed>>;
type Dialed = Result<Arc<Connection>, Arc<Failure>>;

pub struct Connection {
    outbox: Outbox,
    calls: Mutex<Calls>,
}

#[derive(Default)]
struct Calls {
    last: u64,
    waiting: HashMap<u64, oneshot::Sender<Message>>,
    why_ended: Option<String>,
}

pub async fn call(endpoint: Arc<Endpoint>, address: String, request: Bytes) -> Result<Bytes, CallError> {
    let not_sent = |reason: &dyn Display| CallError::NotSent(failure("cannot reach", &address, reason));
    let lost = |reason: &dyn Display| CallError::Lost(failure("no answer from", &address, reason));

    let dialed = peer(&endpoint, &address).wait_for(Option::is_some).await.ok().and_then(|dialed| dialed.clone());
    let connection = match dialed {
        Some(Ok(connection)) => connection,
        Some(Err(failed)) => {
            return Err(match &*failed {
                Failure::Broken(error) => not_sent(error),
                Failure::Mismatch(reason) => CallError::Refused(refusal(&address, reason)),
            });
        }
        None => return Err(not_sent(&"this node is stopping")),
    };
    let (sender, reply) = oneshot::channel();
    let ticket = Ticket::new(&connection, sender).map_err(|reason| not_sent(&reason))?;
    let message = Message { kind: Kind::Request, call: ticket.call, body: request };
    connection.outbox.send(message).await.map_err(|error| not_sent(&error))?;
    match reply.await {
        Ok(Message { kind: Kind::Reply, body, .. }) => Ok(body),
        Ok(Message { kind: Kind::Declined, body, .. }) => Err(not_sent(&String::from_utf8_lossy(&body))),
        Ok(Message { body, .. }) => Err(lost(&String::from_utf8_lossy(&body))),
        Err(_) => Err(lost(&connection.calls.lock().why_ended.clone().unwrap_or_default())),
    }
}

pub async fn connect(endpoint: Arc<Endpoint>, address: String) -> io::Result<Box<dyn ByteStream>> {
    let (done, dialed) = oneshot::channel();
    let (dialer, target) = (endpoint.clone(), address.clone());
    endpoint.spawn(async move { drop(done.send(dial_in_time(&dialer, &target, Use::Bytes).await)) });
    let (kind, error) = match dialed.await {
        Ok(Ok(channel)) => return Ok(sealed::open(channel)),
        Ok(Err(Failure::Broken(error))) => (error.kind(), failure("cannot reach", &address, &error)),
        Ok(Err(Failure::Mismatch(reason))) => (io::ErrorKind::PermissionDenied, refusal(&address, &reason)),
        Err(_) => (io::ErrorKind::ConnectionAborted, failure("cannot reach", &address, &"this node is stopping")),
    };
    Err(io::Error::new(kind, error.to_string()))
}

fn failure(what: &str, address: &str, reason: &dyn Display) -> Error {
    Error::new(SqlState::ConnectionFailure, format!("{what} the node at {address}: {reason}"))
}

fn refusal(address: &str, reason: &str) -> Error {
    Error::new(SqlState::InvalidAuthorizationSpecification, format!("cannot talk to {address}: {reason}"))
}

/// A call's place among those that wait. Dropping it gives the place up.
struct Ticket<'a> {
    connection: &'a Connection,
    call: u64,
}

impl<'a> Ticket<'a> {
    fn new(connection: &'a Connection, reply: oneshot::Sender<Message>) -> Result<Self, String> {
        let mut calls = connection.calls.lock();
        if let Some(reason) = &calls.why_ended {
            return Err(reason.clone());
        }
        calls.last += 1;
        let call = calls.last;
        calls.waiting.insert(call, reply);
        Ok(Self { connection, call })
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.connection.calls.lock().waiting.remove(&self.call);
    }
}

fn peer(endpoint: &Arc<Endpoint>, address: &str) -> Peer {
    let mut peers = endpoint.peers.lock();
    if let Some(peer) = peers.get(address) {
        return peer.clone();
    }
    let (outcome, peer) = watch::channel(None);
    peers.insert(address.to_owned(), peer.clone());
    drop(peers);
    let why_ended = "this node is stopping".to_owned();
    endpoint.spawn(Attempt { endpoint: endpoint.clone(), address: address.to_owned(), outcome, why_ended }.run());
    peer
}

/// However it ends, its calls are failed and the next call dials anew.
struct Attempt {
    endpoint: Arc<Endpoint>,
    address: String,
    outcome: watch::Sender<Option<Dialed>>,
    why_ended: String,
}

impl Attempt {
    async fn run(mut self) {
        match dial_in_time(&self.endpoint, &self.address, Use::Calls).await {
            Ok(channel) => {
                let (outbox, writer, reader) = link::open(channel);
                let connection = Arc::new(Connection { outbox, calls: Mutex::default() });
                self.outcome.send_replace(Some(Ok(connection.clone())));
                let Err(error) = tokio::select! {
                    ended = writer.run() => ended,
                    ended = deliver_replies(reader, &connection) => ended,
                };
                if error.kind() == io::ErrorKind::InvalidData {
                    self.endpoint.warn(format!("dropped the connection to {}: {error}", self.address));
                }
                self.why_ended = error.to_string();
            }
            Err(failed) => {
                if let Failure::Mismatch(reason) = &failed {
                    self.endpoint.warn(refusal(&self.address, reason).to_string());
                }
                self.outcome.send_replace(Some(Err(Arc::new(failed))));
                sleep(REDIAL_PAUSE).await;
            }
        }
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.endpoint.peers.lock().remove(&self.address);
        if let Some(Ok(connection)) = &*self.outcome.borrow() {
            let mut calls = connection.calls.lock();
            calls.why_ended = Some(std::mem::take(&mut self.why_ended));
            calls.waiting.clear();
        }
    }
}

async fn dial_in_time(endpoint: &Endpoint, address: &str, wanted: Use) -> Result<Channel, Failure> {
    timeout(DIAL_TIMEOUT, dial(endpoint, address, wanted)).await.unwrap_or_else(|_| Err(timed_out().into()))
}

/// Resolves the name each time, since a node that has moved may keep its name. Takes the address that answers first.
async fn dial(endpoint: &Endpoint, address: &str, wanted: Use) -> Result<Channel, Failure> {
    let connect = |target| timeout(CONNECT_TIMEOUT, TcpStream::connect(target));
    let mut attempts: FuturesUnordered<_> = lookup_host(address).await?.map(connect).collect();
    let mut last_error = io::Error::other("the host has no address");
    while let Some(attempt) = attempts.next().await {
        match attempt.unwrap_or_else(|_| Err(timed_out())) {
            // A socket may connect to itself, if nothing listens on its port, and would then block that port.
            Ok(stream) if stream.local_addr()? == stream.peer_addr()? => {
                last_error = io::ErrorKind::ConnectionRefused.into();
            }
            Ok(stream) => {
                drop(attempts);
                return endpoint.credentials.open(stream, wanted).await;
            }
            Err(error) => last_error = error,
        }
    }
    Err(last_error.into())
}

fn timed_out() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "it does not answer")
}

async fn deliver_replies(mut reader: Reader, connection: &Connection) -> io::Result<Infallible> {
    loop {
        let reply = reader.next().await?;
        if reply.kind == Kind::Request {
            return Err(malformed("a request came in place of a reply"));
        }
        if let Some(caller) = connection.calls.lock().waiting.remove(&reply.call) {
            // The caller may be leaving just now.
            let _ = caller.send(reply);
        }
    }
}

//! Calls and byte streams between nodes over TCP.
//!
//! A node keeps one connection to each node that it calls, and all its calls share it. `handshake` has both ends prove
//! that they hold the cluster key, `frame` seals what follows, and `link` cuts messages into frames and watches for
//! silence. `caller` and `callee` are the two ends. A byte stream has a connection to itself, under TLS or `sealed`.

mod callee;
mod caller;
mod frame;
mod handshake;
mod link;
mod sealed;
mod stray;
mod tls;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use fulmar_types::{Error, Result, SqlState};
use futures::future::BoxFuture;
use parking_lot::{Mutex, RwLock};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{ByteStream, CallError, Receiver, Transport};
use handshake::Credentials;
pub use tls::Tls;

const ACCEPT_BACKLOG: u32 = 1024;
const MAX_UNTAKEN_STREAMS: usize = 4096;
/// A refused node tries again and again, so a warning is not repeated within this time.
const WARNING_INTERVAL: Duration = Duration::from_secs(30);
const MAX_RECENT_WARNINGS: usize = 64;

/// Dropping it closes it.
pub struct TcpTransport {
    address: SocketAddr,
    endpoint: Arc<Endpoint>,
    incoming: Mutex<Option<mpsc::Receiver<Box<dyn ByteStream>>>>,
}

/// What a transport's tasks share.
struct Endpoint {
    credentials: Credentials,
    runtime: Handle,
    closed: CancellationToken,
    receiver: RwLock<Option<Receiver>>,
    /// None once it has closed.
    streams: Mutex<Option<mpsc::Sender<Box<dyn ByteStream>>>>,
    peers: Mutex<HashMap<String, caller::Peer>>,
    recent_warnings: Mutex<HashMap<String, Instant>>,
}

impl TcpTransport {
    /// Calls may come from any runtime. All I/O, and the receiver, run on the current one.
    pub fn bind(listen: SocketAddr, key: &[u8], tls: Option<Tls>) -> Result<Self> {
        let cannot_bind =
            |error| Error::new(SqlState::SystemError, format!("cannot bind {listen} for the cluster: {error}"));
        let listener = open_port(listen).map_err(cannot_bind)?;
        let address = listener.local_addr().map_err(cannot_bind)?;
        let (streams, incoming) = mpsc::channel(MAX_UNTAKEN_STREAMS);
        let endpoint = Arc::new(Endpoint {
            credentials: Credentials::new(key, tls),
            runtime: Handle::current(),
            closed: CancellationToken::new(),
            receiver: RwLock::default(),
            streams: Mutex::new(Some(streams)),
            peers: Mutex::default(),
            recent_warnings: Mutex::default(),
        });
        endpoint.spawn(callee::accept(endpoint.clone(), listener));
        Ok(Self { address, endpoint, incoming: Mutex::new(Some(incoming)) })
    }

    /// With the port that was picked, if it was asked for port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

fn open_port(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(ACCEPT_BACKLOG)
}

impl Transport for TcpTransport {
    fn call(&self, address: &str, message: Bytes) -> BoxFuture<'static, Result<Bytes, CallError>> {
        Box::pin(caller::call(self.endpoint.clone(), address.to_owned(), message))
    }

    fn listen(&self, receiver: Receiver) {
        *self.endpoint.receiver.write() = Some(receiver);
    }

    fn connect(&self, address: &str) -> BoxFuture<'static, io::Result<Box<dyn ByteStream>>> {
        Box::pin(caller::connect(self.endpoint.clone(), address.to_owned()))
    }

    fn incoming(&self) -> mpsc::Receiver<Box<dyn ByteStream>> {
        self.incoming.lock().take().unwrap_or_else(|| mpsc::channel(1).1)
    }

    fn runtime(&self) -> Option<Handle> {
        Some(self.endpoint.runtime.clone())
    }

    fn close(&self) {
        self.endpoint.closed.cancel();
        self.endpoint.streams.lock().take();
        // Dropped outside the lock, since it may hold the last reference to whatever owns this transport.
        let receiver = self.endpoint.receiver.write().take();
        drop(receiver);
    }
}

impl Drop for TcpTransport {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for TcpTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TcpTransport({})", self.address)
    }
}

impl Endpoint {
    /// Runs `task` until the transport closes.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(self.closed.clone().run_until_cancelled_owned(task));
    }

    fn warn(&self, warning: String) {
        let mut recent = self.recent_warnings.lock();
        recent.retain(|_, given| given.elapsed() < WARNING_INTERVAL);
        if recent.len() < MAX_RECENT_WARNINGS && !recent.contains_key(&warning) {
            tracing::warn!("{warning}");
            recent.insert(warning, Instant::now());
        }
    }
}

#[cfg(test)]
mod tests;

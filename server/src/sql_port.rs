//! The port for SQL clients, and the threads that serve them.
//!
//! Each of those threads has its own runtime, and a connection stays on the one it was dealt to. A round trip then
//! wakes one thread and hands nothing over, which a work-stealing scheduler cannot promise. The price is that nothing
//! slow may run there: the engine sends such work to the runtime that started the node.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use fulmar_engine::{MAX_SESSIONS, STACK_BYTES};
use fulmar_tables::Priority;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::config::Config;
use crate::wire::{Encryption, Host};
use crate::{Failure, wire};

const ACCEPT_BACKLOG: u32 = 4096;
/// With those that have yet to log in. Any more are closed unanswered, so that storage has descriptors left.
const MAX_CONNECTIONS: usize = MAX_SESSIONS + 1024;
/// The pause after a failed accept, which usually means that file descriptors have run out.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct SqlPort {
    pub listener: TcpListener,
    pub threads: Vec<ConnectionThread>,
    encryption: Option<Arc<Encryption>>,
}

impl SqlPort {
    pub fn bind(config: &Config) -> Result<Self, Failure> {
        Ok(Self {
            listener: listen(config.listen, "SQL")?,
            threads: (0..config.connection_threads).map(ConnectionThread::spawn).collect::<io::Result<_>>()?,
            encryption: config.tls.as_ref().map(|tls| Arc::new(Encryption::new(tls, config.require_tls))),
        })
    }

    pub async fn accept(&self, host: Host) -> Infallible {
        loop {
            match self.listener.accept().await.and_then(|(stream, _)| stream.into_std()) {
                Ok(_) if self.threads.iter().map(ConnectionThread::connections).sum::<usize>() >= MAX_CONNECTIONS => {}
                Ok(stream) => {
                    if let Some(thread) = self.threads.iter().min_by_key(|thread| thread.connections()) {
                        thread.adopt(stream, host.clone(), self.encryption.clone());
                    }
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            }
        }
    }
}

pub fn listen(address: SocketAddr, purpose: &str) -> Result<TcpListener, Failure> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(ACCEPT_BACKLOG)
    };
    bind().map_err(|error| format!("cannot bind {address} for {purpose}: {error}").into())
}

/// A thread that serves connections until this is dropped.
pub struct ConnectionThread {
    runtime: Handle,
    _running: oneshot::Sender<()>,
}

impl ConnectionThread {
    fn spawn(index: usize) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .thread_name("fulmar-work")
            .thread_stack_size(STACK_BYTES)
            .on_thread_start(|| Priority::Work.adopt())
            .enable_all()
            .build()?;
        let (running, stopped) = oneshot::channel();
        let handle = runtime.handle().clone();
        thread::Builder::new().name(format!("fulmar-wire-{index}")).stack_size(STACK_BYTES).spawn(move || {
            let _ = runtime.block_on(stopped);
            runtime.shutdown_background();
        })?;
        Ok(Self { runtime: handle, _running: running })
    }

    fn connections(&self) -> usize {
        self.runtime.metrics().num_alive_tasks()
    }

    fn adopt(&self, stream: std::net::TcpStream, host: Host, encryption: Option<Arc<Encryption>>) {
        self.runtime.spawn(async move {
            // Registered here, so that this thread's poller is the one that hears from the socket.
            match stream.set_nodelay(true).and_then(|()| TcpStream::from_std(stream)) {
                Ok(stream) => wire::serve(stream, host, encryption).await,
                Err(error) => tracing::warn!("cannot set up a connection: {error}"),
            }
        });
    }
}

//! A running server: its listeners, its connection threads and the order in which they stop.
//!
//! Each core has one single-threaded runtime, and a connection stays on the one it was dealt to. A round trip then
//! wakes one thread and hands nothing over, which a work-stealing scheduler cannot promise. The price is that nothing
//! slow may run there: the engine sends such work to the runtime that started the node.

use std::net::SocketAddr;
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use fulmar_engine::{Engine, STACK_BYTES};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};

use crate::config::Config;
use crate::{Failure, demo, http, wire};

const ACCEPT_BACKLOG: u32 = 4096;
/// The pause after a failed accept, which usually means that file descriptors have run out.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// How long a stopping server waits for its connections to finish their commits and say goodbye.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Node {
    engine: Arc<Engine>,
    listener: TcpListener,
    threads: Vec<ConnectionThread>,
    serving: watch::Sender<Option<Arc<Engine>>>,
}

impl Node {
    /// Binds the ports, recovers the data folder and announces the SQL address.
    pub async fn start(config: &Config) -> Result<Self, Failure> {
        let listener = listen(config.listen, "SQL")?;
        let address = listener.local_addr()?;
        let serving = watch::Sender::new(None);
        let mut http_address = None;
        if let Some(address) = config.http {
            let listener = listen(address, "HTTP")?;
            http_address = Some(listener.local_addr()?);
            tokio::spawn(http::serve(listener, serving.subscribe()));
        }
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let threads = (0..cores).map(ConnectionThread::spawn).collect::<io::Result<_>>()?;

        let cannot_open = |error| format!("cannot open {}: {error}", config.data.display());
        let engine = Engine::open(&config.data).await.map_err(cannot_open)?;
        if config.demo {
            if let Err(error) = tokio::spawn(demo::fill(engine.clone())).await? {
                engine.shutdown().await?;
                return Err(format!("cannot fill the demo tables: {error}").into());
            }
            demo::print_guide(address);
        }

        serving.send_replace(Some(engine.clone()));
        if let Some(address) = http_address {
            tracing::info!("health checks at http://{address}/healthz");
        }
        tracing::info!("listening on {address}");
        Ok(Self { engine, listener, threads, serving })
    }

    /// Accepts connections until `stop`, then ends them and seals the log.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        tokio::select! {
            () = self.accept() => {}
            () = stop => {}
        }
        self.serving.send_replace(None);
        drop(self.listener);
        if tokio::time::timeout(DRAIN_TIMEOUT, self.engine.end_sessions()).await.is_err() {
            tracing::warn!("dropping connections that still commit, or whose clients do not read");
        }
        drop(self.threads);
        self.engine.shutdown().await.map_err(|error| format!("cannot stop cleanly: {error}"))?;
        tracing::info!("stopped");
        Ok(())
    }

    async fn accept(&self) {
        loop {
            match self.listener.accept().await.and_then(|(stream, _)| stream.into_std()) {
                Ok(stream) => {
                    if let Some(thread) = self.threads.iter().min_by_key(|thread| thread.connections()) {
                        thread.adopt(stream, self.engine.clone());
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

fn listen(address: SocketAddr, purpose: &str) -> Result<TcpListener, Failure> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(ACCEPT_BACKLOG)
    };
    bind().map_err(|error| format!("cannot bind {address} for {purpose}: {error}").into())
}

/// A thread that serves connections until this is dropped.
struct ConnectionThread {
    runtime: Handle,
    _running: oneshot::Sender<()>,
}

impl ConnectionThread {
    fn spawn(index: usize) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .thread_name("fulmar-work")
            .thread_stack_size(STACK_BYTES)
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

    fn adopt(&self, stream: std::net::TcpStream, engine: Arc<Engine>) {
        self.runtime.spawn(async move {
            // Registered here, so that this thread's poller is the one that hears from the socket.
            match stream.set_nodelay(true).and_then(|()| TcpStream::from_std(stream)) {
                Ok(stream) => wire::serve(stream, engine).await,
                Err(error) => tracing::warn!("cannot set up a connection: {error}"),
            }
        });
    }
}

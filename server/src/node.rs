//! A running server: its listeners, its connection threads and the order in which they stop.
//!
//! Each of those threads has its own runtime, and a connection stays on the one it was dealt to. A round trip then
//! wakes one thread and hands nothing over, which a work-stealing scheduler cannot promise. The price is that nothing
//! slow may run there: the engine sends such work to the runtime that started the node.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use fulmar_engine::{DataNode, Engine, MAX_SESSIONS, STACK_BYTES};
use fulmar_state::Roles;
use fulmar_tables::{Options, Priority, site_promoted};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};

use crate::config::Config;
use crate::http::Served;
use crate::wire::{Encryption, Host};
use crate::{Failure, cluster, demo, http, in_full, wire};

/// Comes before the SQL address in the log, once the node serves. Scripts wait for it.
pub const READY_LINE: &str = "listening on ";
const ACCEPT_BACKLOG: u32 = 4096;
/// With those that have yet to log in. Any more are closed unanswered, so that storage has descriptors left.
const MAX_CONNECTIONS: usize = MAX_SESSIONS + 1024;
/// The pause after a failed accept, which usually means that file descriptors have run out.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// How long a stopping server waits for its connections to finish their commits and say goodbye.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
/// Lets a `DROP NODE` of this very node report its success before its session is ended.
const LAST_ANSWERS: Duration = Duration::from_millis(500);

#[derive(PartialEq)]
pub enum Ending {
    Stop,
    /// Another node of its site has been promoted, which its next start joins.
    Rejoin,
}

/// Binds the ports, opens the data folder, and serves until `stop` or until the node's cluster has no place for it.
pub async fn run(config: &Config, stop: impl Future<Output = ()>) -> Result<Ending, Failure> {
    let mut stop = pin!(stop);
    let port = SqlPort::bind(config)?;
    let address = port.listener.local_addr()?;
    let serving = watch::Sender::new(None);
    let mut http_address = None;
    if let Some(address) = config.http {
        let listener = listen(address, "HTTP")?;
        http_address = Some(listener.local_addr()?);
        tokio::spawn(http::serve(listener, serving.subscribe()));
    }
    let announce_http = || http_address.iter().for_each(|at| tracing::info!("health checks at http://{at}/healthz"));
    let bound = config.cluster.as_ref().map(|cluster| cluster::bind(cluster, config.tls.clone())).transpose()?;
    let (peering, _cluster_threads) = bound.unzip();

    if peering.as_ref().is_some_and(|peering| peering.roles == Roles::DATA_ONLY) {
        announce_http();
        return serve_data(config, Options { peering, ..config.storage.clone() }, &port, &serving, stop).await;
    }
    let advertised = peering.as_ref().map(|peering| peering.advertise.clone());
    let opening = open(config, Options { peering, ..config.storage.clone() });
    let engine = match advertised {
        // Recovery ends by itself, so clients and signals can wait for it.
        None => opening.await.inspect(|_| announce_http())?,
        // A majority may never come.
        Some(advertised) => {
            announce_http();
            tracing::info!("starting as the node {advertised}; until its cluster answers, {address} refuses SQL");
            tokio::select! {
                opened = opening => opened?,
                never = port.accept(Err(wire::starting_up)) => match never {},
                () = &mut stop => {
                    return ended(None);
                }
            }
        }
    };
    if config.demo {
        demo::print_guide(address);
    }

    serving.send_replace(Some(Served::Sql(engine.clone())));
    tracing::info!("{READY_LINE}{address}");
    let ousted = tokio::select! {
        never = port.accept(Ok(engine.clone())) => match never {},
        reason = engine.node().stopped() => Some(reason),
        () = stop => None,
    };
    serving.send_replace(None);
    drop(port.listener);
    if ousted.is_some() {
        tokio::time::sleep(LAST_ANSWERS).await;
    }
    if tokio::time::timeout(DRAIN_TIMEOUT, engine.end_sessions()).await.is_err() {
        tracing::warn!("dropping connections that still commit, or whose clients do not read");
    }
    drop(port.threads);
    let sealed = engine.shutdown().await;
    if ousted.is_none() {
        sealed.map_err(|error| format!("cannot stop cleanly: {error}"))?;
    }
    ended(ousted)
}

fn ended(ousted: Option<fulmar_types::Error>) -> Result<Ending, Failure> {
    match ousted {
        Some(reason) if reason == site_promoted() => Ok(Ending::Rejoin),
        Some(reason) => Err(in_full(&reason).into()),
        None => {
            tracing::info!("stopped");
            Ok(Ending::Stop)
        }
    }
}

/// The rest of [`run`] for a node whose only role is `data`.
async fn serve_data(
    config: &Config,
    options: Options,
    port: &SqlPort,
    serving: &watch::Sender<Option<Served>>,
    stop: impl Future<Output = ()>,
) -> Result<Ending, Failure> {
    let (mut stop, mut refusing) = (pin!(stop), pin!(port.accept(Err(wire::serves_data_only))));
    tracing::info!("starting as a data server, which takes no SQL clients");
    let node = tokio::select! {
        opened = DataNode::open(&config.data, options) => opened.map_err(|error| cannot_open(config, &error))?,
        never = &mut refusing => match never {},
        () = &mut stop => {
            return ended(None);
        }
    };
    serving.send_replace(Some(Served::Data(node.clone())));
    tracing::info!("{READY_LINE}{}", port.listener.local_addr()?);
    let ousted = tokio::select! {
        never = refusing => match never {},
        reason = node.stopped() => Some(reason),
        () = stop => None,
    };
    serving.send_replace(None);
    node.shutdown().await;
    ended(ousted)
}

fn cannot_open(config: &Config, error: &fulmar_types::Error) -> String {
    format!("cannot open {}: {}", config.data.display(), in_full(error))
}

/// Gives an engine that is fit to be shown to clients.
async fn open(config: &Config, options: Options) -> Result<Arc<Engine>, Failure> {
    let engine = Engine::open(&config.data, options).await.map_err(|error| cannot_open(config, &error))?;
    if let Err(failure) = prepare(config, &engine).await {
        if let Err(error) = engine.shutdown().await {
            tracing::warn!("cannot stop cleanly: {error}");
        }
        return Err(failure);
    }
    Ok(engine)
}

async fn prepare(config: &Config, engine: &Arc<Engine>) -> Result<(), Failure> {
    match (&config.first_password, engine.has_password()) {
        (None, false) => config.require_loopback()?,
        (None, true) => {}
        (Some(_), false) if engine.node().is_standby() => {
            return Err("FULMAR_PASSWORD cannot set a password in a second site: set it in the first".into());
        }
        (Some(password), false) => {
            let set = engine.set_first_password(fulmar_types::password::verifier_of(password)).await;
            set.map_err(|error| format!("cannot set the password: {error}"))?;
        }
        (Some(_), true) => tracing::info!("the superuser has a password, which FULMAR_PASSWORD does not replace"),
    }
    if config.demo {
        let filled = tokio::spawn(demo::fill(engine.clone())).await?;
        filled.map_err(|error| format!("cannot fill the demo tables: {error}"))?;
    }
    Ok(())
}

struct SqlPort {
    listener: TcpListener,
    threads: Vec<ConnectionThread>,
    encryption: Option<Arc<Encryption>>,
}

impl SqlPort {
    fn bind(config: &Config) -> Result<Self, Failure> {
        Ok(Self {
            listener: listen(config.listen, "SQL")?,
            threads: (0..config.connection_threads).map(ConnectionThread::spawn).collect::<io::Result<_>>()?,
            encryption: config.tls.as_ref().map(|tls| Arc::new(Encryption::new(tls, config.require_tls))),
        })
    }

    async fn accept(&self, host: Host) -> Infallible {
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

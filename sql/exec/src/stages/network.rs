//! gRPC between nodes, on byte streams of the cluster's own port.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{ChannelResolver, Worker, WorkerChannel};
use fulmar_raft::Transport;
use fulmar_types::{Error, Result, SqlState};
use futures::TryFutureExt;
use http_body_util::BodyExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::sync::watch;
use tonic::transport::{Channel, Endpoint};
use tower::ServiceExt;
use url::Url;

/// How far a task's rows may run ahead of their reader, on the wire and again in the reader's buffer.
pub const STREAM_WINDOW_BYTES: u32 = 2 << 20;
/// The most that HTTP/2 allows, so that streams which nobody reads hold up no other.
const CONNECTION_WINDOW_BYTES: u32 = (1 << 31) - 1;
/// These free a server of a vanished root's tasks. A root learns of a lost server sooner, by its own pings.
const PING_EVERY: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_HEADER_BYTES: u32 = 1 << 20;

tokio::task_local! {
    static REQUEST: Wanted;
}

/// Lasts while the request that brought a task stays open, which is until its root has no more use for it. The worker
/// itself lets go of a task only some time later, and one that feeds a shuffle would run on.
#[derive(Clone)]
pub struct Wanted(watch::Receiver<()>);

impl Wanted {
    /// That of the request that is being handled.
    pub fn current() -> Option<Self> {
        REQUEST.try_with(Self::clone).ok()
    }

    pub fn ended(&self) -> impl Future<Output = ()> + use<> {
        let mut open = self.0.clone();
        async move { _ = open.changed().await }
    }
}

/// Until the transport closes.
pub fn serve(worker: Worker, transport: &dyn Transport) -> impl Future<Output = ()> + use<> {
    let (mut incoming, server) = (transport.incoming(), worker.into_worker_server());
    let service = hyper::service::service_fn(move |request: Request<Incoming>| {
        let (is_open, wanted) = watch::channel(());
        let request = request.map(|body| body.inspect_frame(move |_| _ = &is_open));
        REQUEST.scope(Wanted(wanted), server.clone().oneshot(request))
    });
    let mut http = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    http.timer(TokioTimer::new())
        .keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(PING_TIMEOUT)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_concurrent_streams(None)
        .max_pending_accept_reset_streams(usize::MAX);
    async move {
        while let Some(stream) = incoming.recv().await {
            tokio::spawn(http.serve_connection(TokioIo::new(stream), service.clone()));
        }
    }
}

pub fn url_of(address: &str) -> Result<Url> {
    Url::parse(&format!("fulmar://{address}")).map_err(|error| unreachable(format!("{address}: {error}")))
}

pub fn unreachable(cause: impl fmt::Display) -> Error {
    Error::new(SqlState::ConnectionFailure, format!("lost a data server: {cause}"))
}

/// One connection to each server.
#[derive(Clone)]
pub struct Channels {
    transport: Arc<dyn Transport>,
    open: Arc<Mutex<HashMap<Url, Channel>>>,
}

impl Channels {
    pub fn new(transport: Arc<dyn Transport>) -> Self {
        Self { transport, open: Arc::default() }
    }

    /// It connects when it is used, and again after a failure.
    fn channel(&self, url: &Url) -> Channel {
        let (transport, address) = (self.transport.clone(), url.authority().to_owned());
        let connect = tower::service_fn(move |_| transport.connect(&address).map_ok(TokioIo::new));
        Endpoint::from_static("http://fulmar")
            .http2_keep_alive_interval(PING_EVERY)
            .keep_alive_timeout(PING_TIMEOUT)
            .http2_max_header_list_size(MAX_HEADER_BYTES)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .connect_with_connector_lazy(connect)
    }
}

#[async_trait::async_trait]
impl ChannelResolver for Channels {
    async fn get_worker_client_for_url(&self, url: &Url) -> datafusion_common::Result<Box<dyn WorkerChannel>> {
        let channel = self.open.lock().entry(url.clone()).or_insert_with(|| self.channel(url)).clone();
        Ok(create_worker_client(BoxCloneSyncChannel::new(channel)))
    }
}

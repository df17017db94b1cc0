//! The answering end of a connection: admits nodes, and runs the receiver for each request.

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};

use super::frame::{Kind, malformed};
use super::handshake::{Failure, Use};
use super::link::{self, MAX_MESSAGE_BYTES, Message, Outbox, Reader};
use super::{Endpoint, sealed};
use crate::Receiver;

/// Further connections wait in the kernel's backlog.
const MAX_HANDSHAKES: usize = 256;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// The pause after a failed accept, which usually means that file descriptors have run out.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// What the requests being handled may weigh together, over all connections. Beyond it they are declined: to stop
/// reading instead would hold back the very request that lets the others finish, such as a lock's release.
const BUDGET_KIB: usize = 4 << 20;
/// The weight of a request beside its bytes.
const OVERHEAD_KIB: usize = 8;

pub async fn accept(endpoint: Arc<Endpoint>, listener: TcpListener) {
    let handshakes = Arc::new(Semaphore::new(MAX_HANDSHAKES));
    let budget = Arc::new(Semaphore::new(BUDGET_KIB));
    while let Ok(turn) = handshakes.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, from)) => endpoint.spawn(serve(endpoint.clone(), stream, from.ip(), turn, budget.clone())),
            Err(error) => {
                endpoint.warn(format!("cannot accept a node's connection: {error}"));
                sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

async fn serve(
    endpoint: Arc<Endpoint>,
    stream: TcpStream,
    from: IpAddr,
    turn: OwnedSemaphorePermit,
    budget: Arc<Semaphore>,
) {
    let channel = match timeout(HANDSHAKE_TIMEOUT, endpoint.credentials.accept(stream)).await {
        Ok(Ok((channel, Use::Calls))) => channel,
        Ok(Ok((channel, Use::Bytes))) => {
            let streams = endpoint.streams.lock().clone();
            if streams.is_some_and(|streams| streams.try_send(sealed::open(channel)).is_err()) {
                endpoint.warn(format!("dropped a stream from {from}: this node takes no more"));
            }
            return;
        }
        Ok(Err(Failure::Mismatch(reason))) => {
            return endpoint.warn(format!("refused a connection from {from} to the cluster port: {reason}"));
        }
        // A probe of the port, or a node that gave up.
        Ok(Err(Failure::Broken(_))) | Err(_) => return,
    };
    drop(turn);
    let (outbox, writer, reader) = link::open(channel);
    let Err(error) = tokio::select! {
        ended = writer.run() => ended,
        ended = dispatch(&endpoint, reader, outbox, budget) => ended,
    };
    if error.kind() == io::ErrorKind::InvalidData {
        endpoint.warn(format!("dropped a connection from {from}: {error}"));
    }
}

async fn dispatch(
    endpoint: &Endpoint,
    mut reader: Reader,
    outbox: Outbox,
    budget: Arc<Semaphore>,
) -> io::Result<Infallible> {
    loop {
        let Message { kind: Kind::Request, call, body } = reader.next().await? else {
            return Err(malformed("a reply came in place of a request"));
        };
        let weight = (body.len() / 1024 + OVERHEAD_KIB) as u32;
        let receiver = endpoint.receiver.read().clone();
        let reason = match (receiver, budget.clone().try_acquire_many_owned(weight)) {
            (Some(receiver), Ok(share)) => {
                let outbox = outbox.clone();
                // Not ended with the connection: a receiver need not be safe to cancel.
                endpoint.runtime.spawn(async move {
                    let (kind, body) = answer(receiver, body).await;
                    // If the connection has ended, so has the call.
                    let _ = outbox.send(Message { kind, call, body }).await;
                    drop(share);
                });
                continue;
            }
            (None, _) => "it is starting",
            (_, Err(_)) => "it has too many requests in hand",
        };
        outbox.send(Message { kind: Kind::Declined, call, body: reason.into() }).await?;
    }
}

async fn answer(receiver: Receiver, request: Bytes) -> (Kind, Bytes) {
    match AssertUnwindSafe(async move { receiver(request).await }).catch_unwind().await {
        Ok(reply) if reply.len() <= MAX_MESSAGE_BYTES => (Kind::Reply, reply),
        Ok(_) => (Kind::Failed, "its reply is too large".into()),
        Err(_) => (Kind::Failed, "it met an internal error".into()),
    }
}

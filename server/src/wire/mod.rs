//! PostgreSQL's protocol, versions 3.0 and 3.2.
//!
//! `socket` moves bytes, `frontend` decodes them and `backend` encodes. `startup` yields an engine session, with the
//! help of `encryption` and `scram`, and the loop here hands each message to `simple` or `extended`, which share
//! `results` and `copy`. `burst` is a shortcut for prepared lookups. What a statement means, and the state of
//! transactions, prepared statements and portals, is the engine's.

mod backend;
mod bind;
mod burst;
mod copy;
mod encryption;
mod extended;
mod frontend;
mod results;
mod scram;
mod simple;
mod socket;
mod startup;
mod stream;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use fulmar_engine::{Engine, INLINE_BYTES, Session, Status};
use fulmar_types::{Error, SqlState};
use futures::FutureExt;
use pgwire::messages::Message;
use pgwire::messages::response::{ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};

pub use encryption::Encryption;
use frontend::{decode, tag};
use socket::{Frame, Socket};
pub use startup::{serves_data_only, starting_up};

const STARTUP_TIMEOUT: Duration = Duration::from_secs(60);
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a message was not handled to its end.
enum Stop {
    /// The statement failed, and the connection goes on.
    Error(Error),
    /// The connection ends with this error.
    Fatal(Error),
    /// The client has left.
    Gone,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error.state() {
            // A client takes an error with ReadyForQuery behind it for a rollback.
            SqlState::AdminShutdown | SqlState::TransactionResolutionUnknown | SqlState::TransactionTimeout => {
                Self::Fatal(error)
            }
            _ => Self::Error(error),
        }
    }
}

/// The engine, or what clients are told while there is none.
pub type Host = Result<Arc<Engine>, fn() -> Error>;

/// Talks to one client until either side ends the connection.
pub async fn serve(stream: TcpStream, host: Host, encryption: Option<Arc<Encryption>>) {
    let deadline = Instant::now() + STARTUP_TIMEOUT;
    let encryption = encryption.as_deref();
    let is_loopback = stream.peer_addr().is_ok_and(|peer| peer.ip().to_canonical().is_loopback());
    // Boxed, so that a connection does not carry the state of a TLS handshake for life.
    let opening = Box::pin(startup::open(stream, encryption));
    let Ok(Some(mut socket)) = timeout_at(deadline, opening).await else { return };
    let stop = match timeout_at(deadline, startup::negotiate(&mut socket, &host, is_loopback, encryption)).await {
        Ok(Ok(session)) => return Connection { socket, session, skipping: false }.serve().await,
        Ok(Err(stop)) => stop,
        Err(_) => Stop::Gone,
    };
    hang_up(&mut socket, stop).await;
}

async fn hang_up(socket: &mut Socket, stop: Stop) {
    if let Stop::Error(error) | Stop::Fatal(error) = stop {
        socket.output.fatal(&error);
    }
    // A client that does not take its last words has no use for them.
    let _ = timeout(FAREWELL_TIMEOUT, socket.close()).await;
}

struct Connection {
    socket: Socket,
    session: Session,
    /// Set from an error in the extended protocol until the next Sync.
    skipping: bool,
}

impl Connection {
    async fn serve(mut self) {
        self.send_notices();
        self.ready();
        // After a panic nothing is known of the session, so it is not used again.
        let stop = match AssertUnwindSafe(self.converse()).catch_unwind().await {
            Ok(Ok(())) => Stop::Gone,
            Ok(Err(stop)) => stop,
            Err(panic) => {
                self.socket.output.drop_unfinished();
                Stop::Fatal(fulmar_engine::panic_error(&*panic))
            }
        };
        self.session.fail();
        hang_up(&mut self.socket, stop).await;
    }

    async fn converse(&mut self) -> Result<(), Stop> {
        loop {
            if !self.skipping && self.socket.next_kind() == Some(tag::BIND) {
                match self.answer_burst().await {
                    Ok(false) => {}
                    Ok(true) => {
                        if self.socket.turn_is_over() {
                            self.socket.give_way(&self.session).await?;
                        }
                        continue;
                    }
                    // Its messages are still in the input, and are skipped with the rest.
                    Err(Stop::Error(error)) => {
                        self.report(&error);
                        self.skipping = true;
                    }
                    Err(stop) => return Err(stop),
                }
            }
            let Some(frame) = self.socket.buffered_frame()? else {
                tokio::select! {
                    biased;
                    received = self.socket.receive() => received?,
                    reason = self.session.idle() => return Err(Stop::Fatal(reason)),
                }
                self.session.wake();
                continue;
            };
            if frame.kind == tag::TERMINATE {
                return Ok(());
            }
            if self.skipping && frame.kind != tag::SYNC {
                continue;
            }
            let ends_round = matches!(frame.kind, tag::QUERY | tag::SYNC | tag::FUNCTION_CALL);
            self.skipping = false;
            self.session.begin_message(self.socket.receipts);
            match self.handle(frame).await {
                Ok(()) => self.send_notices(),
                Err(Stop::Error(error)) => {
                    self.report(&error);
                    self.skipping = !ends_round;
                }
                Err(stop) => return Err(stop),
            }
            if ends_round {
                self.ready();
            }
            if self.socket.turn_is_over() {
                self.socket.give_way(&self.session).await?;
            }
        }
    }

    async fn handle(&mut self, Frame { kind, body }: Frame) -> Result<(), Stop> {
        match kind {
            tag::QUERY => self.query(body).await,
            tag::PARSE => self.parse(self.decode_long(body).await?).await,
            tag::BIND => self.bind(body.freeze()).await,
            tag::DESCRIBE => self.describe(decode(body)?).await,
            tag::EXECUTE => self.execute(decode(body)?).await,
            tag::SYNC => Ok(self.session.sync().await?),
            tag::CLOSE => self.close(decode(body)?),
            tag::FLUSH => {
                self.socket.flush_soon();
                Ok(())
            }
            tag::FUNCTION_CALL => Err(Error::unsupported("the FunctionCall message").into()),
            // What is left of a COPY that failed while the client was still sending.
            _ => Ok(()),
        }
    }

    /// Decodes a message whose text may be of any length.
    async fn decode_long<M: Message + Send + 'static>(&self, body: BytesMut) -> Result<M, Error> {
        if body.len() <= INLINE_BYTES { decode(body) } else { self.session.offload(move || decode(body)).await }
    }

    fn report(&mut self, error: &Error) {
        if matches!(error.state(), SqlState::InternalError | SqlState::DataCorrupted | SqlState::IoError) {
            tracing::error!(pid = self.session.pid(), "{error:?}");
        }
        self.send_notices();
        let (schema, error) = (self.session.schema_of(error), self.session.with_enum_names(error));
        self.session.fail();
        self.socket.output.error(&error, schema.as_deref());
        self.socket.flush_soon();
    }

    fn send_notices(&mut self) {
        for notice in self.session.take_notices() {
            self.socket.output.notice(&notice);
        }
    }

    fn ready(&mut self) {
        self.session.rest();
        for (name, value) in self.session.take_changed_settings() {
            self.socket.output.send(ParameterStatus::new(name.to_owned(), value));
        }

        self.socket.output.send(ReadyForQuery::new(match self.session.status() {
            Status::Idle => TransactionStatus::Idle,
            Status::InTransaction => TransactionStatus::Transaction,
            Status::Failed => TransactionStatus::Error,
        }));
        self.socket.flush_soon();
    }
}

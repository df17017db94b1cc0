//! A connection's bytes: whole messages in, and as few writes as possible out.
//!
//! Answers wait in the buffer until the client has asked for them and there is nothing left to do but wait. A round
//! trip, or a whole pipeline, then costs one read and one write.

use std::task::Poll;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use fulmar_engine::Session;
use fulmar_types::Result;
use futures::future::{Either, select};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::time::sleep;

use super::Stop;
use super::backend::Output;
use super::frontend::{body_length, tag, violation};
use super::stream::Stream;

const HEADER_BYTES: usize = 5;
const READ_BYTES: usize = 16 << 10;
/// The size of a read while the client sends faster than we take it, as in COPY.
const BULK_READ_BYTES: usize = 256 << 10;
const STARTUP_BYTES: std::ops::RangeInclusive<usize> = 8..=10_000;
/// How much is read ahead while a statement runs, in order to see the end of the stream behind it.
const READ_AHEAD_BYTES: usize = 1 << 20;
/// A client may send its statements and close its half of the socket, so a short one still gets to finish.
const HANG_UP_GRACE: Duration = Duration::from_millis(250);
/// How many messages or statements a connection handles, without waiting, before its thread's others get a turn.
const STEPS_PER_TURN: u32 = 64;

pub struct Frame {
    pub kind: u8,
    pub body: BytesMut,
}

pub struct Socket {
    stream: Stream,
    input: BytesMut,
    read_bytes: usize,
    pub output: Output,
    /// Whether the client waits for what is in `output`.
    due: bool,
    steps: u32,
    /// How many reads have brought input.
    pub receipts: u64,
}

impl Socket {
    pub fn new(stream: Stream) -> Self {
        let (input, output) = (BytesMut::new(), Output::default());
        Self { stream, input, read_bytes: READ_BYTES, output, due: false, steps: 0, receipts: 0 }
    }

    /// Puts back what was read from the stream before this took it over.
    pub fn after_reading(mut self, bytes: &[u8]) -> Self {
        self.input.extend_from_slice(bytes);
        self
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    pub fn is_encrypted(&self) -> bool {
        matches!(self.stream, Stream::Tls(_))
    }

    /// The first packet, which has a length and no type. Includes the length.
    pub async fn startup_packet(&mut self) -> Result<BytesMut, Stop> {
        loop {
            if let Some(length) = self.input.first_chunk().map(|bytes| u32::from_be_bytes(*bytes) as usize) {
                if !STARTUP_BYTES.contains(&length) {
                    return Err(Stop::Fatal(violation("invalid length of startup packet")));
                }
                if self.input.len() >= length {
                    return Ok(self.input.split_to(length));
                }
            }
            self.receive().await?;
        }
    }

    /// Sends the output, and gives the body of the client's next step of authentication.
    pub async fn sasl_response(&mut self) -> Result<BytesMut, Stop> {
        self.flush().await?;
        while self.input.is_empty() {
            self.receive().await?;
        }
        match self.input.get_u8() {
            tag::PASSWORD => Ok(self.startup_packet().await?.split_off(4)),
            tag::TERMINATE => Err(Stop::Gone),
            other => Err(Stop::Fatal(violation(format!("expected SASL response, got message type {other}")))),
        }
    }

    /// Ends TLS properly, without which a client reports a broken connection in place of our last words.
    pub async fn close(&mut self) -> Result<(), Stop> {
        self.flush().await?;
        self.stream.shutdown().await.map_err(|_| Stop::Gone)
    }

    /// The next message, if all of it has arrived.
    pub fn buffered_frame(&mut self) -> Result<Option<Frame>, Stop> {
        let Some(&header) = self.input.first_chunk::<HEADER_BYTES>() else { return Ok(None) };
        let length = body_length(header).map_err(Stop::Fatal)?;
        if self.input.len() < HEADER_BYTES + length {
            return Ok(None);
        }
        self.input.advance(HEADER_BYTES);
        let body = self.input.split_to(length);
        if length > BULK_READ_BYTES {
            // Lets a huge message's allocation go with it.
            self.input = BytesMut::from(&self.input[..]);
        }
        Ok(Some(Frame { kind: header[0], body }))
    }

    /// The input from the start of the next message.
    pub fn unread(&self) -> &[u8] {
        &self.input
    }

    /// Drops whole messages from the start of the input.
    pub fn skip(&mut self, bytes: usize) {
        self.input.advance(bytes);
    }

    /// That of the next message, if any of it has arrived.
    pub fn next_kind(&self) -> Option<u8> {
        self.input.first().copied()
    }

    /// Sends what is due and waits for more input. The buffer grows with what arrives, not with what a header claims.
    pub async fn receive(&mut self) -> Result<(), Stop> {
        if self.due {
            self.flush().await?;
        }
        if self.input.capacity() - self.input.len() < self.read_bytes / 4 {
            self.input.reserve(self.read_bytes);
        }
        match self.stream.read_buf(&mut self.input).await {
            Ok(0) | Err(_) => Err(Stop::Gone),
            Ok(count) => {
                self.receipts += 1;
                let is_bulk = count >= READ_BYTES / 2;
                self.read_bytes = if is_bulk { BULK_READ_BYTES } else { READ_BYTES };
                if !is_bulk {
                    // The socket was drained, so the connection is about to wait anyway.
                    self.steps = 0;
                }
                Ok(())
            }
        }
    }

    /// Has the output sent before the connection next waits for anything.
    pub fn flush_soon(&mut self) {
        self.due = true;
    }

    /// Sends the output now, waiting while the client does not read. Safe to cancel.
    pub async fn flush(&mut self) -> Result<(), Stop> {
        while !self.output.unsent().is_empty() {
            match self.stream.write(self.output.unsent()).await {
                Ok(0) | Err(_) => return Err(Stop::Gone),
                Ok(count) => self.output.mark_sent(count),
            }
        }
        if let Stream::Tls(stream) = &mut self.stream {
            stream.flush().await.map_err(|_| Stop::Gone)?;
        }
        self.due = false;
        Ok(())
    }

    /// Counts a step of work, and says whether it is time for [`Self::give_way`].
    pub fn turn_is_over(&mut self) -> bool {
        self.steps += 1;
        self.steps >= STEPS_PER_TURN || self.output.is_full()
    }

    /// Sends a full buffer, and lets the thread's other connections have a turn. A client that does not read cannot
    /// keep its session from being ended.
    pub async fn give_way(&mut self, session: &Session) -> Result<(), Stop> {
        if self.output.is_full() {
            tokio::select! {
                biased;
                flushed = self.flush() => flushed?,
                reason = session.ended() => return Err(Stop::Fatal(reason)),
            }
        }
        self.steps = 0;
        tokio::task::yield_now().await;
        Ok(())
    }

    /// Runs `work`, but drops it if the client goes away. Work that is done at once touches neither socket nor timer.
    ///
    /// The caller pins it: a future passed by value would be copied, and would count twice in the size of this one.
    pub async fn attend<T>(&mut self, mut work: impl Future<Output = Result<T>> + Unpin) -> Result<T, Stop> {
        if let Poll::Ready(result) = futures::poll!(&mut work) {
            return Ok(result?);
        }
        match select(work, Box::pin(self.hung_up())).await {
            Either::Left((result, _)) => Ok(result?),
            Either::Right(_) => Err(Stop::Gone),
        }
    }

    async fn hung_up(&mut self) {
        if self.due && self.flush().await.is_err() {
            return;
        }
        while self.input.len() < READ_AHEAD_BYTES && self.receive().await.is_ok() {}
        // Behind unread input the socket stays readable, so its end has to be looked for from time to time.
        while self.input.len() >= READ_AHEAD_BYTES
            && self.stream.tcp().ready(Interest::READABLE).await.is_ok_and(|ready| !ready.is_read_closed())
        {
            sleep(HANG_UP_GRACE).await;
        }
        sleep(HANG_UP_GRACE).await;
    }
}

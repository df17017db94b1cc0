//! Whole messages over one connection.
//!
//! A message travels in the lane of its size. Each lane sends its messages in order, and the lanes take turns frame by
//! frame, so a heartbeat does not wait for a batch of entries, nor that batch for a snapshot. The receiver therefore
//! holds at most one unfinished message a lane.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream, SelectAll};
use futures::{FutureExt, SinkExt, StreamExt};
use tokio::io::{ReadHalf, WriteHalf};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, FramedWrite};

use super::frame::{Frame, Kind, PIECE_BYTES, Seal, malformed};
use super::handshake::Channel;
use crate::ByteStream;

pub const MAX_MESSAGE_BYTES: usize = 3 << 29;
const PING_INTERVAL: Duration = Duration::from_millis(500);
/// A peer that sends nothing for this long is dead, paused or cut off.
const SILENCE_LIMIT: Duration = Duration::from_secs(4);
/// For a peer that sends but does not read. It is longer because the kernel makes room for writes in large steps.
const STALL_LIMIT: Duration = Duration::from_secs(30);

struct Lane {
    largest_message_bytes: usize,
    queued_messages: usize,
}

const LANES: [Lane; 3] = [
    Lane { largest_message_bytes: PIECE_BYTES, queued_messages: 1024 },
    Lane { largest_message_bytes: 8 << 20, queued_messages: 16 },
    Lane { largest_message_bytes: MAX_MESSAGE_BYTES, queued_messages: 1 },
];

fn lane_of(message_bytes: usize) -> Option<usize> {
    LANES.iter().position(|lane| message_bytes <= lane.largest_message_bytes)
}

pub struct Message {
    pub kind: Kind,
    pub call: u64,
    pub body: Bytes,
}

impl Message {
    fn into_frames(self) -> impl Iterator<Item = Frame> {
        let Self { kind, call, mut body } = self;
        let message_bytes = body.len() as u32;
        (0..body.len().div_ceil(PIECE_BYTES).max(1)).map(move |_| {
            let piece = body.split_to(body.len().min(PIECE_BYTES));
            Frame { kind, call, message_bytes, piece }
        })
    }
}

pub fn open(channel: Channel) -> (Outbox, Writer, Reader) {
    let (reading, writing) = tokio::io::split(channel.stream);
    let mut frames = SelectAll::new();
    let lanes = LANES.map(|lane| {
        let (sender, mut queue) = mpsc::channel::<Message>(lane.queued_messages);
        let messages = stream::poll_fn(move |context| queue.poll_recv(context));
        frames.push(messages.flat_map(|message| stream::iter(message.into_frames())).boxed());
        sender
    });
    let writer = Writer { sink: FramedWrite::new(writing, channel.sending), frames };
    let reader = Reader { frames: FramedRead::new(reading, channel.receiving), unfinished: Default::default() };
    (Outbox { lanes }, writer, reader)
}

#[derive(Clone)]
pub struct Outbox {
    lanes: [mpsc::Sender<Message>; LANES.len()],
}

impl Outbox {
    /// Waits for room in the message's lane. On an error nothing was sent.
    pub async fn send(&self, message: Message) -> io::Result<()> {
        let bytes = message.body.len();
        let too_large = || io::Error::other(format!("a message of {bytes} bytes is over {MAX_MESSAGE_BYTES}"));
        self.lanes[lane_of(bytes).ok_or_else(too_large)?].send(message).await.map_err(|_| ended())
    }
}

pub struct Writer {
    sink: FramedWrite<WriteHalf<Box<dyn ByteStream>>, Seal>,
    frames: SelectAll<BoxStream<'static, Frame>>,
}

impl Writer {
    /// Sends what is put in the outbox, in one write if it came together, and a ping when there is nothing.
    pub async fn run(mut self) -> io::Result<Infallible> {
        let stalled = |_| io::Error::new(io::ErrorKind::TimedOut, "it does not read what it is sent");
        loop {
            let frame = match self.frames.next().now_or_never() {
                Some(frame) => frame,
                None => {
                    timeout(STALL_LIMIT, self.sink.flush()).await.map_err(stalled)??;
                    let ping = Frame { kind: Kind::Ping, call: 0, message_bytes: 0, piece: Bytes::new() };
                    timeout(PING_INTERVAL, self.frames.next()).await.unwrap_or(Some(ping))
                }
            };
            let frame = frame.ok_or_else(ended)?;
            let is_bulk = frame.piece.len() == PIECE_BYTES;
            timeout(STALL_LIMIT, self.sink.feed(frame)).await.map_err(stalled)??;
            if is_bulk {
                tokio::task::yield_now().await;
            }
        }
    }
}

pub struct Reader {
    frames: FramedRead<ReadHalf<Box<dyn ByteStream>>, Seal>,
    unfinished: [Vec<u8>; LANES.len()],
}

impl Reader {
    pub async fn next(&mut self) -> io::Result<Message> {
        let silent = |_| io::Error::new(io::ErrorKind::TimedOut, format!("it was silent for {SILENCE_LIMIT:?}"));
        loop {
            let Frame { kind, call, message_bytes, piece } =
                timeout(SILENCE_LIMIT, self.frames.next()).await.map_err(silent)?.ok_or_else(ended)??;
            if kind == Kind::Ping {
                continue;
            }
            let message_bytes = message_bytes as usize;
            let lane = lane_of(message_bytes).ok_or_else(|| malformed("a message is too large"))?;
            let body = &mut self.unfinished[lane];
            if body.len() + piece.len() > message_bytes {
                return Err(malformed("a message is longer than it says"));
            }
            body.try_reserve_exact(message_bytes - body.len())?;
            body.extend_from_slice(&piece);
            if body.len() == message_bytes {
                return Ok(Message { kind, call, body: std::mem::take(body).into() });
            }
            tokio::task::yield_now().await;
        }
    }
}

pub fn ended() -> io::Error {
    io::Error::new(io::ErrorKind::ConnectionAborted, "the connection was closed")
}

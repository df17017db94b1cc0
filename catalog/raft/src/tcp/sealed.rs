//! A byte stream without TLS, in records that are sealed as the frames of calls are.
//!
//! ```text
//! length u32 | up to 256 KiB | tag
//! ```
//!
//! An empty record is the last, so that a stream cannot be cut short unnoticed.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BufMut, BytesMut};
use futures::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_util::codec::{Decoder, Encoder, Framed};

use super::frame::{LENGTH_BYTES, Seal, TAG_BYTES, malformed};
use super::handshake::Channel;
use crate::ByteStream;

const RECORD_BYTES: usize = 256 << 10;

pub fn open(Channel { stream, sending, receiving }: Channel) -> Box<dyn ByteStream> {
    if !sending.has_key() {
        return stream;
    }
    let records = Framed::new(stream, Records { sending, receiving });
    Box::new(Sealed { records, unread: BytesMut::new(), has_read_last: false, has_sent_last: false })
}

struct Records {
    sending: Seal,
    receiving: Seal,
}

impl Encoder<&[IoSlice<'_>]> for Records {
    type Error = io::Error;

    /// Takes as much as fits.
    fn encode(&mut self, parts: &[IoSlice<'_>], out: &mut BytesMut) -> io::Result<()> {
        let length = fitting(parts);
        out.reserve(LENGTH_BYTES + length + TAG_BYTES);
        out.put_u32(length as u32);
        let start = out.len();
        for part in parts {
            out.put_slice(&part[..part.len().min(start + length - out.len())]);
        }
        self.sending.sign(out, start);
        Ok(())
    }
}

fn fitting(parts: &[IoSlice<'_>]) -> usize {
    parts.iter().fold(0, |length, part| (length + part.len()).min(RECORD_BYTES))
}

impl Decoder for Records {
    type Item = BytesMut;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<BytesMut>> {
        let Some(length) = input.first_chunk().map(|bytes| u32::from_be_bytes(*bytes) as usize) else {
            return Ok(None);
        };
        if length > RECORD_BYTES {
            return Err(malformed("a frame has an impossible length"));
        }
        if let Some(missing @ 1..) = (LENGTH_BYTES + length + TAG_BYTES).checked_sub(input.len()) {
            input.reserve(missing);
            return Ok(None);
        }
        input.advance(LENGTH_BYTES);
        let record = input.split_to(length);
        self.receiving.verify(&record, &input[..TAG_BYTES])?;
        input.advance(TAG_BYTES);
        Ok(Some(record))
    }
}

struct Sealed {
    records: Framed<Box<dyn ByteStream>, Records>,
    unread: BytesMut,
    has_read_last: bool,
    has_sent_last: bool,
}

impl AsyncRead for Sealed {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.unread.is_empty() && !self.has_read_last {
            // While it shares the input's buffer, that cannot be used again.
            self.unread = BytesMut::new();
            self.unread = ready!(self.records.poll_next_unpin(context)).ok_or(io::ErrorKind::UnexpectedEof)??;
            self.has_read_last = self.unread.is_empty();
        }
        let length = self.unread.len().min(out.remaining());
        out.put_slice(&self.unread[..length]);
        self.unread.advance(length);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Sealed {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.has_sent_last {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        let length = fitting(parts);
        if length > 0 {
            ready!(self.records.poll_ready_unpin(context))?;
            self.records.start_send_unpin(parts)?;
            // What the socket does not take now goes with the next write or flush.
            let _ = self.records.poll_flush_unpin(context)?;
        }
        Poll::Ready(Ok(length))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.records.poll_flush_unpin(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.has_sent_last {
            ready!(self.records.poll_ready_unpin(context))?;
            self.records.start_send_unpin(&[][..])?;
            self.has_sent_last = true;
        }
        self.records.poll_close_unpin(context)
    }
}

//! A piece of a message on the wire.
//!
//! ```text
//! length u32 | kind u8 | call u64 | the whole message's length u32 | up to 32 KiB of it | tag, without TLS
//! ```
//!
//! The tag covers the frame and its number on the connection, under a key of that connection and direction. So a
//! frame cannot be changed, dropped, repeated, reordered or sent back unnoticed. It hides nothing: that takes TLS.

use std::io;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use hmac::Mac;
use tokio_util::codec::{Decoder, Encoder};

pub type Hmac = hmac::Hmac<sha2::Sha256>;

pub const PIECE_BYTES: usize = 32 << 10;
pub const LENGTH_BYTES: usize = 4;
const HEADER_BYTES: usize = 1 + 8 + 4;
pub const TAG_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Says only that the sender is alive.
    Ping = 0,
    Request = 1,
    Reply = 2,
    /// The request was not handled, for the reason in the body.
    Declined = 3,
    /// The request was handled, but there is no reply, for the reason in the body.
    Failed = 4,
}

const KINDS: [Kind; 5] = [Kind::Ping, Kind::Request, Kind::Reply, Kind::Declined, Kind::Failed];

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub kind: Kind,
    pub call: u64,
    pub message_bytes: u32,
    pub piece: Bytes,
}

/// The codec of one direction of a connection.
pub struct Seal {
    key: Option<Hmac>,
    frames: u64,
}

impl Seal {
    pub fn new(key: Option<Hmac>) -> Self {
        Self { key, frames: 0 }
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// Adds the tag of the frame that begins at `start`.
    pub fn sign(&mut self, out: &mut BytesMut, start: usize) {
        if let Some(mac) = self.next_mac(&out[start..]) {
            out.put_slice(&mac.finalize().into_bytes()[..TAG_BYTES]);
        }
    }

    pub fn verify(&mut self, frame: &[u8], tag: &[u8]) -> io::Result<()> {
        let is_altered = self.next_mac(frame).is_some_and(|mac| mac.verify_truncated_left(tag).is_err());
        if is_altered { Err(malformed("a frame was altered on its way")) } else { Ok(()) }
    }

    fn tag_bytes(&self) -> usize {
        if self.has_key() { TAG_BYTES } else { 0 }
    }

    fn next_mac(&mut self, frame: &[u8]) -> Option<Hmac> {
        self.frames += 1;
        Some(self.key.clone()?.chain_update(self.frames.to_be_bytes()).chain_update(frame))
    }
}

impl Encoder<Frame> for Seal {
    type Error = io::Error;

    fn encode(&mut self, frame: Frame, out: &mut BytesMut) -> io::Result<()> {
        out.put_u32((HEADER_BYTES + frame.piece.len() + self.tag_bytes()) as u32);
        let start = out.len();
        out.put_u8(frame.kind as u8);
        out.put_u64(frame.call);
        out.put_u32(frame.message_bytes);
        out.put_slice(&frame.piece);
        self.sign(out, start);
        Ok(())
    }
}

impl Decoder for Seal {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Frame>> {
        let Some(length) = input.first_chunk().map(|bytes| u32::from_be_bytes(*bytes) as usize) else {
            return Ok(None);
        };
        let least = HEADER_BYTES + self.tag_bytes();
        if !(least..=least + PIECE_BYTES).contains(&length) {
            return Err(malformed("a frame has an impossible length"));
        }
        if let Some(missing @ 1..) = (LENGTH_BYTES + length).checked_sub(input.len()) {
            input.reserve(missing);
            return Ok(None);
        }
        input.advance(LENGTH_BYTES);
        let mut frame = input.split_to(length - self.tag_bytes()).freeze();
        let tag = input.split_to(self.tag_bytes());
        self.verify(&frame, &tag)?;
        let kind = *KINDS.get(usize::from(frame.get_u8())).ok_or_else(|| malformed("a frame is of an unknown kind"))?;
        Ok(Some(Frame { kind, call: frame.get_u64(), message_bytes: frame.get_u32(), piece: frame }))
    }
}

pub fn malformed(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

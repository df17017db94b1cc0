//! Opens a connection: each end proves that it holds the cluster key, and neither sends it.
//!
//! ```text
//! caller  greeting →            magic, the oldest and newest version it speaks, whether it has TLS, a nonce
//!         ← greeting  callee
//!         (TLS starts here)
//! caller  proof →               HMAC(key, purpose, both greetings, the TLS session's secret)
//!         ← 1, proof  callee    or 0, and no proof
//! ```
//!
//! The greeting's layout is the same in every version, so any two releases can tell each other why they cannot talk.
//! The proofs cover the greetings, so nobody between the two can lower the version or strip TLS. The callee proves
//! nothing to a caller that has not, so opening a connection yields nothing to guess the key from.

use std::io;

use hmac::{KeyInit, Mac};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::frame::{Hmac, Seal};
use super::stray;
use super::tls::{SessionSecret, Tls};
use crate::ByteStream;

pub const MAGIC: [u8; 8] = *b"FULMARcl";
const OLDEST_VERSION: u16 = 1;
const NEWEST_VERSION: u16 = 1;
pub const GREETING_BYTES: usize = MAGIC.len() + 2 + 2 + 1 + 32;
const PROOF_BYTES: usize = 32;
const ACCEPTED: u8 = 1;
const REJECTED: u8 = 0;
const WRONG_KEY: &str = "it has another cluster key (FULMAR_CLUSTER_KEY)";

/// What a connection is for. The caller says so by the purpose of its proof.
#[derive(Clone, Copy)]
pub enum Use {
    Calls,
    Bytes,
}

impl Use {
    fn proof(self) -> Purpose {
        match self {
            Self::Calls => Purpose::CallerProof,
            Self::Bytes => Purpose::StreamProof,
        }
    }
}

/// An authenticated connection.
pub struct Channel {
    pub stream: Box<dyn ByteStream>,
    pub sending: Seal,
    pub receiving: Seal,
}

#[derive(Debug)]
pub enum Failure {
    Broken(io::Error),
    /// What is wrong with the other end, which it calls "it".
    Mismatch(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Broken(error)
    }
}

pub struct Credentials {
    key: Hmac,
    tls: Option<Tls>,
}

#[derive(Clone, Copy)]
enum Purpose {
    CallerProof = 1,
    CalleeProof = 2,
    CallerFrames = 3,
    CalleeFrames = 4,
    StreamProof = 5,
}

impl Credentials {
    pub fn new(key: &[u8], tls: Option<Tls>) -> Self {
        Self { key: keyed(key), tls }
    }

    pub async fn open(&self, mut stream: TcpStream, wanted: Use) -> Result<Channel, Failure> {
        stream.set_nodelay(true)?;
        let ours = Greeting::new(self.tls.is_some());
        stream.write_all(&ours.0).await?;
        let start = read(&mut stream).await?;
        if start != MAGIC {
            return Err(Failure::Mismatch(stray::describe_server(start).to_owned()));
        }
        let theirs = Greeting::read_rest(&mut stream).await?;
        ours.check(&theirs)?;

        let (mut stream, session) = match &self.tls {
            Some(tls) => secured(tls.connect(stream).await?),
            None => (Box::new(stream) as Box<dyn ByteStream>, None),
        };
        let transcript = Transcript { key: &self.key, caller: ours, callee: theirs, session };
        write(&mut stream, &transcript.derive(wanted.proof())).await?;
        if stream.read_u8().await? != ACCEPTED || !transcript.proves(Purpose::CalleeProof, read(&mut stream).await?) {
            return Err(Failure::Mismatch(WRONG_KEY.to_owned()));
        }
        let (sending, receiving) = (transcript.seal(Purpose::CallerFrames), transcript.seal(Purpose::CalleeFrames));
        Ok(Channel { stream, sending, receiving })
    }

    pub async fn accept(&self, mut stream: TcpStream) -> Result<(Channel, Use), Failure> {
        stream.set_nodelay(true)?;
        let start = read(&mut stream).await?;
        if start != MAGIC {
            return Err(Failure::Mismatch(stray::turn_away(stream, start).await.to_owned()));
        }
        let theirs = Greeting::read_rest(&mut stream).await?;
        let ours = Greeting::new(self.tls.is_some());
        stream.write_all(&ours.0).await?;
        ours.check(&theirs)?;

        let (mut stream, session) = match &self.tls {
            Some(tls) => secured(tls.accept(stream).await?),
            None => (Box::new(stream) as Box<dyn ByteStream>, None),
        };
        let transcript = Transcript { key: &self.key, caller: theirs, callee: ours, session };
        let proof = read(&mut stream).await?;
        let Some(wanted) = [Use::Calls, Use::Bytes].into_iter().find(|it| transcript.proves(it.proof(), proof)) else {
            write(&mut stream, &[REJECTED]).await?;
            return Err(Failure::Mismatch(WRONG_KEY.to_owned()));
        };
        write(&mut stream, &[&[ACCEPTED][..], &transcript.derive(Purpose::CalleeProof)].concat()).await?;
        let (sending, receiving) = (transcript.seal(Purpose::CalleeFrames), transcript.seal(Purpose::CallerFrames));
        Ok((Channel { stream, sending, receiving }, wanted))
    }
}

fn keyed(key: &[u8]) -> Hmac {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

fn secured(
    (stream, secret): (impl ByteStream + 'static, SessionSecret),
) -> (Box<dyn ByteStream>, Option<SessionSecret>) {
    (Box::new(stream), Some(secret))
}

async fn read<const BYTES: usize>(stream: &mut impl ByteStream) -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    stream.read_exact(&mut bytes).await?;
    Ok(bytes)
}

async fn write(stream: &mut impl ByteStream, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).await?;
    stream.flush().await
}

struct Greeting([u8; GREETING_BYTES]);

impl Greeting {
    fn new(has_tls: bool) -> Self {
        let mut bytes: [u8; GREETING_BYTES] = rand::random();
        bytes[..8].copy_from_slice(&MAGIC);
        bytes[8..10].copy_from_slice(&OLDEST_VERSION.to_be_bytes());
        bytes[10..12].copy_from_slice(&NEWEST_VERSION.to_be_bytes());
        bytes[12] = has_tls.into();
        Self(bytes)
    }

    async fn read_rest(stream: &mut TcpStream) -> io::Result<Self> {
        let mut bytes = [0; GREETING_BYTES];
        bytes[..8].copy_from_slice(&MAGIC);
        stream.read_exact(&mut bytes[8..]).await?;
        Ok(Self(bytes))
    }

    fn versions(&self) -> (u16, u16) {
        (u16::from_be_bytes([self.0[8], self.0[9]]), u16::from_be_bytes([self.0[10], self.0[11]]))
    }

    fn has_tls(&self) -> bool {
        self.0[12] != 0
    }

    fn check(&self, theirs: &Self) -> Result<(), Failure> {
        let (oldest, newest) = theirs.versions();
        let mismatch = if oldest > NEWEST_VERSION || newest < OLDEST_VERSION {
            format!(
                "it speaks versions {oldest} to {newest} of the cluster protocol, \
                 and this node {OLDEST_VERSION} to {NEWEST_VERSION}"
            )
        } else if self.has_tls() == theirs.has_tls() {
            return Ok(());
        } else if self.has_tls() {
            "it has no TLS certificate, and this node has one (--tls-cert)".to_owned()
        } else {
            "it has a TLS certificate, and this node has none (--tls-cert)".to_owned()
        };
        Err(Failure::Mismatch(mismatch))
    }
}

/// All that makes one connection's proofs and keys useless on another.
struct Transcript<'a> {
    key: &'a Hmac,
    caller: Greeting,
    callee: Greeting,
    session: Option<SessionSecret>,
}

impl Transcript<'_> {
    fn mac(&self, purpose: Purpose) -> Hmac {
        let mac = self.key.clone().chain_update([purpose as u8]);
        mac.chain_update(self.caller.0).chain_update(self.callee.0).chain_update(self.session.unwrap_or_default())
    }

    fn derive(&self, purpose: Purpose) -> [u8; PROOF_BYTES] {
        self.mac(purpose).finalize().into_bytes().into()
    }

    fn proves(&self, purpose: Purpose, proof: [u8; PROOF_BYTES]) -> bool {
        self.mac(purpose).verify_slice(&proof).is_ok()
    }

    /// TLS protects its own records.
    fn seal(&self, purpose: Purpose) -> Seal {
        Seal::new(self.session.is_none().then(|| keyed(&self.derive(purpose))))
    }
}

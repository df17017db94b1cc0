//! Calls and byte streams between nodes.

use std::fmt::Debug;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use fulmar_types::Error;
use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for S {}

pub type Receiver = Arc<dyn Fn(Bytes) -> BoxFuture<'static, Bytes> + Send + Sync>;

pub trait Transport: Send + Sync + Debug {
    fn call(&self, address: &str, message: Bytes) -> BoxFuture<'static, Result<Bytes, CallError>>;

    /// Called once. Until then, calls to this node fail.
    fn listen(&self, receiver: Receiver);

    /// A connection of its own, which any runtime may use. What is written is sure to leave only after a flush. One
    /// that ends without a shutdown is an error to its reader, and one whose peer falls silent waits for ever.
    fn connect(&self, address: &str) -> BoxFuture<'static, io::Result<Box<dyn ByteStream>>>;

    /// The streams that other nodes open, until the transport closes. Only the first caller gets any.
    fn incoming(&self) -> mpsc::Receiver<Box<dyn ByteStream>>;

    fn close(&self);

    /// Threads that no statement runs on, if it has any. The node runs Raft there too.
    fn runtime(&self) -> Option<Handle> {
        None
    }
}

#[derive(Clone, Debug)]
pub enum CallError {
    /// Certainly not delivered.
    NotSent(Error),
    /// Perhaps delivered.
    Lost(Error),
    /// Trying again will not help.
    Refused(Error),
}

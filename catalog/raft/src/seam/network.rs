//! Calls between nodes.

use std::fmt::Debug;
use std::sync::Arc;

use bytes::Bytes;
use fulmar_types::Error;
use futures::future::BoxFuture;
use tokio::runtime::Handle;

pub type Receiver = Arc<dyn Fn(Bytes) -> BoxFuture<'static, Bytes> + Send + Sync>;

pub trait Transport: Send + Sync + Debug {
    fn call(&self, address: &str, message: Bytes) -> BoxFuture<'static, Result<Bytes, CallError>>;

    /// Called once. Until then, calls to this node fail.
    fn listen(&self, receiver: Receiver);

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

//! What no driver would send, or would let us see: the protocol message by message, the command line and HTTP.

mod cancel;
pub mod client;
mod command_line;
mod copy;
mod extended;
mod malformed;
mod password;
mod startup;
mod transactions;

use crate::server::Server;
use client::Client;

/// A server on an empty folder.
struct Fixture {
    server: Server,
    _data: tempfile::TempDir,
}

impl Fixture {
    fn start() -> Self {
        let data = tempfile::tempdir().unwrap();
        Self { server: Server::start(data.path()), _data: data }
    }

    fn connect(&self) -> Client {
        Client::connect(&self.server.address)
    }
}

//! The simple protocol: one message of any number of statements, answered in text.

use std::pin::pin;

use pgwire::messages::response::EmptyQueryResponse;
use pgwire::messages::simplequery::Query;

use super::{Connection, Stop};

impl Connection {
    pub(super) async fn query(&mut self, query: Query) -> Result<(), Stop> {
        let script = self.socket.attend(pin!(self.session.script(query.query))).await?;
        if script.is_empty() {
            self.socket.output.send(EmptyQueryResponse::new());
            return Ok(self.session.sync().await?);
        }
        for index in 0..script.len() {
            let mut portal = self.socket.attend(pin!(self.session.open(&script, index))).await?;
            let tag = self.run(&mut portal, usize::MAX, true).await?;
            drop(portal);
            if index + 1 == script.len() {
                // The last tag tells the client that all is done, so the commit comes first.
                self.session.sync().await?;
            }
            if let Some(tag) = tag {
                self.socket.output.command_complete(tag);
            }
            if self.socket.turn_is_over() {
                self.socket.give_way(&self.session).await?;
            }
        }
        Ok(())
    }
}

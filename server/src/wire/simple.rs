//! The simple protocol: one message of any number of statements, answered in text.

use std::pin::pin;

use bytes::BytesMut;
use fulmar_engine::{INLINE_BYTES, Portal};
use pgwire::messages::response::EmptyQueryResponse;
use pgwire::messages::simplequery::Query;

use super::frontend::only_string;
use super::{Connection, Stop};

impl Connection {
    pub(super) async fn query(&mut self, body: BytesMut) -> Result<(), Stop> {
        let long: Query;
        let sql = if body.len() <= INLINE_BYTES {
            only_string(&body)?
        } else {
            long = self.decode_long(body).await?;
            &long.query
        };
        let known = self.socket.attend(pin!(self.session.begin_query(sql))).await?;
        match known {
            Some(portal) => self.answer(portal, true).await,
            // Boxed, so that a lookup does not pay for the size of its future.
            None => Box::pin(self.script(sql.to_owned())).await,
        }
    }

    async fn script(&mut self, sql: String) -> Result<(), Stop> {
        let script = self.socket.attend(pin!(self.session.script(sql))).await?;
        if script.is_empty() {
            self.socket.output.send(EmptyQueryResponse::new());
            return Ok(self.session.sync().await?);
        }
        for index in 0..script.len() {
            let portal = self.socket.attend(pin!(self.session.open(&script, index))).await?;
            self.answer(portal, index + 1 == script.len()).await?;
            if self.socket.turn_is_over() {
                self.socket.give_way(&self.session).await?;
            }
        }
        Ok(())
    }

    async fn answer(&mut self, mut portal: Portal, is_last: bool) -> Result<(), Stop> {
        let tag = self.run(&mut portal, usize::MAX, true).await?;
        drop(portal);
        if is_last {
            // The last tag tells the client that all is done, so the commit comes first.
            self.session.sync().await?;
        }
        if let Some(tag) = tag {
            self.socket.output.command_complete(tag);
        }
        Ok(())
    }
}

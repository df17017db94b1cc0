//! Runs a portal and sends what it yields.

use std::pin::pin;

use fulmar_engine::{Portal, Response, Tag};
use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::EmptyQueryResponse;

use super::backend::RowEncoder;
use super::{Connection, Stop};

impl Connection {
    /// Returns the tag for the caller to send, unless the portal is empty or stopped at `max_rows`.
    pub(super) async fn run(
        &mut self,
        portal: &mut Portal,
        max_rows: usize,
        describe: bool,
    ) -> Result<Option<Tag>, Stop> {
        let response = self.socket.attend(pin!(self.session.execute(portal))).await?;
        self.send_notices();
        match response {
            Response::Empty => {
                self.socket.output.send(EmptyQueryResponse::new());
                Ok(None)
            }
            Response::Done(tag) => Ok(Some(tag)),
            Response::Rows => self.send_rows(portal, max_rows, describe).await.inspect(|_| self.send_notices()),
            Response::CopyIn(copy) => {
                let tag = Box::pin(self.copy_in(*copy)).await?;
                // Only a simple query describes its own result, and that commits before its last tag anyway.
                if !describe {
                    Box::pin(self.commit_if_sync_follows()).await?;
                }
                self.send_notices();
                Ok(Some(tag))
            }
            Response::CopyOut(copy) => Box::pin(self.copy_out(*copy)).await.map(Some),
        }
    }

    /// The next chunk is asked for only once the client has taken the last, which is all the back-pressure there is.
    async fn send_rows(&mut self, portal: &mut Portal, max_rows: usize, describe: bool) -> Result<Option<Tag>, Stop> {
        let (statement, formats, rows) = portal.results();
        let fields = statement.fields().unwrap_or_default();
        if describe {
            self.socket.output.row_description(fields, formats);
        }
        let mut sent = 0;
        while sent < max_rows {
            let Some(chunk) = self.socket.attend(pin!(self.session.fetch(rows, max_rows - sent))).await? else {
                return Ok(Some(statement.tag(sent as u64)));
            };
            // These rows may have set the time zone in which they are printed.
            self.session.read_mail()?;
            let encoder = RowEncoder::new(&chunk, fields, formats, self.session.style());
            for row in 0..chunk.rows() {
                self.socket.output.data_row(&encoder, row)?;
                if self.socket.output.is_full() {
                    self.socket.give_way(&self.session).await?;
                }
            }
            sent += chunk.rows();
        }
        self.socket.output.send(PortalSuspended::new());
        Ok(None)
    }
}

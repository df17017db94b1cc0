//! The COPY subprotocol, in both directions.

use std::mem;
use std::pin::pin;

use fulmar_engine::{CopyIn, CopyLayout, CopyOut, Tag};
use fulmar_types::{Error, SqlState};
use pgwire::messages::copy::{CopyDone, CopyFail, CopyInResponse, CopyOutResponse};

use super::frontend::{decode, tag, violation};
use super::{Connection, Stop};

/// How much of a long CopyData is taken in one turn.
const COPY_PIECE_BYTES: usize = 1 << 20;

/// The overall format, the number of columns and the format of each.
fn announce(layout: CopyLayout) -> (i8, i16, Vec<i16>) {
    (layout.format as i8, layout.columns as i16, vec![layout.format as i16; layout.columns])
}

impl Connection {
    pub(super) async fn copy_in(&mut self, mut copy: CopyIn) -> Result<Tag, Stop> {
        let (format, columns, formats) = announce(copy.layout());
        self.socket.output.send(CopyInResponse::new(format, columns, formats));
        self.socket.flush_soon();
        loop {
            let Some(frame) = self.socket.buffered_frame()? else {
                tokio::select! {
                    biased;
                    reason = self.session.interrupted() => return Err(reason.into()),
                    received = self.socket.receive() => received?,
                }
                continue;
            };
            match frame.kind {
                tag::COPY_DATA => {
                    for (index, piece) in frame.body.chunks(COPY_PIECE_BYTES).enumerate() {
                        if index > 0 {
                            self.socket.give_way(&self.session).await?;
                        }
                        self.session.copy_data(&mut copy, piece).await?;
                    }
                }
                tag::COPY_DONE => return self.socket.attend(pin!(self.session.copy_done(copy))).await,
                tag::COPY_FAIL => {
                    let message = format!("COPY from stdin failed: {}", decode::<CopyFail>(frame.body)?.message);
                    return Err(Error::new(SqlState::QueryCanceled, message).into());
                }
                // A client sends these behind Execute before it knows that the statement is a COPY.
                tag::FLUSH | tag::SYNC => {}
                kind => {
                    let message = format!("unexpected message type 0x{kind:02X} during COPY from stdin");
                    return Err(Stop::Fatal(violation(message)));
                }
            }
        }
    }

    /// A load may learn only at its commit that another has taken one of its keys. Drivers take a COPY's tag for
    /// success and read no further, so the Sync that follows commits before the tag is sent. No client can be waiting
    /// for the tag yet, since it has sent neither Sync nor Flush.
    pub(super) async fn commit_if_sync_follows(&mut self) -> Result<(), Stop> {
        while self.socket.next_kind().is_none() {
            tokio::select! {
                biased;
                reason = self.session.interrupted() => return Err(reason.into()),
                received = self.socket.receive() => received?,
            }
        }
        if self.socket.next_kind() == Some(tag::SYNC) {
            self.session.sync().await?;
        }
        Ok(())
    }

    pub(super) async fn copy_out(&mut self, mut copy: CopyOut) -> Result<Tag, Stop> {
        let layout = copy.layout;
        let (format, columns, formats) = announce(layout);
        self.socket.output.send(CopyOutResponse::new(format, columns, formats));

        // A line of column names is a message of its own. The binary header goes with whatever follows it.
        let mut header = Vec::new();
        copy.writer.header(&mut header)?;
        if layout.is_text() && !header.is_empty() {
            self.send_copy_bytes(&mem::take(&mut header))?;
        }
        let mut sent = 0;
        while let Some(chunk) = self.socket.attend(pin!(self.session.fetch(&mut copy.rows, usize::MAX))).await? {
            let batch = chunk.into_batch(&copy.types)?;
            let mut rows = copy.writer.rows(&batch);
            for row in 0..batch.num_rows() {
                self.socket.output.copy_data(|out| {
                    out.append(&mut header);
                    rows.write(row, out)
                })?;
                if self.socket.output.is_full() {
                    self.socket.give_way(&self.session).await?;
                }
            }
            sent += batch.num_rows() as u64;
        }
        let mut ending = header;
        copy.writer.trailer(&mut ending);
        if !ending.is_empty() {
            self.send_copy_bytes(&ending)?;
        }
        self.socket.output.send(CopyDone::new());
        Ok(Tag::counting("COPY", sent))
    }

    fn send_copy_bytes(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.socket.output.copy_data(|out| {
            out.extend_from_slice(bytes);
            Ok(())
        })
    }
}

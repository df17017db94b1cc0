//! Answers prepared lookups straight from the input, with no frames and no portals.
//!
//! It takes a Bind, perhaps a Describe, and an Execute of all rows, if the next message would end their unnamed portal
//! anyway. Anything else, a bad parameter included, it leaves in the input for the usual way.

use std::ops::Range;
use std::pin::pin;

use fulmar_engine::{Burst, Tag};
use pgwire::messages::extendedquery::BindComplete;

use super::backend::RowEncoder;
use super::bind::Bind;
use super::frontend::tag;
use super::{Connection, Stop};

/// A longer Bind is likely a write's, and is not read twice.
const MAX_BIND_BYTES: usize = 4096;
/// Of the unnamed portal.
const DESCRIBE: &[u8] = b"D\0\0\0\x06P\0";
const EXECUTE: &[u8] = b"E\0\0\0\x09\0\0\0\0\0";

/// The messages of one lookup.
struct Asked<'a> {
    bind: Bind<'a>,
    describes: bool,
    bytes: usize,
}

impl<'a> Asked<'a> {
    fn at_start_of(input: &'a [u8]) -> Option<Self> {
        let &[tag::BIND, a, b, c, d, 0, ..] = input else { return None };
        let end = Some(1 + u32::from_be_bytes([a, b, c, d]) as usize).filter(|&end| end <= MAX_BIND_BYTES)?;
        let (body, rest) = (input.get(5..end)?, &input[end..]);
        let described = rest.strip_prefix(DESCRIBE);
        let rest @ ([tag::SYNC, ..] | [tag::BIND, _, _, _, _, 0, ..]) =
            described.unwrap_or(rest).strip_prefix(EXECUTE)?
        else {
            return None;
        };
        Some(Self { bind: Bind::decode(body).ok()?, describes: described.is_some(), bytes: input.len() - rest.len() })
    }
}

impl Connection {
    /// Gives whether it answered any.
    pub(super) async fn answer_burst(&mut self) -> Result<bool, Stop> {
        let Some(first) = Asked::at_start_of(self.socket.unread()) else { return Ok(false) };
        self.session.begin_message(self.socket.receipts);
        let Some(mut burst) = self.session.begin_burst(first.bind.statement)? else { return Ok(false) };
        // What arrives while a lookup waits for its blocks may need a later view.
        let arrived = self.socket.unread().len();
        let (mut last, mut answered) = (0, 0);
        while let Some(bytes) = self.answer_lookup(&mut burst, answered..arrived).await? {
            (last, answered) = (answered, answered + bytes);
            self.session.restart_timer();
            if self.socket.turn_is_over() {
                break;
            }
        }
        if let Some(last) = Asked::at_start_of(&self.socket.unread()[last..]).filter(|_| answered > 0) {
            self.session.end_burst(last.bind.statement);
            self.socket.skip(answered);
        }
        Ok(answered > 0)
    }

    /// Gives the length of the messages that it answered, at the start of this range of the input.
    async fn answer_lookup(&mut self, burst: &mut Burst, input: Range<usize>) -> Result<Option<usize>, Stop> {
        let (socket, session) = (&mut self.socket, &self.session);
        let Some(Asked { bind, describes, bytes }) = Asked::at_start_of(&socket.unread()[input]) else {
            return Ok(None);
        };
        let Some(quick) = session.quick_lookup(bind.statement, burst) else { return Ok(None) };
        let (types, fields) = (quick.statement.parameters(), quick.statement.fields().unwrap_or_default());
        let (Ok(formats), Ok(())) =
            (bind.result_formats(fields.len()), bind.read_values(types, session.style(), &mut burst.parameters))
        else {
            return Ok(None);
        };
        let Some(found) = socket.attend(pin!(session.run_in_burst(quick, burst))).await.transpose() else {
            return Ok(None);
        };
        socket.output.send(BindComplete::new());
        if describes {
            socket.output.row_description(fields, &formats);
        }
        let rows = found?;
        let encoder = RowEncoder::new(&rows, fields, &formats, session.style());
        (0..rows.rows()).try_for_each(|row| socket.output.data_row(&encoder, row))?;
        socket.output.command_complete(Tag::counting("SELECT", rows.rows() as u64));
        Ok(Some(bytes))
    }
}

//! PostgreSQL's COPY formats, with its strict rules: nothing is guessed, and by default the first fault ends the load.

mod binary;
mod encoding;
mod fields;
mod lines;
mod marks;
pub(crate) mod options;
pub(crate) mod read;
mod skipped;
pub(crate) mod split;
#[cfg(test)]
mod tests;
pub(crate) mod write;

use fulmar_types::{Error, SqlState};

fn bad_format(message: impl Into<String>) -> Error {
    Error::new(SqlState::BadCopyFileFormat, message.into())
}

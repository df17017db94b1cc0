//! Turns files' bytes into batches and back: COPY's text, CSV and binary formats.
//!
//! Reading has two stages, so that it can use every core in bounded memory. A [`Splitter`] cuts the stream into
//! [`Chunk`]s of whole records, and one shared [`CopyReader`] parses them, in any order and on any thread.
//! A [`CopyWriter`] goes the other way.

mod copy;

pub use copy::options::{CopyColumn, CopyFormat, CopyOptions, Direction, OptionValue};
pub use copy::read::CopyReader;
pub use copy::split::{Chunk, MAX_RECORD_BYTES, Splitter};
pub use copy::write::{CopyWriter, RowWriter};

//! Turns a statement's rows into fresh rows or files.

mod arrivals;
mod claim;
mod encode;
mod key_source;
mod maker;
mod order;
mod origin;
mod postings;
mod sieve;
mod sink;
mod spans;
mod spill;
mod unique;
mod violation;
mod writer;

pub(crate) use claim::key_of;
pub(crate) use encode::{Encoded, encode, partition_end};
pub(crate) use maker::Maker;
pub(crate) use order::{Order, placement_keys};
pub(crate) use origin::{Form, Origin, Repeat};
pub(crate) use postings::{invert, value_tablets};
pub(crate) use sink::{Chunk, FileSink};
pub(crate) use unique::KeyCheck;
pub(crate) use violation::Reporter;
pub use violation::{check_row, failing_row};
pub use writer::TableWriter;

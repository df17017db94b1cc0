//! Turns a statement's rows into fresh rows or files.

mod arrivals;
mod encode;
mod order;
mod sieve;
mod sink;
mod unique;
mod violation;
mod writer;

pub(crate) use encode::partition_end;
pub(crate) use order::placement_keys;
pub(crate) use sink::{FileSink, Origin};
pub(crate) use unique::KeyCheck;
pub(crate) use violation::Reporter;
pub use violation::check_not_null;
pub use writer::TableWriter;

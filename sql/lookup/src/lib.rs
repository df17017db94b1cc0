//! Answers a query that names a few rows by key, on the caller's own task and without the executor.
//!
//! [`recognize`] turns a plan into a [`Lookup`] once, and [`Lookup::run`] serves each set of parameters. A lookup is
//! only a shortcut. It declines, having sent nothing, if it meets too many rows or an expression that fails, and the
//! general path then gives the answer or the error.
//!
//! | module | job |
//! | --- | --- |
//! | `lookup` | what a lookup is made of |
//! | `recognize`, `key` | from a plan to a lookup; from its conditions to a key |
//! | `run`, `keys`, `rows`, `fold` | seeking each key; the work on the rows found; their groups and aggregates |
//! | `remote` | seeking through data servers |
//! | `absorb` | which lookups need no merging of an aggregate table's facts |
//! | `explain` | its lines in EXPLAIN |

mod absorb;
mod explain;
mod fold;
mod key;
mod keys;
mod lookup;
mod recognize;
mod remote;
mod rows;
mod run;
#[cfg(test)]
mod tests;

pub use lookup::Lookup;
pub use recognize::recognize;

//! `json`, `jsonb` and `jsonpath`.
//!
//! | module | job |
//! | --- | --- |
//! | `reader` | JSON text as a stream of events, with PostgreSQL's errors |
//! | `raw` | the parts of a `json` value, as they were written |
//! | `node`, `builder` | reading and writing the binary form |
//! | `jsonb` | an owned binary value, with SQL's order, hash and key |
//! | `print` | the binary form as text |
//! | [`path`] | the syntax of `jsonpath` |

mod builder;
mod jsonb;
mod node;
pub mod path;
mod print;
mod raw;
mod reader;
#[cfg(test)]
mod tests;

pub use builder::Builder;
pub use jsonb::Jsonb;
pub use node::{Items, Json, Kind, Members, Node, Token, key_order};
pub use print::{Layout, write_string};
pub use raw::Raw;
pub use reader::{check_json, has_unique_keys};

use crate::{Error, SqlState};

/// Arrays and objects within each other.
pub const MAX_DEPTH: usize = 1000;
/// Of the binary form.
pub const MAX_BYTES: usize = (1 << 28) - 1;

#[cold]
fn too_deep() -> Error {
    Error::new(SqlState::StatementTooComplex, format!("JSON is nested more than {MAX_DEPTH} levels deep"))
}

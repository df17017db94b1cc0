//! Sessions: what happens between a statement's text and its rows, whatever protocol carries them.
//!
//! | module | job |
//! | --- | --- |
//! | `engine` | what all sessions share, and the list of them |
//! | `data_node` | in place of all this, on a node whose only role is `data` |
//! | `sign_in` | who may connect, and what they must prove |
//! | `session` | one client's prepared statements, portals and transaction |
//! | `backend` | a session as other threads reach it: its activity, its functions' effects, advisory locks |
//! | `settings` | SET and SHOW |
//! | `plan`, `plan_cache` | a bound statement, and its reuse until the schema changes |
//! | `statement` | runs each kind of statement |
//! | `sequences` | the counters behind `nextval`, the marks that make them durable, and a cluster's blocks |
//! | `portal`, `rows` | a statement with its parameters, and the rows that it has yet to give |
//! | `cursor`, `spool` | a place in a result, and the rows that are kept for it |
//! | `block` | rows on their way through a write |
//! | `interrupt`, `workers` | stopping a statement, and the threads for its slow parts |
//!
//! A session's futures run on a thread that other sessions share, so each does little between waits. A lookup or a
//! cheap constant never waits at all; everything else is handed to the workers or the executor. Any future may be
//! dropped, after which the caller must call [`Session::fail`] or drop the session.

mod backend;
mod block;
mod cursor;
mod data_node;
mod engine;
mod interrupt;
mod plan;
mod plan_cache;
mod portal;
mod rows;
mod sequences;
mod session;
mod settings;
mod sign_in;
mod spool;
mod statement;
mod sweeper;
mod workers;

pub use data_node::DataNode;
pub use engine::{Engine, Login, MAX_SESSIONS};
pub use plan::Field;
pub use portal::{Format, Formats, Portal, Prepared};
pub use rows::{Chunk, Rows};
pub use session::{Burst, Notice, Script, Session, Severity, Status};
pub use sign_in::Proof;
pub use statement::{CopyIn, CopyLayout, CopyOut, Response, Tag};
pub use workers::{INLINE_BYTES, STACK_BYTES, panic_error};

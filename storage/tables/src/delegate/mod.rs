//! Hands the heavy part of loads and upkeep to data servers. `docs/data-servers.md` describes it.
//!
//! The asker still decides, checks and proposes. It holds a job's inputs, names each of its files under its own lease,
//! and gives no name to two attempts. So to apply and to the collector the files are the asker's own, and a server that
//! writes late can only leave a file that nobody names.
//!
//! | module | job |
//! | --- | --- |
//! | `choice` | which node gets a job, and which one after it fails |
//! | `hire` | the asker's side of one attempt |
//! | `message`, `parcel` | what the two sides say, and rows on their way |
//! | `desk`, `job` | the server's side: its queues, and the state of one job |
//! | `hand` | doing a task |
//! | `output` | counts of the work that was done on this node |

mod choice;
mod desk;
mod hand;
mod hire;
mod job;
mod message;
mod output;
mod parcel;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use fulmar_state::Table;

pub(crate) use self::choice::Agency;
use self::choice::Shift;
pub(crate) use self::desk::serve;
pub(crate) use self::hand::Hand;
pub(crate) use self::message::{Weight, Work};
pub(crate) use self::output::Output;
pub use self::output::WorkDone;
use self::parcel::Batch;
use crate::files::StoredFile;
use crate::write::Repeat;

/// Work that another node could do.
pub(crate) struct Offer<'a> {
    pub table: &'a Arc<Table>,
    pub work: Work,
    pub weight: Weight,
    pub rows: &'a [Batch],
}

pub(crate) enum Placed {
    Done(Done),
    /// The asker is to do it, and to keep the shift meanwhile.
    Here(Option<Shift>),
}

/// A [`message::Product`] whose files the asker holds.
pub(crate) struct Done {
    pub files: Vec<StoredFile>,
    pub rows_taken: u64,
    pub order: Option<Vec<u32>>,
    pub repeat: Option<Repeat>,
}

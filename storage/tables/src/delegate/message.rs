//! What an asker and a data server say to each other about one job. Any call may be repeated, and any answer lost.

use std::sync::Arc;
use std::time::Duration;

use fulmar_state::{DataFile, FileId, Table};
use fulmar_types::Result;
use serde::{Deserialize, Serialize};

use super::parcel::Parcel;
use crate::compact::PieceOrder;
use crate::write::{Form, Repeat};

/// How long a server holds a call before it answers that nothing has changed.
pub(super) const HOLD_FOR: Duration = Duration::from_millis(500);
/// Each side gives a job up when it has not heard from the other for this long.
pub(super) const ABANDONED_AFTER: Duration = Duration::from_secs(5);

/// A server gives none twice, even across restarts. So a call that arrives late cannot start a job again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Ticket {
    pub process: u64,
    pub number: u64,
}

/// What a job takes of its server.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Weight {
    /// Of its inputs, in memory at once.
    pub bytes: u64,
    /// Whether it is long, and gives way to queries.
    pub is_background: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Call {
    Offer(Weight),
    About(Ticket, Step),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    /// The `place`-th parcel of the job's rows.
    Deliver {
        place: usize,
        parcel: Parcel,
    },
    Begin {
        task: Task,
        names: Vec<FileId>,
    },
    /// With all the names that the job's files may have so far, in the order in which they are to be taken.
    Ask {
        names: Vec<FileId>,
    },
    Leave {
        keeps_files: bool,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Status {
    Queued,
    /// There is room for its rows, and it may begin.
    Admitted,
    Working {
        names_wanted: usize,
    },
    Done(Result<Product>),
    Unknown,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    pub table: Arc<Table>,
    /// The asker's, since its policy tells full files from small ones by them.
    pub file_rows: usize,
    pub file_bytes: usize,
    pub work: Work,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Work {
    /// Makes one file of the rows that were delivered.
    Encode {
        form: Form,
        first_row: u64,
        reports_order: bool,
    },
    Merge(PieceOrder),
    /// Checks every byte.
    Verify(Vec<Arc<DataFile>>),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Product {
    /// Durable, and in the order of their rows.
    pub files: Vec<Arc<DataFile>>,
    /// The live rows that a merge read.
    pub rows_taken: u64,
    /// The row of a chunk at each place of its file, if that was asked for and they came in another order.
    pub order: Option<Vec<u32>>,
    /// Why there are no files. Only the asker can word the error.
    pub repeat: Option<Repeat>,
}

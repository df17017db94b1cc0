//! Reading a table at one version.

mod attached;
mod fields;
mod file_rows;
mod find;
mod forest;
mod fresh;
mod hit;
mod laid;
mod layout;
mod past;
mod prefetch;
mod reach;
mod scan;
mod seek;
mod seek_apart;
mod seek_blocks;
mod statistics;
mod view;

pub use attached::Attached;
pub use fields::Field;
pub(crate) use file_rows::{FileRows, RowBatch};
pub(crate) use forest::Forest;
pub(crate) use fresh::{FreshBatch, batch_of};
pub use hit::{Hit, LiveRows};
pub(crate) use laid::{Laid, LaidFiles};
pub(crate) use layout::{Layout, NO_ROWS, Part, runs_of};
pub(crate) use past::PastViews;
pub use prefetch::Prefetch;
pub(crate) use reach::Reach;
pub use scan::{ScanParts, TabletScan};
pub(crate) use seek::{Search, Visit};
pub use seek::{Seek, SeekKey};
pub use statistics::TableStatistics;
pub use view::View;
pub(crate) use view::table_gone;

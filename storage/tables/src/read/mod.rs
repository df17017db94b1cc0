//! Reading a table at one version.

mod fresh;
mod layout;
mod scan;
mod seek;
mod statistics;
mod view;

pub(crate) use layout::{Layout, Part, runs_of};
pub use scan::{ScanParts, TabletScan};
pub use seek::{Hit, Seek, SeekKey};
pub use statistics::TableStatistics;
pub use view::View;
pub(crate) use view::table_gone;

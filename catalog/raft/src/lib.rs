//! Makes the catalog durable: an openraft group whose log is the write-ahead log.
//!
//! A proposal goes from [`Node`] through openraft to `log`, whose thread syncs it together with whatever else is
//! waiting, and then to `state_machine`, which applies it and publishes the new catalog. `snapshot` stores the
//! catalog so that the log can be purged. `offline` reads both without a server. `docs/log.md` has the formats and
//! the recovery rules.

mod envelope;
mod folder;
mod log;
mod network;
mod node;
mod offline;
mod seam;
mod snapshot;
mod state_machine;
mod type_config;

pub use folder::{file_error, require_space};
pub use node::{Node, Tuning};
pub use offline::StoppedLog;
pub use seam::clock::{Clock, ManualClock, SystemClock};
pub use seam::disk::{Disk, DiskFile, FolderLock, RealDisk, ScratchFile};
pub use seam::host::{Scheduler, blocking, cores, simulate};
pub use seam::simulated_disk::{Fault, SimulatedDisk};
pub use state_machine::LogSize;

#[cfg(test)]
mod tests;

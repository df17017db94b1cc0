//! Makes the catalog durable: an openraft group whose log is the write-ahead log.
//!
//! A proposal goes from [`Node`] through openraft to `log`, whose thread syncs it together with whatever else is
//! waiting, and then to `state_machine`, which applies it and publishes the new catalog. `snapshot` stores the
//! catalog so that the log can be purged. `offline` reads both without a server. `docs/log.md` has the formats and
//! the recovery rules. `cluster` adds all that a node with peers needs, and `docs/replication.md` says why it is safe.
//! `mirror` keeps the older catalog that a node of a second site serves, and `promote` makes a cluster of that.

mod cluster;
mod envelope;
mod folder;
mod group;
mod identity;
mod image;
mod log;
mod mirror;
mod node;
mod offline;
mod promote;
mod proposal;
mod salvage;
mod seam;
mod snapshot;
mod state_machine;
mod tcp;
mod tuning;
mod type_config;

pub use cluster::{Fenced, Handler, Introduction, Leadership, Messenger, NodeStatus, Outpost, Service};
pub use folder::{file_error, require_space};
pub use identity::{Peering, Setup};
pub use mirror::Stage;
pub use node::Node;
pub use offline::StoppedLog;
pub use promote::{Allegiance, promote};
pub use salvage::{Salvaged, salvage};
pub use seam::clock::{Clock, ManualClock, SystemClock};
pub use seam::disk::{Disk, DiskFile, FolderLock, RealDisk, ScratchFile};
pub use seam::host::{Scheduler, blocking, cores, is_simulated, salt, simulate, simulate_seed};
pub use seam::network::{ByteStream, CallError, Receiver, Transport};
pub use seam::simulated_disk::{Fault, SimulatedDisk};
pub use seam::simulated_network::{SimulatedNetwork, Traffic, Weather};
pub use state_machine::LogSize;
pub use tcp::{TcpTransport, Tls};
pub use tuning::{Timing, Tuning};

#[cfg(test)]
mod tests;

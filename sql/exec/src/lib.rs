//! Runs a typed plan.
//!
//! [`lower`] turns the planner's nodes into an `ExecutionPlan`, for which DataFusion supplies limits and the gathering
//! of partitions. The scan and the [`step`]s run fused in a [`pipeline`], where dictionaries and narrow decimals pass
//! undecoded and every expression goes through `fulmar-functions`. Steps share one [`memory`] and [`spill`] past it, and
//! heavy queries wait for [`admission`]. In a cluster, parts of a plan run as [`stages`] on data servers.

mod admission;
mod chunk;
mod errors;
mod executor;
mod explain;
mod lower;
mod memory;
mod pipeline;
mod run;
mod scan;
mod shared;
mod spill;
mod stages;
mod step;

pub use executor::{Batches, Execution, Executor};
pub use explain::PlanStep;
pub use fulmar_planner::Reuse;

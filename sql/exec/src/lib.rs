//! Runs a typed plan on DataFusion's physical operators.
//!
//! [`lower`] turns the planner's nodes into an `ExecutionPlan`. DataFusion supplies exchanges, sorts and
//! limits. Between them, Fulmar's own scan and [`step`]s run fused in a [`pipeline`], where dictionaries and narrow
//! decimals pass undecoded and every expression goes through `fulmar-functions`.

mod chunk;
mod errors;
mod executor;
mod explain;
mod lower;
mod pipeline;
mod run;
mod scan;
mod shared;
mod spill;
mod step;

pub use executor::{Batches, Execution, Executor};
pub use explain::PlanStep;
pub use fulmar_planner::Reuse;

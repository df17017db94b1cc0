//! Carries our errors through DataFusion, and gives its own a SQLSTATE.

use datafusion_common::DataFusionError;
use fulmar_types::{Error, SqlState};

pub fn to_datafusion(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub fn from_datafusion(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(cause) if let Some(ours) = cause.downcast_ref::<Error>() => ours.clone(),
        DataFusionError::ResourcesExhausted(_) => Error::new(SqlState::OutOfMemory, "out of memory")
            .detail("The running queries need more memory than this server has.")
            .hint("Queries get half of --memory, which by default is three quarters of the machine's memory."),
        other => Error::internal(other),
    }
}

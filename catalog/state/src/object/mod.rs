//! What the catalog holds.

pub mod batch;
pub mod file;
pub mod fresh;
pub mod row_set;
pub mod sequence;
pub mod table;

//! What the catalog holds.

pub mod file;
pub mod fresh;
pub mod table;

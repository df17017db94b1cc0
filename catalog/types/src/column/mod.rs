//! Columns of values as Arrow arrays.
//!
//! Each type has one *canonical* array, which [`Type::arrow`](crate::Type::arrow) names. Inside a query an array may
//! also be *loose*, to put off work that may prove needless: any numeric may be a `Decimal64` or `Decimal128` of the
//! scale that all its values print with, and any string may be a dictionary with `UInt32` keys.

mod builder;
mod loose;
mod nested;
pub(crate) mod reader;
#[cfg(test)]
mod tests;
pub(crate) mod views;
mod writer;

pub use builder::{ColumnBuilder, array_of};
pub use loose::{canonical, fixed_decimals};
pub use nested::decode_nested;
pub use reader::value_at;
pub use writer::ColumnWriter;

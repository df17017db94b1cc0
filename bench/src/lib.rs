//! TPC-H for the benchmarks and the tests: its tables, their rows as CSV, its queries and their reference answers.
//! Also the seek benchmark, which needs no server.

mod data;
mod query;
mod schema;
mod seek;

pub use data::Generator;
pub use query::Query;
pub use schema::Table;
pub use seek::{Seeks, time_seeks};

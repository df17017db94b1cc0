//! TPC-H for the benchmarks and the tests: its tables, their rows as CSV, its queries and their reference answers.

mod data;
mod query;
mod schema;

pub use data::Generator;
pub use query::Query;
pub use schema::Table;

//! TPC-H for the benchmarks and the tests: its tables, their rows as CSV, its queries and their reference answers.
//! Also the seek benchmark and the simulation of scale, which need no server.

mod data;
mod query;
mod scale;
mod schema;
mod seek;

pub use data::Generator;
pub use query::Query;
pub use scale::{Shape, simulate};
pub use schema::Table;
pub use seek::{Seeks, time_seeks};

//! Tests that drive the real `fulmar` binary over the wire. They need nothing but Rust; those that need other
//! people's programs are in `clients/`, and `.ci/run` runs them.
//!
//! | module | job |
//! | --- | --- |
//! | `server` | starts, stops and kills servers |
//! | `answer` | a statement's answer as comparable text |
//! | `sql` | golden SQL files, recorded from PostgreSQL |
//! | `tpch` | the 22 TPC-H queries, recorded from PostgreSQL |
//! | `lookup` | key lookups against the general path |
//! | `scan` | what scans skip, and how joins are planned |
//! | `faults` | kills, damaged files and bad input |
//! | `wire` | the raw protocol, the command line and HTTP |

mod answer;
mod faults;
mod lookup;
mod scan;
mod server;
mod sql;
mod tpch;
mod wire;

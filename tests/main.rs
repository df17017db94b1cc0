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
//! | `optimizations` | each optimisation of scans against the plan without it, and queries under a memory limit |
//! | `isolation` | two connections at the same rows |
//! | `writes` | the errors, order and paths of writes, and many writers at once |
//! | `versions` | old versions, snapshots and batch ids |
//! | `system` | sketches, and the system tables |
//! | `aggregate` | aggregate tables against a plain table of their facts |
//! | `schema` | what ALTER TABLE rewrites, beside writers and across restarts; sequences across crashes |
//! | `serving` | tables that are kept in memory |
//! | `namespaces` | databases, the life of temporary tables, and what depends on what |
//! | `driver` | what tokio-postgres itself asks of a server |
//! | `security` | signing in, revoked grants, server files and secrets |
//! | `faults` | kills, damaged files and bad input |
//! | `cluster` | several nodes: membership, refusals, and what holds across roots |
//! | `wire` | the raw protocol, the command line and HTTP |

mod aggregate;
mod answer;
mod cluster;
mod distributed;
mod driver;
mod faults;
mod isolation;
mod lookup;
mod namespaces;
mod optimizations;
mod scan;
mod scan_to_seek;
mod schema;
mod security;
mod server;
mod serving;
mod sql;
mod system;
mod tpch;
mod versions;
mod wire;
mod writes;

//! The `fulmar` program.
//!
//! | module | job |
//! | --- | --- |
//! | `cli` | the commands |
//! | `config` | flags, variables and the TOML file, merged |
//! | `node` | a running server: its threads, listeners and shutdown |
//! | `wire` | PostgreSQL's protocol, as calls on an engine session |
//! | `http` | health routes |
//! | `demo` | sample tables |

mod cli;
mod config;
mod demo;
mod http;
mod node;
mod wire;

pub use cli::run;

/// Why a command cannot go on, as one line for the person who ran it.
type Failure = Box<dyn std::error::Error + Send + Sync>;

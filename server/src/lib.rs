//! The `fulmar` program.
//!
//! | module | job |
//! | --- | --- |
//! | `cli` | the commands |
//! | `config` | flags, variables and the TOML file, merged |
//! | `node` | a running server: its threads, listeners and shutdown |
//! | `cluster` | its port to the other nodes |
//! | `wire` | PostgreSQL's protocol, as calls on an engine session |
//! | `http` | health routes |
//! | `demo` | sample tables |

mod cli;
mod cluster;
mod config;
mod demo;
mod http;
mod node;
mod sql_port;
mod wire;

pub use cli::run;

/// Why a command cannot go on, as one line for the person who ran it.
type Failure = Box<dyn std::error::Error + Send + Sync>;

/// An error with its detail and hint, on one line.
fn in_full(error: &fulmar_types::Error) -> String {
    let fields = error.fields();
    let sentences: Vec<_> = [&fields.detail, &fields.hint].into_iter().flatten().map(String::as_str).collect();
    if sentences.is_empty() { fields.message.clone() } else { format!("{}. {}", fields.message, sentences.join(" ")) }
}

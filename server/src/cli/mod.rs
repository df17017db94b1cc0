//! The command line.

mod check;
mod inspect;
mod serve;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::config::ServeArgs;

/// An analytical database that speaks PostgreSQL's protocol.
#[derive(Parser)]
#[command(name = "fulmar", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a server
    Serve(ServeArgs),
    /// Verify a stopped server's data folder; exit 0 only if it is sound
    Check {
        /// The data folder
        #[arg(long, env = "FULMAR_DATA", value_name = "DIR")]
        data: PathBuf,
    },
    /// Show an Artus file's encodings, sizes and indexes
    Inspect {
        /// A file under the data folder
        file: PathBuf,
    },
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let command = Cli::parse().command;
    // openraft narrates its elections, and repeats the storage errors that we report ourselves.
    let levels = Targets::new().with_default(Level::INFO).with_target("openraft", LevelFilter::OFF);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    tracing_subscriber::registry().with(lines.log_internal_errors(false)).with(levels).init();

    let outcome = match command {
        Command::Serve(args) => serve::run(args),
        Command::Check { data } => check::run(&data),
        Command::Inspect { file } => inspect::run(&file),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("fulmar: {failure}");
            ExitCode::FAILURE
        }
    }
}

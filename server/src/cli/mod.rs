//! The command line.

mod check;
mod compare_sites;
mod inspect;
mod local_cluster;
mod move_store;
mod promote;
mod salvage;
mod serve;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::config::ServeArgs;
use local_cluster::LocalClusterArgs;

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
    Serve(Box<ServeArgs>),
    /// Run a cluster of several nodes on this machine
    LocalCluster(LocalClusterArgs),
    /// Verify a stopped server's data folder; exit 0 only if it is sound
    Check {
        /// The data folder
        #[arg(long, env = "FULMAR_DATA", value_name = "DIR")]
        data: PathBuf,
        /// The folder or s3:// URL of its files [default: under the data folder]
        #[arg(long, env = "FULMAR_STORE", value_name = "URL")]
        store: Option<String>,
    },
    /// Copy a stopped server's files to another store, verify them, and retire the old store
    MoveStore {
        /// The data folder
        #[arg(long, env = "FULMAR_DATA", value_name = "DIR")]
        data: PathBuf,
        /// Where the files are now [default: under the data folder]
        #[arg(long, env = "FULMAR_STORE", value_name = "URL")]
        store: Option<String>,
        /// The folder or s3:// URL to move them to
        #[arg(long, value_name = "URL")]
        to: String,
    },
    /// Make a stopped node the only one, when its cluster has lost its majority for good
    Salvage {
        /// The data folder of the surviving node that has the latest version
        #[arg(long, env = "FULMAR_DATA", value_name = "DIR")]
        data: PathBuf,
        /// Confirm that no other node of the cluster will run again
        #[arg(long)]
        others_are_gone: bool,
    },
    /// Compare two sites' contents at one version; exit 0 only if they are equal
    CompareSites {
        /// A superuser's PostgreSQL URL of a root in one site
        #[arg(long, value_name = "URL")]
        url: String,
        /// The same for the other site
        #[arg(long, value_name = "URL")]
        other: String,
        /// [default: the latest that both have]
        #[arg(long, value_name = "VERSION", value_parser = clap::value_parser!(i64).range(0..))]
        as_of: Option<i64>,
    },
    /// Make a second site take the commits, on one of its nodes that is stopped, and with that node's flags
    Promote {
        /// Go on even if the first site cannot be reached or copied, and lose what only it has
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        node: Box<ServeArgs>,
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
    // foyer narrates its recovery, and warns of each damaged entry, which is only a miss.
    let levels = levels.with_target("foyer", Level::ERROR);
    // The S3 client narrates each retry, and the last failure is reported anyway.
    let levels = levels.with_target("object_store", Level::WARN);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    tracing_subscriber::registry().with(lines.log_internal_errors(false)).with(levels).init();

    let outcome = match command {
        Command::Serve(args) => serve::run(*args),
        Command::LocalCluster(args) => local_cluster::run(args),
        Command::Check { data, store } => check::run(&data, store.as_deref()),
        Command::MoveStore { data, store, to } => move_store::run(&data, store.as_deref(), &to),
        Command::Salvage { data, others_are_gone } => salvage::run(&data, others_are_gone),
        Command::CompareSites { url, other, as_of } => compare_sites::run(&url, &other, as_of),
        Command::Promote { force, node } => promote::run(*node, force),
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

/// Catches SIGTERM and SIGINT from now on, so that one which comes early waits for a clean stop.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

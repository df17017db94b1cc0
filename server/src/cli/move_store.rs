//! `fulmar move-store`: moves a stopped server's files to another store.

use std::io::{self, Write};
use std::path::Path;

use fulmar_tables::{MoveReport, StoreLocation, move_store};

use super::check::{counted, locate, run_offline};
use crate::Failure;

pub fn run(data: &Path, from: Option<&str>, to: &str) -> Result<(), Failure> {
    let MoveReport { from, to, files, copied, copied_bytes } =
        run_offline(async { move_store(data, &locate(from)?, &StoreLocation::parse(to)?).await })?;
    let mut out = io::stdout().lock();
    writeln!(out, "{to} holds {}: copied and verified {copied}, of {copied_bytes} bytes", counted(files, "file"))?;
    Ok(writeln!(out, "Start every node with --store {to}. The .artus files in {from} can then be deleted.")?)
}

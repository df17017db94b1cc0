//! `fulmar inspect`: verifies an Artus file and prints what it holds.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use crate::Failure;

pub fn run(file: &Path) -> Result<(), Failure> {
    let bytes = fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    let report = fulmar_artus::inspect(bytes.into()).map_err(|error| format!("{}: {error}", file.display()))?;
    match writeln!(io::stdout(), "{}", report.to_string().trim_end()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

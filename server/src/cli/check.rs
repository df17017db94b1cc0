//! `fulmar check`: verifies a stopped server's data folder and prints every fault.

use std::io::{self, Write};
use std::path::Path;

use crate::Failure;

pub fn run(data: &Path) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let report = runtime.block_on(fulmar_tables::check(data)).map_err(|error| error.message().to_owned())?;
    let mut out = io::stdout().lock();
    for fault in &report.faults {
        writeln!(out, "fault: {}", fault.message())?;
    }
    for orphan in &report.orphans {
        writeln!(out, "note: file \"{}\" is not in use, and the next start deletes it", orphan.display())?;
    }
    let (Some(version), []) = (report.version, &report.faults[..]) else {
        return Err(format!("{} is damaged: {}", data.display(), counted(report.faults.len(), "fault")).into());
    };
    let (tables, files) = (counted(report.tables, "table"), counted(report.files, "file"));
    Ok(writeln!(out, "{} is sound: version {version}, {tables}, {files} of {} bytes", data.display(), report.bytes)?)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

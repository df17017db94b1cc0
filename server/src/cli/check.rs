//! `fulmar check`: verifies a stopped server's data folder and prints every fault.

use std::io::{self, Write};
use std::path::Path;

use fulmar_tables::{DataServer, StoreLocation};

use crate::Failure;

pub fn run(data: &Path, store: Option<&str>) -> Result<(), Failure> {
    if let Some(node) = run_offline(async { DataServer::check(data, &locate(store)?).await })? {
        let whose =
            if node.0 == 0 { "a data server that has not joined".into() } else { format!("data server {node}") };
        let mut out = io::stdout().lock();
        writeln!(out, "note: no table was checked; for that, name the folder of a node with the meta role")?;
        return Ok(writeln!(out, "{} is sound: it belongs to {whose}, and holds only a cache", data.display())?);
    }
    let report = run_offline(async { fulmar_tables::check(data, &locate(store)?).await })?;
    let mut out = io::stdout().lock();
    for fault in &report.faults {
        writeln!(out, "fault: {}", fault.message())?;
    }
    for orphan in &report.orphans {
        let fate = if report.has_peers { "as far as this node knows" } else { "and the next start deletes it" };
        writeln!(out, "note: file \"{}\" is not in use, {fate}", orphan.display())?;
    }
    if report.has_peers && !report.faults.is_empty() {
        writeln!(out, "note: a file may be missing only because other nodes ran on; check the node that stopped last")?;
    }
    let (Some(version), []) = (report.version, &report.faults[..]) else {
        return Err(format!("{} is damaged: {}", data.display(), counted(report.faults.len(), "fault")).into());
    };
    let (tables, files) = (counted(report.tables, "table"), counted(report.files, "file"));
    Ok(writeln!(out, "{} is sound: version {version}, {tables}, {files} of {} bytes", data.display(), report.bytes)?)
}

pub(super) fn locate(store: Option<&str>) -> fulmar_types::Result<StoreLocation> {
    store.map_or(Ok(StoreLocation::Default), StoreLocation::parse)
}

pub(super) fn run_offline<T>(work: impl Future<Output = fulmar_types::Result<T>>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(work).map_err(|error| error.message().to_owned())?)
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

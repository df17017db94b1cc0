//! `fulmar salvage`: makes a stopped member of a cluster that has lost its majority a single server.

use std::io::{self, Write};
use std::path::Path;

use fulmar_raft::Salvaged;

use super::check::counted;
use crate::Failure;

pub fn run(data: &Path, others_are_gone: bool) -> Result<(), Failure> {
    if !others_are_gone {
        return Err("salvage drops every other node, and loses the commits that only they had. If any of them runs \
                    again it can delete this one's files. Stop and wipe them, then pass --others-are-gone"
            .into());
    }
    let Salvaged { node, version, dropped } = fulmar_tables::salvage(data)?;
    let (mut out, dropped) = (io::stdout().lock(), counted(dropped.len(), "other node"));
    writeln!(out, "node {node} is now the only node, at version {version}; dropped {dropped}")?;
    Ok(writeln!(out, "Run fulmar check, start it as before, and join new nodes to it.")?)
}

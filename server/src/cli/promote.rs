//! `fulmar promote`: makes a second site the one that takes commits, and says what that has lost.

use std::io::{self, Write};

use fulmar_engine::STACK_BYTES;
use fulmar_tables::{Options, Promotion};

use crate::config::{Config, ServeArgs};
use crate::{Failure, cluster, in_full};

pub fn run(args: ServeArgs, force: bool) -> Result<(), Failure> {
    let config = Config::resolve(args)?;
    let cluster = config.cluster.as_ref().ok_or("promote needs the flags and variables that the node serves with")?;
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
    let bound = cluster::bind(cluster, config.tls.clone());
    let (peering, _cluster_threads) = bound.map_err(|error| format!("{error}; the node must be stopped first"))?;
    let options = Options { peering: Some(peering), ..config.storage.clone() };
    let promoted = runtime.block_on(fulmar_tables::promote(&config.data, options, force));
    runtime.shutdown_background();
    Ok(report(&promoted.map_err(|error| in_full(&error))?, &mut io::stdout().lock())?)
}

fn report(promotion: &Promotion, out: &mut impl Write) -> io::Result<()> {
    let Promotion { site, former_site, kept_version: kept, known_version: known, is_fenced, version, .. } = promotion;
    writeln!(out, "site \"{site}\" is promoted, with every version up to {kept}")?;
    match known - kept {
        0 if *is_fenced => writeln!(out, "lost: nothing")?,
        0 => writeln!(out, "lost: no version that this site knows of")?,
        1 => writeln!(out, "lost: version {known}")?,
        _ => writeln!(out, "lost: versions {} to {known}", kept + 1)?,
    }
    if *is_fenced {
        writeln!(out, "site \"{former_site}\" is fenced, and its last version is {known}")?;
    } else {
        writeln!(
            out,
            "site \"{former_site}\" could not be reached: any version that it has after {known} is lost too"
        )?;
        writeln!(out, "warning: it can take commits until it is fenced, which happens when the two sites next meet")?;
    }
    if version != kept {
        writeln!(out, "version {version} now has the contents of {kept}, and the numbers between are never used")?;
    }
    for node in promotion.silent_nodes.iter().filter(|_| version != kept) {
        writeln!(out, "warning: node {node} of this site did not answer, and may have served a later version")?;
    }
    for path in &promotion.missing_files {
        writeln!(out, "warning: file \"{}\" is missing, so its table cannot be read", path.display())?;
    }
    writeln!(out, "Start this node as before. The site's other nodes join it by themselves.")
}

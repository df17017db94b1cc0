//! Keeps what old versions need from outliving them, or from staying in memory.

use std::sync::Arc;

use fulmar_state::{Catalog, Entry, Era, EraId, TableState};
use fulmar_types::Result;

use super::Planned;
use super::flush::write_archive;
use crate::database::Shared;
use crate::files::descriptions;

/// Writes nothing unless something has expired.
pub(super) async fn expire(shared: &Arc<Shared>) -> Result<()> {
    let now = shared.clock.now();
    if shared.node.catalog().has_expired(now) {
        shared.node.propose(Entry::Expire { now }).await?;
    }
    Ok(())
}

/// The past eras and snapshots that have fresh rows, which no flush will reach.
pub(super) fn eras_in_memory(catalog: &Catalog) -> impl Iterator<Item = (EraId, &Era)> {
    catalog.eras().filter(|(_, era)| !era.state.fresh.is_empty())
}

pub(super) async fn plan_archive(shared: &Arc<Shared>, era: EraId, state: &TableState) -> Result<Planned> {
    let files = write_archive(shared, &state.table, state.fresh.rows().iter().cloned().collect()).await?;
    let entry = Entry::Archive { worker: shared.files.lease(), era, files: descriptions(&files) };
    Ok(Planned { shared: shared.clone(), entry, files, claim: None })
}

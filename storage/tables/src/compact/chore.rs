//! One piece of upkeep, in two steps: writing its files, and proposing them.

use std::sync::Arc;

use fulmar_state::{Entry, Outcome, Refusal, TableId};
use fulmar_types::{Error, Result};

use super::job::{Goal, MergeJob};
use super::ledger::Claim;
use super::{flush, history};
use crate::Database;
use crate::database::Shared;
use crate::files::StoredFile;

/// What [`Database::plan_upkeep`] can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Chore {
    Flush,
    MergeSmall,
    MergeOverlapping,
    Reclaim,
    /// One of the merges that an idle table gets.
    Tidy,
    /// Moves the fresh rows of one of the table's past eras into files.
    Archive,
}

impl Chore {
    pub const ALL: [Self; 6] =
        [Self::Flush, Self::MergeSmall, Self::MergeOverlapping, Self::Reclaim, Self::Tidy, Self::Archive];
}

/// A chore whose files are written. If it is dropped, the collector takes them.
pub struct Planned {
    pub(super) shared: Arc<Shared>,
    pub(super) entry: Entry,
    pub(super) files: Vec<StoredFile>,
    pub(super) claim: Option<Claim>,
}

impl Planned {
    /// False if it changed nothing, because what it would replace has changed meanwhile, or the table is not this
    /// node's duty.
    pub async fn commit(self) -> Result<bool> {
        let Self { shared, entry, files, claim: _claim } = self;
        if let Entry::Replace(replace) = &entry {
            // The rest are archives.
            shared.herald(&files[..replace.files.len()]).await;
        }
        match shared.propose(entry, &files).await? {
            Outcome::Applied(_) => Ok(true),
            Outcome::Refused(
                Refusal::Superseded | Refusal::TableGone(_) | Refusal::StaleWorker(_) | Refusal::LeaseEnded(_),
            ) => Ok(false),
            other => Err(Error::internal(format!("a flush or merge was answered with {other:?}"))),
        }
    }
}

impl Database {
    /// Does a chore as the background would, up to its proposal. None if the policy finds nothing to do.
    pub async fn plan_upkeep(&self, table: TableId, chore: Chore) -> Result<Option<Planned>> {
        let shared = &self.shared;
        let goal = match chore {
            Chore::Flush => return flush::plan(shared, table, |_| true).await,
            Chore::Archive => {
                let catalog = shared.node.catalog();
                let mut eras = history::eras_in_memory(&catalog).filter(|(_, era)| era.state.table.id == table);
                let Some((id, era)) = eras.next() else { return Ok(None) };
                return history::plan_archive(shared, id, &era.state).await.map(Some);
            }
            Chore::MergeSmall => Goal::Small,
            Chore::MergeOverlapping => Goal::Overlapping,
            Chore::Reclaim => Goal::Reclaim,
            Chore::Tidy => Goal::Tidy { budget_rows: u64::MAX },
        };
        match MergeJob::choose(shared, table, goal).await? {
            Some(job) => job.write().await,
            None => Ok(None),
        }
    }

    /// Lets go of the versions whose history has passed.
    pub async fn expire(&self) -> Result<()> {
        history::expire(&self.shared).await
    }

    /// Deletes the files that no version, view or writer holds.
    pub async fn collect(&self) -> Result<()> {
        self.shared.collect().await
    }
}

//! What upkeep is doing to one table. It keeps work from being done twice or in vain; safety rests on apply alone.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use fulmar_state::{FileId, FileList};
use parking_lot::Mutex;

use super::barrier::Barriers;

#[derive(Default)]
pub(super) struct Ledger {
    /// Inputs are read from the catalog and chosen under this lock, so a barrier comes either before or after.
    pub plans: Mutex<Plans>,
    pub flushing: tokio::sync::Mutex<()>,
    /// Held by the writer that merges because the background is behind. Other writers wait for it.
    pub helping: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub(super) struct Plans {
    pub barriers: Barriers,
    /// The background leaves the table's merges to a VACUUM.
    pub is_vacuumed: bool,
    /// The last list of files in which writers found nothing to help with.
    pub excused: Option<Weak<FileList>>,
    /// The inputs of the merges under way, each with the number of those merges.
    claimed: BTreeMap<FileId, usize>,
}

impl Plans {
    pub fn is_claimed(&self, file: FileId) -> bool {
        self.claimed.contains_key(&file)
    }

    /// Whether a choice may have been narrowed by something that will pass with no change to the catalog.
    pub fn is_hindered(&self) -> bool {
        self.is_vacuumed || !self.claimed.is_empty() || self.barriers.any_held()
    }
}

/// Marks files as a merge's inputs until it is dropped.
pub(super) struct Claim {
    ledger: Arc<Ledger>,
    pub files: Vec<FileId>,
}

impl Claim {
    /// `plans` is the ledger's own, locked.
    pub fn new(ledger: &Arc<Ledger>, plans: &mut Plans, files: Vec<FileId>) -> Self {
        files.iter().for_each(|&file| *plans.claimed.entry(file).or_default() += 1);
        Self { ledger: ledger.clone(), files }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let claimed = &mut self.ledger.plans.lock().claimed;
        for file in &self.files {
            if let Some(merges) = claimed.remove(file).filter(|&merges| merges > 1) {
                claimed.insert(*file, merges - 1);
            }
        }
    }
}

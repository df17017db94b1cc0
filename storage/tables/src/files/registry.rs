//! The handle of each file that this node knows of, and which of them the collector has to look at.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use fulmar_state::{Catalog, FileId, FileList};

use super::Handle;

/// A longer list of files is asked for each id, and not copied into a set.
const COPIED_FILES: usize = 1024;

#[derive(Default)]
pub(super) struct Registry {
    handles: HashMap<FileId, Arc<Handle>>,
    /// Those that are in no table's latest list, so that a pass of the collector need not visit the rest.
    unlisted: HashSet<FileId>,
}

impl Registry {
    pub fn enter(&mut self, id: FileId) -> &Arc<Handle> {
        self.handles.entry(id).or_insert_with(|| {
            self.unlisted.insert(id);
            Arc::default()
        })
    }

    pub fn get(&self, id: FileId) -> Option<&Arc<Handle>> {
        self.handles.get(&id)
    }

    /// For when a table's latest list has changed. The files of both have been entered.
    pub fn follow(&mut self, old: &FileList, new: &FileList) {
        let [lost, gained] = old.difference(new);
        self.unlisted.extend(lost.iter().map(|placed| placed.file.id));
        for placed in gained {
            self.unlisted.remove(&placed.file.id);
        }
        self.unlisted.shrink_to(4 * self.unlisted.len());
    }

    pub fn unnamed(&self, named: &NamedIds) -> HashSet<FileId> {
        self.unlisted.iter().filter(|id| !named.contains(id)).copied().collect()
    }

    /// `get_mut` succeeds for the only holder, and sees all that the earlier holders did.
    pub fn is_held(&mut self, id: FileId) -> bool {
        self.handles.get_mut(&id).is_some_and(|handle| Arc::get_mut(handle).is_none())
    }

    /// False if somebody holds it.
    pub fn forget(&mut self, id: FileId) -> bool {
        !self.is_held(id) && self.unlisted.remove(&id) && self.handles.remove(&id).is_some()
    }

    pub fn forget_unheld(&mut self) {
        self.handles.retain(|_, handle| Arc::strong_count(handle) > 1);
        self.unlisted.retain(|id| self.handles.contains_key(id));
    }
}

/// The files that a catalog names, for now or for an old version.
pub(crate) struct NamedIds {
    long_lists: Vec<Arc<FileList>>,
    pub(super) others: HashSet<FileId>,
}

impl NamedIds {
    pub fn of(catalog: &Catalog) -> Self {
        let mut named = Self { long_lists: Vec::new(), others: HashSet::default() };
        for state in catalog.states().chain(catalog.eras().map(|(_, era)| &*era.state)) {
            if state.files.len() > COPIED_FILES {
                named.long_lists.push(state.files.clone());
            } else {
                named.others.extend(state.files.iter().map(|file| file.id));
            }
            named.others.extend(state.retired_files().chain(state.archives()).map(|file| file.id));
        }
        named
    }

    pub fn contains(&self, id: &FileId) -> bool {
        self.others.contains(id) || self.long_lists.iter().any(|files| files.contains(*id))
    }
}

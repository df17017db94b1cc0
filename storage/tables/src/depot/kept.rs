//! Keeps open the files that requests have described. A file's cached pieces live in its open file, so without this
//! they would go with each request.
//!
//! A node that has a catalog lets go of the files that it no longer names. One that has none cannot know which have
//! been deleted, so those stay until they are the least recently used. Neither keeps a file from being deleted.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use fulmar_state::{DataFile, FileId, Table};
use fulmar_types::Result;
use parking_lot::Mutex;

use super::sound::{check_described, malformed};
use crate::files::{Files, StoredFile};
use crate::read::Layout;

/// Open files may take about this part of the cache's size, beside it.
const CACHE_PART: usize = 8;
const LEAST_BYTES: usize = 1 << 20;
/// About what an open file takes in memory: for itself and each tablet, and for each column.
const ENTRY_BYTES: usize = 1 << 10;
const COLUMN_BYTES: usize = 320;
/// Layouts remember what seeks and merged scans have worked out, which a repeated query then finds.
const KEPT_LAYOUTS: usize = 32;

#[derive(Default)]
pub(crate) struct Kept(Mutex<State>);

#[derive(Default)]
struct State {
    files: HashMap<FileId, Entry>,
    bytes: usize,
    uses: u64,
    /// Least recently used first. Each has only files that are kept.
    layouts: VecDeque<Arc<Layout>>,
}

struct Entry {
    file: StoredFile,
    bytes: usize,
    used: u64,
}

impl Files {
    /// Opens files whose descriptions came with a request, and keeps them open for the next.
    pub(crate) fn lay_out_described(
        &self,
        table: Arc<Table>,
        files: Vec<Arc<DataFile>>,
        has_dead_rows: bool,
    ) -> Result<Arc<Layout>> {
        let files = self.reopen_each(&table, files)?;
        let known = self.kept.0.lock().note_use(&files, has_dead_rows);
        let is_new = known.is_none() && !files.is_empty();
        let layout = known.unwrap_or_else(|| Arc::new(Layout::for_scans(table, files)));

        let mut state = self.kept.0.lock();
        if is_new && layout.files.iter().all(|file| state.files.contains_key(&file.meta.id)) {
            state.layouts.push_back(layout.clone());
            if state.layouts.len() > KEPT_LAYOUTS {
                state.layouts.pop_front();
            }
        }
        drop(state);
        self.close_excess();
        Ok(layout)
    }

    /// The same with no layout. 08P01 if they are malformed.
    pub(crate) fn open_described(&self, table: &Arc<Table>, files: &[Arc<DataFile>]) -> Result<Vec<StoredFile>> {
        check_described(table, files, &[])?;
        let files = self.reopen_each(table, files.to_vec())?;
        self.kept.0.lock().note_use(&files, false);
        self.close_excess();
        Ok(files)
    }

    fn reopen_each(&self, table: &Arc<Table>, files: Vec<Arc<DataFile>>) -> Result<Vec<StoredFile>> {
        let open = |meta: Arc<DataFile>| {
            let id = meta.id;
            self.reopen_described(table, meta).ok_or_else(|| {
                // Either description may be the wrong one.
                self.kept.retain(|other| other != id);
                malformed(table, &format!("file {id} was described otherwise before"))
            })
        };
        files.into_iter().map(open).collect()
    }

    fn close_excess(&self) {
        let has_closed = self.kept.0.lock().shrink_to((self.cache.capacity_bytes() / CACHE_PART).max(LEAST_BYTES));
        if has_closed && !self.has_catalog() {
            self.forget_unused();
        }
    }
}

impl Kept {
    /// As it was last described.
    pub fn reuse(&self, id: FileId) -> Option<StoredFile> {
        let State { files, uses, .. } = &mut *self.0.lock();
        let entry = files.get_mut(&id)?;
        *uses += 1;
        entry.used = *uses;
        Some(entry.file.clone())
    }

    /// Closes the other files, unless a request is still using them.
    pub fn retain(&self, keep: impl Fn(FileId) -> bool) {
        self.0.lock().retain(|id, _| keep(id));
    }

    #[cfg(test)]
    pub fn count(&self) -> usize {
        self.0.lock().files.len()
    }
}

impl State {
    /// Gives the layout of just these open files, if one is kept.
    fn note_use(&mut self, files: &[StoredFile], has_dead_rows: bool) -> Option<Arc<Layout>> {
        for file in files {
            let dead_bytes = if has_dead_rows { file.meta.rows as usize / 4 } else { 0 };
            let bytes = (1 + file.meta.tablets.len()) * ENTRY_BYTES + file.meta.zones.len() * COLUMN_BYTES + dead_bytes;
            self.uses += 1;
            let earlier = self.files.insert(file.meta.id, Entry { file: file.clone(), bytes, used: self.uses });
            self.bytes = self.bytes + bytes - earlier.map_or(0, |entry| entry.bytes);
        }
        let opened = |file: &StoredFile| Arc::as_ptr(&file.open);
        let place = self.layouts.iter().position(|kept| kept.files.iter().map(opened).eq(files.iter().map(opened)))?;
        let layout = self.layouts.remove(place)?;
        self.layouts.push_back(layout.clone());
        Some(layout)
    }

    /// Closes a quarter more than it must, so that it seldom has to sort. Whether it closed any.
    fn shrink_to(&mut self, most_bytes: usize) -> bool {
        if self.bytes <= most_bytes {
            return false;
        }
        let mut by_age: Vec<_> = self.files.values().map(|entry| (entry.used, entry.bytes)).collect();
        by_age.sort_unstable();
        let (mut left, mut last_closed) = (self.bytes, 0);
        for (used, bytes) in by_age {
            if left > most_bytes / 4 * 3 {
                (left, last_closed) = (left - bytes, used);
            }
        }
        self.retain(|_, entry| entry.used > last_closed);
        true
    }

    fn retain(&mut self, keep: impl Fn(FileId, &Entry) -> bool) {
        let closed: usize = self.files.extract_if(|&id, entry| !keep(id, entry)).map(|(_, entry)| entry.bytes).sum();
        if closed > 0 {
            self.bytes -= closed;
            self.layouts.retain(|layout| layout.files.iter().all(|file| self.files.contains_key(&file.meta.id)));
        }
    }
}

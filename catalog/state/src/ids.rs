//! The row ids that a table has given out, and which of them were never deleted.
//!
//! It answers for rows that a merge dropped long ago. Yet only the chunks of ids that hold both live and deleted ones
//! take room, so its size follows the table's, and a delete costs the same however many rows there are.

use serde::{Deserialize, Serialize};

use crate::RowSet;
use crate::object::row_set::CHUNK_IDS;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ids {
    pub next: u64,
    /// Every id below this is deleted.
    floor: u64,
    /// The numbers of the chunks that are wholly deleted.
    deleted_chunks: RowSet,
    /// The deleted ids of the other chunks.
    deleted: RowSet,
}

impl Ids {
    pub fn delete(&mut self, ids: &RowSet) {
        self.deleted.add(ids);
        self.deleted_chunks.extend(self.deleted.take_full_chunks(ids));
    }

    pub fn delete_all(&mut self) {
        *self = Self { next: self.next, floor: self.next, ..Self::default() };
    }

    pub fn is_live(&self, id: u64) -> bool {
        (self.floor..self.next).contains(&id)
            && !self.deleted.contains(id)
            && !self.deleted_chunks.contains(id / CHUNK_IDS)
    }

    pub fn deleted(&self) -> RowSet {
        let mut ids = self.deleted_above_floor();
        ids.insert_range(0..self.floor);
        ids
    }

    pub fn live(&self) -> RowSet {
        let mut ids = RowSet::new();
        ids.insert_range(self.floor..self.next);
        ids.difference(&self.deleted_above_floor())
    }

    fn deleted_above_floor(&self) -> RowSet {
        let mut ids = self.deleted.clone();
        self.deleted_chunks.iter().for_each(|chunk| ids.insert_range(chunk * CHUNK_IDS..(chunk + 1) * CHUNK_IDS));
        ids
    }
}

//! What must hold across one state's files and fresh rows: each row id is stored once and is either live or dead, and
//! no two live rows share a key.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fulmar_state::{FileId, RowSet, TableState};
use fulmar_types::{Result, key};

use super::Checker;
use super::file::{read_hidden, whole};
use crate::files::Hidden;

/// The key hashes that are held at once, at eight bytes each. A larger table is read in several passes, since a
/// temporary file would change the disk.
const KEYS_IN_A_PASS: u64 = 32 << 20;

/// A file, or the log for a fresh row.
type Place = Option<FileId>;

impl Checker<'_> {
    /// A past state may have had its fresh rows moved to an archive, so only the latest must store every row.
    pub(super) async fn check_rows(&mut self, state: &TableState, is_latest: bool) -> Result<()> {
        let table = &state.table;
        if let Some(row) = state.fresh.rows().iter().find(|row| row.values.len() != table.columns.len()) {
            self.report(state, None, format!("row id {} does not have the table's columns", row.id));
            return Ok(());
        }
        let mut stored = RowSet::new();
        for meta in state.files.iter() {
            let ids = read_hidden(&self.open(state, meta), Hidden::RowId).await?;
            let ids = ids.as_primitive::<Int64Type>().values().iter().map(|&id| id as u64);
            self.account_for(state, Some(meta.id), ids, &mut stored);
        }
        self.account_for(state, None, state.fresh.rows().iter().map(|row| row.id), &mut stored);
        // Merged facts give up all their ids but one.
        if is_latest && !table.is_aggregate() {
            for (ids, kind) in [(&state.live_ids(), "live"), (&state.dead, "deleted")] {
                if let Some(id) = ids.difference(&stored).iter().next() {
                    self.report(state, None, format!("{kind} row id {id} is in no file"));
                }
            }
        }
        for number in 0..table.keys.len() {
            self.check_unique(state, number).await?;
        }
        Ok(())
    }

    fn account_for(&mut self, state: &TableState, place: Place, ids: impl Iterator<Item = u64>, stored: &mut RowSet) {
        let (mut repeated, mut unknown) = (None, None);
        for id in ids {
            if !stored.insert(id) {
                repeated.get_or_insert(id);
            }
            if state.is_live(id) == state.dead.contains(id) {
                unknown.get_or_insert(id);
            }
        }
        if let Some(id) = repeated {
            self.report(state, place, format!("row id {id} is stored twice"));
        }
        if let Some(id) = unknown {
            self.report(state, place, format!("row id {id} is not marked as either live or deleted"));
        }
    }

    async fn check_unique(&mut self, state: &TableState, number: usize) -> Result<()> {
        let passes = state.stored_rows().div_ceil(KEYS_IN_A_PASS);
        let mut clashes = BTreeSet::new();
        for pass in 0..passes {
            let mut hashes = Vec::new();
            let collect = |_, key: &[u8]| hashes.extend(Some(key::hash(key)).filter(|hash| hash % passes == pass));
            self.each_live_key(state, number, collect).await?;
            hashes.sort_unstable();
            let suspects: BTreeSet<_> = hashes.windows(2).filter(|two| two[0] == two[1]).map(|two| two[0]).collect();
            if suspects.is_empty() {
                continue;
            }
            let mut first_places = BTreeMap::new();
            let compare = |place, key: &[u8]| {
                if suspects.contains(&key::hash(key)) {
                    clashes.extend(first_places.insert(key.to_vec(), place).map(|other| (place, other)));
                }
            };
            self.each_live_key(state, number, compare).await?;
        }
        // A repeat within one file has been told with its rows.
        for (place, other) in clashes.into_iter().filter(|(place, other)| place.is_none() || place != other) {
            let (name, other) = (&state.table.keys[number].name, self.place(other));
            self.report(state, place, format!("key \"{name}\": a live row has the same key as one in {other}"));
        }
        Ok(())
    }

    async fn each_live_key(
        &self,
        state: &TableState,
        number: usize,
        mut visit: impl FnMut(Place, &[u8]),
    ) -> Result<()> {
        let (table, key) = (&state.table, &state.table.keys[number]);
        for meta in state.files.iter() {
            let file = self.open(state, meta);
            let ids = read_hidden(&file, Hidden::RowId).await?;
            let columns = file.open.read_columns(&key.columns).await?;
            let arrays: Vec<_> = columns.iter().map(whole).collect();
            let typed: Vec<_> = arrays.iter().zip(&columns).map(|(array, column)| (array, column.ty())).collect();
            let keys = key::encode_rows(&typed);
            for (row, &id) in ids.as_primitive::<Int64Type>().values().iter().enumerate() {
                let is_exempt = key.nulls_distinct && arrays.iter().any(|array| array.is_null(row));
                if !is_exempt && !state.dead.contains(id as u64) {
                    visit(Some(meta.id), keys.row(row));
                }
            }
        }
        let mut bytes = Vec::new();
        for row in state.fresh.rows().iter().filter(|row| !state.dead.contains(row.id)) {
            bytes.clear();
            if table.encode_key(number, &row.values, &mut bytes) {
                visit(None, &bytes);
            }
        }
        Ok(())
    }
}

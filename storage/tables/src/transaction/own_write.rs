//! What a transaction has done to one table.
//!
//! Its rows have ids of their own, counted from [`OWN_ROWS`] in order of arrival, until apply gives them lasting ones.

use std::ops::Range;
use std::sync::Arc;

use fulmar_state::{
    DataFile, Fresh, FreshRow, OWN_ROWS, Row, RowIds, RowSet, Table, TableId, Write, reshape_row, row_bytes,
};
use fulmar_types::Style;

use crate::Options;
use crate::compact::Barrier;
use crate::files::{Files, StoredFile};
use crate::read::{Layout, NO_ROWS, Part};

/// Dead fresh rows are dropped once there are this many, and they outnumber the live.
const DEAD_ROWS_KEPT: usize = 256;

#[derive(Clone)]
pub(crate) struct OwnWrite {
    /// Whether the committed rows, if there are any, are gone.
    pub truncate: bool,
    pub fresh: Fresh,
    pub layout: Arc<Layout>,
    /// The rows that it has deleted, committed or its own.
    pub dead: RowSet,
    /// The keys of all its rows are known to be free at this version. None while it has added no row.
    pub checked_at: Option<u64>,
    /// How to print a key that turns out to be taken.
    pub style: Style,
    /// The versions that its deletes from an aggregate table read, oldest first.
    pub(super) erasures: imbl::Vector<(u64, Arc<Barrier>)>,
    /// The deleted rows that its last rewrite of the table did not copy.
    left_out: RowSet,
    next_id: u64,
    dead_in_fresh: usize,
}

/// Fresh rows that went into files, which number their rows by place.
pub(crate) struct Moved {
    pub table: TableId,
    /// Their ids were within this.
    pub from: Range<u64>,
    /// Each old id, in order, with the new. None for facts, which were merged.
    pub ids: Option<Vec<(u64, u64)>>,
}

impl OwnWrite {
    pub fn new(table: &Arc<Table>, truncate: bool) -> Self {
        Self {
            truncate,
            fresh: Fresh::default(),
            layout: Arc::new(Layout::new(table.clone(), Vec::new())),
            dead: RowSet::new(),
            checked_at: None,
            style: Style::default(),
            erasures: imbl::Vector::new(),
            left_out: RowSet::new(),
            next_id: OWN_ROWS,
            dead_in_fresh: 0,
        }
    }

    pub fn part(&self) -> Part<'_> {
        Part { fresh: &self.fresh, layout: &self.layout, dead: [&NO_ROWS, &self.dead], shipped: None }
    }

    pub fn live_fresh(&self) -> impl Iterator<Item = &FreshRow> {
        self.fresh.rows().iter().filter(|row| self.dead_in_fresh == 0 || !self.dead.contains(row.id))
    }

    /// How many of the rows that it still holds are dead.
    pub fn dead_rows(&self) -> u64 {
        let in_files = self.layout.files.iter().map(|file| self.dead.count_in(file.meta.id_span.clone()));
        in_files.sum::<u64>() + self.dead_in_fresh as u64
    }

    pub fn adds_rows(&self) -> bool {
        self.fresh.len() > self.dead_in_fresh || !self.layout.files.is_empty()
    }

    pub fn deletes_committed_rows(&self) -> bool {
        self.dead.any_in(0..OWN_ROWS)
    }

    /// The id that the next row will have.
    pub fn next_id(&self) -> u64 {
        self.next_id
    }

    /// Whether these rows may join the fresh ones without making too many for one entry.
    pub fn has_room_for(&self, rows: &[Row], options: &Options) -> bool {
        self.fresh.len() + rows.len() <= options.flush_rows
            && self.fresh.bytes() + rows.iter().map(|row| row_bytes(row)).sum::<usize>() <= options.flush_bytes
    }

    pub fn note_checked(&mut self, version: u64, style: Style) {
        if self.checked_at.is_none() {
            (self.checked_at, self.style) = (Some(version), style);
        }
    }

    pub fn add_rows(&mut self, rows: Vec<Row>) {
        let ids = self.next_id..;
        self.next_id += rows.len() as u64;
        let numbered = rows.into_iter().zip(ids).map(|(values, id)| FreshRow { id, version: 0, values });
        self.fresh.extend(&self.layout.table, numbered);
    }

    pub fn add_files(&mut self, added: &[StoredFile], files: &Files) {
        let mut all = self.layout.files.to_vec();
        for file in added {
            let id_span = self.next_id..self.next_id + u64::from(file.meta.rows);
            self.next_id = id_span.end;
            let meta = DataFile { row_ids: RowIds::From(id_span.start), id_span, ..DataFile::clone(&file.meta) };
            all.push(files.reopen(&self.layout.table, Arc::new(meta)));
        }
        self.set_files(all);
    }

    /// The caller has put the live ones in files.
    pub fn clear_fresh(&mut self) {
        (self.fresh, self.dead_in_fresh) = (Fresh::default(), 0);
    }

    /// Rows that it has deleted already are no error.
    pub fn delete(&mut self, rows: &RowSet) {
        for id in rows.range(self.fresh.rows().front().map_or(self.next_id, |row| row.id)..self.next_id) {
            if !self.dead.contains(id) && self.fresh.remove(&self.layout.table, id) {
                self.dead_in_fresh += 1;
            }
        }
        self.dead.add(rows);
        if !rows.any_in(OWN_ROWS..self.next_id) {
            return;
        }
        // Whoever updates the same rows over and over must not pay for their earlier versions.
        let is_spent = |file: &StoredFile| {
            let ids = &file.meta.id_span;
            rows.any_in(ids.clone()) && self.dead.count_in(ids.clone()) == u64::from(file.meta.rows)
        };
        let is_cluttered = self.dead_in_fresh >= DEAD_ROWS_KEPT.max(self.fresh.len() / 2);
        if is_cluttered || self.layout.files.iter().any(is_spent) {
            let kept = self.layout.files.iter().filter(|file| !is_spent(file)).cloned().collect();
            self.set_files(kept);
        }
        if is_cluttered {
            (self.fresh, self.dead_in_fresh) = (Fresh::new(&self.layout.table, self.live_fresh().cloned()), 0);
        }
    }

    /// For a definition that needs no rewrite.
    pub(super) fn reshaped(&self, new: &Arc<Table>, files: &Files) -> Self {
        let old = &self.layout.table;
        let rows = self.live_fresh().map(|row| FreshRow { values: reshape_row(old, new, &row.values), ..*row });
        let layout = Arc::new(Layout::new(new.clone(), reshape_files(&self.layout.files.to_vec(), old, new, files)));
        Self { fresh: Fresh::new(new, rows), layout, dead_in_fresh: 0, ..self.clone() }
    }

    /// With its deletes alone. The rewrite has left those rows out, so no merge can mix them with others any more.
    pub(super) fn after_rewrite(&self, new: &Arc<Table>) -> Self {
        let dead = committed_among(&self.dead);
        Self { left_out: dead.clone(), dead, next_id: self.next_id, ..Self::new(new, self.truncate) }
    }

    pub(super) fn deleted_since_rewrite(&self) -> RowSet {
        committed_among(&self.dead).difference(&self.left_out)
    }

    pub(super) fn to_write(&self) -> Write {
        let (mut discarded, mut offset) = (RowSet::new(), 0);
        for ids in self.layout.files.iter().map(|file| &file.meta.id_span) {
            discarded.extend(self.dead.range(ids.clone()).map(|id| offset + (id - ids.start)));
            offset += ids.end - ids.start;
        }
        Write {
            truncate: self.truncate,
            checked_at: self.checked_at.unwrap_or(0),
            deletes: committed_among(&self.dead),
            erased_at: self.erasures.iter().map(|(version, _)| *version).collect(),
            files: self.layout.files.iter().map(|file| file.meta.clone()).collect(),
            discarded,
            rows: self.live_fresh().map(|row| row.values.clone()).collect(),
            ..Write::to(&self.layout.table)
        }
    }

    fn set_files(&mut self, files: Vec<StoredFile>) {
        self.layout = Arc::new(Layout::new(self.layout.table.clone(), files));
    }
}

pub(super) fn reshape_files(held: &[StoredFile], old: &Table, new: &Arc<Table>, files: &Files) -> Vec<StoredFile> {
    held.iter().map(|file| files.reopen(new, Arc::new(file.meta.reshaped(old, new)))).collect()
}

pub(super) fn committed_among(rows: &RowSet) -> RowSet {
    if rows.any_in(OWN_ROWS..u64::MAX) { rows.range(0..OWN_ROWS).collect() } else { rows.clone() }
}

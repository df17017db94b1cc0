//! Merges one range of keys.
//!
//! Where small deltas lie over a large base, only the base rows that share their keys are decoded. The rest go to
//! the plain scan, with those rows hidden like deleted ones. Which rows share a key depends on no query, so it is kept
//! for the next, and so are the columns last folded if they are narrow.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, NullArray, RecordBatch};
use arrow_schema::{Field, Schema};
use arrow_select::filter::filter_record_batch;
use foldhash::HashMap;
use fulmar_state::Table;
use fulmar_types::{Error, Result, Value, key, value_at};
use parking_lot::Mutex;

use super::collapse::overflow;
use super::facts::Facts;
use super::groups::Groups;
use super::source::{Piece, Source, SourceId};
use super::stored::join;
use crate::Priority;
use crate::files::DeadPositions;
use crate::read::ScanParts;

/// A table keeps alignments of at most this many rows, at about twelve bytes each.
const KEPT_ROWS: usize = 1 << 21;
/// Folded columns may add this much for each of those rows.
const KEPT_FOLDED_BYTES: usize = 16;

/// The merged rows of a range of keys.
#[derive(Debug, Default)]
pub struct Merged {
    /// Its batches hold only nulls in the columns that were not asked for.
    pub parts: ScanParts,
    /// The rows that `parts` leaves out.
    pub overflows: Vec<Overflow>,
    /// How many stored rows were decoded and folded.
    pub folded: usize,
}

/// A row with a sum that its column cannot hold. It is an error only for a query that needs that row.
#[derive(Debug)]
pub struct Overflow {
    /// By position.
    pub values: Vec<Value>,
    /// The positions of the sums that do not fit.
    pub columns: Vec<usize>,
    pub error: Error,
}

pub(super) struct Slice<'a> {
    pub table: &'a Table,
    pub wanted: &'a [usize],
    pub inputs: &'a [usize],
    pub base: Option<Piece>,
    pub others: Vec<Piece>,
}

/// Which rows of a slice share keys, dead or live.
#[derive(Default)]
struct Alignment {
    /// The offsets in the base of the rows whose keys the other pieces have.
    shared: Vec<u32>,
    /// The same for each of the other pieces by itself, so that after a commit only the fresh facts are sought again.
    shared_by_piece: Vec<Arc<[u32]>>,
    /// Over the rows of the other pieces, end to end, and then those in `shared`.
    groups: Groups,
    /// Only for a slice with no dead row and no overflow.
    folded: Mutex<Option<Folded>>,
}

#[derive(Clone)]
struct Folded {
    columns: Arc<[usize]>,
    rows: Vec<RecordBatch>,
    /// The places in the base of the rows that `rows` stands for.
    hidden: Option<DeadPositions>,
}

#[derive(Clone, Default)]
pub(super) struct Alignments(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    /// By the first row of the slice's largest piece, so that a slice replaces what it was before the last commit.
    slices: HashMap<(SourceId, usize), (Signature, Arc<Alignment>)>,
    rows: usize,
}

/// The pieces of a slice, and whether the last is its base.
type Signature = (Vec<(SourceId, Range<usize>)>, bool);

impl Kept {
    fn insert(&mut self, start: (SourceId, usize), signature: Signature, alignment: Arc<Alignment>) {
        let rows = alignment.groups.row_count();
        if self.rows + rows > KEPT_ROWS {
            *self = Self::default();
        }
        let replaced = self.slices.insert(start, (signature, alignment));
        self.rows = self.rows + rows - replaced.map_or(0, |(_, old)| old.groups.row_count());
    }
}

impl Slice<'_> {
    pub async fn merge(&self, kept: &Alignments) -> Result<Merged> {
        let alignment = self.alignment(kept).await?;
        let mut merged = Merged { folded: alignment.groups.row_count(), ..Merged::default() };
        let pieces = self.pieces(&alignment.shared);
        let mut dead_in_pieces = Vec::with_capacity(pieces.len());
        for (piece, _) in &pieces {
            dead_in_pieces.push(match &piece.source {
                Source::Tablet(tablet) => tablet.dead_positions().await?,
                Source::Fresh(_) => None,
            });
        }
        let all_live = dead_in_pieces.iter().all(Option::is_none);
        let has_columns = |known: &Folded| all_live && self.wanted.iter().all(|at| known.columns.contains(at));
        let known = alignment.folded.lock().clone().filter(has_columns);
        let Folded { rows, hidden, .. } = match known {
            Some(known) => known,
            None => {
                let folded = self.fold_live(&alignment, dead_in_pieces, &mut merged.overflows).await?;
                let bytes: usize = folded.rows.iter().map(RecordBatch::get_array_memory_size).sum();
                if all_live && merged.overflows.is_empty() && bytes <= KEPT_FOLDED_BYTES * merged.folded {
                    *alignment.folded.lock() = Some(folded.clone());
                }
                folded
            }
        };
        merged.parts.fresh = rows;
        if let Some(Piece { source: Source::Tablet(tablet), rows }) = &self.base {
            merged.parts.tablets.push(tablet.narrowed(rows.clone(), hidden));
        }
        Ok(merged)
    }

    async fn fold_live(
        &self,
        alignment: &Alignment,
        dead_in_pieces: Vec<Option<DeadPositions>>,
        overflows: &mut Vec<Overflow>,
    ) -> Result<Folded> {
        let mut folded = Folded { columns: self.wanted.into(), rows: Vec::new(), hidden: None };
        let mut is_dead = Vec::new();
        let mut first = 0;
        for ((piece, selection), dead) in self.pieces(&alignment.shared).into_iter().zip(dead_in_pieces) {
            let count = selection.map_or(piece.rows.len(), <[u32]>::len);
            if let Source::Tablet(tablet) = &piece.source {
                let row = |at: usize| piece.rows.start + selection.map_or(at, |offsets| offsets[at] as usize);
                if let Some(dead) = &dead {
                    is_dead.resize(alignment.groups.row_count(), false);
                    (0..count).for_each(|at| is_dead[first + at] = dead.contains(row(at)));
                }
                if selection.is_some() {
                    folded.hidden = DeadPositions::with(dead, tablet.file.meta.rows as usize, (0..count).map(row));
                }
            }
            first += count;
        }
        let live = is_dead.contains(&true).then(|| alignment.groups.without(|row| is_dead[row as usize]));
        let groups = live.as_ref().unwrap_or(&alignment.groups);
        if groups.len() > 0 {
            folded.rows.push(self.fold(&alignment.shared, groups, overflows).await?);
        }
        Ok(folded)
    }

    /// The pieces in the order of an alignment's rows, the base with the offsets to take from it.
    fn pieces<'s>(&'s self, shared: &'s [u32]) -> Vec<(&'s Piece, Option<&'s [u32]>)> {
        let others = self.others.iter().map(|piece| (piece, None));
        others.chain(self.base.iter().map(|base| (base, Some(shared)))).collect()
    }

    /// By position, with the rows of `pieces` end to end.
    async fn read(&self, pieces: &[(&Piece, Option<&[u32]>)], positions: &[usize]) -> Result<Vec<Option<ArrayRef>>> {
        let mut columns = vec![None; self.table.row_id_position() + 1];
        for &position in positions {
            let mut arrays = Vec::with_capacity(pieces.len());
            for (piece, selection) in pieces {
                Priority::give_way();
                arrays.push(piece.read(position, *selection).await?);
            }
            columns[position] = Some(join(self.table.columns.get(position), arrays)?);
        }
        Ok(columns)
    }

    async fn alignment(&self, kept: &Alignments) -> Result<Arc<Alignment>> {
        let pieces = || self.others.iter().chain(&self.base);
        let largest = pieces().max_by_key(|piece| piece.rows.len());
        let start = largest.map(|piece| (piece.source.id(), piece.rows.start));
        let Some(start) = start.filter(|_| pieces().count() > 1) else {
            let groups = Groups::singletons(self.others.first().map_or(0, |piece| piece.rows.len()));
            return Ok(Arc::new(Alignment { groups, ..Alignment::default() }));
        };
        let signature: Signature =
            (pieces().map(|piece| (piece.source.id(), piece.rows.clone())).collect(), self.base.is_some());
        let earlier = kept.0.lock().slices.get(&start).cloned();
        if let Some((_, alignment)) = earlier.as_ref().filter(|(known, _)| *known == signature) {
            return Ok(alignment.clone());
        }

        let mut shared_by_piece = Vec::new();
        if let Some(base) = &self.base {
            let earlier = earlier.filter(|((known, has_base), _)| *has_base && known.last() == signature.0.last());
            for (piece, name) in self.others.iter().zip(&signature.0) {
                let known = earlier.as_ref().and_then(|((names, _), alignment)| {
                    alignment.shared_by_piece.get(names.iter().position(|known| known == name)?).cloned()
                });
                shared_by_piece.push(match known {
                    Some(offsets) => offsets,
                    None => self.search(base, piece).await?,
                });
            }
        }
        let mut shared = shared_by_piece.concat();
        shared.sort();
        shared.dedup();
        let (key, pieces) = (&self.table.sort_by, self.pieces(&shared));
        let columns = self.read(&pieces, key).await?;
        let typed: Vec<_> =
            key.iter().filter_map(|&at| Some((columns[at].as_ref()?, self.table.type_at(at)))).collect();
        let rows = self.others.iter().map(|piece| piece.rows.len()).sum::<usize>() + shared.len();
        let groups = Groups::of((!key.is_empty()).then(|| key::encode_rows(&typed)).as_ref(), rows);
        let alignment = Arc::new(Alignment { shared, shared_by_piece, groups, folded: Mutex::default() });
        kept.0.lock().insert(start, signature, alignment.clone());
        Ok(alignment)
    }

    /// The ascending offsets of the base's rows whose keys are in the piece.
    async fn search(&self, base: &Piece, piece: &Piece) -> Result<Arc<[u32]>> {
        let placed = base.source.placed().await?;
        let mut keys = Vec::with_capacity(placed.keys.len());
        for &position in &self.table.sort_by {
            keys.push(piece.read(position, None).await?);
        }
        let mut shared = Vec::new();
        for row in 0..piece.rows.len() {
            if row % 64 == 0 {
                Priority::give_way();
            }
            let mut found = base.rows.clone();
            for (column, keys) in placed.keys.iter().zip(&keys) {
                if !found.is_empty() {
                    found = column.equal_range(found, &value_at(keys, column.ty(), row));
                }
            }
            shared.extend(found.map(|row| (row - base.rows.start) as u32));
        }
        Ok(shared.into())
    }

    async fn fold(&self, shared: &[u32], groups: &Groups, overflows: &mut Vec<Overflow>) -> Result<RecordBatch> {
        let (table, pieces) = (self.table, self.pieces(shared));
        let columns = self.read(&pieces, self.inputs).await?;
        let facts = Facts::new(table, &columns);
        let newest = facts.newest(groups);
        let mut arrays = vec![Arc::new(NullArray::new(groups.len())) as ArrayRef; columns.len()];
        let mut overflowed = Vec::new();
        for &position in self.wanted {
            let unfit;
            (arrays[position], unfit) = facts.fold(position, groups, &newest)?.narrow()?;
            overflowed.extend(unfit.into_iter().map(|group| (group, position)));
        }
        let fields: Vec<_> = arrays.iter().map(|array| Field::new("", array.data_type().clone(), true)).collect();
        let mut batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?;

        if !overflowed.is_empty() {
            let keys = self.read(&pieces, &table.sort_by).await?;
            let mut fits = vec![true; groups.len()];
            overflowed.sort_unstable();
            for sums in overflowed.chunk_by(|a, b| a.0 == b.0) {
                let (group, position) = sums[0];
                let fact = newest.value(group) as usize;
                let key =
                    |at: usize| keys[at].as_ref().map_or(Value::Null, |keys| value_at(keys, table.type_at(at), fact));
                let values =
                    batch.columns().iter().enumerate().map(|(at, array)| value_at(array, table.type_at(at), group));
                let columns = sums.iter().map(|&(_, position)| position).collect();
                overflows.push(Overflow { values: values.collect(), columns, error: overflow(table, position, key) });
                fits[group] = false;
            }
            batch = filter_record_batch(&batch, &BooleanArray::from(fits))?;
        }
        Ok(batch)
    }
}

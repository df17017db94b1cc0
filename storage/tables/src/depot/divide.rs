//! Prunes a table on the root, and cuts what is left into portions.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_select::filter::FilterBuilder;
use fulmar_state::{DataFile, FreshRow, RowSet, Table, TableId};
use fulmar_types::{Error, Result, Test, Value};
use imbl::Vector;

use super::Portion;
use super::shipped::{Packed, PackedArray};
use crate::View;
use crate::aggregate::{inputs_of, key_tests};
use crate::batch::columns_of;
use crate::read::{Laid, Part, table_gone};

/// Up to this many fresh rows are made into columns anew. More are taken from the batches that scans share.
const FEW_ROWS: usize = 256;

/// The rows of one table that may pass some tests. It does not keep their files from being deleted; its view does.
pub struct Division {
    table: Arc<Table>,
    files: Vec<Arc<DataFile>>,
    /// For each file.
    rows: Vec<u64>,
    pruned: usize,
    dead: [RowSet; 2],
    fresh: Candidates,
    /// By position: whether fresh rows travel with that value.
    is_needed: Vec<bool>,
}

#[derive(Default)]
struct Candidates {
    rows: Vector<FreshRow>,
    /// Whether each is live and may pass.
    passes: Vec<bool>,
    /// The same rows in batches: how many each has, and its columns by position.
    batches: Vec<(usize, Vec<ArrayRef>)>,
}

impl View {
    /// None if the rows cannot leave this node: the transaction has added some, or they were attached as batches.
    ///
    /// A reader of a portion may read only the `columns` at these positions and those of `tests`, and must filter by
    /// every test. A field's position is refused: give that of its column.
    pub fn divide(&self, table: TableId, tests: &[(usize, Test)], columns: &[usize]) -> Result<Option<Division>> {
        self.divide_some(table, tests, columns, true)
    }

    /// The same without the fresh rows, which take a test each.
    pub fn divide_files(&self, table: TableId, tests: &[(usize, Test)]) -> Result<Option<Division>> {
        self.divide_some(table, tests, &[], false)
    }

    fn divide_some(
        &self,
        table: TableId,
        tests: &[(usize, Test)],
        columns: &[usize],
        with_fresh: bool,
    ) -> Result<Option<Division>> {
        let [committed, own] = self.parts(table)?;
        let adds_rows = own.is_some() && self.own_write(table).is_some_and(|own| own.adds_rows());
        let part = committed.or(own).ok_or_else(|| table_gone(table))?;
        if adds_rows || part.layout.has_given_rows() {
            return Ok(None);
        }
        let definition = &part.layout.table;
        let is_needed = needed_columns(definition, tests, columns)?;
        let tests = if definition.is_aggregate() { key_tests(definition, tests) } else { tests.to_vec() };
        let (tablets, pruned) = part.matching(&tests);
        let by_file = || tablets.chunk_by(|(one, _), (next, _)| Arc::ptr_eq(one.meta(), next.meta()));
        let rows = |&(file, index): &(Laid<'_>, usize)| file.meta().tablets[index].rows.len() as u64;
        Ok(Some(Division {
            table: definition.clone(),
            files: by_file().map(|tablets| tablets[0].0.meta().clone()).collect(),
            rows: by_file().map(|tablets| tablets.iter().map(rows).sum()).collect(),
            pruned,
            dead: part.dead.map(RowSet::clone),
            fresh: if with_fresh { Candidates::of(part, tests)? } else { Candidates::default() },
            is_needed,
        }))
    }
}

fn needed_columns(table: &Table, tests: &[(usize, Test)], columns: &[usize]) -> Result<Vec<bool>> {
    if columns.iter().any(|&position| position > table.row_id_position()) {
        return Err(Error::internal(format!("a division of table \"{}\" names a column that it lacks", table.name)));
    }
    let read: Vec<_> = columns.iter().copied().chain(tests.iter().map(|(position, _)| *position)).collect();
    let mut needed = if table.is_aggregate() { inputs_of(table, &read) } else { read };
    needed.extend(table.sort_by.iter().chain(table.keys.iter().flat_map(|key| &key.columns)));
    Ok((0..table.columns.len()).map(|position| needed.contains(&position)).collect())
}

impl Candidates {
    fn of(part: Part<'_>, mut tests: Vec<(usize, Test)>) -> Result<Self> {
        let (table, rows) = (&*part.layout.table, part.fresh.rows());
        tests.retain(|(position, _)| *position < table.columns.len());
        for (_, test) in &mut tests {
            if let Test::In(values) = test {
                values.sort_unstable();
            }
        }
        let passes = |row: &FreshRow| {
            let matches = |(position, test): &(usize, Test)| match test {
                Test::In(values) => values.binary_search(&row.values[*position]).is_ok(),
                _ => test.matches(&row.values[*position]),
            };
            tests.iter().all(matches) && !part.is_dead(row.id)
        };
        let passes: Vec<_> = rows.iter().map(passes).collect();
        let count = passes.iter().filter(|&&passes| passes).count();
        if count == 0 {
            return Ok(Self::default());
        }
        if count > FEW_ROWS {
            let batches = part.fresh_batches()?.into_iter();
            let batches = batches.map(|batch| (batch.rows.num_rows(), batch.rows.columns().to_vec())).collect();
            return Ok(Self { rows: rows.clone(), passes, batches });
        }
        let rows: Vector<_> =
            rows.iter().zip(passes).filter(|(_, passes)| *passes).map(|(row, _)| row.clone()).collect();
        let columns = columns_of(table, &rows.iter().map(|row| &row.values).collect::<Vec<_>>())?;
        Ok(Self { rows, passes: vec![true; count], batches: vec![(count, columns)] })
    }
}

impl Division {
    /// The definition that its rows have.
    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// Those with a tablet that may match, oldest first.
    pub fn files(&self) -> &[Arc<DataFile>] {
        &self.files
    }

    /// How many tablets the tests ruled out. A portion describes its files whole, so its scan counts some of them again.
    pub fn pruned(&self) -> usize {
        self.pruned
    }

    /// Those of one file's tablets that may match, dead ones included.
    pub fn rows_of(&self, index: usize) -> u64 {
        self.rows[index]
    }

    /// How many are live and may match.
    pub fn fresh_rows(&self) -> usize {
        self.fresh.passes.iter().filter(|&&passes| passes).count()
    }

    /// The files at these places in [`Self::files`], and the fresh rows that `fresh` picks by their whole values.
    ///
    /// On an aggregate table, a key is merged rightly only by a portion that has all its facts.
    pub fn portion(&self, files: &[usize], fresh: impl Fn(&[Value]) -> bool) -> Portion {
        Portion { fresh: self.pack(fresh), ..self.stored_portion(files) }
    }

    /// The same with no fresh rows.
    pub fn stored_portion(&self, files: &[usize]) -> Portion {
        let files: Vec<_> = files.iter().map(|&index| self.files[index].clone()).collect();
        let spans = united(files.iter().map(|file| file.id_span.clone()).collect());
        let dead = self.dead.each_ref().map(|ids| ids.within(&spans));
        Portion { table: self.table.clone(), files, dead, fresh: Vec::new(), buckets: None }
    }

    fn pack(&self, is_picked: impl Fn(&[Value]) -> bool) -> Vec<Packed> {
        let (mut rows, mut packed) = (self.fresh.rows.iter().zip(&self.fresh.passes), Vec::new());
        for (count, arrays) in &self.fresh.batches {
            let (mut ids, mut versions, mut picked) = (Vec::new(), Vec::new(), Vec::with_capacity(*count));
            for (row, &passes) in rows.by_ref().take(*count) {
                let is_taken = passes && is_picked(&row.values);
                if is_taken {
                    ids.push(row.id);
                    versions.push(row.version);
                }
                picked.push(is_taken);
            }
            if !ids.is_empty() {
                let picked = FilterBuilder::new(&BooleanArray::from(picked)).optimize().build();
                let pack = |array| PackedArray::of(picked.filter(array).expect("the mask is as long as its batch"));
                let columns =
                    arrays.iter().zip(&self.is_needed).map(|(array, is_needed)| is_needed.then(|| pack(array)));
                packed.push(Packed { ids, versions, columns: columns.collect() });
            }
        }
        packed
    }
}

/// The same ids in ascending ranges that do not touch.
fn united(mut spans: Vec<Range<u64>>) -> Vec<Range<u64>> {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        kept.end = if touches { kept.end.max(next.end) } else { kept.end };
        touches
    });
    spans
}

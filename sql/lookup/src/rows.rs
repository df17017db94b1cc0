//! Holds the rows that a lookup finds, and filters, folds, sorts and limits them.

use std::cmp::Ordering;

use fulmar_functions::{Context, Expr, eval_row};
use fulmar_tables::{Find, Hit};
use fulmar_types::Value;
use smallvec::SmallVec;

use crate::Lookup;
use crate::fold::Groups;
use crate::lookup::{Limit, Order, Step, Wanted};

/// Past these a vectorised scan is quicker, and a lookup would hold up the connections that share its thread.
pub(crate) const MAX_ROWS: usize = 4096;
const MAX_STRING_BYTES: usize = 8 << 20;
/// This many rows that are aggregated as stored cost about as much as one that is built.
const STORED_ROWS_PER_ROW: usize = 16;

/// Why no more rows are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    Enough,
    /// Of one seek.
    EnoughHere,
    Decline,
    /// An aggregate table's facts turned out not to stand for its rows.
    MustMerge,
    /// It needs more rows than a data server has sent.
    Short,
    /// No data server answers.
    Unserved,
}

pub(crate) struct Rows<'a> {
    lookup: &'a Lookup,
    scope: Scope<'a>,
    /// Row after row.
    cells: SmallVec<[Value; 8]>,
    kept: usize,
    groups: Option<Groups<'a>>,
    /// How many rows of a sorted run, or of all, can reach the answer.
    needed: usize,
    /// How many must have been kept for the present seek to end, if its hits come in the wanted order.
    enough_here: usize,
    examined: usize,
    string_bytes: usize,
}

/// What expressions may read besides a row. Its methods give `None` for an error, and the lookup then declines.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    constants: &'a [Value],
    context: &'a Context,
}

impl Scope<'_> {
    pub fn eval(self, expr: &Expr, row: &[Value]) -> Option<Value> {
        eval_row(expr, &|cell| row[cell.0 as usize].clone(), self.constants, self.context).ok()
    }

    pub fn holds(self, predicate: &Expr, row: &[Value]) -> Option<bool> {
        Some(matches!(self.eval(predicate, row)?, Value::Bool(true)))
    }

    /// Does a filter or a map, and gives whether the row stays.
    fn apply(self, step: &Step, row: &mut [Value]) -> Option<bool> {
        match step {
            Step::Filter(predicate) => return self.holds(predicate, row),
            Step::Map(cell, expr) => row[cell.0 as usize] = self.eval(expr, row)?,
            Step::Sort(_) | Step::Limit(_) => {}
        }
        Some(true)
    }

    /// The range of rows that a limit keeps.
    fn window(self, limit: Limit) -> Option<std::ops::Range<usize>> {
        let size = |index: Option<usize>, absent| match index.map(|index| &self.constants[index]) {
            Some(Value::Int(size)) => usize::try_from(*size).ok(),
            _ => Some(absent),
        };
        let offset = size(limit.offset, 0)?;
        Some(offset..offset.saturating_add(size(limit.count, usize::MAX)?))
    }
}

impl<'a> Rows<'a> {
    pub fn new(lookup: &'a Lookup, constants: &'a [Value], context: &'a Context) -> Option<Self> {
        let scope = Scope { constants, context };
        Some(Self {
            lookup,
            scope,
            cells: SmallVec::new(),
            kept: 0,
            groups: lookup.fold.as_ref().map(Groups::new),
            needed: lookup.cutoff.map_or(Some(usize::MAX), |cutoff| Some(scope.window(cutoff.limit)?.end))?,
            enough_here: usize::MAX,
            examined: 0,
            string_bytes: 0,
        })
    }

    pub fn row(&self, index: usize) -> &[Value] {
        let width = self.lookup.cell_names.len();
        &self.cells[index * width..][..width]
    }

    pub fn needed(&self) -> usize {
        self.needed
    }

    /// Precedes a seek that visits its rows one by one, in the wanted order.
    pub fn expect_order(&mut self) {
        self.enough_here = self.kept.saturating_add(self.needed);
    }

    pub fn take(&mut self, hit: Hit<'_>) -> Result<(), Stop> {
        if let (Hit::Stored { columns, rows }, Some(groups)) = (&hit, &mut self.groups) {
            let examined = self.examined + rows.at_most().div_ceil(STORED_ROWS_PER_ROW);
            if rows.at_most() > 1
                && examined <= MAX_ROWS
                && let Some(rows) = rows.unbroken()
                && groups
                    .push_totals(self.lookup, rows.len(), |index| columns[index].summarize(rows.clone()))
                    .ok_or(Stop::Decline)?
            {
                self.examined = examined;
                return Ok(());
            }
        }
        match hit {
            Hit::Fresh(row) => {
                let columns = &self.lookup.columns;
                // Past the table's columns is the row id.
                let cell = |index: usize| row.values.get(columns[index]).cloned().unwrap_or(Value::Int(row.id as i64));
                self.examine(cell).ok_or(Stop::Decline)?;
            }
            // Its size is known, so there is no need to find out the slow way.
            Hit::Stored { rows, .. } if self.examined + rows.at_most().min(self.needed) > MAX_ROWS => {
                return Err(Stop::Decline);
            }
            Hit::Stored { columns, rows } => {
                self.take_run(rows, |row, index| columns[index].get(row))?;
            }
        }
        self.wants_more()
    }

    pub fn take_found(&mut self, find: Find<'_>) -> Result<(), Stop> {
        let (lookup, columns) = (self.lookup, &self.lookup.columns);
        match find {
            Find::Here(hit) => return self.take(hit),
            Find::Rows(rows) => {
                let had_enough = self.take_run(rows.live(), |row, index| rows.get(row, columns[index]))?;
                if !had_enough && rows.is_cut() {
                    return Err(Stop::Short);
                }
            }
            Find::Totals(totals) => {
                self.examined += totals.rows().div_ceil(STORED_ROWS_PER_ROW);
                let groups = self.groups.as_mut().filter(|_| self.examined <= MAX_ROWS).ok_or(Stop::Decline)?;
                if groups.push_totals(lookup, totals.rows(), |index| totals.summary(columns[index])) != Some(true) {
                    return Err(Stop::Decline);
                }
            }
        }
        self.wants_more()
    }

    /// Examines as many of some rows in sort order as can reach the answer, and gives whether there were that many.
    #[inline]
    fn take_run(
        &mut self,
        mut rows: impl DoubleEndedIterator<Item = usize>,
        cell: impl Fn(usize, usize) -> Value,
    ) -> Result<bool, Stop> {
        let wanted = self.lookup.cutoff.map(|cutoff| cutoff.wanted);
        let enough = if wanted == Some(Wanted::Any) { self.needed } else { self.needed.saturating_add(self.kept) };
        while self.kept < enough
            && let Some(row) = if wanted == Some(Wanted::Last) { rows.next_back() } else { rows.next() }
        {
            self.examine(|index| cell(row, index)).ok_or(Stop::Decline)?;
        }
        Ok(self.kept >= enough)
    }

    #[inline]
    fn wants_more(&self) -> Result<(), Stop> {
        match self.lookup.cutoff.map(|cutoff| cutoff.wanted) {
            Some(Wanted::Any) if self.kept >= self.needed => Err(Stop::Enough),
            _ if self.kept >= self.enough_here => Err(Stop::EnoughHere),
            _ => Ok(()),
        }
    }

    /// Builds a row behind those kept so far, from the value of each of the lookup's columns.
    fn examine(&mut self, column: impl Fn(usize) -> Value) -> Option<()> {
        let (lookup, scope) = (self.lookup, self.scope);
        self.examined += 1;
        let row = next_row(&mut self.cells, self.kept, lookup);
        for (index, cell) in lookup.column_cells.iter().enumerate() {
            row[cell.0 as usize] = column(index);
        }
        let mut stays = true;
        for step in &lookup.per_row {
            stays = stays && scope.apply(step, row)?;
        }
        self.string_bytes += row.iter().map(Value::heap_size).sum::<usize>();
        if self.examined > MAX_ROWS || self.string_bytes > MAX_STRING_BYTES || scope.context.check_cancelled().is_err()
        {
            return None;
        }
        if let Some(groups) = self.groups.as_mut().filter(|_| stays) {
            let (firsts, row) = self.cells.split_at(self.kept * lookup.cell_names.len());
            stays = groups.push(firsts, row, scope)?;
        }
        self.kept += usize::from(stays);
        Some(())
    }

    /// Does the steps that need all the rows, and gives the indexes of the answer's rows in order.
    pub fn finish(&mut self) -> Option<SmallVec<[usize; 4]>> {
        let (lookup, scope) = (self.lookup, self.scope);
        let width = lookup.cell_names.len();
        if lookup.fold.as_ref().is_some_and(|fold| fold.keys.is_empty()) {
            next_row(&mut self.cells, 0, lookup);
            self.kept = 1;
        }
        if let Some(groups) = &self.groups {
            (0..self.kept).try_for_each(|group| groups.finish(group, &mut self.cells[group * width..][..width]))?;
        }
        let mut order: SmallVec<_> = (0..self.kept).collect();
        for step in &lookup.finally {
            match step {
                Step::Sort(keys) => order.sort_by(|a, b| compare(keys, self.row(*a), self.row(*b))),
                Step::Limit(limit) => {
                    let window = scope.window(*limit)?;
                    order.truncate(window.end);
                    order.drain(..window.start.min(order.len()));
                }
                Step::Filter(_) | Step::Map(..) => {
                    for index in std::mem::take(&mut order) {
                        let row = &mut self.cells[index * width..][..width];
                        if scope.apply(step, row)? {
                            order.push(index);
                        }
                        if let Step::Map(cell, _) = step {
                            self.string_bytes += row[cell.0 as usize].heap_size();
                        }
                        if self.string_bytes > MAX_STRING_BYTES {
                            return None;
                        }
                    }
                }
            }
        }
        Some(order)
    }
}

/// The row after the first `kept`. It may still hold the cells of one that was not kept.
fn next_row<'a>(cells: &'a mut SmallVec<[Value; 8]>, kept: usize, lookup: &Lookup) -> &'a mut [Value] {
    let width = lookup.cell_names.len();
    cells.resize((kept + 1) * width, Value::Null);
    &mut cells[kept * width..]
}

fn compare(keys: &[Order], a: &[Value], b: &[Value]) -> Ordering {
    let by_key = |key: &Order| {
        let (a, b) = (&a[key.cell.0 as usize], &b[key.cell.0 as usize]);
        let reversed = if a.is_null() || b.is_null() { key.nulls_first } else { key.descending };
        if reversed { b.cmp(a) } else { a.cmp(b) }
    };
    keys.iter().map(by_key).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

//! Answers a scan by seeking a join's keys, where they turn out to be few and the table is in their order.
//!
//! The keys, with the scan's own equalities, must give a unique key or the first columns of the sort order. If they
//! prove to have many rows, what was found is dropped and the scan runs after all.

use std::ops::{Bound, ControlFlow};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fulmar_functions::{Optimization, Slot};
use fulmar_planner::Scan;
use fulmar_tables::{Hit, Seek, SeekKey, View};
use fulmar_types::{ColumnBuilder, Error, Result, Test, Type, Value, value_at};
use futures::future::try_join_all;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::{FewKeys, JoinFilter};
use crate::chunk::{CHUNK_ROWS, Chunk};
use crate::pipeline::Source;
use crate::run::{Counters, Run};
use crate::step::expression::Conjunction;

/// A search of one run of tablets costs about as much as testing this many rows on their encoding.
const ROWS_PER_SEARCH: usize = 1024;
const MAX_KEYS: usize = 1024;
/// Reading a row that was found costs about as much as testing this many.
const ROWS_PER_HIT: usize = 32;
/// On a cold cache their reads overlap.
const SEEKS_AT_ONCE: usize = 16;

pub struct Lookup {
    scan: Scan,
    /// Positions in the table. A field is worked out from its whole column's values.
    columns: Vec<usize>,
    /// Indexes into `columns`.
    output: Vec<usize>,
    join_filters: Vec<(usize, Arc<JoinFilter>)>,
    view: View,
    run: Arc<Run>,
    counters: Arc<Counters>,
}

/// Every row that is wanted has one of these combinations of values in the columns at `positions`.
struct Alternatives {
    positions: Vec<usize>,
    values: Vec<Vec<Value>>,
}

impl Lookup {
    /// None if no join filters a column that a seek could use.
    pub fn new(
        scan: &Scan,
        output: &[(Slot, usize)],
        join_filters: &[(usize, Arc<JoinFilter>)],
        view: &View,
        run: &Arc<Run>,
        counters: &Arc<Counters>,
    ) -> Option<Self> {
        let table = &scan.table;
        let is_indexed =
            |at: &usize| table.sort_by.contains(at) || table.keys.iter().any(|key| key.columns.contains(at));
        let source = |at: usize| scan.field_at(at).map_or(at, |field| field.column);
        // A merged row has no id.
        let is_found =
            |&(_, at): &(Slot, usize)| source(at) < table.row_id_position() + usize::from(!table.is_aggregate());
        let applies = run.context.uses(Optimization::LookupJoin)
            && join_filters.iter().any(|(at, _)| is_indexed(at))
            && scan.columns.iter().all(is_found);
        applies.then(|| Self {
            columns: scan.columns.iter().map(|&(_, at)| source(at)).collect(),
            output: output.iter().filter_map(|wanted| scan.columns.iter().position(|own| own == wanted)).collect(),
            scan: scan.clone(),
            join_filters: join_filters.to_vec(),
            view: view.clone(),
            run: run.clone(),
            counters: counters.clone(),
        })
    }

    /// Tries itself before `scan`, which would read `rows`.
    pub fn before(self, scan: Source, rows: usize) -> Source {
        let open_scan = match scan {
            Source::Leaf(open) if rows >= ROWS_PER_SEARCH => open,
            other => return other,
        };
        let found = async move { self.find(rows).await }.boxed().shared();
        Source::Leaf(Arc::new(move |partition| {
            let (found, open_scan) = (found.clone(), open_scan.clone());
            let chunks = async move {
                Ok::<_, Error>(match found.await? {
                    Some(chunk) => stream::iter((partition == 0 && chunk.rows > 0).then_some(Ok(chunk))).boxed(),
                    None => open_scan(partition),
                })
            };
            stream::once(chunks).try_flatten().boxed()
        }))
    }

    /// None if the scan is the better way.
    async fn find(&self, table_rows: usize) -> Result<Option<Chunk>> {
        let Some((unique, keys)) = self.choose(table_rows).await? else { return Ok(None) };
        let rows_left = AtomicUsize::new((table_rows / ROWS_PER_HIT).min(CHUNK_ROWS));
        let mut builders: Vec<_> =
            self.columns.iter().map(|&at| ColumnBuilder::new(self.scan.table.type_at(at))).collect();
        for keys in keys.chunks(SEEKS_AT_ONCE) {
            self.run.check_wanted()?;
            let mut seeks = Vec::with_capacity(keys.len());
            for key in keys {
                seeks.push(self.seek(unique, key, &rows_left).boxed());
            }
            for cells in try_join_all(seeks).await? {
                let Some(cells) = cells else { return Ok(None) };
                for (at, cell) in cells.iter().enumerate() {
                    builders[at % self.columns.len()].push(cell)?;
                }
            }
        }
        self.counters.keys_sought.add(keys.len());
        let finish = |(builder, &(_, at)): (&mut ColumnBuilder, &(Slot, usize))| match self.scan.field_at(at) {
            Some(field) => field.access.compute(&builder.finish(), builder.ty()),
            None => builder.finish(),
        };
        let columns: Vec<_> = builders.iter_mut().zip(&self.scan.columns).map(finish).collect();
        let chunk = Chunk { rows: columns[0].len(), columns };
        let slots: Vec<_> = self.scan.columns.iter().map(|&(slot, _)| slot).collect();
        let keep = Conjunction::new(&self.scan.filters, &slots)?.test(&chunk, &self.run.context)?;
        chunk.select(&self.output).filter(&keep).map(Some)
    }

    /// The cells of one key's rows, unless the scan must take over.
    async fn seek(&self, unique: Option<usize>, key: &[Value], rows_left: &AtomicUsize) -> Result<Option<Vec<Value>>> {
        let key = match unique {
            Some(unique) => SeekKey::Unique(unique, key),
            None => SeekKey::Sorted { prefix: key, range: (Bound::Unbounded, Bound::Unbounded) },
        };
        let seek = Seek { table: self.scan.table.id, key, tests: &[], columns: &self.columns };
        let (mut cells, mut is_whole) = (Vec::new(), true);
        let mut visit = |hit: Hit<'_>| {
            let rows = if let Hit::Stored { rows, .. } = &hit { rows.at_most() } else { 1 };
            let left = rows_left.load(Relaxed).checked_sub(rows);
            rows_left.store(left.unwrap_or(0), Relaxed);
            match hit {
                _ if left.is_none() => is_whole = false,
                Hit::Fresh(row) => {
                    // Past the table's columns is the row id.
                    let cell = |&at: &usize| row.values.get(at).cloned().unwrap_or(Value::Int(row.id as i64));
                    cells.extend(self.columns.iter().map(cell));
                }
                Hit::Stored { columns, rows } => {
                    rows.for_each(|row| cells.extend(columns.iter().map(|column| column.get(row))));
                }
            }
            Ok(if is_whole { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        };
        let outcome = self.view.seek(&seek, &mut visit).await;
        match outcome {
            // A sum has overflowed, and the scan knows whether the query needs it.
            Err(error) if error.state().code().starts_with("22") => Ok(None),
            outcome => outcome.map(|()| is_whole.then_some(cells)),
        }
    }

    /// The unique key to seek, or else the sort order, and the values.
    async fn choose(&self, table_rows: usize) -> Result<Option<(Option<usize>, Vec<Vec<Value>>)>> {
        let table = &self.scan.table;
        let known = self.alternatives(2 * table_rows / ROWS_PER_SEARCH).await;
        let unique = table.keys.iter().enumerate().map(|(index, key)| (Some(index), &key.columns[..]));
        let prefixes = (1..=table.sort_by.len()).rev().map(|length| (None, &table.sort_by[..length]));
        for (unique, columns) in unique.chain(prefixes) {
            if self.join_filters.iter().any(|(at, _)| columns.contains(at)) {
                let most = table_rows / ROWS_PER_SEARCH / self.view.seek_depth(table.id, unique)?.max(1);
                if let Some(keys) = combinations(columns, &known, most.min(MAX_KEYS)) {
                    return Ok(Some((unique, keys)));
                }
            }
        }
        Ok(None)
    }

    /// Those of each join that has at most `most_rows`, and of each of the scan's equalities.
    async fn alternatives(&self, most_rows: usize) -> Vec<Alternatives> {
        let mut filtered = Vec::new();
        for (position, filter) in &self.join_filters {
            if let Some((few, column)) = filter.few_keys().await
                && few.rows <= most_rows
            {
                filtered.push((few.clone(), *position, *column));
            }
        }
        filtered.sort_by_key(|(few, ..)| Arc::as_ptr(few).addr());
        let of_joins = filtered.chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0)).map(Alternatives::of_join);
        let of_tests = self.scan.tests.iter().filter_map(|(position, test)| {
            let values = match test {
                Test::In(values) if values.len() <= most_rows => &values[..],
                Test::Range(Bound::Included(low), Bound::Included(high)) if low == high => std::slice::from_ref(low),
                _ => return None,
            };
            // Values of these types that differ may find the same rows.
            let ty = self.scan.type_at(*position);
            let values = values.iter().map(|value| vec![value.clone()]).collect();
            (!ty.is_float() && ty != Type::Char(None)).then(|| Alternatives { positions: vec![*position], values })
        });
        of_joins.chain(of_tests).collect()
    }
}

impl Alternatives {
    /// Each filter comes with its position in the table and its column of the keys.
    fn of_join(filters: &[(Arc<FewKeys>, usize, usize)]) -> Self {
        let few = &filters[0].0;
        let row = |row: usize| {
            let columns = filters.iter().map(|&(_, _, column)| &few.columns[column]);
            columns.map(|(array, ty)| Some(value_at(array, *ty, row)).filter(|value| !value.is_null())).collect()
        };
        let positions = filters.iter().map(|&(_, position, _)| position).collect();
        Self { positions, values: (0..few.rows).filter_map(row).collect() }
    }
}

/// The distinct values that `columns` can have, in order, unless one is unknown or there are more than `most`.
fn combinations(columns: &[usize], known: &[Alternatives], most: usize) -> Option<Vec<Vec<Value>>> {
    let (mut keys, mut open): (_, Vec<_>) = (vec![vec![Value::Null; columns.len()]], (0..columns.len()).collect());
    while let Some(&first) = open.first() {
        let source =
            known.iter().filter(|it| it.positions.contains(&columns[first])).min_by_key(|it| it.values.len())?;
        let find = |at: usize| source.positions.iter().position(|&position| position == columns[at]);
        let given: Vec<_> = open.iter().filter_map(|&at| Some((at, find(at)?))).collect();
        open.retain(|&at| find(at).is_none());
        let mut parts: Vec<Vec<&Value>> =
            source.values.iter().map(|values| given.iter().map(|&(_, from)| &values[from]).collect()).collect();
        parts.sort_unstable();
        parts.dedup();
        if keys.len() * parts.len() > most {
            return None;
        }
        let mut longer = Vec::with_capacity(keys.len() * parts.len());
        for (key, part) in keys.iter().flat_map(|key| parts.iter().map(move |part| (key, part))) {
            let mut key = key.clone();
            given.iter().zip(part).for_each(|(&(at, _), value)| key[at] = (*value).clone());
            longer.push(key);
        }
        keys = longer;
    }
    keys.sort_unstable();
    Some(keys)
}

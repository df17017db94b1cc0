//! Reads a table in each way that a query can, and holds the rows against the model's.

use std::ops::{Bound, ControlFlow, RangeBounds};

use arrow_array::RecordBatch;
use fulmar_state::Table;
use fulmar_types::{Result, Test, Value, value_at};

use super::dice::Dice;
use super::model::{Contents, Values};
use super::{Verdict, Violation, require, schema};
use crate::{Hit, Seek, SeekKey, View};

/// The rows that pass the tests, each followed by its id.
pub(crate) async fn scan(view: &View, table: &Table, tests: &[(usize, Test)]) -> Result<Vec<Values>> {
    let positions = 0..=table.row_id_position();
    let mut rows: Vec<Values> = Vec::new();
    let mut batches: Vec<RecordBatch> = Vec::new();
    if table.is_aggregate() {
        let mut merged = view.merged_rows(table.id, tests)?;
        while let Some(batch) = merged.next().await? {
            batches.push(batch);
        }
    } else {
        let parts = view.scan(table.id, tests)?;
        for tablet in &parts.tablets {
            let mut columns = Vec::new();
            for position in positions.clone() {
                columns.push(tablet.column(position).await?);
            }
            let dead = tablet.dead_positions().await?;
            let live = tablet.rows().filter(|&row| dead.as_ref().is_none_or(|dead| !dead.contains(row)));
            rows.extend(live.map(|row| columns.iter().map(|column| column.get(row)).collect()));
        }
        batches = parts.fresh;
    }
    for batch in &batches {
        let row = |row| positions.clone().map(|at| value_at(batch.column(at), table.type_at(at), row)).collect();
        rows.extend((0..batch.num_rows()).map(row));
    }
    rows.retain(|row| tests.iter().all(|(position, test)| test.matches(&row[*position])));
    Ok(rows)
}

pub(crate) async fn seek(view: &View, table: &Table, key: SeekKey<'_>) -> Result<Vec<Values>> {
    let mut found: Vec<Values> = Vec::new();
    let mut visit = |hit: Hit<'_>| {
        match hit {
            Hit::Fresh(row) => found.push(row.values.to_vec()),
            Hit::Stored { columns, rows } => found.extend(rows.map(|row| columns.iter().map(|c| c.get(row)).collect())),
        }
        Ok(ControlFlow::Continue(()))
    };
    let columns: Vec<_> = (0..table.columns.len()).collect();
    view.seek(&Seek { table: table.id, key, tests: &[], columns: &columns }, &mut visit).await?;
    Ok(found)
}

/// Every row by scan and by seek, and some by a filter, a range of the sort key and each unique key.
pub(super) async fn compare(view: &View, contents: &Contents, dice: &mut Dice) -> Verdict {
    let (table, answer) = (&*contents.table, contents.answer());
    let found = view.catalog().table(table.id);
    require(found == Some(&contents.table), || format!("{} is defined as {found:?}, not {table:?}", table.name))?;
    let expect = |how: &str, mut found: Vec<Values>, passes: &dyn Fn(&Values) -> bool| {
        found.iter_mut().for_each(|row| row.truncate(table.columns.len()));
        found.sort();
        let expected = || answer.iter().filter(|row| passes(row));
        if found.iter().eq(expected()) {
            return Ok(());
        }
        let (extra, lost) =
            (found.iter().find(|row| !expected().any(|its| its == *row)), expected().find(|row| !found.contains(row)));
        let (name, counts) = (&table.name, (found.len(), expected().count()));
        Err(Violation(format!(
            "{how} of {name} has {} rows for {}, with {extra:?} and without {lost:?}",
            counts.0, counts.1
        )))
    };

    expect("a scan", scan(view, table, &[]).await?, &|_| true)?;
    let filter = [schema::filter(dice, contents)];
    expect("a filtered scan", scan(view, table, &filter).await?, &|row| filter[0].1.matches(&row[filter[0].0]))?;

    let everything = (Bound::Unbounded, Bound::Unbounded);
    let sample = dice.any(&answer).cloned().unwrap_or_else(|| schema::rows(dice, table, 1).remove(0));
    let pick = |positions: &[usize], row: &[Value]| -> Values { positions.iter().map(|&at| row[at].clone()).collect() };
    // An open transaction sees a key twice if another has committed it since. A seek of that key stops at the first.
    let has_unique_keys = !contents.repeats_a_key(0);
    if !table.sort_by.is_empty() && has_unique_keys {
        expect("a seek of all", seek(view, table, SeekKey::Sorted { prefix: &[], range: everything }).await?, &|_| {
            true
        })?;
        let (equal, rest) = table.sort_by.split_at(dice.below(table.sort_by.len() + 1));
        let ranged = rest.first().copied().filter(|&position| !sample[position].is_null());
        let range = ranged.map_or(everything, |position| {
            let (from, to) = (Bound::Included(&sample[position]), Bound::Excluded(&sample[position]));
            dice.pick(&[(from, Bound::Unbounded), (Bound::Unbounded, to), (from, from)])
        });
        let prefix = pick(equal, &sample);
        let found = seek(view, table, SeekKey::Sorted { prefix: &prefix, range }).await?;
        let is_in_range = |value: &Value| !value.is_null() && range.contains(value);
        expect("a seek", found, &|row| pick(equal, row) == prefix && ranged.is_none_or(|at| is_in_range(&row[at])))?;
    }
    if has_unique_keys {
        let stranger = schema::rows(dice, table, 1).remove(0);
        for (number, key) in table.keys.iter().enumerate() {
            for values in [pick(&key.columns, &sample), pick(&key.columns, &stranger)] {
                let is_exempt = key.nulls_distinct && values.iter().any(Value::is_null);
                let found = seek(view, table, SeekKey::Unique(number, &values)).await?;
                expect("a seek by key", found, &|row| !is_exempt && pick(&key.columns, row) == values)?;
            }
        }
    }
    Ok(())
}

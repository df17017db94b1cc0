//! Computes one window call for every row of a partition.

use fulmar_functions::{RowAccumulator, WindowFunction};
use fulmar_types::{ColumnBuilder, Error, Result, SqlState, Value};

use super::sliding::Sliding;
use super::{Call, Partition};
use crate::run::Run;

pub(super) fn evaluate(call: &Call, partition: &Partition, out: &mut ColumnBuilder, run: &Run) -> Result<()> {
    let mut rows = (0..partition.groups()).flat_map(|group| {
        (partition.peers[group]..partition.peers[group + 1]).map(move |row| run.check_wanted().map(|()| (row, group)))
    });
    let WindowFunction::Aggregate(aggregate) = call.function else {
        return rows.try_for_each(|at| out.push(&positional(call, partition, at?)?));
    };
    let add = |accumulator: &mut RowAccumulator, row| {
        if call.filter.is_some_and(|filter| filter.value(partition.chunk, row) != Value::Bool(true)) {
            return Ok(());
        }
        match call.args[..] {
            [arg] => accumulator.push(&[arg.value(partition.chunk, row)]),
            _ => accumulator.push(&call.args.iter().map(|arg| arg.value(partition.chunk, row)).collect::<Vec<_>>()),
        }
    };
    let types: Vec<_> = call.args.iter().map(|arg| arg.ty).collect();
    let mut sliding = Sliding::new(aggregate.row_accumulator(&types)?, &add);
    if call.frame.exclusion.is_none() {
        return rows.try_for_each(|at| {
            let (row, group) = at?;
            out.push(sliding.value(call.frame.rows(partition, row, group))?)
        });
    }
    let mut past_gap = Sliding::new(aggregate.row_accumulator(&types)?, &add);
    rows.try_for_each(|at| {
        let (row, group) = at?;
        let [before, mut own, after] = call.frame.pieces(partition, row, group);
        let mut whole = sliding.accumulator(before)?;
        own.try_for_each(|row| add(&mut whole, row))?;
        whole.merge(&past_gap.accumulator(after)?)?;
        out.push(&whole.value()?)
    })
}

fn positional(call: &Call, partition: &Partition, (row, group): (usize, usize)) -> Result<Value> {
    let rows = partition.rows();
    let arg = |at: usize, row| call.args.get(at).map(|arg| arg.value(partition.chunk, row));
    let value_in = |row: Option<usize>| row.and_then(|row| arg(0, row)).unwrap_or(Value::Null);
    let frame = || call.frame.pieces(partition, row, group).into_iter().flatten();
    let not_positive = |state, name| Error::new(state, format!("argument of {name} must be greater than zero"));
    let (before, through) = (partition.peers[group] - rows.start, partition.peers[group + 1] - rows.start);
    Ok(match call.function {
        WindowFunction::RowNumber => Value::Int((row - rows.start + 1) as i64),
        WindowFunction::Rank => Value::Int(before as i64 + 1),
        WindowFunction::DenseRank => Value::Int(group as i64 + 1),
        WindowFunction::PercentRank => Value::Float(before as f64 / (rows.len() - 1).max(1) as f64),
        WindowFunction::CumeDist => Value::Float(through as f64 / rows.len() as f64),
        WindowFunction::Ntile => match arg(0, rows.start) {
            Some(Value::Int(tiles @ 1..)) => Value::Int(tile(row - rows.start, rows.len(), tiles as usize) as i64 + 1),
            Some(Value::Int(_)) => return Err(not_positive(SqlState::InvalidArgumentForNtile, "ntile")),
            _ => Value::Null,
        },
        WindowFunction::Lag | WindowFunction::Lead => {
            let Value::Int(distance) = arg(1, row).unwrap_or(Value::Int(1)) else { return Ok(Value::Null) };
            let distance = if call.function == WindowFunction::Lag { distance.saturating_neg() } else { distance };
            match row.checked_add_signed(distance as isize).filter(|other| rows.contains(other)) {
                None => arg(2, row).unwrap_or(Value::Null),
                other => value_in(other),
            }
        }
        WindowFunction::FirstValue => value_in(frame().next()),
        WindowFunction::LastValue => value_in(frame().next_back()),
        WindowFunction::NthValue => match arg(1, row) {
            Some(Value::Int(nth @ 1..)) => value_in(frame().nth(nth as usize - 1)),
            Some(Value::Int(_)) => return Err(not_positive(SqlState::InvalidArgumentForNthValue, "nth_value")),
            _ => Value::Null,
        },
        WindowFunction::Aggregate(_) => return Err(Error::internal("an aggregate was taken for a ranking")),
    })
}

/// The first `rows % tiles` tiles have one row more.
fn tile(index: usize, rows: usize, tiles: usize) -> usize {
    let (size, larger) = (rows / tiles, rows % tiles);
    match index.checked_sub(larger * (size + 1)) {
        None => index / (size + 1),
        Some(rest) => larger + rest / size,
    }
}

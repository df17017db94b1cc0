//! Seeks of unmerged facts, for a query whose own aggregates do the merging.
//!
//! Such a query would not notice a key whose sum has overflowed, and a merged seek would. So the facts count only if no
//! sum can have: a file holds a key once, and adds at most its largest value.

use std::ops::ControlFlow;
use std::sync::Arc;

use fulmar_state::{Measure, Table};
use fulmar_types::{Result, Type, Value};
use smallvec::SmallVec;

use super::fresh_index::FreshFacts;
use super::partial::Rule;
use super::seek::needs_merging;
use crate::read::{Hit, Part, Search, Seek, View, Visit};

impl View {
    /// As [`View::seek`], but a key of an aggregate table may come as several rows. Gives false if they cannot stand
    /// for the merged ones, and what was visited must then be discarded.
    pub async fn seek_facts(&self, seek: &Seek<'_>, visit: &mut Visit<'_>) -> Result<bool> {
        let parts = self.parts(seek.table)?;
        let Some(table) = parts.iter().flatten().map(|part| &*part.layout.table).next() else { return Ok(true) };
        if !table.is_aggregate() || !needs_merging(&parts) {
            return self.seek(seek, visit).await.map(|()| true);
        }
        let Some(search) = Search::new(table, seek)? else { return Ok(true) };
        let mut room = Room::new(table, seek.columns);
        for part in parts.iter().flatten() {
            let mut checked = |hit: Hit<'_>| if room.take(&hit) { visit(hit) } else { Ok(ControlFlow::Break(())) };
            if search.run(part, false, &mut checked).await?.is_break() {
                return Ok(!room.is_spent);
            }
            if part.fresh.is_empty() {
                continue;
            }
            match visit_fresh_facts(*part, &search, seek.columns, &mut checked).await? {
                None => return Ok(false),
                Some(ControlFlow::Break(())) => return Ok(!room.is_spent),
                Some(ControlFlow::Continue(())) => {}
            }
        }
        Ok(true)
    }
}

/// None if the facts of a hot key, which come merged, overflow a sum.
pub(crate) async fn visit_fresh_facts(
    part: Part<'_>,
    search: &Search<'_>,
    columns: &[usize],
    visit: &mut Visit<'_>,
) -> Result<Option<ControlFlow<()>>> {
    let fresh = FreshFacts::of(part, search).await?;
    for (_, facts) in fresh.runs().flat_map(|run| run.matching(part, search)) {
        let mut flow = ControlFlow::Continue(());
        if let Some(mut few) = facts.few() {
            while let Some(fact) = few.next().filter(|_| flow.is_continue()) {
                flow = visit(Hit::Fresh(fact))?;
            }
        } else {
            let mut row = facts.newest().clone();
            for &position in columns {
                let Some(rule) = Rule::of(&part.layout.table, position) else { continue };
                let Some(merged) = rule.narrow(&facts.merged(position)?) else { return Ok(None) };
                Arc::make_mut(&mut row.values)[position] = merged;
            }
            flow = visit(Hit::Fresh(&row))?;
        }
        if flow.is_break() {
            return Ok(Some(flow));
        }
    }
    Ok(Some(ControlFlow::Continue(())))
}

/// How much more each sum may be given before some key's might overflow.
pub(crate) struct Room<'a> {
    table: &'a Table,
    columns: &'a [usize],
    /// For each of `columns` that is a sum, in units of its last digit.
    left: SmallVec<[Option<i128>; 4]>,
    is_spent: bool,
}

impl<'a> Room<'a> {
    pub fn new(table: &'a Table, columns: &'a [usize]) -> Self {
        let limit = |&position: &usize| {
            let rule = Rule::of(table, position).filter(|rule| rule.measure == Measure::Sum)?;
            Some(match rule.ty {
                Type::Int2 => i16::MAX.into(),
                Type::Int4 => i32::MAX.into(),
                Type::Int8 => i64::MAX.into(),
                ty => ty.fixed_decimal().map_or(-1, |(precision, _)| 10_i128.pow(precision.into()) - 1),
            })
        };
        Self { table, columns, left: columns.iter().map(limit).collect(), is_spent: false }
    }

    /// False if the hit may overflow a sum, or holds a measure as a partial value.
    pub fn take(&mut self, hit: &Hit<'_>) -> bool {
        for (index, (&position, left)) in self.columns.iter().zip(&mut self.left).enumerate() {
            let ty = self.table.type_at(position);
            let greatest = match hit {
                Hit::Stored { columns, .. } if columns[index].ty() != ty => None,
                _ if left.is_none() => continue,
                Hit::Fresh(row) => magnitude(&row.values[position], ty),
                Hit::Stored { columns, .. } => {
                    let zone = columns[index].zone();
                    magnitude(&zone.min, ty).zip(magnitude(&zone.max, ty)).map(|(min, max)| min.max(max))
                }
            };
            *left = left.zip(greatest).map(|(left, greatest)| left - greatest).filter(|&left| left >= 0);
            if left.is_none() {
                self.is_spent = true;
                return false;
            }
        }
        true
    }

    /// The same for rows of one file, given at least the least and greatest of their values at each position.
    pub fn take_values<'v, V: Iterator<Item = &'v Value>>(&mut self, values: impl Fn(usize) -> V) -> bool {
        for (&position, left) in self.columns.iter().zip(&mut self.left) {
            let (Some(room), ty) = (left, self.table.type_at(position)) else { continue };
            match values(position).try_fold(0, |greatest, value| Some(magnitude(value, ty)?.max(greatest))) {
                Some(greatest) if greatest <= *room => *room -= greatest,
                _ => self.is_spent = true,
            }
        }
        !self.is_spent
    }
}

/// None if it is not finite.
fn magnitude(value: &Value, ty: Type) -> Option<i128> {
    match value {
        Value::Null => Some(0),
        Value::Int(number) => Some(number.unsigned_abs().into()),
        Value::Numeric(number) if number.is_finite() => number.to_fixed(ty.fixed_decimal()?.1.into())?.checked_abs(),
        _ => None,
    }
}

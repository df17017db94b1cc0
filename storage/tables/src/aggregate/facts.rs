//! Facts as columns, and the fold of one column by groups.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, UInt32Array};
use arrow_select::take::take;
use fulmar_state::Table;
use fulmar_types::{ColumnBuilder, Error, Result, Type, Value, value_at};

use super::groups::Groups;
use super::kernels;
use super::partial::{Partial, Rule};
use super::stored::{cell_at, is_partial};

pub(super) struct Facts<'a> {
    table: &'a Table,
    /// By position, in either stored form. Without row ids, later rows count as later facts.
    columns: &'a [Option<ArrayRef>],
    ids: Option<&'a [i64]>,
}

/// One cell for each group.
pub(super) enum Folded {
    /// Of the declared type, and with nothing lost.
    Plain(ArrayRef),
    Partial(Rule, Vec<Partial>),
}

/// The positions that a fold of these must have: themselves, and what tells which fact came last.
pub(crate) fn inputs_of(table: &Table, positions: &[usize]) -> Vec<usize> {
    let mut inputs = positions.to_vec();
    for &position in positions {
        let rule = Rule::of(table, position);
        inputs.extend(rule.and_then(|rule| rule.order_by));
        let picks_a_fact = rule.map_or_else(|| table.type_at(position).has_unlike_equals(), |rule| rule.is_last());
        inputs.extend(picks_a_fact.then(|| table.row_id_position()));
    }
    inputs.sort_unstable();
    inputs.dedup();
    inputs
}

impl<'a> Facts<'a> {
    pub fn new(table: &'a Table, columns: &'a [Option<ArrayRef>]) -> Self {
        let ids = columns.get(table.row_id_position()).and_then(Option::as_ref);
        Self { table, columns, ids: ids.map(|ids| &ids.as_primitive::<Int64Type>().values()[..]) }
    }

    #[inline]
    fn id(&self, row: u32) -> u64 {
        self.ids.map_or(row.into(), |ids| ids[row as usize] as u64)
    }

    /// The id that a row keeps in a file, if it has one yet.
    pub fn stored_id(&self, row: u32) -> Option<u64> {
        self.ids.map(|_| self.id(row))
    }

    /// The row of each group that gives it its id, its version and its key's spelling.
    pub fn newest(&self, groups: &Groups) -> UInt32Array {
        let newest = |group: &[u32]| group.iter().copied().max_by_key(|&row| self.id(row)).unwrap_or_default();
        UInt32Array::from_iter_values(groups.iter().map(newest))
    }

    fn column(&self, position: usize) -> Result<&'a ArrayRef> {
        let column = self.columns.get(position).and_then(Option::as_ref);
        column.ok_or_else(|| Error::internal(format!("a merge of table \"{}\" lacks a column", self.table.name)))
    }

    pub fn fold(&self, position: usize, groups: &Groups, newest: &UInt32Array) -> Result<Folded> {
        let array = self.column(position)?;
        let Some(rule) = Rule::of(self.table, position) else { return Ok(Folded::Plain(take(array, newest, None)?)) };
        let column = &self.table.columns[position];
        if !is_partial(column, array) {
            // A fact that is both the newest and not null is last, unless another column orders them.
            let is_newest = rule.is_last() && rule.order_by.is_none() && array.null_count() == 0;
            if is_newest || groups.len() == groups.row_count() {
                return Ok(Folded::Plain(take(array, newest, None)?));
            }
            if let Some(folded) = kernels::fold(array, rule.measure, groups) {
                return Ok(Folded::Plain(folded));
            }
        }
        let order = match rule.order_by {
            Some(position) => Some(self.order_values(position)?),
            None => None,
        };
        let fact = |&row: &u32| {
            let order_of = |at| order.as_ref().map_or(Value::Null, |order| self.value(order, at, row as usize));
            Ok(rule.place(cell_at(column, array, row as usize)?, self.id(row), order_of))
        };
        let states = groups.iter().map(|group| rule.merge_all(group.iter().map(fact)));
        Ok(Folded::Partial(rule, states.collect::<Result<_>>()?))
    }

    fn value(&self, array: &ArrayRef, position: usize, row: usize) -> Value {
        order_value(value_at(array, self.table.type_at(position), row), self.table.type_at(position))
    }

    /// A column in its declared type, row for row.
    fn order_values(&self, position: usize) -> Result<ArrayRef> {
        let (column, array) = (&self.table.columns[position], self.column(position)?);
        match Rule::of(self.table, position).filter(|_| is_partial(column, array)) {
            None => Ok(array.clone()),
            Some(rule) => {
                let cells = (0..array.len()).map(|row| cell_at(column, array, row)).collect::<Result<_>>()?;
                Ok(Folded::Partial(rule, cells).narrow()?.0)
            }
        }
    }
}

/// A value as `last` compares it: `bpchar` ignores trailing spaces.
pub(super) fn order_value(value: Value, ty: Type) -> Value {
    match value {
        Value::Text(text) if ty == Type::Char(None) => Value::Text(text.trim_end_matches(' ').into()),
        value => value,
    }
}

impl Folded {
    /// The values in the declared type, and the groups that are null there because their sums do not fit.
    pub fn narrow(&self) -> Result<(ArrayRef, Vec<usize>)> {
        let (rule, states) = match self {
            Self::Plain(array) => return Ok((array.clone(), Vec::new())),
            Self::Partial(rule, states) => (rule, states),
        };
        let mut values = ColumnBuilder::with_capacity(rule.ty, states.len());
        let mut overflowed = Vec::new();
        for (group, state) in states.iter().enumerate() {
            let value = rule.narrow(state);
            overflowed.extend(value.is_none().then_some(group));
            values.push(&value.unwrap_or_default())?;
        }
        Ok((values.finish(), overflowed))
    }
}

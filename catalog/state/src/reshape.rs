//! The changes of definition that need no rewrite, and what they do to fresh rows and to the descriptions of files.
//!
//! A file's bytes name columns by id, so they stay as they are: a reader supplies what they lack and widens the rest.

use std::sync::Arc;

use fulmar_types::{Type, Value, Zone, key};

use crate::{Column, DataFile, Fresh, FreshRow, KeySpan, Measure, Row, Table, TableState, UniqueKey};

/// Whether every value of `from` is one of `to`, in the same order. A number must keep its scale too, since a reader
/// widens what a file stores in one step, however many the column has taken.
pub fn is_widening(from: Type, to: Type) -> bool {
    fn at_least<T: Ord>(to: Option<T>, from: Option<T>) -> bool {
        to.is_none_or(|to| from.is_some_and(|from| to >= from))
    }
    let digits = |ty| match ty {
        Type::Int2 => 5,
        Type::Int4 => 10,
        _ => 19,
    };
    match (from, to) {
        _ if from == to => true,
        _ if from.is_integer() && to.is_integer() => digits(to) >= digits(from),
        (_, Type::Numeric(to)) if from.is_integer() => {
            to.is_none_or(|(precision, scale)| scale == 0 && precision >= digits(from))
        }
        (Type::Numeric(_), Type::Numeric(None)) | (Type::Float4, Type::Float8) => true,
        (Type::Numeric(Some(from)), Type::Numeric(Some(to))) => to.1 == from.1 && to.0 >= from.0,
        (Type::Varchar(_), Type::Text) | (Type::Text, Type::Varchar(None)) => true,
        (Type::Varchar(from), Type::Varchar(to)) | (Type::Char(from @ Some(_)), Type::Char(to @ Some(_))) => {
            at_least(to, from)
        }
        (Type::Time(from), Type::Time(to))
        | (Type::Timestamp(from), Type::Timestamp(to))
        | (Type::Timestamptz(from), Type::Timestamptz(to)) => at_least(to, from),
        _ => false,
    }
}

/// A value as one of `to`, which is a widening of its type.
pub fn widen(value: &Value, to: Type) -> Value {
    match (value, to) {
        (Value::Int(number), Type::Numeric(_)) => Value::Numeric((*number).into()),
        _ => value.clone(),
    }
}

/// A row of `old` as one of `new`.
pub fn reshape_row(old: &Table, new: &Table, row: &[Value]) -> Row {
    Reshape::new(old, new).row(row)
}

struct Reshape<'a> {
    old: &'a Table,
    new: &'a Table,
    /// For each new column, its position among the old.
    sources: Vec<Option<usize>>,
}

impl<'a> Reshape<'a> {
    fn new(old: &'a Table, new: &'a Table) -> Self {
        Self { old, new, sources: new.columns.iter().map(|column| old.position_of_id(column.id)).collect() }
    }

    fn columns(&self) -> impl Iterator<Item = (&Column, Option<usize>)> {
        self.new.columns.iter().zip(self.sources.iter().copied())
    }

    fn row(&self, row: &[Value]) -> Row {
        let value = |(column, source): (&Column, Option<usize>)| match source {
            Some(source) => widen(&row[source], column.ty),
            None => column.missing.clone(),
        };
        self.columns().map(value).collect()
    }

    fn are_same(&self, new: &[usize], old: &[usize]) -> bool {
        new.iter().map(|&position| self.sources[position]).eq(old.iter().copied().map(Some))
    }

    /// The old key that guarantees this new one.
    fn old_key(&self, key: &UniqueKey) -> Option<usize> {
        let is_same = |old: &UniqueKey| self.are_same(&key.columns, &old.columns);
        self.old.keys.iter().position(|old| is_same(old) && old.nulls_distinct == key.nulls_distinct)
    }

    /// The end of the new sort order, if that is the old one followed by added columns of an aggregate table.
    fn added_to_order(&self) -> Option<&[usize]> {
        let (kept, added) = self.new.sort_by.split_at_checked(self.old.sort_by.len())?;
        let is_constant = |&position: &usize| self.new.is_aggregate() && self.sources[position].is_none();
        (self.are_same(kept, &self.old.sort_by) && added.iter().all(is_constant)).then_some(added)
    }

    fn keeps_values(&self, position: usize) -> bool {
        let (new, column) = (self.new, &self.new.columns[position]);
        let Some(old) = self.sources[position].map(|source| &self.old.columns[source]) else {
            // Each unmerged fact would add the default once more.
            return column.measure != Some(Measure::Sum) || column.missing.is_null() || column.missing == Value::Int(0);
        };
        if old.measure != column.measure || !is_widening(old.ty, column.ty) {
            return false;
        }
        let is_in_a_key = new.sort_by.contains(&position)
            || new.keys.iter().any(|key| key.columns.contains(&position))
            || new.partition_by.iter().any(|term| term.column() == position);
        let orders_a_last = Some(Measure::Last { order_by: Some(column.id) });
        let is_in_partial_values = matches!(column.measure, Some(Measure::Last { .. }))
            || (column.measure == Some(Measure::Sum) && old.ty == Type::Float4)
            || new.columns.iter().any(|other| other.measure == orders_a_last);
        let changes_encoding = old.ty.is_integer() != column.ty.is_integer();
        old.ty == column.ty || !(is_in_partial_values || is_in_a_key && changes_encoding)
    }

    fn file(&self, file: &DataFile) -> DataFile {
        let widened = |zone: &Zone, ty| Zone { min: widen(&zone.min, ty), max: widen(&zone.max, ty), ..zone.clone() };
        let rows = u64::from(file.rows);
        let zones = self.columns().map(|(column, source)| match source.and_then(|source| file.zones.get(source)) {
            Some(zone) => widened(zone, column.ty),
            None if column.missing.is_null() => Zone { nulls: rows, rows, ..Zone::default() },
            None => Zone { min: column.missing.clone(), max: column.missing.clone(), nulls: 0, rows, distinct: 1 },
        });
        let keys = self.new.keys.iter().map(|key| file.keys.get(self.old_key(key)?)?.clone());
        let mut reshaped = DataFile { zones: zones.collect(), keys: keys.collect(), ..file.clone() };
        let indexed = self.new.indexed_ids();
        reshaped.indexes.retain(|index| indexed.contains(&index.column));

        let mut suffix = Vec::new();
        for column in self.added_to_order().unwrap_or_default().iter().map(|&position| &self.new.columns[position]) {
            key::encode(&column.missing, column.ty, &mut suffix);
        }
        for tablet in &mut reshaped.tablets {
            let [first, last] =
                [&tablet.sort_keys.first, &tablet.sort_keys.last].map(|key| [key, &suffix[..]].concat());
            tablet.sort_keys = KeySpan { first: first.into(), last: last.into() };
            let kept = tablet.zones.iter().filter_map(|(old, zone)| {
                let position = self.sources.iter().position(|source| *source == Some(*old))?;
                Some((position, widened(zone, self.new.columns[position].ty)))
            });
            tablet.zones = kept.collect();
        }
        reshaped
    }
}

impl Table {
    /// Whether files that were written for `old` cannot serve this definition.
    pub fn needs_rewrite_from(&self, old: &Table) -> bool {
        let reshape = Reshape::new(old, self);
        let terms = self.partition_by.iter().map(|term| reshape.sources[term.column()].map(|source| term.of(source)));
        self.is_aggregate() != old.is_aggregate()
            || reshape.added_to_order().is_none()
            || !terms.eq(old.partition_by.iter().copied().map(Some))
            || self.keys.iter().any(|key| reshape.old_key(key).is_none())
            || !(0..self.columns.len()).all(|position| reshape.keeps_values(position))
    }
}

impl DataFile {
    /// The description of a file of `old` as one of `new`.
    pub fn reshaped(&self, old: &Table, new: &Table) -> Self {
        Reshape::new(old, new).file(self)
    }
}

impl TableState {
    pub(crate) fn reshape(&mut self, new: Arc<Table>) {
        let old = std::mem::replace(&mut self.table, new.clone());
        let reshape = Reshape::new(&old, &new);
        self.set_files(self.files.iter().map(|file| Arc::new(reshape.file(file))).collect());
        let rows = self.fresh.rows().iter().map(|row| FreshRow { values: reshape.row(&row.values), ..*row });
        self.fresh = Fresh::with_dead(&new, rows, &self.dead);
    }
}

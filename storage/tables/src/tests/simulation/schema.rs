//! Random definitions, changes of definition, rows and filters. Values are few, so that they meet.

use std::ops::Bound;
use std::time::Duration;

use fulmar_state::{Column, Measure, PartitionBy, Table, TableDefinition, TimeUnit, UniqueKey};
use fulmar_types::datetime::MICROS_PER_HOUR;
use fulmar_types::{CompareOp, Test, Type, Value};

use super::dice::Dice;
use super::model::{Contents, Values};

const HISTORY_SECONDS: [u64; 5] = [0, 20, 20, 60, 900];
pub(super) const LONGEST_HISTORY: Duration = Duration::from_secs(900);
/// The columns that keys are made of have this many values.
const KEY_VALUES: i64 = 160;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Plain,
    Keyed,
    Aggregate,
}

pub(super) fn definition(dice: &mut Dice, name: String, kind: Kind) -> TableDefinition {
    let measure = |name, ty, measure| Column { measure: Some(measure), ..Column::new(name, ty) };
    let columns = match kind {
        Kind::Plain | Kind::Keyed => vec![
            Column::new("id", Type::Int4),
            Column::new("code", Type::Int4),
            Column::new("label", Type::Text),
            Column::new("time", Type::Timestamp(None)),
            Column::new("amount", Type::Int2),
        ],
        Kind::Aggregate => {
            let always = vec![
                Column::new("label", Type::Text),
                Column::new("slot", Type::Int4),
                measure("stamp", Type::Int4, Measure::Max),
                measure("total", Type::Int4, Measure::Sum),
            ];
            let others = vec![
                measure("ratio", Type::Float8, Measure::Sum),
                measure("low", Type::Int2, Measure::Min),
                measure("bits", Type::Int4, Measure::BitOr),
                measure("latest", Type::Int4, Measure::Last { order_by: None }),
                measure("newest", Type::Text, Measure::Last { order_by: Some(3) }),
            ];
            [always, dice.some(others, 3)].concat()
        }
    };
    let mut keys = Vec::new();
    if let Kind::Keyed = kind {
        keys.push(UniqueKey::primary("id_key", dice.pick(&[vec![0], vec![0], vec![0, 4]])));
        keys.extend(dice.percent(70).then(|| UniqueKey::unique("code_key", vec![1])));
    }
    let (sort_by, partition_by) = layout(dice, &columns);
    let history = Duration::from_secs(dice.pick(&HISTORY_SECONDS));
    let parameters = vec![("serving".into(), (!partition_by.is_empty()).to_string())];
    TableDefinition { name, columns, keys, sort_by, partition_by, history, parameters, ..TableDefinition::default() }
}

fn layout(dice: &mut Dice, columns: &[Column]) -> (Vec<usize>, Vec<PartitionBy>) {
    let plain: Vec<_> = (0..columns.len()).filter(|&position| columns[position].measure.is_none()).collect();
    let position = dice.pick(&plain);
    let term = match columns[position].ty {
        Type::Timestamp(_) => PartitionBy::Time(TimeUnit::Day, position),
        Type::Text => PartitionBy::Column(position),
        _ => PartitionBy::Bucket(3, position),
    };
    (dice.some(plain, 2), Vec::from_iter(dice.percent(40).then_some(term)))
}

/// Another definition of the table, and the change in words. It may need a rewrite.
pub(super) fn altered(dice: &mut Dice, old: &Table, unused_name: String) -> (Table, String) {
    let mut table = old.clone();
    let position = dice.below(old.columns.len());
    let column = &old.columns[position];
    let is_sum = column.measure == Some(Measure::Sum);
    let peers = old.columns.iter().filter(|other| other.measure.is_some() == column.measure.is_some()).count();
    // Within one statement, facts of different keys have no order that a `last` could go by once their keys are one.
    let has_last = old.columns.iter().any(|column| matches!(column.measure, Some(Measure::Last { .. })));
    let words = match dice.below(9) {
        0 | 1 => {
            let measures = [None, Some(Measure::Max), Some(Measure::Last { order_by: None })];
            let measure = dice.pick(&measures).filter(|_| old.is_aggregate());
            let missing = dice.pick(&[Value::Null, Value::Int(2)]);
            let words = format!("add {unused_name} {measure:?} default {missing:?}");
            table.columns.push(Column {
                id: old.next_column_id,
                measure,
                missing,
                ..Column::new(unused_name, Type::Int4)
            });
            table.next_column_id += 1;
            words
        }
        2 if peers > 1 && column.name != "stamp" && (column.measure.is_some() || !has_last) => {
            table = old.without_column(position);
            format!("drop {}", column.name)
        }
        3 if column.ty.is_integer() && column.name != "stamp" => {
            let is_numeric = !is_sum && column.measure != Some(Measure::BitOr) && dice.percent(25);
            table.columns[position].ty = if is_numeric { Type::Numeric(None) } else { Type::Int8 };
            table.columns[position].missing = fulmar_state::widen(&column.missing, table.columns[position].ty);
            format!("widen {} to {}", column.name, table.columns[position].ty)
        }
        4 => {
            table.history = Duration::from_secs(dice.pick(&HISTORY_SECONDS));
            format!("history {:?}", table.history)
        }
        5 if !old.keys.is_empty() => format!("drop {}", table.keys.remove(dice.below(old.keys.len())).name),
        5 | 6 if !old.is_aggregate() && old.keys.len() < 3 => {
            let mut columns = vec![0, position];
            columns.dedup();
            let key = UniqueKey { nulls_distinct: dice.percent(70), ..UniqueKey::unique(unused_name, columns) };
            let words = format!("add {key:?}");
            table.keys.push(key);
            words
        }
        7 => {
            table.name = unused_name;
            format!("rename to {}", table.name)
        }
        _ => {
            (table.sort_by, table.partition_by) = layout(dice, &old.columns);
            format!("sort by {:?}, partition by {:?}", table.sort_by, table.partition_by)
        }
    };
    table.settle();
    (table, words)
}

pub(super) fn value(dice: &mut Dice, column: &Column) -> Value {
    if !column.not_null && column.name != "id" && dice.percent(12) {
        return Value::Null;
    }
    let value = match (&*column.name, column.ty) {
        ("id" | "code", _) => Value::Int(dice.int(0..KEY_VALUES)),
        (_, Type::Text) => Value::Text(dice.pick(&["", "ash", "birch", "a cedar of some length"]).into()),
        (_, Type::Timestamp(_)) => Value::Timestamp(dice.int(-4..4) * 9 * MICROS_PER_HOUR),
        // Quarters add up exactly, in any order.
        (_, Type::Float8) => Value::Float(dice.int(-20..20) as f64 / 4.0),
        _ if column.measure.is_some() => Value::Int(dice.int(-20..20)),
        _ => Value::Int(dice.int(0..6)),
    };
    fulmar_state::widen(&value, column.ty)
}

/// Some loads come in order of their first column, and so make files that do not overlap.
pub(super) fn rows(dice: &mut Dice, table: &Table, count: usize) -> Vec<Values> {
    let mut rows: Vec<Values> =
        (0..count).map(|_| table.columns.iter().map(|column| value(dice, column)).collect()).collect();
    if table.columns[0].name == "id" && dice.percent(40) {
        for (row, id) in rows.iter_mut().zip(dice.int(0..KEY_VALUES)..) {
            row[0] = fulmar_state::widen(&Value::Int(id), table.columns[0].ty);
        }
    }
    rows
}

/// A test of a column that is no measure, which some row usually passes.
pub(super) fn filter(dice: &mut Dice, contents: &Contents) -> (usize, Test) {
    let columns = contents.table.columns.iter().enumerate().filter(|(_, column)| column.measure.is_none());
    let (position, column) = dice.any(columns).expect("a table keeps a column that is no measure");
    let mut sample =
        || dice.any(contents.rows.iter()).map_or_else(|| value(dice, column), |row| row.get(column).clone());
    let (one, other) = (sample(), sample());
    let test = if one.is_null() {
        Test::IsNull
    } else if one < other && !other.is_null() && dice.percent(50) {
        Test::Range(Bound::Included(one), Bound::Excluded(other))
    } else {
        Test::compare(CompareOp::Eq, one)
    };
    (position, test)
}

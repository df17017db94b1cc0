//! The tables of a run. All have the same three columns: a key, a value, and the tag of the row's writer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fulmar_state::{Column, DEFAULT_SCHEMA, Measure, Table, TableDefinition, UniqueKey};
use fulmar_types::{Error, Result, Type, Value};

use crate::View;
use crate::tests::simulation::read;

pub(super) type Row = [i64; 3];
/// Sorted rows. An empty table is left out.
pub(super) type Contents = BTreeMap<Sheet, Vec<Row>>;

pub(super) const NO_BATCH: i64 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sheet {
    /// A row for each commit: its tag and its batch id.
    Journal,
    /// Keyed, and updated by reading a row and replacing it.
    Accounts,
    /// Plain: loaded, purged and rewritten.
    Events,
    /// Keyed: writers race for the same keys, one by one and in bulk.
    Claims,
    /// Its one row is only ever locked.
    Guard,
    /// Plain. Only the lock on `Guard` keeps two writers from taking the same number.
    Tickets,
    /// Aggregate: for each key, the sum of its values and the count of its facts.
    Totals,
    /// All the tables that are created and dropped during the run.
    Side,
}

impl Sheet {
    pub const PERMANENT: [Self; 7] =
        [Self::Journal, Self::Accounts, Self::Events, Self::Claims, Self::Guard, Self::Tickets, Self::Totals];

    pub fn has_unique_keys(self) -> bool {
        matches!(self, Self::Accounts | Self::Claims | Self::Tickets)
    }

    pub fn of(table: &Table) -> Self {
        Self::PERMANENT.into_iter().find(|sheet| sheet.name() == table.name).unwrap_or(Self::Side)
    }

    fn name(self) -> String {
        format!("{self:?}")
    }

    pub fn definition(self, history: Duration) -> TableDefinition {
        let measure = (self == Self::Totals).then_some(Measure::Sum);
        let column = |name, measure| Column { measure, ..Column::new(name, Type::Int8) };
        let is_keyed = matches!(self, Self::Accounts | Self::Claims);
        TableDefinition {
            name: self.name(),
            columns: vec![column("key", None), column("value", measure), column("tag", measure)],
            keys: Vec::from_iter(is_keyed.then(|| UniqueKey::primary(format!("{self:?}_pkey"), vec![0]))),
            history,
            parameters: vec![("serving".into(), matches!(self, Self::Accounts | Self::Totals).to_string())],
            ..TableDefinition::default()
        }
    }

    pub fn table(self, view: &View) -> Result<Arc<Table>> {
        let table = view.catalog().table_named(DEFAULT_SCHEMA, &self.name());
        table.cloned().ok_or_else(|| Error::internal(format!("there is no table {self:?}")))
    }
}

fn number(value: &Value) -> i64 {
    value.physical_int().expect("every column is a bigint")
}

pub(super) fn row_of(values: &[Value]) -> Row {
    [0, 1, 2].map(|column| number(&values[column]))
}

/// With their ids, which on an aggregate table mean nothing.
pub(super) async fn scan(view: &View, table: &Table) -> Result<Vec<(Row, u64)>> {
    let rows = read::scan(view, table, &[]).await?;
    Ok(rows.iter().map(|row| (row_of(row), row[3].physical_int().unwrap_or(0) as u64)).collect())
}

pub(super) async fn contents(view: &View) -> Result<Contents> {
    let mut contents = Contents::new();
    for table in view.catalog().tables() {
        let rows = scan(view, table).await?;
        contents.entry(Sheet::of(table)).or_default().extend(rows.into_iter().map(|(row, _)| row));
    }
    contents.retain(|_, rows| !rows.is_empty());
    contents.values_mut().for_each(|rows| rows.sort_unstable());
    Ok(contents)
}

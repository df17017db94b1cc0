//! A table's definition. Keys, sort orders and partitions name columns by position in `columns`.

use std::time::Duration;

use fulmar_types::{Error, Objective, SqlState, Type, Value, key, parse_bool};
use serde::{Deserialize, Serialize};

use crate::{DEFAULT_SET, Index, Materialized, Reference, SchemaId, Template};

pub const DEFAULT_HISTORY: Duration = Duration::from_secs(15 * 60);

/// The OID of a table, view, sequence or index. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableId(pub u32);

impl TableId {
    /// From here up, ids name rows that one statement attaches to its view. The catalog has none.
    pub const FIRST_ATTACHED: Self = Self(0xf000_0000);
}

/// PostgreSQL's table lock modes, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TableLock {
    AccessShare,
    RowShare,
    RowExclusive,
    ShareUpdateExclusive,
    Share,
    ShareRowExclusive,
    Exclusive,
    AccessExclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub sequence: TableId,
    pub always: bool,
}

/// How the facts of one key combine in a column of an aggregate table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Measure {
    Sum,
    Min,
    Max,
    BitOr,
    SketchUnion,
    /// By the column with this id, and then by order of commit.
    Last {
        order_by: Option<u32>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// Names the column in files. Counts from 1, like `attnum`.
    pub id: u32,
    pub name: String,
    pub ty: Type,
    pub not_null: bool,
    pub default: Option<Template>,
    pub generated: Option<Template>,
    pub identity: Option<Identity>,
    pub measure: Option<Measure>,
    /// Its value in the rows that were written before it was added.
    pub missing: Value,
    /// 0 until it has a default or is NOT NULL.
    pub oid: u32,
    /// That of its NOT NULL constraint.
    pub not_null_name: Option<String>,
    /// Whether `*` leaves it out.
    pub hidden: bool,
}

impl Column {
    /// A nullable column with no default, yet to be numbered.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self {
            id: 0,
            name: name.into(),
            ty,
            not_null: false,
            default: None,
            generated: None,
            identity: None,
            measure: None,
            missing: Value::Null,
            oid: 0,
            not_null_name: None,
            hidden: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UniqueKey {
    /// That of its index.
    pub oid: u32,
    /// Such as `stats_pkey`.
    pub name: String,
    pub columns: Vec<usize>,
    pub primary: bool,
    /// Whether a row with a null in any of the columns is exempt.
    pub nulls_distinct: bool,
    /// False for `CREATE UNIQUE INDEX`.
    pub is_constraint: bool,
}

impl UniqueKey {
    pub fn primary(name: impl Into<String>, columns: Vec<usize>) -> Self {
        Self { primary: true, ..Self::unique(name, columns) }
    }

    pub fn unique(name: impl Into<String>, columns: Vec<usize>) -> Self {
        Self { oid: 0, name: name.into(), columns, primary: false, nulls_distinct: true, is_constraint: true }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub oid: u32,
    pub name: String,
    pub expr: Template,
    /// False if rows that were there before it may fail it.
    pub validated: bool,
}

/// Recorded for the tools that read it, and not enforced. Columns are named by id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForeignKey {
    pub oid: u32,
    pub name: String,
    pub columns: Vec<u32>,
    pub references: TableId,
    pub referenced: Vec<u32>,
    /// What followed the referenced columns, as SQL text.
    pub options: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TimeUnit {
    Hour,
    Day,
    Month,
    Year,
}

/// One term of `partition_by`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PartitionBy {
    Column(usize),
    /// A date or timestamp column, cut in UTC.
    Time(TimeUnit, usize),
    /// `bucket(n, column)`: the column's key hash modulo `n`, which is at least 1.
    Bucket(u32, usize),
}

impl PartitionBy {
    pub fn column(self) -> usize {
        match self {
            Self::Column(column) | Self::Time(_, column) | Self::Bucket(_, column) => column,
        }
    }

    /// The same term of another column.
    pub fn of(self, column: usize) -> Self {
        match self {
            Self::Column(_) => Self::Column(column),
            Self::Time(unit, _) => Self::Time(unit, column),
            Self::Bucket(buckets, _) => Self::Bucket(buckets, column),
        }
    }
}

/// What CREATE TABLE asks for. Its columns will have the ids 1, 2, 3 and so on.
#[derive(Clone, Debug, PartialEq)]
pub struct TableDefinition {
    pub schema: SchemaId,
    pub name: String,
    pub columns: Vec<Column>,
    pub keys: Vec<UniqueKey>,
    pub checks: Vec<Check>,
    pub foreign_keys: Vec<ForeignKey>,
    /// Empty for the default: the key, or with no key the order of arrival.
    pub sort_by: Vec<usize>,
    pub partition_by: Vec<PartitionBy>,
    pub history: Duration,
    pub parameters: Vec<(String, String)>,
}

impl Default for TableDefinition {
    fn default() -> Self {
        Self {
            schema: crate::DEFAULT_SCHEMA,
            name: String::new(),
            columns: Vec::new(),
            keys: Vec::new(),
            checks: Vec::new(),
            foreign_keys: Vec::new(),
            sort_by: Vec::new(),
            partition_by: Vec::new(),
            history: DEFAULT_HISTORY,
            parameters: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub id: TableId,
    pub schema: SchemaId,
    pub name: String,
    /// Without those that were dropped.
    pub columns: Vec<Column>,
    /// None on an aggregate table.
    pub keys: Vec<UniqueKey>,
    pub checks: Vec<Check>,
    pub foreign_keys: Vec<ForeignKey>,
    /// The order of rows within a tablet. On an aggregate table it is the key: every column that is not a measure.
    pub sort_by: Vec<usize>,
    pub partition_by: Vec<PartitionBy>,
    /// How long a version stays readable once a later one has changed the table.
    pub history: Duration,
    /// The storage parameters as they were given.
    pub parameters: Vec<(String, String)>,
    pub indexes: Vec<Index>,
    pub materialized: Option<Materialized>,
    /// Recorded for dumps. Such a table is as durable as any other.
    pub unlogged: bool,
    pub next_column_id: u32,
    /// Counts changes to this definition. A write names the epoch that its rows were shaped for.
    pub epoch: u64,
}

impl Table {
    /// Numbers the columns and settles the rest.
    pub fn new(id: TableId, schema: SchemaId, definition: TableDefinition) -> Self {
        let TableDefinition {
            name,
            mut columns,
            keys,
            checks,
            foreign_keys,
            sort_by,
            partition_by,
            history,
            parameters,
            ..
        } = definition;
        columns.iter_mut().zip(1..).for_each(|(column, id)| column.id = id);
        let next_column_id = columns.len() as u32 + 1;
        let mut table = Self {
            id,
            schema,
            name,
            columns,
            keys,
            checks,
            foreign_keys,
            sort_by,
            partition_by,
            history,
            parameters,
            indexes: Vec::new(),
            materialized: None,
            unlogged: false,
            next_column_id,
            epoch: 0,
        };
        table.settle();
        table
    }

    /// Makes the primary key's columns NOT NULL, and completes the sort order: with an aggregate table's key columns,
    /// or if it is empty with the primary key or else the first unique one.
    pub fn settle(&mut self) {
        for position in self.primary_key().map(|key| key.columns.clone()).unwrap_or_default() {
            self.columns[position].not_null = true;
        }
        if self.is_aggregate() {
            for (position, column) in self.columns.iter().enumerate() {
                if column.measure.is_none() && !self.sort_by.contains(&position) {
                    self.sort_by.push(position);
                }
            }
        } else if self.sort_by.is_empty() {
            let is_plain = |key: &&UniqueKey| key.columns.iter().all(|&position| !self.columns[position].hidden);
            let key = self.primary_key().or_else(|| self.keys.iter().find(is_plain));
            self.sort_by = key.map(|key| key.columns.clone()).unwrap_or_default();
        }
    }

    /// Gives an OID to each constraint, index and default that has none. A key and an index of one name share theirs.
    pub fn number_parts(
        &mut self,
        new_oid: &mut dyn FnMut() -> fulmar_types::Result<TableId>,
    ) -> fulmar_types::Result<()> {
        let columns = self.columns.iter_mut();
        let columns =
            columns.filter(|column| column.not_null || column.default.is_some() || column.generated.is_some());
        let oids = columns.map(|column| &mut column.oid).chain(self.keys.iter_mut().map(|key| &mut key.oid));
        let oids = oids.chain(self.checks.iter_mut().map(|check| &mut check.oid));
        for oid in oids.chain(self.foreign_keys.iter_mut().map(|key| &mut key.oid)).filter(|oid| **oid == 0) {
            *oid = new_oid()?.0;
        }
        for index in self.indexes.iter_mut().filter(|index| index.oid == 0) {
            let key = self.keys.iter().find(|key| key.name == index.name);
            index.oid = key.map_or_else(|| new_oid().map(|id| id.0), |key| Ok(key.oid))?;
        }
        Ok(())
    }

    pub(crate) fn part_oids(&self) -> impl Iterator<Item = u32> {
        let oids = self.columns.iter().map(|column| column.oid).chain(self.keys.iter().map(|key| key.oid));
        let oids = oids.chain(self.checks.iter().map(|check| check.oid));
        let oids = oids.chain(self.foreign_keys.iter().map(|key| key.oid));
        oids.chain(self.indexes.iter().map(|index| index.oid)).filter(|&oid| oid != 0)
    }

    /// Whether a file reads alike under both. Equality alone takes a default of `1.0` for one of `1.00`.
    pub fn is_identical(&self, other: &Self) -> bool {
        self.epoch == other.epoch
            && self == other
            && self.columns.iter().zip(&other.columns).all(|(own, other)| own.missing.identical(&other.missing))
    }

    /// Never that of a hidden column.
    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|candidate| candidate.name == column && !candidate.hidden)
    }

    pub fn position_of_id(&self, id: u32) -> Option<usize> {
        self.columns.iter().position(|candidate| candidate.id == id)
    }

    /// Where a scan finds each row's id, as if it were a last column.
    pub fn row_id_position(&self) -> usize {
        self.columns.len()
    }

    pub fn type_at(&self, position: usize) -> Type {
        self.columns.get(position).map_or(Type::Int8, |column| column.ty)
    }

    pub fn primary_key(&self) -> Option<&UniqueKey> {
        self.keys.iter().find(|key| key.primary)
    }

    pub fn is_aggregate(&self) -> bool {
        self.columns.iter().any(|column| column.measure.is_some())
    }

    /// Whether the nodes that answer queries keep its files in memory.
    pub fn is_serving(&self) -> bool {
        self.parameters.iter().any(|(name, value)| name == "serving" && parse_bool(value) == Some(true))
    }

    /// The set of data servers that it is confined to.
    pub fn server_set(&self) -> &str {
        self.parameters.iter().find(|(name, _)| name == "servers").map_or(DEFAULT_SET, |(_, set)| set)
    }

    /// Whether it names a set other than the default, so that no other node may read it in their place.
    pub fn is_confined(&self) -> bool {
        self.server_set() != DEFAULT_SET
    }

    /// For a read of a confined table.
    pub fn no_server(&self) -> Error {
        Error::new(SqlState::CannotConnectNow, format!("no data server of the set \"{}\" is up", self.server_set()))
            .detail(format!("Table \"{}\" is read by that set alone, and each site has its own.", self.name))
            .hint("Start one, or change the table's servers parameter.")
    }

    pub fn objective(&self) -> Objective {
        let given = self.parameters.iter().find(|(name, _)| name == "optimize_for");
        given.and_then(|(_, value)| Objective::named(value)).unwrap_or_default()
    }

    /// Whether the sort order is this one of `keys`, so that one index serves both.
    pub fn is_sorted_by(&self, key: usize) -> bool {
        self.keys[key].columns == self.sort_by
    }

    /// Appends the key encoding of some columns of a whole row.
    pub fn encode(&self, columns: &[usize], row: &[Value], out: &mut Vec<u8>) {
        for &position in columns {
            key::encode(&row[position], self.columns[position].ty, out);
        }
    }

    /// The same for one of `keys`. False, having appended nothing, if a null exempts the row from it.
    pub fn encode_key(&self, key: usize, row: &[Value], out: &mut Vec<u8>) -> bool {
        let key = &self.keys[key];
        let is_exempt = key.nulls_distinct && key.columns.iter().any(|&position| row[position].is_null());
        if !is_exempt {
            self.encode(&key.columns, row, out);
        }
        !is_exempt
    }

    /// Also without the constraints, indexes and the terms of `sort_by` and `partition_by` that name the column.
    pub fn without_column(&self, position: usize) -> Self {
        let mut table = self.clone();
        let id = table.columns.remove(position).id;
        let moved = |other: usize| other - usize::from(other > position);
        table.keys.retain(|key| !key.columns.contains(&position));
        table.checks.retain(|check| !check.expr.reads_column(self.id, id));
        let gone = Reference { oid: self.id.0, column: Some(id) };
        table.indexes.retain(|index| !index.references(self.id).contains(&gone));
        table.foreign_keys.retain(|key| !key.columns.contains(&id));
        table.sort_by.retain(|&other| other != position);
        table.partition_by.retain(|term| term.column() != position);
        let positions = table.keys.iter_mut().flat_map(|key| &mut key.columns).chain(&mut table.sort_by);
        positions.for_each(|other| *other = moved(*other));
        table.partition_by.iter_mut().for_each(|term| *term = term.of(moved(term.column())));
        table
    }
}

//! What the database should hold: every version of every table, as a list of rows in the order of their commits.
//!
//! It shares the definitions of tables with the database, and none of its logic. It has no files, row ids or indexes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fulmar_state::{Column, Measure, SnapshotChange, Table, TableId, UniqueKey};
use fulmar_types::{Test, Value};

pub(super) type Values = Vec<Value>;

/// A row, or a fact of an aggregate table.
#[derive(Clone)]
pub(super) struct Row {
    /// Tells it from every other, equal or not.
    pub tag: u64,
    /// By column id, so that no ALTER needs to touch it.
    cells: Arc<BTreeMap<u32, Value>>,
}

impl Row {
    pub fn new(tag: u64, table: &Table, values: Values) -> Self {
        Self { tag, cells: Arc::new(table.columns.iter().map(|column| column.id).zip(values).collect()) }
    }

    pub fn get<'a>(&'a self, column: &'a Column) -> &'a Value {
        self.cells.get(&column.id).unwrap_or(&column.missing)
    }

    pub fn values(&self, table: &Table) -> Values {
        table.columns.iter().map(|column| self.get(column).clone()).collect()
    }

    pub fn passes(&self, table: &Table, (position, test): &(usize, Test)) -> bool {
        test.matches(self.get(&table.columns[*position]))
    }

    /// None if a null exempts it.
    pub fn key<'a>(&'a self, table: &'a Table, key: &UniqueKey) -> Option<Vec<&'a Value>> {
        let values: Vec<_> = key.columns.iter().map(|&position| self.get(&table.columns[position])).collect();
        (!key.nulls_distinct || values.iter().all(|value| !value.is_null())).then_some(values)
    }
}

/// One version of one table.
#[derive(Clone)]
pub(super) struct Contents {
    pub table: Arc<Table>,
    pub rows: Arc<[Row]>,
    pub changed_at: u64,
}

impl Contents {
    /// What a query sees, sorted.
    pub fn answer(&self) -> Vec<Values> {
        let table = &*self.table;
        let mut answer: Vec<Values> = if table.is_aggregate() {
            let mut groups: BTreeMap<Vec<&Value>, Vec<&Row>> = BTreeMap::new();
            for row in self.rows.iter() {
                let key = table.columns.iter().filter(|column| column.measure.is_none()).map(|column| row.get(column));
                groups.entry(key.collect()).or_default().push(row);
            }
            let merged = |facts: &Vec<&Row>| table.columns.iter().map(|column| merge(table, column, facts)).collect();
            groups.values().map(merged).collect()
        } else {
            self.rows.iter().map(|row| row.values(table)).collect()
        };
        answer.sort();
        answer
    }

    /// Whether some row from this place on has a key of an earlier one.
    pub fn repeats_a_key(&self, from: usize) -> bool {
        self.table.keys.iter().any(|key| {
            let mut seen = BTreeSet::new();
            let mut keys = self.rows.iter().map(|row| row.key(&self.table, key)).enumerate();
            keys.any(|(place, key)| key.is_some_and(|key| !seen.insert(key) && place >= from))
        })
    }
}

fn merge(table: &Table, column: &Column, facts: &[&Row]) -> Value {
    let Some(measure) = column.measure else { return facts[0].get(column).clone() };
    let present = facts.iter().filter(|fact| !fact.get(column).is_null());
    let values = present.clone().map(|fact| fact.get(column).clone());
    let merged = match measure {
        Measure::Min => values.min(),
        Measure::Max => values.max(),
        Measure::Last { order_by } => {
            let by = table.columns.iter().find(|column| Some(column.id) == order_by);
            // Of equals the last is taken, and a null comes before any value.
            let last = present.max_by_key(|fact| by.map(|by| fact.get(by)).filter(|value| !value.is_null()));
            last.map(|fact| fact.get(column).clone())
        }
        _ => values.reduce(|left, right| match (measure, left, right) {
            (Measure::Sum, Value::Int(left), Value::Int(right)) => Value::Int(left + right),
            (Measure::Sum, Value::Float(left), Value::Float(right)) => Value::Float(left + right),
            (Measure::BitOr, Value::Int(left), Value::Int(right)) => Value::Int(left | right),
            other => panic!("the schema has no such measure: {other:?}"),
        }),
    };
    merged.unwrap_or_default()
}

pub(super) type Tables = BTreeMap<TableId, Contents>;

/// What a transaction has done to one table.
#[derive(Clone)]
pub(super) struct Change {
    /// The committed definition that it began from. None if it created the table.
    pub base: Option<Arc<Table>>,
    /// None if it dropped the table.
    pub table: Option<Arc<Table>>,
    /// Stands in for the committed rows after a TRUNCATE or a rewrite.
    pub replaced: Option<Arc<[Row]>>,
    /// The table's `changed_at` when it was rewritten.
    pub rewritten_at: Option<u64>,
    /// Tags of committed rows.
    pub deleted: BTreeSet<u64>,
    pub added: Vec<Row>,
}

impl Change {
    pub fn of(base: Option<Arc<Table>>, table: Arc<Table>) -> Self {
        let replaced = base.is_none().then(Arc::default);
        Self { base, table: Some(table), replaced, rewritten_at: None, deleted: BTreeSet::new(), added: Vec::new() }
    }

    pub fn defines(&self) -> bool {
        self.base != self.table || (self.table.is_some() && self.replaced.is_some())
    }

    fn is_empty(&self) -> bool {
        !self.defines() && (self.table.is_none() || (self.deleted.is_empty() && self.added.is_empty()))
    }

    /// Whether others have changed what it was built on, which only locks prevent.
    fn is_overtaken(&self, committed: Option<&Contents>) -> bool {
        self.base.as_ref().is_some_and(|base| {
            committed.is_none_or(|now| now.table != *base || self.rewritten_at.is_some_and(|at| at != now.changed_at))
        })
    }

    fn on_top_of(&self, committed: Option<&Contents>, changed_at: u64) -> Option<Contents> {
        let rows = self.replaced.as_ref().or(committed.map(|contents| &contents.rows))?;
        let rows = rows.iter().filter(|row| !self.deleted.contains(&row.tag)).chain(&self.added).cloned().collect();
        Some(Contents { table: self.table.clone()?, rows, changed_at })
    }
}

/// An open transaction's work.
#[derive(Clone, Default)]
pub(super) struct Changes {
    pub tables: BTreeMap<TableId, Change>,
    pub snapshots: Vec<SnapshotChange>,
    pub batch: Option<usize>,
}

impl Changes {
    /// One table as the transaction sees it.
    pub fn table(&self, id: TableId, committed: &Tables) -> Option<Contents> {
        let committed = committed.get(&id);
        match self.tables.get(&id) {
            Some(change) => change.on_top_of(committed, committed.map_or(0, |contents| contents.changed_at)),
            None => committed.cloned(),
        }
    }

    pub fn is_overtaken(&self, committed: &Tables) -> bool {
        self.tables.iter().any(|(id, change)| change.is_overtaken(committed.get(id)))
    }

    pub fn only_writes_rows(&self) -> bool {
        self.snapshots.is_empty() && !self.tables.values().any(Change::defines)
    }
}

#[derive(Clone, Default)]
pub(super) struct Version {
    pub time: i64,
    pub tables: Tables,
}

#[derive(Clone)]
pub(super) struct Model {
    /// By number, from 0.
    pub versions: Vec<Version>,
    pub snapshots: BTreeMap<String, u64>,
    pub batches: BTreeSet<usize>,
}

impl Model {
    pub fn new() -> Self {
        Self { versions: vec![Version::default()], snapshots: BTreeMap::new(), batches: BTreeSet::new() }
    }

    pub fn version(&self) -> u64 {
        self.versions.len() as u64 - 1
    }

    pub fn at(&self, version: u64) -> &Tables {
        &self.versions[version as usize].tables
    }

    pub fn latest(&self) -> &Tables {
        self.at(self.version())
    }

    /// The model after a commit, or why it must be refused.
    pub fn after(&self, changes: &Changes, time: i64) -> Result<Self, &'static str> {
        let (mut next, mut tables) = (self.clone(), self.latest().clone());
        if changes.batch.is_some_and(|batch| !next.batches.insert(batch)) {
            return Err("repeats a batch");
        }
        let effective = || changes.tables.iter().filter(|(_, change)| !change.is_empty());
        for (id, change) in effective() {
            let committed = tables.remove(id);
            let is_dropped = change.table.is_none();
            if !is_dropped && change.is_overtaken(committed.as_ref()) {
                return Err("is for a table that has changed");
            }
            let Some(contents) = change.on_top_of(committed.as_ref(), self.version() + 1) else { continue };
            let rows = committed.iter().flat_map(|committed| committed.rows.iter());
            if rows.filter(|row| change.deleted.contains(&row.tag)).count() < change.deleted.len() {
                return Err("deletes a row that is gone");
            }
            if contents.repeats_a_key(0) {
                return Err("repeats a key");
            }
            tables.insert(*id, contents);
        }
        if effective().next().is_some() {
            next.versions.push(Version { time, tables });
        }
        next.change_snapshots(&changes.snapshots)?;
        Ok(next)
    }

    fn change_snapshots(&mut self, changes: &[SnapshotChange]) -> Result<(), &'static str> {
        let version = self.version();
        let mut fits = |change: &SnapshotChange| match change {
            SnapshotChange::Create(name) => self.snapshots.insert(name.clone(), version).is_none(),
            SnapshotChange::Drop(name) => self.snapshots.remove(name).is_some(),
        };
        if changes.iter().all(&mut fits) { Ok(()) } else { Err("names a snapshot that has come or gone") }
    }
}

//! Finds all that must go with something that is dropped.
//!
//! Some of it is part of that thing, such as a column's indexes or a table's sequences, and goes unremarked. The rest
//! needs CASCADE, and is listed in PostgreSQL's order.

use std::collections::{HashMap, HashSet};

use fulmar_state::{Catalog, Dependency, ForeignKey, Holder, Object, Reference, Table, TableId};

use super::constraint::is_key_of;
use super::index::uses_extension;
use super::measures;

/// Something that can be dropped. A part comes with its table's OID, and then its own or its column's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Item {
    /// A table, a sequence or an [`Object`].
    Whole(u32),
    Column(u32, u32),
    Default(u32, u32),
    /// A check or a foreign key.
    Constraint(u32, u32),
    /// With its key, if it has one.
    Index(u32, u32),
}

impl Item {
    pub fn whole(self) -> u32 {
        let (Self::Whole(oid)
        | Self::Column(oid, _)
        | Self::Default(oid, _)
        | Self::Constraint(oid, _)
        | Self::Index(oid, _)) = self;
        oid
    }
}

pub(super) struct Cascade {
    /// All that goes, but for the parts of what goes whole.
    pub items: Vec<Item>,
    /// Those of them that need CASCADE, each with what it depends on.
    pub dependents: Vec<(Item, Item)>,
}

pub(super) struct Graph<'g> {
    catalog: &'g Catalog,
    /// The table that the statement is altering, as it is so far.
    altered: Option<&'g Table>,
    /// By the table that they refer to, each with its own table.
    foreign_keys: HashMap<TableId, Vec<(TableId, &'g ForeignKey)>>,
    /// By the table that owns them, each with the owning column.
    sequences: HashMap<TableId, Vec<(TableId, u32)>>,
}

/// Whether an item goes with another unremarked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    Part,
    Dependent,
}

impl<'g> Graph<'g> {
    /// `tables` are all of them, as they are so far.
    pub fn new(catalog: &'g Catalog, tables: impl Iterator<Item = &'g Table>, altered: Option<&'g Table>) -> Self {
        let mut graph = Self { catalog, altered, foreign_keys: HashMap::new(), sequences: HashMap::new() };
        for table in tables {
            let table = altered.filter(|altered| altered.id == table.id).unwrap_or(table);
            for key in &table.foreign_keys {
                graph.foreign_keys.entry(key.references).or_default().push((table.id, key));
            }
        }
        for (id, (table, column)) in catalog.sequences().filter_map(|it| Some((it.id, it.owner?))) {
            graph.sequences.entry(table).or_default().push((id, column));
        }
        graph
    }

    pub fn cascade(&self, named: &[Item]) -> Cascade {
        let mut unremarked: HashSet<_> = named.iter().copied().collect();
        let (mut seen, mut finished) = (HashSet::new(), Vec::new());
        // Depth first with the newest first, and then reversed: each comes after all that it depends on.
        let mut stack: Vec<_> = named.iter().rev().map(|&item| (item, item, false)).collect();
        while let Some((item, cause, is_expanded)) = stack.pop() {
            if is_expanded {
                finished.push((item, cause));
            } else if seen.insert(item) {
                stack.push((item, cause, true));
                let mut next = self.tied_to(item, named);
                next.sort_unstable_by_key(|&(next, _)| (next.whole(), next));
                unremarked.extend(next.iter().filter(|(_, tie)| *tie == Tie::Part).map(|(next, _)| *next));
                stack.extend(next.into_iter().map(|(next, _)| (next, item, false)));
            }
        }
        finished.retain(|&(item, _)| match item {
            Item::Whole(_) => true,
            Item::Default(oid, id) if seen.contains(&Item::Column(oid, id)) => false,
            _ => !seen.contains(&Item::Whole(item.whole())),
        });
        finished.reverse();
        let items = finished.iter().map(|(item, _)| *item).collect();
        finished.retain(|(item, _)| !unremarked.contains(item));
        Cascade { items, dependents: finished }
    }

    fn table(&self, oid: u32) -> Option<&'g Table> {
        let altered = self.altered.filter(|table| table.id.0 == oid);
        altered.or_else(|| self.catalog.table(TableId(oid)).map(|table| &**table))
    }

    fn tied_to(&self, item: Item, named: &[Item]) -> Vec<(Item, Tie)> {
        let table = self.table(item.whole());
        let sequences = self.sequences.get(&TableId(item.whole())).into_iter().flatten();
        let referring = |refers: &dyn Fn(&ForeignKey) -> bool| -> Vec<_> {
            let keys = self.foreign_keys.get(&TableId(item.whole())).into_iter().flatten();
            let keys = keys.filter(|(_, key)| refers(key));
            keys.map(|(table, key)| (Item::Constraint(table.0, key.oid), Tie::Dependent)).collect()
        };
        let mut tied = Vec::new();
        match (item, table) {
            (Item::Whole(oid), _) => {
                let indexes = table.into_iter().flat_map(Table::all_indexes).map(|index| index.oid);
                tied.extend(indexes.chain([oid]).flat_map(|oid| self.users(oid, None)));
                tied.extend(sequences.map(|(id, _)| (Item::Whole(id.0), Tie::Part)));
                tied.extend(referring(&|_| true));
                tied.extend(self.indexes_using(oid));
            }
            (Item::Column(oid, id), Some(table)) => {
                tied.extend(self.users(oid, Some(id)).chain(within_table(table, id)));
                tied.extend(sequences.filter(|(_, of)| *of == id).map(|(id, _)| (Item::Whole(id.0), Tie::Part)));
                tied.extend(referring(&|key| key.referenced.contains(&id)));
            }
            (Item::Index(_, oid), Some(table)) => {
                tied.extend(self.users(oid, None));
                // Another key on the same columns may stand in.
                tied.extend(referring(&|foreign| {
                    let keys = || table.keys.iter().filter(|key| is_key_of(table, key, &foreign.referenced));
                    let goes = |other| other == oid || named.contains(&Item::Index(table.id.0, other));
                    keys().any(|key| key.oid == oid) && keys().all(|key| goes(key.oid))
                }));
            }
            _ => {}
        }
        tied
    }

    /// The other definitions that need an object, or one of its columns.
    fn users(&self, oid: u32, column: Option<u32>) -> impl Iterator<Item = (Item, Tie)> {
        let needs = self.catalog.dependents(oid).filter(move |need| column.is_none() || need.on.column == column);
        needs.filter_map(|Dependency { oid, holder, .. }| {
            let table = self.table(oid);
            let item = match holder {
                Holder::Column(id) if table.is_some_and(|table| table.materialized.is_none()) => {
                    // A hidden column goes with its index, which needs all that the column does.
                    table?.columns.iter().find(|column| column.id == id && !column.hidden)?;
                    Item::Column(oid, id)
                }
                Holder::Whole | Holder::Query | Holder::Column(_) => Item::Whole(oid),
                Holder::Default(id) => Item::Default(oid, id),
                Holder::Check(check) => Item::Constraint(oid, check),
                Holder::Index(index) => Item::Index(oid, index),
            };
            let is_grant = matches!(self.catalog.object(oid), Some(Object::DefaultGrants(_)));
            Some((item, if is_grant { Tie::Part } else { Tie::Dependent }))
        })
    }

    fn indexes_using(&self, extension: u32) -> Vec<(Item, Tie)> {
        let Some(extension) = self.catalog.extension(extension) else { return Vec::new() };
        let is_near =
            |table: &Table| self.catalog.schema(table.schema).is_some_and(|it| it.database == extension.database);
        let indexes = self.catalog.tables().filter(|table| is_near(table)).flat_map(|table| {
            let using = table.indexes.iter().filter(|index| uses_extension(index, &extension.name));
            using.map(|index| (Item::Index(table.id.0, index.oid), Tie::Dependent))
        });
        indexes.collect()
    }
}

/// What needs the column with this id in its own table.
fn within_table(table: &Table, id: u32) -> Vec<(Item, Tie)> {
    let (oid, reference) = (table.id.0, Reference { oid: table.id.0, column: Some(id) });
    let indexes = table.all_indexes().filter(|index| index.references(table.id).contains(&reference));
    let checks = table.checks.iter().filter(|check| check.expr.reads_column(table.id, id)).map(|check| check.oid);
    let foreign_keys = table.foreign_keys.iter().filter(|key| key.columns.contains(&id)).map(|key| key.oid);
    let constraints = checks.chain(foreign_keys).map(|constraint| Item::Constraint(oid, constraint));
    let parts = indexes.map(|index| Item::Index(oid, index.oid)).chain(constraints).map(|part| (part, Tie::Part));
    let derived = table.columns.iter().filter(|column| {
        let is_generated = column.generated.as_ref().is_some_and(|expr| expr.reads_column(table.id, id));
        !column.hidden && (is_generated || measures::is_ordered_by(column, id))
    });
    parts.chain(derived.map(|column| (Item::Column(oid, column.id), Tie::Dependent))).collect()
}

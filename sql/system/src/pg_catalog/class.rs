//! Relations, and what only one kind of them has.

use std::collections::BTreeSet;

use fulmar_state::{Catalog, Index, IndexTerm, Securable, TableId, TableState};

use crate::built_in::{ACCESS_METHODS, GLOBAL_TABLESPACE, HEAP, Storage};
use crate::declare::{assignments, unless_empty};
use crate::definition::{node_tree, node_trees};
use crate::{Names, Relation, RelationKind, Source, TableIndex, default_operator_class, operator_class};

const PAGE_BYTES: u64 = 8192;

pub(crate) fn live_rows(state: &TableState) -> u64 {
    state.stored_rows().saturating_sub(state.dead.len())
}

fn rows_of(catalog: &Catalog, relation: Relation<'_>) -> f64 {
    let table = match relation {
        Relation::Sequence(_) => return 1.0,
        Relation::Index(index) => index.table.id,
        _ => TableId(relation.oid()),
    };
    catalog.state(table).map_or(-1.0, |state| live_rows(state) as f64)
}

fn pages(state: &TableState) -> u64 {
    (state.file_bytes() + state.fresh.bytes() as u64).div_ceil(PAGE_BYTES).min(i32::MAX as u64)
}

fn declared<'a>(index: TableIndex<'a>) -> Option<&'a Index> {
    index.table.indexes.iter().find(|declared| declared.oid == index.oid)
}

fn method(relation: Relation<'_>) -> u32 {
    let name = match (relation, relation.kind()) {
        (Relation::Index(index), _) => declared(index).map_or("btree", |index| &index.method),
        (_, RelationKind::View | RelationKind::Sequence) => return 0,
        _ => return HEAP,
    };
    ACCESS_METHODS.iter().find(|method| method.1 == name).map_or(0, |method| method.0)
}

fn persistence(names: Names<'_>, relation: Relation<'_>) -> char {
    match relation {
        _ if names.is_temporary(relation.schema()) => 't',
        Relation::Table(table) | Relation::Index(TableIndex { table, .. }) if table.unlogged => 'u',
        Relation::Sequence(sequence) => match sequence.owner.and_then(|(table, _)| names.catalog.table(table)) {
            Some(table) if table.unlogged => 'u',
            _ => 'p',
        },
        _ => 'p',
    }
}

fn width(relation: Relation<'_>) -> usize {
    match relation {
        Relation::Table(table) => table.next_column_id as usize - 1,
        Relation::System(_) | Relation::View(_) => relation.columns().count(),
        Relation::Sequence(_) | Relation::Index(_) => relation.attributes().len(),
    }
}

fn options(relation: Relation<'_>) -> Option<Vec<String>> {
    match relation {
        Relation::Table(table) => assignments(&table.parameters),
        Relation::View(view) => assignments(&view.options),
        Relation::Index(index) => assignments(&declared(index)?.parameters),
        Relation::System(_) | Relation::Sequence(_) => None,
    }
}

pub(super) fn acl(names: Names<'_>, relation: Relation<'_>) -> Option<Vec<String>> {
    match relation {
        Relation::System(_) => Some(names.acl_items(&names.catalog.grants(Securable::Table, relation.oid()))),
        _ => names.acl(relation.oid()),
    }
}

fn is_shared(relation: Relation<'_>) -> bool {
    matches!(relation, Relation::System(system) if system.is_shared)
}

/// Each with whether it is at either end of a foreign key. PostgreSQL keeps those by triggers, so older versions of
/// psql and pg_dump look for them only on a table that is said to have some.
pub(super) fn with_triggers<'a>(names: Names<'a>) -> impl Iterator<Item = (Relation<'a>, bool)> {
    let ends = names.tables().flat_map(|table| table.foreign_keys.iter().flat_map(|key| [table.id, key.references]));
    let ends: BTreeSet<_> = ends.collect();
    names.relations().map(move |relation| (relation, ends.contains(&TableId(relation.oid()))))
}

rows!(pg_class, Sizes, |Source { catalog, names, .. }| for (relation, table, has_triggers) in
    with_triggers(names).map(|(relation, has_triggers)| (relation, relation.table(), has_triggers)) => {
    oid = relation.oid(),
    relname = relation.name(),
    relnamespace = relation.schema(),
    reltype = relation.row_types().unwrap_or_default().0,
    relowner = catalog.owner(relation.oid()),
    relam = method(relation),
    relfilenode = if relation.kind() == RelationKind::View { 0 } else { relation.oid() },
    reltablespace = if is_shared(relation) { GLOBAL_TABLESPACE } else { 0 },
    relpages = catalog.state(TableId(relation.oid())).map_or(0, pages),
    reltuples = rows_of(catalog, relation),
    relhasindex = table.is_some_and(|table| table.keys.len() + table.indexes.len() > 0),
    relisshared = is_shared(relation),
    relpersistence = persistence(names, relation),
    relkind = relation.kind().letter(),
    relnatts = width(relation).min(i16::MAX as usize),
    relchecks = table.map_or(0, |table| table.checks.len().min(i16::MAX as usize)),
    relhasrules = relation.query().is_some(),
    relhastriggers = has_triggers,
    relispopulated = table.and_then(|table| table.materialized.as_ref()).is_none_or(|view| view.populated),
    relreplident = table.map_or('n', |_| 'd'),
    relacl = acl(names, relation),
    reloptions = options(relation),
});

fn expressions(index: &Index) -> Option<String> {
    let expressions = index.keys.iter().filter_map(|key| match &key.term {
        IndexTerm::Expression(expression, _) => Some(expression),
        IndexTerm::Column(_) => None,
    });
    unless_empty(expressions).map(node_trees)
}

fn key_numbers(index: &Index) -> Vec<u32> {
    let keys = index.keys.iter().map(|key| if let IndexTerm::Column(id) = key.term { id } else { 0 });
    keys.chain(index.include.iter().copied()).collect()
}

rows!(pg_index, Definitions, |Source { names, .. }| for (found, index, columns) in
    names.indexes().map(|index| (index, index.definition(), index.columns())) => {
    indexrelid = index.oid,
    indrelid = found.table.id,
    indnatts = columns.len(),
    indnkeyatts = index.keys.len(),
    indisunique = index.unique,
    indnullsnotdistinct = found.key().is_some_and(|key| !key.nulls_distinct),
    indisprimary = found.key().is_some_and(|key| key.primary),
    indimmediate = true,
    indisvalid = true,
    indisready = true,
    indislive = true,
    indkey = key_numbers(&index),
    indcollation = columns.iter().take(index.keys.len()).map(|(_, ty)| Storage::of(*ty).collation).collect::<Vec<_>>(),
    indclass = index.keys.iter().zip(&columns).map(|(key, (_, ty))| match &key.operator_class {
        Some(name) => operator_class(&index.method, name),
        None => default_operator_class(&index.method, *ty),
    }).map(|class| class.map_or(0, |class| class.oid)).collect::<Vec<_>>(),
    indoption = index.keys.iter().map(|key| u8::from(key.descending) | u8::from(key.nulls_first) << 1)
        .collect::<Vec<_>>(),
    indexprs = expressions(&index),
    indpred = index.predicate.as_ref().map(node_tree),
});

rows!(pg_sequence, Definitions, |Source { names, .. }| for sequence in names.sequences() => {
    seqrelid = sequence.id,
    seqtypid = sequence.ty.oid(),
    seqstart = sequence.start,
    seqincrement = sequence.increment,
    seqmax = sequence.max,
    seqmin = sequence.min,
    seqcache = sequence.cache,
    seqcycle = sequence.cycle,
});

rows!(pg_rewrite, Definitions, |Source { names, .. }| for (view, query) in names.views() => {
    oid = view.rule_oid(),
    rulename = "_RETURN",
    ev_class = view.oid(),
    ev_type = '1',
    ev_enabled = 'O',
    is_instead = true,
    ev_qual = "<>",
    ev_action = node_tree(query),
});

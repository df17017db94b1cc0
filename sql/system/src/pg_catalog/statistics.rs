//! The views of statistics. They list what PostgreSQL's do, and tell how many rows a table has, but count no events.

use fulmar_state::TableId;
use fulmar_types::Result;

use super::class::live_rows;
use crate::declare::Rows;
use crate::{Names, Relation, RelationKind, Source};

#[derive(Clone, Copy)]
enum Scope {
    All,
    System,
    User,
}

fn listed<'a>(names: Names<'a>, scope: Scope, kinds: &'a [RelationKind]) -> impl Iterator<Item = Relation<'a>> {
    names.relations().filter(move |relation| kinds.contains(&relation.kind())).filter(move |relation| match scope {
        Scope::All => true,
        Scope::System => relation.schema().is_system(),
        Scope::User => !relation.schema().is_system(),
    })
}

const TABLES: &[RelationKind] = &[RelationKind::Table, RelationKind::MaterializedView];

fn tables(Source { catalog, names, .. }: Source<'_>, scope: Scope, rows: &mut Rows) -> Result<()> {
    rows.count_nothing();
    fill!(rows, for (table, state) in listed(names, scope, TABLES).map(|it| (it, catalog.state(TableId(it.oid())))) => {
        relid = table.oid(),
        schemaname = names.schema_name(table.schema()),
        relname = table.name(),
        n_live_tup = state.map_or(0, live_rows),
        n_dead_tup = state.map_or(0, |state| state.dead.len()),
    })
}

fn relations(names: Names<'_>, scope: Scope, kinds: &[RelationKind], rows: &mut Rows) -> Result<()> {
    rows.count_nothing();
    fill!(rows, for relation in listed(names, scope, kinds) => {
        relid = relation.oid(),
        schemaname = names.schema_name(relation.schema()),
        relname = relation.name(),
    })
}

/// The system's tables have none.
fn indexes(names: Names<'_>, rows: &mut Rows) -> Result<()> {
    rows.count_nothing();
    fill!(rows, for index in names.indexes() => {
        relid = index.table.id,
        indexrelid = index.oid,
        schemaname = names.schema_name(index.table.schema),
        relname = &index.table.name,
        indexrelname = index.name,
    })
}

const SEQUENCES: &[RelationKind] = &[RelationKind::Sequence];

rows!(pg_stat_all_tables, Sizes, |source, rows| tables(source, Scope::All, rows));
rows!(pg_stat_sys_tables, Sizes, |source, rows| tables(source, Scope::System, rows));
rows!(pg_stat_user_tables, Sizes, |source, rows| tables(source, Scope::User, rows));
rows!(pg_stat_xact_all_tables, Definitions, |source, rows| relations(source.names, Scope::All, TABLES, rows));
rows!(pg_stat_xact_sys_tables, Definitions, |source, rows| relations(source.names, Scope::System, TABLES, rows));
rows!(pg_stat_xact_user_tables, Definitions, |source, rows| relations(source.names, Scope::User, TABLES, rows));
rows!(pg_statio_all_tables, Definitions, |source, rows| relations(source.names, Scope::All, TABLES, rows));
rows!(pg_statio_sys_tables, Definitions, |source, rows| relations(source.names, Scope::System, TABLES, rows));
rows!(pg_statio_user_tables, Definitions, |source, rows| relations(source.names, Scope::User, TABLES, rows));
rows!(pg_statio_all_sequences, Definitions, |source, rows| relations(source.names, Scope::All, SEQUENCES, rows));
rows!(pg_statio_user_sequences, Definitions, |source, rows| relations(source.names, Scope::User, SEQUENCES, rows));
rows!(pg_stat_all_indexes, Definitions, |source, rows| indexes(source.names, rows));
rows!(pg_stat_user_indexes, Definitions, |source, rows| indexes(source.names, rows));
rows!(pg_statio_all_indexes, Definitions, |source, rows| indexes(source.names, rows));
rows!(pg_statio_user_indexes, Definitions, |source, rows| indexes(source.names, rows));

rows!(pg_stat_database, Live, |Source { catalog, live, .. }, rows| {
    rows.count_nothing();
    fill!(rows, for database in catalog.databases() => {
        datid = database.id,
        datname = &database.name,
        numbackends = live.sessions.iter().filter(|session| session.database == database.id).count(),
    })
});

rows!(pg_stat_database_conflicts, Definitions, |Source { catalog, .. }, rows| {
    rows.count_nothing();
    fill!(rows, for database in catalog.databases() => { datid = database.id, datname = &database.name })
});

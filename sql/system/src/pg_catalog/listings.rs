//! The views that list relations by name.

use fulmar_state::{Privilege, Privileges, Securable, Sequence};

use super::class::with_triggers;
use crate::definition::index_definition;
use crate::{Names, Relation, RelationKind, Source};

fn of_kind<'a>(names: Names<'a>, kind: RelationKind) -> impl Iterator<Item = Relation<'a>> {
    names.relations().filter(move |relation| relation.kind() == kind)
}

fn has_indexes(relation: Relation<'_>) -> bool {
    relation.table().is_some_and(|table| table.keys.len() + table.indexes.len() > 0)
}

rows!(pg_tables, Definitions, |Source { names, .. }| for (table, has_triggers) in
    with_triggers(names).filter(|(relation, _)| relation.kind() == RelationKind::Table) => {
    schemaname = names.schema_name(table.schema()),
    tablename = table.name(),
    tableowner = names.owner_name(table.oid()),
    tablespace = matches!(table, Relation::System(system) if system.is_shared).then_some("pg_global"),
    hasindexes = has_indexes(table),
    hasrules = false,
    hastriggers = has_triggers,
    rowsecurity = false,
});

rows!(pg_views, Reader, |Source { names, .. }| for view in of_kind(names, RelationKind::View) => {
    schemaname = names.schema_name(view.schema()),
    viewname = view.name(),
    viewowner = names.owner_name(view.oid()),
    definition = names.view_text(view),
});

rows!(pg_matviews, Reader, |Source { names, .. }| for view in of_kind(names, RelationKind::MaterializedView) => {
    schemaname = names.schema_name(view.schema()),
    matviewname = view.name(),
    matviewowner = names.owner_name(view.oid()),
    hasindexes = has_indexes(view),
    ispopulated = view.table().and_then(|table| table.materialized.as_ref()).map(|view| view.populated),
    definition = names.view_text(view),
});

rows!(pg_indexes, Reader, |Source { names, .. }| for index in names.indexes() => {
    schemaname = names.schema_name(index.table.schema),
    tablename = &index.table.name,
    indexname = index.name,
    indexdef = index_definition(&names, index.oid, false),
});

impl Names<'_> {
    pub(crate) fn view_text(self, view: Relation<'_>) -> Option<String> {
        let columns = self.catalog.columns(fulmar_state::TableId(view.oid()))?;
        Some(crate::definition::view_definition(&self, view.query()?, columns, false))
    }

    /// `None` also if the reader may not know it.
    pub(crate) fn last_value(self, sequence: &Sequence) -> Option<i64> {
        (self.may_see_value(sequence) && sequence.called).then_some(sequence.last)
    }

    pub(crate) fn may_see_value(self, sequence: &Sequence) -> bool {
        let held = self.authority().privileges(Securable::Sequence, sequence.id.0);
        !(held & Privileges::of(&[Privilege::Select, Privilege::Usage])).is_empty()
    }
}

rows!(pg_sequences, Data, |Source { names, .. }| for sequence in
    names.sequences().filter(|sequence| !names.is_others_temporary(sequence.schema)) => {
    schemaname = names.schema_name(sequence.schema),
    sequencename = &sequence.name,
    sequenceowner = names.owner_name(sequence.id.0),
    data_type = sequence.ty.oid(),
    start_value = sequence.start,
    min_value = sequence.min,
    max_value = sequence.max,
    increment_by = sequence.increment,
    cycle = sequence.cycle,
    cache_size = sequence.cache,
    last_value = names.last_value(sequence),
});

//! DDL, staged until the commit. The caller has locked the tables that it names.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fulmar_state::{
    Alteration, Catalog, Definitions, Namespace, Object, ObjectChange, Properties, PropertiesChange, Rewritten, RowSet,
    SchemaId, Sequence, SnapshotChange, Table, TableDefinition, TableId,
};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;

use super::additions::additions;
use super::own_write::reshape_files;
use super::{OwnWrite, Transaction, definition_changed};
use crate::View;
use crate::files::{Files, StoredFile, descriptions};
use crate::read::table_gone;

#[derive(Default)]
pub(super) struct Staged {
    pub definitions: Definitions,
    /// Holds the files that rewrites have made.
    pub rewritten: BTreeMap<TableId, Vec<StoredFile>>,
    /// Tells these definitions from any others, of any transaction.
    stamp: u32,
    /// Of these definitions, or else of earlier ones of the transaction.
    last: Mutex<Option<Arc<Layered>>>,
}

/// Definitions that were put on top of a catalog, and the result.
struct Layered {
    stamp: u32,
    definitions: Definitions,
    base: Arc<Catalog>,
    view: View,
}

impl Staged {
    pub fn on_top_of(&self, committed: View, files: &Files) -> View {
        let (catalog, mut last) = (committed.shared_catalog(), self.last.lock());
        let earlier = last.take().filter(|earlier| Arc::ptr_eq(&earlier.base, &catalog));
        if let Some(same) = earlier.as_ref().filter(|earlier| earlier.stamp == self.stamp) {
            return last.insert(same.clone()).view.clone();
        }
        // Or each statement of a transaction that makes a thousand tables would define them all again.
        let extended = earlier.and_then(|earlier| {
            Some(earlier.view.catalog().staged(&additions(&earlier.definitions, &self.definitions)?, self.stamp))
        });
        let staged = extended.unwrap_or_else(|| catalog.staged(&self.definitions, self.stamp));
        let mut view = committed.with_changes(Some(Arc::new(staged)), None);
        if !self.definitions.altered.is_empty() {
            view = view.laid_out(files);
        }
        let (stamp, definitions) = (self.stamp, self.definitions.clone());
        *last = Some(Arc::new(Layered { stamp, definitions, base: catalog, view: view.clone() }));
        view
    }

    pub fn table(&self, id: TableId) -> Option<&Arc<Table>> {
        let altered = self.definitions.altered.iter().map(|alteration| &alteration.table);
        self.definitions.created.iter().chain(altered).find(|table| table.id == id)
    }

    /// The alteration that now stands for all of the table's. None if the table is new in this transaction.
    fn redefine(&mut self, old: &Table, new: &Arc<Table>) -> Option<&mut Alteration> {
        let Definitions { created, altered, .. } = &mut self.definitions;
        if let Some(table) = created.iter_mut().find(|table| table.id == old.id) {
            *table = new.clone();
            return None;
        }
        let place = altered.iter().position(|alteration| alteration.table.id == old.id).unwrap_or_else(|| {
            altered.push(Alteration { table: new.clone(), from_epoch: old.epoch, rewritten: None });
            altered.len() - 1
        });
        altered[place].table = new.clone();
        Some(&mut altered[place])
    }

    /// Does nothing unless the table has been rewritten.
    fn set_rewritten_files(&mut self, table: TableId, files: Vec<StoredFile>) {
        let alteration = self.definitions.altered.iter_mut().find(|alteration| alteration.table.id == table);
        if let Some(rewritten) = alteration.and_then(|alteration| alteration.rewritten.as_mut()) {
            rewritten.files = descriptions(&files);
            if files.is_empty() {
                rewritten.dead = RowSet::new();
            }
            self.rewritten.insert(table, files);
        }
    }

    fn remove(&mut self, id: TableId, is_committed: bool) {
        let Definitions { dropped, created, altered, sequences, .. } = &mut self.definitions;
        created.retain(|table| table.id != id);
        altered.retain(|alteration| alteration.table.id != id);
        sequences.retain(|sequence| sequence.id != id);
        dropped.extend(is_committed.then_some(id));
        self.rewritten.remove(&id);
    }
}

impl Transaction {
    /// To be called before a statement that creates anything.
    pub async fn reserve_oids(&self) -> Result<()> {
        self.shared.oids.stock_up(&self.shared.node).await
    }

    pub fn new_oid(&self) -> Result<TableId> {
        self.shared.oids.take()
    }

    pub fn create_table(&mut self, definition: TableDefinition) -> Result<Arc<Table>> {
        self.add_table(Table::new(self.new_oid()?, definition.schema, definition))
    }

    /// Creates a table that has its OID already, since its constraints or sequences name it.
    pub fn add_table(&mut self, table: Table) -> Result<Arc<Table>> {
        check_name(self.view().catalog(), table.schema, &table.name, None)?;
        let table = Arc::new(table);
        self.stage(|staged| staged.definitions.created.push(table.clone()));
        self.replace_own_write(OwnWrite::new(&table, true), None);
        Ok(table)
    }

    /// And the sequences that its columns own.
    pub fn drop_table(&mut self, id: TableId) -> Result<()> {
        let view = self.view();
        view.catalog().table(id).ok_or_else(|| table_gone(id))?;
        let owned = view.catalog().sequences().filter(|sequence| sequence.owner.is_some_and(|(table, _)| table == id));
        self.drop_relations(owned.map(|sequence| sequence.id).chain([id]));
        self.writes_mut().remove(&id);
        Ok(())
    }

    /// Tables and sequences that exist, among them every sequence that the tables own.
    pub fn drop_together(&mut self, ids: &[TableId]) {
        if !ids.is_empty() {
            self.drop_relations(ids.iter().copied());
            ids.iter().for_each(|id| drop(self.writes_mut().remove(id)));
        }
    }

    /// Removes this transaction's rows, and all that are committed by the time that it commits.
    pub fn truncate(&mut self, id: TableId) -> Result<()> {
        let table = self.table(id)?;
        if self.has_rewritten(id) {
            self.stage(|staged| staged.set_rewritten_files(id, Vec::new()));
        }
        self.changes.moved.retain(|moved| moved.table != id);
        self.replace_own_write(OwnWrite::new(&table, true), None);
        Ok(())
    }

    /// Gives a table a definition that the rows it has can serve as they are. Sets the epoch.
    pub fn alter_table(&mut self, new: Table) -> Result<Arc<Table>> {
        let (shared, (old, new)) = (self.shared.clone(), self.next_definition(new)?);
        if new.needs_rewrite_from(&old) {
            let latest = self.latest();
            let mut parts = latest.parts(old.id)?.into_iter().flatten();
            if parts.any(|part| !part.fresh.is_empty() || !part.layout.files.is_empty()) {
                return Err(Error::internal(format!("this change of table \"{}\" needs a rewrite", old.name)));
            }
            return self.install(&old, new, Vec::new(), latest.catalog().version(), RowSet::new());
        }
        self.stage(|staged| {
            staged.redefine(&old, &new);
            if let Some(files) = staged.rewritten.get(&old.id) {
                staged.set_rewritten_files(old.id, reshape_files(files, &old, &new, &shared.files));
            }
        });
        if let Some(own) = self.own_write(old.id) {
            self.replace_own_write(own.reshaped(&new, &shared.files), None);
        }
        Ok(new)
    }

    /// Gives a table a new definition, and `files` in place of its committed rows as of the version `read_at`.
    /// `dead` are the deleted rows that they hold. The transaction's own rows go, and the caller writes them again.
    pub(crate) fn install_rewrite(
        &mut self,
        new: Table,
        files: Vec<StoredFile>,
        read_at: u64,
        dead: RowSet,
    ) -> Result<Arc<Table>> {
        let (old, new) = self.next_definition(new)?;
        self.install(&old, new, files, read_at, dead)
    }

    fn install(
        &mut self,
        old: &Table,
        new: Arc<Table>,
        files: Vec<StoredFile>,
        read_at: u64,
        dead: RowSet,
    ) -> Result<Arc<Table>> {
        let changed_at = self.shared.node.catalog().state(old.id).map_or(0, |state| state.changed_at);
        if changed_at > read_at {
            return Err(definition_changed(old));
        }
        self.stage(|staged| {
            if let Some(alteration) = staged.redefine(old, &new) {
                let first = || Rewritten { read_at: changed_at, ..Rewritten::default() };
                alteration.rewritten.get_or_insert_with(first).dead = dead;
                staged.set_rewritten_files(old.id, files);
            }
        });
        if let Some(own) = self.own_write(old.id) {
            self.replace_own_write(own.after_rewrite(&new), None);
        }
        Ok(new)
    }

    /// Creates or redefines it.
    pub fn put_sequence(&mut self, sequence: Sequence) -> Result<()> {
        check_name(self.view().catalog(), sequence.schema, &sequence.name, Some(sequence.id))?;
        self.stage(|staged| match staged.definitions.sequences.iter_mut().find(|known| known.id == sequence.id) {
            Some(known) => *known = Arc::new(sequence),
            None => staged.definitions.sequences.push(Arc::new(sequence)),
        });
        Ok(())
    }

    pub fn drop_sequence(&mut self, id: TableId) -> Result<()> {
        self.view().catalog().sequence(id).ok_or_else(|| table_gone(id))?;
        self.drop_relations([id]);
        Ok(())
    }

    /// Puts and drops objects, and sets properties. All was worked out from `read`, and the commit fails if any of it
    /// has changed since. The caller has checked names and dependencies.
    pub fn change_objects(
        &mut self,
        read: &Catalog,
        put: Vec<Object>,
        dropped: Vec<u32>,
        properties: Vec<(u32, Properties)>,
    ) {
        if put.is_empty() && dropped.is_empty() && properties.is_empty() {
            return;
        }
        let put = put.into_iter().map(|object| (object.oid(), Some(object)));
        self.stage(|Staged { definitions, .. }| {
            for (oid, new) in put.chain(dropped.into_iter().map(|oid| (oid, None))) {
                match definitions.objects.iter_mut().find(|change| change.oid == oid) {
                    Some(change) => change.new = new,
                    None => definitions.objects.push(ObjectChange { oid, old: read.object(oid).cloned(), new }),
                }
            }
            for (oid, new) in properties.into_iter().map(|(oid, new)| (oid, Arc::new(new))) {
                match definitions.properties.iter_mut().find(|change| change.oid == oid) {
                    Some(change) => change.new = new,
                    None => {
                        let old = read.stored_properties(oid).cloned();
                        definitions.properties.push(PropertiesChange { oid, old, new });
                    }
                }
            }
        });
    }

    /// Of the version that this transaction's commit leaves.
    pub fn create_snapshot(&mut self, name: &str) -> Result<()> {
        if self.has_snapshot(name) {
            return Err(duplicate_snapshot(name));
        }
        self.stage(|staged| staged.definitions.snapshots.push(SnapshotChange::Create(name.into())));
        Ok(())
    }

    pub fn drop_snapshot(&mut self, name: &str) -> Result<()> {
        if !self.has_snapshot(name) {
            return Err(undefined_snapshot(name));
        }
        self.stage(|staged| staged.definitions.snapshots.push(SnapshotChange::Drop(name.into())));
        Ok(())
    }

    /// As this transaction has left the latest version.
    pub fn has_snapshot(&self, name: &str) -> bool {
        let changes = self.changes.staged.iter().flat_map(|staged| &staged.definitions.snapshots);
        let last = changes.rev().find_map(|change| match change {
            SnapshotChange::Create(changed) => (changed == name).then_some(true),
            SnapshotChange::Drop(changed) => (changed == name).then_some(false),
        });
        last.unwrap_or_else(|| self.shared.node.catalog().snapshot(name).is_some())
    }

    /// What this transaction has made of the table, if it has created, altered or dropped it.
    pub(super) fn staged_table(&self, id: TableId) -> Option<Option<&Arc<Table>>> {
        let staged = self.changes.staged.as_ref()?;
        if staged.definitions.dropped.contains(&id) { Some(None) } else { staged.table(id).map(Some) }
    }

    pub(super) fn has_rewritten(&self, id: TableId) -> bool {
        self.changes.staged.as_ref().is_some_and(|staged| staged.rewritten.contains_key(&id))
    }

    /// The table's present definition, and `new` as the one after it.
    fn next_definition(&self, new: Table) -> Result<(Arc<Table>, Arc<Table>)> {
        let old = self.table(new.id)?;
        check_name(self.view().catalog(), new.schema, &new.name, Some(new.id))?;
        let epoch = old.epoch + 1;
        Ok((old, Arc::new(Table { epoch, ..new })))
    }

    fn drop_relations(&mut self, ids: impl IntoIterator<Item = TableId>) {
        let catalog = self.shared.node.catalog();
        let is_committed = |id| catalog.table(id).is_some() || catalog.sequence(id).is_some();
        // One that another transaction has just dropped must still vanish from a held snapshot.
        let is_held = |id| self.snapshot.as_ref().is_some_and(|view| view.catalog().next_oid() > id);
        let ids: Vec<_> = ids.into_iter().map(|id| (id, is_committed(id) || is_held(id.0))).collect();
        self.stage(|staged| ids.into_iter().for_each(|(id, is_committed)| staged.remove(id, is_committed)));
    }

    fn stage(&mut self, change: impl FnOnce(&mut Staged)) {
        let mut staged = Staged { stamp: self.shared.next_ddl_stamp.fetch_add(1, Relaxed), ..Staged::default() };
        if let Some(old) = &self.changes.staged {
            (staged.definitions, staged.rewritten) = (old.definitions.clone(), old.rewritten.clone());
            staged.last = Mutex::new(old.last.lock().clone());
        }
        change(&mut staged);
        self.changes.staged = Some(Arc::new(staged));
    }
}

fn check_name(catalog: &Catalog, schema: SchemaId, name: &str, of: Option<TableId>) -> Result<()> {
    let namesake = catalog.relation_named(schema, name);
    if namesake.is_some() && namesake != of { Err(duplicate_name(Namespace::Relations(schema), name)) } else { Ok(()) }
}

pub(super) fn duplicate_name(space: Namespace, name: &str) -> Error {
    let (state, kind) = match space {
        Namespace::Relations(_) => (SqlState::DuplicateTable, "relation"),
        Namespace::Roles => (SqlState::DuplicateObject, "role"),
        Namespace::Databases => (SqlState::DuplicateDatabase, "database"),
        Namespace::Schemas(_) => (SqlState::DuplicateSchema, "schema"),
        Namespace::Extensions(_) => (SqlState::DuplicateObject, "extension"),
        Namespace::Types(_) => (SqlState::DuplicateObject, "type"),
        Namespace::Routines(_) => (SqlState::DuplicateFunction, "function"),
    };
    Error::new(state, format!("{kind} \"{name}\" already exists"))
}

pub(super) fn duplicate_snapshot(name: &str) -> Error {
    Error::new(SqlState::DuplicateObject, format!("snapshot \"{name}\" already exists"))
}

pub(super) fn undefined_snapshot(name: &str) -> Error {
    Error::new(SqlState::UndefinedObject, format!("snapshot \"{name}\" does not exist"))
}

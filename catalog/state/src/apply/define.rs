//! DDL: as a commit applies it, and as its transaction sees it before that.
//!
//! Only tables are locked. For the rest, apply refuses a change to anything that has changed since it was read, and any
//! commit after which a name would be taken twice or a reference would lead nowhere.

use std::sync::Arc;

use super::as_delta;
use crate::table_state::versions_of;
use crate::{
    Alteration, Catalog, DataFile, Definitions, DeltaKind, Fresh, Namespace, OIDS_PER_OBJECT, Object, Reference,
    Refusal, RoleId, Sequence, TableId, TableState,
};

impl Catalog {
    /// This catalog as a transaction with uncommitted DDL sees it. Its objects hide committed ones of the same name.
    /// `stamp` must differ between any two sets of such changes, and keeps the schema epoch apart from all others.
    pub fn staged(&self, definitions: &Definitions, stamp: u32) -> Self {
        let mut staged = self.clone();
        staged.redefine(definitions);
        staged.schema_epoch = (1 << 63) | (u64::from(stamp) << 31) | (self.schema_epoch % (1 << 31));
        staged
    }

    /// Applies the DDL of the commit that is about to take the next version. A refusal leaves this catalog unusable.
    pub(super) fn define(&mut self, definitions: &Definitions) -> Result<(), Refusal> {
        if !definitions.changes_schema() {
            return Ok(());
        }
        self.check_unchanged(definitions)?;
        let touched: Vec<u32> = definitions.touched().flat_map(|oid| self.with_parts(oid)).collect();
        let dropped_roles = definitions.objects.iter().filter_map(|change| match (&change.old, &change.new) {
            (Some(Object::Role(role)), None) => Some(role.id),
            _ => None,
        });
        let dropped_roles: Vec<_> = dropped_roles.collect();

        let altered = definitions.altered.iter().map(|alteration| alteration.table.id);
        definitions.dropped.iter().copied().chain(altered).for_each(|id| self.end_era(id));
        if let Some((space, name)) = self.redefine(definitions) {
            return Err(Refusal::NameTaken(space, name));
        }
        self.schema_epoch += 1;
        self.defined_at = self.version + 1;
        if let Some(highest) = definitions.touched().flat_map(|oid| self.with_parts(oid)).max() {
            self.next_oid = self.next_oid.max(highest.saturating_add(OIDS_PER_OBJECT));
        }

        let mut owners = definitions.sequences.iter().filter_map(|sequence| sequence.owner);
        if let Some((id, _)) = owners.find(|(table, _)| self.table(*table).is_none()) {
            return Err(Refusal::TableGone(id));
        }
        self.check_references(&touched)?;
        self.check_roles(definitions, &dropped_roles)
    }

    fn with_parts(&self, oid: u32) -> Vec<u32> {
        let mut oids = self.parts_of(oid);
        oids.push(oid);
        oids
    }

    /// Dropping what another transaction has just dropped is no conflict: both get what they asked for.
    fn check_unchanged(&self, definitions: &Definitions) -> Result<(), Refusal> {
        definitions.altered.iter().try_for_each(|alteration| self.check_alteration(alteration))?;
        // A definition from before a restart would bring back a mark that values have passed since.
        let is_outdated = |new: &&Arc<Sequence>| self.sequence(new.id).is_some_and(|now| now.epoch > new.epoch);
        if let Some(sequence) = definitions.sequences.iter().find(is_outdated) {
            return Err(Refusal::TableChanged(sequence.id));
        }
        if let Some(table) = definitions.created.iter().find(|table| self.tables.contains_key(&table.id)) {
            return Err(Refusal::TableChanged(table.id));
        }
        let objects = definitions.objects.iter().filter(|change| {
            let now = self.object(change.oid);
            now != change.old.as_ref() && (now.is_some() || change.new.is_some())
        });
        let properties =
            definitions.properties.iter().filter(|change| self.properties.get(&change.oid) != change.old.as_ref());
        let mut changed = objects.map(|change| change.oid).chain(properties.map(|change| change.oid));
        changed.next().map_or(Ok(()), |oid| Err(Refusal::ObjectChanged(oid)))
    }

    fn check_alteration(&self, Alteration { table, from_epoch, rewritten }: &Alteration) -> Result<(), Refusal> {
        let state = self.state(table.id).ok_or(Refusal::TableGone(table.id))?;
        let fits = match rewritten {
            Some(rewritten) => {
                self.check_leases(&rewritten.files)?;
                rewritten.read_at == state.changed_at
            }
            None => state.stored_rows() == 0 || !table.needs_rewrite_from(&state.table),
        };
        if fits && state.table.epoch == *from_epoch { Ok(()) } else { Err(Refusal::TableChanged(table.id)) }
    }

    /// Of the definitions that changed, and of those that use them.
    fn check_references(&self, touched: &[u32]) -> Result<(), Refusal> {
        let mut needs = touched.iter().flat_map(|&oid| self.dependencies(oid).into_iter().chain(self.dependents(oid)));
        needs.find(|need| !self.contains(need.on)).map_or(Ok(()), |need| Err(Refusal::ObjectChanged(need.on.oid)))
    }

    fn check_roles(&self, definitions: &Definitions, dropped: &[RoleId]) -> Result<(), Refusal> {
        let changed = definitions.properties.iter().flat_map(|change| self.properties(change.oid).roles());
        let others = self.all_properties().take_while(|_| !dropped.is_empty()).flat_map(|(_, kept)| kept.roles());
        let mut named = changed.chain(others.filter(|role| dropped.contains(role)));
        let gone = named.find(|&role| role != RoleId::PUBLIC && self.role(role).is_none());
        let is_in_cycle = |&role: &RoleId| {
            let mut groups = self.role(role).into_iter().flat_map(|role| &role.member_of);
            groups.any(|membership| self.roles_of(membership.role, None, |_| true).contains(&role))
        };
        let in_cycle = || definitions.objects.iter().map(|change| RoleId(change.oid)).find(is_in_cycle);
        gone.or_else(in_cycle).map_or(Ok(()), |role| Err(Refusal::ObjectChanged(role.0)))
    }

    /// Gives a name that was in use, if any was.
    fn redefine(&mut self, definitions: &Definitions) -> Option<(Namespace, String)> {
        let before: Vec<u32> = definitions.touched().flat_map(|oid| self.with_parts(oid)).collect();
        // First of all, so that two things can swap names.
        definitions.touched().for_each(|oid| self.strike_out(oid));
        self.replace_relations(definitions);
        for change in &definitions.objects {
            match &change.new {
                Some(object) => self.objects.insert(change.oid, object.clone()),
                None => self.objects.remove(&change.oid),
            };
        }
        let mut taken = None;
        for oid in definitions.touched() {
            taken = taken.or(self.enter(oid));
        }
        for change in &definitions.properties {
            self.properties.insert(change.oid, change.new.clone());
        }
        let changed = definitions.properties.iter().map(|change| change.oid);
        before.into_iter().chain(changed).for_each(|oid| self.drop_orphaned_properties(oid));
        taken
    }

    fn replace_relations(&mut self, definitions: &Definitions) {
        let version = self.version + 1;
        for id in &definitions.dropped {
            self.tables.remove(id);
            self.sequences.remove(id);
        }
        for table in &definitions.created {
            self.tables.insert(table.id, Arc::new(TableState::empty(table.clone(), version)));
        }
        for alteration in &definitions.altered {
            if let Some(state) = self.tables.get_mut(&alteration.table.id) {
                alter(Arc::make_mut(state), alteration, version);
            }
        }
        for sequence in &definitions.sequences {
            let mut sequence = sequence.clone();
            // A change that leaves the counter alone must not undo the marks committed since it was made.
            if let Some(old) = self.sequence(sequence.id)
                && old.epoch == sequence.epoch
                && old.turn > sequence.turn
            {
                Arc::make_mut(&mut sequence).stand_at(old);
            }
            self.sequences.insert(sequence.id, sequence);
        }
    }

    /// Those of an object that has gone, with the OIDs that came with its own, or of columns that have.
    fn drop_orphaned_properties(&mut self, oid: u32) {
        let first = oid - oid % OIDS_PER_OBJECT;
        if !self.contains(Reference::to(oid)) && !self.contains(Reference::to(first)) {
            for oid in first..first + OIDS_PER_OBJECT {
                self.properties.remove(&oid);
            }
        } else if !self.contains(Reference::to(oid)) && oid < crate::FIRST_USER_OID {
            self.properties.remove(&oid);
        } else if let Some(columns) = self.columns(TableId(oid)) {
            let ids = self.properties(oid).columns.keys().copied();
            for gone in ids.filter(|&id| columns.iter().all(|column| column.id != id)).collect::<Vec<_>>() {
                self.properties.get_mut(&oid).map(|properties| Arc::make_mut(properties).columns.remove(&gone));
            }
        }
    }
}

fn alter(state: &mut TableState, alteration: &Alteration, version: u64) {
    let table = alteration.table.clone();
    if let Some(rewritten) = &alteration.rewritten {
        let mut files: Vec<DataFile> = as_delta(&rewritten.files, DeltaKind::Base, version).collect();
        if table.is_aggregate() {
            let versions = state.created_at..=*versions_of(&rewritten.files).end();
            files.iter_mut().for_each(|file| file.versions = versions.clone());
        }
        state.set_files(files.into_iter().map(Arc::new).collect());
        state.dead = rewritten.dead.clone();
        (state.table, state.fresh) = (table, Fresh::default());
    } else {
        state.reshape(table);
    }
    state.changed_at = version;
}

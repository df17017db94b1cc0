//! Ways into the catalog other than by OID: by name, from a part to its whole, and from an object to its users.
//!
//! All of it follows from the definitions. A definition is entered when it is put in, and struck out before it changes.

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use crate::{Catalog, DatabaseId, Object, SchemaId, TableId};

/// A set of things whose names must differ, unless they are functions with different arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Namespace {
    Roles,
    Databases,
    Schemas(DatabaseId),
    Extensions(DatabaseId),
    /// Tables, views, sequences and indexes.
    Relations(SchemaId),
    /// Enums, and the tables and views, whose rows are types.
    Types(SchemaId),
    Routines(SchemaId),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Directory {
    names: OrdSet<(Namespace, String, u32)>,
    wholes: OrdMap<u32, u32>,
    /// An object, and a definition that needs it.
    uses: OrdSet<(u32, u32)>,
}

impl Directory {
    pub fn users_of(&self, oid: u32) -> impl Iterator<Item = u32> {
        self.uses.range((oid, 0)..=(oid, u32::MAX)).map(|(_, user)| *user)
    }
}

impl Catalog {
    /// Only among functions may there be several.
    pub fn all_named(&self, space: Namespace, name: &str) -> impl Iterator<Item = u32> {
        let range = (space, name.to_owned(), 0)..=(space, name.to_owned(), u32::MAX);
        self.directory.names.range(range).map(|(.., oid)| *oid)
    }

    pub fn named(&self, space: Namespace, name: &str) -> Option<u32> {
        self.all_named(space, name).next()
    }

    /// In order of name.
    pub fn contents(&self, space: Namespace) -> impl Iterator<Item = u32> {
        let from_first = self.directory.names.range((space, String::new(), 0)..);
        from_first.take_while(move |entry| entry.0 == space).map(|(.., oid)| *oid)
    }

    /// The table of an index, constraint or default; the type of an enum's label; the member of a membership.
    pub fn parent_of(&self, oid: u32) -> Option<u32> {
        self.directory.wholes.get(&oid).copied()
    }

    pub(crate) fn parts_of(&self, oid: u32) -> Vec<u32> {
        match (self.table(TableId(oid)), self.object(oid)) {
            (Some(table), _) => table.part_oids().collect(),
            (_, Some(Object::Enum(ty))) => ty.labels.iter().map(|label| label.oid).collect(),
            (_, Some(Object::Role(role))) => role.member_of.iter().map(|membership| membership.oid).collect(),
            _ => Vec::new(),
        }
    }

    /// Those that a definition takes, with the OID that each stands for.
    fn names_of(&self, oid: u32) -> Vec<(Namespace, String, u32)> {
        let own = |spaces: &[Namespace], name: &str| spaces.iter().map(|&space| (space, name.into(), oid)).collect();
        if let Some(table) = self.table(TableId(oid)) {
            let relations = Namespace::Relations(table.schema);
            let mut names: Vec<_> = own(&[relations, Namespace::Types(table.schema)], &table.name);
            let keys = table.keys.iter().map(|key| (&key.name, key.oid));
            let indexes = keys.chain(table.indexes.iter().map(|index| (&index.name, index.oid)));
            names.extend(indexes.filter(|(_, oid)| *oid != 0).map(|(name, oid)| (relations, name.clone(), oid)));
            return names;
        }
        if let Some(sequence) = self.sequence(TableId(oid)) {
            return own(&[Namespace::Relations(sequence.schema)], &sequence.name);
        }
        match self.object(oid) {
            None | Some(Object::DefaultGrants(_)) => Vec::new(),
            Some(Object::Role(role)) => own(&[Namespace::Roles], &role.name),
            Some(Object::Database(database)) => own(&[Namespace::Databases], &database.name),
            Some(Object::Schema(schema)) => own(&[Namespace::Schemas(schema.database)], &schema.name),
            Some(Object::Extension(extension)) => own(&[Namespace::Extensions(extension.database)], &extension.name),
            Some(Object::View(view)) => {
                own(&[Namespace::Relations(view.schema), Namespace::Types(view.schema)], &view.name)
            }
            Some(Object::Enum(ty)) => own(&[Namespace::Types(ty.schema)], &ty.name),
            Some(Object::Routine(routine)) => own(&[Namespace::Routines(routine.schema)], &routine.name),
        }
    }

    /// Enters a definition that has been put in. Takes each of its names from whatever had it, and gives one such.
    pub(crate) fn enter(&mut self, oid: u32) -> Option<(Namespace, String)> {
        let mut taken = None;
        for (space, name, named) in self.names_of(oid) {
            let is_rival = |&other: &u32| match (self.routine(named), self.routine(other)) {
                (Some(new), Some(old)) => other != named && new.has_arguments_of(old),
                _ => other != named,
            };
            let rival = self.all_named(space, &name).find(is_rival);
            if let Some(rival) = rival {
                self.directory.names.remove(&(space, name.clone(), rival));
                taken.get_or_insert((space, name.clone()));
            }
            self.directory.names.insert((space, name, named));
        }
        for part in self.parts_of(oid) {
            self.directory.wholes.insert(part, oid);
        }
        for dependency in self.dependencies(oid).into_iter().filter(|dependency| dependency.on.oid != oid) {
            self.directory.uses.insert((dependency.on.oid, oid));
        }
        taken
    }

    pub(crate) fn strike_out(&mut self, oid: u32) {
        for name in self.names_of(oid) {
            self.directory.names.remove(&name);
        }
        for part in self.parts_of(oid) {
            self.directory.wholes.remove(&part);
        }
        for dependency in self.dependencies(oid) {
            self.directory.uses.remove(&(dependency.on.oid, oid));
        }
    }
}

//! RENAME TO, SET SCHEMA and COMMENT, for every kind of object.

use std::sync::Arc;

use fulmar_state::{Namespace, Object, Privilege, Routine, SchemaId, Sequence, Table, TableId};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Ident;

use super::Definer;
use super::constraint::check_name_is_free;
use super::index::rename_index;
use super::names::{name_taken, type_name_taken};
use super::resolve::Found;
use crate::parse::define::syntax::{NamedObject, ObjectKind, Persistence};

impl Definer<'_, '_> {
    pub fn rename(&mut self, object: &NamedObject, if_exists: bool, name: &str) -> Result<()> {
        let Some(Found { kind, oid, .. }) = self.resolve_altered(object, if_exists)? else { return Ok(()) };
        match kind {
            ObjectKind::Database => self.rename_database(oid, name),
            ObjectKind::Schema => self.rename_schema(SchemaId(oid), name),
            _ => {
                let (schema, _) = self.home_of(oid)?;
                if !self.binder.is_temporary(schema) {
                    self.require(Privilege::Create, schema.0)?;
                }
                self.check_vacant(kind, oid, schema, name)?;
                self.relocate(oid, schema, name)
            }
        }
    }

    pub fn set_schema(&mut self, object: &NamedObject, if_exists: bool, to: &Ident) -> Result<()> {
        let Some(Found { kind, oid, .. }) = self.resolve_altered(object, if_exists)? else { return Ok(()) };
        let (from, name) = self.home_of(oid)?;
        let owner = self.catalog.sequence(TableId(oid)).and_then(|sequence| self.catalog.table(sequence.owner?.0));
        if let Some(table) = owner {
            let error = Error::new(SqlState::FeatureNotSupported, "cannot move an owned sequence into another schema");
            return Err(error.detail(format!("Sequence \"{name}\" is linked to table \"{}\".", table.name)));
        }
        if kind == ObjectKind::Index {
            let error = Error::new(SqlState::WrongObjectType, format!("cannot change schema of index \"{name}\""));
            return Err(error.hint("Change the schema of the table instead."));
        }
        let to = self.binder.schema_for(Some(&to.value), Persistence::Permanent)?;
        if self.binder.is_temporary(from) || self.binder.is_temporary(to) {
            let message = "cannot move objects into or out of temporary schemas";
            return Err(Error::new(SqlState::FeatureNotSupported, message));
        }
        if to.is_system() && kind != ObjectKind::Extension {
            let message = format!("permission denied for schema {}", self.binder.schema_label(to));
            return Err(Error::new(SqlState::InsufficientPrivilege, message));
        }
        if from == to {
            return Ok(());
        }
        let sequences = self.sequences_of(TableId(oid)).map(|sequence| (sequence.id.0, sequence.name.clone()));
        let sequences = sequences.map(|(oid, name)| (ObjectKind::Sequence, oid, name));
        let indexes = self.catalog.table(TableId(oid)).into_iter().flat_map(|table| table.all_indexes());
        let indexes = indexes.map(|index| (ObjectKind::Index, index.oid, index.name));
        for (kind, oid, name) in [(kind, oid, name)].into_iter().chain(sequences).chain(indexes) {
            self.check_vacant(kind, oid, to, &name).map_err(|error| match error.state() {
                SqlState::DuplicateFunction => error,
                state => Error::new(state, format!("{error} in schema \"{}\"", self.binder.schema_label(to))),
            })?;
            if kind != ObjectKind::Index {
                self.relocate(oid, to, &name)?;
            }
        }
        Ok(())
    }

    /// The schema and name of something that is in a schema.
    pub fn home_of(&self, oid: u32) -> Result<(SchemaId, String)> {
        if let Some(object) = self.catalog.object(oid) {
            let schema = object.schema().ok_or_else(|| Error::internal("an object is in no schema"))?;
            return Ok((schema, object.name().into()));
        }
        if let Some(sequence) = self.catalog.sequence(TableId(oid)) {
            return Ok((sequence.schema, sequence.name.clone()));
        }
        let table = self.table_with(oid)?;
        let index = table.all_indexes().find(|index| index.oid == oid);
        Ok((table.schema, index.map_or_else(|| table.name.clone(), |index| index.name)))
    }

    fn check_vacant(&self, kind: ObjectKind, oid: u32, schema: SchemaId, name: &str) -> Result<()> {
        let is_used = |space| self.catalog.named(space, name).is_some();
        match (kind, self.catalog.routine(oid)) {
            (_, Some(routine)) => self.check_signature_is_free(routine, schema, name),
            (ObjectKind::Extension, _) => Ok(()),
            _ if kind.is_relation() && is_used(Namespace::Relations(schema)) => Err(name_taken(name)),
            (ObjectKind::Sequence | ObjectKind::Index, _) => Ok(()),
            _ if is_used(Namespace::Types(schema)) => Err(type_name_taken(name)),
            _ => Ok(()),
        }
    }

    fn check_signature_is_free(&self, routine: &Routine, schema: SchemaId, name: &str) -> Result<()> {
        let mut namesakes = self.catalog.all_named(Namespace::Routines(schema), name);
        if !namesakes.any(|oid| self.catalog.routine(oid).is_some_and(|other| other.has_arguments_of(routine))) {
            return Ok(());
        }
        let types = self.type_list(routine.arguments.iter().map(|argument| argument.ty));
        let schema = self.binder.schema_label(schema);
        let message = format!("function {name}({types}) already exists in schema \"{schema}\"");
        Err(Error::new(SqlState::DuplicateFunction, message))
    }

    fn relocate(&mut self, oid: u32, schema: SchemaId, name: &str) -> Result<()> {
        if let Some(mut object) = self.catalog.object(oid).cloned() {
            let (own_schema, own_name) = match &mut object {
                Object::View(view) => Some(Arc::make_mut(view)).map(|it| (&mut it.schema, &mut it.name)),
                Object::Enum(ty) => Some(Arc::make_mut(ty)).map(|it| (&mut it.schema, &mut it.name)),
                Object::Routine(routine) => Some(Arc::make_mut(routine)).map(|it| (&mut it.schema, &mut it.name)),
                Object::Extension(extension) => Some(Arc::make_mut(extension)).map(|it| (&mut it.schema, &mut it.name)),
                _ => None,
            }
            .ok_or_else(|| Error::internal("an object is in no schema"))?;
            (*own_schema, *own_name) = (schema, name.into());
            self.changes.objects.push(object);
        } else if let Some(sequence) = self.catalog.sequence(TableId(oid)) {
            self.changes.put_sequence(Sequence { schema, name: name.into(), ..Sequence::clone(sequence) });
        } else {
            let old = self.table_with(oid)?;
            let table: &mut Table = self.changes.table_mut(old);
            if table.id.0 == oid {
                (table.schema, table.name) = (schema, name.into());
            } else {
                if table.keys.iter().any(|key| key.oid == oid && key.is_constraint) {
                    check_name_is_free(table, name)?;
                }
                rename_index(table, oid, name);
            }
        }
        Ok(())
    }

    pub fn comment(&mut self, object: &NamedObject, text: Option<String>) -> Result<()> {
        let Found { kind, oid, column } = match self.resolve(object) {
            // A dump names the database that it was taken from, and may be restored into another.
            Err(error) if object.kind == ObjectKind::Database => {
                self.changes.warnings.push(error);
                return Ok(());
            }
            found => found?,
        };
        self.binder.require_owner(oid)?;
        if kind == ObjectKind::Type && self.catalog.enum_type(oid).is_none() {
            return Err(Error::unsupported("a comment on a built-in type"));
        }
        let properties = self.changes.properties_mut(self.catalog, oid);
        match column {
            Some(id) => properties.columns.entry(id).or_default().comment = text,
            None => properties.comment = text,
        }
        Ok(())
    }
}

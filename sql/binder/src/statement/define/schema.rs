//! Schemas and extensions.

use fulmar_state::{Extension, Namespace, Privilege, Properties, Schema, SchemaId, Securable};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Ident;

use super::Definer;
use crate::parse::define::syntax::{NamedObject, Persistence};

fn check_unreserved(name: &str) -> Result<()> {
    if name.starts_with("pg_") {
        let error = Error::new(SqlState::ReservedName, format!("unacceptable schema name \"{name}\""));
        return Err(error.detail("The prefix \"pg_\" is reserved for system schemas."));
    }
    Ok(())
}

fn schema_taken(name: &str) -> Error {
    Error::new(SqlState::DuplicateSchema, format!("schema \"{name}\" already exists"))
}

/// Each extension has one version.
fn check_version(name: &str, version: &str, wanted: Option<&str>) -> Result<()> {
    match wanted.filter(|&wanted| wanted != version) {
        Some(wanted) => {
            let message = format!("extension \"{name}\" has no version \"{wanted}\"");
            Err(Error::new(SqlState::InvalidParameterValue, message).detail(format!("Its version is \"{version}\".")))
        }
        None => Ok(()),
    }
}

impl Definer<'_, '_> {
    pub fn create_schema(&mut self, name: Option<&Ident>, owner: Option<&Ident>, if_not_exists: bool) -> Result<()> {
        let database = self.binder.settings.viewpoint.database;
        self.require(Privilege::Create, database.0)?;
        let owner = self.new_owner(owner)?;
        let owner_name = self.catalog.role(owner).map_or("", |role| &role.name);
        let name = name.map_or(owner_name, |name| &name.value);
        check_unreserved(name)?;
        if self.catalog.schema_named(database, name).is_some() {
            return self.skip_if(if_not_exists, schema_taken(name));
        }
        let id = SchemaId(self.new_oid()?);
        self.changes.properties.push((id.0, self.catalog.first_properties(Securable::Schema, owner, database, None)));
        self.changes.objects.push(Schema { id, database, name: name.into(), temporary: None }.into());
        Ok(())
    }

    pub fn rename_schema(&mut self, id: SchemaId, name: &str) -> Result<()> {
        let schema = self.catalog.schema(id).ok_or_else(|| Error::internal("a schema is not there"))?;
        if self.catalog.schema_named(schema.database, name).is_some() {
            return Err(schema_taken(name));
        }
        self.require(Privilege::Create, schema.database.0)?;
        check_unreserved(name)?;
        if schema.temporary.is_some() {
            return Err(Error::unsupported("renaming a temporary schema"));
        }
        self.changes.objects.push(Schema { name: name.into(), ..Schema::clone(schema) }.into());
        Ok(())
    }

    pub fn create_extension(
        &mut self,
        name: &str,
        if_not_exists: bool,
        schema: Option<&Ident>,
        wanted: Option<&str>,
    ) -> Result<()> {
        let viewpoint = self.binder.settings.viewpoint;
        let database = viewpoint.database;
        if self.catalog.named(Namespace::Extensions(database), name).is_some() {
            let error = Error::new(SqlState::DuplicateObject, format!("extension \"{name}\" already exists"));
            return self.skip_if(if_not_exists, error);
        }
        let Some(&(_, version, comment)) = Extension::AVAILABLE.iter().find(|known| known.0 == name) else {
            let error = Error::new(SqlState::FeatureNotSupported, format!("extension \"{name}\" is not available"));
            return Err(error.hint("pg_available_extensions lists those that are built in. No other can be loaded."));
        };
        check_version(name, version, wanted)?;
        self.require(Privilege::Create, database.0)?;
        let schema = self.binder.schema_for(schema.map(|schema| &*schema.value), Persistence::Permanent)?;
        if self.binder.is_temporary(schema) {
            return Err(Error::unsupported("an extension in a temporary schema"));
        }
        let oid = self.new_oid()?;
        let properties = Properties { comment: Some(comment.into()), ..Properties::owned_by(viewpoint.user) };
        self.changes.properties.push((oid, properties));
        self.changes
            .objects
            .push(Extension { oid, database, schema, name: name.into(), version: version.into() }.into());
        Ok(())
    }

    pub fn update_extension(&mut self, object: &NamedObject, wanted: Option<&str>) -> Result<()> {
        let found = self.resolve_altered(object, false)?.and_then(|found| self.catalog.extension(found.oid));
        let Extension { name, version, .. } = &**found.ok_or_else(|| Error::internal("an extension is not there"))?;
        check_version(name, version, wanted)?;
        self.notice(format!("version \"{version}\" of extension \"{name}\" is already installed"));
        Ok(())
    }
}

//! All that the meaning of a name, and the right to use it, depend on beside the catalog.

use crate::{Catalog, DEFAULT_DATABASE, DatabaseId, Privilege, RoleId, SchemaId, Securable};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Viewpoint {
    pub database: DatabaseId,
    /// `current_user`.
    pub user: RoleId,
    pub session_user: RoleId,
    /// The items of `search_path`, unquoted. They need not exist, and may be `$user` or `pg_temp`.
    pub path: Vec<String>,
    /// The connection's temporary schema, if it has made one.
    pub temp: Option<SchemaId>,
}

/// The superuser's, on a new server.
impl Default for Viewpoint {
    fn default() -> Self {
        Self {
            database: DEFAULT_DATABASE,
            user: RoleId::BOOTSTRAP,
            session_user: RoleId::BOOTSTRAP,
            path: vec!["$user".into(), "public".into()],
            temp: None,
        }
    }
}

impl Catalog {
    /// The schemas that `search_path` names, less those that do not exist or that the user may not use.
    pub fn listed_schemas(&self, viewpoint: &Viewpoint) -> Vec<SchemaId> {
        let mut schemas = Vec::new();
        for item in &viewpoint.path {
            let named = |name: &str| self.schema_named(viewpoint.database, name);
            let schema = match item.as_str() {
                "$user" => self.role(viewpoint.user).and_then(|role| named(&role.name)).filter(|id| !id.is_system()),
                "pg_temp" => self.temporary_schema(viewpoint),
                name => named(name),
            };
            schemas.extend(schema.filter(|id| !schemas.contains(id) && self.may_use_schema(viewpoint, *id)));
        }
        schemas
    }

    /// Where a name with no schema is looked for, in order. A function is never looked for in the temporary schema.
    pub fn search_path(&self, viewpoint: &Viewpoint) -> Vec<SchemaId> {
        let listed = self.listed_schemas(viewpoint);
        let implied = self.temporary_schema(viewpoint).into_iter().chain([SchemaId::PG_CATALOG]);
        implied.filter(|id| !listed.contains(id)).chain(listed.iter().copied()).collect()
    }

    /// `current_schema`: where a new object with no schema goes.
    pub fn creation_schema(&self, viewpoint: &Viewpoint) -> Option<SchemaId> {
        self.listed_schemas(viewpoint).first().copied()
    }

    /// `None` also if the transaction that made it was rolled back.
    pub fn temporary_schema(&self, viewpoint: &Viewpoint) -> Option<SchemaId> {
        viewpoint.temp.filter(|&id| self.schema(id).is_some())
    }

    /// A temporary schema is for its own connection, in whatever role.
    pub fn may_use_schema(&self, viewpoint: &Viewpoint, schema: SchemaId) -> bool {
        viewpoint.temp == Some(schema)
            || self.authority(viewpoint.user, viewpoint.database).holds(Securable::Schema, schema.0, Privilege::Usage)
    }
}

//! Plain data.

pub mod batch;
pub mod enum_type;
pub mod file;
pub mod file_index;
pub mod fresh;
pub mod grant;
pub mod index;
pub mod role;
pub mod routine;
pub mod row_set;
pub mod schema;
pub mod sequence;
pub mod table;
pub mod template;
pub mod view;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Database, DefaultGrants, EnumType, Extension, Role, Routine, Schema, SchemaId, View};

/// A definition that has neither rows nor a counter, and so is only ever replaced whole.
// Stored by position: add variants at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Object {
    Role(Arc<Role>),
    Database(Arc<Database>),
    Schema(Arc<Schema>),
    View(Arc<View>),
    Enum(Arc<EnumType>),
    Routine(Arc<Routine>),
    Extension(Arc<Extension>),
    DefaultGrants(Arc<DefaultGrants>),
}

impl Object {
    pub fn oid(&self) -> u32 {
        match self {
            Self::Role(role) => role.id.0,
            Self::Database(database) => database.id.0,
            Self::Schema(schema) => schema.id.0,
            Self::View(view) => view.id.0,
            Self::Enum(ty) => ty.oid,
            Self::Routine(routine) => routine.oid,
            Self::Extension(extension) => extension.oid,
            Self::DefaultGrants(defaults) => defaults.oid,
        }
    }

    /// Empty for default grants.
    pub fn name(&self) -> &str {
        match self {
            Self::Role(role) => &role.name,
            Self::Database(database) => &database.name,
            Self::Schema(schema) => &schema.name,
            Self::View(view) => &view.name,
            Self::Enum(ty) => &ty.name,
            Self::Routine(routine) => &routine.name,
            Self::Extension(extension) => &extension.name,
            Self::DefaultGrants(_) => "",
        }
    }

    /// The one that it is in.
    pub fn schema(&self) -> Option<SchemaId> {
        match self {
            Self::Role(_) | Self::Database(_) | Self::Schema(_) => None,
            Self::View(view) => Some(view.schema),
            Self::Enum(ty) => Some(ty.schema),
            Self::Routine(routine) => Some(routine.schema),
            Self::Extension(extension) => Some(extension.schema),
            Self::DefaultGrants(defaults) => defaults.schema,
        }
    }
}

macro_rules! objects_from {
    ($($variant:ident($kind:ty)),*) => {$(
        impl From<$kind> for Object {
            fn from(object: $kind) -> Self {
                Self::$variant(Arc::new(object))
            }
        }
    )*};
}

objects_from!(
    Role(Role),
    Database(Database),
    Schema(Schema),
    View(View),
    Enum(EnumType),
    Routine(Routine),
    Extension(Extension),
    DefaultGrants(DefaultGrants)
);

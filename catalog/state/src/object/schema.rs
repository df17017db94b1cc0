//! Databases, and the schemas and extensions in them.

use serde::{Deserialize, Serialize};

use crate::NodeId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DatabaseId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SchemaId(pub u32);

/// `postgres`, which a new server has. It and its schema `public` have PostgreSQL's OIDs.
pub const DEFAULT_DATABASE: DatabaseId = DatabaseId(5);
pub const DEFAULT_SCHEMA: SchemaId = SchemaId(2200);

impl SchemaId {
    pub const PG_CATALOG: Self = Self(11);
    pub const INFORMATION_SCHEMA: Self = Self(13000);
    /// PostgreSQL's releases give no object an OID from 8000 to 9999.
    pub const FULMAR: Self = Self(9100);

    /// Every database has these, and the catalog holds no [`Schema`] for them.
    pub const SYSTEM: [(Self, &str); 3] =
        [(Self::PG_CATALOG, "pg_catalog"), (Self::FULMAR, "fulmar"), (Self::INFORMATION_SCHEMA, "information_schema")];

    pub fn is_system(self) -> bool {
        Self::SYSTEM.iter().any(|(id, _)| *id == self)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Database {
    pub id: DatabaseId,
    pub name: String,
    pub allows_connections: bool,
    /// -1 for none.
    pub connection_limit: i32,
    /// What each connection to it starts with.
    pub settings: Vec<(String, String)>,
}

impl Database {
    pub fn new(id: DatabaseId, name: impl Into<String>) -> Self {
        Self { id, name: name.into(), allows_connections: true, connection_limit: -1, settings: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub id: SchemaId,
    pub database: DatabaseId,
    pub name: String,
    /// For a connection's temporary schema, the node that the connection is to.
    pub temporary: Option<NodeId>,
}

/// Names functions and operator classes that are built in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extension {
    pub oid: u32,
    pub database: DatabaseId,
    pub schema: SchemaId,
    pub name: String,
    pub version: String,
}

impl Extension {
    /// The name, version and description of each that can be created.
    pub const AVAILABLE: [(&str, &str, &str); 2] = [
        ("bloom", "1.0", "indexes that are Bloom filters"),
        ("pg_trgm", "1.6", "similarity of text and index searching, by trigrams"),
    ];
}

//! SQL as the catalog keeps it: text, with each name of another object replaced by that object's OID.
//!
//! So a rename changes no template, and what a template depends on can be read off it.

use fulmar_types::Type;
use serde::{Deserialize, Serialize};

use crate::{Reference, TableId};

/// An expression or a query.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Template(pub Vec<Piece>);

// Stored by position: add variants at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    /// Parentheses that the pretty form leaves out.
    Redundant(String),
    /// The name of a table, view, sequence or index.
    Relation(TableId),
    /// The bare name of the column with this id.
    Column(TableId, u32),
    Type(Type),
    /// The name of a user's function.
    Routine(u32),
}

impl Template {
    pub fn references(&self) -> impl Iterator<Item = Reference> {
        self.0.iter().filter_map(|piece| match *piece {
            Piece::Text(_) | Piece::Redundant(_) => None,
            Piece::Relation(TableId(oid)) | Piece::Routine(oid) => Some(Reference::to(oid)),
            Piece::Column(relation, column) => Some(Reference { oid: relation.0, column: Some(column) }),
            Piece::Type(ty) => Reference::to_type(ty),
        })
    }

    pub fn reads_column(&self, relation: TableId, column: u32) -> bool {
        self.references().any(|reference| reference == Reference { oid: relation.0, column: Some(column) })
    }
}

//! SQL as the catalog keeps it: text, with each name of another object replaced by that object's OID.
//!
//! So a rename changes no template, and what a template depends on can be read off it. The names that a query gives
//! its own items of FROM are settled each time that it is printed, since a rename can make two of them collide.

use fulmar_types::{RegKind, Type, Value};
use serde::{Deserialize, Serialize};

use crate::{Reference, TableId};

/// An expression or a query.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Template {
    pub pieces: Vec<Piece>,
    /// The items of all its FROM clauses.
    pub ranges: Vec<Range>,
    /// One for each query in it, after that of the query around it.
    pub scopes: Vec<Scope>,
}

// Stored by position: add variants at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    /// Parentheses that the pretty form leaves out.
    Redundant(String),
    /// Parentheses that only the pretty form has.
    Pretty(String),
    /// A table or a view, with its schema if the search path or a WITH query hides it.
    Relation(TableId),
    /// The bare name of a column, by id, in an expression of its own table.
    Column(TableId, u32),
    Type(Type),
    /// The name of a user's function.
    Routine(u32),
    /// A string literal for a value that [prints as a name](Type::needs_names).
    Constant(Value, Type),
    /// What names an item of FROM where it is introduced, if anything must.
    RangeAlias(usize),
    /// The name by which an item of FROM is known.
    Range(usize),
    Name(Name),
    /// `AS name`, unless the column would be called so anyway.
    Alias {
        name: Name,
        unless: Option<Name>,
    },
    /// Qualifies a sort key if its bare name would mean an output column other than `output`.
    SortQualifier {
        range: usize,
        column: Name,
        output: Option<usize>,
    },
}

/// That of a column.
// Stored by position: add variants at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Name {
    Fixed(String),
    /// Of the view whose query this is, by position.
    Output(usize),
    /// Of an item of FROM that is a table or a view.
    Input {
        range: usize,
        id: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub scope: usize,
    pub relation: Option<TableId>,
    /// Absent for a relation that goes by its own.
    pub name: Option<String>,
    /// Whether the name is printed as an alias even if nothing collides with it.
    pub has_alias: bool,
    /// The relation's columns, by id, that keep their names here through any rename.
    pub kept_names: Vec<(u32, String)>,
    /// The names in the `USING` lists of the joins that it is part of, which no other of its columns may take.
    pub joined_on: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub parent: Option<usize>,
    /// The names of its WITH queries.
    pub queries: Vec<String>,
}

impl Template {
    /// An expression.
    pub fn of(pieces: Vec<Piece>) -> Self {
        Self { pieces, ..Self::default() }
    }

    /// The default of a `serial` column.
    pub fn next_value(sequence: TableId) -> Self {
        let (name, ty) = (Piece::Constant(Value::Int(sequence.0.into()), Type::RegClass), Piece::Type(Type::RegClass));
        let text = |text: &str| Piece::Text(text.into());
        Self::of(vec![text("nextval("), name, text("::"), ty, text(")")])
    }

    /// Whether it is a null of some type.
    pub fn is_null(&self) -> bool {
        matches!(&self.pieces[..], [Piece::Text(text), Piece::Type(_)] if text == "NULL::")
    }

    pub fn references(&self) -> impl Iterator<Item = Reference> {
        use RegKind::{Class, Namespace, Proc, Procedure};
        let column = |relation: TableId, id| Reference { oid: relation.0, column: Some(id) };
        let kept = self.ranges.iter().flat_map(move |range| {
            let joined_on = range.kept_names.iter().filter(|(_, name)| range.joined_on.contains(name));
            joined_on.filter_map(move |(id, _)| Some(column(range.relation?, *id)))
        });
        let named = self.pieces.iter().filter_map(move |piece| match *piece {
            Piece::Relation(TableId(oid)) | Piece::Routine(oid) => Some(Reference::to(oid)),
            Piece::Column(relation, id) => Some(column(relation, id)),
            Piece::Name(Name::Input { range, id }) => Some(column(self.ranges.get(range)?.relation?, id)),
            Piece::Type(ty) => Reference::to_type(ty),
            Piece::Constant(Value::Int(oid), Type::Reg(Class | Proc | Procedure | Namespace)) => {
                Some(Reference::to(oid as u32))
            }
            _ => None,
        });
        named.chain(kept)
    }

    pub fn reads_column(&self, relation: TableId, column: u32) -> bool {
        self.references().any(|reference| reference == Reference { oid: relation.0, column: Some(column) })
    }

    /// The ids of the columns that an expression reads of its own table, each once.
    pub fn columns(&self) -> Vec<u32> {
        let id = |piece: &Piece| if let Piece::Column(_, id) = piece { Some(*id) } else { None };
        let mut ids: Vec<_> = self.pieces.iter().filter_map(id).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// The same expression for another table.
    pub fn moved_to(&self, table: TableId, new_id: impl Fn(u32) -> u32) -> Self {
        let moved = |piece: &Piece| match *piece {
            Piece::Column(_, id) => Piece::Column(table, new_id(id)),
            _ => piece.clone(),
        };
        Self::of(self.pieces.iter().map(moved).collect())
    }
}

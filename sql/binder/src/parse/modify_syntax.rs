//! The syntax of INSERT, UPDATE, DELETE and MERGE, and of the WITH clauses that may hold them.

use sqlparser::ast::{Cte, Expr, Ident, JoinConstraint, Query, SelectItem, Subscript, TableAlias, TableWithJoins};

use super::syntax::QualifiedName;

/// A write, or a query with one in its WITH clause.
pub(crate) struct Modifying {
    pub recursive: bool,
    pub with: Vec<WithEntry>,
    pub body: Body,
}

pub(crate) enum WithEntry {
    Query(Box<Cte>),
    Write(TableAlias, Box<Modifying>),
}

pub(crate) enum Body {
    Query(Box<Query>),
    Write(Box<WriteSyntax>),
}

pub(crate) struct WriteSyntax {
    pub table: QualifiedName,
    pub alias: Option<Ident>,
    pub kind: WriteKind,
    pub returning: Option<Returning>,
}

pub(crate) enum WriteKind {
    /// No source means `DEFAULT VALUES`.
    Insert {
        into: Columns,
        source: Option<Box<Query>>,
        on_conflict: Option<Box<ConflictSyntax>>,
    },
    Update {
        set: Vec<Assignment>,
        rows: Selection,
    },
    Delete(Selection),
    Merge {
        source: Box<TableWithJoins>,
        on: Box<JoinConstraint>,
        whens: Vec<When>,
    },
}

/// The columns that an INSERT fills.
pub(crate) struct Columns {
    /// Empty for all of them.
    pub names: Vec<Ident>,
    pub overriding: Option<Overriding>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Overriding {
    SystemValue,
    UserValue,
}

/// FROM or USING, and WHERE.
pub(crate) struct Selection {
    pub from: Vec<TableWithJoins>,
    pub condition: Option<Box<Expr>>,
}

pub(crate) struct Assignment {
    /// Each with any field names that follow it.
    pub columns: Vec<QualifiedName>,
    /// For each column, those that follow it.
    pub subscripts: Vec<Vec<Subscript>>,
    /// Whether the columns stand in parentheses.
    pub is_row: bool,
    pub value: Expr,
}

pub(crate) struct ConflictSyntax {
    pub target: ConflictTarget,
    /// Empty for DO NOTHING.
    pub set: Vec<Assignment>,
    pub condition: Option<Expr>,
    pub position: usize,
}

pub(crate) enum ConflictTarget {
    Any,
    Index { columns: Vec<Expr>, predicate: Option<Box<Expr>> },
    Constraint(Ident),
}

pub(crate) struct When {
    pub found: Found,
    pub condition: Option<Expr>,
    pub then: Then,
}

/// Where MERGE found a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
    Both,
    SourceOnly,
    TargetOnly,
}

pub(crate) enum Then {
    /// With no values for `DEFAULT VALUES`.
    Insert(Columns, Vec<Expr>),
    Update(Vec<Assignment>),
    Delete,
    Nothing,
}

pub(crate) struct Returning {
    /// Other names for `old` and `new`.
    pub old: Option<Ident>,
    pub new: Option<Ident>,
    pub items: Vec<SelectItem>,
}

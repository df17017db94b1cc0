//! The syntax of the statements that create, alter and drop.

use std::collections::HashMap;
use std::ops::Range;

use sqlparser::ast::{Expr, Ident, Query};

use crate::parse::syntax::{QualifiedName, TypeName};

pub(crate) enum Define {
    CreateTable {
        name: QualifiedName,
        if_not_exists: bool,
        elements: Vec<Element>,
        parameters: Vec<Parameter>,
    },
    AlterTable {
        name: QualifiedName,
        if_exists: bool,
        actions: Vec<Action>,
    },
    /// A unique one.
    CreateIndex {
        table: QualifiedName,
        if_not_exists: bool,
        key: Constraint,
    },
    CreateSequence {
        name: QualifiedName,
        if_not_exists: bool,
        options: SequenceOptions,
    },
    AlterSequence {
        name: QualifiedName,
        if_exists: bool,
        options: SequenceOptions,
    },
    Rename {
        kind: Kind,
        name: QualifiedName,
        if_exists: bool,
        to: Ident,
    },
    /// `OWNER TO`; no role means the current one.
    Own {
        kind: Kind,
        name: QualifiedName,
        if_exists: bool,
        role: Option<Ident>,
    },
    Drop {
        kind: Kind,
        names: Vec<QualifiedName>,
        if_exists: bool,
        cascade: bool,
    },
    Truncate {
        names: Vec<QualifiedName>,
        restart: bool,
        cascade: bool,
    },
}

impl Define {
    pub fn tag(&self) -> &'static str {
        match self {
            Self::CreateTable { .. } => "CREATE TABLE",
            Self::AlterTable { .. } => "ALTER TABLE",
            Self::CreateIndex { .. } => "CREATE INDEX",
            Self::CreateSequence { .. } => "CREATE SEQUENCE",
            Self::AlterSequence { .. } => "ALTER SEQUENCE",
            Self::Rename { kind, .. } | Self::Own { kind, .. } => match kind {
                Kind::Table => "ALTER TABLE",
                Kind::Index => "ALTER INDEX",
                Kind::Sequence => "ALTER SEQUENCE",
            },
            Self::Drop { kind: Kind::Table, .. } => "DROP TABLE",
            Self::Drop { kind: Kind::Index, .. } => "DROP INDEX",
            Self::Drop { kind: Kind::Sequence, .. } => "DROP SEQUENCE",
            Self::Truncate { .. } => "TRUNCATE TABLE",
        }
    }
}

/// The things that share a schema's names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Table,
    Index,
    Sequence,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Index => "index",
            Self::Sequence => "sequence",
        }
    }
}

pub(crate) struct CreateTableAs {
    pub name: QualifiedName,
    pub if_not_exists: bool,
    pub columns: Vec<Ident>,
    pub parameters: Vec<Parameter>,
    pub query: Box<Query>,
    pub with_data: bool,
}

pub(crate) type Parameter = (Ident, String);

pub(crate) enum Element {
    Column(Box<ColumnSyntax>),
    Constraint(Constraint),
    /// With each `INCLUDING` (true) or `EXCLUDING`, in order.
    Like(QualifiedName, Vec<(&'static str, bool)>),
}

pub(crate) struct ColumnSyntax {
    pub name: Ident,
    pub ty: TypeName,
    /// False after an explicit NULL.
    pub not_null: Option<bool>,
    pub filler: Option<Filler>,
    pub constraints: Vec<Constraint>,
}

/// What gives a column a value that no statement does.
pub(crate) enum Filler {
    Default(ExprSyntax),
    Generated(ExprSyntax),
    Identity { always: bool, options: SequenceOptions },
}

pub(crate) struct Constraint {
    pub name: Option<Ident>,
    pub position: usize,
    pub rule: Rule,
}

pub(crate) enum Rule {
    Key {
        primary: bool,
        nulls_distinct: bool,
        columns: Vec<Ident>,
    },
    /// Takes over a unique index.
    KeyOfIndex {
        primary: bool,
        index: Ident,
    },
    Check {
        expr: Box<ExprSyntax>,
        not_valid: bool,
    },
    NotNull(Ident),
    ForeignKey(ForeignKeySyntax),
}

pub(crate) struct ForeignKeySyntax {
    pub columns: Vec<Ident>,
    pub table: QualifiedName,
    /// Empty for the primary key.
    pub referenced: Vec<Ident>,
    /// MATCH, the actions and the timing, as PostgreSQL prints them.
    pub options: String,
    pub says_not_enforced: bool,
}

pub(crate) enum Action {
    AddColumn { column: Box<ColumnSyntax>, if_not_exists: bool },
    DropColumn { name: Ident, if_exists: bool, cascade: bool },
    AlterColumn(Ident, Box<ColumnAction>),
    RenameColumn(Ident, Ident),
    AddConstraint(Constraint),
    DropConstraint { name: Ident, if_exists: bool, cascade: bool },
    RenameConstraint(Ident, Ident),
    ValidateConstraint(Ident),
    Set(Vec<Parameter>),
    Reset(Vec<Ident>),
}

pub(crate) enum ColumnAction {
    SetDefault(ExprSyntax),
    DropDefault,
    SetNotNull,
    DropNotNull,
    SetType { ty: TypeName, using: Option<Expr> },
    SetExpression(ExprSyntax),
    DropExpression { if_exists: bool },
    AddIdentity { always: bool, options: SequenceOptions },
    SetIdentity { always: Option<bool>, options: SequenceOptions },
    DropIdentity { if_exists: bool },
}

/// An outer `None` is an option that is not given. An inner one is `NO MINVALUE`, a bare `RESTART` or the like.
#[derive(Default)]
pub(crate) struct SequenceOptions {
    pub ty: Option<TypeName>,
    pub increment: Option<i64>,
    pub min: Option<Option<i64>>,
    pub max: Option<Option<i64>>,
    pub start: Option<i64>,
    pub restart: Option<Option<i64>>,
    pub cache: Option<i64>,
    pub cycle: Option<bool>,
    pub owner: Option<Option<QualifiedName>>,
    pub name: Option<QualifiedName>,
}

/// An expression with its text, which the catalog keeps.
pub(crate) struct ExprSyntax {
    pub expr: Expr,
    pub start: usize,
    pub(super) text: String,
    /// The positions of its string literals, in order.
    pub(super) strings: Vec<Range<usize>>,
}

impl ExprSyntax {
    /// The text, with other contents in the string literals at some positions. The contents have no quotes.
    pub fn text_with(&self, contents: &[(usize, String)]) -> String {
        let contents: HashMap<_, _> = contents.iter().map(|(at, text)| (*at, text)).collect();
        let (mut text, mut rest, mut at) = (String::new(), self.text.chars(), self.start);
        for string in &self.strings {
            if let Some(content) = contents.get(&string.start) {
                text.extend(rest.by_ref().take(string.start - at));
                rest.by_ref().take(string.len()).for_each(drop);
                text.extend(["'", content, "'"]);
                at = string.end;
            }
        }
        text + rest.as_str()
    }
}

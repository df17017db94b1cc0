//! The syntax of the statements that create, alter and drop.

use sqlparser::ast::{Expr, Ident, Query};

use crate::parse::syntax::{QualifiedName, TypeName};

pub(crate) use super::object::{NamedObject, ObjectKind};

pub(crate) enum Define {
    CreateTable {
        head: TableHead,
        elements: Vec<Element>,
    },
    /// Of a table, or of the columns and parameters of a materialized view or an index.
    AlterTable {
        object: NamedObject,
        if_exists: bool,
        actions: Vec<Action>,
    },
    CreateIndex(Box<IndexSyntax>),
    Reindex {
        object: Option<NamedObject>,
        concurrently: bool,
    },
    CreateSequence {
        name: QualifiedName,
        persistence: Persistence,
        if_not_exists: bool,
        options: SequenceOptions,
    },
    AlterSequence {
        object: NamedObject,
        if_exists: bool,
        options: SequenceOptions,
    },
    /// With no name it is called after its owner.
    CreateSchema {
        name: Option<Ident>,
        owner: Option<Ident>,
        if_not_exists: bool,
    },
    CreateDatabase {
        name: Ident,
        options: Vec<DatabaseOption>,
    },
    AlterDatabase {
        object: NamedObject,
        action: DatabaseAction,
    },
    DropDatabase {
        object: NamedObject,
        if_exists: bool,
        force: bool,
    },
    CreateEnum {
        name: QualifiedName,
        labels: Vec<String>,
    },
    AlterEnum {
        object: NamedObject,
        action: EnumAction,
    },
    CreateExtension {
        name: Ident,
        if_not_exists: bool,
        schema: Option<Ident>,
        version: Option<String>,
    },
    UpdateExtension {
        object: NamedObject,
        version: Option<String>,
    },
    Rename {
        object: NamedObject,
        if_exists: bool,
        to: Ident,
    },
    SetSchema {
        object: NamedObject,
        if_exists: bool,
        schema: Ident,
    },
    /// `OWNER TO`. The role may be a keyword such as `current_user`, if it has no quotes.
    Own {
        object: NamedObject,
        if_exists: bool,
        role: Ident,
    },
    CreateView(super::view::ViewSyntax),
    Refresh(super::view::RefreshSyntax),
    CreateFunction(super::routine::RoutineSyntax),
    AlterFunction {
        object: NamedObject,
        attributes: Vec<super::routine::Attribute>,
    },
    Comment {
        object: NamedObject,
        text: Option<String>,
    },
    Drop {
        kind: ObjectKind,
        objects: Vec<NamedObject>,
        if_exists: bool,
        cascade: bool,
        concurrently: bool,
    },
    Access(super::access::AccessSyntax),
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
            Self::CreateIndex(_) => "CREATE INDEX",
            Self::Reindex { .. } => "REINDEX",
            Self::CreateSequence { .. } => "CREATE SEQUENCE",
            Self::AlterSequence { .. } => "ALTER SEQUENCE",
            Self::CreateSchema { .. } => "CREATE SCHEMA",
            Self::CreateDatabase { .. } => "CREATE DATABASE",
            Self::AlterDatabase { .. } => "ALTER DATABASE",
            Self::DropDatabase { .. } => "DROP DATABASE",
            Self::CreateEnum { .. } => "CREATE TYPE",
            Self::CreateExtension { .. } => "CREATE EXTENSION",
            Self::AlterTable { object, .. }
            | Self::AlterEnum { object, .. }
            | Self::UpdateExtension { object, .. }
            | Self::Rename { object, .. }
            | Self::SetSchema { object, .. }
            | Self::Own { object, .. } => object.kind.alter_tag(),
            Self::CreateView(_) => "CREATE VIEW",
            Self::Refresh(_) => "REFRESH MATERIALIZED VIEW",
            Self::CreateFunction(_) => "CREATE FUNCTION",
            Self::AlterFunction { object, .. } => object.kind.alter_tag(),
            Self::Comment { .. } => "COMMENT",
            Self::Drop { kind, .. } => kind.drop_tag(),
            Self::Access(access) => access.tag(),
            Self::Truncate { .. } => "TRUNCATE TABLE",
        }
    }

    /// What to call it, if PostgreSQL does not let it run inside a transaction block.
    pub fn must_run_alone(&self) -> Option<&'static str> {
        match self {
            Self::CreateDatabase { .. } | Self::DropDatabase { .. } => Some(self.tag()),
            Self::CreateIndex(index) if index.concurrently => Some("CREATE INDEX CONCURRENTLY"),
            Self::Reindex { concurrently: true, .. } => Some("REINDEX CONCURRENTLY"),
            Self::Drop { concurrently: true, .. } => Some("DROP INDEX CONCURRENTLY"),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Persistence {
    #[default]
    Permanent,
    Unlogged,
    Temporary,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnCommitSyntax {
    PreserveRows,
    DeleteRows,
    Drop,
}

/// What every way of creating a table says of it, apart from its columns.
#[derive(Default)]
pub(crate) struct TableHead {
    pub name: QualifiedName,
    pub persistence: Persistence,
    pub if_not_exists: bool,
    pub parameters: Vec<Parameter>,
    pub on_commit: Option<OnCommitSyntax>,
}

pub(crate) struct CreateTableAs {
    pub head: TableHead,
    pub columns: Vec<Ident>,
    pub query: Box<Query>,
    pub with_data: bool,
}

pub(crate) struct IndexSyntax {
    pub name: Option<Ident>,
    pub table: QualifiedName,
    pub unique: bool,
    pub concurrently: bool,
    pub if_not_exists: bool,
    pub method: Option<Ident>,
    pub elements: Vec<IndexElement>,
    pub include: Vec<Ident>,
    pub nulls_distinct: bool,
    pub parameters: Vec<Parameter>,
    pub predicate: Option<ExprSyntax>,
}

pub(crate) struct IndexElement {
    /// A bare name, a call, or anything in parentheses.
    pub value: ExprSyntax,
    pub collation: Option<QualifiedName>,
    pub class: Option<QualifiedName>,
    pub descending: Option<bool>,
    pub nulls_first: Option<bool>,
}

/// No value stands for DEFAULT.
pub(crate) type DatabaseOption = (Ident, Option<String>);

pub(crate) enum DatabaseAction {
    Options(Vec<DatabaseOption>),
    /// SET or RESET.
    Setting(crate::statement::SettingChange),
}

pub(crate) enum EnumAction {
    /// `place` is a label that is there, and whether the new one goes before it.
    Add {
        label: String,
        if_not_exists: bool,
        place: Option<(String, bool)>,
    },
    Rename {
        from: String,
        to: String,
    },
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
    pub not_null_name: Option<Ident>,
    pub collation: Option<QualifiedName>,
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
        include: Vec<Ident>,
        parameters: Vec<Parameter>,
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
    AddColumn {
        column: Box<ColumnSyntax>,
        if_not_exists: bool,
    },
    DropColumn {
        name: Ident,
        if_exists: bool,
        cascade: bool,
    },
    AlterColumn(Ident, Box<ColumnAction>),
    RenameColumn(Ident, Ident),
    AddConstraint(Constraint),
    DropConstraint {
        name: Ident,
        if_exists: bool,
        cascade: bool,
    },
    RenameConstraint(Ident, Ident),
    ValidateConstraint(Ident),
    Set(Vec<Parameter>),
    Reset(Vec<Ident>),
    SetLogged(bool),
    /// Asks for what every table has already, or tunes what PostgreSQL alone does. It may name an index of the table.
    Moot(Option<Ident>),
}

pub(crate) enum ColumnAction {
    SetDefault(ExprSyntax),
    DropDefault,
    SetNotNull,
    DropNotNull,
    SetType {
        ty: TypeName,
        collation: Option<QualifiedName>,
        using: Option<Expr>,
    },
    SetExpression(ExprSyntax),
    DropExpression {
        if_exists: bool,
    },
    AddIdentity {
        always: bool,
        options: SequenceOptions,
    },
    SetIdentity {
        always: Option<bool>,
        options: SequenceOptions,
    },
    DropIdentity {
        if_exists: bool,
    },
    /// Tunes PostgreSQL's statistics or its storage of long values.
    Moot,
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

/// An expression that the catalog is to keep.
pub(crate) struct ExprSyntax {
    pub expr: Expr,
    pub start: usize,
}

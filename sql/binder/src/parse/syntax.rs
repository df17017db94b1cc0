//! The syntax of statements, and ways to build and read the parts of sqlparser's tree that they hold.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::{
    AccessExpr, ArrayElemTypeDef, CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArgumentList, FunctionArguments, Ident, ObjectName, Query, SetExpr,
};
use sqlparser::tokenizer::Span;

use super::define::syntax::{CreateTableAs, Define};
use super::keywords;
use super::modify_syntax::Modifying;
use super::tokens::near;
use crate::{CopyOption, SessionCommand};

// Forms that sqlparser's tree lacks are calls of these names, which no unquoted word can spell.
pub(crate) const BETWEEN_SYMMETRIC: &str = "between symmetric";
/// `ARRAY(query)`, whose argument is a `Subquery`.
pub(crate) const ARRAY_SUBQUERY: &str = "array subquery";
/// `ARRAY[]` and `ROW()`. The others are an `Array` and a `Tuple`, and have the position of their first item.
pub(crate) const EMPTY_ARRAY: &str = "empty array";
pub(crate) const EMPTY_ROW: &str = "empty row";
/// Its arguments are the symbol, as a string, and the operand.
pub(crate) const PREFIX_OPERATOR: &str = "prefix operator";
/// Stands around the last argument of a call.
pub(crate) const VARIADIC: &str = "variadic argument";
pub(crate) const GROUPING_SETS: &str = "grouping sets";

pub(crate) type QualifiedName = Vec<Ident>;

pub(crate) enum Syntax {
    Query(Box<Query>),
    Modifying(Box<Modifying>),
    Define(Box<Define>),
    CreateTableAs(CreateTableAs),
    CreateMaterializedView(CreateTableAs),
    CopyFrom {
        target: TableColumns,
        options: Vec<CopyOption>,
        filter: Option<Box<Expr>>,
    },
    CopyTableTo {
        source: TableColumns,
        options: Vec<CopyOption>,
    },
    CopyQueryTo {
        source: Box<Syntax>,
        options: Vec<CopyOption>,
    },
    /// Any of those three, with a file on the server in place of the client.
    CopyFile {
        path: String,
        copy: Box<Syntax>,
    },
    Vacuum(Vec<TableColumns>),
    Analyze(Vec<TableColumns>),
    Explain {
        statement: Box<Syntax>,
        options: crate::ExplainOptions,
    },
    Session(SessionCommand),
    /// What a PREPARE keeps.
    Prepared {
        types: Vec<TypeName>,
        statement: Box<Syntax>,
    },
    /// Those of an EXECUTE.
    Arguments {
        statement: String,
        arguments: Vec<Expr>,
    },
    /// Something of PostgreSQL's that Fulmar lacks.
    Refused(Error),
}

pub(crate) struct TableColumns {
    pub table: QualifiedName,
    /// Empty for all of them.
    pub columns: Vec<Ident>,
}

#[derive(Clone)]
pub(crate) struct TypeName {
    pub name: QualifiedName,
    pub modifiers: Vec<String>,
    pub is_array: bool,
}

impl TypeName {
    pub(super) fn built_in(name: &str, span: Span) -> Self {
        Self { name: vec![Ident::with_span(span, name)], modifiers: Vec::new(), is_array: false }
    }

    /// The reverse of [`cast`].
    pub fn of(ty: &DataType) -> Result<Self> {
        if let DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)) = ty {
            return Ok(Self { is_array: true, ..Self::of(element)? });
        }
        let DataType::Custom(name, modifiers) = ty else { return Err(Error::unsupported("this form of type name")) };
        let name = name.0.iter().filter_map(|part| part.as_ident()).cloned().collect();
        Ok(Self { name, modifiers: modifiers.clone(), is_array: false })
    }

    pub(super) fn is(&self, word: &str) -> bool {
        !self.is_array && matches!(&self.name[..], [only] if is_word(only, word))
    }
}

pub(super) fn cast(expr: Box<Expr>, ty: TypeName) -> Expr {
    let mut data_type = DataType::Custom(ObjectName::from(ty.name), ty.modifiers);
    if ty.is_array {
        data_type = DataType::Array(ArrayElemTypeDef::SquareBracket(Box::new(data_type), None));
    }
    Expr::Cast { kind: CastKind::Cast, expr, data_type, array: false, format: None }
}

pub(super) fn call(name: &str, span: Span, args: Vec<Expr>) -> Expr {
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(FunctionArgExpr::Expr(arg))).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![Ident::with_span(span, name)]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// The name and arguments of a call that has nothing else: no quotes, schema, DISTINCT, FILTER or the like.
pub(crate) fn as_plain_call(expr: &Expr) -> Option<(&str, Vec<&Expr>)> {
    let Expr::Function(Function { name, args: FunctionArguments::List(list), filter, over, within_group, .. }) = expr
    else {
        return None;
    };
    let [name] = &name.0[..] else { return None };
    let name = name.as_ident().filter(|name| name.quote_style.is_none())?;
    let decorated = filter.is_some() || over.is_some() || !within_group.is_empty();
    if decorated || list.duplicate_treatment.is_some() || !list.clauses.is_empty() {
        return None;
    }
    let args = list.args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => Some(arg),
        _ => None,
    });
    Some((&name.value, args.collect::<Option<_>>()?))
}

/// A column's name with no table's before it.
pub(crate) fn as_bare_name(expr: &Expr) -> Option<&Ident> {
    match unnested(expr) {
        Expr::CompoundIdentifier(parts) if parts.len() == 1 => parts.first(),
        _ => None,
    }
}

/// The keyword DEFAULT is the only `Identifier`: names are all `CompoundIdentifier`.
pub(crate) fn is_default(expr: &Expr) -> bool {
    matches!(unnested(expr), Expr::Identifier(_))
}

/// What `t.*` and `(x).*` are written after. The star is a word, the last of a `CompoundIdentifier` or the one `Dot`
/// of a `CompoundFieldAccess`.
pub(crate) enum Starred<'e> {
    Table(&'e [Ident]),
    Record(&'e Expr),
}

pub(crate) fn as_starred(expr: &Expr) -> Option<Starred<'_>> {
    match unnested(expr) {
        Expr::CompoundIdentifier(parts) => {
            parts.split_last().filter(|(last, _)| is_word(last, "*")).map(|(_, table)| Starred::Table(table))
        }
        Expr::CompoundFieldAccess { root, access_chain } => match &access_chain[..] {
            [AccessExpr::Dot(Expr::Identifier(name))] if is_word(name, "*") => Some(Starred::Record(root)),
            _ => None,
        },
        _ => None,
    }
}

pub(crate) fn is_word(name: &Ident, word: &str) -> bool {
    name.quote_style.is_none() && name.value == word
}

pub(crate) fn unnested(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

/// A name that sqlparser read, which takes strings for names.
pub(crate) fn checked_label(name: &Ident) -> Result<&str> {
    if name.quote_style == Some('\'') {
        return Err(near("syntax error", &format!("'{}'", name.value)).at(name.position()));
    }
    Ok(&name.value)
}

/// The same, where a reserved word will not do either.
pub(crate) fn checked_name(name: &Ident) -> Result<&str> {
    if name.quote_style.is_none() && keywords::is_reserved(&name.value) {
        return Err(near("syntax error", &name.value).at(name.position()));
    }
    checked_label(name)
}

pub(crate) fn name_parts(name: &ObjectName) -> Result<QualifiedName> {
    let parts = name.0.iter().map(|part| part.as_ident().ok_or_else(|| foreign_syntax("a computed name")));
    parts.map(|part| part.and_then(|part| checked_label(part).map(|_| part.clone()))).collect()
}

/// For what sqlparser accepts and PostgreSQL does not.
pub(crate) fn foreign_syntax(what: &str) -> Error {
    Error::new(SqlState::SyntaxError, format!("syntax error: {what} is not valid here"))
}

/// Where a piece of syntax starts, as nearly as the tree tells; 0 if it does not.
pub(crate) trait Positioned {
    fn position(&self) -> usize;
}

impl Positioned for Span {
    fn position(&self) -> usize {
        self.start.column as usize
    }
}

impl Positioned for Ident {
    fn position(&self) -> usize {
        self.span.position()
    }
}

impl Positioned for [Ident] {
    fn position(&self) -> usize {
        self.first().map_or(0, Ident::position)
    }
}

impl Positioned for ObjectName {
    fn position(&self) -> usize {
        self.0.first().and_then(|part| part.as_ident()).map_or(0, Ident::position)
    }
}

impl Positioned for Query {
    fn position(&self) -> usize {
        self.body.position()
    }
}

impl Positioned for SetExpr {
    fn position(&self) -> usize {
        let mut body = self;
        loop {
            body = match body {
                SetExpr::Select(select) => return select.select_token.0.span.position(),
                SetExpr::Values(values) => {
                    return values.rows.first().map_or(0, |row| row.opening_token.0.span.position());
                }
                SetExpr::Query(query) => &query.body,
                SetExpr::SetOperation { left, .. } => left,
                _ => return 0,
            };
        }
    }
}

impl Positioned for Expr {
    fn position(&self) -> usize {
        let mut expr = self;
        loop {
            expr = match expr {
                Expr::Identifier(name) => return name.position(),
                Expr::CompoundIdentifier(parts) => return parts.position(),
                Expr::Value(value) => return value.span.position(),
                Expr::Function(function) => return function.name.position(),
                Expr::Case { case_token, .. } => return case_token.0.span.position(),
                Expr::Subquery(subquery) | Expr::Exists { subquery, .. } => return subquery.position(),
                Expr::Tuple(items) | Expr::Array(sqlparser::ast::Array { elem: items, .. }) => match items.first() {
                    Some(first) => first,
                    None => return 0,
                },
                Expr::Interval(interval) => &interval.value,
                Expr::BinaryOp { left, .. } | Expr::AnyOp { left, .. } | Expr::AllOp { left, .. } => left,
                Expr::UnaryOp { expr, .. }
                | Expr::Cast { expr, .. }
                | Expr::Collate { expr, .. }
                | Expr::Between { expr, .. }
                | Expr::InList { expr, .. }
                | Expr::InSubquery { expr, .. }
                | Expr::CompoundFieldAccess { root: expr, .. }
                | Expr::Nested(expr)
                | Expr::IsNull(expr)
                | Expr::IsNotNull(expr)
                | Expr::IsTrue(expr)
                | Expr::IsNotTrue(expr)
                | Expr::IsFalse(expr)
                | Expr::IsNotFalse(expr)
                | Expr::IsUnknown(expr)
                | Expr::IsNotUnknown(expr)
                | Expr::IsDistinctFrom(expr, _)
                | Expr::IsNotDistinctFrom(expr, _) => expr,
                _ => return 0,
            };
        }
    }
}

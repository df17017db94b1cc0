//! What PostgreSQL calls an output column that has no alias.

use sqlparser::ast::{AccessExpr, ArrayElemTypeDef, DataType, Expr, ObjectName, Query, SelectItem, SetExpr};

use crate::parse::IS_JSON;
use crate::parse::syntax::{ARRAY_SUBQUERY, BETWEEN_SYMMETRIC, EMPTY_ARRAY, EMPTY_ROW, PREFIX_OPERATOR, is_word};

pub(crate) const NAMELESS: &str = "?column?";

enum Name<'e> {
    None,
    /// Gives way to the type of a cast around it.
    Weak(&'e str),
    Strong(&'e str),
    /// That of a subquery's `*`.
    Unexpanded,
}

/// None for a subquery that selects `*`, whose column's name only binding tells.
pub(crate) fn column_name(expr: &Expr) -> Option<&str> {
    match name(expr) {
        Name::None => Some(NAMELESS),
        Name::Weak(name) | Name::Strong(name) => Some(name),
        Name::Unexpanded => None,
    }
}

fn name(expr: &Expr) -> Name<'_> {
    let or_weak = |inner, weak| match inner {
        Name::None | Name::Weak(_) => Name::Weak(weak),
        strong => strong,
    };
    match expr {
        Expr::CompoundIdentifier(parts) => {
            parts.iter().rfind(|part| !is_word(part, "*")).map_or(Name::None, |last| Name::Strong(&last.value))
        }
        Expr::CompoundFieldAccess { root, access_chain } => match &access_chain[..] {
            [AccessExpr::Dot(Expr::Identifier(field))] => Name::Strong(&field.value),
            _ => name(root),
        },
        Expr::Function(function) => match last_part(&function.name) {
            BETWEEN_SYMMETRIC | PREFIX_OPERATOR | IS_JSON => Name::None,
            ARRAY_SUBQUERY | EMPTY_ARRAY => Name::Strong("array"),
            EMPTY_ROW => Name::Strong("row"),
            other => Name::Strong(other),
        },
        Expr::Array(_) => Name::Strong("array"),
        Expr::Tuple(_) => Name::Strong("row"),
        Expr::Nested(expr) | Expr::Collate { expr, .. } => name(expr),
        Expr::Cast { expr, data_type, .. } => or_weak(name(expr), type_name(data_type)),
        Expr::Case { else_result, .. } => or_weak(else_result.as_deref().map_or(Name::None, name), "case"),
        Expr::Exists { .. } => Name::Strong("exists"),
        Expr::Subquery(query) => first_column(query).map_or(Name::Unexpanded, Name::Strong),
        _ => Name::None,
    }
}

fn type_name(ty: &DataType) -> &str {
    match ty {
        DataType::Custom(name, _) => last_part(name),
        DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)) => type_name(element),
        _ => NAMELESS,
    }
}

fn last_part(name: &ObjectName) -> &str {
    name.0.last().and_then(|part| part.as_ident()).map_or(NAMELESS, |last| &last.value)
}

fn first_column(query: &Query) -> Option<&str> {
    let mut body = &*query.body;
    loop {
        body = match body {
            SetExpr::Query(query) => &query.body,
            SetExpr::SetOperation { left, .. } => left,
            SetExpr::Select(select) => {
                return match select.projection.first()? {
                    SelectItem::UnnamedExpr(expr) => column_name(expr),
                    SelectItem::ExprWithAlias { alias, .. } => Some(&alias.value),
                    _ => None,
                };
            }
            _ => return Some("column1"),
        };
    }
}

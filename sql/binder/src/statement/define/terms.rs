//! The lists that `sort_by`, `partition_by` and `aggregate` hold, such as `tenant, day(ts)`.

use std::fmt;

use fulmar_functions::quote_ident;
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments};

use crate::parse::parse_expressions;
use crate::parse::syntax::as_bare_name;

/// `column`, or `function([count,] column [ORDER BY column])`.
#[derive(PartialEq)]
pub(super) struct Term {
    pub function: Option<String>,
    pub count: Option<u32>,
    pub column: String,
    pub order_by: Option<String>,
}

impl Term {
    /// `None` if the text is not a list of terms.
    pub fn list(text: &str) -> Option<Vec<Self>> {
        parse_expressions(text).ok()?.iter().map(Self::of).collect()
    }

    fn of(syntax: &ast::Expr) -> Option<Self> {
        let name = |syntax| as_bare_name(syntax).map(|name| name.value.clone());
        let ast::Expr::Function(call) = syntax else {
            return Some(Self { function: None, count: None, column: name(syntax)?, order_by: None });
        };
        let ([function], FunctionArguments::List(list)) = (&call.name.0[..], &call.args) else { return None };
        if call.filter.is_some() || call.over.is_some() || !call.within_group.is_empty() {
            return None;
        }
        let args = list.args.iter().map(|arg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) if list.duplicate_treatment.is_none() => Some(arg),
            _ => None,
        });
        let (count, column) = match args.collect::<Option<Vec<_>>>()?[..] {
            [column] => (None, column),
            [ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }), column] => {
                (Some(digits.parse().ok()?), column)
            }
            _ => return None,
        };
        let order_by = match &list.clauses[..] {
            [] => None,
            [FunctionArgumentClause::OrderBy(keys)] => match &keys[..] {
                [key] if key.options.asc != Some(false) && key.options.nulls_first.is_none() => Some(name(&key.expr)?),
                _ => return None,
            },
            _ => return None,
        };
        Some(Self { function: Some(function.as_ident()?.value.clone()), count, column: name(column)?, order_by })
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = quote_ident(&self.column);
        let Some(function) = &self.function else { return f.write_str(&column) };
        let count = self.count.map(|count| format!("{count}, ")).unwrap_or_default();
        let order = self.order_by.as_deref().map(|name| format!(" ORDER BY {}", quote_ident(name))).unwrap_or_default();
        write!(f, "{function}({count}{column}{order})")
    }
}

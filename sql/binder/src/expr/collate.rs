//! COLLATE.
//!
//! Every collation that Fulmar has orders by code point, so none changes a comparison or a sort. They differ only in
//! which letters have a case: those of ASCII, or all. So a collation is no part of a bound expression. It is noted
//! while the expression around it is bound, for the few functions that it bears on.

use fulmar_functions::{Expr, Function};
use fulmar_types::{Error, Result, SqlState, Type, Value};
use sqlparser::ast;

use super::operator;
use crate::binder::Binder;
use crate::coerce::cast;
use crate::parse::syntax::{Positioned, name_parts};

const ASCII_COLLATIONS: [&str; 3] = ["C", "POSIX", "ucs_basic"];
const UNICODE_COLLATIONS: [&str; 4] = ["default", "pg_c_utf8", "C.utf8", "C.UTF-8"];
const CAPITALS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// Those that were written in the expressions now being bound, outermost first.
#[derive(Default)]
pub(crate) struct Collations {
    written: Vec<&'static str>,
    /// Where those in the operands of the innermost expression start.
    innermost: usize,
}

impl Collations {
    /// Starts an expression. Gives what [`Self::leave`] needs.
    pub(super) fn enter(&mut self) -> usize {
        std::mem::replace(&mut self.innermost, self.written.len())
    }

    /// An expression passes a collation of its operands on only if its own type has one.
    pub(super) fn leave(&mut self, outer: usize, ty: Type) {
        self.written.truncate(self.innermost + usize::from(is_collatable(ty)));
        self.innermost = outer;
    }

    /// The one that the operands of the innermost expression agree on.
    pub(super) fn agreed(&self) -> Result<Option<&'static str>> {
        let Some((first, rest)) = self.written[self.innermost..].split_first() else { return Ok(None) };
        let Some(other) = rest.iter().find(|other| *other != first) else { return Ok(Some(first)) };
        let message = format!("collation mismatch between explicit collations \"{first}\" and \"{other}\"");
        Err(Error::new(SqlState::CollationMismatch, message))
    }
}

fn is_collatable(ty: Type) -> bool {
    ty.element().unwrap_or(ty).is_string() || ty == Type::Unknown
}

impl<'a> Binder<'a> {
    /// For one that DDL declares.
    pub(crate) fn check_collation(&self, parts: &[ast::Ident], ty: Type) -> Result<()> {
        collation_named(self.built_in_name(parts)?.unwrap_or_default())?;
        let message = || format!("collations are not supported by type {}", ty.base());
        if is_collatable(ty) { Ok(()) } else { Err(Error::new(SqlState::DatatypeMismatch, message())) }
    }

    pub(super) fn collated(&mut self, syntax: &'a ast::Expr, name: &ast::ObjectName) -> Result<Expr> {
        let (expr, parts) = (self.operand(syntax)?.expr, name_parts(name)?);
        if !is_collatable(expr.ty) {
            let message = format!("collations are not supported by type {}", expr.ty.base());
            return Err(
                Error::new(SqlState::DatatypeMismatch, message).at(self.source.find_before("collate", name.position()))
            );
        }
        let collation = collation_named(self.built_in_name(&parts)?.unwrap_or_default());
        let collation = collation.map_err(|error| error.at(self.source.find_before("collate", name.position())))?;
        let collations = &mut self.level.collations;
        collations.written.truncate(collations.innermost);
        collations.written.push(collation);
        Ok(expr)
    }

    /// A call, with the meaning that the collation of its arguments gives it.
    pub(super) fn collated_call(&self, function: &'static Function, args: Vec<Expr>) -> Result<Expr> {
        let Some(collation) = self.level.collations.agreed()?.filter(|name| ASCII_COLLATIONS.contains(name)) else {
            return Ok(Expr::call(function, args));
        };
        let (capitals, small) = (CAPITALS.to_owned(), CAPITALS.to_ascii_lowercase());
        let change = |arg: &Expr, from: &String, to: &String| {
            let [from, to] = [from, to].map(|letters| Expr::literal(Value::Text(letters.clone()), Type::Text));
            operator("translate", vec![cast(arg.clone(), Type::Text, false), from, to])
        };
        match (function.name, &args[..]) {
            ("lower" | "casefold", [text]) => change(text, &capitals, &small),
            ("upper", [text]) => change(text, &small, &capitals),
            ("~~*", _) => operator("~~", args.iter().map(|arg| change(arg, &capitals, &small)).collect::<Result<_>>()?),
            (name @ ("initcap" | "~*"), _) => {
                Err(Error::unsupported(format!("{name} under collation \"{collation}\"")))
            }
            _ => Ok(Expr::call(function, args)),
        }
    }
}

fn collation_named(name: &str) -> Result<&'static str> {
    let language = name.split(['_', '-', '.']).next().unwrap_or(name);
    let is_linguistic = matches!(name, "unicode" | "pg_unicode_fast")
        || (matches!(language.len(), 2 | 3) && language.len() < name.len() && language != "pg");
    match ASCII_COLLATIONS.into_iter().chain(UNICODE_COLLATIONS).find(|known| *known == name) {
        Some(known) => Ok(known),
        None if is_linguistic => Err(Error::unsupported(format!("collation \"{name}\""))),
        None => Err(Error::new(
            SqlState::UndefinedObject,
            format!("collation \"{name}\" for encoding \"UTF8\" does not exist"),
        )),
    }
}

//! Calls of functions.

use std::borrow::Cow;

use fulmar_functions::{Aggregate, Expr, Function, function_taking};
use fulmar_types::{Error, Result, SqlState, Type, Value};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause};

use super::Operand;
use super::hypothetical::hypothetical;
use super::json::with_json_type;
use super::resolve::{Callee, Resolved, built_in_functions};
use crate::binder::Binder;
use crate::coerce::{cast, check_comparable};
use crate::limits;
use crate::parse::syntax::{
    ARRAY_SUBQUERY, BETWEEN_SYMMETRIC, EMPTY_ARRAY, EMPTY_ROW, GROUPING_SETS, PREFIX_OPERATOR, Positioned, VARIADIC,
    as_plain_call, foreign_syntax, name_parts,
};
use crate::parse::{JSON_TABLE, is_reserved};
use crate::type_names::MAX_TIME_PRECISION;

/// A call, with only the parts that PostgreSQL's grammar has.
pub(crate) struct Call<'a> {
    pub position: usize,
    pub at: usize,
    pub schema: Option<String>,
    pub name: String,
    pub args: Vec<&'a ast::Expr>,
    /// Of the last arguments, given as `name => value`.
    pub arg_names: Vec<&'a str>,
    /// Whether the last argument is an array that stands for several.
    pub variadic: bool,
    pub star: bool,
    pub distinct: bool,
    pub order: &'a [ast::OrderByExpr],
    pub within_group: &'a [ast::OrderByExpr],
    pub filter: Option<&'a ast::Expr>,
    pub over: Option<&'a ast::WindowType>,
}

impl Call<'_> {
    pub fn spelling(&self) -> Cow<'_, str> {
        self.schema.as_ref().map_or(Cow::Borrowed(&self.name), |schema| format!("{schema}.{}", self.name).into())
    }

    /// Whether it aggregates, unless a routine of the same name turns out to fit better.
    pub fn may_aggregate(&self) -> bool {
        Aggregate::named(&self.name).is_some()
            || built_in_functions(&self.name).any(|function| function.collects)
            || (!self.within_group.is_empty() && hypothetical(&self.name).is_some())
    }

    /// Fails if the call has a part that only an aggregate's may.
    pub fn check_plain(&self) -> Result<()> {
        let name = &self.name;
        let parts = [
            (self.star, "*"),
            (self.distinct, "DISTINCT"),
            (!self.within_group.is_empty(), "WITHIN GROUP"),
            (!self.order.is_empty(), "ORDER BY"),
            (self.filter.is_some(), "FILTER"),
        ];
        match parts.iter().find(|(present, _)| *present) {
            Some((_, part)) => Err(wrong_kind(format!("{part} specified, but {name} is not an aggregate function"))),
            None => Ok(()),
        }
    }
}

fn may_name_role_setting(name: &Expr) -> bool {
    let Some(Value::Text(name)) = name.as_literal() else { return true };
    name.eq_ignore_ascii_case("role") || name.eq_ignore_ascii_case("session_authorization")
}

pub(super) fn wrong_kind(message: String) -> Error {
    Error::new(SqlState::WrongObjectType, message)
}

impl<'a> Binder<'a> {
    pub(super) fn call(&mut self, syntax: &'a ast::Expr, function: &'a ast::Function) -> Result<Expr> {
        if let Some((name, args)) = as_plain_call(syntax) {
            match (name, &args[..]) {
                ("coalesce", [_, ..]) => return self.coalesce(args),
                ("nullif", &[value, other]) => return self.nullif(value, other),
                ("merge_action", []) => return self.merge_action(),
                ("grouping", [_, ..]) => return self.grouping(args),
                (BETWEEN_SYMMETRIC, &[value, low, high]) => return self.between_symmetric([value, low, high]),
                ("greatest" | "least", [.., last]) if matches!(as_plain_call(last), Some((VARIADIC, _))) => {
                    return Err(foreign_syntax("VARIADIC").at(last.position()));
                }
                (EMPTY_ARRAY, _) => return self.array(&[]),
                (EMPTY_ROW, _) => return Ok(self.record(Vec::new())),
                (ARRAY_SUBQUERY, [ast::Expr::Subquery(query)]) => return self.array_of_subquery(query),
                (PREFIX_OPERATOR, &[ast::Expr::Value(symbol), operand]) => {
                    let operand = self.operand(operand)?;
                    return self.apply_operator(&symbol.value.clone().into_string().unwrap_or_default(), vec![operand]);
                }
                ("coalesce" | "nullif" | "grouping" | "greatest" | "least", []) | ("nullif" | GROUPING_SETS, _) => {
                    return Err(foreign_syntax(&format!("this use of {}", name.to_uppercase())));
                }
                _ => {}
            }
        }
        let call = self.read_call(function)?;
        match call.over {
            Some(over) => self.window_call(&call, over),
            None if call.may_aggregate() => self.aggregate_call(&call),
            None => self.plain_call(&call),
        }
    }

    pub fn read_call(&self, function: &'a ast::Function) -> Result<Call<'a>> {
        let ast::Function {
            name,
            uses_odbc_syntax: false,
            parameters: ast::FunctionArguments::None,
            args: ast::FunctionArguments::List(ast::FunctionArgumentList { duplicate_treatment, args, clauses }),
            filter,
            null_treatment: None,
            over,
            within_group,
        } = function
        else {
            return Err(foreign_syntax("this form of call"));
        };
        let order = match &clauses[..] {
            [] => &[][..],
            [FunctionArgumentClause::OrderBy(order)] => order,
            _ => return Err(foreign_syntax("this clause of a call")),
        };
        let distinct = *duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        let call = self.read_arguments(name, args)?;
        if !within_group.is_empty() && (distinct || !order.is_empty() || call.variadic) {
            return Err(Error::new(
                SqlState::SyntaxError,
                "cannot use DISTINCT, ORDER BY or VARIADIC with WITHIN GROUP",
            ));
        }
        Ok(Call { distinct, order, within_group, filter: filter.as_deref(), over: over.as_ref(), ..call })
    }

    pub fn read_arguments(&self, name: &ast::ObjectName, list: &'a [FunctionArg]) -> Result<Call<'a>> {
        let parts = name_parts(name)?;
        let (schema, name) = self.split_name(&parts)?;
        if list.len() > limits::FUNCTION_ARGUMENTS && !matches!(name, "greatest" | "least" | JSON_TABLE) {
            let message = format!("cannot pass more than {} arguments to a function", limits::FUNCTION_ARGUMENTS);
            return Err(Error::new(SqlState::TooManyArguments, message));
        }
        let mut call = Call {
            position: parts.position(),
            at: parts.position(),
            schema: schema.map(String::from),
            name: name.into(),
            args: Vec::new(),
            arg_names: Vec::new(),
            variadic: false,
            star: false,
            distinct: false,
            order: &[],
            within_group: &[],
            filter: None,
            over: None,
        };
        for arg in list {
            let value = match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) if call.arg_names.is_empty() => value,
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => {
                    let message = "positional argument cannot follow named argument";
                    return Err(Error::new(SqlState::SyntaxError, message).at(value.position()));
                }
                FunctionArg::Named { name, .. } if call.arg_names.contains(&name.value.as_str()) => {
                    let message = format!("argument name \"{}\" used more than once", name.value);
                    return Err(Error::new(SqlState::SyntaxError, message).at(name.position()));
                }
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                    call.arg_names.push(&name.value);
                    value
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => return Ok(Call { star: true, ..call }),
                _ => return Err(foreign_syntax("this form of argument")),
            };
            let array =
                as_plain_call(value).filter(|(name, _)| *name == VARIADIC).and_then(|(_, mut inner)| inner.pop());
            call.variadic = array.is_some();
            call.args.push(array.unwrap_or(value));
        }
        Ok(call)
    }

    /// Of a function that neither aggregates nor has a window.
    pub fn plain_call(&mut self, call: &Call<'a>) -> Result<Expr> {
        let resolved = self.resolve_call(call)?;
        if let Callee::Window(function) = resolved.callee {
            return Err(wrong_kind(format!("window function {} requires an OVER clause", function.name())));
        }
        call.check_plain()?;
        if let Callee::Routine(routine) = &resolved.callee {
            self.note_routine(call.position, routine.oid);
        }
        self.apply_call(resolved)
    }

    pub fn apply_call(&mut self, Resolved { callee, mut args, result }: Resolved) -> Result<Expr> {
        match callee {
            Callee::Function(function) if function.set.is_some() => {
                let call = self.apply_function(function, args)?;
                self.set_call(call)
            }
            Callee::Function(function) => self.apply_function(function, args),
            Callee::Routine(routine) => self.routine_call(routine, args, result),
            Callee::Identity => Ok(args.swap_remove(0)),
            Callee::Aggregate(_) | Callee::Window(_) => Err(Error::internal("an aggregate was called for one row")),
        }
    }

    /// Notes what the statement must have to run the function.
    pub fn apply_function(&mut self, function: &'static Function, args: Vec<Expr>) -> Result<Expr> {
        if function.compares {
            args.iter().try_for_each(|arg| check_comparable(arg.ty.element().unwrap_or(arg.ty), "equality"))?;
        }
        self.reads_catalog |= function.reads_catalog || args.iter().any(|arg| arg.ty.needs_names());
        self.reads_catalog |= function.name == "set_config" && args.first().is_some_and(may_name_role_setting);
        self.reads_commits |= function.name == "fulmar_version";
        self.moves_sequences |= matches!(function.name, "nextval" | "setval");
        if let ("current_user" | "current_role" | "user", Some(role)) = (function.name, self.definer()) {
            return Ok(Expr::literal(Value::Text(self.names().role_name(role)), function.result));
        }
        self.collated_call(function, args).map(with_json_type)
    }

    /// The value of a call whose arguments are not simply cast to the declared types.
    pub(super) fn special_function(&mut self, function: &'static Function, args: &[Operand]) -> Result<Option<Expr>> {
        match (function.name, args) {
            _ if function.result == Type::Unknown => {
                let args = self.unify(args.to_vec(), &function.name.to_uppercase())?;
                args.iter().try_for_each(|arg| check_comparable(arg.ty, "equality"))?;
                Ok(Some(Expr::call(function, args)))
            }
            // No value says that it has no type yet, or which table's row it is.
            ("pg_typeof", [Operand { expr, .. }]) if matches!(expr.ty, Type::Unknown | Type::Record) => {
                let oid = self.shape_of(expr).map_or(expr.ty.oid(), |shape| shape.row_type);
                self.reads_catalog = true;
                Ok(Some(Expr::literal(Value::Int(oid.into()), function.result)))
            }
            _ => Ok(None),
        }
    }

    /// What is written as a call but is no function: a cast, or `current_timestamp(3)` and its kin.
    pub(super) fn unlisted_call(&mut self, call: &Call<'_>, args: Vec<Operand>) -> Result<Option<Resolved>> {
        let Ok([arg]) = <[Operand; 1]>::try_from(args) else { return Ok(None) };
        if let Some(ty) =
            self.names().find_type(call.schema.as_deref(), &call.name).ok().flatten().filter(|ty| !ty.is_pseudo())
        {
            return match self.cast_explicitly(arg, ty) {
                Err(error) if error.state() == SqlState::CannotCoerce => Ok(None),
                outcome => outcome.map(|value| Some(Resolved::answered(value))),
            };
        }
        let clock = function_taking(&call.name, &[]).filter(|clock| is_reserved(clock.name));
        let (Some(clock), Some(&Value::Int(digits @ 0..))) = (clock, arg.expr.as_literal()) else { return Ok(None) };
        let ty = clock.result.with_modifier(digits.min(MAX_TIME_PRECISION.into()) as i32);
        if ty == clock.result {
            return Ok(None);
        }
        Ok(Some(Resolved::answered(cast(Expr::call(clock, Vec::new()), ty, true))))
    }
}

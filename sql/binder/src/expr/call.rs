//! Calls of functions and operators.

use fulmar_functions::{
    Aggregate, Expr, Function, TableFunction, WindowFunction, function_taking, functions_named, table_functions_named,
};
use fulmar_types::{Error, Result, SqlState, Type, Value};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause};

use super::{Clause, Operand, not_if, types_of};
use crate::binder::Binder;
use crate::coerce::{Category, category, check_comparable};
use crate::overload::{Mismatch, choose};
use crate::parse::is_reserved;
use crate::parse::syntax::{
    BETWEEN_SYMMETRIC, GROUPING_SETS, Positioned, as_plain_call, checked_name, foreign_syntax, name_parts,
};
use crate::scope::dotted;
use crate::type_names::{MAX_TIME_PRECISION, type_named};
use crate::{Plan, limits};

/// The names in PostgreSQL 18's `pg_proc`, less those that only serve operators, indexes and types' input and output.
/// With `current_time`, they tell a function that Fulmar lacks from a misspelling.
const POSTGRESQL_FUNCTIONS: &str = include_str!("postgresql_functions.txt");

/// A call, with only the parts that PostgreSQL's grammar has.
pub(crate) struct Call<'a> {
    pub name: String,
    pub args: Vec<&'a ast::Expr>,
    /// Of the last arguments, given as `name => value`.
    pub arg_names: Vec<&'a str>,
    pub star: bool,
    pub distinct: bool,
    pub order: &'a [ast::OrderByExpr],
    pub within_group: &'a [ast::OrderByExpr],
    pub filter: Option<&'a ast::Expr>,
    pub over: Option<&'a ast::WindowType>,
}

impl Call<'_> {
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

pub(super) fn wrong_kind(message: String) -> Error {
    Error::new(SqlState::WrongObjectType, message)
}

/// A call that the binder makes itself, of an overload that it knows to exist.
pub(crate) fn operator(name: &str, args: Vec<Expr>) -> Result<Expr> {
    let types: Vec<_> = args.iter().map(|arg| arg.ty).collect();
    let function = function_taking(name, &types).ok_or_else(|| Mismatch::None.for_function(name, &types))?;
    Ok(Expr::call(function, args))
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
                ("coalesce" | "nullif" | "grouping" | "greatest" | "least", []) | ("nullif" | GROUPING_SETS, _) => {
                    return Err(foreign_syntax(&format!("this use of {}", name.to_uppercase())));
                }
                _ => {}
            }
        }
        let call = self.read_call(function)?;
        if let Some(over) = call.over {
            self.window_call(&call, over)
        } else if let Some(aggregate) = Aggregate::named(&call.name) {
            self.aggregate_call(aggregate, &call)
        } else if WindowFunction::named(&call.name).is_none() {
            self.plain_call(&call)
        } else if call.within_group.is_empty() {
            Err(wrong_kind(format!("window function {} requires an OVER clause", call.name)))
        } else {
            Err(Error::unsupported(format!("{} WITHIN GROUP", call.name)))
        }
    }

    fn read_call(&self, function: &'a ast::Function) -> Result<Call<'a>> {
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
        if call.star && (duplicate_treatment.is_some() || !order.is_empty()) {
            return Err(foreign_syntax("*"));
        }
        Ok(Call { distinct, order, within_group, filter: filter.as_deref(), over: over.as_ref(), ..call })
    }

    pub fn read_arguments(&self, name: &ast::ObjectName, list: &'a [FunctionArg]) -> Result<Call<'a>> {
        let parts = name_parts(name)?;
        // A name in another schema matches nothing.
        let name = self.built_in_name(&parts)?.map_or_else(|| dotted(&parts), String::from);
        let (mut args, mut arg_names, mut star) = (Vec::new(), Vec::new(), false);
        for arg in list {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) if arg_names.is_empty() => args.push(arg),
                FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => {
                    let message = "positional argument cannot follow named argument";
                    return Err(Error::new(SqlState::SyntaxError, message).at(arg.position()));
                }
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(arg), .. } => {
                    if arg_names.contains(&checked_name(name)?) {
                        let message = format!("argument name \"{}\" used more than once", name.value);
                        return Err(Error::new(SqlState::SyntaxError, message).at(name.position()));
                    }
                    arg_names.push(name.value.as_str());
                    args.push(arg);
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if list.len() == 1 => star = true,
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(_)) => {
                    return Err(Error::unsupported("a whole-row reference"));
                }
                _ => return Err(foreign_syntax("this form of argument")),
            }
            if args.len() > limits::FUNCTION_ARGUMENTS && !matches!(name.as_str(), "greatest" | "least") {
                let message = format!("cannot pass more than {} arguments to a function", limits::FUNCTION_ARGUMENTS);
                return Err(Error::new(SqlState::TooManyArguments, message));
            }
        }
        Ok(Call {
            name,
            args,
            arg_names,
            star,
            distinct: false,
            order: &[],
            within_group: &[],
            filter: None,
            over: None,
        })
    }

    /// Of a function that neither aggregates nor has a window.
    pub fn plain_call(&mut self, call: &Call<'a>) -> Result<Expr> {
        let args = self.operands(call.args.iter().copied())?;
        let name = call.name.as_str();
        if !table_functions_named(name).is_empty() {
            call.check_plain()?;
            return self.series_call(call, args);
        }
        let given = types_of(&args);
        let candidates = functions_named(name).iter().filter(|function| !function.is_operator());
        let candidates = candidates.filter_map(|&function| {
            let places = argument_places(function, args.len(), &call.arg_names)?;
            let wanted = places.iter().map(|&place| function.args[place.min(function.args.len() - 1)]).collect();
            Some(((function, places), wanted))
        });
        let expr = match choose(candidates, &given, false) {
            Ok(((function, places), wanted)) => self.apply(function, args, &wanted, &places),
            Err(Mismatch::None) if call.arg_names.is_empty() => self.unlisted_call(name, args),
            Err(Mismatch::Several) if is_short_of_an_array(name, &given) => {
                Err(Error::unsupported("input of an array"))
            }
            Err(mismatch) => Err(mismatch.for_function(name, &given)),
        }?;
        call.check_plain().map(|()| expr)
    }

    /// What is written as a call but has no overload in the registry.
    fn unlisted_call(&mut self, name: &str, args: Vec<Operand>) -> Result<Expr> {
        let given = types_of(&args);
        let missing = || {
            if functions_named(name).is_empty() && POSTGRESQL_FUNCTIONS.split_whitespace().any(|known| known == name) {
                Error::unsupported(format!("function {name}"))
            } else {
                Mismatch::None.for_function(name, &given)
            }
        };
        let Ok([arg]) = <[Operand; 1]>::try_from(args) else { return Err(missing()) };
        if name == "pg_typeof" {
            return Ok(Expr::literal(Value::Text(arg.expr.ty.base().to_string()), Type::Text));
        }
        if let Some(ty) = type_named(name) {
            let cast = self.cast_explicitly(arg, ty);
            return cast.map_err(|error| if error.state() == SqlState::CannotCoerce { missing() } else { error });
        }
        // `current_timestamp(3)` and its kin.
        let (Some(clock), Some(&Value::Int(digits @ 0..))) =
            (function_taking(name, &[]).filter(|_| is_reserved(name)), arg.expr.as_literal())
        else {
            return Err(missing());
        };
        let digits = Some(digits.min(MAX_TIME_PRECISION.into()) as u8);
        let ty = match clock.result {
            Type::Time(_) => Type::Time(digits),
            Type::Timestamp(_) => Type::Timestamp(digits),
            Type::Timestamptz(_) => Type::Timestamptz(digits),
            _ => return Err(missing()),
        };
        self.cast_explicitly(Operand { expr: Expr::call(clock, Vec::new()), ..arg }, ty)
    }

    /// `places` has the position of each argument in the signature, and defaults fill the rest.
    fn apply(
        &mut self,
        function: &'static Function,
        args: Vec<Operand>,
        wanted: &[Type],
        places: &[usize],
    ) -> Result<Expr> {
        self.reads_catalog |= function.reads_catalog;
        self.reads_commits |= function.name == "fulmar_version";
        self.moves_sequences |= matches!(function.name, "nextval" | "setval");
        if function.compares {
            args.iter().try_for_each(|arg| check_comparable(arg.expr.ty, "equality"))?;
        }
        if function.result == Type::Unknown {
            return Ok(Expr::call(function, self.unify(args, &function.name.to_uppercase())?));
        }
        let mut placed = vec![None; args.len().max(function.args.len())];
        for (arg, &place) in self.arguments(args, wanted)?.into_iter().zip(places) {
            placed[place] = Some(arg);
        }
        let required = function.args.len() - function.defaults.len();
        let default = |place: usize| Expr::literal(function.defaults[place - required].clone(), function.args[place]);
        let args = placed.into_iter().enumerate().map(|(place, arg)| arg.unwrap_or_else(|| default(place)));
        Ok(Expr::call(function, args.collect()))
    }

    pub(super) fn arguments(&mut self, args: Vec<Operand>, wanted: &[Type]) -> Result<Vec<Expr>> {
        let argument = |(arg, &ty)| if ty == Type::Unknown { self.resolve(arg) } else { self.coerce_loosely(arg, ty) };
        args.into_iter().zip(wanted).map(argument).collect()
    }

    /// For any operator but a comparison.
    pub(super) fn apply_operator(&mut self, symbol: &str, args: Vec<Operand>) -> Result<Expr> {
        let positive = symbol.strip_prefix('!').filter(|rest| matches!(*rest, "~" | "~*" | "~~" | "~~*"));
        let given = types_of(&args);
        if given.iter().any(|ty| matches!(ty, Type::Array(_))) {
            return Err(Error::unsupported(format!("operator {symbol} on an array")));
        }
        let sought = match given[..] {
            // PostgreSQL has operators between real and double precision, so other numbers go to the latter.
            [Type::Float4, other] | [other, Type::Float4]
                if other != Type::Float4 && category(other) == Category::Number =>
            {
                &[Type::Float8; 2][..]
            }
            _ => &given,
        };
        let candidates = functions_named(positive.unwrap_or(symbol)).iter().map(|&op| (op, op.args.clone()));
        let (function, wanted) = choose(candidates, sought, true).map_err(|mismatch| {
            let before = args.last().map_or(0, |last| last.at);
            let word = match positive.unwrap_or(symbol) {
                "~~" | "~~*" => "like",
                _ => symbol,
            };
            mismatch.for_operator(symbol, &given).at(self.source.find_before(word, before))
        })?;
        Ok(not_if(positive.is_some(), Expr::call(function, self.arguments(args, &wanted)?)))
    }

    pub fn table_function(
        &mut self,
        call: &Call<'_>,
        args: Vec<Operand>,
    ) -> Result<(&'static TableFunction, Vec<Expr>)> {
        let given = types_of(&args);
        let candidates = table_functions_named(&call.name).iter().filter(|_| call.arg_names.is_empty());
        let (function, wanted) = choose(candidates.map(|&function| (function, function.args.clone())), &given, false)
            .map_err(|mismatch| mismatch.for_function(&call.name, &given))?;
        Ok((function, self.arguments(args, &wanted)?))
    }

    fn series_call(&mut self, call: &Call<'_>, args: Vec<Operand>) -> Result<Expr> {
        let clause = self.level.clause;
        if !matches!(clause, Clause::Output | Clause::GroupBy | Clause::InsertedRow) {
            return Err(clause.forbids(SqlState::FeatureNotSupported, "set-returning functions"));
        }
        let (function, args) = self.table_function(call, args)?;
        self.level.calls.series += 1;
        for step in &self.level.steps {
            if let Plan::Expand { function: earlier, args: earlier_args, output: (slot, ty), .. } = step
                && std::ptr::eq(*earlier, function)
                && *earlier_args == args
            {
                return Ok(Expr::slot(*slot, *ty));
            }
        }
        // Calls side by side would have to advance in step.
        if self.level.series.is_some_and(|earlier| !args.iter().any(|arg| arg.slots().contains(&earlier))) {
            return Err(Error::unsupported("more than one set-returning function in a select list"));
        }
        let slot = self.new_slot(function.name);
        self.level.series = Some(slot);
        let output = (slot, function.result);
        self.level.steps.push(Plan::Expand { input: Box::new(Plan::unit()), function, args, output });
        Ok(Expr::slot(slot, function.result))
    }
}

/// Whether a literal or a parameter stands where the function takes an array.
fn is_short_of_an_array(name: &str, given: &[Type]) -> bool {
    let mut places = functions_named(name).iter().flat_map(|function| function.args.iter().zip(given));
    places.any(|place| matches!(place, (Type::Array(_), Type::Unknown)))
}

/// Where each of `count` arguments goes in the signature, if they fit it. The last of them have `names`.
fn argument_places(function: &Function, count: usize, names: &[&str]) -> Option<Vec<usize>> {
    function.arg_types(count)?;
    let positional = count - names.len();
    let mut places: Vec<_> = (0..positional).collect();
    for name in names {
        places.push(function.arg_names.iter().position(|known| known == name).filter(|&place| place >= positional)?);
    }
    (0..function.args.len() - function.defaults.len()).all(|required| places.contains(&required)).then_some(places)
}

//! Gives a call its meaning: finds the functions of that name, built in or not, and fits the arguments to one.

use std::sync::Arc;

use fulmar_functions::{Aggregate, Construct, Expr, Function, Signature, WindowFunction, functions_named};
use fulmar_state::Routine;
use fulmar_types::{Error, Pseudo, Result, SqlState, Type};

use super::call::Call;
use super::{Operand, types_of};
use crate::binder::Binder;
use crate::coerce::array_type;
use crate::overload::{Mismatch, choose};
use crate::polymorphic::Deduction;

/// The names in PostgreSQL 18's `pg_proc`, less those that only serve operators, indexes and types' input and output.
/// With `current_time`, they tell a function that Fulmar lacks from a misspelling.
const POSTGRESQL_FUNCTIONS: &str = include_str!("postgresql_functions.txt");

#[derive(Clone)]
pub(crate) enum Callee {
    /// It may return a set, or [collect](Function::collects) one.
    Function(&'static Function),
    Aggregate(Aggregate),
    Window(WindowFunction),
    Routine(Arc<Routine>),
    /// The name is a type's, or the call is answered already. Its value is the only argument.
    Identity,
}

pub(crate) struct Resolved {
    pub callee: Callee,
    /// Cast, in the order of the declaration, and with defaults for those left out.
    pub args: Vec<Expr>,
    /// Never polymorphic.
    pub result: Type,
}

/// One function that the call might mean.
struct Overload {
    callee: Callee,
    /// Absent for a routine.
    signature: Option<&'static Signature>,
    /// Of several that take the same types, the one with the least wins: by its schema, then by not being variadic.
    rank: (usize, bool),
    /// The position of each argument in the declaration. Past its end are more for a variadic one.
    places: Vec<usize>,
}

/// What a call must fit.
struct Parameters<'p, N> {
    /// A variadic one has the type of its elements.
    types: &'p [Type],
    variadic: bool,
    optional: usize,
    place_of: N,
}

impl<N: Fn(&str) -> Option<usize>> Parameters<'_, N> {
    /// Where each argument goes, and the type that it must have there.
    fn fit(&self, call: &Call<'_>, count: usize) -> Option<(Vec<usize>, Vec<Type>)> {
        let (declared, positional) = (self.types.len(), count - call.arg_names.len());
        let expands = self.variadic && !call.variadic;
        if (count > declared && !expands) || count + self.optional < declared {
            return None;
        }
        let mut places: Vec<_> = (0..positional).collect();
        for name in &call.arg_names {
            let is_free = |place: &usize| *place >= positional && !(expands && place + 1 == declared);
            places.push((self.place_of)(name).filter(is_free)?);
        }
        if !(positional..declared - self.optional).all(|required| places.contains(&required)) {
            return None;
        }
        let wanted = |&place: &usize| match self.types[place.min(declared - 1)] {
            element if self.variadic && call.variadic && place + 1 == declared => variadic_array(element),
            ty => ty,
        };
        let wanted = places.iter().map(wanted).collect();
        Some((places, wanted))
    }
}

fn variadic_array(element: Type) -> Type {
    match element {
        Type::Pseudo(pseudo) if pseudo.is_compatible() => Type::Pseudo(Pseudo::AnyCompatibleArray),
        Type::Pseudo(_) => Type::Pseudo(Pseudo::AnyArray),
        _ => element.array().unwrap_or(element),
    }
}

fn variadic_element(array: Type) -> Type {
    match array {
        Type::Pseudo(Pseudo::AnyCompatibleArray) => Type::Pseudo(Pseudo::AnyCompatible),
        Type::Pseudo(_) => Type::Pseudo(Pseudo::AnyElement),
        _ => array.element().unwrap_or(array),
    }
}

/// The functions that are neither aggregates of their own nor window functions.
pub(super) fn built_in_functions(name: &str) -> impl Iterator<Item = &'static Function> + use<> {
    functions_named(name).iter().chain(fulmar_system::functions().named(name))
}

fn built_in_signatures(name: &str) -> impl Iterator<Item = (Callee, &'static Signature)> {
    let functions = built_in_functions(name).map(|function| (Callee::Function(function), &function.signature));
    let counts_rows = (name == Aggregate::CountRows.name()).then_some(Aggregate::CountRows);
    let aggregates = Aggregate::named(name).into_iter().chain(counts_rows).flat_map(|aggregate| {
        aggregate.signatures().iter().map(move |signature| (Callee::Aggregate(aggregate), signature))
    });
    let windows = WindowFunction::named(name)
        .into_iter()
        .flat_map(|window| window.signatures().iter().map(move |signature| (Callee::Window(window), signature)));
    functions
        .chain(aggregates)
        .chain(windows)
        .filter(move |(_, signature)| signature.name == name && !signature.is_operator())
}

impl<'a> Binder<'a> {
    /// The keys of WITHIN GROUP count as its last arguments.
    pub fn resolve_call(&mut self, call: &Call<'a>) -> Result<Resolved> {
        let args = self.operands(call.args.iter().copied().chain(call.within_group.iter().map(|key| &key.expr)))?;
        let given = types_of(&args);
        let mut overloads = self.overloads(call, args.len())?;
        let best: Vec<_> = overloads
            .iter()
            .map(|(own, types)| !overloads.iter().any(|(other, same)| other.rank < own.rank && same == types))
            .collect();
        let mut best = best.into_iter();
        overloads.retain(|_| best.next() == Some(true));
        match choose(overloads, &given, false) {
            Ok((overload, wanted)) => self.fitted(call, overload, &wanted, args),
            Err(Mismatch::None) if call.arg_names.is_empty() => {
                self.unlisted_call(call, args)?.ok_or_else(|| missing(call, &given))
            }
            Err(mismatch) => Err(mismatch.for_function(&call.spelling(), &call.arg_names, &given)),
        }
    }

    fn overloads(&self, call: &Call<'_>, count: usize) -> Result<Vec<(Overload, Vec<Type>)>> {
        let mut overloads = Vec::new();
        let is_reached = self.names().reaches_built_in(call.schema.as_deref(), &call.name);
        for (callee, signature) in built_in_signatures(&call.name).filter(|_| is_reached) {
            let place_of = |name: &str| signature.arg_names.iter().position(|known| *known == name);
            let Signature { args, variadic, defaults, .. } = signature;
            let parameters = Parameters { types: args, variadic: *variadic, optional: defaults.len(), place_of };
            if let Some((places, wanted)) = parameters.fit(call, count) {
                overloads.push((Overload { callee, signature: Some(signature), rank: (0, *variadic), places }, wanted));
            }
        }
        let routines = self.names().routines(call.schema.as_deref(), &call.name)?;
        for (rank, neighbours) in routines.chunk_by(|a, b| a.schema == b.schema).enumerate() {
            for routine in neighbours {
                let (arguments, variadic) = (&routine.arguments, routine.is_variadic());
                let mut types: Vec<_> = arguments.iter().map(|argument| argument.ty).collect();
                types.last_mut().filter(|_| variadic).into_iter().for_each(|last| *last = variadic_element(*last));
                let optional = arguments.iter().filter(|argument| argument.default.is_some()).count();
                let place_of =
                    |name: &str| arguments.iter().position(|argument| argument.name.as_deref() == Some(name));
                if let Some((places, wanted)) =
                    (Parameters { types: &types, variadic, optional, place_of }).fit(call, count)
                {
                    let callee = Callee::Routine(Arc::clone(routine));
                    overloads.push((Overload { callee, signature: None, rank: (rank + 1, variadic), places }, wanted));
                }
            }
        }
        Ok(overloads)
    }

    fn fitted(&mut self, call: &Call<'_>, overload: Overload, wanted: &[Type], args: Vec<Operand>) -> Result<Resolved> {
        let Overload { mut callee, signature, places, .. } = overload;
        if let Callee::Function(function) = &mut callee {
            if let Some(answered) = self.special_function(function, &args)? {
                return Ok(Resolved::answered(answered));
            }
            if let Some(spreading) = function.over_array.as_deref().filter(|_| call.variadic) {
                *function = spreading;
                if let Some(last) =
                    args.last().filter(|last| wanted.ends_with(&[Type::Unknown]) && last.expr.ty.element().is_none())
                {
                    return Err(
                        Error::new(SqlState::DatatypeMismatch, "VARIADIC argument must be an array").at(last.at)
                    );
                }
            }
        }
        let (given, deduction) = match (&callee, &args[..]) {
            // Picking a `char(n)` needs no padding.
            (Callee::Aggregate(Aggregate::Min | Aggregate::Max), [only]) if matches!(only.expr.ty, Type::Char(_)) => {
                self.arguments(args, &[Type::Unknown])?
            }
            _ => self.arguments(args, wanted)?,
        };
        let declared = match &callee {
            Callee::Routine(routine) => routine.arguments.len(),
            _ => signature.map_or(0, |signature| signature.args.len()),
        };
        let mut placed = vec![None; given.len().max(declared)];
        given.into_iter().zip(&places).for_each(|(arg, &place)| placed[place] = Some(arg));
        let (args, result) = match (&callee, signature) {
            (Callee::Routine(routine), _) => {
                (self.routine_arguments(routine, call, placed, deduction)?, routine.result)
            }
            (_, Some(signature)) => (with_defaults(signature, placed), signature.result),
            (_, None) => return Err(Error::internal("a built-in function has no signature")),
        };
        Ok(Resolved { callee, args, result: deduction.concrete(result)? })
    }

    /// Casts arguments to the types that an overload wants, which they are known to fit.
    pub(super) fn arguments(&mut self, args: Vec<Operand>, wanted: &[Type]) -> Result<(Vec<Expr>, Deduction)> {
        let deduction = Deduction::of(wanted, &types_of(&args));
        let deduction = deduction.ok_or_else(|| Error::internal("a call does not fit its overload"))?;
        let argument = |(arg, &ty)| match deduction.concrete(ty)? {
            Type::Unknown => self.resolve(arg),
            ty => self.coerce_loosely(arg, ty),
        };
        Ok((args.into_iter().zip(wanted).map(argument).collect::<Result<_>>()?, deduction))
    }

    /// The arguments for a variadic parameter become one array.
    fn routine_arguments(
        &mut self,
        routine: &Routine,
        call: &Call<'_>,
        mut placed: Vec<Option<Expr>>,
        deduction: Deduction,
    ) -> Result<Vec<Expr>> {
        if routine.is_variadic() && !call.variadic && placed.last().is_some_and(Option::is_some) {
            let elements: Vec<_> = placed.drain(routine.arguments.len() - 1..).flatten().collect();
            let ty = array_type(elements[0].ty.base())?;
            placed.push(Some(Construct::Array.of(elements, ty)));
        }
        let or_default = |(place, arg): (usize, Option<Expr>)| match arg {
            Some(arg) => Ok(arg),
            None => {
                let default = self.routine_default(routine, place)?;
                let ty = deduction.concrete(routine.arguments[place].ty)?;
                self.require(default, ty, "DEFAULT")
            }
        };
        placed.into_iter().enumerate().map(or_default).collect()
    }
}

impl Resolved {
    pub(super) fn answered(value: Expr) -> Self {
        Self { callee: Callee::Identity, result: value.ty, args: vec![value] }
    }
}

fn with_defaults(signature: &Signature, placed: Vec<Option<Expr>>) -> Vec<Expr> {
    let required = signature.args.len() - signature.defaults.len();
    let default = |place: usize| Expr::literal(signature.defaults[place - required].clone(), signature.args[place]);
    placed.into_iter().enumerate().map(|(place, arg)| arg.unwrap_or_else(|| default(place))).collect()
}

fn missing(call: &Call<'_>, given: &[Type]) -> Error {
    let name = &call.name;
    let is_absent =
        built_in_signatures(name).next().is_none() && matches!(call.schema.as_deref(), None | Some("pg_catalog"));
    if is_absent && POSTGRESQL_FUNCTIONS.split_whitespace().any(|known| known == name) {
        Error::unsupported(format!("function {name}"))
    } else {
        Mismatch::None.for_function(&call.spelling(), &[], given)
    }
}

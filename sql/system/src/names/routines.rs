//! The names of functions and operators.

use std::sync::Arc;

use fulmar_functions::quote_ident;
use fulmar_state::{Namespace, Routine, SchemaId};
use fulmar_types::{Error, Result, SqlState};

use super::Names;
use super::spelling::{TypeSpelling, dotted_name, signature};
use crate::built_in::Procedure;

/// A function or an operator, as far as its name goes.
struct Overload<'a> {
    oid: u32,
    schema: SchemaId,
    name: &'a str,
    args: Vec<u32>,
}

impl<'a> From<&'a Procedure> for Overload<'a> {
    fn from(procedure: &'a Procedure) -> Self {
        Self { oid: procedure.oid, schema: procedure.schema(), name: procedure.name, args: procedure.args.clone() }
    }
}

impl<'a> From<&'a Arc<Routine>> for Overload<'a> {
    fn from(routine: &'a Arc<Routine>) -> Self {
        let args = routine.arguments.iter().map(|argument| argument.ty.oid()).collect();
        Self { oid: routine.oid, schema: routine.schema, name: &routine.name, args }
    }
}

/// Which of `pg_proc` and `pg_operator`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Callable {
    Function,
    Operator,
}

impl Callable {
    fn built_in(self) -> &'static [Procedure] {
        if self == Self::Function { Procedure::functions() } else { Procedure::operators() }
    }
}

impl<'a> Names<'a> {
    /// A function in the temporary schema is found only if the name says so.
    fn routine_places(self, schema: Option<&str>) -> Result<Vec<SchemaId>> {
        let mut places = self.existing_places(schema)?;
        places.retain(|&place| schema.is_some() || self.viewpoint.temp != Some(place));
        Ok(places)
    }

    fn routines_in(self, schema: SchemaId, name: &str) -> Vec<&'a Arc<Routine>> {
        self.catalog.all_named(Namespace::Routines(schema), name).filter_map(|oid| self.catalog.routine(oid)).collect()
    }

    /// Users' functions, in the order of the path, less any that an earlier one with its arguments hides.
    pub fn routines(self, schema: Option<&str>, name: &str) -> Result<Vec<&'a Arc<Routine>>> {
        let mut found = Vec::<&Arc<Routine>>::new();
        for routine in self.routine_places(schema)?.into_iter().flat_map(|place| self.routines_in(place, name)) {
            if !found.iter().any(|earlier| earlier.has_arguments_of(routine)) {
                found.push(routine);
            }
        }
        Ok(found)
    }

    /// Whether a name so qualified may mean the built-in function that is called `name`.
    pub fn reaches_built_in(self, schema: Option<&str>, name: &str) -> bool {
        match (schema, Procedure::schema_of(name)) {
            (Some(schema), home) => self.find_schema(schema) == Some(home),
            (None, home) => home == SchemaId::PG_CATALOG || self.catalog.search_path(self.viewpoint).contains(&home),
        }
    }

    pub(crate) fn user_routines(self) -> impl Iterator<Item = &'a Arc<Routine>> {
        self.catalog.routines().filter(move |routine| self.has_schema(routine.schema))
    }

    /// Without its arguments, and quoted and qualified where it must be.
    pub fn routine_name(self, routine: &Routine) -> String {
        let is_visible = self.is_callable_visible(Callable::Function, routine.oid) == Some(true);
        self.spelt(routine.schema, &routine.name, is_visible)
    }

    fn overloads(self, kind: Callable, schema: Option<&str>, name: &str) -> Result<Vec<Overload<'a>>> {
        let mut found = Vec::<Overload<'a>>::new();
        for place in self.routine_places(schema)? {
            let built_in = Procedure::named(kind.built_in(), name).iter().filter(|known| known.schema() == place);
            let own = self.routines_in(place, name).into_iter().filter(|_| kind == Callable::Function);
            for overload in built_in.map(Overload::from).chain(own.map(Overload::from)) {
                if found.iter().all(|earlier| earlier.args != overload.args) {
                    found.push(overload);
                }
            }
        }
        Ok(found)
    }

    fn overload(self, kind: Callable, oid: u32) -> Option<Overload<'a>> {
        match kind {
            Callable::Operator => Procedure::operator_with_oid(oid).map(Overload::from),
            Callable::Function => (Procedure::with_oid(oid).map(Overload::from))
                .or_else(|| self.catalog.routine(oid).map(Overload::from))
                .filter(|overload| self.has_schema(overload.schema)),
        }
    }

    pub(crate) fn is_callable_visible(self, kind: Callable, oid: u32) -> Option<bool> {
        Some(self.overloads(kind, None, self.overload(kind, oid)?.name).ok()?.iter().any(|found| found.oid == oid))
    }

    /// As `regproc` or `regoper` prints it, or if `with_args` as `regprocedure` or `regoperator` does.
    pub(super) fn callable_name(self, kind: Callable, oid: u32, with_args: bool) -> Option<String> {
        let Overload { schema, name, args, .. } = self.overload(kind, oid)?;
        let visible = self.overloads(kind, None, name).ok()?;
        let is_bare = visible.iter().any(|found| found.oid == oid) && (with_args || visible.len() == 1);
        let name = match kind {
            Callable::Function => self.spelt(schema, name, is_bare),
            Callable::Operator if is_bare => name.into(),
            Callable::Operator => format!("{}.{name}", quote_ident(self.schema_name(schema))),
        };
        if !with_args {
            return Some(name);
        }
        let absent = (kind == Callable::Operator && args.len() == 1).then(|| "NONE".to_owned());
        let args: Vec<_> = absent.into_iter().chain(args.iter().filter_map(|&ty| self.format_type(ty, None))).collect();
        Some(format!("{name}({})", args.join(",")))
    }

    /// The inverse of `callable_name`.
    pub(super) fn callable_oid(self, kind: Callable, text: &str, with_args: bool) -> Result<u32> {
        let (parts, args) = if with_args { signature(text)? } else { (dotted_name(text)?, Vec::new()) };
        let is_present = |ty: &&TypeSpelling| kind == Callable::Function || ty.name != ["none"];
        let args = args.iter().filter(is_present).map(|ty| Ok(self.spelt_type(ty)?.0)).collect::<Result<Vec<_>>>()?;
        let (schema, name) = self.split(&parts)?;
        let mut found = self.overloads(kind, schema, name)?;
        found.retain(|overload| !with_args || overload.args == args);
        let (state, message) = match (&found[..], kind) {
            ([only], _) => return Ok(only.oid),
            ([], Callable::Function) => (SqlState::UndefinedFunction, format!("function \"{text}\" does not exist")),
            ([], Callable::Operator) => (SqlState::UndefinedFunction, format!("operator does not exist: {text}")),
            (_, Callable::Function) => {
                (SqlState::AmbiguousFunction, format!("more than one function named \"{text}\""))
            }
            (_, Callable::Operator) => (SqlState::AmbiguousFunction, format!("more than one operator named {text}")),
        };
        Err(Error::new(state, message))
    }
}

//! Functions, aggregates and operators.

use fulmar_functions::Aggregate;
use fulmar_state::{RoleId, Routine, RoutineBody, SchemaId};
use fulmar_types::Type;

use crate::Source;
use crate::built_in::{INTERNAL_LANGUAGE, Procedure, SQL_LANGUAGE};
use crate::declare::unless_empty;
use crate::definition::node_trees;

/// What PostgreSQL takes a set-returning function to give.
const DEFAULT_ROWS: f64 = 1000.0;

/// `proargmodes`, which is null if all are plain inputs.
fn modes(procedure: &Procedure) -> Option<Vec<char>> {
    let mut modes = vec!['i'; procedure.args.len()];
    modes.last_mut().into_iter().filter(|_| procedure.variadic != 0).for_each(|last| *last = 'v');
    modes.extend(procedure.outputs.iter().map(|_| 'o'));
    modes.iter().any(|&mode| mode != 'i').then_some(modes)
}

fn argument_names(procedure: &Procedure) -> Option<Vec<&'static str>> {
    let mut names = procedure.signature?.arg_names.clone();
    names.resize(procedure.args.len(), "");
    names.extend(procedure.outputs.iter().map(|(name, _)| *name));
    names.iter().any(|name| !name.is_empty()).then_some(names)
}

/// One of each of the routine's inputs and outputs, unless all are plain inputs.
fn unless_plain<T>(routine: &Routine, part: impl Fn(char, Type) -> T) -> Option<Vec<T>> {
    let parts = routine.parameters().map(|(mode, _, ty, _)| part(mode, ty));
    routine.modes.contains(|mode| mode != 'i').then(|| parts.collect())
}

pub(crate) fn result_oid(routine: &Routine) -> u32 {
    routine.row_type.map_or(routine.result.oid(), |table| table.0 + 1)
}

fn search_path(path: &[String]) -> String {
    let quoted: Vec<_> = path.iter().map(|schema| fulmar_functions::quote_ident(schema)).collect();
    format!("search_path={}", if path.is_empty() { "\"\"".into() } else { quoted.join(", ") })
}

rows!(pg_proc, Definitions, |Source { catalog, names, .. }|
    for procedure in Procedure::functions() => {
        oid = procedure.oid,
        proname = procedure.name,
        pronamespace = procedure.schema(),
        proowner = RoleId::BOOTSTRAP,
        prolang = INTERNAL_LANGUAGE,
        procost = 1.0,
        prorows = if procedure.returns_set { DEFAULT_ROWS } else { 0.0 },
        provariadic = procedure.variadic,
        prokind = procedure.kind,
        proisstrict = procedure.strict,
        proretset = procedure.returns_set,
        provolatile = procedure.volatility,
        proparallel = 's',
        pronargs = procedure.args.len(),
        pronargdefaults = procedure.signature.map_or(0, |signature| signature.defaults.len()),
        prorettype = procedure.result,
        proargtypes = procedure.args.clone(),
        proallargtypes = modes(procedure).map(|_| {
            procedure.args.iter().copied().chain(procedure.outputs.iter().map(|(_, ty)| ty.oid())).collect::<Vec<_>>()
        }),
        proargmodes = modes(procedure),
        proargnames = argument_names(procedure),
        prosrc = procedure.name,
    }
    for routine in names.user_routines() => {
        oid = routine.oid,
        proname = &routine.name,
        pronamespace = routine.schema,
        proowner = catalog.owner(routine.oid),
        prolang = SQL_LANGUAGE,
        procost = f64::from(routine.cost),
        prorows = if routine.returns_set { f64::from(routine.rows) } else { 0.0 },
        provariadic = routine.arguments.last().filter(|_| routine.is_variadic())
            .and_then(|last| last.ty.element()).map_or(0, Type::oid),
        prokind = 'f',
        prosecdef = routine.security_definer,
        proleakproof = routine.leakproof,
        proisstrict = routine.strict,
        proretset = routine.returns_set,
        provolatile = routine.volatility,
        proparallel = routine.parallel,
        pronargs = routine.arguments.len(),
        pronargdefaults = routine.arguments.iter().filter(|argument| argument.default.is_some()).count(),
        prorettype = result_oid(routine),
        proargtypes = routine.arguments.iter().map(|argument| argument.ty.oid()).collect::<Vec<_>>(),
        proallargtypes = unless_plain(routine, |_, ty| ty.oid()),
        proargmodes = unless_plain(routine, |mode, _| mode),
        proargnames = Some(routine.parameters().map(|(_, name, ..)| name).collect::<Vec<_>>())
            .filter(|names| names.iter().any(|name| !name.is_empty())),
        proargdefaults = unless_empty(routine.arguments.iter().filter_map(|it| it.default.as_ref())).map(node_trees),
        prosrc = if let RoutineBody::Source(source) = &routine.body { source.as_str() } else { "" },
        prosqlbody = unless_empty(routine.body.templates()).map(node_trees),
        proconfig = routine.search_path.as_ref().map(|path| vec![search_path(path)]),
        proacl = names.acl(routine.oid),
    }
);

rows!(pg_aggregate, Definitions, |_| for (aggregate, is_ordered_set) in
    Procedure::functions().iter().filter(|function| function.kind == 'a')
        .map(|function| (function, Aggregate::named(function.name).is_some_and(Aggregate::is_ordered_set))) => {
    aggfnoid = aggregate.oid,
    aggkind = if is_ordered_set { 'o' } else { 'n' },
    aggnumdirectargs = if is_ordered_set { aggregate.args.len().saturating_sub(1) } else { 0 },
    aggfinalmodify = 'r',
    aggmfinalmodify = 'r',
    aggtranstype = aggregate.result,
});

rows!(pg_operator, Definitions, |_| for operator in Procedure::operators() => {
    oid = operator.oid,
    oprname = operator.name,
    oprnamespace = SchemaId::PG_CATALOG,
    oprowner = RoleId::BOOTSTRAP,
    oprkind = if operator.args.len() == 1 { 'l' } else { 'b' },
    oprcanmerge = operator.name == "=",
    oprcanhash = operator.name == "=",
    oprleft = if let [left, _] = operator.args[..] { left } else { 0 },
    oprright = operator.args.last().copied(),
    oprresult = operator.result,
});

//! Functions and their parameters.

use std::sync::Arc;

use fulmar_state::{Privilege, Routine, RoutineBody, Securable};

use super::data_type::TypeNames;
use crate::built_in::Procedure;
use crate::definition::render;
use crate::pg_catalog::result_oid;
use crate::{Names, Source};

const MAX_NAME_BYTES: usize = 63;

/// One that no overload shares.
pub(super) fn specific_name(name: &str, oid: u32) -> String {
    let suffix = format!("_{oid}");
    name[..name.floor_char_boundary(MAX_NAME_BYTES - suffix.len())].to_owned() + &suffix
}

fn seen<'a>(names: Names<'a>) -> impl Iterator<Item = &'a Arc<Routine>> {
    let reader = names.authority();
    let may_see = move |oid| reader.owns(oid) || reader.holds(Securable::Routine, oid, Privilege::Execute);
    names.user_routines().filter(move |routine| may_see(routine.oid))
}

/// What the standard says alike of a built-in function and of a user's.
struct Listed<'a> {
    oid: u32,
    schema: &'a str,
    name: &'a str,
    is_plain: bool,
    result: TypeNames<'a>,
    volatility: char,
    strict: bool,
    routine: Option<&'a Routine>,
}

fn listed<'a>(names: Names<'a>) -> impl Iterator<Item = Listed<'a>> {
    let built_in = Procedure::functions().iter().map(move |procedure| Listed {
        oid: procedure.oid,
        schema: names.schema_name(procedure.schema()),
        name: procedure.name,
        is_plain: procedure.kind == 'f',
        result: TypeNames::of(names, procedure.result),
        volatility: procedure.volatility,
        strict: procedure.strict,
        routine: None,
    });
    built_in.chain(seen(names).map(move |routine| Listed {
        oid: routine.oid,
        schema: names.schema_name(routine.schema),
        name: &routine.name,
        is_plain: true,
        result: TypeNames::of(names, result_oid(routine)),
        volatility: routine.volatility,
        strict: routine.strict,
        routine: Some(routine),
    }))
}

rows!(routines, Reader, |Source { names, .. }, rows| {
    let (reader, database) = (names.authority(), names.database_name());
    fill!(rows, for Listed { oid, schema, name, is_plain, result, volatility, strict, routine } in listed(names) => {
        specific_catalog = database,
        specific_schema = schema,
        specific_name = specific_name(name, oid),
        routine_catalog = database,
        routine_schema = schema,
        routine_name = name,
        routine_type = is_plain.then_some("FUNCTION"),
        data_type = result.standard,
        type_udt_catalog = database,
        type_udt_schema = result.schema,
        type_udt_name = result.name,
        dtd_identifier = "0",
        routine_body = if routine.is_some() { "SQL" } else { "EXTERNAL" },
        routine_definition = reader.owns(oid).then(|| match routine.map(|routine| &routine.body) {
            Some(RoutineBody::Source(source)) => source,
            Some(_) => "",
            None => name,
        }),
        external_language = if routine.is_some() { "SQL" } else { "INTERNAL" },
        parameter_style = "GENERAL",
        is_deterministic = volatility == 'i',
        sql_data_access = "MODIFIES",
        is_null_call = strict,
        schema_level_routine = true,
        max_dynamic_result_sets = 0,
        security_type = if routine.is_some_and(|routine| routine.security_definer) { "DEFINER" } else { "INVOKER" },
        as_locator = false,
        is_udt_dependent = false,
    })
});

rows!(parameters, Reader, |Source { names, .. }, rows| {
    let (reader, database) = (names.authority(), names.database_name());
    let all = seen(names).flat_map(|routine| {
        let typed = move |(parameter, place): (_, usize)| (routine, place + 1, parameter);
        routine.parameters().zip(0..).map(typed)
    });
    let all = all.map(|(routine, place, it)| (routine, place, it, TypeNames::of(names, it.2.oid())));
    fill!(rows, for (routine, place, (mode, name, _, input), ty) in all => {
        specific_catalog = database,
        specific_schema = names.schema_name(routine.schema),
        specific_name = specific_name(&routine.name, routine.oid),
        ordinal_position = place,
        parameter_mode = match mode {
            'o' | 't' => "OUT",
            'b' => "INOUT",
            _ => "IN",
        },
        is_result = false,
        as_locator = false,
        parameter_name = Some(name).filter(|name| !name.is_empty()),
        data_type = ty.standard,
        udt_catalog = database,
        udt_schema = ty.schema,
        udt_name = ty.name,
        dtd_identifier = place.to_string(),
        parameter_default = input.and_then(|input| input.default.as_ref()).filter(|_| reader.owns(routine.oid))
            .map(|default| render(default, &names, false)),
    })
});

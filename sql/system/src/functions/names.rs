//! Between names and OIDs, and the comments on objects.

use fulmar_functions::{Call, Registry, scalar};
use fulmar_state::{RoleId, SchemaId};
use fulmar_types::{Array, RegKind, Result, SqlState, Value};

use super::{names, reading};
use crate::built_in::{DEFAULT_PARSER, OperatorClass, SIMPLE_TEMPLATE, class};
use crate::names::Callable;
use crate::{Names, SystemTable};

pub(super) fn declare(r: &mut Registry) {
    let to_oid = "to_regclass(text) -> regclass; to_regtype(text) -> regtype; to_regproc(text) -> regproc; \
        to_regprocedure(text) -> regprocedure; to_regoper(text) -> regoper; to_regoperator(text) -> regoperator; \
        to_regnamespace(text) -> regnamespace; to_regrole(text) -> regrole; to_regcollation(text) -> regcollation";
    reading(scalar!(r, to_oid, c, |text: &str| unless_missing(fulmar_types::parse_text(
        text,
        c.result,
        &c.context.style
    ))));
    reading(scalar!(r, "to_regtypemod(text) -> int4", c, |text: &str| {
        unless_missing(names(c)?.read_type(text))?.map(|(_, modifier)| i64::from(modifier))
    }));
    reading(scalar!(r, "format_type(oid, int4) -> text", c, |oid: Option<u32>, modifier: Option<i64>| {
        let names = names(c)?;
        oid.map(|oid| type_name(names, oid, modifier.map(|modifier| modifier as i32)))
    }))
    .lax();
    reading(scalar!(r, "oidvectortypes(oidvector) -> text", c, |oids: &Array| {
        let names = names(c)?;
        let oids = oids.values.iter().filter_map(Value::physical_int);
        oids.map(|oid| type_name(names, oid as u32, None)).collect::<Vec<_>>().join(", ")
    }));
    reading(scalar!(r, "pg_basetype(regtype) -> regtype", c, |oid: u32| names(c)?.named_type(oid).map(|_| oid)));
    reading(scalar!(r, "pg_get_userbyid(oid) -> name", c, |oid: u32| names(c)?.role_name(RoleId(oid))));
    reading(scalar!(r, "pg_my_temp_schema() -> oid", c, || {
        names(c)?.find_schema("pg_temp").map_or(0, |schema| schema.0)
    }));
    reading(scalar!(r, "pg_is_other_temp_schema(oid) -> bool", c, |oid: u32| {
        names(c)?.is_others_temporary(SchemaId(oid))
    }));
    declare_visibility(r);
    declare_comments(r);
}

/// Each is null for an OID that nothing of its kind has.
fn declare_visibility(r: &mut Registry) {
    reading(scalar!(r, "pg_table_is_visible(oid) -> bool", c, |oid: u32| {
        let names = names(c)?;
        names.relation_with_oid(oid).map(|relation| names.is_visible(relation))
    }));
    reading(scalar!(r, "pg_type_is_visible(oid) -> bool", c, |oid: u32| {
        let names = names(c)?;
        names.named_type(oid).map(|ty| names.is_type_visible(ty))
    }));
    reading(scalar!(r, "pg_function_is_visible(oid) -> bool", c, |oid: u32| {
        names(c)?.is_callable_visible(Callable::Function, oid)
    }));
    reading(scalar!(r, "pg_operator_is_visible(oid) -> bool", c, |oid: u32| {
        names(c)?.is_callable_visible(Callable::Operator, oid)
    }));
    // All of the other kinds are in `pg_catalog`, where nothing can hide them.
    reading(scalar!(r, "pg_collation_is_visible(oid) -> bool", c, |oid: u32| exists(c, RegKind::Collation, oid)));
    reading(scalar!(r, "pg_ts_config_is_visible(oid) -> bool", c, |oid: u32| exists(c, RegKind::Config, oid)));
    reading(scalar!(r, "pg_ts_dict_is_visible(oid) -> bool", c, |oid: u32| exists(c, RegKind::Dictionary, oid)));
    scalar!(r, "pg_ts_parser_is_visible(oid) -> bool", |oid: u32| (oid == DEFAULT_PARSER).then_some(true));
    scalar!(r, "pg_ts_template_is_visible(oid) -> bool", |oid: u32| (oid == SIMPLE_TEMPLATE).then_some(true));
    scalar!(r, "pg_opclass_is_visible(oid) -> bool", |oid: u32| {
        OperatorClass::all().iter().any(|class| class.oid == oid).then_some(true)
    });
    scalar!(r, "pg_opfamily_is_visible(oid) -> bool", |oid: u32| {
        OperatorClass::all().iter().any(|class| class.family == oid).then_some(true)
    });
}

fn exists(call: &Call<'_>, kind: RegKind, oid: u32) -> Result<Option<bool>> {
    Ok(names(call)?.name_of(kind, oid).map(|_| true))
}

fn declare_comments(r: &mut Registry) {
    let of_object = "obj_description(oid) -> text; obj_description(oid, name) -> text";
    reading(scalar!(r, of_object, c, |oid: u32, table: Option<&str>| comment(names(c)?, oid, table, false)));
    reading(scalar!(r, "shobj_description(oid, name) -> text", c, |oid: u32, table: &str| {
        comment(names(c)?, oid, Some(table), true)
    }));
    reading(scalar!(r, "col_description(oid, int4) -> text", c, |oid: u32, column: i64| {
        let names = names(c)?;
        let properties = names.catalog.properties(oid);
        let comment = match column {
            0 => properties.comment.as_deref(),
            _ => properties.columns.get(&(column as u32)).and_then(|column| column.comment.as_deref()),
        };
        comment.filter(|_| names.address(oid).is_some_and(|address| address.class == class::CLASS))
    }));
}

/// `table` is the catalog that must list the object.
fn comment<'a>(names: Names<'a>, oid: u32, table: Option<&str>, is_shared: bool) -> Option<&'a str> {
    let comment = names.catalog.properties(oid).comment.as_deref()?;
    let address = names.address(oid).filter(|address| address.is_shared() == is_shared)?;
    let listing = &SystemTable::with_oid(address.class)?.table;
    table.is_none_or(|table| table == listing.name).then_some(comment)
}

fn type_name(names: Names<'_>, oid: u32, modifier: Option<i32>) -> String {
    names.format_type(oid, modifier).unwrap_or_else(|| if oid == 0 { "-" } else { "???" }.into())
}

/// A name that is well formed and means nothing, or several things, gives null.
fn unless_missing<T>(found: Result<T>) -> Result<Option<T>> {
    use SqlState::{FeatureNotSupported, InsufficientPrivilege, InvalidParameterValue, SyntaxError};
    let is_raised =
        |state| matches!(state, FeatureNotSupported | InsufficientPrivilege | InvalidParameterValue | SyntaxError);
    match found {
        Err(error) if is_raised(error.state()) => Err(error),
        found => Ok(found.ok()),
    }
}

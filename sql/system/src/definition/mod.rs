//! Stored definitions as SQL text, spelt as PostgreSQL spells them and for the reader's search path.

mod routine;
mod table;
mod template;

use fulmar_functions::{Call, Registry, scalar};
use fulmar_state::{Column, Template};
use fulmar_types::{Error, Result, SqlState};

use self::routine::Described;
pub(crate) use self::table::index_definition;
use self::table::{constraint_definition, index_column};
pub use self::template::{render, render_query, unused_name};
use crate::functions::{names, reading};
use crate::{Names, Relation};

/// The OID of a view's rule is this far past the view's.
const RULE_OFFSET: u32 = 3;

/// A value of `pg_node_tree`. It holds the template itself, so it depends on no reader and never goes stale.
pub(crate) fn node_tree(template: &Template) -> String {
    node_trees([template])
}

pub(crate) fn node_trees<'t>(templates: impl IntoIterator<Item = &'t Template>) -> String {
    serde_json::to_string(&templates.into_iter().collect::<Vec<_>>()).expect("a template has no map and no float")
}

pub(crate) fn view_definition(names: &Names<'_>, query: &Template, columns: &[Column], pretty: bool) -> String {
    render_query(query, columns, names, pretty) + ";"
}

fn expression(call: &Call<'_>, tree: &str, pretty: bool) -> Result<String> {
    let invalid = |message| Error::new(SqlState::InvalidParameterValue, message);
    let templates: Vec<Template> = serde_json::from_str(tree).map_err(|_| invalid("input is not an expression"))?;
    if templates.iter().any(|template| !template.scopes.is_empty()) {
        return Err(invalid("input is a query rather than an expression"));
    }
    let names = names(call)?;
    Ok(templates.iter().map(|template| render(template, &names, pretty)).collect::<Vec<_>>().join(", "))
}

fn view(names: Names<'_>, oid: u32, pretty: bool) -> Option<String> {
    match names.relation_with_oid(oid)? {
        Relation::View(view) => Some(view_definition(&names, &view.query, &view.columns, pretty)),
        Relation::Table(table) => {
            Some(view_definition(&names, &table.materialized.as_ref()?.query, &table.columns, pretty))
        }
        _ => None,
    }
}

fn view_named(names: Names<'_>, name: &str, pretty: bool) -> Result<Option<String>> {
    Ok(view(names, names.oid_of(fulmar_types::RegKind::Class, name)?, pretty))
}

fn rule(names: Names<'_>, oid: u32, pretty: bool) -> Option<String> {
    let relation = names.relation_with_oid(oid.checked_sub(RULE_OFFSET)?)?;
    let (name, query) = (table::subject_name(names, relation, pretty)?, view(names, relation.oid(), pretty)?);
    Some(format!("CREATE RULE \"_RETURN\" AS\n    ON SELECT TO {name} DO INSTEAD {query}"))
}

fn routine(call: &Call<'_>, oid: u32, print: impl FnOnce(&Described<'_>) -> Option<String>) -> Result<Option<String>> {
    Ok(Described::with_oid(names(call)?, oid).and_then(|routine| print(&routine)))
}

pub(crate) fn declare(r: &mut Registry) {
    reading(scalar!(
        r,
        "pg_get_expr(tree pg_node_tree, relation oid, pretty bool = false) -> text",
        c,
        |tree: &str, _relation: u32, pretty: bool| expression(c, tree, pretty)
    ));
    reading(scalar!(r, "pg_get_constraintdef(oid, bool = false) -> text", c, |oid: u32, pretty: bool| Ok(
        constraint_definition(names(c)?, oid, pretty)
    )));
    reading(scalar!(r, "pg_get_indexdef(oid) -> text", c, |oid: u32| Ok(index_definition(&names(c)?, oid, false))));
    reading(scalar!(r, "pg_get_indexdef(oid, int4, bool) -> text", c, |oid: u32, column: i64, pretty: bool| {
        Ok(if column == 0 {
            index_definition(&names(c)?, oid, pretty)
        } else {
            index_column(names(c)?, oid, column, pretty)
        })
    }));
    reading(scalar!(r, "pg_get_viewdef(oid, bool = false) -> text", c, |oid: u32, pretty: bool| Ok(view(
        names(c)?,
        oid,
        pretty
    ))));
    reading(scalar!(r, "pg_get_viewdef(oid, int4) -> text", c, |oid: u32, _width: i64| Ok(view(names(c)?, oid, true))));
    reading(scalar!(r, "pg_get_viewdef(text, bool = false) -> text", c, |name: &str, pretty: bool| view_named(
        names(c)?,
        name,
        pretty
    )));
    reading(scalar!(r, "pg_get_ruledef(oid, bool = false) -> text", c, |oid: u32, pretty: bool| Ok(rule(
        names(c)?,
        oid,
        pretty
    ))));
    reading(scalar!(r, "pg_get_functiondef(oid) -> text", c, |oid: u32| {
        Described::with_oid(names(c)?, oid).map(|routine| routine.definition()).transpose()
    }));
    reading(scalar!(r, "pg_get_function_arguments(oid) -> text", c, |oid: u32| routine(c, oid, |it| Some(
        it.arguments(true)
    ))));
    reading(scalar!(r, "pg_get_function_identity_arguments(oid) -> text", c, |oid: u32| routine(c, oid, |it| Some(
        it.arguments(false)
    ))));
    reading(scalar!(r, "pg_get_function_result(oid) -> text", c, |oid: u32| routine(c, oid, |it| Some(it.result()))));
    reading(scalar!(r, "pg_get_function_sqlbody(oid) -> text", c, |oid: u32| routine(c, oid, |it| it.sql_body())));
    reading(scalar!(r, "pg_get_function_arg_default(oid, int4) -> text", c, |oid: u32, number: i64| routine(
        c,
        oid,
        |it| it.default(number)
    )));
}

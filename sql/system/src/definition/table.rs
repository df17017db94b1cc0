//! The definitions of constraints and indexes.

use fulmar_functions::quote_ident;
use fulmar_state::{Index, IndexKey, IndexTerm, Piece, Table, TableId, Template};

use super::template::{quoted, render};
use crate::constraint::{Constraint, Rule};
use crate::{Names, Relation, TableIndex};

/// Only the pretty form leaves out a schema that is on the path.
pub(super) fn subject_name(names: Names<'_>, relation: Relation<'_>, pretty: bool) -> Option<String> {
    if pretty { names.relation_name(relation.oid()) } else { Some(names.qualified(relation.schema(), relation.name())) }
}

fn column_list(table: &Table, ids: &[u32]) -> String {
    let columns = ids.iter().filter_map(|&id| table.position_of_id(id));
    columns.map(|position| quote_ident(&table.columns[position].name)).collect::<Vec<_>>().join(", ")
}

fn included(table: &Table, index: &Index) -> String {
    if index.include.is_empty() { String::new() } else { format!(" INCLUDE ({})", column_list(table, &index.include)) }
}

fn nulls_clause(nulls_distinct: bool) -> &'static str {
    if nulls_distinct { "" } else { " NULLS NOT DISTINCT" }
}

pub(super) fn constraint_definition(names: Names<'_>, oid: u32, pretty: bool) -> Option<String> {
    let catalog = names.catalog;
    // A key's and a NOT NULL constraint's follow those of the index and the column, which are the table's parts.
    let whole = catalog.parent_of(oid).or_else(|| catalog.parent_of(oid.checked_sub(1)?))?;
    let table = catalog.table(TableId(whole)).filter(|table| names.has_schema(table.schema))?;
    let constraint = Constraint::all_of(table).find(|constraint| constraint.oid() == oid)?;
    let columns = column_list(table, &constraint.columns());
    Some(match constraint.rule {
        Rule::Check(check) => {
            format!(
                "CHECK ({}){}",
                render(&check.expr, &names, pretty),
                if check.validated { "" } else { " NOT VALID" }
            )
        }
        Rule::NotNull(_) => format!("NOT NULL {columns}"),
        Rule::Key(key) => {
            let include = table.indexes.iter().find(|index| index.oid == key.oid).map(|index| included(table, index));
            let (kind, nulls) = (if key.primary { "PRIMARY KEY" } else { "UNIQUE" }, nulls_clause(key.nulls_distinct));
            format!("{kind}{nulls} ({columns}){}", include.unwrap_or_default())
        }
        Rule::Foreign(key) => {
            let (target, name) = (catalog.table(key.references)?, names.relation_name(key.references.0)?);
            let (referenced, options) = (column_list(target, &key.referenced), key.options.trim());
            format!("FOREIGN KEY ({columns}) REFERENCES {name}({referenced}) {options}").trim_end().into()
        }
    })
}

fn index_with_oid(names: Names<'_>, oid: u32) -> Option<TableIndex<'_>> {
    if let Relation::Index(index) = names.relation_with_oid(oid)? { Some(index) } else { None }
}

pub(crate) fn index_definition(names: &Names<'_>, oid: u32, pretty: bool) -> Option<String> {
    let found = index_with_oid(*names, oid)?;
    let (table, index) = (found.table, found.definition());
    let keys: Vec<_> =
        index.keys.iter().map(|key| term(*names, table, &key.term, pretty) + &key_options(*names, key)).collect();
    let mut text = format!(
        "CREATE {}INDEX {} ON {} USING {} ({}){}{}",
        if index.unique { "UNIQUE " } else { "" },
        quote_ident(&index.name),
        subject_name(*names, Relation::Table(table), pretty)?,
        quote_ident(&index.method),
        keys.join(", "),
        included(table, &index),
        nulls_clause(found.key().is_none_or(|key| key.nulls_distinct)),
    );
    if !index.parameters.is_empty() {
        let spelt = |value: &String| if quote_ident(value) == *value { value.clone() } else { quoted(value) };
        let parameters = index.parameters.iter().map(|(name, value)| format!("{}={}", quote_ident(name), spelt(value)));
        text += &format!(" WITH ({})", parameters.collect::<Vec<_>>().join(", "));
    }
    text.extend(index.predicate.iter().map(|predicate| format!(" WHERE {}", render(predicate, names, pretty))));
    Some(text)
}

/// `number` counts the keys from 1, and then the included columns.
pub(super) fn index_column(names: Names<'_>, oid: u32, number: i64, pretty: bool) -> Option<String> {
    let found = index_with_oid(names, oid)?;
    let Index { keys, include, .. } = found.definition();
    let mut terms = keys.into_iter().map(|key| key.term).chain(include.into_iter().map(IndexTerm::Column));
    let chosen = usize::try_from(number - 1).ok().and_then(|position| terms.nth(position));
    Some(chosen.map(|chosen| term(names, found.table, &chosen, pretty)).unwrap_or_default())
}

fn term(names: Names<'_>, table: &Table, term: &IndexTerm, pretty: bool) -> String {
    match term {
        IndexTerm::Column(id) => column_list(table, &[*id]),
        IndexTerm::Expression(call, _) if is_call(call) => render(call, &names, pretty),
        IndexTerm::Expression(other, _) => format!("({})", render(other, &names, pretty)),
    }
}

/// Any operator, test or cast would have put a parenthesis first, or a type last.
fn is_call(expression: &Template) -> bool {
    let starts_as_call = match expression.pieces.first() {
        Some(Piece::Routine(_)) => true,
        Some(Piece::Text(text)) => {
            !text.starts_with(['(', '\n', '\'']) && !text.starts_with("ROW(") && !text.starts_with("ARRAY")
        }
        _ => false,
    };
    starts_as_call && matches!(expression.pieces.last(), Some(Piece::Text(text)) if text.ends_with(')'))
}

fn key_options(names: Names<'_>, key: &IndexKey) -> String {
    let order = match (key.descending, key.nulls_first) {
        (true, true) => " DESC",
        (true, false) => " DESC NULLS LAST",
        (false, true) => " NULLS FIRST",
        (false, false) => "",
    };
    key.operator_class.iter().map(|class| format!(" {}", class_name(names, class))).collect::<String>() + order
}

/// An extension's classes are in its schema.
fn class_name(names: Names<'_>, class: &str) -> String {
    let extension = names.extensions().find(|extension| extension.name == "pg_trgm" && class.ends_with("_trgm_ops"));
    match extension.filter(|extension| !names.catalog.search_path(names.viewpoint).contains(&extension.schema)) {
        Some(extension) => names.qualified(extension.schema, class),
        None => quote_ident(class),
    }
}

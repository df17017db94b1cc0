//! Takes JSON values apart, and tests what they contain.

use std::borrow::Cow;

use fulmar_types::json::{Json, Kind, Layout, Node};
use fulmar_types::{Array, Jsonb, Result, Value, with_stack};
use hashbrown::HashSet;

use super::Part;
use crate::Context;
use crate::errors::invalid_parameter;
use crate::registry::Registry;
use crate::scalar::IntoValue;
use crate::vector::json::{select, select_text};

pub(super) fn declare(r: &mut Registry) {
    let part = "->(T, text) -> T; ->(T, int4) -> T; #>(T, text[]) -> T for T in json jsonb";
    scalar!(r, part, |json: Part, selector: &Value| json.select(selector)).kernel(select);
    let text = "->>(T, text) -> text; ->>(T, int4) -> text; #>>(T, text[]) -> text for T in json jsonb";
    scalar!(r, text, |json: Part, selector: &Value| json.select(selector)?.map(Part::unquoted)).kernel(select_text);
    let part = "json_extract_path(json, text...) -> json; jsonb_extract_path(jsonb, text...) -> jsonb";
    scalar!(r, part, c, |json: Part| json.descendant(&c.args[1..]));
    let text = "json_extract_path_text(json, text...) -> text; jsonb_extract_path_text(jsonb, text...) -> text";
    scalar!(r, text, c, |json: Part| json.descendant(&c.args[1..])?.map(Part::unquoted));

    scalar!(r, "json_typeof(json) -> text; jsonb_typeof(jsonb) -> text", |json: Part| json.kind().name()).total();
    scalar!(r, "json_array_length(json) -> int4; jsonb_array_length(jsonb) -> int4", |json: Part| length(json));
    scalar!(r, "jsonb_pretty(jsonb) -> text", |json: &Jsonb| json.root().to_text(Layout::Indented)).total();

    scalar!(r, "@> jsonb_contains(jsonb, jsonb) -> bool", c, |a: &Jsonb, b: &Jsonb| contains_whole(c.context, a, b))
        .total();
    scalar!(r, "<@ jsonb_contained(jsonb, jsonb) -> bool", c, |a: &Jsonb, b: &Jsonb| contains_whole(c.context, b, a))
        .total();
    scalar!(r, "? jsonb_exists(jsonb, text) -> bool", |json: &Jsonb, key: &str| has_key(json.root(), key)).total();
    scalar!(r, "?| jsonb_exists_any(jsonb, text[]) -> bool", |json: &Jsonb, keys: &Array| {
        texts(&keys.values).any(|key| has_key(json.root(), key))
    })
    .total();
    scalar!(r, "?& jsonb_exists_all(jsonb, text[]) -> bool", |json: &Jsonb, keys: &Array| {
        texts(&keys.values).all(|key| has_key(json.root(), key))
    })
    .total();
    declare_sets(r);
}

fn declare_sets(r: &mut Registry) {
    let each = "json_each(json) -> key text, value json; jsonb_each(jsonb) -> key text, value jsonb";
    crate::table!(r, each, |json: Part| {
        expand(json, Kind::Object, "each", |key, value| Ok((key.into_owned(), value.into_value()?)))
    });
    let each = "json_each_text(json) -> key text, value text; jsonb_each_text(jsonb) -> key text, value text";
    crate::table!(r, each, |json: Part| {
        expand(json, Kind::Object, "each_text", |key, value| Ok((key.into_owned(), value.unquoted()?)))
    });
    crate::table!(r, "json_object_keys(json) -> text; jsonb_object_keys(jsonb) -> text", |json: Part| {
        expand(json, Kind::Object, "object_keys", |key, _| Ok(key.into_owned()))
    });
    let elements = "json_array_elements(json) -> value json; jsonb_array_elements(jsonb) -> value jsonb";
    crate::table!(r, elements, |json: Part| expand(json, Kind::Array, "array_elements", |_, value| value.into_value()));
    let elements = "json_array_elements_text(json) -> value text; jsonb_array_elements_text(jsonb) -> value text";
    crate::table!(r, elements, |json: Part| {
        expand(json, Kind::Array, "array_elements_text", |_, value| value.unquoted())
    });
}

/// Fails unless `json` is the kind of container that `function`, named without its prefix, takes.
pub(super) fn require(json: Part<'_>, wanted: Kind, function: &str) -> Result<()> {
    let found = match json.kind() {
        kind if kind == wanted => return Ok(()),
        Kind::Array => "an array",
        Kind::Object => "an object",
        _ => "a scalar",
    };
    Err(invalid_parameter(match json {
        Part::Binary(_) if function.starts_with("array_elements") => format!("cannot extract elements from {found}"),
        _ => format!("cannot call {}_{function} on {found}", json.type_name()),
    }))
}

fn expand<T>(
    json: Part<'_>,
    wanted: Kind,
    function: &str,
    row: fn(Cow<'_, str>, Part<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    require(json, wanted, function)?;
    json.children()?.into_iter().map(|(key, value)| row(key, value)).collect()
}

fn length(json: Part<'_>) -> Result<usize> {
    match (json, json.kind()) {
        (Part::Binary(node), _) if let Some(items) = node.as_array() => Ok(items.len()),
        (_, Kind::Array) => Ok(json.children()?.len()),
        (_, Kind::Object) => Err(invalid_parameter("cannot get array length of a non-array")),
        _ => Err(invalid_parameter("cannot get array length of a scalar")),
    }
}

/// Those that are not null.
pub(crate) fn texts(values: &[Value]) -> impl Iterator<Item = &str> {
    values.iter().filter_map(|value| if let Value::Text(text) = value { Some(&**text) } else { None })
}

fn has_key(node: Node<'_>, key: &str) -> bool {
    match node.open() {
        Json::Object(members) => members.get(key).is_some(),
        Json::Array(items) => items.iter().any(|item| item.as_str() == Some(key)),
        Json::String(text) => text == key,
        _ => false,
    }
}

/// Only at the top does an array contain a bare scalar.
fn contains_whole(context: &Context, outer: &Jsonb, inner: &Jsonb) -> Result<bool> {
    let (outer, inner) = (outer.root(), inner.root());
    let found = match outer.as_array() {
        Some(items) if inner.kind().is_scalar() => items.iter().any(|item| contains(context, item, inner)),
        _ => contains(context, outer, inner),
    };
    context.check_cancelled().map(|()| found)
}

/// Two arrays of containers are compared pair by pair, so this gives up if the statement is cancelled.
fn contains(context: &Context, outer: Node<'_>, inner: Node<'_>) -> bool {
    /// For more elements than this, a set of the scalars is quicker than a search for each.
    const FEW: usize = 16;
    if outer.kind() != inner.kind() {
        return false;
    }
    match (outer.open(), inner.open()) {
        (Json::Object(outer), Json::Object(inner)) => with_stack(|| {
            inner.iter().all(|(key, wanted)| outer.get(key).is_some_and(|value| contains(context, value, wanted)))
        }),
        (Json::Array(outer), Json::Array(inner)) => with_stack(|| {
            let heads: Option<HashSet<_>> =
                (inner.len() > FEW).then(|| outer.iter().map(|item| item.tokens().next()).collect());
            inner.iter().all(|wanted| match &heads {
                Some(heads) if wanted.kind().is_scalar() => heads.contains(&wanted.tokens().next()),
                _ => context.check_cancelled().is_ok() && outer.iter().any(|item| contains(context, item, wanted)),
            })
        }),
        (Json::String(outer), Json::String(inner)) => outer == inner,
        (Json::Number(outer), Json::Number(inner)) => outer == inner,
        (Json::Bool(outer), Json::Bool(inner)) => outer == inner,
        _ => true,
    }
}

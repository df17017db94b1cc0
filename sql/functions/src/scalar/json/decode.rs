//! JSON as SQL values: the casts of jsonb, and the functions that fill records.

use fulmar_types::json::{Json, Kind};
use fulmar_types::{Array, Dimension, Error, Field, Jsonb, Record, Result, SqlState, Style, Type, Value, parse_text};
use hashbrown::HashMap;

use super::Part;
use super::read::require;
use crate::cast_value;
use crate::errors::invalid_parameter;
use crate::registry::Registry;
use crate::table::TableCall;

pub(super) fn declare(r: &mut Registry) {
    crate::table!(r, "json_to_record(json) -> record; jsonb_to_record(jsonb) -> record", c, |json: Option<Part>| {
        json.into_iter().try_for_each(|json| require(json, Kind::Object, "to_record"))?;
        Ok([record(json, blank(c, None)?, &c.context.style)?])
    })
    .lax()
    .stable();
    crate::table!(r, "json_to_recordset(json) -> record; jsonb_to_recordset(jsonb) -> record", c, |json: Part| {
        recordset(json, &blank(c, None)?, "to_recordset", &c.context.style)
    })
    .stable();
    let one = "json_populate_record(record, json) -> record; jsonb_populate_record(record, jsonb) -> record";
    crate::table!(r, one, c, |base: Option<&Record>, json: Option<Part>| {
        json.into_iter().try_for_each(|json| require(json, Kind::Object, "populate_record"))?;
        Ok([if base.is_none() && json.is_none() {
            Value::Null
        } else {
            record(json, blank(c, base)?, &c.context.style)?
        }])
    })
    .lax()
    .stable();
    let many = "json_populate_recordset(record, json) -> record; jsonb_populate_recordset(record, jsonb) -> record";
    crate::table!(r, many, c, |base: Option<&Record>, json: Option<Part>| {
        json.map_or(Ok(Vec::new()), |json| recordset(json, &blank(c, base)?, "populate_recordset", &c.context.style))
    })
    .lax()
    .stable();
}

/// To a boolean or a number.
pub(crate) fn cast_jsonb(json: &Jsonb, to: Type, style: &Style) -> Result<Value> {
    match json.root().open() {
        Json::Null => Ok(Value::Null),
        Json::Bool(truth) if to == Type::Bool => Ok(Value::Bool(truth)),
        Json::Number(number) if to != Type::Bool => {
            cast_value(Value::Numeric(number), Type::Numeric(None), to, true, style)
        }
        other => {
            let kind = if matches!(other, Json::Number(_)) { "numeric" } else { json.root().kind().name() };
            Err(invalid_parameter(format!("cannot cast jsonb {kind} to type {}", to.base())))
        }
    }
}

/// The fields of the result, as they are if the JSON does not name them.
fn blank(call: &TableCall<'_>, base: Option<&Record>) -> Result<Vec<Field>> {
    match (base, call.columns) {
        (Some(base), _) => Ok(base.fields.clone()),
        (None, []) => Err(Error::new(SqlState::FeatureNotSupported, "could not determine the row type of the result")
            .hint("Give a record that is not null, or call the function in FROM with a column definition list.")),
        (None, columns) => Ok(columns
            .iter()
            .map(|(name, ty)| Field { name: name.as_str().into(), ty: *ty, value: Value::Null })
            .collect()),
    }
}

fn record(json: Option<Part<'_>>, mut fields: Vec<Field>, style: &Style) -> Result<Value> {
    let members: HashMap<_, _> = json.map(Part::children).transpose()?.into_iter().flatten().collect();
    for field in &mut fields {
        if let Some(&member) = members.get(&*field.name) {
            field.value = match &field.value {
                Value::Record(inner) if member.kind() == Kind::Object => {
                    record(Some(member), inner.fields.clone(), style)?
                }
                _ => decode(member, field.ty, style)?,
            };
        }
    }
    Value::record(fields)
}

fn recordset(json: Part<'_>, fields: &[Field], function: &str, style: &Style) -> Result<Vec<Value>> {
    require(json, Kind::Array, function)?;
    let row = |(_, element): (_, Part<'_>)| match element.kind() {
        Kind::Object => record(Some(element), fields.to_vec(), style),
        _ => Err(invalid_parameter(format!("argument of {}_{function} must be an array of objects", json.type_name()))),
    };
    json.children()?.into_iter().map(row).collect()
}

/// JSON's null is SQL's, an array fills an array, and all else goes through the type's input function.
pub(super) fn decode(json: Part<'_>, ty: Type, style: &Style) -> Result<Value> {
    match (json.kind(), ty.element()) {
        (Kind::Null, _) => Ok(Value::Null),
        _ if matches!(ty, Type::Json | Type::Jsonb) => parse_text(&json.text(), ty, style),
        (Kind::String, _) | (_, None) => parse_text(&json.unquoted()?.unwrap_or_default(), ty, style),
        (_, Some(element)) => array(json, element, style).map(Value::from),
    }
}

/// It has as many dimensions as its first element lies deep.
fn array(json: Part<'_>, element: Type, style: &Style) -> Result<Array> {
    let malformed = |message| Error::new(SqlState::InvalidTextRepresentation, message);
    let (mut level, mut dims) = (vec![json], Vec::new());
    while dims.is_empty() || level.first().is_some_and(|first| first.kind() == Kind::Array) {
        Array::check_dimensions(dims.len() + 1)?;
        let (mut next, mut length) = (Vec::new(), None);
        for part in level {
            if part.kind() != Kind::Array {
                return Err(malformed("expected JSON array"));
            }
            let children = part.children()?;
            if *length.get_or_insert(children.len()) != children.len() {
                return Err(malformed("malformed JSON array").detail("Its inner arrays differ in length."));
            }
            next.extend(children.into_iter().map(|(_, child)| child));
        }
        dims.push(Dimension { length: length.unwrap_or(0), lower: 1 });
        level = next;
    }
    Array::shaped(element, dims, level.into_iter().map(|part| decode(part, element, style)).collect::<Result<_>>()?)
}

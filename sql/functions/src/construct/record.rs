//! Builds records, takes them apart, and casts them to a table's row type.

use std::sync::Arc;

use fulmar_types::{Error, Field, Record, Result, SqlState, Type, Value, apply_modifier, parse_text};

use super::Construct;
use crate::errors::check_length;
use crate::registry::Registry;
use crate::scalar::Call;
use crate::{cast_context, cast_value, scalar};

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "ROW() -> record", c, |template: &Record| filled(template, c.args[2..].iter().cloned().map(Ok)))
        .lax()
        .construct(Construct::Row);
    scalar!(r, "ROW() -> record", c, |template: &Record, _oid: u32, input: &Value| match input {
        Value::Record(record) => converted(c, template, record),
        Value::Text(text) => parsed(c, template, text),
        _ => Err(Error::internal("a row was cast from neither a record nor text")),
    })
    .stable()
    .construct(Construct::CastRow);
    scalar!(r, "field() -> any", c, |record: &Record, position: i64, name: &str| {
        // The branches of a UNION or a CASE may give records of other shapes than the one that the binder saw.
        match record.fields.get(position as usize).filter(|field| field.ty.base() == c.result.base()) {
            Some(field) if field.ty == c.result => Ok(field.value.clone()),
            Some(field) => cast_value(field.value.clone(), field.ty, c.result, false, &c.context.style),
            None => {
                let message = format!("record has no field \"{name}\" of type {}", c.result.base());
                Err(Error::new(SqlState::DatatypeMismatch, message))
            }
        }
    })
    .construct(Construct::Field);
    scalar!(r, "row_is_null() -> bool", |record: Option<&Record>| {
        record.is_none_or(|record| record.fields.iter().all(|field| field.value.is_null()))
    })
    .lax()
    .total()
    .construct(Construct::AllNull);
    scalar!(r, "row_is_not_null() -> bool", |record: Option<&Record>| {
        record.is_some_and(|record| !record.fields.iter().any(|field| field.value.is_null()))
    })
    .lax()
    .total()
    .construct(Construct::NoneNull);
}

fn filled(template: &Record, values: impl Iterator<Item = Result<Value>>) -> Result<Value> {
    let field = |(field, value): (&Field, Result<Value>)| {
        Ok(Field { name: Arc::clone(&field.name), ty: field.ty, value: value? })
    };
    let record = Value::record(template.fields.iter().zip(values).map(field).collect::<Result<_>>()?)?;
    check_length(record.heap_size()).map(|_| record)
}

fn converted(call: &Call<'_>, template: &Record, record: &Record) -> Result<Value> {
    let mismatch =
        |detail: String| Error::new(SqlState::CannotCoerce, "cannot cast a record to this row type").detail(detail);
    if record.fields.len() != template.fields.len() {
        return Err(mismatch(format!("It has {} columns, not {}.", record.fields.len(), template.fields.len())));
    }
    let convert = |(from, to): (&Field, &Field)| match cast_context(from.ty, to.ty) {
        Some(_) => cast_value(from.value.clone(), from.ty, to.ty, true, &call.context.style),
        None => Err(mismatch(format!("Column \"{}\" is of type {}, not {}.", to.name, to.ty, from.ty))),
    };
    filled(template, record.fields.iter().zip(&template.fields).map(convert))
}

fn parsed(call: &Call<'_>, template: &Record, text: &str) -> Result<Value> {
    let cells = cells(text).filter(|cells| cells.len() == template.fields.len().max(1)).ok_or_else(|| {
        Error::new(SqlState::InvalidTextRepresentation, format!("malformed record literal: \"{text}\""))
    })?;
    let read = |text: &str, ty: Type| apply_modifier(parse_text(text, ty.base(), &call.context.style)?, ty, false);
    let values = cells.iter().zip(&template.fields);
    filled(template, values.map(|(cell, field)| cell.as_ref().map_or(Ok(Value::Null), |text| read(text, field.ty))))
}

/// The fields of `(a,"b c",)`. One with nothing in it, not even quotes, is null.
fn cells(text: &str) -> Option<Vec<Option<String>>> {
    let mut rest = text.trim_ascii().strip_prefix('(')?.chars().peekable();
    let (mut cells, mut cell, mut is_quoted) = (Vec::new(), None::<String>, false);
    loop {
        match rest.next()? {
            end @ (',' | ')') if !is_quoted => {
                cells.push(cell.take());
                if end == ')' {
                    return rest.next().is_none().then_some(cells);
                }
            }
            '\\' => cell.get_or_insert_default().push(rest.next()?),
            '"' if is_quoted && rest.next_if_eq(&'"').is_some() => cell.get_or_insert_default().push('"'),
            '"' => {
                cell.get_or_insert_default();
                is_quoted = !is_quoted;
            }
            other => cell.get_or_insert_default().push(other),
        }
    }
}

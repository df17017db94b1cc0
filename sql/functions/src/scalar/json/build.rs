//! The functions and aggregates that build JSON. Each has its own spacing in PostgreSQL, which `json` shows.

use fulmar_types::{Array, Error, Record, Result, SqlState, Type, Value};
use hashbrown::HashSet;

use super::encode::{Encoder, Typed, to_jsonb};
use crate::errors::invalid_parameter;
use crate::registry::Registry;
use crate::scalar::Call;

#[derive(Clone, Copy, Default)]
pub(super) struct Rules {
    pub skips_nulls: bool,
    pub has_unique_keys: bool,
}

const PLAIN: Rules = Rules { skips_nulls: false, has_unique_keys: false };
const STRICT: Rules = Rules { skips_nulls: true, ..PLAIN };
const UNIQUE: Rules = Rules { has_unique_keys: true, ..PLAIN };

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "to_json(anyelement) -> json", c, |value: &Value| encoded(c, |out| out.value((value, c.types[0]))))
        .stable();
    scalar!(r, "to_jsonb(anyelement) -> jsonb", c, |value: &Value| to_jsonb((value, c.types[0]), &c.context.style))
        .stable();
    let of_array = "array_to_json(anyarray) -> json; array_to_json(anyarray, bool) -> json";
    scalar!(r, of_array, c, |array: &Array, pretty: Option<bool>| encoded(c, |out| out
        .array(array, separator(pretty))))
    .stable();
    let of_row = "row_to_json(record) -> json; row_to_json(record, bool) -> json";
    scalar!(r, of_row, c, |row: &Record, pretty: Option<bool>| encoded(c, |out| out.record(row, separator(pretty))))
        .stable();

    let of_list = "json_build_array(any...) -> json; jsonb_build_array(any...) -> jsonb; \
        json_build_array() -> json; jsonb_build_array() -> jsonb";
    scalar!(r, of_list, c, || array_of_arguments(c, 0, PLAIN)).lax().stable();
    let of_list = "json_build_object(any...) -> json; jsonb_build_object(any...) -> jsonb; \
        json_build_object() -> json; jsonb_build_object() -> jsonb";
    scalar!(r, of_list, c, || object_of_arguments(c, 0, PLAIN)).lax().stable();
    let of_texts = "json_object(text[]) -> json; jsonb_object(text[]) -> jsonb; \
        json_object(text[], text[]) -> json; jsonb_object(text[], text[]) -> jsonb";
    scalar!(r, of_texts, c, |keys: &Array, values: Option<&Array>| object_of_texts(c, keys, values));
    declare_aggregates(r);
}

fn declare_aggregates(r: &mut Registry) {
    macro_rules! aggregate {
        ($signatures:literal, $build:ident, $rules:expr) => {
            scalar!(r, $signatures, c, |rows: &Array| $build(c, rows, $rules)).collects().stable()
        };
    }
    aggregate!("json_agg(anyelement) -> json; jsonb_agg(anyelement) -> jsonb", array_of_rows, PLAIN);
    aggregate!("json_agg_strict(anyelement) -> json; jsonb_agg_strict(anyelement) -> jsonb", array_of_rows, STRICT);
    aggregate!("json_object_agg(any, any) -> json; jsonb_object_agg(any, any) -> jsonb", object_of_rows, PLAIN);
    aggregate!(
        "json_object_agg_strict(any, any) -> json; jsonb_object_agg_strict(any, any) -> jsonb",
        object_of_rows,
        STRICT
    );
    aggregate!(
        "json_object_agg_unique(any, any) -> json; jsonb_object_agg_unique(any, any) -> jsonb",
        object_of_rows,
        UNIQUE
    );
    aggregate!(
        "json_object_agg_unique_strict(any, any) -> json; jsonb_object_agg_unique_strict(any, any) -> jsonb",
        object_of_rows,
        Rules { skips_nulls: true, ..UNIQUE }
    );
}

fn separator(pretty: Option<bool>) -> &'static str {
    if pretty == Some(true) { ",\n " } else { "," }
}

/// What `write` encodes, as the call's result type.
fn encoded(call: &Call<'_>, write: impl FnOnce(&mut Encoder<'_>) -> Result<()>) -> Result<Value> {
    let mut encoder = Encoder::new(&call.context.style);
    write(&mut encoder)?;
    encoder.finish(call.result)
}

/// The arguments of an aggregate in each of its rows.
pub(super) fn records(rows: &Array) -> impl Iterator<Item = &Record> {
    rows.values.iter().filter_map(|row| if let Value::Record(record) = row { Some(&**record) } else { None })
}

fn field(record: &Record, position: usize) -> Typed<'_> {
    (&record.fields[position].value, record.fields[position].ty)
}

pub(super) fn array_of_arguments(call: &Call<'_>, first: usize, rules: Rules) -> Result<Value> {
    array(call, call.args.iter().zip(call.types.iter().copied()).skip(first), rules, false)
}

pub(super) fn array_of_rows(call: &Call<'_>, rows: &Array, rules: Rules) -> Result<Value> {
    array(call, records(rows).map(|row| field(row, 0)), rules, true)
}

fn array<'a>(call: &Call<'_>, items: impl Iterator<Item = Typed<'a>>, rules: Rules, wraps: bool) -> Result<Value> {
    encoded(call, |out| {
        out.push("[");
        for (position, item) in items.filter(|(value, _)| !(rules.skips_nulls && value.is_null())).enumerate() {
            if position > 0 {
                out.push(if wraps && matches!(item.0, Value::Array(_) | Value::Record(_)) { ", \n " } else { ", " });
            }
            out.value(item)?;
        }
        out.push("]");
        Ok(())
    })
}

pub(super) fn object_of_arguments(call: &Call<'_>, first: usize, rules: Rules) -> Result<Value> {
    let (args, types) = (&call.args[first..], &call.types[first..]);
    if args.len() % 2 == 1 {
        return Err(invalid_parameter("argument list must have even number of elements")
            .hint("The arguments are keys and values in turn."));
    }
    if let Some(pair) = args.iter().step_by(2).position(Value::is_null).filter(|_| call.result == Type::Jsonb) {
        return Err(invalid_parameter(format!("argument {}: key must not be null", 2 * pair + 1)));
    }
    object(call, (0..args.len()).step_by(2).map(|at| [at, at + 1].map(|at| (&args[at], types[at]))), rules, "")
}

pub(super) fn object_of_rows(call: &Call<'_>, rows: &Array, rules: Rules) -> Result<Value> {
    if call.result == Type::Jsonb && records(rows).any(|row| field(row, 0).0.is_null()) {
        return Err(invalid_parameter("field name must not be null"));
    }
    object(call, records(rows).map(|row| [field(row, 0), field(row, 1)]), rules, " ")
}

fn object_of_texts(call: &Call<'_>, keys: &Array, values: Option<&Array>) -> Result<Value> {
    let misshapen = |message| Err(Error::new(SqlState::ArraySubscriptError, message));
    let pairs: Vec<[&Value; 2]> = match (&keys.dims[..], values) {
        ([] | [_], Some(values)) if values.dims.len() == keys.dims.len() => {
            if values.values.len() != keys.values.len() {
                return misshapen("mismatched array dimensions");
            }
            keys.values.iter().zip(&values.values).map(Into::into).collect()
        }
        ([only], None) if only.length % 2 == 1 => return misshapen("array must have even number of elements"),
        ([_, inner], None) if inner.length != 2 => return misshapen("array must have two columns"),
        ([] | [_] | [_, _], None) => keys.values.as_chunks::<2>().0.iter().map(|pair| pair.each_ref()).collect(),
        _ => return misshapen("wrong number of array subscripts"),
    };
    object(call, pairs.into_iter().map(|pair| pair.map(|text| (text, Type::Text))), PLAIN, "")
}

fn object<'a>(
    call: &Call<'_>,
    members: impl Iterator<Item = [Typed<'a>; 2]>,
    rules: Rules,
    padding: &str,
) -> Result<Value> {
    encoded(call, |out| {
        let (mut seen, mut before) = (HashSet::new(), "");
        out.push("{");
        out.push(padding);
        for [key, value] in members {
            if key.0.is_null() {
                return Err(Error::new(SqlState::NullValueNotAllowed, "null value not allowed for object key"));
            }
            // A key whose value is left out still counts as a repeat.
            let name = if rules.skips_nulls && value.0.is_null() {
                Encoder::new(&call.context.style).key(key)?
            } else {
                out.push(std::mem::replace(&mut before, ", "));
                let name = out.key(key)?;
                out.push(" : ");
                out.value(value)?;
                name
            };
            if rules.has_unique_keys
                && let Some(name) = seen.replace(name)
            {
                let message = format!("duplicate JSON object key value: \"{name}\"");
                return Err(Error::new(SqlState::DuplicateJsonObjectKeyValue, message));
            }
        }
        out.push(padding);
        out.push("}");
        Ok(())
    })
}

//! Builds text from values of any type: `concat`, `format` and the quoting functions.

use std::iter::Peekable;
use std::str::Chars;

use fulmar_types::{Error, Result, SqlState, Type, Value, parse_text};

use super::Call;
use crate::errors::{append, check_length, invalid_parameter, out_of_range};
use crate::quote_ident;
use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    r.add("concat(any...) -> text", |c| joined(c, 0, "").map(Value::Text)).lax().stable();
    scalar!(r, "concat_ws(text, any...) -> text", c, |separator: Option<&str>| separator.map(|s| joined(c, 1, s)))
        .lax()
        .stable();
    scalar!(r, "format(text) -> text; format(text, any...) -> text", c, |template: Option<&str>| {
        template.map(|template| format(template, c))
    })
    .lax()
    .stable();
    scalar!(r, "quote_ident(text) -> text", |name: &str| quote_ident(name)).total();
    r.add("quote_literal(any) -> text", quote_cast).stable();
    r.add("quote_nullable(any) -> text", quote_cast).lax().stable();
}

fn joined(call: &Call<'_>, first: usize, separator: &str) -> Result<String> {
    let mut result = String::new();
    for (position, part) in (first..call.args.len()).filter_map(|position| call.printed(position)).enumerate() {
        append(&mut result, if position > 0 { separator } else { "" })?;
        append(&mut result, &part)?;
    }
    Ok(result)
}

fn quote_nullable(text: Option<&str>) -> String {
    let Some(text) = text else { return "NULL".to_owned() };
    format!("{}'{}'", if text.contains('\\') { "E" } else { "" }, text.replace('\\', "\\\\").replace('\'', "''"))
}

fn quote_cast(call: &Call<'_>) -> Result<Value> {
    let text = crate::cast_value(call.args[0].clone(), call.types[0], Type::Text, true, &call.context.style)?;
    let quoted = quote_nullable(if let Value::Text(text) = &text { Some(text) } else { None });
    check_length(quoted.len()).map(|_| Value::Text(quoted))
}

/// Expands each `%[position$][-][width | *[position$]]type`.
fn format(template: &str, call: &Call<'_>) -> Result<String> {
    const HINT: &str = "For a single \"%\" use \"%%\".";
    let mut result = String::new();
    let mut next_arg = 1;
    let mut take_arg = |position: Option<usize>| {
        let position = position.unwrap_or(next_arg);
        next_arg = position + 1;
        match position {
            0 => Err(invalid_parameter("format specifies argument 0, but arguments are numbered from 1")),
            _ if position >= call.args.len() => Err(invalid_parameter("too few arguments for format()")),
            _ => Ok(call.printed(position)),
        }
    };
    let mut chars = template.chars().peekable();
    while let Some(c) = chars.next() {
        if c != '%' || chars.next_if_eq(&'%').is_some() {
            result.push(c);
            continue;
        }
        let leading = number(&mut chars)?;
        let position = leading.filter(|_| chars.next_if_eq(&'$').is_some());
        let mut width = leading.unwrap_or(0) as i64;
        let mut left_aligned = false;
        if leading == position {
            while chars.next_if_eq(&'-').is_some() {
                left_aligned = true;
            }
            width = if chars.next_if_eq(&'*').is_some() {
                let source = number(&mut chars)?;
                if source.is_some() && chars.next() != Some('$') {
                    return Err(invalid_parameter("width argument position must be ended by \"$\""));
                }
                let width = take_arg(source)?.map(|text| parse_text(&text, Type::Int4, &call.context.style));
                width.transpose()?.and_then(|width| width.physical_int()).unwrap_or(0)
            } else {
                number(&mut chars)?.unwrap_or(0) as i64
            };
        }
        let text = match chars.next() {
            Some('s') => take_arg(position)?.unwrap_or_default(),
            Some('L') => quote_nullable(take_arg(position)?.as_deref()),
            Some('I') => quote_ident(&take_arg(position)?.ok_or_else(|| {
                Error::new(SqlState::NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
            })?),
            Some(other) => {
                return Err(invalid_parameter(format!("unrecognized format() type specifier \"{other}\"")).hint(HINT));
            }
            None => return Err(invalid_parameter("unterminated format() type specifier").hint(HINT)),
        };
        let missing = (width.unsigned_abs() as usize).saturating_sub(text.chars().count());
        check_length(result.len() + text.len() + missing)?;
        let padding = " ".repeat(missing);
        result.extend(if left_aligned || width < 0 { [text, padding] } else { [padding, text] });
    }
    Ok(result)
}

fn number(chars: &mut Peekable<Chars<'_>>) -> Result<Option<usize>> {
    let digits: String = std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)).collect();
    if digits.is_empty() {
        return Ok(None);
    }
    digits.parse::<i32>().map(|n| Some(n as usize)).map_err(|_| out_of_range("number is out of range"))
}

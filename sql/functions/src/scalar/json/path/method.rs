//! A path's item methods, but for those of dates and times.

use fulmar_types::json::path::Method;
use fulmar_types::json::{Json, Node};
use fulmar_types::{Jsonb, Numeric, Result, SqlState, Type, Value, apply_modifier, parse_bool, parse_text};

use super::item::{Fault, Item, Outcome, fault};
use super::walk::Run;
use crate::cast_value;
use crate::errors::invalid_parameter;

fn unfit(method: Method, needed: &str) -> Fault {
    let message = format!("jsonpath item method .{}() can only be applied to {needed}", method.name());
    fault(SqlState::NonNumericSqlJsonItem, message)
}

fn invalid(method: Method, item: &Item<'_>, ty: Type) -> Fault {
    let (text, name) = (item.node().and_then(Node::unquoted).unwrap_or_default(), method.name());
    let message = format!("argument \"{text}\" of jsonpath item method .{name}() is invalid for type {}", ty.base());
    fault(SqlState::NonNumericSqlJsonItem, message)
}

impl<'a> Run<'a> {
    pub(super) fn method(&self, method: Method, arguments: &[i64], item: &Item<'a>) -> Outcome<Item<'a>> {
        let number = || item.as_number().ok_or_else(|| unfit(method, "a numeric value"));
        let number = match method {
            Method::Type => {
                let name = if let Item::Moment(moment) = item { Some(moment.type_name()) } else { None };
                return Ok(Item::string(&name.or(item.kind().map(|kind| kind.name().into())).unwrap_or_default())?);
            }
            Method::Size => (item.node().and_then(Node::as_array).map_or(1, |items| items.len()) as i64).into(),
            Method::Abs => number()?.abs(),
            Method::Floor => number()?.floor()?,
            Method::Ceiling => number()?.ceil()?,
            Method::Double => self.converted(method, item, Type::Float8)?,
            Method::Bigint => self.converted(method, item, Type::Int8)?,
            Method::Integer => self.converted(method, item, Type::Int4)?,
            Method::Number | Method::Decimal => self.converted(method, item, decimal_type(arguments)?)?,
            Method::Boolean => return boolean(item).map(|truth| Item::truth(Some(truth))),
            Method::String => return Ok(Item::string(&string(item)?)?),
            _ => return self.moment_method(method, arguments.first().copied(), item),
        };
        Ok(Item::number(&number)?)
    }

    fn converted(&self, method: Method, item: &Item<'_>, ty: Type) -> Outcome<Numeric> {
        let style = &self.context.style;
        let value = match item.open() {
            Some(Json::String(text)) => parse_text(text, ty, style),
            // Only checked, so that no digit is lost.
            Some(Json::Number(number)) if ty == Type::Float8 => {
                parse_text(&number.to_string(), ty, style).map(|_| Value::Numeric(number))
            }
            Some(Json::Number(number)) if ty.is_integer() => {
                cast_value(Value::Numeric(number), Type::Numeric(None), ty, true, style)
            }
            Some(Json::Number(number)) => apply_modifier(Value::Numeric(number), ty, true),
            _ => return Err(unfit(method, "a string or numeric value")),
        };
        let number = match value {
            Ok(Value::Int(integer)) => integer.into(),
            Ok(Value::Float(float)) => Numeric::from_f64(float),
            Ok(Value::Numeric(number)) => number,
            _ => return Err(invalid(method, item, ty)),
        };
        if !number.is_finite() {
            let message = format!("NaN or Infinity is not allowed for jsonpath item method .{}()", method.name());
            return Err(fault(SqlState::NonNumericSqlJsonItem, message));
        }
        Ok(number)
    }

    /// The `id` of a member tells its object from others: it is where the object lies in the document.
    pub(super) fn key_values(&self, item: &Item<'a>) -> Outcome<Vec<Item<'a>>> {
        let Some((object, members)) = item.node().and_then(|node| Some((node, node.as_object()?))) else {
            let message = "jsonpath item method .keyvalue() can only be applied to an object";
            return Err(fault(SqlState::SqlJsonObjectNotFound, message));
        };
        let id = Numeric::from(object.offset_in(self.root).map_or(-1, |offset| offset as i64));
        let pair = |(key, value)| {
            Jsonb::build(|out| {
                out.begin_object()?;
                out.key("id");
                out.number(&id)?;
                out.key("key");
                out.string(key)?;
                out.member("value", value)?;
                out.end()
            })
        };
        Ok(members.iter().map(|member| pair(member).map(Item::Owned)).collect::<Result<_>>()?)
    }
}

fn decimal_type(arguments: &[i64]) -> Result<Type> {
    let Some(&precision) = arguments.first() else { return Ok(Type::Numeric(None)) };
    match (precision, arguments.get(1).copied().unwrap_or(0)) {
        (1..=1000, scale @ -1000..=1000) => Ok(Type::Numeric(Some((precision as u16, scale as i16)))),
        (1..=1000, scale) => Err(invalid_parameter(format!("NUMERIC scale {scale} must be between -1000 and 1000"))),
        _ => Err(invalid_parameter(format!("NUMERIC precision {precision} must be between 1 and 1000"))),
    }
}

fn boolean(item: &Item<'_>) -> Outcome<bool> {
    let truth = match item.open() {
        Some(Json::Bool(truth)) => Some(truth),
        Some(Json::String(text)) => parse_bool(text).filter(|_| text == text.trim()),
        Some(Json::Number(number)) => number.to_string().parse::<i32>().ok().map(|integer| integer != 0),
        _ => return Err(unfit(Method::Boolean, "a boolean, string, or numeric value")),
    };
    truth.ok_or_else(|| invalid(Method::Boolean, item, Type::Bool))
}

fn string(item: &Item<'_>) -> Outcome<String> {
    let text = match item {
        Item::Moment(moment) => Some(moment.to_text()),
        _ => item.node().filter(|node| node.kind().is_scalar()).and_then(Node::unquoted),
    };
    text.ok_or_else(|| unfit(Method::String, "a boolean, string, numeric, or datetime value"))
}

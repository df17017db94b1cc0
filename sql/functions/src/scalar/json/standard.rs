//! The functions that the SQL standard's JSON syntax is parsed into. Its clauses arrive as constant arguments.

use fulmar_types::json::{Kind, Node, Raw, check_json, has_unique_keys};
use fulmar_types::{Array, Error, Jsonb, Result, SqlState, Type, Value, check_text, parse_text, to_text};

use super::Part;
use super::build::{Rules, array_of_arguments, array_of_rows, object_of_arguments, object_of_rows, records};
use super::decode::decode;
use super::encode::Encoder;
use super::path::{Fault, Item, Run, cached, wrapped};
use crate::registry::Registry;
use crate::scalar::{Call, next_arg};
use crate::{Context, cast_value};

pub(super) fn declare(r: &mut Registry) {
    let test = "sql_is_json(T, text, bool) -> bool for T in text json jsonb bytea";
    scalar!(r, test, c, |json: &Value, kind: &str, unique: bool| is_json(&text_of(c, json)?, kind, unique));
    scalar!(r, "json(T, bool) -> json for T in text json jsonb bytea", c, |json: &Value, unique: bool| {
        let text = text_of(c, json)?;
        match if unique { has_unique_keys(&text)? } else { check_json(&text).map(|()| true)? } {
            true => Ok(text),
            false => Err(Error::new(SqlState::DuplicateJsonObjectKeyValue, "duplicate JSON object key value")),
        }
    });
    scalar!(r, "json_scalar(any) -> json", c, |value: &Value| {
        let mut encoder = Encoder::new(&c.context.style);
        encoder.value((value, c.types[0])).map(|()| encoder.into_text())
    })
    .stable();
    scalar!(r, "json_serialize(T) -> text for T in text json jsonb bytea", c, |json: &Value| {
        let text = text_of(c, json)?;
        check_json(&text).map(|()| text)
    });

    // The first argument says that RETURNING was left out, and is for the binder.
    scalar!(r, "json_array(bool, bool) -> json", _call, || "[]").total();
    // Only a query gives this one no values, and then it is null, as an aggregate is.
    scalar!(r, "json_array(bool, bool, any...) -> json", c, || {
        (c.args.len() > 2).then(|| array_of_arguments(c, 2, rules(&c.args[1..2])))
    })
    .lax()
    .stable();
    let object = "json_object(bool, bool, bool) -> json; json_object(bool, bool, bool, any...) -> json";
    scalar!(r, object, c, || object_of_arguments(c, 3, rules(&c.args[1..3]))).lax().stable();
    // The overloads of text take literals, which would fit the other two equally.
    let array = "json_arrayagg(T, bool) -> json; json_arrayagg(jsonb, bool) -> jsonb for T in any text";
    scalar!(r, array, c, |rows: &Array| array_of_rows(c, rows, rules_in(rows, 1))).collects().stable();
    let object = "json_objectagg(any, T, bool, bool) -> json; json_objectagg(any, jsonb, bool, bool) -> jsonb \
        for T in any text";
    scalar!(r, object, c, |rows: &Array| object_of_rows(c, rows, rules_in(rows, 2))).collects().stable();

    // The document, the path, the clauses as words, the two defaults, and then names and values for PASSING.
    // The binder gives the call the type of its defaults.
    let query = "json_value json_query json_exists(jsonb, jsonpath, text, any, any) -> text; \
        json_value json_query json_exists(jsonb, jsonpath, text, any, any, any...) -> text";
    scalar!(r, query, c, |json: Option<&Jsonb>, path: Option<&str>, clauses: Option<&str>| {
        let (Some(json), Some(path)) = (json, path) else { return Ok(Value::Null) };
        if c.types[3].base() != c.types[4].base() {
            return Err(Error::new(SqlState::DatatypeMismatch, "the defaults on empty and on error differ in type"));
        }
        let column =
            Column { path, clauses: clauses.unwrap_or_default(), ty: c.types[3], defaults: [&c.args[3], &c.args[4]] };
        column.evaluate(json.root(), &passing(c, 5)?, c.context)
    })
    .lax();
}

fn text_of(call: &Call<'_>, json: &Value) -> Result<String> {
    match json {
        Value::Bytes(bytes) => check_text(bytes).map(String::from),
        _ => Ok(to_text(json, call.types[0], &call.context.style)),
    }
}

fn is_json(text: &str, kind: &str, unique: bool) -> Result<bool> {
    let is_valid = match if unique { has_unique_keys(text) } else { check_json(text).map(|()| true) } {
        Err(error) if error.state() == SqlState::StatementTooComplex => return Err(error),
        outcome => outcome.unwrap_or(false),
    };
    let found = Raw::new(text).kind();
    Ok(is_valid && (kind == "value" || kind == found.name() || (kind == "scalar" && found.is_scalar())))
}

fn rules<'a>(flags: impl IntoIterator<Item = &'a Value>) -> Rules {
    let mut flags = flags.into_iter().map(|flag| *flag == Value::Bool(true));
    Rules { skips_nulls: flags.next().unwrap_or(false), has_unique_keys: flags.next().unwrap_or(false) }
}

fn rules_in(rows: &Array, first: usize) -> Rules {
    rules(records(rows).take(1).flat_map(|row| &row.fields[first..]).map(|field| &field.value))
}

pub(super) type Variables<'a> = [(&'a str, Item<'a>)];

/// The names and values among a call's arguments from `first` on.
pub(super) fn passing<'a>(call: &Call<'a>, first: usize) -> Result<Vec<(&'a str, Item<'a>)>> {
    let (args, types) = (call.args.get(first..).unwrap_or_default(), call.types.get(first..).unwrap_or_default());
    let variable = |(pair, types): (&'a [Value], &[Type])| {
        Ok((next_arg(&mut pair.iter())?, Item::of_value(&pair[1], types[1], &call.context.style)?))
    };
    args.chunks_exact(2).zip(types.chunks_exact(2)).map(variable).collect()
}

/// Hands `then` the path, ready to run.
pub(super) fn with_run<T>(
    path: &str,
    root: Node<'_>,
    variables: &Variables<'_>,
    context: &Context,
    then: impl FnOnce(&Run<'_>) -> Result<T>,
) -> Result<T> {
    let path = cached(path)?;
    let lookup = |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, item)| item.clone());
    then(&Run { path: &path, root, variables: &lookup, uses_zone: true, context, copied_bytes: 0.into() })
}

/// One JSON_VALUE, JSON_QUERY or JSON_EXISTS, on its own or as a column of JSON_TABLE.
pub(super) struct Column<'a> {
    pub path: &'a str,
    /// `value`, `query` or `exists`; then any of `wrap`, `wrap_several`, `omit_quotes`, `error_on_empty` and
    /// `error_on_error`, with spaces between.
    pub clauses: &'a str,
    pub ty: Type,
    /// On empty, and on error.
    pub defaults: [&'a Value; 2],
}

impl Column<'_> {
    fn says(&self, word: &str) -> bool {
        self.clauses.split(' ').any(|clause| clause == word)
    }

    pub fn evaluate(&self, root: Node<'_>, variables: &Variables<'_>, context: &Context) -> Result<Value> {
        with_run(self.path, root, variables, context, |run| match self.answer(run) {
            Ok(Some(value)) => Ok(value),
            Ok(None) if self.says("error_on_empty") => {
                Err(Error::new(SqlState::NoSqlJsonItem, "no SQL/JSON item found for specified path"))
            }
            Ok(None) => Ok(self.defaults[0].clone()),
            Err(fault) => fault.or_else(!self.says("error_on_error"), self.defaults[1].clone()),
        })
    }

    /// `None` if the path yields nothing.
    fn answer(&self, run: &Run<'_>) -> Result<Option<Value>, Fault> {
        let style = &run.context.style;
        if self.says("exists") {
            let truth = Value::Bool(run.exists()?);
            let value = match self.ty {
                Type::Bool | Type::Int4 => cast_value(truth, Type::Bool, self.ty, false, style),
                _ => parse_text(if truth == Value::Bool(true) { "true" } else { "false" }, self.ty, style),
            };
            return value.map(Some).map_err(Fault::Data);
        }
        let mut items = Vec::new();
        run.collect(&mut items)?;
        let value = match &items[..] {
            [] => return Ok(None),
            [only] if self.says("value") => self.scalar(only, run.context),
            [only] if !self.says("wrap") => self.document(&only.to_jsonb()?, run.context),
            _ if self.says("wrap") || self.says("wrap_several") => self.document(&wrapped(&items)?, run.context),
            _ => Err(Error::new(SqlState::MoreThanOneSqlJsonItem, "JSON path expression must return a single item")),
        };
        value.map(Some).map_err(Fault::Data)
    }

    fn scalar(&self, item: &Item<'_>, context: &Context) -> Result<Value> {
        let text = match item {
            _ if item.kind() == Some(Kind::Null) => return Ok(Value::Null),
            _ if item.kind().is_some_and(|kind| !kind.is_scalar()) => {
                let message = "JSON path expression in JSON_VALUE must return single scalar item";
                return Err(Error::new(SqlState::SqlJsonScalarRequired, message));
            }
            _ if matches!(self.ty, Type::Json | Type::Jsonb) => item.to_jsonb()?.to_string(),
            Item::Moment(moment) => to_text(&moment.value().0, moment.value().1, &context.style),
            _ => {
                let text = item.node().and_then(Node::unquoted).unwrap_or_default();
                // As a boolean prints in SQL.
                if item.kind() == Some(Kind::Bool) { text[..1].into() } else { text }
            }
        };
        parse_text(&text, self.ty, &context.style)
    }

    fn document(&self, json: &Jsonb, context: &Context) -> Result<Value> {
        match json.root().as_str().filter(|_| self.says("omit_quotes")) {
            Some(text) => parse_text(text, self.ty, &context.style),
            None if self.ty == Type::Jsonb => Ok(Value::Jsonb(json.clone())),
            None if self.ty.element().is_none() => parse_text(&json.to_string(), self.ty, &context.style),
            None => decode(Part::Binary(json.root()), self.ty, &context.style),
        }
    }
}

//! The functions and operators of text search. `simple` is the only configuration.

mod cover;
mod headline;
mod query;
mod rank;
mod vector;

use fulmar_types::json::{Kind, Token};
use fulmar_types::text_search::{Operator, Query, SIMPLE_CONFIGURATION, TsVector, tokens};
use fulmar_types::{Error, Result, SqlState, Type, Value};

use super::json::Part;
use crate::errors::invalid_parameter;
use crate::registry::Registry;
use crate::scalar::{Call, IntoValue, next_arg};

pub(super) fn declare(r: &mut Registry) {
    // Each takes a configuration first, or else the session's, which is why it is then only stable.
    macro_rules! configured {
        ($name:literal, $rest:literal, $body:expr) => {
            scalar!(r, concat!($name, "(regconfig, ", $rest), c, || $body(&unconfigured(c)?));
            scalar!(r, concat!($name, "(", $rest), c, || $body(c)).stable();
        };
    }
    configured!("to_tsvector", "text) -> tsvector", |c| text(c).map(|text| TsVector::of_texts([text])));
    configured!("to_tsvector", "T) -> tsvector for T in json jsonb", of_json);
    configured!("json_to_tsvector", "json, jsonb) -> tsvector", of_json);
    configured!("jsonb_to_tsvector", "jsonb, jsonb) -> tsvector", of_json);
    configured!("to_tsquery", "text) -> tsquery", |c| Query::of_expression(text(c)?));
    configured!("plainto_tsquery", "text) -> tsquery", |c| Query::of_words(text(c)?, Operator::And));
    configured!("phraseto_tsquery", "text) -> tsquery", |c| Query::of_words(text(c)?, Operator::Phrase(1)));
    configured!("websearch_to_tsquery", "text) -> tsquery", |c| Query::of_search_box(text(c)?));
    configured!("ts_headline", "T, tsquery) -> T for T in text json jsonb", headline::of_call);
    configured!("ts_headline", "T, tsquery, text) -> T for T in text json jsonb", headline::of_call);
    scalar!(r, "get_current_ts_config() -> regconfig", _call, || SIMPLE_CONFIGURATION).stable();
    crate::table!(r, "ts_parse(text, text) -> tokid int4, token text", |parser: &str, text: &str| {
        if parser.strip_prefix("pg_catalog.").unwrap_or(parser) != "default" {
            return Err(Error::new(
                SqlState::UndefinedObject,
                format!("text search parser \"{parser}\" does not exist"),
            ));
        }
        Ok(tokens(text).map(|token| (token.kind as i64, token.text.to_owned())).collect::<Vec<_>>())
    });

    scalar!(r, "@@ @@@ ts_match_vq(tsvector, tsquery) -> bool", |v: &[u8], q: &[u8]| is_match(
        &TsVector::from_bytes(v)?,
        q
    ));
    scalar!(r, "@@ @@@ ts_match_qv(tsquery, tsvector) -> bool", |q: &[u8], v: &[u8]| is_match(
        &TsVector::from_bytes(v)?,
        q
    ));
    scalar!(r, "@@(text, tsquery) -> bool", |text: &str, q: &[u8]| is_match(&TsVector::of_texts([text]), q)).stable();
    scalar!(r, "@@(text, text) -> bool", |text: &str, words: &str| {
        Query::of_words(words, Operator::And)?.root().is_some_and(|root| root.matches(&TsVector::of_texts([text])))
    })
    .stable();

    query::declare(r);
    vector::declare(r);
    rank::declare(r);
}

/// The call without its first argument, a configuration.
fn unconfigured<'a>(call: &Call<'a>) -> Result<Call<'a>> {
    match next_arg(&mut call.args.iter())? {
        SIMPLE_CONFIGURATION => Ok(Call { args: &call.args[1..], types: &call.types[1..], ..*call }),
        oid => Err(Error::unsupported(format!("text search configuration {oid}"))),
    }
}

fn text<'a>(call: &Call<'a>) -> Result<&'a str> {
    next_arg(&mut call.args.iter())
}

fn is_match(vector: &TsVector<'_>, query: &[u8]) -> Result<bool> {
    Ok(Query::from_bytes(query)?.root().is_some_and(|root| root.matches(vector)))
}

/// Of the strings in a document, or of the kinds of things that a second argument lists.
fn of_json(call: &Call<'_>) -> Result<Value> {
    let args = &mut call.args.iter();
    let (json, filter): (Part<'_>, Option<Part<'_>>) = (next_arg(args)?, next_arg(args)?);
    let wanted = filter.map_or(Ok(vec![Some(Kind::String)]), wanted_kinds)?;
    let mut texts = Vec::new();
    let mut keep = |kind: Option<Kind>, text: &str| texts.extend(wanted.contains(&kind).then(|| text.to_owned()));
    match json {
        Part::Text(raw) => raw.visit_scalars(keep)?,
        Part::Binary(node) => node.tokens().for_each(|token| match &token {
            Token::Key(text) | Token::String(text) => keep(token.scalar_kind(), text),
            Token::Number(number) => keep(Some(Kind::Number), &number.to_string()),
            Token::Bool(truth) => keep(Some(Kind::Bool), &truth.to_string()),
            _ => {}
        }),
    }
    TsVector::of_texts(texts.iter().map(String::as_str)).into_value()
}

/// `None` stands for keys.
fn wanted_kinds(filter: Part<'_>) -> Result<Vec<Option<Kind>>> {
    const KINDS: [(&str, Option<Kind>); 4] =
        [("string", Some(Kind::String)), ("numeric", Some(Kind::Number)), ("boolean", Some(Kind::Bool)), ("key", None)];
    let flags = if filter.kind() == Kind::Array { filter.children()? } else { vec![("".into(), filter)] };
    let mut wanted = Vec::new();
    for (_, flag) in flags {
        let (name, before) = (flag.unquoted()?.unwrap_or_default().to_ascii_lowercase(), wanted.len());
        wanted.extend(KINDS.iter().filter(|(known, _)| name == *known || name == "all").map(|(_, kind)| *kind));
        if wanted.len() == before {
            return Err(invalid_parameter(format!("wrong flag in flag array: \"{name}\""))
                .hint("The flags are \"string\", \"numeric\", \"boolean\", \"key\" and \"all\"."));
        }
    }
    Ok(wanted)
}

impl IntoValue for TsVector<'_> {
    fn into_value(self) -> Result<Value> {
        self.to_bytes().map(Value::Bytes)
    }
}

impl IntoValue for Query<'_> {
    fn into_value(self) -> Result<Value> {
        self.to_bytes().map(Value::Bytes)
    }
}

fn text_array<'a>(texts: impl Iterator<Item = &'a str>) -> Value {
    Value::array(Type::Text, texts.map(|text| Value::Text(text.into())))
}

//! The functions that tools use beside the catalogs, and that read none of them.

use fulmar_functions::keywords::{KEYWORDS, MayName};
use fulmar_functions::{Registry, scalar, table};
use fulmar_state::Extension;
use fulmar_types::{Array, Error, Record, SqlState, Type, Value};

use crate::built_in::DEFAULT_PARSER;
use crate::information_schema::DataType;

/// By PostgreSQL's numbers.
const ENCODINGS: &str = "SQL_ASCII EUC_JP EUC_CN EUC_KR EUC_TW EUC_JIS_2004 UTF8 MULE_INTERNAL LATIN1 LATIN2 LATIN3 \
    LATIN4 LATIN5 LATIN6 LATIN7 LATIN8 LATIN9 LATIN10 WIN1256 WIN1258 WIN866 WIN874 KOI8R WIN1251 WIN1252 ISO_8859_5 \
    ISO_8859_6 ISO_8859_7 ISO_8859_8 WIN1250 WIN1253 WIN1254 WIN1255 WIN1257 KOI8U SJIS BIG5 GBK UHC GB18030 JOHAB \
    SHIFT_JIS_2004";

/// The kinds of token of the one text search parser, from 1.
#[rustfmt::skip]
const TOKENS: [(&str, &str); 23] = [
    ("asciiword", "Word, all ASCII"), ("word", "Word, all letters"), ("numword", "Word, letters and digits"),
    ("email", "Email address"), ("url", "URL"), ("host", "Host"), ("sfloat", "Scientific notation"),
    ("version", "Version number"), ("hword_numpart", "Hyphenated word part, letters and digits"),
    ("hword_part", "Hyphenated word part, all letters"), ("hword_asciipart", "Hyphenated word part, all ASCII"),
    ("blank", "Space symbols"), ("tag", "XML tag"), ("protocol", "Protocol head"),
    ("numhword", "Hyphenated word, letters and digits"), ("asciihword", "Hyphenated word, all ASCII"),
    ("hword", "Hyphenated word, all letters"), ("url_path", "URL path"), ("file", "File or path name"),
    ("float", "Decimal notation"), ("int", "Signed integer"), ("uint", "Unsigned integer"), ("entity", "XML entity"),
];

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "pg_encoding_to_char(int4) -> name", |number: i64| {
        usize::try_from(number).ok().and_then(|number| ENCODINGS.split(' ').nth(number)).unwrap_or_default()
    });
    scalar!(r, "pg_char_to_encoding(name) -> int4", |name: &str| {
        let plain = |name: &str| name.replace(['-', '_'], "").to_ascii_uppercase();
        ENCODINGS.split(' ').position(|known| plain(known) == plain(name)).map_or(-1, |number| number as i64)
    });
    let keywords = "pg_get_keywords() -> word text, catcode char, barelabel bool, catdesc text, baredesc text";
    table!(r, keywords, || Ok(KEYWORDS.iter().map(|(word, keyword)| {
        let (letter, category) = match keyword.may_name {
            MayName::Anything => (b'U', "unreserved"),
            MayName::Column => (b'C', "unreserved (cannot be function or type name)"),
            MayName::FunctionOrType => (b'T', "reserved (can be function or type name)"),
            MayName::Nothing => (b'R', "reserved"),
        };
        let as_label = if keyword.needs_as { "requires AS" } else { "can be bare label" };
        (*word, i64::from(letter), !keyword.needs_as, category, as_label)
    })));
    table!(r, "pg_options_to_table(text[]) -> option_name text, option_value text", |options: &Array| {
        let split = |option: &Value| {
            let Value::Text(option) = option else { return None };
            Some(
                option
                    .split_once('=')
                    .map_or((option.clone(), None), |(name, value)| (name.into(), Some(value.to_owned()))),
            )
        };
        Ok(options.values.iter().filter_map(split).collect::<Vec<_>>())
    });
    let available = "pg_available_extensions() -> name name, default_version text, comment text";
    table!(r, available, || Ok(Extension::AVAILABLE));
    let tokens = "ts_token_type(T) -> tokid int4, alias text, description text for T in oid text";
    table!(r, tokens, |parser: &Value| match parser {
        Value::Int(oid) if *oid == i64::from(DEFAULT_PARSER) => Ok(token_types()),
        Value::Text(name) if ["default", "pg_catalog.default"].contains(&name.as_str()) => Ok(token_types()),
        _ => Err(Error::new(SqlState::UndefinedObject, "text search parser does not exist")),
    });
    declare_information_schema(r);
}

fn token_types() -> impl Iterator<Item = (i64, &'static str, &'static str)> {
    (1..).zip(TOKENS).map(|(number, (alias, description))| (number, alias, description))
}

/// Their prefix is what puts them in that schema.
fn declare_information_schema(r: &mut Registry) {
    table!(r, "_pg_expandarray(anyarray) -> x anyelement, n int4", |array: &Array| Ok(array
        .values
        .clone()
        .into_iter()
        .zip(1i64..)));
    macro_rules! of_type {
        ($($signature:literal: $property:ident,)*) => {$(
            scalar!(r, $signature, |oid: u32, modifier: i64| {
                Type::from_oid(oid).and_then(|ty| DataType(ty.with_modifier(modifier as i32)).$property())
            });
        )*};
    }
    of_type! {
        "_pg_char_max_length(oid, int4) -> int4": character_length,
        "_pg_char_octet_length(oid, int4) -> int4": octet_length,
        "_pg_numeric_precision(oid, int4) -> int4": precision,
        "_pg_numeric_precision_radix(oid, int4) -> int4": radix,
        "_pg_numeric_scale(oid, int4) -> int4": scale,
        "_pg_datetime_precision(oid, int4) -> int4": datetime_precision,
        "_pg_interval_type(oid, int4) -> text": interval_type,
    }
    // These take a row of `pg_attribute` and one of `pg_type`, which matters only for a domain.
    scalar!(r, "_pg_truetypid(record, record) -> oid", |attribute: &Record| field(attribute, "atttypid", Type::Oid));
    scalar!(r, "_pg_truetypmod(record, record) -> int4", |attribute: &Record| field(
        attribute,
        "atttypmod",
        Type::Int4
    ));
}

fn field(record: &Record, name: &str, ty: Type) -> Option<Value> {
    record.fields.iter().find(|field| *field.name == *name && field.ty == ty).map(|field| field.value.clone())
}

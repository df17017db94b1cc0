//! Changes vectors and takes them apart.

use fulmar_types::text_search::{Entry, Position, TsVector};
use fulmar_types::{Array, Error, Result, SqlState, Type, Value};
use hashbrown::HashSet;

use super::text_array;
use crate::errors::invalid_parameter;
use crate::registry::Registry;
use crate::scalar::json::texts;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "length(tsvector) -> int4", |vector: &[u8]| TsVector::from_bytes(vector)?.0.len());
    scalar!(r, "|| tsvector_concat(tsvector, tsvector) -> tsvector", |left: &[u8], right: &[u8]| {
        concat(TsVector::from_bytes(left)?, TsVector::from_bytes(right)?)
    });
    scalar!(r, "strip(tsvector) -> tsvector", |vector: &[u8]| {
        retained(vector, |entry| {
            entry.positions.clear();
            true
        })
    });
    let setweight = "setweight(tsvector, char) -> tsvector; setweight(tsvector, char, text[]) -> tsvector";
    scalar!(r, setweight, |vector: &[u8], letter: i64, only: Option<&Array>| {
        let (weight, only) = (weight_named(letter)?, only.map(lexeme_set));
        retained(vector, |entry| {
            if only.as_ref().is_none_or(|only| only.contains(&*entry.lexeme)) {
                entry.positions.iter_mut().for_each(|position| position.weight = weight);
            }
            true
        })
    });
    scalar!(r, "ts_delete(tsvector, text) -> tsvector", |vector: &[u8], lexeme: &str| {
        retained(vector, |entry| entry.lexeme != lexeme)
    });
    scalar!(r, "ts_delete(tsvector, text[]) -> tsvector", |vector: &[u8], lexemes: &Array| {
        let unwanted = lexeme_set(lexemes);
        retained(vector, |entry| !unwanted.contains(&*entry.lexeme))
    });
    scalar!(r, "ts_filter(tsvector, char[]) -> tsvector", |vector: &[u8], letters: &Array| {
        let weight = |letter: &Value| weight_named(letter.physical_int().ok_or_else(|| has_null("weight"))?);
        let weights = letters.values.iter().map(weight).collect::<Result<HashSet<_>>>()?;
        retained(vector, |entry| {
            entry.positions.retain(|position| weights.contains(&position.weight));
            !entry.positions.is_empty()
        })
    });
    scalar!(r, "tsvector_to_array(tsvector) -> text[]", |vector: &[u8]| {
        text_array(TsVector::from_bytes(vector)?.0.iter().map(|entry| &*entry.lexeme))
    });
    scalar!(r, "array_to_tsvector(text[]) -> tsvector", |lexemes: &Array| of_lexemes(&lexemes.values));
    crate::table!(r, "unnest(tsvector) -> lexeme text, positions int2[], weights text[]", |vector: &[u8]| {
        Ok(TsVector::from_bytes(vector)?.0.into_iter().map(entry_row).collect::<Vec<_>>())
    });
}

fn retained<'a>(vector: &'a [u8], keep: impl FnMut(&mut Entry<'a>) -> bool) -> Result<TsVector<'a>> {
    let mut vector = TsVector::from_bytes(vector)?;
    vector.0.retain_mut(keep);
    Ok(vector)
}

fn lexeme_set(lexemes: &Array) -> HashSet<&str> {
    texts(&lexemes.values).collect()
}

fn has_null(what: &str) -> Error {
    Error::new(SqlState::NullValueNotAllowed, format!("{what} array may not contain nulls"))
}

fn weight_named(letter: i64) -> Result<u8> {
    match (letter as u8).to_ascii_lowercase() {
        lower @ b'a'..=b'd' => Ok(b'd' - lower),
        _ => Err(invalid_parameter(format!("unrecognized weight: \"{}\"", char::from(letter as u8)))),
    }
}

/// The right one's positions go on from the left's.
fn concat<'a>(TsVector(mut left): TsVector<'a>, TsVector(mut right): TsVector<'a>) -> TsVector<'a> {
    let last = left.iter().flat_map(|entry| &entry.positions).map(|position| position.at).max().unwrap_or(0);
    for position in right.iter_mut().flat_map(|entry| &mut entry.positions) {
        *position = Position::new(usize::from(last + position.at), position.weight);
    }
    left.append(&mut right);
    TsVector::new(left)
}

fn of_lexemes(lexemes: &[Value]) -> Result<TsVector<'_>> {
    if lexemes.iter().any(Value::is_null) {
        return Err(has_null("lexeme"));
    }
    if texts(lexemes).any(str::is_empty) {
        return Err(Error::new(SqlState::ZeroLengthCharacterString, "lexeme array may not contain empty strings"));
    }
    Ok(TsVector::new(
        texts(lexemes).map(|lexeme| Entry { lexeme: lexeme.into(), positions: Default::default() }).collect(),
    ))
}

fn entry_row(Entry { lexeme, positions }: Entry<'_>) -> (String, Option<Value>, Option<Value>) {
    let list = |ty, value: fn(&Position) -> Value| {
        (!positions.is_empty()).then(|| Value::array(ty, positions.iter().map(value)))
    };
    let places = list(Type::Int2, |position| Value::Int(position.at.into()));
    (lexeme.into_owned(), places, list(Type::Text, |position| Value::Text(position.weight_letter().into())))
}

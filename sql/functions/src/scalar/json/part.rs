//! A part of a `json` or a `jsonb` value.

use std::borrow::Cow;

use fulmar_types::json::{Kind, Layout, Node, Raw};
use fulmar_types::{Result, Value};

use crate::scalar::{FromValue, IntoValue};

#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    Text(Raw<'a>),
    Binary(Node<'a>),
}

/// An array index as a path spells it.
pub(super) fn parse_index(text: &str) -> Option<i64> {
    text.trim_ascii_start().parse::<i32>().ok().map(i64::from)
}

impl<'a> Part<'a> {
    pub fn kind(self) -> Kind {
        match self {
            Self::Text(raw) => raw.kind(),
            Self::Binary(node) => node.kind(),
        }
    }

    pub fn type_name(self) -> &'static str {
        if matches!(self, Self::Text(_)) { "json" } else { "jsonb" }
    }

    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Text(raw) => raw.text().into(),
            Self::Binary(node) => node.to_text(Layout::Spaced).into(),
        }
    }

    /// As `->>` gives it.
    pub fn unquoted(self) -> Result<Option<String>> {
        match self {
            Self::Text(raw) => Ok(raw.unquoted()?.map(Cow::into_owned)),
            Self::Binary(node) => Ok(node.unquoted()),
        }
    }

    /// The members of an object, or the elements of an array under empty keys.
    pub fn children(self) -> Result<Vec<(Cow<'a, str>, Self)>> {
        Ok(match self {
            Self::Text(raw) => raw.children()?.into_iter().map(|(key, value)| (key, Self::Text(value))).collect(),
            Self::Binary(node) => {
                let members = node.as_object().into_iter().flat_map(|members| members.iter());
                let elements = node.as_array().into_iter().flat_map(|items| items.iter().map(|item| ("", item)));
                members.chain(elements).map(|(key, value)| (key.into(), Self::Binary(value))).collect()
            }
        })
    }

    /// By a key or an index, as `->` takes them.
    pub fn child(self, selector: &Value) -> Result<Option<Self>> {
        Ok(match (self, selector) {
            (Self::Text(raw), Value::Text(key)) => raw.field(key)?.map(Self::Text),
            (Self::Text(raw), &Value::Int(index)) => raw.element(index)?.map(Self::Text),
            (Self::Binary(node), Value::Text(key)) => node.field(key).map(Self::Binary),
            // PostgreSQL holds a scalar as an array of one, and this operator shows it.
            (Self::Binary(node), Value::Int(0 | -1)) if node.kind().is_scalar() => Some(self),
            (Self::Binary(node), &Value::Int(index)) => node.element(index).map(Self::Binary),
            _ => None,
        })
    }

    /// By texts that are keys or indexes, whichever fits.
    pub fn descendant(mut self, path: &[Value]) -> Result<Option<Self>> {
        for step in path {
            let child = match (self.kind(), step) {
                (Kind::Array, Value::Text(text)) => self.child(&parse_index(text).map_or(Value::Null, Value::Int))?,
                _ => self.child(step)?,
            };
            let Some(child) = child else { return Ok(None) };
            self = child;
        }
        Ok(Some(self))
    }

    /// What any of `->`, `->>`, `#>` and `#>>` selects.
    pub fn select(self, selector: &Value) -> Result<Option<Self>> {
        if let Value::Array(path) = selector { self.descendant(&path.values) } else { self.child(selector) }
    }
}

impl<'a> FromValue<'a> for Part<'a> {
    fn from_value(value: &'a Value) -> Option<Self> {
        match value {
            Value::Text(text) => Some(Self::Text(Raw::new(text))),
            Value::Jsonb(jsonb) => Some(Self::Binary(jsonb.root())),
            _ => None,
        }
    }
}

impl IntoValue for Part<'_> {
    fn into_value(self) -> Result<Value> {
        Ok(match self {
            Self::Text(raw) => Value::Text(raw.text().into()),
            Self::Binary(node) => Value::Jsonb(node.into()),
        })
    }
}

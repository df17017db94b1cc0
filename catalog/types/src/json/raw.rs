//! The parts of a `json` value, which keep their spacing, their order and repeated keys.

use std::borrow::Cow;

use super::reader::{Event, Reader, unescape};
use super::{Kind, write_string};
use crate::Result;

/// Valid JSON text with no space around it.
#[derive(Clone, Copy, Debug)]
pub struct Raw<'a>(&'a str);

impl<'a> Raw<'a> {
    pub fn new(json: &'a str) -> Self {
        Self(json.trim_ascii())
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn kind(self) -> Kind {
        match self.0.as_bytes().first() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Bool,
            Some(b'n') | None => Kind::Null,
            Some(_) => Kind::Number,
        }
    }

    /// As `->>` gives it: a string without its quotes, and nothing for JSON's null.
    pub fn unquoted(self) -> Result<Option<Cow<'a, str>>> {
        match self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(escaped) => unescape(escaped).map(Some),
            None => Ok((self.kind() != Kind::Null).then_some(self.0.into())),
        }
    }

    /// The members of an object, or the elements of an array under empty keys.
    pub fn children(self) -> Result<Vec<(Cow<'a, str>, Self)>> {
        let (mut reader, mut children) = (Reader::new(self.0), Vec::new());
        let (mut key, mut start) = ("", 0);
        while let Some(event) = reader.next()? {
            match (event, reader.depth()) {
                (Event::Key(escaped), 1) => key = escaped,
                (Event::Array | Event::Object, 2) => start = reader.start,
                (Event::End, 1) => children.push((unescape(key)?, Self(&self.0[start..reader.end]))),
                (Event::Array | Event::Object, _) => {}
                (_, 1) => children.push((unescape(key)?, Self(&self.0[reader.start..reader.end]))),
                _ => {}
            }
        }
        Ok(children)
    }

    /// The last value under `key`, if this is an object.
    pub fn field(self, key: &str) -> Result<Option<Self>> {
        if self.kind() != Kind::Object {
            return Ok(None);
        }
        Ok(self.children()?.into_iter().rfind(|(name, _)| name == key).map(|(_, value)| value))
    }

    /// If this is an array. A negative index counts from the end.
    pub fn element(self, index: i64) -> Result<Option<Self>> {
        if self.kind() != Kind::Array {
            return Ok(None);
        }
        let children = self.children()?;
        let index = if index < 0 { index + children.len() as i64 } else { index };
        Ok(usize::try_from(index).ok().and_then(|index| children.get(index)).map(|(_, value)| *value))
    }

    /// Written again with no spaces, leaving out each member or element for which `keep` says no, and with each
    /// string value passed through `change`. `keep` is given the value's kind and its container's.
    pub fn rewritten(
        self,
        keep: impl Fn(Kind, Kind) -> bool,
        mut change: impl FnMut(&str) -> Result<String>,
    ) -> Result<String> {
        let (mut reader, mut out) = (Reader::new(self.0), Vec::with_capacity(self.0.len()));
        let (mut open, mut key) = (Vec::new(), None);
        while let Some(event) = reader.next()? {
            let lexeme = &self.0[reader.start..reader.end];
            let kind = Raw(lexeme).kind();
            match event {
                Event::Key(escaped) => key = Some(escaped),
                Event::End => {
                    open.pop();
                    out.extend_from_slice(lexeme.as_bytes());
                }
                _ if kind.is_scalar() && open.last().is_some_and(|&outer| !keep(kind, outer)) => key = None,
                _ => {
                    if !matches!(out.last(), None | Some(b'[' | b'{')) {
                        out.push(b',');
                    }
                    if let Some(escaped) = key.take() {
                        write_string(&unescape(escaped)?, &mut out);
                        out.push(b':');
                    }
                    match event {
                        Event::String(escaped) => write_string(&change(&unescape(escaped)?)?, &mut out),
                        _ => out.extend_from_slice(lexeme.as_bytes()),
                    }
                    open.extend((!kind.is_scalar()).then_some(kind));
                }
            }
        }
        Ok(String::from_utf8(out).unwrap_or_default())
    }

    /// Calls `visit` with each key (as `None`) and scalar, in order, with strings unescaped.
    pub fn visit_scalars(self, mut visit: impl FnMut(Option<Kind>, &str)) -> Result<()> {
        let mut reader = Reader::new(self.0);
        while let Some(event) = reader.next()? {
            let lexeme = &self.0[reader.start..reader.end];
            match event {
                Event::Key(escaped) => visit(None, &unescape(escaped)?),
                Event::String(escaped) => visit(Some(Kind::String), &unescape(escaped)?),
                Event::Null | Event::Bool(_) | Event::Number(_) => visit(Some(Raw(lexeme).kind()), lexeme),
                Event::Array | Event::Object | Event::End => {}
            }
        }
        Ok(())
    }
}

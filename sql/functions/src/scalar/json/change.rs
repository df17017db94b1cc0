//! Makes changed copies of JSON values.

use fulmar_types::json::{Builder, Items, Json, Kind, MAX_BYTES, Members, Node, Token};
use fulmar_types::{Array, Error, Jsonb, Result, SqlState, Value, with_stack};
use hashbrown::HashSet;

use super::Part;
use super::part::parse_index;
use super::read::texts;
use crate::errors::invalid_parameter;
use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "|| jsonb_concat(jsonb, jsonb) -> jsonb", |a: &Jsonb, b: &Jsonb| concat([a.root(), b.root()]));
    scalar!(r, "- jsonb_delete(jsonb, text) -> jsonb", |json: &Jsonb, key: &str| without(json, |name| name == key));
    scalar!(r, "-(jsonb, text[]) -> jsonb", |json: &Jsonb, keys: &Array| {
        let keys: HashSet<_> = texts(flat(keys)?).collect();
        without(json, |name| keys.contains(name))
    });
    scalar!(r, "- jsonb_delete(jsonb, int4) -> jsonb", |json: &Jsonb, index: i64| match json.root().kind() {
        Kind::Array => edit(json, &[Value::Text(index.to_string())], Action::Delete, Node::NULL),
        Kind::Object => Err(invalid_parameter("cannot delete from object using integer index")),
        _ => Err(invalid_parameter("cannot delete from scalar")),
    });
    scalar!(r, "#- jsonb_delete_path(jsonb, text[]) -> jsonb", |json: &Jsonb, path: &Array| {
        edit(json, flat(path)?, Action::Delete, Node::NULL)
    });
    let set = "jsonb_set(jsonb_in jsonb, path text[], replacement jsonb, create_if_missing bool = true) -> jsonb";
    scalar!(r, set, |json: &Jsonb, path: &Array, new: &Jsonb, creates: bool| {
        edit(json, flat(path)?, Action::Set { creates }, new.root())
    });
    let set = "jsonb_set_lax(jsonb_in jsonb, path text[], replacement jsonb, create_if_missing bool = true, \
        null_value_treatment text = 'use_json_null') -> jsonb";
    scalar!(r, set, |json: Option<&Jsonb>,
                     path: Option<&Array>,
                     new: Option<&Jsonb>,
                     creates: Option<bool>,
                     if_null: Option<&str>| {
        json.zip(path).zip(creates).map(|((json, path), creates)| set_lax(json, flat(path)?, new, creates, if_null))
    })
    .lax();
    let insert = "jsonb_insert(jsonb_in jsonb, path text[], replacement jsonb, insert_after bool = false) -> jsonb";
    scalar!(r, insert, |json: &Jsonb, path: &Array, new: &Jsonb, after: bool| {
        edit(json, flat(path)?, Action::Insert { after }, new.root())
    });
    let strip = "json_strip_nulls(target json, strip_in_arrays bool = false) -> json; \
        jsonb_strip_nulls(target jsonb, strip_in_arrays bool = false) -> jsonb";
    scalar!(r, strip, |json: Part, in_arrays: bool| {
        json.rewritten(|kind, outer| kind != Kind::Null || (outer == Kind::Array && !in_arrays), |text| Ok(text.into()))
    });
}

impl Part<'_> {
    /// Without the scalars for which `keep` says no, given their kind and their container's, and with each string
    /// value passed through `change`.
    pub fn rewritten(
        self,
        keep: impl Fn(Kind, Kind) -> bool,
        change: impl Fn(&str) -> Result<String>,
    ) -> Result<Value> {
        let node = match self {
            Self::Text(raw) => return raw.rewritten(keep, change).map(Value::Text),
            Self::Binary(node) => node,
        };
        let (mut out, mut pending_key, mut depth) = (Builder::default(), None, 0);
        for token in node.tokens() {
            let outer = if pending_key.is_some() { Kind::Object } else { Kind::Array };
            let key = pending_key.take();
            if depth > 0 && token.scalar_kind().is_some_and(|kind| !keep(kind, outer)) {
                continue;
            }
            key.into_iter().for_each(|key| out.key(key));
            depth += i32::from(matches!(token, Token::Array(_) | Token::Object(_)))
                - i32::from(matches!(token, Token::End(_)));
            match token {
                Token::Key(key) => pending_key = Some(key),
                Token::Null => out.null(),
                Token::Bool(value) => out.bool(value),
                Token::Number(number) => out.number(&number)?,
                Token::String(text) => out.string(&change(text)?)?,
                Token::Array(_) => out.begin_array()?,
                Token::Object(_) => out.begin_object()?,
                Token::End(_) => out.end()?,
            }
        }
        Ok(Value::Jsonb(out.finish()))
    }
}

fn flat(array: &Array) -> Result<&[Value]> {
    if array.dims.len() > 1 {
        return Err(Error::new(SqlState::ArraySubscriptError, "wrong number of array subscripts"));
    }
    Ok(&array.values)
}

fn concat(sides: [Node<'_>; 2]) -> Result<Jsonb> {
    Jsonb::build(|out| {
        if let [Some(left), Some(right)] = sides.map(Node::as_object) {
            out.begin_object()?;
            left.iter().chain(right.iter()).try_for_each(|(key, value)| out.member(key, value))?;
        } else {
            out.begin_array()?;
            sides.into_iter().try_for_each(|side| match side.as_array() {
                Some(items) => items.iter().try_for_each(|item| out.node(item)),
                None => out.node(side),
            })?;
        }
        out.end()
    })
}

/// Without some keys of an object, or some strings of an array.
fn without(json: &Jsonb, is_unwanted: impl Fn(&str) -> bool) -> Result<Jsonb> {
    Jsonb::build(|out| {
        match json.root().open() {
            Json::Object(members) => {
                out.begin_object()?;
                members
                    .iter()
                    .filter(|(key, _)| !is_unwanted(key))
                    .try_for_each(|(key, value)| out.member(key, value))?;
            }
            Json::Array(items) => {
                out.begin_array()?;
                items
                    .iter()
                    .filter(|item| !item.as_str().is_some_and(&is_unwanted))
                    .try_for_each(|item| out.node(item))?;
            }
            _ => return Err(invalid_parameter("cannot delete from scalar")),
        }
        out.end()
    })
}

fn set_lax(json: &Jsonb, path: &[Value], new: Option<&Jsonb>, creates: bool, if_null: Option<&str>) -> Result<Jsonb> {
    match (new, if_null) {
        (Some(new), Some(_)) => edit(json, path, Action::Set { creates }, new.root()),
        (_, Some("use_json_null")) => edit(json, path, Action::Set { creates }, Node::NULL),
        (_, Some("delete_key")) => edit(json, path, Action::Delete, Node::NULL),
        (_, Some("return_target")) => Ok(json.clone()),
        (_, Some("raise_exception")) => Err(Error::new(SqlState::NullValueNotAllowed, "JSON value must not be null")),
        _ => Err(invalid_parameter(
            "null_value_treatment must be \"delete_key\", \"return_target\", \"use_json_null\", or \"raise_exception\"",
        )),
    }
}

/// `SET target[…] = new`, where each subscript is an integer or a text.
pub(crate) fn assign_path(target: Option<&Jsonb>, path: &[Value], new: Option<&Jsonb>) -> Result<Jsonb> {
    let as_text = |subscript: &Value| match subscript {
        Value::Null => Err(Error::new(SqlState::NullValueNotAllowed, "jsonb subscript in assignment must not be null")),
        Value::Int(index) => Ok(Value::Text(index.to_string())),
        key => Ok(key.clone()),
    };
    let empty = || if matches!(path.first(), Some(Value::Int(_))) { "[]" } else { "{}" }.parse();
    let (target, path) =
        (target.cloned().map_or_else(empty, Ok)?, path.iter().map(as_text).collect::<Result<Vec<_>>>()?);
    edit(&target, &path, Action::Assign, new.map_or(Node::NULL, Jsonb::root))
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Delete,
    Set {
        creates: bool,
    },
    Insert {
        after: bool,
    },
    /// Creates all that the path lacks, and pads arrays with nulls.
    Assign,
}

struct Edit<'a> {
    path: &'a [Value],
    action: Action,
    new: Node<'a>,
    out: Builder,
}

fn edit(json: &Jsonb, path: &[Value], action: Action, new: Node<'_>) -> Result<Jsonb> {
    let is_empty = match json.root().open() {
        Json::Array(items) => items.is_empty(),
        Json::Object(members) => members.is_empty(),
        _ if action == Action::Assign => false,
        _ if action == Action::Delete => return Err(invalid_parameter("cannot delete path in scalar")),
        _ => return Err(invalid_parameter("cannot set path in scalar")),
    };
    if path.is_empty() || (is_empty && matches!(action, Action::Delete | Action::Set { creates: false })) {
        return Ok(json.clone());
    }
    let mut edit = Edit { path, action, new, out: Builder::default() };
    edit.within(json.root(), 0)?;
    Ok(edit.out.finish())
}

fn existing_key() -> Error {
    invalid_parameter("cannot replace existing key")
}

impl<'a> Edit<'a> {
    fn step(&self, level: usize) -> Result<&'a str> {
        let path = self.path;
        texts(&path[level..=level]).next().ok_or_else(|| {
            Error::new(SqlState::NullValueNotAllowed, format!("path element at position {} is null", level + 1))
        })
    }

    fn is_last(&self, level: usize) -> bool {
        level + 1 == self.path.len()
    }

    /// Whether to add what the step at `level` names, if it is missing.
    fn adds(&self, level: usize) -> bool {
        match self.action {
            Action::Assign => true,
            Action::Delete | Action::Set { creates: false } => false,
            Action::Set { creates: true } | Action::Insert { .. } => self.is_last(level),
        }
    }

    fn within(&mut self, node: Node<'_>, level: usize) -> Result<()> {
        let step = self.step(level)?;
        with_stack(|| match node.open() {
            Json::Object(members) => self.in_object(members, step, level),
            Json::Array(items) => self.in_array(items, step, level),
            _ if self.action == Action::Assign => {
                Err(existing_key().detail("The path goes on past a value that is a scalar."))
            }
            _ => self.out.node(node),
        })
    }

    fn in_object(&mut self, members: Members<'_>, step: &str, level: usize) -> Result<()> {
        self.out.begin_object()?;
        members.iter().filter(|(key, _)| *key != step).try_for_each(|(key, value)| self.out.member(key, value))?;
        match (members.get(step), self.action) {
            (Some(value), _) if !self.is_last(level) => {
                self.out.key(step);
                self.within(value, level + 1)?;
            }
            (Some(_), Action::Delete) => {}
            (Some(_), Action::Insert { .. }) => return Err(existing_key().hint("jsonb_set replaces a key's value.")),
            (None, _) if !self.adds(level) => {}
            _ => {
                self.out.key(step);
                self.create(level + 1)?;
            }
        }
        self.out.end()
    }

    fn in_array(&mut self, items: Items<'_>, step: &str, level: usize) -> Result<()> {
        let place = level + 1;
        let given = parse_index(step).ok_or_else(|| {
            let message = format!("path element at position {place} is not an integer: \"{step}\"");
            Error::new(SqlState::InvalidTextRepresentation, message)
        })?;
        let count = items.len() as i64;
        let index = if given < 0 { given + count } else { given };
        if index < 0 && self.action == Action::Assign {
            return Err(invalid_parameter(format!("path element at position {place} is out of range: {given}")));
        }
        self.out.begin_array()?;
        if index < 0 && self.adds(level) {
            self.create(level + 1)?;
        }
        for (at, item) in (0..).zip(items.iter()) {
            match self.action {
                _ if at != index => self.out.node(item)?,
                _ if !self.is_last(level) => self.within(item, level + 1)?,
                Action::Delete => {}
                Action::Set { .. } | Action::Assign => self.out.node(self.new)?,
                Action::Insert { after } => {
                    let pair = if after { [item, self.new] } else { [self.new, item] };
                    pair.into_iter().try_for_each(|node| self.out.node(node))?;
                }
            }
        }
        if index >= count && self.adds(level) {
            self.pad(if self.action == Action::Assign { index - count } else { 0 })?;
            self.create(level + 1)?;
        }
        self.out.end()
    }

    fn pad(&mut self, nulls: i64) -> Result<()> {
        // Each takes a tag and an offset.
        if nulls > (MAX_BYTES / 5) as i64 {
            return Err(Error::new(SqlState::ProgramLimitExceeded, "jsonb array subscript is too large"));
        }
        (0..nulls).try_for_each(|_| self.out.node(Node::NULL))
    }

    /// The new value, inside a container for each step from `level` on.
    fn create(&mut self, level: usize) -> Result<()> {
        for level in level..self.path.len() {
            let step = self.step(level)?;
            if let Some(index) = parse_index(step) {
                self.out.begin_array()?;
                self.pad(index)?;
            } else {
                self.out.begin_object()?;
                self.out.key(step);
            }
        }
        self.out.node(self.new)?;
        (level..self.path.len()).try_for_each(|_| self.out.end())
    }
}

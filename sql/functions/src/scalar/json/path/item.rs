//! What a path yields, and how it fails.

use fulmar_types::json::{Builder, Json, Kind, Node};
use fulmar_types::{Error, Jsonb, Numeric, Result, SqlState, Style, Type, Value};
use smallvec::SmallVec;

use super::moment::Moment;
use crate::errors::check_length;
use crate::scalar::json::encode::to_jsonb;

#[derive(Clone)]
pub(crate) enum Item<'a> {
    Borrowed(Node<'a>),
    Owned(Jsonb),
    Moment(Moment),
}

pub(crate) enum Fault {
    /// The data does not fit the path. In a predicate this is "unknown", and the caller may ask for silence.
    Data(Error),
    Fatal(Error),
}

pub(super) type Outcome<T> = Result<T, Fault>;

pub(super) fn fault(state: SqlState, message: impl Into<String>) -> Fault {
    Fault::Data(Error::new(state, message))
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl Fault {
    /// `instead`, if the fault may be kept silent and `is_silent`.
    pub fn or_else<T>(self, is_silent: bool, instead: T) -> Result<T> {
        match self {
            Self::Data(_) if is_silent => Ok(instead),
            Self::Data(error) | Self::Fatal(error) => Err(error),
        }
    }
}

pub(super) type Nodes<'a> = SmallVec<[Node<'a>; 4]>;

impl<'a> Item<'a> {
    /// A variable of `PASSING`.
    pub fn of_value(value: &'a Value, ty: Type, style: &Style) -> Result<Self> {
        match (value, Moment::of_value(value, ty, style)) {
            (_, Some(moment)) => Ok(Self::Moment(moment)),
            (Value::Jsonb(jsonb), _) => Ok(Self::Borrowed(jsonb.root())),
            _ => to_jsonb((value, ty), style).map(Self::Owned),
        }
    }

    pub(super) fn number(number: &Numeric) -> Result<Self> {
        Jsonb::build(|out| out.number(number)).map(Self::Owned)
    }

    pub(super) fn string(text: &str) -> Result<Self> {
        Jsonb::build(|out| out.string(text)).map(Self::Owned)
    }

    /// Unknown is JSON's null.
    pub(super) fn truth(truth: Option<bool>) -> Self {
        Self::Borrowed(truth.map_or(Node::NULL, |truth| if truth { Node::TRUE } else { Node::FALSE }))
    }

    pub fn node(&self) -> Option<Node<'_>> {
        match self {
            Self::Borrowed(node) => Some(*node),
            Self::Owned(jsonb) => Some(jsonb.root()),
            Self::Moment(_) => None,
        }
    }

    pub fn kind(&self) -> Option<Kind> {
        self.node().map(Node::kind)
    }

    pub fn open(&self) -> Option<Json<'_>> {
        self.node().map(Node::open)
    }

    pub(super) fn as_number(&self) -> Option<Numeric> {
        if let Json::Number(number) = self.open()? { Some(number) } else { None }
    }

    pub(super) fn as_str(&self) -> Option<&str> {
        self.node()?.as_str()
    }

    /// The parts of this item that `pick` chooses.
    pub(super) fn parts(&self, pick: impl for<'n> FnOnce(Node<'n>) -> Nodes<'n>) -> SmallVec<[Self; 2]> {
        match self {
            Self::Borrowed(node) => pick(*node).into_iter().map(Self::Borrowed).collect(),
            Self::Owned(jsonb) => pick(jsonb.root()).into_iter().map(|part| Self::Owned(part.into())).collect(),
            Self::Moment(_) => SmallVec::new(),
        }
    }

    /// The elements of an array, or the values of an object.
    pub(super) fn children(&self) -> SmallVec<[Self; 2]> {
        self.parts(|node| match node.open() {
            Json::Array(items) => items.iter().collect(),
            Json::Object(members) => members.iter().map(|(_, value)| value).collect(),
            _ => Nodes::new(),
        })
    }

    pub(super) fn write(&self, out: &mut Builder) -> Result<()> {
        match self {
            Self::Borrowed(node) => out.node(*node),
            Self::Owned(jsonb) => out.node(jsonb.root()),
            Self::Moment(moment) => out.string(&moment.to_text()),
        }
    }

    pub fn to_jsonb(&self) -> Result<Jsonb> {
        Jsonb::build(|out| self.write(out))
    }
}

/// Items may overlap, as those of `.**` do, so copies of them can be far larger than the document.
pub(super) fn detached(items: &[Item<'_>]) -> Result<Vec<Jsonb>> {
    let mut total = 0;
    let detach = |item: &Item<'_>| {
        let jsonb = item.to_jsonb()?;
        total = check_length(total + jsonb.as_bytes().len())?;
        Ok(jsonb)
    };
    items.iter().map(detach).collect()
}

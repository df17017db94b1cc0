//! Reads the binary form of jsonb in place.
//!
//! A node ends with its tag, and its parent knows its length. Containers keep their index after their children, so
//! that they are written in one pass. The bytes are stored: a change needs a new version in `jsonb`.
//!
//! | node | bytes before the tag |
//! | --- | --- |
//! | null, false, true | none |
//! | string | UTF-8 |
//! | small number | the scale, then the mantissa in as few little-endian bytes as hold it, at most 8 |
//! | other number | a numeric's stored form |
//! | array | the elements, where each ends, and their count. The tag says whether these take 1, 2 or 4 bytes |
//! | object | the same, of keys (bare UTF-8) and values in turn. Keys are unique and sorted by length, then by bytes |
//!
//! Reading never panics: damaged bytes read as nulls and empty strings, and [`Node::is_sound`] finds them.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::MAX_DEPTH;
use crate::Numeric;

pub(super) const NULL: u8 = 0;
pub(super) const FALSE: u8 = 1;
pub(super) const TRUE: u8 = 2;
pub(super) const STRING: u8 = 3;
pub(super) const SMALL_NUMBER: u8 = 4;
pub(super) const NUMBER: u8 = 5;
/// Plus the logarithm of the width of an offset.
pub(super) const ARRAY: u8 = 8;
pub(super) const OBJECT: u8 = 12;

/// In the order in which values sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Null,
    String,
    Number,
    Bool,
    Array,
    Object,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::String => "string",
            Self::Number => "number",
            Self::Bool => "boolean",
            Self::Array => "array",
            Self::Object => "object",
        }
    }

    pub fn is_scalar(self) -> bool {
        self < Self::Array
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Node<'a>(pub(super) &'a [u8]);

/// A node, opened one level.
#[derive(Clone, Debug)]
pub enum Json<'a> {
    Null,
    String(&'a str),
    Number(Numeric),
    Bool(bool),
    Array(Items<'a>),
    Object(Members<'a>),
}

/// One step of a walk through a whole value. Streams of these compare as their values do in SQL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Token<'a> {
    Null,
    String(&'a str),
    Number(Numeric),
    Bool(bool),
    /// With the number of elements.
    Array(usize),
    Object(usize),
    Key(&'a str),
    End(Kind),
}

impl Token<'_> {
    pub fn scalar_kind(&self) -> Option<Kind> {
        match self {
            Self::Null => Some(Kind::Null),
            Self::String(_) => Some(Kind::String),
            Self::Number(_) => Some(Kind::Number),
            Self::Bool(_) => Some(Kind::Bool),
            _ => None,
        }
    }
}

/// The order of an object's keys.
#[inline]
pub fn key_order(left: &[u8], right: &[u8]) -> Ordering {
    left.len().cmp(&right.len()).then_with(|| left.cmp(right))
}

fn text(bytes: &[u8]) -> &str {
    simdutf8::basic::from_utf8(bytes).unwrap_or_default()
}

fn offset(bytes: &[u8]) -> usize {
    bytes.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte))
}

/// The mantissa and the scale.
fn small_number(bytes: &[u8]) -> Option<(i64, u8)> {
    let (&scale, mantissa) = bytes.split_first()?;
    let mut word = [if mantissa.last().is_some_and(|&high| high >= 0x80) { 0xff } else { 0 }; 8];
    word.get_mut(..mantissa.len())?.copy_from_slice(mantissa);
    Some((i64::from_le_bytes(word), scale))
}

impl<'a> Node<'a> {
    pub const NULL: Self = Self(&[NULL]);
    pub const FALSE: Self = Self(&[FALSE]);
    pub const TRUE: Self = Self(&[TRUE]);

    pub fn kind(self) -> Kind {
        match self.0.last() {
            Some(&(FALSE | TRUE)) => Kind::Bool,
            Some(&STRING) => Kind::String,
            Some(&(SMALL_NUMBER | NUMBER)) => Kind::Number,
            Some(&(ARRAY..OBJECT)) => Kind::Array,
            Some(&(OBJECT..)) => Kind::Object,
            _ => Kind::Null,
        }
    }

    pub fn open(self) -> Json<'a> {
        self.try_open().unwrap_or(Json::Null)
    }

    fn try_open(self) -> Option<Json<'a>> {
        let (&tag, body) = self.0.split_last()?;
        Some(match tag {
            NULL if body.is_empty() => Json::Null,
            FALSE | TRUE if body.is_empty() => Json::Bool(tag == TRUE),
            STRING => Json::String(simdutf8::basic::from_utf8(body).ok()?),
            SMALL_NUMBER => {
                let (mantissa, scale) = small_number(body)?;
                Json::Number(Numeric::from_fixed(mantissa.into(), scale.into()))
            }
            NUMBER => Json::Number(Numeric::from_bytes(body).ok().filter(Numeric::is_finite)?),
            ARRAY..=10 => Json::Array(Items::read(body, 1 << (tag - ARRAY))?),
            OBJECT..=14 => Json::Object(Members(Items::read(body, 1 << (tag - OBJECT))?)),
            _ => return None,
        })
    }

    pub fn as_array(self) -> Option<Items<'a>> {
        match (self.kind() == Kind::Array).then(|| self.open())? {
            Json::Array(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_object(self) -> Option<Members<'a>> {
        match (self.kind() == Kind::Object).then(|| self.open())? {
            Json::Object(members) => Some(members),
            _ => None,
        }
    }

    pub fn as_str(self) -> Option<&'a str> {
        self.0.strip_suffix(&[STRING]).map(text)
    }

    pub fn as_bool(self) -> Option<bool> {
        matches!(self.0, [FALSE | TRUE]).then(|| self.0[0] == TRUE)
    }

    /// The mantissa and the scale of a number, if they are this small.
    pub fn as_fixed(self) -> Option<(i64, u8)> {
        small_number(self.0.strip_suffix(&[SMALL_NUMBER])?)
    }

    /// The value under `key`, if this is an object.
    pub fn field(self, key: &str) -> Option<Self> {
        self.as_object()?.get(key)
    }

    /// If this is an array. A negative index counts from the end.
    pub fn element(self, index: i64) -> Option<Self> {
        let items = self.as_array()?;
        let index = if index < 0 { index + items.len() as i64 } else { index };
        items.get(usize::try_from(index).ok()?)
    }

    /// How far before the end of `outer` the node ends, which no two of its nodes share.
    pub fn offset_in(self, outer: Node<'_>) -> Option<usize> {
        Some(outer.0.len() - outer.0.element_offset(self.0.last()?)? - 1)
    }

    /// Walks the whole value, depth first and with no recursion.
    pub fn tokens(self) -> impl Iterator<Item = Token<'a>> {
        let mut open = SmallVec::<[(Items<'a>, usize, Kind); 8]>::new();
        let mut root = Some(self);
        std::iter::from_fn(move || {
            let node = match open.last_mut() {
                None => root.take()?,
                Some((items, next, kind)) => {
                    let Some(child) = items.get(*next) else { return open.pop().map(|(.., kind)| Token::End(kind)) };
                    *next += 1;
                    if *kind == Kind::Object && *next % 2 == 1 {
                        return Some(Token::Key(text(child.0)));
                    }
                    child
                }
            };
            Some(match node.open() {
                Json::Null => Token::Null,
                Json::String(text) => Token::String(text),
                Json::Number(number) => Token::Number(number),
                Json::Bool(value) => Token::Bool(value),
                Json::Array(items) => {
                    open.push((items, 0, Kind::Array));
                    Token::Array(items.len())
                }
                Json::Object(members) => {
                    open.push((members.0, 0, Kind::Object));
                    Token::Object(members.len())
                }
            })
        })
    }

    /// Levels of containers, 0 for a scalar.
    pub(super) fn height(self) -> usize {
        let depths = self.tokens().scan(0, |depth, token| {
            match token {
                Token::Array(_) | Token::Object(_) => *depth += 1,
                Token::End(_) => *depth -= 1,
                _ => {}
            }
            Some(*depth)
        });
        depths.max().unwrap_or(0)
    }

    /// Whether a builder could have written these bytes.
    pub fn is_sound(self) -> bool {
        let mut unchecked = SmallVec::<[(Self, usize); 32]>::new();
        unchecked.push((self, 0));
        while let Some((node, depth)) = unchecked.pop() {
            let (items, stride) = match node.try_open() {
                None => return false,
                Some(Json::Array(items)) => (items, 1),
                Some(Json::Object(members)) if members.has_sound_keys() => (members.0, 2),
                Some(Json::Object(_)) => return false,
                Some(_) => continue,
            };
            if depth == MAX_DEPTH || !items.has_sound_ends() {
                return false;
            }
            unchecked.extend((stride - 1..items.len()).step_by(stride).map(|at| (Node(items.bytes(at)), depth + 1)));
        }
        true
    }
}

/// The elements of an array.
#[derive(Clone, Copy, Debug)]
pub struct Items<'a> {
    children: &'a [u8],
    ends: &'a [u8],
    width: usize,
}

impl<'a> Items<'a> {
    fn read(body: &'a [u8], width: usize) -> Option<Self> {
        let (rest, count) = body.split_at_checked(body.len().checked_sub(width)?)?;
        let (children, ends) = rest.split_at_checked(rest.len().checked_sub(offset(count).checked_mul(width)?)?)?;
        Some(Self { children, ends, width })
    }

    pub fn len(self) -> usize {
        self.ends.len() >> self.width.trailing_zeros()
    }

    pub fn is_empty(self) -> bool {
        self.ends.is_empty()
    }

    fn start(self, index: usize) -> usize {
        if index == 0 { 0 } else { offset(&self.ends[(index - 1) * self.width..index * self.width]) }
    }

    fn bytes(self, index: usize) -> &'a [u8] {
        self.children.get(self.start(index)..self.start(index + 1)).unwrap_or_default()
    }

    pub fn get(self, index: usize) -> Option<Node<'a>> {
        (index < self.len()).then(|| Node(self.bytes(index)))
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Node<'a>> + DoubleEndedIterator + Clone {
        (0..self.len()).map(move |index| Node(self.bytes(index)))
    }

    fn has_sound_ends(self) -> bool {
        self.start(self.len()) == self.children.len() && (0..=self.len()).map(|index| self.start(index)).is_sorted()
    }
}

/// The keys and values of an object.
#[derive(Clone, Copy, Debug)]
pub struct Members<'a>(Items<'a>);

impl<'a> Members<'a> {
    pub fn len(self) -> usize {
        self.0.len() / 2
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn get(self, key: &str) -> Option<Node<'a>> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            match key_order(self.0.bytes(2 * middle), key.as_bytes()) {
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
                Ordering::Equal => return self.0.get(2 * middle + 1),
            }
        }
        None
    }

    fn member(self, index: usize) -> (&'a str, Node<'a>) {
        (text(self.0.bytes(2 * index)), Node(self.0.bytes(2 * index + 1)))
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = (&'a str, Node<'a>)> + DoubleEndedIterator + Clone {
        (0..self.len()).map(move |index| self.member(index))
    }

    fn has_sound_keys(self) -> bool {
        let keys = (0..self.len()).map(|index| self.0.bytes(2 * index));
        self.0.len().is_multiple_of(2)
            && keys.clone().all(|key| key.is_ascii() || str::from_utf8(key).is_ok())
            && keys.is_sorted_by(|left, right| key_order(left, right).is_lt())
    }
}

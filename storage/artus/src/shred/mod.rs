//! Stores a column of jsonb or arrays as typed *children*, each an ordinary column that can be read alone.
//!
//! The children lie end to end and make up the parent's piece, so a reader of whole values fetches one piece as for any
//! column. No value is stored twice: whole ones are put together as they are read, byte for byte as they were written.
//!
//! | module | job |
//! | --- | --- |
//! | `json`, `array` | what the children are, and splitting and joining values |
//! | `access` | a part of each value as a column of its own, from the fewest children |
//! | `computed` | columns whose values are worked out from others as they are read |
//! | `outline` | single blocks of whole values |

mod access;
mod array;
mod computed;
mod json;
mod outline;

use std::ops::Range;
use std::sync::Arc;

pub use access::{Access, Reading};
pub use array::{ArrayAccess, can_split};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use bytes::Bytes;
pub use computed::Computed;
use fulmar_types::{Objective, Result, Type, Value, Zone};
pub use json::{Form, Step};
pub use outline::ShredsOutline;
use serde::{Deserialize, Serialize};

use crate::index::Sketch;
use crate::layout::ensure;
use crate::{BLOCK_ROWS, Column, ColumnEntry, Piece, column};

/// For fewer values, the children's entries in the header would cost more than they save.
const MIN_VALUES: usize = BLOCK_ROWS;

/// The children of one column of one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shreds {
    children: Vec<Child>,
    layout: Layout,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Child {
    ty: Type,
    zone: Zone,
    piece: Piece,
}

// Stored by position: add variants at the end.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Layout {
    Json(Vec<json::Leaf>),
    Array,
}

impl Shreds {
    /// Whether these can be the children of `parent`. Readers rely on it.
    pub(crate) fn check(&self, parent: &ColumnEntry) -> Result<()> {
        let bytes = self.children.iter().try_fold(0, |sum: usize, child| sum.checked_add(child.piece.bytes()));
        let fits = match &self.layout {
            Layout::Json(leaves) => json::fits(leaves, &self.children, parent),
            Layout::Array => array::fits(&self.children, parent),
        };
        ensure(fits && bytes == Some(parent.piece.bytes()), "a column's children do not fit it")
    }

    /// What a child holds, for people.
    pub(crate) fn name(&self, number: usize) -> String {
        match &self.layout {
            Layout::Json(leaves) => json::name(leaves, number),
            Layout::Array => array::NAMES[number].into(),
        }
    }
}

impl ColumnEntry {
    /// Each has its number as its id, and a piece within this column's.
    pub fn children(&self) -> impl Iterator<Item = Self> {
        (0..).zip(self.child_ranges()).map(|(id, (child, range))| Self {
            id,
            ty: child.ty,
            zone: child.zone.clone(),
            piece: child.piece.within(&self.piece, range.start),
            shreds: None,
        })
    }

    /// With where each lies in the piece.
    fn child_ranges(&self) -> impl Iterator<Item = (&Child, Range<usize>)> {
        self.shreds.iter().flat_map(|shreds| &shreds.children).scan(0, |end, child| {
            *end += child.piece.bytes();
            Some((child, *end - child.piece.bytes()..*end))
        })
    }
}

/// Encodes children one by one, so that only one need be in memory unencoded.
struct Encoder {
    objective: Objective,
    bytes: Vec<u8>,
    children: Vec<Child>,
}

impl Encoder {
    /// Gives the child's number.
    fn add(&mut self, values: ArrayRef, ty: Type) -> Result<usize> {
        let (bytes, zone) = column::encode(&values, ty, self.objective)?;
        self.children.push(Child { ty, zone, piece: Piece::of(&bytes) });
        self.bytes.extend(bytes);
        Ok(self.children.len() - 1)
    }
}

/// A column's piece, zone and children. None if it is better stored whole.
pub fn encode(values: &ArrayRef, ty: Type, objective: Objective) -> Result<Option<(Vec<u8>, Zone, Shreds)>> {
    let present = values.len() - values.null_count();
    let Some(values) = values.as_binary_view_opt().filter(|_| present >= MIN_VALUES) else { return Ok(None) };
    let mut encoder = Encoder { objective, bytes: Vec::new(), children: Vec::new() };
    let layout = match ty {
        Type::Jsonb => json::split(values, &mut encoder)?.map(Layout::Json),
        _ if can_split(ty) => array::split(values, ty, &mut encoder)?.then_some(Layout::Array),
        _ => None,
    };
    Ok(layout.map(|layout| {
        let mut sketch = Sketch::new();
        values.iter().flatten().for_each(|value| sketch.add(value));
        let (rows, nulls) = (values.len() as u64, values.null_count() as u64);
        let zone = Zone { rows, nulls, distinct: sketch.estimate().min(present) as u64, ..Zone::default() };
        (encoder.bytes, zone, Shreds { children: encoder.children, layout })
    }))
}

/// Some of a column's children, by number.
#[derive(Debug)]
struct Children(Vec<Option<Arc<Column>>>);

impl Children {
    /// Of one that was asked for.
    fn at(&self, number: usize) -> &Arc<Column> {
        self.0[number].as_ref().expect("a reading uses only the children that it names")
    }

    /// For children that have a row for each of the parent's.
    fn read(&self, rows: &Range<usize>, selection: Option<&[u32]>) -> Vec<Option<ArrayRef>> {
        self.0.iter().map(|child| child.as_ref().map(|child| child.read(rows.clone(), selection))).collect()
    }
}

/// Puts whole values together from all the children.
#[derive(Debug)]
pub struct Whole {
    children: Children,
    joiner: Joiner,
}

#[derive(Debug)]
enum Joiner {
    Json(json::Joiner),
    /// With the column's type.
    Array(Type),
}

impl Joiner {
    fn new(shreds: &Shreds, ty: Type) -> Self {
        match &shreds.layout {
            Layout::Json(leaves) => Self::Json(json::Joiner::new(leaves.clone())),
            Layout::Array => Self::Array(ty),
        }
    }
}

impl Whole {
    /// `bytes` are the verified piece of `entry`, whose children are `shreds`.
    pub fn parse(entry: &ColumnEntry, shreds: &Shreds, bytes: &Bytes) -> Result<Self> {
        shreds.check(entry)?;
        let parse = |(child, (_, range))| Ok(Some(Arc::new(Column::parse(&child, bytes.slice(range))?)));
        let children = Children(entry.children().zip(entry.child_ranges()).map(parse).collect::<Result<_>>()?);
        if matches!(shreds.layout, Layout::Array) {
            array::check(&children)?;
        }
        Ok(Self { children, joiner: Joiner::new(shreds, entry.ty) })
    }

    fn read(&self, rows: Range<usize>, selection: Option<&[u32]>) -> ArrayRef {
        match &self.joiner {
            Joiner::Json(joiner) => joiner.join(&self.children.read(&rows, selection)),
            Joiner::Array(ty) => array::read(&self.children, *ty, rows, selection),
        }
    }

    fn get(&self, row: usize) -> Value {
        match &self.joiner {
            Joiner::Json(joiner) => joiner.get(&self.children, row),
            Joiner::Array(ty) => array::get(&self.children, *ty, row),
        }
    }
}

//! Arrays of any element type, with up to six dimensions and any lower bounds.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::value::{compare_as, hash_as};
use crate::{Error, Result, SqlState, Type, Value};

/// `Eq`, `Ord` and `Hash` are SQL's: by the elements, with nulls equal and last, and then by the shape.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Array {
    pub element: Type,
    /// The outermost first. An empty array has none.
    pub dims: Vec<Dimension>,
    /// The last subscript varies fastest.
    pub values: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dimension {
    pub length: usize,
    pub lower: i32,
}

impl Dimension {
    pub fn upper(self) -> i32 {
        (i64::from(self.lower) + self.length as i64 - 1) as i32
    }
}

impl Array {
    pub const MAX_DIMENSIONS: usize = 6;
    /// As many as fill 1 GB.
    pub const MAX_ELEMENTS: usize = (1 << 30) / size_of::<Value>();

    /// Of one dimension that counts from 1.
    pub fn new(element: Type, values: Vec<Value>) -> Self {
        Self::counting_from(1, element, values)
    }

    /// Of one dimension.
    pub fn counting_from(lower: i32, element: Type, values: Vec<Value>) -> Self {
        let dims = if values.is_empty() { Vec::new() } else { vec![Dimension { length: values.len(), lower }] };
        Self { element, dims, values }
    }

    /// Checks the limits. `values` must fill `dims`; with none, the array is the empty one.
    pub fn shaped(element: Type, mut dims: Vec<Dimension>, values: Vec<Value>) -> Result<Self> {
        if Self::count(&dims)? != values.len() {
            return Err(Error::internal("an array's elements do not fill its dimensions"));
        }
        if values.is_empty() {
            dims.clear();
        }
        Ok(Self { element, dims, values })
    }

    /// How many elements an array of this shape has, unless it is past a limit. Ask before allocating them.
    pub fn count(dims: &[Dimension]) -> Result<usize> {
        let too_large = |message: String| Error::new(SqlState::ProgramLimitExceeded, message);
        Self::check_dimensions(dims.len())?;
        let count = dims.iter().fold(usize::from(!dims.is_empty()), |count, dim| count.saturating_mul(dim.length));
        if count > Self::MAX_ELEMENTS {
            return Err(too_large(format!("array size exceeds the maximum allowed ({})", Self::MAX_ELEMENTS)));
        }
        let overflows =
            |dim: &&Dimension| i32::try_from(dim.length).ok().and_then(|n| dim.lower.checked_add(n)).is_none();
        match dims.iter().find(overflows) {
            Some(dim) => Err(too_large(format!("array lower bound is too large: {}", dim.lower))),
            None => Ok(count),
        }
    }

    pub fn check_dimensions(count: usize) -> Result<()> {
        if count <= Self::MAX_DIMENSIONS {
            return Ok(());
        }
        let message =
            format!("number of array dimensions ({count}) exceeds the maximum allowed ({})", Self::MAX_DIMENSIONS);
        Err(Error::new(SqlState::ProgramLimitExceeded, message))
    }

    /// An array of the same shape, with `convert` applied to each element that is not null.
    pub fn try_map(self, element: Type, mut convert: impl FnMut(Value) -> Result<Value>) -> Result<Self> {
        let values = self.values.into_iter().map(|value| if value.is_null() { Ok(value) } else { convert(value) });
        Ok(Self { element, dims: self.dims, values: values.collect::<Result<_>>()? })
    }

    /// The type that its elements are written as, in a place of type `ty`. Only the array knows a `char`'s padding.
    pub(crate) fn element_in(&self, ty: Type) -> Type {
        ty.element().filter(|_| !matches!(self.element, Type::Char(Some(_)))).unwrap_or(self.element)
    }
}

impl From<Array> for Value {
    fn from(array: Array) -> Self {
        Self::Array(Arc::new(array))
    }
}

impl Ord for Array {
    fn cmp(&self, other: &Self) -> Ordering {
        let mut pairs = self.values.iter().zip(&other.values).map(|(a, b)| compare_as(a, b, self.element));
        pairs.find(|order| order.is_ne()).unwrap_or_else(|| {
            (self.values.len(), self.dims.len())
                .cmp(&(other.values.len(), other.dims.len()))
                .then_with(|| self.dims.iter().map(|dim| dim.length).cmp(other.dims.iter().map(|dim| dim.length)))
                .then_with(|| self.dims.iter().map(|dim| dim.lower).cmp(other.dims.iter().map(|dim| dim.lower)))
        })
    }
}

impl PartialOrd for Array {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        self.dims == other.dims && self.cmp(other).is_eq()
    }
}

impl Eq for Array {}

impl Hash for Array {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.dims.hash(state);
        self.values.iter().for_each(|value| hash_as(value, self.element, state));
    }
}

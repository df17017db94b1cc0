//! What one document has at one path, whether it comes from the document or from a leaf's children.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Int16Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryViewArray, BooleanArray, Decimal64Array, Int64Array, StringViewArray};
use arrow_schema::DataType;
use fulmar_types::json::{Builder, Kind, Node};
use fulmar_types::{Jsonb, Result, Value};

use super::Leaf;

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Missing,
    Text(&'a str),
    /// A mantissa and the scale that it is spelt with.
    Fixed(i64, u8),
    Bool(bool),
    /// JSON's null, a long number, an array or an object.
    Other(Node<'a>),
}

/// Of a value that a column holds.
pub fn root(stored: &[u8]) -> Option<Node<'_>> {
    Jsonb::peek(stored).ok()
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn of(node: Option<Node<'a>>) -> Self {
        let Some(node) = node else { return Self::Missing };
        let scalar = match node.kind() {
            Kind::String => node.as_str().map(Self::Text),
            Kind::Number => node.as_fixed().map(|(mantissa, scale)| Self::Fixed(mantissa, scale)),
            Kind::Bool => node.as_bool().map(Self::Bool),
            _ => None,
        };
        scalar.unwrap_or(Self::Other(node))
    }

    /// From one row of a leaf's values, scales and others.
    pub fn of_values([value, own_scale, other]: &'a [Value; 3]) -> Self {
        match (value, other) {
            (Value::Text(text), _) => Self::Text(text),
            (&Value::Bool(truth), _) => Self::Bool(truth),
            (&Value::Int(int), _) => Self::Fixed(int, 0),
            (Value::Numeric(number), _) => number.as_fixed().map_or(Self::Missing, |(digits, scale)| {
                Self::respelt(digits as i64, scale as u8, own_scale.physical_int().unwrap_or(scale.into()) as u8)
            }),
            (_, Value::Jsonb(other)) => Self::of(Some(other.root())),
            _ => Self::Missing,
        }
    }

    /// A decimal that was stored at a greater scale than its own.
    #[inline]
    fn respelt(digits: i64, scale: u8, own: u8) -> Self {
        if own < scale {
            Self::Fixed(digits / 10_i64.pow((scale - own).into()), own)
        } else {
            Self::Fixed(digits, scale)
        }
    }

    /// Whether it is missing or JSON's null.
    pub fn is_null(self) -> bool {
        match self {
            Self::Other(node) => node.kind() == Kind::Null,
            other => matches!(other, Self::Missing),
        }
    }

    /// What is missing is written as JSON's null.
    #[inline]
    pub fn write(self, out: &mut Builder) -> Result<()> {
        match self {
            Self::Missing => out.null(),
            Self::Text(text) => out.string(text)?,
            Self::Fixed(mantissa, scale) => out.fixed(mantissa, scale),
            Self::Bool(truth) => out.bool(truth),
            Self::Other(node) => out.node(node)?,
        }
        Ok(())
    }
}

/// Some rows of one leaf.
pub struct Cells<'a> {
    values: Values<'a>,
    others: Option<&'a BinaryViewArray>,
}

enum Values<'a> {
    None,
    Text(&'a StringViewArray),
    Bool(&'a BooleanArray),
    Int(&'a Int64Array),
    /// With the child's scale, and each one's own.
    Decimal(&'a Decimal64Array, u8, Option<&'a [i16]>),
}

impl<'a> Cells<'a> {
    /// `children` are by number.
    pub fn new(leaf: &Leaf, children: &'a [Option<ArrayRef>]) -> Self {
        let child = |number: Option<usize>| children[number?].as_ref();
        let values = child(leaf.values).map_or(Values::None, |values| match *values.data_type() {
            DataType::Boolean => Values::Bool(values.as_boolean()),
            DataType::Int64 => Values::Int(values.as_primitive::<Int64Type>()),
            DataType::Decimal64(_, scale) => {
                let scales = child(leaf.scales).map(|scales| &scales.as_primitive::<Int16Type>().values()[..]);
                Values::Decimal(values.as_primitive::<Decimal64Type>(), scale as u8, scales)
            }
            _ => Values::Text(values.as_string_view()),
        });
        Self { values, others: child(leaf.others).map(|others| others.as_binary_view()) }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Cell<'a> {
        match self.values {
            Values::Text(values) if values.is_valid(row) => Cell::Text(values.value(row)),
            Values::Bool(values) if values.is_valid(row) => Cell::Bool(values.value(row)),
            Values::Int(values) if values.is_valid(row) => Cell::Fixed(values.value(row), 0),
            Values::Decimal(values, scale, own) if values.is_valid(row) => {
                Cell::respelt(values.value(row), scale, own.map_or(scale, |own| own[row] as u8))
            }
            _ => Cell::of(self.others.filter(|others| others.is_valid(row)).and_then(|others| root(others.value(row)))),
        }
    }
}

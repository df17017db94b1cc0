//! What is at a constant path of each document, in the form that a query wants it.
//!
//! [`Form::of`] defines each form. [`reading`] finds the children that it needs, and where their zones prove that a
//! child already is the answer, gives that child itself, with its encoding and its zone map.

use std::fmt;
use std::sync::Arc;

use arrow_array::builder::{BinaryViewBuilder, StringViewBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Float64Type, Int16Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, BinaryViewArray, BooleanArray, Int64Array, new_null_array};
use arrow_schema::DataType;
use fulmar_types::json::{Builder, Json, Kind, Layout};
use fulmar_types::{ColumnBuilder, Numeric, Style, Type, Value, canonical, write_text};

use super::cell::{Cell, Cells, root};
use super::{DIGITS, IS_OBJECT, Joiner, Leaf, REST};
use crate::shred::{Child, Computed, Reading};

/// Up to this, an integer is a float exactly, so that one division by a power of ten rounds as parsing does.
const EXACT_FLOAT: u64 = 1 << f64::MANTISSA_DIGITS;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Step {
    Key(String),
    /// As `->` takes it: from the end if negative, and a scalar is its own only element.
    Index(i64),
    /// A key of an object, or an index of an array.
    Either(String, i64),
}

impl Step {
    /// As `#>` takes it.
    pub fn of_path(text: &str) -> Self {
        as_index(text).map_or_else(|| Self::Key(text.into()), |index| Self::Either(text.into(), index))
    }

    fn follow<'a>(&self, cell: Cell<'a>) -> Cell<'a> {
        match (self, cell) {
            (Self::Key(key), Cell::Other(node)) => Cell::of(node.field(key)),
            (Self::Either(key, index), Cell::Other(node)) => Cell::of(node.field(key).or_else(|| node.element(*index))),
            (Self::Index(index), Cell::Other(node)) if !node.kind().is_scalar() => Cell::of(node.element(*index)),
            (Self::Index(0 | -1), scalar) => scalar,
            _ => Cell::Missing,
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) | Self::Either(key, _) => write!(f, "['{key}']"),
            Self::Index(index) => write!(f, "[{index}]"),
        }
    }
}

pub fn as_index(key: &str) -> Option<i64> {
    key.trim_ascii_start().parse::<i32>().ok().map(i64::from)
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Form {
    /// As `->` gives it.
    Jsonb,
    /// As `->>` gives it.
    Text,
    /// As `?` answers.
    HasKey(String),
    /// The value if it plainly is one of this type, and else null. For `text` those are the strings. For a boolean,
    /// an integer, `numeric` or `float8` they are values whose cast gives just this, both from jsonb and from text.
    Typed(Type),
    /// The values that are not [`Self::Typed`], as text or as jsonb, for the real cast to convert or refuse.
    Misfit { of: Type, as_text: bool },
    /// Only to be tested: [`Self::Typed`] in a file that has no misfit, while in any other every row passes.
    Sieve(Type),
}

impl Form {
    /// Whether [`Self::Typed`] can stand for a cast to `ty`.
    pub fn has_cast_to(ty: Type) -> bool {
        ty.is_integer() || matches!(ty, Type::Bool | Type::Float8 | Type::Numeric(None))
    }

    pub fn ty(&self) -> Type {
        match *self {
            Self::Jsonb | Self::Misfit { as_text: false, .. } => Type::Jsonb,
            Self::Text | Self::Misfit { as_text: true, .. } => Type::Text,
            Self::HasKey(_) => Type::Bool,
            Self::Typed(ty) | Self::Sieve(ty) => ty,
        }
    }

    fn of<'a>(&self, path: &[Step], cells: impl Iterator<Item = Cell<'a>>) -> ArrayRef {
        let cells = cells.map(|cell| path.iter().fold(cell, |cell, step| step.follow(cell)));
        match *self {
            Self::Jsonb => as_jsonb(cells),
            Self::Text => as_text(cells),
            Self::HasKey(ref key) => Arc::new(cells.map(|cell| has_key(cell, key)).collect::<BooleanArray>()),
            Self::Typed(Type::Text) => {
                as_text(cells.map(|cell| if matches!(cell, Cell::Text(_)) { cell } else { Cell::Missing }))
            }
            Self::Typed(ty) | Self::Sieve(ty) => {
                let mut values = ColumnBuilder::with_capacity(ty, cells.size_hint().0);
                cells.for_each(|cell| values.push(&typed(cell, ty)).expect("a typed value fits its type"));
                values.finish()
            }
            Self::Misfit { of, as_text: wants_text } => {
                let is_misfit = |cell: Cell<'_>| !cell.is_null() && typed(cell, of).is_null();
                let misfits = cells.map(|cell| if is_misfit(cell) { cell } else { Cell::Missing });
                if wants_text { as_text(misfits) } else { as_jsonb(misfits) }
            }
        }
    }
}

pub fn as_jsonb<'a>(cells: impl Iterator<Item = Cell<'a>>) -> ArrayRef {
    let (mut values, mut builder) = (BinaryViewBuilder::with_capacity(cells.size_hint().0), Builder::default());
    for cell in cells {
        match cell {
            Cell::Missing => values.append_null(),
            _ => values.append_option(builder.rebuild(|out| cell.write(out)).ok()),
        }
    }
    Arc::new(values.finish())
}

fn as_text<'a>(cells: impl Iterator<Item = Cell<'a>>) -> ArrayRef {
    let (mut values, mut spelt) = (StringViewBuilder::with_capacity(cells.size_hint().0), Vec::new());
    let style = Style::default();
    for cell in cells {
        spelt.clear();
        let text = match cell {
            Cell::Text(text) => Some(text),
            Cell::Bool(truth) => Some(if truth { "true" } else { "false" }),
            Cell::Fixed(mantissa, scale) => {
                let number = Value::Numeric(Numeric::from_fixed(mantissa.into(), scale.into()));
                write_text(&number, Type::Numeric(None), &style, &mut spelt);
                str::from_utf8(&spelt).ok()
            }
            Cell::Other(node) if !cell.is_null() => {
                node.write(Layout::Spaced, &mut spelt);
                str::from_utf8(&spelt).ok()
            }
            _ => None,
        };
        if text.is_none_or(|text| values.try_append_value(text).is_err()) {
            values.append_null();
        }
    }
    Arc::new(values.finish())
}

fn has_key(cell: Cell<'_>, key: &str) -> Option<bool> {
    Some(match cell {
        Cell::Missing => return None,
        Cell::Text(text) => text == key,
        Cell::Other(node) => match node.as_array() {
            Some(items) => items.iter().any(|item| item.as_str() == Some(key)),
            None => node.field(key).is_some(),
        },
        Cell::Fixed(..) | Cell::Bool(_) => false,
    })
}

/// For a type other than `text`.
fn typed(cell: Cell<'_>, ty: Type) -> Value {
    match (cell, ty) {
        (Cell::Bool(truth), Type::Bool) => Value::Bool(truth),
        (Cell::Fixed(mantissa, scale), _) if holds(ty, mantissa, scale) => match ty {
            Type::Float8 => Value::Float(as_float(mantissa, scale)),
            Type::Numeric(_) => Value::Numeric(Numeric::from_fixed(mantissa.into(), scale.into())),
            _ => Value::Int(mantissa),
        },
        (Cell::Other(node), Type::Numeric(None)) if let Json::Number(number) = node.open() => Value::Numeric(number),
        _ => Value::Null,
    }
}

/// Whether a number is plainly one of the type. If so, then so are all those of its scale that are nearer to zero.
fn holds(ty: Type, mantissa: i64, scale: u8) -> bool {
    match ty {
        Type::Int2 => scale == 0 && i16::try_from(mantissa).is_ok(),
        Type::Int4 => scale == 0 && i32::try_from(mantissa).is_ok(),
        Type::Int8 => scale == 0,
        Type::Float8 => scale <= DIGITS && mantissa.unsigned_abs() <= EXACT_FLOAT,
        _ => ty == Type::Numeric(None),
    }
}

fn as_float(mantissa: i64, scale: u8) -> f64 {
    mantissa as f64 / 10_i64.pow(scale.into()) as f64
}

pub fn compute(documents: &BinaryViewArray, path: &[Step], form: &Form) -> ArrayRef {
    form.of(path, documents.iter().map(|document| Cell::of(document.and_then(root))))
}

pub fn reading(leaves: &[Leaf], children: &[Child], rows: usize, path: &[Step], form: &Form) -> Reading {
    let keys: Vec<_> = path.iter().map_while(|step| if let Step::Key(key) = step { Some(key) } else { None }).collect();
    let is_on_the_way = |leaf: &&Leaf| leaf.path.iter().zip(&keys).all(|(ours, theirs)| ours == *theirs);
    let near: Vec<_> = leaves.iter().filter(is_on_the_way).cloned().collect();
    let (ty, form) = (form.ty(), form.clone());
    let reached = near.first().filter(|leaf| leaf.path.len() <= keys.len());
    let exact = reached.filter(|leaf| leaf.path.len() == path.len());
    if let Some(shortcut) = exact.and_then(|leaf| shortcut(leaf, children, rows, &form)) {
        return shortcut;
    }
    if matches!(form, Form::Sieve(_)) {
        return Reading::new([], move |_| Computed::Unknown.into_column(ty, rows));
    }
    if let Some(leaf) = reached {
        return of_leaf(leaf.clone(), rows, path[leaf.path.len()..].to_vec(), form, false);
    }
    let mut below = if keys.len() == path.len() { near } else { Vec::new() };
    if let Form::HasKey(key) = &form {
        below.retain(|leaf| leaf.path[keys.len()..] == *std::slice::from_ref(key));
        if path.is_empty()
            && children[IS_OBJECT].zone.min == Value::Bool(true)
            && let Some(leaf) = below.pop()
        {
            return presence(leaf, rows);
        }
    }
    let numbers: Vec<_> = below.iter().flat_map(Leaf::children).chain([REST]).collect();
    let (joiner, path) = ((!below.is_empty()).then(|| Joiner::new(below)), path.to_vec());
    Reading::new(numbers, move |children| {
        let read = move |rows, chosen: Option<&[u32]>| {
            let documents = match &joiner {
                Some(joiner) => joiner.join(&children.read(&rows, chosen)),
                None => children.at(REST).read(rows, chosen),
            };
            compute(documents.as_binary_view(), &path, &form)
        };
        Computed::part(None, read).into_column(ty, rows)
    })
}

/// `path` goes on from the leaf's. If `values_stand_in`, tests may run on the leaf's values.
fn of_leaf(leaf: Leaf, rows: usize, path: Vec<Step>, form: Form, values_stand_in: bool) -> Reading {
    Reading::new(leaf.children(), move |children| {
        let (ty, stand_in) = (form.ty(), leaf.values.filter(|_| values_stand_in).map(|at| children.at(at).clone()));
        let read = move |rows, chosen: Option<&[u32]>| {
            let arrays = children.read(&rows, chosen);
            let cells = Cells::new(&leaf, &arrays);
            form.of(&path, (0..chosen.map_or(rows.len(), <[u32]>::len)).map(|row| cells.get(row)))
        };
        Computed::part(stand_in, read).into_column(ty, rows)
    })
}

/// Whether each document has a leaf, where all are objects.
fn presence(leaf: Leaf, rows: usize) -> Reading {
    Reading::new(leaf.children().chain([IS_OBJECT]), move |children| {
        let read = move |rows, chosen: Option<&[u32]>| {
            let arrays = children.read(&rows, chosen);
            let cells = Cells::new(&leaf, &arrays);
            let objects = arrays[IS_OBJECT].iter().flat_map(|objects| objects.as_boolean().iter().enumerate());
            let found = objects.map(|(row, object)| object.map(|_| !matches!(cells.get(row), Cell::Missing)));
            Arc::new(found.collect::<Vec<_>>().into_iter().collect::<BooleanArray>()) as ArrayRef
        };
        Computed::part(None, read).into_column(Type::Bool, rows)
    })
}

/// A reading of the leaf's typed values alone, if the zones show that its others make no difference.
fn shortcut(leaf: &Leaf, children: &[Child], rows: usize, form: &Form) -> Option<Reading> {
    let number = leaf.values?;
    let Child { ty: stored, zone, .. } = &children[number];
    let is_json_null = |bound: &Value| matches!(bound, Value::Jsonb(json) if json.root().kind() == Kind::Null);
    let others = leaf.others.map(|others| &children[others].zone);
    let is_pure = others.is_none_or(|others| is_json_null(&others.min) && is_json_null(&others.max));
    let bounds = [&zone.min, &zone.max].map(|bound| match bound {
        &Value::Int(int) => Some((int, 0)),
        Value::Numeric(number) => number.as_fixed().map(|(digits, scale)| (digits as i64, scale as u8)),
        _ => None,
    });
    let all_are = |ty: Type| {
        ty == *stored || bounds.iter().all(|bound| bound.is_some_and(|(digits, scale)| holds(ty, digits, scale)))
    };
    Some(match *form {
        Form::Typed(Type::Text) if *stored == Type::Text => Reading::direct(number),
        _ if !is_pure => return None,
        Form::Text | Form::Misfit { as_text: true, .. } if *stored == Type::Text => Reading::direct(number),
        Form::Typed(ty) if ty == *stored => Reading::direct(number),
        Form::Sieve(ty) if all_are(ty) && ty != Type::Float8 => Reading::direct(number),
        Form::Misfit { of, .. } if all_are(of) => {
            let ty = form.ty();
            let nulls = move |rows: std::ops::Range<usize>, chosen: Option<&[u32]>| {
                new_null_array(&ty.arrow(), chosen.map_or(rows.len(), <[u32]>::len))
            };
            Reading::new([], move |_| Computed::part(None, nulls).into_column(ty, rows))
        }
        Form::Typed(ty @ Type::Numeric(_)) if all_are(ty) && (leaf.scales.is_some() || !all_are(Type::Float8)) => {
            of_leaf(Leaf { others: None, ..leaf.clone() }, rows, Vec::new(), form.clone(), true)
        }
        Form::Typed(ty) if all_are(ty) => Reading::new([number], move |children| {
            let child = children.at(number).clone();
            let stand_in = (ty != Type::Float8).then(|| child.clone());
            Computed::part(stand_in, move |rows, chosen| convert(&child.read(rows, chosen), ty)).into_column(ty, rows)
        }),
        _ => return None,
    })
}

/// Numbers in bulk, all of which [`holds`] accepts. For `numeric` they have under 18 digits and keep their scale.
fn convert(numbers: &ArrayRef, ty: Type) -> ArrayRef {
    let (digits, scale): (Int64Array, _) = match *numbers.data_type() {
        DataType::Decimal64(_, scale) => (numbers.as_primitive::<Decimal64Type>().reinterpret_cast(), scale),
        _ => (numbers.as_primitive::<Int64Type>().clone(), 0),
    };
    match ty {
        Type::Int2 => Arc::new(digits.unary::<_, Int16Type>(|int| int as i16)),
        Type::Int4 => Arc::new(digits.unary::<_, Int32Type>(|int| int as i32)),
        Type::Int8 => Arc::new(digits),
        Type::Float8 => Arc::new(digits.unary::<_, Float64Type>(|digits| as_float(digits, scale as u8))),
        _ => {
            let decimals =
                digits.reinterpret_cast::<Decimal64Type>().with_data_type(DataType::Decimal64(DIGITS, scale));
            canonical(&(Arc::new(decimals) as ArrayRef), ty).expect("a numeric without a modifier holds any decimal")
        }
    }
}

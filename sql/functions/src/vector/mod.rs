//! Evaluates an expression over a batch of rows.
//!
//! `compile` turns the expression into a tree of [`Node`]s. `apply` runs one operation: by its [`Kernel`], `once` for
//! each distinct value, or row by row. `control` has AND, OR, CASE and COALESCE, which must raise no error
//! for a row that does not reach it. The other modules are kernels, built on the loops in `lanes`.

mod apply;
pub(crate) mod arithmetic;
mod blend;
mod cast;
mod compare;
mod compile;
mod control;
pub(crate) mod datetime;
pub(crate) mod decimal;
mod in_list;
pub(crate) mod json;
mod lanes;
mod once;
pub(crate) mod sketch;
pub(crate) mod string;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array, new_empty_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use fulmar_types::{Error, Result, Type, Value, array_of};

use self::apply::Apply;
use crate::{Context, Expr, Slot, row};

/// A shortcut for one operation. It is given at least one array, no dictionary and, if the operation is strict, no
/// null scalar. It raises no error: it declines with `None`, and the scalar definition decides.
pub(crate) type Kernel = Box<dyn Fn(&[Datum], &Context) -> Option<ArrayRef> + Send + Sync>;

/// Prepares a kernel from a call's arguments, if their types and constants allow one.
pub(crate) type Specialize = fn(&[Expr]) -> Option<Kernel>;

/// A compiled expression.
pub struct Program {
    root: Node,
    expr: Expr,
}

impl Program {
    /// `layout` names the columns that [`Program::eval`] will be given. Parameters must have been folded away.
    pub fn compile(expr: &Expr, layout: &[Slot]) -> Result<Self> {
        Ok(Self { root: compile::compile(expr, layout)?, expr: expr.clone() })
    }

    /// Takes loose arrays and gives a loose array of `rows` values. A dictionary's values may repeat.
    /// Columns that the expression does not read may have any length.
    pub fn eval(&self, columns: &[ArrayRef], rows: usize, context: &Context) -> Result<ArrayRef> {
        if rows == 0 {
            return Ok(new_empty_array(&self.expr.ty.arrow()));
        }
        let batch = Batch { columns, selection: None, rows, context, may_speculate: true };
        match self.root.eval(&batch)? {
            Datum::Array(array) => Ok(array),
            Datum::Scalar(value) => gather(&*array_of(self.expr.ty, [&value])?, &vec![0; rows].into()),
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.expr.display(&[]))
    }
}

/// An expression's values over a batch.
#[derive(Clone)]
pub(crate) enum Datum {
    /// The same in every row.
    Scalar(Value),
    Array(ArrayRef),
}

impl Datum {
    fn as_array(&self) -> Option<&ArrayRef> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    fn is_null_scalar(&self) -> bool {
        matches!(self, Self::Scalar(Value::Null))
    }

    fn flag(values: BooleanBuffer, nulls: Option<NullBuffer>) -> Self {
        Self::Array(Arc::new(BooleanArray::new(values, nulls)))
    }

    /// The rows that are not null.
    fn validity(&self, rows: usize) -> BooleanBuffer {
        match self {
            Self::Scalar(value) => filled(!value.is_null(), rows),
            Self::Array(array) => array.logical_nulls().map_or_else(|| filled(true, rows), NullBuffer::into_inner),
        }
    }

    /// The same values with no dictionary.
    fn plain(self) -> Result<Self> {
        match self.as_array().and_then(|array| array.as_dictionary_opt::<UInt32Type>()) {
            Some(dictionary) => gather(dictionary.values(), dictionary.keys()).map(Self::Array),
            None => Ok(self),
        }
    }
}

fn filled(bit: bool, rows: usize) -> BooleanBuffer {
    if bit { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) }
}

fn gather(array: &dyn Array, indices: &UInt32Array) -> Result<ArrayRef> {
    arrow_select::take::take(array, indices, None).map_err(Error::internal)
}

/// The rows in which any of a kernel's arguments is null.
fn any_null(args: &[Datum]) -> Option<NullBuffer> {
    args.iter().filter_map(Datum::as_array).fold(None, |nulls, array| NullBuffer::union(nulls.as_ref(), array.nulls()))
}

/// Some rows of the input; never none.
#[derive(Clone, Copy)]
struct Batch<'a> {
    columns: &'a [ArrayRef],
    selection: Option<&'a UInt32Array>,
    rows: usize,
    context: &'a Context,
    /// Whether a guarded expression may be tried on rows that do not reach it.
    may_speculate: bool,
}

enum Node {
    Column(usize),
    Constant(Value),
    Apply(Apply),
    IsNull(Box<Node>),
    Not(Box<Node>),
    /// OR if a true term is `decisive`, else AND.
    Connective {
        terms: Vec<Guarded>,
        decisive: bool,
    },
    Case {
        branches: Vec<(Guarded, Guarded)>,
        otherwise: Box<Guarded>,
        ty: Type,
    },
    Coalesce(Vec<Guarded>, Type),
}

/// An expression that only some rows reach.
struct Guarded {
    node: Node,
    /// Whether it has kernels throughout, so that running it on every row beats picking rows out.
    cheap: bool,
}

impl Node {
    fn eval(&self, batch: &Batch<'_>) -> Result<Datum> {
        match self {
            Self::Column(position) => {
                let column = batch.columns.get(*position).ok_or_else(|| Error::internal("a batch lacks a column"))?;
                batch.selection.map_or_else(|| Ok(Arc::clone(column)), |rows| gather(column, rows)).map(Datum::Array)
            }
            Self::Constant(value) => Ok(Datum::Scalar(value.clone())),
            Self::Apply(apply) => apply.eval(batch),
            Self::IsNull(input) => Ok(Datum::flag(!&input.eval(batch)?.validity(batch.rows), None)),
            Self::Not(input) => Ok(match input.eval(batch)? {
                Datum::Scalar(value) => Datum::Scalar(row::not(&value)),
                Datum::Array(array) => Datum::flag(!array.as_boolean().values(), array.nulls().cloned()),
            }),
            Self::Connective { terms, decisive } => control::connective(terms, *decisive, batch),
            Self::Case { branches, otherwise, ty } => control::case(branches, otherwise, *ty, batch),
            Self::Coalesce(list, ty) => control::coalesce(list, *ty, batch),
        }
    }
}

//! Syntax that is evaluated as a call: constructors of arrays and rows, subscripts, and field selection.
//!
//! No SQL can name these functions, and it is the binder that works out the type of each result.

mod record;
mod subscript;

use std::sync::LazyLock;

use fulmar_types::{Array, Type, Value};

use crate::registry::Registry;
use crate::scalar::array::{sized, stacked};
use crate::{Expr, ExprKind, Function};

/// Each says what its arguments are. A bound of a slice that was left out is `i64::MIN` or `i64::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Construct {
    /// The elements.
    Array,
    /// Arrays of one shape, which become the rows of one with a further dimension.
    Stack,
    /// An array or a `name`, and subscripts.
    Element,
    /// An array, and both bounds for each dimension.
    Slice,
    /// An array, the new element, and subscripts.
    SetElement,
    /// An array, an array of the new elements, and both bounds for each dimension.
    SetSlice,
    /// A `jsonb`, the new part, and the keys and positions that lead to it.
    SetJson,
    /// A constant record that names the fields, the oid of the row's type, and the fields.
    Row,
    /// The first two as for `Row`, and then a record or its text.
    CastRow,
    /// A record, the position of the field from 0, and its name.
    Field,
    /// `IS NULL` of a record.
    AllNull,
    /// `IS NOT NULL` of a record.
    NoneNull,
}

pub(crate) static CONSTRUCTS: LazyLock<Registry> = LazyLock::new(|| {
    Registry::new(|r| {
        r.add("ARRAY() -> any", |c| sized(Array::new(c.element(), c.args.to_vec()))).lax().construct(Construct::Array);
        r.add("ARRAY() -> any", |c| {
            stacked(c.element(), c.args, "multidimensional arrays must have array expressions with matching dimensions")
        })
        .lax()
        .construct(Construct::Stack);
        subscript::declare(r);
        record::declare(r);
    })
});

impl Construct {
    pub fn of(self, args: Vec<Expr>, ty: Type) -> Expr {
        let is_mine = |function: &&Function| function.construct == Some(self);
        let function = CONSTRUCTS.all().iter().find(is_mine).expect("every construct is declared");
        Expr { kind: ExprKind::Call(function, args), ty }
    }
}

impl Expr {
    pub fn as_construct(&self) -> Option<(Construct, &[Self])> {
        let ExprKind::Call(function, args) = &self.kind else { return None };
        Some((function.construct?, args))
    }

    /// Stands for the bound of a slice that was left out.
    pub fn open_bound(is_upper: bool) -> Self {
        Self::literal(Value::Int(if is_upper { i64::MAX } else { i64::MIN }), Type::Int8)
    }
}

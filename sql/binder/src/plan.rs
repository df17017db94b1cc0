//! The typed relational plan: what a query means, before any choice of how to run it.
//!
//! Each node yields a set of [`Slot`]s. A slot is defined by exactly one node and keeps its id all the way up.

use std::sync::Arc;

use fulmar_functions::{Aggregate, Expr, Function, Slot, WindowFunction};
use fulmar_state::Table;
use fulmar_types::Type;
use serde::{Deserialize, Serialize};

/// A whole query.
#[derive(Clone, Debug)]
pub struct Query {
    pub plan: Plan,
    pub columns: Vec<OutputColumn>,
    /// A name for each slot, for EXPLAIN. Its length is the first unused slot.
    pub slot_names: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OutputColumn {
    pub name: String,
    pub slot: Slot,
    pub ty: Type,
    /// The type modifier that PostgreSQL would report, which `ty` may know better.
    pub modifier: i32,
    /// The table's OID and the column's number, where the value comes straight from one.
    pub origin: Option<(u32, i16)>,
    /// The OID of the row type that a client is told of in place of `record`, for a table's rows.
    pub row_type: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Plan {
    /// `columns` pairs each slot with a position in `table.columns`.
    Scan {
        table: Arc<Table>,
        columns: Vec<(Slot, usize)>,
    },
    /// One row of no columns stands for a missing FROM.
    Values {
        columns: Vec<(Slot, Type)>,
        rows: Vec<Vec<Expr>>,
    },
    /// Yields each input row once for each result of the calls. They advance in step, and those that end give nulls.
    Expand {
        input: Box<Plan>,
        calls: Vec<SetCall>,
        /// Numbers each input row's results from 1.
        ordinality: Option<Slot>,
        /// Whether a row with no results is kept, beside nulls.
        outer: bool,
    },
    Filter {
        input: Box<Plan>,
        predicate: Expr,
    },
    /// Yields the input's slots and these, each computed from the input's alone.
    Map {
        input: Box<Plan>,
        exprs: Vec<(Slot, Expr)>,
    },
    /// The right side reads the left's slots if it is lateral or a correlated subquery.
    Join {
        kind: JoinKind,
        left: Box<Plan>,
        right: Box<Plan>,
        on: Expr,
    },
    /// Yields the keys and calls alone. With no keys it yields exactly one row.
    Aggregate {
        input: Box<Plan>,
        keys: Vec<(Slot, Expr)>,
        calls: Vec<(Slot, AggregateCall)>,
    },
    /// Yields the input's slots and the calls.
    Window {
        input: Box<Plan>,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        calls: Vec<(Slot, WindowCall)>,
    },
    /// `Map`, `Filter` and `Limit` above it keep the order.
    Sort {
        input: Box<Plan>,
        keys: Vec<SortKey>,
    },
    /// Both are int8 and read no slots; null means none.
    Limit {
        input: Box<Plan>,
        offset: Option<Expr>,
        count: Option<Expr>,
    },
    /// Each input lists its slots in the order, and of exactly the types, of `columns`.
    /// Only a union may have more than two inputs.
    SetOp {
        op: SetOp,
        all: bool,
        inputs: Vec<(Plan, Vec<Slot>)>,
        columns: Vec<(Slot, Type)>,
    },
    /// Yields the first input's rows, and then round by round the second's, until a round has none. Within the second,
    /// a `CteScan` of this `id` reads `columns` of the round before. Unless `all`, repeated rows are dropped.
    Recursive {
        id: u32,
        all: bool,
        /// As for `SetOp`.
        inputs: Box<[(Plan, Vec<Slot>); 2]>,
        columns: Vec<(Slot, Type)>,
    },
    /// Evaluates `body` once for all the `CteScan`s of this `id` under `input`, and yields `input`'s slots.
    With {
        id: u32,
        body: Box<Plan>,
        input: Box<Plan>,
    },
    /// `columns` gives each new slot, the body's slot that it copies, and their type.
    CteScan {
        id: u32,
        columns: Vec<(Slot, Slot, Type)>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinKind {
    Inner,
    Left,
    Full,
    /// A scalar subquery: a left join in which a second match is an error.
    Single,
    /// Yields the left's slots and a boolean: `on`, OR-ed over the right's rows in three-valued logic.
    /// That is `IN` and `ANY`; with `on` true it is `EXISTS`.
    Mark(Slot),
    /// The left's rows that have a match. Only the planner makes it.
    Semi,
    /// The left's rows that have none. Only the planner makes it.
    Anti,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOp {
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

/// A call of a set-returning function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetCall {
    pub function: &'static Function,
    pub args: Vec<Expr>,
    pub result: Type,
    /// Those of a record that is taken apart, with one of `outputs` for each. Else empty, and there is one output.
    pub fields: Vec<(String, Type)>,
    pub outputs: Vec<(Slot, Type)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AggregateCall {
    pub function: Aggregate,
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub order: Vec<SortKey>,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WindowCall {
    pub function: WindowFunction,
    pub args: Vec<Expr>,
    pub filter: Option<Expr>,
    pub frame: Frame,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub units: FrameUnits,
    pub start: FrameBound,
    pub end: FrameBound,
    pub exclusion: Option<Exclusion>,
}

/// The rows that a frame leaves out, of those that tie with the current one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exclusion {
    CurrentRow,
    Group,
    /// All but the current row.
    Ties,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FrameUnits {
    Rows,
    Range,
    Groups,
}

/// For rows and groups an offset is an int8, the same for all rows of a partition. For a range `limit` is the furthest sort key
/// in the frame, computed from the current row (`key - offset` or `key + offset`) and comparable with the key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FrameBound {
    Unbounded,
    CurrentRow,
    Preceding { offset: Expr, limit: Option<Expr> },
    Following { offset: Expr, limit: Option<Expr> },
}

impl WindowCall {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let bounds = [&self.frame.start, &self.frame.end].into_iter().filter_map(|bound| match bound {
            FrameBound::Preceding { offset, limit } | FrameBound::Following { offset, limit } => {
                Some(limit.iter().chain([offset]))
            }
            _ => None,
        });
        self.args.iter().chain(&self.filter).chain(bounds.flatten())
    }
}

impl Plan {
    /// One row of no columns.
    pub fn unit() -> Self {
        Self::Values { columns: Vec::new(), rows: vec![Vec::new()] }
    }

    pub fn is_unit(&self) -> bool {
        matches!(self, Self::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
    }

    pub fn filter(self, predicate: Expr) -> Self {
        if predicate == Expr::boolean(true) { self } else { Self::Filter { input: Box::new(self), predicate } }
    }

    pub fn map(self, exprs: Vec<(Slot, Expr)>) -> Self {
        if exprs.is_empty() { self } else { Self::Map { input: Box::new(self), exprs } }
    }

    pub fn join(self, kind: JoinKind, right: Self, on: Expr) -> Self {
        Self::Join { kind, left: Box::new(self), right: Box::new(right), on }
    }
}

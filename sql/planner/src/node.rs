//! The physical plan: joins ordered, sides chosen, constants folded, nothing correlated.

use std::sync::Arc;

use fulmar_binder::{AggregateCall, JoinKind, SetCall, SortKey, WindowCall};
use fulmar_functions::{Expr, Slot};
use fulmar_state::Table;
use fulmar_tables::Field;
use fulmar_types::{Test, Type};

#[derive(Debug)]
pub struct Node {
    pub op: Op,
    /// An estimate.
    pub rows: f64,
}

/// Each variant means what its namesake in [`fulmar_binder::Plan`] does.
#[derive(Debug)]
pub enum Op {
    Scan(Scan),
    Values {
        columns: Vec<(Slot, Type)>,
        rows: Vec<Vec<Expr>>,
    },
    Expand {
        input: Box<Node>,
        calls: Vec<SetCall>,
        ordinality: Option<Slot>,
        outer: bool,
    },
    /// A term that can fail sees only the rows that passed those before it.
    Filter {
        input: Box<Node>,
        terms: Vec<Expr>,
    },
    Map {
        input: Box<Node>,
        exprs: Vec<(Slot, Expr)>,
    },
    Join(Box<Join>),
    Aggregate {
        input: Box<Node>,
        keys: Vec<(Slot, Expr)>,
        calls: Vec<(Slot, AggregateCall)>,
    },
    Window {
        input: Box<Node>,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        calls: Vec<(Slot, WindowCall)>,
    },
    /// Only the first `top` rows are wanted.
    Sort {
        input: Box<Node>,
        keys: Vec<SortKey>,
        top: Option<usize>,
    },
    Limit {
        input: Box<Node>,
        offset: usize,
        count: Option<usize>,
    },
    UnionAll {
        inputs: Vec<(Node, Vec<Slot>)>,
        columns: Vec<(Slot, Type)>,
    },
    Recursive(Box<Recursive>),
    /// `columns` are the body's slots that some `CteScan` reads.
    With {
        id: u32,
        body: Box<Node>,
        columns: Vec<Slot>,
        input: Box<Node>,
    },
    CteScan {
        id: u32,
        columns: Vec<(Slot, Slot, Type)>,
    },
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub table: Arc<Table>,
    pub columns: Vec<(Slot, usize)>,
    /// What is at the positions from [`Field::first_position`] on, wherever the scan names one.
    pub fields: Vec<Field>,
    /// The whole predicate, which `tests` and `residual` together equal.
    pub filters: Vec<Expr>,
    /// The part that runs on the encodings, by position in the table.
    pub tests: Vec<(usize, Test)>,
    pub residual: Vec<Expr>,
    /// Keys of joins above, which the scan may use to drop rows early, and the positions they apply to.
    pub join_filters: Vec<(JoinFilterId, usize)>,
    /// Whether an aggregate above gives the same answer from an aggregate table's unmerged facts.
    pub absorbed: bool,
}

#[derive(Debug)]
pub struct Recursive {
    pub id: u32,
    pub all: bool,
    pub first: (Node, Vec<Slot>),
    /// The executor keeps it, to start it again for each round.
    pub step: (Arc<Node>, Vec<Slot>),
    pub columns: Vec<(Slot, Type)>,
}

/// A mark here is never null: it says whether the left row has a match.
#[derive(Debug)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Node,
    pub right: Node,
    /// With none, every pair of rows is tried.
    pub keys: Vec<JoinKey>,
    pub residual: Vec<Expr>,
    /// Which side is held in memory while the other streams past.
    pub build_left: bool,
}

#[derive(Debug)]
pub struct JoinKey {
    pub left: Expr,
    pub right: Expr,
    pub nulls_equal: bool,
    /// Set if scans on the other side wait for the build side's values of this key.
    pub filter: Option<JoinFilterId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JoinFilterId(pub u32);

impl Scan {
    pub fn field_at(&self, position: usize) -> Option<&Field> {
        self.fields.get(position.checked_sub(Field::first_position(&self.table))?)
    }

    pub fn type_at(&self, position: usize) -> Type {
        self.field_at(position).map_or_else(|| self.table.type_at(position), |field| field.ty(&self.table))
    }
}

impl Node {
    /// The node's own expressions, without its inputs'.
    pub(crate) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match &mut self.op {
            Op::Scan(scan) => scan.filters.iter_mut().chain(&mut scan.residual).collect(),
            Op::Values { rows, .. } => rows.iter_mut().flatten().collect(),
            Op::Expand { calls, .. } => calls.iter_mut().flat_map(|call| &mut call.args).collect(),
            Op::Filter { terms, .. } => terms.iter_mut().collect(),
            Op::Map { exprs, .. } => exprs.iter_mut().map(|(_, expr)| expr).collect(),
            Op::Join(join) => {
                let keys = join.keys.iter_mut().flat_map(|key| [&mut key.left, &mut key.right]);
                keys.chain(&mut join.residual).collect()
            }
            Op::Aggregate { keys, calls, .. } => {
                let calls = calls.iter_mut().flat_map(|(_, call)| call.exprs_mut());
                keys.iter_mut().map(|(_, key)| key).chain(calls).collect()
            }
            Op::Window { partition, order, calls, .. } => {
                let calls = calls.iter_mut().flat_map(|(_, call)| call.exprs_mut());
                partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr)).chain(calls).collect()
            }
            Op::Sort { keys, .. } => keys.iter_mut().map(|key| &mut key.expr).collect(),
            Op::Limit { .. } | Op::UnionAll { .. } | Op::Recursive(_) | Op::With { .. } | Op::CteScan { .. } => {
                Vec::new()
            }
        }
    }

    /// Tells it from the other nodes of its plan, for as long as that is not moved.
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub fn inputs(&self) -> Vec<&Self> {
        match &self.op {
            Op::Scan(_) | Op::Values { .. } | Op::CteScan { .. } => Vec::new(),
            Op::Expand { input, .. }
            | Op::Filter { input, .. }
            | Op::Map { input, .. }
            | Op::Aggregate { input, .. }
            | Op::Window { input, .. }
            | Op::Sort { input, .. }
            | Op::Limit { input, .. } => vec![input],
            Op::Recursive(query) => vec![&query.first.0, &query.step.0],
            Op::Join(join) => vec![&join.left, &join.right],
            Op::UnionAll { inputs, .. } => inputs.iter().map(|(input, _)| input).collect(),
            Op::With { body, input, .. } => vec![body, input],
        }
    }

    pub(crate) fn inputs_mut(&mut self) -> Vec<&mut Self> {
        match &mut self.op {
            Op::Scan(_) | Op::Values { .. } | Op::CteScan { .. } => Vec::new(),
            Op::Expand { input, .. }
            | Op::Filter { input, .. }
            | Op::Map { input, .. }
            | Op::Aggregate { input, .. }
            | Op::Window { input, .. }
            | Op::Sort { input, .. }
            | Op::Limit { input, .. } => vec![input],
            Op::Recursive(query) => {
                std::iter::once(&mut query.first.0).chain(Arc::get_mut(&mut query.step.0)).collect()
            }
            Op::Join(join) => vec![&mut join.left, &mut join.right],
            Op::UnionAll { inputs, .. } => inputs.iter_mut().map(|(input, _)| input).collect(),
            Op::With { body, input, .. } => vec![body, input],
        }
    }
}

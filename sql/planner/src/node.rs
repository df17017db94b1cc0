//! The physical plan: joins ordered, sides chosen, constants folded, nothing correlated.

use std::sync::Arc;

use fulmar_binder::{AggregateCall, JoinKind, SetCall, SortKey, WindowCall};
use fulmar_functions::{Expr, Slot};
use fulmar_state::Table;
use fulmar_tables::Field;
use fulmar_types::{Test, Type};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub op: Op,
    /// An estimate.
    pub rows: f64,
}

/// Each variant means what its namesake in [`fulmar_binder::Plan`] does.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

#[derive(Clone, Debug, Serialize, Deserialize)]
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recursive {
    pub id: u32,
    pub all: bool,
    pub first: (Node, Vec<Slot>),
    /// The executor keeps it, to start it again for each round.
    pub step: (Arc<Node>, Vec<Slot>),
    pub columns: Vec<(Slot, Type)>,
}

/// A mark here is never null: it says whether the left row has a match.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JoinKey {
    pub left: Expr,
    pub right: Expr,
    pub nulls_equal: bool,
    /// Set if scans on the other side wait for the build side's values of this key.
    pub filter: Option<JoinFilterId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JoinFilterId(pub u32);

impl Scan {
    pub fn field_at(&self, position: usize) -> Option<&Field> {
        self.fields.get(position.checked_sub(Field::first_position(&self.table))?)
    }

    pub fn type_at(&self, position: usize) -> Type {
        self.field_at(position).map_or_else(|| self.table.type_at(position), |field| field.ty(&self.table))
    }
}

impl Join {
    /// The side that streams past, and the side that is held.
    pub fn probe_and_build(&self) -> (&Node, &Node) {
        if self.build_left { (&self.right, &self.left) } else { (&self.left, &self.right) }
    }

    /// A key's expressions, in the same order.
    pub fn sides_of<'a>(&self, key: &'a JoinKey) -> (&'a Expr, &'a Expr) {
        if self.build_left { (&key.right, &key.left) } else { (&key.left, &key.right) }
    }

    /// Whether what it yields for a row of the build side depends on all the rows of the other.
    pub fn follows_build(&self) -> bool {
        self.kind == JoinKind::Full || (self.build_left && self.kind != JoinKind::Inner)
    }
}

impl Node {
    /// The slots that it can yield.
    pub fn columns(&self) -> Vec<(Slot, Type)> {
        let defined = |exprs: &[(Slot, Expr)]| exprs.iter().map(|(slot, expr)| (*slot, expr.ty)).collect::<Vec<_>>();
        let mut columns = match &self.op {
            Op::Scan(scan) => return scan.columns.iter().map(|&(slot, at)| (slot, scan.type_at(at))).collect(),
            Op::Values { columns, .. } | Op::UnionAll { columns, .. } => return columns.clone(),
            Op::Recursive(query) => return query.columns.clone(),
            Op::CteScan { columns, .. } => return columns.iter().map(|&(slot, _, ty)| (slot, ty)).collect(),
            Op::With { input, .. } => return input.columns(),
            Op::Aggregate { keys, .. } => defined(keys),
            _ => self.inputs().into_iter().flat_map(Self::columns).collect(),
        };
        match &self.op {
            Op::Map { exprs, .. } => columns.extend(defined(exprs)),
            Op::Aggregate { calls, .. } => columns.extend(calls.iter().map(|(slot, call)| (*slot, call.ty))),
            Op::Window { calls, .. } => columns.extend(calls.iter().map(|(slot, call)| (*slot, call.ty))),
            Op::Expand { calls, ordinality, .. } => {
                columns.extend(calls.iter().flat_map(|call| &call.outputs));
                columns.extend(ordinality.map(|slot| (slot, Type::Int8)));
            }
            Op::Join(join) if let JoinKind::Mark(mark) = join.kind => columns.push((mark, Type::Bool)),
            _ => {}
        }
        columns
    }

    /// The node's own expressions, without its inputs'.
    pub fn exprs(&self) -> Vec<&Expr> {
        fn sorted(keys: &[SortKey]) -> impl Iterator<Item = &Expr> {
            keys.iter().map(|key| &key.expr)
        }
        match &self.op {
            Op::Scan(scan) => scan.filters.iter().chain(&scan.residual).collect(),
            Op::Values { rows, .. } => rows.iter().flatten().collect(),
            Op::Expand { calls, .. } => calls.iter().flat_map(|call| &call.args).collect(),
            Op::Filter { terms, .. } => terms.iter().collect(),
            Op::Map { exprs, .. } => exprs.iter().map(|(_, expr)| expr).collect(),
            Op::Join(join) => join.keys.iter().flat_map(|key| [&key.left, &key.right]).chain(&join.residual).collect(),
            Op::Aggregate { keys, calls, .. } => {
                let calls = calls.iter().flat_map(|(_, it)| it.args.iter().chain(&it.filter).chain(sorted(&it.order)));
                keys.iter().map(|(_, key)| key).chain(calls).collect()
            }
            Op::Window { partition, order, calls, .. } => {
                partition.iter().chain(sorted(order)).chain(calls.iter().flat_map(|(_, call)| call.exprs())).collect()
            }
            Op::Sort { keys, .. } => sorted(keys).collect(),
            Op::Limit { .. } | Op::UnionAll { .. } | Op::Recursive(_) | Op::With { .. } | Op::CteScan { .. } => {
                Vec::new()
            }
        }
    }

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

    /// Itself and all that is under it, parents first.
    pub fn subtree(&self) -> Vec<&Self> {
        let (mut all, mut pending) = (Vec::new(), vec![self]);
        while let Some(node) = pending.pop() {
            pending.extend(node.inputs().into_iter().rev());
            all.push(node);
        }
        all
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

    pub fn inputs_mut(&mut self) -> Vec<&mut Self> {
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

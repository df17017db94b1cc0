//! Orders joins by cost, whatever order the SQL names them in, and picks each one's build side.

mod filters;
mod graph;
mod search;

use fulmar_binder::{JoinKind, Plan};
use fulmar_functions::{Expr, can_fail};
use fulmar_types::Result;

pub use filters::attach_filters;
use graph::{Graph, Relations};
use search::Shape;

use crate::choose::Chooser;
use crate::rewrite::{as_join_key, conjuncts, only_where};
use crate::{Join, JoinKey, Node, Op, SlotSet, tree};

/// Plans a tree of joins, with the filters among them.
pub fn choose(chooser: &mut Chooser, plan: Plan) -> Result<Node> {
    match plan {
        Plan::Join { kind: JoinKind::Full, left, right, on } => {
            let left_slots = tree::output_slots(&left);
            let (left, right) = (chooser.node(*left)?, chooser.node(*right)?);
            let rows = left.rows + right.rows;
            Ok(join(chooser, JoinKind::Full, left, right, conjuncts(on), &left_slots, rows))
        }
        plan => {
            let (graph, nodes) = Graph::new(chooser, plan)?;
            let shape = if chooser.orders_joins { search::cheapest(&graph) } else { search::as_written(&graph) };
            Ok(assemble(chooser, &graph, &shape, &mut nodes.into_iter().map(Some).collect::<Vec<_>>()))
        }
    }
}

fn assemble(chooser: &Chooser, graph: &Graph, shape: &Shape, nodes: &mut [Option<Node>]) -> Node {
    let Some((left, right)) = &shape.sides else {
        return nodes[shape.relations.trailing_zeros() as usize].take().expect("a shape names each relation once");
    };
    let (left_set, right_set): (Relations, Relations) = (left.relations, right.relations);
    let (left, right) = (assemble(chooser, graph, left, nodes), assemble(chooser, graph, right, nodes));
    let (terms, left_slots) = (graph.terms_between(left_set, right_set), graph.slots(left_set));
    match graph.attachment(right_set) {
        Some(attachment) => {
            let rows = left.rows * attachment.growth;
            let joined = join(chooser, attachment.kind, left, right, attachment.on.clone(), &left_slots, rows);
            Node { rows: shape.rows, ..chooser.filter(joined, terms) }
        }
        None => join(chooser, JoinKind::Inner, left, right, terms, &left_slots, shape.rows),
    }
}

fn join(
    chooser: &Chooser,
    kind: JoinKind,
    left: Node,
    right: Node,
    on: Vec<Expr>,
    left_slots: &SlotSet,
    rows: f64,
) -> Node {
    let (mut keys, mut residual) = (Vec::new(), Vec::new());
    for term in on {
        match as_join_key(&term, left_slots) {
            Some((left, right, nulls_equal)) => {
                // Keys are computed first, so one that can fail repeats the tests that were written before it.
                let before = residual.iter().filter(|test| tree::reads_only(test, left_slots)).cloned().collect();
                let left = only_where(Expr::all(before), left);
                keys.push(JoinKey { left, right: right.clone(), nulls_equal, filter: None });
            }
            None => residual.push(term),
        }
    }
    // Without a key every pair is tried. A test of the left row alone, as a key, spares the rows that fail it.
    let gates = |term: &Expr| tree::reads_only(term, left_slots) && !can_fail(term) && !term.is_volatile();
    if let Some(gate) = residual.iter().position(gates).filter(|_| keys.is_empty()) {
        keys.push(JoinKey {
            left: residual.remove(gate),
            right: Expr::boolean(true),
            nulls_equal: false,
            filter: None,
        });
    }
    // On a tie, and for small tables, the left streams, which keeps its rows in the order that users expect.
    const SMALL: f64 = 1000.0;
    let is_large = |key: &JoinKey| chooser.estimator.table_rows(&key.right).is_some_and(|rows| rows > SMALL);
    let is_worth_turning =
        right.rows > SMALL || keys.iter().any(is_large) || left.rows <= 1.0 && kind == JoinKind::Inner;
    let build_left = chooser.orders_joins && left.rows < right.rows && is_worth_turning;
    Node { op: Op::Join(Box::new(Join { kind, left, right, keys, residual, build_left })), rows }
}

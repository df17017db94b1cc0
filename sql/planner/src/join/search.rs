//! Finds the cheapest order for a graph of joins: exactly for a few relations, greedily for many.

use std::rc::Rc;

use super::graph::{Graph, Link, Relations};

/// The exact search takes 3ⁿ steps.
const MAX_EXACT: usize = 9;

// Costs are in rows passed on. A probe is cheap because the build side's keys filter its scan.
const BUILD: f64 = 2.0;
const PROBE: f64 = 0.3;

pub struct Shape {
    pub relations: Relations,
    pub rows: f64,
    cost: f64,
    pub sides: Option<(Rc<Shape>, Rc<Shape>)>,
}

pub fn cheapest(graph: &Graph) -> Rc<Shape> {
    let leaves = leaves(graph);
    let found = if graph.len() <= MAX_EXACT { exact(graph, leaves) } else { greedy(graph, leaves.collect()) };
    found.expect("the order that the query was written in is always allowed")
}

/// Joins each relation to all those that the query names before it.
pub fn as_written(graph: &Graph) -> Rc<Shape> {
    let join =
        |left: Rc<Shape>, right: Rc<Shape>| joined(&left, &right, graph.rows(left.relations | right.relations), 0.0);
    leaves(graph).reduce(join).expect("a graph has a relation")
}

fn leaves(graph: &Graph) -> impl Iterator<Item = Rc<Shape>> {
    let sets = (0..graph.len()).map(|at| 1 << at);
    sets.map(|relations| Rc::new(Shape { relations, rows: graph.rows(relations), cost: 0.0, sides: None }))
}

fn exact(graph: &Graph, leaves: impl Iterator<Item = Rc<Shape>>) -> Option<Rc<Shape>> {
    let mut best: Vec<Option<Rc<Shape>>> = vec![None; 1 << graph.len()];
    for leaf in leaves {
        best[leaf.relations as usize] = Some(leaf.clone());
    }
    for set in (1..best.len()).filter(|set| !set.is_power_of_two()) {
        let rows = graph.rows(set as Relations);
        // Subsets in ascending order, so that a tie keeps the written order.
        let subsets = std::iter::successors(Some(0), |&left: &usize| Some(left.wrapping_sub(set) & set)).skip(1);
        let splits = subsets.take_while(|&left| left != set).filter_map(|left| {
            let (left, right) = (best[left].as_ref()?, best[set ^ left].as_ref()?);
            Some((cost(graph, left, right, rows)?, left, right))
        });
        let cheapest = splits.min_by(|a, b| a.0.total_cmp(&b.0));
        best[set] = cheapest.map(|(cost, left, right)| joined(left, right, rows, cost));
    }
    best.pop().flatten()
}

fn greedy(graph: &Graph, mut shapes: Vec<Rc<Shape>>) -> Option<Rc<Shape>> {
    while shapes.len() > 1 {
        let pairs = shapes.iter().flat_map(|left| shapes.iter().map(move |right| (left, right)));
        let pairs: Vec<_> = pairs.filter(|(left, right)| left.relations != right.relations).collect();
        let keyed =
            |(left, right): &(&Rc<Shape>, &Rc<Shape>)| graph.link(left.relations, right.relations) == Some(Link::Keys);
        let any_keyed = pairs.iter().any(keyed);
        let candidates = pairs.into_iter().filter(|pair| !any_keyed || keyed(pair)).filter_map(|(left, right)| {
            let rows = graph.rows(left.relations | right.relations);
            Some(joined(left, right, rows, cost(graph, left, right, rows)?))
        });
        let next = candidates.min_by(|a, b| a.rows.total_cmp(&b.rows))?;
        shapes.retain(|shape| shape.relations & next.relations == 0);
        shapes.insert(0, next);
    }
    shapes.pop()
}

fn cost(graph: &Graph, left: &Shape, right: &Shape, rows: f64) -> Option<f64> {
    let work = match graph.link(left.relations, right.relations)? {
        Link::Keys => BUILD * left.rows.min(right.rows) + PROBE * left.rows.max(right.rows),
        Link::EveryPair => BUILD * left.rows * right.rows,
    };
    Some(left.cost + right.cost + work + rows)
}

fn joined(left: &Rc<Shape>, right: &Rc<Shape>, rows: f64, cost: f64) -> Rc<Shape> {
    let relations = left.relations | right.relations;
    Rc::new(Shape { relations, rows, cost, sides: Some((left.clone(), right.clone())) })
}

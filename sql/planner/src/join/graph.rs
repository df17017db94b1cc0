//! A tree of joins as a set of relations and the predicates between them.
//!
//! The right side of an outer, semi, anti or mark join is an *attachment*: it may be joined, alone and by its own
//! kind, to any set that holds the relations its condition reads. That commutes with inner joins.

use fulmar_binder::{JoinKind, Plan};
use fulmar_functions::{Expr, ExprKind, can_fail};
use fulmar_types::{CompareOp, Result};

use crate::choose::Chooser;
use crate::estimate::Estimator;
use crate::rewrite::{as_equality, as_join_key, conjuncts, implied_for, stays_above_joins};
use crate::{Node, SlotSet, tree};

/// One bit for each relation.
pub type Relations = u64;

pub struct Graph {
    relations: Vec<Relation>,
    predicates: Vec<Predicate>,
    /// Columns that equalities make equal, directly or through each other.
    classes: Vec<Vec<Member>>,
    /// Pairs of relations joined on several columns, which are not independent, and the factor that makes up for it.
    composite_keys: Vec<(Relations, f64)>,
}

struct Relation {
    slots: SlotSet,
    rows: f64,
    attachment: Option<Attachment>,
}

pub struct Attachment {
    pub kind: JoinKind,
    pub on: Vec<Expr>,
    needs: Relations,
    /// Rows out for each row on the left.
    pub growth: f64,
    /// The share of the left's rows that have a match.
    matched: f64,
    has_key: bool,
}

struct Predicate {
    term: Expr,
    reads: Relations,
    selectivity: f64,
}

struct Member {
    column: Expr,
    relation: Relations,
    distinct: f64,
}

/// How two sets of relations would be joined.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Keys,
    EveryPair,
}

struct Leaf {
    plan: Plan,
    join: Option<(JoinKind, Vec<Expr>)>,
}

fn flatten(plan: Plan, room: usize, leaves: &mut Vec<Leaf>, terms: &mut Vec<Expr>) {
    match plan {
        Plan::Filter { input, predicate } if matches!(*input, Plan::Join { .. }) && !stays_above_joins(&predicate) => {
            flatten(*input, room, leaves, terms);
            terms.extend(conjuncts(predicate));
        }
        Plan::Join { kind, left, right, on } if kind != JoinKind::Full && room >= 2 => {
            let before = leaves.len();
            flatten(*left, room - 1, leaves, terms);
            if kind == JoinKind::Inner && !on.is_volatile() {
                flatten(*right, room - (leaves.len() - before), leaves, terms);
                terms.extend(conjuncts(on));
            } else {
                leaves.push(Leaf { plan: *right, join: Some((kind, conjuncts(on))) });
            }
        }
        plan => leaves.push(Leaf { plan, join: None }),
    }
}

impl Graph {
    /// Also returns each relation's node.
    pub fn new(chooser: &mut Chooser, plan: Plan) -> Result<(Self, Vec<Node>)> {
        let (mut leaves, mut terms) = (Vec::new(), Vec::new());
        flatten(plan, Relations::BITS as usize, &mut leaves, &mut terms);
        let (relations, predicates, classes, composite_keys) = Default::default();
        let mut graph = Self { relations, predicates, classes, composite_keys };
        let mut nodes = Vec::new();
        for Leaf { plan, join } in leaves {
            let mut slots = tree::output_slots(&plan);
            let (node, attachment) = match join {
                Some((kind, on)) => {
                    let (node, attachment) = graph.attach(chooser, plan, kind, on)?;
                    if let JoinKind::Mark(mark) = kind {
                        slots = SlotSet::from([mark]);
                    }
                    (node, Some(attachment))
                }
                None => {
                    let mut own: Vec<_> = terms.extract_if(.., |term| tree::reads_only(term, &slots)).collect();
                    own.extend(terms.iter().filter_map(|term| implied_for(term, &slots)).flat_map(conjuncts));
                    let node = chooser.node(plan)?;
                    (chooser.filter(node, own), None)
                }
            };
            graph.relations.push(Relation { slots, rows: node.rows, attachment });
            nodes.push(node);
        }
        terms.into_iter().for_each(|term| graph.add_term(term, &chooser.estimator));
        graph.narrow_dimensions(&chooser.estimator);
        graph.find_composite_keys(&chooser.estimator);
        Ok((graph, nodes))
    }

    fn attach(&self, chooser: &mut Chooser, plan: Plan, kind: JoinKind, on: Vec<Expr>) -> Result<(Node, Attachment)> {
        // No error may arise for a row that the joins written before this one would drop.
        let needs = match kind == JoinKind::Single || on.iter().any(can_fail) {
            true => (1 << self.len()) - 1,
            false => on.iter().fold(0, |needs, term| needs | self.reads(term)),
        };
        let left_slots = self.slots(needs);
        let keys: Vec<_> = on.iter().filter_map(|term| as_join_key(term, &left_slots)).collect();
        let node = chooser.node(plan)?;
        let estimator = &chooser.estimator;
        let values = keys.iter().map(|(left, right, _)| estimator.distinct(left).or(estimator.distinct(right)));
        let values: Vec<_> = values.map(|values| values.unwrap_or(node.rows)).collect();
        // Several keys are not independent: together they have no more values than the larger side has rows.
        let most = keys.iter().filter_map(|(left, ..)| estimator.table_rows(left)).fold(node.rows, f64::max);
        let values = values.iter().copied().fold(values.iter().product::<f64>().min(most), f64::max).max(1.0);
        let residual = if keys.len() < on.len() { 0.5 } else { 1.0 };
        let matches = node.rows / values * residual;
        let matched = matches.min(0.9);
        let growth = match kind {
            JoinKind::Semi => matched,
            JoinKind::Anti => 1.0 - matched,
            JoinKind::Left | JoinKind::Inner => matches.max(1.0),
            _ => 1.0,
        };
        let has_key = !keys.is_empty();
        Ok((node, Attachment { kind, on, needs, growth, matched, has_key }))
    }

    fn add_term(&mut self, term: Expr, estimator: &Estimator) {
        let reads = self.reads(&term);
        let plain = |column: &Expr| column.as_slot().is_some() && self.attachment(self.reads(column)).is_none();
        match as_equality(&term) {
            Some((a, b, false)) if plain(a) && plain(b) && reads.count_ones() == 2 && self.equate(a, b, estimator) => {}
            _ => {
                // What the term implies for single relations has been counted in their rows.
                let inner = self.members(reads).filter(|relation| relation.attachment.is_none());
                let implied: Vec<_> = inner.filter_map(|relation| implied_for(&term, &relation.slots)).collect();
                let selectivity =
                    (estimator.conjunction(std::slice::from_ref(&term)) / estimator.conjunction(&implied)).min(1.0);
                // A left join makes nulls that no column's statistics count.
                let outer = self.attachment(reads).filter(|attachment| attachment.kind == JoinKind::Left);
                let unmatched = outer.filter(|_| matches!(term.kind, ExprKind::IsNull(_))).map(|it| 1.0 - it.matched);
                let selectivity = unmatched.map_or(selectivity, |unmatched| unmatched.max(selectivity));
                self.predicates.push(Predicate { term, reads, selectivity });
            }
        }
    }

    /// Joins the classes of two columns, unless that would put two columns of one relation in a class.
    fn equate(&mut self, a: &Expr, b: &Expr, estimator: &Estimator) -> bool {
        let [a, b] = [a, b].map(|column| {
            let known = self.classes.iter().position(|class| class.iter().any(|member| member.column == *column));
            known.unwrap_or_else(|| {
                let relation = self.reads(column);
                let rows = self.relations[relation.trailing_zeros() as usize].rows;
                let distinct = estimator.distinct(column).unwrap_or(rows);
                self.classes.push(vec![Member { column: column.clone(), relation, distinct }]);
                self.classes.len() - 1
            })
        });
        if a != b {
            if span(&self.classes[a]) & span(&self.classes[b]) != 0 {
                return false;
            }
            let merged = std::mem::take(&mut self.classes[b]);
            self.classes[a].extend(merged);
        }
        true
    }

    /// A calendar may span centuries, and the facts that refer to it a few years. A filter that leaves it few enough
    /// rows is taken to aim at those years, so that only their keys count.
    fn narrow_dimensions(&mut self, estimator: &Estimator) {
        for class in &mut self.classes {
            let ranges = class.iter().filter_map(|member| estimator.range(&member.column));
            let Some((low, high)) = ranges.reduce(|a, b| (a.0.max(b.0), a.1.min(b.1))) else { continue };
            for member in class {
                let Some((min, max)) = estimator.range(&member.column) else { continue };
                let shared = member.distinct * (high - low) / (max - min);
                if self.relations[member.relation.trailing_zeros() as usize].rows <= shared {
                    member.distinct = shared;
                }
            }
        }
    }

    fn find_composite_keys(&mut self, estimator: &Estimator) {
        for a in 0..self.relations.len() {
            for b in 0..a {
                let pair = 1 << a | 1 << b;
                let (mut columns, mut independent, mut widest, mut rows) = (0, 1.0, 1.0_f64, f64::INFINITY);
                for class in self.classes.iter().filter(|class| span(class) & pair == pair) {
                    let members = || class.iter().filter(|member| member.relation & pair != 0);
                    let distinct = members().map(|member| member.distinct).fold(1.0, f64::max);
                    rows = members().filter_map(|member| estimator.table_rows(&member.column)).fold(rows, f64::min);
                    (columns, independent, widest) = (columns + 1, independent * distinct, widest.max(distinct));
                }
                if columns > 1 {
                    self.composite_keys.push((pair, (independent / rows.max(widest)).max(1.0)));
                }
            }
        }
    }

    pub fn len(&self) -> usize {
        self.relations.len()
    }

    fn members(&self, set: Relations) -> impl Iterator<Item = &Relation> {
        self.relations.iter().enumerate().filter(move |(at, _)| set >> at & 1 == 1).map(|(_, relation)| relation)
    }

    fn reads(&self, term: &Expr) -> Relations {
        let read = self.relations.iter().enumerate().filter(|(_, relation)| tree::reads_any(term, &relation.slots));
        read.fold(0, |set, (at, _)| set | 1 << at)
    }

    pub fn slots(&self, set: Relations) -> SlotSet {
        self.members(set).flat_map(|relation| relation.slots.iter().copied()).collect()
    }

    /// The attachment that `set` consists of, if it is one.
    pub fn attachment(&self, set: Relations) -> Option<&Attachment> {
        self.relations.get(set.trailing_zeros() as usize).filter(|_| set.is_power_of_two())?.attachment.as_ref()
    }

    /// The estimated rows of all of `set` joined, which no order changes.
    pub fn rows(&self, set: Relations) -> f64 {
        let mut rows = 1.0;
        for relation in self.members(set) {
            let attached = relation.attachment.as_ref().filter(|_| !set.is_power_of_two());
            rows *= attached.map_or(relation.rows, |attachment| attachment.growth);
        }
        for class in &self.classes {
            let distinct = || class.iter().filter(|member| member.relation & set != 0).map(|member| member.distinct);
            rows *= distinct().reduce(f64::min).unwrap_or(1.0) / distinct().product::<f64>();
        }
        let applied = self.predicates.iter().filter(|predicate| predicate.reads & !set == 0 && !set.is_power_of_two());
        rows *= applied.map(|predicate| predicate.selectivity).product::<f64>();
        rows *= self.composite_keys.iter().filter(|(pair, _)| pair & !set == 0).map(|(_, by)| by).product::<f64>();
        if rows.is_nan() { f64::MAX.sqrt() } else { rows.clamp(1.0, f64::MAX.sqrt()) }
    }

    /// None if `right` may not be joined to `left` yet.
    pub fn link(&self, left: Relations, right: Relations) -> Option<Link> {
        if self.attachment(left).is_some() {
            return None;
        }
        let keyed = match self.attachment(right) {
            Some(attachment) if attachment.needs & !left != 0 => return None,
            Some(attachment) => attachment.has_key,
            None => {
                self.classes.iter().map(|class| span(class)).any(|span| span & left != 0 && span & right != 0)
                    || self.predicates_between(left, right).any(|term| as_equality(term).is_some())
            }
        };
        Some(if keyed { Link::Keys } else { Link::EveryPair })
    }

    /// The predicates that first apply when the two sets meet.
    fn predicates_between(&self, left: Relations, right: Relations) -> impl Iterator<Item = &Expr> {
        let applied = move |reads: Relations, set: Relations| reads & !set == 0 && !set.is_power_of_two();
        (self.predicates.iter())
            .filter(move |p| applied(p.reads, left | right) && !applied(p.reads, left) && !applied(p.reads, right))
            .map(|predicate| &predicate.term)
    }

    pub fn terms_between(&self, left: Relations, right: Relations) -> Vec<Expr> {
        let equalities = self.classes.iter().filter_map(|class| {
            let side = |set: Relations| Some(class.iter().find(|member| member.relation & set != 0)?.column.clone());
            Some(Expr::compare(CompareOp::Eq, side(left)?, side(right)?))
        });
        let mut terms: Vec<_> = equalities.chain(self.predicates_between(left, right).cloned()).collect();
        terms.sort_by_key(can_fail);
        terms
    }
}

fn span(class: &[Member]) -> Relations {
    class.iter().fold(0, |span, member| span | member.relation)
}

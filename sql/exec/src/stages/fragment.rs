//! A stage that is still being made: its scans, which are dealt to servers last, and its inputs from elsewhere.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow_schema::DataType;
use bytes::Bytes;
use fulmar_binder::JoinKind;
use fulmar_functions::{Expr, Optimization, PortableContext, Slot, slot_under};
use fulmar_planner::{JoinFilterId, Node, Op, SlotSet};
use fulmar_types::{Error, Result, Test, Type};

use super::job::Stage;
use super::split::{Cut, Dealt, Group, Piece, Rule, can_cut_alike};
use super::task::{Given, Head, Sends, Work, wire_schema};
use super::{Distributed, StageLog};
use crate::lower::{Layout, Scope, state_types};

#[derive(Default)]
pub struct Fragment {
    pub groups: Vec<Group>,
    /// By the address of the node that each stands for.
    pub inputs: HashMap<usize, (Layout, Input)>,
}

pub enum Input {
    /// The same for every task.
    Rows(Bytes),
    Shuffled(Arc<Stage>),
}

/// A scan's column that a slot repeats in every row.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub node: &'a Node,
    pub position: usize,
    pub ty: Type,
    pub set: &'a str,
}

/// Those of the node's columns that are `needed`.
pub fn layout_of(node: &Node, needed: &SlotSet) -> Layout {
    node.columns().into_iter().filter(|(slot, _)| needed.contains(slot)).collect()
}

pub fn slots_of(layout: &Layout) -> Vec<Slot> {
    layout.iter().map(|&(slot, _)| slot).collect()
}

/// Looks no further down than the nodes that `is_apart` picks.
pub fn origin<'a>(node: &'a Node, expr: &Expr, is_apart: &dyn Fn(&Node) -> bool) -> Option<Origin<'a>> {
    let slot = slot_under(expr).filter(|_| !is_apart(node))?;
    let definition = |exprs: &'a [(Slot, Expr)]| exprs.iter().find(|(own, _)| *own == slot).map(|(_, expr)| expr);
    match &node.op {
        Op::Scan(scan) => {
            let &(_, position) = scan.columns.iter().find(|(own, _)| *own == slot)?;
            Some(Origin { node, position, ty: scan.type_at(position), set: scan.table.server_set() })
        }
        Op::Filter { input, .. } | Op::Expand { input, .. } => origin(input, expr, is_apart),
        Op::Map { input, exprs } => origin(input, definition(exprs).unwrap_or(expr), is_apart),
        Op::Aggregate { input, keys, .. } => origin(input, definition(keys)?, is_apart),
        // The nulls that an outer join makes up are wherever their rows are.
        Op::Join(join) if join.kind != JoinKind::Full => origin(&join.left, expr, is_apart)
            .or_else(|| origin(&join.right, expr, is_apart).filter(|_| join.kind == JoinKind::Inner)),
        _ => None,
    }
}

impl Distributed {
    /// The ways to deal two scans so that the rows with equal values in these columns meet.
    pub(super) fn common_cuts(&self, one: Origin<'_>, other: Origin<'_>) -> Vec<Cut> {
        let is_shared = |cut: &Cut| self.places.cuts(other.node, other.position).any(|own| own == *cut);
        let cuts = self.places.cuts(one.node, one.position).filter(is_shared);
        cuts.filter(|_| one.set == other.set && can_cut_alike(one.ty, other.ty)).collect()
    }
}

impl Fragment {
    pub fn of_input(node: &Node, layout: Layout, input: Input) -> Self {
        Self { groups: Vec::new(), inputs: [(node.address(), (layout, input))].into() }
    }

    pub fn with(mut self, other: Self) -> Self {
        self.groups.extend(other.groups);
        self.inputs.extend(other.inputs);
        self
    }

    pub fn origin<'a>(&self, node: &'a Node, expr: &Expr) -> Option<Origin<'a>> {
        origin(node, expr, &|node| self.inputs.contains_key(&node.address()))
    }

    /// The place of the group that has the scan, if that can be cut so.
    pub fn group_for(&self, Origin { node, position, .. }: Origin<'_>, cut: Cut) -> Option<usize> {
        self.groups.iter().position(|group| group.allows(node.address(), position, cut))
    }

    /// Has all of `node`'s rows with one value of `expr` made by one task, if dealing its scans can do that.
    pub fn align(&mut self, query: &Distributed, node: &Node, expr: &Expr) -> bool {
        let Some(origin) = self.origin(node, expr) else { return false };
        let mut cuts = query.common_cuts(origin, origin).into_iter();
        let found = cuts.find_map(|cut| Some((self.group_for(origin, cut)?, cut)));
        found.map(|(group, cut)| self.groups[group].cut(origin.position, cut)).is_some()
    }

    fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.groups.iter().flat_map(|group| &group.pieces)
    }

    /// The stage that runs `top`, on the servers that have its files or those of its shuffled inputs.
    pub fn stage(&self, query: &Distributed, top: &Node, head: Head, scope: &Scope, role: Role) -> Result<Stage> {
        let (mut stage, scans) = self.outline(query, top, head, scope, role)?;
        let mut dealt = Dealt::new();
        self.groups.iter().try_for_each(|group| group.deal(&query.cluster.fleet, &mut dealt))?;
        for (server, _) in stage.inputs.iter().flat_map(|input| &input.tasks) {
            dealt.entry(server.node).or_insert_with(|| (server.clone(), Default::default()));
        }
        let pieces: HashMap<_, _> = self.pieces().map(|piece| (piece.address, piece)).collect();
        for (server, mut shares) in dealt.into_values() {
            let share = |scan| shares.remove(scan).or_else(|| Some(pieces.get(scan)?.share(&[], false)));
            let shares: Option<_> = scans.iter().map(share).collect();
            stage.tasks.push((server, shares.ok_or_else(|| Error::internal("a scan is in no group"))?));
        }
        Ok(stage)
    }

    /// The same with no tasks yet, and the addresses of its scans.
    pub fn outline(
        &self,
        query: &Distributed,
        top: &Node,
        head: Head,
        scope: &Scope,
        role: Role,
    ) -> Result<(Stage, Vec<usize>)> {
        let (mut plan, mut copy) = (top.clone(), Adapted::default());
        copy.adapt(&mut plan, top, self);
        let known = |id: JoinFilterId| Some((id, scope.join_filters.get(&id)?.known_test()?.clone()));
        let join_filters = copy.filters_read.into_iter().filter(|id| !copy.filters_made.contains(id)).filter_map(known);

        let (types, hashed) = sent_columns(top, &head.sends)?;
        let log = Arc::new(StageLog::new(role == Role::Shuffled, &head.sends));
        let is_partial = matches!(head.sends, Sends::Candidates(_) | Sends::States);
        let shown_above = top.inputs().into_iter().find(|_| is_partial).unwrap_or(top);
        query.run.counters(shown_above).stages.lock().push(log.clone());

        let mut context = PortableContext::from(&query.run.context);
        // A seek knows nothing of buckets or of places.
        if matches!(head.sends, Sends::Stream(_))
            || self.groups.iter().any(|group| matches!(group.rule, Rule::By(Cut::Buckets(_))))
        {
            context.optimizations.set(Optimization::LookupJoin, false);
        }
        let work = Arc::new(Work {
            stage: query.stages.fetch_add(1, Ordering::Relaxed),
            plan,
            given: copy.given,
            join_filters: join_filters.collect(),
            head,
            context,
            first_free_slot: scope.next_slot,
        });
        let schema = wire_schema(types);
        Ok((Stage { work, tasks: Vec::new(), schema, hashed, inputs: copy.shuffled, log }, copy.scans))
    }
}

/// Where a stage's rows go.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Gathered,
    Shuffled,
}

/// Their types, and which of them a shuffle would go by.
fn sent_columns(top: &Node, sends: &Sends) -> Result<(Vec<DataType>, Vec<usize>)> {
    let columns: HashMap<_, _> = top.columns().into_iter().collect();
    let types = |slots: &[Slot], last: Option<DataType>| {
        let ty = |slot| columns.get(slot).ok_or_else(|| Error::internal(format!("a stage does not yield {slot}")));
        slots.iter().map(|slot| Ok(ty(slot)?.arrow())).chain(last.map(Ok)).collect::<Result<_>>()
    };
    match (sends, &top.op) {
        (Sends::Rows(slots) | Sends::Candidates(slots), _) => Ok((types(slots, None)?, Vec::new())),
        (Sends::Hashed(slots, _) | Sends::Stream(slots), _) => {
            Ok((types(slots, Some(DataType::Int64))?, vec![slots.len()]))
        }
        (Sends::States, Op::Aggregate { keys, calls, .. }) => {
            Ok((state_types(keys, calls)?, (0..keys.len()).collect()))
        }
        (Sends::States, _) => Err(Error::internal("only an aggregation has states")),
    }
}

/// What is found as a copy of the plan is made fit to send. Lists are in the order of the plan.
#[derive(Default)]
struct Adapted {
    given: Vec<Given>,
    scans: Vec<usize>,
    shuffled: Vec<Arc<Stage>>,
    filters_read: Vec<JoinFilterId>,
    filters_made: Vec<JoinFilterId>,
}

impl Adapted {
    fn adapt(&mut self, node: &mut Node, original: &Node, fragment: &Fragment) {
        if let Some((layout, input)) = fragment.inputs.get(&original.address()) {
            node.op = Op::Values { columns: layout.clone(), rows: Vec::new() };
            return self.given.push(match input {
                Input::Rows(bytes) => Given::Rows(bytes.clone()),
                Input::Shuffled(stage) => {
                    self.shuffled.push(stage.clone());
                    if let Sends::States = stage.work.head.sends { Given::States } else { Given::Shuffled }
                }
            });
        }
        self.given.push(Given::Nothing(original.address()));
        match &mut node.op {
            Op::Scan(scan) => {
                self.scans.push(original.address());
                scan.tests.retain(|(_, test)| !matches!(test, Test::Text(_)));
                for &(id, _) in &scan.join_filters {
                    self.filters_read.extend((!self.filters_read.contains(&id)).then_some(id));
                }
            }
            Op::Join(join) => self.filters_made.extend(join.keys.iter().filter_map(|key| key.filter)),
            _ => {}
        }
        for (input, original) in node.inputs_mut().into_iter().zip(original.inputs()) {
            self.adapt(input, original, fragment);
        }
    }
}

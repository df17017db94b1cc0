//! Decides which nodes of a plan run on data servers.

use std::collections::HashMap;

use fulmar_functions::{Context, Expr, ExprKind, Optimization};
use fulmar_planner::{Node, Op, Scan};
use fulmar_tables::{Fleet, View};
use fulmar_types::{Result, Test};

use super::split::{self, Cut};
use super::task::text_tests;
use crate::lower::only_copies_rows;

/// In a large query, a scan or a result of groups is spread from this fraction of `fulmar.distribute_rows`.
const SPREAD_SHARE: u64 = 4;
/// The root takes a task's whole result before it uses any, so one server is not asked for more rows than this.
const MAX_WHOLE_RESULT_ROWS: f64 = 1e6;
/// Nor are several, for this many times the rows that they read: its reader may want only the first few.
const MAX_GROWTH: f64 = 4.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Root,
    /// With all that is under it.
    OneServer,
    /// Each makes some of its rows.
    Servers,
    /// An aggregation, top-k or limit that each server does on its own rows, and the root on their results.
    Both,
}

/// By the addresses of nodes.
#[derive(Default)]
pub struct Places {
    nodes: HashMap<usize, Place>,
    scans: HashMap<usize, Reading>,
}

/// What the catalog says of a scan whose rows can leave the root.
struct Reading {
    /// In the tablets that may match.
    rows: u64,
    /// None if it reads no file.
    set: Option<String>,
    /// Whether it has files, and the root is not one of their servers.
    needs_server: bool,
    cuts: Vec<(usize, Cut)>,
}

/// Of a subtree.
#[derive(Clone, Copy)]
struct Survey<'a> {
    /// Whether one server could run all of it.
    is_portable: bool,
    needs_server: bool,
    set: Option<&'a str>,
    has_spread: bool,
    scanned_rows: f64,
}

impl Places {
    /// None if all of the query runs here.
    pub fn of(root: &Node, view: &View, fleet: &Fleet, context: &Context) -> Result<Option<Self>> {
        if !fleet.has_servers() || !context.uses(Optimization::Distribution) {
            return Ok(None);
        }
        let mut scans = HashMap::new();
        read_scans(root, view, fleet, context, &mut scans)?;
        let least_rows = u64::from(context.distribution.least_rows);
        let is_large = scans.values().map(|scan| scan.rows).sum::<u64>() >= least_rows;
        let needs_server = scans.values().any(|scan| scan.needs_server);
        if !needs_server && (!is_large || only_copies_rows(root)) {
            return Ok(None);
        }
        let mut placer =
            Placer { scans: &scans, context, nodes: HashMap::new(), many_groups: least_rows / SPREAD_SHARE };
        placer.place(root, if is_large { least_rows / SPREAD_SHARE } else { u64::MAX }, true);
        let nodes = placer.nodes;
        Ok(nodes.values().any(|&place| place != Place::Root).then_some(Self { nodes, scans }))
    }

    /// Under a node that runs on one server, it means nothing.
    pub fn of_node(&self, node: &Node) -> Place {
        self.nodes.get(&node.address()).copied().unwrap_or_default()
    }

    /// The ways to deal a scan's rows so that equal values of a column meet.
    pub(super) fn cuts(&self, scan: &Node, position: usize) -> impl Iterator<Item = Cut> {
        let cuts = self.scans.get(&scan.address()).into_iter().flat_map(|reading| &reading.cuts);
        cuts.filter(move |(own, _)| *own == position).map(|&(_, cut)| cut)
    }
}

/// Each round of a recursive query is planned on its own, on the root.
fn placed_inputs(node: &Node) -> Vec<&Node> {
    if let Op::Recursive(query) = &node.op { vec![&query.first.0] } else { node.inputs() }
}

fn read_scans(
    node: &Node,
    view: &View,
    fleet: &Fleet,
    context: &Context,
    found: &mut HashMap<usize, Reading>,
) -> Result<()> {
    if let Op::Scan(scan) = &node.op {
        found.extend(read_scan(node, scan, view, fleet, context)?.map(|reading| (node.address(), reading)));
    }
    placed_inputs(node).into_iter().try_for_each(|input| read_scans(input, view, fleet, context, found))
}

fn read_scan(node: &Node, scan: &Scan, view: &View, fleet: &Fleet, context: &Context) -> Result<Option<Reading>> {
    let is_text = |(_, test): &&(usize, Test)| matches!(test, Test::Text(_));
    if !is_portable(node, context) || text_tests(scan).count() != scan.tests.iter().filter(is_text).count() {
        return Ok(None);
    }
    let Some(division) = view.divide_files(scan.table.id, &split::column_tests(scan, &[]))? else { return Ok(None) };
    let (table, files) = (division.table(), division.files().len());
    let placement = fleet.placement(table);
    if placement.servers().is_empty() {
        return if files > 0 && table.is_confined() { Err(table.no_server()) } else { Ok(None) };
    }
    Ok(Some(Reading {
        rows: (0..files).map(|file| division.rows_of(file)).sum(),
        set: (files > 0).then(|| table.server_set().to_owned()),
        needs_server: files > 0 && !placement.servers().contains(&fleet.id()),
        cuts: Cut::all_of(&division),
    }))
}

/// Without regard to its inputs.
fn is_portable(node: &Node, context: &Context) -> bool {
    let can_run = match &node.op {
        Op::Recursive(_) | Op::With { .. } | Op::CteScan { .. } => false,
        Op::Expand { calls, .. } => calls.iter().all(|call| {
            let outputs = call.outputs.iter().map(|&(slot, ty)| Expr::slot(slot, ty));
            let args = call.args.iter().cloned().chain(outputs).collect();
            Expr { kind: ExprKind::Call(call.function, args), ty: call.result }.is_portable(context)
        }),
        _ => true,
    };
    can_run && node.exprs().into_iter().all(|expr| expr.is_portable(context))
}

struct Placer<'a> {
    scans: &'a HashMap<usize, Reading>,
    context: &'a Context,
    nodes: HashMap<usize, Place>,
    many_groups: u64,
}

impl<'a> Placer<'a> {
    /// Scans of `many_rows` are spread. `is_passed_on` says whether the node's rows go to a reader that may stop early.
    fn place(&mut self, node: &Node, many_rows: u64, is_passed_on: bool) -> Survey<'a> {
        let (inputs, is_flood) = (placed_inputs(node), is_passed_on && node.rows > MAX_WHOLE_RESULT_ROWS);
        let passes_on = |input: &Node| match &node.op {
            Op::Limit { .. } => true,
            Op::Aggregate { .. } | Op::Sort { .. } | Op::Window { .. } => false,
            Op::Join(join) => is_flood && std::ptr::eq(input, join.probe_and_build().0),
            _ => is_flood,
        };
        let mut surveys: Vec<_> = inputs.iter().map(|input| self.place(input, many_rows, passes_on(input))).collect();
        // One small branch would otherwise bring all the rows of the large ones to the root.
        if matches!(node.op, Op::UnionAll { .. }) && inputs.iter().any(|input| self.is_spread(input)) {
            for (input, survey) in inputs.iter().zip(&mut surveys).filter(|(_, survey)| !survey.has_spread) {
                *survey = self.place(input, 0, passes_on(input));
            }
        }
        let reading = self.scans.get(&node.address());
        let is_portable = if let Op::Scan(_) = node.op { reading.is_some() } else { is_portable(node, self.context) };
        let (needs_server, set) =
            reading.map_or((false, None), |reading| (reading.needs_server, reading.set.as_deref()));
        let scanned_rows = reading.map_or(0.0, |reading| reading.rows as f64);
        let mut all = surveys
            .iter()
            .fold(Survey { is_portable, needs_server, set, has_spread: false, scanned_rows }, Survey::with);
        let place = match &node.op {
            _ if !is_portable => Place::Root,
            Op::Scan(_) if reading.is_some_and(|reading| reading.rows >= many_rows) => Place::Servers,
            Op::Join(_) | Op::Expand { .. } if is_flood && node.rows > MAX_GROWTH * all.scanned_rows => Place::Root,
            _ if all.has_spread => self.over_spread(node),
            Op::Scan(_) if needs_server => Place::OneServer,
            _ if all.is_portable && all.needs_server && result_rows(node) <= MAX_WHOLE_RESULT_ROWS => Place::OneServer,
            _ => Place::Root,
        };
        all.has_spread |= place == Place::Servers;
        self.nodes.insert(node.address(), place);
        all
    }

    /// For a portable node that has something spread under it.
    fn over_spread(&self, node: &Node) -> Place {
        let place_if = |holds: bool, place: Place| if holds { place } else { Place::Root };
        match &node.op {
            Op::Join(join) => {
                let (probe, build) = join.probe_and_build();
                let can_meet = !join.keys.is_empty() || !join.follows_build();
                let is_worth_sending = self.is_spread(build) || build.rows <= probe.rows.max(MAX_WHOLE_RESULT_ROWS);
                place_if(self.is_spread(probe) && can_meet && is_worth_sending, Place::Servers)
            }
            _ if !node.inputs().into_iter().all(|input| self.is_spread(input)) => Place::Root,
            Op::Aggregate { keys, .. } if !keys.is_empty() && node.rows >= self.many_groups as f64 => Place::Servers,
            Op::Aggregate { .. } | Op::Sort { top: Some(_), .. } | Op::Limit { count: Some(_), .. } => Place::Both,
            op => place_if(
                matches!(op, Op::Filter { .. } | Op::Map { .. } | Op::Expand { .. } | Op::UnionAll { .. }),
                Place::Servers,
            ),
        }
    }

    fn is_spread(&self, node: &Node) -> bool {
        self.nodes.get(&node.address()) == Some(&Place::Servers)
    }
}

fn result_rows(node: &Node) -> f64 {
    if let Op::Sort { top: Some(rows), .. } = node.op { node.rows.min(rows as f64) } else { node.rows }
}

impl Survey<'_> {
    fn with(self, other: &Self) -> Self {
        let is_one_set = self.set.zip(other.set).is_none_or(|(own, other)| own == other);
        Self {
            is_portable: self.is_portable && other.is_portable && is_one_set,
            needs_server: self.needs_server || other.needs_server,
            set: self.set.or(other.set),
            has_spread: self.has_spread || other.has_spread,
            scanned_rows: self.scanned_rows + other.scanned_rows,
        }
    }
}

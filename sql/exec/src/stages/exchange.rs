//! Chooses how rows meet, while the query runs: a join's strategy follows the size that its build side turns out to have.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use arrow_array::{Array, ArrayRef};
use arrow_select::concat::concat;
use bytes::Bytes;
use datafusion_execution::memory_pool::MemoryReservation;
use fulmar_functions::{Expr, Optimization};
use fulmar_planner::{Join, JoinKey, Node, Op, Scan, SlotSet};
use fulmar_types::{Error, Result, SqlState, canonical};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::fragment::{Fragment, Input, Role, layout_of, origin, slots_of};
use super::job::{Allowance, Stage};
use super::split::{self, Cut, Group, Rule};
use super::task::{Head, RowWriter, Sends};
use super::{Distributed, Place};
use crate::chunk::COPIED_BYTES;
use crate::errors::from_datafusion;
use crate::lower::{Layout, Scope, also, scan_under};
use crate::pipeline::{Chunks, schema_of};
use crate::scan::JoinFilter;
use crate::step::expression::Evaluator;
use crate::step::join::key_test;

/// A build side that is thought to have fewer rows is gathered even if it is co-partitioned: its keys may prune.
const FEW_BUILD_ROWS: f64 = 2048.0;
/// What a value is taken to need, until it is seen.
const VALUE_BYTES: f64 = 8.0;
/// Each task is sent its own copy of a broadcast, and the root holds them all.
const MAX_COPIES_BYTES: usize = 256 << 20;
/// Rows that the root has made go to servers in one message.
const MAX_SENT_BYTES: usize = 1 << 30;
/// A filtered stream's tasks take up to this many files each, since most may yield nothing.
const MAX_STREAMED_FILES: usize = 32;
const MAX_STREAMS_AT_ONCE: usize = 64;

struct Builder<'a> {
    query: &'a Arc<Distributed>,
    /// Gains the filters of the build sides that have been gathered.
    scope: Scope,
    /// For those build sides.
    memory: MemoryReservation,
}

impl Distributed {
    /// Runs `node` on servers once the result is read.
    pub fn gather(self: &Arc<Self>, node: &Node, head: Head, scope: Scope) -> Chunks {
        let (query, address) = (self.clone(), node.address());
        let started = async move {
            let node = query.root.subtree().into_iter().find(|node| node.address() == address);
            let mut builder = Builder { query: &query, scope, memory: query.run.reservation("broadcast") };
            let chunks = builder.job(node.ok_or_else(|| Error::internal("a stage is not in its plan"))?, head).await?;
            let memory = builder.memory;
            Ok::<_, Error>(chunks.inspect(move |_| _ = &memory))
        };
        stream::once(started).try_flatten().boxed()
    }
}

fn read_by(node: &Node, needed: &SlotSet) -> SlotSet {
    also(needed, node.exprs())
}

impl Builder<'_> {
    async fn job(&mut self, node: &Node, mut head: Head) -> Result<Chunks> {
        let is_whole = self.query.places.of_node(node) == Place::OneServer;
        let fragment = match (&head.sends, &node.op) {
            _ if is_whole => self.whole(node)?,
            (Sends::States, Op::Aggregate { input, .. }) => {
                self.fragment(input, read_by(node, &SlotSet::new())).await?
            }
            (Sends::Rows(slots) | Sends::Candidates(slots), _) => {
                self.fragment(node, slots.iter().copied().collect()).await?
            }
            _ => return Err(Error::internal("a stage that is not shuffled has no use for that")),
        };
        let streamed = scan_under(node).filter(|(_, scan)| !is_whole && !scan.table.is_aggregate());
        if let (Sends::Rows(slots), Some((_, scan))) = (&head.sends, streamed) {
            head.sends = Sends::Stream(slots.clone());
            return self.streams(fragment, node, head, scan);
        }
        self.query.run_gathered(&fragment, node, head, &self.scope, None)
    }

    /// A scan with no filter is read in its stored order, a file at a time.
    fn streams(&self, mut fragment: Fragment, node: &Node, head: Head, scan: &Scan) -> Result<Chunks> {
        let (stage, _) = fragment.outline(self.query, node, head, &self.scope, Role::Gathered)?;
        let piece = fragment.groups.pop().and_then(|mut group| group.pieces.pop());
        let piece = piece.ok_or_else(|| Error::internal("a stream has no scan"))?;
        let placement = piece.placement(&self.query.cluster.fleet)?;
        let at_once = (placement.servers().len() * self.query.run.threads + 1).min(MAX_STREAMS_AT_ONCE);
        let most_files = if scan.filters.is_empty() { 1 } else { MAX_STREAMED_FILES };
        let files_each = (piece.division.files().len() / at_once).clamp(1, most_files);
        let mut lots = Vec::new();
        for (node, files) in piece.files_by_server(&placement) {
            lots.extend(files.chunks(files_each).map(|files| (piece.server(node, Some(files[0])), files.to_vec())));
        }
        lots.sort_unstable_by_key(|(_, files)| files[0]);
        lots.extend((piece.division.fresh_rows() > 0).then(|| (piece.home(&placement), Vec::new())));
        let stages = lots.into_iter().map(move |(server, files)| Stage {
            tasks: vec![(server, [piece.share(&files, files.is_empty())].into())],
            ..stage.clone()
        });
        Ok(self.query.clone().run_in_turn(stages, at_once))
    }

    fn whole(&self, top: &Node) -> Result<Fragment> {
        let mut pieces = Vec::new();
        for node in top.subtree() {
            if let Op::Scan(scan) = &node.op {
                pieces.extend(self.scan(node, scan)?.pieces);
            }
        }
        Ok(Fragment { groups: vec![Group { pieces, rule: Rule::Whole }], ..Fragment::default() })
    }

    fn scan(&self, node: &Node, scan: &Scan) -> Result<Group> {
        let Distributed { view, run, .. } = &**self.query;
        let known = |(id, at): &(_, usize)| Some((*at, self.scope.join_filters.get(id)?.known_test()?.clone()));
        let division = split::divide(view, scan, &scan.join_filters.iter().filter_map(known).collect::<Vec<_>>())?;
        let division = division.ok_or_else(|| Error::internal("a scan's rows cannot leave this node"))?;
        run.counters(node).tablets_pruned.add(division.pruned());
        let columns: Vec<_> = scan.columns.iter().map(|&(_, at)| at).collect();
        let needs_merging = scan.table.is_aggregate()
            && !(scan.absorbed && view.scan_facts(scan.table.id, &scan.tests, &columns)?.is_some());
        Ok(Group::of(node.address(), division, needs_merging))
    }

    fn fragment<'f>(&'f mut self, node: &'f Node, needed: SlotSet) -> BoxFuture<'f, Result<Fragment>> {
        let made = async move {
            match &node.op {
                Op::Scan(scan) => Ok(Fragment { groups: vec![self.scan(node, scan)?], ..Fragment::default() }),
                Op::Join(join) => self.join(node, join, read_by(node, &needed)).await,
                Op::Aggregate { input, keys, .. } => {
                    let mut below = self.fragment(input, read_by(node, &SlotSet::new())).await?;
                    let may_align = self.query.run.context.uses(Optimization::CoPartitionedJoin);
                    if may_align && keys.iter().any(|(_, key)| below.align(self.query, input, key)) {
                        return Ok(below);
                    }
                    let head = Head { sends: Sends::States, limit: None };
                    let states = below.stage(self.query, node, head, &self.scope, Role::Shuffled)?;
                    Ok(Fragment::of_input(input, Layout::new(), Input::Shuffled(states.into())))
                }
                Op::UnionAll { inputs, .. } => {
                    let mut all = Fragment::default();
                    for (input, slots) in inputs {
                        all = all.with(self.fragment(input, slots.iter().copied().collect()).await?);
                    }
                    Ok(all)
                }
                Op::Filter { input, .. }
                | Op::Map { input, .. }
                | Op::Expand { input, .. }
                | Op::Sort { input, .. } => self.fragment(input, read_by(node, &needed)).await,
                _ => Err(Error::internal("a node that cannot be spread was placed on servers")),
            }
        };
        made.boxed()
    }

    async fn join(&mut self, node: &Node, join: &Join, read: SlotSet) -> Result<Fragment> {
        let (query, (probe, build)) = (self.query, join.probe_and_build());
        let (layout, counters) = (layout_of(build, &read), query.run.counters(node));
        let note = |strategy: String| _ = counters.exchange.set(strategy);
        let spread = match query.places.of_node(build) {
            Place::Servers => Some(self.fragment(build, read.clone()).await?),
            _ => None,
        };
        let limit_bytes = self.broadcast_limit(probe);
        let rows = match &spread {
            None => Some(self.collect(self.scope.rows_of(query, build, &slots_of(&layout))?, join, &layout).await?),
            Some(_) if !join.keys.is_empty() && self.is_better_left(join, &layout, limit_bytes) => None,
            Some(spread) => {
                let most_bytes = if join.keys.is_empty() { usize::MAX } else { limit_bytes };
                let allowance = Arc::new(Allowance { most_bytes, taken_bytes: AtomicUsize::new(0) });
                let head = Head { sends: Sends::Rows(slots_of(&layout)), limit: None };
                let chunks = query.run_gathered(spread, build, head, &self.scope, Some(allowance.clone()))?;
                match self.collect(chunks, join, &layout).await {
                    Err(_) if allowance.is_exceeded() => None,
                    rows => Some(rows?),
                }
            }
        };
        let mut probed = self.fragment(probe, read.clone()).await?;

        let mut built = match (rows, spread) {
            (Some(rows), spread) => {
                let size = format!("{}kB", rows.len().div_ceil(1024));
                let is_small = rows.len() <= limit_bytes || spread.is_some() || join.keys.is_empty();
                let built = Fragment::of_input(build, layout.clone(), Input::Rows(rows));
                if is_small && !join.follows_build() {
                    note(format!("broadcast ({size})"));
                    return Ok(probed.with(built));
                }
                built
            }
            (None, spread) => spread.unwrap_or_default(),
        };
        if let Some(cut) = self.align_sides(join, &mut probed, &mut built) {
            note(format!("co-partitioned by {}", if cut == Cut::Ranges { "key range" } else { "bucket" }));
            return Ok(probed.with(built));
        }
        note("shuffle".to_owned());
        let (probe_keys, build_keys) = join.keys.iter().map(|key| join.sides_of(key)).unzip();
        let shuffled = |fragment: &Fragment, side: &Node, keys: Vec<&Expr>| {
            let sends = Sends::Hashed(slots_of(&layout_of(side, &read)), keys.into_iter().cloned().collect());
            fragment.stage(query, side, Head { sends, limit: None }, &self.scope, Role::Shuffled)
        };
        let (probe_stage, mut build_stage) =
            (shuffled(&probed, probe, probe_keys)?, shuffled(&built, build, build_keys)?);
        // Rows that the root holds are hashed by any one server.
        if build_stage.tasks.is_empty() {
            build_stage.tasks.extend(probe_stage.tasks.first().map(|(server, _)| (server.clone(), [].into())));
        }
        let probed = Fragment::of_input(probe, layout_of(probe, &read), Input::Shuffled(probe_stage.into()));
        Ok(probed.with(Fragment::of_input(build, layout, Input::Shuffled(build_stage.into()))))
    }

    fn broadcast_limit(&self, probe: &Node) -> usize {
        let servers = probe.subtree().into_iter().filter_map(|node| match &node.op {
            Op::Scan(scan) => Some(self.query.cluster.fleet.placement(&scan.table).servers().len()),
            _ => None,
        });
        let servers = servers.max().unwrap_or(1).max(1);
        let copies_bytes = MAX_COPIES_BYTES.min(self.query.run.memory_bytes / 16);
        ((self.query.run.context.distribution.broadcast_kb as usize) << 10).min(copies_bytes / servers)
    }

    /// Whether a spread build side is sure to be too large to broadcast, or seems to be where its partners are.
    fn is_better_left(&self, join: &Join, layout: &Layout, limit_bytes: usize) -> bool {
        let (query, (probe, build)) = (self.query, join.probe_and_build());
        let is_counted = matches!(&build.op, Op::Scan(scan) if scan.filters.is_empty() && scan.join_filters.is_empty());
        let is_apart = |node: &Node| query.places.of_node(node) != Place::Servers;
        let is_alike = |key: &JoinKey| {
            let (of_probe, of_build) = join.sides_of(key);
            let origins = origin(probe, of_probe, &is_apart).zip(origin(build, of_build, &is_apart));
            origins.is_some_and(|(one, other)| !query.common_cuts(one, other).is_empty())
        };
        let may_align = query.run.context.uses(Optimization::CoPartitionedJoin)
            && (build.rows >= FEW_BUILD_ROWS || join.follows_build())
            && join.keys.iter().any(is_alike);
        may_align || (is_counted && build.rows * layout.len() as f64 * VALUE_BYTES / 2.0 > limit_bytes as f64)
    }

    /// Puts a scan of each side into one group, if that makes all matching rows meet.
    fn align_sides(&self, join: &Join, probed: &mut Fragment, built: &mut Fragment) -> Option<Cut> {
        let (probe, build) = join.probe_and_build();
        let keys = join.keys.iter().filter(|_| self.query.run.context.uses(Optimization::CoPartitionedJoin));
        let (cut, (one, own), (other, theirs)) =
            keys.map(|key| join.sides_of(key)).find_map(|(of_probe, of_build)| {
                let (one, other) = (probed.origin(probe, of_probe)?, built.origin(build, of_build)?);
                let mut cuts = self.query.common_cuts(one, other).into_iter();
                cuts.find_map(|cut| {
                    Some((cut, (one, probed.group_for(one, cut)?), (other, built.group_for(other, cut)?)))
                })
            })?;
        let mut joining = built.groups.remove(theirs);
        joining.cut(other.position, cut);
        probed.groups[own].cut(one.position, cut);
        probed.groups[own].pieces.extend(joining.pieces);
        Some(cut)
    }

    /// Takes all of a build side, and makes the join's filters from it.
    async fn collect(&mut self, mut chunks: Chunks, join: &Join, layout: &Layout) -> Result<Bytes> {
        let (run, slots, columns) = (&self.query.run, slots_of(layout), (0..layout.len()).collect::<Vec<_>>());
        let mut keys = Vec::new();
        for key in join.keys.iter().filter(|key| key.filter.is_some()) {
            let expr = join.sides_of(key).1;
            keys.push((key, expr.ty, Evaluator::new(expr, &slots)?, Vec::<ArrayRef>::new()));
        }
        let (mut writer, memory) =
            (RowWriter::new(schema_of(layout.iter().map(|(_, ty)| ty.arrow())))?, self.memory.new_empty());
        while let Some(chunk) = chunks.try_next().await? {
            for piece in chunk.select(&columns).split_to_fit(COPIED_BYTES) {
                writer.write(&piece)?;
                if writer.bytes() > MAX_SENT_BYTES {
                    return Err(too_large_to_send());
                }
                memory.try_resize(writer.bytes()).map_err(from_datafusion)?;
                for (_, ty, evaluator, values) in &mut keys {
                    values.push(canonical(&evaluator.eval(&piece, &run.context)?, *ty)?);
                }
            }
        }
        self.memory.grow(memory.free());
        for (key, ty, _, mut values) in keys {
            values.push(arrow_array::new_empty_array(&ty.arrow()));
            let values = concat(&values.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
            let test = key_test(&values, ty, None).filter(|_| !key.nulls_equal || values.null_count() == 0);
            self.scope.join_filters.extend(key.filter.map(|id| (id, JoinFilter::of(test))));
        }
        writer.finish()
    }
}

fn too_large_to_send() -> Error {
    Error::new(SqlState::ProgramLimitExceeded, "one side of a join is too large to send to the data servers")
        .detail(format!("The limit is {} MB.", MAX_SENT_BYTES >> 20))
        .hint("SET fulmar.enable_distribution = off runs the query on this node.")
}

//! Lets a server that ends early take over the last files of one that is slow, if it is their second choice.
//!
//! A server's files make one large task and a few small ones. It runs its own from the first, and others take them from
//! the last. So while all keep pace no file leaves its server, and those that do are the same each time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fulmar_planner::Node;
use fulmar_state::{NodeId, Placement};
use fulmar_types::Result;
use futures::{StreamExt, stream};
use parking_lot::Mutex;

use super::Distributed;
use super::fragment::{Fragment, Input, Role};
use super::job::{Allowance, Stage};
use super::split::{Group, Piece, Rule};
use super::task::{Head, Sends};
use crate::lower::Scope;
use crate::pipeline::Chunks;

/// Of a server's rows, for each of its small tasks from the last.
const TAIL_PERCENTS: [u64; 3] = [10, 15, 20];
/// Further tasks repay their price only if a server has this many times `fulmar.distribute_rows`.
const WORTH_CUTTING: u64 = 8;
/// Each task is sent the broadcasts anew, and sends its groups anew.
const MAX_BROADCAST_BYTES: usize = 256 << 10;
const MAX_GROUPS: f64 = 10_000.0;

/// The files of one task.
struct Lot {
    files: Vec<usize>,
    has_fresh: bool,
    /// The one other server that may run it.
    helper: Option<NodeId>,
}

/// Each server's tasks that have not begun, in its own order.
struct Lots(BTreeMap<NodeId, VecDeque<Lot>>);

impl Distributed {
    /// The rows of the stage that runs `top`.
    pub(super) fn run_gathered(
        self: &Arc<Self>,
        fragment: &Fragment,
        top: &Node,
        head: Head,
        scope: &Scope,
        allowance: Option<Arc<Allowance>>,
    ) -> Result<Chunks> {
        let Some((piece, lots)) = self.cut_finer(fragment, top, &head)? else {
            return Ok(self.run_job(fragment.stage(self, top, head, scope, Role::Gathered)?, allowance));
        };
        let (stage, _) = fragment.outline(self, top, head, scope, Role::Gathered)?;
        let (servers, lots): (Vec<_>, _) = (lots.0.keys().copied().collect(), Arc::new(Mutex::new(lots)));
        let work_of = |server: NodeId| {
            let (query, piece, lots, stage) = (self.clone(), piece.clone(), lots.clone(), stage.clone());
            let allowance = allowance.clone();
            let next = move || {
                let is_away = query.cluster.fleet.standing(server).is_avoided;
                let (owner, lot) = lots.lock().take(server, is_away)?;
                let node = lot.helper.filter(|_| is_away).unwrap_or(server);
                stage.log.taken_over.add(usize::from(node != owner));
                let task = (piece.server(node, Some(lot.files[0])), [piece.share(&lot.files, lot.has_fresh)].into());
                Some(query.run_job(Stage { tasks: vec![task], ..stage.clone() }, allowance.clone()))
            };
            stream::iter(std::iter::from_fn(next)).flatten().boxed()
        };
        Ok(stream::select_all(servers.into_iter().map(work_of)).boxed())
    }

    /// None unless the stage reads one large table by file, and little else.
    fn cut_finer(&self, fragment: &Fragment, top: &Node, head: &Head) -> Result<Option<(Arc<Piece>, Lots)>> {
        let [Group { pieces, rule: Rule::ByFile }] = &fragment.groups[..] else { return Ok(None) };
        let sizes =
            fragment.inputs.values().map(|(_, it)| if let Input::Rows(rows) = it { Some(rows.len()) } else { None });
        let is_light = sizes.sum::<Option<usize>>().is_some_and(|bytes| bytes <= MAX_BROADCAST_BYTES)
            && (!matches!(head.sends, Sends::States) || top.rows <= MAX_GROUPS);
        let (piece, least_rows) = (&pieces[0], WORTH_CUTTING * u64::from(self.run.context.distribution.least_rows));
        let placement = piece.placement(&self.cluster.fleet)?;
        let servers = placement.servers().len() as u64;
        if !is_light || head.limit.is_some() || servers < 2 || !(1..=piece.rows() / servers).contains(&least_rows) {
            return Ok(None);
        }
        let dealt = piece.files_by_server(&placement).into_iter().enumerate();
        let lots = dealt.map(|(at, (server, files))| (server, cut(piece, &placement, server, files, at == 0)));
        Ok(Some((Arc::new(piece.clone()), Lots(lots.collect()))))
    }
}

/// No lot is empty.
fn cut(piece: &Piece, placement: &Placement, owner: NodeId, files: Vec<usize>, has_fresh: bool) -> VecDeque<Lot> {
    let other_choice = |file: usize| {
        placement.choices(piece.division.files()[file].id).into_iter().flatten().find(|&choice| choice != owner)
    };
    let all_rows: u64 = files.iter().map(|&file| piece.division.rows_of(file)).sum();
    let mut left: Vec<_> = files.into_iter().map(|file| (file, other_choice(file))).collect();
    let mut lots = VecDeque::new();
    for percent in TAIL_PERCENTS {
        let [_, .., (_, helper)] = left[..] else { break };
        let (mut files, mut rows) = (Vec::new(), 0);
        while rows < all_rows * percent / 100
            && let Some(last) = left[1..].iter().rposition(|(_, other)| *other == helper)
        {
            let (file, _) = left.remove(last + 1);
            rows += piece.division.rows_of(file);
            files.push(file);
        }
        files.reverse();
        if !files.is_empty() {
            lots.push_front(Lot { files, has_fresh: false, helper });
        }
    }
    lots.push_front(Lot { files: left.into_iter().map(|(file, _)| file).collect(), has_fresh, helper: None });
    lots
}

impl Lots {
    /// With its owner. A server that is away takes none but its own.
    fn take(&mut self, server: NodeId, is_away: bool) -> Option<(NodeId, Lot)> {
        if let Some(own) = self.0.get_mut(&server)?.pop_front() {
            return Some((server, own));
        }
        self.0.iter_mut().filter(|_| !is_away).find_map(|(owner, lots)| {
            let last = lots.iter().rposition(|lot| lot.helper == Some(server))?;
            Some((*owner, lots.remove(last)?))
        })
    }
}

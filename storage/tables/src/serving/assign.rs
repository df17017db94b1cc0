//! Tells data servers which files of serving tables to pin: each file's first and second choice.
//!
//! Every root tells every server of its site, whenever the server's list or lease changes and now and then besides.
//! A data server that is a root pins for itself.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use fulmar_raft::Service;
use fulmar_state::{Catalog, DataFile, LeaseId, NodeId, Placement, Seating, Table, TableId};
use fulmar_types::Result;
use futures::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::herald::{MAX_WAIT, Notice};
use super::holdings::{Assignment, Held, Name, Request, Response};
use crate::Database;
use crate::courier::{Described, Edition};
use crate::database::Shared;

const LOOK_EVERY: Duration = Duration::from_millis(100);
const ANSWER_WITHIN: Duration = Duration::from_secs(1);
/// Makes up for loads that failed or had no room.
const REPEAT_AFTER: Duration = Duration::from_secs(10);

/// By server.
type Shares = BTreeMap<NodeId, Vec<Described>>;

/// What a server has last taken from this root.
struct Told {
    lease: LeaseId,
    files: Vec<Name>,
}

impl Database {
    /// What each data server that answers within a second has been told to pin, by table.
    pub async fn holdings(&self) -> Vec<(NodeId, TableId, Held)> {
        let (node, catalog) = (&self.shared.node, self.shared.node.catalog());
        let servers = catalog.cluster().members().filter(|&(id, member)| !member.roles.root && catalog.is_up(id));
        let ask = async |id| (id, timeout(ANSWER_WITHIN, node.ask(id, Service::Holdings, &Request::Report)).await);
        let (asks, mut all): (Vec<_>, _) = (servers.map(|(id, _)| ask(id)).collect(), Vec::new());
        for (id, answer) in join_all(asks).await {
            if let Ok(Ok(Response::Report(tables))) = answer {
                all.extend(tables.into_iter().map(|(table, held)| (id, table, held)));
            }
        }
        all
    }
}

impl Shared {
    /// Returns once the data servers have loaded their files of these tables, or have taken too long.
    pub async fn assign(&self, is_chosen: impl Fn(TableId) -> bool) {
        let (position, catalog) = (self.node.position(), self.node.catalog());
        let is_wanted = |table: &Table| table.is_serving() && is_chosen(table.id);
        if !self.node.has_peering() || !catalog.states().any(|state| is_wanted(&state.table)) {
            return;
        }
        let mut shares = self.shares(&catalog);
        shares.retain(|_, share| share.iter().any(|described| is_chosen(described.table.id)));
        let tell = |(&server, share): (_, &Vec<_>)| timeout(MAX_WAIT, self.tell(server, position, share.clone(), true));
        let calls: Vec<_> = shares.iter().map(tell).collect();
        join_all(calls).await;
    }

    /// Has the choices of files that no entry names yet load them, and waits for as long as `patience`.
    pub(super) async fn preload(&self, notices: &[Notice], patience: Duration) {
        let (catalog, mut shares, mut calls) = (self.node.catalog(), Shares::new(), Vec::new());
        for Notice { table, files } in notices {
            self.deal(&catalog, table, files.iter(), &mut shares);
        }
        for (server, share) in shares {
            for request in share.into_iter().map(Request::Expect) {
                calls.push(timeout(patience, self.node.ask::<_, Response>(server, Service::Holdings, &request)));
            }
        }
        join_all(calls).await;
    }

    fn shares(&self, catalog: &Catalog) -> Shares {
        let mut shares = Shares::new();
        for state in catalog.states().filter(|state| state.table.is_serving()) {
            self.deal(catalog, &state.table, state.files.iter(), &mut shares);
        }
        shares
    }

    fn deal<'a>(
        &self,
        catalog: &Catalog,
        table: &Arc<Table>,
        files: impl Iterator<Item = &'a Arc<DataFile>>,
        shares: &mut Shares,
    ) {
        let cluster = catalog.cluster();
        let (Some(here), Ok(edition)) = (cluster.member(self.node.id()), Edition::of(table)) else { return };
        let (placement, mut dealt) =
            (Placement::of(catalog, &here.site, table.server_set()), BTreeMap::<_, Vec<_>>::new());
        for file in files {
            for server in placement.choices(file.id).into_iter().flatten() {
                dealt.entry(server).or_default().push(file.clone());
            }
        }
        dealt.retain(|&server, _| cluster.member(server).is_some_and(|member| !member.roles.root));
        for (server, files) in dealt {
            shares.entry(server).or_default().push(Described { edition, table: table.clone(), files });
        }
    }

    /// Whether the server has taken it.
    async fn tell(&self, server: NodeId, position: u64, mut share: Vec<Described>, waits: bool) -> Result<bool> {
        let files = names_in(&share);
        let hold = |described| {
            let request = Request::Hold(Assignment { position, files: files.clone(), described, waits });
            self.node.ask::<_, Response>(server, Service::Holdings, &request)
        };
        let mut response = hold(Vec::new()).await?;
        if let Response::Lacks(lacking) = &response
            && !lacking.is_empty()
        {
            let lacking: HashSet<_> = lacking.iter().collect();
            share.retain_mut(|Described { edition, files, .. }| {
                files.retain(|file| lacking.contains(&(*edition, file.id)));
                !files.is_empty()
            });
            response = hold(share).await?;
        }
        Ok(matches!(response, Response::Lacks(lacking) if lacking.is_empty()))
    }

    /// Tells those whose list or lease is not the one in `told`. False if one has not taken it.
    async fn tell_changes(&self, position: u64, catalog: &Catalog, told: &mut BTreeMap<NodeId, Told>) -> bool {
        let (mut shares, mut earlier, mut calls) = (self.shares(catalog), std::mem::take(told), Vec::new());
        let site_of = |id| catalog.cluster().member(id).map(|member| &member.site);
        // Also those that are no data servers, since they may have been.
        for (server, _) in catalog.cluster().members().filter(|&(id, _)| site_of(id) == site_of(self.node.id())) {
            let Some((lease, _)) = catalog.lease_of(server).filter(|(_, lease)| lease.on_duty) else { continue };
            let share = shares.remove(&server).unwrap_or_default();
            let news = Told { lease, files: names_in(&share) };
            if earlier.remove(&server).is_some_and(|old| old.lease == news.lease && old.files == news.files) {
                told.insert(server, news);
            } else {
                calls.push(async move {
                    let taken = timeout(ANSWER_WITHIN, self.tell(server, position, share, false)).await;
                    matches!(taken, Ok(Ok(true))).then_some((server, news))
                });
            }
        }
        let answers = join_all(calls).await;
        let have_all = answers.iter().all(Option::is_some);
        told.extend(answers.into_iter().flatten());
        have_all
    }
}

fn names_in(share: &[Described]) -> Vec<Name> {
    share.iter().flat_map(|described| described.files.iter().map(|file| (described.edition, file.id))).collect()
}

pub(crate) async fn keep_assigning(shared: Arc<Shared>) {
    let (mut told, mut done, mut repeat_at) = (BTreeMap::new(), None::<(u64, Seating)>, Instant::now() + REPEAT_AFTER);
    loop {
        if Instant::now() >= repeat_at {
            (told, done, repeat_at) = (BTreeMap::new(), None, Instant::now() + REPEAT_AFTER);
        }
        // In this order, so that a list is never older than the position that it claims.
        let (position, catalog) = (shared.node.position(), shared.node.catalog());
        let epoch = catalog.files_epoch();
        let is_done = done.as_ref().is_some_and(|(done, seating)| *done == epoch && seating.holds_in(&catalog));
        if !is_done && shared.node.roles().root {
            done = shared.tell_changes(position, &catalog, &mut told).await.then(|| (epoch, Seating::of(&catalog)));
        }
        drop(catalog);
        sleep(LOOK_EVERY).await;
    }
}

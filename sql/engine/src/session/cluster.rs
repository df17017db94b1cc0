//! The cluster from SQL: the statements that change it, and the rows of the tables that describe it.

use std::collections::BTreeMap;
use std::pin::pin;

use fulmar_binder::{ClusterCommand, NodeName};
use fulmar_raft::{Node, NodeStatus};
use fulmar_state::{Catalog, NodeId, RoleId, TableId};
use fulmar_system::{
    CacheState, ClusterState, DataServerState, Live, LookupState, NodeState, PinState, PinnedState, SystemTable,
};
use fulmar_tables::{CacheStatus, Figures, Fleet, Held, Pinned, Standing, Traffic};
use fulmar_types::{Error, Result, SqlState};

use super::{Session, Severity};

impl Session {
    /// Returns once the change has taken effect. One that is cancelled may still do so.
    pub(super) async fn change_cluster(&mut self, command: &ClusterCommand) -> Result<&'static str> {
        self.check_alone(command.tag())?;
        self.check_writable(command.tag())?;
        self.catch_up().await?;
        if let ClusterCommand::DropNode { node, if_exists: true } = command
            && let Err(missing) = resolve(self.engine.node(), node)
        {
            self.notify(Severity::Notice, Error::new(SqlState::SuccessfulCompletion, format!("{missing}, skipping")));
        } else {
            self.interrupts.guard(pin!(change(self.engine.node(), command))).await?;
        }
        Ok(command.tag())
    }

    /// As much of it as these tables read.
    pub(super) async fn live_state(&self, tables: &[&SystemTable], reader: RoleId) -> Result<Live> {
        let (node, mut live) = (self.engine.node(), Live { now: self.context.statement_time, ..Live::default() });
        let reads = |name: &str| tables.iter().any(|system| system.is_live() && system.table.name == name);
        if reads("nodes") {
            let members = self.interrupts.guard(pin!(node.status())).await?;
            live.nodes = members.into_iter().map(|member| node_state(member, node.id())).collect();
        }
        live.cluster = reads("cluster").then(|| cluster_state(node));
        if reads("caches") || reads("data_servers") {
            let (depot, fleet) = (self.engine.database.depot(), self.engine.database.fleet());
            let mut figures = self.interrupts.guard(pin!(async { Ok(fleet.figures().await) })).await?;
            figures.insert(node.id(), depot.figures());
            live.data_servers = data_servers(&node.catalog(), &fleet, &figures);
            for (id, Figures { caches, .. }) in figures {
                live.caches.extend(caches.into_iter().map(|tier| cache_state(tier, id)));
            }
        }
        live.own_site = node.catalog().cluster().member(node.id()).map(|own| own.site.clone()).unwrap_or_default();
        if tables.iter().any(|system| system.table.name == "tables") {
            let pinned = self.engine.database.pinned().into_iter();
            live.pinned =
                pinned.map(|(table, Pinned { files, bytes })| (table, PinnedState { files, bytes })).collect();
        }
        if reads("serving_pins") {
            let holdings = self.interrupts.guard(pin!(async { Ok(self.engine.database.holdings().await) })).await?;
            live.pins = holdings.into_iter().map(pin_state).collect();
        }
        if reads("lookups") {
            live.lookups = self.engine.database.lookup_traffic().into_iter().map(lookup_state).collect();
        }
        self.describe_sessions(&mut live, reader, reads);
        Ok(live)
    }
}

async fn change(here: &Node, command: &ClusterCommand) -> Result<()> {
    match command {
        ClusterCommand::SetRoles { node, roles } if roles.root => here.set_roles(resolve(here, node)?, *roles).await,
        ClusterCommand::SetRoles { node, roles } => here.set_roles(resolve_spare(here, node)?, *roles).await,
        ClusterCommand::MoveToSet { node, set } => here.move_to_set(resolve(here, node)?, set).await,
        ClusterCommand::DropNode { node, .. } => here.remove(resolve_spare(here, node)?).await,
        ClusterCommand::SetLeader(node) => here.make_leader(resolve(here, node)?).await,
        ClusterCommand::SetFeatureLevel(level) => here.set_feature_level(*level).await,
    }
}

fn resolve(here: &Node, name: &NodeName) -> Result<NodeId> {
    let catalog = here.catalog();
    let found = catalog.cluster().members().find(|(id, member)| match name {
        NodeName::Id(named) => named == id,
        NodeName::Address(named) => *named == member.address,
    });
    found.map(|(id, _)| id).ok_or_else(|| {
        Error::new(SqlState::UndefinedObject, format!("node {name} does not exist"))
            .hint("Name a node by its node_id or address in fulmar.nodes.")
    })
}

/// A node that is not the last root, without which no statement could undo the change.
fn resolve_spare(here: &Node, name: &NodeName) -> Result<NodeId> {
    let (id, catalog) = (resolve(here, name)?, here.catalog());
    if catalog
        .cluster()
        .members()
        .any(|(other, member)| other != id && member.roles.root && !member.is_leaving && !member.is_standby)
    {
        return Ok(id);
    }
    Err(Error::new(SqlState::ObjectNotInPrerequisiteState, "a cluster needs at least one node with the root role"))
}

fn node_state(status: NodeStatus, here: NodeId) -> NodeState {
    NodeState {
        id: status.id,
        address: Some(status.address).filter(|address| !address.is_empty()),
        roles: status.roles,
        seat: status.seat,
        is_leader: status.is_leader,
        is_voter: status.is_voter,
        is_local: status.id == here,
        alive: status.alive,
        lag_entries: status.lag,
        release: status.release,
        max_feature_level: status.max_level,
    }
}

fn data_servers(catalog: &Catalog, fleet: &Fleet, figures: &BTreeMap<NodeId, Figures>) -> Vec<DataServerState> {
    let servers = catalog.cluster().members().filter(|(_, member)| member.is_data_server());
    let states = servers.map(|(id, member)| {
        let Standing { is_avoided, latency } = fleet.standing(id);
        let scanned_rows = figures.get(&id).map(|figures| figures.scanned_rows);
        let work = figures.get(&id).map(|figures| figures.work);
        DataServerState {
            id,
            member: member.clone(),
            is_up: catalog.is_up(id),
            is_avoided,
            latency,
            scanned_rows,
            jobs: work.map(|work| work.jobs),
            encoded_rows: work.map(|work| work.rows_encoded),
            merged_rows: work.map(|work| work.rows_merged),
            verified_bytes: work.map(|work| work.bytes_verified),
        }
    });
    states.collect()
}

fn cache_state(status: CacheStatus, node: NodeId) -> CacheState {
    let CacheStatus { tier, capacity_bytes, used_bytes, hits, misses, missed_bytes, evictions, pinned_bytes } = status;
    CacheState { node, tier, capacity_bytes, used_bytes, hits, misses, missed_bytes, evictions, pinned_bytes }
}

fn pin_state((node, table, Held { files, pinned }): (NodeId, TableId, Held)) -> PinState {
    PinState { node, table, files, pinned: PinnedState { files: pinned.files, bytes: pinned.bytes } }
}

fn lookup_state(traffic: Traffic) -> LookupState {
    let Traffic { server: node, seeks, requests, calls, descriptions, hedges, failures, patience, is_silent } = traffic;
    LookupState { node, seeks, requests, calls, descriptions, hedges, failures, patience, is_silent }
}

fn cluster_state(node: &Node) -> ClusterState {
    let (catalog, leader) = (node.catalog(), node.leader());
    ClusterState {
        id: node.cluster_id(),
        node: node.id(),
        leader: leader.map(|leader| leader.node),
        term: leader.map(|leader| leader.term),
        has_majority: node.failure().is_none() && node.is_in_touch(),
        feature_level: catalog.cluster().feature_level(),
        log_position: *node.changed().borrow(),
        version: catalog.version(),
    }
}

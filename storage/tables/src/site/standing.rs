//! How far each site has come, by asking its nodes.

use std::collections::BTreeMap;
use std::time::Duration;

use fulmar_raft::Service;
use fulmar_state::{NodeId, Site};
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::{Answer, Request};
use crate::Database;
use crate::database::Shared;

const ANSWER_WITHIN: Duration = Duration::from_secs(1);

/// What one node says of itself.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Standing {
    /// These two are what it serves.
    pub position: u64,
    pub version: u64,
    /// The last that its log has applied.
    pub latest_version: u64,
    superseded_at: Option<i64>,
    missing_bytes: u64,
}

impl Standing {
    pub fn of(shared: &Shared) -> Self {
        let (served, latest) = (shared.node.served(), shared.node.latest());
        let version = served.catalog().version();
        Self {
            position: served.position(),
            version,
            latest_version: latest.version(),
            superseded_at: latest.superseded_at(version),
            missing_bytes: if shared.node.is_standby() { shared.copies.missing_bytes(&latest) } else { 0 },
        }
    }

    pub async fn ask(shared: &Shared, node: NodeId) -> Option<Self> {
        if node == shared.node.id() {
            return Some(Self::of(shared));
        }
        match timeout(ANSWER_WITHIN, shared.node.ask(node, Service::Sites, &Request::Standing)).await {
            Ok(Ok(Answer::Standing(standing))) => Some(standing),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SiteRole {
    Primary,
    Standby,
    /// It took the commits until another was promoted.
    Fenced,
    /// The same, but it has not been heard from since, and may still take them.
    Unfenced,
}

#[derive(Clone, Debug)]
pub struct SiteStatus {
    pub site: Site,
    pub role: SiteRole,
    pub is_local: bool,
    /// Whether any of its nodes has answered. If none has, a second site's version and lag are not known.
    pub in_touch: bool,
    /// The newest that any of them serves.
    pub version: Option<u64>,
    pub lag_versions: Option<u64>,
    /// Since the first version that it lacks was committed.
    pub lag_micros: Option<i64>,
    pub lag_bytes: Option<u64>,
    /// For a former site, the first of its versions that this one lacks.
    pub lost_from: Option<u64>,
}

impl Database {
    /// The first site, the second ones, and those that were replaced.
    pub async fn sites(&self) -> Vec<SiteStatus> {
        let shared = &*self.shared;
        let catalog = shared.node.latest();
        let (cluster, here) = (catalog.cluster(), shared.node.id());
        let answers = join_all(cluster.replicas().map(|(node, _)| Standing::ask(shared, node))).await;
        let (latest, now) = (shared.node.latest(), shared.clock.now());
        let newest = answers.iter().flatten().map(|it| it.latest_version).fold(latest.version(), u64::max);
        let mut sites = BTreeMap::<_, Option<Standing>>::new();
        for ((_, member), answer) in cluster.replicas().zip(answers) {
            let best = sites.entry((member.is_standby, &member.site)).or_default();
            *best = best.iter().copied().chain(answer).max_by_key(|standing| standing.position);
        }
        let present = sites.into_iter().map(|((is_standby, site), standing)| {
            let (role, version) = match (is_standby, cluster.successor()) {
                (true, _) => (SiteRole::Standby, standing.map(|it| it.version)),
                (false, None) => (SiteRole::Primary, Some(newest)),
                (false, Some(_)) => (SiteRole::Fenced, Some(newest)),
            };
            let behind = standing.filter(|_| is_standby);
            let since = |it: Standing| it.superseded_at.or(latest.superseded_at(it.version)).unwrap_or(now);
            SiteStatus {
                site: site.clone(),
                role,
                is_local: cluster.member(here).is_some_and(|own| own.site == *site),
                in_touch: standing.is_some(),
                version,
                lag_versions: behind.map(|it| newest.saturating_sub(it.version)),
                lag_micros: behind.map(|it| now.saturating_sub(since(it)).max(0)),
                lag_bytes: behind.map(|it| it.missing_bytes),
                lost_from: None,
            }
        });
        let former = cluster.predecessors().iter().map(|old| SiteStatus {
            site: old.site.clone(),
            role: if old.fenced_at.is_some() { SiteRole::Fenced } else { SiteRole::Unfenced },
            is_local: false,
            in_touch: false,
            version: old.fenced_at,
            lag_versions: None,
            lag_micros: None,
            lag_bytes: None,
            lost_from: (old.fenced_at != Some(old.shared_version)).then_some(old.shared_version + 1),
        });
        present.chain(former).collect()
    }
}

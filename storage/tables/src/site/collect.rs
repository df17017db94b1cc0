//! Deletes the copies that no node of the site needs.
//!
//! A file that the log had named by some position, and that the catalog there no longer names, is never named again.
//! So it can go once every node of the site serves that position or a later one, and none has a reader that holds it.
//! A node that is down is waited for, since it must be able to start from the version that it last served.

use std::sync::Arc;

use fulmar_state::FileId;
use fulmar_types::Result;
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use super::{Complaint, neighbours};
use crate::database::Shared;
use crate::files::NamedIds;

pub(super) async fn keep_collecting(shared: Arc<Shared>) {
    let (mut complaint, mut succeeded_at) = (Complaint::default(), Instant::now());
    loop {
        sleep(shared.options.tick).await;
        let outcome = collect(&shared).await;
        if outcome.is_ok() {
            succeeded_at = Instant::now();
        }
        // A node that is a moment behind, or restarts, is not worth a line.
        if outcome.is_ok() || succeeded_at.elapsed() > shared.options.lease_timeout {
            complaint.note("delete unused copies", outcome);
        }
    }
}

async fn collect(shared: &Shared) -> Result<()> {
    let Shared { node, copies, .. } = shared;
    date_strays(shared).await;
    let served = node.served();
    let (position, named) = (served.position(), NamedIds::of(served.catalog()));
    drop(served);
    let is_retired = |(id, at): &(&FileId, &Option<u64>)| at.is_some_and(|at| at <= position) && !named.contains(id);
    let mut retired: Vec<_> = copies.present.lock().iter().filter(is_retired).map(|(id, _)| *id).collect();
    if retired.is_empty() {
        return Ok(());
    }
    retired.sort_unstable();
    let nodes = neighbours(&node.latest(), node.id());
    for held in join_all(nodes.into_iter().map(|other| shared.held_by(other, position, retired.clone()))).await {
        let held = held?;
        retired.retain(|id| held.binary_search(id).is_err());
    }
    let store = &shared.files.store;
    if !retired.is_empty() {
        // A promoted node may have been dropped from the cluster that this one still follows, and so was not asked.
        store.require_owner(store.owner().await?, node.cluster_id())?;
    }
    for id in retired {
        store.delete(id).await?;
        copies.present.lock().remove(&id);
    }
    Ok(())
}

/// A file that was found in the store may be one that another node has copied for a version still to come here. It was
/// named by the time that it was found, so by any position that the leader gives later.
async fn date_strays(shared: &Shared) {
    let Shared { node, copies, .. } = shared;
    let strays: Vec<_> = copies.present.lock().iter().filter(|(_, at)| at.is_none()).map(|(id, _)| *id).collect();
    if !strays.is_empty() && node.is_in_touch() && node.catch_up_with_log().await.is_ok() {
        let (position, mut present) = (node.position(), copies.present.lock());
        for id in strays {
            present.entry(id).and_modify(|at| *at = at.or(Some(position)));
        }
    }
}

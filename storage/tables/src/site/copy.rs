//! Copies the files that the latest catalog names, and serves the newest version whose files are all there.
//!
//! A file that the first site has deleted meanwhile is simply left out: a later catalog does not name it either.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use foldhash::{HashMap, HashSet};
use fulmar_raft::{Service, Stage, blocking};
use fulmar_state::{Catalog, FileId, NodeId};
use fulmar_types::{Error, Result, SqlState};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::source::PIECE_BYTES;
use super::{Answer, Complaint, Request, neighbours};
use crate::database::Shared;

const FILES_AT_ONCE: usize = 4;
/// In lease timeouts: how often the store is listed, which finds a copy that has gone missing.
const SURVEY_EVERY: u32 = 6;
/// In ticks.
const LONGEST_PAUSE: u32 = 8;
const SLOWEST_BYTES_A_SECOND: u64 = 100_000;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Wanted {
    id: FileId,
    bytes: u64,
}

/// What a node of a second site knows of its store.
#[derive(Default)]
pub(crate) struct Copies {
    /// Each with a position by which the log had named it, if one is known.
    pub(super) present: Mutex<HashMap<FileId, Option<u64>>>,
    has_grown: Notify,
    /// Counts the pieces and files that have arrived.
    pub(super) steps: AtomicU64,
    /// Held while the file is copied, which another node may ask for too.
    turns: Mutex<HashMap<FileId, Weak<tokio::sync::Mutex<()>>>>,
    /// Counts the changes of the node that files are read from.
    source: AtomicUsize,
    /// Nodes of this site that did not answer, and when.
    away: Mutex<BTreeMap<NodeId, Instant>>,
}

impl Copies {
    /// Those of the oldest versions first.
    fn missing<'a>(&self, catalogs: impl IntoIterator<Item = &'a Catalog>) -> Vec<Wanted> {
        let (present, mut seen) = (self.present.lock(), HashSet::default());
        let named = catalogs.into_iter().flat_map(Catalog::named_files);
        let mut files: Vec<_> = named.filter(|file| !present.contains_key(&file.id) && seen.insert(file.id)).collect();
        files.sort_by_key(|file| (file.since.max(*file.versions.end()), file.id));
        files.into_iter().map(|file| Wanted { id: file.id, bytes: file.bytes }).collect()
    }

    pub(super) fn missing_bytes(&self, catalog: &Catalog) -> u64 {
        self.missing([catalog]).iter().map(|file| file.bytes).sum()
    }

    fn turn_at(&self, file: FileId) -> Arc<tokio::sync::Mutex<()>> {
        let mut turns = self.turns.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(&file).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(file, Arc::downgrade(&turn));
        turn
    }
}

pub(super) async fn keep_serving(shared: Arc<Shared>) {
    let (Shared { node, copies, .. }, mut complaint) = (&*shared, Complaint::default());
    let mut applied = node.watch_applied();
    // By epoch of files, one that was missing. That spares a pass over all of them for each commit.
    let mut lacking = BTreeMap::new();
    loop {
        applied.mark_unchanged();
        let (stages, served) = (node.stages(), node.served());
        let is_whole = |stage: &Stage| {
            let (epoch, present) = (stage.catalog().files_epoch(), copies.present.lock());
            if epoch == served.catalog().files_epoch() {
                return true;
            }
            let known = lacking.get(&epoch).copied().filter(|id| !present.contains_key(id));
            let first = || stage.catalog().named_files().map(|file| file.id).find(|id| !present.contains_key(id));
            known.or_else(first).map(|id| lacking.insert(epoch, id)).is_none()
        };
        let epochs: Vec<_> = stages.iter().map(|stage| stage.catalog().files_epoch()).collect();
        let newest = stages.into_iter().rfind(is_whole);
        lacking.retain(|epoch, _| epochs.contains(epoch));
        drop(served);
        if complaint.note("serve a newer version", node.advance(newest).await) {
            sleep(shared.options.tick).await;
            continue;
        }
        tokio::select! {
            biased;
            _ = applied.changed() => {}
            () = copies.has_grown.notified() => {}
        }
    }
}

pub(super) async fn keep_copying(shared: Arc<Shared>) {
    let (Shared { node, options, .. }, mut complaint) = (&*shared, Complaint::default());
    let (mut applied, mut pause) = (node.watch_applied(), 1);
    let (mut surveyed_at, mut copied_epoch) = (None::<Instant>, None);
    loop {
        applied.mark_unchanged();
        let pass = async {
            if surveyed_at.is_none_or(|at| at.elapsed() >= options.lease_timeout * SURVEY_EVERY) {
                survey(&shared, surveyed_at.is_none()).await?;
                (surveyed_at, copied_epoch) = (Some(Instant::now()), None);
            }
            let epoch = Some(node.latest().files_epoch());
            if epoch != copied_epoch {
                copy_missing(&shared).await?;
                copied_epoch = epoch;
            }
            Ok(())
        };
        if complaint.note("copy the first site's files", pass.await) {
            sleep(options.tick * pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        } else {
            timeout(options.lease_timeout, applied.changed()).await.ok();
            pause = 1;
        }
    }
}

async fn survey(shared: &Shared, is_first: bool) -> Result<()> {
    let (Shared { node, copies, .. }, store) = (shared, &shared.files.store);
    let (listed, catalog) = (store.list().await?, node.latest());
    store.discard_drafts(|writer| (is_first && writer == node.id()) || catalog.cluster().has_removed(writer)).await?;
    let mut present = copies.present.lock();
    *present = listed.into_iter().map(|id| (id, present.get(&id).copied().flatten())).collect();
    copies.has_grown.notify_one();
    Ok(())
}

/// A file that fails does not keep the others from being copied.
async fn copy_missing(shared: &Shared) -> Result<()> {
    let Shared { node, copies, options, .. } = shared;
    // In this order, the position covers both catalogs.
    let (missing, position) = (copies.missing([&*node.catalog(), &*node.latest()]), node.position());
    let copy = async {
        let obtained = stream::iter(missing.clone()).map(|file| async move { (file.id, obtain(shared, file).await) });
        let (mut obtained, mut failures) = (obtained.buffer_unordered(FILES_AT_ONCE), BTreeMap::new());
        while let Some((id, outcome)) = obtained.next().await {
            match outcome {
                Ok(()) => {
                    copies.present.lock().insert(id, Some(position));
                    copies.steps.fetch_add(1, Relaxed);
                    copies.has_grown.notify_one();
                }
                Err(error) if error.state() == SqlState::ConnectionFailure => return Err(error),
                Err(error) => _ = failures.insert(id, error),
            }
        }
        let latest = node.latest();
        latest.named_files().find_map(|file| failures.remove(&file.id)).map_or(Ok(()), Err)
    };
    let hold = async {
        sleep(options.tick).await;
        loop {
            let ids = missing.iter().map(|file| file.id);
            let request = Request::Hold(ids.filter(|id| !copies.present.lock().contains_key(id)).collect());
            timeout(options.lease_timeout / 3, ask_source(shared, &request)).await.ok();
            sleep(options.lease_timeout / 3).await;
        }
    };
    tokio::select! {
        biased;
        copied = copy => copied,
        never = hold => never,
    }
}

/// Each file is one node's to copy, and any node's if that one fails. Copying it twice harms nothing.
async fn obtain(shared: &Shared, file: Wanted) -> Result<()> {
    let Shared { node, copies, options, .. } = shared;
    let mut copiers = neighbours(&node.latest(), node.id());
    copiers.retain(|copier| copies.away.lock().get(copier).is_none_or(|at| at.elapsed() >= options.lease_timeout));
    let copier = copiers.get((file.id.lease.0 ^ file.id.number) as usize % copiers.len().max(1));
    if let Some(&copier) = copier.filter(|&&copier| copier != node.id())
        && ask(shared, copier, &Request::Copy(file), file.bytes).await.is_err()
    {
        copies.away.lock().insert(copier, Instant::now());
    }
    copy_here(shared, file).await
}

pub(super) async fn copy_here(shared: &Shared, file: Wanted) -> Result<()> {
    let (store, turn) = (&shared.files.store, shared.copies.turn_at(file.id));
    let _turn = turn.lock().await;
    if store.has_copy(file.id, file.bytes).await? {
        return Ok(());
    }
    let bytes = fetch(shared, file).await?;
    let whole = bytes.clone();
    blocking(move || fulmar_artus::inspect(whole).map(drop)).await.map_err(|error| damaged(file, error.message()))?;
    store.put_copy(file.id, bytes, shared.node.id()).await
}

async fn fetch(shared: &Shared, file: Wanted) -> Result<Bytes> {
    let mut whole = BytesMut::new();
    for start in (0..file.bytes).step_by(PIECE_BYTES as usize) {
        let end = file.bytes.min(start + PIECE_BYTES);
        whole.extend_from_slice(&ask_source(shared, &Request::Read(file.id, start..end)).await?.into_bytes()?);
        shared.copies.steps.fetch_add(1, Relaxed);
        if whole.len() as u64 != end {
            return Err(damaged(file, "its size is not the one in the catalog"));
        }
    }
    Ok(whole.freeze())
}

/// Stays with one node of the first site until that fails.
async fn ask_source(shared: &Shared, request: &Request) -> Result<Answer> {
    let (node, changes) = (&shared.node, &shared.copies.source);
    let sources: Vec<_> = node.latest().cluster().primary_replicas().map(|(id, _)| id).collect();
    let (first, mut failure) = (changes.load(Relaxed), None);
    for change in first..first + sources.len() {
        match ask(shared, sources[(node.id().0 as usize + change) % sources.len()], request, PIECE_BYTES).await {
            Ok(answer) => {
                changes.fetch_max(change, Relaxed);
                return Ok(answer);
            }
            // What a node says of the file tells more than that another is down.
            Err(error) => failure = failure.filter(|_| error.state() == SqlState::ConnectionFailure).or(Some(error)),
        }
    }
    Err(failure.unwrap_or_else(|| Error::new(SqlState::ConnectionFailure, "no node of the first site is known")))
}

/// For a request that moves about so many `bytes`.
pub(super) async fn ask(shared: &Shared, to: NodeId, request: &Request, bytes: u64) -> Result<Answer> {
    let limit = shared.options.lease_timeout + Duration::from_secs(bytes / SLOWEST_BYTES_A_SECOND);
    let late = |_| Error::new(SqlState::ConnectionFailure, format!("node {to} did not answer in time"));
    timeout(limit, shared.node.ask(to, Service::Sites, request)).await.map_err(late)?
}

fn damaged(file: Wanted, how: &str) -> Error {
    Error::new(SqlState::DataCorrupted, format!("the first site's file {} is damaged: {how}", file.id))
}

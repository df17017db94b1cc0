//! What a node offers for the sake of second sites, whose nodes serve an older catalog than they have applied.

use std::sync::Arc;

use fulmar_state::{Catalog, Successor, removed};
use fulmar_types::{Error, Result, SqlState};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::Node;
use crate::Fenced;
use crate::mirror::{Mirror, Stage, version_with};

impl Node {
    /// Whether it is in a second site, which holds for as long as it runs.
    #[inline]
    pub fn is_standby(&self) -> bool {
        self.machine.mirror().is_some()
    }

    /// So that it can serve what it has while the first site is away.
    pub(super) fn take_part_later(&self) {
        let replica = Arc::clone(&self.replica);
        self.tasks.lock().spawn(async move {
            if let Err(error) = replica.take_part().await {
                replica.group.fail(error);
            }
        });
    }

    /// As [`Self::catalog`], but with all that is applied. Its files may not be in a second site's store yet.
    pub fn latest(&self) -> Arc<Catalog> {
        self.machine.catalog()
    }

    /// How many entries that holds.
    pub fn watch_applied(&self) -> watch::Receiver<u64> {
        self.machine.watch_position()
    }

    /// Brings it up to date as of this call. 57P03 without a majority.
    pub fn catch_up_with_log(&self) -> BoxFuture<'_, Result<()>> {
        self.replica.catch_up().boxed()
    }

    pub(super) async fn catch_up_in(&self, mirror: &Mirror) -> Result<()> {
        let began = Instant::now();
        self.replica.catch_up().await?;
        self.reach(self.machine.position()).await?;
        mirror.note_current(began);
        Ok(())
    }

    /// Whether a majority has lately answered.
    pub fn is_in_touch(&self) -> bool {
        self.is_alone() || self.replica.is_in_touch()
    }

    /// [`Self::catalog`] with its position.
    pub fn served(&self) -> Stage {
        self.machine.mirror().map_or_else(|| Stage(self.machine.image()), Mirror::served)
    }

    /// What could be served next, oldest first.
    pub fn stages(&self) -> Vec<Stage> {
        self.machine.mirror().map(|mirror| mirror.stages(self.machine.image(), self.id())).unwrap_or_default()
    }

    /// Serves a stage whose files are all there, if one is given, and stores how far the log is committed. To be run
    /// to its end, or not followed by another.
    pub fn advance(&self, to: Option<Stage>) -> BoxFuture<'_, Result<()>> {
        async move {
            let Some(mirror) = self.machine.mirror() else { return Ok(()) };
            mirror.advance(to, self.machine.image().position()).await
        }
        .boxed()
    }

    /// With the entries that this node has stored, and does not know to be committed.
    pub fn last_logged_version(&self) -> u64 {
        let image = self.machine.image();
        let entries = self.replica.group.log.entries_from(image.position());
        version_with(image, &entries)
    }

    /// None unless the log has fenced this cluster.
    pub fn fenced(&self) -> Option<Fenced> {
        self.replica.fenced()
    }

    /// In favour of this node's site, unless it is fenced already. Waits for as long as an election may take.
    pub fn fence_first_site(&self) -> BoxFuture<'_, Result<Fenced>> {
        async move {
            let (catalog, timing, began) = (self.latest(), self.replica.group.tuning.timing, Instant::now());
            let own = catalog.cluster().member(self.id()).ok_or_else(removed)?;
            let successor = Successor { site: own.site.clone(), address: own.address.clone() };
            let addresses: Vec<_> = catalog.cluster().primary_replicas().map(|(_, it)| it.address.clone()).collect();
            loop {
                if let Some(fenced) = self.fenced() {
                    return Ok(fenced);
                }
                match self.replica.fence_at(self.cluster_id(), &addresses, &successor).await {
                    Err(_) if began.elapsed() < timing.patience => sleep(timing.heartbeat).await,
                    fenced => return fenced,
                }
            }
        }
        .boxed()
    }

    /// Refuses with 25006 in a second site, and in one that is fenced.
    #[inline]
    pub fn check_writable(&self, command: &str) -> Result<()> {
        if !self.has_peering() {
            return Ok(());
        }
        if self.is_standby() {
            return Err(self.read_only(command));
        }
        self.latest().cluster().successor().map_or(Ok(()), |successor| Err(successor.refusal()))
    }

    pub(super) fn read_only(&self, command: &str) -> Error {
        let catalog = self.latest();
        let site = catalog.cluster().successor().map_or(catalog.cluster().primary_site(), |successor| &successor.site);
        Error::new(SqlState::ReadOnlySqlTransaction, format!("cannot execute {command} in a second site"))
            .hint(format!("Connect to site \"{site}\", which takes the commits."))
    }

    /// Makes [`Self::stopped`] return.
    pub fn stop(&self, reason: Error) {
        self.replica.group.fail(reason);
    }
}

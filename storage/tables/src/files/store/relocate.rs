//! Moves a stopped server's files to another store.
//!
//! The markers change in an order that never leaves two stores in use: the new one is marked as being filled, the
//! files are copied, the old one is marked as moved, and the new one is put in use. A run that is cut short anywhere is
//! finished by the next. Nothing is deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{self, Path};
use std::sync::Arc;

use fulmar_raft::{Disk, RealDisk, StoppedLog, blocking};
use fulmar_state::{ClusterId, FileId};
use fulmar_types::{Error, Result, SqlState};
use futures::{StreamExt, TryStreamExt, stream};

use super::marker::{Marker, State};
use super::{Kind, Store, StoreLocation, name_of};
use crate::Options;
use crate::database::LOG_FOLDER;

const FILES_AT_ONCE: usize = 4;

#[derive(Debug, Default, PartialEq)]
pub struct MoveReport {
    pub from: String,
    pub to: String,
    pub files: usize,
    /// Of those, the ones that an earlier run had not copied.
    pub copied: usize,
    pub copied_bytes: u64,
}

/// Every node of a cluster must be stopped. Only the one whose data folder this is can be seen to be.
pub async fn move_store(dir: &Path, from: &StoreLocation, to: &StoreLocation) -> Result<MoveReport> {
    move_store_on(dir, Arc::new(RealDisk), from, to).await
}

pub(crate) async fn move_store_on(
    dir: &Path,
    disk: Arc<dyn Disk>,
    from: &StoreLocation,
    to: &StoreLocation,
) -> Result<MoveReport> {
    let open = |location| Store::open(disk.clone(), dir, location, Options::default().reserved_bytes);
    let (from, to, log_folder) = (open(from), open(to), dir.join(LOG_FOLDER));
    let not_a_database =
        || Error::new(SqlState::UndefinedFile, format!("directory \"{}\" is not a Fulmar data folder", dir.display()));
    let log = blocking(move || StoppedLog::read(&log_folder, disk)).await?.ok_or_else(not_a_database)?;
    let catalog = log.catalog.as_ref().map_err(|faults| faults[0].clone())?;
    let named = catalog.named_files().map(|file| (file.id, file.bytes)).collect();
    let cluster = log.cluster.ok_or_else(not_a_database)?;
    Move { from, to, cluster, named }.run().await
}

struct Move {
    from: Store,
    to: Store,
    cluster: ClusterId,
    /// The size of each file that the catalog names.
    named: BTreeMap<FileId, u64>,
}

impl Move {
    async fn run(&self) -> Result<MoveReport> {
        let (from, to) = (&self.from, &self.to);
        let mut report = MoveReport { from: from.name(), to: to.name(), ..MoveReport::default() };
        let moved = State::MovedTo(self.target_name());
        let source = from.marker().await?;
        from.require_owner(source.as_ref().map(|marker| marker.cluster), self.cluster)?;
        if let Some(Marker { state: State::Copy(_), .. }) = source {
            return Err(from.refused("is a second site's: to move it, begin a site on the new store"));
        }
        if source == Some(self.marker(moved.clone())) {
            let target = to.marker().await?;
            to.require_owner(target.as_ref().map(|marker| marker.cluster), self.cluster)?;
            if target != Some(self.marker(State::Filling)) {
                to.owner().await?;
            }
        } else {
            from.owner().await?;
            self.begin().await?;
            self.copy_all(&mut report).await?;
            from.mark(self.marker(moved), true).await?;
        }
        self.copy_stragglers(&mut report).await?;
        to.mark(self.marker(State::InUse), true).await?;
        Ok(report)
    }

    /// A name that holds in any working directory.
    fn target_name(&self) -> String {
        match &self.to.kind {
            Kind::Folder(folder) => path::absolute(&folder.path)
                .map_or_else(|_| self.to.name(), |path| path.components().as_path().display().to_string()),
            Kind::Objects(_) => self.to.name(),
        }
    }

    fn marker(&self, state: State) -> Marker {
        Marker { cluster: self.cluster, state }
    }

    async fn begin(&self) -> Result<()> {
        let to = &self.to;
        to.prepare()?;
        match to.marker().await? {
            None if !to.list().await?.is_empty() => return Err(to.refused("holds files of an unknown cluster")),
            None => to.mark(self.marker(State::Filling), false).await?,
            Some(Marker { cluster, .. }) if cluster != self.cluster => {}
            Some(Marker { state: State::InUse, .. }) => return Err(to.refused("is in use by this cluster already")),
            Some(Marker { state: State::Copy(_), .. }) => return Err(to.refused("is in use by a second site")),
            Some(_) => to.mark(self.marker(State::Filling), true).await?,
        }
        to.require_owner(to.marker().await?.map(|marker| marker.cluster), self.cluster)
    }

    /// Copies unnamed files too, since this node's log may be behind its cluster's.
    async fn copy_all(&self, report: &mut MoveReport) -> Result<()> {
        let (files, present) = (self.from.list().await?, self.to.list().await?);
        if let Some(&missing) = self.named.keys().find(|id| !files.contains(id)) {
            return Err(damaged(&self.from, missing, "it is missing"));
        }
        let mut copies = stream::iter(&files).map(|&id| self.copy(id, &present)).buffer_unordered(FILES_AT_ONCE);
        while let Some(copied) = copies.try_next().await? {
            report.copied += usize::from(copied.is_some());
            report.copied_bytes += copied.unwrap_or_default();
        }
        if self.from.list().await? != files {
            return Err(self.from.refused("changed while it was copied: stop every node, and run the move again"));
        }
        Ok(())
    }

    /// A node that was left running may have committed files until the old store was marked, and none since.
    async fn copy_stragglers(&self, report: &mut MoveReport) -> Result<()> {
        let (files, present) = (self.from.list().await?, self.to.list().await?);
        if let Some(&missing) = self.named.keys().find(|id| !files.contains(id) && !present.contains(id)) {
            return Err(damaged(&self.to, missing, "it is in neither store"));
        }
        for &id in files.difference(&present) {
            report.copied_bytes += self.copy(id, &present).await?.unwrap_or_default();
            report.copied += 1;
        }
        report.files = files.union(&present).count();
        Ok(())
    }

    /// The bytes that it wrote, or nothing if the same were there.
    async fn copy(&self, id: FileId, present: &BTreeSet<FileId>) -> Result<Option<u64>> {
        let bytes = self.from.get_whole(id).await?;
        if let Some(&size) = self.named.get(&id) {
            if bytes.len() as u64 != size {
                return Err(damaged(&self.from, id, "its size is not the one in the catalog"));
            }
            let whole = bytes.clone();
            let verified = blocking(move || fulmar_artus::inspect(whole).map(drop)).await;
            verified.map_err(|error| damaged(&self.from, id, error.message()))?;
        }
        if present.contains(&id) && self.to.get_whole(id).await? == bytes {
            if let Kind::Folder(folder) = &self.to.kind {
                folder.sync(&name_of(id)).await?;
            }
            return Ok(None);
        }
        self.to.put(id, bytes.clone()).await?;
        match self.to.get_whole(id).await? == bytes {
            true => Ok(Some(bytes.len() as u64)),
            false => Err(damaged(&self.to, id, "it differs from what was written")),
        }
    }
}

fn damaged(store: &Store, id: FileId, how: &str) -> Error {
    Error::new(SqlState::DataCorrupted, format!("file \"{}\" is damaged: {how}", store.path(id).display()))
}

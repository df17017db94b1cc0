//! Snapshot files: the catalog, fresh rows included, as of one entry of the log.

use std::path::Path;
use std::sync::Arc;

use fulmar_types::Result;
use openraft::LogIdOptionExt;
use parking_lot::Mutex;

use crate::envelope::{self, Magic};
use crate::folder::Folder;
use crate::image::Image;
use crate::log::Log;
use crate::mirror::Mirror;
use crate::seam::host::blocking;
use crate::type_config::{SnapshotMeta, TypeConfig};

const MAGIC: &Magic = b"FULMRSNP";
const SUFFIX: &str = ".snapshot";

pub type Snapshot = openraft::type_config::alias::SnapshotOf<TypeConfig, SnapshotData>;

/// A snapshot's number is the count of entries that it covers.
pub fn name(number: u64) -> String {
    format!("{number:020}{SUFFIX}")
}

pub fn number(name: &str) -> Option<u64> {
    name.strip_suffix(SUFFIX)?.parse().ok()
}

#[derive(Clone)]
pub enum SnapshotData {
    Stored(SnapshotFile),
    /// From the leader, and verified.
    Received(Box<Image>),
}

pub fn encode(Image { meta, catalog, receipts }: &Image) -> Result<Vec<u8>> {
    envelope::wrap(MAGIC, &(&meta.last_log_id, &meta.last_membership, catalog, receipts))
}

/// Decodes a snapshot file's bytes, wherever they came from.
pub fn decode(bytes: &[u8], path: &Path) -> Result<Image> {
    let (last_log_id, last_membership, catalog, receipts) = envelope::unwrap(MAGIC, bytes, path)?;
    Ok(Image { meta: SnapshotMeta { last_log_id, last_membership }, catalog, receipts })
}

#[derive(Clone, Debug)]
pub struct SnapshotFile {
    pub folder: Folder,
    pub number: u64,
}

impl SnapshotFile {
    /// The contents and their stored size.
    pub fn read(&self) -> Result<(Image, u64)> {
        let (bytes, path) = (self.bytes()?, self.folder.path(&name(self.number)));
        let image = decode(&bytes, &path)?;
        if image.position() != self.number {
            return Err(crate::folder::damaged(&path, "it is another snapshot"));
        }
        Ok((image, bytes.len() as u64))
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.folder.read(&name(self.number))
    }

    pub fn write(&self, image: &Image, headroom_bytes: u64) -> Result<u64> {
        let bytes = encode(image)?;
        self.folder.require_space(bytes.len() as u64 + headroom_bytes)?;
        let name = name(self.number);
        let stored = self.folder.create(&name, &bytes).and_then(|_| self.folder.sync());
        stored.inspect_err(|_| self.folder.discard(&name))?;
        Ok(bytes.len() as u64)
    }
}

/// Keeps the one snapshot that recovery starts from. Only its description stays in memory.
pub struct Snapshots {
    folder: Folder,
    log: Log,
    mirror: Option<Arc<Mirror>>,
    headroom_bytes: u64,
    /// With its stored size.
    current: Mutex<Option<(SnapshotMeta, u64)>>,
    saving: tokio::sync::Mutex<()>,
}

impl Snapshots {
    pub fn new(
        folder: Folder,
        log: Log,
        mirror: Option<Arc<Mirror>>,
        headroom_bytes: u64,
        current: Option<(SnapshotMeta, u64)>,
    ) -> Self {
        Self { folder, log, mirror, headroom_bytes, current: Mutex::new(current), saving: tokio::sync::Mutex::new(()) }
    }

    pub fn current(&self) -> Option<Snapshot> {
        self.current.lock().as_ref().map(|(meta, _)| self.describe(meta.clone()))
    }

    pub fn current_bytes(&self) -> u64 {
        self.current.lock().as_ref().map_or(0, |&(_, bytes)| bytes)
    }

    /// Stores the image, unless the current snapshot is as recent.
    pub async fn save(&self, image: Image) -> Result<Snapshot> {
        let _saving = self.saving.lock().await;
        if let Some(current) = self.current().filter(|current| current.meta.last_log_id >= image.meta.last_log_id) {
            return Ok(current);
        }
        let snapshot = self.describe(image.meta.clone());
        let (number, headroom_bytes) = (image.position(), self.headroom_bytes);
        let file = SnapshotFile { folder: self.folder.clone(), number };
        let bytes = blocking(move || file.write(&image, headroom_bytes)).await?;
        if let Some(mirror) = &self.mirror {
            mirror.make_way(number).await?;
        }
        self.log.adopt_snapshot(number).await?;
        *self.current.lock() = Some((snapshot.meta.clone(), bytes));
        Ok(snapshot)
    }

    /// openraft stops for good if the leader's snapshot cannot be stored, and keeps only the text of the reason.
    pub async fn install(&self, image: Image) -> Result<()> {
        self.save(image).await.map(drop).inspect_err(|error| self.log.fail(error))
    }

    fn describe(&self, meta: SnapshotMeta) -> Snapshot {
        let file = SnapshotFile { folder: self.folder.clone(), number: meta.last_log_id.next_index() };
        Snapshot { snapshot: SnapshotData::Stored(file), meta }
    }
}

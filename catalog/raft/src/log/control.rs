//! The control file says which files make up the log and how long each is known to be, so that a missing or
//! shortened one is noticed. It is only ever replaced whole.

use fulmar_types::Result;
use serde::{Deserialize, Serialize};

use crate::envelope::{self, Magic};
use crate::folder::Folder;
use crate::identity::Identity;
use crate::mirror::Progress;
use crate::seam::host;
use crate::type_config::{LogId, Vote};

pub const NAME: &str = "control";
pub const DRAFT_NAME: &str = "control.draft";
const MAGIC: &Magic = b"FULMRCTL";

#[derive(Serialize, Deserialize)]
pub struct Control {
    /// Seeds the checksums of frames. Clients never see it, so their rows cannot pass for a frame.
    pub salt: u64,
    /// None until a server has started here.
    pub identity: Option<Identity>,
    pub vote: Option<Vote>,
    pub snapshot: Option<u64>,
    pub purged: Option<LogId>,
    /// Of a node in a second site.
    pub progress: Progress,
    /// Oldest first. All but the last are exactly as long as recorded.
    pub segments: Vec<Segment>,
    /// Whether the last segment, too, is exactly as long as recorded.
    pub sealed: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Segment {
    pub number: u64,
    pub synced_bytes: u64,
    /// The highest index ever written to it: once that is purged, the file can go.
    pub highest_index: Option<u64>,
}

impl Control {
    pub fn empty() -> Self {
        let (salt, segments, progress) = (host::salt(), Vec::new(), Progress::default());
        Self { salt, identity: None, vote: None, snapshot: None, purged: None, progress, segments, sealed: true }
    }

    pub fn load(folder: &Folder) -> Result<Self> {
        envelope::unwrap(MAGIC, &folder.read(NAME)?, &folder.path(NAME))
    }

    /// The files that it names must be durable already, names included.
    pub fn store(&self, folder: &Folder) -> Result<()> {
        folder.create(DRAFT_NAME, &envelope::wrap(MAGIC, self)?)?;
        folder.rename(DRAFT_NAME, NAME)?;
        folder.sync()
    }
}

//! All that a data server outside Raft stores: who it is, and where it last knew the replicas to be.

use std::path::Path;
use std::sync::Arc;

use fulmar_types::Result;
use serde::{Deserialize, Serialize};

use crate::Disk;
use crate::cluster::pulses::Replicas;
use crate::envelope::{self, Magic};
use crate::folder::Folder;
use crate::identity::Identity;

const NAME: &str = "identity";
const DRAFT_NAME: &str = "identity.draft";
const MAGIC: &Magic = b"FULMRMBR";

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub identity: Identity,
    pub replicas: Replicas,
}

impl Record {
    pub fn is_in(dir: &Path, disk: &Arc<dyn Disk>) -> bool {
        disk.list(dir).is_ok_and(|names| names.iter().any(|name| name == NAME))
    }

    pub fn load(folder: &Folder) -> Result<Option<Self>> {
        let is_there = folder.list()?.iter().any(|name| name == NAME);
        is_there.then(|| envelope::unwrap(MAGIC, &folder.read(NAME)?, &folder.path(NAME))).transpose()
    }

    pub fn store(&self, folder: &Folder) -> Result<()> {
        folder.create(DRAFT_NAME, &envelope::wrap(MAGIC, self)?)?;
        folder.rename(DRAFT_NAME, NAME)?;
        folder.sync()
    }
}

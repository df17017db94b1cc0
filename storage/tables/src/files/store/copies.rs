//! The store of a second site, in which a file that can be seen is whole, and the note that a promotion leaves there.

use bytes::Bytes;
use fulmar_state::{ClusterId, FileId, NodeId, Site};
use fulmar_types::{Error, Result, SqlState};

use super::marker::{Marker, State};
use super::{Kind, Store, name_of};

const DRAFT_EXTENSION: &str = ".draft";

/// Says which node has the right to replace a cluster, and lets the site's other nodes find it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Heir {
    pub cluster: ClusterId,
    pub node: NodeId,
    pub address: String,
}

impl Heir {
    fn encode(&self) -> Bytes {
        format!("cluster {}\nnode {}\nat {}\n", self.cluster, self.node, self.address).into()
    }

    fn decode(text: &str) -> Option<Self> {
        let mut lines = text.lines();
        let cluster = ClusterId(u64::from_str_radix(lines.next()?.strip_prefix("cluster ")?, 16).ok()?);
        let node = NodeId(lines.next()?.strip_prefix("node ")?.parse().ok()?);
        Some(Self { cluster, node, address: lines.next()?.strip_prefix("at ")?.into() })
    }
}

impl Store {
    /// The second site whose store it is, if any.
    pub async fn copying_site(&self) -> Result<Option<Site>> {
        Ok(match self.marker().await? {
            Some(Marker { state: State::Copy(site), .. }) => Some(site),
            _ => None,
        })
    }

    /// Leaves a store that has an owner as it is.
    pub async fn claim_for_site(&self, cluster: ClusterId, site: &Site) -> Result<()> {
        self.prepare()?;
        if !self.list().await?.is_empty() && self.marker().await?.is_none() {
            return Err(self.refused("holds files of an unknown cluster"));
        }
        self.mark(Marker { cluster, state: State::Copy(site.clone()) }, false).await
    }

    /// As [`Self::put`], but all at once. Several nodes may write the same file.
    pub async fn put_copy(&self, id: FileId, bytes: Bytes, writer: NodeId) -> Result<()> {
        let name = name_of(id);
        match &self.kind {
            Kind::Folder(folder) => {
                folder.put_through(&format!("{name}.{writer}{DRAFT_EXTENSION}"), &name, bytes).await
            }
            Kind::Objects(objects) => objects.put(&name, bytes).await,
        }
    }

    /// Whether the file is there, durably and with this size.
    pub async fn has_copy(&self, id: FileId, bytes: u64) -> Result<bool> {
        let name = &name_of(id);
        let size = match &self.kind {
            Kind::Folder(folder) => async { folder.sync(name).await.and(folder.size(name).await) }.await,
            Kind::Objects(objects) => objects.size(name).await,
        };
        match size {
            Err(error) if error.state() == SqlState::UndefinedFile => Ok(false),
            size => Ok(size? == bytes),
        }
    }

    /// Deletes what these nodes left half written.
    pub async fn discard_drafts(&self, is_gone: impl Fn(NodeId) -> bool) -> Result<()> {
        let Kind::Folder(folder) = &self.kind else { return Ok(()) };
        for name in folder.list().await? {
            let writer =
                name.strip_suffix(DRAFT_EXTENSION).and_then(|name| name.rsplit_once(".artus.")?.1.parse().ok());
            if writer.is_some_and(|writer| is_gone(NodeId(writer))) {
                folder.delete(&name).await?;
            }
        }
        // A name that was listed may be one that its writer did not live to sync.
        folder.create().and_then(|()| folder.sync_dir(&folder.path))
    }

    pub async fn heir_of(&self, old: ClusterId) -> Result<Option<Heir>> {
        let name = heir_name(old);
        let damaged =
            || Error::new(SqlState::DataCorrupted, format!("file \"{}\" is damaged", self.path_of(&name).display()));
        match self.get_named(&name).await {
            Err(error) if error.state() == SqlState::UndefinedFile => Ok(None),
            bytes => Heir::decode(&String::from_utf8_lossy(&bytes?)).map(Some).ok_or_else(damaged),
        }
    }

    /// Of two nodes that race, one fails. One that has claimed before gets its earlier claim.
    pub async fn claim_succession(&self, old: ClusterId, heir: Heir) -> Result<Heir> {
        let name = heir_name(old);
        match &self.kind {
            Kind::Folder(folder) => folder.put_atomically(&name, heir.encode(), false).await?,
            Kind::Objects(objects) => objects.put_if_absent(&name, heir.encode()).await?,
        }
        self.heir_of(old).await?.filter(|first| first.node == heir.node).ok_or_else(|| {
            let path = self.path_of(&name);
            self.refused("is being promoted by another node")
                .hint(format!("Finish it there. If that node is gone for good, delete \"{}\".", path.display()))
        })
    }

    pub async fn hand_to(&self, heir: &Heir) -> Result<()> {
        self.mark(Marker { cluster: heir.cluster, state: State::InUse }, true).await
    }
}

fn heir_name(old: ClusterId) -> String {
    format!("fulmar-heir-of-{old}")
}

//! Says whose a store is. A cluster deletes the files that its catalog does not name, so two must never share one.
//!
//! The marker is three lines of text, for whoever finds the bucket:
//!
//! ```text
//! fulmar store 1
//! cluster 5f1d3c0b9a7e2468
//! in use
//! ```

use std::path::PathBuf;

use bytes::Bytes;
use fulmar_state::{ClusterId, Site};
use fulmar_types::{Error, Result, SqlState};

use super::{Kind, Store};

pub(super) const MARKER: &str = "fulmar-store";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Marker {
    pub cluster: ClusterId,
    pub state: State,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    InUse,
    /// A move into the store has begun.
    Filling,
    /// The store that has taken its place.
    MovedTo(String),
    /// In use by a second site.
    Copy(Site),
}

impl Marker {
    fn encode(&self) -> Bytes {
        let state = match &self.state {
            State::InUse => "in use".into(),
            State::Filling => "being filled".into(),
            State::MovedTo(store) => format!("moved to {store}"),
            State::Copy(site) => format!("copies for site {site}"),
        };
        format!("fulmar store {VERSION}\ncluster {:016x}\n{state}\n", self.cluster.0).into()
    }

    fn version(text: &str) -> Option<u32> {
        text.lines().next()?.strip_prefix("fulmar store ")?.parse().ok()
    }

    fn decode(text: &str) -> Option<Self> {
        let mut lines = text.splitn(3, '\n').skip(1);
        let cluster = ClusterId(u64::from_str_radix(lines.next()?.strip_prefix("cluster ")?, 16).ok()?);
        let state = match lines.next()?.strip_suffix('\n')? {
            "in use" => State::InUse,
            "being filled" => State::Filling,
            other => match other.strip_prefix("copies for site ") {
                Some(site) => State::Copy(site.parse().ok()?),
                None => State::MovedTo(other.strip_prefix("moved to ")?.into()),
            },
        };
        Some(Self { cluster, state }).filter(|marker| marker.encode() == text)
    }
}

impl Store {
    /// The cluster that has claimed the store. Refuses one that has been moved, or that a move has not yet filled.
    pub async fn owner(&self) -> Result<Option<ClusterId>> {
        let Some(Marker { cluster, state }) = self.marker().await? else { return Ok(None) };
        let why = match state {
            State::InUse | State::Copy(_) => return Ok(Some(cluster)),
            State::Filling => "is incomplete: run fulmar move-store again to finish it".into(),
            State::MovedTo(store) => format!("has been moved to \"{store}\": give that as --store"),
        };
        Err(self.refused(&why))
    }

    /// Makes the store this cluster's, unless it is another's. Of two that race, one fails.
    pub async fn claim(&self, cluster: ClusterId) -> Result<()> {
        self.mark(Marker { cluster, state: State::InUse }, false).await?;
        self.require_owner(self.owner().await?, cluster)
    }

    pub fn require_owner(&self, owner: Option<ClusterId>, cluster: ClusterId) -> Result<()> {
        let why = match owner {
            Some(owner) if owner == cluster => return Ok(()),
            Some(owner) => {
                format!("belongs to cluster {owner}, not {cluster}, says \"{}\"", self.marker_path().display())
            }
            None => format!("is not the store of cluster {cluster}: \"{}\" is missing", self.marker_path().display()),
        };
        Err(self.refused(&why))
    }

    pub fn marker_path(&self) -> PathBuf {
        self.path_of(MARKER)
    }

    pub(super) async fn marker(&self) -> Result<Option<Marker>> {
        let bytes = match self.get_named(MARKER).await {
            Err(error) if error.state() == SqlState::UndefinedFile => return Ok(None),
            bytes => bytes?,
        };
        let (text, path) = (String::from_utf8_lossy(&bytes), self.marker_path());
        if let Some(version) = Marker::version(&text).filter(|&version| version > VERSION) {
            let message = format!("file \"{}\" has version {version}, and this build reads {VERSION}", path.display());
            return Err(Error::new(SqlState::FeatureNotSupported, message));
        }
        let damaged = || Error::new(SqlState::DataCorrupted, format!("file \"{}\" is damaged", path.display()));
        Marker::decode(&text).map(Some).ok_or_else(damaged)
    }

    /// Unless it may `replace` one, a marker that exists is left as it is.
    pub(super) async fn mark(&self, marker: Marker, replace: bool) -> Result<()> {
        match &self.kind {
            Kind::Folder(folder) => folder.put_atomically(MARKER, marker.encode(), replace).await,
            Kind::Objects(objects) if replace => objects.put(MARKER, marker.encode()).await,
            Kind::Objects(objects) => objects.put_if_absent(MARKER, marker.encode()).await,
        }
    }

    pub(super) fn refused(&self, why: &str) -> Error {
        Error::new(SqlState::ObjectNotInPrerequisiteState, format!("store \"{}\" {why}", self.name()))
    }
}

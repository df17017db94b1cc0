//! Sites: groups of nodes that share a store. One takes the commits, and the others copy its files.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use fulmar_types::{Error, Result, SqlState};
use serde::{Deserialize, Serialize};

use crate::ClusterId;

const MAX_NAME_BYTES: usize = 63;

/// A site's name. The default is `main`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Site(Arc<str>);

impl Default for Site {
    fn default() -> Self {
        Self("main".into())
    }
}

impl FromStr for Site {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
        if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(Error::new(SqlState::InvalidParameterValue, format!("invalid site name \"{name}\""))
                .hint(format!("Use up to {MAX_NAME_BYTES} letters, digits, hyphens and underscores.")));
        }
        Ok(Self(name.into()))
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The site that was promoted in a cluster's place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Successor {
    pub site: Site,
    /// The cluster address of the node that was promoted.
    pub address: String,
}

impl Successor {
    /// For a write to the cluster that it has replaced.
    pub fn refusal(&self) -> Error {
        let Self { site, address } = self;
        Error::new(SqlState::ReadOnlySqlTransaction, format!("this site is fenced: site \"{site}\" has been promoted"))
            .detail(format!("It was promoted on the node at {address}. What is read here is out of date."))
            .hint(format!("Connect to site \"{site}\"."))
    }
}

/// A cluster that this one was promoted from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Predecessor {
    pub cluster: ClusterId,
    pub site: Site,
    /// Those of its nodes that could take a commit.
    pub addresses: Vec<String>,
    /// The last version that the two have in common.
    pub shared_version: u64,
    /// Its last version, once it has been fenced.
    pub fenced_at: Option<u64>,
    pub successor: Successor,
}

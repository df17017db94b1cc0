//! What a node does for its cluster.

use std::fmt;
use std::str::FromStr;

use fulmar_types::{Error, Result, SqlState};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roles {
    /// Serves SQL clients.
    pub root: bool,
    /// Votes, and may lead.
    pub meta: bool,
    /// Scans, looks up, merges and loads.
    pub data: bool,
}

impl Roles {
    pub const ALL: Self = Self { root: true, meta: true, data: true };
    /// A node with no other role stays outside Raft, and has no log and no catalog.
    pub const DATA_ONLY: Self = Self { root: false, meta: false, data: true };
}

impl FromStr for Roles {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut roles = Self { root: false, meta: false, data: false };
        for name in text.split(',').map(str::trim) {
            match name.to_ascii_lowercase().as_str() {
                "root" => roles.root = true,
                "meta" => roles.meta = true,
                "data" => roles.data = true,
                _ => {
                    return Err(Error::new(SqlState::InvalidParameterValue, format!("unknown role \"{name}\""))
                        .hint("Name one or more of root, meta and data, with commas between them."));
                }
            }
        }
        Ok(roles)
    }
}

impl fmt::Display for Roles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = [(self.root, "root"), (self.meta, "meta"), (self.data, "data")];
        f.write_str(&all.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect::<Vec<_>>().join(","))
    }
}

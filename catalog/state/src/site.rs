//! Sites: groups of nodes that share a store. One takes the commits, and the others copy its files.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use fulmar_types::{Error, Result, SqlState};
use serde::{Deserialize, Serialize};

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

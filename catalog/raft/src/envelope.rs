//! The wrapper of everything that is stored whole: magic, format version, body, and a checksum of all three.
//!
//! Every version keeps this wrapper, so a reader can tell a newer file from a damaged one.

use std::path::Path;

use fulmar_types::{Error, Result, SqlState};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use crate::folder::damaged;

/// Covers the catalog's and its entries' serialised forms as well as this crate's own.
const FORMAT_VERSION: u32 = 5;

pub type Magic = [u8; 8];

/// The bytes that the wrapper adds to a body.
pub const OVERHEAD_BYTES: usize = size_of::<Magic>() + size_of::<u32>() + size_of::<u64>();

pub fn wrap(magic: &Magic, body: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = encode(body, [&magic[..], &FORMAT_VERSION.to_le_bytes()].concat())?;
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    Ok(bytes)
}

pub fn unwrap<T: DeserializeOwned>(magic: &Magic, bytes: &[u8], path: &Path) -> Result<T> {
    let (covered, checksum) = bytes.split_last_chunk().ok_or_else(|| damaged(path, "it is too short"))?;
    if xxh3_64(covered) != u64::from_le_bytes(*checksum) {
        return Err(damaged(path, "its checksum does not match"));
    }
    let (version, body) = covered
        .strip_prefix(magic)
        .and_then(<[u8]>::split_first_chunk)
        .ok_or_else(|| damaged(path, "it is another kind of file"))?;
    let version = u32::from_le_bytes(*version);
    if version != FORMAT_VERSION {
        let message = format!("file \"{}\" has format version {version}", path.display());
        return Err(Error::new(SqlState::FeatureNotSupported, message)
            .detail(format!("This server reads version {FORMAT_VERSION}."))
            .hint("Use the release of Fulmar that wrote the file, or a later one."));
    }
    postcard::from_bytes(body).map_err(|cause| damaged(path, cause))
}

/// Appends the value's stored form to `out`.
pub fn encode(value: &impl Serialize, mut out: Vec<u8>) -> Result<Vec<u8>> {
    postcard::to_io(value, &mut out).map_err(|e| Error::internal(format!("could not encode for the log: {e}")))?;
    Ok(out)
}

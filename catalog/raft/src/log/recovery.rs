//! Reads the log back, and decides whether damage is a torn write or corruption.
//!
//! Damage is a torn write only if the log is not sealed, and it lies in the last segment, past the length that the
//! control file vouches for, with no later write after it. Anything else is an error. Nothing here changes a file.

use std::collections::BTreeMap;

use fulmar_types::{Error, Result};

use super::control::{self, Control, Segment};
use super::segment::{self, Identity, Record};
use crate::folder::{Folder, damaged, missing};
use crate::seam::disk::FolderLock;
use crate::snapshot;
use crate::type_config::LogEntry;

pub struct Recovered {
    pub folder: Folder,
    pub lock: FolderLock,
    /// With the last segment's length moved up to the end of its last intact frame.
    pub control: Control,
    pub entries: BTreeMap<u64, LogEntry>,
    /// That frame, if nothing proves that it was synced.
    pub unproven_frame: Vec<u8>,
    /// Files that a crash left behind, before they were named or after they ceased to be.
    pub leftovers: Vec<String>,
}

pub fn read(folder: Folder) -> Result<Recovered> {
    let lock = folder.create_and_lock()?;
    read_locked(folder, lock, &mut Err)
}

/// `damage` is given each segment's error, and decides whether to go on to the next.
pub fn read_locked(folder: Folder, lock: FolderLock, damage: &mut dyn FnMut(Error) -> Result<()>) -> Result<Recovered> {
    let names = folder.list()?;
    let mut control = if names.iter().any(|name| name == control::NAME) {
        Control::load(&folder)?
    } else if holds_log(&names) {
        return Err(missing(&folder.path(control::NAME)));
    } else {
        Control::empty()
    };
    let leftovers = leftovers(&folder, &control, names)?;

    let mut entries = BTreeMap::new();
    let mut unproven_frame = Vec::new();
    let count = control.segments.len();
    for (position, segment) in control.segments.iter_mut().enumerate() {
        let may_have_grown = position + 1 == count && !control.sealed;
        match replay(&folder, control.salt, segment, may_have_grown, &mut entries) {
            Ok(frame) => unproven_frame = frame,
            Err(error) => damage(error)?,
        }
    }
    if let Some(purged) = control.purged {
        entries = entries.split_off(&(purged.index + 1));
    }
    Ok(Recovered { folder, lock, control, entries, unproven_frame, leftovers })
}

/// Whether a folder with these files has ever held a log.
pub fn holds_log(names: &[String]) -> bool {
    names.iter().any(|name| name == control::NAME || segment::number(name).or(snapshot::number(name)).is_some())
}

fn leftovers(folder: &Folder, control: &Control, names: Vec<String>) -> Result<Vec<String>> {
    let newest = control.segments.last().map(|segment| segment.number);
    let mut leftovers = Vec::new();
    for name in names {
        let is_leftover = if let Some(number) = segment::number(&name) {
            // A segment is named before its first write, so this one outlived the control file that named it.
            if Some(number) > newest && folder.read(&name)?.len() > segment::HEADER_BYTES {
                return Err(damaged(&folder.path(control::NAME), format!("it is older than \"{name}\"")));
            }
            control.segments.iter().all(|segment| segment.number != number)
        } else if let Some(number) = snapshot::number(&name) {
            control.snapshot != Some(number)
        } else {
            name == control::DRAFT_NAME
        };
        if is_leftover {
            leftovers.push(name);
        }
    }
    Ok(leftovers)
}

/// Returns the segment's last frame if it lies past the recorded length.
fn replay(
    folder: &Folder,
    salt: u64,
    segment: &mut Segment,
    may_have_grown: bool,
    entries: &mut BTreeMap<u64, LogEntry>,
) -> Result<Vec<u8>> {
    let name = segment::name(segment.number);
    let (file, path) = (folder.read(&name)?, folder.path(&name));
    let identity = Identity { salt, number: segment.number };
    identity.check_header(&file, &path)?;
    let (actual, recorded) = (file.len() as u64, segment.synced_bytes);
    if actual < recorded || (actual > recorded && !may_have_grown) {
        return Err(damaged(&path, format!("it has {actual} bytes, and {recorded} were written")));
    }

    let mut last_frame = segment::HEADER_BYTES..segment::HEADER_BYTES;
    while let Some((body, end)) = identity.frame_at(&file, last_frame.end) {
        last_frame = last_frame.end..end;
        for record in segment::records(body, last_frame.start, &path)? {
            match record {
                Record::Entry(entry) => {
                    segment.highest_index = segment.highest_index.max(Some(entry.log_id.index));
                    entries.insert(entry.log_id.index, entry);
                }
                Record::Truncate { from } => drop(entries.split_off(&from)),
            }
        }
    }

    let end = last_frame.end;
    if (end as u64) < recorded || identity.has_write_after(&file, end) {
        return Err(damaged(&path, format!("the write at byte {end} does not match its checksum")));
    }
    if file[end..].iter().any(|&byte| byte != 0) {
        tracing::warn!("discarding an unfinished write at byte {end} of \"{}\"", path.display());
    }
    segment.synced_bytes = end as u64;
    Ok(if end as u64 > recorded { file[last_frame].to_vec() } else { Vec::new() })
}

//! Gives a second site the first one's files, so that it needs no access to their store.

use std::ops::Range;

use bytes::Bytes;
use fulmar_state::FileId;
use fulmar_types::Result;
use tokio::time::sleep;

use crate::database::Shared;

/// The most that one call carries.
pub(super) const PIECE_BYTES: u64 = 4 << 20;

pub(super) async fn read(shared: &Shared, file: FileId, range: Range<u64>) -> Result<Bytes> {
    let end = range.end.clamp(range.start, range.start.saturating_add(PIECE_BYTES));
    shared.files.store.get(file, range.start..end).await
}

/// Keeps files from being deleted for a while. A site that copies slowly asks again, or it might never complete a
/// version of a table that is merged often. One that has gone away holds nothing.
pub(super) fn hold(shared: &Shared, files: &[FileId]) {
    let (held, lapse) = (shared.files.hold(files), shared.options.lease_timeout);
    tokio::spawn(async move {
        sleep(lapse).await;
        drop(held);
    });
}

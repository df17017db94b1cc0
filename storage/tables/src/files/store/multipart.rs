//! Uploads a large file in parts, and aborts an upload that will not finish. No listing shows its parts, yet they are
//! billed.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{Error as StoreError, MultipartUpload};
use tokio::runtime::Handle;

use super::retry::{Failure, answer};

/// A larger file is uploaded in parts of this size. S3 allows none under 5 MiB but the last.
pub(super) const PART_BYTES: usize = 8 << 20;
const PARTS_AT_ONCE: usize = 4;

/// Aborts the upload that it holds when a cancelled writer drops it.
struct Unfinished {
    upload: Option<Box<dyn MultipartUpload>>,
    url: String,
}

pub(super) async fn send(upload: Box<dyn MultipartUpload>, url: String, bytes: &Bytes) -> Result<(), Failure> {
    let mut unfinished = Unfinished { upload: None, url };
    let sent = send_parts(&mut **unfinished.upload.insert(upload), bytes).await;
    if let Some(upload) = unfinished.upload.take().filter(|_| sent.is_err()) {
        abort(upload, unfinished.url.clone()).await;
    }
    match sent {
        // The store has forgotten the upload, or has completed it and the answer was lost. Another may succeed.
        Err(Failure::Store(StoreError::NotFound { source, .. })) => {
            Err(Failure::Store(StoreError::Generic { store: "S3", source }))
        }
        sent => sent,
    }
}

async fn send_parts(upload: &mut dyn MultipartUpload, bytes: &Bytes) -> Result<(), Failure> {
    let parts = stream::iter((0..bytes.len()).step_by(PART_BYTES)).map(|start| {
        let part = bytes.slice(start..bytes.len().min(start + PART_BYTES));
        answer(part.len(), upload.put_part(part.into()))
    });
    parts.buffer_unordered(PARTS_AT_ONCE).try_collect::<()>().await?;
    answer(PART_BYTES, upload.complete()).await.map(drop)
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let (Some(upload), Ok(runtime)) = (self.upload.take(), Handle::try_current()) {
            runtime.spawn(abort(upload, self.url.clone()));
        }
    }
}

async fn abort(mut upload: Box<dyn MultipartUpload>, url: String) {
    if let Err(failure) = answer(0, upload.abort()).await {
        tracing::warn!("{}", failure.into_error("abort the upload of", &url).message());
    }
}

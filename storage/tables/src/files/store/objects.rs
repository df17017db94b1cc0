//! A store in a bucket.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fulmar_types::{Error, Result, SqlState};
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{Error as StoreError, GetOptions, ObjectStore, ObjectStoreExt, PutMode};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::multipart::{self, PART_BYTES};
use super::ranges::Scatter;
use super::retry::{Failure, answer, repeat};

/// Each holds a socket, or one for each part.
const OPERATIONS_AT_ONCE: usize = 128;
const LONGEST_QUEUEING: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Objects {
    store: Arc<dyn ObjectStore>,
    prefix: Path,
    pub(super) url: Arc<str>,
    operations: Arc<Semaphore>,
}

/// The client's own form shows its keys' id.
impl std::fmt::Debug for Objects {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.url)
    }
}

impl Objects {
    pub(super) fn new(store: Arc<dyn ObjectStore>, prefix: Path, url: &str) -> Self {
        Self { store, prefix, url: url.into(), operations: Arc::new(Semaphore::new(OPERATIONS_AT_ONCE)) }
    }

    /// The names directly under the prefix. Deeper ones may be another store's.
    pub(super) async fn list(&self) -> Result<Vec<String>> {
        self.operate("list", "", || async {
            let (mut pages, mut names) = (self.store.list(Some(&self.prefix)), Vec::new());
            while let Some(object) = answer(0, pages.try_next()).await? {
                let name = object.location.filename().filter(|name| self.key(name) == object.location);
                names.extend(name.map(str::to_owned));
            }
            Ok(names)
        })
        .await
    }

    pub(super) async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        let key = self.key(name);
        self.operate("write object", name, || async {
            if bytes.len() > PART_BYTES {
                let upload = answer(0, self.store.put_multipart(&key)).await?;
                return multipart::send(upload, self.url_of(name), &bytes).await;
            }
            answer(bytes.len(), self.store.put(&key, bytes.clone().into())).await.map(drop)
        })
        .await
    }

    /// Leaves an object that exists as it is.
    pub(super) async fn put_if_absent(&self, name: &str, bytes: Bytes) -> Result<()> {
        let key = self.key(name);
        self.operate("write object", name, || async {
            match answer(bytes.len(), self.store.put_opts(&key, bytes.clone().into(), PutMode::Create.into())).await {
                Ok(_) | Err(Failure::Store(StoreError::AlreadyExists { .. })) => Ok(()),
                Err(failure) => Err(failure),
            }
        })
        .await
    }

    /// The whole object, or as much of the range as it has.
    pub(super) async fn get(&self, name: &str, range: Option<Range<u64>>) -> Result<Bytes> {
        if range.as_ref().is_some_and(Range::is_empty) {
            return Ok(Bytes::new());
        }
        let wanted = range.clone().unwrap_or(0..u64::MAX);
        Ok(self.get_within(name, range, &[wanted]).await?.pop().unwrap_or_default())
    }

    /// Each of the `wanted` ranges, by one request for a span that covers them.
    pub(super) async fn get_within(
        &self,
        name: &str,
        span: Option<Range<u64>>,
        wanted: &[Range<u64>],
    ) -> Result<Vec<Bytes>> {
        let key = self.key(name);
        self.operate("read object", name, || async {
            match (self.download(&key, span.clone(), wanted).await, &span) {
                // A range that starts past the end is an error with no kind of its own.
                (Err(failure @ Failure::Store(StoreError::Generic { .. })), Some(span)) => {
                    match answer(0, self.store.head(&key)).await {
                        Ok(object) if object.size <= span.start => Ok(vec![Bytes::new(); wanted.len()]),
                        _ => Err(failure),
                    }
                }
                (downloaded, _) => downloaded,
            }
        })
        .await
    }

    async fn download(
        &self,
        key: &Path,
        span: Option<Range<u64>>,
        wanted: &[Range<u64>],
    ) -> Result<Vec<Bytes>, Failure> {
        let options = GetOptions { range: span.map(Into::into), ..GetOptions::default() };
        let response = answer(0, self.store.get_opts(key, options)).await?;
        let (mut pieces, mut chunks) = (Scatter::new(wanted, &response.range), response.into_stream());
        while let Some(chunk) = answer(0, chunks.try_next()).await? {
            pieces.add(&chunk);
        }
        Ok(pieces.finish())
    }

    pub(super) async fn size(&self, name: &str) -> Result<u64> {
        let key = self.key(name);
        self.operate("open object", name, || async { Ok(answer(0, self.store.head(&key)).await?.size) }).await
    }

    pub(super) async fn delete(&self, name: &str) -> Result<()> {
        let key = self.key(name);
        self.operate("remove object", name, || async {
            match answer(0, self.store.delete(&key)).await {
                Err(failure) if failure.is_no_such_object() => Ok(()),
                deleted => deleted,
            }
        })
        .await
    }

    fn key(&self, name: &str) -> Path {
        self.prefix.clone().join(name)
    }

    fn url_of(&self, name: &str) -> String {
        format!("{}/{name}", self.url)
    }

    /// Boxed, so that the futures of those who may only ever read a folder stay small.
    async fn operate<T, F>(&self, action: &str, name: &str, attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let url = self.url_of(name);
        let Ok(_permit) = timeout(LONGEST_QUEUEING, self.operations.acquire()).await else {
            let message = format!("could not {action} \"{url}\": too many requests are waiting for the store");
            return Err(Error::new(SqlState::IoError, message));
        };
        Box::pin(repeat(action, &url, attempt)).await
    }
}

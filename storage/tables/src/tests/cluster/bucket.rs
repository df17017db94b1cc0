//! An object store in memory that is slow, fails and falls silent on a seed.
//!
//! A request that has been sent takes effect whether or not its sender still waits, so an upload can land after a
//! timeout or a crash, and one that reported an error may have been stored.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::future::{BoxFuture, pending};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::tests::simulation::dice::Dice;

/// The longest that a request can be on its way.
pub(crate) const LONGEST_DELAY: Duration = Duration::from_secs(20);

/// What happens to each request.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Trouble {
    /// Half of them after they have taken effect.
    pub failed_percent: usize,
    /// Up to [`LONGEST_DELAY`].
    pub late_percent: usize,
    pub unanswered_percent: usize,
}

impl Trouble {
    pub const STOPPED: Self = Self { failed_percent: 100, late_percent: 0, unanswered_percent: 0 };
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Requests {
    pub sent: u64,
    pub failed: u64,
    pub late: u64,
    pub unanswered: u64,
    /// Those that have yet to take effect.
    pub under_way: u64,
    /// Uploads of an Artus file under a name that another process has used.
    pub rewritten_by_another: u64,
}

/// Clones share one bucket.
#[derive(Clone)]
pub(crate) struct Bucket {
    objects: Arc<InMemory>,
    state: Arc<Mutex<State>>,
}

struct State {
    dice: Dice,
    trouble: Trouble,
    requests: Requests,
    /// The first to upload each Artus file, by its [`Client::is_dead`].
    writers: BTreeMap<Path, Arc<AtomicBool>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Answered,
    Refused,
    FailedAfterwards,
    Unanswered,
}

impl Bucket {
    pub fn new(seed: u64) -> Self {
        let (trouble, requests, writers) = Default::default();
        let state = State { dice: Dice::new(seed), trouble, requests, writers };
        Self { objects: Arc::default(), state: Arc::new(Mutex::new(state)) }
    }

    /// One process's way to the bucket.
    pub fn client(&self) -> Client {
        Client { bucket: self.clone(), is_dead: Arc::default() }
    }

    pub fn set_trouble(&self, trouble: Trouble) {
        self.state.lock().trouble = trouble;
    }

    pub fn requests(&self) -> Requests {
        self.state.lock().requests
    }

    /// The names of the Artus files that it holds, without their extension.
    pub async fn files(&self) -> BTreeSet<String> {
        let objects: Vec<_> = self.objects.list(None).try_collect().await.unwrap();
        objects.iter().filter_map(|object| Some(object.location.filename()?.strip_suffix(".artus")?.into())).collect()
    }

    fn next_request(&self) -> (Duration, Fate) {
        let State { dice, trouble, requests, .. } = &mut *self.state.lock();
        requests.sent += 1;
        requests.under_way += 1;
        let is_late = dice.percent(trouble.late_percent);
        requests.late += u64::from(is_late);
        let delay = 1 + dice.below(if is_late { LONGEST_DELAY.as_millis() as usize } else { 10 });
        let fate = if dice.percent(trouble.failed_percent) {
            requests.failed += 1;
            dice.pick(&[Fate::Refused, Fate::FailedAfterwards])
        } else if dice.percent(trouble.unanswered_percent) {
            requests.unanswered += 1;
            Fate::Unanswered
        } else {
            Fate::Answered
        };
        (Duration::from_millis(delay as u64), fate)
    }
}

#[derive(Clone)]
pub(crate) struct Client {
    bucket: Bucket,
    is_dead: Arc<AtomicBool>,
}

impl Client {
    /// Whatever is left of the process sends nothing more.
    pub fn kill(&self) {
        self.is_dead.store(true, Relaxed);
    }

    pub fn revive(&self) {
        self.is_dead.store(false, Relaxed);
    }

    fn note_upload(&self, path: &Path) {
        if path.extension() == Some("artus") {
            let State { writers, requests, .. } = &mut *self.bucket.state.lock();
            let first = writers.entry(path.clone()).or_insert_with(|| self.is_dead.clone());
            requests.rewritten_by_another += u64::from(!Arc::ptr_eq(first, &self.is_dead));
        }
    }

    fn send<T, F>(&self, request: impl FnOnce(Arc<InMemory>) -> F) -> BoxFuture<'static, Result<T>>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        if self.is_dead.load(Relaxed) {
            return pending().boxed();
        }
        let (delay, fate) = self.bucket.next_request();
        let request = request(self.bucket.objects.clone());
        let state = self.bucket.state.clone();
        let served = tokio::spawn(async move {
            sleep(delay).await;
            state.lock().requests.under_way -= 1;
            if fate == Fate::Refused { Err(unavailable()) } else { request.await }
        });
        async move {
            let answer = served.await.unwrap_or_else(|_| Err(unavailable()));
            match fate {
                Fate::Answered | Fate::Refused => answer,
                Fate::FailedAfterwards => Err(unavailable()),
                Fate::Unanswered => pending().await,
            }
        }
        .boxed()
    }
}

fn unavailable() -> Error {
    Error::Generic { store: "simulated", source: "503 Service Unavailable".into() }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a simulated bucket")
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

// The signatures are what `async_trait` makes of the trait's.
impl ObjectStore for Client {
    fn put_opts<'s: 'f, 'p: 'f, 'f>(
        &'s self,
        path: &'p Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> BoxFuture<'f, Result<PutResult>> {
        self.note_upload(path);
        let path = path.clone();
        self.send(|objects| async move { objects.put_opts(&path, payload, options).await })
    }

    fn put_multipart_opts<'s: 'f, 'p: 'f, 'f>(
        &'s self,
        path: &'p Path,
        options: PutMultipartOptions,
    ) -> BoxFuture<'f, Result<Box<dyn MultipartUpload>>> {
        let path = path.clone();
        self.send(|objects| async move { objects.put_multipart_opts(&path, options).await })
    }

    fn get_opts<'s: 'f, 'p: 'f, 'f>(&'s self, path: &'p Path, options: GetOptions) -> BoxFuture<'f, Result<GetResult>> {
        let path = path.clone();
        self.send(|objects| async move { objects.get_opts(&path, options).await })
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let client = self.clone();
        paths
            .and_then(move |path| client.send(|objects| async move { objects.delete(&path).await.map(|()| path) }))
            .boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let prefix = prefix.cloned();
        let listed = self.send(|objects| async move { Ok(objects.list(prefix.as_ref()).collect::<Vec<_>>().await) });
        listed.map_ok(stream::iter).try_flatten_stream().boxed()
    }

    fn list_with_delimiter<'s: 'f, 'p: 'f, 'f>(
        &'s self,
        prefix: Option<&'p Path>,
    ) -> BoxFuture<'f, Result<ListResult>> {
        let prefix = prefix.cloned();
        self.send(|objects| async move { objects.list_with_delimiter(prefix.as_ref()).await })
    }

    fn copy_opts<'s: 'f, 'a: 'f, 'b: 'f, 'f>(
        &'s self,
        from: &'a Path,
        to: &'b Path,
        options: CopyOptions,
    ) -> BoxFuture<'f, Result<()>> {
        let (from, to) = (from.clone(), to.clone());
        self.send(|objects| async move { objects.copy_opts(&from, &to, options).await })
    }
}

use std::future::{pending, ready};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fulmar_raft::{SimulatedDisk, simulate_seed};
use fulmar_state::{ClusterId, FileId, LeaseId};
use fulmar_types::SqlState;
use futures::FutureExt;
use futures::future::{BoxFuture, join};
use object_store::memory::InMemory;
use object_store::{Error as StoreError, MultipartUpload, ObjectStore, PutPayload, PutResult, UploadPart};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::marker::MARKER;
use super::multipart::{self, PART_BYTES};
use super::retry::{Failure, PATIENCE, SILENCE};
use super::{Kind, Objects, Store, StoreLocation};
use crate::tests::cluster::bucket::{Bucket, Trouble};

fn open(location: &StoreLocation) -> Store {
    let store = Store::open(Arc::new(SimulatedDisk::default()), Path::new("/data"), location, 0);
    store.prepare().unwrap();
    store
}

fn on_bucket(bucket: &Bucket) -> Store {
    open(&StoreLocation::objects(Arc::new(bucket.client()), "s3://bucket"))
}

fn both_kinds() -> [Store; 2] {
    [open(&StoreLocation::Default), on_bucket(&Bucket::new(1))]
}

fn id(number: u64) -> FileId {
    FileId { lease: LeaseId(1), number }
}

fn content(bytes: usize) -> Bytes {
    (0..251).collect::<Vec<u8>>().repeat(bytes / 251 + 1)[..bytes].to_vec().into()
}

#[test]
fn a_folder_and_a_bucket_behave_alike() {
    simulate_seed(1, async {
        for store in both_kinds() {
            let (small, large) = (content(1000), content(2 * PART_BYTES + 7));
            store.put(id(1), small.clone()).await.unwrap();
            store.put(id(2), large.clone()).await.unwrap();
            store.claim(ClusterId(7)).await.unwrap();
            assert_eq!(store.list().await.unwrap(), [id(1), id(2)].into());
            assert_eq!(store.size(id(2)).await.unwrap(), large.len() as u64);
            assert!(store.get_whole(id(2)).await.unwrap() == large);
            assert_eq!(store.get(id(1), 1000..1010).await.unwrap(), Bytes::new());
            let pieces = store.get_ranges(id(1), &[990..2000, 5..5, 0..20, 10..30, 3000..3001]).await.unwrap();
            assert_eq!(pieces, [&small[990..], &[], &small[..20], &small[10..30], &[]]);

            store.delete(id(1)).await.unwrap();
            store.delete(id(1)).await.unwrap();
            let error = store.get(id(1), 0..1).await.unwrap_err();
            assert_eq!(error.state(), SqlState::UndefinedFile);
            assert!(error.message().contains(store.path(id(1)).to_str().unwrap()), "{error}");
        }
    });
}

#[test]
fn a_listing_leaves_out_the_stores_beside_and_below_it() {
    simulate_seed(1, async {
        let bucket: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
        let under = |prefix: &str| open(&StoreLocation::Objects(Objects::new(bucket.clone(), prefix.into(), prefix)));
        let stores = ["", "a", "a/b", "ab"].map(under);
        for (store, number) in stores.iter().zip(0..) {
            store.put(id(number), content(1)).await.unwrap();
        }
        for (store, number) in stores.iter().zip(0..) {
            assert_eq!(store.list().await.unwrap(), [id(number)].into());
        }
    });
}

#[test]
fn an_answer_is_sorted_into_its_ranges_however_it_is_cut() {
    let (bytes, wanted) = (content(100), [10..30, 20..25, 60..200, 150..160]);
    for chunk_bytes in 1..=90 {
        let mut pieces = super::ranges::Scatter::new(&wanted, &(10..100));
        bytes[10..].chunks(chunk_bytes).for_each(|chunk| pieces.add(chunk));
        assert_eq!(pieces.finish(), [&bytes[10..30], &bytes[20..25], &bytes[60..], &[]]);
    }
}

#[test]
fn near_ranges_share_a_request_and_far_ones_go_at_once() {
    simulate_seed(1, async {
        let bucket = Bucket::new(1);
        let (store, bytes) = (on_bucket(&bucket), content(7 << 20));
        store.put(id(1), bytes.clone()).await.unwrap();
        let far = (1..6).map(|step| step * 1_300_000..step * 1_300_000 + 100);
        let ranges: Vec<_> = far.chain([100_000..100_100, 0..10, 10..5000]).collect();

        let (sent, start) = (bucket.requests().sent, Instant::now());
        let pieces = store.get_ranges(id(1), &ranges).await.unwrap();
        assert_eq!(bucket.requests().sent - sent, 6);
        assert!(start.elapsed() <= Duration::from_millis(11), "the bucket answers within 10 ms");
        for (piece, range) in pieces.into_iter().zip(ranges) {
            assert_eq!(piece, bytes[range.start as usize..range.end as usize]);
            assert_eq!(piece.try_into_mut().unwrap().capacity() as u64, range.end - range.start);
        }
    });
}

#[test]
fn failures_that_pass_are_not_seen() {
    simulate_seed(1, async {
        let bucket = Bucket::new(1);
        bucket.set_trouble(Trouble { failed_percent: 40, ..Trouble::default() });
        let store = on_bucket(&bucket);
        store.claim(ClusterId(7)).await.unwrap();
        for number in 0..40 {
            store.put(id(number), content(100)).await.unwrap();
            assert_eq!(store.get(id(number), 10..20).await.unwrap(), content(100)[10..20]);
            assert_eq!(store.list().await.unwrap(), [id(number)].into());
            store.delete(id(number)).await.unwrap();
        }
        assert!(bucket.requests().failed > 40);
    });
}

#[test]
fn a_store_that_fails_or_is_silent_gives_an_error_in_time_and_heals() {
    for trouble in [Trouble::STOPPED, Trouble { unanswered_percent: 100, ..Trouble::default() }] {
        simulate_seed(1, async {
            let bucket = Bucket::new(1);
            let store = on_bucket(&bucket);
            store.put(id(1), content(100)).await.unwrap();
            bucket.set_trouble(trouble);
            let operations = [
                store.get(id(1), 0..10).map(Result::err).boxed(),
                store.put(id(2), content(10)).map(Result::err).boxed(),
                store.list().map(Result::err).boxed(),
                store.delete(id(3)).map(Result::err).boxed(),
                store.owner().map(Result::err).boxed(),
            ];
            for operation in operations {
                let (sent, start) = (bucket.requests().sent, Instant::now());
                let error = operation.await.unwrap();
                assert_eq!(error.state(), SqlState::IoError);
                assert!(error.message().contains("\"s3://bucket/"), "{error}");
                assert!((PATIENCE / 2..PATIENCE + SILENCE).contains(&start.elapsed()));
                assert!(bucket.requests().sent - sent < 50, "it did not back off");
            }
            bucket.set_trouble(Trouble::default());
            assert_eq!(store.get_whole(id(1)).await.unwrap(), content(100));
        });
    }
}

#[test]
fn an_error_does_not_echo_the_request() {
    let body = "403: <Error><Code>InvalidAccessKeyId</Code><Message>No such key id.</Message>\
                <AWSAccessKeyId>AKIAEXAMPLE</AWSAccessKeyId></Error>";
    let failure = Failure::Store(StoreError::PermissionDenied { path: "x".into(), source: body.into() });
    assert!(!failure.may_pass());
    let error = failure.into_error("read object", "s3://b/x");
    assert_eq!(error.message(), "could not read object \"s3://b/x\": InvalidAccessKeyId: No such key id.");
}

/// Its second part fails, or never ends.
#[derive(Debug)]
struct BadUpload {
    hangs: bool,
    calls: Arc<Mutex<Vec<&'static str>>>,
}

impl MultipartUpload for BadUpload {
    fn put_part(&mut self, _: PutPayload) -> UploadPart {
        self.calls.lock().push("part");
        match self.calls.lock().len() {
            2 if self.hangs => pending().boxed(),
            2 => ready(Err(StoreError::Generic { store: "test", source: "500".into() })).boxed(),
            _ => ready(Ok(())).boxed(),
        }
    }

    fn complete<'s: 'f, 'f>(&'s mut self) -> BoxFuture<'f, object_store::Result<PutResult>> {
        self.calls.lock().push("complete");
        pending().boxed()
    }

    fn abort<'s: 'f, 'f>(&'s mut self) -> BoxFuture<'f, object_store::Result<()>> {
        self.calls.lock().push("abort");
        ready(Ok(())).boxed()
    }
}

#[test]
fn an_upload_that_fails_hangs_or_is_cancelled_is_aborted() {
    simulate_seed(1, async {
        let bytes = content(PART_BYTES + 1);
        for (hangs, seconds, is_cancelled) in [(false, 1, false), (true, 100, false), (true, 1, true)] {
            let calls = Arc::default();
            let upload = Box::new(BadUpload { hangs, calls: Arc::clone(&calls) });
            let sent = timeout(Duration::from_secs(seconds), multipart::send(upload, "x".into(), &bytes)).await;
            assert_eq!(sent.map(|sent| sent.unwrap_err().may_pass()).ok(), (!is_cancelled).then_some(true));
            sleep(Duration::from_secs(1)).await;
            assert_eq!(*calls.lock(), ["part", "part", "abort"]);
        }
    });
}

#[test]
fn of_two_clusters_that_claim_a_store_one_gets_it() {
    simulate_seed(1, async {
        for store in both_kinds() {
            assert_eq!(store.owner().await.unwrap(), None);
            let (first, second) = join(store.claim(ClusterId(1)), store.claim(ClusterId(2))).await;
            assert_ne!(first.is_ok(), second.is_ok());
            let winner = ClusterId(if first.is_ok() { 1 } else { 2 });
            assert!(first.and(second).unwrap_err().message().contains(&format!("belongs to cluster {winner}")));
            store.claim(winner).await.unwrap();
            assert_eq!(store.owner().await.unwrap(), Some(winner));
        }
    });
}

#[test]
fn markers_are_read_strictly() {
    simulate_seed(1, async {
        let store = on_bucket(&Bucket::new(1));
        let Kind::Objects(objects) = &store.kind else { unreachable!() };
        let owner = async |text: &'static str| {
            objects.put(MARKER, text.into()).await.unwrap();
            store.owner().await.map_err(|error| error.state())
        };
        assert_eq!(owner("fulmar store 1\ncluster 00000000000000ff\nin use\n").await, Ok(Some(ClusterId(255))));
        assert_eq!(owner("fulmar store 2\nanything").await, Err(SqlState::FeatureNotSupported));
        for text in ["", "fulmar store 1\ncluster 00000000000000ff\nin use", "fulmar store 1\ncluster ff\nin use\n"] {
            assert_eq!(owner(text).await, Err(SqlState::DataCorrupted));
        }
    });
}

/// Parsing makes no request.
#[test]
fn locations_are_parsed_or_refused_by_name() {
    const ENDPOINT: (&str, &str) = ("AWS_ENDPOINT_URL", "http://127.0.0.1:1");
    const ID: (&str, &str) = ("AWS_ACCESS_KEY_ID", "id");
    const KEY: (&str, &str) = ("AWS_SECRET_ACCESS_KEY", "hush");
    let parse = |text, variables: &[(&str, &str)]| {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        StoreLocation::parse_with(text, variables).map(|location| format!("{location:?}"))
    };
    for (text, parsed) in [
        ("some/folder", "Folder(\"some/folder\")"),
        ("file:///a%20b", "Folder(\"/a b\")"),
        ("s3://bucket", "Objects(s3://bucket)"),
        ("s3://bucket/a/b/", "Objects(s3://bucket/a/b)"),
    ] {
        assert_eq!(parse(text, &[ENDPOINT, ID, KEY]).unwrap(), parsed);
    }
    let all = &[ENDPOINT, ID, KEY][..];
    for (text, variables, says) in [
        ("", all, "it is empty"),
        ("s3:/bucket", all, "two slashes"),
        ("s3:///prefix", all, "no bucket"),
        ("s3://host:9000/bucket", all, "AWS_ENDPOINT_URL"),
        ("s3://bucket?region=x", all, "query"),
        ("s3://bucket/a//b", all, "empty path segment"),
        ("s3://id:hush/more@bucket", all, "cannot hold keys"),
        ("s3://b\u{fc}cket", all, "bucket's name"),
        ("gs://bucket", all, "scheme \"gs\""),
        ("s3://bucket", &[ENDPOINT], "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
        ("s3://bucket", &[ENDPOINT, ID, ("AWS_SECRET_ACCESS_KEY", "")], "AWS_SECRET_ACCESS_KEY is not set"),
        ("s3://bucket", &[ENDPOINT, KEY, ("AWS_ACCESS_KEY_ID", "id\n")], "AWS_ACCESS_KEY_ID has a space"),
        ("s3://bucket", &[("AWS_ENDPOINT_URL", "localhost:1"), ID, KEY], "AWS_ENDPOINT_URL must be"),
    ] {
        let error = parse(text, variables).unwrap_err();
        assert!(error.message().contains(says) && !error.message().contains("hush"), "{text}: {error}");
    }
}

//! The disk tier on real files, at its smallest size.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use fulmar_state::{ClusterId, FileId, LeaseId};
use fulmar_types::SqlState;

use super::{Cause, DiskTier, Key, MIN_CAPACITY_BYTES, Origin};

const CLUSTER: ClusterId = ClusterId(7);
/// So that the cache has room for about 240.
const PIECE_BYTES: usize = 60_000;

async fn open(folder: &Path) -> DiskTier {
    DiskTier::open(folder.into(), CLUSTER, MIN_CAPACITY_BYTES).await.unwrap()
}

fn key(number: u64, length: usize) -> Key {
    Key::new(CLUSTER, FileId { lease: LeaseId(1), number }, 1 << 30, 100..100 + length as u64, 0)
}

fn piece(number: u64, length: usize) -> Bytes {
    let pattern = format!("piece {number:06};");
    Bytes::from(pattern.repeat(length / pattern.len() + 1)).slice(..length)
}

/// How many of the pieces were there. A query admits the others.
async fn read(tier: &DiskTier, numbers: Range<u64>, origin: Origin) -> usize {
    let mut found = 0;
    for number in numbers {
        let (key, piece) = (key(number, PIECE_BYTES), piece(number, PIECE_BYTES));
        match tier.read(key, origin).await {
            Some(bytes) => {
                assert!(bytes == piece, "piece {number} is wrong");
                found += 1;
            }
            None if origin == Origin::Query => tier.admit(key, &piece, Cause::Missed),
            None => {}
        }
    }
    tier.backlog.settle().await;
    found
}

async fn query(tier: &DiskTier, numbers: Range<u64>) -> usize {
    read(tier, numbers, Origin::Query).await
}

async fn held(tier: &DiskTier, numbers: Range<u64>) -> usize {
    read(tier, numbers, Origin::Upkeep).await
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[tokio::test]
async fn pieces_of_any_length_outlive_a_process_that_never_closed() {
    let folder = tempfile::tempdir().unwrap();
    let tier = open(folder.path()).await;
    let (chunk, block) = (tier.geometry.chunk_bytes(), tier.geometry.block_bytes);
    let lengths = [1, chunk - 1, chunk, chunk + 1, block, 20 * block + 3];
    for length in lengths {
        tier.admit(key(1, length), &piece(1, length), Cause::Missed);
    }
    tier.backlog.settle().await;
    drop(tier);
    let tier = open(folder.path()).await;
    for length in lengths {
        assert!(tier.read(key(1, length), Origin::Query).await == Some(piece(1, length)), "{length} bytes");
        assert!(tier.read(key(2, length), Origin::Query).await.is_none());
    }
}

#[tokio::test]
async fn neither_a_long_scan_nor_a_long_load_evicts_the_hot_set() {
    let folder = tempfile::tempdir().unwrap();
    let tier = open(folder.path()).await;
    // The first scan takes all the unused room, so the hot set must earn its place.
    query(&tier, 1000..1300).await;
    assert_eq!(query(&tier, 0..100).await, 0);
    query(&tier, 0..100).await;
    assert_eq!(query(&tier, 2000..2400).await, 0);
    for number in 3000..3300 {
        tier.admit(key(number, PIECE_BYTES), &piece(number, PIECE_BYTES), Cause::Written);
    }
    tier.backlog.settle().await;
    assert_eq!((held(&tier, 0..100).await, held(&tier, 3280..3300).await), (100, 20));
    let status = tier.status();
    assert!(status.evictions > 0 && status.used_bytes <= status.capacity_bytes);
    let on_disk: u64 = files_in(folder.path()).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert_eq!(on_disk, MIN_CAPACITY_BYTES);

    drop(tier);
    let tier = open(folder.path()).await;
    query(&tier, 4000..4300).await;
    assert_eq!(held(&tier, 0..100).await, 100);
}

#[tokio::test]
async fn what_stays_in_use_outlasts_what_was_hot_for_a_while() {
    let folder = tempfile::tempdir().unwrap();
    let tier = open(folder.path()).await;
    query(&tier, 0..20).await;
    for passing in (100..500).step_by(10) {
        query(&tier, passing..passing + 10).await;
        query(&tier, passing..passing + 10).await;
        assert_eq!(query(&tier, 0..20).await, 20, "after piece {passing}");
    }
    assert_eq!(held(&tier, 100..200).await, 0);
}

#[tokio::test]
async fn a_cache_that_holds_all_that_is_read_stops_writing() {
    let folder = tempfile::tempdir().unwrap();
    let tier = open(folder.path()).await;
    query(&tier, 0..150).await;
    let before = tier.status().used_bytes;
    assert_eq!((query(&tier, 0..150).await, query(&tier, 0..150).await), (150, 150));
    assert_eq!((tier.status().used_bytes, tier.status().evictions), (before, 0));
}

#[tokio::test]
async fn damage_makes_misses_and_never_wrong_bytes() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.iter_mut().skip(5000).step_by(30_011).for_each(|byte| *byte ^= 1),
        |bytes| bytes.iter_mut().skip(4096).step_by(4097).for_each(|byte| *byte ^= 0x80),
        |bytes| bytes.truncate(10_000),
        |bytes| bytes.fill(0xff),
    ];
    for (damage, while_open) in damages.into_iter().flat_map(|damage| [(damage, false), (damage, true)]) {
        let folder = tempfile::tempdir().unwrap();
        let mut tier = open(folder.path()).await;
        query(&tier, 0..10).await;
        for file in files_in(folder.path()).iter().filter(|file| file.to_string_lossy().contains("-0000000")) {
            let mut bytes = fs::read(file).unwrap();
            damage(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
        if !while_open {
            drop(tier);
            tier = open(folder.path()).await;
        }
        assert_eq!((query(&tier, 0..10).await, held(&tier, 0..10).await), (0, 10));
    }
}

#[tokio::test]
async fn a_cache_of_another_cluster_size_or_format_is_discarded_and_nothing_else_is() {
    let folder = tempfile::tempdir().unwrap();
    let (newer, foreign) = (folder.path().join("v2-later"), folder.path().join("lost+found"));
    fs::create_dir_all(newer.join("small")).unwrap();
    fs::create_dir(&foreign).unwrap();
    for (cluster, capacity_bytes) in [(ClusterId(8), MIN_CAPACITY_BYTES), (CLUSTER, 2 * MIN_CAPACITY_BYTES)] {
        assert_eq!(query(&open(folder.path()).await, 0..5).await, 0);
        let other = DiskTier::open(folder.path().into(), cluster, capacity_bytes).await.unwrap();
        assert_eq!((held(&other, 0..5).await, fs::read_dir(folder.path()).unwrap().count()), (0, 2));
    }
    assert!(foreign.exists() && !newer.exists());
}

#[tokio::test]
async fn a_size_too_small_and_a_folder_that_cannot_be_made_are_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let refusal = async |bytes| DiskTier::open(file.path().join("cache"), CLUSTER, bytes).await.err().unwrap();
    assert_eq!(refusal(MIN_CAPACITY_BYTES - 1).await.state(), SqlState::InvalidParameterValue);
    assert!(refusal(MIN_CAPACITY_BYTES).await.to_string().contains("could not prepare cache directory"));
}

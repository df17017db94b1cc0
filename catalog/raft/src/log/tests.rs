use std::path::Path;
use std::time::Duration;

use fulmar_types::SqlState;
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::{EntryPayload, StorageError};

use super::files::Files;
use super::*;
use crate::proposal::Proposal;
use crate::state_machine::StateMachine;
use crate::{Disk, Fault, SimulatedDisk};

const TUNING: Tuning = Tuning {
    segment_bytes: 300,
    zero_ahead_bytes: 256,
    snapshot_after_bytes: u64::MAX,
    headroom_bytes: 0,
    witness_after: Duration::MAX,
    ..Tuning::DEFAULT
};

fn folder(disk: &SimulatedDisk) -> Folder {
    Folder::new(Path::new("/log"), Arc::new(disk.clone()))
}

fn resume(disk: &SimulatedDisk, tuning: Tuning) -> Result<Files> {
    Files::resume(recovery::read(folder(disk))?, tuning)
}

fn log_id(index: u64) -> LogId {
    openraft::testing::log_id::<TypeConfig>(1, 1, index)
}

fn entry(index: u64, bytes: Vec<u8>) -> Record {
    Record::Entry(LogEntry {
        log_id: log_id(index),
        payload: EntryPayload::Normal(Proposal { origin: None, entry: bytes.into() }),
    })
}

fn indexes(disk: &SimulatedDisk) -> Result<Vec<u64>> {
    Ok(recovery::read(folder(disk))?.entries.into_keys().collect())
}

/// A copy of the disk on which one file has other contents.
fn with_file(disk: &SimulatedDisk, name: &str, contents: &[u8]) -> SimulatedDisk {
    let copy = disk.after_kill();
    folder(&copy).create(name, contents).unwrap();
    copy
}

fn assert_damaged(disk: &SimulatedDisk, name: &str, case: impl Debug) {
    let error = indexes(disk).expect_err(&format!("{name}, {case:?}"));
    assert_eq!(error.state(), SqlState::DataCorrupted, "{error}");
    assert!(error.message().contains(&format!("/log/{name}")), "{name}, {case:?}: {error}");
}

/// Entries 0 to 13, two in each write, over two segments.
fn filled() -> (SimulatedDisk, Files) {
    let disk = SimulatedDisk::default();
    let mut files = resume(&disk, TUNING).unwrap();
    files.save_vote(Vote::new(1, 1)).unwrap();
    for first in (0..14).step_by(2) {
        files.write(&[entry(first, vec![7; 20]), entry(first + 1, vec![0; 9])]).unwrap();
    }
    assert_eq!(folder(&disk).list().unwrap(), [segment::name(1), segment::name(2), control::NAME.into()]);
    (disk, files)
}

/// Where the last write begins and ends in the last segment.
fn last_write(disk: &SimulatedDisk) -> std::ops::Range<usize> {
    let recovered = recovery::read(folder(&disk.after_kill())).unwrap();
    let end = recovered.control.segments.last().unwrap().synced_bytes as usize;
    end - recovered.unproven_frame.len()..end
}

struct FreshStore;

impl StoreBuilder<TypeConfig, Log, StateMachine> for FreshStore {
    async fn build(&self) -> Result<((), Log, StateMachine), StorageError<TypeConfig>> {
        let (log, machine) =
            StateMachine::recover(folder(&SimulatedDisk::default()), TUNING, &crate::Setup::default()).unwrap();
        Ok(((), log, machine))
    }
}

#[tokio::test]
async fn passes_the_suite_of_openraft() {
    Suite::test_all(FreshStore).await.unwrap();
}

#[test]
fn a_sealed_log_forgives_nothing() {
    let (disk, mut files) = filled();
    files.seal().unwrap();
    assert_eq!(indexes(&disk.after_kill()).unwrap(), Vec::from_iter(0..14));
    for name in folder(&disk).list().unwrap() {
        let bytes = folder(&disk).read(&name).unwrap();
        for offset in 0..bytes.len() {
            for mask in [0x01, 0xff] {
                let mut flipped = bytes.clone();
                flipped[offset] ^= mask;
                assert_damaged(&with_file(&disk, &name, &flipped), &name, ("flipped", offset));
            }
            assert_damaged(&with_file(&disk, &name, &bytes[..offset]), &name, ("cut", offset));
        }
        assert_damaged(&with_file(&disk, &name, &[&bytes[..], &[0]].concat()), &name, "extended");
    }
}

#[test]
fn after_a_crash_only_the_last_write_may_be_damaged() {
    let (disk, _files) = filled();
    let last = last_write(&disk);
    assert!(last.start > segment::HEADER_BYTES);
    for name in folder(&disk).list().unwrap() {
        let bytes = folder(&disk).read(&name).unwrap();
        for offset in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[offset] ^= 0x10;
            let copy = with_file(&disk, &name, &flipped);
            if name == segment::name(2) && offset >= last.start {
                let kept = if last.contains(&offset) { 12 } else { 14 };
                assert_eq!(indexes(&copy).unwrap(), Vec::from_iter(0..kept), "at {offset}");
            } else {
                assert_damaged(&copy, &name, offset);
            }
        }
    }
}

#[test]
fn a_last_write_cut_at_any_length_is_dropped_whole_and_the_log_goes_on() {
    let (disk, _files) = filled();
    let name = segment::name(2);
    let bytes = folder(&disk).read(&name).unwrap();
    for length in last_write(&disk) {
        let copy = with_file(&disk, &name, &bytes[..length]);
        resume(&copy, TUNING).unwrap().write(&[entry(12, vec![1])]).unwrap();
        assert_eq!(indexes(&copy).unwrap(), Vec::from_iter(0..13), "cut at {length}");
    }
}

#[test]
fn what_an_earlier_start_recovered_cannot_be_torn() {
    let (disk, files) = filled();
    drop(files);
    drop(resume(&disk, TUNING).unwrap());
    let name = segment::name(2);
    let mut bytes = folder(&disk).read(&name).unwrap();
    assert_damaged(&with_file(&disk, &name, &bytes[..bytes.len() - 1]), &name, "cut");
    *bytes.last_mut().unwrap() ^= 1;
    assert_damaged(&with_file(&disk, &name, &bytes), &name, "flipped");
}

#[test]
fn a_missing_or_misplaced_file_is_an_error() {
    let (disk, _files) = filled();
    for name in folder(&disk).list().unwrap() {
        let copy = disk.after_kill();
        copy.remove(&folder(&copy).path(&name)).unwrap();
        assert_damaged(&copy, &name, "removed");
    }
    let name = segment::name(1);
    assert_damaged(&with_file(&disk, &name, &folder(&filled().0).read(&name).unwrap()), &name, "from another log");
}

#[test]
fn an_old_control_file_is_an_error() {
    let (disk, mut files) = filled();
    let old = folder(&disk).read(control::NAME).unwrap();
    files.start_segment().unwrap();
    files.write(&[entry(14, vec![1])]).unwrap();
    assert_damaged(&with_file(&disk, control::NAME, &old), control::NAME, "restored");
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let (disk, _files) = filled();
    let mut bytes = folder(&disk).read(control::NAME).unwrap();
    bytes[8] += 1;
    let (covered, checksum) = bytes.split_last_chunk_mut().unwrap();
    *checksum = xxhash_rust::xxh3::xxh3_64(covered).to_le_bytes();
    let error = indexes(&with_file(&disk, control::NAME, &bytes)).unwrap_err();
    assert_eq!(error.state(), SqlState::FeatureNotSupported);
    assert_eq!(error.message(), "file \"/log/control\" has format version 6");
}

/// The body is openraft's serialised entry, which an upgrade of openraft must not change unnoticed.
#[test]
fn records_keep_their_stored_form() {
    let records = [entry(300, vec![0xaa, 0xbb]), Record::Truncate { from: 9 }];
    let frame = segment::Identity { salt: 1, number: 2 }.frame(36, &records).unwrap();
    assert_eq!(frame[..12], *b"\xf1FRM\x0d\0\0\0\0\0\0\0");
    assert_eq!(frame[28..], [2, 0, 1, 1, 0xac, 2, 1, 0, 2, 0xaa, 0xbb, 1, 9]);
}

#[test]
fn truncation_and_purge_survive_a_restart() {
    let (disk, mut files) = filled();
    files.write(&[Record::Truncate { from: 11 }, entry(11, vec![1])]).unwrap();
    files.purge(log_id(3)).unwrap();
    assert_eq!(indexes(&disk.after_kill()).unwrap(), Vec::from_iter(4..12));
    files.purge(log_id(9)).unwrap();
    assert_eq!(indexes(&disk.after_kill()).unwrap(), [10, 11]);
    assert!(!folder(&disk).list().unwrap().contains(&segment::name(1)));
}

#[test]
fn a_write_whose_sectors_land_in_any_order_counts_whole_or_not_at_all() {
    let tuning = Tuning { segment_bytes: 1 << 20, zero_ahead_bytes: 8192, ..TUNING };
    let disk = SimulatedDisk::default();
    let mut files = resume(&disk, tuning).unwrap();
    files.write(&[entry(0, vec![1; 100])]).unwrap();
    // A row that holds a valid frame of this very log must not pass for a later write.
    let frame = folder(&disk).read(&segment::name(1)).unwrap()[last_write(&disk)].to_vec();
    disk.fail_after(1, Fault::Halt);
    files.write(&[entry(1, vec![2; 600]), entry(2, frame), entry(3, vec![3; 600])]).unwrap_err();

    let found: std::collections::BTreeSet<_> =
        (0..100).map(|seed| indexes(&disk.after_power_loss(seed)).unwrap()).collect();
    assert_eq!(Vec::from_iter(found), [vec![0], vec![0, 1, 2, 3]]);
}

#[test]
fn a_write_left_in_the_cache_by_a_failed_sync_is_stored_at_the_next_start() {
    let tuning = Tuning { segment_bytes: 1 << 20, ..TUNING };
    let disk = SimulatedDisk::default();
    let mut files = resume(&disk, tuning).unwrap();
    disk.fail_after(1, Fault::Io);
    files.write(&[entry(0, vec![1; 2000])]).unwrap_err();

    let restarted = disk.after_kill();
    resume(&restarted, tuning).unwrap().write(&[entry(1, vec![2])]).unwrap();
    assert_eq!(indexes(&restarted.after_power_loss(0)).unwrap(), [0, 1]);
}

#[tokio::test]
async fn appends_that_arrive_during_a_write_share_one_sync() {
    let disk = SimulatedDisk::default();
    let writer = Writer::spawn(resume(&disk, TUNING).unwrap(), Duration::MAX).unwrap();
    let before = disk.file_syncs();
    let (release, held) = std::sync::mpsc::channel();
    let busy = writer.run(move |_| {
        held.recv().unwrap();
        Ok(())
    });
    let appends = async {
        (0..50).for_each(|index| writer.append(vec![entry(index, vec![1])], IOFlushed::noop()).unwrap());
        release.send(()).unwrap();
    };
    futures::join!(busy, appends).0.unwrap();
    writer.stop();
    assert_eq!(disk.file_syncs() - before, 1);
    assert_eq!(indexes(&disk).unwrap().len(), 50);
}

#[test]
fn an_idle_log_vouches_for_its_last_entries() {
    let disk = SimulatedDisk::default();
    let writer = Writer::spawn(resume(&disk, TUNING).unwrap(), Duration::from_millis(1)).unwrap();
    let before = disk.file_syncs();
    writer.append(vec![entry(0, vec![1; 50])], IOFlushed::noop()).unwrap();
    let started = std::time::Instant::now();
    while disk.file_syncs() < before + 2 {
        assert!(started.elapsed() < Duration::from_secs(30), "no witness was written");
        std::thread::sleep(Duration::from_millis(1));
    }
    std::thread::sleep(Duration::from_millis(20));
    writer.stop();
    assert_eq!(disk.file_syncs(), before + 2, "one witness is enough");

    let name = segment::name(1);
    let mut bytes = folder(&disk).read(&name).unwrap();
    bytes[segment::HEADER_BYTES + 50] ^= 1;
    assert_damaged(&with_file(&disk, &name, &bytes), &name, "flipped");
}

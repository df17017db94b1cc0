//! Whole nodes. Each proposal begins a lease, so the leases in the catalog count the entries applied.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fulmar_state::{Commit, Entry, NodeId, Outcome, SchemaId, Table, TableDefinition, TableId, Write};
use fulmar_types::{Result, SqlState};
use futures::future::join_all;

use crate::{Disk, Fault, Node, RealDisk, SimulatedDisk, StoppedLog, Tuning, simulate};

const BEGIN_LEASE: Entry = Entry::BeginLease(NodeId::FOUNDER);
const DIR: &str = "/log";
const TUNING: Tuning = Tuning {
    segment_bytes: 200,
    zero_ahead_bytes: 512,
    snapshot_after_bytes: u64::MAX,
    headroom_bytes: 1000,
    witness_after: Duration::MAX,
    ..Tuning::DEFAULT
};

async fn open(disk: &SimulatedDisk) -> Result<Node> {
    Node::open_with(Path::new(DIR), Arc::new(disk.clone()), TUNING).await
}

fn applied(node: &Node) -> usize {
    node.catalog().leases().count()
}

fn files(disk: &SimulatedDisk, suffix: &str) -> Vec<String> {
    disk.list(Path::new(DIR)).unwrap().into_iter().filter(|name| name.ends_with(suffix)).collect()
}

async fn propose(node: &Node, count: usize) {
    for _ in 0..count {
        node.propose(BEGIN_LEASE).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn commits_are_visible_when_answered_and_survive_restarts() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("data/log");
    let node = Node::open(&dir, Arc::new(RealDisk)).await.unwrap();
    join_all((0..100).map(|_| async {
        let Outcome::Lease(lease) = node.propose(BEGIN_LEASE).await.unwrap() else { panic!("no lease") };
        assert!(node.catalog().leases().any(|held| held == lease));
    }))
    .await;
    let second = Node::open(&dir, Arc::new(RealDisk)).await.err().unwrap();
    assert_eq!(second.state(), SqlState::ObjectInUse);
    drop(node);

    let node = Node::open(&dir, Arc::new(RealDisk)).await.unwrap();
    assert_eq!(applied(&node), 100);
    node.snapshot().await.unwrap();
    propose(&node, 3).await;
    node.shutdown().await.unwrap();
    assert_eq!(node.propose(BEGIN_LEASE).await.unwrap_err().state(), SqlState::AdminShutdown);
    assert_eq!(node.snapshot().await.unwrap_err().state(), SqlState::AdminShutdown);

    assert_eq!(applied(&Node::open(&dir, Arc::new(RealDisk)).await.unwrap()), 103);
}

#[tokio::test]
async fn a_snapshot_replaces_the_log_before_it() {
    let disk = SimulatedDisk::default();
    let node = open(&disk).await.unwrap();
    for _ in 0..2 {
        propose(&node, 20).await;
        assert!(files(&disk, ".log").len() > 2);
        node.snapshot().await.unwrap();
        node.snapshot().await.unwrap();
        assert_eq!((files(&disk, ".log").len(), files(&disk, ".snapshot").len()), (1, 1));
    }
    assert_eq!(applied(&open(&disk.after_kill()).await.unwrap()), 40);
}

#[tokio::test]
async fn a_growing_log_causes_a_snapshot() {
    let disk = SimulatedDisk::default();
    let tuning = Tuning { snapshot_after_bytes: 4096, ..TUNING };
    let node = Node::open_with(Path::new(DIR), Arc::new(disk.clone()), tuning).await.unwrap();
    propose(&node, 20).await;
    let purged = async {
        while files(&disk, "01.log").len() == 1 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), purged).await.unwrap();
    assert_eq!(applied(&open(&disk.after_kill()).await.unwrap()), 20);
}

#[tokio::test]
async fn a_damaged_or_missing_snapshot_is_an_error() {
    let disk = SimulatedDisk::default();
    let node = open(&disk).await.unwrap();
    propose(&node, 3).await;
    node.snapshot().await.unwrap();
    let path = Path::new(DIR).join(&files(&disk, ".snapshot")[0]);
    let bytes = disk.read(&path).unwrap();

    let mut cases = vec![None];
    for offset in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[offset] ^= 0x04;
        cases.extend([Some(flipped), Some(bytes[..offset].to_vec())]);
    }
    for contents in cases {
        let copy = disk.after_kill();
        match contents {
            Some(contents) => copy.create(&path).unwrap().write_at(0, &contents).unwrap(),
            None => copy.remove(&path).unwrap(),
        }
        let error = open(&copy).await.err().unwrap();
        assert_eq!(error.state(), SqlState::DataCorrupted);
        assert!(error.message().contains(path.to_str().unwrap()), "{error}");
    }
}

/// Founds a group, commits, snapshots, stops and starts again, counting what was acknowledged.
async fn life(disk: &SimulatedDisk, acknowledged: &mut usize) -> Result<()> {
    for _ in 0..2 {
        let node = open(disk).await?;
        for step in 0..3 {
            node.propose(BEGIN_LEASE).await?;
            *acknowledged += 1;
            if step == 1 {
                node.snapshot().await?;
            }
        }
        node.shutdown().await?;
    }
    Ok(())
}

#[tokio::test]
async fn no_fault_at_any_step_loses_an_acknowledged_commit() {
    for step in 0.. {
        let mut finished = false;
        for fault in [Fault::Halt, Fault::Io] {
            let disk = SimulatedDisk::default();
            disk.fail_after(step, fault);
            let mut acknowledged = 0;
            match life(&disk, &mut acknowledged).await {
                Ok(()) => finished |= fault == Fault::Halt,
                Err(error) => assert_eq!(error.state(), SqlState::IoError, "{fault:?} at step {step}: {error}"),
            }
            for survivor in [disk.after_kill(), disk.after_power_loss(step)] {
                let node = open(&survivor).await.unwrap_or_else(|error| panic!("{fault:?} at step {step}: {error}"));
                let found = applied(&node);
                assert!((acknowledged..=acknowledged + 1).contains(&found), "{fault:?} at step {step}: {found}");
                // What one start has shown, no later one may take back.
                assert_eq!(applied(&open(&survivor.after_power_loss(step)).await.unwrap()), found);
            }
        }
        if finished {
            assert!(step > 80, "only {step} steps were tried");
            break;
        }
    }
}

#[tokio::test]
async fn a_failed_sync_is_neither_retried_nor_acknowledged() {
    let disk = SimulatedDisk::default();
    let tuning = Tuning { segment_bytes: 1 << 20, ..TUNING };
    let node = Node::open_with(Path::new(DIR), Arc::new(disk.clone()), tuning).await.unwrap();
    let syncs = disk.file_syncs();
    disk.fail_after(1, Fault::Io);
    let mut answers = join_all((0..10).map(|_| node.propose(BEGIN_LEASE))).await;
    answers.push(node.propose(BEGIN_LEASE).await);
    for answer in answers {
        let error = answer.unwrap_err();
        assert_eq!(error.state(), SqlState::IoError);
        assert!(error.message().starts_with("could not fsync file \"/log/0000000001.log\""), "{error}");
    }
    assert!(node.failure().is_some());
    assert_eq!(node.shutdown().await.unwrap_err().state(), SqlState::IoError);
    assert_eq!((applied(&node), disk.file_syncs()), (0, syncs));
}

#[tokio::test]
async fn a_full_disk_refuses_commits_until_there_is_room() {
    let disk = SimulatedDisk::default();
    let node = open(&disk).await.unwrap();
    let commit = |rows| {
        let table = Table::new(TableId(1), SchemaId(1), TableDefinition::default());
        let write = Write { truncate: true, rows, ..Write::to(&table) };
        Entry::Commit(Commit { writes: vec![write], ..Commit::default() })
    };
    disk.set_free_bytes(TUNING.headroom_bytes - 1);
    assert_eq!(node.propose(commit(vec![Arc::new([])])).await.unwrap_err().state(), SqlState::DiskFull);
    assert_eq!(node.snapshot().await.unwrap_err().state(), SqlState::DiskFull);
    node.propose(commit(Vec::new())).await.expect("a truncation may use the headroom");
    disk.set_free_bytes(TUNING.headroom_bytes / 2);
    assert_eq!(node.propose(BEGIN_LEASE).await.unwrap_err().state(), SqlState::DiskFull);
    assert!(node.failure().is_none());
    disk.set_free_bytes(1 << 30);
    propose(&node, 1).await;

    disk.fail_after(0, Fault::Full);
    assert_eq!(node.propose(BEGIN_LEASE).await.unwrap_err().state(), SqlState::DiskFull);
    assert!(node.failure().is_some());
    assert_eq!(applied(&open(&disk.after_kill()).await.unwrap()), 1);
}

#[test]
fn a_simulation_makes_the_same_changes_each_time_and_still_shares_syncs() {
    let run = || {
        let disk = SimulatedDisk::default();
        let body = |scheduler: crate::Scheduler| async move {
            let node = open(&disk).await.unwrap();
            let before = disk.file_syncs();
            join_all((0..20).map(|_| node.propose(BEGIN_LEASE))).await;
            assert!(disk.file_syncs() - before < 20);
            assert!(scheduler.unless_stuck(node.snapshot()).await.unwrap().is_ok());
            assert!(scheduler.unless_stuck(std::future::pending::<()>()).await.is_none());
            node.shutdown().await.unwrap();
            disk.fingerprint()
        };
        simulate(body).unwrap()
    };
    assert_eq!(run(), run());
}

#[tokio::test]
async fn a_stopped_log_is_read_without_a_change_and_each_damaged_file_is_named() {
    let disk = SimulatedDisk::default();
    let read = |disk: &SimulatedDisk| StoppedLog::read(Path::new(DIR), Arc::new(disk.clone()));
    assert!(read(&disk).unwrap().is_none());
    let node = open(&disk).await.unwrap();
    propose(&node, 3).await;
    node.snapshot().await.unwrap();
    propose(&node, 20).await;
    assert_eq!(read(&disk).err().unwrap().state(), SqlState::ObjectInUse);

    let disk = disk.after_kill();
    let before = disk.fingerprint();
    assert_eq!(read(&disk).unwrap().unwrap().catalog.unwrap().leases().count(), 23);
    assert_eq!(disk.fingerprint(), before);

    let victims = [&files(&disk, ".log")[..2], &files(&disk, ".snapshot")[..]].concat();
    for name in &victims {
        disk.open(&Path::new(DIR).join(name)).unwrap().write_at(20, b"damage").unwrap();
    }
    let faults = read(&disk).unwrap().unwrap().catalog.unwrap_err();
    assert_eq!(faults.len(), victims.len());
    assert!(faults.iter().zip(&victims).all(|(fault, name)| fault.message().contains(name)), "{faults:?}");
}

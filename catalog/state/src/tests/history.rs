//! What is kept for old versions, and for how long. The simulator checks their rows.

use super::*;

const MINUTE: i64 = 60_000_000;

fn at(minute: i64, entry: Entry) -> Entry {
    let Entry::Commit(commit) = entry else { unreachable!() };
    Entry::Commit(Commit { time: minute * MINUTE, ..commit })
}

fn snapshot(change: fn(String) -> SnapshotChange) -> Entry {
    define(Definitions { snapshots: vec![change("s".into())], ..Definitions::default() })
}

fn named(catalog: &Catalog) -> Vec<u64> {
    let numbers: std::collections::BTreeSet<_> = catalog.named_files().map(|file| file.id.number).collect();
    Vec::from_iter(numbers)
}

fn files_at(catalog: &Catalog, version: u64, minute: i64) -> Option<Vec<u64>> {
    let past = catalog.as_of(version, minute * MINUTE, Some(T));
    let files = past.catalog.state(T)?.files.iter().map(|file| file.id.number).collect();
    past.expired.is_empty().then_some(files)
}

#[test]
fn a_merges_inputs_last_as_long_as_a_version_that_reads_them() {
    let mut catalog = run([
        (at(1, load(1, file(1, 1, 2))), Applied(2)),
        (at(2, load(2, file(2, 3, 4))), Applied(3)),
        (Entry::Replace(merge(3, &[1, 2], DataFile { rows: 4, ..file(3, 1, 4) })), Applied(3)),
    ]);
    assert_eq!(named(&catalog), [1, 3]);
    assert_eq!([1, 2, 3].map(|version| files_at(&catalog, version, 2)), [vec![], vec![1], vec![3]].map(Some));
    assert_eq!(catalog.resolve_version(&AsOf::Time(2 * MINUTE - 1)).unwrap(), 2);

    // Version 2 was replaced in minute 2, and history is 15 minutes.
    assert_eq!([1, 2].map(|version| files_at(&catalog, version, 16)), [None, Some(vec![1])]);
    assert_eq!([2, 3].map(|version| files_at(&catalog, version, 17)), [None, Some(vec![3])]);
    catalog.apply(&Entry::Expire { now: 17 * MINUTE });
    assert_eq!((named(&catalog), catalog.versions().count()), (vec![3], 1));
    assert!(!catalog.has_expired(1000 * MINUTE));
}

#[test]
fn a_snapshot_keeps_its_own_version_and_no_later_one() {
    let mut catalog = run([
        (load(1, file(1, 1, 2)), Applied(2)),
        (snapshot(SnapshotChange::Create), Applied(2)),
        (snapshot(SnapshotChange::Create), Refused(SnapshotExists("s".into()))),
        (load(2, file(2, 3, 4)), Applied(3)),
        (ddl(&[T], &[]), Applied(4)),
    ]);
    assert_eq!(files_at(&catalog, 3, 0), Some(vec![1, 2]));
    catalog.apply(&Entry::Expire { now: 15 * MINUTE });
    assert_eq!([2, 3].map(|version| files_at(&catalog, version, 15)), [Some(vec![1]), None]);
    assert_eq!(named(&catalog), [1]);
    catalog.apply(&snapshot(SnapshotChange::Drop));
    assert!(named(&catalog).is_empty());
}

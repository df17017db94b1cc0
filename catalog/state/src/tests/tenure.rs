//! The entries by which several roots agree on locks, OIDs and times.

use super::*;

fn under(epoch: u64, session: Option<(u64, u64)>) -> Entry {
    let session = session.map(|(node, number)| LockSession { node: NodeId(node), number });
    let tenure = Some(Tenure { epoch, session });
    Entry::Commit(Commit { writes: vec![rows(U, 0, &[1])], tenure, ..Commit::default() })
}

fn end(epoch: u64, node: u64, number: u64) -> Entry {
    Entry::EndLockSession { epoch, session: LockSession { node: NodeId(node), number } }
}

#[test]
fn a_commit_is_refused_once_its_locks_may_have_gone_to_another() {
    let mut catalog = run([
        (under(0, None), Applied(2)),
        (end(0, 2, 5), Applied(2)),
        (under(0, Some((2, 4))), Refused(TenureEnded)),
        (under(0, Some((2, 5))), Refused(TenureEnded)),
        (under(0, Some((2, 6))), Applied(3)),
        (under(0, Some((3, 1))), Applied(4)),
        (under(0, None), Applied(5)),
        (Entry::BeginLockEpoch, Outcome::LockEpoch(1)),
        (under(0, None), Refused(TenureEnded)),
        (under(0, Some((3, 1))), Refused(TenureEnded)),
    ]);
    // From a leader that has been replaced.
    catalog.apply(&end(0, 2, 9));
    assert_eq!(catalog.apply(&under(1, Some((2, 1)))), Applied(6));
}

#[test]
fn blocks_of_oids_never_overlap_and_end_below_the_attached() {
    let (first, last) = (U.0 + crate::OIDS_PER_OBJECT, TableId::FIRST_ATTACHED.0);
    let mut catalog = run([
        (Entry::ReserveOids(10), Outcome::Oids(first..first + 10)),
        (ddl(&[], &[table(TableId(first), "v", false)]), Applied(2)),
        (Entry::ReserveOids(u32::MAX), Outcome::Oids(first + 10..last)),
    ]);
    assert_eq!(catalog.apply(&Entry::ReserveOids(1)), Outcome::Oids(last..last));
}

#[test]
fn a_settled_time_names_one_version_whatever_the_next_proposer_thinks() {
    let at = |time| Entry::Commit(Commit { time, writes: vec![rows(U, 0, &[1])], ..Commit::default() });
    let catalog = run([(at(10), Applied(2)), (Entry::SettleTime(50), Applied(2)), (at(20), Applied(3))]);
    assert_eq!([50, 51].map(|time| catalog.resolve_version(&AsOf::Time(time)).unwrap()), [2, 3]);
    assert_eq!([50, 51].map(|time| catalog.is_settled(time)), [true, false]);
}

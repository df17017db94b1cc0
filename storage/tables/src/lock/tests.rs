//! The locks alone, with every wait polled by hand.

use fulmar_state::{RowSet, TableId};
use futures::FutureExt;
use futures::future::BoxFuture;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::message::{GuestId, Order, WaitId};
use super::request::Verdict;
use super::table::Holder;
use super::*;

const TABLE: TableId = TableId(1);
const MODES: [TableLock; 8] = [
    TableLock::AccessShare,
    TableLock::RowShare,
    TableLock::RowExclusive,
    TableLock::ShareUpdateExclusive,
    TableLock::Share,
    TableLock::ShareRowExclusive,
    TableLock::Exclusive,
    TableLock::AccessExclusive,
];

type Asked = BoxFuture<'static, Verdict>;

fn lockers<const N: usize>() -> [Arc<Holder>; N] {
    let locks = Arc::new(LockTable::new(0, 0));
    std::array::from_fn(|_| Arc::new(Holder::new(locks.clone())))
}

fn table(id: u32, lock: TableLock) -> Request {
    Request::object(Object::Table(TableId(id)), lock)
}

fn rows(ids: impl IntoIterator<Item = u64>, mode: impl Into<Mode>) -> Request {
    Request { target: Target::Rows(TABLE, RowSet::from_iter(ids)), mode: mode.into() }
}

fn ask(locker: &Arc<Holder>, request: Request) -> Asked {
    let (locker, patience) = (locker.clone(), Patience { wait: Wait::Wait, timeout: None, restarts: true });
    async move { locker.acquire(&[request], patience).await.verdict }.boxed()
}

fn poll(asked: &mut Asked) -> Option<Result<Answer, Verdict>> {
    asked.now_or_never().map(|verdict| if let Verdict::Answered(answer) = verdict { Ok(answer) } else { Err(verdict) })
}

#[track_caller]
fn take(locker: &Arc<Holder>, request: Request) {
    assert_eq!(poll(&mut ask(locker, request)), Some(Ok(Answer::Granted)));
}

#[track_caller]
fn wait_for(locker: &Arc<Holder>, request: Request) -> Asked {
    let mut asked = ask(locker, request);
    assert_eq!(poll(&mut asked), None);
    asked
}

/// Ends the locker's transaction, which has replaced one row by another.
fn update(locker: &Holder, old: u64, new: u64) {
    locker.hand_over(TABLE, &RowSet::from_iter([old]), || Replacement::Row(new));
    locker.release_all(None);
}

#[test]
fn table_modes_conflict_as_in_postgresql() {
    let conflicts = [".......X", "......XX", "....XXXX", "...XXXXX", "..XX.XXX", "..XXXXXX", ".XXXXXXX", "XXXXXXXX"];
    for (held, conflicts) in MODES.into_iter().zip(conflicts) {
        for (wanted, conflict) in MODES.into_iter().zip(conflicts.chars()) {
            let [holder, other] = lockers();
            take(&holder, table(1, held));
            assert_eq!(poll(&mut ask(&other, table(1, wanted))).is_none(), conflict == 'X', "{held:?}, {wanted:?}");
            other.release_all(None);
            take(&holder, table(1, wanted));
        }
    }
}

#[test]
fn newcomers_queue_behind_a_waiter_but_a_holder_does_not() {
    let [writer, dropper, newcomer] = lockers();
    take(&writer, table(1, TableLock::RowExclusive));
    let mut dropping = wait_for(&dropper, table(1, TableLock::AccessExclusive));
    let mut writing = wait_for(&newcomer, table(1, TableLock::RowExclusive));
    take(&writer, table(1, TableLock::ShareUpdateExclusive));
    writer.release_all(None);
    assert_eq!((poll(&mut dropping), poll(&mut writing)), (Some(Ok(Answer::Granted)), None));
    drop((dropping, dropper));
    assert_eq!(poll(&mut writing), Some(Ok(Answer::Granted)));
}

#[test]
fn a_cancelled_wait_lets_those_behind_it_go() {
    let [reader, dropper, newcomer] = lockers();
    take(&reader, table(1, TableLock::RowShare));
    let dropping = wait_for(&dropper, table(1, TableLock::AccessExclusive));
    let mut writing = wait_for(&newcomer, table(1, TableLock::RowExclusive));
    drop(dropping);
    assert_eq!(poll(&mut writing), Some(Ok(Answer::Granted)));
}

#[test]
fn the_request_that_closes_a_cycle_fails() {
    let [a, b, c] = lockers();
    take(&a, rows([1], RowLock::Share));
    take(&b, table(2, TableLock::Exclusive));
    take(&c, Request::object(Object::Key(TABLE, 7), Mode::ALONE));
    let mut first = wait_for(&a, table(2, TableLock::RowShare));
    let mut second = wait_for(&b, Request::object(Object::Key(TABLE, 7), Mode::ALONE));
    take(&c, rows([1], RowLock::Share));
    assert_eq!(poll(&mut ask(&c, rows(0..100, RowLock::Update))), Some(Err(Verdict::Deadlock(3))));
    c.release_all(None);
    assert_eq!((poll(&mut first), poll(&mut second)), (None, Some(Ok(Answer::Granted))));
}

#[test]
fn a_cycle_that_only_the_queue_makes_is_no_deadlock() {
    let [a, b, dropper] = lockers();
    take(&a, table(1, TableLock::RowExclusive));
    take(&b, rows([1], RowLock::Update));
    let mut dropping = wait_for(&dropper, table(1, TableLock::AccessExclusive));
    let mut queued = wait_for(&b, table(1, TableLock::RowExclusive));
    let mut held_up = wait_for(&a, rows([1], RowLock::Update));
    assert_eq!(poll(&mut queued), Some(Ok(Answer::Granted)));
    b.release_all(None);
    assert_eq!((poll(&mut held_up), poll(&mut dropping)), (Some(Ok(Answer::Granted)), None));
}

#[test]
fn a_mark_keeps_the_locks_that_were_held_before_it() {
    let [holder, other] = lockers();
    take(&holder, rows([5, 50], RowLock::Update));
    take(&holder, table(1, TableLock::RowShare));
    let mark = holder.grants();
    take(&holder, rows(0..100, RowLock::Update));
    take(&holder, rows([5, 200], RowLock::Update));
    take(&holder, table(1, TableLock::RowShare));
    take(&holder, table(1, TableLock::Exclusive));
    holder.release_since(mark);
    assert_eq!(other.rows_closed(TABLE, RowLock::Share.into()), RowSet::from_iter([5, 50]));
    take(&other, table(1, TableLock::RowExclusive));
    drop(wait_for(&other, table(1, TableLock::Exclusive)));
}

#[test]
fn writers_of_a_row_keep_their_order_and_each_restarts_once() {
    let [first, second, third, newcomer] = lockers();
    take(&first, rows([1], Mode::DELETE));
    let mut waiting = [wait_for(&second, rows([1], Mode::DELETE)), wait_for(&third, rows([1], Mode::DELETE))];

    // The new row can be seen before its writer has learnt that it has committed.
    first.reserve(TABLE, &RowSet::from_iter([1]), 2);
    let mut late = wait_for(&newcomer, rows([2], Mode::DELETE));
    update(&first, 1, 2);
    assert_eq!(waiting.each_mut().map(poll), [Some(Ok(Answer::Changed)), None]);
    take(&second, rows([2], Mode::DELETE));
    second.end_turn();

    update(&second, 2, 3);
    assert_eq!((poll(&mut waiting[1]), poll(&mut late)), (Some(Ok(Answer::Changed)), None));
    // Its statement no longer wants the row.
    third.end_turn();
    assert_eq!(poll(&mut late), Some(Ok(Answer::Changed)));
}

#[test]
fn a_statement_that_keeps_missing_claims_the_table() {
    let [long, short] = lockers();
    let is_claimed = |row| {
        let is_claimed = poll(&mut ask(&short, rows([row], Mode::DELETE))).is_none();
        short.release_all(None);
        is_claimed
    };
    for (next_row, claimed) in [(100, [false, false]), (110, [false, true]), (120, [false, true]), (130, [true, true])]
    {
        long.note_miss(TABLE, next_row);
        assert_eq!([5, 105].map(is_claimed), claimed);
    }
    long.end_turn();
    assert!(!is_claimed(5));
}

/// Whatever is asked for, someone can always move, and no two hold what conflicts.
#[test]
fn random_transactions_all_end() {
    for seed in 0..150 {
        let (rng, lockers) = (&mut StdRng::seed_from_u64(seed), lockers::<6>());
        let mut asked: [Option<(Request, Asked)>; 6] = Default::default();
        let mut held: [Vec<Request>; 6] = Default::default();
        let (mut live, mut next_row) = ([0, 1, 2, 3], 4);
        for _ in 0..200 {
            let idle: Vec<_> = (0..6).filter(|&who| asked[who].is_none()).collect();
            assert!(!idle.is_empty(), "everyone waits with seed {seed}");
            let who = idle[rng.random_range(0..idle.len())];
            let request = match rng.random_range(0..10) {
                0..3 => Some(table(rng.random_range(1..3), MODES[rng.random_range(0..8)])),
                3 => Some(rows([0, 1].map(|_| live[rng.random_range(0..4)]), RowLock::Share)),
                4..7 => Some(rows([live[rng.random_range(0..4)]], Mode::DELETE)),
                7 => {
                    lockers[who].note_miss(TABLE, next_row);
                    continue;
                }
                _ => None,
            };
            if request.is_none() {
                let deleted = held[who].iter().filter(|held| held.mode.bit == Mode::DELETE.bit);
                if let Some(old) = deleted.filter_map(|held| held.rows_of(TABLE)?.iter().next()).next() {
                    live.iter_mut().filter(|row| **row == old).for_each(|row| *row = next_row);
                    update(&lockers[who], old, next_row);
                    next_row += 1;
                }
                lockers[who].release_all(None);
                held[who].clear();
            }
            asked[who] = request.map(|request| (request.clone(), ask(&lockers[who], request)));
            // Twice, since the new request may let an earlier one go.
            for who in (0..6).chain(0..6) {
                let Some(answer) = asked[who].as_mut().and_then(|(_, asked)| poll(asked)) else { continue };
                let (request, _) = asked[who].take().unwrap();
                if answer == Ok(Answer::Granted) {
                    let mut others =
                        held.iter().enumerate().filter(|(other, _)| *other != who).flat_map(|(_, all)| all);
                    assert!(!others.any(|other| request.conflicts_with(other)), "seed {seed}");
                    held[who].push(request);
                }
            }
            let stuck = (0..6).filter(|&who| asked[who].is_some());
            let is_holding = |who: usize| asked[who].is_none() && (!held[who].is_empty() || has_turn(&lockers[who]));
            assert!(stuck.count() == 0 || (0..6).any(is_holding), "waiters wait for each other with seed {seed}");
        }
        let locks = lockers[0].table.clone();
        drop((asked, lockers));
        assert!(locks.queue.lock().is_empty());
    }
}

fn has_turn(locker: &Holder) -> bool {
    locker.table.queue.lock().turn_of(locker.owner).is_some()
}

#[test]
fn a_repeated_or_late_call_takes_no_lock_again() {
    let keeper = Arc::new(Keeper::new(LockTable::new(0, 0), 0));
    let open = || match keeper.open(NodeId(2)) {
        Body::Opened(tenure) => tenure,
        _ => panic!("no session was opened"),
    };
    let send = |tenure, batch, order| keeper.carry_out(tenure, batch, vec![(GuestId(0), order)]);
    let acquire = || Order::Acquire {
        wait: WaitId(0),
        requests: vec![table(1, TableLock::Exclusive)],
        patience: Patience { wait: Wait::NoWait, timeout: None, restarts: true },
    };
    let is_free = || keeper.table.queue.lock().is_empty();

    let first = open();
    for _ in 0..2 {
        assert!(matches!(send(first, 1, acquire()), Body::Replies(replies) if replies.len() == 1));
    }
    // A copy of the call that opened it ends nothing, since nobody uses that session.
    let second = open();
    assert!(!is_free());
    send(first, 2, Order::ReleaseAll { committed: None });
    send(first, 1, acquire());
    assert!(is_free());

    send(second, 1, Order::EndTurn);
    assert!(matches!(send(first, 3, acquire()), Body::Gone) && is_free());
}

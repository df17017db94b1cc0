use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use fulmar_functions::Sequences;
use fulmar_state::{Catalog, DEFAULT_SCHEMA, Definitions, Sequence, SequenceMark, TableId};
use fulmar_tables::Database;
use fulmar_types::{SqlState, Type};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::{Blocks, Counters, Drawer};
use crate::workers::Workers;

fn sequence() -> Sequence {
    Sequence {
        id: TableId(20_000),
        schema: DEFAULT_SCHEMA,
        name: "s".into(),
        ty: Type::Int8,
        start: 1,
        increment: 1,
        min: 1,
        max: i64::MAX,
        cycle: false,
        cache: 1,
        owner: None,
        last: 1,
        called: false,
        epoch: 0,
        turn: 0,
        set_turn: 0,
    }
}

fn catalog_with(sequence: &Sequence) -> Catalog {
    Catalog::new().staged(&Definitions { sequences: vec![Arc::new(sequence.clone())], ..Definitions::default() }, 1)
}

fn apply(sequence: &mut Sequence, marks: Vec<SequenceMark>) {
    for mark in marks.into_iter().filter(|mark| mark.epoch == sequence.epoch) {
        if mark.turn > sequence.turn {
            (sequence.last, sequence.called, sequence.turn) = (mark.last, mark.called, mark.turn);
        }
    }
}

/// Sessions draw, roll back and commit in any order, each commit reaching the log some time after it was made.
#[test]
fn no_committed_value_is_given_again_after_a_crash() {
    for seed in 0..40 {
        let (mut rng, mut durable, mut committed) = (SmallRng::seed_from_u64(seed), sequence(), HashSet::new());
        for _start in 0..5 {
            let counters = Arc::new(Counters::default());
            let mut sessions: Vec<_> =
                (0..3).map(|_| (Drawer::new(counters.clone(), None), Vec::new(), None)).collect();
            for _ in 0..rng.random_range(1..120) {
                let (drawer, drawn, in_flight) = &mut sessions[rng.random_range(0..3)];
                match (in_flight.take(), rng.random_range(0..10)) {
                    (Some(marks), _) => {
                        apply(&mut durable, marks);
                        assert!(drawn.drain(..).all(|value| committed.insert(value)), "seed {seed}");
                        drawer.end_transaction();
                    }
                    (None, 0) => {
                        drawn.clear();
                        drawer.end_transaction();
                    }
                    (None, 1) => durable.increment = rng.random_range(1..50),
                    (None, 2..5) => *in_flight = Some(drawer.marks(&catalog_with(&durable), &catalog_with(&durable))),
                    (None, _) => drawn.extend((0..rng.random_range(1..20)).map(|_| drawer.next(&durable).unwrap())),
                }
            }
            let highest = committed.iter().max().copied();
            assert!(highest.is_none_or(|highest| durable.called && durable.last >= highest), "seed {seed}");
        }
    }
}

#[test]
fn few_commits_carry_a_mark_and_a_clean_stop_skips_nothing() {
    let (counters, mut durable, mut marked) = (Arc::new(Counters::default()), sequence(), 0);
    let drawer = Drawer::new(counters.clone(), None);
    for expected in 1..=100 {
        assert_eq!(drawer.next(&durable).unwrap(), expected);
        let marks = drawer.marks(&catalog_with(&durable), &catalog_with(&durable));
        marked += marks.len();
        apply(&mut durable, marks);
        drawer.end_transaction();
    }
    assert_eq!((marked, durable.last), (4, 132));
    let marks = counters.exact_marks(&catalog_with(&durable));
    apply(&mut durable, marks);
    assert_eq!(Drawer::new(Arc::default(), None).next(&durable).unwrap(), 101);
}

/// Two roots' blocks, over one log that has the sequence.
async fn two_roots(folder: &Path) -> (Database, [Arc<Blocks>; 2]) {
    let database = Database::open(folder).await.unwrap();
    let mut creation = database.begin();
    creation.put_sequence(sequence()).unwrap();
    creation.commit().await.unwrap();
    let roots = [(); 2].map(|()| Blocks::new(database.clone(), Workers::on_current_runtime()));
    (database, roots)
}

/// The draws are more than the runtime has threads, and their reservations need those threads.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn roots_that_draw_at_once_share_no_value_and_seldom_commit() {
    const DRAWS: usize = 5000;
    let folder = tempfile::tempdir().unwrap();
    let (database, roots) = two_roots(folder.path()).await;
    let draw = |root: Arc<Blocks>| async move { Vec::from_iter((0..DRAWS).map(|_| root.next(&sequence()).unwrap())) };
    let sessions: Vec<_> = roots.iter().cycle().take(6).map(|root| tokio::spawn(draw(root.clone()))).collect();
    let mut given = HashSet::new();
    for session in sessions {
        let values = session.await.unwrap();
        assert!(values.is_sorted() && values.into_iter().all(|value| given.insert(value)));
    }
    let reservations = database.view().catalog().sequence(sequence().id).unwrap().turn;
    assert!(reservations < DRAWS as u64 / 10, "{reservations}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_that_began_earlier_follows_a_setval_and_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let (database, [a, b]) = two_roots(folder.path()).await;
    let seen = Sequence { cache: 10, ..sequence() };
    assert_eq!([a.next(&seen).unwrap(), b.next(&seen).unwrap(), a.next(&seen).unwrap()], [1, 11, 2]);
    b.set(&seen, 40, true).unwrap();
    assert_eq!(a.next(&seen).unwrap(), 41);

    let mut restart = database.begin();
    restart.put_sequence(Sequence { epoch: 1, last: 7, increment: 3, ..sequence() }).unwrap();
    restart.commit().await.unwrap();
    assert_eq!([a.next(&seen).unwrap(), a.next(&seen).unwrap()], [7, 10]);

    let mut drop = database.begin();
    drop.drop_sequence(seen.id).unwrap();
    drop.commit().await.unwrap();
    assert_eq!(a.next(&seen).unwrap_err().state(), SqlState::UndefinedTable);
}

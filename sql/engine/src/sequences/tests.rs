use std::collections::HashSet;
use std::sync::Arc;

use fulmar_functions::Sequences;
use fulmar_state::{Catalog, DEFAULT_SCHEMA, Definitions, Sequence, SequenceMark, TableId};
use fulmar_types::Type;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::{Counters, Drawer};

fn sequence() -> Sequence {
    Sequence {
        id: TableId(20_000),
        schema: Catalog::new().schema_named(DEFAULT_SCHEMA).unwrap().id,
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
            let mut sessions: Vec<_> = (0..3).map(|_| (Drawer::new(counters.clone()), Vec::new(), None)).collect();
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
    let drawer = Drawer::new(counters.clone());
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
    assert_eq!(Drawer::new(Arc::default()).next(&durable).unwrap(), 101);
}

use std::sync::Arc;

use fulmar_types::Type;

use crate::Outcome::{Refused, Reserved};
use crate::SequenceAction::{Reserve, Return, Set};
use crate::*;

const S: TableId = TableId(20_000);

fn sequence(first: i64, Steps { increment, min, max, cycle }: Steps) -> Sequence {
    let (schema, name) = (DEFAULT_SCHEMA, "s".into());
    let (start, last, cache, owner, called, epoch, turn, set_turn) = (first, first, 1, None, false, 1, 0, 0);
    Sequence {
        id: S,
        schema,
        name,
        ty: Type::Int8,
        start,
        increment,
        min,
        max,
        cycle,
        cache,
        owner,
        last,
        called,
        epoch,
        turn,
        set_turn,
    }
}

fn define(catalog: &mut Catalog, sequence: Sequence) -> Outcome {
    let definitions = Definitions { sequences: vec![Arc::new(sequence)], ..Definitions::default() };
    catalog.apply(&Entry::Commit(Commit { definitions, ..Commit::default() }))
}

fn start(first: i64, steps: Steps) -> Catalog {
    let mut catalog = Catalog::new();
    define(&mut catalog, sequence(first, steps));
    catalog
}

fn change(action: SequenceAction) -> Entry {
    Entry::Sequence(SequenceChange { sequence: S, epoch: 1, action })
}

fn block(first: i64, values: u32, turn: u64) -> Outcome {
    Reserved(Reservation { first, values, turn })
}

#[test]
fn blocks_give_every_value_once_up_to_either_bound() {
    let (least, most) = (i64::MIN, i64::MAX);
    for (first, increment, min, max) in [(1, 1, 1, 500), (-3, -7, -900, 0), (least, most / 100, least, most)] {
        let steps = Steps { increment, min, max, cycle: false };
        let (mut catalog, mut given) = (start(first, steps), Vec::new());
        while let Reserved(block) = catalog.apply(&change(Reserve { steps, values: u32::MAX })) {
            let values = std::iter::successors(Some(block.first), |&value| steps.after(value));
            given.extend(values.take(block.values as usize));
        }
        assert!(given.iter().copied().eq(std::iter::successors(Some(first), |&value| steps.after(value))));
        assert_eq!(catalog.apply(&change(Reserve { steps, values: 1 })), Refused(Refusal::SequenceExhausted));
        let wraps_to = if increment > 0 { min } else { max };
        let outcome = catalog.apply(&change(Reserve { steps: Steps { cycle: true, ..steps }, values: 1 }));
        assert!(matches!(outcome, Reserved(block) if block.first == wraps_to), "{outcome:?}");
        assert_eq!(catalog.version(), 1);
    }
}

#[test]
fn only_the_latest_block_can_be_given_back() {
    let steps = Steps { increment: 1, min: 1, max: 1 << 20, cycle: false };
    let (mut catalog, reserve) = (start(1, steps), change(Reserve { steps, values: 10 }));
    assert_eq!([catalog.apply(&reserve), catalog.apply(&reserve)], [block(1, 10, 1), block(11, 10, 2)]);
    assert_eq!(catalog.apply(&change(Return { turn: 1, last: 3 })), Refused(Refusal::Superseded));
    assert_eq!(catalog.apply(&change(Return { turn: 2, last: 12 })), Outcome::Applied(1));
    assert_eq!(catalog.apply(&reserve), block(13, 10, 4));
}

#[test]
fn a_definition_keeps_the_position_unless_it_restarts() {
    let steps = Steps { increment: 1, min: 1, max: 1 << 20, cycle: false };
    let (mut catalog, reserve) = (start(1, steps), change(Reserve { steps, values: 10 }));
    let set = change(Set { last: 70, called: false });
    assert!(set.changes_answers() && !reserve.changes_answers());
    catalog.apply(&set);
    define(&mut catalog, Sequence { cache: 5, ..sequence(1, steps) });
    assert_eq!((catalog.sequence(S).unwrap().set_turn, catalog.apply(&reserve)), (1, block(70, 10, 2)));

    define(&mut catalog, Sequence { epoch: 2, ..sequence(1, steps) });
    assert_eq!(catalog.apply(&reserve), Refused(Refusal::TableChanged(S)));
    assert_eq!(define(&mut catalog, sequence(1, steps)), Refused(Refusal::TableChanged(S)));
}

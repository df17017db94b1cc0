use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::RowSet;

/// Ids near the edges of chunks.
fn id(random: &mut StdRng) -> u64 {
    (random.random_range(1..4) << 16) + random.random_range(0..40) - 20
}

#[test]
fn it_behaves_as_a_set_and_leaves_its_clones_alone() {
    let random = &mut StdRng::seed_from_u64(1);
    let (mut set, mut model) = (RowSet::new(), BTreeSet::new());
    for _ in 0..500 {
        let (before, model_before) = (set.clone(), model.clone());
        let some: BTreeSet<u64> = (0..random.random_range(0..30)).map(|_| id(random)).collect();
        let (other, start) = (RowSet::from_iter(some.iter().copied()), id(random));
        assert_eq!(
            (set.intersects(&other), other.is_subset(&set)),
            (!model.is_disjoint(&some), some.is_subset(&model))
        );
        match random.random_range(0..4) {
            0 => (set.add(&other), model.extend(&some)),
            1 => (set.insert_range(start..start + 25), model.extend(start..start + 25)),
            _ => (set.remove(&other), model.retain(|id| !some.contains(id))),
        };
        assert!(set.iter().eq(model.iter().copied()) && before.iter().eq(model_before.iter().copied()));
        assert!(set.difference(&before).iter().eq(model.difference(&model_before).copied()));
        assert_eq!((set.len(), set.contains(start)), (model.len() as u64, model.contains(&start)));
        let span = start..id(random).max(start);
        assert!(set.range(span.clone()).eq(model.range(span.clone()).copied()));
        assert_eq!(set.count_in(span.clone()), model.range(span).count() as u64);
    }
}

//! The trees behind a table's files and row ids, against plain lists and sets, and the work that a change takes.

use std::cell::Cell;
use std::cmp::Ordering;
use std::collections::BTreeSet;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::ids::Ids;
use crate::object::row_set::CHUNK_IDS;

thread_local! {
    /// Comparisons, and what has been summarised.
    static STEPS: Cell<usize> = const { Cell::new(0) };
}

#[derive(Clone)]
struct Counted(u32);

impl TreeItem for Counted {
    type Summary = u32;

    fn order(&self, other: &Self) -> Ordering {
        STEPS.set(STEPS.get() + 1);
        self.0.cmp(&other.0)
    }

    fn summarize(items: &[Self]) -> u32 {
        STEPS.set(STEPS.get() + items.len());
        items[items.len() - 1].0
    }

    fn unite(parts: &[&u32]) -> u32 {
        STEPS.set(STEPS.get() + parts.len());
        *parts[parts.len() - 1]
    }
}

#[test]
fn an_edit_and_its_difference_take_steps_for_the_height_of_a_tree_and_not_its_size() {
    let random = &mut SmallRng::seed_from_u64(1);
    let mut tree = Tree::default().edited(Vec::new(), (0..100_000).map(|n| Counted(2 * n)).collect());
    for round in 0..300 {
        let (gone, new) = (tree.get(random.random_range(0..tree.len())).unwrap().clone(), 600 * round + 1);
        STEPS.set(0);
        let next = tree.edited(vec![gone.clone()], vec![Counted(new)]);
        let changed = tree.difference(&next, |_, _| true).map(|items| Vec::from_iter(items.iter().map(|item| item.0)));
        assert_eq!(changed, [[gone.0], [new]]);
        assert!(STEPS.get() < 800, "{} steps", STEPS.get());
        tree = next;
    }
    // What is left of a tree that has shrunk is as quick to search as a new one.
    let most = tree.iter().enumerate().filter(|(rank, _)| rank % 1000 > 0).map(|(_, item)| item.clone());
    let rest = tree.edited(most.collect(), Vec::new());
    let (mut cursor, mut nodes) = (rest.cursor(), 0);
    while cursor.step(|_| true).is_some() {
        nodes += 1;
    }
    assert!(rest.len() == 100 && nodes < 40, "{nodes} nodes");
}

fn numbers<'a>(files: impl IntoIterator<Item = &'a Arc<DataFile>>) -> Vec<u64> {
    files.into_iter().map(|file| file.id.number).collect()
}

#[test]
fn a_list_of_files_agrees_with_a_vector() {
    for seed in 0..4 {
        let random = &mut SmallRng::seed_from_u64(seed);
        let (mut list, mut model, mut written) = (FileList::default(), Vec::<Arc<DataFile>>::new(), 0);
        for step in 0..150 {
            let most = if step % 50 == 0 { 1200 } else { 12 };
            let mut ranks = BTreeSet::new();
            if !model.is_empty() && random.random_bool(0.7) {
                // Merges at one place use up the room there.
                let first = if seed % 2 == 0 { model.len().min(4) - 1 } else { random.random_range(0..model.len()) };
                let more = if step % 50 == 49 { 2 * model.len() } else { random.random_range(0..3) };
                ranks.extend((0..more).map(|_| random.random_range(first..model.len())).chain([first]));
            }
            let new: Vec<_> = (0..random.random_range(0..most))
                .map(|_| {
                    written += 1;
                    let (rows, from) = (random.random_range(1..500), random.random_range(0..10_000));
                    let versions = from..=from + random.random_range(0..20);
                    Arc::new(DataFile { rows, versions, ..file(written, 0, 1) })
                })
                .collect();
            let gone: Vec<_> = ranks.iter().map(|&rank| list.get(model[rank].id).unwrap().clone()).collect();
            let next = list.replacing(&gone, new.clone());
            ranks.iter().rev().for_each(|&rank| drop(model.remove(rank)));
            let place = ranks.first().copied().unwrap_or(model.len());
            model.splice(place..place, new);

            assert_eq!(numbers(next.iter()), numbers(&model));
            assert_eq!(numbers(next.newest(40)), numbers(&model[model.len().saturating_sub(40)..]));
            assert!(gone.iter().all(|gone| !next.contains(gone.file.id)));
            assert_eq!(next.totals().rows, crate::table_state::rows_in(&model));
            let version = random.random_range(0..10_000);
            let having = |holds: &dyn Fn(&DataFile) -> bool| numbers(model.iter().filter(|file| holds(file)));
            assert_eq!(numbers(next.written_after(version)), having(&|file| *file.versions.end() > version));
            assert_eq!(numbers(next.smaller_than(5, 17)), having(&|file| file.rows < 5));
            let straddling = having(&|file| *file.versions.start() <= version && version < *file.versions.end());
            assert_eq!(next.straddles(version), !straddling.is_empty());

            let [lost, gained] = list.difference(&next).map(|files| numbers(files.iter().map(|placed| &placed.file)));
            let mut followed = BTreeSet::from_iter(numbers(list.iter()));
            assert!(lost.iter().all(|lost| followed.remove(lost)) && gained.iter().all(|&new| followed.insert(new)));
            assert_eq!(followed, BTreeSet::from_iter(numbers(&model)));
            list = next;
        }
    }
}

#[test]
fn merges_at_one_place_renumber_few_files() {
    let new = |number| Arc::new(file(number, 0, 1));
    let (mut list, mut renumbered) = (FileList::from((0..5000).map(new).collect::<Vec<_>>()), 0);
    for round in 0..1000 {
        let gone = list.get(list[100].id).unwrap().clone();
        let next = list.replacing(&[gone], vec![new(10_000 + 2 * round), new(10_001 + 2 * round)]);
        renumbered += list.difference(&next)[0].len() - 1;
        list = next;
    }
    assert!((1..20_000).contains(&renumbered), "{renumbered} files");
    assert_eq!(numbers(list.iter().skip(99).take(4)), [99, 11_998, 11_999, 11_997]);
}

#[test]
fn deleted_ids_take_room_only_where_live_ones_are_near() {
    let of = |ranges: &[std::ops::Range<u64>]| {
        let mut set = RowSet::new();
        ranges.iter().for_each(|range| set.insert_range(range.clone()));
        set
    };
    let mut ids = Ids::default();
    ids.next = 10;
    ids.delete_all();
    ids.next = 5 * CHUNK_IDS;
    let (middle, end) = (2 * CHUNK_IDS + 7, 4 * CHUNK_IDS + 1);
    ids.delete(&of(&[100..middle, 50..51]));
    ids.delete(&of(&[middle..end, 60..61]));
    assert_eq!(ids.deleted(), of(&[0..10, 50..51, 60..61, 100..end]));
    assert_eq!(ids.live(), of(&[10..50, 51..60, 61..100, end..5 * CHUNK_IDS]));
    let live = [9, 10, 50, 99, 100, CHUNK_IDS, middle, end - 1, end, 5 * CHUNK_IDS].map(|id| ids.is_live(id));
    assert_eq!(live, [false, true, false, true, false, false, false, false, true, false]);

    ids.next = 1 << 50;
    ids.delete(&of(&[end..1000 * CHUNK_IDS, 1 << 49..(1 << 49) + 1]));
    assert!(postcard::to_stdvec(&ids).unwrap().len() < 2200);
}

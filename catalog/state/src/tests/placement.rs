//! Balance and movement, over seeded tables and clusters.

use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::{FileId, LeaseId, NodeId, Placement};

fn node(seat: u64) -> NodeId {
    NodeId(seat + 2)
}

fn seated(seats: u64) -> Placement {
    Placement::seated((0..seats).map(|seat| Some(node(seat))).collect())
}

/// Those of one writer, which gives this table every `stride`-th number.
fn files(random: &mut SmallRng, count: u64, stride: u64) -> Vec<FileId> {
    let (lease, first) = (LeaseId(random.random_range(1..1000)), random.random_range(1..100_000));
    (0..count).map(|index| FileId { lease, number: first + index * stride }).collect()
}

fn first(placement: &Placement, file: FileId) -> NodeId {
    placement.choices(file)[0].unwrap()
}

/// The greatest load, as a multiple of an equal share.
fn imbalance(placement: &Placement, weighed: impl Iterator<Item = (NodeId, u64)>) -> f64 {
    let mut loads = BTreeMap::<_, u64>::new();
    weighed.for_each(|(server, weight)| *loads.entry(server).or_default() += weight);
    *loads.values().max().unwrap() as f64 * placement.servers().len() as f64 / loads.values().sum::<u64>() as f64
}

#[test]
fn the_files_of_a_small_load_are_dealt_evenly() {
    let random = &mut SmallRng::seed_from_u64(1);
    for (seats, slack) in [(2, 1.0), (3, 2.0), (4, 3.0)] {
        let placement = seated(seats);
        for count in (10..=40).cycle().take(1000) {
            let files = files(random, count, 1);
            let share = count as f64 / seats as f64;
            let most = share * imbalance(&placement, files.iter().map(|&file| (first(&placement, file), 1)));
            assert!(most <= share + slack + 1e-9, "{most} of {count} files on one of {seats} servers");
        }
    }
}

#[test]
fn spreading_evens_out_any_small_table_and_moves_few_files() {
    let random = &mut SmallRng::seed_from_u64(2);
    let (mut moved, mut dealt) = (0, 0);
    for (seats, worst) in [(2, 1.15), (3, 1.4)] {
        let placement = seated(seats);
        for (count, stride) in (10..=20).cycle().zip((1..=6).cycle()).take(1000) {
            let mut files: Vec<_> = files(random, count, stride).into_iter().map(|file| (file, 1000)).collect();
            files.last_mut().unwrap().1 = random.random_range(1..1000);
            let chosen = placement.spread(&files);
            let imbalance = imbalance(&placement, chosen.iter().zip(&files).map(|(&server, file)| (server, file.1)));
            assert!(imbalance <= worst, "{imbalance} for {count} files on {seats} servers");
            for (&server, &(file, _)) in chosen.iter().zip(&files) {
                assert!(placement.choices(file).contains(&Some(server)));
                moved += u32::from(stride == 1 && server != first(&placement, file));
                dealt += u32::from(stride == 1);
            }
        }
    }
    assert!(moved * 20 < dealt, "{moved} of {dealt}");
}

#[test]
fn many_files_are_even_whatever_their_stride_and_however_many_servers() {
    let random = &mut SmallRng::seed_from_u64(3);
    for (seats, stride) in [2, 3, 6, 16, 17].into_iter().flat_map(|seats| [1, 2, 6, 16].map(|stride| (seats, stride))) {
        let (placement, files) = (seated(seats), files(random, 400 * seats, stride));
        let imbalance = imbalance(&placement, files.iter().map(|&file| (first(&placement, file), 1)));
        assert!(imbalance < 1.2, "{imbalance} for every {stride}th file on {seats} servers");
    }
    let (placement, files) = (seated(1000), files(random, 100_000, 1));
    assert!(imbalance(&placement, files.iter().map(|&file| (first(&placement, file), 1))) < 1.5);
}

#[test]
fn a_server_that_joins_takes_its_share_and_nothing_else_moves() {
    let random = &mut SmallRng::seed_from_u64(4);
    for seats in (1..20).chain([99]) {
        // A seat is empty in some, and the newcomer may take that one.
        let empty = (seats > 2 && seats % 2 == 0).then(|| node(random.random_range(0..seats)));
        let before = seated(seats).without(empty.as_slice());
        let grown = (seated(seats + 1).without(empty.as_slice()), node(seats));
        for (after, newcomer) in [grown].into_iter().chain(empty.map(|id| (seated(seats), id))) {
            let files = files(random, 200 * seats, 1);
            let moved: Vec<_> = files.iter().filter(|&&file| first(&before, file) != first(&after, file)).collect();
            assert!(moved.iter().all(|&&file| first(&after, file) == newcomer));
            let shares = (moved.len() * after.servers().len()) as f64 / files.len() as f64;
            assert!((0.75..1.25).contains(&shares), "{shares} shares moved among {seats} servers");
        }
    }
}

#[test]
fn the_files_of_a_server_that_is_down_go_to_their_second_choices_all_over_the_rest() {
    let random = &mut SmallRng::seed_from_u64(5);
    for seats in [2, 3, 5, 16, 40] {
        let (mut placement, files) = (seated(seats), files(random, 400, 1));
        while let servers @ [_, _, ..] = placement.servers() {
            let down = servers[random.random_range(0..servers.len())];
            let (rest, mut heirs) = (placement.without(&[down]), Vec::new());
            for &file in &files {
                let [one, other] = placement.choices(file).map(Option::unwrap);
                assert_ne!(one, other);
                assert_eq!(first(&rest, file), if one == down { other } else { one });
                heirs.extend((one == down).then_some((other, 1)));
            }
            assert!(seats > 5 || imbalance(&rest, heirs.into_iter()) < 1.6);
            placement = rest;
        }
        let last = placement.servers()[0];
        assert_eq!(placement.choices(files[0]), [Some(last), None]);
        let nobody = placement.without(&[last]);
        assert_eq!((nobody.choices(files[0]), nobody.spread(&[(files[0], 1)])), ([None; 2], vec![]));
    }
}

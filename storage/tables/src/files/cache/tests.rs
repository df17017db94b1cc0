//! The memory tier's policy, on pieces that are only a number and a size.

use std::sync::Arc;

use fulmar_types::{Error, Result};
use futures::FutureExt;
use rand::SeedableRng;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::rngs::StdRng;

use super::{Cache, CacheStatus, ScanId, Slot};

const PIECE_BYTES: usize = 1000;

type Slots = [Arc<Slot<usize>>];

fn slots(count: usize) -> Vec<Arc<Slot<usize>>> {
    (0..count).map(|_| Slot::empty()).collect()
}

fn get(cache: &Cache, slots: &Slots, index: usize) {
    let piece = cache.get(&slots[index], async { Ok((index, PIECE_BYTES)) }).now_or_never();
    assert_eq!(*piece.unwrap().unwrap(), index);
}

/// Each piece is shared by three tablets.
fn scan(cache: &Cache, slots: &Slots) {
    let scan = ScanId::next();
    for index in (0..slots.len()).flat_map(|index| [index; 3]) {
        if slots[index].revisit(scan).is_none() {
            get(cache, slots, index);
        }
    }
}

fn loaded(slots: &Slots) -> usize {
    slots.iter().filter(|slot| slot.is_loaded()).count()
}

fn status(cache: &Cache) -> CacheStatus {
    cache.status().remove(0)
}

#[test]
fn a_long_scan_leaves_what_lookups_and_short_scans_reuse() {
    let (cache, looked_up, scanned, read_once) = (Cache::new(100 * PIECE_BYTES), slots(40), slots(40), slots(10));
    for (index, slot) in looked_up.iter().enumerate() {
        get(&cache, &looked_up, index);
        assert!(slot.peek().is_some());
    }
    scan(&cache, &scanned);
    scan(&cache, &scanned);
    scan(&cache, &read_once);
    let large = slots(2000);
    scan(&cache, &large);
    assert_eq!([&looked_up, &scanned, &read_once, &large].map(|slots| loaded(slots)), [40, 40, 0, 20]);
    let CacheStatus { used_bytes, hits, misses, evictions, .. } = status(&cache);
    assert_eq!((used_bytes, hits, misses, evictions), (100 * PIECE_BYTES as u64, 40, 2090, 1990));
}

#[test]
fn a_new_hot_set_displaces_the_old() {
    let (cache, old, new) = (Cache::new(100 * PIECE_BYTES), slots(80), slots(80));
    for slots in [&old, &new] {
        (0..8).for_each(|_| scan(&cache, slots));
        assert_eq!(loaded(slots), 80);
    }
}

/// The best that any cache could do is 94.3%.
#[test]
fn a_tenth_of_the_pieces_serves_nine_tenths_of_reads_drawn_by_zipf() {
    const PIECES: usize = 100_000;
    const READS: u64 = 200_000;
    let (cache, slots) = (Cache::new(PIECES / 10 * PIECE_BYTES), slots(PIECES));
    let zipf = WeightedIndex::new((1..=PIECES).map(|rank| (rank as f64).powf(-1.2))).unwrap();
    let mut random = StdRng::seed_from_u64(1);
    let mut misses_so_far = || {
        (0..READS).for_each(|_| get(&cache, &slots, zipf.sample(&mut random)));
        status(&cache).misses
    };
    let (warming, all) = (misses_so_far(), misses_so_far());
    assert!(status(&cache).evictions > 0);
    assert!(all - warming < READS / 10, "{} of {READS} reads missed", all - warming);
}

#[test]
fn a_closed_file_frees_its_bytes_and_a_piece_too_large_evicts_nothing() {
    let (cache, kept, closed) = (Cache::new(10 * PIECE_BYTES), slots(3), slots(5));
    scan(&cache, &kept);
    scan(&cache, &closed);
    drop(closed);
    let large = Slot::empty();
    cache.get(&large, async { Ok((7, 11 * PIECE_BYTES)) }).now_or_never().unwrap().unwrap();
    assert_eq!((large.is_loaded(), loaded(&kept), status(&cache).used_bytes), (false, 3, 3 * PIECE_BYTES as u64));
}

#[tokio::test]
async fn readers_of_a_cold_piece_load_it_once_unless_the_load_fails() {
    let (cache, slot) = (Cache::new(PIECE_BYTES), Slot::empty());
    let load = async |outcome: Result<usize>| {
        tokio::task::yield_now().await;
        Ok((outcome?, PIECE_BYTES))
    };
    let outcomes = [Err(Error::internal("unreadable")), Ok(1), Ok(2)];
    let got = futures::future::join_all(outcomes.map(|outcome| cache.get(&slot, load(outcome)))).await;
    assert_eq!(Vec::from_iter(got.into_iter().map(|got| got.ok().map(|piece| *piece))), [None, Some(1), Some(1)]);
}

#[test]
fn the_count_of_bytes_stays_true_while_threads_load_use_and_close_pieces() {
    let (cache, shared) = (Cache::new(20 * PIECE_BYTES), slots(60));
    std::thread::scope(|threads| {
        for thread in 1..=4 {
            let (cache, shared) = (&cache, &shared);
            threads.spawn(move || {
                for step in 0..3000 {
                    let index = step * step * thread % shared.len();
                    let piece = cache.get(&shared[index], async { Ok((index, PIECE_BYTES)) });
                    assert_eq!(*futures::executor::block_on(piece).unwrap(), index);
                    get(cache, &slots(1), 0);
                }
            });
        }
    });
    assert!(loaded(&shared) <= 20);
    assert_eq!(status(&cache).used_bytes as usize, loaded(&shared) * PIECE_BYTES);
}

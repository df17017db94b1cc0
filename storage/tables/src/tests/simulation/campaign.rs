//! Runs the seeds that `FULMAR_SIM` asks for, on every core.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, thread};

use fulmar_raft::cores;
use parking_lot::Mutex;

use super::trace::Trace;
use super::{Verdict, Violation};

/// `FULMAR_SIM=0..5000` runs those seeds, and `FULMAR_SIM=17` runs one and prints its trace.
pub(in crate::tests) fn run(default: Range<u64>, one: impl Fn(u64, &Trace) -> Verdict + Sync) {
    let asked = env::var("FULMAR_SIM").ok();
    let number = |text: &str| text.parse::<u64>().expect("FULMAR_SIM is a seed, or a range such as 0..1000");
    let (seeds, is_replay) = match asked.as_deref().map(|text| text.split_once("..").ok_or(text)) {
        None => (default, false),
        Some(Ok((first, end))) => (number(first)..number(end), false),
        Some(Err(seed)) => (number(seed)..number(seed) + 1, true),
    };
    let (next, events, failures) = (AtomicU64::new(seeds.start), Mutex::new(BTreeMap::new()), Mutex::new(Vec::new()));
    let hash = AtomicU64::new(0);
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, Relaxed)).filter(|seed| seeds.contains(seed)) {
            let trace = Trace::new(is_replay);
            if let Err(Violation(violation)) = one(seed, &trace) {
                println!("seed {seed}: {violation}");
                failures.lock().push(seed);
            }
            hash.fetch_xor(trace.hash(), Relaxed);
            trace.events().into_iter().for_each(|(event, count)| *events.lock().entry(event).or_insert(0) += count);
        }
    };
    thread::scope(|scope| (0..cores()).for_each(|_| drop(scope.spawn(work))));
    events.into_inner().into_iter().for_each(|(event, count)| println!("{count:>9}  {event}"));
    println!("the traces hash to {:016x}", hash.into_inner());
    let failures = failures.into_inner();
    assert!(failures.is_empty(), "these seeds failed, and FULMAR_SIM=SEED replays one: {failures:?}");
}

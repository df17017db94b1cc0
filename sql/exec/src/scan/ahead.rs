//! Chooses the columns that a scan of a remote store loads ahead.
//!
//! Those that are tested are always needed. The others are needed only where a row passes, so a search for a few rows
//! stops loading them once most tablets have had none.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fulmar_tables::{Prefetch, TabletScan};
use fulmar_types::{Result, Test};

use super::ArtusScan;
use super::indexes::Narrowed;

/// Decoded columns are loaded ahead while at least one tablet in this many has needed them.
const WORTHWHILE: usize = 4;

pub struct Ahead {
    prefetch: Prefetch,
    /// The tested columns, and then the decoded ones.
    positions: Vec<usize>,
    tested: usize,
    tablets_finished: AtomicUsize,
    tablets_decoded: AtomicUsize,
}

impl Ahead {
    pub fn new(scan: &ArtusScan, tests: &[(usize, Test)]) -> Option<Self> {
        let may_match = |tablet: &&TabletScan| tests.iter().all(|(position, test)| tablet.may_match(*position, test));
        let tablets = scan.tablets.iter().map(|tablet| &tablet.scan).filter(may_match);
        let known = |tablet| scan.indexes.as_ref().map_or(Narrowed::Not, |indexes| indexes.known(tablet));
        let left = tablets.map(|tablet| (tablet, known(tablet))).filter(|(_, left)| !matches!(left, Narrowed::Nothing));
        let prefetch = scan.run.context.prefetch.then(|| Prefetch::over(left.clone().map(|(tablet, _)| tablet)))??;
        let open = tests.iter().enumerate().filter(|&(test, _)| !left.clone().all(|(_, left)| left.answers(test)));
        let tested: Vec<_> = open.map(|(_, &(position, _))| position).collect();
        let decoded = scan.decoded(left.clone().all(|(_, left)| left.answers_residual()));
        Some(Self {
            prefetch,
            tested: tested.len(),
            positions: [tested, decoded].concat(),
            tablets_finished: AtomicUsize::new(0),
            tablets_decoded: AtomicUsize::new(0),
        })
    }

    pub async fn take(&self, tablet: &TabletScan) -> Result<TabletScan> {
        let is_selective =
            self.tested > 0 && self.tablets_decoded.load(Relaxed) * WORTHWHILE < self.tablets_finished.load(Relaxed);
        self.prefetch.take(tablet, if is_selective { &self.positions[..self.tested] } else { &self.positions }).await
    }

    pub fn finished(&self, was_decoded: bool) {
        self.tablets_finished.fetch_add(1, Relaxed);
        self.tablets_decoded.fetch_add(usize::from(was_decoded), Relaxed);
    }
}

//! What happened in a run: a hash of all of it, a count of each kind of event, and on request the text.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use fulmar_types::key;
use parking_lot::Mutex;

/// Clones share one trace.
#[derive(Clone)]
pub(crate) struct Trace {
    prints: bool,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    hash: u64,
    events: BTreeMap<&'static str, u64>,
}

impl Trace {
    pub fn new(prints: bool) -> Self {
        Self { prints, seen: Arc::default() }
    }

    pub fn prints(&self) -> bool {
        self.prints
    }

    pub fn note(&self, event: &'static str, detail: impl Display) {
        let line = format!("{event}: {detail}");
        if self.prints {
            println!("{line}");
        }
        self.mix(key::hash(line.as_bytes()));
        self.count(event, 1);
    }

    pub fn count(&self, event: &'static str, times: u64) {
        *self.seen.lock().events.entry(event).or_default() += times;
    }

    pub fn mix(&self, hash: u64) {
        let mut seen = self.seen.lock();
        seen.hash = key::hash([seen.hash, hash].map(u64::to_le_bytes).as_flattened());
    }

    pub fn hash(&self) -> u64 {
        self.seen.lock().hash
    }

    pub fn events(&self) -> BTreeMap<&'static str, u64> {
        self.seen.lock().events.clone()
    }
}

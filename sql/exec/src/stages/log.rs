//! What one stage did, for EXPLAIN ANALYZE.

use std::collections::BTreeMap;

use fulmar_state::NodeId;
use parking_lot::Mutex;

use super::task::{Report, Sends};
use crate::explain::Details;
use crate::run::Counter;

pub struct StageLog {
    /// The word for where its rows go.
    pub title: &'static str,
    sends: &'static str,
    servers: Mutex<BTreeMap<NodeId, Totals>>,
    /// Times that some of its tasks were run again.
    pub reruns: Counter,
    /// Tasks that ran on their second choice, which had less to do.
    pub taken_over: Counter,
}

#[derive(Default)]
struct Totals {
    tasks: usize,
    scanned_rows: usize,
    sent_rows: usize,
    spilled_bytes: usize,
    microseconds: u64,
}

impl StageLog {
    pub fn new(is_shuffled: bool, sends: &Sends) -> Self {
        let sends = match sends {
            Sends::Rows(_) | Sends::Hashed(..) => "rows",
            Sends::Candidates(_) => "top rows",
            Sends::Stream(_) => "rows as they are read",
            Sends::States => "partial aggregates",
        };
        let title = if is_shuffled { "Shuffle" } else { "Gather" };
        Self { title, sends, servers: Mutex::default(), reruns: Counter::default(), taken_over: Counter::default() }
    }

    pub fn add(&self, report: &Report) {
        let mut servers = self.servers.lock();
        let totals = servers.entry(report.node).or_default();
        totals.tasks += 1;
        totals.scanned_rows += report.scanned_rows;
        totals.sent_rows += report.sent_rows;
        totals.spilled_bytes += report.spilled_bytes;
        totals.microseconds += report.microseconds;
    }

    pub fn sent_rows(&self) -> usize {
        self.servers.lock().values().map(|totals| totals.sent_rows).sum()
    }

    pub fn describe(&self) -> Details {
        let servers = self.servers.lock();
        let each = |figure: &dyn Fn(&Totals) -> String| {
            servers
                .iter()
                .map(|(node, totals)| format!("node {node}={}", figure(totals)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let mut details = vec![("Sends", self.sends.to_owned())];
        if !servers.is_empty() {
            details.push(("Tasks", each(&|totals| totals.tasks.to_string())));
            details.push(("Rows Scanned", each(&|totals| totals.scanned_rows.to_string())));
            details.push(("Rows Sent", each(&|totals| totals.sent_rows.to_string())));
            details.push(("Time", each(&|totals| format!("{:.1}ms", totals.microseconds as f64 / 1000.0))));
        }
        if servers.values().any(|totals| totals.spilled_bytes > 0) {
            details.push(("Spilled", each(&|totals| format!("{}kB", totals.spilled_bytes.div_ceil(1024)))));
        }
        for (name, count) in [("Tasks Taken Over", self.taken_over.get()), ("Reruns", self.reruns.get())] {
            details.extend((count > 0).then(|| (name, count.to_string())));
        }
        details
    }
}

//! The times of the commits that are on their way through the log.
//!
//! A commit is given its time before it is visible. So which version was the latest at some time is settled only once
//! every commit up to that time has been applied or refused. Other roots have other clocks, so in a cluster it is
//! settled by the log instead: apply gives no commit an earlier time than the entries before it.

use std::collections::VecDeque;
use std::time::Duration;

use fulmar_raft::{Clock, Node};
use fulmar_state::Entry;
use fulmar_types::Result;
use tokio::sync::watch;

use super::nothing_at_stake;

/// In the order that they were given, which is about the order in which they leave.
#[derive(Default)]
pub(crate) struct Stamps(watch::Sender<VecDeque<i64>>);

/// One commit's time, which counts as on its way until this is dropped.
pub(super) struct Stamp<'a> {
    stamps: &'a Stamps,
    pub time: i64,
}

impl Stamps {
    pub(super) fn issue(&self, clock: &dyn Clock) -> Stamp<'_> {
        let mut time = 0;
        // The clock is read under the lock, or a reader could miss a commit that has its time already.
        self.0.send_if_modified(|times| {
            time = clock.now();
            times.push_back(time);
            false
        });
        Stamp { stamps: self, time }
    }

    /// Returns once the catalog has every commit that has or will have this time or an earlier one.
    pub async fn settle(&self, node: &Node, time: i64) -> Result<()> {
        if !node.has_peering() {
            self.settled_until(time).await;
        } else if !node.catalog().is_settled(time) {
            node.catch_up(Duration::ZERO).await?;
            if !node.catalog().is_settled(time) {
                node.propose(Entry::SettleTime(time)).await.map_err(nothing_at_stake)?;
                if node.is_standby() {
                    node.reach(node.position()).await?;
                }
            }
        }
        Ok(())
    }

    /// Returns once no commit of this time or an earlier one is on its way.
    async fn settled_until(&self, time: i64) {
        self.0.subscribe().wait_for(|times| times.iter().all(|&other| other > time)).await.ok();
    }
}

impl Drop for Stamp<'_> {
    fn drop(&mut self) {
        let sender = &self.stamps.0;
        sender.send_if_modified(|times| {
            if let Some(place) = times.iter().position(|&time| time == self.time) {
                times.remove(place);
            }
            sender.receiver_count() > 0
        });
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use fulmar_raft::ManualClock;
    use futures::poll;

    use super::*;

    #[tokio::test]
    async fn a_time_is_settled_by_the_commits_up_to_it_and_no_others() {
        let (stamps, clock) = (Stamps::default(), ManualClock::default());
        let (first, twin) = (stamps.issue(&clock), stamps.issue(&clock));
        let mut settled = pin!(stamps.settled_until(first.time));
        clock.advance(Duration::from_micros(1));
        let _later = stamps.issue(&clock);
        drop(twin);
        assert!(poll!(&mut settled).is_pending());
        drop(first);
        assert!(poll!(&mut settled).is_ready());
    }
}

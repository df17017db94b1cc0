//! Gets an answer to each of a statement's probes, from whichever server gives one first.
//!
//! Any server can answer for any file, so a probe may be repeated anywhere. One that is merely slow is *hedged*: repeated
//! once, within a budget. One whose server has failed or stays silent is moved, which adds no load.

use std::borrow::Cow;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use fulmar_state::{DataFile, FileId, NodeId};
use fulmar_types::{Error, Result, SqlState};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use super::Route;
use super::line::Line;
use super::message::{Answer, Described, Errand, Piece, Probe, Question, decode, encode, malformed};
use crate::database::stopped;

/// This many errands pay for one hedge.
const ERRANDS_A_HEDGE: u32 = 10;
const MAX_SAVED_HEDGES: u32 = 64;
/// Added to the usual latency.
const PATIENCE_A_PROBE: Duration = Duration::from_micros(20);
/// How soon an overdue errand that could not be repeated is looked at again.
const LOOK_AGAIN: Duration = Duration::from_millis(10);
/// After so much silence, a server's errands move whatever the budget.
const MOVE_AFTER: Duration = Duration::from_millis(200);
/// After so much from every server, the root reads a table that is not confined.
const DO_WITHOUT_AFTER: Duration = Duration::from_secs(1);

/// In errands.
pub(super) struct Budget(AtomicU32);

impl Budget {
    const FULL: u32 = MAX_SAVED_HEDGES * ERRANDS_A_HEDGE;

    pub fn full() -> Self {
        Self(AtomicU32::new(Self::FULL))
    }

    fn earn(&self) {
        self.0.fetch_update(Relaxed, Relaxed, |saved| (saved < Self::FULL).then_some(saved + 1)).ok();
    }

    fn spend(&self) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |saved| saved.checked_sub(ERRANDS_A_HEDGE)).is_ok()
    }
}

pub(super) struct Dispatch<'a> {
    route: &'a Route<'a>,
    question: &'a Question,
    probes: &'a [(Probe, &'a Arc<DataFile>)],
    found: Vec<Option<Piece>>,
    pending: Vec<Pending>,
    failed: Vec<NodeId>,
    /// The first that a server met as it read.
    error: Option<Error>,
}

/// An errand under way.
struct Pending {
    line: Arc<Line>,
    /// Indexes of probes, here and below.
    probes: Vec<usize>,
    described: Vec<FileId>,
    is_hedge: bool,
    answer: oneshot::Receiver<Result<Bytes>>,
    /// None once it has been repeated.
    due: Option<Instant>,
}

/// Probes by server.
type Shares = Vec<(NodeId, Vec<usize>)>;

impl<'a> Dispatch<'a> {
    pub fn new(route: &'a Route<'a>, question: &'a Question, probes: &'a [(Probe, &'a Arc<DataFile>)]) -> Self {
        let found = probes.iter().map(|_| None).collect();
        Self { route, question, probes, found, pending: Vec::new(), failed: Vec::new(), error: None }
    }

    /// None if no server answers.
    pub async fn run(mut self) -> Result<Option<Vec<Piece>>> {
        let mut goes_on = self.place((0..self.probes.len()).collect())?;
        self.pending.iter().for_each(|_| self.route.courier.lines.budget.earn());
        while goes_on && !self.pending.is_empty() {
            goes_on = match self.next_event().await {
                (index, Some(answer)) => {
                    let errand = self.pending.swap_remove(index);
                    self.receive(errand, answer)?
                }
                (index, None) => self.repeat(index)?,
            };
            self.pending.retain(|errand| errand.probes.iter().any(|&probe| self.found[probe].is_none()));
        }
        match self.error {
            Some(error) if !goes_on => Err(error),
            _ => Ok(self.found.into_iter().collect()),
        }
    }

    /// The index of an errand with its answer, or of one that is overdue.
    async fn next_event(&mut self) -> (usize, Option<Result<Bytes>>) {
        let dues = self.pending.iter().enumerate().filter_map(|(index, errand)| Some((errand.due?, index)));
        let first = dues.min();
        let mut timer = pin!(sleep_until(first.map_or_else(Instant::now, |(due, _)| due)));
        poll_fn(|task| {
            for (index, errand) in self.pending.iter_mut().enumerate() {
                if let Poll::Ready(answer) = Pin::new(&mut errand.answer).poll(task) {
                    return Poll::Ready((index, Some(answer.unwrap_or_else(|_| Err(stopped())))));
                }
            }
            first.map_or(Poll::Pending, |(_, index)| timer.as_mut().poll(task).map(|()| (index, None)))
        })
        .await
    }

    /// This and the next two give false if there is no server left to ask.
    fn receive(&mut self, errand: Pending, answer: Result<Bytes>) -> Result<bool> {
        let Pending { line, probes, mut described, is_hedge, .. } = errand;
        let fits = |(piece, &probe): (&Piece, &usize)| piece.fits(self.question, &self.probes[probe].0);
        let error = match answer.and_then(|bytes| decode(&bytes)) {
            Ok(Answer::Found(pieces)) if pieces.len() == probes.len() && pieces.iter().zip(&probes).all(fits) => {
                self.route.courier.note_answer(line.server.id);
                probes.iter().zip(pieces).for_each(|(&probe, piece)| self.found[probe] = Some(piece));
                return Ok(true);
            }
            Ok(Answer::Lacks(files)) if self.are_news(&files, &probes, &described) => {
                described.extend(files);
                return self.send(line, probes, described, is_hedge).map(|()| true);
            }
            Ok(_) => malformed(),
            Err(error) => error,
        };
        // One server's trouble with the store may be its own, but not that of two.
        if error.state() != SqlState::ConnectionFailure && self.error.replace(error).is_some() {
            return Ok(false);
        }
        self.failed.push(line.server.id);
        // Any of them may have been counting on this one.
        self.pending.iter_mut().for_each(|errand| _ = errand.due.get_or_insert_with(Instant::now));
        let mut orphans = self.unanswered(&probes);
        orphans.retain(|probe| !self.pending.iter().any(|errand| errand.probes.binary_search(probe).is_ok()));
        self.place(orphans)
    }

    fn place(&mut self, probes: Vec<usize>) -> Result<bool> {
        let shares = self.share(&probes, |line| line.server.silent_for().is_none());
        let Some(shares) = shares.or_else(|| self.share(&probes, |line| self.is_worth_waiting_for(line))) else {
            return Ok(false);
        };
        self.send_all(shares, false).map(|()| true)
    }

    fn repeat(&mut self, index: usize) -> Result<bool> {
        self.pending[index].due = Some(Instant::now() + LOOK_AGAIN);
        let Pending { line: slow, probes, is_hedge, .. } = &self.pending[index];
        let probes = self.unanswered(probes);
        let others = self.share(&probes, |line| line.server.id != slow.server.id && line.server.silent_for().is_none());
        let Some(shares) = others else {
            return Ok(self.share(&probes, |line| self.is_worth_waiting_for(line)).is_some());
        };
        let has_stopped = slow.server.silent_for().is_some_and(|silence| silence >= MOVE_AFTER);
        if has_stopped || (!is_hedge && self.route.courier.lines.budget.spend()) {
            slow.server.counts.hedges.fetch_add(1, Relaxed);
            self.pending[index].due = None;
            self.send_all(shares, true)?;
        }
        Ok(true)
    }

    fn is_worth_waiting_for(&self, line: &Line) -> bool {
        self.route.is_confined() || line.server.silent_for().is_none_or(|silence| silence < DO_WITHOUT_AFTER)
    }

    /// Whether describing these files could help, which keeps a server from asking for ever.
    fn are_news(&self, files: &[FileId], probes: &[usize], described: &[FileId]) -> bool {
        let is_asked = |file: &FileId| probes.iter().any(|&probe| self.probes[probe].0.file == *file);
        files.first().is_some_and(|file| is_asked(file) && !described.contains(file))
    }

    fn unanswered(&self, probes: &[usize]) -> Vec<usize> {
        probes.iter().copied().filter(|&probe| self.found[probe].is_none()).collect()
    }

    /// Gives each probe to its file's best choice among the servers that are fit and have not failed.
    fn share(&self, probes: &[usize], is_fit: impl Fn(&Line) -> bool) -> Option<Shares> {
        let is_fit = |server| !self.failed.contains(&server) && is_fit(&self.route.courier.line(server));
        let mut shares = Shares::new();
        for &probe in probes {
            let server = self.route.choose(self.probes[probe].0.file, is_fit)?;
            match shares.iter_mut().find(|(of, _)| *of == server) {
                Some((_, share)) => share.push(probe),
                None => shares.push((server, vec![probe])),
            }
        }
        Some(shares)
    }

    fn send_all(&mut self, shares: Shares, is_hedge: bool) -> Result<()> {
        for (server, probes) in shares {
            let line = self.route.courier.line(server);
            line.server.counts.seeks.fetch_add(probes.len() as u64, Relaxed);
            self.send(line, probes, Vec::new(), is_hedge)?;
        }
        Ok(())
    }

    fn send(&mut self, line: Arc<Line>, probes: Vec<usize>, described: Vec<FileId>, is_hedge: bool) -> Result<()> {
        let asked = || probes.iter().map(|&probe| &self.probes[probe]);
        let description = |id: &FileId| asked().find(|(probe, _)| probe.file == *id).map(|(_, file)| Arc::clone(file));
        let errand = Errand {
            question: Cow::Borrowed(self.question),
            probes: asked().map(|(probe, _)| Cow::Borrowed(probe)).collect(),
            described: (!described.is_empty()).then(|| {
                line.server.counts.descriptions.fetch_add(described.len() as u64, Relaxed);
                let files = described.iter().filter_map(description).collect();
                Described { edition: self.question.edition, table: self.route.table.clone(), files }
            }),
        };
        let answer = line.send(encode(&errand)?);
        let due = Some(Instant::now() + line.server.patience() + PATIENCE_A_PROBE * probes.len() as u32);
        self.pending.push(Pending { line, probes, described, is_hedge, answer, due });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hedges_are_a_tenth_of_the_errands_after_a_burst() {
        let budget = Budget::full();
        (0..10_000).for_each(|_| budget.earn());
        assert_eq!((0..1000).filter(|_| budget.spend()).count(), 64);
        assert_eq!((0..1000).inspect(|_| budget.earn()).filter(|_| budget.spend()).count(), 100);
    }
}

//! Who waits, and who goes next.
//!
//! A request waits for the holders that it conflicts with, and for those *ahead* of it: conflicting waiters and
//! [`Turn`]s with earlier tickets. A cycle of holders alone is a deadlock, and fails the request that would close it.
//! Any other cycle is the queue's own doing, and is broken by letting one waiter go early.

use std::ops::Range;

use foldhash::HashSet;
use fulmar_state::{RowSet, TableId};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::holdings::{Holdings, Owner};
use super::request::{Request, Target, Verdict};
use super::turn::{Replacement, Turn};

/// Comes before every ticket that is given out.
const FIRST_TICKET: u64 = 0;

#[derive(Default)]
pub(super) struct Queue {
    pub holdings: Holdings,
    /// In order of ticket.
    waiters: Vec<Waiter>,
    turns: Vec<Turn>,
    last_number: u64,
    is_given_up: bool,
}

struct Waiter {
    number: u64,
    owner: Owner,
    ticket: u64,
    request: Request,
    /// Whether its statement runs again if the rows change.
    restarts: bool,
    /// The row that has replaced the one it asked for. It waits for that instead, and then starts again.
    successor: Option<(TableId, u64)>,
    answer: oneshot::Sender<Answer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Answer {
    Granted,
    /// Nothing was granted, because a commit has deleted one of the rows.
    Changed,
}

pub(super) enum Admission {
    Granted,
    /// With the number that withdraws the request.
    Queued(u64, oneshot::Receiver<Answer>),
    Refused(Verdict),
}

impl Queue {
    /// Grants the request if that needs no wait.
    pub fn try_grant(&mut self, owner: Owner, request: &Request) -> Admission {
        if self.is_given_up {
            return Admission::Refused(Verdict::Lost);
        }
        // Who is ahead for a row may never ask for it again, and SKIP LOCKED has no way to know of them.
        let is_polite = matches!(request.target, Target::Object(_));
        if self.is_held_against(owner, request) || (is_polite && self.is_behind(owner, u64::MAX, request)) {
            return Admission::Refused(Verdict::Busy);
        }
        self.holdings.grant(owner, request);
        Admission::Granted
    }

    pub fn admit(&mut self, owner: Owner, request: &Request, restarts: bool) -> Admission {
        if self.is_given_up {
            return Admission::Refused(Verdict::Lost);
        }
        let kept = self.turn_of(owner).map(|turn| self.turns[turn].ticket);
        let ticket = kept.unwrap_or(u64::MAX);
        if !self.is_held_against(owner, request) && !self.is_behind(owner, ticket, request) {
            self.holdings.grant(owner, request);
            return Admission::Granted;
        }
        if let Some(length) = self.cycle_closed_by(owner, request) {
            return Admission::Refused(Verdict::Deadlock(length));
        }
        let (number, (answer, answered)) = (self.next_number(), oneshot::channel());
        let (ticket, request) = (kept.unwrap_or(number), request.clone());
        let place = self.waiters.partition_point(|waiter| waiter.ticket <= ticket);
        self.waiters.insert(place, Waiter { number, owner, ticket, request, restarts, successor: None, answer });
        self.settle();
        Admission::Queued(number, answered)
    }

    /// Ends every wait unanswered, and grants nothing more.
    pub fn give_up(&mut self) {
        self.is_given_up = true;
        self.waiters.clear();
    }

    pub fn withdraw(&mut self, number: u64) {
        if let Some(place) = self.waiters.iter().position(|waiter| waiter.number == number) {
            self.waiters.remove(place);
            self.settle();
        }
    }

    /// Records that the owner's statement found rows dead that it had not waited for. `next_row` is the table's.
    pub fn note_miss(&mut self, owner: Owner, table: TableId, next_row: u64) {
        let ticket = self.next_number();
        self.keep_turn(owner, ticket, table, next_row..next_row, true);
    }

    /// Keeps newcomers from the rows that a commit is about to add, until its waiters have been handed them.
    pub fn reserve(&mut self, owner: Owner, table: TableId, deleted: &RowSet, next_row: u64) {
        if self.waiters.iter().any(|waiter| waiter.wants_any(table, deleted)) {
            self.turns.push(Turn::new(owner, FIRST_TICKET, table, next_row..u64::MAX));
        }
    }

    /// Tells those who wait for rows that a commit has deleted. The caller settles the queue.
    pub fn hand_over(&mut self, table: TableId, deleted: &RowSet, replacement: impl Fn() -> Replacement) {
        let (mut place, mut known) = (0, None);
        while let Some(waiter) = self.waiters.get_mut(place) {
            if !waiter.wants_any(table, deleted) {
                place += 1;
                continue;
            }
            let is_single = waiter.request.rows_of(table).is_some_and(|rows| rows.len() == 1);
            let rows = match known.get_or_insert_with(&replacement) {
                // Sleeping on, in the same order, costs each waiter one restart however long the queue.
                &mut Replacement::Row(row) if is_single && waiter.restarts => {
                    waiter.request.target = Target::Rows(table, RowSet::from_iter([row]));
                    waiter.successor = Some((table, row));
                    place += 1;
                    continue;
                }
                &mut Replacement::Row(row) => row..row.saturating_add(1),
                Replacement::Among(rows) => rows.clone(),
            };
            let waiter = self.waiters.remove(place);
            self.send_back(waiter, table, rows, !is_single);
        }
    }

    /// Returns whether the owner had one.
    pub fn end_turn(&mut self, owner: Owner) -> bool {
        let before = self.turns.len();
        self.turns.retain(|turn| turn.owner != owner);
        self.turns.len() < before
    }

    /// Serves every waiter that can go, and those that must go early if any other is ever to.
    pub fn settle(&mut self) {
        let mut place = 0;
        while let Some(waiter) = self.waiters.get(place) {
            let Waiter { owner, ticket, request, .. } = waiter;
            if self.is_held_against(*owner, request) || self.is_behind(*owner, *ticket, request) {
                place += 1;
            } else {
                self.serve(place);
            }
        }
        if let Some(place) = self.knot() {
            self.serve(place);
            self.settle();
        }
    }

    fn serve(&mut self, place: usize) {
        let waiter = self.waiters.remove(place);
        match waiter.successor {
            Some((table, row)) => self.send_back(waiter, table, row..row.saturating_add(1), false),
            None => {
                if waiter.answer.send(Answer::Granted).is_ok() {
                    self.holdings.grant(waiter.owner, &waiter.request);
                }
            }
        }
    }

    fn send_back(&mut self, waiter: Waiter, table: TableId, rows: Range<u64>, is_miss: bool) {
        if waiter.answer.send(Answer::Changed).is_ok() && waiter.restarts {
            self.keep_turn(waiter.owner, waiter.ticket, table, rows, is_miss);
        }
    }

    fn keep_turn(&mut self, owner: Owner, ticket: u64, table: TableId, rows: Range<u64>, is_miss: bool) {
        let turn = self.turn_of(owner).unwrap_or_else(|| {
            self.turns.push(Turn::new(owner, ticket, table, rows.clone()));
            self.turns.len() - 1
        });
        self.turns[turn].renew(table, rows, is_miss);
    }

    pub fn turn_of(&self, owner: Owner) -> Option<usize> {
        self.turns.iter().position(|turn| turn.owner == owner)
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn is_held_against(&self, owner: Owner, request: &Request) -> bool {
        self.holdings.block(owner, request, |_| true)
    }

    fn is_behind(&self, owner: Owner, ticket: u64, request: &Request) -> bool {
        let mut earlier = self.waiters.iter().take_while(|waiter| waiter.ticket < ticket);
        self.turns_ahead(owner, ticket, request).next().is_some()
            || earlier.any(|waiter| self.yields_to(owner, request, waiter))
    }

    /// A holder does not queue behind those who wait for it.
    fn yields_to(&self, owner: Owner, request: &Request, earlier: &Waiter) -> bool {
        earlier.owner != owner
            && request.conflicts_with(&earlier.request)
            && !self.holdings.block(earlier.owner, &earlier.request, |holder| holder == owner)
    }

    fn turns_ahead(&self, owner: Owner, ticket: u64, request: &Request) -> impl Iterator<Item = &Turn> {
        self.turns.iter().filter(move |turn| {
            turn.ticket < ticket
                && turn.owner != owner
                && turn.covers(request)
                && (turn.lasts_through_waits() || self.waiters.iter().all(|waiter| waiter.owner != turn.owner))
        })
    }

    /// The length of a cycle of holders that this wait would close. One who waits for a successor may not want it.
    fn cycle_closed_by(&self, owner: Owner, request: &Request) -> Option<usize> {
        let (mut seen, mut pending) = (HashSet::default(), vec![(owner, request, 1)]);
        while let Some((waiting, request, length)) = pending.pop() {
            let closes = self.holdings.block(waiting, request, |holder| {
                if seen.insert(holder) {
                    let waits = self.waiters.iter().filter(|it| it.owner == holder && it.successor.is_none());
                    pending.extend(waits.map(|waiter| (holder, &waiter.request, length + 1)));
                }
                holder == owner
            });
            if closes {
                return Some(length);
            }
        }
        None
    }

    /// A waiter that only the order of the queue holds back, in a cycle that nothing else would break.
    fn knot(&self) -> Option<usize> {
        if self.waiters.len() < 2 {
            return None;
        }
        // Strikes out those who wait only for transactions that will move on, until the rest wait for each other.
        let mut stuck: Vec<&Waiter> = self.waiters.iter().collect();
        let mut owners: HashSet<Owner> = stuck.iter().map(|waiter| waiter.owner).collect();
        loop {
            let mut kept: Vec<&Waiter> = Vec::new();
            for &waiter in &stuck {
                let Waiter { owner, ticket, request, .. } = waiter;
                if self.holdings.block(*owner, request, |holder| owners.contains(&holder))
                    || self.turns_ahead(*owner, *ticket, request).any(|turn| owners.contains(&turn.owner))
                    || kept.iter().any(|earlier| self.yields_to(*owner, request, earlier))
                {
                    kept.push(waiter);
                } else {
                    owners.remove(owner);
                }
            }
            if std::mem::replace(&mut stuck, kept).len() == stuck.len() {
                break;
            }
        }
        let can_go = |it: &Waiter| it.successor.is_some() || !self.is_held_against(it.owner, &it.request);
        let is_awaited =
            |owner| stuck.iter().any(|other| self.holdings.block(other.owner, &other.request, |it| it == owner));
        let chosen = stuck.iter().find(|waiter| can_go(waiter) && is_awaited(waiter.owner))?;
        self.waiters.iter().position(|waiter| waiter.number == chosen.number)
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.holdings.is_empty() && self.waiters.is_empty() && self.turns.is_empty()
    }
}

impl Waiter {
    fn wants_any(&self, table: TableId, rows: &RowSet) -> bool {
        self.request.rows_of(table).is_some_and(|wanted| wanted.intersects(rows))
    }
}

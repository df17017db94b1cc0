//! What clients have tried, been told and seen, and whether one serial history explains all of it.
//!
//! Every transaction has a tag, writes it to the journal, and takes one version. Its effect is the rows that it adds
//! and removes. So the journal of a view says exactly what every other table of that view must hold, and whatever
//! clients learn narrows down the version of each tag. A commit whose outcome is unknown needs no special case.

use std::collections::{BTreeMap, BTreeSet};

use fulmar_types::SqlState;
use tokio::time::Instant;

use super::schema::{Contents, NO_BATCH, Row, Sheet};
use crate::tests::simulation::{Verdict, Violation, require};

pub(super) type Tag = i64;

/// Rows that are added, with 1, and removed, with -1.
#[derive(Clone, Default)]
pub(super) struct Effect(Vec<(Sheet, Row, i64)>);

impl Effect {
    pub fn add(&mut self, sheet: Sheet, rows: &[Row]) {
        self.0.extend(rows.iter().map(|&row| (sheet, row, 1)));
    }

    pub fn remove(&mut self, sheet: Sheet, rows: &[Row]) {
        self.0.extend(rows.iter().map(|&row| (sheet, row, -1)));
    }
}

struct Commit {
    effect: Effect,
    /// Its version, if it has one, is above this.
    absent_at: u64,
    present_at: Option<u64>,
    refusal: Option<SqlState>,
}

impl Commit {
    fn check(&self, tag: Tag) -> Verdict {
        let Some(present) = self.present_at else { return Ok(()) };
        if let Some(state) = self.refusal {
            return Err(Violation(format!("dirty read: version {present} has commit {tag}, which got {state:?}")));
        }
        let absent = self.absent_at;
        require(absent < present, || format!("lost commit: version {present} has commit {tag}, and {absent} has not"))
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    commits: BTreeMap<Tag, Commit>,
    /// When each new highest version was acknowledged to a client or read by one.
    highest: Vec<(Instant, u64)>,
    acknowledged: BTreeSet<u64>,
    versions_by_time: BTreeMap<i64, u64>,
}

impl Ledger {
    /// No read that starts now may be older.
    pub fn highest(&self) -> u64 {
        self.highest.last().map_or(0, |&(_, version)| version)
    }

    pub fn highest_before(&self, time: Instant) -> u64 {
        self.highest.iter().rfind(|(when, _)| *when < time).map_or(0, |&(_, version)| version)
    }

    pub fn learn(&mut self, version: u64) {
        if version > self.highest() {
            self.highest.push((Instant::now(), version));
        }
    }

    pub fn propose(&mut self, tag: Tag, effect: Effect) {
        self.commits.insert(tag, Commit { effect, absent_at: self.highest(), present_at: None, refusal: None });
    }

    pub fn acknowledge(&mut self, tag: Tag, version: u64) -> Verdict {
        require(self.acknowledged.insert(version), || format!("lost commit: two were given version {version}"))?;
        let commit = self.commit(tag)?;
        commit.absent_at = commit.absent_at.max(version - 1);
        commit.present_at = Some(commit.present_at.map_or(version, |seen| seen.min(version)));
        commit.check(tag)
    }

    /// For an error that says the commit has not happened and never will.
    pub fn refuse(&mut self, tag: Tag, state: SqlState) -> Verdict {
        let commit = self.commit(tag)?;
        commit.refusal = Some(state);
        commit.check(tag)
    }

    pub fn date(&mut self, time: i64, version: u64) -> Verdict {
        let first = *self.versions_by_time.entry(time).or_insert(version);
        require(first == version, || format!("unrepeatable read: time {time} was version {first}, and is {version}"))
    }

    /// How many commits were never answered and have been seen.
    pub fn unanswered_but_committed(&self) -> usize {
        self.commits.values().filter(|commit| commit.present_at.is_some()).count() - self.acknowledged.len()
    }

    fn commit(&mut self, tag: Tag) -> Verdict<&mut Commit> {
        self.commits.get_mut(&tag).ok_or_else(|| Violation(format!("dirty read: {tag} has not asked to commit")))
    }

    /// Holds all that a view of `version` has against all that is known.
    pub fn check(&mut self, version: u64, found: &Contents) -> Verdict {
        let journal = found.get(&Sheet::Journal).map_or(&[][..], Vec::as_slice);
        let (mut tags, mut batches) = (BTreeSet::new(), BTreeSet::new());
        for &[tag, batch, _] in journal {
            require(tags.insert(tag), || format!("doubled commit: version {version} has {tag} twice"))?;
            let is_new = batch == NO_BATCH || batches.insert(batch);
            require(is_new, || format!("doubled commit: version {version} has batch {batch} twice"))?;
            self.commit(tag)?;
        }
        for (&tag, commit) in &mut self.commits {
            if tags.contains(&tag) {
                commit.present_at = Some(commit.present_at.map_or(version, |seen| seen.min(version)));
            } else {
                commit.absent_at = commit.absent_at.max(version);
            }
            commit.check(tag)?;
        }
        require(tags.len() as u64 == version, || format!("lost commit: version {version} has {}", tags.len()))?;

        let expected = self.contents_after(&tags)?;
        for sheet in expected.keys().chain(found.keys()) {
            let [expected, found] = [&expected, found].map(|all| all.get(sheet).map_or(&[][..], Vec::as_slice));
            require(expected == found, || {
                let extra = found.iter().find(|row| !expected.contains(row));
                let lost = expected.iter().find(|row| !found.contains(row));
                format!("fractured read: {sheet:?} at version {version} has {extra:?} and lacks {lost:?}")
            })?;
        }
        Ok(())
    }

    fn contents_after(&self, tags: &BTreeSet<Tag>) -> Verdict<Contents> {
        let mut changes: Vec<_> = tags.iter().flat_map(|tag| &self.commits[tag].effect.0).collect();
        changes.sort_unstable();
        let mut contents = Contents::new();
        let is_total = |sheet| sheet == Sheet::Totals;
        for same in changes.chunk_by(|a, b| a.0 == b.0 && if is_total(a.0) { a.1[0] == b.1[0] } else { a.1 == b.1 }) {
            let (sheet, mut row, _) = *same[0];
            let mut count = same.iter().map(|(.., count)| count).sum();
            if is_total(sheet) {
                let sum = |column: usize| same.iter().map(|(_, row, count)| row[column] * count).sum::<i64>();
                (row, count) = ([row[0], sum(1), sum(2)], sum(2).signum());
            }
            require(count >= 0, || format!("lost update: two commits removed {row:?} from {sheet:?}"))?;
            if count > 0 {
                let rows = contents.entry(sheet).or_default();
                if let Some(last) = rows.last().filter(|last| sheet.has_unique_keys() && last[0] == row[0]) {
                    return Err(Violation(format!("two winners: {sheet:?} has both {last:?} and {row:?}")));
                }
                rows.push(row);
            }
        }
        Ok(contents)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Commit 1 opens an account. Commits 2 and 3 each replace it, and 4 opens it again.
    fn ledger() -> Ledger {
        let mut ledger = Ledger::default();
        for tag in 1..=4 {
            let mut effect = Effect::default();
            effect.add(Sheet::Journal, &[[tag, NO_BATCH, tag]]);
            effect.add(Sheet::Accounts, &[[7, 0, tag]]);
            effect.remove(Sheet::Accounts, if matches!(tag, 2 | 3) { &[[7, 0, 1]] } else { &[] });
            ledger.propose(tag, effect);
        }
        ledger.acknowledge(1, 1).unwrap();
        ledger
    }

    fn read(ledger: &mut Ledger, tags: &[Tag], account_by: Tag) -> String {
        let journal = tags.iter().map(|&tag| [tag, NO_BATCH, tag]).collect();
        let found = Contents::from([(Sheet::Journal, journal), (Sheet::Accounts, vec![[7, 0, account_by]])]);
        let verdict = ledger.check(tags.len() as u64, &found);
        verdict.map_or_else(|Violation(why)| why.split(':').next().unwrap().into(), |()| "sound".into())
    }

    #[test]
    fn names_each_anomaly() {
        assert_eq!(read(&mut ledger(), &[1, 2], 2), "sound");
        assert_eq!(read(&mut ledger(), &[1, 2], 1), "fractured read");
        assert_eq!(read(&mut ledger(), &[1, 1], 1), "doubled commit");
        assert_eq!(read(&mut ledger(), &[4], 4), "lost commit");
        assert_eq!(read(&mut ledger(), &[1, 2, 3], 3), "lost update");
        assert_eq!(read(&mut ledger(), &[1, 4], 4), "two winners");
        assert_eq!(read(&mut ledger(), &[1, 9], 1), "dirty read");

        let mut refused = ledger();
        refused.refuse(2, SqlState::CannotConnectNow).unwrap();
        assert_eq!(read(&mut refused, &[1, 2], 2), "dirty read");

        let mut forked = ledger();
        assert_eq!(read(&mut forked, &[1, 2], 2), "sound");
        assert_eq!(read(&mut forked, &[1, 3], 3), "lost commit");
    }
}

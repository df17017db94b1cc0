//! Commits, alone or racing each other and upkeep. The database and the model must accept the same ones.

use fulmar_types::{Result, SqlState};
use tokio::task::JoinHandle;

use super::model::Changes;
use super::world::{Client, World};
use super::{Verdict, Violation, require, turns};

const CONFLICTS: [SqlState; 5] = [
    SqlState::SerializationFailure,
    SqlState::UniqueViolation,
    SqlState::UndefinedTable,
    SqlState::DuplicateObject,
    SqlState::UndefinedObject,
];

/// A commit that is under way.
pub(super) struct Committing {
    client: u64,
    changes: Changes,
    task: JoinHandle<Result<Option<u64>>>,
}

/// Work that goes on beside whatever the run does next.
#[derive(Default)]
pub(super) struct Race {
    commits: Vec<Committing>,
    chores: Vec<JoinHandle<Result<()>>>,
}

impl World {
    pub(super) async fn commit(&mut self, client: Client) -> Verdict {
        let commits = vec![self.start_commit(client)];
        self.finish_race(Race { commits, chores: Vec::new() }).await
    }

    /// Only transactions without DDL take part, since versions do not tell the order of the others.
    pub(super) fn start_race(&mut self) -> Race {
        let mut race = Race::default();
        for client in std::mem::take(&mut self.clients) {
            if client.changes.only_writes_rows() && self.dice.percent(85) {
                race.commits.push(self.start_commit(client));
            } else {
                self.clients.push(client);
            }
        }
        for planned in std::mem::take(&mut self.planned) {
            race.chores.push(self.spawn(async move { planned.commit().await.map(drop) }));
        }
        let (database, chore) = (self.database.clone(), self.dice.below(4));
        let tables: Vec<_> = self.dice.any(self.model.latest().keys().copied()).into_iter().collect();
        race.chores.push(self.spawn(async move {
            match chore {
                0 => database.vacuum(&tables).await,
                1 => database.shared.node.snapshot().await,
                _ => database.expire().await.and(database.collect().await),
            }
        }));
        self.trace.note("race", format_args!("{} commits, {} chores", race.commits.len(), race.chores.len()));
        race
    }

    fn start_commit(&mut self, Client { number, transaction, changes, .. }: Client) -> Committing {
        Committing { client: number, changes, task: self.spawn(transaction.commit()) }
    }

    /// Starts it after the other tasks have had a few turns.
    fn spawn<T: Send + 'static>(&mut self, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        let delay = self.dice.pick(&[0, 0, 1, 5, 20, 60]);
        tokio::spawn(async move {
            turns::pass(delay).await;
            work.await
        })
    }

    async fn join<T>(&self, task: JoinHandle<T>) -> Verdict<T> {
        self.wait(task).await?.map_err(|panic| Violation(panic.to_string()))
    }

    pub(super) async fn finish_race(&mut self, race: Race) -> Verdict {
        let (mut accepted, mut refused) = (Vec::new(), Vec::new());
        for Committing { client, changes, task } in race.commits {
            match self.join(task).await? {
                Ok(version) => accepted.push((version, client, changes)),
                Err(error) => refused.push((error, client, changes)),
            }
        }
        for chore in race.chores {
            self.join(chore).await?.or_else(|error| self.excuse(error))?;
        }

        let (now, mut moments) = (self.database.now(), vec![self.model.clone()]);
        accepted.sort_by_key(|(version, ..)| *version);
        for (version, client, changes) in accepted {
            self.trace.note("commit", format_args!("client {client}, version {version:?}"));
            let next = self.model.after(&changes, now);
            let next =
                next.map_err(|why| Violation(format!("client {client}'s commit was accepted, though it {why}")))?;
            let expected = Some(next.version()).filter(|&next| next > self.model.version());
            require(version == expected, || format!("a commit got the version {version:?}, not {expected:?}"))?;
            moments.push(next.clone());
            self.model = next;
        }
        for (error, client, changes) in refused {
            let has_failed = self.database.failure().is_some();
            if CONFLICTS.contains(&error.state()) {
                self.trace.note("commit refused", format_args!("client {client}, {error}"));
                let conflicts = moments.iter().any(|model| model.after(&changes, now).is_err());
                require(conflicts || has_failed, || format!("a commit was refused with no conflict: {error}"))?;
            } else {
                let event = if has_failed { "commit in doubt" } else { "commit failed" };
                self.trace.note(event, format_args!("client {client}, {error}"));
                self.excuse(error)?;
                self.in_doubt.extend(has_failed.then_some(changes));
            }
        }
        Ok(())
    }
}

//! The Raft log, which is also the write-ahead log.
//!
//! Entries since the last snapshot stay in memory, so files are read only by `recovery`. All changes to files go
//! through one thread (`group_commit`), which keeps them in the order that openraft requires.

mod control;
mod files;
mod group_commit;
mod recovery;
mod segment;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::sync::Arc;

use fulmar_types::Result;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{EntryPayload, LogIdOptionExt, LogState, RaftLogReader};
use parking_lot::Mutex;

pub use self::control::Control;
use self::group_commit::Writer;
pub use self::recovery::{Recovered, holds_log, read_locked};
use self::segment::Record;
use crate::folder::Folder;
use crate::identity::Identity;
use crate::image::Image;
use crate::mirror::Progress;
use crate::snapshot::SnapshotFile;
use crate::tuning::Tuning;
use crate::type_config::{LogEntry, LogId, TypeConfig, Vote};

/// A message to a follower ends with the entry that takes it past this size.
const MESSAGE_BYTES: usize = 1 << 20;

/// Clones share one log.
#[derive(Clone)]
pub struct Log {
    memory: Arc<Mutex<Memory>>,
    writer: Arc<Writer>,
}

struct Memory {
    entries: BTreeMap<u64, LogEntry>,
    purged: Option<LogId>,
    vote: Option<Vote>,
}

/// A folder whose log has been read and verified, and not yet changed.
pub struct VerifiedLog(Recovered);

impl VerifiedLog {
    pub fn read(folder: Folder) -> Result<Self> {
        recovery::read(folder).map(Self)
    }

    /// The number of the snapshot that the log continues from.
    pub fn snapshot(&self) -> Option<u64> {
        self.0.control.snapshot
    }

    pub fn identity(&self) -> Option<Identity> {
        self.0.control.identity
    }

    pub fn recovered(&self) -> &Recovered {
        &self.0
    }

    /// Adds the entries after `last`, all or none, and seals the log.
    pub fn append_offline(self, vote: Vote, last: Option<LogId>, entries: Vec<LogEntry>) -> Result<()> {
        let stored = self.0.entries.values().next_back().map(|entry| entry.log_id).or(self.0.control.purged);
        let mut files = files::Files::resume(self.0, Tuning::DEFAULT)?;
        files.save_vote(vote)?;
        // A snapshot from the leader may be ahead of the log, which must have no hole.
        if let Some(last) = last.filter(|&last| Some(last) != stored) {
            files.purge(last)?;
        }
        files.write(&entries.into_iter().map(Record::Entry).collect::<Vec<_>>())?;
        files.seal()
    }

    /// Puts `image` in the place of all that the log holds, and seals it. Its position must be after every entry.
    pub fn begin_anew(self, identity: Identity, vote: Vote, image: &Image) -> Result<()> {
        let last =
            image.meta.last_log_id.ok_or_else(|| fulmar_types::Error::internal("a log was begun with nothing"))?;
        let snapshot = SnapshotFile { folder: self.0.folder.clone(), number: image.position() };
        let mut files = files::Files::resume(self.0, Tuning::DEFAULT)?;
        snapshot.write(image, 0)?;
        files.begin_anew(identity, vote, last)
    }

    pub fn start(mut self, identity: Identity, tuning: Tuning) -> Result<Log> {
        self.0.control.identity = Some(identity);
        let entries = std::mem::take(&mut self.0.entries);
        let memory = Memory { entries, purged: self.0.control.purged, vote: self.0.control.vote };
        let writer = Writer::spawn(files::Files::resume(self.0, tuning)?, tuning.witness_after)?;
        Ok(Log { memory: Arc::new(Mutex::new(memory)), writer: Arc::new(writer) })
    }
}

impl Log {
    /// Why the log takes no more writes, once it does not.
    pub fn failure(&self) -> Option<fulmar_types::Error> {
        self.writer.failure()
    }

    pub fn fail(&self, error: &fulmar_types::Error) {
        self.writer.fail(error);
    }

    pub fn purged(&self) -> Option<LogId> {
        self.memory.lock().purged
    }

    /// Sends later entries to a new segment. Returns an index that no entry in the older ones exceeds.
    pub async fn start_segment(&self) -> Result<Option<u64>> {
        self.writer.run(files::Files::start_segment).await?;
        Ok(self.memory.lock().entries.keys().next_back().copied())
    }

    pub async fn save_identity(&self, identity: Identity) -> Result<()> {
        self.writer.run(move |files| files.save_identity(identity)).await
    }

    /// It is stored after the entries that it counts.
    pub async fn save_progress(&self, progress: Progress) -> Result<()> {
        self.writer.run(move |files| files.save_progress(progress)).await
    }

    pub fn entries_from(&self, index: u64) -> Vec<LogEntry> {
        self.memory.lock().entries.range(index..).map(|(_, entry)| entry.clone()).collect()
    }

    /// Makes a stored snapshot the one that recovery starts from, and deletes the one before.
    pub async fn adopt_snapshot(&self, number: u64) -> Result<()> {
        self.writer.run(move |files| files.adopt_snapshot(number)).await
    }

    /// Records where the log ends, then releases the folder.
    pub async fn seal(&self) -> Result<()> {
        let sealed = self.writer.run(files::Files::seal).await;
        self.abandon();
        sealed
    }

    /// Releases the folder as a crash would. Blocks for the writes already queued.
    pub fn abandon(&self) {
        self.writer.stop();
    }
}

impl RaftLogReader<TypeConfig> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<LogEntry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let memory = self.memory.lock();
        let from_start = memory.entries.range((range.start_bound(), std::ops::Bound::Unbounded));
        Ok(from_start.take_while(|(index, _)| range.contains(index)).map(|(_, entry)| entry.clone()).collect())
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<LogEntry>> {
        let memory = self.memory.lock();
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for (_, entry) in memory.entries.range(start..).take_while(|(index, _)| **index < end) {
            if bytes >= MESSAGE_BYTES {
                break;
            }
            if let EntryPayload::Normal(proposal) = &entry.payload {
                bytes += proposal.entry.len();
            }
            entries.push(entry.clone());
        }
        Ok(entries)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.memory.lock().vote)
    }
}

impl RaftLogStorage<TypeConfig> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<TypeConfig>> {
        let memory = self.memory.lock();
        let last_log_id = memory.entries.values().next_back().map(|entry| entry.log_id).or(memory.purged);
        Ok(LogState { last_purged_log_id: memory.purged, last_log_id })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        let vote = *vote;
        self.writer.run(move |files| files.save_vote(vote)).await.map_err(io::Error::other)?;
        self.memory.lock().vote = Some(vote);
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<TypeConfig>) -> io::Result<()>
    where
        I: IntoIterator<Item = LogEntry> + Send,
        I::IntoIter: Send,
    {
        let mut memory = self.memory.lock();
        let records = entries.into_iter().map(|entry| {
            memory.entries.insert(entry.log_id.index, entry.clone());
            Record::Entry(entry)
        });
        self.writer.append(records.collect(), flushed).map_err(io::Error::other)
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let from = last.next_index();
        self.writer.run(move |files| files.write(&[Record::Truncate { from }])).await.map_err(io::Error::other)?;
        self.memory.lock().entries.split_off(&from);
        Ok(())
    }

    async fn purge(&mut self, upto: LogId) -> io::Result<()> {
        self.writer.run(move |files| files.purge(upto)).await.map_err(io::Error::other)?;
        let mut memory = self.memory.lock();
        memory.entries = memory.entries.split_off(&(upto.index + 1));
        memory.purged = Some(upto);
        Ok(())
    }
}

#[cfg(test)]
mod tests;

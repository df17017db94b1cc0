//! Every change to the log's files. Each is durable on return, and a crash between any two steps leaves a folder
//! that recovery accepts: a file is synced before the control file names it, and deleted after it no longer does.

use fulmar_types::Result;

use super::control::{Control, Segment};
use super::recovery::Recovered;
use super::segment::{self, Identity, Record};
use crate::folder::{Folder, OpenFile};
use crate::mirror::{Progress, SERVED_NAME};
use crate::seam::disk::FolderLock;
use crate::snapshot;
use crate::tuning::Tuning;
use crate::type_config::{LogId, Vote};

pub struct Files {
    folder: Folder,
    control: Control,
    /// The file of the last of `control.segments`.
    active: OpenFile,
    /// Its length: frames, then zeros.
    active_bytes: u64,
    tuning: Tuning,
    _lock: FolderLock,
}

impl Files {
    /// Cuts off a torn write and unseals the log.
    pub fn resume(recovered: Recovered, tuning: Tuning) -> Result<Self> {
        let Recovered { folder, lock, mut control, unproven_frame, leftovers, .. } = recovered;
        let active = match control.segments.last() {
            Some(last) => {
                let mut file = folder.open(&segment::name(last.number))?;
                // After a failed sync the frame may be in the page cache alone, marked clean. Only writing it
                // again makes the next sync store it.
                file.write_at(last.synced_bytes - unproven_frame.len() as u64, &unproven_frame)?;
                file.set_len(last.synced_bytes)?;
                file.sync()?;
                file
            }
            None => {
                // First, so that a segment without a control file always means that the control file was lost.
                control.store(&folder)?;
                add_segment(&folder, &mut control, 1)?
            }
        };
        control.sealed = false;
        control.store(&folder)?;
        let mut files = Self { folder, control, active, active_bytes: 0, tuning, _lock: lock };
        let last = *files.last();
        files.active_bytes = last.synced_bytes;
        for name in leftovers.iter().filter(|name| segment::number(name) != Some(last.number)) {
            files.folder.discard(name);
        }
        Ok(files)
    }

    fn last(&mut self) -> &mut Segment {
        self.control.segments.last_mut().expect("an open log has a segment")
    }

    /// Appends the records as one frame, with one write and one sync.
    pub fn write(&mut self, records: &[Record]) -> Result<()> {
        if self.last().synced_bytes >= self.tuning.segment_bytes {
            self.start_segment()?;
        }
        let Segment { number, synced_bytes: offset, .. } = *self.last();
        let mut frame = Identity { salt: self.control.salt, number }.frame(offset, records)?;
        let end = offset + frame.len() as u64;
        if end > self.active_bytes {
            // A sync that changes the file's length also commits the file system's journal. Zeros written ahead
            // spare the following small writes that cost, which large ones would not notice.
            let is_small = frame.len() as u64 <= self.tuning.zero_ahead_bytes / 4;
            self.active_bytes = end + if is_small { self.tuning.zero_ahead_bytes } else { 0 };
            frame.resize((self.active_bytes - offset) as usize, 0);
        }
        self.active.write_at(offset, &frame)?;
        self.active.sync()?;

        let last = self.last();
        last.synced_bytes = end;
        for record in records {
            if let Record::Entry(entry) = record {
                last.highest_index = last.highest_index.max(Some(entry.log_id.index));
            }
        }
        Ok(())
    }

    pub fn start_segment(&mut self) -> Result<()> {
        if self.last().synced_bytes == segment::HEADER_BYTES as u64 {
            return Ok(());
        }
        self.trim_zeros()?;
        let number = self.last().number + 1;
        self.active = add_segment(&self.folder, &mut self.control, number)?;
        self.active_bytes = self.last().synced_bytes;
        self.control.store(&self.folder)
    }

    pub fn save_vote(&mut self, vote: Vote) -> Result<()> {
        self.control.vote = Some(vote);
        self.control.store(&self.folder)
    }

    pub fn save_identity(&mut self, identity: crate::identity::Identity) -> Result<()> {
        self.control.identity = Some(identity);
        self.control.store(&self.folder)
    }

    pub fn save_progress(&mut self, progress: Progress) -> Result<()> {
        self.control.progress = progress;
        self.control.store(&self.folder)
    }

    /// Makes the log that of another cluster, and a stored snapshot that ends with `last` all that it holds.
    pub fn begin_anew(&mut self, identity: crate::identity::Identity, vote: Vote, last: LogId) -> Result<()> {
        let control = &mut self.control;
        (control.identity, control.vote, control.purged) = (Some(identity), Some(vote), Some(last));
        control.progress = Progress::default();
        self.adopt_snapshot(last.index + 1)?;
        self.folder.discard(SERVED_NAME);
        self.seal()
    }

    pub fn adopt_snapshot(&mut self, number: u64) -> Result<()> {
        let previous = self.control.snapshot.replace(number);
        self.control.store(&self.folder)?;
        if let Some(previous) = previous.filter(|&previous| previous != number) {
            self.folder.discard(&snapshot::name(previous));
        }
        Ok(())
    }

    pub fn purge(&mut self, upto: LogId) -> Result<()> {
        let closed = &self.control.segments[..self.control.segments.len() - 1];
        let count = closed.iter().take_while(|segment| segment.highest_index <= Some(upto.index)).count();
        let purged: Vec<Segment> = self.control.segments.drain(..count).collect();
        self.control.purged = Some(upto);
        self.control.store(&self.folder)?;
        purged.iter().for_each(|segment| self.folder.discard(&segment::name(segment.number)));
        Ok(())
    }

    pub fn seal(&mut self) -> Result<()> {
        self.trim_zeros()?;
        self.control.sealed = true;
        self.control.store(&self.folder)
    }

    pub fn is_sealed(&self) -> bool {
        self.control.sealed
    }

    fn trim_zeros(&mut self) -> Result<()> {
        self.active_bytes = self.last().synced_bytes;
        self.active.set_len(self.active_bytes)?;
        self.active.sync()
    }
}

fn add_segment(folder: &Folder, control: &mut Control, number: u64) -> Result<OpenFile> {
    let header = Identity { salt: control.salt, number }.header()?;
    let file = folder.create(&segment::name(number), &header)?;
    folder.sync()?;
    control.segments.push(Segment { number, synced_bytes: header.len() as u64, highest_index: None });
    Ok(file)
}

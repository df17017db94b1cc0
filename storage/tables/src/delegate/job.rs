//! One job on the server that has taken it: what its asker has said, and how far it has got.

use std::sync::Arc;

use fulmar_state::FileId;
use fulmar_types::{Error, Result};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::message::{ABANDONED_AFTER, HOLD_FOR, Product, Status, Task};
use super::parcel::Batch;
use crate::files::Store;
use crate::write::Chunk;

/// Its last holder deletes the files that it wrote, unless the asker may have taken them.
pub(super) struct Job {
    store: Arc<Store>,
    /// The most that may be delivered.
    room_bytes: u64,
    state: watch::Sender<State>,
}

struct State {
    status: Status,
    asked_at: Instant,
    parcels: usize,
    rows: Chunk,
    task: Option<Task>,
    names: Vec<FileId>,
    written: Vec<FileId>,
    has_reported_files: bool,
    is_disowned: bool,
}

impl Job {
    pub fn new(store: Arc<Store>, room_bytes: u64) -> Self {
        let state = State {
            status: Status::Queued,
            asked_at: Instant::now(),
            parcels: 0,
            rows: Chunk::default(),
            task: None,
            names: Vec::new(),
            written: Vec::new(),
            has_reported_files: false,
            is_disowned: false,
        };
        Self { store, room_bytes, state: watch::Sender::new(state) }
    }

    pub fn is_wanted(&self) -> bool {
        let state = self.state.borrow();
        !state.is_disowned && state.asked_at.elapsed() < ABANDONED_AFTER
    }

    pub fn note_asked(&self) {
        self.state.send_modify(|state| state.asked_at = Instant::now());
    }

    /// The asker will never name its files.
    pub fn disown(&self) {
        self.state.send_modify(|state| state.is_disowned = true);
    }

    /// A parcel that has come before is ignored.
    pub fn deliver(&self, place: usize, batches: Vec<Batch>) -> Result<()> {
        self.state.send_modify(|state| {
            if matches!(state.status, Status::Admitted) && place == state.parcels {
                state.parcels += 1;
                batches.into_iter().for_each(|(columns, rows)| state.rows.push(columns, rows));
            }
        });
        let state = self.state.borrow();
        if place >= state.parcels || state.rows.bytes as u64 > self.room_bytes {
            return Err(Error::internal("rows were delivered that the job has no room for"));
        }
        Ok(())
    }

    /// Only the first call counts.
    pub fn begin(&self, task: Task, names: Vec<FileId>) {
        self.state.send_modify(|state| {
            if matches!(state.status, Status::Admitted) {
                (state.status, state.task, state.names) = (Status::Working { names_wanted: 0 }, Some(task), names);
            }
        });
    }

    pub fn grant(&self, names: Vec<FileId>) {
        self.state.send_modify(|state| {
            let known = state.names.len();
            state.names.extend(names.into_iter().skip(known));
        });
    }

    /// Once the asker has something to do, or after a while.
    pub async fn status(&self) -> Status {
        let calls_for_asker = |state: &State| match state.status {
            Status::Queued => false,
            Status::Working { names_wanted } => names_wanted > state.names.len(),
            _ => true,
        };
        timeout(HOLD_FOR, self.until(calls_for_asker)).await.ok();
        let mut status = Status::Unknown;
        self.state.send_modify(|state| {
            state.has_reported_files |= matches!(&state.status, Status::Done(Ok(product)) if !product.files.is_empty());
            status = state.status.clone();
        });
        status
    }

    /// Says that there is room, and waits for the task and its rows.
    pub async fn admit(&self) -> (Task, Chunk) {
        self.state.send_modify(|state| state.status = Status::Admitted);
        loop {
            self.until(|state| state.task.is_some()).await;
            let mut taken = None;
            self.state
                .send_modify(|state| taken = state.task.take().map(|task| (task, std::mem::take(&mut state.rows))));
            if let Some(taken) = taken {
                return taken;
            }
        }
    }

    pub async fn next_name(&self) -> Result<FileId> {
        let mut place = None;
        self.state.send_modify(|state| {
            if let Status::Working { names_wanted } = &mut state.status {
                place = Some(std::mem::replace(names_wanted, *names_wanted + 1));
            }
        });
        let place = place.ok_or_else(abandoned)?;
        self.until(|state| state.names.len() > place).await;
        Ok(self.state.borrow().names[place])
    }

    /// To be called before a file is stored.
    pub fn note_writing(&self, id: FileId) -> Result<()> {
        if !self.is_wanted() {
            return Err(abandoned());
        }
        self.state.send_modify(|state| state.written.push(id));
        Ok(())
    }

    pub fn finish(&self, product: Result<Product>) {
        self.state.send_modify(|state| state.status = Status::Done(product));
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        self.state.subscribe().wait_for(holds).await.ok();
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let state = self.state.borrow();
        let is_kept = state.has_reported_files && !state.is_disowned;
        let (false, Ok(runtime)) = (is_kept || state.written.is_empty(), Handle::try_current()) else { return };
        // The asker deletes them too, but may have done so before they arrived.
        let (store, written) = (self.store.clone(), state.written.clone());
        runtime.spawn(async move {
            for id in written {
                store.delete(id).await.ok();
            }
        });
    }
}

fn abandoned() -> Error {
    super::hire::gone("it has given the job up")
}

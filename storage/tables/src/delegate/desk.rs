//! Takes other nodes' jobs, runs as many at once as this node has room for, and drops those that nobody asks about.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fulmar_raft::{Service, blocking, cores, salt};
use fulmar_state::NodeId;
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::Hand;
use super::job::Job;
use super::message::{Call, HOLD_FOR, Status, Step, Ticket, Weight};
use crate::compact::SpareThreads;
use crate::database::stopped;
use crate::{Depot, Options};

/// Those that wait hold no rows.
const MAX_JOBS: usize = 4096;
/// For this long after a write has failed, jobs are refused and not made to wait for the same failure.
const STORE_REST: Duration = Duration::from_secs(2);

/// What jobs work with.
pub(super) struct Workshop {
    pub options: Options,
    pub depot: Depot,
    /// Apart from each other, so that no load or flush waits behind a long merge.
    prompt: Lane,
    background: Lane,
    spare_threads: SpareThreads,
}

/// First come, first served.
struct Lane {
    jobs: Arc<Semaphore>,
    kibibytes: Arc<Semaphore>,
    most_kibibytes: u32,
}

/// A job's room in its lane.
pub(super) type Turn = [OwnedSemaphorePermit; 2];

impl Lane {
    fn new(jobs: usize, bytes: u64) -> Self {
        let most_kibibytes = u32::try_from(bytes >> 10).unwrap_or(u32::MAX).max(1);
        let [jobs, kibibytes] = [jobs.max(1), most_kibibytes as usize].map(|room| Arc::new(Semaphore::new(room)));
        Self { jobs, kibibytes, most_kibibytes }
    }

    /// A job that is larger than the lane has it to itself.
    async fn turn(&self, bytes: u64) -> Result<Turn> {
        let kibibytes = bytes.div_ceil(1 << 10).min(self.most_kibibytes.into()) as u32;
        let place = self.jobs.clone().acquire_owned().await.map_err(Error::internal)?;
        Ok([place, self.kibibytes.clone().acquire_many_owned(kibibytes).await.map_err(Error::internal)?])
    }
}

impl Workshop {
    fn new(depot: &Depot, options: &Options) -> Self {
        // One more than the cores, since a chunk needs none while it arrives.
        let chunks = cores() + 1;
        Self {
            prompt: Lane::new(chunks, (chunks * options.file_bytes).min(options.query_memory_bytes) as u64),
            background: Lane::new(options.merge_threads, options.merge_bytes),
            spare_threads: SpareThreads::default(),
            options: options.clone(),
            depot: depot.clone(),
        }
    }

    async fn run(self: Arc<Self>, job: Arc<Job>, weight: Weight) {
        let work = async {
            let turn = if weight.is_background { &self.background } else { &self.prompt }.turn(weight.bytes).await?;
            let (task, rows) = job.admit().await;
            let work = Hand::run(self.clone(), job.clone(), turn, task, rows);
            if weight.is_background { self.spare_threads.run(work).await } else { as_task(work).await }
        };
        job.finish(work.await);
    }
}

/// So that a panic becomes an error, and not a job that never ends. If this is dropped, the work stops.
async fn as_task<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    AbortOnDropHandle::new(tokio::spawn(work)).await.map_err(Error::internal)?
}

struct Desk {
    workshop: Arc<Workshop>,
    process: u64,
    jobs: Mutex<Jobs>,
}

#[derive(Default)]
struct Jobs {
    taken: u64,
    /// Each with the task that runs it.
    open: BTreeMap<(NodeId, Ticket), (Arc<Job>, AbortOnDropHandle<()>)>,
}

impl Desk {
    async fn answer(&self, from: NodeId, call: Call) -> Result<(Ticket, Status)> {
        let (ticket, step) = match call {
            Call::Offer(_) if self.workshop.depot.files().store.is_failing(STORE_REST).await => {
                return Err(Error::new(SqlState::IoError, "it cannot write to the store"));
            }
            Call::Offer(weight) => (self.take(from, weight)?, Step::Ask { names: Vec::new() }),
            Call::About(ticket, step) => (ticket, step),
        };
        let job = self.jobs.lock().open.get(&(from, ticket)).map(|(job, _)| job.clone());
        let Some(job) = job.filter(|job| job.is_wanted()) else { return Ok((ticket, Status::Unknown)) };
        job.note_asked();
        match step {
            Step::Deliver { place, parcel } => job.deliver(place, blocking(|| parcel.unpack()).await?)?,
            Step::Begin { task, names } => job.begin(task, names),
            Step::Ask { names } => job.grant(names),
            Step::Leave { keeps_files } => {
                if !keeps_files {
                    job.disown();
                }
                self.close(|key, _| *key == (from, ticket));
                return Ok((ticket, Status::Unknown));
            }
        }
        Ok((ticket, job.status().await))
    }

    fn take(&self, from: NodeId, weight: Weight) -> Result<Ticket> {
        let Jobs { taken, open } = &mut *self.jobs.lock();
        if open.len() >= MAX_JOBS {
            return Err(Error::new(SqlState::InsufficientResources, "too many jobs wait for this data server"));
        }
        *taken += 1;
        let ticket = Ticket { process: self.process, number: *taken };
        let job = Arc::new(Job::new(self.workshop.depot.files().store.clone(), weight.bytes));
        let task = AbortOnDropHandle::new(tokio::spawn(self.workshop.clone().run(job.clone(), weight)));
        open.insert((from, ticket), (job, task));
        self.workshop.depot.output().note_jobs(open.len());
        Ok(ticket)
    }

    fn close(&self, is_over: impl Fn(&(NodeId, Ticket), &Job) -> bool) {
        let open = &mut self.jobs.lock().open;
        open.retain(|key, (job, _)| !is_over(key, job));
        self.workshop.depot.output().note_jobs(open.len());
    }
}

/// The jobs end with the returned future.
pub(crate) fn serve(depot: &Depot, options: &Options) -> impl Future<Output = ()> + use<> {
    let workshop = Arc::new(Workshop::new(depot, options));
    let desk = Arc::new(Desk { workshop, process: salt(), jobs: Mutex::default() });
    let weak = Arc::downgrade(&desk);
    depot.answer(Service::Jobs, move |from, call: Call| {
        let desk = weak.upgrade();
        async move { desk.ok_or_else(stopped)?.answer(from, call).await }
    });
    async move {
        loop {
            sleep(HOLD_FOR).await;
            desk.close(|_, job| !job.is_wanted());
        }
    }
}

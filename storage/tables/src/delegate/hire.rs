//! The asker's side of one job on one server: it keeps asking, and names and holds the files.

use std::sync::Arc;
use std::time::Duration;

use fulmar_raft::{Service, blocking};
use fulmar_state::{FileId, NodeId};
use fulmar_types::{Error, Result, SqlState};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout};

use super::message::{ABANDONED_AFTER, Call, Product, Status, Step, Task, Ticket, Weight};
use super::parcel::{Parcel, divide};
use super::{Done, Offer};
use crate::database::Shared;
use crate::files::Reserved;

const ANSWER_WITHIN: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_millis(100);

pub(super) struct Hire<'a> {
    shared: &'a Arc<Shared>,
    server: NodeId,
    names: Vec<Reserved<'a>>,
}

/// A place at a server's desk. When it is dropped, the server is told to stop.
struct Booking {
    shared: Arc<Shared>,
    server: NodeId,
    ticket: Ticket,
    keeps_files: bool,
}

impl<'a> Hire<'a> {
    /// The first file gets `name`, if there is one. No other attempt may be given it.
    pub fn new(shared: &'a Arc<Shared>, server: NodeId, name: Option<FileId>) -> Self {
        Self { shared, server, names: name.into_iter().map(|id| shared.files.reserve(id)).collect() }
    }

    pub async fn run(mut self, offer: &Offer<'_>) -> Result<Done> {
        let (shared, mut parcels) = (self.shared, divide(offer.rows).into_iter().enumerate());
        // As a task, so that a place which is granted after this is dropped is given back too.
        let booked = tokio::spawn(Booking::make(shared.clone(), self.server, offer.weight));
        let (mut booking, mut status) = booked.await.map_err(Error::internal)??;
        loop {
            let step = match status {
                Status::Queued => Step::Ask { names: Vec::new() },
                Status::Admitted => match parcels.next() {
                    Some((place, rows)) => Step::Deliver { place, parcel: blocking(|| Parcel::pack(rows)).await? },
                    None => Step::Begin { task: self.task(offer), names: self.names() },
                },
                Status::Working { names_wanted } => {
                    // One at a time, so that a merge's numbers have no gaps.
                    if names_wanted > self.names.len() {
                        self.names.push(shared.files.reserve(shared.files.new_id()));
                    }
                    Step::Ask { names: self.names() }
                }
                Status::Done(product) => {
                    let done = self.adopt(offer, product?)?;
                    booking.keeps_files = !done.files.is_empty();
                    return Ok(done);
                }
                Status::Unknown => return Err(gone("it has given the job up")),
            };
            (_, status) = call(shared, self.server, &Call::About(booking.ticket, step)).await?;
        }
    }

    fn task(&self, offer: &Offer<'_>) -> Task {
        let (file_rows, file_bytes) = (self.shared.options.file_rows, self.shared.options.file_bytes);
        Task { table: offer.table.clone(), file_rows, file_bytes, work: offer.work.clone() }
    }

    fn names(&self) -> Vec<FileId> {
        self.names.iter().map(|name| name.id).collect()
    }

    fn adopt(self, offer: &Offer<'_>, product: Product) -> Result<Done> {
        let Product { files, rows_taken, order, repeat } = product;
        if !files.iter().map(|file| file.id).eq(self.names.iter().take(files.len()).map(|name| name.id)) {
            return Err(Error::internal("it reported files under names that it was not given"));
        }
        let files = self.names.into_iter().zip(files).map(|(name, file)| name.fill(offer.table, file)).collect();
        Ok(Done { files, rows_taken, order, repeat })
    }
}

impl Booking {
    async fn make(shared: Arc<Shared>, server: NodeId, weight: Weight) -> Result<(Self, Status)> {
        let (ticket, status) = call(&shared, server, &Call::Offer(weight)).await?;
        Ok((Self { shared, server, ticket, keeps_files: false }, status))
    }
}

impl Drop for Booking {
    fn drop(&mut self) {
        let Ok(runtime) = Handle::try_current() else { return };
        let (shared, server) = (self.shared.clone(), self.server);
        let call = Call::About(self.ticket, Step::Leave { keeps_files: self.keeps_files });
        // If this does not arrive, the job lapses.
        runtime.spawn(async move {
            timeout(ANSWER_WITHIN, shared.node.ask::<_, (Ticket, Status)>(server, Service::Jobs, &call)).await.ok();
        });
    }
}

async fn call(shared: &Shared, server: NodeId, call: &Call) -> Result<(Ticket, Status)> {
    let started = Instant::now();
    loop {
        let answer = timeout(ANSWER_WITHIN, shared.node.ask(server, Service::Jobs, call)).await;
        match answer.unwrap_or_else(|_| Err(gone("it does not answer"))) {
            Err(error) if error.state() == SqlState::ConnectionFailure && started.elapsed() < ABANDONED_AFTER => {}
            answer => return answer,
        }
        sleep(RETRY_AFTER).await;
    }
}

pub(super) fn gone(why: &str) -> Error {
    Error::new(SqlState::ConnectionFailure, why)
}

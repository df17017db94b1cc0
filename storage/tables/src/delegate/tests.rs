//! A data server's desk, called by hand.

use std::time::Duration;

use arrow_array::{ArrayRef, Int32Array, Int64Array};
use fulmar_raft::{Service, simulate_seed};
use fulmar_state::{Column, INGEST_SET, NodeId, TableDefinition};
use fulmar_types::{Result, Type};
use tokio::time::sleep;

use super::message::{ABANDONED_AFTER, Call, Status, Step, Task, Ticket};
use super::parcel::Parcel;
use super::*;
use crate::Database;
use crate::tests::cluster::{Cluster, cluster_options};
use crate::write::Form;

const SMALL: Weight = Weight { bytes: 100, is_background: false };

struct Asker {
    cluster: Cluster,
    root: Database,
    server: NodeId,
    table: Arc<Table>,
}

impl Asker {
    async fn start() -> Self {
        let mut cluster = Cluster::start(1, crate::Options { background: false, ..cluster_options() }).await;
        let server = cluster.add_server(INGEST_SET);
        cluster.restart_server(server).await;
        let (root, server) = (cluster.database(0), cluster.servers[server].server.as_ref().unwrap().depot().id());
        let columns = vec![Column::new("n", Type::Int8)];
        let table = root.begin().create_table(TableDefinition { name: "t".into(), columns, ..Default::default() });
        Self { cluster, root, server, table: table.unwrap() }
    }

    async fn offer(&self, weight: Weight) -> (Ticket, bool) {
        let (ticket, status) = self.root.node().ask(self.server, Service::Jobs, &Call::Offer(weight)).await.unwrap();
        (ticket, matches!(status, Status::Admitted))
    }

    async fn step(&self, ticket: Ticket, step: Step) -> Result<Status> {
        let call = Call::About(ticket, step);
        Ok(self.root.node().ask::<_, (Ticket, Status)>(self.server, Service::Jobs, &call).await?.1)
    }

    fn begin(&self, table: &Table) -> Step {
        let work = Work::Encode { form: Form::New, first_row: 0, reports_order: false };
        let task = Task { table: table.clone().into(), file_rows: 100, file_bytes: 100, work };
        Step::Begin { task, names: vec![self.root.shared.files.new_id()] }
    }
}

fn delivery(array: ArrayRef) -> Step {
    let rows = array.len();
    Step::Deliver { place: 0, parcel: Parcel::pack(vec![(vec![array], rows)]).unwrap() }
}

fn numbers(count: i64) -> Step {
    delivery(Arc::new(Int64Array::from_iter_values(0..count)))
}

#[test]
fn a_server_admits_jobs_by_count_and_bytes_and_merges_apart_from_chunks() {
    simulate_seed(1, async {
        let asker = Asker::start().await;
        let mut offers = Vec::new();
        for _ in 0..fulmar_raft::cores() + 2 {
            offers.push(asker.offer(SMALL).await);
        }
        let (waiting, is_admitted) = offers.pop().unwrap();
        assert!(!is_admitted && offers.iter().all(|&(_, is_admitted)| is_admitted));
        asker.step(offers[0].0, Step::Leave { keeps_files: false }).await.unwrap();
        assert!(matches!(asker.step(waiting, Step::Ask { names: Vec::new() }).await, Ok(Status::Admitted)));

        let merge = |bytes| Weight { bytes, is_background: true };
        assert!(asker.offer(merge(u64::MAX)).await.1);
        assert!(!asker.offer(merge(1)).await.1);
        sleep(ABANDONED_AFTER + Duration::from_secs(1)).await;
        assert!(asker.offer(merge(1)).await.1);
    });
}

#[test]
fn repeated_calls_write_one_file_once_and_a_file_that_was_reported_outlives_its_job() {
    simulate_seed(2, async {
        let asker = Asker::start().await;
        let (ticket, _) = asker.offer(SMALL).await;
        for step in [numbers(5), numbers(5), asker.begin(&asker.table)] {
            asker.step(ticket, step).await.unwrap();
        }
        let Ok(Status::Done(Ok(product))) = asker.step(ticket, asker.begin(&asker.table)).await else { panic!() };
        assert_eq!(Vec::from_iter(product.files.iter().map(|file| (file.id.number, file.rows))), [(1, 5)]);
        sleep(2 * ABANDONED_AFTER).await;
        for step in [numbers(5), asker.begin(&asker.table)] {
            assert!(matches!(asker.step(ticket, step).await, Ok(Status::Unknown)));
        }
        assert_eq!(asker.cluster.bucket.files().await, [product.files[0].id.to_string()].into());
    });
}

#[test]
fn malformed_jobs_are_refused() {
    simulate_seed(3, async {
        let asker = Asker::start().await;
        let (table, misordered) = (&*asker.table, Table { sort_by: vec![1], ..(*asker.table).clone() });
        let narrow = delivery(Arc::new(Int32Array::from(vec![1])));
        for (rows, table) in [(narrow, table), (numbers(0), table), (numbers(5), &misordered)] {
            let (ticket, _) = asker.offer(SMALL).await;
            asker.step(ticket, rows).await.unwrap();
            assert!(matches!(asker.step(ticket, asker.begin(table)).await, Ok(Status::Done(Err(_)))));
        }
        let (ticket, _) = asker.offer(SMALL).await;
        assert!(asker.step(ticket, numbers(SMALL.bytes as i64)).await.is_err());
    });
}

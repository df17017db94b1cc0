//! The machines of a simulated cluster whose only role is data. They are numbered apart from the others.

use std::path::Path;
use std::sync::Arc;

use fulmar_raft::{Fault, Peering, SimulatedDisk, salt};
use fulmar_state::Roles;
use fulmar_types::Result;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::bucket::Client;
use super::{Cluster, FOLDER};
use crate::{DataServer, Options, StoreLocation, WorkDone};

pub(crate) struct ServerMachine {
    pub address: String,
    set: String,
    disk: SimulatedDisk,
    /// While it runs.
    pub server: Option<Arc<DataServer>>,
    pub store: Client,
}

impl Cluster {
    /// A machine with an empty disk that does not run yet.
    pub fn add_server(&mut self, set: &str) -> usize {
        let (address, disk) = (format!("server{}:7000", self.servers.len()), SimulatedDisk::default());
        self.servers.push(ServerMachine { address, set: set.into(), disk, server: None, store: self.bucket.client() });
        self.servers.len() - 1
    }

    /// Begins a process that joins through `machine`. It is for the caller to keep it in [`ServerMachine::server`].
    pub fn open_server(&mut self, server: usize, machine: usize) -> BoxFuture<'static, Result<Arc<DataServer>>> {
        let (join, server) = (Some(self.machines[machine].address.clone()), &mut self.servers[server]);
        server.store = self.bucket.client();
        let (transport, advertise) = (self.network.transport(&server.address), server.address.clone());
        let (roles, set) = (Roles::DATA_ONLY, server.set.clone());
        let options = Options {
            peering: Some(Peering { transport, advertise, join, roles, set, site: Default::default() }),
            store: StoreLocation::objects(Arc::new(server.store.clone()), "simulated"),
            ..self.options.clone()
        };
        let disk = Arc::new(server.disk.clone());
        async move {
            let server = DataServer::open_on(Path::new(FOLDER), disk, options).await?;
            server.take_work().await?;
            Ok(Arc::new(server))
        }
        .boxed()
    }

    /// Starts one that does not run, and waits until it is up.
    pub async fn restart_server(&mut self, server: usize) {
        let machine = self.running().next().expect("a machine runs").0;
        self.servers[server].server = Some(self.open_server(server, machine).await.unwrap());
    }

    /// By a loss of power.
    pub fn kill_server(&mut self, server: usize) {
        let server = &mut self.servers[server];
        let survivor = server.disk.after_power_loss(salt());
        std::mem::replace(&mut server.disk, survivor).fail_after(0, Fault::Halt);
        self.network.kill(&server.address);
        server.store.kill();
        server.server = None;
    }

    /// Nothing while it does not run.
    pub fn work_of(&self, server: usize) -> WorkDone {
        self.servers[server].server.as_ref().map(|server| server.depot().figures().work).unwrap_or_default()
    }
}

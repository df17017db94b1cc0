//! `fulmar local-cluster`: runs a cluster's nodes on this machine, as child processes.
//!
//! The folder holds `cluster.toml`, the shared `store` and a data folder for each node, so the same command starts the
//! same cluster again.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde::Deserialize;

use super::stop_signal;
use crate::Failure;
use crate::config::{CLUSTER_KEY, DEFAULT_LISTEN, port_above, read_file, resolve_address};
use crate::node::READY_LINE;

const DEFAULT_NODES: usize = 3;
/// Data servers' ports start above those of the most nodes that there can be.
const DATA_PORT_OFFSET: u16 = 10;
const CLUSTER_PORT_OFFSET: u16 = 2000;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Long enough to watch the others take over from a node that was killed.
const RESTART_DELAY: Duration = Duration::from_secs(5);
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
/// These would make every node the same node.
const WITHHELD_VARIABLES: [&str; 6] =
    ["FULMAR_CONFIG", "FULMAR_HTTP", "FULMAR_ADVERTISE", "FULMAR_JOIN", "FULMAR_ROLES", "FULMAR_SERVER_SET"];

#[derive(clap::Args)]
pub struct LocalClusterArgs {
    /// How many nodes to run [default: 3, or as many as the folder has]
    #[arg(long, env = "FULMAR_NODES", value_name = "N", value_parser = clap::value_parser!(u8).range(1..=9))]
    nodes: Option<u8>,

    /// How many more to run whose only role is data [default: as many as the folder has]
    #[arg(long, env = "FULMAR_DATA_SERVERS", value_name = "N", value_parser = clap::value_parser!(u8).range(0..=64))]
    data_servers: Option<u8>,

    /// The cluster's folder, created if missing
    #[arg(long, env = "FULMAR_DATA", value_name = "DIR", default_value = "./fulmar-cluster")]
    data: PathBuf,

    /// Where the first node accepts SQL clients. The others take the next ports
    #[arg(long, env = "FULMAR_LISTEN", value_name = "HOST:PORT", default_value = DEFAULT_LISTEN)]
    listen: String,

    /// The store that the nodes share [default: in the cluster's folder]
    #[arg(long, env = "FULMAR_STORE", value_name = "URL")]
    store: Option<PathBuf>,
}

pub fn run(args: LocalClusterArgs) -> Result<(), Failure> {
    let listen = resolve_address("--listen", &args.listen)?;
    let plan = Plan::settle(&args, listen)?;
    let mut nodes = Vec::new();
    for (kind, addresses, is_data_only) in [("node", &plan.addresses, false), ("data server", &plan.data_servers, true)]
    {
        for (&address, index) in addresses.iter().zip(0..) {
            let name = format!("{kind} {}", index + 1);
            let listen = port_above(listen, index + if is_data_only { DATA_PORT_OFFSET } else { 0 }, "SQL")?;
            let (data, news) = (args.data.join(name.replace(' ', "-")), Arc::default());
            nodes.push(LocalNode { name, is_data_only, address, data, listen, process: None, news, restart_at: None });
        }
    }
    let mut cluster = LocalCluster { store: args.store.unwrap_or_else(|| args.data.join("store")), plan, nodes };

    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let stop = stop_signal()?;
        let outcome = tokio::select! {
            outcome = cluster.run() => outcome,
            () = stop => Ok(()),
        };
        let stopped = cluster.stop().await;
        outcome.and(stopped)
    })
}

/// What must stay the same from one start to the next.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Plan {
    key: String,
    addresses: Vec<SocketAddr>,
    #[serde(default)]
    data_servers: Vec<SocketAddr>,
}

impl Plan {
    /// Reads the folder's plan or makes one, with as many nodes as are wanted.
    fn settle(args: &LocalClusterArgs, listen: SocketAddr) -> Result<Self, Failure> {
        let folder = &args.data;
        let path = folder.join("cluster.toml");
        let mut plan: Self = if path.exists() {
            read_file(&path)?
        } else if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(format!("{} is neither empty nor a local cluster's folder", folder.display()).into());
        } else {
            Self { key: hex::encode(rand::random::<[u8; 32]>()), addresses: Vec::new(), data_servers: Vec::new() }
        };
        // All are held at once, so that they differ.
        let mut held = Vec::new();
        for (kind, addresses, wanted, at_first, offset) in [
            ("nodes", &mut plan.addresses, args.nodes, DEFAULT_NODES, 0),
            ("data servers", &mut plan.data_servers, args.data_servers, 0, DATA_PORT_OFFSET),
        ] {
            let known = addresses.len();
            let wanted = wanted.map_or(if known == 0 { at_first } else { known }, usize::from);
            if wanted < known {
                return Err(format!("the cluster in {} has {known} {kind}, not {wanted}", folder.display()).into());
            }
            for index in known..wanted {
                let port = port_above(listen, CLUSTER_PORT_OFFSET + offset + index as u16, "the cluster")?.port();
                let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
                let listener = bound.map_err(|error| format!("cannot bind port {port} for the cluster: {error}"))?;
                addresses.push(listener.local_addr()?);
                held.push(listener);
            }
        }
        if !held.is_empty() {
            let written = fs::create_dir_all(folder).and_then(|()| plan.write(&path));
            written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        Ok(plan)
    }

    fn write(&self, path: &Path) -> io::Result<()> {
        let [addresses, data_servers] =
            [&self.addresses, &self.data_servers].map(|all| all.iter().map(SocketAddr::to_string).collect::<Vec<_>>());
        let draft = path.with_extension("new");
        let mut file = fs::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        writeln!(file, "key = {:?}\naddresses = {addresses:?}\ndata_servers = {data_servers:?}", self.key)?;
        file.sync_all()?;
        fs::rename(draft, path)
    }
}

struct LocalCluster {
    plan: Plan,
    store: PathBuf,
    nodes: Vec<LocalNode>,
}

struct LocalNode {
    name: String,
    is_data_only: bool,
    address: SocketAddr,
    data: PathBuf,
    listen: SocketAddr,
    process: Option<Child>,
    news: Arc<News>,
    restart_at: Option<Instant>,
}

/// What a node has said in its log.
#[derive(Default)]
struct News {
    /// Its SQL address.
    serving: OnceLock<SocketAddr>,
    is_dropped: AtomicBool,
    /// Its output has ended.
    is_over: AtomicBool,
}

impl LocalCluster {
    async fn run(&mut self) -> Result<(), Failure> {
        // Members need each other for a majority, and a new node needs a cluster that serves.
        let (members, new): (Vec<_>, Vec<_>) = (0..self.nodes.len()).partition(|&node| self.nodes[node].data.exists());
        self.start(&members).await?;
        for node in new {
            self.start(&[node]).await?;
        }
        self.print_guide();
        self.supervise().await
    }

    async fn start(&mut self, nodes: &[usize]) -> Result<(), Failure> {
        nodes.iter().try_for_each(|&node| self.spawn(node))?;
        let mut starting = nodes.to_vec();
        while !starting.is_empty() {
            tokio::time::sleep(POLL_INTERVAL).await;
            let news = |node: usize| &self.nodes[node].news;
            let ended: Vec<_> = starting.iter().copied().filter(|&node| news(node).is_over.load(SeqCst)).collect();
            if let Some(node) = ended.iter().find(|&&node| !news(node).is_dropped.load(SeqCst)) {
                return Err(format!("{} did not start", self.nodes[*node].name).into());
            }
            starting.retain(|&node| news(node).serving.get().is_none() && !ended.contains(&node));
            for node in ended {
                let node = &mut self.nodes[node];
                node.process.take().map(|mut process| process.wait()).transpose()?;
                tracing::warn!("going on without a dropped node; delete {} to add it again", node.data.display());
            }
        }
        Ok(())
    }

    fn spawn(&mut self, index: usize) -> Result<(), Failure> {
        let members = (0..self.nodes.len()).filter(|&other| other != index && self.nodes[other].data.exists());
        let member = members.min_by_key(|&other| self.nodes[other].news.serving.get().is_none());
        let join = member.map(|member| format!("--join={}", self.nodes[member].address));
        let node = &mut self.nodes[index];
        let mut command = Command::new(env::current_exe()?);
        command.arg("serve").arg("--data").arg(&node.data).arg("--store").arg(&self.store);
        command.arg(format!("--listen={}", node.listen)).arg(format!("--cluster-listen={}", node.address));
        command.args(join).args(node.is_data_only.then_some("--roles=data"));
        WITHHELD_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        // In a group of its own, it hears of Ctrl-C from us alone.
        command.env(CLUSTER_KEY, &self.plan.key).stdin(Stdio::null()).stderr(Stdio::piped()).process_group(0);
        #[cfg(target_os = "linux")]
        // SAFETY: prctl is safe between fork and exec. It has the node stop even if this process is killed.
        unsafe {
            command.pre_exec(|| match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            });
        }
        let mut process = command.spawn().map_err(|error| format!("cannot start {}: {error}", node.name))?;
        let (log, news, name) = (process.stderr.take(), node.news.clone(), node.name.clone());
        thread::spawn(move || {
            for line in log.into_iter().flat_map(|log| BufReader::new(log).lines()).map_while(Result::ok) {
                let _ = writeln!(io::stderr(), "{name} | {line}");
                if let Some(address) = line.split_once(READY_LINE).and_then(|(_, address)| address.parse().ok()) {
                    news.serving.get_or_init(|| address);
                }
                news.is_dropped.fetch_or(line.contains(fulmar_state::removed().message()), SeqCst);
            }
            news.is_over.store(true, SeqCst);
        });
        (node.process, node.restart_at) = (Some(process), None);
        Ok(())
    }

    fn print_guide(&self) {
        let mut guide = String::from("\nThe cluster is ready. Every node takes reads and writes:\n\n");
        for node in &self.nodes {
            if let (Some(address), Some(process)) = (node.news.serving.get(), &node.process) {
                let (host, port, pid) = (address.ip(), address.port(), process.id());
                let psql = format!("psql -h {host} -p {port} -U postgres    ");
                guide += &format!("  {}# {}, process {pid}\n", if node.is_data_only { "" } else { &psql }, node.name);
            }
        }
        eprintln!(
            "{guide}\nTABLE fulmar.nodes shows the leader. A node that you kill -9 comes back. Ctrl-C stops all.\n"
        );
    }

    /// Starts a node again if it was killed, but not if it chose to stop.
    async fn supervise(&mut self) -> Result<(), Failure> {
        while self.nodes.iter().any(|node| node.process.is_some() || node.restart_at.is_some()) {
            tokio::time::sleep(POLL_INTERVAL).await;
            for index in 0..self.nodes.len() {
                let node = &mut self.nodes[index];
                match node.reap() {
                    Some(status) if status.signal().is_some() => {
                        tracing::warn!("{} ended ({status}), and starts again in {RESTART_DELAY:?}", node.name);
                        node.restart_at = Some(Instant::now() + RESTART_DELAY);
                    }
                    Some(status) => tracing::warn!("{} stopped ({status})", node.name),
                    None if node.restart_at.is_some_and(|time| time <= Instant::now()) => self.spawn(index)?,
                    None => {}
                }
            }
        }
        Err("every node has stopped".into())
    }

    async fn stop(&mut self) -> Result<(), Failure> {
        let signal_all = |nodes: &[LocalNode], signal| {
            for process in nodes.iter().filter_map(|node| node.process.as_ref()) {
                // SAFETY: the call touches no memory. The child has not been waited for, so the id is still its own.
                unsafe { libc::kill(process.id() as libc::pid_t, signal) };
            }
        };
        signal_all(&self.nodes, libc::SIGTERM);
        signal_all(&self.nodes, libc::SIGCONT);
        let (started, mut outcome) = (Instant::now(), Ok(()));
        while self.nodes.iter().any(|node| node.process.is_some()) {
            if started.elapsed() > STOP_TIMEOUT {
                signal_all(&self.nodes, libc::SIGKILL);
            }
            for node in &mut self.nodes {
                if let Some(status) = node.reap().filter(|status| !status.success()) {
                    outcome = Err(format!("{} did not stop cleanly ({status})", node.name).into());
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        outcome
    }
}

impl LocalNode {
    /// Forgets the process if it has ended, and says how.
    fn reap(&mut self) -> Option<std::process::ExitStatus> {
        let status = self.process.as_mut()?.try_wait().ok()??;
        self.process = None;
        Some(status)
    }
}

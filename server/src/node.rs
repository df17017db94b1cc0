//! A running server: the order in which its parts start and stop.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use fulmar_engine::{DataNode, Engine};
use fulmar_state::Roles;
use fulmar_tables::{Options, site_promoted};
use tokio::sync::watch;

use crate::config::Config;
use crate::http::Served;
use crate::sql_port::{SqlPort, listen};
use crate::{Failure, cluster, demo, http, in_full, wire};

/// Comes before the SQL address in the log, once the node serves. Scripts wait for it.
pub const READY_LINE: &str = "listening on ";
/// How long a stopping server waits for its connections to finish their commits and say goodbye.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
/// Lets a `DROP NODE` of this very node report its success before its session is ended.
const LAST_ANSWERS: Duration = Duration::from_millis(500);

#[derive(PartialEq)]
pub enum Ending {
    Stop,
    /// Another node of its site has been promoted, which its next start joins.
    Rejoin,
}

/// Binds the ports, opens the data folder, and serves until `stop` or until the node's cluster has no place for it.
pub async fn run(config: &Config, stop: impl Future<Output = ()>) -> Result<Ending, Failure> {
    let mut stop = pin!(stop);
    let port = SqlPort::bind(config)?;
    let address = port.listener.local_addr()?;
    let serving = watch::Sender::new(None);
    let mut http_address = None;
    if let Some(address) = config.http {
        let listener = listen(address, "HTTP")?;
        http_address = Some(listener.local_addr()?);
        tokio::spawn(http::serve(listener, serving.subscribe()));
    }
    let announce_http = || http_address.iter().for_each(|at| tracing::info!("health checks at http://{at}/healthz"));
    let bound = config.cluster.as_ref().map(|cluster| cluster::bind(cluster, config.tls.clone())).transpose()?;
    let (peering, _cluster_threads) = bound.unzip();

    if peering.as_ref().is_some_and(|peering| peering.roles == Roles::DATA_ONLY) {
        announce_http();
        return serve_data(config, Options { peering, ..config.storage.clone() }, &port, &serving, stop).await;
    }
    let advertised = peering.as_ref().map(|peering| peering.advertise.clone());
    let opening = open(config, Options { peering, ..config.storage.clone() });
    let engine = match advertised {
        // Recovery ends by itself, so clients and signals can wait for it.
        None => opening.await.inspect(|_| announce_http())?,
        // A majority may never come.
        Some(advertised) => {
            announce_http();
            tracing::info!("starting as the node {advertised}; until its cluster answers, {address} refuses SQL");
            tokio::select! {
                opened = opening => opened?,
                never = port.accept(Err(wire::starting_up)) => match never {},
                () = &mut stop => {
                    return ended(None);
                }
            }
        }
    };
    if config.demo {
        demo::print_guide(address);
    }

    serving.send_replace(Some(Served::Sql(engine.clone())));
    tracing::info!("{READY_LINE}{address}");
    let ousted = tokio::select! {
        never = port.accept(Ok(engine.clone())) => match never {},
        reason = engine.node().stopped() => Some(reason),
        () = stop => None,
    };
    serving.send_replace(None);
    drop(port.listener);
    if ousted.is_some() {
        tokio::time::sleep(LAST_ANSWERS).await;
    }
    if tokio::time::timeout(DRAIN_TIMEOUT, engine.end_sessions()).await.is_err() {
        tracing::warn!("dropping connections that still commit, or whose clients do not read");
    }
    drop(port.threads);
    let sealed = engine.shutdown().await;
    if ousted.is_none() {
        sealed.map_err(|error| format!("cannot stop cleanly: {error}"))?;
    }
    ended(ousted)
}

fn ended(ousted: Option<fulmar_types::Error>) -> Result<Ending, Failure> {
    match ousted {
        Some(reason) if reason == site_promoted() => Ok(Ending::Rejoin),
        Some(reason) => Err(in_full(&reason).into()),
        None => {
            tracing::info!("stopped");
            Ok(Ending::Stop)
        }
    }
}

/// The rest of [`run`] for a node whose only role is `data`.
async fn serve_data(
    config: &Config,
    options: Options,
    port: &SqlPort,
    serving: &watch::Sender<Option<Served>>,
    stop: impl Future<Output = ()>,
) -> Result<Ending, Failure> {
    let (mut stop, mut refusing) = (pin!(stop), pin!(port.accept(Err(wire::serves_data_only))));
    tracing::info!("starting as a data server, which takes no SQL clients");
    let node = tokio::select! {
        opened = DataNode::open(&config.data, options) => opened.map_err(|error| cannot_open(config, &error))?,
        never = &mut refusing => match never {},
        () = &mut stop => {
            return ended(None);
        }
    };
    serving.send_replace(Some(Served::Data(node.clone())));
    tracing::info!("{READY_LINE}{}", port.listener.local_addr()?);
    let ousted = tokio::select! {
        never = refusing => match never {},
        reason = node.stopped() => Some(reason),
        () = stop => None,
    };
    serving.send_replace(None);
    node.shutdown().await;
    ended(ousted)
}

fn cannot_open(config: &Config, error: &fulmar_types::Error) -> String {
    format!("cannot open {}: {}", config.data.display(), in_full(error))
}

/// Gives an engine that is fit to be shown to clients.
async fn open(config: &Config, options: Options) -> Result<Arc<Engine>, Failure> {
    let engine = Engine::open(&config.data, options).await.map_err(|error| cannot_open(config, &error))?;
    if let Err(failure) = prepare(config, &engine).await {
        if let Err(error) = engine.shutdown().await {
            tracing::warn!("cannot stop cleanly: {error}");
        }
        return Err(failure);
    }
    Ok(engine)
}

async fn prepare(config: &Config, engine: &Arc<Engine>) -> Result<(), Failure> {
    match (&config.first_password, engine.has_password()) {
        (None, false) => config.require_loopback()?,
        (None, true) => {}
        (Some(_), false) if engine.node().is_standby() => {
            return Err("FULMAR_PASSWORD cannot set a password in a second site: set it in the first".into());
        }
        (Some(password), false) => {
            let set = engine.set_first_password(fulmar_types::password::verifier_of(password)).await;
            set.map_err(|error| format!("cannot set the password: {error}"))?;
        }
        (Some(_), true) => tracing::info!("the superuser has a password, which FULMAR_PASSWORD does not replace"),
    }
    if config.demo {
        let filled = tokio::spawn(demo::fill(engine.clone())).await?;
        filled.map_err(|error| format!("cannot fill the demo tables: {error}"))?;
    }
    Ok(())
}

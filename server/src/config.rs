//! A server's configuration. A flag beats its variable, which beats the file, which beats the default.

use std::fmt::Display;
use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZero;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::builder::BoolishValueParser;
use fulmar_raft::{Tls, cores};
use fulmar_state::{DEFAULT_SET, Roles, Site, check_set_name};
use fulmar_tables::{Options, StoreLocation};
use serde::Deserialize;

use crate::{Failure, in_full};

pub const DEFAULT_LISTEN: &str = "127.0.0.1:5433";
pub const CLUSTER_KEY: &str = "FULMAR_CLUSTER_KEY";
const DEFAULT_CACHE_DISK_BYTES: u64 = 4 << 30;
const HTTP_PORT_OFFSET: u16 = 1000;
/// Whoever sees a handshake without TLS can test guesses of the key against it.
const ADVISED_KEY_BYTES: usize = 16;

/// What one source says: the command line with the environment, or the file.
#[derive(clap::Args, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[command(after_help = "Secrets are variables only:
  FULMAR_PASSWORD     the superuser's first password; a server without one listens on loopback only
  FULMAR_CLUSTER_KEY  what the nodes of a cluster prove themselves with")]
pub struct ServeArgs {
    /// The data folder, created if missing [default: ./fulmar-data]
    #[arg(long, env = "FULMAR_DATA", value_name = "DIR")]
    data: Option<PathBuf>,

    /// Where to accept SQL clients; port 0 picks a free one [default: 127.0.0.1:5433]
    #[arg(long, env = "FULMAR_LISTEN", value_name = "HOST:PORT")]
    listen: Option<String>,

    /// Where to answer HTTP [default: the SQL port + 1000]
    #[arg(long, env = "FULMAR_HTTP", value_name = "HOST:PORT|off")]
    http: Option<String>,

    /// Fill a few sample tables and print queries to try
    #[arg(long, env = "FULMAR_DEMO", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    demo: Option<bool>,

    /// Where tables' files are kept: a folder, or s3://BUCKET/PREFIX [default: in the data folder]
    #[arg(long, env = "FULMAR_STORE", value_name = "URL")]
    store: Option<String>,

    /// The memory for the cache and for queries, such as 512MB or 4GB [default: three quarters of the machine's]
    #[arg(long, env = "FULMAR_MEMORY", value_name = "SIZE")]
    memory: Option<String>,

    /// How many heavy queries run at once, while others wait [default: one for each core, and at least 4]
    #[arg(long, env = "FULMAR_HEAVY_QUERIES", value_name = "COUNT")]
    #[serde(alias = "heavy-queries")]
    heavy_queries: Option<NonZero<u16>>,

    /// The most rows in a file that this node writes. Smaller files spread a small table over more servers [default: 393216]
    #[arg(long, env = "FULMAR_FILE_ROWS", value_name = "COUNT")]
    #[serde(alias = "file-rows")]
    file_rows: Option<u32>,

    /// How many threads serve connections and run their lookups [default: one fewer than the cores]
    #[arg(long, env = "FULMAR_CONNECTION_THREADS", value_name = "COUNT")]
    #[serde(alias = "connection-threads")]
    connection_threads: Option<NonZero<u16>>,

    /// The space in the data folder for a cache of --store; 0 for none [default: 4GB]
    #[arg(long, env = "FULMAR_CACHE_DISK", value_name = "SIZE")]
    #[serde(alias = "cache-disk")]
    cache_disk: Option<String>,

    /// A PEM certificate chain, for TLS with SQL clients and between nodes
    #[arg(long, env = "FULMAR_TLS_CERT", value_name = "FILE")]
    #[serde(alias = "tls-cert")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, env = "FULMAR_TLS_KEY", value_name = "FILE")]
    #[serde(alias = "tls-key")]
    tls_key: Option<PathBuf>,

    /// Refuse SQL clients that do not use TLS
    #[arg(long, env = "FULMAR_REQUIRE_TLS", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[serde(alias = "require-tls")]
    require_tls: Option<bool>,

    /// Where to accept other nodes. Without --join, this founds a cluster
    #[arg(long, env = "FULMAR_CLUSTER_LISTEN", value_name = "HOST:PORT")]
    #[serde(alias = "cluster-listen")]
    cluster_listen: Option<String>,

    /// Where other nodes reach this one [default: --cluster-listen]
    #[arg(long, env = "FULMAR_ADVERTISE", value_name = "HOST:PORT")]
    advertise: Option<String>,

    /// The cluster address of any member, through which a new node joins
    #[arg(long, env = "FULMAR_JOIN", value_name = "HOST:PORT")]
    join: Option<String>,

    /// What a new node does: root serves SQL, meta votes, data scans and compacts [default: root,meta,data]
    #[arg(long, env = "FULMAR_ROLES", value_name = "LIST")]
    roles: Option<String>,

    /// The set of data servers that this one is in; `ingest` is for compaction and loads [default: default]
    #[arg(long, env = "FULMAR_SERVER_SET", value_name = "NAME")]
    #[serde(alias = "server-set")]
    server_set: Option<String>,

    /// The node's site. A new name, with a --store of its own and --join, begins a second site [default: the first]
    #[arg(long, env = "FULMAR_SITE", value_name = "NAME")]
    site: Option<String>,

    /// A TOML file with a key for any of the other flags
    #[arg(long, env = "FULMAR_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,
}

impl ServeArgs {
    fn over(self, file: Self) -> Self {
        Self {
            data: self.data.or(file.data),
            listen: self.listen.or(file.listen),
            http: self.http.or(file.http),
            demo: self.demo.or(file.demo),
            store: self.store.or(file.store),
            memory: self.memory.or(file.memory),
            heavy_queries: self.heavy_queries.or(file.heavy_queries),
            file_rows: self.file_rows.or(file.file_rows),
            connection_threads: self.connection_threads.or(file.connection_threads),
            cache_disk: self.cache_disk.or(file.cache_disk),
            tls_cert: self.tls_cert.or(file.tls_cert),
            tls_key: self.tls_key.or(file.tls_key),
            require_tls: self.require_tls.or(file.require_tls),
            cluster_listen: self.cluster_listen.or(file.cluster_listen),
            advertise: self.advertise.or(file.advertise),
            join: self.join.or(file.join),
            roles: self.roles.or(file.roles),
            server_set: self.server_set.or(file.server_set),
            site: self.site.or(file.site),
            config: self.config,
        }
    }
}

pub struct Config {
    pub data: PathBuf,
    pub listen: SocketAddr,
    pub http: Option<SocketAddr>,
    pub demo: bool,
    pub connection_threads: usize,
    /// All but `peering`, which needs the cluster's port to be bound.
    pub storage: Options,
    pub tls: Option<Tls>,
    pub require_tls: bool,
    pub cluster: Option<ClusterConfig>,
    pub first_password: Option<Vec<u8>>,
}

pub struct ClusterConfig {
    pub listen: SocketAddr,
    /// None if it is whatever port is picked.
    pub advertise: Option<String>,
    pub join: Option<String>,
    pub roles: Roles,
    pub set: String,
    pub site: Site,
    pub key: Vec<u8>,
}

impl Config {
    pub fn resolve(args: ServeArgs) -> Result<Self, Failure> {
        let file = args.config.as_deref().map(read_file).transpose()?.unwrap_or_default();
        let args = args.over(file);
        let listen = resolve_address("--listen", args.listen.as_deref().unwrap_or(DEFAULT_LISTEN))?;
        let http = match args.http.as_deref() {
            Some("off") => None,
            Some(address) => Some(resolve_address("--http", address)?),
            None => Some(port_above(listen, HTTP_PORT_OFFSET, "HTTP")?),
        };
        let tls = match (&args.tls_cert, &args.tls_key) {
            (Some(certificate), Some(key)) => Some(Tls::load(certificate, key)?),
            (None, None) if args.require_tls == Some(true) => return Err("--require-tls needs --tls-cert".into()),
            (None, None) => None,
            _ => return Err("--tls-cert and --tls-key go together".into()),
        };
        let config = Self {
            cluster: ClusterConfig::resolve(&args)?,
            storage: storage_options(&args)?,
            data: args.data.unwrap_or_else(|| "./fulmar-data".into()),
            demo: args.demo.unwrap_or(false),
            connection_threads: args.connection_threads.map_or((cores() - 1).max(1), |count| count.get().into()),
            require_tls: args.require_tls.unwrap_or(false),
            first_password: secret("FULMAR_PASSWORD"),
            listen,
            http,
            tls,
        };
        // An existing folder, or the cluster being joined, may have a password already.
        let is_new = fs::read_dir(&config.data).map_or(true, |mut entries| entries.next().is_none());
        if config.first_password.is_none() && is_new && args.join.is_none() {
            config.require_loopback()?;
        }
        Ok(config)
    }

    /// What a server with no password must pass, since it trusts every client.
    pub fn require_loopback(&self) -> Result<(), Failure> {
        match [self.listen].into_iter().chain(self.http).find(|address| !address.ip().to_canonical().is_loopback()) {
            None => Ok(()),
            Some(address) => Err(format!(
                "refusing to listen on {address}: a server with no password serves loopback only; set FULMAR_PASSWORD"
            )
            .into()),
        }
    }
}

impl ClusterConfig {
    fn resolve(args: &ServeArgs) -> Result<Option<Self>, Failure> {
        let roles = args.roles.as_deref().map(str::parse::<Roles>).transpose().map_err(about("--roles"))?;
        let roles = roles.unwrap_or(Roles::ALL);
        let set = args.server_set.as_deref().unwrap_or(DEFAULT_SET).to_owned();
        check_set_name(&set).map_err(|error| format!("--server-set: {}", in_full(&error)))?;
        let site = args
            .site
            .as_deref()
            .map(str::parse::<Site>)
            .transpose()
            .map_err(|error| format!("--site: {}", in_full(&error)))?;
        let Some(written) = &args.cluster_listen else {
            let flags = ["--advertise", "--join", "--roles", "--server-set", "--site"];
            let given = [
                args.advertise.is_some(),
                args.join.is_some(),
                roles != Roles::ALL,
                set != DEFAULT_SET,
                site.is_some(),
            ];
            return match flags.iter().zip(given).find(|(_, is_given)| *is_given) {
                Some((flag, _)) => Err(format!("{flag} needs --cluster-listen").into()),
                None => Ok(None),
            };
        };
        let listen = resolve_address("--cluster-listen", written)?;
        let advertise = args.advertise.as_deref().map(|address| dialable("--advertise", address)).transpose()?;
        let join = args.join.as_deref().map(|address| dialable("--join", address)).transpose()?;
        if advertise.is_none() && listen.ip().is_unspecified() {
            return Err(format!("--cluster-listen {written} needs --advertise, an address for other nodes").into());
        }
        if join.is_some() && args.store.is_none() {
            return Err("--join needs --store, the store that the cluster's nodes share".into());
        }
        if args.demo == Some(true) && !roles.root {
            return Err("--demo needs the role root".into());
        }
        if set != DEFAULT_SET && !roles.data {
            return Err("--server-set needs the role data".into());
        }
        let key = secret(CLUSTER_KEY)
            .ok_or_else(|| format!("--cluster-listen needs {CLUSTER_KEY}, a secret that the cluster's nodes share"))?;
        if key.len() < ADVISED_KEY_BYTES {
            tracing::warn!("{CLUSTER_KEY} is short enough to be guessed; `openssl rand -hex 32` makes a good one");
        }
        let advertise = advertise.or_else(|| (listen.port() != 0).then(|| written.clone()));
        Ok(Some(Self { listen, advertise, join, roles, set, site: site.unwrap_or_default(), key }))
    }
}

const MIN_FILE_ROWS: usize = 1024;

fn storage_options(args: &ServeArgs) -> Result<Options, Failure> {
    let mut options =
        Options { heavy_queries: args.heavy_queries.map(|count| count.get().into()), ..Options::default() };
    if let Some(rows) = args.file_rows {
        let allowed = MIN_FILE_ROWS..=options.file_rows;
        options.file_rows = Some(rows as usize)
            .filter(|rows| allowed.contains(rows))
            .ok_or_else(|| format!("--file-rows: {rows} is not between {} and {}", allowed.start(), allowed.end()))?;
    }
    if let Some(size) = &args.memory {
        let bytes = parse_size(size).map_err(about("--memory"))?;
        options = options.with_memory(bytes).map_err(|error| in_full(&error))?;
    }
    if let Some(url) = &args.store {
        options.store = StoreLocation::parse(url).map_err(|error| format!("--store: {}", in_full(&error)))?;
        options.cache_disk_bytes = DEFAULT_CACHE_DISK_BYTES;
    }
    if let Some(size) = &args.cache_disk {
        let bytes = parse_size(size).map_err(about("--cache-disk"))?;
        if args.store.is_some() {
            options.cache_disk_bytes = bytes;
        } else if bytes > 0 {
            tracing::warn!("--cache-disk has no use without --store: the files are in the data folder already");
        }
    }
    Ok(options)
}

fn about<E: Display>(flag: &str) -> impl Fn(E) -> String {
    move |error| format!("{flag}: {error}")
}

pub fn secret(variable: &str) -> Option<Vec<u8>> {
    env::var_os(variable).map(OsStringExt::into_vec).filter(|secret| !secret.is_empty())
}

pub fn read_file<T: for<'a> Deserialize<'a>>(path: &Path) -> Result<T, Failure> {
    let text = fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    toml::from_str(&text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        format!("{}, line {line}: {}", path.display(), error.message()).into()
    })
}

/// Units are powers of 1,024, as in PostgreSQL.
fn parse_size(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = match unit.trim().to_ascii_uppercase().as_str() {
        "" | "B" => Some(0),
        "KB" | "KIB" => Some(1),
        "MB" | "MIB" => Some(2),
        "GB" | "GIB" => Some(3),
        "TB" | "TIB" => Some(4),
        _ => None,
    };
    let bytes = number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * 1024_f64.powi(power));
    let bytes = bytes.filter(|bytes| (0.0..i64::MAX as f64).contains(bytes));
    bytes.map(|bytes| bytes as u64).ok_or_else(|| format!("\"{text}\" is not a size such as 512MB or 4GB"))
}

pub fn resolve_address(flag: &str, address: &str) -> Result<SocketAddr, Failure> {
    let candidates = address.to_socket_addrs().map_err(|error| unusable(flag, address, error))?;
    candidates.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| unusable(flag, address, "the host has no address"))
}

/// Checks the form alone: the name is resolved at each connection, and may not exist yet.
fn dialable(flag: &str, address: &str) -> Result<String, Failure> {
    let is_wildcard = address.parse::<SocketAddr>().is_ok_and(|address| address.ip().is_unspecified());
    match address.rsplit_once(':').map(|(host, port)| (host, port.parse::<u16>())) {
        Some((host, Ok(1..))) if host.is_empty() || host.contains('/') || is_wildcard => {
            Err(unusable(flag, address, "it names no host"))
        }
        Some((_, Ok(1..))) => Ok(address.to_owned()),
        _ => Err(unusable(flag, address, "it names no port")),
    }
}

fn unusable(flag: &str, address: &str, reason: impl Display) -> Failure {
    format!("{flag}: \"{address}\" is not a usable HOST:PORT: {reason}").into()
}

/// Port 0, which picks a free one, stays 0.
pub fn port_above(base: SocketAddr, offset: u16, purpose: &str) -> Result<SocketAddr, Failure> {
    let port = match base.port() {
        0 => 0,
        port => {
            port.checked_add(offset).ok_or_else(|| format!("there is no port {offset} above {port} for {purpose}"))?
        }
    };
    Ok(SocketAddr::new(base.ip(), port))
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn sizes() {
        let sizes = ["0", "4096", "64kB", "512MB", "4 GiB", "1.5gb", "2TB"].map(|text| parse_size(text).unwrap());
        assert_eq!(sizes, [0, 4096, 64 << 10, 512 << 20, 4 << 30, 3 << 29, 2 << 40]);
        for text in ["", "MB", "-1MB", "4G", "1e3", "inf", "4GB4", "99999999TB", "4 é"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}

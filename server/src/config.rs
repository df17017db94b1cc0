//! A server's configuration. A flag beats its variable, which beats the file, which beats the default.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::builder::BoolishValueParser;
use serde::Deserialize;

use crate::Failure;

const HTTP_PORT_OFFSET: u16 = 1000;

/// What one source says: the command line with the environment, or the file.
#[derive(clap::Args, Default, Deserialize)]
#[serde(deny_unknown_fields)]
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

    /// A TOML file with a key for any of the other flags
    #[arg(long, env = "FULMAR_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,
}

#[derive(Debug)]
pub struct Config {
    pub data: PathBuf,
    pub listen: SocketAddr,
    pub http: Option<SocketAddr>,
    pub demo: bool,
}

impl Config {
    pub fn resolve(args: ServeArgs) -> Result<Self, Failure> {
        if env::var_os("FULMAR_PASSWORD").is_some_and(|password| !password.is_empty()) {
            return Err("FULMAR_PASSWORD is set, but this version cannot check passwords; unset it".into());
        }
        let file = args.config.as_deref().map(read_file).transpose()?.unwrap_or_default();
        let listen = loopback(args.listen.or(file.listen).as_deref().unwrap_or("127.0.0.1:5433"))?;
        let http = match args.http.or(file.http).as_deref() {
            Some("off") => None,
            Some(address) => Some(loopback(address)?),
            None => Some(default_http(listen)?),
        };
        let data = args.data.or(file.data).unwrap_or_else(|| "./fulmar-data".into());
        Ok(Self { data, listen, http, demo: args.demo.or(file.demo).unwrap_or(false) })
    }
}

fn read_file(path: &Path) -> Result<ServeArgs, Failure> {
    let text = fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    toml::from_str(&text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        format!("{}, line {line}: {}", path.display(), error.message()).into()
    })
}

/// Resolves an address, and refuses one that another machine could reach: every client is trusted.
fn loopback(address: &str) -> Result<SocketAddr, Failure> {
    let invalid = |reason: &dyn std::fmt::Display| format!("\"{address}\" is not a usable HOST:PORT: {reason}");
    let candidates = address.to_socket_addrs().map_err(|error| invalid(&error))?;
    let resolved = candidates.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| invalid(&"the host has no address"))?;
    if !resolved.ip().to_canonical().is_loopback() {
        return Err(format!("refusing to listen on {address}: a server with no password serves loopback only").into());
    }
    Ok(resolved)
}

fn default_http(sql: SocketAddr) -> Result<SocketAddr, Failure> {
    let port = match sql.port() {
        0 => 0,
        port => port
            .checked_add(HTTP_PORT_OFFSET)
            .ok_or_else(|| format!("there is no port {HTTP_PORT_OFFSET} above {port} for HTTP; pass --http"))?,
    };
    Ok(SocketAddr::new(sql.ip(), port))
}

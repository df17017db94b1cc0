//! `fulmar compare-sites`: holds two sites' `fulmar.checksums` at one version against each other.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use futures::future::try_join;
use tokio_postgres::{Client, Config, NoTls};

use super::check::counted;
use crate::Failure;
use crate::config::secret;

const CHECKSUMS: &str = "SELECT table_oid, concat_ws('.', database_name, schema_name, table_name), definition, rows, \
                         checksum, fault FROM fulmar.checksums";

struct Site {
    client: Client,
    name: String,
    cluster: String,
    version: i64,
}

/// By table. The definitions of all else come under None.
type Sums = BTreeMap<Option<u32>, Sum>;

struct Sum {
    name: String,
    definition: Option<String>,
    rows: Option<i64>,
    checksum: Option<String>,
    fault: Option<String>,
}

pub fn run(url: &str, other: &str, as_of: Option<i64>) -> Result<(), Failure> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(compare(url, other, as_of))
}

async fn compare(url: &str, other: &str, as_of: Option<i64>) -> Result<(), Failure> {
    let (one, other) = try_join(Site::connect("--url", url), Site::connect("--other", other)).await?;
    if (&one.cluster, &one.name) == (&other.cluster, &other.name) {
        return Err(format!("--url and --other are both of site \"{}\"", one.name).into());
    }
    let version = as_of.unwrap_or(one.version.min(other.version));
    let (ours, theirs) = try_join(one.sums(version), other.sums(version)).await?;

    let (mut out, mut differences) = (io::stdout().lock(), 0);
    for key in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
        let pair = [(&one, ours.get(key)), (&other, theirs.get(key))];
        let subject = match pair.iter().find_map(|(_, sum)| *sum).filter(|_| key.is_some()) {
            Some(table) => format!("table {}", table.name),
            None => "the definitions of all but tables".into(),
        };
        if key.is_none() && pair.iter().any(|(_, sum)| sum.is_some_and(|sum| sum.definition.is_none())) {
            writeln!(out, "note: {subject} have no past, and were not compared: one has changed since {version}")?;
        } else if let Some(difference) = difference(pair) {
            writeln!(out, "{subject}: {difference}")?;
            differences += 1;
        }
    }
    let sites = format!("sites \"{}\" and \"{}\"", one.name, other.name);
    if differences > 0 {
        return Err(format!("{sites} differ at version {version}: {}", counted(differences, "fault")).into());
    }
    let rows = counted(ours.values().filter_map(|sum| sum.rows).sum::<i64>() as usize, "row");
    Ok(writeln!(out, "{sites} are equal at version {version}: {}, {rows}", counted(ours.len() - 1, "table"))?)
}

fn difference(pair: [(&Site, Option<&Sum>); 2]) -> Option<String> {
    let faults = pair.iter().filter_map(|(site, sum)| Some((&site.name, (*sum)?.fault.as_ref()?)));
    let faults: Vec<_> = faults.map(|(site, fault)| format!("in site \"{site}\", {fault}")).collect();
    match pair {
        _ if !faults.is_empty() => Some(faults.join("; ")),
        [(site, None), _] | [_, (site, None)] => Some(format!("site \"{}\" lacks it", site.name)),
        [(_, Some(ours)), (_, Some(theirs))] if ours.definition != theirs.definition => {
            Some("defined differently".into())
        }
        [(one, Some(ours)), (other, Some(theirs))] => ((ours.rows, &ours.checksum) != (theirs.rows, &theirs.checksum))
            .then(|| format!("the rows differ: {}, and {}", ours.describe(one), theirs.describe(other))),
    }
}

impl Sum {
    fn describe(&self, site: &Site) -> String {
        let (rows, checksum) = (self.rows.unwrap_or(0), self.checksum.as_deref().unwrap_or_default());
        format!("{rows} with checksum {checksum} in site \"{}\"", site.name)
    }
}

impl Site {
    async fn connect(flag: &str, url: &str) -> Result<Self, Failure> {
        let connected = async {
            let mut config: Config = url.parse()?;
            if let Some(password) = secret("PGPASSWORD").filter(|_| config.get_password().is_none()) {
                config.password(password);
            }
            let (client, connection) = config.connect(NoTls).await?;
            tokio::spawn(connection);
            let sql = "SELECT site, cluster_id, fulmar_version() FROM fulmar.sites, fulmar.cluster WHERE is_local";
            let row = client.query_one(sql, &[]).await?;
            Ok::<_, tokio_postgres::Error>(Self {
                client,
                name: row.try_get(0)?,
                cluster: row.try_get(1)?,
                version: row.try_get(2)?,
            })
        };
        connected.await.map_err(|error| format!("{flag}: {}", explained(&error)).into())
    }

    async fn sums(&self, version: i64) -> Result<Sums, Failure> {
        let read = async {
            self.client.batch_execute(&format!("SET fulmar.as_of = '{version}'")).await?;
            let mut sums = Sums::new();
            for row in self.client.query(CHECKSUMS, &[]).await? {
                let (name, definition, rows) = (row.try_get(1)?, row.try_get(2)?, row.try_get(3)?);
                let sum = Sum { name, definition, rows, checksum: row.try_get(4)?, fault: row.try_get(5)? };
                sums.insert(row.try_get(0)?, sum);
            }
            Ok::<_, tokio_postgres::Error>(sums)
        };
        let sums = read.await.map_err(|error| format!("site \"{}\": {}", self.name, explained(&error)))?;
        if !sums.contains_key(&None) {
            return Err(format!("site \"{}\": only a superuser can read fulmar.checksums", self.name).into());
        }
        Ok(sums)
    }
}

fn explained(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

//! Verifies a stopped server's data folder, and changes nothing in it.
//!
//! | module | holds a fault against |
//! | --- | --- |
//! | `file` | one file's checksums, and all that the catalog says of it: size, order, tablets, keys, ids |
//! | `zones` | the zone maps of a file, its tablets and its blocks |
//! | `indexes` | a file's inverted indexes, and the catalog's bitmaps of them |
//! | `rows` | what must hold across a table's files and fresh rows: row ids and unique keys |

mod file;
mod indexes;
mod rows;
#[cfg(test)]
mod tests;
mod zones;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fulmar_raft::{Disk, RealDisk, StoppedLog, blocking};
use fulmar_state::{Catalog, ClusterId, DataFile, FileId, LeaseId, TableState};
use fulmar_types::{Error, Result, SqlState};

use self::file::Role;
use crate::database::LOG_FOLDER;
use crate::files::{Files, Store, StoreLocation, StoredFile};
use crate::lease::newer_than_log;

/// Only headers and key filters pass through the cache.
const CACHE_BYTES: usize = 64 << 20;

#[derive(Debug, Default)]
pub struct CheckReport {
    /// Each names its file. The folder is sound if there is none.
    pub faults: Vec<Error>,
    /// The latest version, unless the log is damaged.
    pub version: Option<u64>,
    pub tables: usize,
    pub files: usize,
    pub bytes: u64,
    /// Files that a crash left before any entry named them, or after none did. The next start deletes them.
    pub orphans: Vec<PathBuf>,
    /// Whether the folder is one of a cluster's. Its log is then behind the store if other nodes ran on after it stopped.
    pub has_peers: bool,
}

/// Fails, and does not report, if the folder is in use or is not a database, or the store is not its own.
pub async fn check(dir: &Path, store: &StoreLocation) -> Result<CheckReport> {
    check_on(dir, Arc::new(RealDisk), store).await
}

pub(crate) async fn check_on(dir: &Path, disk: Arc<dyn Disk>, store: &StoreLocation) -> Result<CheckReport> {
    let (log_folder, store) = (dir.join(LOG_FOLDER), Store::open(disk.clone(), dir, store, 0));
    let log = blocking({
        let folder = log_folder.clone();
        move || StoppedLog::read(&folder, disk)
    });
    let log = log.await?;
    let stored = match store.list().await {
        Err(error) if error.state() == SqlState::UndefinedFile => BTreeSet::new(),
        listed => listed?,
    };
    let faults = match log.as_ref().map(|log| &log.catalog) {
        Some(Ok(catalog)) => {
            let cluster = log.as_ref().and_then(|log| log.cluster);
            let fault = check_marker(&store, &stored, catalog, cluster).await?;
            let mut report = check_catalog(catalog, store, &stored, &log_folder).await;
            report.faults.extend(fault);
            return Ok(report);
        }
        Some(Err(faults)) => faults.clone(),
        None if stored.is_empty() => {
            let message = format!("directory \"{}\" is not a Fulmar data folder", dir.display());
            return Err(Error::new(SqlState::UndefinedFile, message));
        }
        None => vec![Error::new(SqlState::DataCorrupted, format!("log \"{}\" is missing", log_folder.display()))],
    };
    // With no catalog to hold them against, files still have their checksums.
    let mut report = CheckReport { faults, files: stored.len(), ..CheckReport::default() };
    for id in stored {
        match verify_alone(&store, id).await {
            Ok(bytes) => report.bytes += bytes,
            Err(fault) => report.faults.push(fault),
        }
    }
    Ok(report)
}

/// The error is for a store that is not the folder's, whose every file would be a fault.
async fn check_marker(
    store: &Store,
    stored: &BTreeSet<FileId>,
    catalog: &Catalog,
    cluster: Option<ClusterId>,
) -> Result<Option<Error>> {
    let owner = match store.owner().await {
        Err(fault) if fault.state() == SqlState::DataCorrupted => return Ok(Some(fault)),
        owner => owner?,
    };
    let refusal = cluster.and_then(|cluster| store.require_owner(owner, cluster).err());
    match (refusal, owner) {
        // A first start may have ended before it claimed the store.
        (_, None) if !catalog.has_granted(LeaseId(1)) => Ok(None),
        (Some(fault), None) if !stored.is_empty() => Ok(Some(fault)),
        (refusal, _) => refusal.map_or(Ok(None), Err),
    }
}

async fn verify_alone(store: &Store, id: FileId) -> Result<u64> {
    let report = fulmar_artus::inspect(store.get_whole(id).await?);
    let message = |error: Error| format!("file \"{}\" is damaged: {}", store.path(id).display(), error.message());
    report.map(|report| report.bytes as u64).map_err(|error| Error::new(error.state(), message(error)))
}

async fn check_catalog(catalog: &Catalog, store: Store, stored: &BTreeSet<FileId>, log_folder: &Path) -> CheckReport {
    let named: BTreeMap<_, _> = catalog.named_files().map(|file| (file.id, file.bytes)).collect();
    let mut report = CheckReport {
        version: Some(catalog.version()),
        tables: catalog.tables().count(),
        files: named.len(),
        bytes: named.values().sum(),
        has_peers: catalog.cluster().members().len() > 1,
        ..CheckReport::default()
    };
    for &id in stored.iter().filter(|id| !named.contains_key(id)) {
        match report.has_peers || catalog.has_granted(id.lease) {
            true => report.orphans.push(store.path(id)),
            false => report.faults.push(newer_than_log(&store.path(id))),
        }
    }

    let files = Files::new(
        store,
        LeaseId::default(),
        crate::files::Cache::new(CACHE_BYTES),
        catalog,
        &crate::Options::default(),
    );
    let mut checker = Checker { files, log_folder, faults: report.faults, unreadable: BTreeSet::new() };
    let latest = catalog.states().map(|state| (state, true));
    let states: Vec<_> = latest.chain(catalog.eras().map(|(_, era)| (&*era.state, false))).collect();
    // A file may serve several definitions, each with its own description of it. An archive may be a table's file too.
    let mut seen = BTreeSet::new();
    for role in [Role::Data, Role::Archive] {
        for (state, _) in &states {
            let archives = state.archives().map(|file| (Role::Archive, file));
            let data = state.files.iter().chain(state.retired_files()).map(|file| (Role::Data, file));
            for (_, meta) in data.chain(archives).filter(|(its, _)| *its == role) {
                if !checker.unreadable.contains(&meta.id) && seen.insert((meta.id, state.table.epoch)) {
                    checker.check_file(state, meta, role).await;
                }
            }
        }
    }
    // A snapshot of a table that has not changed since is the same state again.
    let mut seen = BTreeSet::new();
    for (state, is_latest) in states {
        let is_readable = state.files.iter().all(|file| !checker.unreadable.contains(&file.id));
        let identity = (state.table.id, state.changed_at, state.files.iter().map(|file| file.id).collect::<Vec<_>>());
        if is_readable
            && seen.insert(identity)
            && let Err(fault) = checker.check_rows(state, is_latest).await
        {
            checker.faults.push(fault);
        }
    }
    let mut told = BTreeSet::new();
    checker.faults.retain(|fault| told.insert(fault.message().to_owned()));
    CheckReport { faults: checker.faults, ..report }
}

struct Checker<'a> {
    files: Files,
    log_folder: &'a Path,
    faults: Vec<Error>,
    /// Already reported. Nothing is concluded from the rows that these lack.
    unreadable: BTreeSet<FileId>,
}

impl Checker<'_> {
    fn open(&self, state: &TableState, meta: &Arc<DataFile>) -> StoredFile {
        self.files.reopen(&state.table, meta.clone())
    }

    async fn check_file(&mut self, state: &TableState, meta: &Arc<DataFile>, role: Role) {
        match file::check(&self.open(state, meta), state, role).await {
            Ok(faults) => faults.iter().for_each(|fault| self.report(state, Some(meta.id), fault)),
            Err(fault) => {
                self.unreadable.insert(meta.id);
                self.faults.push(fault);
            }
        }
    }

    /// Where a row is: in a file, or else in the log.
    fn place(&self, file: Option<FileId>) -> String {
        match file {
            Some(id) => format!("file \"{}\"", self.files.store.path(id).display()),
            None => format!("log \"{}\"", self.log_folder.display()),
        }
    }

    fn report(&mut self, state: &TableState, file: Option<FileId>, fault: impl Display) {
        let message = format!("{}, table \"{}\": {fault}", self.place(file), state.table.name);
        self.faults.push(Error::new(SqlState::DataCorrupted, message).table(&state.table.name));
    }
}

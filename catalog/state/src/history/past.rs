//! Makes an old version into an ordinary catalog, which is then read as the latest one is.

use std::collections::BTreeMap;
use std::sync::Arc;

use fulmar_types::{Error, Result, SqlState};

use crate::{Catalog, DataFile, Fresh, FreshRow, SchemaId, Table, TableId, TableState};

/// The ways to name a version.
#[derive(Clone, Debug, PartialEq)]
pub enum AsOf {
    Version(u64),
    /// In microseconds from 2000-01-01 UTC.
    Time(i64),
    Snapshot(String),
}

pub struct Past {
    /// Whole once each of `archives` has been given to [`Self::restore`].
    pub catalog: Catalog,
    /// Files with rows that were fresh at this version, and perhaps later ones. They have the shape that their table
    /// has in `catalog`.
    pub archives: Vec<(TableId, Vec<Arc<DataFile>>)>,
    /// Tables that were there, but whose history has passed. `catalog` has them empty, and they must not be read.
    pub expired: Vec<TableId>,
}

impl Past {
    /// Takes all the rows of a table's archives at once, in any order. It drops those of later versions.
    pub fn restore(&mut self, table: TableId, mut rows: Vec<FreshRow>) {
        let version = self.catalog.version;
        let Some(state) = self.catalog.tables.get_mut(&table).map(Arc::make_mut) else { return };
        rows.retain(|row| row.version <= version);
        rows.sort_unstable_by_key(|row| row.id);
        rows.extend(state.fresh.rows().iter().cloned());
        state.fresh = Fresh::with_dead(&state.table, rows, &state.dead);
    }
}

/// For a read of one of [`Past::expired`].
pub fn version_expired(table: &Table, version: u64) -> Error {
    Error::new(SqlState::SnapshotTooOld, format!("version {version} of table \"{}\" has expired", table.name))
        .detail(format!("The table's history is {} seconds.", table.history.as_secs_f64()))
        .hint("Raise the table's history, or keep a version with CREATE SNAPSHOT.")
        .table(&table.name)
}

/// A state of a table that was there at some version.
#[derive(Clone, Copy)]
struct Source<'a> {
    state: &'a TableState,
    /// False if that version can no longer be had from it.
    is_readable: bool,
}

impl Catalog {
    pub fn resolve_version(&self, as_of: &AsOf) -> Result<u64> {
        match as_of {
            AsOf::Version(version) if self.history.times.is_skipped(*version) => {
                Err(Error::new(SqlState::SnapshotTooOld, format!("version {version} is lost"))
                    .detail("If the former site committed it, this one was promoted without it."))
            }
            AsOf::Version(version) if *version <= self.version => Ok(*version),
            AsOf::Version(version) => {
                let error =
                    Error::new(SqlState::InvalidParameterValue, format!("version {version} does not exist yet"));
                Err(error.detail(format!("The latest version is {}.", self.version)))
            }
            AsOf::Time(time) => self.history.times.version_at(*time).ok_or_else(|| {
                Error::new(SqlState::SnapshotTooOld, "no version that old is kept: it has expired, or there was none")
                    .hint("fulmar.versions lists those that are.")
            }),
            AsOf::Snapshot(name) => self
                .snapshot(name)
                .map(|snapshot| snapshot.version)
                .ok_or_else(|| Error::new(SqlState::UndefinedObject, format!("snapshot \"{name}\" does not exist"))),
        }
    }

    /// The catalog at a version that is not after this one, with all its tables or `only` one. Nothing but tables
    /// has a past, so all else stays as it is, grants included.
    pub fn as_of(&self, version: u64, now: i64, only: Option<TableId>) -> Past {
        let mut catalog = self.clone();
        (catalog.version, catalog.files_epoch) = (version, u64::MAX);
        if version < self.defined_at {
            // Both count, since the tables are of then and the grants of now.
            catalog.schema_epoch = (1 << 62) | ((self.schema_epoch % (1 << 24)) << 38) | (version % (1 << 38));
        }
        self.tables.keys().for_each(|&id| catalog.remove_table(id));
        let (mut archives, mut expired) = (Vec::new(), Vec::new());
        let mut sources: Vec<_> = self.sources(version, Some(now), |table| only.is_none_or(|id| id == table.id));
        // An expired table may be known only by a later name, which one that can be read has the better right to.
        sources.sort_by_key(|source| source.is_readable);
        for Source { state, is_readable } in sources {
            let (state, files) = match is_readable {
                true => state.rewound(version),
                false => (TableState::empty(state.table.clone(), version), Vec::new()),
            };
            expired.extend((!is_readable).then_some(state.table.id));
            archives.extend((!files.is_empty()).then_some((state.table.id, files)));
            catalog.put_table(Arc::new(state));
        }
        Past { catalog, archives, expired }
    }

    /// Whether a table that was there at that version can still be read at it.
    pub fn is_retained(&self, table: TableId, version: u64, now: i64) -> bool {
        self.sources(version, Some(now), |other| other.id == table).iter().any(|source| source.is_readable)
    }

    /// The definition then of the table that had this name then, or else of the one that has it now.
    pub fn table_as_of(&self, schema: SchemaId, name: &str, version: u64) -> Option<&Arc<Table>> {
        let present = self.relation_named(schema, name);
        let sources = self.sources(version, None, |_| true);
        let rank = |source: &&Source<'_>| {
            let table = &source.state.table;
            (table.schema == schema && table.name == name, Some(table.id) == present, source.is_readable)
        };
        let best = sources.iter().max_by_key(rank).filter(|source| rank(source).0 || rank(source).1)?;
        Some(&best.state.table)
    }

    /// For each wanted table that was there at the version, its best state to read it from.
    fn sources(&self, version: u64, now: Option<i64>, is_wanted: impl Fn(&Table) -> bool) -> Vec<Source<'_>> {
        let eras = self.eras().map(|(_, era)| (&*era.state, era.until, era.snapshot.is_some()));
        let mut sources = BTreeMap::new();
        for (state, until, is_pinned) in eras.chain(self.states().map(|state| (state, u64::MAX, false))) {
            if !is_wanted(&state.table) || !(state.created_at..until).contains(&version) {
                continue;
            }
            let is_current = until == u64::MAX && version >= state.changed_at;
            let is_in_time = is_pinned || is_current || now.is_none_or(|now| version >= self.horizon(state, now));
            let source = Source { state, is_readable: is_in_time && version >= state.trail.since };
            let best: &mut Source<'_> = sources.entry(state.table.id).or_insert(source);
            if source.is_readable {
                *best = source;
            }
        }
        sources.into_values().collect()
    }
}

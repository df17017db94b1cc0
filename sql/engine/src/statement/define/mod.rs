//! Carries out CREATE, ALTER, DROP and TRUNCATE, and VACUUM.

mod alter;
mod stage;
mod transform;
mod vacate;

use std::pin::pin;
use std::sync::Arc;

use fulmar_binder::{Changes, FUTURE_TEMPORARY_SCHEMA, NewTable, Settings, define, discard};
use fulmar_state::{Catalog, DEFAULT_SET, Securable, Sequence, Table};
use fulmar_types::{Error, Result, SqlState};

pub(crate) use self::stage::{lock_changed, stage};
use crate::plan::Source;
use crate::{Session, Severity};

/// What changes are worked out from.
#[derive(Clone)]
enum Request {
    Statement(Source),
    Discard(Vec<u32>),
}

impl Session {
    pub(super) async fn define(&mut self, source: &Source, tag: &str) -> Result<()> {
        if let Some(command) = source.must_run_alone() {
            self.check_alone(command)?;
        }
        if !self.begin_write(tag).await? {
            return Ok(());
        }
        self.carry_out(Request::Statement(source.clone())).await
    }

    /// Drops temporary objects, and all that depends on them.
    pub(crate) async fn discard(&mut self, oids: Vec<u32>) -> Result<()> {
        self.carry_out(Request::Discard(oids)).await
    }

    async fn carry_out(&mut self, request: Request) -> Result<()> {
        let (catalog, mut changes) = self.lock_for(request).await?;
        if let Some(error) = changes.unsound_body.take().filter(|_| self.settings.values().checks_function_bodies) {
            return Err(error);
        }
        for object in &mut changes.objects {
            self.backend.authority(&catalog).check_stored(object)?;
        }
        if let Some((database, force)) = changes.vacated {
            self.vacate(&catalog, database, force).await?;
        }
        changes.notices.drain(..).for_each(|notice| self.notify(Severity::Notice, notice));
        changes.warnings.drain(..).for_each(|warning| self.notify(Severity::Warning, warning));
        let moved = changes.altered.iter().filter(|change| change.old.server_set() != change.new.server_set());
        for table in changes.created.iter().chain(moved.map(|change| &change.new)) {
            self.warn_of_empty_set(&catalog, table);
        }
        for sequence in &changes.sequences {
            let old = catalog.sequence(sequence.id).map(|old| &**old);
            let position = self.interrupts.guard(pin!(self.sequences.redefine(old, sequence))).await?;
            check_position(sequence, position)?;
        }
        self.temporary.on_commit.extend(changes.on_commit);
        for change in stage(self.storage(), &catalog, changes)? {
            let saved = self.settings.save();
            let altered = self.alter(change).await;
            self.restore_settings(&saved);
            altered?;
        }
        self.engine.counters.sweep(|| self.engine.database.view().shared_catalog());
        Ok(())
    }

    /// Works out the changes and takes their locks. What depends on a table can change during a wait, even though the
    /// table does not, so it goes round until no definition has changed meanwhile. Also gives the catalog that it read.
    async fn lock_for(&mut self, request: Request) -> Result<(Arc<Catalog>, Changes)> {
        loop {
            let storage = self.storage().clone();
            self.interrupts.guard(pin!(storage.reserve_oids())).await?;
            let view = storage.view();
            self.lend_catalog(&view);
            let catalog = view.shared_catalog();
            drop(view);
            let (request, read, storage_of_oids) = (request.clone(), catalog.clone(), storage.clone());
            let (style, viewpoint) = (self.context.style.clone(), self.context.viewpoint.clone());
            let binding = self.engine.workers.compute(move || {
                let settings = Settings { style: &style, viewpoint: &viewpoint, parameters: false, versions: &[] };
                let new_id = &mut || storage_of_oids.new_oid();
                match &request {
                    Request::Statement(source) => define(source, &read, &settings, new_id),
                    Request::Discard(oids) => discard(oids, &read, &settings, new_id),
                }
            });
            let changes = self.interrupts.guard(binding).await?;
            if changes.needs_temporary_schema {
                self.make_temporary_schema()?;
                continue;
            }
            self.interrupts.guard(pin!(lock_changed(&storage, &catalog, &changes))).await?;
            if storage.view().catalog().schema_epoch() == catalog.schema_epoch() {
                return Ok((catalog, changes));
            }
        }
    }

    /// For CREATE TABLE AS. `None` if the name is taken and `if_not_exists` allows that, or nothing is to be written.
    pub(super) async fn create_table(&mut self, new: &NewTable) -> Result<Option<Arc<Table>>> {
        if !self.begin_write("CREATE TABLE AS").await? {
            return Ok(None);
        }
        let (storage, interrupts, ..) = self.storage_and_rest();
        interrupts.guard(pin!(storage.reserve_oids())).await?;
        let schema = match new.table.schema {
            FUTURE_TEMPORARY_SCHEMA => self.make_temporary_schema()?,
            schema => schema,
        };
        let viewpoint = self.context.viewpoint.clone();
        let storage = self.storage();
        let table = match storage.add_table(Table { id: storage.new_oid()?, schema, ..new.table.clone() }) {
            Err(error) if new.if_not_exists && error.state() == SqlState::DuplicateTable => {
                self.notify(Severity::Notice, Error::new(error.state(), format!("{error}, skipping")));
                return Ok(None);
            }
            created => created?,
        };
        let catalog = storage.view().shared_catalog();
        let properties = catalog.first_properties(Securable::Table, viewpoint.user, viewpoint.database, Some(schema));
        storage.change_objects(&catalog, Vec::new(), Vec::new(), vec![(table.id.0, properties)]);
        self.temporary.on_commit.extend(new.on_commit.map(|action| (table.id, action)));
        self.warn_of_empty_set(&catalog, &table);
        Ok(Some(table))
    }

    /// No error, since a dump may be restored before its servers have joined.
    fn warn_of_empty_set(&mut self, catalog: &Catalog, table: &Table) {
        let (cluster, set) = (catalog.cluster(), table.server_set());
        if set != DEFAULT_SET && cluster.servers(cluster.primary_site(), set).next().is_none() {
            let warning = Error::new(SqlState::Warning, format!("no data server is in the set \"{set}\""))
                .detail(format!("Until one is, the roots of a cluster refuse to read table \"{}\".", table.name))
                .hint("Start a server with --server-set, or move one with ALTER NODE.");
            self.notify(Severity::Warning, warning);
        }
    }

    pub(super) async fn vacuum(&self, tables: &[Arc<Table>]) -> Result<()> {
        self.check_alone("VACUUM")?;
        self.engine.node().check_writable("VACUUM")?;
        let (database, ids) = (self.engine.database.clone(), tables.iter().map(|table| table.id).collect::<Vec<_>>());
        self.interrupts.guard(self.engine.workers.spawn(async move { database.vacuum(&ids).await })).await
    }
}

fn check_position(Sequence { min, max, .. }: &Sequence, position: i64) -> Result<()> {
    let problem = match position {
        _ if position < *min => format!("less than MINVALUE ({min})"),
        _ if position > *max => format!("greater than MAXVALUE ({max})"),
        _ => return Ok(()),
    };
    Err(Error::new(SqlState::InvalidParameterValue, format!("RESTART value ({position}) cannot be {problem}")))
}

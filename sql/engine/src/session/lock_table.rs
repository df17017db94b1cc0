//! LOCK TABLE.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;

use fulmar_binder::LockTables;
use fulmar_state::Privilege::{Delete, Insert, Maintain, Select, Truncate, Update};
use fulmar_state::{Catalog, Privileges, Securable, Table, TableLock, Viewpoint};
use fulmar_system::{Names, Relation};
use fulmar_tables::Wait;
use fulmar_types::{Error, Result, SqlState, parse_bool};

use super::Session;
use super::commands::only_in_blocks;

impl Session {
    /// Takes no snapshot, so that REPEATABLE READ can start with it and then see what it waited for.
    pub(super) async fn lock_tables(&mut self, LockTables { tables, mode, nowait }: &LockTables) -> Result<()> {
        if !self.is_in_block() {
            return Err(only_in_blocks("LOCK TABLE"));
        }
        if *mode > TableLock::RowExclusive {
            self.engine.node().check_writable("LOCK TABLE")?;
        }
        self.catch_up().await?;
        let (storage, wait) = (self.storage().clone(), if *nowait { Wait::NoWait } else { Wait::Wait });
        for (schema, name) in tables {
            for table in tables_of(&self.own_catalog(), &self.context.viewpoint, schema.as_deref(), name, *mode)? {
                self.interrupts.guard(pin!(storage.lock_table(&table, *mode, wait))).await?;
            }
        }
        Ok(())
    }
}

/// The table, or all that a view reads.
fn tables_of(
    catalog: &Catalog,
    viewpoint: &Viewpoint,
    schema: Option<&str>,
    name: &str,
    mode: TableLock,
) -> Result<Vec<Arc<Table>>> {
    let names = Names::new(catalog, viewpoint);
    let named = names.relation(schema, name)?;
    match named {
        Relation::Table(table) if table.materialized.is_none() => {}
        Relation::View(_) => {}
        // Nothing takes a lock that would conflict.
        Relation::System(_) if mode == TableLock::AccessShare => {}
        Relation::System(_) => return Err(Error::unsupported("locking a system table in this mode")),
        _ => return Err(Error::new(SqlState::WrongObjectType, format!("cannot lock relation \"{name}\""))),
    }
    let enough = Privileges::of(match mode {
        TableLock::AccessShare => &[Update, Delete, Truncate, Maintain, Insert, Select],
        TableLock::RowShare | TableLock::RowExclusive => &[Update, Delete, Truncate, Maintain, Insert],
        _ => &[Update, Delete, Truncate, Maintain],
    });
    let (mut tables, mut seen, mut open) = (Vec::new(), BTreeSet::new(), vec![(named, viewpoint.user)]);
    while let Some((relation, role)) = open.pop() {
        if (catalog.authority(role, viewpoint.database).privileges(Securable::Table, relation.oid()) & enough)
            .is_empty()
        {
            let kind = if let Relation::View(_) = relation { "view" } else { "table" };
            return Err(Error::new(
                SqlState::InsufficientPrivilege,
                format!("permission denied for {kind} {}", relation.name()),
            ));
        }
        match relation {
            Relation::Table(table) => tables.push(table.clone()),
            Relation::View(view) => {
                let is_invoker = |(option, value): &(String, String)| {
                    option == "security_invoker" && parse_bool(value) == Some(true)
                };
                let reader =
                    if view.options.iter().any(is_invoker) { viewpoint.user } else { catalog.owner(view.id.0) };
                let used =
                    catalog.dependencies(view.id.0).into_iter().filter(|used| seen.insert((used.on.oid, reader)));
                let used = used.filter_map(|used| names.relation_with_oid(used.on.oid));
                open.extend(
                    used.filter(|used| matches!(used, Relation::Table(_) | Relation::View(_)))
                        .map(|used| (used, reader)),
                );
            }
            _ => {}
        }
    }
    Ok(tables)
}

//! DROP and TRUNCATE.

use std::sync::Arc;

use fulmar_state::{FIRST_USER_OID, Privilege, Reference, Sequence, Table, TableId, View};
use fulmar_types::{Error, Result, SqlState};

use super::cascade::{Cascade, Graph, Item};
use super::index::remove_index;
use super::resolve::{Found, kind_of};
use super::{Definer, parameters};
use crate::parse::define::syntax::{NamedObject, ObjectKind};
use crate::parse::syntax::QualifiedName;

/// As many as PostgreSQL tells a client of.
const LISTED_DEPENDENTS: usize = 100;

fn still_needed(what: &str, user: &str) -> Error {
    Error::new(SqlState::DependentObjectsStillExist, format!("cannot drop {what} because {user} requires it"))
        .hint(format!("You can drop {user} instead."))
}

fn remove_part(table: &mut Table, part: Item) {
    match part {
        Item::Column(_, id) => {
            let Some(position) = table.position_of_id(id) else { return };
            let name = table.columns[position].name.clone();
            *table = table.without_column(position);
            parameters::follow_column(table, &name, None);
        }
        Item::Default(_, id) => table.columns.iter_mut().filter(|it| it.id == id).for_each(|it| it.default = None),
        Item::Constraint(_, oid) => {
            table.checks.retain(|check| check.oid != oid);
            table.foreign_keys.retain(|key| key.oid != oid);
        }
        Item::Index(_, oid) => remove_index(table, oid),
        Item::Whole(_) => {}
    }
}

impl<'a> Definer<'a, '_> {
    pub fn drop(&mut self, objects: &[NamedObject], if_exists: bool, cascade: bool) -> Result<()> {
        let mut named = Vec::new();
        for object in objects {
            let found = self.resolve(object).map_err(|error| self.as_error_of_drop(object, error));
            if let Some(found) = self.unless_absent(found, if_exists)? {
                named.push(self.droppable(found)?);
            }
        }
        self.remove(&named, None, cascade)
    }

    fn as_error_of_drop(&self, NamedObject { kind, name, .. }: &NamedObject, error: Error) -> Error {
        let own = name.last().map_or("", |name| &name.value);
        match (error.state(), self.any_relation(name)) {
            (SqlState::UndefinedTable, _) => {
                let state = if *kind == ObjectKind::Index { SqlState::UndefinedObject } else { error.state() };
                Error::new(state, format!("{} \"{own}\" does not exist", kind.noun()))
            }
            (SqlState::WrongObjectType, Ok(other)) if *kind == ObjectKind::Type => {
                still_needed(&format!("type {own}"), &self.describe(other.kind, other.oid))
            }
            (SqlState::WrongObjectType, Ok(other)) => {
                error.hint(format!("Use {} to remove {}.", other.kind.drop_tag(), other.kind.with_article()))
            }
            _ => error,
        }
    }

    fn droppable(&self, Found { kind, oid, .. }: Found) -> Result<Item> {
        let what = || self.describe(kind, oid);
        if oid < FIRST_USER_OID && self.catalog.object(oid).is_none() {
            let message = format!("cannot drop {} because it is required by the database system", what());
            return Err(Error::new(SqlState::DependentObjectsStillExist, message));
        }
        // The owner of a schema may drop whatever is in it.
        let in_own_schema = kind.is_in_schema() && self.binder.require_owner(self.home_of(oid)?.0.0).is_ok();
        if !in_own_schema {
            self.binder.require_owner(oid)?;
        }
        if kind == ObjectKind::Index {
            let table = self.table_with(oid)?;
            return match table.keys.iter().find(|key| key.oid == oid && key.is_constraint) {
                Some(_) => Err(still_needed(&what(), &self.describe_item(Item::Index(table.id.0, oid), true))),
                None => Ok(Item::Index(table.id.0, oid)),
            };
        }
        match self.catalog.sequence(TableId(oid)).and_then(|sequence| self.identity_of(sequence)) {
            Some((table, position)) => {
                let column = Item::Column(table.id.0, table.columns[position].id);
                Err(still_needed(&what(), &self.describe_item(column, true)))
            }
            None => Ok(Item::Whole(oid)),
        }
    }

    /// Drops the items and all that goes with them. `altered` stands for the table that the statement is altering.
    pub fn remove(&mut self, named: &[Item], altered: Option<&mut Table>, cascade: bool) -> Result<()> {
        let found = self.cascade_of(named, altered.as_deref());
        self.report(named, &found.dependents, cascade)?;
        self.carry_out(found.items, altered)
    }

    /// The same with nothing said.
    pub fn discard(&mut self, oids: &[u32]) -> Result<()> {
        let existing = oids.iter().filter(|&&oid| self.catalog.contains(Reference::to(oid)));
        let named: Vec<_> = existing.map(|&oid| Item::Whole(oid)).collect();
        self.carry_out(self.cascade_of(&named, None).items, None)
    }

    fn cascade_of(&self, named: &[Item], altered: Option<&Table>) -> Cascade {
        let tables = self.catalog.tables().map(|table| self.changes.table(table));
        let mut cascade = Graph::new(self.catalog, tables, altered).cascade(named);
        // An earlier action of the statement may have taken some already.
        cascade.items.retain(|item| !self.changes.drops(item.whole()));
        cascade.dependents.retain(|(item, _)| !self.changes.drops(item.whole()));
        cascade
    }

    fn report(&mut self, named: &[Item], dependents: &[(Item, Item)], cascade: bool) -> Result<()> {
        let lines = |line: &dyn Fn(String, Item) -> String| {
            let listed = dependents.iter().take(LISTED_DEPENDENTS);
            let mut lines: Vec<_> = listed.map(|&(item, on)| line(self.describe_item(item, false), on)).collect();
            if dependents.len() > LISTED_DEPENDENTS {
                lines.push(format!("and {} other objects", dependents.len() - LISTED_DEPENDENTS));
            }
            lines.join("\n")
        };
        let cascades = || lines(&|item, _| format!("drop cascades to {item}"));
        let notice = match (dependents, named) {
            ([], _) => return Ok(()),
            ([_], _) if cascade => Error::new(SqlState::SuccessfulCompletion, cascades()),
            _ if cascade => {
                let message = format!("drop cascades to {} other objects", dependents.len());
                Error::new(SqlState::SuccessfulCompletion, message).detail(cascades())
            }
            _ => {
                let message = match *named {
                    [only] => {
                        format!("cannot drop {} because other objects depend on it", self.describe_item(only, true))
                    }
                    _ => "cannot drop desired object(s) because other objects depend on them".into(),
                };
                return Err(Error::new(SqlState::DependentObjectsStillExist, message)
                    .detail(lines(&|item, on| format!("{item} depends on {}", self.describe_item(on, false))))
                    .hint("Use DROP ... CASCADE to drop the dependent objects too."));
            }
        };
        self.changes.notices.push(notice);
        Ok(())
    }

    /// A key is called a constraint if `as_declared`, and else an index.
    fn describe_item(&self, item: Item, as_declared: bool) -> String {
        let whole = self.describe(kind_of(self.catalog, item.whole()), item.whole());
        let table = self.catalog.table(TableId(item.whole()));
        let column = |id| {
            let mut columns = self.catalog.columns(TableId(item.whole())).into_iter().flatten();
            format!("column {} of {whole}", columns.find(|column| column.id == id).map_or("", |column| &column.name))
        };
        let constraint = |oid| {
            let table = table?;
            let keys = table.keys.iter().filter(|key| key.is_constraint && as_declared).map(|key| (key.oid, &key.name));
            let checks = table.checks.iter().map(|check| (check.oid, &check.name));
            let mut all = keys.chain(checks).chain(table.foreign_keys.iter().map(|key| (key.oid, &key.name)));
            all.find(|(other, _)| *other == oid).map(|(_, name)| format!("constraint {name} on {whole}"))
        };
        match item {
            Item::Whole(_) => whole,
            Item::Column(_, id) => column(id),
            Item::Default(_, id) => format!("default value for {}", column(id)),
            Item::Constraint(_, oid) | Item::Index(_, oid) => {
                constraint(oid).unwrap_or_else(|| self.describe(ObjectKind::Index, oid))
            }
        }
    }

    fn carry_out(&mut self, mut items: Vec<Item>, mut altered: Option<&mut Table>) -> Result<()> {
        // An index takes its hidden columns with it, which it can find only while its key is whole.
        items.sort_by_key(|item| !matches!(item, Item::Index(..)));
        for item in items {
            let id = TableId(item.whole());
            match (item, self.catalog.table(id), altered.as_deref_mut().filter(|table| table.id == id)) {
                (Item::Whole(_), Some(table), _) => self.changes.dropped.push(table.clone()),
                (Item::Whole(_), ..) if self.catalog.sequence(id).is_some() => self.changes.dropped_sequences.push(id),
                (Item::Whole(oid), ..) => self.changes.dropped_objects.push(oid),
                (_, _, Some(table)) => remove_part(table, item),
                (_, Some(table), _) => {
                    remove_part(self.changes.table_mut(table), item);
                    self.reduced.extend(Some(id).filter(|id| !self.reduced.contains(id)));
                }
                (Item::Default(_, column), ..) => self.remove_default_of_view(id, column)?,
                _ => return Err(Error::internal("a part has no table")),
            }
        }
        Ok(())
    }

    fn remove_default_of_view(&mut self, id: TableId, column: u32) -> Result<()> {
        let earlier = self.changes.objects.extract_if(.., |object| object.oid() == id.0).next();
        let Some(fulmar_state::Object::View(view)) = earlier.as_ref().or(self.catalog.object(id.0)) else {
            return Err(Error::internal("a default has no table or view"));
        };
        let mut view = View::clone(view);
        view.columns.iter_mut().filter(|it| it.id == column).for_each(|it| it.default = None);
        self.changes.objects.push(view.into());
        Ok(())
    }

    /// Those that belong to a column of the table.
    pub fn sequences_of(&self, table: TableId) -> impl Iterator<Item = &'a Arc<Sequence>> + use<'a> {
        self.catalog.sequences().filter(move |sequence| sequence.owner.is_some_and(|(owner, _)| owner == table))
    }

    pub fn truncate(&mut self, names: &[QualifiedName], restart: bool, cascade: bool) -> Result<()> {
        let mut tables: Vec<Arc<Table>> = Vec::new();
        let has = |tables: &[Arc<Table>], id| tables.iter().any(|table| table.id == id);
        for parts in names {
            let table = self.existing_table(parts)?;
            if !has(&tables, table.id) {
                tables.push(table);
            }
        }
        let mut next = 0;
        while let Some(table) = tables.get(next).cloned() {
            self.require(Privilege::Truncate, table.id.0)?;
            for other in self.catalog.tables().filter(|_| cascade) {
                if other.foreign_keys.iter().any(|key| key.references == table.id) && !has(&tables, other.id) {
                    self.notice(format!("truncate cascades to table \"{}\"", other.name));
                    tables.push(other.clone());
                }
            }
            for sequence in self.sequences_of(table.id).filter(|_| restart) {
                self.binder.require_owner(sequence.id.0)?;
                let mut sequence = Sequence::clone(sequence);
                self.restart(&mut sequence, None)?;
                self.changes.put_sequence(sequence);
            }
            next += 1;
        }
        self.changes.truncated = tables;
        Ok(())
    }
}

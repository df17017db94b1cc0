//! DROP and TRUNCATE, and what depends on the thing that goes.

use std::sync::Arc;

use fulmar_state::{ForeignKey, Sequence, StoredExpr, Table, TableId};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Ident;

use super::Definer;
use super::constraint::is_key_of;
use super::names::{Relation, article, wrong_kind};
use crate::parse::define::syntax::Kind;
use crate::parse::syntax::QualifiedName;

/// Something that is being dropped, with what messages call it.
pub(super) struct Lost {
    what: String,
    object: Object,
}

enum Object {
    Table(TableId),
    Column(TableId, u32),
    /// The only key on the columns with these ids.
    Key(TableId, Vec<u32>),
    /// A key that another can stand in for.
    SpareKey,
    Sequence(TableId),
}

/// What was cut off, and what it had depended on.
pub(super) type Dependents = Vec<(String, String)>;

impl Lost {
    pub fn column(table: &Table, position: usize) -> Self {
        let column = &table.columns[position];
        Self {
            what: format!("column {} of table {}", column.name, table.name),
            object: Object::Column(table.id, column.id),
        }
    }

    pub fn key(table: &Table, key: usize) -> Self {
        let ids: Vec<_> = table.keys[key].columns.iter().map(|&position| table.columns[position].id).collect();
        let is_spare = table.keys.iter().filter(|key| is_key_of(table, key, &ids)).count() > 1;
        let object = if is_spare { Object::SpareKey } else { Object::Key(table.id, ids) };
        Self { what: format!("index {}", table.keys[key].name), object }
    }

    pub fn sequence(sequence: &Sequence) -> Self {
        Self { what: format!("sequence {}", sequence.name), object: Object::Sequence(sequence.id) }
    }

    pub fn what(&self) -> &str {
        &self.what
    }

    fn is_referenced_by(&self, key: &ForeignKey) -> bool {
        match &self.object {
            Object::Table(table) => key.references == *table,
            Object::Column(table, id) => key.references == *table && key.referenced.contains(id),
            Object::Key(table, ids) => {
                key.references == *table
                    && key.referenced.len() == ids.len()
                    && ids.iter().all(|id| key.referenced.contains(id))
            }
            Object::SpareKey | Object::Sequence(_) => false,
        }
    }

    fn is_read_by(&self, expr: &StoredExpr) -> bool {
        matches!(self.object, Object::Sequence(id) if expr.sequences.iter().any(|(_, read)| *read == id))
    }

    fn dependents_in(&self, table: &Table) -> Vec<String> {
        let keys = table.foreign_keys.iter().filter(|key| self.is_referenced_by(key)).map(|key| &key.name);
        let checks = table.checks.iter().filter(|check| self.is_read_by(&check.expr)).map(|check| &check.name);
        let constraints = keys.chain(checks).map(|name| format!("constraint {name} on table {}", table.name));
        let columns = table.columns.iter().filter(|column| column.default.iter().any(|expr| self.is_read_by(expr)));
        let defaults =
            columns.map(|column| format!("default value for column {} of table {}", column.name, table.name));
        constraints.chain(defaults).collect()
    }

    fn remove_dependents(&self, table: &mut Table) {
        table.foreign_keys.retain(|key| !self.is_referenced_by(key));
        table.checks.retain(|check| !self.is_read_by(&check.expr));
        table.columns.iter_mut().for_each(|column| drop(column.default.take_if(|expr| self.is_read_by(expr))));
    }
}

fn still_needed(what: &str, user: &str) -> Error {
    Error::new(SqlState::DependentObjectsStillExist, format!("cannot drop {what} because {user} requires it"))
        .hint(format!("You can drop {user} instead."))
}

impl<'a> Definer<'a, '_> {
    /// Removes from every table what depends on `lost`. `altered` stands for the one that the statement is altering.
    pub fn cut_off(&mut self, lost: &Lost, altered: Option<&mut Table>) -> Dependents {
        let mut dependents = Vec::new();
        let altered_id = altered.as_ref().map(|table| table.id);
        if let Some(table) = altered {
            dependents = lost.dependents_in(table);
            lost.remove_dependents(table);
        }
        for table in self.catalog.tables().filter(|table| Some(table.id) != altered_id) {
            let found = lost.dependents_in(self.changes.table(table));
            if !found.is_empty() && !self.changes.dropped.iter().any(|dropped| dropped.id == table.id) {
                dependents.extend(found);
                lost.remove_dependents(self.changes.table_mut(table));
            }
        }
        dependents.into_iter().map(|dependent| (dependent, lost.what.clone())).collect()
    }

    /// An empty `what` stands for several things.
    pub fn report_dependents(&mut self, what: &str, dependents: Dependents, cascade: bool) -> Result<()> {
        let lines = |line: fn(&(String, String)) -> String| dependents.iter().map(line).collect::<Vec<_>>().join("\n");
        match &dependents[..] {
            [] => {}
            _ if !cascade => {
                let message = match what {
                    "" => "cannot drop desired object(s) because other objects depend on them".into(),
                    _ => format!("cannot drop {what} because other objects depend on it"),
                };
                return Err(Error::new(SqlState::DependentObjectsStillExist, message)
                    .detail(lines(|(dependent, on)| format!("{dependent} depends on {on}")))
                    .hint("Use DROP ... CASCADE to drop the dependent objects too."));
            }
            [(only, _)] => self.notice(format!("drop cascades to {only}")),
            _ => {
                let message = format!("drop cascades to {} other objects", dependents.len());
                let detail = lines(|(dependent, _)| format!("drop cascades to {dependent}"));
                self.changes.notices.push(Error::new(SqlState::SuccessfulCompletion, message).detail(detail));
            }
        }
        Ok(())
    }

    /// Those that belong to a column of the table.
    pub fn sequences_of(&self, table: TableId) -> impl Iterator<Item = &'a Arc<Sequence>> + use<'a> {
        self.catalog.sequences().filter(move |sequence| sequence.owner.is_some_and(|(owner, _)| owner == table))
    }

    pub fn drop(&mut self, kind: Kind, names: &[QualifiedName], if_exists: bool, cascade: bool) -> Result<()> {
        let (mut named, mut owned) = (Vec::new(), Vec::new());
        for parts in names {
            match self.find_dropped(kind, parts, if_exists)? {
                Some(Relation::Table(table)) if !self.changes.dropped.iter().any(|other| other.id == table.id) => {
                    named.push(Lost { what: format!("table {}", table.name), object: Object::Table(table.id) });
                    owned.extend(self.sequences_of(table.id).map(|sequence| Lost::sequence(sequence)));
                    self.changes.dropped.push(table);
                }
                Some(Relation::Index(old, key)) => {
                    let key = &old.keys[key];
                    if key.is_constraint {
                        let user = format!("constraint {} on table {}", key.name, old.name);
                        return Err(still_needed(&format!("index {}", key.name), &user));
                    }
                    let table = self.changes.table_mut(&old);
                    if let Some(position) = table.keys.iter().position(|other| other.name == key.name) {
                        named.push(Lost::key(table, position));
                        table.keys.remove(position);
                    }
                }
                Some(Relation::Sequence(sequence)) if !self.changes.dropped_sequences.contains(&sequence.id) => {
                    let lost = Lost::sequence(&sequence);
                    if let Some((table, position)) = self.identity_of(&sequence) {
                        return Err(still_needed(&lost.what, &Lost::column(table, position).what));
                    }
                    named.push(lost);
                    self.changes.dropped_sequences.push(sequence.id);
                }
                _ => {}
            }
        }
        let dependents = named.iter().chain(&owned).flat_map(|lost| self.cut_off(lost, None)).collect();
        self.report_dependents(if let [only] = &named[..] { &only.what } else { "" }, dependents, cascade)
    }

    fn find_dropped(&mut self, kind: Kind, parts: &[Ident], if_exists: bool) -> Result<Option<Relation>> {
        let error = match self.find(parts) {
            Ok(Some(relation)) if relation.kind() == kind => return Ok(Some(relation)),
            Ok(Some(other)) => {
                let (article, noun) = (article(other.kind()), other.kind().noun());
                let hint = format!("Use DROP {} to remove {article} {noun}.", noun.to_uppercase());
                return Err(wrong_kind(parts, kind).hint(hint));
            }
            Ok(None) => {
                let state = if kind == Kind::Index { SqlState::UndefinedObject } else { SqlState::UndefinedTable };
                Error::new(state, format!("{} \"{}\" does not exist", kind.noun(), self.binder.split_name(parts)?.1))
            }
            Err(error) if error.state() == SqlState::InvalidSchemaName => error,
            Err(error) => return Err(error),
        };
        self.skip_if(if_exists, error).map(|()| None)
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
            for other in self.catalog.tables().filter(|_| cascade) {
                if other.foreign_keys.iter().any(|key| key.references == table.id) && !has(&tables, other.id) {
                    self.notice(format!("truncate cascades to table \"{}\"", other.name));
                    tables.push(other.clone());
                }
            }
            for sequence in self.sequences_of(table.id).filter(|_| restart) {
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

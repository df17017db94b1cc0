//! Keys, checks and foreign keys.

use fulmar_state::{Check, ForeignKey, Table, UniqueKey};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Ident;

use super::Definer;
use super::drop::Lost;
use super::names::{choose_name, name_taken};
use crate::coerce::category;
use crate::parse::define::syntax::{Constraint, ForeignKeySyntax, Rule};
use crate::statement::insert::column_position;
use crate::statement::stored::Purpose;

/// PostgreSQL's limit on the columns of an index.
const MAX_KEY_COLUMNS: usize = 32;

fn has_constraint(table: &Table, name: &str) -> bool {
    table.keys.iter().any(|key| key.is_constraint && key.name == name)
        || table.checks.iter().any(|check| check.name == name)
        || table.foreign_keys.iter().any(|key| key.name == name)
}

pub(super) fn check_name_is_free(table: &Table, name: &str) -> Result<()> {
    if has_constraint(table, name) {
        let message = format!("constraint \"{name}\" for relation \"{}\" already exists", table.name);
        return Err(Error::new(SqlState::DuplicateObject, message));
    }
    Ok(())
}

fn no_such_constraint(table: &Table, name: &str) -> Error {
    Error::new(
        SqlState::UndefinedObject,
        format!("constraint \"{name}\" of relation \"{}\" does not exist", table.name),
    )
}

/// For a check or a foreign key, whose names are their table's own.
fn constraint_name(table: &Table, given: Option<&Ident>, columns: &[&str], label: &str) -> Result<String> {
    match given {
        Some(name) => check_name_is_free(table, &name.value).map(|()| name.value.clone()),
        None => Ok(choose_name(&table.name, columns, label, |name| has_constraint(table, name))),
    }
}

/// `kind` is absent for an index, which may repeat a column.
pub(super) fn key_positions(table: &Table, names: &[Ident], kind: Option<&str>) -> Result<Vec<usize>> {
    if names.len() > MAX_KEY_COLUMNS {
        let message = format!("cannot use more than {MAX_KEY_COLUMNS} columns in an index");
        return Err(Error::new(SqlState::TooManyColumns, message));
    }
    let mut positions = Vec::new();
    for Ident { value: name, .. } in names {
        let (state, problem) = match (table.position(name), kind) {
            (None, None) => (SqlState::UndefinedColumn, "does not exist".into()),
            (None, Some(_)) => (SqlState::UndefinedColumn, "named in key does not exist".into()),
            (Some(again), Some(kind)) if positions.contains(&again) => {
                (SqlState::DuplicateColumn, format!("appears twice in {kind} constraint"))
            }
            (Some(position), _) => {
                positions.extend(Some(position).filter(|position| !positions.contains(position)));
                continue;
            }
        };
        return Err(Error::new(state, format!("column \"{name}\" {problem}")));
    }
    Ok(positions)
}

fn check_no_primary_key(table: &Table) -> Result<()> {
    if table.primary_key().is_some() {
        let message = format!("multiple primary keys for table \"{}\" are not allowed", table.name);
        return Err(Error::new(SqlState::InvalidTableDefinition, message));
    }
    Ok(())
}

/// Whether the key is on exactly the columns with these ids, in any order.
pub(super) fn is_key_of(table: &Table, key: &UniqueKey, ids: &[u32]) -> bool {
    key.columns.len() == ids.len() && key.columns.iter().all(|&position| ids.contains(&table.columns[position].id))
}

impl Definer<'_, '_> {
    /// The primary key goes first, and foreign keys last since they may refer to the others.
    pub fn add_constraints(&mut self, table: &mut Table, mut constraints: Vec<&Constraint>) -> Result<()> {
        constraints.sort_by_key(|constraint| match constraint.rule {
            Rule::Key { primary: true, .. } => 0,
            Rule::ForeignKey(_) => 2,
            _ => 1,
        });
        constraints.into_iter().try_for_each(|constraint| self.add_constraint(table, constraint))
    }

    fn add_constraint(&mut self, table: &mut Table, Constraint { name, position, rule }: &Constraint) -> Result<()> {
        let name = name.as_ref();
        match *rule {
            Rule::Key { primary, nulls_distinct, ref columns } => {
                let kind = if primary { "primary key" } else { "unique" };
                let columns = key_positions(table, columns, Some(kind)).map_err(|error| error.at(*position))?;
                self.add_key(table, name, UniqueKey { primary, nulls_distinct, ..UniqueKey::unique("", columns) })
            }
            Rule::KeyOfIndex { primary, ref index } => self.adopt_index(table, name, primary, &index.value),
            Rule::Check { ref expr, not_valid } => {
                let expr = self.binder.declared_expr(table, expr, Purpose::Check)?;
                let only_column = if let [(only, _)] = &expr.columns[..] { Some(only.as_str()) } else { None };
                let name = constraint_name(table, name, only_column.as_slice(), "check")?;
                table.checks.push(Check { name, expr, validated: !not_valid });
                Ok(())
            }
            Rule::NotNull(ref column) => {
                column_position(table, column).map(|position| table.columns[position].not_null = true)
            }
            Rule::ForeignKey(ref key) => self.add_foreign_key(table, name, key),
        }
    }

    /// Gives the key its name.
    pub fn add_key(&mut self, table: &mut Table, name: Option<&Ident>, mut key: UniqueKey) -> Result<()> {
        if key.primary {
            check_no_primary_key(table)?;
        }
        let columns: Vec<_> = key.columns.iter().map(|&position| table.columns[position].name.as_str()).collect();
        let is_taken = |name: &str| self.is_taken(table, name) || has_constraint(table, name);
        key.name = match name {
            Some(name) if self.is_taken(table, &name.value) => return Err(name_taken(&name.value)),
            Some(name) => check_name_is_free(table, &name.value).map(|()| name.value.clone())?,
            None if key.primary => choose_name(&table.name, &[], "pkey", is_taken),
            None => choose_name(&table.name, &columns, if key.is_constraint { "key" } else { "idx" }, is_taken),
        };
        table.keys.push(key);
        Ok(())
    }

    fn adopt_index(&mut self, table: &mut Table, name: Option<&Ident>, primary: bool, index: &str) -> Result<()> {
        let Some(position) = table.keys.iter().position(|key| key.name == index) else {
            return Err(Error::new(SqlState::UndefinedObject, format!("index \"{index}\" does not exist")));
        };
        let key = table.keys.remove(position);
        if key.is_constraint {
            let message = format!("index \"{index}\" is already associated with a constraint");
            return Err(Error::new(SqlState::ObjectNotInPrerequisiteState, message));
        }
        if primary && !key.nulls_distinct {
            return Err(Error::new(
                SqlState::InvalidTableDefinition,
                "primary keys cannot use NULLS NOT DISTINCT indexes",
            ));
        }
        let name = name.cloned().unwrap_or_else(|| Ident::new(index));
        if name.value != index {
            self.notice(format!(
                "ALTER TABLE / ADD CONSTRAINT USING INDEX will rename index \"{index}\" to \"{}\"",
                name.value
            ));
        }
        self.add_key(table, Some(&name), UniqueKey { primary, is_constraint: true, ..key })
    }

    fn add_foreign_key(&mut self, table: &mut Table, name: Option<&Ident>, syntax: &ForeignKeySyntax) -> Result<()> {
        let (schema, _, target_name) = self.binder.place_of(&syntax.table)?;
        let is_own = schema == table.schema && target_name == table.name;
        let other = if is_own { None } else { Some(self.existing_table(&syntax.table)?) };
        let target = other.as_deref().unwrap_or(table);
        let positions = |table: &Table, names: &[Ident]| {
            let position = |Ident { value: name, .. }: &Ident| {
                let message = format!("column \"{name}\" referenced in foreign key constraint does not exist");
                table.position(name).ok_or_else(|| Error::new(SqlState::UndefinedColumn, message))
            };
            names.iter().map(position).collect::<Result<Vec<_>>>()
        };
        let own = positions(table, &syntax.columns)?;
        let theirs = match target.primary_key() {
            _ if !syntax.referenced.is_empty() => positions(target, &syntax.referenced)?,
            Some(key) => key.columns.clone(),
            None => {
                let message = format!("there is no primary key for referenced table \"{target_name}\"");
                return Err(Error::new(SqlState::UndefinedObject, message));
            }
        };
        let ids = |table: &Table, positions: &[usize]| positions.iter().map(|&at| table.columns[at].id).collect();
        let (columns, referenced): (Vec<_>, Vec<_>) = (ids(table, &own), ids(target, &theirs));
        if !target.keys.iter().any(|key| is_key_of(target, key, &referenced)) {
            let message =
                format!("there is no unique constraint matching given keys for referenced table \"{target_name}\"");
            return Err(Error::new(SqlState::InvalidForeignKey, message));
        }
        if own.len() != theirs.len() {
            let message = "number of referencing and referenced columns for foreign key disagree";
            return Err(Error::new(SqlState::InvalidForeignKey, message));
        }
        let names: Vec<_> = syntax.columns.iter().map(|name| name.value.as_str()).collect();
        let name = constraint_name(table, name, &names, "fkey")?;
        let mut pairs = own.iter().zip(&theirs).map(|(&own, &their)| (&table.columns[own], &target.columns[their]));
        if let Some((own, their)) = pairs.find(|(own, their)| category(own.ty) != category(their.ty)) {
            let message = format!("foreign key constraint \"{name}\" cannot be implemented");
            return Err(Error::new(SqlState::DatatypeMismatch, message).detail(format!(
                "Key columns \"{}\" of the referencing table and \"{}\" of the referenced table are of incompatible \
                 types: {} and {}.",
                own.name, their.name, own.ty, their.ty
            )));
        }
        if !syntax.says_not_enforced {
            let warning = Error::new(SqlState::Warning, format!("foreign key constraint \"{name}\" is not enforced"));
            let detail = "It is recorded as NOT ENFORCED: no row is checked against it, and its actions never run.";
            self.changes.warnings.push(warning.detail(detail));
        }
        let (references, options) = (target.id, syntax.options.clone());
        table.foreign_keys.push(ForeignKey { name, columns, references, referenced, options });
        self.changes.referenced.extend(other);
        Ok(())
    }

    pub fn drop_constraint(&mut self, table: &mut Table, name: &str, if_exists: bool, cascade: bool) -> Result<()> {
        if !has_constraint(table, name) {
            return self.skip_if(if_exists, no_such_constraint(table, name));
        }
        table.checks.retain(|check| check.name != name);
        table.foreign_keys.retain(|key| key.name != name);
        if let Some(key) = table.keys.iter().position(|key| key.is_constraint && key.name == name) {
            let what = format!("constraint {name} on table {}", table.name);
            let dependents = self.cut_off(&Lost::key(table, key), Some(table));
            self.report_dependents(&what, dependents, cascade)?;
            table.keys.remove(key);
        }
        Ok(())
    }

    pub fn rename_constraint(&mut self, table: &mut Table, from: &str, to: &str) -> Result<()> {
        if !has_constraint(table, from) {
            let message = format!("constraint \"{from}\" for table \"{}\" does not exist", table.name);
            return Err(Error::new(SqlState::UndefinedObject, message));
        }
        if table.keys.iter().any(|key| key.name == from) && self.is_taken(table, to) {
            return Err(name_taken(to));
        }
        check_name_is_free(table, to)?;
        let keys = table.keys.iter_mut().filter(|key| key.is_constraint).map(|key| &mut key.name);
        let checks = table.checks.iter_mut().map(|check| &mut check.name);
        let names = keys.chain(checks).chain(table.foreign_keys.iter_mut().map(|key| &mut key.name));
        names.filter(|name| *name == from).for_each(|name| *name = to.into());
        Ok(())
    }
}

pub(super) fn validate_constraint(table: &mut Table, name: &str) -> Result<()> {
    if let Some(check) = table.checks.iter_mut().find(|check| check.name == name) {
        check.validated = true;
        Ok(())
    } else if table.foreign_keys.iter().any(|key| key.name == name) {
        Err(Error::new(SqlState::ObjectNotInPrerequisiteState, "cannot validate NOT ENFORCED constraint"))
    } else if has_constraint(table, name) {
        let message = format!("cannot validate constraint \"{name}\" of relation \"{}\"", table.name);
        let detail = "This operation is not supported for this type of constraint.";
        Err(Error::new(SqlState::WrongObjectType, message).detail(detail))
    } else {
        Err(no_such_constraint(table, name))
    }
}

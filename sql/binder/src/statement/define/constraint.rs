//! Keys, checks and foreign keys.

use fulmar_state::{Check, ForeignKey, Privilege, SchemaId, Table, UniqueKey};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Ident;

use super::Definer;
use super::alter_column::drop_not_null;
use super::cascade::Item;
use super::index::{declared_index, rename_index, set_parameters};
use super::names::{choose_name, name_taken};
use crate::coerce::category;
use crate::parse::define::syntax::{Constraint, ForeignKeySyntax, Rule};
use crate::statement::insert::column_position;
use crate::statement::stored::Purpose;

/// PostgreSQL's limit on the columns of an index.
pub(super) const MAX_KEY_COLUMNS: usize = 32;

/// As `pg_constraint` has it.
pub(super) fn constraint_oid(table: &Table, name: &str) -> Option<u32> {
    let keys = table.keys.iter().filter(|key| key.is_constraint).map(|key| (&key.name, key.oid + 1));
    let checks = table.checks.iter().map(|check| (&check.name, check.oid));
    let foreign_keys = table.foreign_keys.iter().map(|key| (&key.name, key.oid));
    let not_nulls = table.columns.iter().filter_map(|column| Some((column.not_null_name.as_ref()?, column.oid + 1)));
    keys.chain(checks).chain(foreign_keys).chain(not_nulls).find(|(other, _)| *other == name).map(|(_, oid)| oid)
}

fn has_constraint(table: &Table, name: &str) -> bool {
    constraint_oid(table, name).is_some()
}

/// The position of the column whose NOT NULL has the name.
fn not_null_named(table: &Table, name: &str) -> Option<usize> {
    table.columns.iter().position(|column| column.not_null_name.as_deref() == Some(name))
}

/// Names those that have no name.
pub(super) fn name_not_nulls(table: &mut Table) {
    for position in 0..table.columns.len() {
        let column = &table.columns[position];
        if column.not_null && column.not_null_name.is_none() {
            let name = choose_name(&table.name, &[&column.name], "not_null", |name| has_constraint(table, name));
            table.columns[position].not_null_name = Some(name);
        }
    }
}

fn add_not_null(table: &mut Table, name: Option<&Ident>, column: &Ident) -> Result<()> {
    let position = column_position(table, column)?;
    table.columns[position].not_null = true;
    match (name.map(|name| &name.value), &table.columns[position].not_null_name) {
        (Some(name), Some(earlier)) if name != earlier => {
            let message = format!(
                "cannot create not-null constraint \"{name}\" on column \"{}\" of table \"{}\"",
                column.value, table.name
            );
            let detail = format!("A not-null constraint named \"{earlier}\" already exists for this column.");
            Err(Error::new(SqlState::ObjectNotInPrerequisiteState, message).detail(detail))
        }
        (Some(name), None) => {
            check_name_is_free(table, name).map(|()| table.columns[position].not_null_name = Some(name.clone()))
        }
        _ => Ok(()),
    }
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
            Rule::Key { primary, nulls_distinct, ref columns, ref include, ref parameters } => {
                let kind = if primary { "primary key" } else { "unique" };
                let columns = key_positions(table, columns, Some(kind)).map_err(|error| error.at(*position))?;
                let include = key_positions(table, include, Some(kind)).map_err(|error| error.at(*position))?;
                let include: Vec<_> = include.into_iter().map(|position| table.columns[position].id).collect();
                let key = UniqueKey { primary, nulls_distinct, ..UniqueKey::unique("", columns) };
                let oid = self.add_key(table, name, key, &include)?;
                if parameters.is_empty() { Ok(()) } else { set_parameters(declared_index(table, oid)?, parameters) }
            }
            Rule::KeyOfIndex { primary, ref index } => self.adopt_index(table, name, primary, &index.value),
            Rule::Check { ref expr, not_valid } => {
                let expr = self.binder.declared_expr(table, expr, Purpose::Check)?;
                let read = table.columns.iter().filter(|column| expr.reads_column(table.id, column.id));
                let read: Vec<_> = read.map(|column| column.name.as_str()).collect();
                let only_column = if let [only] = read[..] { Some(only) } else { None };
                let name = constraint_name(table, name, only_column.as_slice(), "check")?;
                table.checks.push(Check { oid: self.new_oid()?, name, expr, validated: !not_valid });
                Ok(())
            }
            Rule::NotNull(ref column) => add_not_null(table, name, column),
            Rule::ForeignKey(ref key) => self.add_foreign_key(table, name, key),
        }
    }

    /// Gives the key its name and its OID, which is returned. `include` has the ids of its index's other columns.
    pub fn add_key(&mut self, table: &mut Table, name: Option<&Ident>, key: UniqueKey, include: &[u32]) -> Result<u32> {
        self.require_place_beside(table)?;
        if key.primary {
            check_no_primary_key(table)?;
        }
        let positions = key.columns.iter().copied().chain(include.iter().filter_map(|&id| table.position_of_id(id)));
        let columns: Vec<_> = positions.map(|position| table.columns[position].name.as_str()).collect();
        let is_taken = |name: &str| self.is_taken(table, name) || has_constraint(table, name);
        let name = match name {
            Some(name) if self.is_taken(table, &name.value) => return Err(name_taken(&name.value)),
            Some(name) => check_name_is_free(table, &name.value).map(|()| name.value.clone())?,
            None if key.primary => choose_name(&table.name, &[], "pkey", is_taken),
            None => choose_name(&table.name, &columns, "key", is_taken),
        };
        let oid = self.new_oid()?;
        table.keys.push(UniqueKey { oid, name, ..key });
        if !include.is_empty() {
            declared_index(table, oid)?.include = include.to_vec();
        }
        Ok(oid)
    }

    fn adopt_index(&mut self, table: &mut Table, name: Option<&Ident>, primary: bool, index: &str) -> Result<()> {
        let Some(declared) = table.all_indexes().find(|declared| declared.name == index) else {
            return Err(Error::new(SqlState::UndefinedObject, format!("index \"{index}\" does not exist")));
        };
        let unfit = |problem: &str| Err(Error::new(SqlState::WrongObjectType, format!("\"{index}\" {problem}")));
        let Some(position) = table.keys.iter().position(|key| key.oid == declared.oid) else {
            return unfit("is not a unique index");
        };
        let key = &table.keys[position];
        if key.is_constraint {
            let message = format!("index \"{index}\" is already associated with a constraint");
            return Err(Error::new(SqlState::ObjectNotInPrerequisiteState, message));
        }
        if key.columns.iter().any(|&position| table.columns[position].hidden) {
            return unfit("is a partial index or contains expressions");
        }
        if declared.keys.iter().any(|key| key.descending || key.nulls_first || key.operator_class.is_some()) {
            return unfit("does not have default sorting behavior");
        }
        if primary && !key.nulls_distinct {
            let message = "primary keys cannot use NULLS NOT DISTINCT indexes";
            return Err(Error::new(SqlState::InvalidTableDefinition, message));
        }
        if primary {
            check_no_primary_key(table)?;
        }
        let name = name.map_or(index, |name| &name.value);
        check_name_is_free(table, name)?;
        if name != index {
            if self.is_taken(table, name) {
                return Err(name_taken(name));
            }
            self.notice(format!(
                "ALTER TABLE / ADD CONSTRAINT USING INDEX will rename index \"{index}\" to \"{name}\""
            ));
            rename_index(table, declared.oid, name);
        }
        (table.keys[position].primary, table.keys[position].is_constraint) = (primary, true);
        Ok(())
    }

    /// Whether a name would find the table, were that in the catalog as it is here.
    fn finds(&self, parts: &[Ident], table: &Table) -> Result<bool> {
        let (given, name) = self.binder.split_name(parts)?;
        let (catalog, viewpoint) = (self.catalog, self.binder.settings.viewpoint);
        let has_it = |&schema: &SchemaId| schema == table.schema || catalog.relation_named(schema, name).is_some();
        Ok(name == table.name
            && match given {
                None | Some("pg_temp") if self.binder.is_temporary(table.schema) => true,
                Some(given) => catalog.schema_named(viewpoint.database, given) == Some(table.schema),
                None => catalog.search_path(viewpoint).into_iter().find(has_it) == Some(table.schema),
            })
    }

    fn check_may_refer(&self, table: &Table, target: &Table, referenced: &[u32]) -> Result<()> {
        let problem = match (self.binder.is_temporary(table.schema), self.binder.is_temporary(target.schema)) {
            (true, false) => Some("constraints on temporary tables may reference only temporary tables"),
            (false, true) => Some("constraints on permanent tables may reference only permanent tables"),
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(Error::new(SqlState::InvalidTableDefinition, problem));
        }
        let viewpoint = self.binder.settings.viewpoint;
        let authority = self.catalog.authority(viewpoint.user, viewpoint.database);
        let is_granted = |&id: &u32| authority.column_privileges(target.id.0, id).contains(Privilege::References);
        if referenced.iter().all(is_granted) { Ok(()) } else { self.require(Privilege::References, target.id.0) }
    }

    fn add_foreign_key(&mut self, table: &mut Table, name: Option<&Ident>, syntax: &ForeignKeySyntax) -> Result<()> {
        let other = if self.finds(&syntax.table, table)? { None } else { Some(self.existing_table(&syntax.table)?) };
        let target = other.as_deref().unwrap_or(table);
        let target_name = &target.name;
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
        other.iter().try_for_each(|other| self.check_may_refer(table, other, &referenced))?;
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
        table.foreign_keys.push(ForeignKey { oid: self.new_oid()?, name, columns, references, referenced, options });
        self.changes.referenced.extend(other);
        Ok(())
    }

    pub fn drop_constraint(&mut self, table: &mut Table, name: &str, if_exists: bool, cascade: bool) -> Result<()> {
        let Some(oid) = constraint_oid(table, name) else {
            return self.skip_if(if_exists, no_such_constraint(table, name));
        };
        if let Some(position) = not_null_named(table, name) {
            return drop_not_null(table, position);
        }
        let key = table.keys.iter().find(|key| key.is_constraint && key.name == name);
        let item = key.map_or(Item::Constraint(table.id.0, oid), |key| Item::Index(table.id.0, key.oid));
        self.remove(&[item], Some(table), cascade)
    }

    pub fn rename_constraint(&mut self, table: &mut Table, from: &str, to: &str) -> Result<()> {
        if !has_constraint(table, from) {
            let message = format!("constraint \"{from}\" for table \"{}\" does not exist", table.name);
            return Err(Error::new(SqlState::UndefinedObject, message));
        }
        let key = table.keys.iter().find(|key| key.is_constraint && key.name == from).map(|key| key.oid);
        if key.is_some() && self.is_taken(table, to) {
            return Err(name_taken(to));
        }
        check_name_is_free(table, to)?;
        key.into_iter().for_each(|oid| rename_index(table, oid, to));
        let not_nulls = table.columns.iter_mut().filter_map(|column| column.not_null_name.as_mut());
        let checks = table.checks.iter_mut().map(|check| &mut check.name);
        let names = not_nulls.chain(checks).chain(table.foreign_keys.iter_mut().map(|key| &mut key.name));
        names.filter(|name| *name == from).for_each(|name| *name = to.into());
        Ok(())
    }
}

pub(super) fn validate_constraint(table: &mut Table, name: &str) -> Result<()> {
    if let Some(check) = table.checks.iter_mut().find(|check| check.name == name) {
        check.validated = true;
        Ok(())
    } else if not_null_named(table, name).is_some() {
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

//! ON CONFLICT: which keys decide that a row is there already, and what then becomes of it.

use fulmar_functions::Expr;
use fulmar_state::{Index, IndexTerm, Table};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::Ident;

use super::stored::Purpose;
use super::write::{Target, refuse_aggregate};
use crate::binder::Binder;
use crate::expr::Clause;
use crate::parse::modify_syntax::{ConflictSyntax, ConflictTarget};
use crate::parse::syntax::Positioned;
use crate::scope::{Column, Item};
use crate::{ConflictUpdate, OnConflict, walk};

impl<'a> Binder<'a> {
    /// The scope has the target alone, whose columns stand for the existing row.
    pub(super) fn on_conflict(&mut self, target: &Target, syntax: &'a ConflictSyntax) -> Result<OnConflict> {
        refuse_aggregate(&target.table, "ON CONFLICT").map_err(|error| error.at(syntax.position))?;
        let existing = self.level.scope.items[0].columns.clone();
        let arbiters = self.arbiters(&target.table, &existing, syntax)?;
        if syntax.set.is_empty() {
            return Ok(OnConflict { arbiters, update: None });
        }
        if target.name == "excluded" {
            let error = Error::new(SqlState::AmbiguousAlias, "table reference \"excluded\" is ambiguous");
            return Err(error.hint("Give the table an alias.").at(target.position));
        }

        let proposed = self.row_columns(&target.table, Some("excluded"));
        let number = Column { name: "conflict".into(), slot: self.new_slot("conflict"), ty: Type::Int8 };
        let columns = [&existing[..], &proposed, std::slice::from_ref(&number)].concat();
        let (conflicts, scan) = self.kept_rows("conflicts", &columns);
        let excluded = Item {
            name: Some("excluded".into()),
            columns: target.shown(proposed),
            open: true,
            table: None,
            position: 0,
        };
        self.level.scope.items.push(excluded);
        let row = self.assignments(&target.table, &existing, &syntax.set)?;
        let steps = self.take_steps();
        let plan = walk::attach(self.filtered(scan, syntax.condition.as_ref())?, steps)?;
        self.level.scope.items.pop();
        let (plan, columns) = self.new_row(plan, &target.table, row, vec![("conflict", number.expr())]);
        Ok(OnConflict { arbiters, update: Some(ConflictUpdate { conflicts, query: self.finish(plan, columns) }) })
    }

    fn arbiters(&mut self, table: &Table, row: &[Column], syntax: &'a ConflictSyntax) -> Result<Vec<usize>> {
        let (columns, predicate) = match &syntax.target {
            ConflictTarget::Any if syntax.set.is_empty() => return Ok((0..table.keys.len()).collect()),
            ConflictTarget::Any => {
                let message = "ON CONFLICT DO UPDATE requires inference specification or constraint name";
                let hint = "For example, ON CONFLICT (column_name).";
                return Err(Error::new(SqlState::SyntaxError, message).hint(hint).at(syntax.position));
            }
            ConflictTarget::Constraint(name) => {
                let key = key_named(table, name)?;
                table.keys[key].columns.iter().for_each(|&position| self.note_read(row[position].slot));
                return Ok(vec![key]);
            }
            ConflictTarget::Index { columns, predicate } => (columns, predicate),
        };
        let mut terms = Vec::new();
        for syntax in columns {
            terms.push(self.in_clause(Clause::Write("index expressions"), |binder| binder.value(syntax))?);
        }
        let mut known = Vec::new();
        if let Some(predicate) = predicate {
            let clause = Clause::Write("index predicates");
            known = self.in_clause(clause, |binder| binder.condition(predicate, "WHERE"))?.into_conjuncts();
        }
        if !self.take_steps().is_empty() {
            return Err(Error::new(SqlState::FeatureNotSupported, "cannot use subquery in index expression"));
        }
        let (row, mut arbiters) = (row.iter().map(Column::expr).collect::<Vec<_>>(), Vec::new());
        for index in table.all_indexes().filter(|index| index.unique) {
            if self.is_inferred(table, &index, &row, &terms, &known)? {
                arbiters.extend(table.keys.iter().position(|key| key.oid == index.oid));
            }
        }
        if arbiters.is_empty() {
            let message = "there is no unique or exclusion constraint matching the ON CONFLICT specification";
            return Err(Error::new(SqlState::InvalidColumnReference, message));
        }
        Ok(arbiters)
    }

    /// Whether the index is on just these terms, and each conjunct of its predicate is among those that are `known`.
    fn is_inferred(
        &mut self,
        table: &Table,
        index: &Index,
        row: &[Expr],
        terms: &[Expr],
        known: &[Expr],
    ) -> Result<bool> {
        let mut own = Vec::new();
        for key in &index.keys {
            own.extend(match &key.term {
                IndexTerm::Column(id) => table.position_of_id(*id).map(|position| row[position].clone()),
                IndexTerm::Expression(value, _) => Some(self.over_row(table, value, Purpose::IndexKey, row)?),
            });
        }
        let needed = match &index.predicate {
            Some(predicate) => self.over_row(table, predicate, Purpose::IndexPredicate, row)?.into_conjuncts(),
            None => Vec::new(),
        };
        let includes = |all: &[Expr], some: &[Expr]| some.iter().all(|one| all.contains(one));
        Ok(includes(terms, &own) && includes(&own, terms) && includes(known, &needed))
    }
}

fn key_named(table: &Table, name: &Ident) -> Result<usize> {
    table.keys.iter().position(|key| key.is_constraint && key.name == name.value).ok_or_else(|| {
        let mut others =
            table.checks.iter().map(|check| &check.name).chain(table.foreign_keys.iter().map(|key| &key.name));
        if others.any(|other| *other == name.value) {
            return Error::new(SqlState::WrongObjectType, "constraint in ON CONFLICT clause has no associated index");
        }
        let message = format!("constraint \"{}\" for table \"{}\" does not exist", name.value, table.name);
        Error::new(SqlState::UndefinedObject, message).at(name.position())
    })
}

//! MERGE, as one query: a join, the number of the WHEN clause that each of its rows takes, and a new row by CASE.

use fulmar_functions::{Expr, ExprKind};
use fulmar_types::{CompareOp, Error, Result, SqlState, Type, Value};
use sqlparser::ast::{JoinConstraint, TableWithJoins};

use super::write::{Draft, OldRows, Target, refuse_aggregate};
use crate::binder::Binder;
use crate::expr::{Clause, not};
use crate::parse::modify_syntax::{Found, Then, When};
use crate::scope::Column;
use crate::{Change, Plan, walk};

fn number(index: usize) -> Expr {
    Expr::literal(Value::Int(index as i64), Type::Int4)
}

pub(super) fn case(branches: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
    if branches.is_empty() {
        return otherwise;
    }
    Expr { ty: otherwise.ty, kind: ExprKind::Case { branches, otherwise: Box::new(otherwise) } }
}

impl<'a> Binder<'a> {
    pub(super) fn merge(
        &mut self,
        target: &Target,
        source: &'a TableWithJoins,
        on: &'a JoinConstraint,
        whens: &'a [When],
    ) -> Result<Draft> {
        refuse_aggregate(&target.table, "MERGE")?;
        check_reachable(whens)?;
        if whens.iter().all(|when| matches!(when.then, Then::Nothing)) {
            self.need_to_count(target.table.id);
        }
        let in_source = Expr::slot(self.new_slot("in source"), Type::Bool);
        let (joined, target_item) = self.merge_rows(target, source, on, whens, &in_source)?;
        let OldRows { plan, columns: old, row_id } = joined;

        let (mut tests, mut choices) = (Vec::new(), Vec::new());
        for when in whens {
            let (is_new, is_stale) = (Expr::null_test(row_id.clone()), Expr::null_test(in_source.clone()));
            let found = match when.found {
                Found::Both => Expr::all(vec![not(is_new), not(is_stale)]),
                Found::SourceOnly => is_new,
                Found::TargetOnly => is_stale,
            };
            let condition = when.condition.as_ref().map(|syntax| {
                self.in_when(when.found, target_item, &tests, &found, |binder| {
                    binder.in_clause(Clause::Write("MERGE WHEN conditions"), |binder| binder.condition(syntax, "WHEN"))
                })
            });
            let condition = condition.transpose()?;
            tests.push(Expr::all([found].into_iter().chain(condition).collect()));
            let acts = !matches!(when.then, Then::Nothing);
            choices.push(if acts { number(choices.len()) } else { Expr::literal(Value::Null, Type::Int4) });
        }
        let choice = case(tests.into_iter().zip(choices).collect(), Expr::literal(Value::Null, Type::Int4));
        let slot = self.new_slot("clause");
        let chosen = Expr::slot(slot, Type::Int4);
        let plan = walk::attach(plan, self.take_steps())?.map(vec![(slot, choice)]);
        let plan = plan.filter(not(Expr::null_test(chosen.clone())));

        let (row, stores) = self.merged_row(target, target_item, &old, whens, &chosen)?;
        let plan = walk::attach(plan, self.take_steps())?;
        let (plan, columns) = self.new_row(plan, &target.table, row, vec![("row id", row_id), ("stores", stores)]);
        Ok(Draft { change: Change::Merge, plan, columns, target_item })
    }

    /// The join, which keeps the rows with no partner only if a clause is about them, and the target's item.
    fn merge_rows(
        &mut self,
        target: &Target,
        source: &'a TableWithJoins,
        on: &'a JoinConstraint,
        whens: &[When],
        in_source: &Expr,
    ) -> Result<(OldRows, usize)> {
        let mut scanned = None;
        let marker: Vec<_> = in_source.as_slot().map(|slot| (slot, Expr::boolean(true))).into_iter().collect();
        let scan = |binder: &mut Self| {
            let mut old = binder.old_rows(target);
            let plan = std::mem::replace(&mut old.plan, Plan::unit());
            binder.level.scope.items.push(target.item(old.columns.clone()));
            scanned = Some((old, binder.level.scope.items.len() - 1));
            Ok(plan)
        };
        let keeps = [Found::SourceOnly, Found::TargetOnly].map(|found| whens.iter().any(|when| when.found == found));
        let plan = self.join_on(|binder| Ok(binder.joins(source)?.map(marker)), scan, keeps, on)?;
        let (old, item) = scanned.ok_or_else(|| Error::internal("MERGE did not scan its target"))?;
        Ok((OldRows { plan, ..old }, item))
    }

    /// The new row, which for a deletion is the old one, and whether it is to be stored.
    fn merged_row(
        &mut self,
        target: &Target,
        target_item: usize,
        old: &[Column],
        whens: &'a [When],
        chosen: &Expr,
    ) -> Result<(Vec<Expr>, Expr)> {
        let (mut branches, mut deletions) = (vec![Vec::new(); old.len()], Vec::new());
        for (index, when) in whens.iter().enumerate() {
            let is_chosen = Expr::compare(CompareOp::Eq, chosen.clone(), number(index));
            let row = self.in_when(when.found, target_item, &[], &is_chosen, |binder| match &when.then {
                Then::Insert(into, values) => binder.inserted_row(&target.table, into, values),
                Then::Update(set) => binder.assignments(&target.table, old, set),
                Then::Delete | Then::Nothing => Ok(Vec::new()),
            })?;
            for ((value, old), branches) in row.into_iter().zip(old).zip(&mut branches) {
                if value != old.expr() {
                    branches.push((self.copy(&is_chosen)?, value));
                }
            }
            if matches!(when.then, Then::Delete) {
                self.need_to_delete(&target.table);
                deletions.push(is_chosen);
            }
        }
        let row = branches.into_iter().zip(old).map(|(branches, old)| case(branches, old.expr()));
        Ok((row.collect(), not(Expr::any(deletions))))
    }

    /// Binds part of a WHEN clause, which sees only the sides that its rows have. The target is the last item.
    fn in_when<T>(
        &mut self,
        found: Found,
        target_item: usize,
        earlier: &[Expr],
        own: &Expr,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (turn, first_visible) = match found {
            Found::Both => (0, 0),
            Found::SourceOnly => (1, 1),
            Found::TargetOnly => (0, target_item),
        };
        self.level.scope.items.rotate_right(turn);
        self.level.scope.first_visible = first_visible;
        let bound = self.only_past(earlier, Some(own), bind);
        self.level.scope.first_visible = 0;
        self.level.scope.items.rotate_left(turn);
        bound
    }
}

fn check_reachable(whens: &[When]) -> Result<()> {
    let mut settled = Vec::new();
    for when in whens {
        if settled.contains(&when.found) {
            let message = "unreachable WHEN clause specified after unconditional WHEN clause";
            return Err(Error::new(SqlState::SyntaxError, message));
        }
        settled.extend(when.condition.is_none().then_some(when.found));
    }
    Ok(())
}

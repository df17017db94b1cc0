//! FOR UPDATE and FOR SHARE. A query that locks rows becomes a stage, and its readers scan what the stage kept.

use fulmar_functions::{Expr, Slot};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::{self, LockClause, LockType, NonBlock};

use super::Relation;
use crate::binder::Binder;
use crate::parse::syntax::{Positioned, checked_name, name_parts};
use crate::scope::Column;
use crate::statement::refuse_aggregate;
use crate::{Action, IfLocked, JoinKind, Lock, Plan, Stage, Strength};

/// Why the rows of a scan do not reach the output one for one.
#[derive(Clone, Copy)]
enum Obstacle {
    OuterJoin,
    Clause(&'static str),
}

/// One clause, with the first slot of the scan that it names.
struct Request {
    scan: Option<Slot>,
    strength: Strength,
    if_locked: IfLocked,
}

fn strength_of(clause: &LockClause) -> Strength {
    match clause.lock_type {
        LockType::Share => Strength::Share,
        LockType::Update => Strength::Update,
    }
}

fn refusal(strength: Strength, obstacle: Obstacle) -> Error {
    let problem = match obstacle {
        Obstacle::OuterJoin => "cannot be applied to the nullable side of an outer join".into(),
        Obstacle::Clause(clause) => format!("is not allowed with {clause}"),
    };
    Error::new(SqlState::FeatureNotSupported, format!("{} {problem}", strength.clause()))
}

/// For a query that has `construct`.
pub(super) fn refuse_locks(clauses: &[LockClause], construct: &'static str) -> Result<()> {
    clauses.first().map_or(Ok(()), |clause| Err(refusal(strength_of(clause), Obstacle::Clause(construct))))
}

impl Binder<'_> {
    /// Has the scans of a FROM clause that `clauses` cover yield their row ids, and gives those slots.
    pub(super) fn locked_scans(&mut self, from: &mut Plan, clauses: &[LockClause]) -> Result<Vec<(Slot, Lock)>> {
        let mut locks = Vec::new();
        if !clauses.is_empty() {
            let requests = clauses.iter().map(|clause| self.lock_request(clause)).collect::<Result<Vec<_>>>()?;
            self.lock_under(from, None, &requests, &mut locks)?;
        }
        Ok(locks)
    }

    fn lock_request(&self, clause: &LockClause) -> Result<Request> {
        let strength = strength_of(clause);
        let if_locked = match clause.nonblock {
            None => IfLocked::Wait,
            Some(NonBlock::SkipLocked) => IfLocked::Skip,
            Some(NonBlock::Nowait) => IfLocked::Fail,
        };
        let Some(name) = &clause.of else { return Ok(Request { scan: None, strength, if_locked }) };
        let (parts, words) = (name_parts(name)?, strength.clause());
        let error = |state, message: String| Error::new(state, message).at(name.position());
        let [name] = &parts[..] else {
            return Err(error(SqlState::SyntaxError, format!("{words} must specify unqualified relation names")));
        };
        let name = checked_name(name)?;
        let Some(item) = self.level.scope.items.iter().find(|item| item.name.as_deref() == Some(name)) else {
            let message = format!("relation \"{name}\" in {words} clause not found in FROM clause");
            return Err(error(SqlState::UndefinedTable, message));
        };
        match item.columns.first().filter(|_| item.table.is_some()) {
            Some(column) => Ok(Request { scan: Some(column.slot), strength, if_locked }),
            None => Err(error(SqlState::FeatureNotSupported, format!("{words} OF can only be applied to a table"))),
        }
    }

    fn lock_under(
        &mut self,
        plan: &mut Plan,
        obstacle: Option<Obstacle>,
        requests: &[Request],
        locks: &mut Vec<(Slot, Lock)>,
    ) -> Result<()> {
        let clause = |name| obstacle.or(Some(Obstacle::Clause(name)));
        let nullable = obstacle.or(Some(Obstacle::OuterJoin));
        let inputs: Vec<(&mut Plan, _)> = match plan {
            Plan::Scan { table, columns } => {
                let first = columns.first().map(|&(slot, _)| slot);
                let covering = || requests.iter().filter(|request| request.scan.is_none() || request.scan == first);
                let strongest = covering().map(|request| request.strength).max();
                let Some((strength, if_locked)) = strongest.zip(covering().map(|request| request.if_locked).max())
                else {
                    return Ok(());
                };
                let is_kept = |stage: &Stage| stage.output.as_ref().is_some_and(|kept| kept.id == table.id);
                if self.stages.iter().any(is_kept) || self.is_within_function(first) {
                    return Ok(());
                }
                obstacle.map_or(Ok(()), |obstacle| Err(refusal(strength, obstacle)))?;
                refuse_aggregate(table, strength.clause())?;
                if self.catalog.table(table.id).is_none() {
                    return Err(Error::unsupported(format!(
                        "{} of a system table or a past version",
                        strength.clause()
                    )));
                }
                self.need_to_lock(table, first);
                let slot = self.new_slot("row id");
                columns.push((slot, table.row_id_position()));
                locks.push((slot, Lock { table: table.clone(), strength, if_locked, skipped: None }));
                return Ok(());
            }
            Plan::Join { kind, left, right, .. } => match kind {
                JoinKind::Inner => vec![(left, obstacle), (right, obstacle)],
                JoinKind::Left => vec![(left, obstacle), (right, nullable)],
                JoinKind::Full => vec![(left, nullable), (right, nullable)],
                _ => vec![(left, obstacle)],
            },
            Plan::With { input, .. } => vec![(input, obstacle)],
            Plan::Aggregate { input, .. } => vec![(input, clause("GROUP BY, DISTINCT or aggregate functions"))],
            Plan::Window { input, .. } => vec![(input, clause("window functions"))],
            Plan::SetOp { inputs, .. } => {
                inputs.iter_mut().map(|(input, _)| (input, clause("UNION/INTERSECT/EXCEPT"))).collect()
            }
            other => other.inputs_mut().into_iter().map(|input| (input, obstacle)).collect(),
        };
        inputs.into_iter().try_for_each(|(input, obstacle)| self.lock_under(input, obstacle, requests, locks))
    }

    /// Once the select list is bound.
    pub(super) fn check_lockable(&self, select: &ast::Select, is_grouped: bool, clauses: &[LockClause]) -> Result<()> {
        let constructs = [
            (!matches!(select.distinct, None | Some(ast::Distinct::All)), "DISTINCT clause"),
            (is_grouped, "GROUP BY clause"),
            (select.having.is_some(), "HAVING clause"),
            (self.level.calls.aggregates > 0, "aggregate functions"),
            (self.level.calls.windows > 0, "window functions"),
            (self.level.calls.series > 0, "set-returning functions in the target list"),
        ];
        constructs.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| refuse_locks(clauses, name))
    }

    pub(super) fn stage_locks(&mut self, relation: Relation, locks: Vec<(Slot, Lock)>) -> Result<Relation> {
        if locks.is_empty() {
            return Ok(relation);
        }
        let Relation { plan, names, values } = relation;
        let column = |name: &str, expr: &Expr| Some(Column { name: name.into(), slot: expr.as_slot()?, ty: expr.ty });
        let mut columns: Vec<_> =
            names.iter().zip(&values).filter_map(|(name, value)| column(name, &value.expr)).collect();
        let (output, scan) = self.kept_rows("locked rows", &columns);
        columns.extend(locks.iter().map(|&(slot, _)| Column { name: "row id".into(), slot, ty: Type::Int8 }));
        let action = Action::Lock(locks.into_iter().map(|(_, lock)| lock).collect());
        self.add_stage(Stage { query: self.finish(plan, columns), action, output: Some(output) })?;
        Ok(Relation { plan: scan, names, values })
    }
}

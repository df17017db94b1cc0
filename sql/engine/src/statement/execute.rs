//! Gives a portal's statement its view, and runs it again if what it read changes before it can write.

use std::sync::Arc;

use fulmar_binder::{SessionCommand, Statement};
use fulmar_tables::View;
use fulmar_types::{Error, Result, SqlState, Value};

use super::rules::without_row_if;
use super::{Outcome, Response, Run};
use crate::plan::Plan;
use crate::{Portal, Session, Severity};

impl Session {
    /// Starts the portal's statement, or resumes one that a row limit stopped.
    pub async fn execute(&mut self, portal: &mut Portal) -> Result<Response> {
        let Some(plan) = &portal.statement.plan else { return Ok(Response::Empty) };
        self.read_mail()?;
        self.ensure_transaction();
        self.restart_timer();
        if portal.started || portal.view.is_some() {
            // A portal from before a savepoint outlives a failure, but must wait for the rollback.
            self.check_not_failed()?;
        }
        if portal.started {
            let finished = || format!("portal \"{}\" cannot be run", portal.name);
            self.lend_catalog_for_rest_of(portal);
            return match portal.statement.fields() {
                Some(_) => Ok(Response::Rows),
                None => Err(Error::new(SqlState::ObjectNotInPrerequisiteState, finished())),
            };
        }
        let response = match plan.indirect_command() {
            Some(_) => {
                let plan = plan.clone();
                Box::pin(self.follow(portal, plan)).await?
            }
            None => self.start(portal).await?,
        };
        self.read_mail().map(|()| response)
    }

    pub(crate) async fn start(&mut self, portal: &mut Portal) -> Result<Response> {
        let Some(plan) = &portal.statement.plan else { return Ok(Response::Empty) };
        portal.started = true;
        // A portal that was bound in advance must not keep a revoked right to write.
        let is_usable = |view: &View| {
            matches!(plan.bound.statement, Statement::Query(_))
                || view.catalog().schema_epoch() == self.own_catalog().schema_epoch()
        };
        let view = match portal.view.take().filter(is_usable) {
            Some(view) => view,
            None => self.view_for(&plan.source, Some(plan)).await?,
        };
        let outcome = if matches!(plan.bound.statement, Statement::Query(_))
            && plan.holds(view.catalog(), self.viewpoint)
            && needs_only_view(plan)
        {
            self.context.version = view.catalog().version();
            let view = self.engine.database.routing(view);
            Outcome::Rows(self.query(Run { plan, params: &portal.parameters, view: &view }).await?)
        } else {
            // Boxed, or every query would move a future as large as the largest statement's.
            let plan = plan.clone();
            Box::pin(self.run_until_settled(portal, plan, view)).await?
        };
        self.count_statement();
        Ok(match outcome {
            Outcome::Rows(rows) => {
                portal.rows = rows;
                Response::Rows
            }
            Outcome::Other(response) => response,
        })
    }

    /// Under READ COMMITTED, 40001 means that another transaction got to a row or a definition first and has
    /// committed. Nothing of the statement has reached the client by then.
    async fn run_until_settled(&mut self, portal: &mut Portal, mut plan: Arc<Plan>, mut view: View) -> Result<Outcome> {
        plan = self.current_plan(portal, plan, &view).await?;
        let takes_locks = match &plan.bound.statement {
            Statement::Session(command) => matches!(command, SessionCommand::Lock(_)),
            statement => !matches!(statement, Statement::Query(_)),
        };
        if !takes_locks {
            return self.run_once(&plan, &portal.parameters, view).await;
        }
        let start = self.restart_point();
        loop {
            match (self.run_once(&plan, &portal.parameters, view).await, &start) {
                (Err(error), Some(start)) if error.state() == SqlState::SerializationFailure => {
                    self.restart_from(start);
                    self.interrupts.check()?;
                    self.forget_catching_up();
                    view = self.view_for(&plan.source, Some(&plan)).await?;
                    plan = self.current_plan(portal, plan, &view).await?;
                }
                (outcome, _) => return outcome.inspect(|_| self.storage().end_statement()),
            }
        }
    }

    async fn run_once(&mut self, plan: &Arc<Plan>, params: &Arc<[Value]>, mut view: View) -> Result<Outcome> {
        let past = match plan.bound.past_reads.is_empty() {
            true => None,
            false => Box::pin(self.rebind_to_past(plan, params, &view)).await?,
        };
        // The client expects the result that it was told of. If that cannot be had, `attach_past` says why.
        let plan = past.as_ref().filter(|past| past.has_shape_of(plan)).unwrap_or(plan);
        self.context.version = view.catalog().version();
        for notice in &plan.bound.notices {
            let severity = if notice.state() == SqlState::Warning { Severity::Warning } else { Severity::Notice };
            self.notify(severity, notice.clone());
        }
        if plan.bound.reads_catalog {
            self.lend_catalog(&view);
        }
        if !plan.bound.system_tables.is_empty() {
            view = Box::pin(self.attach_system_tables(view, &plan.bound.system_tables)).await?;
        }
        if !plan.bound.past_reads.is_empty() {
            view = Box::pin(self.attach_past(view, &plan.bound.past_reads, params)).await?;
        }
        let outcome = self.run_statement(plan, params, view).await;
        match (outcome, &plan.bound.server_file) {
            (Ok(copy), Some(path)) => Box::pin(self.copy_with_file(path, copy)).await.map(Outcome::from),
            (Err(error), _) => Err(without_row_if(plan.bound.hides_rows, error)),
            (outcome, _) => outcome,
        }
    }
}

/// Whether the plan can run on a view as it is.
pub(crate) fn needs_only_view(plan: &Plan) -> bool {
    let bound = &plan.bound;
    !bound.reads_catalog && bound.notices.is_empty() && bound.past_reads.is_empty() && bound.system_tables.is_empty()
}

//! Starts a statement's query by the cheapest path that can answer it.

use std::pin::pin;

use fulmar_binder::Query;
use fulmar_exec::Execution;
use fulmar_functions::Context;
use fulmar_lookup::Lookup;
use fulmar_types::{Error, Result, Value};

use super::{Run, constants};
use crate::interrupt::StopOnDrop;
use crate::plan::{Plan, Shortcut};
use crate::{Rows, Session};

impl Session {
    pub(super) async fn query(&self, run: Run<'_>) -> Result<Rows> {
        if let Some(rows) = self.take_shortcut(run).await? {
            return Ok(rows);
        }
        let (_, rows) = Box::pin(self.plan_execution(run, true)).await?;
        Ok(rows.unwrap_or_default())
    }

    pub(super) fn shortcut<'a>(&self, plan: &'a Plan) -> Option<&'a Shortcut> {
        plan.shortcut.as_ref().filter(|_| self.settings.values().fast_path)
    }

    /// `None` if the query needs the executor.
    pub(super) async fn take_shortcut(&self, run: Run<'_>) -> Result<Option<Rows>> {
        match self.shortcut(run.plan) {
            None => Ok(None),
            Some(Shortcut::Lookup(lookup)) => self.look_up(lookup, run).await,
            Some(Shortcut::Constants(constants)) if constants.is_cheap => {
                constants::evaluate(query_of(run.plan)?, run.params, &self.context)
            }
            Some(Shortcut::Constants(_)) => {
                let (context, _stop) = self.detached_context();
                let (plan, params) = (run.plan.clone(), run.params.to_vec());
                let evaluate = move || constants::evaluate(query_of(&plan)?, &params, &context);
                self.interrupts.guard(self.engine.workers.compute(evaluate)).await
            }
        }
    }

    async fn look_up(&self, lookup: &Lookup, run: Run<'_>) -> Result<Option<Rows>> {
        let mut cells = Vec::new();
        let mut gather = |row: &[Value]| {
            cells.extend_from_slice(row);
            Ok(())
        };
        let rows = self.interrupts.guard(pin!(lookup.run(run.view, run.params, &self.context, &mut gather))).await?;
        Ok(rows.map(|rows| Rows::values(cells, rows as usize)))
    }

    /// Plans the query for the executor on a worker, and starts it there if `start`.
    pub(super) async fn plan_execution(&self, run: Run<'_>, start: bool) -> Result<(Execution, Option<Rows>)> {
        let (context, stop) = self.detached_context();
        let (engine, plan) = (self.engine.clone(), run.plan.clone());
        let (params, view) = (run.params.to_vec(), run.view.clone());
        let planning = self.engine.workers.compute(move || {
            let execution = engine.executor.prepare(query_of(&plan)?, &params, context, view)?;
            Ok((start.then(|| execution.run()), execution))
        });
        let (batches, execution) = self.interrupts.guard(planning).await?;
        Ok((execution, batches.map(|batches| Rows::stream(batches, stop))))
    }

    /// A context for work on other threads, which is cancelled when the guard is dropped.
    pub(super) fn detached_context(&self) -> (Context, StopOnDrop) {
        let stop = StopOnDrop::default();
        (Context { cancelled: stop.flag(), ..self.context.clone() }, stop)
    }
}

fn query_of(plan: &Plan) -> Result<&Query> {
    plan.query().ok_or_else(|| Error::internal("the statement has no query"))
}

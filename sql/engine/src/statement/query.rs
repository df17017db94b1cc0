//! Starts a statement's query by the cheapest path that can answer it.

use std::pin::pin;

use fulmar_binder::Query;
use fulmar_exec::Execution;
use fulmar_functions::Context;
use fulmar_lookup::Lookup;
use fulmar_types::{Error, Result, Value};
use tokio::runtime::Handle;

use super::{Run, are_small, constants};
use crate::interrupt::StopOnDrop;
use crate::plan::{Plan, Shortcut};
use crate::{Rows, Session};

impl Session {
    pub(super) async fn query(&self, run: Run<'_>) -> Result<Rows> {
        self.nth_query(run, 0).await
    }

    /// `index` is as for [`Plan::query`], here and below.
    pub(super) async fn nth_query(&self, run: Run<'_>, index: usize) -> Result<Rows> {
        if let Some(rows) = self.take_shortcut(run, index).await? {
            return Ok(rows);
        }
        let (_, rows) = Box::pin(self.plan_execution(run, index, true)).await?;
        Ok(rows.unwrap_or_default())
    }

    pub(super) fn shortcut<'a>(&self, plan: &'a Plan, index: usize) -> Option<&'a Shortcut> {
        plan.shortcuts.get(index)?.as_ref().filter(|_| self.settings.values().fast_path)
    }

    /// `None` if the query needs the executor.
    pub(super) async fn take_shortcut(&self, run: Run<'_>, index: usize) -> Result<Option<Rows>> {
        match self.shortcut(run.plan, index) {
            None => Ok(None),
            Some(_) if self.may_wait_for_values(run.plan) => Box::pin(self.take_shortcut_on_worker(run, index)).await,
            Some(Shortcut::Lookup { lookup, is_cheap: true }) if are_small(run.params) => {
                self.interrupts.guard(pin!(look_up(lookup, run, &self.context))).await
            }
            Some(Shortcut::Constants(constants)) if constants.is_cheap && are_small(run.params) => {
                constants::evaluate(query_of(run.plan, index)?, run.params, &self.context)
            }
            Some(_) => Box::pin(self.take_shortcut_on_worker(run, index)).await,
        }
    }

    /// If so, none of the statement's expressions may be evaluated on the connection's thread.
    pub(super) fn may_wait_for_values(&self, plan: &Plan) -> bool {
        plan.bound.moves_sequences && self.engine.blocks.is_some()
    }

    async fn take_shortcut_on_worker(&self, run: Run<'_>, index: usize) -> Result<Option<Rows>> {
        let (context, _stop) = self.detached_context();
        let (plan, params, view) = (run.plan.clone(), run.params.clone(), run.view.clone());
        let answer = move || match &plan.shortcuts[index] {
            Some(Shortcut::Lookup { lookup, .. }) => {
                Handle::current().block_on(look_up(lookup, Run { plan: &plan, params: &params, view: &view }, &context))
            }
            _ => constants::evaluate(query_of(&plan, index)?, &params, &context),
        };
        self.interrupts.guard(self.engine.workers.compute(answer)).await
    }

    /// Plans the query for the executor on a worker, and starts it there if `start`.
    pub(super) async fn plan_execution(
        &self,
        run: Run<'_>,
        index: usize,
        start: bool,
    ) -> Result<(Execution, Option<Rows>)> {
        let (context, stop) = self.detached_context();
        let (engine, plan) = (self.engine.clone(), run.plan.clone());
        let (params, view) = (run.params.clone(), run.view.clone());
        let planning = self.engine.workers.compute(move || {
            let execution =
                engine.executor.prepare(query_of(&plan, index)?, plan.reuses.get(index), &params, context, view)?;
            Ok((start.then(|| execution.run()), execution))
        });
        let (batches, execution) = self.interrupts.guard(planning).await?;
        Ok((execution, batches.map(|batches| Rows::stream(batches, stop))))
    }

    /// A context for work on other threads, which is cancelled when the guard is dropped.
    pub(super) fn detached_context(&self) -> (Context, StopOnDrop) {
        let stop = StopOnDrop::default();
        let values = self.settings.values();
        let (optimizations, prefetch, distribution) = (values.optimizations(), values.prefetch, values.distribution);
        (Context { cancelled: stop.flag(), optimizations, prefetch, distribution, ..self.context.clone() }, stop)
    }
}

async fn look_up(lookup: &Lookup, run: Run<'_>, context: &Context) -> Result<Option<Rows>> {
    let mut cells = Vec::new();
    let mut gather = |row: &[Value]| {
        cells.extend_from_slice(row);
        Ok(())
    };
    let rows = lookup.run(run.view, run.params, context, &mut gather).await?;
    Ok(rows.map(|rows| Rows::values(cells, rows as usize)))
}

pub(super) fn query_of(plan: &Plan, index: usize) -> Result<&Query> {
    plan.query(index).ok_or_else(|| Error::internal("the statement has no query"))
}

//! Statements that write or lock rows, a stage at a time.
//!
//! Each stage's query is answered like any other, so a write by key starts as a lookup. A few rows are then applied
//! on the connection's thread, and more are streamed by a worker. All is done before the client gets a row, so a
//! statement that meets a concurrent change can still start again.
//!
//! | module | job |
//! | --- | --- |
//! | `apply`, `upsert` | from a query's rows to deletes and inserts |
//! | `lock` | table locks, and FOR UPDATE |
//! | `projection` | RETURNING and DO UPDATE without the executor |
//! | `explain` | the stages in EXPLAIN |

mod apply;
mod explain;
mod lock;
mod projection;
mod upsert;

use std::pin::pin;
use std::sync::Arc;

use fulmar_binder::{Action, Change, Query, Stage, Staged, Write};
use fulmar_state::{RowSet, Table, TableId};
use fulmar_tables::{Attached, TableLock, View};
use fulmar_types::{Error, Result, SqlState, Type, Value};

use self::apply::{Writing, Written};
use self::projection::Projection;
use super::explain::Path;
use super::{Outcome, Run, Tag, are_small, cost};
use crate::block::{Block, Inputs};
use crate::{Rows, Session};

/// What can be decided about a stage, or about the result after the last, before it runs.
pub struct Route {
    /// In place of its query.
    projection: Option<Projection>,
    conflict_update: Option<Projection>,
    /// Whether a write of a few rows is sure to take little time.
    is_cheap: bool,
}

impl Route {
    pub fn all_of(staged: &Staged) -> Vec<Self> {
        let is_kept = |id| staged.stages.iter().flat_map(|stage| &stage.output).any(|output| output.id == id);
        let route = |query: &Query, write: Option<&Write>| {
            let update = write.and_then(|write| write.change.conflict_update());
            let conflict_update =
                update.and_then(|update| Projection::recognize(&update.query, |id| id == update.conflicts.id));
            let rules = write.into_iter().map(|write| &write.rules);
            let mut exprs = rules.flat_map(|rules| {
                rules.generated.iter().map(|(_, expr)| expr).chain(rules.checks.iter().map(|(_, expr)| expr))
            });
            let is_cheap = exprs.all(cost::is_cheap)
                && (update.is_none() || conflict_update.as_ref().is_some_and(|projection| projection.is_cheap));
            Self { projection: Projection::recognize(query, is_kept), conflict_update, is_cheap }
        };
        let stages = staged.stages.iter().map(|stage| route(&stage.query, stage.write()));
        stages.chain(staged.result.iter().map(|query| route(query, None))).collect()
    }
}

/// The words of a write's tag.
pub fn command_tag(change: &Change) -> &'static str {
    // The zero is where the OID of a single inserted row once stood.
    if matches!(change, Change::Insert | Change::Upsert(_)) { "INSERT 0" } else { change.command() }
}

fn types_of(table: &Table) -> impl Iterator<Item = Type> + Clone {
    table.columns.iter().map(|column| column.ty)
}

/// What the stages of one run have left for those after them.
struct Flow<'a> {
    run: Run<'a>,
    /// The client's, and then the statement's scalars.
    params: Arc<[Value]>,
    kept: Vec<(&'a Arc<Table>, Vec<Block>)>,
    /// The statement's view with the first so many of `kept` attached. Most statements never need it.
    attached: Option<(View, usize)>,
    removed: Vec<(TableId, RowSet)>,
    /// For EXPLAIN ANALYZE: how the query of each index was answered.
    paths: Option<Vec<(usize, Path)>>,
}

impl<'a> Flow<'a> {
    fn new(run: Run<'a>) -> Self {
        Self { run, params: run.params.clone(), kept: Vec::new(), attached: None, removed: Vec::new(), paths: None }
    }

    fn keep(&mut self, staged: &Staged, output: &'a Arc<Table>, blocks: Vec<Block>) -> Result<()> {
        let first = self.run.params.len();
        for (&(_, column), index) in staged.scalars.iter().zip(first..).filter(|((of, _), _)| *of == output.id) {
            if blocks.iter().map(Block::len).sum::<usize>() > 1 {
                let message = "more than one row returned by a subquery used as an expression";
                return Err(Error::new(SqlState::CardinalityViolation, message));
            }
            let only = blocks.iter().find(|block| block.len() > 0);
            let mut params = self.params.to_vec();
            params.resize(first + staged.scalars.len(), Value::Null);
            params[index] = only.map_or(Value::Null, |block| block.value(0, column, output.columns[column].ty));
            self.params = params.into();
        }
        self.kept.push((output, blocks));
        Ok(())
    }

    fn view_with_kept(&mut self) -> Result<&View> {
        if self.kept.is_empty() {
            return Ok(self.run.view);
        }
        let (mut view, attached) = self.attached.take().unwrap_or_else(|| (self.run.view.clone(), 0));
        for (table, blocks) in &self.kept[attached..] {
            let batches = blocks.iter().map(|block| block.to_batch(types_of(table))).collect::<Result<_>>()?;
            view = view.attach(table.id, Attached::rows(Arc::clone(table), batches));
        }
        Ok(&self.attached.insert((view, self.kept.len())).0)
    }

    fn removed(&self, table: TableId) -> RowSet {
        self.removed.iter().rfind(|(of, _)| *of == table).map(|(_, rows)| rows.clone()).unwrap_or_default()
    }
}

impl Session {
    pub(super) async fn modify(&mut self, staged: &Staged, run: Run<'_>) -> Result<Outcome> {
        let (count, rows) = self.run_stages(staged, &mut Flow::new(run)).await?;
        Ok(match (rows, staged.own_write()) {
            (None, Some(write)) => Tag::counting(command_tag(&write.change), count).into(),
            (rows, _) => Outcome::Rows(rows.unwrap_or_default()),
        })
    }

    pub(super) async fn returned_rows(&mut self, staged: &Staged, run: Run<'_>) -> Result<Rows> {
        Ok(self.run_stages(staged, &mut Flow::new(run)).await?.1.unwrap_or_default())
    }

    /// Gives the number of rows that the last write changed, and the result.
    async fn run_stages<'a>(&mut self, staged: &'a Staged, flow: &mut Flow<'a>) -> Result<(u64, Option<Rows>)> {
        let may_write = self.admit(staged, flow.run.view).await?;
        let mut count = 0;
        for (index, stage) in staged.stages.iter().enumerate() {
            let kept = match &stage.action {
                Action::Write(_) if !may_write => Vec::new(),
                Action::Write(write) => {
                    let written = self.write_stage(flow, index, stage, write).await?;
                    if index + 1 < staged.stages.len() {
                        flow.removed.push((write.table.id, written.removed));
                    }
                    count = written.count;
                    written.kept
                }
                Action::Lock(locks) => {
                    Box::pin(self.lock_stage(flow, index, stage.query.columns.len() - locks.len(), locks)).await?
                }
                Action::Keep => Box::pin(self.whole_answer(flow, index)).await?,
            };
            if let Some(output) = &stage.output {
                flow.keep(staged, output, kept)?;
            }
        }
        let Some(result) = &staged.result else { return Ok((count, None)) };
        // An error in the result must undo the writes, even if the client never fetches that far.
        let blocks = Box::pin(self.whole_answer(flow, staged.stages.len())).await?;
        Ok((count, Some(Rows::of_blocks(blocks, result.columns.iter().map(|column| column.ty))?)))
    }

    /// Locks the tables. False if the writes are to do nothing.
    async fn admit(&mut self, staged: &Staged, view: &View) -> Result<bool> {
        let mut may_write = true;
        // Backwards, so that a refusal names the statement's own command.
        for stage in staged.stages.iter().rev() {
            match &stage.action {
                Action::Write(write) => {
                    may_write = self.begin_write_to(&write.table, write.change.command()).await?;
                    if may_write {
                        self.lock_table_for_rows(&write.table, TableLock::RowExclusive).await?;
                    }
                    if may_write && matches!(write.change, Change::DeleteKeys) {
                        // From here on no flush merges the facts that the query will see with later ones.
                        Box::pin(self.storage().delete_keys(view, &write.table, Vec::new())).await?;
                    }
                }
                Action::Lock(locks) => {
                    for lock in locks {
                        self.check_writable(&format!("SELECT {}", lock.strength.clause()))?;
                        self.lock_table_for_rows(&lock.table, TableLock::RowShare).await?;
                    }
                }
                Action::Keep => {}
            }
        }
        Ok(may_write)
    }

    async fn whole_answer(&self, flow: &mut Flow<'_>, index: usize) -> Result<Vec<Block>> {
        let rows = self.stage_rows(flow, index, None).await?;
        self.interrupts.guard(pin!(rows.into_blocks())).await
    }

    /// Starts the statement's query of this index, on another view than the flow's if one is given.
    async fn stage_rows(&self, flow: &mut Flow<'_>, index: usize, view: Option<&View>) -> Result<Rows> {
        let (plan, params) = (flow.run.plan, &flow.params.clone());
        if let Some(projection) = &plan.routes[index].projection {
            flow.paths.iter_mut().for_each(|paths| paths.push((index, Path::Kept)));
            return Box::pin(self.project(flow, index, projection)).await;
        }
        let is_traced = flow.paths.is_some();
        let view = match view {
            Some(view) => view,
            None => flow.view_with_kept()?,
        };
        let run = Run { plan, params, view };
        if !is_traced {
            return self.nth_query(run, index).await;
        }
        let (rows, path) = Box::pin(self.trace(run, index, true)).await?;
        flow.paths.iter_mut().for_each(|paths| paths.retain(|(of, _)| *of != index));
        flow.paths.get_or_insert_default().push((index, path));
        Ok(rows.unwrap_or_default())
    }

    async fn project(&self, flow: &Flow<'_>, index: usize, projection: &Projection) -> Result<Rows> {
        let source = flow.kept.iter().find(|(table, _)| table.id == projection.source);
        let blocks = source.ok_or_else(|| Error::internal("a stage reads rows that none has kept"))?.1.clone();
        let is_small = match &blocks[..] {
            [Block::Rows(rows)] => {
                Rows::is_few(rows.iter().map(Vec::len).sum()) && rows.iter().all(|row| are_small(row))
            }
            blocks => blocks.is_empty(),
        };
        let (plan, params) = (flow.run.plan.clone(), flow.params.clone());
        let compute = move |context: &_| {
            let (projection, query) =
                plan.routes[index].projection.as_ref().zip(plan.query(index)).ok_or_else(no_stage)?;
            let inputs = Inputs { params: &params, context };
            let blocks = blocks.into_iter().map(|block| projection.apply(block, inputs)).collect::<Result<_>>()?;
            Rows::of_blocks(blocks, query.columns.iter().map(|column| column.ty))
        };
        if is_small && projection.is_cheap && are_small(&flow.params) && !self.may_wait_for_values(flow.run.plan) {
            return compute(&self.context);
        }
        let (context, _stop) = self.detached_context();
        self.interrupts.guard(self.engine.workers.compute(move || compute(&context))).await
    }

    async fn write_stage(
        &mut self,
        flow: &mut Flow<'_>,
        index: usize,
        stage: &Stage,
        write: &Write,
    ) -> Result<Written> {
        let rows = self.stage_rows(flow, index, None).await?;
        let (Run { plan, view, .. }, params) = (flow.run, &flow.params.clone());
        let (route, removed) = (&plan.routes[index], flow.removed(write.table.id));
        if !(route.is_cheap && rows.are_few()) || self.may_wait_for_values(plan) {
            let run = Run { plan, params, view: flow.view_with_kept()? };
            return Box::pin(self.write_on_worker(run, index, rows, removed)).await;
        }
        let (storage, interrupts, context, engine) = self.storage_and_rest();
        let writing =
            Writing { stage, write, route, inputs: Inputs { params, context }, view, executor: &engine.executor };
        interrupts.guard(pin!(writing.run(storage, rows, removed))).await
    }

    async fn write_on_worker(&mut self, run: Run<'_>, index: usize, rows: Rows, removed: RowSet) -> Result<Written> {
        let (mut storage, (context, _stop)) = (self.take_storage(), self.detached_context());
        let (engine, plan, params, view) =
            (self.engine.clone(), run.plan.clone(), run.params.clone(), run.view.clone());
        let task = self.engine.workers.spawn(async move {
            let stage = plan.staged().and_then(|staged| staged.stages.get(index)).ok_or_else(no_stage)?;
            let (write, route) = (stage.write().ok_or_else(no_stage)?, &plan.routes[index]);
            let inputs = Inputs { params: &params, context: &context };
            let writing = Writing { stage, write, route, inputs, view: &view, executor: &engine.executor };
            let written = writing.run(&mut storage, rows, removed).await?;
            Ok((storage, written))
        });
        let (storage, written) = self.interrupts.guard(task).await?;
        self.restore_storage(storage);
        Ok(written)
    }
}

fn no_stage() -> Error {
    Error::internal("the statement has no such stage")
}

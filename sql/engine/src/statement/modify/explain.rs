//! EXPLAIN of a statement with stages: a heading for each, in the order in which they run, over its query's plan.

use fulmar_binder::{Action, Change, Stage, Staged};
use fulmar_exec::PlanStep;
use fulmar_state::RowSet;
use fulmar_types::Result;

use super::Flow;
use super::lock::without;
use crate::Session;
use crate::statement::Run;
use crate::statement::explain::Path;

impl Session {
    /// With `analyze` it also gives the number of rows that the statement's tag would.
    pub(in crate::statement) async fn explain_stages(
        &mut self,
        staged: &Staged,
        analyze: bool,
        run: Run<'_>,
    ) -> Result<(Vec<PlanStep>, Option<u64>)> {
        let mut flow = Flow { paths: Some(Vec::new()), ..Flow::new(run) };
        let count = if analyze {
            Some(match self.run_stages(staged, &mut flow).await? {
                (_, Some(rows)) => self.count(rows).await?,
                (written, None) => written,
            })
        } else {
            self.plan_stages(staged, &mut flow).await?;
            None
        };
        let mut steps = Vec::new();
        for (index, path) in flow.paths.unwrap_or_default() {
            match (staged.stages.get(index), &path) {
                (Some(stage), _) => steps.push(path.under(heading(stage), analyze)),
                (None, Path::Kept) => {}
                (None, _) => steps.push(path.under("Output", analyze)),
            }
        }
        Ok((steps, count))
    }

    /// Plans each query as if the stages before it had kept no rows.
    async fn plan_stages<'a>(&self, staged: &'a Staged, flow: &mut Flow<'a>) -> Result<()> {
        for output in staged.stages.iter().flat_map(|stage| &stage.output) {
            flow.keep(staged, output, Vec::new())?;
        }
        let (mut view, none) = (flow.view_with_kept()?.clone(), RowSet::default());
        for stage in &staged.stages {
            if let Action::Lock(locks) = &stage.action {
                view = locks.iter().map(|lock| (lock, &none)).try_fold(view, without)?;
            }
        }
        for (index, route) in flow.run.plan.routes.iter().enumerate() {
            let path = match route.projection {
                Some(_) => Path::Kept,
                None => self.trace(Run { view: &view, params: &flow.params, ..flow.run }, index, false).await?.1,
            };
            flow.paths.get_or_insert_default().push((index, path));
        }
        Ok(())
    }
}

fn heading(stage: &Stage) -> String {
    match &stage.action {
        Action::Keep => "Materialize".into(),
        Action::Lock(locks) => {
            format!("LockRows on {}", locks.iter().map(|lock| lock.table.name.as_str()).collect::<Vec<_>>().join(", "))
        }
        Action::Write(write) => {
            let name = &write.table.name;
            match &write.change {
                Change::Insert => format!("Insert on {name}"),
                Change::Upsert(on_conflict) => {
                    let keys = on_conflict.arbiters.iter().map(|&key| write.table.keys[key].name.as_str());
                    let action = if on_conflict.update.is_some() { "update" } else { "nothing" };
                    format!("Insert on {name}, on conflict ({}) do {action}", keys.collect::<Vec<_>>().join(", "))
                }
                Change::Update => format!("Update on {name}"),
                Change::Delete | Change::DeleteKeys => format!("Delete on {name}"),
                Change::Merge => format!("Merge on {name}"),
            }
        }
    }
}

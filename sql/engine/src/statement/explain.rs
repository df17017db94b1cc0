//! EXPLAIN, which names the path that a statement takes, and with ANALYZE runs it.

use std::time::Instant;

use fulmar_binder::{ExplainOptions, Statement};
use fulmar_exec::{Execution, PlanStep};
use fulmar_types::{Result, name_enums};

use super::Run;
use super::plan_text::{Totals, print};
use super::query::query_of;
use crate::plan::Shortcut;
use crate::{Rows, Session};

/// How a query is answered.
pub enum Path {
    Shortcut(PlanStep),
    Executor(Box<Execution>),
    /// Straight from the rows that an earlier stage kept.
    Kept,
}

impl Path {
    /// With `analyze`, only once the query's rows have been read.
    pub fn described(self, analyze: bool) -> PlanStep {
        match self {
            Self::Shortcut(step) => step,
            Self::Executor(execution) => execution.explain(analyze),
            Self::Kept => result(),
        }
    }

    /// As the input of a step of this title.
    pub fn under(self, title: impl Into<String>, analyze: bool) -> PlanStep {
        PlanStep::unplanned(title, Vec::new(), Some(self.described(analyze)))
    }
}

fn result() -> PlanStep {
    PlanStep::unplanned("Result", Vec::new(), None)
}

impl Session {
    pub(super) async fn explain(
        &mut self,
        statement: &Statement,
        options: ExplainOptions,
        run: Run<'_>,
    ) -> Result<Rows> {
        let (started, analyze) = (Instant::now(), options.analyze);
        let (stages, count) = match statement {
            Statement::Staged(staged) => self.explain_stages(staged, analyze, run).await?,
            Statement::CreateTableAs { definition, source } => {
                let heading = format!("Create table {}", definition.table.name);
                let table = if analyze { self.create_table(definition).await? } else { None };
                if source.is_none() || (analyze && table.is_none()) {
                    return Ok(Rows::texts(
                        print(&[PlanStep::unplanned(heading, Vec::new(), None)], None, options)?,
                        1,
                    ));
                }
                let (rows, path) = self.trace(run, 0, analyze).await?;
                let count = match rows.zip(table) {
                    Some((rows, table)) => Some(self.store(&table, rows).await?),
                    None => None,
                };
                (vec![path.under(heading, analyze)], count)
            }
            _ => {
                let (rows, path) = self.trace(run, 0, analyze).await?;
                let count = match rows {
                    Some(rows) => Some(self.count(rows).await?),
                    None => None,
                };
                (vec![path.described(analyze).yielding(query_of(run.plan, 0)?)], count)
            }
        };
        let totals = count.map(|rows| Totals { rows, milliseconds: started.elapsed().as_secs_f64() * 1000.0 });
        let (mut lines, names) = (print(&stages, totals, options)?, self.own_names());
        lines.iter_mut().for_each(|line| name_enums(line, &names));
        Ok(Rows::texts(lines, 1))
    }

    /// Finds the path of the statement's query of this index, and starts it if `start`.
    pub(super) async fn trace(&self, run: Run<'_>, index: usize, start: bool) -> Result<(Option<Rows>, Path)> {
        // A lookup may decline once it sees the data, which only running it can show.
        let view = run.view.clone().tracing();
        let rows = if start { self.take_shortcut(Run { view: &view, ..run }, index).await? } else { None };
        Ok(match self.shortcut(run.plan, index).filter(|_| rows.is_some() || !start) {
            Some(Shortcut::Lookup { lookup, .. }) => {
                let ((title, mut details), servers) = (lookup.explain(), view.traced());
                details.extend((!servers.is_empty()).then(|| ("Servers", servers.join(", "))));
                (rows, Path::Shortcut(PlanStep::unplanned(title, details, None)))
            }
            Some(Shortcut::Constants(_)) => (rows, Path::Shortcut(result())),
            None => {
                let (execution, rows) = self.plan_execution(run, index, start).await?;
                (rows, Path::Executor(Box::new(execution)))
            }
        })
    }

    pub(super) async fn count(&self, mut rows: Rows) -> Result<u64> {
        let mut count = 0;
        while let Some(chunk) = self.fetch(&mut rows, usize::MAX).await? {
            count += chunk.rows() as u64;
        }
        Ok(count)
    }
}

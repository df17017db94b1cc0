//! EXPLAIN, which names the path that a statement takes, and with ANALYZE runs it.

use std::time::Instant;

use fulmar_binder::Statement;
use fulmar_exec::Execution;
use fulmar_types::Result;

use super::Run;
use crate::plan::Shortcut;
use crate::{Rows, Session};

/// How a query is answered.
pub enum Path {
    Shortcut(Vec<String>),
    Executor(Box<Execution>),
    /// Straight from the rows that an earlier stage kept.
    Kept,
}

impl Path {
    /// With `analyze`, only once the query's rows have been read.
    pub fn lines(self, analyze: bool) -> Vec<String> {
        match self {
            Self::Shortcut(lines) => lines,
            Self::Executor(execution) => execution.explain(analyze),
            Self::Kept => vec!["Result".to_owned()],
        }
    }
}

pub fn indented(heading: String, lines: Vec<String>) -> Vec<String> {
    [heading].into_iter().chain(lines.iter().map(|line| format!("  {line}"))).collect()
}

impl Session {
    pub(super) async fn explain(&mut self, statement: &Statement, analyze: bool, run: Run<'_>) -> Result<Rows> {
        let started = Instant::now();
        let (mut lines, count) = match statement {
            Statement::Staged(staged) => self.explain_stages(staged, analyze, run).await?,
            Statement::CreateTableAs { definition, if_not_exists, source } => {
                let heading = format!("Create table {}", definition.name);
                let table = if analyze { self.create_table(definition, *if_not_exists).await? } else { None };
                if source.is_none() || (analyze && table.is_none()) {
                    return Ok(Rows::texts([heading], 1));
                }
                let (rows, path) = self.trace(run, 0, analyze).await?;
                let count = match rows.zip(table) {
                    Some((rows, table)) => Some(self.store(&table, rows).await?),
                    None => None,
                };
                (indented(heading, path.lines(analyze)), count)
            }
            _ => {
                let (rows, path) = self.trace(run, 0, analyze).await?;
                let count = match rows {
                    Some(rows) => Some(self.count(rows).await?),
                    None => None,
                };
                (path.lines(analyze), count)
            }
        };
        if let Some(count) = count {
            lines.push(format!("Rows: {count}"));
            lines.push(format!("Execution Time: {:.3} ms", started.elapsed().as_secs_f64() * 1000.0));
        }
        Ok(Rows::texts(lines, 1))
    }

    /// Finds the path of the statement's query of this index, and starts it if `start`.
    pub(super) async fn trace(&self, run: Run<'_>, index: usize, start: bool) -> Result<(Option<Rows>, Path)> {
        // A lookup may decline once it sees the data, which only running it can show.
        let rows = if start { self.take_shortcut(run, index).await? } else { None };
        Ok(match self.shortcut(run.plan, index).filter(|_| rows.is_some() || !start) {
            Some(Shortcut::Lookup { lookup, .. }) => (rows, Path::Shortcut(lookup.explain())),
            Some(Shortcut::Constants(_)) => (rows, Path::Shortcut(vec!["Result".to_owned()])),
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

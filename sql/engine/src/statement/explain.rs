//! EXPLAIN, which names the path that a statement takes, and with ANALYZE runs it.

use std::time::Instant;

use fulmar_binder::Statement;
use fulmar_types::Result;

use super::Run;
use crate::plan::Shortcut;
use crate::{Rows, Session};

impl Session {
    pub(super) async fn explain(&mut self, statement: &Statement, analyze: bool, run: Run<'_>) -> Result<Rows> {
        let started = Instant::now();
        let (heading, target) = match statement {
            Statement::Insert { table, .. } => {
                if analyze {
                    self.check_writable("INSERT")?;
                }
                (Some(format!("Insert on {}", table.name)), Some(table.clone()))
            }
            Statement::CreateTableAs { definition, if_not_exists, source } => {
                let heading = format!("Create table {}", definition.name);
                let mut table = None;
                if analyze {
                    self.check_writable("CREATE TABLE AS")?;
                    table = self.create_table(definition, *if_not_exists)?;
                }
                if source.is_none() || (analyze && table.is_none()) {
                    return Ok(Rows::texts([heading], 1));
                }
                (Some(heading), table)
            }
            _ => (None, None),
        };

        // A lookup may decline once it sees the data, which only running it can show.
        let rows = if analyze { self.take_shortcut(run).await? } else { None };
        let (rows, mut lines, execution) = match self.shortcut(run.plan).filter(|_| rows.is_some() || !analyze) {
            Some(Shortcut::Lookup { lookup, .. }) => (rows, lookup.explain(), None),
            Some(Shortcut::Constants(_)) => (rows, vec!["Result".to_owned()], None),
            None => {
                let (execution, rows) = self.plan_execution(run, analyze).await?;
                (rows, Vec::new(), Some(execution))
            }
        };
        let count = match (rows, target) {
            (Some(rows), Some(table)) => Some(self.store(&table, rows).await?),
            (Some(rows), None) => Some(self.count(rows).await?),
            (None, _) => None,
        };

        lines.extend(execution.into_iter().flat_map(|execution| execution.explain(analyze)));
        if let Some(heading) = heading {
            lines = [heading].into_iter().chain(lines.iter().map(|line| format!("  {line}"))).collect();
        }
        if let Some(count) = count {
            lines.push(format!("Rows: {count}"));
            lines.push(format!("Execution Time: {:.3} ms", started.elapsed().as_secs_f64() * 1000.0));
        }
        Ok(Rows::texts(lines, 1))
    }

    async fn count(&self, mut rows: Rows) -> Result<u64> {
        let mut count = 0;
        while let Some(chunk) = self.fetch(&mut rows, usize::MAX).await? {
            count += chunk.rows() as u64;
        }
        Ok(count)
    }
}

//! Runs a portal's statement.

mod constants;
mod copy;
mod copy_file;
mod cost;
mod define;
mod execute;
mod explain;
mod modify;
mod plan_text;
mod query;
mod rules;
mod write;

use std::sync::Arc;

use fulmar_binder::Statement;
use fulmar_tables::View;
use fulmar_types::{Result, Value};

use crate::plan::Plan;
use crate::{Rows, Session};
pub use constants::Constants;
pub use copy::{CopyIn, CopyLayout, CopyOut};
pub use cost::{are_small, is_cheap_lookup};
pub(crate) use define::{lock_changed, stage};
pub(crate) use execute::needs_only_view;
pub use modify::{Route, command_tag};

/// The words that report a statement's success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag {
    pub command: &'static str,
    pub rows: Option<u64>,
}

impl Tag {
    pub fn plain(command: &'static str) -> Self {
        Self { command, rows: None }
    }

    pub fn counting(command: &'static str, rows: u64) -> Self {
        Self { command, rows: Some(rows) }
    }
}

/// What the caller of [`Session::execute`] is to do next.
pub enum Response {
    /// There was no statement.
    Empty,
    Done(Tag),
    /// Fetch the portal's rows.
    Rows,
    CopyIn(Box<CopyIn>),
    CopyOut(Box<CopyOut>),
}

pub(crate) enum Outcome {
    Rows(Rows),
    Other(Response),
}

impl From<Tag> for Outcome {
    fn from(tag: Tag) -> Self {
        Self::Other(Response::Done(tag))
    }
}

/// One run of a plan.
#[derive(Clone, Copy)]
struct Run<'a> {
    plan: &'a Arc<Plan>,
    params: &'a Arc<[Value]>,
    view: &'a View,
}

impl Session {
    async fn run_statement(&mut self, plan: &Arc<Plan>, params: &Arc<[Value]>, view: View) -> Result<Outcome> {
        // A small write never waits, so this is where a long run of them notices a cancel request.
        if plan.source.session_command().is_none() {
            self.interrupts.check()?;
        }
        let view = self.engine.database.routing(view);
        let run = Run { plan, params, view: &view };
        Ok(match &plan.bound.statement {
            Statement::Query(_) => Outcome::Rows(self.query(run).await?),
            Statement::Session(command) => self.run_command(&plan.source, command).await?,
            Statement::Explain { statement, options } => {
                Outcome::Rows(Box::pin(self.explain(statement, *options, run)).await?)
            }
            Statement::CopyFrom { table, columns, defaults, rules, options, filter } => {
                let copy = Box::pin(self.copy_from(table, columns, defaults, rules, options, filter.as_ref())).await?;
                Outcome::Other(Response::CopyIn(Box::new(copy.hiding_rows(plan.bound.hides_rows))))
            }
            Statement::CopyTo { source, options } => {
                Outcome::Other(Response::CopyOut(Box::new(self.copy_to(source, options, run).await?)))
            }
            Statement::CopyStagedTo { source, options } => {
                Outcome::Other(Response::CopyOut(Box::new(Box::pin(self.copy_staged_to(source, options, run)).await?)))
            }
            Statement::Staged(staged) => self.modify(staged, run).await?,
            Statement::Define { tag } => {
                // A rewrite would keep the files that it replaces.
                drop(view);
                self.define(&plan.source, tag).await?;
                Tag::plain(tag).into()
            }
            Statement::CreateTableAs { definition, source } => {
                match self.create_table(definition).await?.filter(|_| source.is_some()) {
                    Some(table) => {
                        let rows = self.query(run).await?;
                        Tag::counting("SELECT", self.store(&table, rows).await?).into()
                    }
                    None if definition.table.materialized.is_some() => Tag::plain("CREATE MATERIALIZED VIEW").into(),
                    None => Tag::plain("CREATE TABLE AS").into(),
                }
            }
            Statement::Refresh { table, source } => {
                const TAG: &str = "REFRESH MATERIALIZED VIEW";
                self.define(&plan.source, TAG).await?;
                if source.is_some() && self.begin_write(TAG).await? {
                    let saved = self.settings.save();
                    let stored = async {
                        let rows = self.query(run).await?;
                        self.store(table, rows).await
                    }
                    .await;
                    self.restore_settings(&saved);
                    stored?;
                }
                Tag::plain(TAG).into()
            }
            Statement::Vacuum { tables } => {
                // It would keep the files that are replaced from being deleted.
                drop(view);
                self.vacuum(tables).await?;
                Tag::plain("VACUUM").into()
            }
            // Every file is written with its statistics, so they are never out of date.
            Statement::Analyze { .. } => Tag::plain("ANALYZE").into(),
        })
    }
}

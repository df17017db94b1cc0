//! Runs a portal's statement.

mod constants;
mod copy;
mod cost;
mod explain;
mod query;
mod write;

use std::sync::Arc;

use fulmar_binder::Statement;
use fulmar_tables::View;
use fulmar_types::{Error, Result, SqlState, Value};

use crate::plan::Plan;
use crate::{Portal, Rows, Session, Severity};
pub use constants::Constants;
pub use copy::{CopyIn, CopyLayout, CopyOut};
pub use cost::{are_small, is_cheap_lookup};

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
    /// Starts the portal's statement, or resumes one that a row limit stopped.
    pub async fn execute(&mut self, portal: &mut Portal) -> Result<Response> {
        let Some(plan) = &portal.statement.plan else { return Ok(Response::Empty) };
        self.ensure_transaction();
        self.restart_timer();
        if portal.started {
            let finished = || format!("portal \"{}\" cannot be run", portal.name);
            return match plan.fields {
                Some(_) => Ok(Response::Rows),
                None => Err(Error::new(SqlState::ObjectNotInPrerequisiteState, finished())),
            };
        }
        portal.started = true;

        let view = match portal.view.take() {
            Some(view) => view,
            None => self.view_for(&plan.source)?,
        };
        let rebound;
        let plan = if plan.schema_epoch == view.catalog().schema_epoch() {
            plan
        } else {
            rebound = Box::pin(self.rebind(plan, &view)).await?;
            &rebound
        };
        self.context.version = view.catalog().version();
        for notice in &plan.bound.notices {
            self.notify(Severity::Notice, notice.clone());
        }

        let params = &portal.parameters;
        let outcome = match &plan.bound.statement {
            Statement::Query(_) => Outcome::Rows(self.query(Run { plan, params, view: &view }).await?),
            // Boxed, or every query would move a future as large as the largest statement's.
            _ => Box::pin(self.run_statement(plan, params, view)).await?,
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

    async fn run_statement(&mut self, plan: &Arc<Plan>, params: &Arc<[Value]>, view: View) -> Result<Outcome> {
        // A small write never waits, so this is where a long run of them notices a cancel request.
        if plan.source.session_command().is_none() {
            self.interrupts.check()?;
        }
        let run = Run { plan, params, view: &view };
        Ok(match &plan.bound.statement {
            Statement::Query(_) => Outcome::Rows(self.query(run).await?),
            Statement::Session(command) => self.run_command(command).await?,
            Statement::Explain { statement, analyze } => Outcome::Rows(self.explain(statement, *analyze, run).await?),
            Statement::CopyFrom { table, columns, defaults, options } => {
                Outcome::Other(Response::CopyIn(Box::new(self.copy_from(table, columns, defaults, options)?)))
            }
            Statement::CopyTo { source, options } => {
                Outcome::Other(Response::CopyOut(Box::new(self.copy_to(source, options, run).await?)))
            }
            Statement::Insert { table, .. } => {
                self.check_writable("INSERT")?;
                let rows = self.query(run).await?;
                Tag::counting("INSERT 0", self.store(table, rows).await?).into()
            }
            Statement::CreateTable { definition, if_not_exists } => {
                self.check_writable("CREATE TABLE")?;
                self.create_table(definition, *if_not_exists)?;
                Tag::plain("CREATE TABLE").into()
            }
            Statement::CreateTableAs { definition, if_not_exists, source } => {
                self.check_writable("CREATE TABLE AS")?;
                match self.create_table(definition, *if_not_exists)?.filter(|_| source.is_some()) {
                    Some(table) => {
                        let rows = self.query(run).await?;
                        Tag::counting("SELECT", self.store(&table, rows).await?).into()
                    }
                    None => Tag::plain("CREATE TABLE AS").into(),
                }
            }
            Statement::DropTable { tables } => {
                self.check_writable("DROP TABLE")?;
                tables.iter().try_for_each(|table| self.storage().drop_table(table.id))?;
                Tag::plain("DROP TABLE").into()
            }
            Statement::Truncate { tables } => {
                self.check_writable("TRUNCATE TABLE")?;
                tables.iter().try_for_each(|table| self.storage().truncate(table.id))?;
                Tag::plain("TRUNCATE TABLE").into()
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

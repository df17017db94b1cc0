//! Statements that name another statement or a cursor. Their own plans are shared like any other, so what the name
//! stands for is looked up each time that one is described or run.

use std::pin::pin;
use std::sync::Arc;

use fulmar_binder::{Execute, Parsed, SessionCommand};
use fulmar_types::{Error, Result, Value};

use super::Session;
use crate::plan::{Plan, Source, source_of};
use crate::{Portal, Prepared, Response};

impl Session {
    /// PREPARE, whose own text is `command`.
    pub(super) async fn prepare_in_sql(&mut self, command: &Source, name: &str, statement: &Parsed) -> Result<()> {
        let (plan, _) = self.bind_now(&source_of(statement.clone()), &[]).await?;
        self.keep_statement(name.to_owned(), Some(plan), Some(command.clone()))
    }

    /// Runs a portal whose plan has an [`Plan::indirect_command`].
    pub(crate) async fn follow(&mut self, portal: &mut Portal, plan: Arc<Plan>) -> Result<Response> {
        self.check_not_failed()?;
        portal.started = true;
        let response = match plan.indirect_command() {
            Some(SessionCommand::Declare { name, options, query }) => {
                self.declare(portal, &plan, name, *options, query).await
            }
            Some(SessionCommand::Fetch { cursor, motion, returns_rows }) => {
                self.move_cursor(portal, cursor, *motion, *returns_rows).await
            }
            Some(SessionCommand::Execute(execute)) => {
                let statement = self.executed(execute).await?;
                portal.parameters = self.arguments(execute, &statement).await?.into();
                portal.take_statement(statement)?;
                self.start(portal).await
            }
            _ => Err(Error::internal("the statement names no other")),
        };
        self.count_statement();
        response
    }

    /// The same statement, with the result of what it names.
    pub(super) async fn with_named_result(&mut self, statement: Arc<Prepared>) -> Result<Arc<Prepared>> {
        let named = match statement.plan.as_ref().and_then(|plan| plan.indirect_command()) {
            Some(SessionCommand::Fetch { cursor, returns_rows: true, .. }) => {
                self.portals.get(cursor).and_then(|portal| portal.statement.plan.clone())
            }
            Some(SessionCommand::Execute(execute)) if self.statements.contains_key(&execute.name) => {
                self.executed(execute).await?.plan.clone()
            }
            _ => None,
        };
        Ok(Arc::new(Prepared { named, ..Prepared::clone(&statement) }))
    }

    async fn executed(&mut self, execute: &Execute) -> Result<Arc<Prepared>> {
        let (statement, _) = self.current_statement(&execute.name).await?;
        let Some((plan, whole)) = statement.plan.as_ref().and_then(|plan| Some((plan, execute.around(&plan.source)?)))
        else {
            return Ok(statement);
        };
        let binding = async { self.bind_now(&source_of(whole?), &plan.declared()).await };
        // The client has never seen the text that a position would be in.
        let (whole, _) = binding.await.map_err(|mut error| {
            error.fields_mut().position = None;
            error
        })?;
        Ok(Arc::new(Prepared::new(whole)))
    }

    async fn arguments(&mut self, execute: &Execute, statement: &Prepared) -> Result<Vec<Value>> {
        let types = statement.parameters();
        // As in PostgreSQL, a statement with no parameters takes any arguments.
        let Some(plan) = statement.plan.as_ref().filter(|_| !types.is_empty()) else { return Ok(Vec::new()) };
        let (query, view) = self.bind_now(&source_of(execute.arguments.clone()), &plan.declared()).await?;
        let mut portal = Portal::new("", Arc::new(Prepared::new(query)), Some(view));
        self.start(&mut portal).await?;
        let block = self.interrupts.guard(pin!(portal.rows.next_block())).await?;
        let row = block.and_then(|block| block.into_rows(types.iter().copied()).pop());
        row.ok_or_else(|| Error::internal("the arguments of EXECUTE gave no row"))
    }
}

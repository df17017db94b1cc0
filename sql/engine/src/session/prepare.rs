//! From text to a portal: parsing, binding, the plan cache, and the names of statements.

use std::sync::Arc;

use fulmar_binder::{SessionCommand, Settings, parse};
use fulmar_state::Catalog;
use fulmar_tables::{Transaction as Storage, View};
use fulmar_types::{Error, Result, SqlState, Type};

use super::Session;
use crate::plan::{Plan, Source, result_changed, source_of};
use crate::plan_cache::{Key, Request};
use crate::workers::Bulky;
use crate::{Formats, Portal, Prepared};

/// A longer text is parsed and bound on a worker, since it would hold up the thread's other connections.
const INLINE_TEXT_BYTES: usize = 2048;
/// Far above what a driver keeps, so only a client that never closes any meets it.
const MAX_STATEMENTS: usize = 100_000;

/// The statements of one message. Each is bound only when its turn comes, as the one before may change the schema.
pub struct Script {
    sources: Bulky<Vec<Source>>,
    /// These two are present only if there is one statement.
    key: Option<Arc<Key>>,
    cached: Option<Arc<Plan>>,
}

impl Script {
    pub fn len(&self) -> usize {
        self.sources.len()
    }

    pub fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }
}

impl Session {
    /// Parses a message of the simple protocol, after [`Self::begin_query`].
    pub async fn script(&mut self, sql: String) -> Result<Script> {
        let script = self.parse(sql, None).await?;
        if script.len() > 1 {
            self.begin_script();
        }
        Ok(script)
    }

    /// Binds one statement of a script. The portal is the caller's to run and drop.
    pub async fn open(&mut self, script: &Script, index: usize) -> Result<Portal> {
        self.read_mail()?;
        self.ensure_transaction();
        if index > 0 {
            self.begin_script();
            self.restart_timer();
        }
        let (plan, view) = self.plan(script, index, None).await?;
        let plan = match plan.bound.past_reads.is_empty() {
            true => plan,
            false => Box::pin(self.rebind_to_past(&plan, &[], &view)).await?.unwrap_or(plan),
        };
        let mut portal = Portal::new("", Arc::new(Prepared::new(plan)), Some(view));
        portal.has_fixed_result = false;
        Ok(portal)
    }

    /// A type's OID is 0 where it is to be inferred.
    pub async fn prepare(&mut self, name: String, sql: String, type_oids: &[u32]) -> Result<()> {
        self.start_statement()?;
        if name.is_empty() {
            self.close_statement("");
        }
        let declared =
            type_oids.iter().map(|&oid| declared_type(oid, || self.own_catalog())).collect::<Result<Vec<_>>>()?;
        if name.is_empty()
            && let Some(statement) = self.recall_statement(&sql, &declared).await?
        {
            self.statements.insert(name, statement);
            return Ok(());
        }
        Box::pin(self.prepare_anew(name, sql, &declared)).await
    }

    async fn prepare_anew(&mut self, name: String, sql: String, declared: &[Option<Type>]) -> Result<()> {
        let script = self.parse(sql, Some(declared)).await?;
        let plan = match script.len() {
            0 => None,
            1 => Some(self.plan(&script, 0, Some(declared)).await?.0),
            _ => {
                let message = "cannot insert multiple commands into a prepared statement";
                return Err(Error::new(SqlState::SyntaxError, message));
            }
        };
        self.keep_statement(name, plan, None)
    }

    /// `command` is the PREPARE, if it comes of one.
    pub(super) fn keep_statement(
        &mut self,
        name: String,
        plan: Option<Arc<Plan>>,
        command: Option<Source>,
    ) -> Result<()> {
        if self.statements.contains_key(&name) {
            let message = format!("prepared statement \"{name}\" already exists");
            return Err(Error::new(SqlState::DuplicatePreparedStatement, message));
        }
        if !name.is_empty() && self.statements.len() >= MAX_STATEMENTS {
            return Err(too_many("prepared statements", MAX_STATEMENTS));
        }
        let statement =
            Prepared { plan, named: None, prepared_at: self.context.statement_time, command, literals: None };
        self.statements.insert(name, Arc::new(statement));
        Ok(())
    }

    pub async fn describe(&mut self, name: &str) -> Result<Arc<Prepared>> {
        self.start_statement()?;
        let (statement, _) = self.current_statement(name).await?;
        if statement.is_indirect() { Box::pin(self.with_named_result(statement)).await } else { Ok(statement) }
    }

    /// Makes a portal, for the caller to supply with parameters and then keep.
    pub async fn bind(&mut self, portal: &str, statement: &str) -> Result<Box<Portal>> {
        self.start_statement()?;
        let (mut statement, view) = self.current_statement(statement).await?;
        self.show_statement(&statement);
        self.check_room_for_portal(portal)?;
        if statement.is_indirect() {
            statement = Box::pin(self.with_named_result(statement)).await?;
        }
        if let Some(view) = view.as_ref().filter(|_| statement.parameters().iter().any(|ty| ty.needs_names())) {
            self.lend_catalog(view);
        }
        let mut portal = Box::new(Portal::new(portal, statement, view));
        portal.created_at = self.context.statement_time;
        Ok(portal)
    }

    /// As [`Self::take_portal`], for a client that is about to be told the portal's result. That may then be another than
    /// its statement's, if its parameters name a version at which a table had other columns.
    pub async fn describe_portal(&mut self, name: &str) -> Result<Box<Portal>> {
        let mut portal = self.take_portal(name)?;
        let Some(plan) = portal.statement.plan.as_ref().filter(|plan| !plan.bound.past_reads.is_empty()) else {
            return Ok(portal);
        };
        // A list of formats fits only the columns that it was made for.
        if !portal.started && matches!(portal.formats(), Formats::All(_)) {
            let view = match &portal.view {
                Some(view) => view.clone(),
                None => self.view_for(&plan.source, Some(plan)).await?,
            };
            if let Some(plan) = Box::pin(self.rebind_to_past(plan, &portal.parameters, &view)).await? {
                portal.statement = Arc::new(Prepared::new(plan));
            }
        }
        Ok(portal)
    }

    pub fn close_statement(&mut self, name: &str) {
        self.statements.remove(name);
    }

    async fn parse(&self, sql: String, declared: Option<&[Option<Type>]>) -> Result<Script> {
        let key = Key::new(Request { sql: &sql, declared, is_template: false }, self.viewpoint).map(Arc::new);
        if let Some(plan) = key.as_ref().and_then(|key| self.engine.plans.get(key, self.settings.values())) {
            return Ok(Script { sources: Bulky::new(vec![plan.source.clone()], 0), key, cached: Some(plan) });
        }
        let sources = self.parse_anew(sql).await?;
        Ok(Script { key: key.filter(|_| sources.len() == 1), sources, cached: None })
    }

    async fn parse_anew(&self, sql: String) -> Result<Bulky<Vec<Source>>> {
        let inline = sql.len() <= INLINE_TEXT_BYTES;
        let parse = move || Ok(Bulky::new(parse(&sql)?.into_iter().map(source_of).collect::<Vec<_>>(), sql.len()));
        if inline { parse() } else { self.interrupts.guard(self.engine.workers.compute(parse)).await }
    }

    async fn plan(
        &mut self,
        script: &Script,
        index: usize,
        declared: Option<&[Option<Type>]>,
    ) -> Result<(Arc<Plan>, View)> {
        let source = &script.sources[index];
        let trial = match script.cached.is_none() && source.is_query() && !self.is_current() {
            true => Box::pin(self.bind_on_trial(source, declared)).await?,
            false => None,
        };
        let view = self.view_for(source, script.cached.as_deref().or(trial.as_deref())).await?;
        let holds = |plan: &Arc<Plan>| plan.holds(view.catalog(), self.viewpoint);
        if let Some(plan) = script.cached.as_ref().filter(|plan| holds(plan)) {
            return Ok((plan.clone(), view));
        }
        let plan = match trial.filter(|plan| holds(plan) && plan.bound.past_reads.is_empty()) {
            Some(plan) => plan,
            None => self.bind_source(source, &view, declared, Vec::new()).await?,
        };
        if let Some(key) = &script.key
            && !Box::pin(self.learn_template(key.request(), &plan, &view)).await?
        {
            self.engine.plans.insert(key.clone(), &plan, self.settings.values());
        }
        Ok((plan, view))
    }

    /// Binds a query to what this node has so far, to learn whether it must wait for more. If that fails, it must.
    async fn bind_on_trial(&self, source: &Source, declared: Option<&[Option<Type>]>) -> Result<Option<Arc<Plan>>> {
        let view = self.transaction.storage.as_ref().map_or_else(|| self.engine.database.view(), Storage::view);
        unless_interrupted(self.bind_source(source, &view, declared, Vec::new()).await)
    }

    /// None if the text is not one sound statement.
    pub(super) async fn try_to_bind(
        &self,
        sql: &str,
        view: &View,
        declared: Option<&[Option<Type>]>,
    ) -> Result<Option<Arc<Plan>>> {
        match unless_interrupted(self.parse_anew(sql.to_owned()).await)?.as_deref().map(Vec::as_slice) {
            Some([source]) => unless_interrupted(self.bind_source(source, view, declared, Vec::new()).await),
            _ => Ok(None),
        }
    }

    /// Admits and binds a statement that the cache does not keep.
    pub(super) async fn bind_now(&mut self, source: &Source, declared: &[Option<Type>]) -> Result<(Arc<Plan>, View)> {
        let view = self.view_for(source, None).await?;
        Ok((self.bind_source(source, &view, Some(declared), Vec::new()).await?, view))
    }

    async fn bind_source(
        &self,
        source: &Source,
        view: &View,
        declared: Option<&[Option<Type>]>,
        versions: Vec<u64>,
    ) -> Result<Arc<Plan>> {
        let inline = source.text().len() <= INLINE_TEXT_BYTES;
        let (source, view, declared) = (source.clone(), view.clone(), declared.map(<[_]>::to_vec));
        let (style, viewpoint, id) = (self.context.style.clone(), self.context.viewpoint.clone(), self.viewpoint);
        let bind = move || {
            let parameters = declared.is_some();
            let settings = Settings { style: &style, viewpoint: &viewpoint, parameters, versions: &versions };
            Plan::new(source, view.catalog(), &declared.unwrap_or_default(), &settings, id).map(Arc::new)
        };
        if inline { bind() } else { self.interrupts.guard(self.engine.workers.compute(bind)).await }
    }

    /// A prepared statement, bound again if the schema or the viewpoint has changed, and the view in which it holds.
    pub(super) async fn current_statement(&mut self, name: &str) -> Result<(Arc<Prepared>, Option<View>)> {
        let statement = self.statements.get(name).ok_or_else(|| no_such_statement(name))?.clone();
        let Some(plan) = &statement.plan else { return Ok((statement, None)) };
        let view = self.view_for(&plan.source, Some(plan)).await?;
        if plan.holds(view.catalog(), self.viewpoint) {
            return Ok((statement, Some(view)));
        }
        let plan = Some(Box::pin(self.rebind(&statement, plan, &view)).await?);
        let statement = Arc::new(Prepared { plan, literals: None, ..Prepared::clone(&statement) });
        self.statements.insert(name.to_owned(), statement.clone());
        Ok((statement, Some(view)))
    }

    /// The portal's plan, which is bound again if it does not hold in the view.
    pub(crate) async fn current_plan(&self, portal: &mut Portal, plan: Arc<Plan>, view: &View) -> Result<Arc<Plan>> {
        if plan.holds(view.catalog(), self.viewpoint) {
            return Ok(plan);
        }
        let plan = Box::pin(self.bind_again(&plan, view, Vec::new())).await?;
        portal.take_statement(Arc::new(Prepared::new(plan.clone())))?;
        Ok(plan)
    }

    /// The client knows the old plan's parameter types and result, so neither may change.
    async fn rebind(&self, statement: &Prepared, old: &Plan, view: &View) -> Result<Arc<Plan>> {
        let plan = match &statement.literals {
            None => self.bind_again(old, view, Vec::new()).await?,
            // Its strings may now take other types.
            Some(literals) => {
                let sources = self.parse_anew(literals.text.to_string()).await?;
                let source = sources.first().ok_or_else(|| Error::internal("a template stood for no statement"))?;
                self.bind_source(source, view, Some(&[]), Vec::new()).await?
            }
        };
        if !plan.has_shape_of(old) {
            return Err(result_changed());
        }
        Ok(plan)
    }

    pub(super) async fn bind_again(&self, old: &Plan, view: &View, versions: Vec<u64>) -> Result<Arc<Plan>> {
        self.bind_source(&old.source, view, Some(&old.declared()), versions).await
    }

    /// Admits a statement to the transaction, and gives what it sees. `plan` may be of an old schema.
    pub(crate) async fn view_for(&mut self, source: &Source, plan: Option<&Plan>) -> Result<View> {
        let command = source.session_command();
        use SessionCommand::{Commit, Declare, Rollback, RollbackTo};
        if !matches!(command, Some(Commit { .. } | Rollback { .. } | RollbackTo(_))) {
            self.check_not_failed()?;
        }
        // BEGIN and SET come before the transaction's snapshot, and may still change its isolation.
        if command.is_some_and(|command| !matches!(command, Declare { .. })) {
            return Ok(self.engine.database.view());
        }
        if !self.is_current() {
            // It takes no snapshot either, which would have to be current.
            if plan.is_some_and(Plan::only_describes_servers) {
                return Ok(self.engine.database.view());
            }
            Box::pin(self.catch_up_for(plan)).await?;
        }
        self.statement_view().await
    }
}

/// None for any other error.
fn unless_interrupted<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.state(), SqlState::QueryCanceled | SqlState::AdminShutdown) => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

pub(super) fn no_such_statement(name: &str) -> Error {
    let message = match name {
        "" => "unnamed prepared statement does not exist".to_owned(),
        name => format!("prepared statement \"{name}\" does not exist"),
    };
    Error::new(SqlState::InvalidSqlStatementName, message)
}

pub(super) fn too_many(what: &str, limit: usize) -> Error {
    Error::new(SqlState::ProgramLimitExceeded, format!("too many {what}"))
        .detail(format!("A session may have up to {limit}."))
        .hint("Close those that are no longer needed.")
}

fn declared_type(oid: u32, catalog: impl FnOnce() -> Arc<Catalog>) -> Result<Option<Type>> {
    if oid == 0 {
        return Ok(None);
    }
    let of_user = || {
        let catalog = catalog();
        let enum_with = |oid| catalog.enum_type(oid).map(|_| Type::Enum(oid));
        enum_with(oid).or_else(|| enum_with(oid - 1)?.array())
    };
    match Type::from_oid(oid).or_else(of_user) {
        Some(ty) => Ok(Some(ty).filter(|&ty| ty != Type::Unknown)),
        None => Err(Error::unsupported(format_args!("a parameter of the type with OID {oid}"))),
    }
}

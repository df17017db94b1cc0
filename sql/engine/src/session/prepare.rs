//! From text to a portal: parsing, binding, the plan cache, and the names of statements and portals.

use std::sync::Arc;

use fulmar_binder::{Parsed, SessionCommand, Settings, parse};
use fulmar_tables::{Transaction as Storage, View};
use fulmar_types::{Error, Result, SqlState, Type};

use super::Session;
use crate::plan::{Plan, Source};
use crate::plan_cache::Key;
use crate::workers::Bulky;
use crate::{Formats, Portal, Prepared};

/// A longer text is parsed and bound on a worker, since it would hold up the thread's other connections.
const INLINE_TEXT_BYTES: usize = 2048;
/// Far above what a driver keeps, so only a client that never closes any meets these.
const MAX_STATEMENTS: usize = 100_000;
const MAX_PORTALS: usize = 10_000;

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
    /// Parses a message of the simple protocol.
    pub async fn script(&mut self, sql: String) -> Result<Script> {
        self.start_statement();
        self.close_statement("");
        self.close_portal("");
        let script = self.parse(sql, None).await?;
        if script.len() > 1 {
            self.begin_script();
        }
        Ok(script)
    }

    /// Binds one statement of a script. The portal is the caller's to run and drop.
    pub async fn open(&mut self, script: &Script, index: usize) -> Result<Portal> {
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
        let mut portal = Portal::new("", Arc::new(Prepared { plan: Some(plan) }), Some(view));
        portal.has_fixed_result = false;
        Ok(portal)
    }

    /// A type's OID is 0 where it is to be inferred.
    pub async fn prepare(&mut self, name: String, sql: String, type_oids: &[u32]) -> Result<()> {
        self.start_statement();
        if name.is_empty() {
            self.close_statement("");
        }
        let declared = type_oids.iter().copied().map(declared_type).collect::<Result<Vec<_>>>()?;
        let script = self.parse(sql, Some(&declared)).await?;
        let plan = match script.len() {
            0 => None,
            1 => Some(self.plan(&script, 0, Some(&declared)).await?.0),
            _ => {
                let message = "cannot insert multiple commands into a prepared statement";
                return Err(Error::new(SqlState::SyntaxError, message));
            }
        };
        if self.statements.contains_key(&name) {
            let message = format!("prepared statement \"{name}\" already exists");
            return Err(Error::new(SqlState::DuplicatePreparedStatement, message));
        }
        if !name.is_empty() && self.statements.len() >= MAX_STATEMENTS {
            return Err(too_many("prepared statements", MAX_STATEMENTS));
        }
        self.statements.insert(name, Arc::new(Prepared { plan }));
        Ok(())
    }

    pub async fn describe(&mut self, name: &str) -> Result<Arc<Prepared>> {
        self.start_statement();
        Ok(self.current_statement(name).await?.0)
    }

    /// Makes a portal, for the caller to supply with parameters and then keep.
    pub async fn bind(&mut self, portal: &str, statement: &str) -> Result<Box<Portal>> {
        self.start_statement();
        let (statement, view) = self.current_statement(statement).await?;
        if self.portals.contains_key(portal) {
            return Err(Error::new(SqlState::DuplicateCursor, format!("cursor \"{portal}\" already exists")));
        }
        if !portal.is_empty() && self.portals.len() >= MAX_PORTALS {
            return Err(too_many("open portals", MAX_PORTALS));
        }
        if let Some(view) = view.as_ref().filter(|_| statement.parameters().contains(&Type::RegClass)) {
            self.lend_catalog(view);
        }
        Ok(Box::new(Portal::new(portal, statement, view)))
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
                portal.statement = Arc::new(Prepared { plan: Some(plan) });
            }
        }
        Ok(portal)
    }

    /// Lends a portal out. It is closed unless it comes back through [`Self::keep_portal`].
    pub fn take_portal(&mut self, name: &str) -> Result<Box<Portal>> {
        let portal = if name.is_empty() { self.unnamed_portal.take() } else { self.portals.remove(name) };
        if portal.is_none() {
            // The failure closed it, and is what the client needs to hear of.
            self.check_not_failed()?;
        }
        portal.ok_or_else(|| Error::new(SqlState::InvalidCursorName, format!("portal \"{name}\" does not exist")))
    }

    /// Keeps a portal under its name until its transaction ends, which its own statement may have done.
    pub fn keep_portal(&mut self, portal: Box<Portal>) {
        if !self.has_transaction() {
            return;
        }
        if portal.name.is_empty() {
            self.unnamed_portal = Some(portal);
        } else {
            self.portals.insert(portal.name.clone(), portal);
        }
    }

    pub fn close_statement(&mut self, name: &str) {
        self.statements.remove(name);
    }

    pub fn close_portal(&mut self, name: &str) {
        if name.is_empty() { self.unnamed_portal = None } else { drop(self.portals.remove(name)) }
    }

    pub(super) fn close_portals(&mut self) {
        self.unnamed_portal = None;
        self.portals.clear();
    }

    async fn parse(&self, sql: String, declared: Option<&[Option<Type>]>) -> Result<Script> {
        let key = Key::new(&sql, declared).map(Arc::new);
        if let Some(plan) = key.as_ref().and_then(|key| self.engine.plans.get(key, self.settings.values())) {
            return Ok(Script { sources: Bulky::new(vec![plan.source.clone()], 0), key, cached: Some(plan) });
        }
        let inline = sql.len() <= INLINE_TEXT_BYTES;
        let source = |parsed: Parsed| {
            let text_bytes = parsed.text().len();
            Arc::new(Bulky::new(parsed, text_bytes))
        };
        let parse = move || Ok(Bulky::new(parse(&sql)?.into_iter().map(source).collect::<Vec<_>>(), sql.len()));
        let sources = if inline { parse() } else { self.interrupts.guard(self.engine.workers.compute(parse)).await }?;
        Ok(Script { key: key.filter(|_| sources.len() == 1), sources, cached: None })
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
        let holds = |plan: &Arc<Plan>| plan.schema_epoch == view.catalog().schema_epoch();
        if let Some(plan) = script.cached.as_ref().filter(|plan| holds(plan)) {
            return Ok((plan.clone(), view));
        }
        let plan = match trial.filter(|plan| holds(plan) && plan.bound.past_reads.is_empty()) {
            Some(plan) => plan,
            None => self.bind_source(source, &view, declared, Vec::new()).await?,
        };
        if let Some(key) = &script.key {
            self.engine.plans.insert(key.clone(), &plan, self.settings.values());
        }
        Ok((plan, view))
    }

    /// Binds a query to what this node has so far, to learn whether it must wait for more. If that fails, it must.
    async fn bind_on_trial(&self, source: &Source, declared: Option<&[Option<Type>]>) -> Result<Option<Arc<Plan>>> {
        let view = self.transaction.storage.as_ref().map_or_else(|| self.engine.database.view(), Storage::view);
        match self.bind_source(source, &view, declared, Vec::new()).await {
            Err(error) if matches!(error.state(), SqlState::QueryCanceled | SqlState::AdminShutdown) => Err(error),
            bound => Ok(bound.ok()),
        }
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
        let (style, database) = (self.context.style.clone(), self.context.database.clone());
        let bind = move || {
            let parameters = declared.is_some();
            let settings = Settings { style: &style, database: &database, parameters, versions: &versions };
            Plan::new(source, view.catalog(), &declared.unwrap_or_default(), &settings).map(Arc::new)
        };
        if inline { bind() } else { self.interrupts.guard(self.engine.workers.compute(bind)).await }
    }

    /// A prepared statement, bound again if the schema has changed, and the view in which it holds.
    async fn current_statement(&mut self, name: &str) -> Result<(Arc<Prepared>, Option<View>)> {
        let statement = self.statements.get(name).ok_or_else(|| no_such_statement(name))?.clone();
        let Some(plan) = &statement.plan else { return Ok((statement, None)) };
        let view = self.view_for(&plan.source, Some(plan)).await?;
        if plan.schema_epoch == view.catalog().schema_epoch() {
            return Ok((statement, Some(view)));
        }
        let statement = Arc::new(Prepared { plan: Some(Box::pin(self.rebind(plan, &view)).await?) });
        self.statements.insert(name.to_owned(), statement.clone());
        Ok((statement, Some(view)))
    }

    /// The portal's plan, which is bound again if it does not hold in the view.
    pub(crate) async fn current_plan(&self, portal: &mut Portal, plan: Arc<Plan>, view: &View) -> Result<Arc<Plan>> {
        if plan.schema_epoch == view.catalog().schema_epoch() {
            return Ok(plan);
        }
        let plan = match portal.has_fixed_result {
            true => Box::pin(self.rebind(&plan, view)).await?,
            false => Box::pin(self.bind_source(&plan.source, view, None, Vec::new())).await?,
        };
        portal.statement = Arc::new(Prepared { plan: Some(plan.clone()) });
        Ok(plan)
    }

    /// The client knows the old plan's parameter types and result, so neither may change.
    async fn rebind(&self, old: &Plan, view: &View) -> Result<Arc<Plan>> {
        let plan = self.bind_again(old, view, Vec::new()).await?;
        if !plan.has_shape_of(old) {
            // Drivers prepare again when they see this routine's name.
            let error = Error::new(SqlState::FeatureNotSupported, "cached plan must not change result type");
            return Err(error.routine("RevalidateCachedQuery"));
        }
        Ok(plan)
    }

    pub(super) async fn bind_again(&self, old: &Plan, view: &View, versions: Vec<u64>) -> Result<Arc<Plan>> {
        let declared: Vec<_> = old.bound.params.iter().copied().map(Some).collect();
        self.bind_source(&old.source, view, Some(&declared), versions).await
    }

    /// Admits a statement to the transaction, and gives what it sees. `plan` may be of an old schema.
    pub(crate) async fn view_for(&mut self, source: &Source, plan: Option<&Plan>) -> Result<View> {
        let command = source.session_command();
        use SessionCommand::{Commit, Rollback, RollbackTo};
        if !matches!(command, Some(Commit { .. } | Rollback { .. } | RollbackTo(_))) {
            self.check_not_failed()?;
        }
        // BEGIN and SET come before the transaction's snapshot, and may still change its isolation.
        if command.is_some() {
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

pub(super) fn no_such_statement(name: &str) -> Error {
    let message = match name {
        "" => "unnamed prepared statement does not exist".to_owned(),
        name => format!("prepared statement \"{name}\" does not exist"),
    };
    Error::new(SqlState::InvalidSqlStatementName, message)
}

fn too_many(what: &str, limit: usize) -> Error {
    Error::new(SqlState::ProgramLimitExceeded, format!("too many {what}"))
        .detail(format!("A session may have up to {limit}."))
        .hint("Close those that are no longer needed.")
}

fn declared_type(oid: u32) -> Result<Option<Type>> {
    match Type::from_oid(oid) {
        Some(Type::Unknown) => Ok(None),
        None if oid != 0 => Err(Error::unsupported(format_args!("a parameter of the type with OID {oid}"))),
        ty => Ok(ty),
    }
}

//! Finds the plan for a query that comes as text each time, with no parse and no lock.
//!
//! A query's literals are left out of its key in the shared cache, and each session keeps its last few finds. Whatever
//! is unusual about a statement, such as a stale plan or a literal that is not of its type, makes it a miss. The text
//! is then parsed as any other, and so gets the same errors at the same positions.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use fulmar_binder::{Bound, Statement, Template};
use fulmar_tables::View;
use fulmar_types::{Result, Type, Value};

use super::Session;
use crate::plan::Plan;
use crate::plan_cache::{Key, Request, is_worth_keeping};
use crate::portal::Literals;
use crate::{Portal, Prepared};

const MAX_RECENT: usize = 16;

#[derive(Default)]
pub(super) struct Recent {
    template: Template,
    /// Found under the session's present settings and viewpoint.
    finds: Vec<(Key, Arc<Prepared>)>,
}

struct Recalled {
    statement: Arc<Prepared>,
    view: View,
    /// Present if the plan is a template's.
    literals: Option<Arc<[Value]>>,
}

impl Recent {
    pub fn forget(&mut self) {
        self.finds.clear();
    }
}

fn request_for(template: &Template) -> Request<'_> {
    Request { sql: template.text(), declared: Some(template.declared()), is_template: true }
}

impl Session {
    /// Starts a message of the simple protocol, and gives its portal if it is a query of a known kind. If not,
    /// [`Self::script`] must follow.
    pub async fn begin_query(&mut self, sql: &str) -> Result<Option<Portal>> {
        self.start_statement()?;
        self.show_text(sql);
        self.close_statement("");
        self.close_portal("");
        let Some(Recalled { statement, view, literals }) = self.recall(sql, None).await? else { return Ok(None) };
        let mut portal = Portal::new("", statement, Some(view));
        (portal.parameters, portal.has_fixed_result) = (literals.unwrap_or_default(), false);
        Ok(Some(portal))
    }

    /// For the unnamed statement.
    pub(super) async fn recall_statement(
        &mut self,
        sql: &str,
        declared: &[Option<Type>],
    ) -> Result<Option<Arc<Prepared>>> {
        Ok(self.recall(sql, Some(declared)).await?.map(|Recalled { statement, literals, .. }| match literals {
            None => statement,
            Some(values) => {
                let literals = Some(Literals { text: sql.into(), values });
                Arc::new(Prepared { literals, ..Prepared::clone(&statement) })
            }
        }))
    }

    async fn recall(&mut self, sql: &str, declared: Option<&[Option<Type>]>) -> Result<Option<Recalled>> {
        if !self.settings.values().fast_path || !is_worth_keeping(sql) {
            return Ok(None);
        }
        let Recent { template, finds } = &mut self.recent;
        let is_template = declared.is_none_or(<[_]>::is_empty) && template.read(sql);
        let request = if is_template { request_for(template) } else { Request { sql, declared, is_template } };
        let statement = match finds.iter().find(|(key, _)| key.request() == request) {
            Some((_, statement)) => statement.clone(),
            None => {
                let Some(key) = Key::new(request, self.viewpoint) else { return Ok(None) };
                let plan = self.engine.plans.get(&key, self.settings.values());
                let Some(plan) = plan.filter(|plan| is_plain_query(plan)) else { return Ok(None) };
                if finds.len() == MAX_RECENT {
                    finds.swap_remove(rand::random_range(0..MAX_RECENT));
                }
                finds.push_mut((key, Arc::new(Prepared::new(plan)))).1.clone()
            }
        };
        let Some(plan) = &statement.plan else { return Ok(None) };
        let view = self.view_for(&plan.source, Some(plan)).await?;
        if !plan.holds(view.catalog(), self.viewpoint) {
            self.recent.forget();
            return Ok(None);
        }
        let literals = match is_template.then(|| self.literals(sql, plan, &view)) {
            Some(None) => return Ok(None),
            literals => literals.flatten().map(Arc::from),
        };
        Ok(Some(Recalled { statement, view, literals }))
    }

    /// Of the text that the template was last read from.
    fn literals(&mut self, sql: &str, template: &Plan, view: &View) -> Option<Vec<Value>> {
        if template.bound.params.iter().any(|ty| ty.needs_names()) {
            self.lend_catalog(view);
        }
        self.recent.template.values(sql, &template.bound.params, &self.context.style)
    }

    /// Caches the plan of the request's template, if that can stand for `plan`. Gives whether it did.
    pub(super) async fn learn_template(&mut self, request: Request<'_>, plan: &Plan, view: &View) -> Result<bool> {
        let is_candidate = is_plain_query(plan) && request.declared.is_none_or(<[_]>::is_empty);
        if !is_candidate || !self.settings.values().fast_path || !self.recent.template.read(request.sql) {
            return Ok(false);
        }
        let Some(key) = Key::new(request_for(&self.recent.template), self.viewpoint) else { return Ok(false) };
        let Request { sql, declared, .. } = key.request();
        let Some(template) = self.try_to_bind(sql, view, declared).await? else { return Ok(false) };
        let values = self.literals(request.sql, &template, view);
        let stands = values.is_some_and(|values| Template::stands_for(&template.bound, &values, &plan.bound));
        if stands {
            self.engine.plans.insert(Arc::new(key), &template, self.settings.values());
        }
        Ok(stands)
    }
}

/// A tool's questions about the catalog are too varied to repay binding each twice.
fn is_plain_query(plan: &Plan) -> bool {
    let Bound { statement, reads_commits, past_reads, system_tables, .. } = &*plan.bound;
    matches!(statement, Statement::Query(_)) && *reads_commits && past_reads.is_empty() && system_tables.is_empty()
}

//! WITH. A query that is read once is inlined, one that is read more often is evaluated once, and one that is never
//! read is checked and dropped. A write is a stage already, and here only its RETURNING counts as the query.

use std::collections::{HashMap, HashSet};
use std::iter::repeat;
use std::sync::Arc;

use fulmar_functions::Expr;
use fulmar_state::Table;
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast;

use super::Relation;
use super::from::rename_columns;
use crate::binder::Binder;
use crate::parse::syntax::{Positioned, foreign_syntax};
use crate::scope::Column;
use crate::{Action, Plan, Stage, walk};

pub(crate) struct Cte {
    name: String,
    /// Or why it cannot be read.
    body: Result<Body>,
}

/// What there was before a WITH clause.
pub(crate) struct WithScope {
    first_cte: usize,
    first_stage: usize,
}

struct Body {
    id: u32,
    plan: Plan,
    columns: Vec<Column>,
    materialized: bool,
}

impl<'a> Binder<'a> {
    pub(super) fn new_cte_id(&mut self) -> u32 {
        self.next_cte_id += 1;
        self.next_cte_id - 1
    }

    pub fn open_with(&self) -> WithScope {
        WithScope { first_cte: self.ctes.len(), first_stage: self.stages.len() }
    }

    pub fn declare_ctes(&mut self, aliases: impl Iterator<Item = &'a ast::TableAlias>, recursive: bool) -> Result<()> {
        let mut names = HashSet::new();
        for name in aliases.map(|alias| &alias.name) {
            if !names.insert(&name.value) {
                let message = format!("WITH query name \"{}\" specified more than once", name.value);
                return Err(Error::new(SqlState::DuplicateAlias, message).at(name.position()));
            }
            if recursive {
                self.ctes.push(Cte { name: name.value.clone(), body: Err(Error::unsupported("a recursive query")) });
            }
        }
        Ok(())
    }

    pub fn define_cte(&mut self, cte: &'a ast::Cte) -> Result<()> {
        let ast::Cte { alias, query, from: None, materialized, closing_paren_token: _ } = cte else {
            return Err(foreign_syntax("FROM"));
        };
        let relation = self.query(query)?;
        self.name_rows(alias, Some(relation), *materialized == Some(ast::CteAsMaterialized::Materialized))
    }

    /// A write with no RETURNING has no rows.
    pub fn name_rows(&mut self, alias: &ast::TableAlias, rows: Option<Relation>, materialized: bool) -> Result<()> {
        let name = alias.name.value.clone();
        let body = if let Some(relation) = rows {
            let (plan, mut columns) = self.expose(relation)?;
            rename_columns(&mut columns, alias, "WITH query")?;
            Ok(Body { id: self.new_cte_id(), plan, columns, materialized })
        } else {
            let message = format!("WITH query \"{name}\" does not have a RETURNING clause");
            Err(Error::new(SqlState::FeatureNotSupported, message))
        };
        self.ctes.push(Cte { name, body });
        Ok(())
    }

    /// Gives the queries of a WITH clause to those that read them: `plan`, and the stages added since it was opened.
    pub fn close_with(&mut self, scope: WithScope, plan: &mut Plan) -> Result<()> {
        let bodies: Vec<_> = self.ctes.drain(scope.first_cte..).filter_map(|cte| cte.body.ok()).collect();
        if self.stages.len() == scope.first_stage {
            return place_ctes(plan, bodies);
        }
        bodies.into_iter().rev().try_for_each(|body| self.place_among_stages(body, scope.first_stage, plan))
    }

    /// Several readers must all get the same rows, so for them the query becomes a stage before the first.
    fn place_among_stages(&mut self, body: Body, first_stage: usize, last: &mut Plan) -> Result<()> {
        let (id, end) = (body.id, self.stages.len());
        let mut stages = self.stages.split_off(first_stage);
        let plans = stages.iter_mut().zip(first_stage..).flat_map(|(stage, at)| stage.plans_mut().zip(repeat(at)));
        let mut readers: Vec<_> = plans.chain([(last, end)]).collect();
        readers.retain_mut(|(plan, _)| {
            let mut reads = HashMap::new();
            count_reads(plan, &mut reads);
            reads.contains_key(&id)
        });
        match &mut readers[..] {
            [] => {}
            [(only, _)] => place_ctes(only, vec![body])?,
            [(_, first_reader), ..] => {
                let (at, (output, _)) = (*first_reader - first_stage, self.kept_rows("shared rows", &body.columns));
                readers.into_iter().for_each(|(plan, _)| scan_kept(plan, &body, &output));
                let query = self.finish(body.plan, body.columns);
                stages.insert(at, Stage { query, action: Action::Keep, output: Some(output) });
            }
        }
        stages.into_iter().try_for_each(|stage| self.add_stage(stage))
    }

    pub(super) fn scan_cte(&mut self, name: &str) -> Result<Option<(Plan, Vec<Column>)>> {
        let Some(cte) = self.ctes.iter().rev().find(|cte| cte.name == name) else { return Ok(None) };
        let Body { id, columns, .. } = cte.body.as_ref().map_err(Error::clone)?;
        let (id, mut columns) = (*id, columns.clone());
        let copies = columns.iter_mut().map(|column| {
            let original = column.slot;
            column.slot = self.slot_for(&column.name, &column.expr());
            (column.slot, original, column.ty)
        });
        Ok(Some((Plan::CteScan { id, columns: copies.collect() }, columns)))
    }
}

/// For queries that nothing outside `plan` reads.
fn place_ctes(plan: &mut Plan, mut bodies: Vec<Body>) -> Result<()> {
    if bodies.is_empty() {
        return Ok(());
    }
    let mut reads = HashMap::new();
    count_reads(plan, &mut reads);
    for body in bodies.iter_mut().rev() {
        if reads.contains_key(&body.id) {
            count_reads(&mut body.plan, &mut reads);
        }
    }
    let (mut inlined, mut shared) = (HashMap::new(), Vec::new());
    for Body { id, mut plan, materialized, .. } in bodies {
        let Some(&count) = reads.get(&id) else { continue };
        inline(&mut plan, &mut inlined);
        let mut plan = walk::shallow(plan)?;
        // Inlined into a correlated subquery, a volatile body would give each outer row other values.
        if count == 1 && !materialized && !plan.is_volatile() {
            inlined.insert(id, plan);
        } else {
            shared.push((id, plan));
        }
    }
    inline(plan, &mut inlined);
    let wrap = |input, (id, body)| walk::shallow(Plan::With { id, body: Box::new(body), input: Box::new(input) });
    *plan = shared.into_iter().rev().try_fold(std::mem::replace(plan, Plan::unit()), wrap)?;
    Ok(())
}

fn scan_kept(plan: &mut Plan, body: &Body, table: &Arc<Table>) {
    walk::each_node(plan, &mut |node| {
        if let Plan::CteScan { id, columns } = node
            && *id == body.id
        {
            let columns = columns.iter().map(|&(slot, ..)| slot).zip(0..).collect();
            *node = Plan::Scan { table: table.clone(), columns };
        }
    });
}

fn count_reads(plan: &mut Plan, reads: &mut HashMap<u32, usize>) {
    walk::each_node(plan, &mut |node| {
        if let Plan::CteScan { id, .. } = node {
            *reads.entry(*id).or_default() += 1;
        }
    });
}

fn inline(plan: &mut Plan, bodies: &mut HashMap<u32, Plan>) {
    walk::each_node(plan, &mut |node| {
        if let Plan::CteScan { id, columns } = node
            && let Some(body) = bodies.remove(id)
        {
            *node = body.map(columns.iter().map(|&(slot, original, ty)| (slot, Expr::slot(original, ty))).collect());
        }
    });
}

//! WITH. A query that is read once is inlined, one that is read more often is evaluated once, and one that is never
//! read is checked and dropped. A write is a stage already, and here only its RETURNING counts as the query.

use std::collections::{HashMap, HashSet};
use std::iter::repeat;
use std::ops::Range;
use std::sync::Arc;

use fulmar_functions::Expr;
use fulmar_state::Table;
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast;

use super::from::rename_columns;
use super::recursive::{Recursion, Working, misplaced};
use super::{Relation, Tail};
use crate::binder::Binder;
use crate::parse::syntax::Positioned;
use crate::scope::Column;
use crate::{Action, Plan, Stage, walk};

pub(crate) struct Cte<'a> {
    name: String,
    pub(super) state: State<'a>,
}

/// All but the last two arise only in WITH RECURSIVE, whose queries are in scope from its start.
pub(super) enum State<'a> {
    /// It is bound in its turn, or when an earlier one reads it. `clause` has the indexes of it and its siblings.
    Waiting {
        syntax: &'a ast::Cte,
        depth: usize,
        clause: Range<usize>,
    },
    /// A write whose turn has not come, or has not ended.
    Writing,
    /// It is being bound, and to read it here is this error.
    Open(Error),
    Working(Working),
    Unreadable(Error),
    Bound(Body),
}

/// What there was before a WITH clause.
pub(crate) struct WithScope {
    first_cte: usize,
    first_stage: usize,
}

pub(super) struct Body {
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

    /// Each entry has its query, unless it is a write.
    pub fn declare_ctes(
        &mut self,
        entries: impl ExactSizeIterator<Item = (&'a ast::TableAlias, Option<&'a ast::Cte>)>,
        recursive: bool,
    ) -> Result<()> {
        let (mut names, clause) = (HashSet::new(), self.ctes.len()..self.ctes.len() + entries.len());
        for (ast::TableAlias { name, .. }, query) in entries {
            if !names.insert(&name.value) {
                let message = format!("WITH query name \"{}\" specified more than once", name.value);
                return Err(Error::new(SqlState::DuplicateAlias, message).at(name.position()));
            }
            if recursive {
                let waiting = |syntax| State::Waiting { syntax, depth: self.depth(), clause: clause.clone() };
                self.ctes.push(Cte { name: name.value.clone(), state: query.map_or(State::Writing, waiting) });
            }
        }
        Ok(())
    }

    pub fn define_cte(&mut self, cte: &'a ast::Cte, recursive: bool) -> Result<()> {
        let name = cte.alias.name.value.clone();
        match self.cte_named(&name).filter(|_| recursive) {
            Some(index) => self.bind_if_waiting(index),
            None => self.cte_body(cte, None).map(|state| self.ctes.push(Cte { name, state })),
        }
    }

    fn cte_named(&self, name: &str) -> Option<usize> {
        self.ctes.iter().rposition(|cte| cte.name == name)
    }

    /// In the scope of its WITH clause, however deep within a sibling the need arose.
    fn bind_if_waiting(&mut self, index: usize) -> Result<()> {
        let State::Waiting { syntax, depth, ref clause } = self.ctes[index].state else { return Ok(()) };
        let clause = clause.clone();
        let inner_ctes = self.ctes.split_off(clause.end);
        let mut inner_levels = self.outer_levels.split_off(depth);
        inner_levels.first_mut().into_iter().for_each(|level| std::mem::swap(level, &mut self.level));
        let mutual = || State::Unreadable(Error::unsupported("mutual recursion between WITH items"));
        let open = clause.filter(|&at| matches!(self.ctes[at].state, State::Open(_) | State::Working(_)));
        let open: Vec<_> = open.collect();
        let open: Vec<_> =
            open.into_iter().map(|at| (at, std::mem::replace(&mut self.ctes[at].state, mutual()))).collect();

        let form = "does not have the form non-recursive-term UNION [ALL] recursive-term";
        let message = format!("recursive query \"{}\" {form}", syntax.alias.name.value);
        self.ctes[index].state =
            State::Open(Error::new(SqlState::InvalidRecursion, message).at(syntax.alias.name.position()));
        let bound = self.cte_body(syntax, Some(Recursion { cte: syntax, index }));

        open.into_iter().for_each(|(at, state)| self.ctes[at].state = state);
        inner_levels.first_mut().into_iter().for_each(|level| std::mem::swap(level, &mut self.level));
        self.outer_levels.extend(inner_levels);
        self.ctes.extend(inner_ctes);
        bound.map(|state| self.ctes[index].state = state)
    }

    fn cte_body(&mut self, cte: &'a ast::Cte, recursion: Option<Recursion<'a>>) -> Result<State<'a>> {
        let relation = self.query_before(&cte.query, Tail { recursion, ..Tail::default() })?;
        let recursed =
            |it: Recursion| matches!(self.ctes[it.index].state, State::Working(Working { read_at: 1.., .. }));
        if cte.query.settings.is_some() && !recursion.is_some_and(recursed) {
            return Err(Error::new(SqlState::SyntaxError, "WITH query is not recursive").at(cte.alias.name.position()));
        }
        self.named_body(&cte.alias, relation, cte.materialized == Some(ast::CteAsMaterialized::Materialized))
    }

    fn named_body(&mut self, alias: &ast::TableAlias, relation: Relation, materialized: bool) -> Result<State<'a>> {
        let (plan, mut columns) = self.expose(relation)?;
        rename_columns(&mut columns, alias, "WITH query")?;
        Ok(State::Bound(Body { id: self.new_cte_id(), plan, columns, materialized }))
    }

    /// A write with no RETURNING has no rows.
    pub fn name_written_rows(
        &mut self,
        alias: &ast::TableAlias,
        rows: Option<Relation>,
        recursive: bool,
    ) -> Result<()> {
        let name = alias.name.value.clone();
        let state = if let Some(relation) = rows {
            self.named_body(alias, relation, false)?
        } else {
            let message = format!("WITH query \"{name}\" does not have a RETURNING clause");
            State::Unreadable(Error::new(SqlState::FeatureNotSupported, message))
        };
        match self.cte_named(&name).filter(|_| recursive) {
            Some(index) => self.ctes[index].state = state,
            None => self.ctes.push(Cte { name, state }),
        }
        Ok(())
    }

    /// Gives the queries of a WITH clause to those that read them: `plan`, and the stages added since it was opened.
    pub fn close_with(&mut self, scope: WithScope, plan: &mut Plan) -> Result<()> {
        let body_of = |cte: Cte| if let State::Bound(body) = cte.state { Some(body) } else { None };
        let mut bodies: Vec<_> = self.ctes.drain(scope.first_cte..).filter_map(body_of).collect();
        // So each comes after those that it reads.
        bodies.sort_by_key(|body| body.id);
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

    /// `position` is that of the name.
    pub(super) fn scan_cte(&mut self, name: &str, position: usize) -> Result<Option<(Plan, Vec<Column>)>> {
        let Some(index) = self.cte_named(name) else { return Ok(None) };
        self.bind_if_waiting(index)?;
        let (id, mut columns) = match &mut self.ctes[index].state {
            State::Bound(body) => (body.id, body.columns.clone()),
            State::Working(Working { read_at: 1.., .. }) => return Err(misplaced(name, "more than once")),
            State::Working(working) => {
                (working.read_at, self.level.reads_own_rounds) = (position.max(1), true);
                (working.id, working.columns.clone())
            }
            State::Open(error) | State::Unreadable(error) => return Err(error.clone()),
            State::Waiting { .. } | State::Writing => {
                let message = format!("WITH query \"{name}\" modifies data, and so cannot be read before its end");
                return Err(Error::new(SqlState::InvalidRecursion, message));
            }
        };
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

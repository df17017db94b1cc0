//! WITH. A query that is read once is inlined, one that is read more often is evaluated once, and one that is never
//! read is checked and dropped.

use std::collections::{HashMap, HashSet};

use fulmar_functions::Expr;
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast;

use super::from::rename_columns;
use crate::binder::Binder;
use crate::parse::syntax::{Positioned, foreign_syntax};
use crate::scope::Column;
use crate::{Plan, walk};

pub(crate) struct Cte {
    name: String,
    /// None while a name of WITH RECURSIVE is in scope but not yet defined.
    body: Option<Body>,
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

    pub(super) fn define_ctes(&mut self, with: &'a ast::With) -> Result<()> {
        let mut names = HashSet::new();
        for name in with.cte_tables.iter().map(|cte| &cte.alias.name) {
            if !names.insert(&name.value) {
                let message = format!("WITH query name \"{}\" specified more than once", name.value);
                return Err(Error::new(SqlState::DuplicateAlias, message).at(name.position()));
            }
            if with.recursive {
                self.ctes.push(Cte { name: name.value.clone(), body: None });
            }
        }
        for cte in &with.cte_tables {
            let ast::Cte { alias, query, from: None, materialized, closing_paren_token: _ } = cte else {
                return Err(foreign_syntax("FROM"));
            };
            let relation = self.query(query)?;
            let (plan, mut columns) = self.expose(relation)?;
            rename_columns(&mut columns, alias, "WITH query")?;
            let materialized = *materialized == Some(ast::CteAsMaterialized::Materialized);
            let body = Some(Body { id: self.new_cte_id(), plan, columns, materialized });
            self.ctes.push(Cte { name: alias.name.value.clone(), body });
        }
        Ok(())
    }

    pub(super) fn scan_cte(&mut self, name: &str) -> Result<Option<(Plan, Vec<Column>)>> {
        let Some(cte) = self.ctes.iter().rev().find(|cte| cte.name == name) else { return Ok(None) };
        let Some(Body { id, columns, .. }) = &cte.body else { return Err(Error::unsupported("a recursive query")) };
        let (id, mut columns) = (*id, columns.clone());
        let copies = columns.iter_mut().map(|column| {
            let original = column.slot;
            column.slot = self.slot_for(&column.name, &column.expr());
            (column.slot, original, column.ty)
        });
        Ok(Some((Plan::CteScan { id, columns: copies.collect() }, columns)))
    }
}

/// Gives `plan` the queries of its own WITH clause.
pub(super) fn place_ctes(mut plan: Plan, ctes: Vec<Cte>) -> Result<Plan> {
    let mut bodies: Vec<_> = ctes.into_iter().filter_map(|cte| cte.body).collect();
    if bodies.is_empty() {
        return Ok(plan);
    }
    let mut reads = HashMap::new();
    count_reads(&mut plan, &mut reads);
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
    inline(&mut plan, &mut inlined);
    let wrap = |input, (id, body)| walk::shallow(Plan::With { id, body: Box::new(body), input: Box::new(input) });
    shared.into_iter().rev().try_fold(plan, wrap)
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

//! Queries, a file for each clause.

mod from;
mod function_item;
mod group;
mod grouping_sets;
mod join;
mod limit;
mod locking;
mod order;
mod past;
mod recursive;
mod sample;
mod select;
mod sequence_item;
mod set_call;
mod set_operation;
mod trail;
mod values;
mod with;

use fulmar_functions::{Expr, Slot};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::{self, SetExpr};

pub use self::past::{PastRead, as_of_named};
use self::recursive::Recursion;
pub(crate) use self::set_call::SetResult;
pub(crate) use self::values::width_of;
pub(crate) use self::with::Cte;
use crate::binder::Binder;
use crate::coerce::or_text;
use crate::expr::Operand;
use crate::parse::syntax::Positioned;
use crate::scope::Column;
use crate::{OutputColumn, Plan, Query, limits, walk};

/// A query whose consumer may still give types to its untyped literals, as UNION and INSERT do.
pub(crate) struct Relation {
    pub plan: Plan,
    pub names: Vec<String>,
    /// Each is a slot of `plan` that no other is, or else of type `Unknown`.
    pub values: Vec<Operand>,
}

/// The clauses after a query's body.
#[derive(Clone, Copy, Default)]
struct Tail<'a> {
    order: &'a [ast::OrderByExpr],
    offset: Option<&'a ast::Expr>,
    count: Option<Count<'a>>,
    locks: &'a [ast::LockClause],
    /// Present for the whole of a query of WITH RECURSIVE.
    recursion: Option<Recursion<'a>>,
}

#[derive(Clone, Copy)]
enum Count<'a> {
    Limit(&'a ast::Expr),
    Fetch(&'a ast::Fetch),
}

impl<'a> Tail<'a> {
    fn of(query: &'a ast::Query) -> Result<Self> {
        let ast::Query { order_by, limit_clause, fetch, locks, .. } = query;
        let order = match order_by {
            Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(keys), .. }) => keys,
            _ => &[][..],
        };
        let (limit, offset) = match limit_clause {
            Some(ast::LimitClause::LimitOffset { limit, offset, .. }) => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            _ => (None, None),
        };
        let limit = Self { order, offset, count: limit.map(Count::Limit), locks, recursion: None };
        limit.merge(Self { count: fetch.as_ref().map(Count::Fetch), ..Self::default() })
    }

    /// Clauses after a query in parentheses are that query's own.
    fn merge(self, outer: Self) -> Result<Self> {
        let repeated = if !self.order.is_empty() && !outer.order.is_empty() {
            "ORDER BY"
        } else if self.offset.is_some() && outer.offset.is_some() {
            "OFFSET"
        } else if self.count.is_some() && outer.count.is_some() {
            "LIMIT"
        } else if !self.locks.is_empty() && !outer.locks.is_empty() {
            return Err(Error::unsupported("a locking clause both inside and outside parentheses"));
        } else {
            let locks = if self.locks.is_empty() { outer.locks } else { self.locks };
            let order = if self.order.is_empty() { outer.order } else { self.order };
            let (offset, count) = (self.offset.or(outer.offset), self.count.or(outer.count));
            return Ok(Self { order, offset, count, locks, recursion: outer.recursion });
        };
        Err(Error::new(SqlState::SyntaxError, format!("multiple {repeated} clauses not allowed")))
    }

    fn is_empty(&self) -> bool {
        self.order.is_empty() && self.offset.is_none() && self.count.is_none() && self.locks.is_empty()
    }
}

/// The rows of a query that is a VALUES list and no more.
pub(crate) fn as_plain_values(query: &ast::Query) -> Option<&ast::Values> {
    match &*query.body {
        _ if query.with.is_some() || !Tail::of(query).is_ok_and(|tail| tail.is_empty()) => None,
        SetExpr::Values(values) => Some(values),
        SetExpr::Query(inner) => as_plain_values(inner),
        _ => None,
    }
}

impl<'a> Binder<'a> {
    pub fn whole_query(&mut self, syntax: &'a ast::Query) -> Result<Query> {
        let relation = self.query(syntax)?;
        let (plan, columns) = self.expose(relation)?;
        Ok(self.finish(plan, columns))
    }

    pub fn finish(&self, plan: Plan, columns: Vec<Column>) -> Query {
        let output = |Column { name, slot, ty }| {
            let info = &self.slots[slot.0 as usize];
            let row_type = info.shape.as_ref().filter(|_| ty == Type::Record).map(|shape| shape.row_type);
            OutputColumn { name, slot, ty, modifier: info.modifier, origin: info.origin, row_type }
        };
        let slot_names = self.slots.iter().map(|info| info.name.clone()).collect();
        Query { plan, columns: columns.into_iter().map(output).collect(), slot_names }
    }

    pub fn query(&mut self, syntax: &'a ast::Query) -> Result<Relation> {
        self.query_before(syntax, Tail::default())
    }

    fn query_before(&mut self, syntax: &'a ast::Query, outer: Tail<'a>) -> Result<Relation> {
        self.open_queries += 1;
        let relation = self.with_and_body(syntax, outer).map_err(|error| error.at(syntax.position()))?;
        self.open_queries -= 1;
        Ok(relation)
    }

    fn with_and_body(&mut self, syntax: &'a ast::Query, outer: Tail<'a>) -> Result<Relation> {
        if self.open_queries > limits::QUERY_DEPTH {
            return Err(limits::too_complex(format!("It nests more than {} queries.", limits::QUERY_DEPTH)));
        }
        let tail = Tail::of(syntax)?.merge(outer)?;
        let scope = self.open_with();
        if let Some(with) = &syntax.with {
            self.declare_ctes(with.cte_tables.iter().map(|cte| (&cte.alias, Some(cte))), with.recursive)?;
            with.cte_tables.iter().try_for_each(|cte| self.define_cte(cte, with.recursive))?;
        }
        let mut relation = self.body(&syntax.body, tail)?;
        self.close_with(scope, &mut relation.plan)?;
        Ok(Relation { plan: walk::shallow(relation.plan)?, ..relation })
    }

    fn body(&mut self, body: &'a SetExpr, tail: Tail<'a>) -> Result<Relation> {
        let relation = match body {
            SetExpr::Select(select) => return self.in_new_level(|binder| binder.select(select, tail)),
            SetExpr::Query(inner) => return self.query_before(inner, tail),
            SetExpr::Values(values) => self.in_new_level(|binder| binder.values(values))?,
            SetExpr::SetOperation { left, op: ast::SetOperator::Union, set_quantifier, right }
                if let Some(recursion) = tail.recursion =>
            {
                match self.recursive_union(recursion, [left, right], *set_quantifier == ast::SetQuantifier::All)? {
                    (_, true) if !tail.is_empty() => {
                        return Err(Error::unsupported("ORDER BY, LIMIT, OFFSET or locking in a recursive query"));
                    }
                    (relation, _) => relation,
                }
            }
            SetExpr::SetOperation { .. } => self.set_operation(body)?,
            _ => return Err(Error::unsupported("a data-modifying statement within a query")),
        };
        if tail.is_empty() {
            return Ok(relation);
        }
        let sorts_by_expressions = matches!(body, SetExpr::Values(_));
        locking::refuse_locks(tail.locks, if sorts_by_expressions { "VALUES" } else { "UNION/INTERSECT/EXCEPT" })?;
        self.in_new_level(|binder| binder.select_all(relation, tail, sorts_by_expressions))
    }

    /// Makes the columns of a query, with untyped ones as text, readable by the current level.
    pub fn expose(&mut self, relation: Relation) -> Result<(Plan, Vec<Column>)> {
        let types: Vec<_> = relation.values.iter().map(|value| or_text(value.expr.ty)).collect();
        let (plan, slots) = self.settle(relation.plan, &relation.names, relation.values, &types)?;
        let depth = self.depth();
        slots.iter().for_each(|&slot| (self.info(slot).depth, self.info(slot).outer_joined) = (depth, false));
        let columns = relation.names.into_iter().zip(slots).zip(types);
        Ok((plan, columns.map(|((name, slot), ty)| Column { name, slot, ty }).collect()))
    }

    /// Gives each of a relation's values its type and a slot.
    fn settle(
        &mut self,
        plan: Plan,
        names: &[String],
        values: Vec<Operand>,
        types: &[Type],
    ) -> Result<(Plan, Vec<Slot>)> {
        let exprs = values.into_iter().zip(types).map(|(value, &ty)| self.coerce(value, ty));
        let exprs = exprs.collect::<Result<Vec<_>>>()?;
        Ok(self.project(plan, names.iter().map(String::as_str).zip(exprs)))
    }

    /// A slot for each expression: its own if it is one, or else a new one.
    pub fn project<'n>(&mut self, plan: Plan, exprs: impl IntoIterator<Item = (&'n str, Expr)>) -> (Plan, Vec<Slot>) {
        let mut computed = Vec::new();
        let slots = exprs.into_iter().map(|(name, expr)| {
            expr.as_slot().unwrap_or_else(|| {
                let slot = self.slot_for(name, &expr);
                computed.push((slot, expr));
                slot
            })
        });
        let slots = slots.collect();
        (plan.map(computed), slots)
    }
}

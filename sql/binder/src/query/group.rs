//! GROUP BY, and the rule that what follows it reads only keys and aggregates.

use std::collections::{HashMap, HashSet};

use fulmar_functions::{Expr, ExprKind, Slot};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast;

use super::order::{ambiguous, ordinal};
use super::select::{Target, TargetSource};
use crate::binder::Binder;
use crate::coerce::check_comparable;
use crate::expr::{Clause, Operand};
use crate::parse::query_syntax::grouping_elements;
use crate::parse::syntax::{GROUPING_SETS, as_bare_name, as_plain_call, foreign_syntax, unnested};
use crate::{Plan, limits, walk};

/// Each lists indexes of keys.
type Sets = Vec<Vec<usize>>;

pub(super) struct Grouping {
    /// No two are equal.
    pub keys: Vec<(Slot, Expr)>,
    pub sets: Sets,
}

/// That of a query with aggregates and no GROUP BY.
impl Default for Grouping {
    fn default() -> Self {
        Self { keys: Vec::new(), sets: vec![Vec::new()] }
    }
}

impl Grouping {
    pub fn index_of(&self, expr: &Expr) -> Option<usize> {
        self.keys.iter().position(|(_, key)| key == expr)
    }

    fn key_for(&self, expr: &Expr) -> Option<Expr> {
        self.index_of(expr).map(|index| Expr::slot(self.keys[index].0, expr.ty))
    }

    fn always_has(&self, column: Slot) -> bool {
        let index = self.keys.iter().position(|(_, key)| key.as_slot() == Some(column));
        index.is_some_and(|index| self.sets.iter().all(|set| set.contains(&index)))
    }
}

/// Where each column of the FROM clause comes from: the index of its item, and its own within that.
type Inputs = HashMap<Slot, (usize, usize)>;

fn few_enough(sets: Sets) -> Result<Sets> {
    if sets.len() <= limits::GROUPING_SETS { Ok(sets) } else { Err(too_many_sets()) }
}

fn too_many_sets() -> Error {
    let message = format!("too many grouping sets present (maximum {})", limits::GROUPING_SETS);
    Error::new(SqlState::StatementTooComplex, message)
}

impl<'a> Binder<'a> {
    pub(super) fn group_by(
        &mut self,
        syntax: &'a ast::GroupByExpr,
        targets: &[Target<'a>],
    ) -> Result<Option<Grouping>> {
        let ast::GroupByExpr::Expressions(elements, _) = syntax else { return Err(foreign_syntax("GROUP BY ALL")) };
        let (elements, distinct) = grouping_elements(elements);
        let mut grouping = Grouping::default();
        for &element in &elements {
            let choices = self.in_clause(Clause::GroupBy, |binder| binder.sets(element, targets, &mut grouping))?;
            if grouping.sets.len() * choices.len() > limits::GROUPING_SETS {
                return Err(too_many_sets());
            }
            let product = grouping.sets.iter().flat_map(|set| choices.iter().map(move |more| union([set, more])));
            grouping.sets = product.collect();
        }
        if distinct {
            let mut seen = HashSet::new();
            grouping.sets.retain(|set| seen.insert(set.clone()));
        }
        Ok((!elements.is_empty()).then_some(grouping))
    }

    fn sets(&mut self, element: &'a ast::Expr, targets: &[Target<'a>], grouping: &mut Grouping) -> Result<Sets> {
        let (name, parts) = match as_plain_call(element) {
            Some((name @ ("rollup" | "cube" | GROUPING_SETS), parts)) if !parts.is_empty() => (name, parts),
            _ => return Ok(vec![self.keys(element, targets, grouping)?]),
        };
        if name == GROUPING_SETS {
            return parts.into_iter().try_fold(Sets::new(), |mut sets, part| {
                sets.extend(self.sets(part, targets, grouping)?);
                few_enough(sets)
            });
        }
        let parts = parts.into_iter().map(|part| self.keys(part, targets, grouping)).collect::<Result<Sets>>()?;
        let count = parts.len();
        match name {
            "rollup" if count >= limits::GROUPING_SETS => Err(too_many_sets()),
            "rollup" => Ok((0..=count).rev().map(|kept| union(&parts[..kept])).collect()),
            _ if count > limits::GROUPING_SETS.ilog2() as usize => {
                Err(Error::new(SqlState::TooManyColumns, "CUBE is limited to 12 elements"))
            }
            _ => {
                let subset = |bits: usize| union((0..count).filter(|bit| bits >> bit & 1 == 1).map(|bit| &parts[bit]));
                Ok((0..1 << count).rev().map(subset).collect())
            }
        }
    }

    /// The indexes of one key, or of several in parentheses.
    fn keys(&mut self, syntax: &'a ast::Expr, targets: &[Target<'a>], grouping: &mut Grouping) -> Result<Vec<usize>> {
        if let ast::Expr::Tuple(parts) = unnested(syntax) {
            return Ok(union(&parts.iter().map(|part| self.keys(part, targets, grouping)).collect::<Result<Sets>>()?));
        }
        let target = self.grouped_target(syntax, targets)?;
        let source = target.map_or(TargetSource::Syntax(syntax), |target| target.source.clone());
        let steps_before = self.level.steps.len();
        let key = self.target_value(&source)?;
        check_comparable(key.expr.ty, "equality").map_err(|error| error.at(key.at))?;
        let key = self.resolve(key)?;
        if let (TargetSource::Syntax(syntax), true) = (source, self.level.steps.len() > steps_before) {
            self.level.keys_with_steps.push((unnested(syntax), key.clone()));
        }
        if let Some(index) = grouping.index_of(&key) {
            return Ok(vec![index]);
        }
        if grouping.keys.len() >= limits::OUTPUT_COLUMNS {
            return Err(Error::new(SqlState::TooManyColumns, "GROUP BY has too many keys"));
        }
        let slot = match (key.as_slot(), target.and_then(|target| target.name.as_deref())) {
            (Some(column), _) => self.slot_like(column, key.ty),
            (None, name) => self.slot_for(name.unwrap_or("key"), &key),
        };
        grouping.keys.push((slot, key));
        Ok(vec![grouping.keys.len() - 1])
    }

    /// A position means an output column, and so does a name that no input column has.
    fn grouped_target<'t>(&self, syntax: &ast::Expr, targets: &'t [Target<'a>]) -> Result<Option<&'t Target<'a>>> {
        let Some(name) = as_bare_name(syntax) else {
            return Ok(ordinal(syntax, targets.len(), "GROUP BY")?.map(|index| &targets[index]));
        };
        if self.level.scope.open_columns().any(|column| column.name == name.value) {
            return Ok(None);
        }
        let mut named = targets.iter().filter(|target| target.name.as_ref() == Some(&name.value));
        match named.next() {
            Some(first) if named.any(|other| other.source != first.source) => Err(ambiguous("GROUP BY", name)),
            first => Ok(first),
        }
    }

    /// Puts the aggregation on `input`, and points all that comes after it at the keys.
    pub(super) fn group(
        &mut self,
        input: Plan,
        mut grouping: Grouping,
        steps: &mut [Plan],
        values: &mut [Operand],
    ) -> Result<Plan> {
        let items = self.level.scope.items.iter().enumerate().rev();
        let inputs: Inputs = items
            .flat_map(|(item, found)| {
                found.columns.iter().enumerate().map(move |(at, column)| (column.slot, (item, at)))
            })
            .collect();
        for Operand { expr, at } in values {
            match grouping.key_for(expr) {
                Some(key) => *expr = key,
                None => self.regroup(expr, &mut grouping, &inputs, false).map_err(|error| error.at(*at))?,
            }
        }
        for mut direct in std::mem::take(&mut self.level.direct_arguments) {
            self.regroup(&mut direct, &mut grouping, &inputs, false)?;
        }
        for step in steps {
            step.exprs_mut().into_iter().try_for_each(|expr| self.regroup(expr, &mut grouping, &inputs, false))?;
            let Plan::Join { right: subquery, .. } = step else { continue };
            let mut outcome = Ok(());
            walk::each_node(subquery, &mut |node| {
                for expr in node.exprs_mut() {
                    outcome = outcome.clone().and_then(|()| self.regroup(expr, &mut grouping, &inputs, true));
                }
            });
            outcome?;
        }
        let input = walk::attach(input, std::mem::take(&mut self.level.argument_steps))?;
        self.aggregation(input, grouping)
    }

    /// A subquery may read grouped columns, but not grouped expressions.
    fn regroup(&mut self, expr: &mut Expr, grouping: &mut Grouping, inputs: &Inputs, in_subquery: bool) -> Result<()> {
        let may_be_key = match expr.kind {
            ExprKind::Slot(_) => true,
            ExprKind::Literal(_) | ExprKind::Param(_) => false,
            _ => !in_subquery,
        };
        if may_be_key && let Some(key) = grouping.key_for(expr) {
            *expr = key;
            return Ok(());
        }
        let Some((slot, &(item, column))) = expr.as_slot().and_then(|slot| Some((slot, inputs.get(&slot)?))) else {
            return expr
                .children_mut()
                .into_iter()
                .try_for_each(|part| self.regroup(part, grouping, inputs, in_subquery));
        };
        let item = &self.level.scope.items[item];
        let primary_key = item.table.as_ref().and_then(|table| table.primary_key()).map_or(&[][..], |key| &key.columns);
        if !primary_key.is_empty() && primary_key.iter().all(|&part| grouping.always_has(item.columns[part].slot)) {
            // Its table's key decides the column, so grouping by it too splits no group.
            let (key, index) = (self.slot_like(slot, expr.ty), grouping.keys.len());
            grouping.keys.push((key, std::mem::replace(expr, Expr::slot(key, expr.ty))));
            grouping.sets.iter_mut().for_each(|set| set.push(index));
            return Ok(());
        }
        let name = format!("{}.{}", item.name.as_deref().unwrap_or("unnamed_subquery"), item.columns[column].name);
        let message = if in_subquery {
            format!("subquery uses ungrouped column \"{name}\" from outer query")
        } else {
            format!("column \"{name}\" must appear in the GROUP BY clause or be used in an aggregate function")
        };
        Err(Error::new(SqlState::GroupingError, message).at(self.info(slot).named_at))
    }
}

fn union<'s>(sets: impl IntoIterator<Item = &'s Vec<usize>>) -> Vec<usize> {
    let mut keys: Vec<_> = sets.into_iter().flatten().copied().collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

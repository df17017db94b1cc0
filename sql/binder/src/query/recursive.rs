//! A query of WITH RECURSIVE that has the form `first UNION step`, where the step may read the query itself.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::{self, SetExpr};

use super::from::rename_columns;
use super::trail::Trail;
use super::with::State;
use super::{Relation, Tail};
use crate::binder::Binder;
use crate::coerce::{check_comparable, common_type, or_text};
use crate::expr::Operand;
use crate::parse::syntax::Positioned;
use crate::scope::Column;
use crate::{JoinKind, Plan, SetOp, walk};

/// The query being bound, and its index among those in scope.
#[derive(Clone, Copy)]
pub(super) struct Recursion<'a> {
    pub cte: &'a ast::Cte,
    pub index: usize,
}

/// The rows of the round before, as the step reads them.
pub(super) struct Working {
    pub id: u32,
    pub columns: Vec<Column>,
    /// Where the step names them; 0 if it has not.
    pub read_at: usize,
}

pub(super) fn misplaced(name: &str, place: &str) -> Error {
    Error::new(SqlState::InvalidRecursion, format!("recursive reference to query \"{name}\" must not appear {place}"))
}

impl<'a> Binder<'a> {
    /// Also says whether it did recurse, for if not it is a plain union.
    pub(super) fn recursive_union(
        &mut self,
        Recursion { cte, index }: Recursion<'a>,
        [first_syntax, step_syntax]: [&'a SetExpr; 2],
        all: bool,
    ) -> Result<(Relation, bool)> {
        let name = &cte.alias.name.value;
        self.ctes[index].state = State::Open(misplaced(name, "within its non-recursive term"));
        let first = self.body(first_syntax, Tail::default())?;
        let mut columns: Vec<_> = first.names.iter().zip(&first.values).map(|(n, v)| self.round_column(n, v)).collect();
        rename_columns(&mut columns, &cte.alias, "WITH query")?;
        let (id, stages) = (self.new_cte_id(), self.stages.len());
        self.ctes[index].state = State::Working(Working { id, columns: columns.clone(), read_at: 0 });
        let mut step = self.body(step_syntax, Tail::default())?;
        let State::Working(Working { read_at: at @ 1.., .. }) = self.ctes[index].state else {
            let arms = vec![(first, first_syntax.position()), (step, step_syntax.position())];
            return Ok((self.combine_arms(SetOp::Union, all, arms)?, false));
        };
        if self.stages.len() != stages {
            return Err(Error::unsupported("FOR UPDATE or FOR SHARE in a recursive query"));
        }
        if let Some(place) = forbidden_place(&mut step.plan, id, None) {
            return Err(misplaced(name, place).at(at));
        }
        if step.values.len() != columns.len() {
            let message = "each UNION query must have the same number of columns";
            return Err(Error::new(SqlState::SyntaxError, message).at(step_syntax.position()));
        }
        for (number, ((column, start), next)) in (1..).zip(columns.iter().zip(&first.values).zip(&step.values)) {
            self.check_round_type(column, next, (name, number)).map_err(|error| error.at(start.at))?;
            if !all {
                check_comparable(column.ty, "equality").map_err(|error| error.at(start.at))?;
            }
        }

        let types: Vec<_> = columns.iter().map(|column| column.ty).collect();
        let first = self.settle(first.plan, &first.names, first.values, &types)?;
        let step = self.settle(step.plan, &step.names, step.values, &types)?;
        let mut trail =
            Trail { id, inputs: Box::new([first, step]), carried: columns.clone(), columns, shown: Vec::new() };
        self.search_and_cycle(cte, &mut trail)?;
        let Trail { inputs, carried, columns, shown, .. } = trail;
        let carried = carried.iter().map(|column| (column.slot, column.ty)).collect();
        let plan = walk::shallow(Plan::Recursive { id, all, inputs, columns: carried }.map(shown))?;
        let values = columns.iter().map(|column| Operand { expr: column.expr(), at }).collect();
        Ok((Relation { plan, names: columns.into_iter().map(|column| column.name).collect(), values }, true))
    }

    /// Later rounds need not keep to a scale or length that only Fulmar knows the first to have.
    fn round_column(&mut self, name: &str, value: &Operand) -> Column {
        let ty = if self.modifier_of(&value.expr) == -1 { or_text(value.expr.ty).base() } else { value.expr.ty };
        let slot = self.slot_for(name, &value.expr);
        self.info(slot).origin = None;
        Column { name: name.into(), slot, ty }
    }

    fn check_round_type(&self, column: &Column, next: &Operand, (name, number): (&str, usize)) -> Result<()> {
        let own = Operand { expr: column.expr(), at: next.at };
        let same_modifier =
            next.expr.ty.base() == column.ty.base() && self.modifier_of(&next.expr) == column.ty.modifier();
        let overall = if same_modifier { column.ty } else { common_type([&own, next], "UNION")?.base() };
        if overall == column.ty {
            return Ok(());
        }
        let message = format!(
            "recursive query \"{name}\" column {number} has type {} in non-recursive term but type {overall} overall",
            column.ty
        );
        Err(Error::new(SqlState::DatatypeMismatch, message)
            .hint("Cast the output of the non-recursive term to the correct type."))
    }
}

/// Where the plan reads the round before, if more rows there could mean fewer in its result.
fn forbidden_place(plan: &mut Plan, id: u32, place: Option<&'static str>) -> Option<&'static str> {
    let (outer_join, subquery) = (Some("within an outer join"), Some("within a subquery"));
    let places = match *plan {
        Plan::CteScan { id: read, .. } => return place.filter(|_| read == id),
        Plan::Join { kind: JoinKind::Left, .. } => [None, outer_join],
        Plan::Join { kind: JoinKind::Full, .. } => [outer_join; 2],
        Plan::Join { kind: JoinKind::Single | JoinKind::Mark(_), .. } => [None, subquery],
        Plan::SetOp { op: SetOp::Intersect, all: true, .. } => [Some("within INTERSECT"); 2],
        Plan::SetOp { op: SetOp::Except, all, .. } => [all.then_some("within EXCEPT"), Some("within EXCEPT")],
        _ => [None; 2],
    };
    let places = places.into_iter().chain(std::iter::repeat(None));
    plan.inputs_mut().into_iter().zip(places).find_map(|(input, own)| forbidden_place(input, id, own.or(place)))
}

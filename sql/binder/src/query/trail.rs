//! SEARCH and CYCLE, which add to a recursive query columns that tell how each row was reached.

use fulmar_functions::{Expr, ExprKind, Slot};
use fulmar_types::{CompareOp, Error, Result, SqlState, Type, Value};
use sqlparser::ast::{self, Ident};

use super::function_item::{append, array_call};
use crate::Plan;
use crate::binder::Binder;
use crate::coerce::check_comparable;
use crate::expr::operator;
use crate::parse::query_syntax::{Cycle, Search, cycle_of, search_of};
use crate::parse::syntax::Positioned;
use crate::scope::Column;

/// A recursive query under construction.
pub(super) struct Trail {
    pub id: u32,
    /// The first term and the step, with a slot for each of `carried`.
    pub inputs: Box<[(Plan, Vec<Slot>); 2]>,
    /// What passes from round to round. The query's own columns come first.
    pub carried: Vec<Column>,
    /// Those that the query's readers see.
    pub columns: Vec<Column>,
    /// Such of them as are computed from `carried`.
    pub shown: Vec<(Slot, Expr)>,
}

fn syntax_error(message: String, name: &Ident) -> Error {
    Error::new(SqlState::SyntaxError, message).at(name.position())
}

impl Trail {
    /// The indexes of the columns that a clause follows.
    fn followed(&self, names: &[&Ident], own: usize, clause: &str) -> Result<Vec<usize>> {
        let mut indexes = Vec::new();
        for name in names {
            let column = format!("{clause} column \"{}\"", name.value);
            let found = self.columns[..own].iter().position(|column| column.name == name.value);
            let index = found.ok_or_else(|| syntax_error(format!("{column} not in WITH query column list"), name))?;
            if indexes.contains(&index) {
                let message = format!("{column} specified more than once");
                return Err(Error::new(SqlState::DuplicateColumn, message).at(name.position()));
            }
            indexes.push(index);
        }
        Ok(indexes)
    }

    fn show(&mut self, name: &Ident, slot: Slot, ty: Type) -> Result<()> {
        if self.columns.iter().any(|column| column.name == name.value) {
            let message = format!("column name \"{}\" already used in WITH query column list", name.value);
            return Err(Error::new(SqlState::AmbiguousColumn, message).at(name.position()));
        }
        self.columns.push(Column { name: name.value.clone(), slot, ty });
        Ok(())
    }
}

impl<'a> Binder<'a> {
    pub(super) fn search_and_cycle(&mut self, cte: &'a ast::Cte, trail: &mut Trail) -> Result<()> {
        let own = trail.columns.len();
        search_of(cte).map_or(Ok(()), |search| self.search(&search, own, trail))?;
        cycle_of(cte).map_or(Ok(()), |cycle| self.cycle(&cycle, own, trail))
    }

    fn search(&mut self, search: &Search<'_>, own: usize, trail: &mut Trail) -> Result<()> {
        let by = trail.followed(&search.by, own, "search")?;
        if !search.breadth_first {
            let (path, _) = self.carry_path(&by, trail)?;
            return trail.show(search.set, path.slot, path.ty);
        }
        let int8 = |number| Expr::literal(Value::Int(number), Type::Int8);
        let (depth, _) = self.carry(trail, int8(0), |before| operator("+", vec![before, int8(1)]))?;
        let fields = by.iter().map(|&at| (trail.columns[at].name.clone(), trail.columns[at].expr()));
        let order = self.record(std::iter::once(("*DEPTH*".to_owned(), depth.expr())).chain(fields).collect());
        let slot = self.slot_for(&search.set.value, &order);
        trail.shown.push((slot, order));
        trail.show(search.set, slot, Type::Record)
    }

    fn cycle(&mut self, cycle: &Cycle<'a>, own: usize, trail: &mut Trail) -> Result<()> {
        let by = trail.followed(&cycle.by, own, "cycle")?;
        let marks = self.operands(cycle.values)?;
        let marks = self.unify(marks, "CYCLE")?;
        if marks.iter().any(|mark| !mark.slots().is_empty()) {
            return Err(syntax_error("the values of a cycle mark must be constants".into(), cycle.mark));
        }
        let (closing, other) = (marks[0].clone(), marks[1].clone());
        by.iter()
            .map(|&at| trail.columns[at].ty)
            .chain([other.ty])
            .try_for_each(|ty| check_comparable(ty, "equality"))?;

        let (path, path_before) = self.carry_path(&by, trail)?;
        let is_new = Expr::null_test(array_call("array_position", vec![path_before, self.row_of(&by, trail, 1)])?);
        let kind = ExprKind::Case { branches: vec![(is_new, other.clone())], otherwise: Box::new(closing.clone()) };
        let next = Expr { kind, ty: other.ty };
        let (mark, mark_before) = self.carry(trail, other, |_| Ok(next))?;
        // A row that closes a cycle leads nowhere.
        let (id, goes_on) = (trail.id, Expr::compare(CompareOp::NotEq, mark_before, closing));
        trail.inputs[1].0.each_node(&mut |node| {
            if matches!(node, Plan::CteScan { id: read, .. } if *read == id) {
                *node = std::mem::replace(node, Plan::unit()).filter(goes_on.clone());
            }
        });
        trail.show(cycle.mark, mark.slot, mark.ty)?;
        trail.show(cycle.path, path.slot, path.ty)
    }

    /// A record of some columns, as one of the two terms yields them.
    fn row_of(&mut self, columns: &[usize], trail: &Trail, term: usize) -> Expr {
        let field = |(number, &at): (usize, &usize)| {
            (format!("f{number}"), Expr::slot(trail.inputs[term].1[at], trail.carried[at].ty))
        };
        self.record((1..).zip(columns).map(field).collect())
    }

    fn carry_path(&mut self, by: &[usize], trail: &mut Trail) -> Result<(Column, Expr)> {
        let [start, next] = [0, 1].map(|term| self.row_of(by, trail, term));
        self.carry(trail, append(None, start)?, |before| append(Some(before), next))
    }

    /// Adds a column whose value in each round follows from that in the round before, which is returned with it.
    fn carry(
        &mut self,
        trail: &mut Trail,
        start: Expr,
        next: impl FnOnce(Expr) -> Result<Expr>,
    ) -> Result<(Column, Expr)> {
        let (id, ty) = (trail.id, start.ty);
        let [slot, before, first_slot, step_slot] = [(); 4].map(|()| self.slot_for("trail", &start));
        let read = Expr::slot(before, ty);
        if !yield_from_round(&mut trail.inputs[1].0, id, (before, slot, ty)) {
            return Err(Error::unsupported("SEARCH or CYCLE with a recursive term of this form"));
        }
        for ((plan, slots), (own, value)) in
            trail.inputs.iter_mut().zip([(first_slot, start), (step_slot, next(read.clone())?)])
        {
            *plan = std::mem::replace(plan, Plan::unit()).map(vec![(own, value)]);
            slots.push(own);
        }
        let column = Column { name: "trail".into(), slot, ty };
        trail.carried.push(column.clone());
        Ok((column, read))
    }
}

/// Has the scan of the round before yield one more column, and the plan pass it on. Says whether it can.
fn yield_from_round(plan: &mut Plan, id: u32, column: (Slot, Slot, Type)) -> bool {
    match plan {
        Plan::CteScan { id: read, columns } if *read == id => columns.push(column),
        Plan::Aggregate { input, keys, .. } => {
            if !yield_from_round(input, id, column) {
                return false;
            }
            keys.push((column.0, Expr::slot(column.0, column.2)));
        }
        Plan::SetOp { .. } | Plan::Recursive { .. } => return false,
        Plan::With { input, .. } => return yield_from_round(input, id, column),
        _ => return plan.inputs_mut().into_iter().any(|input| yield_from_round(input, id, column)),
    }
    true
}

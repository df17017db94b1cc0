//! Keeps a query's rewritten plan from one run to the next, for runs that differ only in the values they compare with.
//!
//! Everything in the query that is constant for a run, such as `$1` or `now() - interval '1 day'`, is worked out first.
//! The operands of comparisons stay open through the rewrites, and are filled in after them. Any other constant may
//! have shaped the plan, which is therefore reused only while those are the same. Whatever is unusual about a run, such
//! as a null operand or an error, has it planned from the start, and so gives what that would.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use fulmar_binder::{Plan, Query};
use fulmar_functions::{Context, Expr, ExprKind, Optimizations, eval_row, simplify};
use fulmar_types::Value;

use crate::{SlotSet, Slots, rewrite};

/// A query with more is mostly its list of values, and gains little.
const MAX_CONSTANTS: usize = 256;

/// For one bound query.
#[derive(Default)]
pub struct Reuse {
    /// Most queries run once, and must not pay for this.
    has_run: AtomicBool,
    outline: OnceLock<Option<Outline>>,
    latest: Mutex<Option<Arc<Rewritten>>>,
}

/// The plan with a parameter in place of each constant.
struct Outline {
    plan: Plan,
    /// With whether it stays open.
    constants: Vec<(Expr, bool)>,
}

struct Rewritten {
    /// What stood for each constant: its value, or its parameter.
    given: Vec<Expr>,
    optimizations: Optimizations,
    plan: Plan,
    slots: Slots,
}

impl Reuse {
    /// What [`rewrite::rewrite`] would give, or an equivalent, and whether an earlier run did the work.
    pub(crate) fn rewritten(
        &self,
        query: &Query,
        output: &SlotSet,
        params: &[Value],
        context: &Context,
    ) -> Option<(Plan, Slots, bool)> {
        self.has_run.swap(true, Ordering::Relaxed).then_some(())?;
        let outline = self.outline.get_or_init(|| Outline::of(query, output)).as_ref()?;
        let (mut values, mut given) = (Vec::new(), Vec::new());
        for (index, &(ref constant, is_open)) in outline.constants.iter().enumerate() {
            let value = eval_row(constant, &|_| Value::Null, params, context).ok()?;
            given.push(match is_open && !value.is_null() {
                true => Expr { kind: ExprKind::Param(index), ty: constant.ty },
                false => Expr::literal(value.clone(), constant.ty),
            });
            values.push(value);
        }
        let latest = || self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let known =
            latest().clone().filter(|known| known.given == given && known.optimizations == context.optimizations);
        let is_reused = known.is_some();
        let rewritten = match known {
            Some(known) => known,
            None => {
                let new = Arc::new(outline.rewrite(given, query, output, context)?);
                latest().insert(new).clone()
            }
        };
        let mut plan = rewritten.plan.clone();
        rewrite::fold_constants(&mut plan, &values, context).ok()?;
        Some((plan, rewritten.slots.clone(), is_reused))
    }
}

impl Outline {
    fn of(query: &Query, output: &SlotSet) -> Option<Self> {
        let (mut plan, mut constants) = (query.plan.clone(), Vec::new());
        rewrite::prune(&mut plan, output);
        plan.each_node(&mut |node| node.exprs_mut().into_iter().for_each(|expr| lift(expr, false, &mut constants)));
        (constants.len() <= MAX_CONSTANTS).then_some(Self { plan, constants })
    }

    fn rewrite(&self, given: Vec<Expr>, query: &Query, output: &SlotSet, context: &Context) -> Option<Rewritten> {
        let (mut plan, mut slots) = (self.plan.clone(), Slots::new(query.slot_names.clone()));
        let mut fill =
            |expr: &Expr| if let ExprKind::Param(index) = expr.kind { given.get(index).cloned() } else { None };
        plan.each_node(&mut |node| {
            for expr in node.exprs_mut() {
                expr.replace(&mut fill);
                *expr = simplify(std::mem::replace(expr, Expr::boolean(true)));
            }
        });
        let plan = rewrite::reshape(plan, output, context.optimizations, &mut slots).ok()?;
        Some(Rewritten { given, optimizations: context.optimizations, plan, slots })
    }
}

/// Moves the largest constant parts of `expr`, other than literals, into `constants`.
fn lift(expr: &mut Expr, is_operand: bool, constants: &mut Vec<(Expr, bool)>) {
    if expr.as_literal().is_some() || constants.len() > MAX_CONSTANTS {
        return;
    }
    if expr.contains(&|part| part.as_slot().is_some()) || expr.is_volatile() {
        let compares = matches!(expr.kind, ExprKind::Compare(..) | ExprKind::InList(..) | ExprKind::Quantified(..));
        return expr.children_mut().into_iter().for_each(|child| lift(child, compares, constants));
    }
    let constant = (expr.clone(), is_operand);
    let index = constants.iter().position(|known| *known == constant).unwrap_or_else(|| {
        constants.push(constant);
        constants.len() - 1
    });
    expr.kind = ExprKind::Param(index);
}

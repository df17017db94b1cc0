//! Lowers a join to DataFusion's hash or nested-loop join, whose left input is always the build side.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::{DataType, Schema};
use datafusion_common::{JoinSide, JoinType, NullEquality};
use datafusion_expr::ColumnarValue;
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_plan::joins::utils::{ColumnIndex, JoinFilter as PairFilter};
use datafusion_physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};
use fulmar_binder::JoinKind;
use fulmar_functions::{Expr, ExprKind};
use fulmar_planner::{Join, JoinKey, SlotSet};
use fulmar_types::{Result, Type};

use super::flow::{Flow, Key, KeyedPlan, Layout, UNNAMED, gather};
use super::{Lowering, also};
use crate::errors::{from_datafusion, to_datafusion};
use crate::pipeline::{PlanRef, schema_of};
use crate::run::Run;
use crate::scan::JoinFilter;
use crate::step::expression::Conjunction;
use crate::step::single;

impl Lowering<'_> {
    pub(super) fn join(&mut self, join: &Join, needed: &SlotSet) -> Result<Flow> {
        // DataFusion has one rule for null keys. Where we have both, the right's rows with a null in a strict key
        // are dropped, unless the join must yield them.
        let nulls_equal = join.keys.iter().any(|key| key.nulls_equal);
        let strict = join.keys.iter().filter(|key| nulls_equal && !key.nulls_equal);
        let (mut present, mut residual): (Vec<_>, _) = (strict.map(|key| not_null(&key.right)).collect(), Vec::new());
        if join.kind == JoinKind::Full {
            residual.append(&mut present);
        }
        residual.extend(join.residual.iter().cloned());

        let row_number = (join.kind == JoinKind::Single).then(|| self.fresh_slot());
        let mut needed = needed.clone();
        needed.extend(row_number);
        let carried = also(&needed, &residual);
        let read = also(&carried, join.keys.iter().flat_map(|key| [&key.left, &key.right]));
        for key in &join.keys {
            self.join_filters.extend(key.filter.map(|id| (id, Arc::new(JoinFilter::new(key.nulls_equal)))));
        }
        let (mut left, mut right) = (self.lower(&join.left, &read)?, self.lower(&join.right, &read)?);
        if !present.is_empty() {
            right.filter(&present, &read)?;
        }
        if let Some(slot) = row_number {
            left.then(single::number_rows());
            left.layout.push((slot, Type::Int8));
        }
        let left = self.side(left, join, &carried, |key| &key.left, join.build_left)?;
        let right = self.side(right, join, &carried, |key| &key.right, !join.build_left)?;

        let mut all = match join.kind {
            JoinKind::Semi | JoinKind::Anti => padded_layout(&left),
            JoinKind::Mark(mark) => [padded_layout(&left), vec![(mark, Type::Bool)]].concat(),
            _ if join.build_left => [padded_layout(&left), padded_layout(&right)].concat(),
            _ => [padded_layout(&right), padded_layout(&left)].concat(),
        };
        let mut projection: Vec<_> = (0..all.len()).filter(|&at| needed.contains(&all[at].0)).collect();
        all.retain(|(slot, _)| needed.contains(slot));
        if projection.is_empty() {
            projection.push(0);
        }

        let (build, probe) = if join.build_left { (left, right) } else { (right, left) };
        let filter = self.pair_filter(&residual, &build, &probe)?;
        let kind = join_type(join.kind, join.build_left);
        let plan: PlanRef = if join.keys.is_empty() {
            let plan = NestedLoopJoinExec::try_new(gather(build.plan), probe.plan, filter, &kind, Some(projection));
            Arc::new(plan.map_err(from_datafusion)?)
        } else {
            let on = build.keys.into_iter().zip(probe.keys).collect();
            let nulls = if nulls_equal { NullEquality::NullEqualsNull } else { NullEquality::NullEqualsNothing };
            let (build, mode) = (gather(build.plan), PartitionMode::CollectLeft);
            let plan =
                HashJoinExec::try_new(build, probe.plan, on, filter, &kind, Some(projection), mode, nulls, false);
            Arc::new(plan.map_err(from_datafusion)?)
        };
        let mut flow = Flow::from_plans(vec![plan], all, self.run);
        if let Some(slot) = row_number {
            flow.then(single::refuse_repeats(flow.position(slot)?));
        }
        Ok(flow)
    }

    fn side(
        &self,
        mut flow: Flow,
        join: &Join,
        carried: &SlotSet,
        own: fn(&JoinKey) -> &Expr,
        builds: bool,
    ) -> Result<KeyedPlan> {
        let mut keys = Vec::new();
        for key in &join.keys {
            let position = flow.column(own(key))?;
            // Decimals of different scales meet as bare numerics.
            let ty = if key.left.ty == key.right.ty { key.left.ty } else { common_type(key.left.ty) };
            keys.push(Key { position, ty });
            if let Some(filter) = key.filter.and_then(|id| self.join_filters.get(&id)).filter(|_| builds) {
                flow.then(filter.clone().collect(position, flow.partitions));
            }
        }
        let carried = flow.positions_of(carried);
        Ok(if builds { flow.for_holding() } else { flow }.into_keyed_plan(&carried, &keys))
    }

    fn pair_filter(&self, terms: &[Expr], build: &KeyedPlan, probe: &KeyedPlan) -> Result<Option<PairFilter>> {
        if terms.is_empty() {
            return Ok(None);
        }
        let read = also(&SlotSet::new(), terms);
        let (mut indices, mut slots, mut types) = (Vec::new(), Vec::new(), Vec::new());
        for (side, input) in [(JoinSide::Left, build), (JoinSide::Right, probe)] {
            for (index, &(slot, ty)) in input.layout.iter().enumerate().filter(|(_, (slot, _))| read.contains(slot)) {
                indices.push(ColumnIndex { index, side });
                slots.push(slot);
                types.push(ty.arrow());
            }
        }
        let predicate = Predicate { terms: Conjunction::new(terms, &slots)?, run: self.run.clone() };
        Ok(Some(PairFilter::new(Arc::new(predicate), indices, schema_of(types))))
    }
}

fn common_type(ty: Type) -> Type {
    if ty.is_string() { Type::Text } else { ty.base() }
}

fn not_null(expr: &Expr) -> Expr {
    Expr::predicate(ExprKind::Not(Box::new(Expr::null_test(expr.clone()))))
}

/// An entry for each of the plan's columns, its added keys too.
fn padded_layout(input: &KeyedPlan) -> Layout {
    let mut layout = input.layout.clone();
    layout.resize(input.plan.schema().fields().len(), (UNNAMED, Type::Unknown));
    layout
}

fn join_type(kind: JoinKind, build_left: bool) -> JoinType {
    let with_left_built = match kind {
        JoinKind::Inner => JoinType::Inner,
        JoinKind::Left | JoinKind::Single => JoinType::Left,
        JoinKind::Full => JoinType::Full,
        JoinKind::Semi => JoinType::LeftSemi,
        JoinKind::Anti => JoinType::LeftAnti,
        JoinKind::Mark(_) => JoinType::LeftMark,
    };
    if build_left { with_left_built } else { with_left_built.swap() }
}

/// Our predicate as DataFusion's expression.
struct Predicate {
    terms: Conjunction,
    run: Arc<Run>,
}

impl PhysicalExpr for Predicate {
    fn data_type(&self, _: &Schema) -> datafusion_common::Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, _: &Schema) -> datafusion_common::Result<bool> {
        Ok(false)
    }

    fn evaluate(&self, batch: &RecordBatch) -> datafusion_common::Result<ColumnarValue> {
        // A join that rejects every pair passes no other check for a long time.
        let keep = self.run.check_wanted().and_then(|()| self.terms.test(&batch.clone().into(), &self.run.context));
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(keep.map_err(to_datafusion)?, None))))
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn PhysicalExpr>>,
    ) -> datafusion_common::Result<Arc<dyn PhysicalExpr>> {
        Ok(self)
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Debug for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.terms.fmt(f)
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl PartialEq for Predicate {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Predicate {}

impl Hash for Predicate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

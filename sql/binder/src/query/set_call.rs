//! Calls of set-returning functions. Each becomes a step, and the expression reads the slots that the step yields.

use std::collections::{BTreeSet, HashMap};

use fulmar_functions::{Expr, ExprKind, Slot, WindowFunction};
use fulmar_types::{CompareOp, Error, Result, SqlState, Type, Value};

use crate::binder::Binder;
use crate::expr::{Clause, ranking};
use crate::scope::Column;
use crate::{JoinKind, Plan, SetCall, SortKey};

/// What a call gave, for FROM to take apart again.
pub(crate) struct SetResult {
    pub value: Expr,
    pub columns: Vec<Column>,
    /// Whether the function names its columns itself.
    pub named: bool,
}

impl Binder<'_> {
    pub fn set_call(&mut self, call: Expr) -> Result<Expr> {
        self.count_set()?;
        let (whole, result) = (call.clone(), call.ty);
        let ExprKind::Call(function, args) = call.kind else { return Err(Error::internal("a set is not a call")) };
        let types: Vec<_> = args.iter().map(|arg| arg.ty).collect();
        let declared = function.columns.iter().map(|&(name, ty)| (name.to_owned(), function.concrete(ty, &types)));
        let mut fields: Vec<_> = declared.collect();
        let name = if fields.len() == 1 { fields.remove(0).0 } else { function.name.to_owned() };
        let (mut shapes, mut is_declared) = (Vec::new(), true);
        if result == Type::Record && function.columns.is_empty() {
            fields = self.level.column_definitions.clone();
            // An array's null record would come back as a record of nulls.
            let keeps_whole = function.name == "unnest" && self.level.clause != Clause::FromFunction;
            if let Some(shape) = self.shape_of(&whole).filter(|_| fields.is_empty() && !keeps_whole) {
                fields.extend(shape.fields.iter().map(|field| (field.name.to_string(), field.ty)));
                shapes.extend(shape.fields.iter().map(|field| field.shape.clone()));
                is_declared = shape.row_type != Type::Record.oid();
            }
        }

        let mut calls = self.level.steps.iter().flat_map(|step| match step {
            Plan::Expand { calls, .. } => &calls[..],
            _ => &[],
        });
        let earlier = calls.find(|earlier| earlier.function == function && earlier.args == args);
        let outputs = earlier.map(|earlier| earlier.outputs.clone()).unwrap_or_else(|| {
            let mut outputs: Vec<_> = fields.iter().map(|(name, ty)| (self.new_slot(name), *ty)).collect();
            outputs.iter().zip(shapes).for_each(|(&(slot, _), shape)| self.info(slot).shape = shape);
            for &(slot, ty) in outputs.iter().filter(|_| is_declared && function.columns.is_empty()) {
                self.info(slot).modifier = ty.modifier();
            }
            if fields.is_empty() {
                outputs.push((self.slot_for(&name, &whole), result));
            }
            let call = SetCall { function, args, result, fields: fields.clone(), outputs: outputs.clone() };
            self.level.steps.push(expansion(vec![call], None));
            outputs
        });
        let is_record = !fields.is_empty();
        let names = if is_record { fields.into_iter().map(|(name, _)| name).collect() } else { vec![name] };
        let columns = names.into_iter().zip(outputs).map(|(name, (slot, ty))| Column { name, slot, ty }).collect();
        Ok(self.set_value(columns, is_record, is_record || !function.columns.is_empty()))
    }

    /// A call that stands for the rows of `plan`, which may read the call's arguments. Several columns make a record.
    pub fn set_of_query(&mut self, plan: Plan, columns: Vec<Column>, named: bool) -> Result<Expr> {
        self.count_set()?;
        self.level.steps.push(Plan::unit().join(JoinKind::Inner, plan, Expr::boolean(true)));
        let is_record = columns.len() != 1;
        Ok(self.set_value(columns, is_record, named || is_record))
    }

    fn count_set(&mut self) -> Result<()> {
        let clause = self.level.clause;
        if !matches!(clause, Clause::Output | Clause::GroupBy | Clause::InsertedRow | Clause::FromFunction) {
            return Err(clause.forbids(SqlState::FeatureNotSupported, "set-returning functions"));
        }
        self.level.calls.series += 1;
        Ok(())
    }

    fn set_value(&mut self, columns: Vec<Column>, is_record: bool, named: bool) -> Expr {
        let value = match &columns[..] {
            [only] if !is_record => only.expr(),
            _ => {
                // Beside a longer set, the record itself is null.
                let has_ended = Expr::all(columns.iter().map(|column| Expr::null_test(column.expr())).collect());
                let branches = vec![(has_ended, Expr::literal(Value::Null, Type::Record))];
                let record = self.record(columns.iter().map(|column| (column.name.clone(), column.expr())).collect());
                Expr { kind: ExprKind::Case { branches, otherwise: Box::new(record) }, ty: Type::Record }
            }
        };
        self.level.last_set = Some(SetResult { value: value.clone(), columns, named });
        value
    }

    /// Orders the steps of a select list as PostgreSQL does. Windows see the rows before any set multiplies them,
    /// sets that have equally many others nested in them advance in step, and what is volatile is drawn for each result.
    pub fn sets_in_step(&mut self, mut steps: Vec<Plan>) -> Vec<Plan> {
        let last = take_volatile(&mut steps);
        let mut depths = HashMap::new();
        // At each depth, the sets and then the other steps that read them.
        let mut layers: Vec<(Vec<Plan>, Vec<Plan>)> = Vec::new();
        for mut step in steps {
            let is_set = is_set(&step);
            let deepest_read = step.all_reads().iter().filter_map(|slot| depths.get(slot).copied()).max();
            let depth = deepest_read.unwrap_or(0) + usize::from(is_set);
            depths.extend(step.output().into_iter().map(|(slot, _)| (slot, depth)));
            layers.resize_with(layers.len().max(depth + 1), Default::default);
            if is_set { &mut layers[depth].0 } else { &mut layers[depth].1 }.push(step);
        }
        let mut ordered = Vec::new();
        for (sets, others) in layers {
            ordered.extend((!sets.is_empty()).then(|| self.side_by_side(sets, None)));
            ordered.extend(others);
        }
        ordered.extend(last);
        ordered
    }

    /// One step whose nth row has the nth row of each of `steps`, or nulls.
    pub(super) fn side_by_side(&mut self, mut steps: Vec<Plan>, ordinality: Option<Slot>) -> Plan {
        if steps.iter().all(|step| matches!(step, Plan::Expand { .. })) {
            let calls = steps.into_iter().flat_map(|step| match step {
                Plan::Expand { calls, .. } => calls,
                _ => Vec::new(),
            });
            return expansion(calls.collect(), ordinality);
        }
        if ordinality.is_none() && steps.len() == 1 {
            return steps.remove(0);
        }
        let (mut joined, mut numbers) = (Plan::unit(), Vec::new());
        let any_number = |numbers: &[Expr]| Expr { kind: ExprKind::Coalesce(numbers.to_vec()), ty: Type::Int8 };
        for step in steps {
            let slot = self.new_slot("ordinality");
            let (rows, number) = (numbered(step, slot), Expr::slot(slot, Type::Int8));
            joined = match numbers[..] {
                [] => rows,
                _ => joined.join(
                    JoinKind::Full,
                    rows,
                    Expr::compare(CompareOp::Eq, any_number(&numbers), number.clone()),
                ),
            };
            numbers.push(number);
        }
        let number = any_number(&numbers);
        let input = Box::new(joined.map(ordinality.map(|slot| (slot, number.clone())).into_iter().collect()));
        let in_order = Plan::Sort { input, keys: vec![SortKey::ascending(number)] };
        Plan::unit().join(JoinKind::Inner, in_order, Expr::boolean(true))
    }
}

fn is_set(step: &Plan) -> bool {
    matches!(step, Plan::Expand { .. } | Plan::Join { kind: JoinKind::Inner, .. })
}

/// Takes the volatile steps that no set or window needs, with the steps that read them.
fn take_volatile(steps: &mut Vec<Plan>) -> Vec<Plan> {
    let is_needed = |step: &Plan, needed: &BTreeSet<Slot>| {
        is_set(step) || matches!(step, Plan::Window { .. }) || step.output().iter().any(|it| needed.contains(&it.0))
    };
    let (mut needed, mut taken) = (BTreeSet::new(), BTreeSet::new());
    for step in steps.iter_mut().rev() {
        if is_needed(step, &needed) {
            needed.extend(step.all_reads());
        }
    }
    let is_last = |step: &mut Plan| {
        let is_last = !is_needed(step, &needed) && (step.is_volatile() || !step.all_reads().is_disjoint(&taken));
        taken.extend(step.output().into_iter().filter(|_| is_last).map(|(slot, _)| slot));
        is_last
    };
    steps.extract_if(.., is_last).collect()
}

pub(super) fn expansion(calls: Vec<SetCall>, ordinality: Option<Slot>) -> Plan {
    Plan::Expand { input: Box::new(Plan::unit()), calls, ordinality, outer: false }
}

/// Numbers the rows as they come.
pub(super) fn numbered(plan: Plan, slot: Slot) -> Plan {
    ranking(plan, WindowFunction::RowNumber, slot, Vec::new(), Vec::new())
}

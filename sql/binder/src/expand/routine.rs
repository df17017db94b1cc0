//! Calls of functions written in SQL. A body that is one expression takes the call's place, and any other becomes a
//! correlated subquery.

use std::sync::Arc;

use fulmar_functions::{CastContext, Delegation, Expr, ExprKind, Slot, can_fail, functions_named};
use fulmar_state::{Privilege, RoleId, Routine, RoutineBody, Viewpoint};
use fulmar_system::{Names, render};
use fulmar_types::{CompareOp, Error, Result, SqlState, Type, Value};
use sqlparser::ast;

use super::delegate::{delegate, maintenance_path};
use super::{Body, fenced};
use crate::binder::Binder;
use crate::coerce::{can_cast, or_text};
use crate::expr::{Clause, Operand, not, operator};
use crate::parse::syntax::{Positioned, Syntax};
use crate::query::Relation;
use crate::scope::Column;
use crate::{JoinKind, Parsed, Plan, limits, walk};

/// What a body knows of its call.
#[derive(Clone)]
pub(crate) struct Frame {
    routine: Arc<Routine>,
    /// A constant, or else a [`stand_in`].
    values: Vec<Expr>,
}

/// Stands for an argument until the body is bound. A bare slot would be taken for a column of the body's own.
fn stand_in(slot: Slot, ty: Type) -> Expr {
    Expr { kind: ExprKind::Coalesce(vec![Expr::slot(slot, ty)]), ty }
}

fn height(expr: &Expr) -> usize {
    1 + expr.children().into_iter().map(height).max().unwrap_or(0)
}

/// `value`, once `args` have been evaluated for the errors that they may raise.
fn after_evaluating(args: Vec<Expr>, value: Expr) -> Expr {
    let Some(count_nulls) = functions_named("num_nulls").first().filter(|_| !args.is_empty()) else { return value };
    let zero = Expr::literal(Value::Int(0), Type::Int4);
    only_if(Expr::compare(CompareOp::GtEq, Expr::call(count_nulls, args), zero), value)
}

fn only_if(test: Expr, value: Expr) -> Expr {
    let (ty, otherwise) = (value.ty, Box::new(Expr::literal(Value::Null, value.ty)));
    Expr { kind: ExprKind::Case { branches: vec![(test, value)], otherwise }, ty }
}

/// Whether PostgreSQL calls it even if its body is one expression, and so evaluates every argument first.
fn is_opaque(routine: &Routine) -> bool {
    routine.security_definer || routine.search_path.is_some()
}

/// The one statement that a body may have.
pub(crate) fn only_query(mut statements: Vec<Parsed>) -> Result<Parsed> {
    match statements.pop() {
        Some(only) if statements.is_empty() && matches!(*only.syntax, Syntax::Query(_)) => Ok(only),
        _ => Err(Error::unsupported("a function whose body is not one query")),
    }
}

fn recursion() -> Error {
    Error::unsupported("a recursive function").hint("WITH RECURSIVE can often take its place.")
}

/// The rows of a body, with columns of the declared types.
struct Rows {
    plan: Plan,
    columns: Vec<(String, Expr)>,
    is_record: bool,
}

impl Rows {
    /// Makes the columns read no slot of the plan, if that only computes expressions that may be copied into them.
    fn inline(&mut self) -> bool {
        let Plan::Map { input, exprs } = &self.plan else { return self.plan.is_unit() };
        if input.is_unit() {
            let computed =
                |node: &Expr| exprs.iter().find(|(slot, _)| node.as_slot() == Some(*slot)).map(|it| it.1.clone());
            self.columns.iter_mut().for_each(|(_, column)| column.replace(&mut |node| computed(node)));
        }
        input.is_unit()
    }
}

impl<'a> Binder<'a> {
    /// `args` are cast and in order, and `result` is not polymorphic.
    pub fn routine_call(&mut self, routine: Arc<Routine>, mut args: Vec<Expr>, result: Type) -> Result<Expr> {
        let frame = self.frame_of(&routine, &args);
        let mut rows = self.routine_rows(frame.clone(), result)?;
        let place = self.level.clause.standalone();
        let is_expression = !routine.returns_set && rows.inline();
        if let (false, Some(place)) = (is_expression, place) {
            return Err(Error::unsupported(format!("a function whose body is more than an expression, in a {place},")));
        }
        if self.trace.is_some() && place.is_some() && routine.volatility == 'i' {
            // An expression is being declared, and for that the function is as immutable as it says.
            let null = Expr::literal(Value::Null, result);
            let branches = args.into_iter().map(|arg| (Expr::null_test(arg), null.clone()));
            let branches = branches.chain([(Expr::boolean(false), null.clone())]).collect();
            return Ok(Expr { kind: ExprKind::Case { branches, otherwise: Box::new(null) }, ty: result });
        }
        let tested =
            frame.values.iter().filter(|value| routine.strict && value.as_literal().is_none_or(Value::is_null));
        let mut is_called = Expr::all(tested.map(|value| not(Expr::null_test(value.clone()))).collect());
        if is_expression {
            let mut value = self.routine_value(&routine, rows.columns, rows.is_record);
            if is_called != Expr::boolean(true) {
                value = only_if(is_called, value);
            }
            // PostgreSQL works out a constant argument before it finds that the body has no use for it.
            let is_dropped =
                |arg: &Expr, stand_in: &Expr| !value.contains(&|it| it == stand_in) && arg.slots().is_empty();
            let forced = self.failing_arguments(&frame, &args, |arg, it| is_opaque(&routine) || is_dropped(arg, it))?;
            self.evaluate_arguments(&frame, &mut args, Some(&value))?;
            return self.substitute(&mut value, &frame, &args).map(|()| after_evaluating(forced, value));
        }
        let mut reads = rows.plan.all_reads();
        reads.extend(rows.columns.iter().flat_map(|(_, column)| column.slots()));
        let forced = self.failing_arguments(&frame, &args, |_, it| it.slots().iter().all(|it| !reads.contains(it)))?;
        if routine.volatility == 'v' {
            let is_early = self.level.clause == Clause::FromFunction && args.iter().all(|arg| arg.slots().is_empty());
            self.note_fresh_reads(&routine, &mut rows.plan, is_early);
        }
        self.evaluate_arguments(&frame, &mut args, None)?;
        let named = !routine.outputs.is_empty() || rows.is_record;
        if !routine.returns_set {
            let count = Some(Expr::literal(Value::Int(1), Type::Int8));
            rows.plan = Plan::Limit { input: Box::new(rows.plan), offset: None, count };
        }
        // Only FROM takes a record apart.
        if !routine.returns_set || (rows.is_record && self.level.clause != Clause::FromFunction) {
            rows.columns = vec![(routine.name.clone(), self.routine_value(&routine, rows.columns, rows.is_record))];
        }
        let (names, values) = rows.columns.into_iter().map(|(name, expr)| (name, Operand { expr, at: 0 })).unzip();
        let (mut plan, columns) = self.expose(Relation { plan: rows.plan, names, values })?;
        columns.iter().for_each(|column| self.info(column.slot).origin = None);
        if routine.returns_set && routine.security_definer {
            plan = fenced(plan);
        }
        let mut outcome = self.substitute(&mut is_called, &frame, &args);
        walk::each_node(&mut plan, &mut |node| {
            for expr in node.exprs_mut() {
                outcome = outcome.clone().and_then(|()| self.substitute(expr, &frame, &args));
            }
        });
        outcome?;
        if routine.volatility != 'i' && plan.is_volatile() {
            plan = self.for_each_call(plan)?;
        }
        if routine.returns_set {
            return self.set_of_query(plan.filter(is_called), columns, named);
        }
        self.level.steps.push(Plan::unit().join(JoinKind::Single, plan, is_called));
        let value = columns.first().map(Column::expr).ok_or_else(|| Error::internal("a function has no result"))?;
        Ok(after_evaluating(forced, value))
    }

    /// Makes a volatile body read a value that each row draws. It is then correlated whatever its arguments are, and
    /// the planner runs it for every row.
    fn for_each_call(&mut self, body: Plan) -> Result<Plan> {
        let (slot, drawn) = (self.new_slot("call"), operator("random", Vec::new())?);
        let is_drawn = not(Expr::null_test(Expr::slot(slot, drawn.ty)));
        self.level.steps.push(Plan::unit().map(vec![(slot, drawn)]));
        Ok(body.filter(is_drawn))
    }

    /// Copies of the arguments that can fail and are `wanted`, which is given each with its stand-in.
    fn failing_arguments(
        &mut self,
        frame: &Frame,
        args: &[Expr],
        wanted: impl Fn(&Expr, &Expr) -> bool,
    ) -> Result<Vec<Expr>> {
        let failing = args.iter().zip(&frame.values).filter(|(arg, _)| can_fail(arg) && !arg.is_volatile());
        failing.filter(|(arg, stand_in)| wanted(arg, stand_in)).map(|(arg, _)| self.copy(arg)).collect()
    }

    fn routine_value(&mut self, routine: &Routine, mut columns: Vec<(String, Expr)>, is_record: bool) -> Expr {
        match routine.row_type {
            Some(table) => self.record_of_type(columns, table.0 + 1),
            None if is_record => self.record(columns),
            None => columns.swap_remove(0).1,
        }
    }

    pub fn frame_of(&mut self, routine: &Arc<Routine>, args: &[Expr]) -> Frame {
        let value = |arg: &Expr| match arg.kind {
            ExprKind::Literal(_) | ExprKind::Param(_) => arg.clone(),
            _ => stand_in(self.slot_for("argument", arg), arg.ty),
        };
        Frame { routine: routine.clone(), values: args.iter().map(value).collect() }
    }

    /// Moves into slots the arguments that may not be copied into the body, which is `inlined` or else a subquery.
    fn evaluate_arguments(&mut self, frame: &Frame, args: &mut [Expr], inlined: Option<&Expr>) -> Result<()> {
        for (arg, value) in args.iter_mut().zip(&frame.values) {
            let mut uses = 0;
            inlined.iter().for_each(|body| body.walk(&mut |node| uses += usize::from(node == value)));
            // A subquery cannot read an expression that its query groups by.
            let may_be_key = inlined.is_none() && arg.as_slot().is_none() && self.level.clause.follows_grouping();
            let is_eager = inlined.is_none() || is_opaque(&frame.routine) && self.level.clause.standalone().is_none();
            // Whether it failed would tell the caller how far the body got.
            let is_probe = inlined.is_none() && frame.routine.security_definer && can_fail(arg);
            if !(arg.is_volatile() && (uses > 1 || is_eager) || is_probe || may_be_key && !arg.slots().is_empty()) {
                continue;
            }
            if let Some(place) = self.level.clause.standalone() {
                return Err(Error::unsupported(format!(
                    "a volatile argument that a function uses twice, in a {place},"
                )));
            }
            let slot = self.slot_for("argument", arg);
            let expr = std::mem::replace(arg, Expr::slot(slot, arg.ty));
            self.level.steps.push(Plan::unit().map(vec![(slot, expr)]));
        }
        Ok(())
    }

    fn substitute(&mut self, expr: &mut Expr, frame: &Frame, args: &[Expr]) -> Result<()> {
        let mut outcome = Ok(());
        expr.replace(&mut |node| {
            let (ExprKind::Coalesce(_), Ok(())) = (&node.kind, &outcome) else { return None };
            let arg = &args[frame.values.iter().position(|value| value == node)?];
            self.copy(arg).map_err(|error| outcome = Err(error)).ok()
        });
        if height(expr) > limits::EXPRESSION_DEPTH {
            let detail =
                format!("With its functions in place it nests more than {} levels deep.", limits::EXPRESSION_DEPTH);
            return Err(limits::too_complex(detail));
        }
        outcome
    }

    /// Checks the body of a function that is being declared.
    pub fn check_routine(&mut self, routine: &Arc<Routine>) -> Result<()> {
        let args: Vec<_> = routine.arguments.iter().map(|argument| Expr::literal(Value::Null, argument.ty)).collect();
        let frame = self.frame_of(routine, &args);
        // A new function is not in the catalog yet.
        let is_itself = |error: &Error| error.message().starts_with(&format!("function {}(", routine.name));
        self.routine_rows(frame, routine.result).map(drop).map_err(|error| match error.state() {
            SqlState::UndefinedFunction if is_itself(&error) => recursion(),
            _ => error,
        })
    }

    fn routine_rows(&mut self, frame: Frame, result: Type) -> Result<Rows> {
        let routine = frame.routine.clone();
        if self.expansion.open.contains(&routine.oid) {
            return Err(recursion());
        }
        let invoker = self.invoker();
        let is_declared = self.catalog.routine(routine.oid).is_some();
        if is_declared && !self.expansion.is_declaring {
            let acting_as = std::mem::replace(&mut self.acting_as, invoker);
            let allowed = self.require_privilege(Privilege::Execute, routine.oid);
            self.acting_as = acting_as;
            allowed?;
        }
        let definer = match routine.security_definer && is_declared {
            true => Some(self.catalog.owner(routine.oid)),
            false => self.definer(),
        };
        let (role, path) = (definer.unwrap_or(invoker), self.path_of(&routine));
        let (body, wanted) = (self.body_of(&routine, role, &path)?, self.result_columns(&frame, result));
        let mut rows = self.in_body(routine.oid, body, role, Some(frame), |binder, query| {
            let relation = binder.query(query)?;
            binder.fit_result(relation, &routine, result, wanted)
        })?;
        // The arguments are not in it yet, and so stay the caller's.
        if is_opaque(&routine) {
            let columns = rows.columns.iter_mut().map(|(_, column)| column);
            delegate(&Delegation { role: definer, path: &path }, &mut rows.plan, columns);
        }
        Ok(rows)
    }

    fn path_of(&self, routine: &Routine) -> Vec<String> {
        let paths = self.open_routines().filter_map(|outer| outer.search_path.as_ref());
        match routine.search_path.as_ref().or(paths.last()) {
            Some(path) => path.clone(),
            None if self.expansion.runs_as.is_some() => maintenance_path(),
            None => self.expansion.caller.path.clone(),
        }
    }

    fn body_of(&mut self, routine: &Routine, user: RoleId, path: &[String]) -> Result<&'a Body> {
        match &routine.body {
            RoutineBody::Return(value) => self.stored_body("SELECT ", value, &[]),
            RoutineBody::Atomic(query) => self.stored_body("", query, &[]),
            RoutineBody::Source(text) => {
                self.keep_body(text, Arc::new(Viewpoint { user, path: path.to_vec(), ..**self.expansion.caller }))
            }
        }
    }

    /// Outermost first.
    fn open_routines(&self) -> impl Iterator<Item = &Arc<Routine>> {
        self.expansion.open.iter().filter_map(|&oid| self.catalog.routine(oid))
    }

    /// Who `current_user` is within a SECURITY DEFINER function, or while a table is maintained.
    pub fn definer(&self) -> Option<RoleId> {
        let innermost = self.open_routines().filter(|routine| routine.security_definer).last();
        innermost.map(|routine| self.catalog.owner(routine.oid)).or(self.expansion.runs_as)
    }

    pub fn invoker(&self) -> RoleId {
        self.definer().unwrap_or(self.expansion.caller.user)
    }

    /// `None` for a record whose columns are the body's to choose.
    fn result_columns(&self, frame: &Frame, result: Type) -> Option<Vec<(String, Type)>> {
        let routine = &frame.routine;
        if let Some(columns) = routine.row_type.and_then(|table| self.catalog.columns(table)) {
            return Some(columns.iter().filter(|it| !it.hidden).map(|it| (it.name.clone(), it.ty)).collect());
        }
        let concrete = |declared: Type| {
            let mut given = routine.arguments.iter().zip(&frame.values);
            given.find(|(argument, _)| declared.is_pseudo() && argument.ty == declared).map_or(declared, |it| it.1.ty)
        };
        let column = |((name, ty), number): (&(String, Type), usize)| {
            (if name.is_empty() { format!("column{number}") } else { name.clone() }, concrete(*ty))
        };
        match &routine.outputs[..] {
            [] if result == Type::Record => Some(self.level.column_definitions.clone())
                .filter(|list| !list.is_empty() && self.level.clause == Clause::FromFunction),
            [(name, _)] if !name.is_empty() => Some(vec![(name.clone(), result)]),
            [] | [_] => Some(vec![(routine.name.clone(), result)]),
            several => Some(several.iter().zip(1..).map(column).collect()),
        }
    }

    fn fit_result(
        &mut self,
        Relation { plan, names, mut values }: Relation,
        routine: &Routine,
        result: Type,
        wanted: Option<Vec<(String, Type)>>,
    ) -> Result<Rows> {
        let is_record = result == Type::Record;
        let mut own: Vec<_> = names.into_iter().zip(values.iter().map(|value| or_text(value.expr.ty))).collect();
        if let ([only], true) = (&values[..], is_record)
            && only.expr.ty == Type::Record
        {
            let fields = self.fields_of(only.expr.clone())?;
            own = fields.iter().map(|(name, field)| (name.clone(), field.ty)).collect();
            values = fields.into_iter().map(|(_, expr)| Operand { expr, at: 0 }).collect();
        }
        let (wanted, names) = (wanted.unwrap_or(own), self.names());
        let mismatch = |detail: String| {
            let declared = routine.row_type.and_then(|table| names.relation_name(table.0));
            let declared = declared.unwrap_or_else(|| names.type_name(result));
            let message = format!("return type mismatch in function declared to return {declared}");
            Error::new(SqlState::InvalidFunctionDefinition, message).detail(detail)
        };
        if result == Type::Void && !matches!(&values[..], [only] if only.expr.ty == Type::Void) {
            return Err(Error::unsupported("a function that returns void and discards its query's rows"));
        } else if values.len() != wanted.len() {
            return Err(mismatch(format!("Its query gives {} columns, not {}.", values.len(), wanted.len())));
        }
        let fitted = values.into_iter().zip(wanted).map(|(value, (name, ty))| {
            let ty = if let Type::Pseudo(_) = ty { or_text(value.expr.ty) } else { ty };
            if !can_cast(value.expr.ty, ty, CastContext::Assignment) {
                return Err(mismatch(format!("Actual return type is {}.", names.type_name(value.expr.ty.base()))));
            }
            Ok((name, self.coerce(value, ty)?))
        });
        Ok(Rows { plan, columns: fitted.collect::<Result<_>>()?, is_record })
    }

    pub fn routine_default(&mut self, routine: &Routine, position: usize) -> Result<Operand> {
        let default = routine.arguments[position].default.as_ref();
        let default = default.ok_or_else(|| Error::internal("an argument that was left out has no default"))?;
        let viewpoint = self.neutral_viewpoint();
        let text = render(default, &Names::new(self.catalog, &viewpoint), true);
        let expr =
            self.read_back(&text, &viewpoint, Clause::Default, &[], |binder, operand| binder.resolve(operand))?;
        Ok(Operand { expr, at: 0 })
    }

    /// What a name that is no column's, or a `$n`, means in a function's body.
    pub fn routine_argument(&mut self, syntax: &ast::Expr) -> Option<Expr> {
        let Frame { routine, values } = self.expansion.frame.as_ref()?;
        let named = |name: &ast::Ident| routine.arguments.iter().position(|it| it.name.as_ref() == Some(&name.value));
        let position = match syntax {
            ast::Expr::CompoundIdentifier(parts) => match &parts[..] {
                [name] => named(name),
                [function, name] if function.value == routine.name => named(name),
                _ => None,
            },
            ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. }) => {
                name.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1)
            }
            _ => None,
        }?;
        let (value, name) = (values.get(position)?.clone(), routine.arguments[position].name.clone());
        // An aggregate of nothing but arguments belongs to the query that it is written in.
        let depth = self.depth();
        value.slots().into_iter().for_each(|slot| self.info(slot).depth = depth);
        self.note_argument(syntax.position(), position, name);
        Some(value)
    }
}

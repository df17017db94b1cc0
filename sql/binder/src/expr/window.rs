//! Calls with OVER, and the windows that they name.

use fulmar_functions::{Expr, Slot, WindowFunction};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast;

use super::aggregate::Finish;
use super::call::{Call, wrong_kind};
use super::{Callee, Clause};
use crate::binder::Binder;
use crate::coerce::check_comparable;
use crate::parse::query_syntax::window_parts;
use crate::parse::syntax::{Positioned, checked_name, foreign_syntax};
use crate::{Frame, FrameBound, FrameUnits, Plan, SortKey, WindowCall};

#[derive(Default)]
pub(crate) struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub frame: Option<Frame>,
}

const DEFAULT_FRAME: Frame =
    Frame { units: FrameUnits::Range, start: FrameBound::Unbounded, end: FrameBound::CurrentRow, exclusion: None };

/// Numbers or ranks the rows of `input` into `slot`, as a bigint.
pub(crate) fn ranking(
    input: Plan,
    function: WindowFunction,
    slot: Slot,
    partition: Vec<Expr>,
    order: Vec<SortKey>,
) -> Plan {
    let call = WindowCall { function, args: Vec::new(), filter: None, frame: DEFAULT_FRAME, ty: Type::Int8 };
    Plan::Window { input: Box::new(input), partition, order, calls: vec![(slot, call)] }
}

pub(super) fn windowing_error(message: impl Into<String>) -> Error {
    Error::new(SqlState::WindowingError, message)
}

impl<'a> Binder<'a> {
    pub fn define_window(
        &mut self,
        ast::NamedWindowDefinition(name, spec): &'a ast::NamedWindowDefinition,
    ) -> Result<()> {
        let ast::NamedWindowExpr::WindowSpec(spec) = spec else { return Err(foreign_syntax("a window's bare name")) };
        if self.level.named_windows.iter().any(|(earlier, _)| *earlier == name.value) {
            return Err(windowing_error(format!("window \"{}\" is already defined", name.value)).at(name.position()));
        }
        let window = self.window(spec).map_err(|error| error.at(name.position()))?;
        self.level.named_windows.push((checked_name(name)?, window));
        Ok(())
    }

    fn named_window(&mut self, name: &ast::Ident) -> Result<Window> {
        let Some((_, Window { partition, order, frame })) =
            self.level.named_windows.iter().find(|(known, _)| *known == name.value)
        else {
            let message = format!("window \"{}\" does not exist", name.value);
            return Err(Error::new(SqlState::UndefinedObject, message).at(name.position()));
        };
        Ok(Window { partition: partition.clone(), order: order.clone(), frame: frame.clone() })
    }

    fn window(&mut self, spec: &'a ast::WindowSpec) -> Result<Window> {
        let ast::WindowSpec { window_name, order_by, window_frame, .. } = spec;
        let (partition_by, exclusion) = window_parts(spec);
        let mut window = Window::default();
        if let Some(base) = window_name {
            window = self.named_window(base)?;
            let name = &base.value;
            if !partition_by.is_empty() {
                return Err(windowing_error(format!("cannot override PARTITION BY clause of window \"{name}\"")));
            } else if !order_by.is_empty() && !window.order.is_empty() {
                return Err(windowing_error(format!("cannot override ORDER BY clause of window \"{name}\"")));
            } else if window.frame.is_some() {
                return Err(windowing_error(format!("cannot copy window \"{name}\" because it has a frame clause")));
            }
        }
        self.in_clause(Clause::WindowDefinition, |binder| {
            for key in partition_by {
                let value = binder.value(key)?;
                check_comparable(value.ty, "equality").map_err(|error| error.at(key.position()))?;
                window.partition.push(value);
            }
            for key in order_by {
                window.order.push(binder.sort_key(key)?);
            }
            Ok(())
        })?;
        window.frame =
            window_frame.as_ref().map(|frame| self.frame(frame, exclusion, &mut window.order)).transpose()?;
        Ok(window)
    }

    pub(super) fn window_call(&mut self, syntax: &Call<'a>, over: &'a ast::WindowType) -> Result<Expr> {
        if self.level.clause != Clause::Output {
            return Err(self.level.clause.forbids(SqlState::WindowingError, "window functions"));
        }
        let before = self.level.calls;
        let (mut call, finish) = self.window_function(syntax)?;
        if self.level.calls.windows != before.windows {
            return Err(windowing_error("window function calls cannot be nested"));
        } else if self.level.calls.series != before.series {
            let message = "window function calls cannot contain set-returning function calls";
            return Err(Error::new(SqlState::FeatureNotSupported, message));
        }
        let mut window = match over {
            ast::WindowType::NamedWindow(name) => self.named_window(name)?,
            ast::WindowType::WindowSpec(spec) => self.window(spec)?,
        };
        call.frame = window.frame.take().unwrap_or(DEFAULT_FRAME);
        self.level.calls.windows += 1;
        finish.apply(vec![self.add_window_call(window, call)])
    }

    /// Shares the node of an equal window, unless a step that the call may read has come since.
    fn add_window_call(&mut self, window: Window, call: WindowCall) -> Expr {
        let (ty, slot) = (call.ty, self.slot_carrying(call.function.name(), call.ty, &call.args));
        for step in self.level.steps.iter_mut().rev() {
            let Plan::Window { partition, order, calls, .. } = step else { break };
            if *partition == window.partition && *order == window.order {
                if let Some((earlier, _)) = calls.iter().find(|(_, earlier)| *earlier == call) {
                    return Expr::slot(*earlier, ty);
                }
                calls.push((slot, call));
                return Expr::slot(slot, ty);
            }
        }
        let Window { partition, order, .. } = window;
        self.level.steps.push(Plan::Window {
            input: Box::new(Plan::unit()),
            partition,
            order,
            calls: vec![(slot, call)],
        });
        Expr::slot(slot, ty)
    }

    fn window_function(&mut self, syntax: &Call<'a>) -> Result<(WindowCall, Finish)> {
        let name = &syntax.name;
        let refuse = |message: String| Err(Error::new(SqlState::FeatureNotSupported, message));
        if syntax.distinct {
            return refuse("DISTINCT is not implemented for window functions".into());
        } else if !syntax.order.is_empty() {
            return refuse("aggregate ORDER BY is not implemented for window functions".into());
        } else if !syntax.within_group.is_empty() {
            return refuse(format!("OVER is not supported for ordered-set aggregate {name}"));
        }
        let resolved = self.resolve_call(syntax)?;
        let (function, args, filter, ty, finish) = match resolved.callee {
            Callee::Window(_) if syntax.filter.is_some() => {
                return refuse("FILTER is not implemented for non-aggregate window functions".into());
            }
            Callee::Window(function) => {
                // A value that is only picked keeps its modifier, so that a column of decimals stays one.
                let picked = resolved.args.first().filter(|_| resolved.args.len() < 3).map(|first| first.ty);
                let ty = picked.filter(|ty| ty.base() == resolved.result).unwrap_or(resolved.result);
                (function, resolved.args, None, ty, Finish::Nothing)
            }
            _ if resolved.aggregates() => {
                let (call, finish) = self.aggregate(resolved, syntax)?;
                (WindowFunction::Aggregate(call.function), call.args, call.filter, call.ty, finish)
            }
            _ => {
                let message = format!("OVER specified, but {name} is not a window function nor an aggregate function");
                return Err(wrong_kind(message));
            }
        };
        Ok((WindowCall { function, args, filter, frame: DEFAULT_FRAME, ty }, finish))
    }
}

//! Window frames.

use fulmar_functions::Expr;
use fulmar_functions::clause::clause_call;
use fulmar_types::{Error, Result, SqlState, Type, Value};
use sqlparser::ast::{self, WindowFrameBound};

use super::window::windowing_error;
use super::{Clause, Operand, operator};
use crate::binder::Binder;
use crate::coerce::{cast, is_implicit};
use crate::{Exclusion, Frame, FrameBound, FrameUnits, SortKey};

impl<'a> Binder<'a> {
    /// May recast the one key of `order`, keeping its order, so that a range's limits compare with it.
    pub(super) fn frame(
        &mut self,
        syntax: &'a ast::WindowFrame,
        exclusion: Option<Exclusion>,
        order: &mut [SortKey],
    ) -> Result<Frame> {
        use WindowFrameBound::{CurrentRow, Following, Preceding};
        let units = match syntax.units {
            ast::WindowFrameUnits::Rows => FrameUnits::Rows,
            ast::WindowFrameUnits::Range => FrameUnits::Range,
            ast::WindowFrameUnits::Groups => FrameUnits::Groups,
        };
        let (start, end) = (&syntax.start_bound, syntax.end_bound.as_ref().unwrap_or(&CurrentRow));
        let problem = match (start, end) {
            (Following(None), _) => "frame start cannot be UNBOUNDED FOLLOWING",
            (_, Preceding(None)) => "frame end cannot be UNBOUNDED PRECEDING",
            (CurrentRow, Preceding(_)) => "frame starting from current row cannot have preceding rows",
            (Following(_), Preceding(_) | CurrentRow) => "frame starting from following row cannot have preceding rows",
            _ if units == FrameUnits::Groups && order.is_empty() => "GROUPS mode requires an ORDER BY clause",
            _ => {
                return Ok(Frame {
                    units,
                    start: self.bound(start, "starting", units, order)?,
                    end: self.bound(end, "ending", units, order)?,
                    exclusion,
                });
            }
        };
        Err(windowing_error(problem))
    }

    fn bound(
        &mut self,
        syntax: &'a WindowFrameBound,
        which: &str,
        units: FrameUnits,
        order: &mut [SortKey],
    ) -> Result<FrameBound> {
        let (offset, precedes) = match syntax {
            WindowFrameBound::CurrentRow => return Ok(FrameBound::CurrentRow),
            WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => return Ok(FrameBound::Unbounded),
            WindowFrameBound::Preceding(Some(offset)) => (&**offset, true),
            WindowFrameBound::Following(Some(offset)) => (&**offset, false),
        };
        let construct = match units {
            FrameUnits::Rows => "ROWS",
            FrameUnits::Range => "RANGE",
            FrameUnits::Groups => "GROUPS",
        };
        let mut offset = self.in_clause(Clause::Count(construct), |binder| binder.operand(offset))?;
        offset.expr = self.drawn_once(offset.expr);
        if !offset.expr.slots().is_empty() {
            let which = Expr::literal(Value::Text(which.into()), Type::Text);
            offset.expr = clause_call("frame_offset", vec![offset.expr, which]);
        }
        let (offset, limit) = match (units, order) {
            (FrameUnits::Range, [key]) => {
                self.range_limit(key, offset, precedes).map(|(by, limit)| (by, Some(limit)))?
            }
            (FrameUnits::Range, _) => {
                return Err(windowing_error(
                    "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column",
                ));
            }
            _ => (self.require(offset, Type::Int8, construct)?, None),
        };
        Ok(if precedes { FrameBound::Preceding { offset, limit } } else { FrameBound::Following { offset, limit } })
    }

    /// The offset, and the furthest key in the frame, worked out in a type wide enough not to overflow.
    fn range_limit(&mut self, key: &mut SortKey, offset: Operand, precedes: bool) -> Result<(Expr, Expr)> {
        let (key_type, given) = (key.expr.ty.base(), offset.expr.ty.base());
        let refusal = |what: String| {
            let message = format!("RANGE with offset PRECEDING/FOLLOWING is not supported for column type {what}");
            Err(Error::new(SqlState::FeatureNotSupported, message).at(offset.at))
        };
        let (offset_type, limit_type) = match key_type {
            Type::Int2 | Type::Int4 if given != Type::Int8 => (Type::Int4, Type::Int8),
            Type::Int2 | Type::Int4 | Type::Int8 => (Type::Int8, Type::Numeric(None)),
            Type::Numeric(_) => (key_type, key_type),
            Type::Float4 | Type::Float8 => (Type::Float8, Type::Float8),
            Type::Date => (Type::Interval(None), Type::Timestamp(None)),
            Type::Time(_) => (Type::Interval(None), Type::Interval(None)),
            Type::Timestamp(_) | Type::Timestamptz(_) | Type::Interval(_) => (Type::Interval(None), key_type),
            _ => return refusal(key_type.to_string()),
        };
        if !is_implicit(given, offset_type) {
            return refusal(format!("{key_type} and offset type {given}"));
        }
        let offset = self.coerce(offset, offset_type)?;
        let from = cast(self.copy(&key.expr)?, limit_type, false);
        if matches!(key_type, Type::Date | Type::Time(_)) {
            key.expr = from.clone();
        }
        let by = if offset_type.is_interval() { offset.clone() } else { cast(offset.clone(), limit_type, false) };
        Ok((offset, operator(if precedes == key.descending { "+" } else { "-" }, vec![from, by])?))
    }
}

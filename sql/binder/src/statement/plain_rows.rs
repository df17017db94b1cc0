//! Binds the rows of an INSERT that the parser's short cut has read.

use fulmar_functions::Expr;
use fulmar_state::Column;
use fulmar_types::{Result, Type, Value};

use crate::binder::Binder;
use crate::expr::Operand;
use crate::parse::modify_syntax::Columns;
use crate::parse::plain_rows::{Cell, Constant, cast_name};

fn holds(ty: Type, number: i64) -> bool {
    match ty {
        Type::Int2 => i16::try_from(number).is_ok(),
        Type::Int4 => i32::try_from(number).is_ok(),
        _ => ty == Type::Int8,
    }
}

impl Binder<'_> {
    /// `None` if the column is to have its default.
    pub(super) fn plain_value(&mut self, cell: &Cell, column: &Column, into: &Columns) -> Result<Option<Expr>> {
        let at = cell.position;
        let expr = match &cell.constant {
            Constant::Default => return Ok(None),
            Constant::Null => Expr::literal(Value::Null, Type::Unknown),
            Constant::Bool(truth) => Expr::boolean(*truth),
            Constant::Integer(number) => {
                let ty = [column.ty, Type::Int4].into_iter().find(|&ty| holds(ty, *number)).unwrap_or(Type::Int8);
                Expr::literal(Value::Int(*number), ty)
            }
            Constant::Number(digits) => self.number(digits).map_err(|error| error.at(at))?,
            Constant::String(text, cast) => {
                let expr = Expr::literal(Value::Text(text.as_ref().into()), Type::Unknown);
                match cast.map(|name| self.named_type(&cast_name(name))).transpose()? {
                    Some(ty) => self.cast_explicitly(Operand { expr, at }, ty)?,
                    None => expr,
                }
            }
        };
        self.inserted_value(Operand { expr, at }, column, into)
    }
}

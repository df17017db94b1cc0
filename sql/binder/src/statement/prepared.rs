//! The parameters of PREPARE, and the arguments of EXECUTE.

use fulmar_functions::CastContext;
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast;

use crate::binder::Binder;
use crate::coerce::can_cast;
use crate::expr::Clause;
use crate::parse::syntax::{Syntax, TypeName};
use crate::scope::Column;
use crate::{CursorOptions, Parsed, Statement};

impl<'a> Binder<'a> {
    pub(super) fn prepared(&mut self, types: &[TypeName], statement: &'a Syntax) -> Result<Statement> {
        // A statement that is bound again keeps the types that it had.
        if self.params.is_empty() {
            let types =
                types.iter().map(|name| Ok(Some(self.named_type(name)?.base()).filter(|&ty| ty != Type::Unknown)));
            self.params = types.collect::<Result<_>>()?;
        }
        self.statement(statement)
    }

    /// A query of one row. The types that the caller declared are those of its columns, and it has no parameters.
    pub(super) fn execute_arguments(&mut self, statement: &str, arguments: &'a [ast::Expr]) -> Result<Statement> {
        let types: Vec<Type> = std::mem::take(&mut self.params).into_iter().flatten().collect();
        self.settings.parameters = false;
        if types.len() != arguments.len() {
            let message = format!("wrong number of parameters for prepared statement \"{statement}\"");
            let detail = format!("Expected {} parameters but got {}.", types.len(), arguments.len());
            return Err(Error::new(SqlState::SyntaxError, message).detail(detail));
        }
        self.level.clause = Clause::Values;
        let (mut row, mut columns) = (Vec::new(), Vec::new());
        for (number, (argument, ty)) in (1..).zip(self.operands(arguments)?.into_iter().zip(types)) {
            if !can_cast(argument.expr.ty, ty, CastContext::Assignment) {
                let given = argument.expr.ty.base();
                let message =
                    format!("parameter ${number} of type {given} cannot be coerced to the expected type {ty}");
                return Err(Error::new(SqlState::DatatypeMismatch, message).hint("Cast the argument.").at(argument.at));
            }
            row.push(self.coerce(argument, ty)?);
            let name = format!("${number}");
            columns.push(Column { slot: self.new_slot(&name), name, ty });
        }
        if !self.take_steps().is_empty() {
            return Err(Error::new(SqlState::FeatureNotSupported, "cannot use subquery in EXECUTE parameter"));
        }
        let plan = self.rows_plan(&columns, vec![(row, Vec::new())])?;
        Ok(Statement::Query(self.finish(plan, columns)))
    }

    /// Finds the faults of a cursor's query, and the types of its parameters. The session binds it again to run it.
    pub(super) fn check_cursor(&mut self, options: CursorOptions, query: &'a Parsed) -> Result<()> {
        match self.statement(&query.syntax)? {
            Statement::Query(_) => Ok(()),
            _ if options.is_holdable => Err(Error::unsupported("DECLARE CURSOR WITH HOLD ... FOR UPDATE")),
            _ if options.scrolls == Some(true) => Err(Error::unsupported("DECLARE SCROLL CURSOR ... FOR UPDATE")),
            _ => Ok(()),
        }
    }
}

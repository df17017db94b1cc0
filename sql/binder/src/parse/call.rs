//! Reads calls, with the clauses that those of aggregates and window functions have, and CASE.

use fulmar_types::Result;
use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    CaseWhen, DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgOperator,
    FunctionArgumentClause, FunctionArgumentList, FunctionArguments, Ident, ObjectName, OrderByExpr,
};
use sqlparser::tokenizer::Token;

use super::cursor::Cursor;
use super::keywords;
use super::syntax::{VARIADIC, call};

impl Cursor {
    /// What follows the name.
    pub(super) fn function(&mut self, name: Vec<Ident>) -> Result<Expr> {
        self.expect("(")?;
        let args = FunctionArguments::List(self.argument_list()?);
        self.expect(")")?;
        let within_group = self.clause_of_call("within group (", Self::order_by)?.unwrap_or_default();
        let filter = self.filter_of_call()?;
        Ok(Expr::Function(Function {
            name: ObjectName::from(name),
            uses_odbc_syntax: false,
            parameters: FunctionArguments::None,
            args,
            filter,
            null_treatment: None,
            over: if self.eat("over") { Some(self.window_after_over()?) } else { None },
            within_group,
        }))
    }

    pub(super) fn filter_of_call(&mut self) -> Result<Option<Box<Expr>>> {
        self.clause_of_call("filter (", |cursor| cursor.expect("where").and_then(|()| cursor.expr()).map(Box::new))
    }

    fn clause_of_call<T>(&mut self, opening: &str, inside: fn(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if !self.eat(opening) {
            return Ok(None);
        }
        let clause = inside(self)?;
        self.expect(")").map(|()| Some(clause))
    }

    fn order_by(&mut self) -> Result<Vec<OrderByExpr>> {
        self.expect("order by")?;
        self.sort_keys()
    }

    fn argument_list(&mut self) -> Result<FunctionArgumentList> {
        let mut list = FunctionArgumentList { duplicate_treatment: None, args: Vec::new(), clauses: Vec::new() };
        if self.eat("*") {
            list.args.push(FunctionArg::Unnamed(FunctionArgExpr::Wildcard));
        } else if !self.at(")") {
            let quantifier = self.eat_any(&["distinct", "all"]);
            list.duplicate_treatment = (quantifier == Some("distinct")).then_some(DuplicateTreatment::Distinct);
            list.args = self.list(Self::argument)?;
            if self.at("order") {
                list.clauses.push(FunctionArgumentClause::OrderBy(self.order_by()?));
            }
        }
        Ok(list)
    }

    fn argument(&mut self) -> Result<FunctionArg> {
        let (span, is_variadic) = (self.span(), self.eat("variadic"));
        let mut name = None;
        if matches!(self.token(1), Token::RArrow | Token::Assignment) {
            let is_label = keywords::is_reserved_except_for_functions(self.spelling(0));
            name = Some(if is_label { self.label()? } else { self.name()? });
            self.advance();
        }
        let mut value = self.expr()?;
        if is_variadic && self.at(",") {
            return Err(self.unexpected());
        } else if is_variadic {
            value = call(VARIADIC, span, vec![value]);
        }
        let arg = FunctionArgExpr::Expr(value);
        Ok(match name {
            Some(name) => FunctionArg::Named { name, arg, operator: FunctionArgOperator::RightArrow },
            None => FunctionArg::Unnamed(arg),
        })
    }

    pub(super) fn case(&mut self) -> Result<Expr> {
        let case_token = self.attached();
        self.advance();
        let operand = if self.at("when") { None } else { Some(Box::new(self.expr()?)) };
        let mut conditions = Vec::new();
        while conditions.is_empty() || self.at("when") {
            self.expect("when")?;
            let condition = self.expr()?;
            self.expect("then")?;
            conditions.push(CaseWhen { condition, result: self.expr()? });
        }
        let else_result = self.expr_after("else")?.map(Box::new);
        self.expect("end")?;
        Ok(Expr::Case { case_token, end_token: AttachedToken::empty(), operand, conditions, else_result })
    }
}

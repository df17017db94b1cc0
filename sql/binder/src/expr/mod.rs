//! Expressions: the dispatch on their syntax, and the logical operators.

mod aggregate;
mod array;
mod call;
mod collate;
mod compare;
mod conditional;
mod frame;
mod hypothetical;
mod json;
mod literal;
mod operator;
mod quantified;
mod record;
mod resolve;
mod subquery;
mod window;

use fulmar_functions::{Expr, ExprKind};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

pub(crate) use self::collate::Collations;
pub(crate) use self::compare::comparison_type;
pub(crate) use self::operator::operator;
pub(crate) use self::record::Shape;
pub(crate) use self::resolve::{Callee, Resolved};
pub(crate) use self::window::{Window, ranking};
use crate::binder::Binder;
use crate::coerce::check_comparable;
use crate::parse::syntax::{Positioned, TypeName, unnested};
use crate::{Plan, SortKey};

/// An expression that may yet be coerced, with its position for errors.
#[derive(Clone)]
pub(crate) struct Operand {
    pub expr: Expr,
    pub at: usize,
}

/// Where an expression stands, which decides what it may hold.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Clause {
    /// Only a subquery can hold an expression here.
    #[default]
    From,
    FromFunction,
    On,
    Where,
    GroupBy,
    Having,
    /// The select list, ORDER BY and DISTINCT ON.
    Output,
    WindowDefinition,
    Filter,
    Values,
    /// The only row of an INSERT.
    InsertedRow,
    Default,
    Check,
    Generated,
    /// A key or the predicate of an index.
    Index,
    /// The USING of ALTER COLUMN TYPE.
    Transform,
    /// A clause that only a write has, by name.
    Write(&'static str),
    /// LIMIT, OFFSET or the offset of a frame, by name.
    Count(&'static str),
}

impl Clause {
    pub fn follows_grouping(self) -> bool {
        matches!(self, Self::Having | Self::Output | Self::WindowDefinition)
    }

    /// What PostgreSQL calls an expression that stands apart from any query, and so can have no steps.
    pub fn standalone(self) -> Option<&'static str> {
        match self {
            Self::Default => Some("DEFAULT expression"),
            Self::Check => Some("check constraint"),
            Self::Generated => Some("column generation expression"),
            Self::Index => Some("index expression"),
            Self::Transform => Some("transform expression"),
            _ => None,
        }
    }

    pub fn forbids(self, state: SqlState, what: &str) -> Error {
        let place = match self {
            Self::From => "FROM clause of their own query level",
            Self::FromFunction => "functions in FROM",
            Self::On => "JOIN conditions",
            Self::Where => "WHERE",
            Self::GroupBy => "GROUP BY",
            Self::Having => "HAVING",
            Self::Output => "the select list",
            Self::WindowDefinition => "window definitions",
            Self::Filter => "FILTER",
            Self::Values | Self::InsertedRow => "VALUES",
            Self::Default => "DEFAULT expressions",
            Self::Check => "check constraints",
            Self::Generated => "column generation expressions",
            Self::Index => "index expressions",
            Self::Transform => "transform expressions",
            Self::Write(name) | Self::Count(name) => name,
        };
        Error::new(state, format!("{what} are not allowed in {place}"))
    }
}

/// Pushed inwards as far as three-valued logic allows.
pub(crate) fn not(expr: Expr) -> Expr {
    Expr::predicate(match expr.kind {
        ExprKind::Not(inner) => return *inner,
        ExprKind::Compare(op, left, right) => ExprKind::Compare(op.negate(), left, right),
        ExprKind::And(terms) => ExprKind::Or(terms.into_iter().map(not).collect()),
        ExprKind::Or(terms) => ExprKind::And(terms.into_iter().map(not).collect()),
        _ => ExprKind::Not(Box::new(expr)),
    })
}

pub(crate) fn not_if(negated: bool, expr: Expr) -> Expr {
    if negated { not(expr) } else { expr }
}

pub(crate) fn types_of(operands: &[Operand]) -> Vec<Type> {
    operands.iter().map(|operand| operand.expr.ty).collect()
}

impl<'a> Binder<'a> {
    pub fn operand(&mut self, syntax: &'a ast::Expr) -> Result<Operand> {
        self.operand_by(syntax, |binder| binder.expr(unnested(syntax)))
    }

    fn operand_by(&mut self, syntax: &'a ast::Expr, bind: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Operand> {
        let syntax = unnested(syntax);
        let (at, outer_collations) = (syntax.position(), self.level.collations.enter());
        let expr = match self.level.keys_with_steps.iter().find(|(key, _)| *key == syntax) {
            Some((_, key)) => key.clone(),
            None => match bind(self) {
                Err(error) if error.state() == SqlState::AmbiguousColumn => return Err(error.at(at)),
                bound => bound.or_else(|error| self.routine_argument(syntax).ok_or(error.at(at)))?,
            },
        };
        self.level.collations.leave(outer_collations, expr.ty);
        self.note_operand(syntax, &expr, at);
        Ok(Operand { expr, at })
    }

    pub fn operands(&mut self, list: impl IntoIterator<Item = &'a ast::Expr>) -> Result<Vec<Operand>> {
        list.into_iter().map(|syntax| self.operand(syntax)).collect()
    }

    /// An expression that needs no type from its place.
    pub fn value(&mut self, syntax: &'a ast::Expr) -> Result<Expr> {
        let operand = self.operand(syntax)?;
        self.resolve(operand)
    }

    pub fn condition(&mut self, syntax: &'a ast::Expr, construct: &str) -> Result<Expr> {
        let operand = self.operand(syntax)?;
        self.require(operand, Type::Bool, construct)
    }

    pub fn sort_key(&mut self, syntax: &'a ast::OrderByExpr) -> Result<SortKey> {
        let operand = self.operand(&syntax.expr)?;
        SortKey::new(self.resolve(operand)?, syntax)
    }

    /// Makes an expression safe to copy: a volatile one is evaluated into a slot.
    pub fn evaluated_once(&mut self, Operand { expr, at }: Operand) -> Operand {
        if !expr.is_volatile() || self.level.clause.standalone().is_some() {
            return Operand { expr, at };
        }
        let (slot, ty) = (self.slot_for("operand", &expr), expr.ty);
        self.level.steps.push(Plan::unit().map(vec![(slot, expr)]));
        Operand { expr: Expr::slot(slot, ty), at }
    }

    pub fn copy_operand(&mut self, operand: &Operand) -> Result<Operand> {
        match operand.expr.kind {
            // It may have been given a type since it was bound.
            ExprKind::Param(index) => Ok(Operand { expr: self.parameter_at(index), at: operand.at }),
            _ => Ok(Operand { expr: self.copy(&operand.expr)?, at: operand.at }),
        }
    }

    fn expr(&mut self, syntax: &'a ast::Expr) -> Result<Expr> {
        use ast::Expr as Syntax;
        match syntax {
            Syntax::CompoundIdentifier(parts) => self.reference(parts),
            Syntax::CompoundFieldAccess { root, access_chain } => self.accessed(root, access_chain),
            Syntax::Identifier(_) => Err(Error::new(SqlState::SyntaxError, "DEFAULT is not allowed in this context")),
            Syntax::Value(value) => self.literal(&value.value),
            Syntax::Cast { expr, data_type, .. } => self.cast(expr, &TypeName::of(data_type)?),
            Syntax::Collate { expr, collation } => self.collated(expr, collation),
            Syntax::Function(function) => self.call(syntax, function),
            Syntax::UnaryOp { op, expr } => self.unary(*op, expr),
            Syntax::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => self.junction(syntax, op),
            Syntax::BinaryOp { left, op, right } => self.binary(left, op, right),
            Syntax::AnyOp { left, compare_op, right, .. } => self.quantified(left, compare_op, right, false),
            Syntax::AllOp { left, compare_op, right } => self.quantified(left, compare_op, right, true),
            Syntax::Between { expr, negated, low, high } => self.between([expr, low, high], *negated),
            Syntax::InList { expr, list, negated } => self.in_list(expr, list, *negated),
            Syntax::InSubquery { expr, subquery, negated } => self.in_subquery(expr, subquery, *negated),
            Syntax::Exists { subquery, negated } => self.exists(subquery, *negated),
            Syntax::Subquery(query) => self.scalar_subquery(query),
            Syntax::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Syntax::IsNull(expr) => self.null_test(expr, false),
            Syntax::IsNotNull(expr) => self.null_test(expr, true),
            Syntax::IsDistinctFrom(left, right) => self.distinct_test(left, right, true),
            Syntax::IsNotDistinctFrom(left, right) => self.distinct_test(left, right, false),
            Syntax::IsTrue(expr) => self.truth_test(expr, "IS TRUE", Some(true)),
            Syntax::IsNotTrue(expr) => self.truth_test(expr, "IS NOT TRUE", Some(true)).map(not),
            Syntax::IsFalse(expr) => self.truth_test(expr, "IS FALSE", Some(false)),
            Syntax::IsNotFalse(expr) => self.truth_test(expr, "IS NOT FALSE", Some(false)).map(not),
            Syntax::IsUnknown(expr) => self.truth_test(expr, "IS UNKNOWN", None),
            Syntax::IsNotUnknown(expr) => self.truth_test(expr, "IS NOT UNKNOWN", None).map(not),
            Syntax::Tuple(items) if items.is_empty() => Err(crate::parse::syntax::foreign_syntax("()")),
            Syntax::Tuple(items) => self.spread(items).and_then(|fields| self.packed(fields)),
            Syntax::Array(array) => self.array(&array.elem),
            _ => Err(Error::unsupported("this kind of expression")),
        }
    }

    fn unary(&mut self, op: UnaryOperator, operand: &'a ast::Expr) -> Result<Expr> {
        let symbol = match op {
            UnaryOperator::Not => return self.condition(operand, "NOT").map(not),
            _ => op.to_string(),
        };
        let operand = self.operand(operand)?;
        self.apply_operator(&symbol, vec![operand])
    }

    fn junction(&mut self, syntax: &'a ast::Expr, junction: &BinaryOperator) -> Result<Expr> {
        let (conjoins, mut falsities) = (*junction == BinaryOperator::And, Vec::new());
        let (mut pending, mut terms, series_before) = (vec![syntax], Vec::new(), self.level.calls.series);
        while let Some(syntax) = pending.pop() {
            match unnested(syntax) {
                ast::Expr::BinaryOp { left, op, right } if op == junction => pending.extend([&**right, &**left]),
                // A condition's subqueries become semi joins, which the planner orders after the cheap terms.
                term if conjoins && self.level.clause != Clause::Output => terms.push(self.condition(term, "AND")?),
                term if conjoins => {
                    let term = self.only_past(&falsities, None, |binder| binder.condition(term, "AND"))?;
                    falsities.push(not(term.clone()));
                    terms.push(term);
                }
                term => terms.push(self.only_past(&terms, None, |binder| binder.condition(term, "OR"))?),
            }
        }
        if self.level.calls.series != series_before {
            return Err(Error::new(
                SqlState::DatatypeMismatch,
                format!("argument of {junction} must not return a set"),
            ));
        }
        Ok(if conjoins { Expr::all(terms) } else { Expr::any(terms) })
    }

    fn truth_test(&mut self, syntax: &'a ast::Expr, construct: &str, truth: Option<bool>) -> Result<Expr> {
        let expr = self.condition(syntax, construct)?;
        Ok(match truth {
            Some(truth) => Expr::predicate(ExprKind::Same(Box::new(expr), Box::new(Expr::boolean(truth)))),
            None => Expr::null_test(expr),
        })
    }
}

impl SortKey {
    pub(crate) fn new(expr: Expr, syntax: &ast::OrderByExpr) -> Result<Self> {
        let ast::OrderByExpr { expr: _, options: ast::OrderByOptions { asc, nulls_first }, with_fill: None } = syntax
        else {
            return Err(crate::parse::syntax::foreign_syntax("WITH FILL"));
        };
        check_comparable(expr.ty, "ordering").map_err(|error| error.at(syntax.expr.position()))?;
        let descending = *asc == Some(false);
        Ok(Self { expr, descending, nulls_first: nulls_first.unwrap_or(descending) })
    }

    pub(crate) fn ascending(expr: Expr) -> Self {
        Self { expr, descending: false, nulls_first: false }
    }
}

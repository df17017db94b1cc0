//! The expressions that the catalog keeps: defaults, checks, generated columns and those of indexes.
//!
//! Each is kept as a [`Template`], and bound anew by the statement that needs it.

use std::sync::Arc;

use fulmar_functions::{Expr, ExprKind, Volatility};
use fulmar_state::{Column, Piece, Table, Template, Viewpoint};
use fulmar_system::{Names, render};
use fulmar_types::{Error, Result, SqlState, Type, Value};
use sqlparser::ast;

use crate::binder::{Binder, Settings};
use crate::coerce::{Category, cast, category};
use crate::deparse::Deparser;
use crate::expand::{Bodies, unreadable, without_position};
use crate::expr::{Clause, Operand};
use crate::parse::define::syntax::ExprSyntax;
use crate::parse::parse_expressions;
use crate::scope::{self, Item};

/// What a stored expression is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'c> {
    Default(&'c Column),
    Generated(&'c Column),
    Check,
    IndexKey,
    IndexPredicate,
}

impl Purpose<'_> {
    fn clause(self) -> Clause {
        match self {
            Self::Default(_) => Clause::Default,
            Self::Generated(_) => Clause::Generated,
            Self::Check => Clause::Check,
            Self::IndexKey | Self::IndexPredicate => Clause::Index,
        }
    }

    /// The error for an expression that is not immutable, if it must be.
    fn if_mutable(self) -> Option<&'static str> {
        match self {
            Self::Default(_) | Self::Check => None,
            Self::Generated(_) => Some("generation expression is not immutable"),
            Self::IndexKey => Some("functions in index expression must be marked IMMUTABLE"),
            Self::IndexPredicate => Some("functions in index predicate must be marked IMMUTABLE"),
        }
    }

    fn finish(self, binder: &mut Binder<'_>, operand: Operand) -> Result<Expr> {
        match self {
            Self::Default(column) | Self::Generated(column) => binder.assign(operand, column, "default expression"),
            Self::Check => binder.require(operand, Type::Bool, "CHECK"),
            Self::IndexKey => binder.resolve(operand),
            Self::IndexPredicate => binder.require(operand, Type::Bool, "WHERE"),
        }
    }
}

impl Binder<'_> {
    /// An expression of the column's type that reads no slots: its default, its identity's next value, or null.
    pub fn default_of(&mut self, column: &Column) -> Result<Expr> {
        match (&column.identity, &column.default) {
            (Some(identity), _) => {
                let sequence = Expr::literal(Value::Int(identity.sequence.0.into()), Type::RegClass);
                (self.reads_catalog, self.moves_sequences) = (true, true);
                Ok(cast(Expr::call(fulmar_functions::next_identity(), vec![sequence]), column.ty, false))
            }
            (None, Some(default)) => self.stored_expr(default, Purpose::Default(column), &[]),
            (None, None) => Ok(Expr::literal(Value::Null, column.ty)),
        }
    }

    /// Each constraint's name and condition, in the order of their names. `row` has an expression for each column,
    /// which is copied wherever the column is named. A row passes unless a condition is false.
    pub fn checks_of(&mut self, table: &Table, row: &[Expr]) -> Result<Vec<(String, Expr)>> {
        let mut checks = Vec::with_capacity(table.checks.len());
        for check in &table.checks {
            checks.push((check.name.clone(), self.over_row(table, &check.expr, Purpose::Check, row)?));
        }
        checks.sort_by(|(left, _), (right, _)| left.cmp(right));
        Ok(checks)
    }

    /// The position and value of each generated column. None of them reads another.
    pub fn generated_of(&mut self, table: &Table, row: &[Expr]) -> Result<Vec<(usize, Expr)>> {
        let mut generated = Vec::new();
        for (position, column) in table.columns.iter().enumerate() {
            if let Some(stored) = &column.generated {
                generated.push((position, self.over_row(table, stored, Purpose::Generated(column), row)?));
            }
        }
        Ok(generated)
    }

    pub fn over_row(&mut self, table: &Table, stored: &Template, purpose: Purpose<'_>, row: &[Expr]) -> Result<Expr> {
        let input = |id| match table.position_of_id(id).and_then(|position| row.get(position)) {
            Some(value) => Ok((id, value)),
            None => Err(Error::internal(format!("an expression of \"{}\" reads a dropped column", table.name))),
        };
        self.stored_expr(stored, purpose, &stored.columns().into_iter().map(input).collect::<Result<Vec<_>>>()?)
    }

    /// `inputs` has the value of each column, by id. The table need not be in the catalog yet, so they are not named.
    fn stored_expr(&mut self, stored: &Template, purpose: Purpose<'_>, inputs: &[(u32, &Expr)]) -> Result<Expr> {
        let name = |id: &u32| format!("c{id}");
        let numbered =
            |piece: &Piece| if let Piece::Column(_, id) = piece { Piece::Text(name(id)) } else { piece.clone() };
        let (viewpoint, template) =
            (self.neutral_viewpoint(), Template::of(stored.pieces.iter().map(numbered).collect()));
        let text = render(&template, &Names::new(self.catalog, &viewpoint), true);
        let columns: Vec<_> = inputs.iter().map(|(id, value)| (name(id), value.ty)).collect();
        let finish = |binder: &mut Binder<'_>, operand| purpose.finish(binder, operand);
        let mut expr = self.read_back(&text, &viewpoint, purpose.clause(), &columns, finish)?;
        expr.replace(&mut |node| node.as_slot().map(|slot| inputs[slot.0 as usize].1.clone()));
        Ok(expr)
    }

    /// Binds stored text that was written for `viewpoint`.
    pub fn read_back(
        &mut self,
        text: &str,
        viewpoint: &Arc<Viewpoint>,
        clause: Clause,
        columns: &[(String, Type)],
        finish: impl FnOnce(&mut Binder<'_>, Operand) -> Result<Expr>,
    ) -> Result<Expr> {
        let columns = columns.iter().map(|(name, ty)| (name.as_str(), *ty));
        let bound =
            parse_expressions(text).and_then(|syntax| self.apart(viewpoint, clause, None, columns, &syntax[0], finish));
        bound.map_err(without_position)
    }

    /// Checks an expression that a statement declares, and gives what the catalog is to keep of it.
    pub(super) fn declared_expr(
        &mut self,
        table: &Table,
        syntax: &ExprSyntax,
        purpose: Purpose<'_>,
    ) -> Result<Template> {
        self.declared_with_type(table, syntax, purpose).map(|(template, _)| template)
    }

    pub(super) fn declared_with_type(
        &mut self,
        table: &Table,
        ExprSyntax { expr: syntax, start, .. }: &ExprSyntax,
        purpose: Purpose<'_>,
    ) -> Result<(Template, Type)> {
        let bodies = Bodies::default();
        let mut binder = self.declaring(&bodies);
        binder.stand_apart(purpose.clause(), Some(&table.name), names_and_types(table));
        let (expr, trace) = binder.traced(|binder| binder.operand(syntax).and_then(|it| purpose.finish(binder, it)));
        let (expr, invalid) =
            (expr?, |message: &str| Error::new(SqlState::InvalidObjectDefinition, message).at(*start));
        let mut read = expr.slots().into_iter().filter_map(|slot| table.columns.get(slot.0 as usize));
        if let Purpose::Generated(own) = purpose
            && let Some(other) = read.find(|column| column.generated.is_some() || column.id == own.id)
        {
            let message = format!("cannot use generated column \"{}\" in column generation expression", other.name);
            return Err(invalid(&message).detail("A generated column cannot reference another generated column."));
        }
        if let Some(message) = purpose.if_mutable().filter(|_| !is_immutable(&expr)) {
            return Err(invalid(message));
        }
        let template = Deparser::new(&mut binder, trace).expression(Some(table), syntax)?;
        let row: Vec<_> = table.columns.iter().map(|column| Expr::literal(Value::Null, column.ty)).collect();
        binder.over_row(table, &template, purpose, &row).map_err(unreadable)?;
        Ok((template, expr.ty))
    }

    /// The default of a function's argument.
    pub(super) fn declared_argument(&self, syntax: &ast::Expr, ty: Type) -> Result<Template> {
        let bodies = Bodies::default();
        let mut binder = self.declaring(&bodies);
        let (bound, trace) = binder.traced(|binder| {
            let value = binder.in_clause(Clause::Default, |binder| binder.operand(syntax))?;
            if ty.is_pseudo() { binder.resolve(value) } else { binder.require(value, ty, "DEFAULT") }
        });
        bound.and_then(|_| Deparser::new(&mut binder, trace).expression(None, syntax))
    }

    /// A binder for something that is to be stored and not run.
    pub fn declaring<'b>(&'b self, bodies: &'b Bodies) -> Binder<'b> {
        let mut binder =
            Binder::new(self.catalog, Settings { parameters: false, ..self.settings }, self.source, bodies);
        binder.expansion.is_declaring = true;
        binder
    }

    /// For a new binder, which is to see `columns`, the first as slot 0.
    fn stand_apart<'c>(&mut self, clause: Clause, table: Option<&str>, columns: impl Iterator<Item = (&'c str, Type)>) {
        let columns =
            columns.map(|(name, ty)| scope::Column { name: name.into(), slot: self.new_slot(name), ty }).collect();
        self.level.scope.items.push(Item {
            name: table.map(String::from),
            columns,
            open: true,
            table: None,
            position: 0,
        });
        self.level.clause = clause;
    }

    /// Binds an expression apart from the statement, whose columns and parameters it may not see. It sees `columns`
    /// instead, the first as slot 0.
    pub(super) fn apart<'c>(
        &mut self,
        viewpoint: &Arc<Viewpoint>,
        clause: Clause,
        table: Option<&str>,
        columns: impl Iterator<Item = (&'c str, Type)>,
        syntax: &ast::Expr,
        finish: impl FnOnce(&mut Binder<'_>, Operand) -> Result<Expr>,
    ) -> Result<Expr> {
        let (bodies, settings) = (Bodies::default(), Settings { viewpoint, parameters: false, ..self.settings });
        let mut binder = Binder::new(self.catalog, settings, self.source, &bodies);
        (binder.acting_as, binder.expansion) = (self.acting_as, self.expansion.apart(&bodies)?);
        binder.stand_apart(clause, table, columns);
        let operand = binder.operand(syntax)?;
        let expr = finish(&mut binder, operand)?;
        self.reads_style |= binder.reads_style;
        self.reads_clock |= binder.reads_clock;
        self.reads_catalog |= binder.reads_catalog;
        self.moves_sequences |= binder.moves_sequences;
        self.expansion.bytes = binder.expansion.bytes;
        Ok(expr)
    }
}

pub(super) fn names_and_types(table: &Table) -> impl Iterator<Item = (&str, Type)> {
    table.columns.iter().map(|column| (column.name.as_str(), column.ty))
}

/// Whether the value follows from the row alone. Some casts read the time zone, a style of printing or a name.
pub(super) fn is_immutable(expr: &Expr) -> bool {
    let is_temporal = |ty| matches!(category(ty), Category::DateTime | Category::Timespan);
    let is_zoned = |ty| matches!(ty, Type::Timestamptz(_));
    !expr.contains(&|node| match &node.kind {
        ExprKind::Call(function, _) => function.volatility != Volatility::Immutable,
        ExprKind::Cast { input, .. } => {
            let elements = input.ty.element().zip(node.ty.element());
            let (from, to) = elements.unwrap_or((input.ty, node.ty));
            // The text of an array is its elements'.
            let reads_session = |ty: Type| is_temporal(ty.element().unwrap_or(ty)) || ty.needs_names();
            is_zoned(from) != is_zoned(to)
                || (from.is_string() && reads_session(to))
                || (reads_session(from) && to.is_string())
        }
        _ => false,
    })
}

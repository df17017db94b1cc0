//! The expressions that the catalog keeps as text: defaults, checks and generated columns.
//!
//! Each is bound anew by the statement that needs it. What its names and its date and time literals meant when it
//! was declared is kept with it, so no rename, time zone or passing day changes it.

use fulmar_functions::{Expr, ExprKind, Volatility};
use fulmar_state::{Column, StoredExpr, Table, TableId};
use fulmar_types::{Error, Result, SqlState, Style, Type, Value, to_text};
use sqlparser::ast;

use crate::binder::{Binder, Settings};
use crate::coerce::{Category, cast, category};
use crate::expr::{Clause, Operand, operator};
use crate::parse::define::syntax::ExprSyntax;
use crate::parse::parse_expressions;
use crate::scope::{self, Item};

/// What the string literals of a stored expression mean.
#[derive(Default)]
pub(crate) struct Meanings {
    /// The expression comes from the catalog, so a table's name before a column's may be out of date.
    pub is_from_catalog: bool,
    sequences: Vec<(String, TableId)>,
    /// The position of each date or time, with a spelling that reads alike under any settings.
    moments: Vec<(usize, String)>,
}

impl Meanings {
    /// The sequence that a literal named when the expression was declared.
    pub fn recall(&self, text: &str, ty: Type) -> Option<Value> {
        let (_, id) = self.sequences.iter().find(|(name, _)| ty == Type::RegClass && name == text)?;
        Some(Value::Int(id.0.into()))
    }

    pub fn note(&mut self, text: &str, at: usize, value: &Value, ty: Type) {
        match value {
            _ if self.is_from_catalog => {}
            Value::Int(oid) if ty == Type::RegClass => self.sequences.push((text.into(), TableId(*oid as u32))),
            _ if matches!(category(ty), Category::DateTime | Category::Timespan) => {
                self.moments.push((at, to_text(value, ty, &Style::default())));
            }
            _ => {}
        }
    }
}

/// What a stored expression is for.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'c> {
    Default(&'c Column),
    Generated(&'c Column),
    Check,
}

impl Purpose<'_> {
    fn clause(self) -> Clause {
        match self {
            Self::Default(_) => Clause::Default,
            Self::Generated(_) => Clause::Generated,
            Self::Check => Clause::Check,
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
                Ok(cast(operator("nextval", vec![sequence])?, column.ty, false))
            }
            (None, Some(default)) => self.stored_expr(default, Purpose::Default(column), Vec::new()),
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

    fn over_row(&mut self, table: &Table, stored: &StoredExpr, purpose: Purpose<'_>, row: &[Expr]) -> Result<Expr> {
        let value = |id| table.position_of_id(id).and_then(|position| row.get(position));
        let inputs = stored.columns.iter().map(|(name, id)| match value(*id) {
            Some(value) => Ok((name.as_str(), value)),
            None => Err(Error::internal(format!("an expression of \"{}\" reads a dropped column", table.name))),
        });
        self.stored_expr(stored, purpose, inputs.collect::<Result<_>>()?)
    }

    fn stored_expr(&mut self, stored: &StoredExpr, purpose: Purpose<'_>, inputs: Vec<(&str, &Expr)>) -> Result<Expr> {
        self.reads_catalog |= !stored.sequences.is_empty();
        let meanings = Meanings { is_from_catalog: true, sequences: stored.sequences.clone(), moments: Vec::new() };
        let columns = inputs.iter().map(|(name, value)| (*name, value.ty));
        let bound = parse_expressions(&stored.text).and_then(|syntax| {
            let (operand, _) = self.apart(&syntax[0], purpose.clause(), None, columns, meanings, finisher(purpose))?;
            Ok(operand)
        });
        // A position would be one within the stored text.
        let mut expr = bound.map_err(|mut error| {
            error.fields_mut().position = None;
            error
        })?;
        expr.replace(&mut |node| node.as_slot().map(|slot| inputs[slot.0 as usize].1.clone()));
        Ok(expr)
    }

    /// Checks an expression that a statement declares, and gives what the catalog is to keep of it.
    pub(super) fn declared_expr(
        &mut self,
        table: &Table,
        syntax: &ExprSyntax,
        purpose: Purpose<'_>,
    ) -> Result<StoredExpr> {
        let (name, columns) = (Some(table.name.as_str()), names_and_types(table));
        let (expr, meanings) =
            self.apart(&syntax.expr, purpose.clause(), name, columns, Meanings::default(), finisher(purpose))?;
        let read: Vec<_> = expr.slots().into_iter().map(|slot| &table.columns[slot.0 as usize]).collect();
        if let Purpose::Generated(own) = purpose {
            let invalid = |message| Error::new(SqlState::InvalidObjectDefinition, message).at(syntax.start);
            if let Some(other) = read.iter().find(|column| column.generated.is_some() || column.id == own.id) {
                let message = format!("cannot use generated column \"{}\" in column generation expression", other.name);
                return Err(invalid(message).detail("A generated column cannot reference another generated column."));
            }
            if !is_immutable(&expr) {
                return Err(invalid("generation expression is not immutable".into()));
            }
        }
        let mut sequences = meanings.sequences;
        sequences.retain(|(_, id)| self.catalog.sequence(*id).is_some());
        let columns = read.iter().map(|column| (column.name.clone(), column.id)).collect();
        Ok(StoredExpr { text: syntax.text_with(&meanings.moments), columns, sequences })
    }

    /// Binds an expression apart from the statement, whose columns and parameters it may not see. It sees `columns`
    /// instead, the first as slot 0.
    pub(super) fn apart<'c>(
        &mut self,
        syntax: &ast::Expr,
        clause: Clause,
        table: Option<&str>,
        columns: impl Iterator<Item = (&'c str, Type)>,
        meanings: Meanings,
        finish: impl FnOnce(&mut Binder<'_>, Operand) -> Result<Expr>,
    ) -> Result<(Expr, Meanings)> {
        let mut binder = Binder::new(self.catalog, Settings { parameters: false, ..self.settings }, self.source);
        let columns = columns.map(|(name, ty)| scope::Column { name: name.into(), slot: binder.new_slot(name), ty });
        let columns = columns.collect();
        let item = Item { name: table.map(String::from), columns, open: true, table: None, position: 0 };
        binder.level.scope.items.push(item);
        (binder.level.clause, binder.meanings) = (clause, Some(meanings));
        let operand = binder.operand(syntax)?;
        let expr = finish(&mut binder, operand)?;
        self.reads_style |= binder.reads_style;
        self.reads_clock |= binder.reads_clock;
        self.reads_catalog |= binder.reads_catalog;
        self.moves_sequences |= binder.moves_sequences;
        Ok((expr, binder.meanings.unwrap_or_default()))
    }
}

pub(super) fn names_and_types(table: &Table) -> impl Iterator<Item = (&str, Type)> {
    table.columns.iter().map(|column| (column.name.as_str(), column.ty))
}

fn finisher(purpose: Purpose<'_>) -> impl FnOnce(&mut Binder<'_>, Operand) -> Result<Expr> {
    move |binder, operand| match purpose {
        Purpose::Default(column) | Purpose::Generated(column) => binder.assign(operand, column, "default expression"),
        Purpose::Check => binder.require(operand, Type::Bool, "CHECK"),
    }
}

/// Whether the value follows from the row alone. Some casts read the time zone, a style of printing or a name.
pub(super) fn is_immutable(expr: &Expr) -> bool {
    let is_temporal = |ty| matches!(category(ty), Category::DateTime | Category::Timespan);
    let is_zoned = |ty| matches!(ty, Type::Timestamptz(_));
    !expr.contains(&|node| match &node.kind {
        ExprKind::Call(function, _) => function.volatility != Volatility::Immutable,
        ExprKind::Cast { input, .. } => {
            let (from, to) = (input.ty, node.ty);
            is_zoned(from) != is_zoned(to)
                || (from.is_string() && (is_temporal(to) || to == Type::RegClass))
                || ((is_temporal(from) || from == Type::RegClass) && to.is_string())
        }
        _ => false,
    })
}

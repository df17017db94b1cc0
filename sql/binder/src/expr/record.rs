//! Rows as values: constructors, whole-row references and field selection.
//!
//! They all have the one type `record`, so the names and types of their fields are worked out here, from the
//! expression that gives the record.

use std::sync::Arc;

use fulmar_functions::{Construct, Expr, ExprKind, Slot};
use fulmar_system::Relation;
use fulmar_types::{Error, Record, Result, SqlState, Type, Value};
use sqlparser::ast::{self, AccessExpr, Ident};

use super::{Clause, Operand};
use crate::binder::Binder;
use crate::coerce::check_comparable;
use crate::limits;
use crate::parse::syntax::{Positioned, Starred, as_starred, foreign_syntax, is_word};
use crate::scope::Column;

/// The fields of a record, or of each in an array of them.
pub(crate) struct Shape {
    pub fields: Vec<Field>,
    /// The oid of a table's or a view's row type, or else that of `record`.
    pub row_type: u32,
}

pub(crate) struct Field {
    pub name: String,
    pub ty: Type,
    pub shape: Option<Arc<Shape>>,
}

impl Shape {
    /// Of fields that are not records themselves.
    pub fn flat(fields: impl IntoIterator<Item = (String, Type)>, row_type: u32) -> Arc<Self> {
        Arc::new(Self {
            fields: fields.into_iter().map(|(name, ty)| Field { name, ty, shape: None }).collect(),
            row_type,
        })
    }

    /// The first two arguments of [`Construct::Row`].
    fn template(&self) -> Vec<Expr> {
        let blank =
            |field: &Field| fulmar_types::Field { name: field.name.as_str().into(), ty: field.ty, value: Value::Null };
        let record = Value::Record(Arc::new(Record { fields: self.fields.iter().map(blank).collect() }));
        vec![Expr::literal(record, Type::Record), Expr::literal(Value::Int(self.row_type.into()), Type::Oid)]
    }
}

fn holds_records(ty: Type) -> bool {
    ty.element().unwrap_or(ty) == Type::Record
}

impl<'a> Binder<'a> {
    pub fn shape_of(&self, expr: &Expr) -> Option<Arc<Shape>> {
        if !holds_records(expr.ty) {
            return None;
        }
        match (&expr.kind, expr.as_construct()) {
            (ExprKind::Slot(slot), _) => self.slots[slot.0 as usize].shape.clone(),
            (_, Some((construct @ (Construct::Row | Construct::CastRow), [template, oid, values @ ..]))) => {
                let (Value::Record(template), &Value::Int(oid)) = (template.as_literal()?, oid.as_literal()?) else {
                    return None;
                };
                let field = |(at, field): (usize, &fulmar_types::Field)| Field {
                    name: field.name.to_string(),
                    ty: field.ty,
                    shape: values
                        .get(at)
                        .filter(|_| construct == Construct::Row)
                        .and_then(|value| self.shape_of(value)),
                };
                Some(Arc::new(Shape {
                    fields: template.fields.iter().enumerate().map(field).collect(),
                    row_type: oid as u32,
                }))
            }
            (_, Some((Construct::Field, [record, position, _]))) => {
                self.shape_of(record)?.fields.get(position.as_literal()?.physical_int()? as usize)?.shape.clone()
            }
            (ExprKind::Call(function, args), _) if function.columns.len() > 1 => {
                let given: Vec<_> = args.iter().map(|arg| arg.ty).collect();
                let column = |&(name, ty): &(&str, Type)| (name.to_owned(), function.concrete(ty, &given));
                Some(Shape::flat(function.columns.iter().map(column), Type::Record.oid()))
            }
            _ => expr.children().into_iter().find_map(|child| self.shape_of(child)),
        }
    }

    /// A new slot for something of type `ty` that is made of `sources`, or picked from them.
    pub fn slot_carrying<'e>(&mut self, name: &str, ty: Type, sources: impl IntoIterator<Item = &'e Expr>) -> Slot {
        let shape = sources.into_iter().take_while(|_| holds_records(ty)).find_map(|source| self.shape_of(source));
        let slot = self.new_slot(name);
        self.info(slot).shape = shape;
        slot
    }

    pub fn record(&mut self, fields: Vec<(String, Expr)>) -> Expr {
        self.record_of_type(fields, Type::Record.oid())
    }

    pub fn record_of_type(&mut self, fields: Vec<(String, Expr)>, row_type: u32) -> Expr {
        self.reads_catalog |= fields.iter().any(|(_, value)| value.ty.needs_names());
        let mut args = Shape::flat(fields.iter().map(|(name, value)| (name.clone(), value.ty)), row_type).template();
        args.extend(fields.into_iter().map(|(_, value)| value));
        Construct::Row.of(args, Type::Record)
    }

    /// With the fields `f1`, `f2` and so on.
    pub(super) fn anonymous_record(&mut self, values: Vec<Expr>) -> Expr {
        self.record((1..).zip(values).map(|(number, value): (usize, _)| (format!("f{number}"), value)).collect())
    }

    pub(super) fn packed(&mut self, fields: Vec<Operand>) -> Result<Expr> {
        let values = fields.into_iter().map(|field| self.resolve(field)).collect::<Result<_>>()?;
        Ok(self.anonymous_record(values))
    }

    /// The items of a row constructor, with each `t.*` and `(x).*` spelled out.
    pub fn spread(&mut self, items: &'a [ast::Expr]) -> Result<Vec<Operand>> {
        let mut fields = Vec::new();
        for item in items {
            let values = match as_starred(item) {
                Some(Starred::Table(table)) => self.columns_of(table)?,
                Some(Starred::Record(record)) => self.value(record).and_then(|record| self.fields_of(record))?,
                None => {
                    fields.push(self.operand(item)?);
                    Vec::new()
                }
            };
            fields.extend(values.into_iter().map(|(_, expr)| Operand { expr, at: item.position() }));
            if fields.len() > limits::OUTPUT_COLUMNS {
                let message = format!("ROW expressions can have at most {} entries", limits::OUTPUT_COLUMNS);
                return Err(Error::new(SqlState::TooManyColumns, message));
            }
        }
        Ok(fields)
    }

    /// A name is a column's, or failing that a table's, and then stands for its whole row.
    pub(super) fn reference(&mut self, parts: &[Ident]) -> Result<Expr> {
        match parts {
            [table @ .., star] if is_word(star, "*") => self.whole_row(table),
            _ => self.column(parts).or_else(|error| match parts {
                [_] if error.state() == SqlState::UndefinedColumn && self.item(parts).is_ok() => {
                    match self.scalar_item(parts)? {
                        Some(value) => self.read_slot(value.slot, value.ty, parts.position()),
                        None => self.whole_row(parts),
                    }
                }
                _ => Err(error),
            }),
        }
    }

    fn columns_of(&mut self, table: &[Ident]) -> Result<Vec<(String, Expr)>> {
        if let Some(place) = self.level.clause.standalone() {
            return Err(Error::unsupported(format!("a whole-row reference in a {place}")));
        }
        let columns: Vec<_> = self.item(table)?.shown_columns().cloned().collect();
        let read = |column: Column| Ok((column.name, self.read_slot(column.slot, column.ty, table.position())?));
        columns.into_iter().map(read).collect()
    }

    /// The row that an outer join makes up is null itself. It is known by having nothing but nulls.
    fn whole_row(&mut self, table: &[Ident]) -> Result<Expr> {
        let mut fields = self.columns_of(table)?;
        let is_scalar = |value: &Expr| {
            self.levels().flat_map(|level| &level.scope.scalars).any(|&slot| value.as_slot() == Some(slot))
        };
        if matches!(&fields[..], [(_, only)] if is_scalar(only)) {
            return Ok(fields.swap_remove(0).1);
        }
        let relation = self.item(table)?.table.as_ref().and_then(|table| self.names().relation_with_oid(table.id.0));
        let row_type = relation.and_then(Relation::row_types).map_or(Type::Record.oid(), |(own, _)| own);
        let is_outer =
            |(_, value): &(String, Expr)| value.as_slot().is_some_and(|slot| self.slots[slot.0 as usize].outer_joined);
        let may_be_made_up = !fields.is_empty() && fields.iter().all(is_outer);
        let is_blank = Expr::all(fields.iter().map(|(_, value)| Expr::null_test(value.clone())).collect());
        let row = self.record_of_type(fields, row_type);
        if !may_be_made_up {
            return Ok(row);
        }
        let branches = vec![(is_blank, Expr::literal(Value::Null, Type::Record))];
        Ok(Expr { kind: ExprKind::Case { branches, otherwise: Box::new(row) }, ty: Type::Record })
    }

    /// A record, its text or a null, as a row of this shape.
    pub(super) fn cast_to_row(&mut self, input: Operand, shape: &Shape) -> Result<Expr> {
        let input = self.resolve(input)?;
        if input.ty != Type::Record && !input.ty.is_string() {
            return Err(Error::new(
                SqlState::CannotCoerce,
                format!("cannot cast type {} to a row type", input.ty.base()),
            ));
        }
        self.reads_catalog |= shape.fields.iter().any(|field| field.ty.needs_names());
        Ok(Construct::CastRow.of([shape.template(), vec![input]].concat(), Type::Record))
    }

    pub(super) fn accessed(&mut self, root: &'a ast::Expr, chain: &'a [AccessExpr]) -> Result<Expr> {
        let root = self.operand(root)?.expr;
        match chain {
            [AccessExpr::Dot(ast::Expr::Identifier(name))] if is_word(name, "*") => {
                Err(Error::new(SqlState::FeatureNotSupported, "row expansion via \"*\" is not supported here"))
            }
            [AccessExpr::Dot(ast::Expr::Identifier(name))] => self.field_named(root, &name.value),
            _ => {
                let subscript = |access: &'a AccessExpr| match access {
                    AccessExpr::Subscript(subscript) => Ok(subscript),
                    AccessExpr::Dot(_) => Err(foreign_syntax("a field among subscripts")),
                };
                self.subscripted(root, &chain.iter().map(subscript).collect::<Result<Vec<_>>>()?)
            }
        }
    }

    fn field_named(&mut self, record: Expr, name: &str) -> Result<Expr> {
        if record.ty != Type::Record {
            let message =
                format!("column notation .{name} applied to type {}, which is not a composite type", record.ty.base());
            return Err(Error::new(SqlState::WrongObjectType, message));
        }
        let shape = self.shape_of(&record);
        let mut named =
            shape.iter().flat_map(|shape| shape.fields.iter().enumerate()).filter(|(_, field)| field.name == name);
        match (named.next(), named.next()) {
            (Some((position, field)), None) => self.field(&record, position, field),
            (Some(_), Some(_)) => {
                Err(Error::new(SqlState::AmbiguousColumn, format!("column reference \"{name}\" is ambiguous")))
            }
            _ => Err(Error::new(
                SqlState::UndefinedColumn,
                format!("could not identify column \"{name}\" in record data type"),
            )),
        }
    }

    pub fn field(&mut self, record: &Expr, position: usize, field: &Field) -> Result<Expr> {
        if let Some((Construct::Row, [_, _, values @ ..])) = record.as_construct() {
            return self.copy(&values[position]);
        }
        self.reads_catalog |= field.ty.needs_names();
        let place = Expr::literal(Value::Int(position as i64), Type::Int4);
        let name = Expr::literal(Value::Text(field.name.clone()), Type::Text);
        Ok(Construct::Field.of(vec![self.copy(record)?, place, name], field.ty))
    }

    /// The shape of a record that is to be taken apart.
    pub fn known_shape(&self, record: &Expr) -> Result<Arc<Shape>> {
        self.shape_of(record).filter(|_| record.ty == Type::Record).ok_or_else(|| {
            let message = match record.ty {
                Type::Record => "record type has not been registered".into(),
                other => format!("type {} is not composite", other.base()),
            };
            Error::new(SqlState::WrongObjectType, message)
        })
    }

    /// A select list is spelled out before the clauses that precede it are bound. So the record is bound here for its
    /// shape alone, in a level whose steps are then dropped.
    pub fn shape_of_output(&mut self, record: &'a ast::Expr) -> Result<Arc<Shape>> {
        let shape = self.in_clause(Clause::Output, |binder| {
            binder.in_new_level(|binder| {
                let record = binder.in_clause(Clause::Output, |binder| binder.value(record))?;
                binder.known_shape(&record)
            })
        });
        shape.map_err(|error| error.at(record.position()))
    }

    pub fn fields_of(&mut self, record: Expr) -> Result<Vec<(String, Expr)>> {
        let shape = self.known_shape(&record)?;
        let named =
            |(position, field): (usize, &Field)| Ok((field.name.clone(), self.field(&record, position, field)?));
        shape.fields.iter().enumerate().map(named).collect()
    }

    /// Records compare only if their fields have the same types, each of which can be compared.
    pub(super) fn check_alike(&self, left: &Expr, right: &Expr) -> Result<()> {
        let Some((left, right)) = self.shape_of(left).zip(self.shape_of(right)) else { return Ok(()) };
        for (number, (left, right)) in (1..).zip(left.fields.iter().zip(&right.fields)) {
            let (left, right) = (left.ty.base(), right.ty.base());
            if left != right {
                let message =
                    format!("cannot compare dissimilar column types {left} and {right} at record column {number}");
                return Err(Error::new(SqlState::DatatypeMismatch, message));
            }
            check_comparable(left, "equality")?;
        }
        if left.fields.len() == right.fields.len() {
            return Ok(());
        }
        Err(Error::new(SqlState::DatatypeMismatch, "cannot compare record types with different numbers of columns"))
    }
}

//! Expressions: the dispatch on their syntax, constants, casts and the logical operators.

use fulmar_functions::{Expr, quote_ident};
use fulmar_state::{Piece, TableId};
use fulmar_types::{Result, Style, Type, Value, to_text};
use sqlparser::ast::{self, AccessExpr, BinaryOperator, Subscript, UnaryOperator};

use super::fragment::{Form, Fragment, Parent, STEP, joined, line, text};
use super::query::Naming;
use super::trace::Note;
use super::{Deparser, unstorable};
use crate::coerce::or_text;
use crate::expr::Operand;
use crate::limits;
use crate::parse::syntax::{Starred, TypeName, as_starred, name_parts, unnested};

pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// It has a type after it unless it would be read back with that type anyway.
pub(super) fn constant(value: &Value, ty: Type) -> Fragment {
    let printed = || to_text(value, ty.base(), &Style::default());
    let (body, is_typed) = match value {
        Value::Null => ("NULL".into(), ty == Type::Unknown),
        _ if ty.needs_names() => (Piece::Constant(value.clone(), ty).into(), false),
        Value::Bool(truth) => (truth.to_string().into(), true),
        Value::Int(0..) if ty == Type::Int4 => (printed().into(), true),
        Value::Numeric(_) if printed().contains('.') && !printed().starts_with('-') => {
            (printed().into(), ty.modifier() == -1)
        }
        _ => (Fragment::from(quoted(&printed())), ty == Type::Unknown),
    };
    if is_typed {
        body.with_form(Form::Constant(ty))
    } else {
        text![body, "::", Piece::Type(ty)].with_form(Form::Labelled)
    }
}

pub(super) fn cast(input: Fragment, from: Type, to: Type) -> Fragment {
    // PostgreSQL calls no function for these, and then encloses the cast wherever it would its input.
    let is_textual = |ty| matches!(ty, Type::Text | Type::Varchar(_));
    let has_function =
        matches!(from, Type::Bool | Type::Char(_) | Type::Name) || to == Type::Name || to.modifier() >= 0;
    let form = match (is_textual(from) || is_textual(to)) && !has_function || to.element().is_some() {
        true if input.stands_alone(Parent::Other) => Form::Closed,
        true => Form::Loose,
        false => Form::Call,
    };
    text![input.under(Parent::Other).grouped(Form::Closed), "::", Piece::Type(to)].with_form(form)
}

pub(super) fn junction(form: Form, mut terms: Vec<Fragment>) -> Fragment {
    if terms.len() == 1 {
        return terms.swap_remove(0);
    }
    let word = if form == Form::And { " AND " } else { " OR " };
    joined(terms.into_iter().map(|term| term.under(Parent::Logic(&form))), word).grouped(form)
}

pub(super) fn not_if(negated: bool, term: Fragment) -> Fragment {
    if negated { text!["NOT ", term.under(Parent::Logic(&Form::Not))].grouped(Form::Not) } else { term }
}

impl<'a> Deparser<'_, 'a> {
    pub(super) fn note(&self, syntax: &ast::Expr) -> Option<&Note<'a>> {
        match unnested(syntax) {
            ast::Expr::Collate { expr, .. } => self.note(expr),
            other => self.trace.notes.get(&std::ptr::from_ref(other)),
        }
    }

    /// A row that is compared field by field is never bound as a whole.
    pub(super) fn type_of(&self, syntax: &ast::Expr) -> Type {
        self.note(syntax).map_or(Type::Record, |note| note.ty)
    }

    pub(super) fn coercion_of(&self, syntax: &ast::Expr) -> Option<Type> {
        self.note(syntax)?.coerced
    }

    /// With the cast that its place added.
    pub(super) fn coerced(&mut self, syntax: &'a ast::Expr) -> Result<Fragment> {
        self.converted(syntax, self.coercion_of(syntax))
    }

    /// Without it, though a literal shows the type that it was given.
    pub(super) fn uncast(&mut self, syntax: &'a ast::Expr) -> Result<Fragment> {
        self.converted(syntax, None)
    }

    pub(super) fn converted(&mut self, syntax: &'a ast::Expr, to: Option<Type>) -> Result<Fragment> {
        let from = self.type_of(syntax);
        if let ast::Expr::Collate { expr, collation } = unnested(syntax) {
            let name = name_parts(collation)?.pop().map(|name| quote_ident(&name.value));
            return Ok(text![self.converted(expr, to)?.under(Parent::Other), " COLLATE ", name].grouped(Form::Loose));
        }
        if from == Type::Unknown && matches!(unnested(syntax), ast::Expr::Value(_)) {
            let ty = or_text(to.or(self.coercion_of(syntax)).unwrap_or(from));
            return self.read_as(syntax, if ty.is_interval() { ty } else { ty.base() });
        }
        let term = self.term(syntax)?;
        Ok(match to.map(Type::base) {
            Some(to) if to != from.base() && from != Type::Unknown => cast(term, from, to),
            _ => term,
        })
    }

    pub(super) fn list(
        &mut self,
        items: impl IntoIterator<Item = &'a ast::Expr>,
        mut each: impl FnMut(&mut Self, &'a ast::Expr) -> Result<Fragment>,
    ) -> Result<Fragment> {
        let items = items.into_iter().map(|item| each(self, item));
        Ok(joined(items.collect::<Result<Vec<_>>>()?, ", "))
    }

    /// An untyped literal as the value that it stands for now, so that no later setting or day changes it.
    fn read_as(&mut self, syntax: &ast::Expr, ty: Type) -> Result<Fragment> {
        let written = self.note(syntax).and_then(|note| note.literal.clone()).unwrap_or_default();
        let operand = Operand { expr: Expr::literal(written, Type::Unknown), at: 0 };
        let read = self.binder.cast_explicitly(operand, if ty.is_interval() { ty } else { ty.base() })?;
        read.as_literal().map(|value| constant(value, ty)).ok_or_else(|| unstorable("this literal"))
    }

    /// As it was written, so an untyped literal stays one.
    pub(super) fn term(&mut self, syntax: &'a ast::Expr) -> Result<Fragment> {
        self.terms += 1;
        if self.terms > limits::STORED_TERMS {
            return Err(limits::too_complex(format!("Its stored text has more than {} terms.", limits::STORED_TERMS)));
        }
        let syntax = unnested(syntax);
        let syntax = self.trace.notes.get(&std::ptr::from_ref(syntax)).and_then(|note| note.key).unwrap_or(syntax);
        stacker::maybe_grow(128 << 10, 2 << 20, || self.expr(syntax))
    }

    fn expr(&mut self, syntax: &'a ast::Expr) -> Result<Fragment> {
        use ast::Expr as Syntax;
        match syntax {
            Syntax::CompoundIdentifier(parts) => self.named(syntax, parts),
            Syntax::Value(_) => match self.note(syntax) {
                Some(Note { literal: Some(value), ty, .. }) if !is_placeholder(syntax) => Ok(constant(value, *ty)),
                _ => self.argument(syntax).ok_or_else(|| unstorable("a parameter")),
            },
            Syntax::Cast { expr, data_type, .. } => match self.binder.find_relation(&TypeName::of(data_type)?.name) {
                Ok(Some(table)) if self.type_of(syntax) == Type::Record => {
                    let table = Piece::Relation(TableId(table.oid()));
                    let input = self.term(expr)?;
                    let input = if let Form::Constant(_) = input.form { input } else { text!["(", input, ")"] };
                    Ok(text![input, "::", table])
                }
                _ => self.explicit_cast(expr, self.type_of(syntax)),
            },
            Syntax::Collate { .. } => self.uncast(syntax),
            Syntax::Function(function) => self.call(syntax, function),
            Syntax::UnaryOp { op: UnaryOperator::Not, expr } => self.negation(expr),
            Syntax::UnaryOp { op, expr } => self.prefixed(&op.to_string(), expr),
            Syntax::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => self.chain(syntax, op),
            Syntax::BinaryOp { left, op, right } => self.binary(left, &op.to_string(), right),
            Syntax::AnyOp { left, compare_op, right, .. } => {
                self.quantified(left, &compare_op.to_string(), "ANY", right)
            }
            Syntax::AllOp { left, compare_op, right } => self.quantified(left, &compare_op.to_string(), "ALL", right),
            Syntax::Between { expr, negated, low, high } => self.between([expr, low, high], *negated),
            Syntax::InList { expr, list, negated } => self.in_list(expr, list, *negated),
            Syntax::InSubquery { expr, subquery, negated } => {
                Ok(not_if(*negated, self.against_subquery(expr, "IN", subquery)?))
            }
            Syntax::Exists { subquery, negated } => {
                Ok(not_if(*negated, text!["(EXISTS ", self.subquery(subquery)?, ")"].with_form(Form::Subquery)))
            }
            Syntax::Subquery(query) => self.subquery(query),
            Syntax::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref(), self.type_of(syntax))
            }
            Syntax::IsNull(expr) => self.test(expr, "NULL"),
            Syntax::IsNotNull(expr) => self.test(expr, "NOT NULL"),
            Syntax::IsTrue(expr) => self.test(expr, "TRUE"),
            Syntax::IsNotTrue(expr) => self.test(expr, "NOT TRUE"),
            Syntax::IsFalse(expr) => self.test(expr, "FALSE"),
            Syntax::IsNotFalse(expr) => self.test(expr, "NOT FALSE"),
            Syntax::IsUnknown(expr) => self.test(expr, "UNKNOWN"),
            Syntax::IsNotUnknown(expr) => self.test(expr, "NOT UNKNOWN"),
            Syntax::IsDistinctFrom(left, right) => self.distinct(left, right),
            Syntax::IsNotDistinctFrom(left, right) => Ok(not_if(true, self.distinct(left, right)?)),
            Syntax::Tuple(fields) => Ok(text!["ROW(", self.list(fields, Self::field)?, ")"]),
            Syntax::Array(_) => self.array(syntax, self.type_of(syntax)),
            Syntax::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            _ => Err(unstorable("this kind of expression")),
        }
    }

    pub(super) fn subquery(&mut self, query: &'a ast::Query) -> Result<Fragment> {
        let written = self.query(query, Naming::Unread)?;
        self.subquery_name = written.names.into_iter().next().unwrap_or_default();
        Ok(text!["(", written.text, ")"].with_form(Form::Subquery))
    }

    fn explicit_cast(&mut self, input: &'a ast::Expr, to: Type) -> Result<Fragment> {
        let from = self.type_of(input);
        match unnested(input) {
            ast::Expr::Value(_) if from == Type::Unknown => self.read_as(input, to),
            number @ ast::Expr::Value(_)
                if from == Type::Numeric(None) && to.base() == from && !is_placeholder(number) =>
            {
                let written = self.note(input).and_then(|note| note.literal.as_ref());
                written.map(|value| constant(value, to)).ok_or_else(|| unstorable("this cast"))
            }
            array if to.element().is_some() && matches!(array, ast::Expr::Array(_)) => self.array(array, to),
            array if super::call::is_empty_array(array) => self.array(array, to),
            ast::Expr::CompoundIdentifier(_) if from == to => self.term(input),
            _ if from == to && to.modifier() == -1 => self.term(input),
            _ => Ok(cast(self.term(input)?, from, to)),
        }
    }

    /// A cast of the whole is one of each element.
    pub(super) fn array(&mut self, syntax: &'a ast::Expr, ty: Type) -> Result<Fragment> {
        let ast::Expr::Array(array) = syntax else { return Ok(text!["ARRAY[]::", Piece::Type(ty)]) };
        let elements = self.list(&array.elem, |this, element| match unnested(element) {
            inner if matches!(inner, ast::Expr::Array(_)) || super::call::is_empty_array(inner) => {
                this.array(inner, ty)
            }
            _ if this.type_of(element).element().is_some() => this.converted(element, Some(ty)),
            _ => this.converted(element, ty.element()),
        })?;
        let array = text!["ARRAY[", elements, "]"];
        // Elements may share a modifier that none was cast to.
        let is_uniform = array_leaves(syntax).into_iter().all(|leaf| self.type_of(leaf).modifier() == ty.modifier());
        Ok(if ty.modifier() == -1 || is_uniform { array } else { cast(array, ty.base(), ty) })
    }

    /// Of a row constructor, where `t.*` stands for the columns that the table has now.
    fn field(&mut self, syntax: &'a ast::Expr) -> Result<Fragment> {
        match as_starred(syntax) {
            Some(starred) => Ok(joined(self.expand(starred)?.into_iter().map(|(_, text)| text), ", ")),
            None => self.term(syntax),
        }
    }

    /// The name and text of each column.
    pub(super) fn expand(&mut self, starred: Starred<'a>) -> Result<Vec<(String, Fragment)>> {
        match starred {
            Starred::Table(table) => self.columns_of(Some(table)),
            Starred::Record(record) => {
                let names = self.note(record).map(|note| note.fields.clone()).unwrap_or_default();
                names.into_iter().map(|name| Ok((name.clone(), self.field_of(record, &name)?))).collect()
            }
        }
    }

    fn field_of(&mut self, record: &'a ast::Expr, name: &str) -> Result<Fragment> {
        if let Some(column) = self.column_of_row(record, name) {
            return Ok(column);
        }
        Ok(text!["(", self.term(record)?, ").", quote_ident(name)].with_form(Form::Field))
    }

    fn access(&mut self, root: &'a ast::Expr, chain: &'a [AccessExpr]) -> Result<Fragment> {
        if let [AccessExpr::Dot(ast::Expr::Identifier(name))] = chain {
            return if name.value == "*" { self.term(root) } else { self.field_of(root, &name.value) };
        }
        let root = self.uncast(root)?;
        let is_open = matches!(root.form, Form::Column { .. } | Form::Field);
        let mut text = if is_open { root } else { text!["(", root, ")"] };
        for access in chain {
            let inside = match access {
                AccessExpr::Subscript(Subscript::Index { index }) => self.uncast(index)?,
                AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, .. }) => {
                    let mut bound = |bound: &'a Option<_>| bound.as_ref().map(|it| self.uncast(it)).transpose();
                    text![bound(lower_bound)?, ":", bound(upper_bound)?]
                }
                AccessExpr::Dot(_) => return Err(unstorable("this field selection")),
            };
            text.push(text!["[", inside, "]"]);
        }
        Ok(text.with_form(Form::Closed))
    }

    fn negation(&mut self, operand: &'a ast::Expr) -> Result<Fragment> {
        match self.negated_call(operand)? {
            Some(text) => Ok(text),
            None => Ok(not_if(true, self.uncast(operand)?)),
        }
    }

    /// Parentheses around a first term are lost, as in PostgreSQL, and those around any other are kept.
    fn chain(&mut self, syntax: &'a ast::Expr, junction_op: &BinaryOperator) -> Result<Fragment> {
        let (mut pending, mut terms) = (vec![syntax], Vec::new());
        while let Some(next) = pending.pop() {
            match if terms.is_empty() { unnested(next) } else { next } {
                ast::Expr::BinaryOp { left, op, right } if op == junction_op => pending.extend([&**right, &**left]),
                ast::Expr::Nested(_) if matches!(unnested(next), ast::Expr::BinaryOp { op, .. } if op == junction_op) =>
                {
                    terms.push(self.term(next)?);
                }
                term => terms.push(self.uncast(term)?),
            }
        }
        Ok(junction(if *junction_op == BinaryOperator::And { Form::And } else { Form::Or }, terms))
    }

    fn test(&mut self, operand: &'a ast::Expr, words: &str) -> Result<Fragment> {
        Ok(text![self.uncast(operand)?.under(Parent::Other), " IS ", words].grouped(Form::Operator))
    }

    fn case(
        &mut self,
        subject: Option<&'a ast::Expr>,
        whens: &'a [ast::CaseWhen],
        otherwise: Option<&'a ast::Expr>,
        ty: Type,
    ) -> Result<Fragment> {
        let mut text = text![line(0, 0, STEP / 2), "CASE"];
        if let Some(subject) = subject {
            text.push(text![" ", self.uncast(subject)?]);
        }
        for ast::CaseWhen { condition, result } in whens {
            let test = self.uncast(condition)?;
            text.push(text![line(0, 0, 0), "WHEN ", test, " THEN ", self.converted(result, Some(ty))?]);
        }
        let otherwise = match otherwise {
            Some(result) => self.converted(result, Some(ty))?,
            None => constant(&Value::Null, ty.base()),
        };
        Ok(text![text, line(0, 0, 0), "ELSE ", otherwise, line(-STEP / 2, 0, 0), "END"])
    }
}

fn is_placeholder(syntax: &ast::Expr) -> bool {
    matches!(syntax, ast::Expr::Value(value) if matches!(value.value, ast::Value::Placeholder(_)))
}

fn array_leaves(syntax: &ast::Expr) -> Vec<&ast::Expr> {
    match unnested(syntax) {
        ast::Expr::Array(array) => array.elem.iter().flat_map(array_leaves).collect(),
        leaf => vec![leaf],
    }
}

//! What binding found out about each piece of syntax, which is known here by its address.

use std::collections::HashMap;

use fulmar_functions::Expr;
use fulmar_types::{Type, Value};
use sqlparser::ast;

use crate::binder::Binder;

#[derive(Default)]
pub(crate) struct Trace<'a> {
    pub(super) notes: HashMap<*const ast::Expr, Note<'a>>,
    /// The expression last bound of those that start at each position. An operand is coerced after it is bound and
    /// before any expression around it is, so this is the one that a coercion there applies to.
    latest: HashMap<usize, *const ast::Expr>,
    /// The columns of each item of FROM.
    pub(super) items: HashMap<*const ast::TableFactor, Vec<(String, Type)>>,
    /// The user's function that the call at each position names.
    pub(super) routines: HashMap<usize, u32>,
    /// The position and name of the function's argument that the name or `$n` at each position stands for.
    pub(super) arguments: HashMap<usize, (usize, Option<String>)>,
}

pub(super) struct Note<'a> {
    pub ty: Type,
    /// The first type that it was coerced to.
    pub coerced: Option<Type>,
    /// Its value, if it was written as one.
    pub literal: Option<Value>,
    pub reads_columns: bool,
    /// Those of a record.
    pub fields: Vec<String>,
    /// The equal grouping key that was bound in its place.
    pub key: Option<&'a ast::Expr>,
}

impl<'a> Binder<'a> {
    /// Binds something whose text is to be stored.
    pub fn traced<T>(&mut self, bind: impl FnOnce(&mut Self) -> T) -> (T, Trace<'a>) {
        let outer = self.trace.replace(Box::default());
        let bound = bind(self);
        (bound, *std::mem::replace(&mut self.trace, outer).unwrap_or_default())
    }

    pub fn note_operand(&mut self, syntax: &'a ast::Expr, expr: &Expr, at: usize) {
        if self.trace.is_none() {
            return;
        }
        let key = self.level.keys_with_steps.iter().map(|(key, _)| *key).find(|key| *key == syntax);
        let shape = self.shape_of(expr);
        let note = Note {
            ty: expr.ty,
            coerced: None,
            literal: expr.as_literal().filter(|_| matches!(syntax, ast::Expr::Value(_))).cloned(),
            reads_columns: expr.contains(&|part| part.as_slot().is_some()),
            fields: shape.iter().flat_map(|shape| &shape.fields).map(|field| field.name.to_string()).collect(),
            key: key.filter(|key| !std::ptr::eq(*key, syntax)),
        };
        let Some(trace) = &mut self.trace else { return };
        trace.notes.insert(syntax, note);
        // A collation is printed around the cast of what it applies to.
        if !matches!(syntax, ast::Expr::Collate { .. }) {
            trace.latest.insert(at, syntax);
        }
    }

    pub fn note_coercion(&mut self, at: usize, from: Type, ty: Type) {
        if let Some(trace) = &mut self.trace
            && let Some(note) = trace.latest.get(&at).and_then(|syntax| trace.notes.get_mut(syntax))
            && note.ty == from
        {
            note.coerced.get_or_insert(ty);
        }
    }

    /// For the item that was last added to the scope.
    pub fn note_item(&mut self, syntax: &ast::TableFactor) {
        if let (Some(trace), Some(item)) = (&mut self.trace, self.level.scope.items.last()) {
            trace.items.insert(syntax, item.shown_columns().map(|column| (column.name.clone(), column.ty)).collect());
        }
    }

    pub fn note_routine(&mut self, at: usize, oid: u32) {
        if let Some(trace) = &mut self.trace {
            trace.routines.insert(at, oid);
        }
    }

    pub fn note_argument(&mut self, at: usize, position: usize, name: Option<String>) {
        if let Some(trace) = &mut self.trace {
            trace.arguments.insert(at, (position, name));
        }
    }
}

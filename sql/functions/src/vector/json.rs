//! Kernels that select a constant part of each jsonb. They read only the bytes on the way to it.

use arrow_array::cast::AsArray;
use fulmar_types::json::Node;
use fulmar_types::{ColumnBuilder, Jsonb, Type, Value};

use super::Kernel;
use crate::Expr;
use crate::scalar::json::Part;

pub(crate) fn select(args: &[Expr]) -> Option<Kernel> {
    selecting(args, Type::Jsonb, |node| Jsonb::checked(node).ok().map(Value::Jsonb))
}

pub(crate) fn select_text(args: &[Expr]) -> Option<Kernel> {
    selecting(args, Type::Text, |node| node.is_sound().then(|| node.unquoted().map_or(Value::Null, Value::Text)))
}

/// `convert` declines a part that is damaged.
fn selecting(args: &[Expr], result: Type, convert: fn(Node<'_>) -> Option<Value>) -> Option<Kernel> {
    let selector = args[1].as_literal().filter(|_| args[0].ty == Type::Jsonb)?.clone();
    Some(Box::new(move |args, _| {
        let documents = args[0].as_array()?.as_binary_view_opt()?;
        let mut parts = ColumnBuilder::with_capacity(result, documents.views().len());
        for document in documents {
            let root = document.map(Jsonb::peek).transpose().ok()?;
            match root.map_or(Ok(None), |root| Part::Binary(root).select(&selector)).ok()? {
                Some(Part::Binary(part)) => parts.push(&convert(part)?).ok()?,
                _ => parts.push_null(),
            }
        }
        Some(parts.finish())
    }))
}

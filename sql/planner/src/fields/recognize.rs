//! Finds the expressions that are a constant part of a scanned value, or a constant question about one.

use std::collections::HashMap;

use fulmar_functions::{Construct, Expr, ExprKind, Slot};
use fulmar_tables::{Access, ArrayAccess, Form, Step};
use fulmar_types::json::{Json, Node};
use fulmar_types::{Type, Value};

/// Each constant that an array or a document must contain costs a pass of its own.
const MAX_CONTAINED: usize = 16;

/// The column of a scan that a slot holds, or holds a part of.
#[derive(Clone, PartialEq)]
pub struct Origin {
    /// Scans are numbered from left to right.
    pub scan: usize,
    pub column: usize,
    pub path: Vec<Step>,
}

/// Those of the slots that a node can read.
#[derive(Default)]
pub struct Origins(pub HashMap<Slot, Origin>);

/// A cast of a part of a document that a typed child may answer.
pub struct TypedCast<'a> {
    pub origin: Origin,
    /// The part, as text or as jsonb.
    pub input: &'a Expr,
    pub explicit: bool,
}

impl Origins {
    /// If `expr` is a scanned array or document, or a part of a document as jsonb.
    pub fn of(&self, expr: &Expr) -> Option<Origin> {
        match &expr.kind {
            ExprKind::Slot(slot) => self.0.get(slot).cloned(),
            _ if expr.ty == Type::Jsonb => self.json_part(expr),
            _ => None,
        }
    }

    fn json(&self, expr: &Expr) -> Option<Origin> {
        (expr.ty == Type::Jsonb).then(|| self.of(expr))?
    }

    /// If `expr` selects a part of a document, as jsonb or as text.
    fn json_part(&self, expr: &Expr) -> Option<Origin> {
        let ExprKind::Call(function, args) = &expr.kind else { return None };
        let (document, selectors) = args.split_first()?;
        let step = |value: &Value| if let Value::Text(text) = value { Some(Step::of_path(text)) } else { None };
        let steps: Vec<_> = match (function.name, selectors.first()?.as_literal()?) {
            ("->" | "->>", Value::Text(key)) => vec![Step::Key(key.clone())],
            ("->" | "->>", &Value::Int(index)) => vec![Step::Index(index)],
            ("#>" | "#>>", Value::Array(path)) => path.values.iter().map(step).collect::<Option<_>>()?,
            ("jsonb_extract_path" | "jsonb_extract_path_text", _) => {
                selectors.iter().map(|selector| step(selector.as_literal()?)).collect::<Option<_>>()?
            }
            _ => return None,
        };
        let mut origin = self.json(document)?;
        origin.path.extend(steps);
        (!origin.path.is_empty()).then_some(origin)
    }

    pub fn typed_cast<'a>(&self, expr: &'a Expr) -> Option<TypedCast<'a>> {
        let &ExprKind::Cast { ref input, explicit } = &expr.kind else { return None };
        let origin = Form::has_cast_to(expr.ty).then(|| self.json_part(input))??;
        Some(TypedCast { origin, input, explicit })
    }

    /// What gives the values of `expr`.
    pub fn access(&self, expr: &Expr) -> Option<(Origin, Access)> {
        let json = |origin: Origin, form| (origin.clone(), Access::Json(origin.path, form));
        if let Some(origin) = self.json_part(expr) {
            return Some(json(origin, if expr.ty == Type::Jsonb { Form::Jsonb } else { Form::Text }));
        }
        if let ExprKind::Call(function, args) = &expr.kind
            && let ("?" | "jsonb_exists", [document, key]) = (function.name, &args[..])
            && let Some(Value::Text(key)) = key.as_literal()
        {
            return Some(json(self.json(document)?, Form::HasKey(key.clone())));
        }
        let (array, access) = array_access(expr)?;
        let array = match &array.kind {
            ExprKind::Cast { input, .. } if expr.ty == Type::Bool && only_relabels(input.ty, array.ty) => input,
            _ => array,
        };
        let origin = self.0.get(&array.as_slot()?)?;
        (array.ty.element().is_some() && access.ty(array.ty) == expr.ty)
            .then(|| (origin.clone(), Access::Array(access)))
    }

    /// For `document @> object`, each of the object's parts that is no object with members, and where it must be.
    pub fn contained<'a>(&self, term: &'a Expr) -> Option<Vec<(Origin, Node<'a>)>> {
        let ExprKind::Call(function, args) = &term.kind else { return None };
        let ("@>", [document, constant]) = (function.name, &args[..]) else { return None };
        let Value::Jsonb(constant) = constant.as_literal()? else { return None };
        let (mut open, mut parts) = (vec![(self.json(document)?, constant.root())], Vec::new());
        while let Some((origin, node)) = open.pop() {
            match node.open() {
                Json::Object(members) if members.len() + open.len() + parts.len() > MAX_CONTAINED => return None,
                Json::Object(members) if !members.is_empty() => {
                    open.extend(members.iter().rev().map(|(key, value)| {
                        let path = [&origin.path[..], &[Step::Key(key.into())]].concat();
                        (Origin { path, ..origin }, value)
                    }))
                }
                _ if node.offset_in(constant.root()) == Some(0) => return None,
                _ => parts.push((origin, node)),
            }
        }
        Some(parts)
    }
}

/// Whether a cast between arrays changes no element.
fn only_relabels(from: Type, to: Type) -> bool {
    from.base() == to || matches!((from.element(), to.element()), (Some(Type::Varchar(_)), Some(Type::Text)))
}

/// The array that `expr` asks about, and what it asks.
fn array_access(expr: &Expr) -> Option<(&Expr, ArrayAccess)> {
    let int = |expr: &Expr| if let Some(&Value::Int(int)) = expr.as_literal() { Some(int) } else { None };
    if let Some((Construct::Element, [array, subscripts @ ..])) = expr.as_construct() {
        return Some((array, ArrayAccess::Element(subscripts.iter().map(int).collect::<Option<_>>()?)));
    }
    let (name, args) = match &expr.kind {
        ExprKind::Quantified(quantifier, value, array) if quantifier.is_membership() && !quantifier.all => {
            let value = value.as_literal().filter(|value| !value.is_null())?;
            return Some((array, ArrayAccess::Any(value.clone())));
        }
        ExprKind::Call(function, args) => (function.name, &args[..]),
        _ => return None,
    };
    match (name, args) {
        ("cardinality", [array]) => Some((array, ArrayAccess::Cardinality)),
        ("array_length", [array, dimension]) => Some((array, ArrayAccess::Length(int(dimension)?))),
        ("@>", [array, constant]) | ("<@", [constant, array]) => {
            let values = elements(constant).filter(|values| values.len() <= MAX_CONTAINED)?;
            Some((array, ArrayAccess::Contains(values)))
        }
        ("&&", [left, right]) => {
            let (array, constant) = if left.as_literal().is_some() { (right, left) } else { (left, right) };
            Some((array, ArrayAccess::Overlaps(elements(constant)?)))
        }
        _ => None,
    }
}

/// Those of a constant array that has some, and no null.
fn elements(constant: &Expr) -> Option<Vec<Value>> {
    let Value::Array(array) = constant.as_literal()? else { return None };
    (!array.values.is_empty() && !array.values.iter().any(Value::is_null)).then(|| array.values.clone())
}

//! Prints an expression as SQL, for EXPLAIN.

use std::fmt;

use fulmar_types::{Style, Type, Value, to_text};

use crate::{Construct, ElementTest, Expr, ExprKind, Function, Quantifier};

impl Expr {
    /// `slot_names` is indexed by slot. A slot beyond it prints as its number.
    pub fn display<'a>(&'a self, slot_names: &'a [String]) -> impl fmt::Display + 'a {
        Shown { expr: self, slot_names }
    }
}

struct Shown<'a> {
    expr: &'a Expr,
    slot_names: &'a [String],
}

impl<'a> Shown<'a> {
    fn of(&self, expr: &'a Expr) -> Self {
        Self { expr, slot_names: self.slot_names }
    }

    fn list(&self, f: &mut fmt::Formatter<'_>, items: &'a [Expr], separator: &str) -> fmt::Result {
        f.write_str("(")?;
        for (position, item) in items.iter().enumerate() {
            write!(f, "{}{}", if position > 0 { separator } else { "" }, self.of(item))?;
        }
        f.write_str(")")
    }

    fn construct(&self, f: &mut fmt::Formatter<'_>, function: &Function, args: &'a [Expr]) -> fmt::Result {
        let joined = |items: &'a [Expr], separator| {
            items.iter().map(|item| self.of(item).to_string()).collect::<Vec<_>>().join(separator)
        };
        match (function.construct, args) {
            (Some(Construct::Array | Construct::Stack), _) => write!(f, "ARRAY[{}]", joined(args, ", ")),
            (Some(Construct::Element), [array, at @ ..]) => write!(f, "{}[{}]", self.of(array), joined(at, "][")),
            (Some(Construct::Row | Construct::CastRow), [_, _, fields @ ..]) => {
                write!(f, "ROW({})", joined(fields, ", "))
            }
            (Some(Construct::Field), [record, _, name]) => {
                write!(f, "({}).{}", self.of(record), self.of(name).to_string().trim_matches('\''))
            }
            _ => write!(f, "{}({})", function.name, joined(args, ", ")),
        }
    }
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.expr.kind {
            ExprKind::Slot(slot) => match self.slot_names.get(slot.0 as usize) {
                Some(name) => f.write_str(name),
                None => write!(f, "{slot}"),
            },
            ExprKind::Literal(literal) => write_literal(f, &literal.0, self.expr.ty),
            ExprKind::Param(index) => write!(f, "${}", index + 1),
            ExprKind::Call(function, args) => match args.as_slice() {
                _ if function.construct.is_some() => self.construct(f, function, args),
                [operand] if function.is_operator() => write!(f, "({} {})", function.name, self.of(operand)),
                _ if function.is_operator() => self.list(f, args, &format!(" {} ", function.name)),
                _ => f.write_str(function.name).and_then(|()| self.list(f, args, ", ")),
            },
            ExprKind::Cast { input, .. } => write!(f, "{}::{}", self.of(input), self.expr.ty),
            ExprKind::Compare(op, left, right) => write!(f, "({} {} {})", self.of(left), op.symbol(), self.of(right)),
            ExprKind::Same(left, right) => write!(f, "({} IS NOT DISTINCT FROM {})", self.of(left), self.of(right)),
            ExprKind::InList(input, list) => {
                write!(f, "({} IN ", self.of(input))?;
                self.list(f, list, ", ")?;
                f.write_str(")")
            }
            ExprKind::Quantified(Quantifier { test, all }, value, array) => {
                let (sign, symbol) = match test {
                    ElementTest::Compare(op) => ("", op.symbol()),
                    ElementTest::Call { function, negated } => (if *negated { "!" } else { "" }, function.name),
                };
                write!(
                    f,
                    "({} {sign}{symbol} {} ({}))",
                    self.of(value),
                    if *all { "ALL" } else { "ANY" },
                    self.of(array)
                )
            }
            ExprKind::IsNull(input) => write!(f, "({} IS NULL)", self.of(input)),
            ExprKind::Not(input) => match &input.kind {
                ExprKind::IsNull(inner) => write!(f, "({} IS NOT NULL)", self.of(inner)),
                _ => write!(f, "(NOT {})", self.of(input)),
            },
            ExprKind::And(terms) => self.list(f, terms, " AND "),
            ExprKind::Or(terms) => self.list(f, terms, " OR "),
            ExprKind::Case { branches, otherwise } => {
                f.write_str("CASE")?;
                for (when, then) in branches {
                    write!(f, " WHEN {} THEN {}", self.of(when), self.of(then))?;
                }
                write!(f, " ELSE {} END", self.of(otherwise))
            }
            ExprKind::Coalesce(list) => f.write_str("COALESCE").and_then(|()| self.list(f, list, ", ")),
        }
    }
}

fn write_literal(f: &mut fmt::Formatter<'_>, value: &Value, ty: Type) -> fmt::Result {
    let text = match value {
        Value::Null => return f.write_str("NULL"),
        Value::Bool(truth) => return write!(f, "{truth}"),
        _ => to_text(value, ty, &Style::default()),
    };
    match value {
        Value::Int(_) | Value::Numeric(_) | Value::Float(_) if text.ends_with(|c: char| c.is_ascii_digit()) => {
            f.write_str(&text)
        }
        Value::Text(_) => write!(f, "'{}'", text.replace('\'', "''")),
        _ => write!(f, "'{text}'::{}", ty.base()),
    }
}

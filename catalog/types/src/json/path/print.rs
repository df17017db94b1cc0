//! A path's canonical text, which parses back to the same tree.

use std::fmt::{self, Display, Formatter};

use super::{Path, Predicate, Step, Term};
use crate::json::{Kind, write_string};
use crate::{CompareOp, with_stack};

// How tightly operators bind. `||` is 0 and `&&` is 1.
pub(super) const COMPARISON: u8 = 2;
pub(super) const SUM: u8 = 3;
pub(super) const PRODUCT: u8 = 4;
pub(super) const SIGN: u8 = 5;
const ATOM: u8 = 6;

trait Operand: Display {
    fn priority(&self) -> u8;

    /// As the operand of an operator of priority `outer`.
    fn under(&self, outer: u8) -> impl Display {
        fmt::from_fn(move |f| if self.priority() <= outer { write!(f, "({self})") } else { write!(f, "{self}") })
    }
}

impl Operand for Term {
    fn priority(&self) -> u8 {
        match self {
            Self::Sign { .. } => SIGN,
            Self::Arithmetic('+' | '-', ..) => SUM,
            Self::Arithmetic(..) => PRODUCT,
            Self::Predicate(predicate) => predicate.priority(),
            _ => ATOM,
        }
    }
}

impl Operand for Predicate {
    fn priority(&self) -> u8 {
        match self {
            Self::Or(..) => 0,
            Self::And(..) => 1,
            Self::Compare(..) | Self::StartsWith(..) => COMPARISON,
            _ => ATOM,
        }
    }
}

fn quoted(text: &str) -> String {
    let mut out = Vec::new();
    write_string(text, &mut out);
    String::from_utf8(out).unwrap_or_default()
}

impl Display for Path {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(if self.strict { "strict " } else { "" })?;
        let is_match = matches!(&self.body, Term::Predicate(test) if matches!(**test, Predicate::LikeRegex { .. }));
        self.body.under(if is_match { ATOM } else { SIGN }).fmt(f)
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        with_stack(|| match self {
            Self::Root => f.write_str("$"),
            Self::Current => f.write_str("@"),
            Self::Last => f.write_str("last"),
            Self::Variable(name) => write!(f, "${}", quoted(name)),
            Self::Literal(value) => value.fmt(f),
            Self::Chain(head, steps) => {
                let needs_brackets = match &**head {
                    Self::Literal(value) => value.root().kind() == Kind::Number,
                    other => matches!(other, Self::Predicate(_)),
                };
                head.under(if needs_brackets { ATOM } else { SIGN }).fmt(f)?;
                steps.iter().try_for_each(|step| step.fmt(f))
            }
            Self::Sign { negate, operand } => write!(f, "{}{}", if *negate { '-' } else { '+' }, operand.under(SIGN)),
            Self::Arithmetic(op, left, right) => {
                write!(f, "{} {op} {}", left.under(self.priority()), right.under(self.priority()))
            }
            Self::Predicate(predicate) => predicate.fmt(f),
        })
    }
}

impl Display for Predicate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        with_stack(|| match self {
            Self::Or(left, right) => write!(f, "{} || {}", left.under(0), right.under(0)),
            Self::And(left, right) => write!(f, "{} && {}", left.under(1), right.under(1)),
            Self::Not(operand) => write!(f, "!({operand})"),
            Self::IsUnknown(operand) => write!(f, "({operand}) is unknown"),
            Self::Exists(operand) => write!(f, "exists ({operand})"),
            Self::Compare(op, left, right) => {
                let symbol = match op {
                    CompareOp::Eq => "==",
                    CompareOp::NotEq => "!=",
                    other => other.symbol(),
                };
                write!(f, "{left} {symbol} {right}")
            }
            Self::StartsWith(text, prefix) => write!(f, "{text} starts with {prefix}"),
            Self::LikeRegex { text, pattern, flags } => {
                write!(f, "{} like_regex {}", text.under(SIGN), quoted(pattern))?;
                if flags.is_empty() { Ok(()) } else { write!(f, " flag \"{flags}\"") }
            }
        })
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let level = |level: &u32| if *level == u32::MAX { "last".into() } else { level.to_string() };
        match self {
            Self::Key(key) => write!(f, ".{}", quoted(key)),
            Self::AnyKey => f.write_str(".*"),
            Self::AnyElement => f.write_str("[*]"),
            Self::Subscripts(ranges) => {
                for (position, (first, last)) in ranges.iter().enumerate() {
                    write!(f, "{}{first}", if position == 0 { '[' } else { ',' })?;
                    last.iter().try_for_each(|last| write!(f, " to {last}"))?;
                }
                f.write_str("]")
            }
            Self::Descendants(0, u32::MAX) => f.write_str(".**"),
            Self::Descendants(first, last) if first == last => write!(f, ".**{{{}}}", level(first)),
            Self::Descendants(first, last) => write!(f, ".**{{{} to {}}}", level(first), level(last)),
            Self::Filter(predicate) => write!(f, "?({predicate})"),
            Self::Method(method, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(i64::to_string).collect();
                write!(f, ".{}({})", method.name(), arguments.join(","))
            }
            Self::Datetime(template) => write!(f, ".datetime({})", template.as_deref().map(quoted).unwrap_or_default()),
        }
    }
}

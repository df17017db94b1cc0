//! Decides a path's predicates. `None` is unknown.

use fulmar_types::json::path::{Predicate, Term};
use fulmar_types::json::{Json, Kind};
use fulmar_types::{CompareOp, Result, with_stack};

use super::item::Item;
use super::walk::{Run, Scope};
use crate::pattern::{Flags, Regex};

type Truth = Result<Option<bool>>;

impl<'a> Run<'a> {
    pub(super) fn test(&self, predicate: &'a Predicate, scope: Scope<'_, 'a>) -> Truth {
        with_stack(|| match predicate {
            Predicate::And(left, right) => self.connective([left, right], false, scope),
            Predicate::Or(left, right) => self.connective([left, right], true, scope),
            Predicate::Not(operand) => Ok(self.test(operand, scope)?.map(|truth| !truth)),
            Predicate::IsUnknown(operand) => Ok(Some(self.test(operand, scope)?.is_none())),
            Predicate::Exists(term) => {
                self.yields_any(term, scope).map(Some).or_else(|fault| fault.or_else(true, None))
            }
            Predicate::Compare(op, left, right) => {
                self.any_pair(left, (right, true), scope, |left, right| self.compare(*op, left, right))
            }
            Predicate::StartsWith(text, prefix) => self.any_pair(text, (prefix, false), scope, |text, prefix| {
                Ok(text.as_str().zip(prefix.as_str()).map(|(text, prefix)| text.starts_with(prefix)))
            }),
            Predicate::LikeRegex { text, pattern, flags } => {
                let regex = Regex::cached(pattern, regex_flags(flags)?)?;
                let Some(texts) = self.known_operands(text, true, scope)? else { return Ok(None) };
                self.any(texts.iter().map(|text| text.as_str().map(|text| regex.is_match(text)).transpose()))
            }
        })
    }

    /// OR if a true operand is `decisive`, else AND.
    fn connective(&self, operands: [&'a Predicate; 2], decisive: bool, scope: Scope<'_, 'a>) -> Truth {
        let mut result = Some(!decisive);
        for operand in operands {
            match self.test(operand, scope)? {
                Some(truth) if truth == decisive => return Ok(Some(decisive)),
                Some(_) => {}
                None => result = None,
            }
        }
        Ok(result)
    }

    fn known_operands(&self, term: &'a Term, unwraps: bool, scope: Scope<'_, 'a>) -> Result<Option<Vec<Item<'a>>>> {
        self.operands(term, scope, unwraps).map(Some).or_else(|fault| fault.or_else(true, None))
    }

    fn any_pair(
        &self,
        left: &'a Term,
        (right, unwraps_right): (&'a Term, bool),
        scope: Scope<'_, 'a>,
        test: impl Fn(&Item<'a>, &Item<'a>) -> Truth,
    ) -> Truth {
        let Some(left) = self.known_operands(left, true, scope)? else { return Ok(None) };
        let Some(right) = self.known_operands(right, unwraps_right, scope)? else { return Ok(None) };
        self.any(left.iter().flat_map(|left| right.iter().map(|right| test(left, right))))
    }

    /// In strict mode one unknown outweighs any truth, and in lax mode the reverse.
    fn any(&self, truths: impl Iterator<Item = Truth>) -> Truth {
        let mut result = Some(false);
        for truth in truths {
            self.context.check_cancelled()?;
            match truth? {
                Some(false) => {}
                truth if truth.is_none() == self.path.strict => return Ok(truth),
                truth => result = truth,
            }
        }
        Ok(result)
    }

    fn compare(&self, op: CompareOp, left: &Item<'_>, right: &Item<'_>) -> Truth {
        let order = match (left.open(), right.open()) {
            (Some(Json::Null), Some(Json::Null)) => Some(std::cmp::Ordering::Equal),
            (Some(Json::Bool(left)), Some(Json::Bool(right))) => Some(left.cmp(&right)),
            (Some(Json::Number(left)), Some(Json::Number(right))) => Some(left.cmp(&right)),
            (Some(Json::String(left)), Some(Json::String(right))) => Some(left.cmp(right)),
            _ if [left.kind(), right.kind()].contains(&Some(Kind::Null)) => return Ok(Some(op == CompareOp::NotEq)),
            _ if let (Item::Moment(left), Item::Moment(right)) = (left, right) => self.compare_moments(left, right)?,
            _ => None,
        };
        Ok(order.map(|order| op.holds(order)))
    }
}

/// XQuery's flags as PostgreSQL's: `s` lets a dot match a newline, and `m` lets anchors match at one.
fn regex_flags(flags: &str) -> Result<Flags> {
    let mode = match (flags.contains('s'), flags.contains('m')) {
        _ if flags.contains('q') => 'q',
        (false, false) => 'p',
        (false, true) => 'n',
        (true, false) => 's',
        (true, true) => 'w',
    };
    Flags::parse(&format!("{mode}{}", if flags.contains('i') { "i" } else { "" }))
}

//! Predicates on one column, in the form that storage evaluates, and the zone maps that rule them out.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{IntSet, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CompareOp {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

impl CompareOp {
    /// The operator that gives the same answer with its operands swapped.
    pub fn flip(self) -> Self {
        match self {
            Self::Eq | Self::NotEq => self,
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
        }
    }

    /// The operator that gives the opposite answer.
    pub fn negate(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
        }
    }

    #[inline]
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::NotEq => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::LtEq => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::GtEq => order.is_ge(),
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Eq => "=",
            Self::NotEq => "<>",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
        }
    }
}

/// A predicate on one column. A null passes only `IsNull`.
///
/// The values in a test are never null. They are of the column's family, but may have another width or scale and may
/// lie outside the column's range: an `Int` or a `Numeric` can be held against any integer or numeric column.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Test {
    IsNull,
    NotNull,
    Range(Bound<Value>, Bound<Value>),
    NotEq(Value),
    /// In any order.
    In(Vec<Value>),
    /// A join's keys. It may pass values that are not among them.
    Ints(Arc<IntSet>),
    /// It is code, and so cannot be sent to another node.
    #[serde(skip)]
    Text(TextTest),
}

/// LIKE and the like.
#[derive(Clone)]
pub struct TextTest {
    /// Every match starts with this.
    pub prefix: Option<String>,
    pub clue: Option<Clue>,
    pub matches: Arc<TextMatcher>,
}

/// A literal whose absence settles a [`TextTest`], so that storage can search many strings at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clue {
    pub literal: Vec<u8>,
    /// Whether it counts only at the start of a text.
    pub is_prefix: bool,
    /// The test's answer for a text without it.
    pub if_absent: bool,
    /// And for one with it, if that is always the same.
    pub if_present: Option<bool>,
}

impl Clue {
    /// Every match has the literal. If `is_enough`, so does nothing else.
    pub fn required(literal: &[u8], is_prefix: bool, is_enough: bool) -> Self {
        Self { literal: literal.into(), is_prefix, if_absent: false, if_present: is_enough.then_some(true) }
    }
}

impl TextTest {
    pub fn new(clue: Option<Clue>, matches: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Self {
        let start = clue.as_ref().filter(|clue| clue.is_prefix && !clue.if_absent);
        let prefix = start.and_then(|clue| String::from_utf8(clue.literal.clone()).ok());
        Self { prefix, clue, matches: Arc::new(matches) }
    }

    pub fn negated(self) -> Self {
        let opposite =
            |clue: Clue| Clue { if_absent: !clue.if_absent, if_present: clue.if_present.map(|is| !is), ..clue };
        Self::new(self.clue.map(opposite), move |text| !(self.matches)(text))
    }
}

type TextMatcher = dyn Fn(&[u8]) -> bool + Send + Sync;

/// What is known of a column's values over some rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Zone {
    /// No value is less, though none need be equal. Null if unknown, or if there are no values.
    pub min: Value,
    /// No value is greater; otherwise as `min`.
    pub max: Value,
    pub nulls: u64,
    pub rows: u64,
    /// An estimate.
    pub distinct: u64,
}

impl Test {
    /// `column op value`.
    pub fn compare(op: CompareOp, value: Value) -> Self {
        match op {
            CompareOp::Eq => Self::Range(Bound::Included(value.clone()), Bound::Included(value)),
            CompareOp::NotEq => Self::NotEq(value),
            CompareOp::Lt => Self::Range(Bound::Unbounded, Bound::Excluded(value)),
            CompareOp::LtEq => Self::Range(Bound::Unbounded, Bound::Included(value)),
            CompareOp::Gt => Self::Range(Bound::Excluded(value), Bound::Unbounded),
            CompareOp::GtEq => Self::Range(Bound::Included(value), Bound::Unbounded),
        }
    }

    pub fn matches(&self, value: &Value) -> bool {
        match self {
            Self::IsNull => value.is_null(),
            _ if value.is_null() => false,
            Self::NotNull => true,
            Self::Range(low, high) => (low.as_ref(), high.as_ref()).contains(value),
            Self::NotEq(other) => value != other,
            Self::In(values) => values.contains(value),
            Self::Ints(set) => value.physical_int().is_none_or(|n| set.contains(n)),
            Self::Text(test) => match value {
                Value::Text(text) => (test.matches)(text.as_bytes()),
                Value::Bytes(bytes) => (test.matches)(bytes),
                _ => false,
            },
        }
    }

    /// False only if no row of the zone can pass.
    pub fn may_match(&self, zone: &Zone) -> bool {
        match self {
            Self::IsNull => zone.nulls > 0,
            _ if zone.nulls >= zone.rows => false,
            Self::NotNull => true,
            Self::Range(low, high) => zone.overlaps(low.as_ref(), high.as_ref()),
            Self::NotEq(value) => zone.min != *value || zone.max != *value,
            Self::In(values) => {
                values.iter().any(|value| zone.overlaps(Bound::Included(value), Bound::Included(value)))
            }
            Self::Ints(set) => {
                set.overlaps(zone.min.physical_int().unwrap_or(i64::MIN), zone.max.physical_int().unwrap_or(i64::MAX))
            }
            Self::Text(TextTest { prefix: None, .. }) => true,
            Self::Text(TextTest { prefix: Some(prefix), .. }) => {
                let all_before = matches!(&zone.max, Value::Text(max) if max < prefix);
                let all_after = matches!(&zone.min, Value::Text(min) if min > prefix && !min.starts_with(prefix));
                !all_before && !all_after
            }
        }
    }
}

impl Zone {
    fn overlaps(&self, low: Bound<&Value>, high: Bound<&Value>) -> bool {
        (self.max.is_null() || (low, Bound::Unbounded).contains(&self.max))
            && (self.min.is_null() || (Bound::Unbounded, high).contains(&self.min))
    }
}

impl fmt::Debug for TextTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TextTest").field("prefix", &self.prefix).field("clue", &self.clue).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::CompareOp::*;
    use super::*;
    use crate::Numeric;

    fn zone(min: Value, max: Value) -> Zone {
        Zone { min, max, nulls: 0, rows: 10, distinct: 2 }
    }

    #[test]
    fn a_zone_is_ruled_out_exactly_when_no_value_in_it_passes() {
        let tenths = |tenths| Value::Numeric(Numeric::from_fixed(tenths, 1));
        for (op, bound) in [Eq, NotEq, Lt, LtEq, Gt, GtEq].into_iter().flat_map(|op| (0..6).map(move |n| (op, n))) {
            let test = Test::compare(op, Value::Int(bound));
            for (min, max) in [(20, 20), (15, 30), (20, 45)] {
                let passes = (min..=max).any(|value| op.holds(value.cmp(&(i128::from(bound) * 10))));
                assert_eq!((min..=max).any(|value| test.matches(&tenths(value))), passes);
                assert_eq!(test.may_match(&zone(tenths(min), tenths(max))), passes, "{test:?} {min} {max}");
            }
            assert!(test.may_match(&zone(Value::Null, Value::Null)));
            assert!(
                !test.may_match(&Zone { nulls: 10, ..zone(Value::Null, Value::Null) }) && !test.matches(&Value::Null)
            );
        }
    }

    #[test]
    fn a_prefix_rules_out_zones_on_either_side() {
        let test = Test::Text(TextTest::new(Some(Clue::required(b"ca", true, true)), |text| text.starts_with(b"ca")));
        let may_match = |min: &str, max: &str| test.may_match(&zone(Value::Text(min.into()), Value::Text(max.into())));
        assert!(may_match("a", "ca") && may_match("cat", "dog") && may_match("b", "d"));
        assert!(!may_match("a", "c") && !may_match("cb", "dog"));
    }
}

//! Guesses row counts from the catalog's zone maps.

use std::collections::HashMap;
use std::ops::Bound;

use fulmar_binder::SetCall;
use fulmar_functions::{Expr, ExprKind, Slot, as_test};
use fulmar_types::{CompareOp, Test, Value, Zone};

/// The share of rows taken to pass a predicate that the statistics say nothing about.
const UNKNOWN: f64 = 0.3;
const UNKNOWN_EQUALITY: f64 = 0.05;
const TEXT_MATCH: f64 = 0.1;

/// What is known of the table column behind each slot, before any filter.
#[derive(Default)]
pub struct Estimator {
    zones: HashMap<Slot, Zone>,
}

impl Estimator {
    pub fn learn(&mut self, slot: Slot, zone: Zone) {
        self.zones.insert(slot, zone);
    }

    /// Notes that `slot` holds the values of `source`.
    pub fn alias(&mut self, slot: Slot, source: &Expr) {
        if let Some(zone) = self.zone(source).cloned() {
            self.learn(slot, zone);
        }
    }

    /// Notes that `slot` holds the values of all of `sources`, which are taken to have much the same ones.
    pub fn unite(&mut self, slot: Slot, sources: impl Iterator<Item = Slot>) {
        let zones: Option<Vec<_>> = sources.map(|source| self.zones.get(&source).cloned()).collect();
        let union = zones.into_iter().flatten().reduce(|a, b| Zone {
            min: a.min.min(b.min),
            max: a.max.max(b.max),
            nulls: a.nulls.saturating_add(b.nulls),
            rows: a.rows.saturating_add(b.rows),
            distinct: a.distinct.max(b.distinct),
        });
        self.zones.extend(union.map(|zone| (slot, zone)));
    }

    fn zone(&self, expr: &Expr) -> Option<&Zone> {
        match &expr.kind {
            ExprKind::Slot(slot) => self.zones.get(slot),
            ExprKind::Cast { input, .. } => self.zone(input),
            _ => None,
        }
    }

    /// The rows of the table that `expr` is a column of.
    pub fn table_rows(&self, expr: &Expr) -> Option<f64> {
        self.zone(expr).map(|zone| zone.rows as f64)
    }

    /// The least and the greatest value of a column that has a scale.
    pub fn range(&self, expr: &Expr) -> Option<(f64, f64)> {
        let zone = self.zone(expr)?;
        position(&zone.min).zip(position(&zone.max)).filter(|(min, max)| min.is_finite() && max.is_finite())
    }

    /// How many distinct values `expr` can take: no more than the columns that it reads do together.
    pub fn distinct(&self, expr: &Expr) -> Option<f64> {
        expr.slots().iter().map(|slot| self.zones.get(slot).map(distinct)).product()
    }

    pub fn groups(&self, keys: &[(Slot, Expr)], rows: f64) -> f64 {
        keys.iter().map(|(_, key)| self.distinct(key).unwrap_or(rows.sqrt())).product::<f64>().min(rows).max(1.0)
    }

    pub fn conjunction(&self, terms: &[Expr]) -> f64 {
        let (tests, residual) = split_tests(terms);
        let tests = tests.iter().map(|(slot, test)| self.test(*slot, test));
        tests.chain(residual.iter().map(|term| self.selectivity(term))).product()
    }

    fn selectivity(&self, term: &Expr) -> f64 {
        match &term.kind {
            ExprKind::Literal(literal) => f64::from(literal.0 == Value::Bool(true)),
            ExprKind::And(terms) => self.conjunction(terms),
            ExprKind::Or(arms) => {
                1.0 - arms.iter().map(|arm| 1.0 - self.conjunction(std::slice::from_ref(arm))).product::<f64>()
            }
            ExprKind::Not(inner) => 1.0 - self.conjunction(std::slice::from_ref(inner)),
            // A test that has moved into a branch of a union may have met a constant there.
            ExprKind::Compare(op, left, right) if let (Some(a), Some(b)) = (left.as_literal(), right.as_literal()) => {
                f64::from(op.holds(a.cmp(b)))
            }
            ExprKind::Compare(CompareOp::Eq, left, right) | ExprKind::Same(left, right) => {
                let known = [left, right].into_iter().filter_map(|side| self.zone(side).map(distinct));
                known.reduce(f64::max).map_or(UNKNOWN_EQUALITY, f64::recip)
            }
            ExprKind::Compare(CompareOp::NotEq, ..) => 1.0 - UNKNOWN_EQUALITY,
            ExprKind::InList(_, list) => (list.len() as f64 * UNKNOWN_EQUALITY).min(0.5),
            _ => UNKNOWN,
        }
    }

    fn test(&self, slot: Slot, test: &Test) -> f64 {
        let Some(zone) = self.zones.get(&slot).filter(|zone| zone.rows > 0) else { return UNKNOWN };
        let present = 1.0 - zone.nulls as f64 / zone.rows as f64;
        let one_value = distinct(zone).recip();
        let share = match test {
            Test::IsNull => return 1.0 - present,
            Test::NotNull | Test::Ints(_) => 1.0,
            Test::NotEq(_) => 1.0 - one_value,
            Test::In(values) => one_value * values.len() as f64,
            Test::Range(Bound::Included(low), Bound::Included(high)) if low == high => one_value,
            Test::Range(low, high) => range_share(low, high, zone).map_or(UNKNOWN, |share| share.max(one_value)),
            Test::Text(text) if (text.matches)(b"") => 1.0 - TEXT_MATCH,
            Test::Text(_) => TEXT_MATCH,
        };
        present * share.min(1.0)
    }
}

/// The results of one call. Where its arguments do not tell, the guesses are PostgreSQL's.
pub fn set_rows(call: &SetCall) -> f64 {
    let args: Vec<_> = call.args.iter().map(Expr::as_literal).collect();
    match (call.function.name, &args[..]) {
        ("unnest", [Some(Value::Array(array))]) => array.values.len() as f64,
        ("unnest" | "generate_subscripts", _) => 10.0,
        ("generate_series", [Some(Value::Int(start)), Some(Value::Int(stop)), step @ ..]) => {
            let step = if let [Some(Value::Int(step @ (..=-1 | 1..)))] = step { *step } else { 1 };
            (*stop as f64 - *start as f64) / step as f64 + 1.0
        }
        ("generate_series", _) => 1000.0,
        _ => 100.0,
    }
}

fn distinct(zone: &Zone) -> f64 {
    zone.distinct.max(1) as f64
}

fn range_share(low: &Bound<Value>, high: &Bound<Value>, zone: &Zone) -> Option<f64> {
    let (min, max) = (position(&zone.min)?, position(&zone.max)?);
    let edge = |bound: &Bound<Value>, open| match bound {
        Bound::Included(value) | Bound::Excluded(value) => position(value).map(|at| at.max(min).min(max)),
        Bound::Unbounded => Some(open),
    };
    Some((edge(high, max)? - edge(low, min)?) / (max - min)).filter(|share| share.is_finite())
}

fn position(value: &Value) -> Option<f64> {
    match value {
        Value::Int(at) | Value::Time(at) | Value::Timestamp(at) => Some(*at as f64),
        Value::Date(at) => Some(f64::from(*at)),
        Value::Float(at) => Some(*at),
        Value::Numeric(at) => Some(at.to_f64()),
        _ => None,
    }
}

/// Splits a conjunction into tests on single slots, with a slot's lower and upper bound joined, and the rest.
pub fn split_tests(terms: &[Expr]) -> (Vec<(Slot, Test)>, Vec<Expr>) {
    let (mut tests, mut residual) = (Vec::new(), Vec::new());
    let mut last_test = HashMap::new();
    for term in terms {
        let Some((slot, test)) = as_test(term) else {
            residual.push(term.clone());
            continue;
        };
        match (last_test.get(&slot).and_then(|&at| tests.get_mut(at)), test) {
            (Some((_, Test::Range(_, open @ Bound::Unbounded))), Test::Range(Bound::Unbounded, bound))
            | (Some((_, Test::Range(open @ Bound::Unbounded, _))), Test::Range(bound, Bound::Unbounded)) => {
                *open = bound;
            }
            (_, test) => {
                last_test.insert(slot, tests.len());
                tests.push((slot, test));
            }
        }
    }
    (tests, residual)
}

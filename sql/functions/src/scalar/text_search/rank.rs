//! `ts_rank` and `ts_rank_cd`. The widths of the floats are PostgreSQL's, so that ranks agree to the last digit.

use std::f64::consts::LN_2;

use fulmar_types::text_search::{Entry, MAX_POSITION, Operator, Position, Query, QueryRef, Shape, Term, TsVector};
use fulmar_types::{Array, Error, Result, SqlState, Value};

use super::cover::{Occurrence, Stretch};
use crate::Context;
use crate::errors::invalid_parameter;
use crate::registry::Registry;
use crate::scalar::{Call, next_arg};

/// From `D` to `A`.
const DEFAULT_WEIGHTS: [f32; 4] = [0.1, 0.2, 0.4, 1.0];
/// Stands in for the positions of a lexeme that has none.
const NOWHERE: &[Position] = &[Position { at: MAX_POSITION, weight: 0 }];

// The bits of the last argument, which say what to divide a rank by.
const LOG_OF_LENGTH: i64 = 1;
const LENGTH: i64 = 2;
const DISTANCE_OF_COVERS: i64 = 4;
const LEXEMES: i64 = 8;
const LOG_OF_LEXEMES: i64 = 16;
const ITSELF_PLUS_ONE: i64 = 32;

pub(super) fn declare(r: &mut Registry) {
    macro_rules! ranking {
        ($name:literal, $method:ident) => {
            let signatures = concat!(
                $name,
                "(tsvector, tsquery) -> float4; ",
                $name,
                "(tsvector, tsquery, int4) -> float4; ",
                $name,
                "(float4[], tsvector, tsquery) -> float4; ",
                $name,
                "(float4[], tsvector, tsquery, int4) -> float4"
            );
            scalar!(r, signatures, c, || rank(c, |ranker| ranker.$method()));
        };
    }
    ranking!("ts_rank", by_frequency);
    ranking!("ts_rank_cd", by_covers);
}

struct Ranker<'a> {
    vector: &'a TsVector<'a>,
    query: QueryRef<'a>,
    weights: [f32; 4],
    divisors: i64,
    context: &'a Context,
}

fn rank(call: &Call<'_>, method: fn(&Ranker<'_>) -> Result<f32>) -> Result<f64> {
    let (weights, rest) = match call.args {
        [Value::Array(weights), rest @ ..] => (given_weights(weights)?, rest),
        all => (DEFAULT_WEIGHTS, all),
    };
    let args = &mut rest.iter();
    let (vector, query) = (TsVector::from_bytes(next_arg(args)?)?, Query::from_bytes(next_arg(args)?)?);
    let divisors = next_arg::<Option<i64>>(args)?.unwrap_or(0);
    let Some(query) = query.root().filter(|_| !vector.0.is_empty()) else { return Ok(0.0) };
    method(&Ranker { vector: &vector, query, weights, divisors, context: call.context }).map(f64::from)
}

fn given_weights(array: &Array) -> Result<[f32; 4]> {
    if array.dims.len() != 1 || array.values.len() < 4 {
        return Err(Error::new(
            SqlState::ArraySubscriptError,
            "array of weight must have one dimension and four elements",
        ));
    }
    let mut weights = DEFAULT_WEIGHTS;
    for (weight, given) in weights.iter_mut().zip(&array.values) {
        match *given {
            Value::Float(given) if given > 1.0 => return Err(invalid_parameter("weight out of range")),
            Value::Float(given) if given >= 0.0 => *weight = given as f32,
            Value::Float(_) => {}
            _ => return Err(Error::new(SqlState::NullValueNotAllowed, "array of weight must not contain nulls")),
        }
    }
    Ok(weights)
}

fn positions<'e>(entry: &'e Entry<'_>) -> &'e [Position] {
    if entry.positions.is_empty() { NOWHERE } else { &entry.positions }
}

impl Ranker<'_> {
    fn weight(&self, position: &Position) -> f32 {
        self.weights[usize::from(position.weight)]
    }

    fn divides_by(&self, divisor: i64) -> bool {
        self.divisors & divisor != 0
    }

    fn length(&self) -> f64 {
        self.vector.0.iter().map(|entry| positions(entry).len()).sum::<usize>() as f64
    }

    fn by_frequency(&self) -> Result<f32> {
        let mut terms: Vec<_> = self.query.terms().collect();
        terms.reverse();
        terms.sort_by_key(|term| &term.lexeme);
        terms.dedup_by_key(|term| &term.lexeme);
        let needs_all = matches!(self.query.shape(), Shape::Binary(Operator::And | Operator::Phrase(_), ..));
        let mut rank = if needs_all && terms.len() > 1 { self.of_nearness(&terms)? } else { self.of_counts(&terms) };
        let lexemes = self.vector.0.len() as f64;
        let divisors = [
            (LOG_OF_LENGTH, (self.length() + 1.0).ln() / LN_2),
            (LENGTH, self.length()),
            (LEXEMES, lexemes),
            (LOG_OF_LEXEMES, (lexemes + 1.0).ln() / LN_2),
        ];
        for (_, divisor) in divisors.into_iter().filter(|(bit, _)| self.divides_by(*bit)) {
            rank = (f64::from(rank) / divisor) as f32;
        }
        Ok(if self.divides_by(ITSELF_PLUS_ONE) { rank / (rank + 1.0) } else { rank })
    }

    /// The n-th occurrence of a lexeme counts for 1/n² of its weight, but the heaviest counts in full.
    fn of_counts(&self, terms: &[&Term<'_>]) -> f32 {
        const SUM_OF_INVERSE_SQUARES: f64 = 1.644_934_066_85;
        let mut rank = 0.0_f32;
        for entry in terms.iter().flat_map(|term| self.vector.find(&term.lexeme, term.is_prefix)) {
            let (mut sum, mut heaviest, mut its_share) = (0.0_f32, -1.0_f32, 0.0);
            for (nth, weight) in (1_u32..).zip(positions(entry).iter().map(|position| self.weight(position))) {
                let share = weight / (nth * nth) as f32;
                sum += share;
                if weight > heaviest {
                    (heaviest, its_share) = (weight, share);
                }
            }
            rank = (f64::from(rank) + f64::from(heaviest + sum - its_share) / SUM_OF_INVERSE_SQUARES) as f32;
        }
        rank / terms.len() as f32
    }

    /// Each pair of occurrences of two terms adds more, the nearer they are.
    fn of_nearness(&self, terms: &[&Term<'_>]) -> Result<f32> {
        let nearness = |distance: u16| match distance {
            1..=100 => (1.0 / (1.005 + 0.05 * (f64::from(distance) / 1.5 - 2.0).exp())) as f32,
            _ => 1e-30,
        };
        let (mut rank, mut earlier) = (None::<f32>, Vec::<&Entry<'_>>::new());
        for term in terms {
            let entries = self.vector.find(&term.lexeme, term.is_prefix);
            for (entry, other) in entries.iter().flat_map(|entry| earlier.iter().map(move |other| (entry, other))) {
                self.context.check_cancelled()?;
                let is_placed = !entry.positions.is_empty() && !other.positions.is_empty();
                let pairs = positions(entry).iter().flat_map(|one| positions(other).iter().map(move |two| (one, two)));
                for (one, two) in pairs.filter(|(one, two)| one.at != two.at || !is_placed) {
                    let gain = f64::from(self.weight(one) * self.weight(two) * nearness(one.at.abs_diff(two.at))).sqrt()
                        as f32;
                    rank = Some(
                        rank.map_or(gain, |rank| (1.0 - (1.0 - f64::from(rank)) * (1.0 - f64::from(gain))) as f32),
                    );
                }
            }
            earlier.extend(entries.last());
        }
        Ok(rank.unwrap_or(1e-20))
    }

    fn occurrences(&self) -> Vec<Occurrence<'_>> {
        let mut found = Vec::new();
        let mut terms: Vec<_> = self.query.terms().collect();
        terms.sort();
        terms.dedup();
        for term in terms {
            for entry in self.vector.find(&term.lexeme, term.is_prefix) {
                let allowed = entry.positions.iter().filter(|position| term.allows(position.weight));
                found.extend(allowed.map(|&position| Occurrence { position, lexeme: &entry.lexeme }));
            }
        }
        found.sort_by_key(|found| (found.position, found.lexeme));
        found.dedup_by_key(|found| (found.position, found.lexeme));
        found
    }

    /// The shortest stretch that satisfies the query and ends first, and what follows its first occurrence.
    fn next_cover<'o>(&self, rest: &mut &'o [Occurrence<'o>]) -> Result<Option<&'o [Occurrence<'o>]>> {
        let holds = |occurrences| self.query.matches(&Stretch { occurrences, is_weighted: true });
        for end in 1..=rest.len() {
            self.context.check_cancelled()?;
            if holds(&rest[..end]) {
                let start = (0..end).rfind(|&start| holds(&rest[start..end])).unwrap_or(0);
                let cover = &rest[start..end];
                *rest = &rest[start + 1..];
                return Ok(Some(cover));
            }
        }
        Ok(None)
    }

    /// Cover density, after Clarke, Cormack and Tudhope: each cover adds less, the more other words lie within it.
    fn by_covers(&self) -> Result<f32> {
        let occurrences = self.occurrences();
        let (mut rest, mut rank, mut middles) = (&occurrences[..], 0.0, Vec::new());
        while let Some(cover) = self.next_cover(&mut rest)? {
            let [first, last] = [0, cover.len() - 1].map(|end| cover[end].position.at);
            let inverse_weights: f64 = cover.iter().map(|found| 1.0 / f64::from(self.weight(&found.position))).sum();
            let others = usize::from(last - first).checked_sub(cover.len() - 1).unwrap_or((cover.len() - 1) / 2);
            rank += cover.len() as f64 / inverse_weights / (1 + others) as f64;
            middles.push(f64::from(first + last) / 2.0);
        }
        let closeness: f64 =
            middles.windows(2).filter(|pair| pair[1] > pair[0]).map(|pair| 1.0 / (pair[1] - pair[0])).sum();
        let lexemes = self.vector.0.len() as f64;
        let divisors = [
            (LOG_OF_LENGTH, (self.length() + 1.0).ln()),
            (LENGTH, self.length()),
            (DISTANCE_OF_COVERS, if closeness > 0.0 { middles.len() as f64 / closeness } else { 1.0 }),
            (LEXEMES, lexemes),
            (LOG_OF_LEXEMES, (lexemes + 1.0).ln() / LN_2),
        ];
        rank = divisors.into_iter().filter(|(bit, _)| self.divides_by(*bit)).fold(rank, |rank, (_, by)| rank / by);
        Ok(if self.divides_by(ITSELF_PLUS_ONE) { rank / (rank + 1.0) } else { rank } as f32)
    }
}

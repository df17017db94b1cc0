//! Variance, covariance and regression.
//!
//! Floats follow Youngs and Cramer's updating formula, with its operations in PostgreSQL's order, so that the digits
//! agree. Integers and numerics keep exact sums, and round once at the end.

use fulmar_types::{Error, Numeric, Result, Type, Value};
use serde::{Deserialize, Serialize};

use super::Aggregate;

/// Whether the aggregate divides by one less than the count, and whether it takes the square root.
fn sample_and_root(aggregate: Aggregate) -> (bool, bool) {
    use Aggregate::{StddevPop, StddevSamp, VarSamp};
    (matches!(aggregate, VarSamp | StddevSamp), matches!(aggregate, StddevPop | StddevSamp))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ExactMoments {
    count: i64,
    sum: Numeric,
    squares: Numeric,
}

impl ExactMoments {
    pub fn push(&mut self, term: Numeric) -> Result<()> {
        self.merge(&Self { count: 1, squares: term.mul(&term)?, sum: term })
    }

    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.count += other.count;
        self.sum = self.sum.add(&other.sum)?;
        self.squares = self.squares.add(&other.squares)?;
        Ok(())
    }

    pub fn value(&self, aggregate: Aggregate) -> Result<Value> {
        let (sample, root) = sample_and_root(aggregate);
        let freedom = self.count - i64::from(sample);
        if freedom <= 0 {
            return Ok(Value::Null);
        }
        if !self.sum.is_finite() {
            return Ok(Value::Numeric(Numeric::NAN));
        }
        let spread = self.squares.mul(&self.count.into())?.sub(&self.sum.mul(&self.sum)?)?;
        if spread.signum() <= 0 {
            return Ok(Value::Numeric(Numeric::ZERO));
        }
        let variance = spread.div(&(i128::from(self.count) * i128::from(freedom)).into())?;
        Ok(Value::Numeric(if root { variance.sqrt_to_scale(variance.scale())? } else { variance }))
    }
}

/// A sum, and the sum of the squared distances from the mean.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Axis {
    sum: f64,
    squares: f64,
}

/// The moments of pairs. A variance leaves every `y` at zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct FloatMoments {
    count: f64,
    x: Axis,
    y: Axis,
    products: f64,
}

/// An infinity that finite inputs made is an error, as in plain arithmetic.
fn checked(result: f64, inputs_finite: bool) -> Result<f64> {
    if result.is_infinite() && inputs_finite { Err(Error::out_of_range(Type::Float8)) } else { Ok(result) }
}

impl Axis {
    /// Adds the `count`th term. Gives `count` times its distance from the new mean, or NaN if there is no mean.
    fn push(&mut self, term: f64, count: f64) -> Result<f64> {
        let finite = self.sum.is_finite() && term.is_finite();
        self.sum = checked(self.sum + term, finite)?;
        Ok(if finite { term * count - self.sum } else { f64::NAN })
    }

    /// Gives the distance between the means.
    fn merge(&mut self, other: Self, counts: [f64; 2]) -> Result<f64> {
        let distance = self.sum / counts[0] - other.sum / counts[1];
        let squares =
            self.squares + other.squares + counts[0] * counts[1] * distance * distance / (counts[0] + counts[1]);
        self.sum = checked(self.sum + other.sum, self.sum.is_finite() && other.sum.is_finite())?;
        self.squares = checked(squares, self.squares.is_finite() && other.squares.is_finite())?;
        Ok(distance)
    }
}

impl FloatMoments {
    pub fn push(&mut self, x: f64, y: f64, paired: bool) -> Result<()> {
        let before = self.count;
        self.count += 1.0;
        let (dx, dy) = (self.x.push(x, self.count)?, self.y.push(y, self.count)?);
        // The first distance is zero or NaN, and dividing by 1 keeps it so.
        let pairs = (self.count * before).max(1.0);
        // The two ways of dividing round differently, and PostgreSQL uses each in its place.
        let share = |product: f64| if paired { product * (1.0 / pairs) } else { product / pairs };
        self.x.squares = checked(self.x.squares + share(dx * dx), true)?;
        self.y.squares = checked(self.y.squares + share(dy * dy), true)?;
        self.products = checked(self.products + share(dx * dy), true)?;
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.count == 0.0 {
            *self = other.clone();
        } else if other.count > 0.0 {
            let counts = [self.count, other.count];
            let (dx, dy) = (self.x.merge(other.x, counts)?, self.y.merge(other.y, counts)?);
            self.count += other.count;
            let products = self.products + other.products + counts[0] * counts[1] * dx * dy / self.count;
            self.products = checked(products, self.products.is_finite() && other.products.is_finite())?;
        }
        Ok(())
    }

    pub fn value(&self, aggregate: Aggregate) -> Value {
        let Self { count, x, y, products } = *self;
        let result = match aggregate {
            Aggregate::RegrCount => return Value::Int(count as i64),
            _ if count == 0.0 => None,
            Aggregate::CovarPop => Some(products / count),
            Aggregate::CovarSamp => (count > 1.0).then(|| products / (count - 1.0)),
            Aggregate::RegrAvgX => Some(x.sum / count),
            Aggregate::RegrAvgY => Some(y.sum / count),
            Aggregate::RegrSxx => Some(x.squares),
            Aggregate::RegrSyy => Some(y.squares),
            Aggregate::RegrSxy => Some(products),
            Aggregate::Corr | Aggregate::RegrSlope | Aggregate::RegrIntercept | Aggregate::RegrR2
                if x.squares == 0.0 =>
            {
                None
            }
            Aggregate::Corr => (y.squares != 0.0).then(|| products / (x.squares * y.squares).sqrt()),
            Aggregate::RegrSlope => Some(products / x.squares),
            Aggregate::RegrIntercept => Some((y.sum - x.sum * products / x.squares) / count),
            Aggregate::RegrR2 if y.squares == 0.0 => Some(1.0),
            Aggregate::RegrR2 => Some(products * products / (x.squares * y.squares)),
            spread => {
                let (sample, root) = sample_and_root(spread);
                let freedom = count - f64::from(u8::from(sample));
                (freedom > 0.0)
                    .then(|| x.squares / freedom)
                    .map(|variance| if root { variance.sqrt() } else { variance })
            }
        };
        result.map_or(Value::Null, Value::Float)
    }
}

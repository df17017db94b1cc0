//! Functions that the clauses of a query are made of. No SQL can name them.

use std::sync::LazyLock;

use fulmar_types::{Error, Interval, Result, SqlState, Value};

use crate::{Expr, Registry, scalar};

pub(crate) static CLAUSES: LazyLock<Registry> = LazyLock::new(|| Registry::new(declare));

fn declare(r: &mut Registry) {
    scalar!(r, "limit(int8) -> int8", |count: i64| row_count(count, "LIMIT"));
    scalar!(r, "offset(int8) -> int8", |count: i64| row_count(count, "OFFSET"));
    scalar!(r, "ties(int8) -> int8", |count: Option<i64>| {
        let message = "row count cannot be null in FETCH FIRST ... WITH TIES clause";
        count.ok_or_else(|| Error::new(SqlState::InvalidRowCountInLimitClause, message))
    })
    .lax();
    scalar!(r, "frame_offset(anyelement, text) -> anyelement", |offset: &Value, which: &str| {
        check_frame_offset(offset, which).map(|()| offset.clone())
    })
    .lax();
    scalar!(r, "sample_share(float4) -> float8", |percent: Option<f64>| {
        let share = percent.filter(|percent| (0.0..=100.0).contains(percent)).map(|percent| percent / 100.0);
        let message = "sample percentage must be between 0 and 100";
        share.ok_or_else(|| Error::new(SqlState::InvalidTablesampleArgument, message))
    })
    .lax();
    scalar!(r, "sample_seed(float8) -> int8", |seed: Option<f64>| {
        let message = "TABLESAMPLE REPEATABLE parameter cannot be null";
        let seed = seed.ok_or_else(|| Error::new(SqlState::InvalidTablesampleRepeat, message))?;
        Ok::<_, Error>(scramble(seed.to_bits()) as i64)
    })
    .lax();
    scalar!(r, "sample_draw(int8, int8) -> float8", |seed: i64, row_id: i64| {
        (scramble(scramble(row_id as u64) ^ seed as u64) >> 11) as f64 / (1_u64 << 53) as f64
    })
    .total();
}

/// A call of one of the functions above, with arguments of its types.
pub fn clause_call(name: &str, args: Vec<Expr>) -> Expr {
    Expr::call(&CLAUSES.named(name)[0], args)
}

/// `clause` is `LIMIT` or `OFFSET`.
pub fn row_count(count: i64, clause: &str) -> Result<i64> {
    let state = match clause {
        "LIMIT" => SqlState::InvalidRowCountInLimitClause,
        _ => SqlState::InvalidRowCountInResultOffsetClause,
    };
    if count < 0 { Err(Error::new(state, format!("{clause} must not be negative"))) } else { Ok(count) }
}

/// `which` is `starting` or `ending`.
pub fn check_frame_offset(offset: &Value, which: &str) -> Result<()> {
    let is_negative = match offset {
        Value::Null => {
            return Err(Error::new(SqlState::NullValueNotAllowed, format!("frame {which} offset must not be null")));
        }
        Value::Float(offset) => offset.is_nan() || *offset < 0.0,
        Value::Interval(_) => *offset < Value::Interval(Interval::default()),
        _ => *offset < Value::Int(0),
    };
    if is_negative {
        let message = format!("frame {which} offset must not be negative");
        return Err(Error::new(SqlState::InvalidPrecedingOrFollowingSize, message));
    }
    Ok(())
}

/// SplitMix64's step, so that a seed draws the same rows in every release.
fn scramble(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

use std::hash::{BuildHasher, RandomState};

use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::testing::{check_cases, finite_numeric};
use crate::{Numeric, Value};

#[test]
fn results_have_postgresqls_digits() {
    check_cases(include_str!("../../cases/numeric.txt"), |arguments, _| {
        let left: Numeric = arguments[1].parse()?;
        let (right, digits) = (|| arguments[2].parse::<Numeric>(), || arguments[2].parse().unwrap());
        let result = match arguments[0] {
            "+" => left.add(&right()?),
            "-" => left.sub(&right()?),
            "*" => left.mul(&right()?),
            "/" => left.div(&right()?),
            "%" => left.rem(&right()?),
            "div" => left.div_trunc(&right()?),
            "round" => left.round(digits()),
            "trunc" => left.trunc(digits()),
            "floor" => left.floor(),
            "ceil" => left.ceil(),
            "sqrt" => left.sqrt(),
            "trim_scale" => Ok(left.trim_scale()),
            "through_float8" => Ok(Numeric::from_f64(left.to_f64())),
            other => panic!("unknown operation {other}"),
        };
        Ok(result?.to_string())
    });
}

#[test]
fn arithmetic_is_exact_across_both_forms() -> crate::Result<()> {
    let mut rng = StdRng::seed_from_u64(3);
    for _ in 0..3000 {
        let (a, b) = (finite_numeric(&mut rng), finite_numeric(&mut rng));
        assert_eq!(a.add(&b)?.sub(&b)?, a, "{a} {b}");
        assert_eq!(a.cmp(&b), a.sub(&b)?.signum().cmp(&0), "{a} {b}");
        if b.is_zero() {
            continue;
        }
        assert_eq!(a.mul(&b)?.div(&b)?, a, "{a} {b}");
        assert_eq!(a.div_trunc(&b)?.mul(&b)?.add(&a.rem(&b)?)?, a, "{a} {b}");
        assert_eq!(b.mul(&b)?.sqrt()?, b.abs());
    }
    Ok(())
}

#[test]
fn equal_numbers_hash_alike() {
    let (mut rng, hasher) = (StdRng::seed_from_u64(4), RandomState::new());
    for _ in 0..1000 {
        let number = finite_numeric(&mut rng);
        let longer = Value::Numeric(number.round(i32::from(number.scale()) + 30).unwrap());
        let shorter = number.to_i64().filter(|_| number.is_integral()).map_or(Value::Numeric(number), Value::Int);
        assert!(shorter == longer && !shorter.identical(&longer));
        assert_eq!(hasher.hash_one(&shorter), hasher.hash_one(&longer), "{shorter:?}");
    }
}

#[test]
fn bounding_mantissas_enclose_the_value() {
    let bounds =
        |text: &str| text.parse::<Numeric>().map(|number| (number.floor_fixed(2), number.ceil_fixed(2))).unwrap();
    assert_eq!(bounds("1.5"), (150, 150));
    assert_eq!(bounds("1.004"), (100, 101));
    assert_eq!(bounds("-1.006"), (-101, -100));
    assert_eq!(bounds("-1e50"), (i128::MIN, i128::MIN));
    assert_eq!(bounds("NaN"), (i128::MAX, i128::MAX));
}

#[test]
fn the_format_has_limits() {
    let largest: Numeric = "9e131071".parse().unwrap();
    assert_eq!(largest.add(&largest).unwrap_err().to_string(), "value overflows numeric format");
    let tiny: Numeric = "1e-10000".parse().unwrap();
    assert_eq!(tiny.mul(&tiny).map(|product| (product.is_zero(), product.scale())), Ok((true, Numeric::MAX_SCALE)));
}

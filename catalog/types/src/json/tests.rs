use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Jsonb, Layout, MAX_DEPTH};
use crate::SqlState;

fn document(random: &mut StdRng, depth: usize) -> String {
    const SCALARS: [&str; 10] = ["null", "true", "false", "1", "1.00", "-129", "1e40", "\"\"", "\"a\"", "\"é\\u0001\""];
    let (kind, count) = (random.random_range(0..2 + 2 * depth), random.random_range(0..4));
    let mut child = |has_key: bool| {
        let key = ["\"a\":", "\"b\":", "\"aa\":"][random.random_range(0..3)];
        format!("{}{}", if has_key { key } else { "" }, document(random, depth + 1))
    };
    match kind {
        0 => format!("[{}]", (0..count).map(|_| child(false)).collect::<Vec<_>>().join(",")),
        1 => format!("{{{}}}", (0..count).map(|_| child(true)).collect::<Vec<_>>().join(",")),
        _ => SCALARS[random.random_range(0..SCALARS.len())].into(),
    }
}

fn documents() -> Vec<Jsonb> {
    let mut random = StdRng::seed_from_u64(1);
    (0..200).map(|nth| document(&mut random, nth % 2).parse().unwrap()).collect()
}

#[test]
fn keys_sort_as_values_do() {
    let keyed = documents().into_iter().map(|value| {
        let mut key = Vec::new();
        value.write_key(&mut key);
        (value, key)
    });
    let keyed: Vec<_> = keyed.collect();
    for ((left, left_key), (right, right_key)) in
        keyed.iter().flat_map(|left| keyed.iter().map(move |right| (left, right)))
    {
        assert_eq!(left_key.cmp(right_key), left.cmp(right), "{left} and {right}");
        assert_eq!(left_key.starts_with(right_key), left == right, "{left} and {right}");
    }
}

#[test]
fn damaged_bytes_are_refused_or_are_another_value() {
    for value in documents() {
        assert_eq!(Jsonb::from_bytes(value.as_bytes()).unwrap(), value);
        for (at, flip) in (1..value.as_bytes().len()).flat_map(|at| [(at, 1), (at, 4), (at, 0x80)]) {
            let mut bytes = value.as_bytes().to_vec();
            bytes[at] ^= flip;
            // Even unchecked, a read does not panic.
            Jsonb::peek(&bytes).unwrap().to_text(Layout::Spaced);
            match Jsonb::from_bytes(&bytes) {
                Ok(other) if other.to_string().contains("\\u0000") => {}
                Ok(other) => assert_eq!(other.to_string().parse::<Jsonb>().unwrap(), other),
                Err(error) => assert_eq!(error.state(), SqlState::DataCorrupted),
            }
        }
    }
}

#[test]
fn a_newer_version_is_refused_by_name() {
    assert_eq!(Jsonb::from_bytes(&[2, 0]).unwrap_err().message(), "stored jsonb of version 2 is not supported");
}

#[test]
fn wrapping_cannot_pass_the_limit_of_depth() {
    let deepest: Jsonb = ("[".repeat(MAX_DEPTH) + &"]".repeat(MAX_DEPTH)).parse().unwrap();
    assert!(Jsonb::from_bytes(deepest.as_bytes()).is_ok());
    let wrapped = Jsonb::build(|out| out.begin_array().and_then(|()| out.node(deepest.root())));
    assert_eq!(wrapped.unwrap_err().state(), SqlState::StatementTooComplex);
}

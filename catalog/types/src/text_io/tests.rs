use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::testing::{self, check_cases, type_named};
use crate::*;

#[test]
fn text_forms_are_postgresqls() {
    check_cases(include_str!("../../cases/text.txt"), |arguments, style| {
        let (ty, text) = (type_named(arguments[0]), arguments[1]);
        let value = parse_text(text, ty, style);
        let mut builder = ColumnBuilder::new(ty);
        let built = builder.push_text(text, style).map(|()| value_at(&builder.finish(), ty, 0));
        assert_eq!(format!("{built:?}"), format!("{value:?}"), "{ty} {text}");
        Ok(format!("'{}'", to_text(&value?, ty, style)))
    });
}

#[test]
fn binary_forms_are_postgresqls() {
    check_cases(include_str!("../../cases/binary.txt"), |arguments, style| {
        let ty = type_named(arguments[0]);
        let mut bytes = Vec::new();
        write_binary(&parse_text(arguments[1], ty, style)?, ty, style, &mut bytes);
        Ok(hex::encode(bytes))
    });
}

#[test]
fn values_survive_every_form() {
    let mut rng = StdRng::seed_from_u64(1);
    let intervals =
        [IntervalStyle::Postgres, IntervalStyle::PostgresVerbose, IntervalStyle::SqlStandard, IntervalStyle::Iso8601];
    for ty in testing::types() {
        for round in 0..400 {
            let value = testing::value(&mut rng, ty);
            if value.is_null() {
                continue;
            }
            let style = Style {
                zone: TimeZone::named(["UTC", "America/New_York", "Asia/Kathmandu"][round % 3]).unwrap(),
                interval_style: intervals[round % 4],
                bytea_output: [ByteaOutput::Hex, ByteaOutput::Escape][round % 2],
                ..Style::default()
            };
            let text = to_text(&value, ty, &style);
            assert!(parse_text(&text, ty, &style).unwrap().identical(&value), "{ty} {text} {value:?}");
            let mut bytes = Vec::new();
            write_binary(&value, ty, &style, &mut bytes);
            assert!(parse_binary(&bytes, ty, &style).unwrap().identical(&value), "{ty} {text}");
            let stored = postcard::to_stdvec(&value).unwrap();
            assert!(postcard::from_bytes::<Value>(&stored).unwrap().identical(&value), "{ty} {text}");
        }
    }
}

#[test]
fn damaged_input_is_refused_or_read_as_a_valid_value() {
    let mut rng = StdRng::seed_from_u64(2);
    let style = Style { zone: TimeZone::named("Europe/Berlin").unwrap(), ..Style::default() };
    let insertions = ["-", "+", ".", ":", " ", "/", "T", "e", "_", "é", "99999999999", "2147483647", "P", "j", "bc"];
    for ty in testing::types() {
        for _ in 0..300 {
            let value = testing::value(&mut rng, ty);
            let mut text = to_text(&value, ty, &style);
            for _ in 0..rng.random_range(1..3) {
                let at = text.floor_char_boundary(rng.random_range(0..=text.len()));
                text.insert_str(at, insertions[rng.random_range(0..insertions.len())]);
            }
            let mut bytes = Vec::new();
            write_binary(&value, ty, &style, &mut bytes);
            if let Some(byte) = bytes.get_mut(rng.random_range(3..12)) {
                *byte ^= 1 << rng.random_range(0..8);
            }
            for read in [parse_text(&text, ty, &style), parse_binary(&bytes, ty, &style)].into_iter().flatten() {
                assert_eq!(parse_text(&to_text(&read, ty, &style), ty, &style), Ok(read), "{ty} {text} {bytes:?}");
            }
        }
    }
}

#[test]
fn text_must_be_utf8_without_nul() {
    let message = |bytes| check_text(bytes).unwrap_err().to_string();
    assert_eq!(message(b"ab\0c\xff"), "invalid byte sequence for encoding \"UTF8\": 0x00");
    assert_eq!(message(b"a\xe2\x28\xa1z"), "invalid byte sequence for encoding \"UTF8\": 0xe2 0x28 0xa1");
    assert_eq!(message(b"a\xc3"), "invalid byte sequence for encoding \"UTF8\": 0xc3");
    for text in ["\0", "a string longer than sixteen bytes\0"] {
        let error = ColumnBuilder::new(Type::Text).push_text(text, &Style::default()).unwrap_err();
        assert_eq!(error.state(), SqlState::CharacterNotInRepertoire);
    }
}

#[test]
fn binary_input_is_checked() {
    let state = |bytes: &[u8], ty| parse_binary(bytes, ty, &Style::default()).unwrap_err().state().code();
    assert_eq!(state(&[0, 0, 1], Type::Int4), "08P01");
    assert_eq!(state(&[0, 0, 1], Type::Int2), "22P03");
    assert_eq!(state(&[0x7f, 0xff, 0xff, 0xfe], Type::Date), "22008");
    assert_eq!(state(&[0xff; 8], Type::Time(None)), "22008");
    assert_eq!(state(&[0, 1, 0, 0, 0, 0, 0, 0, 0x27, 0x10], Type::Numeric(None)), "22P03");
    assert_eq!(state(&[0xff, 0xff, 0, 0, 0, 0, 0, 0], Type::Numeric(None)), "08P01");
    let words = |words: &[i32]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>();
    let array = |header: &[i32]| state(&words(header), Type::Int4.array().unwrap());
    assert_eq!([array(&[-1, 0, 23]), array(&[0, 2, 23]), array(&[1, 0, 23, 1, 1, 8, 0])], ["22P03"; 3]);
    assert_eq!([array(&[7, 0, 23]), array(&[1, 0, 23, -1, 1]), array(&[1, 0, 23, 2, i32::MAX])], ["54000"; 3]);
    assert_eq!([array(&[0, 0, 25]), array(&[1, 0, 23, 1 << 24, 1])], ["42804", "08P01"]);
}

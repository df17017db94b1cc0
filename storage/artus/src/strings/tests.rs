//! Forces every codec on strings that suit it and strings that do not.

use std::ops::{Bound, RangeBounds};

use fulmar_types::{Clue, TextTest};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

fn random_strings(rng: &mut StdRng) -> Vec<Vec<u8>> {
    let words: [&[u8]; 8] =
        [b"", b"\0", b"a\0\0", b"\xff", b"pending ", b"requests ", b"above the ", b"furiously even "];
    let (rows, most_words) = [(1, 3), (40, 900), (1100, 2), (1100, 9)][rng.random_range(0..4)];
    let mut string = |_| {
        let mut string = Vec::new();
        for _ in 0..rng.random_range(0..=most_words) {
            string.extend(words[rng.random_range(0..words.len())]);
            string.extend(rng.random_bool(0.05).then(|| rng.random::<u8>()));
        }
        string
    };
    (0..rows).map(&mut string).collect()
}

fn parse(mut bytes: Vec<u8>, rows: usize, is_text: bool) -> Result<Strings> {
    bytes.extend([0; PADDING]);
    let mut input = Reader::new(bytes.into());
    let strings = Strings::parse(&mut input, rows, is_text)?;
    input.finish().map(|()| strings)
}

fn encoders(sample: &Vec<&[u8]>) -> [Encoder; 3] {
    [
        Encoder::Plain,
        Encoder::Fsst(fsst::Encoder::train(sample).into()),
        Encoder::Fsst12(fsst12::Encoder::train(sample)),
    ]
}

#[test]
fn every_codec_acts_like_a_plain_array() {
    for seed in 0..12 {
        let mut rng = StdRng::seed_from_u64(seed);
        let values = random_strings(&mut rng);
        for encoder in encoders(&values.iter().step_by(3).map(Vec::as_slice).collect()) {
            let mut bytes = Vec::new();
            Strings::write_with(encoder, values.len(), |row| &values[row], Objective::Balanced, &mut bytes).unwrap();
            let strings = parse(bytes, values.len(), false).unwrap();
            for density in [0.03, 0.6, 1.0] {
                let rows = rng.random_range(0..=values.len() / 8)..values.len();
                let selection: Vec<u32> = (0..rows.len() as u32).filter(|_| rng.random_bool(density)).collect();
                let views = strings.read(rows.clone(), Some(&selection));
                for (at, row) in selection.iter().map(|&at| rows.start + at as usize).enumerate() {
                    assert_eq!((views.get(at), strings.get(row, &mut Vec::new())), (&*values[row], &*values[row]));
                }
                views.into_array(None).to_data().validate_full().unwrap();

                let block = rows.start..rows.end.min(BLOCK_ROWS);
                let mut keep = mask::extract(&[u64::MAX; mask::BLOCK_WORDS], 0, block.len());
                mask::retain(&mut keep, |_| rng.random_bool(density));
                let mut expected = keep;
                mask::retain(&mut expected, |at| values[block.start + at].ends_with(b" "));
                strings.filter(|string| string.ends_with(b" "), block, &mut keep, &mut Scratch::default());
                assert_eq!(keep, expected);
            }
        }
    }
}

type Oracle = Box<dyn Fn(&[u8]) -> bool>;

/// Tests on parts of the values, among them parts that lie across two neighbours.
fn matchers(rng: &mut StdRng, values: &[Vec<u8>]) -> Vec<(StringMatcher, Oracle)> {
    let row = rng.random_range(0..values.len());
    let (value, other) = (values[row].clone(), values[rng.random_range(0..values.len())].clone());
    let joined = values[row..values.len().min(row + 4)].concat();
    let start = rng.random_range(0..=joined.len());
    let length = [1, 3, 9, 20, 46, 47, 90][rng.random_range(0..7)];
    let (part, head) = (&joined[start..joined.len().min(start + length)], &value[..value.len().min(length)]);

    let mut cases: Vec<(StringMatcher, Oracle)> = Vec::new();
    for keys in [vec![Vec::new()], vec![value.clone()], vec![value.clone(), head.into(), other.clone()]] {
        let passes = rng.random();
        let matcher = StringMatcher::among(keys.iter().map(Vec::as_slice).collect(), passes);
        cases.push((matcher, Box::new(move |string| keys.iter().any(|key| key == string) == passes)));
    }
    let [low, high] = [head.to_vec(), other].map(|key| match rng.random_range(0..3) {
        0 => Bound::Included(key),
        1 => Bound::Excluded(key),
        _ => Bound::Unbounded,
    });
    let matcher = StringMatcher::between(low.as_ref().map(Vec::as_slice), high.as_ref().map(Vec::as_slice));
    let bounds = (low, high);
    cases.push((matcher, Box::new(move |string| bounds.contains(&string.to_vec()))));
    for (literal, is_prefix) in [(part.to_vec(), false), (head.to_vec(), true)] {
        let is_enough = rng.random();
        let test = TextTest::new(Some(Clue::required(&literal, is_prefix, is_enough)), move |string| {
            let place = memchr::memmem::find(string, &literal);
            place.is_some_and(|place| place == 0 || !is_prefix) && (is_enough || string.len() % 2 == 0)
        });
        let test = if rng.random() { test.negated() } else { test };
        cases.push((StringMatcher::text(&test), Box::new(move |string| (test.matches)(string))));
    }
    cases
}

#[test]
fn tests_on_codes_agree_with_tests_on_strings() {
    for seed in 0..16 {
        let mut rng = StdRng::seed_from_u64(seed);
        let values = random_strings(&mut rng);
        for encoder in encoders(&values.iter().step_by(3).map(Vec::as_slice).collect()) {
            let (mut bytes, objective) = (Vec::new(), Objective::ALL[seed as usize % 3]);
            Strings::write_with(encoder, values.len(), |row| &values[row], objective, &mut bytes).unwrap();
            let strings = parse(bytes, values.len(), false).unwrap();
            for density in [0.005, 0.2, 1.0, 1.0, 1.0] {
                for (matcher, passes) in matchers(&mut rng, &values) {
                    let block = rng.random_range(0..=values.len() / 8)..values.len().min(BLOCK_ROWS);
                    let mut keep = mask::extract(&[u64::MAX; mask::BLOCK_WORDS], 0, block.len());
                    mask::retain(&mut keep, |_| rng.random_bool(density));
                    let mut expected = keep;
                    mask::retain(&mut expected, |at| passes(&values[block.start + at]));
                    strings.keep_matching(&matcher, block, &mut keep, &mut Scratch::default());
                    assert_eq!(keep, expected, "seed {seed}, {}", strings.describe());
                }
            }
        }
    }
}

#[test]
fn entries_are_sorted_by_their_bytes() {
    for seed in 0..12 {
        let values = random_strings(&mut StdRng::seed_from_u64(seed));
        let mut values: Vec<&[u8]> = values.iter().map(Vec::as_slice).collect();
        let found: Vec<_> = sorted(&values).into_iter().map(|place| values[place]).collect();
        values.sort();
        assert_eq!(found, values);
    }
}

#[test]
fn damaged_codes_are_refused_or_stay_text() {
    let mut rng = StdRng::seed_from_u64(2);
    let values: Vec<String> = (0..60).map(|row| format!("żółw {} żuk", row % 7).repeat(row % 4)).collect();
    for encoder in encoders(&values.iter().map(String::as_bytes).collect()) {
        let mut sound = Vec::new();
        Strings::write_with(encoder, values.len(), |row| values[row].as_bytes(), Objective::Balanced, &mut sound)
            .unwrap();
        for _ in 0..300 {
            let mut bytes = sound.clone();
            bytes[rng.random_range(0..sound.len())] = if rng.random() { 255 } else { rng.random() };
            let Ok(strings) = parse(bytes, values.len(), true) else { continue };
            for selection in [None, Some(&[1, 30, 59][..])] {
                strings.read(0..values.len(), selection).into_array(None).to_data().validate_full().unwrap();
            }
        }
    }
}

#[test]
fn a_character_split_between_strings_is_not_text() {
    let halves = "ż".as_bytes();
    for encoder in encoders(&vec![halves]) {
        let mut bytes = Vec::new();
        Strings::write_with(encoder, 2, |row| &halves[row..=row], Objective::Balanced, &mut bytes).unwrap();
        assert!(parse(bytes.clone(), 2, false).is_ok() && parse(bytes, 2, true).is_err());
    }
}

/// The golden file is too small for the writer to pick 12-bit codes.
#[test]
fn twelve_bit_codes_keep_their_stored_form() {
    let symbols = b"\x03\x01\0\0\0\x06fulmar";
    let offsets = [&[2][..], &1u64.to_le_bytes(), &[0; 8], &[2, 0b11_01_00]].concat();
    let codes = [3, 0, 0, 0, 0x00, 0x01, 0x10, 0x73, 0x00];
    let strings = parse([&symbols[..], &offsets, &codes].concat(), 2, true).unwrap();
    let views = strings.read(0..2, None);
    assert_eq!([views.get(0), views.get(1)], [&b"fulmar"[..], b"fulmars"]);
}

#[test]
fn much_prose_gets_twelve_bit_codes() {
    let mut rng = StdRng::seed_from_u64(1);
    let word = |_| (0..9).map(|at| if at == 8 { ' ' } else { rng.random_range('a'..='f') }).collect::<String>();
    let words: Vec<String> = (0..200).map(word).collect();
    let text: String = (0..120_000).map(|_| &*words[rng.random_range(0..words.len())]).collect();
    let encoder =
        Encoder::choose(text.len() / 90, text.len(), &|row| &text.as_bytes()[row * 90..][..90], Objective::Balanced);
    assert!(matches!(encoder, Encoder::Fsst12(_)));
}

//! Forces every codec on strings that suit it and strings that do not.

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
            Strings::write_with(encoder, values.len(), |row| &values[row], &mut bytes).unwrap();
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

#[test]
fn damaged_codes_are_refused_or_stay_text() {
    let mut rng = StdRng::seed_from_u64(2);
    let values: Vec<String> = (0..60).map(|row| format!("żółw {} żuk", row % 7).repeat(row % 4)).collect();
    for encoder in encoders(&values.iter().map(String::as_bytes).collect()) {
        let mut sound = Vec::new();
        Strings::write_with(encoder, values.len(), |row| values[row].as_bytes(), &mut sound).unwrap();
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
        Strings::write_with(encoder, 2, |row| &halves[row..=row], &mut bytes).unwrap();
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
    let encoder = Encoder::choose(text.len() / 90, text.len(), &|row| &text.as_bytes()[row * 90..][..90]);
    assert!(matches!(encoder, Encoder::Fsst12(_)));
}

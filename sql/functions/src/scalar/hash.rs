//! The hashes by which applications name advisory locks and bucket rows.
//!
//! They are Bob Jenkins's lookup3, with PostgreSQL's initial state and the values of its little-endian builds.

use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    let narrow = "hashint2(int2) -> int4; hashint4(int4) -> int4; hashint8(int8) -> int4";
    scalar!(r, narrow, |number: i64| low_half(lookup3(&folded(number), 0))).total();
    scalar!(r, "hashtext(text) -> int4", |text: &str| low_half(lookup3(text.as_bytes(), 0))).total();
    let seeded = "hashint2extended(int2, int8) -> int8; hashint4extended(int4, int8) -> int8; \
        hashint8extended(int8, int8) -> int8";
    scalar!(r, seeded, |number: i64, seed: i64| lookup3(&folded(number), seed)).total();
    scalar!(r, "hashtextextended(text, int8) -> int8", |text: &str, seed: i64| lookup3(text.as_bytes(), seed)).total();
}

fn low_half(hash: i64) -> i64 {
    (hash as i32).into()
}

/// A number has the same hash in every width that holds it.
fn folded(number: i64) -> [u8; 4] {
    let high = (number >> 32) as u32;
    (number as u32 ^ if number < 0 { !high } else { high }).to_le_bytes()
}

fn lookup3(bytes: &[u8], seed: i64) -> i64 {
    let mut state = [(0x9e37_79b9_u32 + 3_923_095).wrapping_add(bytes.len() as u32); 3];
    if seed != 0 {
        add(&mut state, [(seed >> 32) as u32, seed as u32, 0]);
        mix(&mut state);
    }
    let (blocks, rest) = bytes.as_chunks::<12>();
    for block in blocks {
        add(&mut state, words(block));
        mix(&mut state);
    }
    let [first, second, third] = words(rest);
    add(&mut state, [first, second, third << 8]);
    for (step, turn) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (target, source) = ((step + 2) % 3, state[(step + 1) % 3]);
        state[target] = (state[target] ^ source).wrapping_sub(source.rotate_left(turn));
    }
    i64::from(state[1]) << 32 | i64::from(state[2])
}

/// Of at most twelve bytes, padded with zeros.
fn words(bytes: &[u8]) -> [u32; 3] {
    let mut words = [0; 3];
    bytes.iter().enumerate().for_each(|(at, &byte)| words[at / 4] |= u32::from(byte) << (at % 4 * 8));
    words
}

fn add(state: &mut [u32; 3], words: [u32; 3]) {
    state.iter_mut().zip(words).for_each(|(part, word)| *part = part.wrapping_add(word));
}

fn mix(state: &mut [u32; 3]) {
    for (step, turn) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
        let (target, next, source) = (step % 3, (step + 1) % 3, (step + 2) % 3);
        state[target] = state[target].wrapping_sub(state[source]) ^ state[source].rotate_left(turn);
        state[source] = state[source].wrapping_add(state[next]);
    }
}

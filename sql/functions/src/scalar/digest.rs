//! MD5 (RFC 1321) and SHA-256 (FIPS 180-4), for the SQL functions of those names.

use std::sync::LazyLock;

use num_bigint::BigUint;

/// Feeds a message to `compress` in blocks, padded as both digests ask.
fn each_block(message: &[u8], length_bytes: fn(u64) -> [u8; 8], compress: impl FnMut(&[u8; 64])) {
    let (blocks, rest) = message.as_chunks::<64>();
    let mut tail = rest.to_vec();
    tail.push(0x80);
    tail.resize((tail.len() + 8).next_multiple_of(64) - 8, 0);
    tail.extend(length_bytes(8 * message.len() as u64));
    blocks.iter().chain(tail.as_chunks::<64>().0).for_each(compress);
}

pub(super) fn md5(message: &[u8]) -> Vec<u8> {
    const ROTATIONS: [[u32; 4]; 4] = [[7, 12, 17, 22], [5, 9, 14, 20], [4, 11, 16, 23], [6, 10, 15, 21]];
    static SINES: LazyLock<[u32; 64]> =
        LazyLock::new(|| std::array::from_fn(|step| ((step as f64 + 1.0).sin().abs() * 2_f64.powi(32)) as u32));
    let mut state = [0x6745_2301_u32, 0xEFCD_AB89, 0x98BA_DCFE, 0x1032_5476];
    each_block(message, u64::to_le_bytes, |block| {
        let words = block.as_chunks::<4>().0;
        let [mut a, mut b, mut c, mut d] = state;
        for (step, sine) in SINES.iter().enumerate() {
            let (mixed, word) = match step / 16 {
                0 => (b & c | !b & d, step),
                1 => (d & b | !d & c, 5 * step + 1),
                2 => (b ^ c ^ d, 3 * step + 5),
                _ => (c ^ (b | !d), 7 * step),
            };
            let sum = add([a, mixed, *sine, u32::from_le_bytes(words[word % 16])]);
            (a, b, c, d) = (d, b.wrapping_add(sum.rotate_left(ROTATIONS[step / 16][step % 4])), b, c);
        }
        state.iter_mut().zip([a, b, c, d]).for_each(|(word, more)| *word = word.wrapping_add(more));
    });
    state.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub(super) fn sha256(message: &[u8]) -> Vec<u8> {
    static START: LazyLock<[u32; 8]> = LazyLock::new(|| prime_root_fractions(2));
    static ROUND: LazyLock<[u32; 64]> = LazyLock::new(|| prime_root_fractions(3));
    let mut state = *START;
    each_block(message, u64::to_be_bytes, |block| {
        let mut schedule = [0; 64];
        schedule.iter_mut().zip(block.as_chunks::<4>().0).for_each(|(word, bytes)| *word = u32::from_be_bytes(*bytes));
        for step in 16..64 {
            let (far, near) = (schedule[step - 15], schedule[step - 2]);
            let far = far.rotate_right(7) ^ far.rotate_right(18) ^ (far >> 3);
            let near = near.rotate_right(17) ^ near.rotate_right(19) ^ (near >> 10);
            schedule[step] = add([schedule[step - 16], far, schedule[step - 7], near]);
        }
        let mut working = state;
        for (word, constant) in schedule.into_iter().zip(*ROUND) {
            let [a, b, c, d, e, f, g, h] = working;
            let spread = |x: u32, by: [u32; 3]| x.rotate_right(by[0]) ^ x.rotate_right(by[1]) ^ x.rotate_right(by[2]);
            let first = add([h, spread(e, [6, 11, 25]), (e & f) ^ (!e & g), constant, word]);
            let second = add([spread(a, [2, 13, 22]), (a & b) ^ (a & c) ^ (b & c)]);
            working = [add([first, second]), a, b, c, add([d, first]), e, f, g];
        }
        state.iter_mut().zip(working).for_each(|(word, more)| *word = word.wrapping_add(more));
    });
    state.into_iter().flat_map(u32::to_be_bytes).collect()
}

fn add<const N: usize>(terms: [u32; N]) -> u32 {
    terms.into_iter().fold(0, u32::wrapping_add)
}

/// The first 32 bits after the point in a root of each of the first primes.
fn prime_root_fractions<const N: usize>(root: u32) -> [u32; N] {
    let mut primes = (2_u32..).filter(|n| (2..*n).all(|factor| n % factor != 0));
    std::array::from_fn(|_| {
        let scaled = BigUint::from(primes.next().unwrap_or(0)) << (32 * root);
        scaled.nth_root(root).iter_u32_digits().next().unwrap_or(0)
    })
}

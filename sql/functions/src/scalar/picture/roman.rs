//! Roman numerals, from 1 to 3999.

#[rustfmt::skip]
const NUMERALS: [(i64, &str); 13] = [
    (1000, "M"), (900, "CM"), (500, "D"), (400, "CD"), (100, "C"), (90, "XC"), (50, "L"), (40, "XL"), (10, "X"),
    (9, "IX"), (5, "V"), (4, "IV"), (1, "I"),
];

pub(super) fn spell(number: i64) -> Option<String> {
    let mut rest = Some(number).filter(|number| (1..4000).contains(number))?;
    let mut spelt = String::new();
    for (worth, numeral) in NUMERALS {
        spelt += &numeral.repeat((rest / worth) as usize);
        rest %= worth;
    }
    Some(spelt)
}

/// Takes only the usual spelling of each number, in either case.
pub(super) fn read(text: &str) -> Option<i64> {
    let text = text.to_ascii_uppercase();
    let (mut rest, mut number) = (text.as_str(), 0);
    for (worth, numeral) in NUMERALS {
        while let Some(after) = rest.strip_prefix(numeral) {
            (rest, number) = (after, number + worth);
        }
    }
    (spell(number)? == text).then_some(number)
}

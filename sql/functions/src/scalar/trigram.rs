//! The functions and operators of the extension `pg_trgm`: how alike two texts are, by their runs of three letters.

use fulmar_types::{Error, Result, Type, Value};
use hashbrown::{HashMap, HashSet};

use crate::errors::invalid_parameter;
use crate::pattern::lower_char;
use crate::registry::Registry;
use crate::scalar::Call;

type Trigram = [char; 3];

/// A setting, and its default.
type Threshold = (&'static str, f64);
const WHOLE: Threshold = ("pg_trgm.similarity_threshold", 0.3);
const WORD: Threshold = ("pg_trgm.word_similarity_threshold", 0.6);
const STRICT_WORD: Threshold = ("pg_trgm.strict_word_similarity_threshold", 0.5);

pub(super) fn declare(r: &mut Registry) {
    macro_rules! measure {
        ($function:literal, $test:literal, $distance:literal, $threshold:expr, |$c:ident, $a:ident, $b:ident| $value:expr) => {
            scalar!(r, concat!($function, "(text, text) -> float4"), $c, |$a: &str, $b: &str| f64::from($value));
            scalar!(r, concat!($distance, "(text, text) -> float4"), $c, |$a: &str, $b: &str| f64::from(1.0 - $value));
            scalar!(r, concat!($test, "(text, text) -> bool"), $c, |$a: &str, $b: &str| {
                f64::from($value) >= threshold($c, $threshold)?
            })
            .stable();
        };
    }
    measure!("similarity", "%", "<->", WHOLE, |c, a, b| similarity(a, b));
    measure!("word_similarity", "<%", "<<->", WORD, |c, a, b| best_extent(c, a, b, false)?);
    measure!("", "%>", "<->>", WORD, |c, a, b| best_extent(c, b, a, false)?);
    measure!("strict_word_similarity", "<<%", "<<<->", STRICT_WORD, |c, a, b| best_extent(c, a, b, true)?);
    measure!("", "%>>", "<->>>", STRICT_WORD, |c, a, b| best_extent(c, b, a, true)?);
    scalar!(r, "show_trgm(text) -> text[]", |text: &str| {
        let mut distinct: Vec<_> = distinct(text).into_iter().collect();
        distinct.sort_unstable();
        Value::array(Type::Text, distinct.iter().map(|trigram| Value::Text(trigram.iter().collect())))
    })
    .total();
    scalar!(r, "set_limit(float4) -> float4", c, |limit: f64| {
        let session = c.context.session.as_ref().ok_or_else(|| Error::unsupported("set_limit outside a session"))?;
        let text = (limit as f32).to_string();
        parse_threshold(WHOLE.0, &text)?;
        session.set(WHOLE.0, Some(&text), false, c.context).map(|_| limit)
    })
    .volatile();
    scalar!(r, "show_limit() -> float4", c, || f64::from(threshold(c, WHOLE)? as f32)).stable();
}

fn threshold(call: &Call<'_>, (name, default): Threshold) -> Result<f64> {
    call.context.setting(name).filter(|text| !text.is_empty()).map_or(Ok(default), |text| parse_threshold(name, &text))
}

fn parse_threshold(name: &str, text: &str) -> Result<f64> {
    let invalid = || invalid_parameter(format!("invalid value for parameter \"{name}\": \"{text}\""));
    text.trim().parse().ok().filter(|value| (0.0..=1.0).contains(value)).ok_or_else(invalid)
}

/// Of each word in turn, in lower case and with two spaces before it and one after.
fn trigrams(text: &str) -> impl Iterator<Item = Trigram> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).flat_map(|word| {
        word.chars().map(lower_char).chain([' ']).scan([' '; 3], |window, next| {
            *window = [window[1], window[2], next];
            Some(*window)
        })
    })
}

fn distinct(text: &str) -> HashSet<Trigram> {
    trigrams(text).collect()
}

fn ratio(shared: usize, left: usize, right: usize) -> f32 {
    if shared == 0 { 0.0 } else { shared as f32 / (left + right - shared) as f32 }
}

fn similarity(left: &str, right: &str) -> f32 {
    let (left, right) = (distinct(left), distinct(right));
    ratio(left.intersection(&right).count(), left.len(), right.len())
}

/// The greatest similarity of `sought` to a run of the trigrams of `text`, which with `whole_words` starts and ends with
/// a word. As in PostgreSQL the search is greedy: the run's start only moves forwards.
fn best_extent(call: &Call<'_>, sought: &str, text: &str, whole_words: bool) -> Result<f32> {
    let (sought, text): (_, Vec<_>) = (distinct(sought), trigrams(text).collect());
    let mut last_seen = HashMap::new();
    let mut start = if whole_words { 0 } else { text.iter().take_while(|trigram| !sought.contains(*trigram)).count() };
    let mut best = 0.0_f32;
    for (end, trigram) in text.iter().enumerate().skip(start) {
        last_seen.insert(trigram, end);
        if if whole_words { trigram[2] != ' ' } else { !sought.contains(trigram) } {
            continue;
        }
        call.context.check_cancelled()?;
        let (mut shared, mut count, mut best_here) = (0, 0, 0.0);
        for from in (start..=end).rev() {
            if last_seen[&text[from]] == from {
                count += 1;
                shared += usize::from(sought.contains(&text[from]));
            }
            let score = ratio(shared, sought.len(), count);
            if score >= best_here && (!whole_words || text[from][1] == ' ') {
                (best_here, start) = (score, from);
            }
        }
        best = best.max(best_here);
    }
    Ok(best)
}

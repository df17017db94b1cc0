//! `to_char` of a number.

use fulmar_types::{Error, Numeric, Result, SqlState};

use super::{literal, ordinal_suffix};

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Digit,
    Point,
    Comma,
    /// `MI`, `PL` and `SG`: a sign in a fixed place, for the numbers that it is for.
    Sign {
        minus: bool,
        plus: bool,
    },
    Ordinal {
        upper: bool,
    },
    Literal(char),
}

#[derive(Default)]
struct Picture {
    parts: Vec<Part>,
    whole_digits: usize,
    fraction_digits: usize,
    /// Among the whole digits, the first `0`; and among the others, how many there are up to the last `0`.
    first_zero: Option<usize>,
    kept_fraction: usize,
    has_point: bool,
    /// `FM`.
    unpadded: bool,
    /// `PR`.
    brackets: bool,
    /// For `S`, how many parts come before it.
    anchored_sign: Option<usize>,
}

fn syntax(message: &str) -> Error {
    Error::new(SqlState::SyntaxError, message)
}

impl Picture {
    fn parse(mut text: &str) -> Result<Self> {
        const KEYS: [&str; 19] =
            ["9", "0", ".", "D", ",", "G", "FM", "MI", "PL", "SG", "S", "PR", "TH", "L", "EEEE", "RN", "V", "B", "C"];
        let mut picture = Self::default();
        while !text.is_empty() {
            let starts = |key: &&str| text.starts_with(*key) || text.starts_with(&key.to_ascii_lowercase());
            let Some(key) = KEYS.into_iter().find(starts) else {
                picture.parts.extend(literal(&mut text).chars().map(Part::Literal));
                continue;
            };
            let part = picture.add(key, text.starts_with(key))?;
            picture.parts.extend(part);
            text = &text[key.len()..];
        }
        Ok(picture)
    }

    fn add(&mut self, key: &str, upper: bool) -> Result<Option<Part>> {
        match key {
            "9" | "0" if self.brackets => return Err(syntax(&format!("\"{key}\" must be ahead of \"PR\""))),
            "9" | "0" if self.has_point => {
                self.fraction_digits += 1;
                self.kept_fraction = if key == "0" { self.fraction_digits } else { self.kept_fraction };
            }
            "9" | "0" => {
                self.first_zero = self.first_zero.or((key == "0").then_some(self.whole_digits));
                self.whole_digits += 1;
            }
            "." | "D" if self.has_point => return Err(syntax("multiple decimal points")),
            "." | "D" => self.has_point = true,
            "S" if self.anchored_sign.is_some() => return Err(syntax("cannot use \"S\" twice")),
            "S" => self.anchored_sign = Some(self.parts.len()),
            "FM" => self.unpadded = true,
            "PR" => self.brackets = true,
            "EEEE" | "RN" | "V" | "B" | "C" => return Err(Error::unsupported(format!("the pattern \"{key}\""))),
            _ => {}
        }
        Ok(match key {
            "9" | "0" => Some(Part::Digit),
            "." | "D" => Some(Part::Point),
            "," | "G" => Some(Part::Comma),
            "MI" | "PL" | "SG" => Some(Part::Sign { minus: key != "PL", plus: key != "MI" }),
            "TH" => Some(Part::Ordinal { upper }),
            // The C locale has no currency symbol.
            "L" => Some(Part::Literal(' ')),
            _ => None,
        })
    }

    /// What goes just before the first digit shown, and just after the last.
    fn signs(&self, negative: bool, last_digit: usize) -> (&'static str, &'static str) {
        let (sign, blank) = (if negative { "-" } else { "+" }, if self.unpadded { "" } else { " " });
        match self.anchored_sign {
            Some(position) if position > last_digit => ("", sign),
            Some(_) => (sign, ""),
            None if self.parts.iter().any(|part| matches!(part, Part::Sign { minus: true, .. })) => ("", ""),
            None if self.brackets && negative => ("<", ">"),
            None if self.brackets => (blank, blank),
            None => (if negative { "-" } else { blank }, ""),
        }
    }
}

pub(super) fn to_char(number: &Numeric, picture: &str) -> Result<String> {
    let picture = Picture::parse(picture)?;
    let rounded = number.round(picture.fraction_digits.min(Numeric::MAX_SCALE.into()) as i32)?;
    Ok(fill(&picture, rounded.is_negative(), &rounded.abs().to_string(), picture.fraction_digits))
}

/// Shows no more decimals than the float has `significant` digits for.
pub(super) fn float_to_char(x: f64, picture: &str, significant: u32) -> Result<String> {
    let picture = Picture::parse(picture)?;
    let digits = |places| if x.is_infinite() { "Infinity".to_owned() } else { format!("{:.places$}", x.abs()) };
    let places = picture.fraction_digits.min((significant as usize).saturating_sub(digits(0).len()));
    Ok(fill(&picture, x < 0.0, &digits(places), places))
}

fn fill(picture: &Picture, negative: bool, digits: &str, places: usize) -> String {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let overflows = whole.len() > picture.whole_digits;
    let fraction = match () {
        () if overflows => "#".repeat(places),
        () if picture.unpadded => {
            fraction.chars().take(fraction.trim_end_matches('0').len().max(picture.kept_fraction)).collect()
        }
        () => fraction.to_owned(),
    };
    // A lone zero before the point is left out if digits follow.
    let shown = if whole == "0" && picture.first_zero.is_none() && !fraction.is_empty() { "" } else { whole };
    let zeros = picture.first_zero.map_or(0, |first| picture.whole_digits - first);
    let shown = if overflows {
        "#".repeat(picture.whole_digits)
    } else {
        "0".repeat(zeros.saturating_sub(shown.len())) + shown
    };
    let point = (picture.has_point && (overflows || digits.contains('.'))).then_some('.');
    let mut cells = std::iter::repeat_n(None, picture.whole_digits - shown.len())
        .chain(shown.chars().chain(point).chain(fraction.chars()).map(Some));

    let last_digit = picture.parts.iter().rposition(|part| matches!(part, Part::Digit | Part::Point));
    let (before, after) = picture.signs(negative, last_digit.unwrap_or(0));
    let blank = (!picture.unpadded).then_some(' ');
    let (mut result, mut started) = (String::new(), false);
    for (position, part) in picture.parts.iter().enumerate() {
        match *part {
            Part::Digit | Part::Point => match cells.next() {
                Some(Some(cell)) => {
                    result.push_str(if std::mem::replace(&mut started, true) { "" } else { before });
                    result.push(cell);
                }
                Some(None) => result.extend(blank),
                None => {}
            },
            Part::Comma => result.extend(if started { Some(',') } else { blank }),
            Part::Sign { minus: true, .. } if negative => result.push('-'),
            Part::Sign { plus: true, .. } if !negative => result.push('+'),
            Part::Sign { .. } => result.extend(blank),
            Part::Ordinal { .. } if negative || overflows || picture.has_point => {}
            Part::Ordinal { upper } => result.push_str(&ordinal_suffix(whole, upper)),
            Part::Literal(c) => result.push(c),
        }
        result.push_str(if Some(position) == last_digit { after } else { "" });
    }
    result
}

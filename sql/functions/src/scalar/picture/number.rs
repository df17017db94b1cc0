//! `to_char` of a number.

use fulmar_types::{Error, Numeric, Result, SqlState};

use super::{literal, ordinal_suffix, roman};

const MAX_FLOAT_PLACES: usize = 350;
const ROMAN_WIDTH: usize = 15;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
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
    Roman {
        upper: bool,
    },
    /// `L`. The C locale has no symbol, and prints a space.
    Currency,
    Literal(char),
}

#[derive(Default)]
pub(super) struct Picture {
    pub parts: Vec<Part>,
    pub whole_digits: usize,
    pub fraction_digits: usize,
    /// Among the whole digits, the first `0`; and among the others, how many there are up to the last `0`.
    first_zero: Option<usize>,
    kept_fraction: usize,
    pub has_point: bool,
    /// `FM`.
    pub unpadded: bool,
    /// `PR`.
    pub brackets: bool,
    /// For `S`, how many parts come before it.
    pub anchored_sign: Option<usize>,
    /// For `V`, how many of the whole digits follow it: the power of ten that the number is multiplied by.
    pub shift: Option<usize>,
    /// `MI`, `PL` or `SG`.
    pub fixed_sign: bool,
    /// `EEEE`.
    pub scientific: bool,
    /// `RN`.
    pub roman: bool,
}

fn syntax(message: &str) -> Error {
    Error::new(SqlState::SyntaxError, message)
}

impl Picture {
    pub fn parse(mut text: &str) -> Result<Self> {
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
        let has_sign = picture.anchored_sign.is_some() || picture.brackets || picture.fixed_sign;
        let is_decorated = has_sign || picture.shift.is_some();
        if picture.scientific && (is_decorated || picture.unpadded || picture.roman) {
            return Err(syntax("\"EEEE\" is incompatible with other formats"));
        }
        if picture.roman && (is_decorated || picture.has_point || picture.first_zero.is_some()) {
            return Err(syntax("\"RN\" is incompatible with other formats"));
        }
        Ok(picture)
    }

    fn add(&mut self, key: &str, upper: bool) -> Result<Option<Part>> {
        match key {
            _ if self.scientific => return Err(syntax("\"EEEE\" must be the last pattern used")),
            "9" | "0" if self.brackets => return Err(syntax(&format!("\"{key}\" must be ahead of \"PR\""))),
            "9" | "0" if self.has_point => {
                self.fraction_digits += 1;
                self.kept_fraction = if key == "0" { self.fraction_digits } else { self.kept_fraction };
            }
            "9" | "0" => {
                self.first_zero = self.first_zero.or((key == "0").then_some(self.whole_digits));
                self.whole_digits += 1;
                self.shift = self.shift.map(|digits| digits + 1);
            }
            "." | "D" if self.has_point => return Err(syntax("multiple decimal points")),
            "." | "D" if self.shift.is_some() => return Err(syntax("cannot use \"V\" and decimal point together")),
            "V" if self.has_point => return Err(syntax("cannot use \"V\" and decimal point together")),
            "." | "D" => self.has_point = true,
            "S" if self.anchored_sign.is_some() => return Err(syntax("cannot use \"S\" twice")),
            "S" | "PR" if self.fixed_sign || self.brackets || self.anchored_sign.is_some() => {
                return Err(syntax(&format!("cannot use \"{key}\" with another sign")));
            }
            "MI" | "PL" | "SG" if self.anchored_sign.is_some() => {
                return Err(syntax(&format!("cannot use \"S\" and \"{key}\" together")));
            }
            "RN" if self.roman => return Err(syntax("cannot use \"RN\" twice")),
            "S" => self.anchored_sign = Some(self.parts.len()),
            "MI" | "PL" | "SG" => self.fixed_sign = true,
            "FM" => self.unpadded = true,
            "PR" => self.brackets = true,
            "EEEE" => self.scientific = true,
            "RN" => self.roman = true,
            "V" => self.shift = self.shift.or(Some(0)),
            _ => {}
        }
        Ok(match key {
            "9" | "0" => Some(Part::Digit),
            "." | "D" => Some(Part::Point),
            "," | "G" => Some(Part::Comma),
            "MI" | "PL" | "SG" => Some(Part::Sign { minus: key != "PL", plus: key != "MI" }),
            "TH" => Some(Part::Ordinal { upper }),
            "RN" => Some(Part::Roman { upper }),
            "L" => Some(Part::Currency),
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
    if picture.scientific {
        return Ok(if number.is_finite() {
            scientific(number, picture.fraction_digits)?
        } else {
            no_exponent(&picture)
        });
    }
    let factor = format!("1e{}", picture.shift.unwrap_or(0)).parse()?;
    let rounded = number.mul(&factor)?.round(picture.fraction_digits.min(Numeric::MAX_SCALE.into()) as i32)?;
    Ok(fill(&picture, rounded.is_negative(), &rounded.abs().to_string(), picture.fraction_digits))
}

/// Shows no more decimals than the float has `significant` digits for.
pub(super) fn float_to_char(x: f64, picture: &str, significant: u32) -> Result<String> {
    let picture = Picture::parse(picture)?;
    if picture.scientific {
        let plain = format!("{x:.*e}", picture.fraction_digits.min(MAX_FLOAT_PLACES));
        let parts = plain.split_once('e').and_then(|(mantissa, exponent)| Some((mantissa, exponent.parse().ok()?)));
        return Ok(
            parts.map_or_else(|| no_exponent(&picture), |(mantissa, exponent)| with_exponent(mantissa, exponent))
        );
    }
    let x = x * 10f64.powi(picture.shift.unwrap_or(0) as i32);
    let digits = |places| if x.is_infinite() { "Infinity".to_owned() } else { format!("{:.places$}", x.abs()) };
    let places = picture.fraction_digits.min((significant as usize).saturating_sub(digits(0).len()));
    Ok(fill(&picture, x.is_sign_negative() && !x.is_nan(), &digits(places), places))
}

fn scientific(number: &Numeric, places: usize) -> Result<String> {
    let exponent = number.weight().unwrap_or(0);
    let unit: Numeric = format!("1e{exponent}").parse()?;
    let mantissa = number.div_to_scale(&unit, places.min(Numeric::MAX_SCALE.into()) as u16)?;
    Ok(with_exponent(&mantissa.to_string(), exponent))
}

fn with_exponent(mantissa: &str, exponent: i32) -> String {
    format!("{}{mantissa}e{exponent:+03}", if mantissa.starts_with('-') { "" } else { " " })
}

/// What `EEEE` shows for NaN and the infinities.
fn no_exponent(picture: &Picture) -> String {
    format!(" {}.{}", "#".repeat(picture.whole_digits), "#".repeat(picture.fraction_digits + 4))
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
            Part::Digit | Part::Ordinal { .. } if picture.roman => {}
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
            Part::Roman { upper } => {
                let numeral = whole.parse().ok().filter(|_| !negative).and_then(roman::spell);
                let numeral = numeral.unwrap_or_else(|| "#".repeat(ROMAN_WIDTH));
                let numeral = format!("{numeral:>0$}", if picture.unpadded { 0 } else { ROMAN_WIDTH });
                result.push_str(&if upper { numeral } else { numeral.to_ascii_lowercase() });
            }
            Part::Currency => result.push(' '),
            Part::Literal(c) => result.push(c),
        }
        result.push_str(if Some(position) == last_digit { after } else { "" });
    }
    result
}

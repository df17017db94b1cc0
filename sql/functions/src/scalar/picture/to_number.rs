//! Reads a number by a picture. Each part of the picture takes one character, whether or not it makes sense of it.

use fulmar_types::{Error, Numeric, Result, SqlState, Type, Value, apply_modifier};

use super::number::{Part, Picture};
use super::roman;
use crate::scalar::transcendental;

pub(super) fn to_number(text: &str, picture: &str) -> Result<Value> {
    if picture.is_empty() {
        return Ok(Value::Null);
    }
    let picture = Picture::parse(picture)?;
    if picture.scientific {
        return Err(Error::unsupported("reading the pattern \"EEEE\""));
    }
    let mut reader = Reader { picture: &picture, rest: text, sign: None, digits: String::new(), places: None };
    for &part in &picture.parts {
        if !reader.rest.is_empty() {
            reader.part(part)?;
        }
    }
    let Reader { sign, digits, places, .. } = reader;
    let number: Numeric = format!("{}{}", sign.unwrap_or(' '), digits.trim_end_matches('.')).parse()?;
    let places = places.unwrap_or(0);
    let whole_digits = if picture.roman { 4 } else { picture.whole_digits };
    let fitted = Type::Numeric(Some(((whole_digits + places).min(u16::MAX.into()) as u16, places as i16)));
    match apply_modifier(Value::Numeric(number), fitted, true)? {
        Value::Numeric(number) if picture.shift > Some(0) => {
            let exponent = -(picture.shift.unwrap_or(0) as i64);
            number.mul(&transcendental::power(&10.into(), &exponent.into())?).map(Value::Numeric)
        }
        number => Ok(number),
    }
}

struct Reader<'a> {
    picture: &'a Picture,
    rest: &'a str,
    sign: Option<char>,
    digits: String,
    /// How many digits have followed the point, once it is read.
    places: Option<usize>,
}

impl Reader<'_> {
    fn eat(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        let next = self.rest.chars().next().filter(|&next| wanted(next))?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn skip_decoration(&mut self) {
        self.eat(|next| !next.is_ascii_digit() && !".,+-".contains(next));
    }

    fn has_digits(&self) -> bool {
        self.digits.bytes().any(|byte| byte != b'.')
    }

    fn part(&mut self, part: Part) -> Result<()> {
        match part {
            Part::Digit | Part::Point => {
                self.digit(part == Part::Digit);
                self.eat(|_| true);
            }
            Part::Comma if self.picture.unpadded => {}
            Part::Comma => drop(self.eat(|next| next == ',')),
            Part::Sign { minus, plus } => match self.eat(|next| (minus && next == '-') || (plus && next == '+')) {
                None => self.skip_decoration(),
                sign => self.sign = sign,
            },
            Part::Currency => self.skip_decoration(),
            Part::Ordinal { .. } if self.picture.has_point || self.picture.roman => {}
            Part::Ordinal { .. } => (0..2).for_each(|_| self.skip_decoration()),
            Part::Roman { .. } => {
                let text = self.rest.trim_start();
                let length = text.bytes().take_while(|byte| b"IVXLCDM".contains(&byte.to_ascii_uppercase())).count();
                let invalid = || Error::new(SqlState::InvalidTextRepresentation, "invalid Roman numeral");
                self.digits = roman::read(&text[..length]).ok_or_else(invalid)?.to_string();
                self.rest = &text[length..];
            }
            Part::Literal(_) => drop(self.eat(|_| true)),
        }
        Ok(())
    }

    /// Reads a digit or the point, with any sign around it, and stops at the last character that it used.
    fn digit(&mut self, may_lead: bool) {
        let picture = self.picture;
        self.eat(|next| next == ' ');
        if may_lead && self.sign.is_none() && !self.has_digits() {
            let sign = self.eat(|next| "+-".contains(next) || (picture.brackets && next == '<'));
            self.sign = sign.map(|sign| if sign == '+' { '+' } else { '-' });
        }
        let mut ahead = self.rest.chars();
        let Some(next) = ahead.next() else { return };
        let is_read = match (next, &mut self.places) {
            ('0'..='9', Some(places)) if *places == picture.fraction_digits => return,
            ('0'..='9', places) => {
                *places = places.map(|places| places + 1);
                true
            }
            ('.', places @ None) if picture.has_point => {
                *places = Some(0);
                true
            }
            _ => false,
        };
        self.digits.extend(is_read.then_some(next));
        if self.sign.is_some() || !self.has_digits() {
            return;
        }
        match (picture.anchored_sign, ahead.next()) {
            (Some(_), Some(sign @ ('+' | '-'))) if is_read => (self.sign, self.rest) = (Some(sign), &self.rest[1..]),
            (None, _) if picture.fixed_sign && "+-".contains(next) => self.sign = Some(next),
            _ => {}
        }
    }
}

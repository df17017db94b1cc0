//! Reads intervals: counts with units, the SQL standard's `1-2 3 4:05:06`, and ISO 8601's `P1Y2M3DT4H`.

use super::IntervalModifier;
use super::calendar::*;
use super::fields::{self, Decoded, Fault, Field, Kind, leading_number, require};
use super::interval::DAYS_PER_MONTH;
use super::unit::Unit;
use crate::{Error, Interval, IntervalStyle, Result, Type};

const MAX_BYTES: usize = 256;

/// The units that a clock, or a count of seconds with a fraction, uses up: all those up to `unit`.
fn units_through(unit: Unit) -> u16 {
    (2 << unit as u16) - 1
}

#[derive(Default)]
struct Total {
    years: i32,
    months: i32,
    days: i32,
    micros: i64,
}

fn accumulate<T: Copy + Into<i128> + TryFrom<i128>>(field: &mut T, count: i64, factor: i64) -> Decoded<()> {
    let narrow = |wide: i128| T::try_from(wide).map_err(|_| Fault::Overflow);
    *field = narrow((*field).into() + narrow(i128::from(count) * i128::from(factor))?.into())?;
    Ok(())
}

impl Total {
    /// A fraction of a year rounds to months. Other fractions spill into days and time.
    fn add(&mut self, unit: Unit, count: i64, fraction: f64) -> Decoded<()> {
        match unit {
            Unit::Microsecond => self.add_time(count, fraction, 1),
            Unit::Millisecond => self.add_time(count, fraction, 1000),
            Unit::Second => self.add_time(count, fraction, MICROS_PER_SECOND),
            Unit::Minute => self.add_time(count, fraction, MICROS_PER_MINUTE),
            Unit::Hour => self.add_time(count, fraction, MICROS_PER_HOUR),
            Unit::Day => self.add_days(count, 1, fraction),
            Unit::Week => self.add_days(count, 7, fraction * 7.0),
            Unit::Month => {
                accumulate(&mut self.months, count, 1)?;
                self.add_days(0, 1, fraction * f64::from(DAYS_PER_MONTH))
            }
            Unit::Year => self.add_years(count, fraction, 1),
            Unit::Decade => self.add_years(count, fraction, 10),
            Unit::Century => self.add_years(count, fraction, 100),
            Unit::Millennium => self.add_years(count, fraction, 1000),
        }
    }

    fn add_time(&mut self, count: i64, fraction: f64, unit_micros: i64) -> Decoded<()> {
        accumulate(&mut self.micros, count, unit_micros)?;
        // Half a microsecond is dropped.
        let extra = fraction * unit_micros as f64;
        accumulate(&mut self.micros, if extra.fract().abs() > 0.5 { extra.round() } else { extra } as i64, 1)
    }

    fn add_days(&mut self, count: i64, unit_days: i64, extra_days: f64) -> Decoded<()> {
        accumulate(&mut self.days, count, unit_days)?;
        accumulate(&mut self.days, extra_days as i64, 1)?;
        self.add_time(0, extra_days.fract(), MICROS_PER_DAY)
    }

    fn add_years(&mut self, count: i64, fraction: f64, unit_years: i64) -> Decoded<()> {
        accumulate(&mut self.years, count, unit_years)?;
        accumulate(&mut self.months, (fraction * unit_years as f64 * 12.0).round_ties_even() as i64, 1)
    }

    fn negated(self) -> Option<Self> {
        Some(Self {
            years: self.years.checked_neg()?,
            months: self.months.checked_neg()?,
            days: self.days.checked_neg()?,
            micros: self.micros.checked_neg()?,
        })
    }

    fn into_interval(self) -> Decoded<Interval> {
        let months = i32::try_from(i64::from(self.years) * 12 + i64::from(self.months));
        Ok(Interval::new(
            months.map_err(|_| Fault::Other(Error::out_of_range(Type::Interval(None))))?,
            self.days,
            self.micros,
        ))
    }
}

pub(crate) fn parse(text: &str, modifier: Option<IntervalModifier>, style: IntervalStyle) -> Result<Interval> {
    let range = modifier.and_then(IntervalModifier::fields).unwrap_or("second");
    let decoded = match text.strip_prefix('P') {
        Some(designators) => read_iso(designators).and_then(Total::into_interval),
        None => {
            fields::split(&text.to_ascii_lowercase(), MAX_BYTES).and_then(|fields| read_fields(&fields, range, style))
        }
    };
    decoded.map_err(|fault| fault.into_error(Type::Interval(None), text))
}

/// Reads from the right, so that each unit is known before its count. The last unit of the type's `range` is that
/// of a bare number.
fn read_fields(fields: &[Field<'_>], range: &str, style: IntervalStyle) -> Decoded<Interval> {
    let (fields, ago) = match fields {
        [only @ Field { text: "infinity", .. }] => {
            return Ok(if only.is_negative() { Interval::NEG_INFINITY } else { Interval::INFINITY });
        }
        [rest @ .., Field { text: "ago", sign: None, .. }] => (rest, true),
        _ => (fields, false),
    };
    // In the standard, a lone leading sign covers every field.
    let all_negative = style == IntervalStyle::SqlStandard
        && fields
            .split_first()
            .is_some_and(|(first, rest)| first.is_negative() && rest.iter().all(|field| field.sign.is_none()));

    let mut total = Total::default();
    let bare_unit = range.rsplit(' ').next().and_then(|last| Unit::named(last.as_bytes()));
    let (mut unit, mut awaits_count, mut used) = (bare_unit.filter(|_| !ago), false, 0);
    for field in fields.iter().rev() {
        let sign = if all_negative || field.is_negative() { -1 } else { 1 };
        let units = if field.kind == Kind::Word {
            require(!awaits_count && field.sign.is_none(), Fault::Syntax)?;
            unit = Some(Unit::named(field.text.as_bytes()).ok_or(Fault::Syntax)?);
            0
        } else if field.kind == Kind::Clock || (field.kind == Kind::Signed && field.text.contains(':')) {
            let lacks_hours = range == "minute to second" && field.text.matches([':', '.']).count() == 1;
            let micros =
                if lacks_hours { fields::clock(&format!("0:{}", field.text)) } else { fields::clock(field.text) };
            let micros =
                micros.and_then(|(hours, mut micros)| accumulate(&mut micros, hours, MICROS_PER_HOUR).map(|()| micros));
            let micros = micros.map_err(|fault| if field.kind == Kind::Clock { fault } else { Fault::Syntax })?;
            accumulate(&mut total.micros, micros, sign)?;
            unit = Some(Unit::Day);
            units_through(Unit::Hour)
        } else {
            let (count, rest) = leading_number::<i128>(field.text)?;
            let mut count = i64::try_from(count * i128::from(sign)).map_err(|_| Fault::Overflow)?;
            let mut fraction = 0.0;
            if let Some(months) = rest.strip_prefix('-') {
                let (months, rest) = leading_number::<i64>(months)?;
                require(months < 12, Fault::Overflow)?;
                require(rest.is_empty(), Fault::Syntax)?;
                let years = std::mem::replace(&mut count, months * sign);
                accumulate(&mut count, years, 12)?;
                unit = Some(Unit::Month);
            } else {
                fraction = fields::fraction(rest)? * sign as f64;
            }
            let counted = unit.ok_or(Fault::Syntax)?;
            total.add(counted, count, fraction)?;
            if counted == Unit::Hour {
                unit = Some(Unit::Day);
            }
            if counted == Unit::Second && fraction != 0.0 { units_through(counted) } else { 1 << counted as u16 }
        };
        require(used & units == 0, Fault::Syntax)?;
        (used, awaits_count) = (used | units, field.kind == Kind::Word);
    }
    require(used != 0 && !awaits_count, Fault::Syntax)?;
    if ago { total.negated().ok_or(Fault::Overflow)? } else { total }.into_interval()
}

/// What follows the `P`.
fn read_iso(text: &str) -> Decoded<Total> {
    require(!text.is_empty(), Fault::Syntax)?;
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let mut total = Total::default();
    let date_units = [('Y', Unit::Year), ('M', Unit::Month), ('D', Unit::Day), ('W', Unit::Week)];
    read_iso_half(date, &date_units, '-', 8, &mut total)?;
    read_iso_half(time, &[('H', Unit::Hour), ('M', Unit::Minute), ('S', Unit::Second)], ':', 6, &mut total)?;
    Ok(total)
}

/// Reads counts with designators, or the first three `units` in order: split by `separator`, or packed into
/// `packed_digits` digits.
fn read_iso_half(
    mut text: &str,
    units: &[(char, Unit)],
    separator: char,
    packed_digits: usize,
    total: &mut Total,
) -> Decoded<()> {
    if text.is_empty() {
        return Ok(());
    }
    let (count, fraction, rest) = iso_number(text)?;
    if rest.is_empty() && text.trim_start_matches('-').bytes().take_while(u8::is_ascii_digit).count() == packed_digits {
        total.add(units[0].1, count / 10_000, 0.0)?;
        total.add(units[1].1, count / 100 % 100, 0.0)?;
        return total.add(units[2].1, count % 100, fraction);
    }
    let mut by_position = (rest.is_empty() || rest.starts_with(separator)).then(|| units[..3].iter());
    loop {
        let (count, fraction, rest) = iso_number(text)?;
        let mut after = rest.chars();
        let mark = after.next();
        let unit = match &mut by_position {
            Some(units) => units.next().filter(|_| mark.is_none_or(|mark| mark == separator)),
            None => units.iter().find(|(designator, _)| Some(*designator) == mark),
        };
        total.add(unit.ok_or(Fault::Syntax)?.1, count, fraction)?;
        text = after.as_str();
        if text.is_empty() && mark != Some(separator) {
            return Ok(());
        }
    }
}

/// The whole part and fraction of the float that `text` starts with, and the rest.
fn iso_number(text: &str) -> Decoded<(i64, f64, &str)> {
    let bytes = text.as_bytes();
    let belongs = |&at: &usize| match bytes[at] {
        b'0'..=b'9' | b'.' | b'e' | b'E' => true,
        b'-' if at == 0 => true,
        b'+' | b'-' => at > 0 && bytes[at - 1].eq_ignore_ascii_case(&b'e'),
        _ => false,
    };
    let (number, rest) = text.split_at((0..bytes.len()).take_while(belongs).count());
    let value: f64 = number.parse().map_err(|_| Fault::Syntax)?;
    require(value.abs() <= 1e15, Fault::Overflow)?;
    Ok((value as i64, value.fract(), rest))
}

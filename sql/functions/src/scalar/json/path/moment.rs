//! Dates and times as items of a path.

use std::cmp::Ordering;
use std::sync::LazyLock;

use fulmar_types::datetime::{TimeTz, check_date, make_timestamp};
use fulmar_types::json::path::Method;
use fulmar_types::{Error, Result, SqlState, Style, TimeZone, Type, Value, parse_text};

use super::item::{Fault, Item, Outcome, fault};
use super::walk::Run;
use crate::cast_value;
use crate::scalar::json::encode::iso_text;
use crate::scalar::picture::{Extent, read_exactly};

const DATE: Type = Type::Date;
const TIME: Type = Type::Time(None);
const TIME_TZ: Type = Type::TimeTz(None);
const TIMESTAMP: Type = Type::Timestamp(None);
const TIMESTAMP_TZ: Type = Type::Timestamptz(None);

/// A date, a time, or both, and then perhaps a zone.
static ISO: LazyLock<regex::Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)^ *(\d+-\d+-\d+)?([ T])?(\d+:\d+:\d+(?:\.\d+)?)? *(?:([+-]\d+)(?::(\d+))?|([A-Za-z]+))? *$";
    regex::Regex::new(pattern).expect("the pattern is valid")
});

/// Of one of the five types above, held as the integer that its column would hold.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    count: i64,
    ty: Type,
    /// The offset at which a `timestamptz` prints, in seconds east.
    offset: i32,
}

fn has_zone(ty: Type) -> bool {
    ty == TIME_TZ || ty == TIMESTAMP_TZ
}

fn has_date(ty: Type) -> bool {
    ty != TIME && ty != TIME_TZ
}

fn unrecognized(method: &str, text: &str) -> Fault {
    fault(SqlState::InvalidArgumentForSqlJsonDatetimeFunction, format!("{method} format is not recognized: \"{text}\""))
}

impl Moment {
    pub(super) fn of_value(value: &Value, ty: Type, style: &Style) -> Option<Self> {
        let ty = [DATE, TIME, TIME_TZ, TIMESTAMP, TIMESTAMP_TZ].into_iter().find(|known| *known == ty.base())?;
        let count = value.physical_int()?;
        Some(Self { count, ty, offset: if ty == TIMESTAMP_TZ { style.zone.offset_at(count) } else { 0 } })
    }

    pub fn value(self) -> (Value, Type) {
        let value = match self.ty {
            DATE => Value::Date(self.count as i32),
            TIME => Value::Time(self.count),
            TIME_TZ => Value::Int(self.count),
            _ => Value::Timestamp(self.count),
        };
        (value, self.ty)
    }

    pub(super) fn type_name(self) -> String {
        self.ty.to_string()
    }

    pub(super) fn to_text(self) -> String {
        iso_text(&self.value().0, self.ty, &Style { zone: TimeZone::fixed(self.offset), ..Style::default() })
    }

    fn from_iso(text: &str) -> Option<Self> {
        let parts = ISO.captures(text)?;
        let [date, between, time, hours, minutes, name] =
            [1, 2, 3, 4, 5, 6].map(|group| parts.get(group).map(|found| found.as_str()));
        let ty = match (date, between, time, hours.or(name)) {
            (Some(_), None | Some(" "), None, None) => DATE,
            (None, None, Some(_), zone) => zone.map_or(TIME, |_| TIME_TZ),
            (Some(_), Some(_), Some(_), zone) => zone.map_or(TIMESTAMP, |_| TIMESTAMP_TZ),
            _ => return None,
        };
        let style = Style { date_order: fulmar_types::DateOrder::Ymd, ..Style::default() };
        let count = parse_text(text, ty, &style).ok()?.physical_int()?;
        let offset = match (hours, name) {
            (Some(hours), _) => {
                let minutes = minutes.map_or(Ok(0), str::parse::<i8>).ok()?;
                let size = 3600 * i32::from(hours[1..].parse::<i8>().ok()?) + 60 * i32::from(minutes);
                if hours.starts_with('-') { -size } else { size }
            }
            (_, Some(name)) => TimeZone::lookup(name).ok()?.offset_at(count),
            _ => 0,
        };
        Some(Self { count, ty, offset })
    }

    fn from_template(text: &str, template: &str) -> Result<Self> {
        let (read, Extent { has_date, has_time }) = read_exactly(text, template)?;
        let local = make_timestamp(read.days, read.micros)?;
        let offset = read.zone.as_ref().map(|zone| zone.offset_of_local(local));
        let (ty, count) = match (has_date, has_time, &read.zone) {
            (true, true, Some(zone)) => (TIMESTAMP_TZ, zone.to_utc(local)?),
            (true, true, None) => (TIMESTAMP, local),
            (true, false, None) => (DATE, check_date(read.days)?.into()),
            (false, true, Some(_)) => (TIME_TZ, TimeTz::new(read.micros, offset.unwrap_or(0))?.pack()),
            (false, true, None) => (TIME, read.micros),
            (_, false, _) => return Err(Error::new(SqlState::InvalidDatetimeFormat, "datetime format has no time")),
        };
        Ok(Self { count, ty, offset: offset.unwrap_or(0) })
    }
}

fn text_for<'t>(item: &'t Item<'_>, method: &str) -> Outcome<&'t str> {
    item.as_str().ok_or_else(|| {
        let message = format!("jsonpath item method .{method}() can only be applied to a string");
        fault(SqlState::InvalidArgumentForSqlJsonDatetimeFunction, message)
    })
}

impl<'a> Run<'a> {
    pub(super) fn datetime(&self, item: &Item<'a>, template: Option<&str>) -> Outcome<Item<'a>> {
        let text = text_for(item, "datetime")?;
        let moment = match template {
            Some(template) => Moment::from_template(text, template).map_err(Fault::Data),
            None => Moment::from_iso(text).ok_or_else(|| unrecognized("datetime", text)),
        };
        moment.map(Item::Moment)
    }

    pub(super) fn moment_method(&self, method: Method, precision: Option<i64>, item: &Item<'a>) -> Outcome<Item<'a>> {
        let digits = precision.map(|digits| digits.min(6) as u8);
        let to = match method {
            Method::Date => DATE,
            Method::Time => Type::Time(digits),
            Method::TimeTz => Type::TimeTz(digits),
            Method::Timestamp => Type::Timestamp(digits),
            _ => Type::Timestamptz(digits),
        };
        let text = text_for(item, method.name())?;
        let converts = |moment: &Moment| match (moment.ty, to.base()) {
            (TIMESTAMP, TIME_TZ) | (DATE, TIME | TIME_TZ) => false,
            (from, to) => has_date(from) || !has_date(to),
        };
        let moment = Moment::from_iso(text).filter(converts).ok_or_else(|| unrecognized(method.name(), text))?;
        Ok(Item::Moment(self.convert(moment, to)?))
    }

    fn convert(&self, moment: Moment, to: Type) -> Result<Moment> {
        let ((value, from), style) = (moment.value(), &self.context.style);
        if has_zone(from) != has_zone(to.base()) && !self.uses_zone {
            let message = format!("cannot convert value from {} to {} without time zone usage", from.name(), to.name());
            return Err(
                Error::new(SqlState::FeatureNotSupported, message).hint("Use a function whose name ends in _tz.")
            );
        }
        let converted = Moment::of_value(&cast_value(value, from, to, true, style)?, to, style);
        let converted = converted.ok_or_else(|| Error::out_of_range(to))?;
        Ok(if from == TIMESTAMP_TZ { Moment { offset: moment.offset, ..converted } } else { converted })
    }

    /// `None` if only one has a date.
    pub(super) fn compare_moments(&self, left: &Moment, right: &Moment) -> Result<Option<Ordering>> {
        let common = match (has_date(left.ty), has_date(right.ty), has_zone(left.ty) || has_zone(right.ty)) {
            _ if left.ty == right.ty => return Ok(Some(left.count.cmp(&right.count))),
            (true, true, true) => TIMESTAMP_TZ,
            (true, true, false) => TIMESTAMP,
            (false, false, _) => TIME_TZ,
            _ => return Ok(None),
        };
        Ok(Some(self.convert(*left, common)?.count.cmp(&self.convert(*right, common)?.count)))
    }
}

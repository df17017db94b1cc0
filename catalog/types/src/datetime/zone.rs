//! Time zones, from the database built into the binary so that every server agrees.

use std::fmt;
use std::sync::Arc;

use jiff::tz::{self, AmbiguousOffset};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::abbreviations::{self, Meaning};
use super::calendar::*;
use super::format::write_offset;
use crate::{Error, Result, SqlState};

/// A week, as in PostgreSQL.
const MAX_OFFSET_SECONDS: i32 = 168 * 3600;
/// When daylight time applies if a POSIX zone does not say: the rules of the United States.
const DEFAULT_DAYLIGHT_RULES: &str = "M3.2.0,M11.1.0";

/// UTC by default, which needs no allocation.
#[derive(Clone, Default)]
pub struct TimeZone(Option<Arc<Named>>);

struct Named {
    name: String,
    rules: Rules,
}

enum Rules {
    Fixed { seconds_east: i32, abbreviation: String },
    Changing(tz::TimeZone),
}

/// By name, and with its offset if that never changes, since not every such name can be read back.
impl Serialize for TimeZone {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fixed = match self.rules() {
            Some(Rules::Fixed { seconds_east, abbreviation }) => Some((seconds_east, abbreviation)),
            _ => None,
        };
        (self.name(), fixed).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for TimeZone {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match <(String, _)>::deserialize(deserializer)? {
            (name, Some((seconds_east, abbreviation))) => {
                Ok(Self::new(name, Rules::Fixed { seconds_east, abbreviation }))
            }
            (name, None) => Self::from_name_or_rule(&name).ok_or_else(|| de::Error::custom(unknown(&name))),
        }
    }
}

impl TimeZone {
    pub const UTC: Self = Self(None);

    pub const fn utc() -> Self {
        Self::UTC
    }

    fn new(name: String, rules: Rules) -> Self {
        Self(Some(Arc::new(Named { name, rules })))
    }

    pub fn fixed(seconds_east: i32) -> Self {
        let mut offset = Vec::new();
        write_offset(seconds_east, &mut offset);
        let abbreviation = String::from_utf8_lossy(&offset).into_owned();
        let sign = if seconds_east < 0 { '+' } else { '-' };
        Self::new(format!("<{abbreviation}>{sign}{}", &abbreviation[1..]), Rules::Fixed { seconds_east, abbreviation })
    }

    /// A value of the `TimeZone` setting: a number of hours east, a name in any case, or a POSIX rule such as `EST5EDT`.
    pub fn named(name: &str) -> Option<Self> {
        match name.parse::<f64>() {
            Ok(hours) => {
                ((hours * 3600.0).abs() < MAX_OFFSET_SECONDS.into()).then(|| Self::fixed((hours * 3600.0) as i32))
            }
            Err(_) => Self::from_name_or_rule(name),
        }
    }

    /// The operand of `AT TIME ZONE`: an abbreviation, a name, or a POSIX rule, in which `+3` is west of Greenwich.
    pub fn lookup(name: &str) -> Result<Self> {
        Self::from_abbreviation(&name.to_ascii_lowercase())
            .or_else(|| Self::from_name_or_rule(name))
            .ok_or_else(|| unknown(name))
    }

    /// Those that have a name in the database.
    pub fn all() -> impl Iterator<Item = Self> {
        tz::db().available().filter_map(|name| Self::from_name_or_rule(name.as_str()))
    }

    /// In order, each with the zone that it stands for and whether it always means daylight time.
    pub fn abbreviations() -> impl Iterator<Item = (String, Self, bool)> {
        abbreviations::all().into_iter().filter_map(|name| {
            Some((name.to_ascii_uppercase(), Self::from_abbreviation(name)?, abbreviations::is_daylight(name)))
        })
    }

    pub fn is_daylight_at(&self, utc: i64) -> bool {
        matches!(self.rules(), Some(Rules::Changing(zone)) if zone.to_offset_info(equivalent_instant(utc)).dst().is_dst())
    }

    pub(super) fn from_abbreviation(lower_case: &str) -> Option<Self> {
        match abbreviations::meaning(lower_case)? {
            Meaning::SecondsEast(0) => Some(Self::UTC),
            Meaning::SecondsEast(seconds_east) => {
                let abbreviation = lower_case.to_ascii_uppercase();
                Some(Self::new(abbreviation.clone(), Rules::Fixed { seconds_east, abbreviation }))
            }
            Meaning::Zone(name) => Self::from_name_or_rule(name),
        }
    }

    pub(super) fn from_name_or_rule(name: &str) -> Option<Self> {
        if name.eq_ignore_ascii_case("UTC") {
            return Some(Self::UTC);
        }
        if let Ok(zone) = tz::db().get(name)
            && !zone.is_unknown()
        {
            let name = zone.iana_name().unwrap_or(name).into();
            let first = zone.to_offset_info(jiff::Timestamp::MIN);
            let fixed = zone.following(jiff::Timestamp::MIN).next().is_none().then(|| Rules::Fixed {
                seconds_east: first.offset().seconds(),
                abbreviation: first.abbreviation().into(),
            });
            return Some(Self::new(name, fixed.unwrap_or_else(|| Rules::Changing(zone.clone()))));
        }
        let rule = name.to_ascii_uppercase();
        let rules = fixed_rule(&rule).or_else(|| {
            let zone = tz::TimeZone::posix(&rule)
                .or_else(|_| tz::TimeZone::posix(&format!("{rule},{DEFAULT_DAYLIGHT_RULES}")));
            zone.ok().map(Rules::Changing)
        })?;
        Some(Self::new(rule, rules))
    }

    /// As `SHOW TimeZone` gives it.
    pub fn name(&self) -> &str {
        self.0.as_ref().map_or("UTC", |named| &named.name)
    }

    #[inline]
    fn rules(&self) -> Option<&Rules> {
        self.0.as_ref().map(|named| &named.rules)
    }

    /// Seconds east of Greenwich, if that has never changed.
    #[inline]
    pub fn fixed_offset(&self) -> Option<i32> {
        match self.rules() {
            None => Some(0),
            Some(Rules::Fixed { seconds_east, .. }) => Some(*seconds_east),
            Some(Rules::Changing(_)) => None,
        }
    }

    /// Seconds east of Greenwich at an instant.
    #[inline]
    pub fn offset_at(&self, utc: i64) -> i32 {
        match self.rules() {
            Some(Rules::Changing(zone)) => zone.to_offset(equivalent_instant(utc)).seconds(),
            _ => self.fixed_offset().unwrap_or(0),
        }
    }

    pub fn abbreviation_at(&self, utc: i64) -> String {
        match self.rules() {
            None => "UTC".into(),
            Some(Rules::Fixed { abbreviation, .. }) => abbreviation.clone(),
            Some(Rules::Changing(zone)) => zone.to_offset_info(equivalent_instant(utc)).abbreviation().into(),
        }
    }

    /// Seconds east of Greenwich when the zone's clocks show `local`. A time that the clocks skip takes the offset from
    /// before the change, and a time that they show twice takes the offset from after it.
    #[inline]
    pub fn offset_of_local(&self, local: i64) -> i32 {
        let Some(Rules::Changing(zone)) = self.rules() else { return self.fixed_offset().unwrap_or(0) };
        match zone.to_ambiguous_timestamp(tz::Offset::UTC.to_datetime(equivalent_instant(local))).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Gap { before: offset, .. }
            | AmbiguousOffset::Fold { after: offset, .. } => offset.seconds(),
        }
    }

    /// The offset that this zone means by `abbreviation`, if it uses that within half a year of `local`.
    pub(super) fn own_abbreviation(&self, abbreviation: &str, local: i64) -> Option<i32> {
        const SEASON: i64 = 182 * MICROS_PER_DAY;
        let matches = |own: &str| own.eq_ignore_ascii_case(abbreviation);
        match self.rules()? {
            Rules::Fixed { seconds_east, abbreviation } => matches(abbreviation).then_some(*seconds_east),
            Rules::Changing(zone) => [0, -SEASON, SEASON].into_iter().find_map(|shift| {
                let utc = local.saturating_add(shift - i64::from(self.offset_of_local(local)) * MICROS_PER_SECOND);
                let info = zone.to_offset_info(equivalent_instant(utc));
                matches(info.abbreviation()).then(|| info.offset().seconds())
            }),
        }
    }

    /// What the zone's clocks show at an instant. Infinities stay infinite.
    #[inline]
    pub fn to_local(&self, utc: i64) -> Result<i64> {
        shift(utc, self.offset_at(utc))
    }

    /// The instant at which the zone's clocks show `local`. Infinities stay infinite.
    #[inline]
    pub fn to_utc(&self, local: i64) -> Result<i64> {
        shift(local, -self.offset_of_local(local))
    }
}

#[inline]
fn shift(timestamp: i64, seconds: i32) -> Result<i64> {
    if !timestamp_is_finite(timestamp) {
        return Ok(timestamp);
    }
    check_timestamp(timestamp.saturating_add(i64::from(seconds) * MICROS_PER_SECOND))
}

pub(super) fn unknown(name: &str) -> Error {
    Error::new(SqlState::InvalidParameterValue, format!("time zone \"{name}\" not recognized"))
}

/// An instant within jiff's years that every zone treats as it does `micros`. Future rules repeat with the calendar.
fn equivalent_instant(micros: i64) -> jiff::Timestamp {
    const ERA: i64 = DAYS_PER_ERA * MICROS_PER_DAY;
    let near = if micros > ERA { ERA + micros % ERA } else { micros.max(-4 * ERA) };
    jiff::Timestamp::from_second((near - UNIX_EPOCH_MICROS).div_euclid(MICROS_PER_SECOND)).unwrap_or_default()
}

/// A POSIX rule with no daylight time: an abbreviation, which may be empty, and `[+-]hh[:mm[:ss]]` west of Greenwich.
fn fixed_rule(rule: &str) -> Option<Rules> {
    let (abbreviation, offset) = match rule.strip_prefix('<') {
        Some(quoted) => quoted.split_once('>')?,
        None => rule.split_at(rule.find(|c: char| c.is_ascii_digit() || "+-,".contains(c))?),
    };
    let sign = if offset.starts_with('-') { 1 } else { -1 };
    let mut parts = offset.strip_prefix(['+', '-']).unwrap_or(offset).split(':');
    let mut seconds = 0;
    for ((unit, limit), part) in [(3600, 168), (60, 60), (1, 60)].into_iter().zip(&mut parts) {
        seconds += unit * part.parse::<i32>().ok().filter(|value| !part.starts_with(['+', '-']) && *value < limit)?;
    }
    parts.next().is_none().then(|| Rules::Fixed { seconds_east: sign * seconds, abbreviation: abbreviation.into() })
}

impl PartialEq for TimeZone {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for TimeZone {}

impl fmt::Debug for TimeZone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

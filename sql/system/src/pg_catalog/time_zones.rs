//! Time zones and their abbreviations, as they stand when the statement runs.

use fulmar_types::{Interval, TimeZone};

use crate::Source;

fn offset(zone: &TimeZone, now: i64) -> Interval {
    Interval::new(0, 0, i64::from(zone.offset_at(now)) * 1_000_000)
}

rows!(pg_timezone_names, Live, |Source { live, .. }| for zone in TimeZone::all() => {
    name = zone.name(),
    abbrev = zone.abbreviation_at(live.now),
    utc_offset = offset(&zone, live.now),
    is_dst = zone.is_daylight_at(live.now),
});

rows!(pg_timezone_abbrevs, Live, |Source { live, .. }| for (abbreviation, zone, is_daylight) in
    TimeZone::abbreviations() => {
    abbrev = abbreviation,
    utc_offset = offset(&zone, live.now),
    is_dst = is_daylight || zone.is_daylight_at(live.now),
});

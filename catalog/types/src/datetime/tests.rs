use super::*;
use crate::testing::check_cases;
use crate::{Style, Type, Value, parse_text, to_text};

#[test]
fn arithmetic_is_postgresqls() {
    check_cases(include_str!("../../cases/datetime.txt"), |arguments, style| {
        let (local, zoned) = (Type::Timestamp(None), Type::Timestamptz(None));
        let stamp = |index: usize, ty| parse::timestamp(arguments[index], ty, style);
        let interval = |index: usize| interval_parse::parse(arguments[index], None, style.interval_style);
        let factor = || arguments[2].parse().unwrap();
        let span = |interval| to_text(&Value::Interval(interval), Type::Interval(None), style);
        let instant = |micros, ty| to_text(&Value::Timestamp(micros), ty, style);
        Ok(match arguments[0] {
            "timestamp +" => instant(add_interval(stamp(1, local)?, interval(2)?)?, local),
            "timestamptz +" => instant(add_interval_in_zone(stamp(1, zoned)?, interval(2)?, &style.zone)?, zoned),
            "timestamp -" => span(timestamp_difference(stamp(1, local)?, stamp(2, local)?)?),
            "age" => span(age(stamp(1, local)?, stamp(2, local)?)?),
            "to_local" => instant(TimeZone::lookup(arguments[2])?.to_local(stamp(1, zoned)?)?, local),
            "to_utc" => instant(TimeZone::lookup(arguments[2])?.to_utc(stamp(1, local)?)?, zoned),
            "+" => span(interval(1)?.add(interval(2)?)?),
            "-" => span(interval(1)?.sub(interval(2)?)?),
            "*" => span(interval(1)?.mul(factor())?),
            "/" => span(interval(1)?.div(factor())?),
            "justify_hours" => span(interval(1)?.justify_hours()?),
            "justify_days" => span(interval(1)?.justify_days()?),
            "justify_interval" => span(interval(1)?.justify()?),
            "calendar" => {
                let days = parse::date(arguments[1], style)?;
                format!("{} {} {:?}", day_of_week(days), day_of_year(days), iso_week(days))
            }
            other => panic!("unknown operation {other}"),
        })
    });
}

#[test]
fn each_day_follows_the_last() {
    for start in [-JULIAN_DAY_OF_EPOCH, -735_000, -40_000, 2_145_000_000] {
        let mut expected = civil_from_days(start);
        for days in start..start + 80_000 {
            let (year, month, day) = expected;
            assert_eq!((civil_from_days(days), days_from_civil(year, month, day)), (expected, days.into()));
            expected = match (month, day == days_in_month(year, month)) {
                (_, false) => (year, month, day + 1),
                (12, true) => (year + 1, 1, 1),
                (_, true) => (year, month + 1, 1),
            };
        }
    }
}

#[test]
fn relative_words_use_the_sessions_clock_and_zone() {
    let ty = Type::Timestamptz(None);
    let now = parse::timestamp("2020-03-01 02:30:00Z", ty, &Style::default()).unwrap();
    let style = Style { zone: TimeZone::named("america/new_york").unwrap(), now, ..Style::default() };
    let read = |text| to_text(&parse_text(text, ty, &style).unwrap(), ty, &style);
    assert_eq!(read("now"), "2020-02-29 21:30:00-05");
    assert_eq!(read("today"), "2020-02-29 00:00:00-05");
    assert_eq!(read("tomorrow 9:00 pm"), "2020-03-01 21:00:00-05");
    assert_eq!(style.zone.name(), "America/New_York");
    assert_eq!(TimeZone::named("-7").unwrap().name(), "<-07>+07");
}

//! Makes UUIDs, and reads their versions and times.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use fulmar_types::datetime::{UNIX_EPOCH_MICROS, add_interval_in_zone, from_system_time};
use fulmar_types::{Interval, Result, Value};
use uuid::{Builder, Uuid, Variant};

use crate::errors::field_overflow;
use crate::registry::Registry;

/// Version 7 has 48 bits of milliseconds, and then 12 that may hold a fraction of one.
const TICKS_PER_MILLISECOND: u64 = 1 << 12;
/// Version 1 counts from 1582-10-15, which is this long before 1970.
const GREGORIAN_MICROS: i64 = 12_219_292_800_000_000;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "gen_random_uuid uuidv4() -> uuid", _call, || {
        Value::Uuid(Builder::from_random_bytes(rand::random()).into_uuid().into_bytes())
    })
    .volatile()
    .total();
    scalar!(r, "uuidv7() -> uuid; uuidv7(shift interval) -> uuid", c, |shift: Option<Interval>| {
        let now = from_system_time(SystemTime::now());
        let shifted = add_interval_in_zone(now, shift.unwrap_or_default(), c.zone())?;
        version_7(now, shifted)
    })
    .volatile();
    scalar!(r, "uuid_extract_version(uuid) -> int2", |id: &Value| standard(id).map(|id| id.get_version_num())).total();
    scalar!(r, "uuid_extract_timestamp(uuid) -> timestamptz", |id: &Value| {
        standard(id).and_then(unix_micros).map(|micros| Value::Timestamp(micros + UNIX_EPOCH_MICROS))
    })
    .total();
}

/// Those that a process makes with one shift always ascend.
fn version_7(now: i64, shifted: i64) -> Result<Value> {
    static LAST_TICK: AtomicU64 = AtomicU64::new(0);
    let ticks = |at: i64| (i128::from(at) - i128::from(UNIX_EPOCH_MICROS)) * i128::from(TICKS_PER_MILLISECOND) / 1000;
    LAST_TICK.fetch_max(ticks(now) as u64, Ordering::Relaxed);
    let tick = i128::from(LAST_TICK.fetch_add(1, Ordering::Relaxed)) + ticks(shifted) - ticks(now);
    if !(0..1 << 60).contains(&tick) {
        return Err(field_overflow("timestamp out of range for UUID version 7"));
    }
    let (millis, fraction) = (tick as u64 / TICKS_PER_MILLISECOND, tick as u64 % TICKS_PER_MILLISECOND);
    let mut rest: [u8; 10] = rand::random();
    rest[..2].copy_from_slice(&(fraction as u16).to_be_bytes());
    Ok(Value::Uuid(Builder::from_unix_timestamp_millis(millis, &rest).into_uuid().into_bytes()))
}

/// Only the standard's variant has a version.
fn standard(value: &Value) -> Option<Uuid> {
    let Value::Uuid(bytes) = value else { return None };
    Some(Uuid::from_bytes(*bytes)).filter(|id| id.get_variant() == Variant::RFC4122)
}

fn unix_micros(id: Uuid) -> Option<i64> {
    let (first, second, third, _) = id.as_fields();
    let (first, second, third) = (i64::from(first), i64::from(second), i64::from(third & 0xfff));
    match id.get_version_num() {
        1 => Some((third << 48 | second << 32 | first) / 10 - GREGORIAN_MICROS),
        7 => Some((first << 16 | second) * 1000),
        _ => None,
    }
}

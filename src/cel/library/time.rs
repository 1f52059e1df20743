//! Timestamps and durations. Dates are in UTC, and nothing reads the clock.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::{Call, Function, global, method};
use crate::cel::value::{Fault, Value};

pub const FUNCTIONS: &[Function] = &[
    global("timestamp", 1..=1, timestamp).slow(5),
    global("duration", 1..=1, duration).slow(5),
    method("getFullYear", 0..=0, |call| part(&call, |date| date.year())),
    method("getMonth", 0..=0, |call| part(&call, |date| (date.month() - 1).into())),
    method("getDate", 0..=0, |call| part(&call, |date| date.day().into())),
    method("getDayOfMonth", 0..=0, |call| part(&call, |date| (date.day() - 1).into())),
    method("getDayOfYear", 0..=0, |call| part(&call, |date| date.day_of_year() - 1)),
    method("getDayOfWeek", 0..=0, |call| part(&call, |date| date.weekday().to_sunday_zero_offset().into())),
    method("getHours", 0..=0, |call| length_or_part(&call, 3_600_000, |date| date.hour().into())),
    method("getMinutes", 0..=0, |call| length_or_part(&call, 60_000, |date| date.minute().into())),
    method("getSeconds", 0..=0, |call| length_or_part(&call, 1_000, |date| date.second().into())),
    method("getMilliseconds", 0..=0, |call| length_or_part(&call, 1, |date| date.millisecond())),
];

fn timestamp(call: Call<'_>) -> Result<Value, Fault> {
    Ok(Value::Timestamp(match call.value(0) {
        Value::Timestamp(time) => *time,
        Value::Int(seconds) => Timestamp::from_second(*seconds).map_err(|_| Fault::Overflow)?,
        Value::String(text) => text.parse().map_err(|_| Fault::malformed(text, "an RFC 3339 time"))?,
        other => return Err(other.is_not("a string or an int")),
    }))
}

fn duration(call: Call<'_>) -> Result<Value, Fault> {
    Ok(Value::Duration(match call.value(0) {
        Value::Duration(span) => *span,
        Value::String(text) if text == "0" => SignedDuration::ZERO,
        Value::String(text) => text.parse().map_err(|_| Fault::malformed(text, "a duration"))?,
        other => return Err(other.is_not("a string")),
    }))
}

fn part(call: &Call<'_>, pick: fn(DateTime) -> i16) -> Result<Value, Fault> {
    match call.value(0) {
        Value::Timestamp(time) => Ok(Value::Int(pick(Offset::UTC.to_datetime(*time)).into())),
        other => Err(other.is_not("a timestamp")),
    }
}

/// A duration gives its whole length in the unit; a timestamp gives that field of its time of day.
fn length_or_part(call: &Call<'_>, unit_millis: i128, pick: fn(DateTime) -> i16) -> Result<Value, Fault> {
    match call.value(0) {
        Value::Duration(span) => {
            (span.as_millis() / unit_millis).try_into().map(Value::Int).map_err(|_| Fault::Overflow)
        }
        _ => part(call, pick),
    }
}

//! Timestamps and durations. Dates are in UTC, and nothing reads the clock.

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::{Call, Function, global, method};
use crate::cel::fault::Fault;
use crate::cel::value::Value;
use crate::timestamp;

/// Go's units of duration, in nanoseconds. The two `µs` are the micro sign and the Greek letter.
const UNITS: [(&str, i64); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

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
    match call.value(0) {
        Value::Timestamp(time) => Ok(Value::Timestamp(*time)),
        Value::Int(seconds) => Value::timestamp(SignedDuration::from_secs(*seconds)),
        Value::String(text) => {
            let time = timestamp::parse(text).filter(|_| is_strict_rfc_3339(text));
            time.map(Value::Timestamp).ok_or_else(|| Fault::malformed(text, "an RFC 3339 time"))
        }
        other => Err(other.is_not("a string or an int")),
    }
}

/// Go takes none of ISO 8601's other spellings, such as a space for the `T` or a time with no seconds.
fn is_strict_rfc_3339(text: &str) -> bool {
    let shape = text.replace(|c: char| c.is_ascii_digit(), "0");
    let Some(rest) = shape.strip_prefix("0000-00-00T00:00:00") else { return false };
    let offset = rest.strip_prefix(['.', ',']).map_or(rest, |fraction| fraction.trim_start_matches('0'));
    matches!(offset, "Z" | "+00:00" | "-00:00")
}

fn duration(call: Call<'_>) -> Result<Value, Fault> {
    match call.value(0) {
        Value::Duration(span) => Ok(Value::Duration(*span)),
        Value::String(text) => Value::duration(parse_nanos(text).ok_or_else(|| Fault::malformed(text, "a duration"))?),
        other => Err(other.is_not("a string")),
    }
}

/// Go's `ParseDuration`: an optional sign, then numbers that each have a unit, as in `-1.5h30m`.
fn parse_nanos(text: &str) -> Option<i128> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0_i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let (_, unit) = UNITS.into_iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
        // From the last digit to the first, so that a fraction of any length is exact to the nanosecond.
        let fraction = fraction
            .chars()
            .rev()
            .try_fold(0, |lesser, digit| Some((i64::from(digit.to_digit(10)?) * unit + lesser) / 10))?;
        total = total.checked_add(i128::from(whole) * i128::from(unit) + i128::from(fraction))?;
        if after.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
        rest = after;
    }
}

fn part(call: &Call<'_>, pick: fn(DateTime) -> i16) -> Result<Value, Fault> {
    match call.value(0) {
        Value::Timestamp(time) => Ok(Value::Int(pick(*time).into())),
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

//! Times as people type and read them.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use crate::model::Time;
use crate::timestamp;

pub fn now() -> Time {
    Time::from_micros(Timestamp::now().as_microsecond())
}

/// For a flag that looks forward: `10m` is ten minutes from now.
pub fn ahead(text: &str) -> Result<Time, String> {
    parse(text, now(), |span| span)
}

/// For a flag that looks back: `10m` is ten minutes ago.
pub fn behind(text: &str) -> Result<Time, String> {
    parse(text, now(), |span| if text.starts_with('+') { span } else { -span.abs() })
}

fn parse(text: &str, now: Time, direct: impl Fn(SignedDuration) -> SignedDuration) -> Result<Time, String> {
    let relative = || {
        let span = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        timestamp::from_unix(SignedDuration::from_micros(now.micros()).checked_add(direct(span))?)
    };
    // A span may also be written 10:30:00, which anyone who types it means as a time of day.
    let time = match text {
        "now" => return Ok(now),
        _ if text.contains(':') => timestamp::parse(text),
        _ => relative(),
    };
    let micros = time.and_then(|time| i64::try_from(timestamp::to_unix(time).as_micros()).ok());
    micros.map(Time::from_micros).ok_or_else(|| {
        "give a time with its offset, such as 2030-01-31T22:00:00Z, or a span such as 90s, 10m or 2d".into()
    })
}

/// A deadline saturates at the end of the year 9999, a day beyond what `Timestamp` holds.
pub fn of(message: prost_types::Timestamp) -> Timestamp {
    let limit = if message.seconds < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::new(message.seconds, message.nanos).unwrap_or(limit)
}

/// "in 4m10s", "now" or "2h5m ago".
pub fn relative(time: Timestamp, now: Timestamp) -> String {
    let millis = time.as_millisecond() - now.as_millisecond();
    match (millis.unsigned_abs() + 500) / 1000 {
        0 => "now".to_owned(),
        seconds if millis > 0 => format!("in {}", span(seconds)),
        seconds => format!("{} ago", span(seconds)),
    }
}

/// In its largest unit and the next.
fn span(seconds: u64) -> String {
    const UNITS: [(u64, char); 5] = [(365 * 86_400, 'y'), (86_400, 'd'), (3600, 'h'), (60, 'm'), (1, 's')];
    let mut left = seconds;
    let mut text = String::new();
    for (size, unit) in UNITS.into_iter().skip_while(|(size, _)| *size > seconds).take(2) {
        if left >= size {
            text += &format!("{}{unit}", left / size);
        }
        left %= size;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_second(seconds).unwrap()
    }

    #[test]
    fn times_are_absolute_or_relative_and_never_guessed() {
        for (text, seconds) in [
            ("now", Some(1000)),
            ("10m", Some(1600)),
            ("1h30m", Some(6400)),
            ("2d", Some(173_800)),
            ("-90s", Some(910)),
            ("10m ago", Some(400)),
            ("1970-01-01T01:00:07+01:00", Some(7)),
            ("1970-01-01T00:00:07", None),
            ("9999-12-31T23:59:59Z", Some(253_402_300_799)),
            ("10:30:00", None),
            ("1970-01-01", None),
            ("10", None),
            ("1mo", None),
            ("7000000d", None),
        ] {
            let at = |seconds| Time::default().plus_seconds(seconds);
            assert_eq!(parse(text, at(1000), |span| span).ok(), seconds.map(at), "{text}");
        }
    }

    #[test]
    fn a_flag_that_looks_back_counts_backwards_unless_told_otherwise() {
        let before = |text| behind(text).unwrap() < now();
        assert_eq!(["10m", "10m ago", "-10m", "+10m"].map(before), [true, true, true, false]);
    }

    #[test]
    fn spans_are_read_in_two_units() {
        for (seconds, text) in
            [(0, "now"), (3, "in 3s"), (250, "in 4m10s"), (3605, "in 1h"), (-7500, "2h5m ago"), (273_600, "in 3d4h")]
        {
            assert_eq!(relative(at(seconds), at(0)), text);
        }
        assert_eq!(relative(of(prost_types::Timestamp { seconds: i64::MAX, nanos: 0 }), at(0)), "in 8035y120d");
    }
}

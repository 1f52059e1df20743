//! RFC 3339 times over protobuf's whole range, the years 1 to 9999.
//!
//! A time is a date and a time of day in UTC. `jiff::Timestamp` ends a day short of that range, so it cannot hold
//! `9999-12-31T23:59:59Z`, which is the usual way to write "for ever".

use jiff::{
    SignedDuration,
    civil::{self, DateTime},
    fmt::temporal::Pieces,
};

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// `None` unless the text has a date, a time of day and an offset.
pub fn parse(text: &str) -> Option<DateTime> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = SignedDuration::from_secs(pieces.to_numeric_offset()?.seconds().into());
    from_unix(to_unix(DateTime::from_parts(pieces.date(), pieces.time()?)) - offset)
}

pub fn format(time: DateTime) -> String {
    format!("{time}Z")
}

/// `None` if it is out of range.
pub fn from_unix(since_epoch: SignedDuration) -> Option<DateTime> {
    EPOCH.checked_add(since_epoch).ok().filter(|time| time.year() >= 1)
}

pub fn to_unix(time: DateTime) -> SignedDuration {
    time.duration_since(EPOCH)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_needs_an_offset_and_a_year_from_1_to_9999() {
        for (text, utc) in [
            ("9999-12-31T23:59:59Z", Some("9999-12-31T23:59:59Z")),
            ("0001-01-01T00:00:00Z", Some("0001-01-01T00:00:00Z")),
            ("1969-12-31T23:30:00.25-01:00", Some("1970-01-01T00:30:00.25Z")),
            ("9999-12-31T23:59:59-00:01", None),
            ("0000-12-31T23:59:59Z", None),
            ("2026-01-02T15:04:05", None),
            ("2026-01-02", None),
        ] {
            assert_eq!(parse(text).map(format).as_deref(), utc, "{text}");
        }
    }
}

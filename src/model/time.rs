//! Positions on the clock and in the log.

use std::{fmt, time::Duration};

use jiff::SignedDuration;
use prost_types::Timestamp;

use super::Refusal;
use crate::timestamp;

const MICROS_PER_SECOND: i64 = 1_000_000;

/// The position of an event in the log, from 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Revision(pub u64);

impl Revision {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Microseconds since 1970, which is as fine as Postgres keeps time. Arithmetic saturates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    /// The start of the year 1, where protobuf's times begin.
    pub const FIRST: Self = Self(-62_135_596_800 * MICROS_PER_SECOND);
    /// Late on 30 December 9999. A deadline beyond it never comes, and a later time in an object needs store format 2.
    pub const LAST: Self = Self(253_402_207_200 * MICROS_PER_SECOND);
    /// The end of the year 9999, where protobuf's times end.
    pub const MAX: Self = Self(253_402_300_800 * MICROS_PER_SECOND - 1);

    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)))
    }

    pub fn plus_seconds(self, seconds: i64) -> Self {
        Self(self.0.saturating_add(seconds.saturating_mul(MICROS_PER_SECOND)))
    }

    /// Zero if `earlier` is not.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }

    pub fn parse(message: &Timestamp) -> Result<Self, Refusal> {
        let time = Self(i64::from(message.nanos / 1000)).plus_seconds(message.seconds);
        if (0..1_000_000_000).contains(&message.nanos) && (Self::FIRST..=Self::MAX).contains(&time) {
            Ok(time)
        } else {
            Err(Refusal::invalid(format!("must be a time from {} to {}", Self::FIRST, Self::MAX)))
        }
    }

    pub fn parse_optional(message: Option<&Timestamp>) -> Result<Option<Self>, Refusal> {
        message.map(Self::parse).transpose()
    }

    pub fn to_message(self) -> Timestamp {
        let micros = self.0.rem_euclid(MICROS_PER_SECOND) as i32;
        Timestamp { seconds: self.0.div_euclid(MICROS_PER_SECOND), nanos: micros * 1000 }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match timestamp::from_unix(SignedDuration::from_micros(self.0)) {
            Some(time) => f.write_str(&timestamp::format(time)),
            None => f.write_str("never"),
        }
    }
}

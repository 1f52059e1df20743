//! The database's clock, carried forward between readings by this machine's monotonic one.

use std::{
    sync::{Mutex, PoisonError},
    time::Instant,
};

use crate::model::Time;

/// What the database's clock showed at one instant.
pub struct Clock(Mutex<(Time, Instant)>);

impl Default for Clock {
    fn default() -> Clock {
        Clock(Mutex::new((Time::from_micros(0), Instant::now())))
    }
}

impl Clock {
    pub fn at(&self, instant: Instant) -> Time {
        let (time, then) = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        time.plus(instant.saturating_duration_since(then))
    }

    /// Takes in a reading made between two instants. The estimate moves only if the reading proves it wrong, so an
    /// answer that was slow to arrive does not set it back.
    pub fn correct(&self, reading: Time, asked: Instant, answered: Instant) {
        let latest = reading.plus(answered.saturating_duration_since(asked));
        if !(reading..=latest).contains(&self.at(answered)) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (reading, answered);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_estimate_moves_only_when_a_reading_proves_it_wrong() {
        let start = Instant::now();
        let instant = |millis| start + Duration::from_millis(millis);
        let time = |millis: i64| Time::from_micros(1_000_000_000 + millis * 1000);
        for (rule, reading, expected) in [
            ("a slow answer changes nothing", 110, 200),
            ("a clock that is ahead is followed", 500, 500),
            ("a clock that was set back is followed", 20, 20),
        ] {
            let clock = Clock::default();
            clock.correct(time(0), instant(0), instant(0));
            clock.correct(time(reading), instant(100), instant(200));
            assert_eq!(clock.at(instant(200)), time(expected), "{rule}");
        }
    }
}

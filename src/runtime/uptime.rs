//! The times when heartbeats could not be stored, and what they do to a grace period.
//!
//! Every commit extends the [`Uptime`] in the store's head, or begins a new one after a gap. The head holds only the latest,
//! so each replica remembers the gaps that it has seen, and tells two kinds apart:
//!
//! - In an **outage** this replica could not reach the store or could not write. Heartbeats were refused, and their
//!   senders need time to come back. The first outage after a target's last heartbeat gives it a fresh grace period. Later
//!   ones only lengthen that, or an outage that recurs would hide a dead target for ever.
//! - In a **stall** the store was in reach, but a long write held the lock. Heartbeats were renewed, or at worst waited for
//!   the lock. Only the latest stalls lengthen a grace period, since whatever waited through earlier ones has been stored.

use std::{collections::VecDeque, time::Duration};

use crate::{model::Time, store::Uptime};

/// While any target is watched, some replica commits about this often.
pub const RECORD_INTERVAL: Duration = Duration::from_millis(500);
/// If none does for this long, there is a gap.
const MAX_COMMIT_INTERVAL: Duration = Duration::from_secs(2);
/// How long a replica that has just arrived waits for another to show that it was there all along.
const ARRIVAL_WAIT: Duration = Duration::from_secs(1);
/// A replica that has not read the head for this long has lost the store, or was frozen.
const MAX_READ_INTERVAL: Duration = Duration::from_millis(1500);
/// A heartbeat can wait through two: one until the writer asks for the lock for it, and one until the writer gets it.
const STALLS_THAT_COUNT: usize = 2;
const MAX_GAPS: usize = 1024;

/// The uptime to record at `now`, for a replica that has had the store since `arrived`.
pub fn extend(stored: Uptime, arrived: Time, now: Time) -> Uptime {
    if now.since(stored.until.max(arrived)) > MAX_COMMIT_INTERVAL {
        Uptime { since: now, until: now }
    } else if arrived <= stored.until {
        Uptime { since: stored.since, until: now }
    } else if now.since(arrived) >= ARRIVAL_WAIT {
        Uptime { since: arrived, until: now }
    } else {
        stored
    }
}

/// False if another replica, or a write, has only just recorded the uptime.
pub fn is_due(stored: Uptime, now: Time) -> bool {
    now.since(stored.until) > RECORD_INTERVAL / 2
}

#[derive(Clone)]
pub struct UptimeLog {
    /// The newest that this replica has seen in the store.
    latest: Uptime,
    /// Nothing is known of the time before this.
    known_since: Time,
    /// Oldest first.
    gaps: VecDeque<Gap>,
    /// The period in which this replica has had the store without a break.
    in_reach: Uptime,
}

#[derive(Clone, Copy)]
struct Gap {
    kind: GapKind,
    began: Time,
    ended: Time,
}

#[derive(Clone, Copy)]
enum GapKind {
    Outage,
    Stall,
}

impl UptimeLog {
    pub fn new(stored: Uptime, now: Time) -> UptimeLog {
        let in_reach = Uptime { since: now, until: now };
        UptimeLog { latest: stored, known_since: stored.since, gaps: VecDeque::new(), in_reach }
    }

    pub fn latest(&self) -> Uptime {
        self.latest
    }

    pub fn known_since(&self) -> Time {
        self.known_since
    }

    /// Takes in a reading of the head. They must come several times a second for as long as the store is in reach.
    pub fn observe(&mut self, stored: Uptime, now: Time) {
        if now.since(self.in_reach.until) > MAX_READ_INTERVAL {
            self.note_outage(now);
        }
        self.in_reach.until = now;
        self.advance(stored);
    }

    /// Records that this replica has been unable to store heartbeats, up to `now`.
    pub fn note_outage(&mut self, now: Time) {
        self.in_reach.since = now;
    }

    /// The log as it stands at a head, with the gap that a commit at `now` would record.
    pub fn at(&self, stored: Uptime, arrived: Time, now: Time) -> UptimeLog {
        let mut log = self.clone();
        log.advance(stored);
        let mut next = extend(stored, arrived, now);
        // A replica that has just arrived records nothing yet, but must assume that it was alone.
        if next.until < arrived {
            next = Uptime { since: arrived, until: now };
        }
        log.advance(next);
        log
    }

    fn advance(&mut self, uptime: Uptime) {
        if uptime.since > self.latest.since {
            let began = self.latest.until;
            let had_the_store =
                self.in_reach.since <= began && uptime.since.since(self.in_reach.until) <= MAX_READ_INTERVAL;
            let kind = if had_the_store { GapKind::Stall } else { GapKind::Outage };
            self.gaps.push_back(Gap { kind, began, ended: uptime.since });
            if self.gaps.len() > MAX_GAPS
                && let Some(oldest) = self.gaps.pop_front()
            {
                self.known_since = oldest.ended;
            }
            self.latest = uptime;
        } else if uptime.since == self.latest.since {
            self.latest.until = self.latest.until.max(uptime.until);
        }
    }

    /// The time from which a grace period counts, for a target that was last heard at `heard`.
    pub fn silent_since(&self, heard: Time) -> Time {
        let mut since = heard.max(self.known_since);
        let mut had_fresh_grace = false;
        let first = self.gaps.partition_point(|gap| gap.ended <= heard);
        for (index, gap) in (first..).zip(self.gaps.range(first..)) {
            let lengthened = since.plus(gap.ended.since(gap.began.max(heard)));
            match gap.kind {
                GapKind::Outage if had_fresh_grace => since = lengthened,
                GapKind::Outage => {
                    since = gap.ended;
                    had_fresh_grace = true;
                }
                GapKind::Stall if index + STALLS_THAT_COUNT >= self.gaps.len() => since = lengthened,
                GapKind::Stall => {}
            }
        }
        since
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::{GapKind::*, *};

    fn at(millis: i64) -> Time {
        Time::from_micros(millis * 1000)
    }

    fn uptime(since: i64, until: i64) -> Uptime {
        Uptime { since: at(since), until: at(until) }
    }

    #[test]
    fn silence_counts_from_the_last_time_that_no_replica_had_the_store() {
        let stored = uptime(0, 10_000);
        for (rule, arrived, now, recorded, counts_from) in [
            ("an unbroken uptime goes on", 5_000, 10_500, uptime(0, 10_500), 0),
            ("a pause that every replica sat through is a gap", 5_000, 13_000, uptime(13_000, 13_000), 13_000),
            ("a newcomer is cautious, and records nothing yet", 10_100, 10_600, stored, 10_100),
            ("a newcomer that nobody vouches for was alone", 10_100, 11_100, uptime(10_100, 11_100), 10_100),
            ("after an outage, silence counts from the return", 60_000, 61_200, uptime(60_000, 61_200), 60_000),
        ] {
            assert_eq!(extend(stored, at(arrived), at(now)), recorded, "{rule}");
            let log = UptimeLog::new(stored, at(arrived)).at(stored, at(arrived), at(now));
            assert_eq!(log.silent_since(at(0)), at(counts_from), "{rule}");
        }
    }

    /// Plays a replica that commits and reads the head each second, except in the gaps, which are in seconds.
    fn live_through(gaps: &[(GapKind, Range<i64>)]) -> UptimeLog {
        let mut stored = uptime(0, 0);
        let mut log = UptimeLog::new(stored, at(0));
        for second in 1..100 {
            let now = at(second * 1000);
            match gaps.iter().find(|(_, gap)| gap.start < second && second < gap.end) {
                Some((Outage, _)) => continue,
                Some((Stall, _)) => {}
                None => stored = extend(stored, at(0), now),
            }
            log.observe(stored, now);
        }
        log
    }

    #[test]
    fn no_gap_that_recurs_hides_a_dead_target() {
        let back_to_back: Vec<_> = (0..20).map(|i| (Stall, 12 + 3 * i..15 + 3 * i)).collect();
        for (rule, gaps, counts_from) in [
            ("a gap before the heartbeat is nothing to it", vec![(Outage, 2..8)], 10),
            ("an outage gives a fresh grace period", vec![(Outage, 15..20)], 20),
            ("later outages only lengthen it", vec![(Outage, 15..20), (Outage, 25..29), (Outage, 35..38)], 27),
            ("a stall only lengthens it", vec![(Stall, 15..19)], 14),
            ("by the part that came after the heartbeat", vec![(Stall, 7..12)], 12),
            ("of many stalls, only the last two count", back_to_back, 16),
            ("a stall does not use up the fresh grace period", vec![(Stall, 12..15), (Outage, 20..25)], 25),
        ] {
            assert_eq!(live_through(&gaps).silent_since(at(10_000)), at(counts_from * 1000), "{rule}");
        }
    }
}

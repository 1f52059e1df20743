//! A checker for each promise. Each is a pure function of the history, and gives a sentence for each violation.

mod deadlines;
mod failover;
mod gangs;
mod moves;
mod reads;
mod room;
#[cfg(test)]
mod tests;
mod timeline;
mod watches;
mod writes;

pub use timeline::Timeline;

use crate::history::History;

type Checker = fn(&History, &Timeline) -> Vec<String>;

pub const CHECKERS: [(&str, Checker); 22] = [
    ("durable", writes::durable),
    ("safe to retry", writes::safe_to_retry),
    ("on time", deadlines::on_time),
    ("whole decisions", reads::whole_decisions),
    ("gapless watch", watches::gapless_watch),
    ("history equals the stream", watches::history_equals_the_stream),
    ("stable", deadlines::stable),
    ("within capacity", room::within_capacity),
    ("no quota leaked", room::nothing_leaked),
    ("no refusal from a cache", reads::no_refusal_from_a_cache),
    ("replicas equal the store", reads::replicas_equal_the_store),
    ("true answers", reads::true_answers),
    ("live targets stay", failover::live_targets_stay),
    ("heartbeats count", failover::heartbeats_count),
    ("brake and hold", failover::brake_and_hold),
    ("pace", failover::pace),
    ("guard", moves::guard),
    ("approval", moves::approval),
    ("handover", moves::handover),
    ("failback", moves::failback),
    ("whole gangs", gangs::whole),
    ("shared quota", gangs::shared_quota),
];

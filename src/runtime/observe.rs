//! The runtime's spans and metrics.

use std::collections::BTreeMap;

use tracing::{Span, debug_span};

use super::{queue::Queue, replica::Replica, watch::Watches};
use crate::{
    fleet::Event,
    model::{TargetKind, Time},
    proto::{self as pb, cause::Type, decision::Hold, stored},
    telemetry::{self, Gauges},
};

/// Spans to hold while a batch commits: one in each caller's trace, and one for each call that a deadline goes back to.
pub fn spans<'a>(callers: impl ExactSizeIterator<Item = &'a Span>, events: &[Event]) -> Vec<Span> {
    let writes = callers.len();
    let commit = |caller| debug_span!(parent: caller, "commit", writes, events = events.len());
    let mut spans: Vec<_> = callers.filter(|caller| !caller.is_disabled()).map(commit).collect();

    let mut expired = BTreeMap::<_, usize>::new();
    for (_, cause) in changes(events).filter(|(_, cause)| cause.r#type() == Type::Deadline) {
        *expired.entry((&cause.traceparent, &cause.taint)).or_default() += 1;
    }
    for ((traceparent, taint), decisions) in expired {
        let span = debug_span!(parent: None, "expire", taint, decisions);
        telemetry::link(&span, traceparent);
        spans.push(span);
    }
    spans
}

/// Counts the targets that workloads lost against their will, in a commit that became durable at `now`.
pub fn evictions(events: &[Event], now: Time) {
    for (delta, cause) in changes(events).filter(|(delta, _)| delta.after.is_some()) {
        let lost = delta.targets.iter().filter(|target| target.after.is_none()).filter_map(|target| target.before);
        for assignment in lost {
            let label = match cause.r#type() {
                Type::TaintAdded => "taint",
                Type::Deadline => "deadline",
                Type::HeartbeatLost => "heartbeat_lost",
                Type::BrakeReleased => "brake_released",
                Type::Deleted => "deleted",
                // These remove a target by choice, unless a taint had already doomed it.
                Type::Unspecified
                | Type::Applied
                | Type::TaintRemoved
                | Type::ScoreExpired
                | Type::HeartbeatResumed => {
                    if assignment.held() == Hold::Unspecified {
                        continue;
                    }
                    "taint"
                }
            };
            telemetry::metrics().eviction(label);
            // A held target is late on purpose.
            if let (Type::Deadline, Hold::Unspecified, Some(deadline)) =
                (cause.r#type(), assignment.held(), assignment.deadline())
            {
                telemetry::metrics().expiry_lateness(now.since(deadline));
            }
        }
    }
}

fn changes(events: &[Event]) -> impl Iterator<Item = (&stored::Delta, &pb::Cause)> {
    events.iter().filter_map(|event| match event {
        Event::Decided(delta) => Some((delta, delta.cause.as_ref()?)),
        _ => None,
    })
}

pub fn gauges(replica: &Replica, queue: &Queue, watches: &Watches) -> Gauges {
    let published = replica.published();
    let census = published.fleet.census();
    Gauges {
        unsatisfied: census.unsatisfied as u64,
        held: census.held as u64,
        backlog: census.backlog as u64,
        waiting_pods: census.waiting_pods as u64,
        queued_writes: queue.writes() as u64,
        watchers: watches.count() as u64,
        replica_lag: replica.lag(),
        cluster_brake: published.fleet.is_braked(TargetKind::Cluster),
        node_brake: published.fleet.is_braked(TargetKind::Node),
        stale: published.stale,
    }
}

//! The runtime's spans and metrics.

use std::collections::BTreeMap;

use tracing::{Span, debug_span};

use super::{queue::Queue, replica::Replica, watch::Watches};
use crate::{
    fleet::Event,
    model::{Decision, TargetKind, Time},
    proto::{self as pb, cause::Type, change::removal::Reason, decision::Hold, stored},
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

/// Counts every target that a workload lost before its end, in a commit that became durable at `now`.
pub fn evictions(events: &[Event], now: Time) {
    for (delta, cause) in changes(events) {
        if let Some(reason) = preemption_reason(delta) {
            telemetry::metrics().preemption(reason.as_str_name());
        }
        for target in &delta.targets {
            let (Some(assignment), None) = (target.before, target.after) else { continue };
            let Some(label) = eviction_label(target.reason(), cause.r#type()) else { continue };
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

/// Why a workload has just been preempted, if it has. A Job's pods go with their Job, and are not counted again.
fn preemption_reason(delta: &stored::Delta) -> Option<pb::preemption::Reason> {
    let (before, after) = delta.before.as_ref().zip(delta.after.as_ref())?;
    let is_news =
        before.preemption != after.preemption && !before.is_with_job() && after.reason != Decision::WAITING_FOR_JOB;
    after.preemption.as_ref().filter(|preemption| is_news && preemption.deadline().is_none()).map(|it| it.reason())
}

fn eviction_label(reason: Reason, cause: Type) -> Option<&'static str> {
    Some(match reason {
        Reason::Taint if cause == Type::Deadline => "deadline",
        Reason::Taint if cause == Type::HeartbeatLost => "heartbeat_lost",
        Reason::Taint if cause == Type::BrakeReleased => "brake_released",
        Reason::Taint => "taint",
        Reason::TargetDeleted => "deleted",
        Reason::Selector => "selector",
        Reason::ClusterSet => "cluster_set",
        Reason::Score => "score",
        Reason::SpecEdit => "spec_edit",
        Reason::QueueDrained => "queue_drained",
        Reason::Observed => "observed",
        Reason::Affinity => "affinity",
        Reason::Failback => "failback",
        Reason::Rebalance => "rebalance",
        Reason::Rollback => "rollback",
        Reason::HandoverCalledOff => "handover_called_off",
        Reason::Preempted => "preempted",
        Reason::Gang => "gang",
        Reason::WorkloadEnded | Reason::Unspecified => return None,
    })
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
        lost: census.lost as u64,
        set_aside: census.set_aside as u64,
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

//! What happens to a decision next, if nobody does anything.

use crate::{
    fleet::{Evaluation, Fleet},
    model::{Decision, TargetKind, Time},
    proto::{
        decision::{Displaced, Hold, Phase},
        explain_response::Upcoming,
    },
    schedule::{Query, Rejection, Slots},
};

const MAX_EVENTS: usize = 20;

/// Soonest first, and last those that wait for something other than the clock.
pub fn list(
    fleet: &Fleet,
    evaluation: &Evaluation<'_>,
    query: &Query<'_>,
    decision: &Decision,
    rejected: &Slots,
) -> Vec<Upcoming> {
    let mut events: Vec<(Option<Time>, String)> = Vec::new();
    let release = fleet.brake_release(TargetKind::hosting(decision.summary.kind()));
    for (name, assignment) in decision.targets.iter() {
        let held = assignment.held();
        let deadline = assignment.deadline().and_then(|at| evaluation.deadline(name, at));
        match held {
            Hold::Unspecified => {}
            Hold::Brake if release.is_some() => events.push((release, format!("the brake lets go of {name}"))),
            Hold::Brake | Hold::NoReplacement | Hold::Approval => {
                events.push((None, format!("{name} is held {}", held.why())))
            }
            Hold::Paced => events.push((
                Some(fleet.next_paced_eviction()),
                format!("{name} is held {}, which is no sooner than this", held.why()),
            )),
        }
        if assignment.phase() == Phase::Leaving {
            events.push((
                assignment.deadline(),
                format!("{name} leaves, unless its replacement is reported ready sooner"),
            ));
        } else if let Some(deadline) = deadline.filter(|_| matches!(held, Hold::Unspecified | Hold::Brake)) {
            let what = if deadline.tolerated {
                format!("the toleration of {} runs out", deadline.taint)
            } else {
                format!("the taint {} begins", deadline.taint)
            };
            events.push((Some(deadline.at), format!("{name} is due for eviction, as {what}")));
        }
    }
    if let Some(at) = decision.summary.preemption.as_ref().and_then(|it| Time::parse(it.at.as_ref()?).ok()) {
        events.push((Some(at), "it is preempted, unless its preemptor no longer needs the room".into()));
    }
    if let Some(nomination) = &decision.summary.nomination {
        let message = "its victims' notice ends, and it takes the room that is kept for it";
        events.push((Some(Time::from_micros(nomination.ends_at)), message.into()));
    }
    for Displaced { name, returns_at } in decision.summary.displaced() {
        events.push(match returns_at.as_ref().and_then(|time| Time::parse(time).ok()) {
            Some(time) => (Some(time), format!("{name} returns, if it stays feasible")),
            None => (None, format!("{name} returns once it has been feasible for the failback time")),
        });
    }
    for (slot, target) in query.context.targets.in_name_order(rejected) {
        if target.taints.iter().all(|taint| taint.until.is_none()) {
            continue;
        }
        let ends = |reason: &Rejection<'_>| {
            if let Rejection::Tainted(deadline) = reason { deadline.taint.until } else { None }
        };
        let all_end: Option<Vec<Time>> = query.reasons(slot, target).iter().map(ends).collect();
        events.extend(
            all_end
                .and_then(|ends| ends.into_iter().max())
                .map(|end| (Some(end), format!("{} becomes feasible, as its taint ends", target.name))),
        );
    }
    events.sort_by_key(|(time, _)| time.unwrap_or(Time::LAST));
    events
        .into_iter()
        .take(MAX_EVENTS)
        .map(|(time, message)| Upcoming { time: time.map(Time::to_message), message })
        .collect()
}

//! The workloads that lack something, by cause.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{FEW, MAX_GROUPS};
use crate::{
    api::{DecisionFilter, View},
    model::{Decision, Time, WorkloadKey},
    proto::{
        self as pb,
        decision::Hold,
        get_status_response::{Trouble, Workloads, trouble::Type},
        stored::Loss,
    },
};

pub struct Survey {
    pub workloads: Workloads,
    pub troubles: Vec<Trouble>,
    pub approvals: Vec<pb::Decision>,
}

/// One mistake in one write reaches its victims through many objects, so the object is no part of what they share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness<'a> {
    kind: Type,
    reason: &'a str,
    /// The type, the taint, the actor and the reason of the cause of a loss.
    cause: Option<(i32, &'a str, &'a str, &'a str)>,
}

#[derive(Default)]
struct Group<'a> {
    count: u32,
    first: Vec<(&'a WorkloadKey, &'a Decision)>,
    earliest: Option<&'a Loss>,
}

pub fn survey(view: &View<'_>, filter: &DecisionFilter) -> Survey {
    let [mut total, mut unsatisfied, mut empty, mut held, mut lost, mut awaiting_approval] = [0; 6];
    let mut groups = BTreeMap::<Likeness<'_>, Group<'_>>::new();
    let mut approvals = Vec::new();
    for (key, decision) in filter.select(view.fleet, None) {
        let summary = &decision.summary;
        // Reading every target of every decision is most of the cost, and most fleets hold nothing.
        let hold = view.fleet.deadlines().has_holds().then(|| decision.holds().next()).flatten();
        total += 1;
        unsatisfied += u32::from(!summary.satisfied);
        empty += u32::from(!summary.satisfied && decision.targets.is_empty());
        held += u32::from(hold.is_some());
        lost += u32::from(summary.loss.is_some());
        if summary.reason == Decision::AWAITING_APPROVAL {
            awaiting_approval += 1;
            approvals.extend((approvals.len() < MAX_GROUPS).then(|| summary.to_message(&key.namespace, &key.name)));
            continue;
        }
        let loss = summary.loss.as_deref();
        let (kind, reason) = match hold {
            Some(hold) => (Type::Held, Hold::as_str_name(&hold)),
            None if summary.satisfied => continue,
            None if loss.is_some() => (Type::Lost, summary.reason.as_str()),
            None if decision.targets.is_empty() => (Type::Waiting, summary.reason.as_str()),
            None => (Type::Short, summary.reason.as_str()),
        };
        let cause = loss.and_then(|loss| visible_cause(view, loss));
        let cause = cause.map(|it| (it.r#type, it.taint.as_str(), it.actor.as_str(), it.reason.as_str()));
        let group = groups.entry(Likeness { kind, reason, cause }).or_default();
        group.count += 1;
        group.first.extend((group.first.len() < FEW).then_some((key, &**decision)));
        group.earliest = group.earliest.into_iter().chain(loss).min_by_key(|loss| loss.time);
    }

    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(likeness, group)| (likeness.kind, Reverse(group.count)));
    let trouble =
        |(Likeness { kind, reason, .. }, Group { count, first, earliest }): (Likeness<'_>, Group<'_>)| Trouble {
            r#type: kind.into(),
            reason: reason.into(),
            count,
            workloads: first.iter().map(|(key, decision)| key.object(decision.summary.kind()).to_message()).collect(),
            message: first.first().map(|(_, decision)| decision.summary.message.clone()).unwrap_or_default(),
            since: earliest.map(|loss| Time::from_micros(loss.time).to_message()),
            cause: earliest.and_then(|loss| visible_cause(view, loss)).cloned(),
        };
    let [total, unsatisfied, empty, held, lost, awaiting_approval] =
        [total, unsatisfied, empty, held, lost, awaiting_approval].map(Some);
    Survey {
        workloads: Workloads { total, unsatisfied, empty, held, lost, awaiting_approval },
        troubles: groups.into_iter().take(MAX_GROUPS).map(trouble).collect(),
        approvals,
    }
}

fn visible_cause<'a>(view: &View<'_>, loss: &'a Loss) -> Option<&'a pb::Cause> {
    loss.cause.as_ref().filter(|cause| cause.object.as_ref().is_none_or(|it| view.scope.allows(&it.namespace)))
}

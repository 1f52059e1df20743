//! The next things that will happen by themselves, read from the fleet's indexes. `Preview` says what follows.

use std::collections::BTreeMap;

use super::FEW;
use crate::{
    api::{DecisionFilter, View},
    model::{Decision, Kind, Name, ObjectKey, TargetKind, Time, WorkloadKey},
    proto::get_status_response::Deadline,
};

const MAX_DEADLINES: usize = 8;

pub fn next(view: &View<'_>, filter: &DecisionFilter) -> Vec<Deadline> {
    let fleet = view.fleet;
    let deadlines = fleet.deadlines();
    let turn = fleet.next_paced_eviction();
    let evictions = deadlines.upcoming.iter().map(|it| (it.deadline, &it.workload, &it.target));
    let paced = deadlines.paced.get_min().map(|it| (it.deadline.max(turn), &it.workload, &it.target));
    let is_return = |(time, key, cluster): &&(Time, WorkloadKey, Name)| {
        let mut lost = fleet.decision(key).into_iter().flat_map(|decision| &decision.summary.lost);
        lost.any(|it| it.name == *cluster && it.returns_at == Some(time.micros()))
    };
    let failbacks = fleet.dependents().failbacks.iter().filter(is_return).map(|(time, key, name)| (*time, key, name));

    let mut all = moves(view, filter, evictions, ["leaves", "leave"]);
    all.extend(moves(view, filter, paced.into_iter(), ["has its turn to leave"; 2]));
    all.extend(moves(view, filter, failbacks, ["returns to", "return to"]));
    all.extend(taint_changes(view));
    let notices = deadlines.notices.iter().filter(|(end, key)| *end != Decision::UNTIL_DELETED && filter.covers(key));
    for (end, stored) in notices.filter_map(|(end, key)| Some((end, fleet.workload(key)?))).take(MAX_DEADLINES) {
        let key = stored.object.key();
        all.push(deadline(*end, format!("the notice to the victims of {key} ends"), key));
    }
    all.sort_by_key(|deadline| deadline.time.map(|time| (time.seconds, time.nanos)));
    all.truncate(MAX_DEADLINES);
    all
}

/// `moves` come in order of time. Those of one target at one time make one entry.
fn moves<'a>(
    view: &View<'_>,
    filter: &DecisionFilter,
    moves: impl Iterator<Item = (Time, &'a WorkloadKey, &'a Name)>,
    [one_does, many_do]: [&str; 2],
) -> Vec<Deadline> {
    let mut groups = BTreeMap::<(Time, &Name), Vec<&WorkloadKey>>::new();
    for (time, workload, target) in moves.filter(|(_, workload, _)| filter.covers(workload)) {
        if groups.len() >= MAX_DEADLINES && groups.last_key_value().is_some_and(|((last, _), _)| *last < time) {
            break;
        }
        groups.entry((time, target)).or_default().push(workload);
    }
    let kind_of = |key: &WorkloadKey| view.fleet.decision(key).map_or(Kind::Placement, |it| it.summary.kind());
    let describe = |((time, target), workloads): ((Time, &Name), Vec<&WorkloadKey>)| {
        let kind = TargetKind::hosting(kind_of(workloads.first()?));
        let message = match &workloads[..] {
            [only] => format!("{only} {one_does} {kind} {target}"),
            many => format!("{} workloads {many_do} {kind} {target}", many.len()),
        };
        let first = workloads.iter().take(FEW).map(|key| key.object(kind_of(key)).to_message());
        Some(deadline(time, message, &ObjectKey::global(kind.kind(), target.clone())).with_workloads(first))
    };
    groups.into_iter().take(MAX_DEADLINES).filter_map(describe).collect()
}

/// The taints that are yet to begin, and those that will end.
fn taint_changes(view: &View<'_>) -> Vec<Deadline> {
    let mut groups = BTreeMap::<_, (&ObjectKey, usize)>::new();
    for kind in TargetKind::ALL {
        for object in view.fleet.objects_of(kind.kind()).map(|stored| &stored.object) {
            for taint in object.taints() {
                let begins = Some(taint.time_added).filter(|time| *time > view.now).map(|time| (time, "begins"));
                for (time, verb) in begins.into_iter().chain(taint.until.map(|time| (time, "ends"))) {
                    groups.entry((time, kind, verb, taint.to_string())).or_insert((object.key(), 0)).1 += 1;
                }
            }
        }
    }
    let describe =
        |((time, kind, verb, taint), (first, count)): ((Time, TargetKind, &str, String), (&ObjectKey, usize))| {
            let targets = if count == 1 { format!("{kind} {}", first.name) } else { format!("{count} {kind}s") };
            deadline(time, format!("the taint {taint} {verb} on {targets}"), first)
        };
    groups.into_iter().take(MAX_DEADLINES).map(describe).collect()
}

fn deadline(time: Time, message: String, object: &ObjectKey) -> Deadline {
    Deadline { time: Some(time.to_message()), message, object: Some(object.to_message()), workloads: vec![] }
}

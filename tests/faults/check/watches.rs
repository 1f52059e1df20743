//! Promise 5.

use super::{Timeline, timeline::difference};
use crate::{
    history::{History, Watch, WatchFailure},
    site::RETENTION,
};

/// Every watcher saw the same changes, once and in order, from a true snapshot; and none failed without cause.
pub fn gapless_watch(history: &History, timeline: &Timeline) -> Vec<String> {
    let trusted = history.watches.iter().filter(|watch| !history.may_be_lost(watch.start));
    let snapshots = trusted.filter_map(|watch| Some((watch.start.revision, watch.snapshot.as_ref()?)));
    let mut violations = timeline
        .replay(snapshots, |snapshot, standing| difference(snapshot, &standing).map(|how| format!("a snapshot {how}")));

    for watch in &history.watches {
        let faults = [out_of_step(history, timeline, watch), failed_without_cause(history, timeline, watch)];
        violations
            .extend(faults.into_iter().flatten().map(|what| format!("a watch from {} {what}", watch.start.revision)));
    }

    // What every watcher missed shows here.
    for step in timeline.steps.iter().filter(|step| !step.change.ended) {
        let before = step.before.map_or(0, |before| before.version);
        let after = step.change.decision.version;
        if after != before + 1 {
            violations.push(step.blame(format!("went from version {before} to {after}")));
        }
    }
    violations
}

/// Over the stretch that it covers, the history has just the changes that the watchers saw.
pub fn history_equals_the_stream(history: &History, timeline: &Timeline) -> Vec<String> {
    let start = history.recounted.first().map_or(0, |(revision, _)| revision - 1);
    let seen = timeline.split_at(start).1.iter().map(|step| (step.mark().revision, step.change.decision.name.clone()));
    let mut pairs = history.recounted.iter().zip(seen.map(Some).chain(std::iter::repeat(None)));
    let first_difference = pairs.find(|(told, seen)| seen.as_ref() != Some(told));
    Vec::from_iter(first_difference.map(|(told, seen)| format!("the history has {told:?} in place of {seen:?}")))
}

fn out_of_step(history: &History, timeline: &Timeline, watch: &Watch) -> Option<String> {
    let mut due = timeline.split_at(watch.start.revision).1.iter().map(|step| step.change);
    let mut in_lost_future = watch.snapshot.is_none() && history.is_lost(watch.start);
    for (change, _) in &watch.changes {
        if history.is_lost(change.mark) {
            in_lost_future = true;
        } else if in_lost_future {
            return Some(format!("went on from a lost future to revision {}", change.mark.revision));
        } else if let due = due.next()
            && due != Some(change)
        {
            return Some(format!("got {change:?} in place of {due:?}"));
        }
    }
    let skipped = due.next().filter(|change| change.mark.revision <= watch.end.revision);
    let skipped = skipped.filter(|_| !history.may_be_lost(watch.end))?;
    Some(format!("got a bookmark at {} in place of revision {}", watch.end.revision, skipped.mark.revision))
}

fn failed_without_cause(history: &History, timeline: &Timeline, watch: &Watch) -> Option<String> {
    let (failure, failed) = watch.failure.as_ref()?;
    let has_cause = match failure {
        WatchFailure::ForeignCursor => history.may_be_lost(watch.end),
        WatchFailure::Pruned => {
            let last_seen = timeline.split_at(watch.end.revision).0.last();
            last_seen.is_none_or(|step| step.mark().time + RETENTION <= *failed)
        }
        WatchFailure::Other(error) => return Some(format!("failed at {}: {error}", watch.end.revision)),
    };
    (!has_cause).then(|| format!("failed at {} as {failure:?}, without cause", watch.end.revision))
}

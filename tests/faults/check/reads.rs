//! Promises 4 and 9, and that memory is only ever a copy of the store.

use super::{Timeline, timeline::difference};
use crate::history::{Answer, Decision, History, Name};

/// A read gives exactly what the changes up to its revision add up to, and a change lists exactly what it did.
pub fn whole_decisions(history: &History, timeline: &Timeline) -> Vec<String> {
    let lists = history.trusted_reads().filter_map(|read| match &read.answer {
        Answer::Decisions { min_revision, decisions } => {
            Some((read.mark.revision, (read.mark.revision < *min_revision, decisions)))
        }
        _ => None,
    });
    let mut violations = timeline.replay(lists, |(is_too_old, listed), standing| match difference(listed, &standing) {
        Some(how) => Some(format!("a list {how}")),
        None => is_too_old.then(|| "a list is older than its min_revision".into()),
    });

    for step in &timeline.steps {
        let before = step.before;
        let change = step.change;
        if change.added != only_in(change.after(), before) || change.removed != only_in(before, change.after()) {
            violations.push(step.blame(format!("does not differ from {before:?} as its event says: {change:?}")));
        }
    }
    violations
}

fn only_in(one: Option<&Decision>, other: Option<&Decision>) -> Vec<Name> {
    let names = one.into_iter().flat_map(|one| &one.targets).map(|target| target.name.clone());
    names.filter(|name| other.is_none_or(|other| other.target(name).is_none())).collect()
}

/// `Explain` and `Preview` speak of the fleet as it stood at their revision, and no question fails without a fault.
///
/// If a previewed taint were stored, `on_time` would find deadlines that no taint accounts for.
pub fn true_answers(history: &History, timeline: &Timeline) -> Vec<String> {
    let answers = history.trusted_reads().map(|read| (read.mark.revision, &read.answer));
    let mut violations = timeline.replay(answers, |answer, standing| match answer {
        Answer::Explanation { decision, chosen } => {
            let stood = standing.into_iter().find(|it| it.name == decision.name);
            let is_true = stood == Some(decision) && decision.targets.iter().map(|it| &it.name).eq(chosen);
            (!is_true).then(|| format!("Explain has {decision:?} and chose {chosen:?}, for {stood:?}"))
        }
        Answer::Forecast { node, evicted } => {
            let spared = standing.into_iter().find(|it| it.target(node).is_some() && !evicted.contains(&it.name));
            spared.map(|pod| format!("Preview leaves {} on {node}, which it had tainted", pod.name))
        }
        Answer::Decisions { .. } | Answer::Usage { .. } | Answer::Lookup { .. } => None,
    });
    violations.extend_from_slice(&history.failed_questions);
    violations
}

/// No replica denies an object that another has acknowledged.
pub fn no_refusal_from_a_cache(history: &History, _: &Timeline) -> Vec<String> {
    let denials = history.trusted_reads().filter_map(|read| match &read.answer {
        Answer::Lookup { class, found: false } => Some(format!("revision {}: {class} was denied", read.mark.revision)),
        _ => None,
    });
    denials.collect()
}

/// In the end the stream, each replica's memory and a fresh load from the tables all agree.
pub fn replicas_equal_the_store(history: &History, timeline: &Timeline) -> Vec<String> {
    let stored = &history.stored;
    let mut violations = timeline.replay([(stored.revision, ())].into_iter(), |(), standing| {
        difference(&stored.decisions, &standing).map(|how| format!("the store {how}"))
    });
    for (replica, memory) in history.memories.iter().enumerate().filter(|(_, memory)| *memory != stored) {
        let objects = memory.objects.iter().zip(&stored.objects).find(|(ours, theirs)| ours != theirs);
        let decisions = difference(&memory.decisions, &stored.decisions.iter().collect::<Vec<_>>());
        let revisions = (memory.revision, stored.revision);
        violations.push(format!("replica {replica} differs from the store: {revisions:?}, {objects:?}, {decisions:?}"));
    }
    violations
}

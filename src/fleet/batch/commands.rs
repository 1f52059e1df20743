//! What each command does to objects.

use std::collections::BTreeSet;

use super::{
    moves,
    objects::{delete, delete_scores_of, put, put_merged},
    scheduler::{Savepoint, Scheduler},
};
use crate::{
    fleet::{
        affinity,
        command::{
            Action, Command, Deferred, Note, Outcome, Selection, Submission, Unsettled, Written, adoptions,
            in_apply_order,
        },
        edit::{Editor, StatedBy, taints},
        event::Event,
        state::Fleet,
    },
    model::{Body, Kind, Name, Object, ObjectKey, Refusal, Revision, Taint, Within, WorkloadKey},
};

/// Makes the command's edits, and decides nothing yet. A refusal may come after some of them.
pub fn edit(scheduler: &mut Scheduler<'_>, Command { action, note }: &Command) -> Result<Outcome, Refusal> {
    let mut outcome = Outcome::default();
    match action {
        Action::Apply(submissions) => apply(scheduler, submissions, StatedBy::Apply, note, &mut outcome)?,
        Action::Place(submission) => {
            apply(scheduler, std::slice::from_ref(submission), StatedBy::Place, note, &mut outcome)?
        }
        Action::Report(submissions) => {
            for Submission { object, expected, origin } in submissions {
                let merged = check_revision(scheduler.fleet(), object.key(), *expected)
                    .and_then(|()| scheduler.editor(note, &mut outcome.warnings).merge_status(object));
                outcome.written.push(put(scheduler, merged.map_err(|refusal| refusal.from_origin(origin))?, note));
            }
        }
        Action::Delete(deletions) => {
            for (key, expected) in deletions {
                check_revision(scheduler.fleet(), key, *expected)?;
                outcome.written.push(delete(scheduler, key, note));
            }
            // These come last, so that a score that the caller also names is checked against its revision first.
            for (cluster, _) in deletions.iter().filter(|(key, _)| key.kind == Kind::ManagedCluster) {
                outcome.written.extend(delete_scores_of(scheduler, &cluster.name, note));
            }
        }
        Action::Release(workload, expected) => {
            let stored = scheduler.fleet().workload(workload);
            let key = stored.map_or_else(|| workload.object(Kind::Pod), |stored| stored.object.key().clone());
            check_revision(scheduler.fleet(), &key, *expected)?;
            outcome.written.push(delete(scheduler, &key, note));
        }
        Action::AddTaint(selection, taint) => {
            if taint.until.is_some_and(|until| until <= scheduler.now) {
                return Err(Refusal::invalid("is in the past").within("taint.until"));
            }
            retaint(scheduler, selection, note, &mut outcome, |editor, target| editor.add_taint(target, taint))?;
        }
        Action::RemoveTaint(selection, key, effect) => {
            let is_named = |taint: &Taint| taint.key == *key && effect.is_none_or(|effect| effect == taint.effect);
            retaint(scheduler, selection, note, &mut outcome, |_, target| taints::without(target, is_named))?;
        }
        Action::Reassign(reason, placements) => moves::reassign(scheduler, *reason, placements, note),
        Action::Approve(key, version) => moves::approve(scheduler, key, *version, note, &mut outcome)?,
        Action::ReportReady(key, cluster) => moves::report_ready(scheduler, key, cluster, note)?,
    }
    Ok(outcome)
}

/// Completes the outcome, once the command's pass has run and has left `deferred` for later.
pub fn conclude(
    scheduler: &Scheduler<'_>,
    began: &Savepoint,
    command: &Command,
    mut outcome: Outcome,
    deferred: BTreeSet<Deferred>,
) -> Outcome {
    let fleet = scheduler.fleet();
    for event in scheduler.events_since(began) {
        if let Event::Decided(delta) = event {
            outcome.losses.add(delta, scheduler.now);
        }
    }
    let is_new_workload = |(key, written, _): &(ObjectKey, Written, Revision)| {
        key.kind.is_workload() && *written == Written::Created && !fleet.dependents().has_followers()
    };
    let has_only_new_workloads = !outcome.written.is_empty() && outcome.written.iter().all(is_new_workload);
    let may_take_more = !deferred.is_empty() && !has_only_new_workloads;
    outcome.deferred = deferred;
    // A retry finds nothing to write, but must still wait for the work that the first try left.
    let unchanged = outcome.written.iter().filter(|(_, written, _)| *written == Written::Unchanged);
    for (key, ..) in unchanged.filter(|_| fleet.has_backlog()) {
        if !key.kind.is_workload() {
            outcome.deferred.extend([Deferred::AnyNamespace, Deferred::Requeue, Deferred::ClusterChanges]);
        } else if fleet.task(&key.workload()).is_some() {
            outcome.deferred.insert(Deferred::Namespace(key.namespace.clone()));
        }
    }
    if let Action::Place(_) | Action::Approve(..) | Action::ReportReady(..) = &command.action {
        outcome.placed = command.keys().first().and_then(|key| fleet.object(key)).map(|stored| (stored.clone(), None));
    }
    outcome.catch_up(fleet);
    outcome.unsettled = may_take_more.then(|| Unsettled(Box::new(fleet.clone())));
    outcome
}

fn apply(
    scheduler: &mut Scheduler<'_>,
    submissions: &[Submission],
    stated_by: StatedBy,
    note: &Note,
    outcome: &mut Outcome,
) -> Result<(), Refusal> {
    let mut adoptions = adoptions(submissions);
    let mut written = Vec::with_capacity(submissions.len());
    for (index, Submission { object, expected, origin }) in in_apply_order(submissions) {
        let key = object.key();
        if let Body::Adoption { placement, .. } = object.body() {
            let result = if adoptions.contains_key(&WorkloadKey::new(key.namespace.clone(), placement.clone())) {
                outcome.warnings.push(format!("{key} is not adopted, as no new placement in this request is its own"));
                Written::Unchanged
            } else {
                Written::Created
            };
            written.push((index, (key.clone(), result, Revision(0))));
            continue;
        }
        let merged = check_revision(scheduler.fleet(), key, *expected)
            .and_then(|()| scheduler.editor(note, &mut outcome.warnings).merge(object, stated_by));
        let result @ (_, what, _) =
            &put_merged(scheduler, merged.map_err(|refusal| refusal.from_origin(origin))?, note);
        if (key.kind, *what) == (Kind::Placement, Written::Created)
            && let Some(clusters) = adoptions.remove(&key.workload())
            && let Some(item) = scheduler.impact.dirty.items.get_mut(&key.workload())
        {
            item.task.afresh = false;
            item.task.adopted = clusters.iter().map(Name::to_string).collect();
        }
        outcome.warnings.extend(overruled_observation(scheduler.fleet(), object));
        written.push((index, result.clone()));
    }
    // These are checked last, since one request may turn an affinity round.
    for Submission { object, origin, .. } in submissions {
        if object.placement().is_some_and(|placement| !placement.affinities.is_empty()) {
            let checked = affinity::check(scheduler.fleet(), &object.key().workload()).within("spec.affinity");
            checked.map_err(|refusal| refusal.from_origin(origin))?;
        }
    }
    written.sort_by_key(|(index, _)| *index);
    outcome.written = written.into_iter().map(|(_, result)| result).collect();
    Ok(())
}

/// A warning, if the pod names a node that it was not put back on.
fn overruled_observation(fleet: &Fleet, stated: &Object) -> Option<String> {
    let key = stated.key();
    let node = stated.pod()?.node_name.as_ref()?;
    let is_elsewhere =
        !fleet.pod(&key.workload())?.1.is_finished() && fleet.decision(&key.workload())?.node() != Some(node);
    is_elsewhere
        .then(|| format!("{key}: it was evicted from {node}, and the cause is still there, so the eviction stands"))
}

fn retaint(
    scheduler: &mut Scheduler<'_>,
    selection: &Selection,
    note: &Note,
    outcome: &mut Outcome,
    change: impl Fn(&mut Editor<'_>, &Object) -> Result<Object, Refusal>,
) -> Result<(), Refusal> {
    for target in selected(scheduler.fleet(), selection)? {
        let changed = change(&mut scheduler.editor(note, &mut outcome.warnings), &target);
        let changed = changed.map_err(|refusal| refusal.from_origin(target.key().to_string()))?;
        outcome.written.push(put(scheduler, changed, note));
    }
    Ok(())
}

fn selected(fleet: &Fleet, selection: &Selection) -> Result<Vec<Object>, Refusal> {
    match selection {
        Selection::Named(kind, names) => {
            let find = |name: &Name| match fleet.object(&ObjectKey::global(kind.kind(), name.clone())) {
                Some(stored) => Ok(stored.object.clone()),
                None => Err(Refusal::not_found(format!("there is no {kind} named {name}"))),
            };
            names.iter().map(find).collect::<Result<_, _>>().within("names")
        }
        Selection::Matching(kind, selector) => {
            let objects = fleet.objects_of(kind.kind()).map(|stored| &stored.object);
            let matches = |object: &&Object| object.target().is_some_and(|target| selector.matches(&target.labels));
            Ok(objects.filter(matches).cloned().collect())
        }
    }
}

fn check_revision(fleet: &Fleet, key: &ObjectKey, expected: Option<Revision>) -> Result<(), Refusal> {
    let Some(expected) = expected else { return Ok(()) };
    let message = match fleet.object(key).map(|stored| stored.revision) {
        actual if actual.unwrap_or_default() == expected => return Ok(()),
        Some(actual) if expected == Revision(0) => format!("{key} already exists, at revision {actual}"),
        Some(actual) => format!("{key} is at revision {actual}, not {expected}"),
        None => format!("there is no {key}"),
    };
    // In a dry run, the revision that is expected may be one that this replica has yet to read.
    Err(Refusal::conflict(message).within("expectedRevision").for_absence())
}

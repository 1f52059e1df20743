//! What each command does to objects.

use std::{
    collections::{BTreeMap, BTreeSet},
    slice,
};

use super::{
    apply::{self, Writer},
    moves,
    objects::{check_revision, delete, put, rewrite_taints},
    scheduler::{Savepoint, Scheduler},
};
use crate::{
    fleet::{
        command::{Action, Command, Deferred, Note, Outcome, Selection, Submission, Unsettled, Written},
        edit::{Editor, StatedBy, taints},
        event::Event,
        state::Fleet,
    },
    model::{Kind, Name, Object, ObjectKey, Refusal, Revision, Taint, Within},
    proto::stored::Audit,
};

/// Makes the command's edits, and decides nothing yet. A refusal may come after some of them.
pub fn edit(scheduler: &mut Scheduler<'_>, Command { action, note }: &Command) -> Result<Outcome, Refusal> {
    scheduler.audit = Some(Audit {
        write: scheduler.fleet().revision().next().0,
        actor: note.actor.clone(),
        reason: note.reason.clone(),
        forced: note.forced,
        is_report: matches!(action, Action::Report(_)),
        ..Audit::default()
    });
    let outcome = act(scheduler, action, note);
    scheduler.audit = None;
    outcome
}

fn act(scheduler: &mut Scheduler<'_>, action: &Action, note: &Note) -> Result<Outcome, Refusal> {
    let mut outcome = Outcome::default();
    match action {
        Action::Apply(changes) => return apply::apply(scheduler, changes, note),
        Action::Place(submission) => {
            Writer::new(scheduler, note, &mut outcome).store(slice::from_ref(submission), StatedBy::Place)?
        }
        Action::Report(submissions) => {
            for Submission { object, expected, origin } in submissions {
                let merged = check_revision(scheduler.fleet(), object.key(), *expected)
                    .and_then(|()| scheduler.editor(note, &mut outcome.warnings).merge_status(object));
                outcome.written.push(put(scheduler, merged.map_err(|refusal| refusal.from_origin(origin))?, note));
            }
        }
        Action::Delete(deletions) => Writer::new(scheduler, note, &mut outcome).delete(deletions)?,
        Action::Release(workload, expected) => {
            let stored = scheduler.fleet().workload(workload);
            let key = stored.map_or_else(|| workload.object(Kind::Pod), |stored| stored.object.key().clone());
            check_revision(scheduler.fleet(), &key, *expected)?;
            outcome.written.push(delete(scheduler, &key, note));
        }
        Action::Retaint(selection, removed, added) => {
            if added.iter().any(|taint| taint.until.is_some_and(|until| until <= scheduler.now)) {
                return Err(Refusal::invalid("is in the past").within("taint.until"));
            }
            let is_removed = |taint: &Taint| {
                removed.iter().any(|(key, effect)| taint.key == *key && effect.is_none_or(|it| it == taint.effect))
            };
            retaint(scheduler, selection, note, &mut outcome, |editor, target| {
                let target = if removed.is_empty() { target.clone() } else { taints::without(target, is_removed)? };
                added.iter().try_fold(target, |target, taint| editor.add_taint(&target, taint))
            })?;
        }
        Action::Label(keys, labels) => {
            let stated = keys.iter().map(|key| relabelled(scheduler.fleet(), key, labels));
            let stated = stated.collect::<Result<Vec<_>, _>>()?;
            Writer::new(scheduler, note, &mut outcome).store(&stated, StatedBy::Apply)?;
        }
        Action::Forget(targets) => {
            for key in targets.iter().map(|(kind, name)| ObjectKey::global(kind.kind(), name.clone())) {
                match scheduler.fleet().object(&key).map(|stored| stored.object.clone()) {
                    Some(target) => rewrite_taints(scheduler, taints::without(&target, Taint::is_for_silence), note),
                    None => outcome.refused.push((key, Refusal::not_found("there is no such target"))),
                }
            }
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

/// The stored object with other labels, which is then stated as any other would be.
fn relabelled(
    fleet: &Fleet,
    key: &ObjectKey,
    labels: &BTreeMap<String, Option<String>>,
) -> Result<Submission, Refusal> {
    let stored = fleet.object(key).ok_or_else(|| Refusal::not_found(format!("there is no {key}")))?;
    let mut message = stored.object.to_message();
    if let Some(metadata) = message.metadata_mut() {
        for (label, value) in labels {
            match value {
                Some(value) => metadata.labels.insert(label.clone(), value.clone()),
                None => metadata.labels.remove(label),
            };
        }
    }
    let object = Object::parse(message).map_err(|refusal| refusal.from_origin(key.to_string()))?;
    Ok(Submission { object, expected: None, origin: key.to_string() })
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
            Ok(objects.filter(|object| object.matches(selector)).cloned().collect())
        }
    }
}

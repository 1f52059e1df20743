//! Storing and deleting the objects of one write, and adopting the decisions that come with them.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    objects::{WriteResult, check_revision, decide_now, delete, delete_as, delete_scores_of, put_merged},
    scheduler::Scheduler,
};
use crate::{
    fleet::{
        affinity,
        cause::{self, Verb},
        command::{Changes, Note, Outcome, Prune, Submission, Written, adoptions, in_apply_order},
        dirty::WorkItem,
        edit::StatedBy,
        plan::{Planner, adoption},
        state::Fleet,
    },
    model::{Body, Kind, Name, Object, ObjectKey, Refusal, Revision, SavedDecision, Within, WorkloadKey},
    proto::stored::Task,
};

/// Affinities can be checked only once every placement is stored, since one write may turn an affinity round. So a
/// partial write that has a bad one is undone, and made again without it. Should that uncover another, the third attempt
/// leaves out every placement that has an affinity, so that no write takes more than three.
pub fn apply(scheduler: &mut Scheduler<'_>, changes: &Changes, note: &Note) -> Result<Outcome, Refusal> {
    let Changes { submissions, deletions, prune, is_partial, is_mirror } = changes;
    let mut left_out = BTreeMap::new();
    loop {
        let (began, audit) = (scheduler.savepoint(), scheduler.audit.clone());
        let mut outcome = Outcome::default();
        let mut writer = Writer {
            is_partial: *is_partial,
            left_out: left_out.clone(),
            ..Writer::new(scheduler, note, &mut outcome)
        };
        writer.delete(deletions)?;
        // A deletion of what was not there must not count among the unchanged objects.
        writer.outcome.written.retain(|(_, written, _)| *written == Written::Deleted);
        prune.iter().for_each(|prune| writer.prune(prune, submissions));
        let faults = writer.put_all(submissions, if *is_mirror { StatedBy::Mirror } else { StatedBy::Apply })?;
        match faults.first() {
            None => return Ok(outcome),
            Some((_, refusal)) if !is_partial => return Err(refusal.clone()),
            Some((_, refusal)) if !left_out.is_empty() => {
                let tied = submissions.iter().filter(|it| has_affinity(&it.object));
                left_out.extend(tied.map(|it| (it.object.key().clone(), refusal.clone())));
            }
            Some(_) => left_out.extend(faults),
        }
        scheduler.roll_back(began);
        scheduler.audit = audit;
    }
}

pub struct Writer<'w, 'a> {
    scheduler: &'w mut Scheduler<'a>,
    note: &'w Note,
    outcome: &'w mut Outcome,
    is_partial: bool,
    /// The objects that an earlier attempt found fault with.
    left_out: BTreeMap<ObjectKey, Refusal>,
}

impl<'w, 'a> Writer<'w, 'a> {
    pub fn new(scheduler: &'w mut Scheduler<'a>, note: &'w Note, outcome: &'w mut Outcome) -> Self {
        Self { scheduler, note, outcome, is_partial: false, left_out: BTreeMap::new() }
    }

    /// All or nothing.
    pub fn store(&mut self, submissions: &[Submission], stated_by: StatedBy) -> Result<(), Refusal> {
        self.put_all(submissions, stated_by)?.into_iter().next().map_or(Ok(()), |(_, refusal)| Err(refusal))
    }

    pub fn delete(&mut self, deletions: &[(ObjectKey, Option<Revision>)]) -> Result<(), Refusal> {
        let first = self.outcome.written.len();
        for (key, expected) in deletions {
            match check_revision(self.scheduler.fleet(), key, *expected) {
                Ok(()) => self.outcome.written.push(delete(self.scheduler, key, self.note)),
                Err(refusal) => self.refuse(key, refusal)?,
            }
        }
        // These come last, so that a score that the caller also names is checked against its revision first.
        let clusters = self.outcome.written[first..].iter().filter(|(key, ..)| key.kind == Kind::ManagedCluster);
        for cluster in Vec::from_iter(clusters.map(|(key, ..)| key.name.clone())) {
            self.outcome.written.extend(delete_scores_of(self.scheduler, &cluster, self.note));
        }
        Ok(())
    }

    /// A pruned cluster's scores stay, unless they match too: a prune deletes nothing that its selector does not match.
    fn prune(&mut self, Prune { selector, within }: &Prune, submissions: &[Submission]) {
        let stated: BTreeSet<_> = submissions.iter().map(|submission| submission.object.key()).collect();
        let fleet = self.scheduler.fleet();
        let objects = within.iter().flat_map(|(kind, namespace)| fleet.objects_in(*kind, namespace));
        let pruned =
            objects.map(|stored| &stored.object).filter(|it| !stated.contains(it.key()) && it.matches(selector));
        for key in Vec::from_iter(pruned.map(|object| object.key().clone())) {
            self.outcome.written.push(delete_as(self.scheduler, &key, Verb::Pruned, self.note));
        }
    }

    fn refuse(&mut self, key: &ObjectKey, refusal: Refusal) -> Result<(), Refusal> {
        if !self.is_partial {
            return Err(refusal);
        }
        self.outcome.refused.push((key.clone(), refusal));
        Ok(())
    }

    /// Gives the placements that are stored although their affinities must be refused.
    fn put_all(
        &mut self,
        submissions: &[Submission],
        stated_by: StatedBy,
    ) -> Result<Vec<(ObjectKey, Refusal)>, Refusal> {
        let mut adoptions = adoptions(submissions);
        let saved = submissions.iter().map(|it| it.object.key()).filter(|key| key.kind == Kind::SavedDecision);
        // Whether each workload that has a saved decision may adopt it.
        let mut may_adopt: BTreeMap<_, _> = saved.map(|key| (key.workload(), stated_by == StatedBy::Mirror)).collect();
        let mut written = Vec::with_capacity(submissions.len());
        let mut tied = Vec::new();
        for (index, submission @ Submission { object, .. }) in in_apply_order(submissions) {
            let (key, workload) = (object.key(), object.key().workload());
            let result = match object.body() {
                Body::Adoption { placement, .. } => {
                    let is_left = adoptions.contains_key(&WorkloadKey::new(key.namespace.clone(), placement.clone()));
                    self.note_adoption(key, !is_left, "placement")
                }
                Body::SavedDecision(saved) => {
                    let is_adopted = may_adopt.get(&workload) == Some(&true) && self.adopt(&workload, saved);
                    self.note_adoption(key, is_adopted, "workload")
                }
                _ => {
                    let may_adopt = may_adopt.get_mut(&workload).filter(|_| key.kind.is_workload());
                    let is_restored = may_adopt.is_some() && key.kind == Kind::Pod;
                    let result = self.put(submission, if is_restored { StatedBy::Restore } else { stated_by });
                    let is_new = matches!(result, Ok((_, Written::Created, _)));
                    may_adopt.into_iter().for_each(|may_adopt| *may_adopt = is_new || (*may_adopt && result.is_ok()));
                    if is_new
                        && key.kind == Kind::Placement
                        && let Some(clusters) = adoptions.remove(&workload)
                        && let Some(item) = self.scheduler.impact.dirty.items.get_mut(&workload)
                    {
                        item.task.afresh = false;
                        item.task.adopted = clusters.iter().map(Name::to_string).collect();
                    }
                    match result {
                        Ok(result) => result,
                        Err(refusal) => {
                            self.refuse(key, refusal)?;
                            continue;
                        }
                    }
                }
            };
            tied.extend(has_affinity(object).then_some(submission));
            written.push((index, result));
        }
        written.sort_by_key(|(index, _)| *index);
        self.outcome.written.extend(written.into_iter().map(|(_, result)| result));
        let fault = |Submission { object, origin, .. }: &Submission| {
            let refusal =
                affinity::check(self.scheduler.fleet(), &object.key().workload()).within("spec.affinity").err()?;
            Some((object.key().clone(), refusal.from_origin(origin)))
        };
        Ok(tied.into_iter().filter_map(fault).take(if self.is_partial { usize::MAX } else { 1 }).collect())
    }

    /// A refusal comes before any edit.
    fn put(
        &mut self,
        Submission { object, expected, origin }: &Submission,
        stated_by: StatedBy,
    ) -> Result<WriteResult, Refusal> {
        if let Some(refusal) = self.left_out.get(object.key()) {
            return Err(refusal.clone());
        }
        let merged = check_revision(self.scheduler.fleet(), object.key(), *expected)
            .and_then(|()| self.scheduler.editor(self.note, &mut self.outcome.warnings).merge(object, stated_by));
        let result = put_merged(self.scheduler, merged.map_err(|refusal| refusal.from_origin(origin))?, self.note);
        self.outcome.warnings.extend(overruled_observation(self.scheduler.fleet(), object));
        Ok(result)
    }

    /// Says whether there is such a workload.
    fn adopt(&mut self, key: &WorkloadKey, saved: &SavedDecision) -> bool {
        let (fleet, now) = (self.scheduler.fleet(), self.scheduler.now);
        let Some(stored) = fleet.workload(key) else { return false };
        let cause = cause::of_adoption(stored.object.key(), self.note);
        if stored.object.pod().is_some() {
            decide_now(self.scheduler, key, &cause, |pod| pod.adopt(saved));
        } else if let Some(proposal) = adoption::adopt(fleet, key, saved, now) {
            let mut planner = Planner::new(fleet, now);
            planner.decide(key, proposal, cause.clone());
            self.scheduler.record_step(planner.finish());
            let task = Task { is_adopted: true, cause: Some(cause), ..Task::default() };
            self.scheduler.impact.dirty.add(key, WorkItem::from(task).refreshing_message());
        }
        true
    }

    fn note_adoption(&mut self, key: &ObjectKey, is_adopted: bool, adopter: &str) -> WriteResult {
        if !is_adopted {
            self.outcome.warnings.push(format!("{key} is not adopted, as no new {adopter} in this request is its own"));
        }
        (key.clone(), if is_adopted { Written::Created } else { Written::Unchanged }, Revision(0))
    }
}

fn has_affinity(object: &Object) -> bool {
    object.placement().is_some_and(|placement| !placement.affinities.is_empty())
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

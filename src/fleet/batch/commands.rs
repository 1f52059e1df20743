//! What each command does to objects.

use std::collections::{BTreeMap, BTreeSet};

use super::Batch;
use crate::{
    fleet::{
        Action, Command, Note, Outcome, Selection, Submission, Written,
        edit::{Editor, taints},
    },
    model::{Body, Kind, Name, Object, ObjectKey, Refusal, Revision, Time, Within, WorkloadKey},
};

/// The clusters that OCM had chosen, by placement.
pub(super) type Adoptions = BTreeMap<WorkloadKey, BTreeSet<Name>>;

impl Batch<'_> {
    /// Runs a command with no way back: after a refusal the batch must be dropped.
    pub fn execute(&mut self, Command { action, note }: &Command) -> Result<Outcome, Refusal> {
        let mut outcome = Outcome::default();
        match action {
            Action::Apply(submissions) => self.apply(submissions, note, &mut outcome)?,
            Action::Place(submission) => self.apply(std::slice::from_ref(submission), note, &mut outcome)?,
            Action::Report(submissions) => {
                for Submission { object, expected, origin } in submissions {
                    let merged = self
                        .check(object.key(), *expected)
                        .and_then(|()| self.editor(note, &mut outcome).merge_status(object));
                    outcome.written.push(self.put(merged.map_err(|refusal| refusal.from_origin(origin))?, note));
                }
            }
            Action::Delete(deletions) => {
                for (key, expected) in deletions {
                    self.check(key, *expected)?;
                    outcome.written.push(self.delete(key, note));
                }
            }
            Action::Release(workload, expected) => {
                let key = self
                    .fleet
                    .workload(workload)
                    .map_or_else(|| workload.object(Kind::Pod), |stored| stored.object.key().clone());
                self.check(&key, *expected)?;
                outcome.written.push(self.delete(&key, note));
            }
            Action::AddTaint(selection, taint) => {
                if taint.until.is_some_and(|until| until <= self.now) {
                    return Err(Refusal::invalid("is in the past").within("taint.until"));
                }
                self.retaint(selection, note, &mut outcome, |editor, target| editor.add_taint(target, taint))?;
            }
            Action::RemoveTaint(selection, key, effect) => {
                self.retaint(selection, note, &mut outcome, |_, target| {
                    taints::without(target, |taint| {
                        taint.key == *key && effect.is_none_or(|effect| effect == taint.effect)
                    })
                })?
            }
        }
        let put_off = self.settle();
        // A retry finds nothing to write, but must still wait for the work that the first try left.
        let repeated = outcome.written.iter().any(|(key, written, _)| {
            *written == Written::Unchanged && (!key.kind.is_workload() || self.fleet.task(&key.workload()).is_some())
        });
        outcome.deferred = put_off || (repeated && self.fleet.has_backlog());
        if let Action::Place(submission) = action {
            outcome.placed = self.fleet.object(submission.object.key()).map(|stored| (stored.clone(), None));
        }
        outcome.catch_up(&self.fleet);
        Ok(outcome)
    }

    fn apply(&mut self, submissions: &[Submission], note: &Note, outcome: &mut Outcome) -> Result<(), Refusal> {
        let mut adoptions = adoptions(submissions);
        let mut written = Vec::with_capacity(submissions.len());
        for (index, Submission { object, expected, origin }) in in_dependency_order(submissions) {
            let key = object.key();
            if let Body::Adoption { placement, .. } = object.body() {
                let adopted = !adoptions.contains_key(&WorkloadKey::new(key.namespace.clone(), placement.clone()));
                if !adopted {
                    outcome
                        .warnings
                        .push(format!("{key} is not adopted, as no new placement in this request is its own"));
                }
                written.push((
                    index,
                    (key.clone(), if adopted { Written::Created } else { Written::Unchanged }, Revision(0)),
                ));
                continue;
            }
            let merged = self.check(key, *expected).and_then(|()| self.editor(note, outcome).merge(object));
            let result = self.put(merged.map_err(|refusal| refusal.from_origin(origin))?, note);
            if key.kind == Kind::Placement && result.1 == Written::Created {
                adoptions.remove(&key.workload()).inspect(|clusters| self.adopt(&key.workload(), clusters));
            }
            written.push((index, result));
        }
        written.sort_by_key(|(index, _)| *index);
        outcome.written = written.into_iter().map(|(_, result)| result).collect();
        Ok(())
    }

    fn adopt(&mut self, placement: &WorkloadKey, clusters: &BTreeSet<Name>) {
        if let Some(item) = self.pending.agenda.items.get_mut(placement) {
            item.task.afresh = false;
            item.task.adopted = clusters.iter().map(Name::to_string).collect();
        }
    }

    fn retaint(
        &mut self,
        selection: &Selection,
        note: &Note,
        outcome: &mut Outcome,
        change: impl Fn(&mut Editor<'_>, &Object) -> Result<Object, Refusal>,
    ) -> Result<(), Refusal> {
        for target in self.selected(selection)? {
            let changed = change(&mut self.editor(note, outcome), &target);
            outcome
                .written
                .push(self.put(changed.map_err(|refusal| refusal.from_origin(target.key().to_string()))?, note));
        }
        Ok(())
    }

    fn selected(&self, selection: &Selection) -> Result<Vec<Object>, Refusal> {
        match selection {
            Selection::Named(kind, names) => {
                let find = |name: &Name| match self.fleet.object(&ObjectKey::global(kind.kind(), name.clone())) {
                    Some(stored) => Ok(stored.object.clone()),
                    None => Err(Refusal::not_found(format!("there is no {kind} named {name}"))),
                };
                names.iter().map(find).collect::<Result<_, _>>().within("names")
            }
            Selection::Matching(kind, selector) => {
                let objects = self.fleet.objects_of(kind.kind()).map(|stored| &stored.object);
                Ok(objects
                    .filter(|object| object.target().is_some_and(|target| selector.matches(&target.labels)))
                    .cloned()
                    .collect())
            }
        }
    }

    pub(super) fn editor<'e>(&'e self, note: &'e Note, outcome: &'e mut Outcome) -> Editor<'e> {
        Editor { fleet: &self.fleet, note, now: self.now, warnings: &mut outcome.warnings }
    }

    fn check(&self, key: &ObjectKey, expected: Option<Revision>) -> Result<(), Refusal> {
        let Some(expected) = expected else { return Ok(()) };
        let message = match self.fleet.object(key).map(|stored| stored.revision) {
            actual if actual.unwrap_or_default() == expected => return Ok(()),
            Some(actual) if expected == Revision(0) => format!("{key} already exists, at revision {actual}"),
            Some(actual) => format!("{key} is at revision {actual}, not {expected}"),
            None => format!("there is no {key}"),
        };
        // In a dry run, the revision that is expected may be one that this replica has yet to read.
        Err(Refusal::conflict(message).within("expectedRevision").for_absence())
    }
}

/// With their positions as given. Kinds are numbered so that each comes after those that it reads, and pods arrive
/// oldest first.
pub(super) fn in_dependency_order(submissions: &[Submission]) -> Vec<(usize, &Submission)> {
    let mut ordered: Vec<_> = submissions.iter().enumerate().collect();
    ordered.sort_by_key(|(_, Submission { object, .. })| {
        (object.key().kind.apply_rank(), object.pod().and_then(|pod| pod.created).unwrap_or(Time::LAST))
    });
    ordered
}

pub(super) fn adoptions(submissions: &[Submission]) -> Adoptions {
    let mut adoptions = Adoptions::new();
    for Submission { object, .. } in submissions {
        if let Body::Adoption { placement, clusters } = object.body() {
            let key = WorkloadKey::new(object.key().namespace.clone(), placement.clone());
            adoptions.entry(key).or_default().extend(clusters.iter().cloned());
        }
    }
    adoptions
}

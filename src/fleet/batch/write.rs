//! Storing and deleting one object, and noting what follows from it.

use super::Batch;
use crate::{
    fleet::{Event, Note, Written, agenda::Item, cause, decide::pod, impact::Edit},
    model::{Kind, Object, ObjectKey, Pod, Revision, WorkloadKey},
    proto::Cause,
};

/// The object, what became of it, and its own revision.
type Result = (ObjectKey, Written, Revision);

impl Batch<'_> {
    pub(super) fn put(&mut self, object: Object, note: &Note) -> Result {
        self.put_for(object, |key, before, after| cause::of_edit(key, before, after, note))
    }

    pub(super) fn put_for(
        &mut self,
        object: Object,
        cause: impl Fn(&ObjectKey, Option<&Object>, Option<&Object>) -> Cause,
    ) -> Result {
        let key = object.key().clone();
        let stored = self.fleet.object(&key).cloned();
        let before = stored.as_ref().map(|stored| &stored.object);
        // In a snapshot, the workload that is asked about is decided afresh even if it is unchanged.
        let is_owed = || {
            key.kind.is_workload() && self.fleet.decision(&key.workload()).is_none_or(|decision| decision.is_imported())
        };
        if let Some(same) = stored.as_ref().filter(|stored| stored.object == object && !is_owed()) {
            return (key, Written::Unchanged, same.revision);
        }
        let cause = cause(&key, before, Some(&object));
        if key.kind == Kind::Pod {
            self.open_line_behind(&key.workload(), &cause);
        }
        if !key.kind.is_workload() {
            self.note_edit(Edit {
                key: key.clone(),
                before: before.cloned(),
                after: Some(object.clone()),
                cause: cause.clone(),
            });
        }
        let changed = before != Some(&object);
        if changed {
            self.emit(Event::Put(object.clone()));
        }
        let revision = stored.as_ref().filter(|_| !changed).map_or(self.fleet.revision(), |stored| stored.revision);
        if let Some(pod) = object.pod() {
            self.follow_pod(&key.workload(), before.and_then(Object::pod).map(AsRef::as_ref), pod, &cause);
        } else if let Some(placement) = object.placement() {
            // Labels are no part of what it reads, so changing only them moves nothing.
            let same_spec = changed
                && before.and_then(Object::placement).is_some_and(|old| old.encoded_spec == placement.encoded_spec);
            let item = if same_spec { Item::repair(&cause) } else { Item::afresh(&cause) };
            self.pending.agenda.add(&key.workload(), item.edited());
        }
        let written = match before {
            None => Written::Created,
            Some(_) if changed => Written::Changed,
            Some(_) => Written::Unchanged,
        };
        (key, written, revision)
    }

    fn follow_pod(&mut self, key: &WorkloadKey, before: Option<&Pod>, pod: &Pod, cause: &Cause) {
        if self.fleet.decision(key).is_some_and(|decision| decision.is_imported()) && pod.node_name.is_none() {
            self.end(key, "it is decided afresh", cause);
        }
        // A node's name counts only when it is first stated. After an eviction the stored pod still has it.
        let is_news = before.is_none_or(|before| before.node_name != pod.node_name || before.is_finished());
        let newly_named = pod.node_name.as_ref().filter(|_| is_news);
        // This takes no scheduling, and it cannot be put off: the room must be taken before another pod is given it.
        if let Some(node) = newly_named.filter(|_| !pod.is_finished())
            && let Some(case) = pod::Case::open(&self.fleet, key, self.now)
        {
            self.record(key, case.stand(node), cause, true);
        }
        if pod.queued {
            self.open_line_ahead(key, pod, cause);
        }
        self.pending.agenda.add(key, Item::repair(cause).edited());
    }

    pub(super) fn delete(&mut self, key: &ObjectKey, note: &Note) -> Result {
        let Some(before) = self.fleet.object(key).map(|stored| stored.object.clone()) else {
            return (key.clone(), Written::Unchanged, Revision(0));
        };
        let cause = cause::of_edit(key, Some(&before), None, note);
        if key.kind.is_workload() {
            self.open_line_behind(&key.workload(), &cause);
            self.end(&key.workload(), "the workload ended", &cause);
        } else {
            self.note_edit(Edit { key: key.clone(), before: Some(before), after: None, cause });
        }
        self.emit(Event::Deleted(key.clone()));
        (key.clone(), Written::Deleted, self.fleet.revision())
    }

    fn note_edit(&mut self, edit: Edit) {
        self.pending.unedited.get_or_insert_with(|| self.fleet.clone());
        self.pending.edits.push(edit);
    }

    /// In a snapshot, nobody has yet tried the pods that are ahead of this one in a strict queue.
    fn open_line_ahead(&mut self, key: &WorkloadKey, pod: &Pod, cause: &Cause) {
        let queue = self.fleet.line_of(&key.namespace, pod).cluster_queue;
        if self.fleet.cluster_queue(&queue).is_some_and(|queue| queue.strict)
            && self.fleet.head_of(&queue).is_some_and(|head| self.fleet.decision(&head.pod).is_none())
        {
            self.pending.opening.in_queue(&queue, cause);
        }
    }

    /// A waiting pod that changes or goes may have been blocking a strict queue.
    fn open_line_behind(&mut self, key: &WorkloadKey, cause: &Cause) {
        if let Some((_, pod)) = self.fleet.pod(key).filter(|(_, pod)| pod.queued && self.fleet.is_waiting(key, pod)) {
            self.pending.opening.in_queue(&self.fleet.line_of(&key.namespace, pod).cluster_queue, cause);
        }
    }
}

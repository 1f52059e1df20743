//! The workloads that a batch had no time to decide, by namespace, so that namespaces can take turns.

use imbl::{OrdMap, OrdSet};

use crate::{
    model::{Name, Revision, WorkloadKey},
    proto::stored::Task,
};

#[derive(Clone, Default)]
pub struct Backlog {
    tasks: OrdMap<WorkloadKey, Task>,
    evictions: ByNamespace,
    others: ByNamespace,
}

/// In order of the revision at which each was deferred.
type ByNamespace = OrdMap<Name, OrdSet<(Revision, WorkloadKey)>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Eviction,
    Other,
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn get(&self, key: &WorkloadKey) -> Option<&Task> {
        self.tasks.get(key)
    }

    pub fn namespaces(&self, urgency: Urgency) -> impl Iterator<Item = &Name> {
        self.index(urgency).keys()
    }

    /// Those that have waited longest come first.
    pub fn tasks(&self, urgency: Urgency, namespace: &Name) -> impl Iterator<Item = (&WorkloadKey, &Task)> {
        let keys = self.index(urgency).get(namespace).into_iter().flatten();
        keys.filter_map(|(_, key)| self.tasks.get_key_value(key))
    }

    /// Whether a namespace, or with `None` any namespace, has a task that was deferred at or before a revision.
    pub fn has_task_from(&self, revision: Revision, namespace: Option<&Name>) -> bool {
        let is_old =
            |keys: &OrdSet<(Revision, WorkloadKey)>| keys.get_min().is_some_and(|(since, _)| *since <= revision);
        [&self.evictions, &self.others].into_iter().any(|index| match namespace {
            Some(namespace) => index.get(namespace).is_some_and(is_old),
            None => index.values().any(is_old),
        })
    }

    pub(super) fn add(&mut self, key: WorkloadKey, task: Task) {
        let task = match self.remove(&key) {
            Some(mut earlier) => {
                earlier.merge_with(task);
                earlier
            }
            None => task,
        };
        self.index_of(&task).entry(key.namespace.clone()).or_default().insert((Revision(task.since), key.clone()));
        self.tasks.insert(key, task);
    }

    pub(super) fn remove(&mut self, key: &WorkloadKey) -> Option<Task> {
        let task = self.tasks.remove(key)?;
        let index = self.index_of(&task);
        let keys = index.get_mut(&key.namespace)?;
        keys.remove(&(Revision(task.since), key.clone()));
        if keys.is_empty() {
            index.remove(&key.namespace);
        }
        Some(task)
    }

    fn index(&self, urgency: Urgency) -> &ByNamespace {
        match urgency {
            Urgency::Eviction => &self.evictions,
            Urgency::Other => &self.others,
        }
    }

    fn index_of(&mut self, task: &Task) -> &mut ByNamespace {
        if task.urgent { &mut self.evictions } else { &mut self.others }
    }
}

impl Task {
    /// Becomes the one task that does the work of both. The first cause stands, unless a person asked for the other,
    /// or only the other is an eviction's.
    pub(crate) fn merge_with(&mut self, other: Self) {
        let Self { afresh, urgent, since, cause, adopted, reassignment, approved, ready, is_adopted } = other;
        let is_asked_for = reassignment.is_some() || !approved.is_empty() || !ready.is_empty();
        if is_asked_for || (urgent && !self.urgent && self.reassignment.is_none()) {
            self.cause = cause;
        }
        self.reassignment = reassignment.or(self.reassignment.take());
        self.approved.extend(approved);
        self.ready.extend(ready);
        // An adopted or a reassigned decision stands, whatever else arrives with it.
        self.adopted.extend(adopted);
        self.is_adopted |= is_adopted;
        let stands = self.is_adopted || !self.adopted.is_empty() || self.reassignment.is_some();
        self.afresh = (self.afresh || afresh) && !stands;
        self.urgent |= urgent;
        self.since = self.since.min(since);
    }
}

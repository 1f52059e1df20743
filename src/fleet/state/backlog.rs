//! The workloads that a batch had no time to decide.

use imbl::{OrdMap, OrdSet};

use crate::{model::WorkloadKey, proto::stored::Task};

#[derive(Clone, Default)]
pub struct Backlog {
    tasks: OrdMap<WorkloadKey, Task>,
    /// By the revision at which they were put off.
    urgent: OrdSet<(u64, WorkloadKey)>,
    other: OrdSet<(u64, WorkloadKey)>,
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn get(&self, key: &WorkloadKey) -> Option<&Task> {
        self.tasks.get(key)
    }

    /// The evictions, or the rest, with those that have waited longest first.
    pub fn in_order(&self, urgent: bool) -> impl Iterator<Item = (&WorkloadKey, &Task)> {
        if urgent { &self.urgent } else { &self.other }.iter().filter_map(|(_, key)| self.tasks.get_key_value(key))
    }

    pub fn oldest(&self) -> Option<u64> {
        [&self.urgent, &self.other].into_iter().filter_map(OrdSet::get_min).map(|(since, _)| *since).min()
    }

    pub(super) fn add(&mut self, key: WorkloadKey, task: Task) {
        let task = match self.remove(&key) {
            Some(mut earlier) => {
                earlier.absorb(task);
                earlier
            }
            None => task,
        };
        self.order_of(&task).insert((task.since, key.clone()));
        self.tasks.insert(key, task);
    }

    pub(super) fn remove(&mut self, key: &WorkloadKey) -> Option<Task> {
        let task = self.tasks.remove(key)?;
        self.order_of(&task).remove(&(task.since, key.clone()));
        Some(task)
    }

    fn order_of(&mut self, task: &Task) -> &mut OrdSet<(u64, WorkloadKey)> {
        if task.urgent { &mut self.urgent } else { &mut self.other }
    }
}

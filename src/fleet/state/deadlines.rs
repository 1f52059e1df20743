//! Everything that waits for a time to come, or is held past it.

use imbl::OrdSet;

use crate::{
    model::{Body, Name, Object, ObjectKey, Time, WorkloadKey},
    proto::{decision::Hold, stored::Assignment},
    schedule::Update,
};

#[derive(Clone, Default)]
pub struct Deadlines {
    /// Objects that change by themselves: a taint that ends, a score that expires.
    pub timers: OrdSet<(Time, ObjectKey)>,
    /// Evictions to come, and the ends of handovers.
    pub upcoming: OrdSet<PendingEviction>,
    /// Evictions that are due, and that pacing holds.
    pub paced: OrdSet<PendingEviction>,
    /// The preemptors for which room is kept, each with the end of its victims' notice.
    pub notices: OrdSet<(Time, WorkloadKey)>,
    /// The workloads that the brake holds, each with its target.
    pub braked: OrdSet<(WorkloadKey, Name)>,
    /// Those held for want of a replacement or of approval, which no time ends.
    held_indefinitely: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PendingEviction {
    pub deadline: Time,
    pub workload: WorkloadKey,
    pub target: Name,
}

impl Deadlines {
    pub fn has_holds(&self) -> bool {
        self.held() > 0
    }

    pub(super) fn held(&self) -> usize {
        self.paced.len() + self.braked.len() + self.held_indefinitely
    }

    pub(super) fn update(&mut self, update: Update, workload: &WorkloadKey, target: &Name, assignment: Assignment) {
        let eviction = |deadline| PendingEviction { deadline, workload: workload.clone(), target: target.clone() };
        let eviction = assignment.deadline().map(eviction);
        match (assignment.held(), update) {
            (Hold::Unspecified, _) => update_set(&mut self.upcoming, update, eviction),
            (Hold::Paced, _) => update_set(&mut self.paced, update, eviction),
            (Hold::NoReplacement | Hold::Approval, Update::Add) => self.held_indefinitely += 1,
            (Hold::NoReplacement | Hold::Approval, Update::Remove) => self.held_indefinitely -= 1,
            // The brake holds off only the taint of silence, so the deadline of another taint still runs.
            (Hold::Brake, _) => {
                update_set(&mut self.braked, update, Some((workload.clone(), target.clone())));
                update_set(&mut self.upcoming, update, eviction);
            }
        }
    }

    pub(super) fn update_timer(&mut self, update: Update, object: &Object) {
        let time = match object.body() {
            Body::Scores(scores) => scores.expires_at(),
            _ => object.taints().iter().filter_map(|taint| taint.until).min(),
        };
        update_set(&mut self.timers, update, time.map(|time| (time, object.key().clone())));
    }
}

pub(super) fn update_set<T: Ord + Clone>(set: &mut OrdSet<T>, update: Update, entry: Option<T>) {
    let Some(entry) = entry else { return };
    match update {
        Update::Add => set.insert(entry),
        Update::Remove => set.remove(&entry),
    };
}

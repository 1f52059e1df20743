//! Everything that waits for a time to come, or is held past it.

use imbl::OrdSet;

use crate::{
    model::{Body, Name, Object, ObjectKey, Time, WorkloadKey},
    proto::{decision::Hold, stored::Assignment},
};

#[derive(Clone, Default)]
pub struct Clocks {
    /// Objects that change by themselves: a taint that ends, a score that expires.
    pub timers: OrdSet<(Time, ObjectKey)>,
    /// Evictions to come.
    pub running: OrdSet<Term>,
    /// Evictions that are due, and wait their turn.
    pub paced: OrdSet<Term>,
    /// With the target that each is held on.
    pub braked: OrdSet<(WorkloadKey, Name)>,
    irreplaceable: usize,
}

/// The end of one workload's stay on one target.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term {
    pub deadline: Time,
    pub workload: WorkloadKey,
    pub target: Name,
}

impl Clocks {
    pub(super) fn held(&self) -> usize {
        self.paced.len() + self.braked.len() + self.irreplaceable
    }

    /// Starts the assignment's clock, or stops it.
    pub(super) fn set(&mut self, workload: &WorkloadKey, target: &Name, assignment: Assignment, on: bool) {
        let term =
            assignment.deadline().map(|deadline| Term { deadline, workload: workload.clone(), target: target.clone() });
        match assignment.held() {
            Hold::Unspecified => toggle(&mut self.running, term, on),
            Hold::Paced => toggle(&mut self.paced, term, on),
            Hold::NoReplacement if on => self.irreplaceable += 1,
            Hold::NoReplacement => self.irreplaceable -= 1,
            // The brake holds off only silence, so the deadline of another taint still runs.
            Hold::Brake => {
                toggle(&mut self.braked, Some((workload.clone(), target.clone())), on);
                toggle(&mut self.running, term, on);
            }
        }
    }

    pub(super) fn set_timer(&mut self, object: &Object, on: bool) {
        let time = match object.body() {
            Body::Scores(scores) => scores.expires_at(),
            _ => object.taints().iter().filter_map(|taint| taint.until).min(),
        };
        toggle(&mut self.timers, time.map(|time| (time, object.key().clone())), on);
    }
}

fn toggle<T: Ord + Clone>(set: &mut OrdSet<T>, entry: Option<T>, on: bool) {
    if let Some(entry) = entry {
        let _ = if on { set.insert(entry) } else { set.remove(&entry) };
    }
}

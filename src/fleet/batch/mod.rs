//! One transaction's worth of work: deadlines, commands and backlog, run on a copy of the fleet and kept as events.

mod commands;
mod deadlines;
mod import;
mod lineup;
mod record;
mod settle;
mod write;

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{
    Command, Event, Fleet, Outcome,
    agenda::{Agenda, Opening},
    impact::Edit,
};
use crate::model::{Refusal, Time, WorkloadKey};

pub struct Batch<'a> {
    base: Fleet,
    fleet: Fleet,
    events: Vec<Event>,
    now: Time,
    out_of_time: &'a dyn Fn() -> bool,
    pending: Pending,
}

/// What the step in hand has still to follow up. It is empty between steps.
#[derive(Default)]
struct Pending {
    /// The fleet before the first of the `edits`.
    unedited: Option<Fleet>,
    edits: Vec<Edit>,
    agenda: Agenda,
    opening: Opening,
    /// Workloads in the backlog that have now been decided.
    completed: Vec<WorkloadKey>,
}

/// Either way, the command changed nothing.
#[derive(Debug)]
pub enum Failure {
    Refused(Refusal),
    Panicked,
}

impl<'a> Batch<'a> {
    /// Once `out_of_time` says so, each step still makes one decision, and leaves the others for a later batch.
    pub fn new(fleet: Fleet, now: Time, out_of_time: &'a dyn Fn() -> bool) -> Self {
        Self { base: fleet.clone(), fleet, events: Vec::new(), now, out_of_time, pending: Pending::default() }
    }

    pub fn unhurried(fleet: Fleet, now: Time) -> Self {
        Self::new(fleet, now, &|| false)
    }

    pub fn run(&mut self, command: &Command) -> Result<Outcome, Failure> {
        let mark = self.events.len();
        let result = catch_unwind(AssertUnwindSafe(|| self.execute(command)));
        let result = result.map_or(Err(Failure::Panicked), |result| result.map_err(Failure::Refused));
        // Refusals are rare and mostly come before any event, so going back is left to cost more than a copy would.
        if let Err(failure) = &result {
            self.pending = Pending::default();
            if self.events.len() > mark || matches!(failure, Failure::Panicked) {
                self.events.truncate(mark);
                self.fleet = self.base.clone();
                self.events.iter().for_each(|event| self.fleet.apply(event));
            }
        }
        result
    }

    pub fn finish(self) -> (Fleet, Vec<Event>) {
        (self.fleet, self.events)
    }

    fn emit(&mut self, event: Event) {
        self.fleet.apply(&event);
        self.events.push(event);
    }
}

//! One transaction's worth of work: deadlines, commands and backlog, run on a copy of the fleet and kept as events.
//!
//! `commands`, `deadlines`, `heartbeats` and `backlog` are the four sources of work. Each edits objects or marks
//! workloads dirty, and then runs a `pass`, which decides them, and then the `pending` pods, for as long as there is time.
//! They share only the [`Scheduler`].

mod apply;
mod attempts;
mod backlog;
mod commands;
mod deadlines;
mod decider;
mod heartbeats;
mod journal;
mod moves;
mod objects;
mod pass;
mod pending;
mod scheduler;
mod snapshot;

use std::panic::{AssertUnwindSafe, catch_unwind};

use self::scheduler::Scheduler;
use super::{
    command::{Command, Outcome, Written},
    event::Event,
    liveness::Liveness,
    state::Fleet,
};
use crate::model::{Refusal, Time};

pub struct Batch<'a>(Scheduler<'a>);

/// Either way, the command changed nothing.
#[derive(Debug)]
pub enum Failure {
    Refused(Refusal),
    Panicked,
}

impl<'a> Batch<'a> {
    /// Once `out_of_time` says so, each step still makes a little progress, and leaves the rest to a later batch.
    pub fn new(fleet: Fleet, now: Time, out_of_time: &'a dyn Fn() -> bool) -> Self {
        Self(Scheduler::new(fleet, now, Some(out_of_time)))
    }

    /// For a simulation, which defers nothing.
    pub fn unhurried(fleet: Fleet, now: Time) -> Self {
        Self(Scheduler::new(fleet, now, None))
    }

    /// Runs a caller's command. If all that it does is change clusters, the search for the placements that this affects
    /// is left until later in the batch, so that reports which arrive together share one scan.
    pub fn run(&mut self, command: &Command) -> Result<Outcome, Failure> {
        let savepoint = self.0.savepoint();
        let result = catch_unwind(AssertUnwindSafe(|| {
            let outcome = commands::edit(&mut self.0, command)?;
            let deferred = pass::settle_unless_only_clusters_changed(&mut self.0);
            Ok(commands::conclude(&self.0, &savepoint, command, outcome, deferred))
        }));
        match result {
            Ok(Ok(outcome)) => Ok(outcome),
            Ok(Err(refusal)) => {
                self.0.roll_back(savepoint);
                Err(Failure::Refused(refusal))
            }
            Err(_) => {
                self.0.roll_back_after_panic(savepoint);
                Err(Failure::Panicked)
            }
        }
    }

    /// Runs a command in a simulation, where the fleet may be a snapshot. After a refusal the batch must be dropped.
    pub fn simulate(&mut self, command: &Command) -> Result<Outcome, Refusal> {
        let savepoint = self.0.savepoint();
        snapshot::reopen_imported(&mut self.0, command);
        let before = self.0.fleet().clone();
        let mut outcome = commands::edit(&mut self.0, command)?;
        for (key, ..) in outcome.written.iter().filter(|(_, written, _)| *written == Written::Changed) {
            if let [Some(old), Some(new)] = [&before, self.0.fleet()].map(|fleet| fleet.object(key)) {
                outcome.edited.insert(key.clone(), [old.object.clone(), new.object.clone()]);
            }
        }
        snapshot::requeue_undecided_ahead(&mut self.0, command);
        let deferred = pass::settle(&mut self.0);
        Ok(commands::conclude(&self.0, &savepoint, command, outcome, deferred))
    }

    /// Whatever there is no time for stays due, and is the first thing that the next batch does.
    pub fn fire_deadlines(&mut self) {
        deadlines::fire(&mut self.0);
    }

    /// Sets and lifts the taints of silence, and the brake.
    pub fn judge(&mut self, liveness: &Liveness) {
        heartbeats::check(&mut self.0, liveness);
    }

    /// What [`Self::judge`] would do to the brakes if no target fell silent or returned. A forecast assumes that.
    pub fn release_brakes(&mut self) {
        heartbeats::release_brakes(&mut self.0);
    }

    /// Does work that was deferred. If there was any, it always does some.
    pub fn drain_backlog(&mut self) {
        let had_backlog = self.0.fleet().has_backlog();
        pass::settle(&mut self.0);
        // Work that has only just run out of time would be set up again for nothing.
        if had_backlog || (self.0.fleet().has_backlog() && !self.0.is_out_of_time()) {
            backlog::drain(&mut self.0);
        }
    }

    pub fn finish(mut self) -> (Fleet, Vec<Event>) {
        pass::settle(&mut self.0);
        self.0.finish()
    }
}

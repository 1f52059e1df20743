//! What the steps of a batch share: its journal, its time, and the work that its edits have left to do.

use std::{collections::BTreeSet, mem::take};

use super::journal::Journal;
use crate::{
    fleet::{
        cluster_change::ClusterChange,
        command::Note,
        dirty::WorkItem,
        edit::Editor,
        event::Event,
        impact::{Edit, Edits, Impact},
        plan::{Interrupted, Pass, Plan, plan},
        state::Fleet,
    },
    model::{Object, ObjectKey, Time, WorkloadKey},
    proto::stored::{Audit, Completion, Control},
};

/// Finished tasks are logged together, up to this many.
pub const TASKS_PER_COMPLETION: usize = 64;

pub struct Scheduler<'a> {
    journal: Journal,
    pub now: Time,
    /// `None` in a simulation.
    pub out_of_time: Option<&'a dyn Fn() -> bool>,
    /// The edits whose impact is still to be assessed, and the fleet before the first of them.
    edits: Option<(Fleet, Vec<Edit>)>,
    /// Between commands it holds only cluster changes.
    pub impact: Impact,
    /// That of the next edit, while a command is making its edits.
    pub audit: Option<Audit>,
    /// Workloads in the backlog that have now been decided.
    completed: BTreeSet<WorkloadKey>,
}

pub struct Savepoint {
    events: usize,
    cluster_changes: Vec<ClusterChange>,
}

impl<'a> Scheduler<'a> {
    pub fn new(fleet: Fleet, now: Time, out_of_time: Option<&'a dyn Fn() -> bool>) -> Self {
        let journal = Journal::new(fleet);
        Self {
            journal,
            now,
            out_of_time,
            edits: None,
            impact: Impact::default(),
            audit: None,
            completed: BTreeSet::new(),
        }
    }

    pub fn fleet(&self) -> &Fleet {
        self.journal.fleet()
    }

    /// The fleet, and what is left to do about it.
    pub fn split(&mut self) -> (&Fleet, &mut Impact) {
        (self.journal.fleet(), &mut self.impact)
    }

    pub fn editor<'e>(&'e self, note: &'e Note, warnings: &'e mut Vec<String>) -> Editor<'e> {
        Editor { fleet: self.fleet(), note, now: self.now, warnings }
    }

    pub fn is_out_of_time(&self) -> bool {
        self.out_of_time.is_some_and(|out_of_time| out_of_time())
    }

    pub fn emit(&mut self, event: Event) {
        self.journal.append(event);
    }

    /// Logs the change, if it is one.
    pub fn edit_control(&mut self, change: impl FnOnce(&mut Control)) {
        let mut control = self.fleet().control().clone();
        change(&mut control);
        if control != *self.fleet().control() {
            self.emit(Event::Control(control));
        }
    }

    /// Stores or deletes an object that is not a workload.
    pub fn apply(&mut self, edit: Edit) {
        let (key, after) = (edit.key.clone(), edit.after.clone());
        self.edits.get_or_insert_with(|| (self.journal.fleet().clone(), Vec::new())).1.push(edit);
        self.log_edit(&key, after);
    }

    /// Logs an object's new version, or its deletion, with what the audit trail needs.
    pub fn log_edit(&mut self, key: &ObjectKey, after: Option<Object>) {
        let previous = self.fleet().object(key).map(|stored| stored.object.bytes().clone()).unwrap_or_default();
        let audit = Some(Audit { previous, ..self.audit.clone().unwrap_or_default() });
        self.audit.iter_mut().for_each(|audit| audit.ordinal += 1);
        self.emit(match after {
            Some(object) => Event::Put(object, audit),
            None => Event::Deleted(key.clone(), audit),
        });
    }

    /// Brings `impact` up to date with the edits.
    pub fn assess(&mut self) {
        if let Some((before, edits)) = self.edits.take() {
            self.impact.assess(&Edits { before: &before, after: self.journal.fleet(), edits: &edits });
        }
    }

    /// Decides one workload, and with that does any task that the backlog has for it.
    pub fn decide(&mut self, key: &WorkloadKey, item: WorkItem, pass: &Pass<'_>) -> Result<(), Interrupted> {
        let plan = plan(self.fleet(), key, item, pass)?;
        self.record(plan);
        Ok(())
    }

    pub fn record(&mut self, Plan { events, decided }: Plan) {
        for event in events {
            if let Event::Decided(delta) = &event {
                self.impact.after_decision(self.journal.fleet(), delta);
            }
            self.emit(event);
        }
        let fleet = self.journal.fleet();
        self.completed.extend(decided.into_iter().filter(|key| fleet.task(key).is_some()));
        if self.completed.len() >= TASKS_PER_COMPLETION {
            self.log_completed();
        }
    }

    /// For a plan that leaves its workloads still to be decided.
    pub fn record_step(&mut self, plan: Plan) {
        self.record(Plan { decided: vec![], ..plan });
    }

    /// Whether the workload's task is done, though the backlog still lists it.
    pub fn has_completed(&self, key: &WorkloadKey) -> bool {
        self.completed.contains(key)
    }

    pub fn log_completed(&mut self) {
        let workloads: Vec<_> = take(&mut self.completed).iter().map(Into::into).collect();
        if !workloads.is_empty() {
            self.emit(Event::Completed(Completion { workloads, ..Completion::default() }));
        }
    }

    /// The events since a savepoint.
    pub fn events_since(&self, savepoint: &Savepoint) -> &[Event] {
        self.journal.events_from(savepoint.events)
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint { events: self.journal.len(), cluster_changes: self.impact.cluster_changes.clone() }
    }

    pub fn roll_back(&mut self, Savepoint { events, cluster_changes }: Savepoint) {
        if self.journal.len() > events {
            self.journal.truncate(events);
        }
        self.edits = None;
        self.audit = None;
        self.impact = Impact { cluster_changes, ..Impact::default() };
        self.completed.clear();
    }

    /// A panic may have left an event half applied, so the fleet is rebuilt even if none was logged.
    pub fn roll_back_after_panic(&mut self, savepoint: Savepoint) {
        self.journal.truncate(savepoint.events);
        self.roll_back(savepoint);
    }

    pub fn finish(self) -> (Fleet, Vec<Event>) {
        self.journal.finish()
    }
}

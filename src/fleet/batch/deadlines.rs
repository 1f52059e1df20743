//! What happens with no caller: tolerations run out, taints end, scores expire and targets fall silent.

use super::Batch;
use crate::{
    fleet::{
        Event, Fleet, Liveness, Note, Outcome,
        agenda::Item,
        cause,
        decide::{first_notice, requirements_as_placed},
        edit::taints,
        state::Term,
    },
    model::{Kind, Name, Object, ObjectKey, Refusal, Taint, TargetKind},
    proto::{
        Cause,
        cause::Type,
        stored::{Brake, Control},
    },
};

/// Terms that end at the same moment are decided together, so that their pods go by priority, but no more than this.
const MOST_AT_ONCE: usize = 1024;

impl Batch<'_> {
    /// Whatever there is no time for stays due, and is the first thing that the next batch does.
    pub fn fire_deadlines(&mut self) {
        loop {
            let mark = self.events.len();
            // A taint that has ended must be gone before any deadline that it set is looked at.
            if self.fire_timers() {
                self.settle();
            } else {
                self.call_due_terms();
                let (mut leftovers, _) = self.work_through();
                leftovers.retain(|(_, item)| !item.task.urgent);
                self.defer(leftovers);
            }
            if self.events.len() == mark || (self.out_of_time)() {
                return;
            }
        }
    }

    fn fire_timers(&mut self) -> bool {
        let due = self.fleet.clocks.timers.iter().take_while(|(time, _)| *time <= self.now).take(MOST_AT_ONCE);
        let objects: Vec<Object> = due.filter_map(|(_, key)| Some(self.fleet.object(key)?.object.clone())).collect();
        let now = self.now;
        for object in &objects {
            let has_ended = |taint: &Taint| taint.until.is_some_and(|until| until <= now);
            if let Some(ended) = object.taints().iter().find(|taint| has_ended(taint)) {
                let note = Note {
                    reason: ended.origin.reason.clone(),
                    actor: ended.origin.actor.clone(),
                    traceparent: ended.origin.traceparent.clone(),
                };
                self.rewrite(taints::without(object, has_ended), &note);
            } else if let Ok(expired) = self.editor(&Note::default(), &mut Outcome::default()).merge(object) {
                self.put_for(expired, |key, _, _| cause::of_score_expiry(key));
            }
        }
        !objects.is_empty()
    }

    fn call_due_terms(&mut self) {
        let (fleet, agenda) = (&self.fleet, &mut self.pending.agenda);
        let turn = fleet.clocks.paced.get_min().filter(|_| fleet.next_turn() <= self.now);
        let first = fleet.clocks.running.get_min().map(|term| term.deadline).filter(|deadline| *deadline <= self.now);
        let ending = fleet.clocks.running.iter().take_while(|term| Some(term.deadline) == first).take(MOST_AT_ONCE);
        for (term, was_paced) in turn.map(|term| (term, true)).into_iter().chain(ending.map(|term| (term, false))) {
            agenda.clusters.insert(term.target.clone());
            agenda.add(&term.workload, Item::repair(&cause_of(fleet, term, was_paced)).urgent().narrow());
        }
    }

    /// Sets and lifts the taints of silence, and the brake.
    pub fn judge(&mut self, liveness: &Liveness) {
        for kind in TargetKind::ALL {
            let survey = liveness.survey(&self.fleet, kind, self.now);
            let was_braked = self.fleet.is_braked(kind);
            self.set_brake(kind, survey.brake);
            let note = Note::default();
            let find = |batch: &Self, name: &Name| {
                Some(batch.fleet.object(&ObjectKey::global(kind.kind(), name.clone()))?.object.clone())
            };
            for (name, grace_ended) in &survey.fallen {
                let Some(target) = find(self, name) else { continue };
                let tainted = self
                    .editor(&note, &mut Outcome::default())
                    .add_taint(&target, &Taint::for_silence(kind, *grace_ended));
                self.rewrite(tainted, &note);
            }
            for target in survey.returned.iter().filter_map(|name| find(self, name)).collect::<Vec<_>>() {
                self.rewrite(taints::without(&target, Taint::is_for_silence), &note);
            }
            if was_braked != self.fleet.is_braked(kind) {
                self.review_holds(kind);
            }
        }
        self.settle();
    }

    /// What [`Self::judge`] would do to the brakes if no target fell silent or returned. A forecast assumes that.
    pub fn release_brakes(&mut self) {
        for kind in TargetKind::ALL {
            if self.fleet.brake_release(kind).is_some_and(|release| release <= self.now) {
                self.set_brake(kind, None);
                self.review_holds(kind);
                self.settle();
            }
        }
    }

    fn set_brake(&mut self, kind: TargetKind, brake: Option<Brake>) {
        if brake != self.fleet.brake(kind) {
            self.emit(Event::Control(match (kind, self.fleet.control().clone()) {
                (TargetKind::Cluster, control) => Control { cluster_brake: brake, ..control },
                (TargetKind::Node, control) => Control { node_brake: brake, ..control },
            }));
        }
    }

    /// When the brake lets go, what it held goes. When it trips, evictions that were waiting their turn come under it.
    fn review_holds(&mut self, kind: TargetKind) {
        let (fleet, agenda) = (&self.fleet, &mut self.pending.agenda);
        let cause = cause::of_brake(kind, fleet.is_braked(kind));
        let paced = fleet.clocks.paced.iter().map(|term| (&term.workload, &term.target));
        let held = fleet.clocks.braked.iter().map(|(workload, target)| (workload, target)).chain(paced);
        for (workload, target) in held.filter(|(_, target)| fleet.is_silent(kind, target)) {
            agenda.clusters.insert(target.clone());
            agenda.add(workload, Item::repair(&cause).urgent().narrow());
        }
    }

    /// Removing a taint, or adding that of silence, cannot make a stored target invalid.
    fn rewrite(&mut self, target: Result<Object, Refusal>, note: &Note) {
        debug_assert!(target.is_ok(), "{target:?}");
        if let Ok(target) = target {
            self.put(target, note);
        }
    }
}

fn cause_of(fleet: &Fleet, term: &Term, was_paced: bool) -> Cause {
    let cause = || {
        let object = &fleet.workload(&term.workload)?.object;
        let target = fleet.targets(TargetKind::hosting(object.key().kind)).get(&term.target)?;
        let notice = if object.key().kind == Kind::Pod {
            let requirements = requirements_as_placed(
                &object.pod()?.requirements,
                fleet.decision(&term.workload)?.summary.reservation.as_ref(),
            );
            first_notice(target, &requirements.tolerations, term.deadline)
        } else {
            first_notice(target, &object.placement()?.tolerations, term.deadline)
        };
        Some(cause::of_deadline(target, &notice?, was_paced))
    };
    // The taint may have changed since, with the work of following that up still in the backlog.
    cause().unwrap_or_else(|| Cause {
        r#type: Type::Deadline.into(),
        message: format!("a deadline on {} came", term.target),
        ..Cause::default()
    })
}

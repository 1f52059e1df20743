//! Whose a taint is, and when it was added.
//!
//! A manifest owns only the taints that it declares. Those from `AddTaint` and from silence survive it.

use super::{Editor, status};
use crate::{
    fleet::{Fleet, Note},
    model::{Object, Refusal, Source, Taint, Time},
    proto::{self as pb, object::Kind as Stated, taint::Origin},
};

impl Editor<'_> {
    pub(super) fn merge_taints(&mut self, stated: &Object, stored: &[Taint]) -> Vec<Taint> {
        let is_foreign = |taint: &&Taint| taint.origin.source() != Source::Unspecified;
        let mut merged = Vec::new();
        for declared in stated.taints() {
            match stored.iter().filter(is_foreign).find(|foreign| foreign.same_key_and_effect(declared)) {
                Some(foreign) if foreign.same_taint(declared) => {}
                Some(foreign) => self.warnings.push(format!(
                    "{}: the taint {foreign} was set by hand, and stands in place of {declared} until it is removed",
                    stated.key()
                )),
                // A dump that was taken during an outage must not bring the outage back.
                None if declared.is_for_silence() && self.fleet.object(stated.key()).is_some() => {
                    self.warnings.push(format!("{}: {declared} is left out, as only silence sets it", stated.key()))
                }
                None if declared.until.is_some_and(|until| until <= self.now) => {}
                None => merged.push(self.stamp(declared, stored)),
            }
        }
        merged.extend(stored.iter().filter(is_foreign).cloned());
        let only_reordered = merged.len() == stored.len()
            && merged.iter().all(|taint| stored.contains(taint))
            && stored.iter().all(|taint| merged.contains(taint));
        if only_reordered { stored.to_vec() } else { merged }
    }

    /// The target with the taint, in place of any that has its key and effect.
    pub fn add_taint(&mut self, target: &Object, stated: &Taint) -> Result<Object, Refusal> {
        let stamped = self.stamp(stated, target.taints());
        if !stated.is_stamped() && stamped.time_added > self.now {
            let key = target.key();
            let planned = stamped.time_added;
            self.warnings.push(format!("{key}: {stated} keeps its planned start, {planned}; give a time to move it"));
        }
        let replaced = target.taints().iter().find(|taint| taint.same_key_and_effect(stated));
        if let Some(replaced) = replaced.filter(|replaced| self.is_another_window(replaced, &stamped)) {
            let until = replaced.until.map(|until| format!(" until {until}")).unwrap_or_default();
            self.warnings.push(format!(
                "{}: this replaces {replaced} from {}{until}; to have both, give them different keys",
                target.key(),
                replaced.time_added
            ));
        }
        let mut taints = target.taints().to_vec();
        let position = taints.iter().position(|taint| taint.same_key_and_effect(stated)).unwrap_or(taints.len());
        taints.retain(|taint| !taint.same_key_and_effect(stated));
        taints.insert(position, stamped);
        with(target, &taints)
    }

    /// Whether one of the two is planned, and they start at different times.
    fn is_another_window(&self, old: &Taint, new: &Taint) -> bool {
        old.time_added != new.time_added && old.time_added.max(new.time_added) > self.now
    }

    /// Stating a taint again keeps its time, and if nothing else differs, the note of whoever first set it.
    fn stamp(&self, stated: &Taint, stored: &[Taint]) -> Taint {
        let earlier = stored.iter().find(|taint| taint.same_taint(stated));
        let time_added =
            if stated.is_stamped() { stated.time_added } else { earlier.map_or(self.now, |taint| taint.time_added) };
        let terms = (time_added, stated.until, stated.origin.source);
        if let Some(same) = earlier.filter(|taint| (taint.time_added, taint.until, taint.origin.source) == terms) {
            return same.clone();
        }
        // A dump carries the source and the reason over, but nobody can state who they are.
        let reason = if stated.origin.reason.is_empty() { &self.note.reason } else { &stated.origin.reason };
        let origin = Origin {
            source: stated.origin.source,
            reason: reason.clone(),
            actor: self.note.actor.clone(),
            traceparent: self.note.traceparent.clone(),
        };
        Taint { time_added, origin, ..stated.clone() }
    }
}

impl Fleet {
    /// A target that a caller brought to a question, with the dates and defaults that it would get if it were applied.
    pub fn stamped(&self, target: &Object, now: Time) -> Result<Object, Refusal> {
        let editor = Editor { fleet: self, note: &Note::default(), now, warnings: &mut Vec::new() };
        let stored = self.object(target.key()).map_or(&[][..], |stored| stored.object.taints());
        let mut message = target.to_message();
        status::default_allocatable(&mut message);
        set(&mut message, &target.taints().iter().map(|taint| editor.stamp(taint, stored)).collect::<Vec<_>>());
        target.revise(&message)
    }
}

pub fn without(target: &Object, is_removed: impl Fn(&Taint) -> bool) -> Result<Object, Refusal> {
    with(target, &target.taints().iter().filter(|taint| !is_removed(taint)).cloned().collect::<Vec<_>>())
}

fn with(target: &Object, taints: &[Taint]) -> Result<Object, Refusal> {
    let mut message = target.to_message();
    set(&mut message, taints);
    target.revise(&message)
}

pub(super) fn set(target: &mut pb::Object, taints: &[Taint]) {
    let taints = taints.iter().map(Taint::to_message).collect();
    match &mut target.kind {
        Some(Stated::ManagedCluster(cluster)) => cluster.spec.get_or_insert_default().taints = taints,
        Some(Stated::Node(node)) => node.spec.get_or_insert_default().taints = taints,
        _ => {}
    }
}

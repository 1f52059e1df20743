//! From a taint to the targets that have it. A fleet has few distinct taints, and most can be checked once for all their targets.

use std::sync::Arc;

use imbl::OrdMap;

use super::{Slot, Slots, Targets};
use crate::{
    model::{Effect, Name, Severity, Taint, Time, Toleration},
    schedule::TaintDeadline,
};

/// By key, value and effect.
#[derive(Clone, Default)]
pub struct TaintIndex(OrdMap<(Name, Name, Effect), Arc<Tainted>>);

#[derive(Clone)]
struct Tainted {
    slots: Slots,
    /// The taint as if it had always been there.
    timeless: Taint,
    /// No target got it later than this.
    latest: Time,
}

impl TaintIndex {
    pub fn update(&mut self, slot: Slot, old: &[Taint], new: &[Taint]) {
        let identity = |taint: &Taint| (taint.key.clone(), taint.value.clone(), taint.effect);
        for identity in old.iter().map(identity) {
            let Some(tainted) = self.0.get_mut(&identity).map(Arc::make_mut) else { continue };
            if tainted.slots.remove(slot) && tainted.slots.is_empty() {
                self.0.remove(&identity);
            }
        }
        for taint in new {
            let timeless = Taint { value: taint.value.clone(), ..Taint::timeless(&taint.key, taint.effect) };
            let first = || Arc::new(Tainted { slots: Slots::new(), timeless, latest: Time::FIRST });
            let tainted = Arc::make_mut(self.0.entry(identity(taint)).or_insert_with(first));
            tainted.slots.insert(slot);
            tainted.latest = tainted.latest.max(taint.time_added);
        }
    }
}

impl Targets {
    /// The targets with a taint that evicts or bars, and that no toleration matches, whatever its dates.
    pub(in crate::schedule) fn untolerated(&self, tolerations: &[Toleration]) -> impl Iterator<Item = &Slots> {
        let counts = |taint: &Taint| {
            taint.severity() != Severity::Discourages && !tolerations.iter().any(|toleration| toleration.matches(taint))
        };
        self.taints.0.values().filter(move |tainted| counts(&tainted.timeless)).map(|tainted| &tainted.slots)
    }

    /// For each taint of a severity, the targets among these on which it counts against the tolerations now.
    pub(in crate::schedule) fn due(
        &self,
        severity: Severity,
        tolerations: &[Toleration],
        among: &Slots,
        now: Time,
    ) -> impl Iterator<Item = Slots> {
        let due = move |Tainted { slots, timeless, latest }: &Tainted| {
            let deadline = TaintDeadline::of(timeless, tolerations)?;
            let tainted = among & slots;
            if !deadline.tolerated && *latest <= now {
                return Some(tainted);
            }
            // It is tolerated for a while, or planned for later, so each target's own dates decide.
            let is_due =
                |taint: &Taint| TaintDeadline::of(taint, tolerations).is_some_and(|deadline| deadline.is_due(now));
            let counts = |slot: &Slot| {
                self.at(*slot)
                    .is_some_and(|target| target.taints.iter().any(|taint| taint.same_taint(timeless) && is_due(taint)))
            };
            let tolerated_for = deadline.at.since(timeless.time_added);
            let is_old_enough = |slot: &Slot| self.tainted_since[*slot].plus(tolerated_for) <= now;
            Some(tainted.iter().filter(is_old_enough).filter(counts).collect())
        };
        self.taints
            .0
            .values()
            .filter(move |tainted| tainted.timeless.severity() == severity)
            .filter_map(move |tainted| due(tainted))
    }
}

//! From a taint to the targets that have it. A fleet has few distinct taints, and most are judged once for all.

use std::sync::Arc;

use imbl::OrdMap;

use super::{Slot, Slots, Targets};
use crate::{
    model::{Effect, Name, Severity, Taint, Time, Toleration},
    schedule::TaintDeadline,
};

/// By key, value and effect.
#[derive(Clone, Default)]
pub struct TaintIndex(OrdMap<(Name, Name, Effect), Arc<Bearers>>);

#[derive(Clone)]
struct Bearers {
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
            let Some(bearers) = self.0.get_mut(&identity).map(Arc::make_mut) else { continue };
            if bearers.slots.remove(slot) && bearers.slots.is_empty() {
                self.0.remove(&identity);
            }
        }
        for taint in new {
            let timeless = Taint { value: taint.value.clone(), ..Taint::timeless(&taint.key, taint.effect) };
            let first = || Arc::new(Bearers { slots: Slots::new(), timeless, latest: Time::FIRST });
            let bearers = Arc::make_mut(self.0.entry(identity(taint)).or_insert_with(first));
            bearers.slots.insert(slot);
            bearers.latest = bearers.latest.max(taint.time_added);
        }
    }
}

impl Targets {
    /// For each taint of a severity, the targets among these on which it counts against the tolerations now.
    pub(in crate::schedule) fn due(
        &self,
        severity: Severity,
        tolerations: &[Toleration],
        among: &Slots,
        now: Time,
    ) -> impl Iterator<Item = Slots> {
        let judge = move |Bearers { slots, timeless, latest }: &Bearers| {
            let notice = TaintDeadline::of(timeless, tolerations)?;
            let bearers = among & slots;
            if !notice.tolerated && *latest <= now {
                return Some(bearers);
            }
            // It is tolerated for a while, or planned for later, so each target's own dates decide.
            let is_due = |taint: &Taint| TaintDeadline::of(taint, tolerations).is_some_and(|notice| notice.is_due(now));
            let counts = |slot: &Slot| {
                self.at(*slot)
                    .is_some_and(|target| target.taints.iter().any(|taint| taint.same_taint(timeless) && is_due(taint)))
            };
            let patience = notice.deadline.since(timeless.time_added);
            let is_old_enough = |slot: &Slot| self.tainted_since[*slot].plus(patience) <= now;
            Some(bearers.iter().filter(is_old_enough).filter(counts).collect())
        };
        self.taints
            .0
            .values()
            .filter(move |bearers| bearers.timeless.severity() == severity)
            .filter_map(move |bearers| judge(bearers))
    }
}

//! Taints that evict or bar must be tolerated. An unschedulable node counts as having one that bars, and so does a
//! silent target, unless its silence is tolerated for ever.

use crate::{
    model::{Effect, Severity, Taint, Target, Time, Toleration},
    schedule::{Context, Rejection, Slot, Slots, TaintDeadline, index::retain},
};

pub(super) fn feasible(context: &Context<'_>, tolerations: &[Toleration], slots: &Slots) -> Slots {
    let Context { targets, current, now, .. } = context;
    let evicted = targets.due(Severity::Evicts, tolerations, slots, *now);
    let barred = targets.due(Severity::Bars, tolerations, slots, *now).map(|barred| barred - current);
    let left = slots - Slots::union(evicted.chain(barred));
    retain(&left, &targets.flags.silent, |slot| {
        targets
            .at(slot)
            .is_some_and(|target| blocking_taints(target, tolerations, current.contains(slot), *now).next().is_none())
    })
}

pub(super) fn reasons<'a>(
    context: &Context<'_>,
    tolerations: &[Toleration],
    slot: Slot,
    target: &'a Target,
) -> Vec<Rejection<'a>> {
    blocking_taints(target, tolerations, context.current.contains(slot), context.now).collect()
}

/// The taints that keep the workload off the target now. If it is already there, only evicting taints do.
pub fn blocking_taints<'a>(
    target: &'a Target,
    tolerations: &[Toleration],
    is_current: bool,
    now: Time,
) -> impl Iterator<Item = Rejection<'a>> {
    let applies = move |taint: &&Taint| match taint.severity() {
        Severity::Evicts => true,
        Severity::Bars => !is_current,
        Severity::Discourages => false,
    };
    let deadlines = target.taints.iter().filter(applies).filter_map(|taint| TaintDeadline::of(taint, tolerations));
    deadlines.filter_map(move |deadline| match deadline.is_due(now) {
        true => Some(Rejection::Tainted(deadline)),
        false => (deadline.taint.is_for_silence() && !is_current).then_some(Rejection::Silent),
    })
}

pub(super) fn schedulable(context: &Context<'_>, tolerations: &[Toleration], slots: &Slots) -> Slots {
    let closed = &context.targets.flags.closed;
    if closed.is_empty() || tolerates_cordon(tolerations) { slots.clone() } else { slots - (closed - &context.current) }
}

pub(super) fn cordon_reasons<'a>(
    context: &Context<'_>,
    tolerations: &[Toleration],
    slot: Slot,
    node: &Target,
) -> Vec<Rejection<'a>> {
    let is_cordoned = node.closed && !context.current.contains(slot) && !tolerates_cordon(tolerations);
    Vec::from_iter(is_cordoned.then_some(Rejection::Unschedulable))
}

fn tolerates_cordon(tolerations: &[Toleration]) -> bool {
    let cordon = Taint::timeless("node.kubernetes.io/unschedulable", Effect::NoSchedule);
    tolerations.iter().any(|toleration| toleration.matches(&cordon))
}

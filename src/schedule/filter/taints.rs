//! Taints that evict or bar must be tolerated. An unschedulable node counts as having one that bars, and so does a
//! silent target, unless its silence is tolerated for ever.

use roaring::MultiOps;

use crate::{
    model::{Effect, Severity, Taint, Target, Toleration},
    schedule::{Context, Rejection, Slot, Slots, bars, index::sift},
};

pub(super) fn keep(context: &Context<'_>, tolerations: &[Toleration], slots: &Slots) -> Slots {
    let Context { targets, current, now, .. } = context;
    let evicted = targets.due(Severity::Evicts, tolerations, slots, *now);
    let barred = targets.due(Severity::Bars, tolerations, slots, *now).map(|barred| barred - current);
    let left = slots - evicted.chain(barred).union();
    sift(&left, &targets.marks.silent, |slot| {
        targets.at(slot).is_some_and(|target| bars(target, tolerations, current.contains(slot), *now).next().is_none())
    })
}

pub(super) fn object<'a>(
    context: &Context<'_>,
    tolerations: &[Toleration],
    slot: Slot,
    target: &'a Target,
) -> Vec<Rejection<'a>> {
    bars(target, tolerations, context.current.contains(slot), context.now).collect()
}

pub(super) fn keep_schedulable(context: &Context<'_>, tolerations: &[Toleration], slots: &Slots) -> Slots {
    let closed = &context.targets.marks.closed;
    if closed.is_empty() || tolerates_cordon(tolerations) { slots.clone() } else { slots - (closed - &context.current) }
}

pub(super) fn object_to_cordon<'a>(
    context: &Context<'_>,
    tolerations: &[Toleration],
    slot: Slot,
    node: &Target,
) -> Option<Rejection<'a>> {
    (node.closed && !context.current.contains(slot) && !tolerates_cordon(tolerations))
        .then_some(Rejection::Unschedulable)
}

fn tolerates_cordon(tolerations: &[Toleration]) -> bool {
    let cordon = Taint::timeless("node.kubernetes.io/unschedulable", Effect::NoSchedule);
    tolerations.iter().any(|toleration| toleration.matches(&cordon))
}

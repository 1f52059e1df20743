//! A node must have room for one more pod, and for all that the pod requests.

use crate::{
    model::{Amount, Name, PODS, Requests, Target},
    schedule::{
        Context, Rejection, Slot, Slots,
        index::{Gauge, sift},
    },
};

pub(super) fn keep(context: &Context<'_>, requests: &Requests, slots: &Slots) -> Slots {
    let nodes = context.targets;
    let share = Gauge::share(requests);
    let others: Vec<_> = requests.iter().filter(|(resource, _)| Gauge::position(resource).is_none()).collect();
    sift(slots, &nodes.marks.limited, |slot| {
        let Gauge { room, load, .. } = &nodes.gauges[slot];
        let has = |&(resource, amount): &(&Name, Amount)| {
            nodes.at(slot).is_some_and(|node| nodes.load(slot, resource) + amount <= node.room(resource))
        };
        (0..3).all(|index| share[index] == 0 || load[index] + share[index] <= room[index]) && others.iter().all(has)
    })
}

pub(super) fn object<'a>(context: &Context<'_>, requests: &Requests, slot: Slot, node: &Target) -> Vec<Rejection<'a>> {
    if node.allocatable.is_empty() {
        return vec![];
    }
    let lack = |(resource, amount): (&Name, Amount)| {
        let short_by = context.targets.load(slot, resource) + amount - node.room(resource);
        (short_by > 0).then(|| Rejection::Lacks { resource: resource.clone(), short_by })
    };
    requests.iter().chain([(&Name::new_static(PODS), 1)]).filter_map(lack).collect()
}

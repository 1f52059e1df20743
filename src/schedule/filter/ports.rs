//! Kubernetes' NodePorts: no pod on the node may hold a host port that clashes with one of the pod's.

use crate::{
    model::{Amount, HostPort},
    schedule::{Context, Rejection, Resident, Slot, Slots},
};

pub(super) fn feasible(context: &Context<'_>, ports: &[HostPort], slots: &Slots) -> Slots {
    let holders = ports.iter().flat_map(|port| context.targets.pods.holding(port));
    slots - holders.flat_map(|counts| counts.keys()).collect::<Slots>()
}

pub(super) fn reasons<'a>(context: &Context<'a>, ports: &'a [HostPort], slot: Slot) -> Vec<Rejection<'a>> {
    let reason = |port| Rejection::PortTaken { port, by: context.neighbour(slot, |it| clashes(port, it) > 0) };
    ports.iter().filter(|port| held(context, port, slot) > 0).map(reason).collect()
}

pub(super) fn share(ports: &[HostPort], resident: &Resident<'_>) -> Vec<Amount> {
    vec![ports.iter().map(|port| clashes(port, resident)).sum()]
}

pub(super) fn passes_without(context: &Context<'_>, ports: &[HostPort], slot: Slot, gone: &[Amount]) -> bool {
    ports.iter().map(|port| held(context, port, slot)).sum::<Amount>() == gone[0]
}

fn held(context: &Context<'_>, port: &HostPort, slot: Slot) -> Amount {
    context.targets.pods.holding(port).filter_map(|counts| counts.get(&slot)).copied().map(Amount::from).sum()
}

fn clashes(port: &HostPort, resident: &Resident<'_>) -> Amount {
    let clashing = resident.pod.requirements.host_ports.iter().filter(|held| held.clashes_with(port));
    clashing.map(|_| Amount::from(resident.count)).sum()
}

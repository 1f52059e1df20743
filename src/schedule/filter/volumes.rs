//! Kubernetes' VolumeBinding: the node must be able to reach the volume of each of the pod's claims, or to get one.

use crate::{
    model::{Body, Kind, Name, PodRequirements, Reach, Target},
    schedule::{Context, Rejection, Slots, TargetChange, rejection::VolumeFault},
};

/// The nodes that one claim allows.
struct Allowed<'a> {
    reach: &'a Reach,
    /// The volume, or `None` if it is still to be made.
    volume: Option<&'a Name>,
    node: Option<&'a Name>,
}

pub(super) fn feasible(context: &Context<'_>, pod: &PodRequirements, slots: &Slots) -> Slots {
    let nodes = context.targets;
    pod.claims.iter().fold(slots.clone(), |slots, claim| {
        let Ok(Allowed { reach: Reach(terms), node, .. }) = resolve(context, pod, claim) else { return Slots::new() };
        let slots = if node.is_some() { slots & nodes.slots_of(node) } else { slots };
        match terms {
            Some(terms) => Slots::union(terms.iter().map(|term| nodes.labels.select(term, &slots))),
            None => slots,
        }
    })
}

pub(super) fn reasons<'a>(context: &Context<'a>, pod: &'a PodRequirements, node: &Target) -> Vec<Rejection<'a>> {
    let fault = |claim| match resolve(context, pod, claim) {
        Err(fault) => Some(fault),
        Ok(Allowed { node: Some(selected), .. }) if *selected != node.name => Some(VolumeFault::MadeFor(selected)),
        Ok(Allowed { reach: Reach(terms), volume, .. }) => {
            let is_reached = terms.as_ref().is_none_or(|terms| terms.iter().any(|term| term.matches(&node.labels)));
            (!is_reached).then_some(volume.map_or(VolumeFault::OutsideTopologies, VolumeFault::OutOfReach))
        }
    };
    pod.claims.iter().filter_map(|claim| Some(Rejection::Volume { claim, fault: fault(claim)? })).collect()
}

/// Which labels a volume reads is not the pod's to know, so any label may matter.
pub(super) fn affected_by() -> Vec<TargetChange> {
    vec![TargetChange::AnyLabel]
}

fn resolve<'a>(context: &Context<'a>, pod: &PodRequirements, name: &Name) -> Result<Allowed<'a>, VolumeFault<'a>> {
    static EVERYWHERE: Reach = Reach(None);
    let objects = context.pod.map(|pod| pod.objects);
    let find = |kind, namespace: &str, name: &str| objects?.body(kind, namespace, name);
    let claim = match find(Kind::PersistentVolumeClaim, &pod.namespace, name) {
        Some(Body::Claim(claim)) if claim.is_terminating => return Err(VolumeFault::Terminating),
        Some(Body::Claim(claim)) => claim,
        _ if pod.waits_for_claims => return Err(VolumeFault::Missing),
        // A claim that Berth has not been given earns its pod a warning, and bars no node.
        _ => return Ok(Allowed { reach: &EVERYWHERE, volume: None, node: None }),
    };
    if let Some(volume) = &claim.volume {
        return match find(Kind::PersistentVolume, "", volume) {
            _ if !claim.is_bound => Err(VolumeFault::Unbound),
            Some(Body::Volume(reach)) => Ok(Allowed { reach, volume: Some(volume), node: None }),
            _ => Err(VolumeFault::NoVolume(volume)),
        };
    }
    let class = match claim.class.as_ref().map(|class| find(Kind::StorageClass, "", class)) {
        Some(Some(Body::StorageClass(class))) => Some(&**class),
        Some(_) => None,
        None => objects.and_then(|objects| objects.default_storage_class()),
    };
    match class.filter(|class| class.waits_for_consumer) {
        None => Err(VolumeFault::Unbound),
        Some(class) if !class.has_provisioner => Err(VolumeFault::NoProvisioner),
        Some(class) => Ok(Allowed { reach: &class.reach, volume: None, node: claim.selected_node.as_ref() }),
    }
}

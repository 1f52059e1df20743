//! Pods that keep apart. `benches/peer/bench_kube_scheduler.py --spread` makes the same objects.

use std::collections::HashSet;

use berth::{
    messages as pb,
    v1::{self, pod_affinity::Term, topology_spread_constraint::WhenUnsatisfiable},
};

use super::{map, metadata, nodes, number, upgraded};
use crate::{Result, api::Api};

/// An app has as many pods, so each must have a zone to itself.
pub const ZONES: usize = 10;
const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";

pub fn node(i: usize) -> pb::Node {
    let name = format!("node-{i:05}");
    let metadata = metadata(&name, [(HOSTNAME, &name), (ZONE, &format!("z{}", i % ZONES))]);
    pb::Node { metadata, spec: None, ..nodes::node(i) }
}

pub async fn place(api: Api, j: usize) -> Result<()> {
    let app = format!("app-{:04}", j / ZONES);
    let containers = nodes::pod_spec(j, nodes::millicores(j)).containers;
    let spec = Some(pb::pod::Spec { containers, ..Default::default() });
    let mut pod = upgraded(&pb::Pod { metadata: metadata(nodes::pod_name(j), [("app", &app)]), spec, status: None })?;

    let siblings = v1::LabelSelector::default().with_match_labels(map([("app", &app)]));
    let term = Term::default().with_label_selector(siblings.clone()).with_topology_key(HOSTNAME);
    let apart = v1::PodAffinity::default().with_required_during_scheduling_ignored_during_execution([term]);
    let even = v1::TopologySpreadConstraint::default().with_label_selector(siblings).with_topology_key(ZONE);
    let spec = pod.spec.get_or_insert_default();
    spec.affinity = Some(v1::Affinity::default().with_pod_anti_affinity(apart));
    spec.topology_spread_constraints =
        vec![even.with_max_skew(1).with_when_unsatisfiable(WhenUnsatisfiable::DoNotSchedule)];

    let decision = api.place_v1(v1::PlaceRequest::default().with_pod(pod)).await?;
    ensure!(decision.satisfied, "{} is not placed: {}", decision.name, decision.message);
    Ok(())
}

pub async fn check_all(api: &Api, pods: usize) -> Result<()> {
    let mut taken = HashSet::new();
    for decision in api.decisions("").await? {
        let node = decision.targets.first().ok_or("a pod has no node")?;
        let (app, zone) = (number(&decision.name)? / ZONES, number(&node.name)? % ZONES);
        ensure!(taken.insert((app, zone)), "app {app} has two pods in zone {zone}");
    }
    ensure!(taken.len() == pods, "{} of {pods} pods are stored", taken.len());
    Ok(())
}

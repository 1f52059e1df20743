//! The pod workload. `benches/peer/bench_kube_scheduler.py` makes the same objects.

use std::collections::HashMap;

use berth::messages::{
    self as pb, container, node, object::Kind, place_request::Workload, pod, taint::Effect, toleration::Operator,
};

use super::{map, metadata, number, taint};
use crate::{Result, api::Api};

const POOLS: usize = 4;
const NODE_CORES: usize = 32;
const NODE_PODS: usize = 110;

fn is_dedicated(i: usize) -> bool {
    i.is_multiple_of(10)
}

fn tolerates_dedicated(j: usize) -> bool {
    j.is_multiple_of(3)
}

pub fn millicores(j: usize) -> usize {
    100 + 100 * (j % 5)
}

fn mebibytes(j: usize) -> usize {
    128 * (1 + j % 4)
}

fn pool(number: usize) -> String {
    format!("p{}", number % POOLS)
}

fn node_name(i: usize) -> String {
    format!("node-{i:05}")
}

pub fn node(i: usize) -> pb::Node {
    let dedicated = is_dedicated(i).then(|| taint("dedicated", "batch", Effect::NoSchedule));
    let spot = i.is_multiple_of(7).then(|| taint("spot", "true", Effect::PreferNoSchedule));
    let room = map([("cpu", &NODE_CORES.to_string()), ("memory", "128Gi"), ("pods", &NODE_PODS.to_string())]);
    pb::Node {
        metadata: metadata(node_name(i), [("zone", &format!("z{}", i % 10)), ("pool", &pool(i))]),
        spec: Some(node::Spec { taints: dedicated.into_iter().chain(spot).collect(), unschedulable: false }),
        status: Some(node::Status { capacity: room.clone(), allocatable: room }),
    }
}

pub fn pod_name(j: usize) -> String {
    format!("pod-{j:05}")
}

pub fn pod(j: usize) -> pb::Pod {
    pb::Pod { metadata: metadata(pod_name(j), []), spec: Some(pod_spec(j, millicores(j))), status: None }
}

/// The same pod as a YAML document.
pub fn manifest(j: usize) -> String {
    let toleration = "{key: dedicated, operator: Equal, value: batch, effect: NoSchedule}";
    let tolerations = if tolerates_dedicated(j) { toleration } else { "" };
    let (name, pool, cpu, memory) = (pod_name(j), pool(j), millicores(j), mebibytes(j));
    format!(
        "---
apiVersion: v1
kind: Pod
metadata:
  name: {name}
spec:
  nodeSelector:
    pool: {pool}
  tolerations: [{tolerations}]
  containers:
    - name: main
      image: app:1
      resources:
        requests:
          cpu: {cpu}m
          memory: {memory}Mi
"
    )
}

pub fn pod_spec(j: usize, millicores: usize) -> pod::Spec {
    let requests = map([("cpu", &format!("{millicores}m")), ("memory", &format!("{}Mi", mebibytes(j)))]);
    let resources = Some(container::Resources { requests, ..Default::default() });
    let toleration = tolerates_dedicated(j).then(|| pb::Toleration {
        key: "dedicated".into(),
        operator: Operator::Equal.into(),
        value: "batch".into(),
        effect: Effect::NoSchedule.into(),
        toleration_seconds: None,
    });
    pod::Spec {
        containers: vec![pb::Container { name: "main".into(), image: "app:1".into(), resources, ..Default::default() }],
        node_selector: map([("pool", &pool(j))]),
        tolerations: toleration.into_iter().collect(),
        ..Default::default()
    }
}

pub async fn create(api: &Api, nodes: usize, pods: usize) -> Result<()> {
    api.create(nodes, |i| Kind::Node(node(i))).await?;
    api.create(pods, |j| Kind::Pod(pod(j))).await
}

/// The pods come with their nodes, as from a cluster that already runs them.
pub async fn create_running(api: &Api, nodes: usize, pods: usize) -> Result<()> {
    let running = |j: usize| {
        let i = j % (nodes - nodes % POOLS);
        let i = if is_dedicated(i) && !tolerates_dedicated(j) { i.abs_diff(POOLS) } else { i };
        let spec = pod::Spec { node_name: node_name(i), ..pod_spec(j, millicores(j)) };
        Kind::Pod(pb::Pod { spec: Some(spec), ..pod(j) })
    };
    api.create(nodes, |i| Kind::Node(node(i))).await?;
    api.create(pods, running).await
}

pub async fn place(api: Api, j: usize) -> Result<()> {
    check(&api.place(Workload::Pod(pod(j)), false).await?).map(drop)
}

/// Gives the numbers of the pod and of its node.
pub fn check(decision: &pb::Decision) -> Result<(usize, usize)> {
    let [target] = decision.targets.as_slice() else {
        return Err(format!("{} is not placed: {}", decision.name, decision.message).into());
    };
    let j = number(&decision.name)?;
    let i = number(&target.name)?;
    let allowed = i % POOLS == j % POOLS && (tolerates_dedicated(j) || !is_dedicated(i));
    ensure!(allowed, "{} may not run on {}", decision.name, target.name);
    Ok((j, i))
}

/// Checks that the server has this many pods, each rightly placed, and that no node is over its capacity.
pub async fn check_all(api: &Api, pods: usize) -> Result<()> {
    let decisions = api.decisions("").await?;
    ensure!(decisions.len() == pods, "{} of {pods} pods are stored", decisions.len());
    let mut used = HashMap::<usize, (usize, usize)>::new();
    for decision in &decisions {
        let (j, i) = check(decision)?;
        let (cpu, count) = used.entry(i).or_default();
        (*cpu, *count) = (*cpu + millicores(j), *count + 1);
        ensure!(*cpu <= NODE_CORES * 1000 && *count <= NODE_PODS, "node {i} has {count} pods that ask for {cpu}m");
    }
    Ok(())
}

//! Steps as the requests and batches that a server would make of them.

use std::ops::Bound;

use serde_json::{Value, json};

use super::steps::{Placement, Pod, Queue, Scoring, Severity, Step, TARGETS, Tick, Toleration};
use crate::{
    api::{Caller, write},
    fleet::{Batch, Command, Event, Failure, Fleet, Liveness, Restore},
    model::{Effect, Kind, TargetKind, Time, WorkloadKey},
    proto as pb,
};

const OCM: &str = "cluster.open-cluster-management.io/v1beta1";
const KUEUE: &str = "kueue.x-k8s.io/v1beta2";

pub fn time(tick: Tick) -> Time {
    Time::from_micros(1_800_000_000_000_000 + tick * 500_000)
}

pub fn target_name(on_node: bool, index: usize) -> String {
    format!("{}{index}", if on_node { 'n' } else { 'c' })
}

pub fn placement_key(index: usize) -> WorkloadKey {
    WorkloadKey::new(if index < 4 { "default" } else { "team" }, format!("placement{index}"))
}

pub fn pod_key(index: usize) -> WorkloadKey {
    WorkloadKey::new("default", format!("pod{index}"))
}

/// The second key is the one that silence uses, so that some workloads tolerate that too.
fn taint_key(on_node: bool, key: usize) -> String {
    let silence = crate::model::Taint::for_silence(target_kind(on_node), Time::FIRST);
    if key == 0 { "drain".into() } else { silence.key.into() }
}

fn target_kind(on_node: bool) -> TargetKind {
    if on_node { TargetKind::Node } else { TargetKind::Cluster }
}

/// The one change that a step makes, as `Preview` takes it. Empty for a step that no caller makes.
pub fn request(step: &Step, now: Tick) -> pb::PreviewRequest {
    let mut request = pb::PreviewRequest::default();
    let mut state = |kind: Kind, key: WorkloadKey, manifests: Option<Vec<Value>>| match manifests {
        Some(items) => {
            let manifest = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
            request.apply = Some(pb::ApplyRequest { manifest, ..Default::default() });
        }
        None => {
            let deletion = pb::Deletion { object: Some(key.object(kind).to_message()), expected_revision: None };
            request.delete = Some(pb::DeleteRequest { deletions: vec![deletion], ..Default::default() });
        }
    };
    let named = |name: String| WorkloadKey::new("", name);
    match step {
        Step::Cluster(index, cluster) => {
            let name = target_name(false, *index);
            let manifest = cluster.as_ref().map(|cluster| {
                let mut labels = json!({"production": cluster.production.to_string()});
                cluster.zone.inspect(|zone| labels["zone"] = json!(format!("z{zone}")));
                let memory = cluster.memory.map_or(json!({}), |memory| json!({"memory": memory}));
                let (api, status) = ("cluster.open-cluster-management.io/v1", json!({"capacity": memory, "allocatable": memory}));
                vec![json!({"apiVersion": api, "kind": "ManagedCluster", "metadata": {"name": name, "labels": labels}, "status": status})]
            });
            state(Kind::ManagedCluster, named(name), manifest);
        }
        Step::Score { cluster, value, seconds } => {
            let last = seconds.map(|seconds| Time::from_micros(time(now + 2 * seconds + 1).micros() - 1).to_string());
            let metadata = json!({"name": "usage", "namespace": target_name(false, *cluster)});
            let status = json!({"scores": [{"name": "spare", "value": value}], "validUntil": last});
            let api = "cluster.open-cluster-management.io/v1alpha1";
            let manifest =
                json!({"apiVersion": api, "kind": "AddOnPlacementScore", "metadata": metadata, "status": status});
            state(Kind::AddOnPlacementScore, WorkloadKey::default(), Some(vec![manifest]));
        }
        Step::Placement(index, placement) => {
            let key = placement_key(*index);
            state(
                Kind::Placement,
                key.clone(),
                placement.as_ref().map(|placement| vec![placement_manifest(&key, placement)]),
            );
        }
        Step::Bind(bound) => {
            state(Kind::ManagedClusterSetBinding, WorkloadKey::new("team", "production"), bound.then(binding_manifests))
        }
        Step::Node(index, node) => {
            let name = target_name(true, *index);
            let manifest = node.as_ref().map(|node| {
                let metadata = json!({"name": name, "labels": {"pool": format!("p{}", node.pool)}});
                vec![json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": {"cpu": node.cpu, "pods": 3}}})]
            });
            state(Kind::Node, named(name), manifest);
        }
        Step::Pod(index, pod) => {
            state(Kind::Pod, pod_key(*index), pod.as_ref().map(|pod| vec![pod_manifest(&pod_key(*index), pod)]))
        }
        Step::Queue(queue) => state(Kind::ClusterQueue, WorkloadKey::default(), Some(queue_manifests(queue))),
        Step::Pace(rate) => {
            let spec = json!({"evictions": {"maxPerMinute": rate}});
            let manifest =
                json!({"apiVersion": "berth/v1", "kind": "Settings", "metadata": {"name": "default"}, "spec": spec});
            state(Kind::Settings, WorkloadKey::default(), Some(vec![manifest]));
        }
        &Step::Taint { on_node, target, key, severity, starts_in, lasts } => {
            let effects = match on_node {
                true => [Effect::NoExecute, Effect::NoSchedule, Effect::PreferNoSchedule],
                false => [Effect::NoSelect, Effect::NoSelectIfNew, Effect::PreferNoSelect],
            };
            let taint = pb::Taint {
                key: taint_key(on_node, key),
                effect: effects
                    [[Severity::Evicts, Severity::Bars].iter().take_while(|other| **other != severity).count()]
                .into(),
                time_added: Some(time(now + 2 * starts_in).to_message()),
                until: lasts.map(|lasts| time(now + 2 * lasts + 1).to_message()),
                ..Default::default()
            };
            let (kind, names) = (target_kind(on_node).kind().into(), vec![target_name(on_node, target)]);
            request.add_taints.push(pb::AddTaintRequest { kind, names, taint: Some(taint), ..Default::default() });
        }
        &Step::Untaint { on_node, target, key } => {
            let (kind, names) = (target_kind(on_node).kind().into(), vec![target_name(on_node, target)]);
            request.remove_taints.push(pb::RemoveTaintRequest {
                kind,
                names,
                key: taint_key(on_node, key),
                ..Default::default()
            });
        }
        Step::Wait(_) | Step::Silence { .. } => {}
    }
    request
}

fn toleration_manifests(on_node: bool, tolerations: &[Toleration]) -> Value {
    let manifest = |&(key, seconds): &Toleration| {
        let effect = seconds.filter(|_| on_node).map(|_| "NoExecute");
        json!({"key": taint_key(on_node, key), "operator": "Exists", "effect": effect, "tolerationSeconds": seconds})
    };
    tolerations.iter().map(manifest).collect()
}

fn placement_manifest(key: &WorkloadKey, placement: &Placement) -> Value {
    let add_on = json!({"type": "AddOn", "addOn": {"resourceName": "usage", "scoreName": "spare"}});
    let policy = match placement.scoring {
        Scoring::Default => json!({}),
        Scoring::MemoryAlone => {
            json!({"mode": "Exact", "configurations": [{"scoreCoordinate": {"builtIn": "ResourceAllocatableMemory"}}]})
        }
        Scoring::DefaultAndAddOn => json!({"configurations": [{"scoreCoordinate": add_on, "weight": 2}]}),
    };
    let predicates = placement.not_in_zone.map(|zone| {
        let requirement = json!({"key": "zone", "operator": "NotIn", "values": [format!("z{zone}")]});
        json!([{"requiredClusterSelector": {"labelSelector": {"matchExpressions": [requirement]}}}])
    });
    let spread = placement.spread.map(|strict| {
        let otherwise = if strict { "DoNotSchedule" } else { "ScheduleAnyway" };
        json!({"spreadConstraints": [{"topologyKey": "zone", "topologyKeyType": "Label", "whenUnsatisfiable": otherwise}]})
    });
    let spec = json!({
        "numberOfClusters": placement.count,
        "predicates": predicates,
        "prioritizerPolicy": policy,
        "spreadPolicy": spread,
        "tolerations": toleration_manifests(false, &placement.tolerations),
        "failover": {"holdWhenNoReplacement": placement.holds},
    });
    json!({"apiVersion": OCM, "kind": "Placement", "metadata": {"namespace": *key.namespace, "name": *key.name}, "spec": spec})
}

fn binding_manifests() -> Vec<Value> {
    let selector = json!({"selectorType": "LabelSelector", "labelSelector": {"matchLabels": {"production": "true"}}});
    let metadata = json!({"namespace": "team", "name": "production"});
    vec![
        json!({"apiVersion": OCM, "kind": "ManagedClusterSet", "metadata": metadata, "spec": {"clusterSelector": selector}}),
        json!({"apiVersion": OCM, "kind": "ManagedClusterSetBinding", "metadata": metadata, "spec": {"clusterSet": "production"}}),
    ]
}

fn pod_manifest(key: &WorkloadKey, pod: &Pod) -> Value {
    let spec = json!({
        "containers": [{"name": "main", "resources": {"requests": {"cpu": pod.cpu}}}],
        "nodeSelector": pod.pool.map(|pool| json!({"pool": format!("p{pool}")})),
        "priority": pod.priority,
        "tolerations": toleration_manifests(true, &pod.tolerations),
    });
    let labels = pod.queued.then(|| json!({"kueue.x-k8s.io/queue-name": "team"}));
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": *key.name, "labels": labels}, "spec": spec})
}

fn queue_manifests(queue: &Queue) -> Vec<Value> {
    let object = |kind: &str, name: &str, spec: Value| json!({"apiVersion": KUEUE, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let flavors = [0, 1].map(
        |pool| json!({"name": format!("p{pool}"), "resources": [{"name": "cpu", "nominalQuota": queue.quota[pool]}]}),
    );
    let strategy = if queue.strict { "StrictFIFO" } else { "BestEffortFIFO" };
    let groups = json!([{"coveredResources": ["cpu"], "flavors": flavors}]);
    vec![
        object("ResourceFlavor", "p0", json!({"nodeLabels": {"pool": "p0"}})),
        object("ResourceFlavor", "p1", json!({"nodeLabels": {"pool": "p1"}})),
        object(
            "ClusterQueue",
            "all",
            json!({"namespaceSelector": {}, "queueingStrategy": strategy, "resourceGroups": groups}),
        ),
        object("LocalQueue", "team", json!({"clusterQueue": "all"})),
    ]
}

fn command(mut request: pb::PreviewRequest) -> Option<Command> {
    let caller = Caller::default();
    (request.apply.map(|request| write::apply(request, &caller).unwrap().command))
        .or(request.delete.map(|request| write::delete(request, &caller).unwrap().command))
        .or(request.add_taints.pop().map(|request| write::add_taint(request, &caller).unwrap().command))
        .or(request.remove_taints.pop().map(|request| write::remove_taint(request, &caller).unwrap().command))
}

/// A server with no I/O.
#[derive(Clone, Default)]
pub struct Driver {
    pub fleet: Fleet,
    pub now: Tick,
    /// Every batch is out of time from its start, so that all work that can be put off is.
    pub hurried: bool,
}

impl Driver {
    /// The events of the step, with their times.
    pub fn take(&mut self, step: &Step) -> Vec<(Time, Event)> {
        let (command, now) = (command(request(step, self.now)), time(self.now));
        let mut events = self.batch(|batch| match (step, &command) {
            (_, Some(command)) => assert!(!matches!(batch.run(command), Err(Failure::Panicked))),
            (&Step::Silence { on_node, silent }, None) => {
                let heard = |index| if silent >> index & 1 == 1 { now.plus_seconds(-40) } else { now };
                let heard =
                    (0..TARGETS).map(|index| (target_kind(on_node), target_name(on_node, index).into(), heard(index)));
                batch.judge(&Liveness { resumed: Time::FIRST, heard: heard.collect() });
            }
            _ => {}
        });
        if let Step::Wait(seconds) = step {
            for _ in 0..2 * seconds {
                events.extend(self.settle());
                self.now += 1;
            }
        }
        if !self.hurried || matches!(step, Step::Wait(_)) {
            events.extend(self.settle());
        }
        events
    }

    /// Runs batches until nothing is due.
    pub fn settle(&mut self) -> Vec<(Time, Event)> {
        let mut events = Vec::new();
        while self.fleet.has_backlog() || self.fleet.next_deadline().is_some_and(|deadline| deadline <= time(self.now))
        {
            let more = self.batch(|batch| {
                batch.fire_deadlines();
                batch.drain_backlog();
            });
            assert!(!more.is_empty() && events.len() < 10_000, "the work never ends: {more:?}");
            events.extend(more);
        }
        events
    }

    fn batch(&mut self, work: impl FnOnce(&mut Batch<'_>)) -> Vec<(Time, Event)> {
        let hurried = self.hurried;
        let out_of_time = move || hurried;
        let mut batch = Batch::new(self.fleet.clone(), time(self.now), &out_of_time);
        work(&mut batch);
        let events;
        (self.fleet, events) = batch.finish();
        events.into_iter().map(|event| (time(self.now), event)).collect()
    }

    /// The same server after a restart, with every index built anew from the stored facts, and in another order.
    pub fn restarted(&self) -> Self {
        let (fleet, mut restore) = (&self.fleet, Restore::default());
        fleet
            .decisions(Bound::Unbounded)
            .for_each(|(key, decision)| restore.decision(key.clone(), (**decision).clone()));
        for stored in Kind::ALL.into_iter().rev().flat_map(|kind| fleet.objects_of(kind)) {
            restore.object(stored.clone());
            let key = stored.object.key().workload();
            fleet.task(&key).inspect(|task| restore.task(key, (*task).clone()));
        }
        restore.control(fleet.control().clone());
        Self { fleet: restore.finish(fleet.revision()), ..*self }
    }
}

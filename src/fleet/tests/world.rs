//! A fleet with a clock, for tests that follow one story.

use std::{cell::Cell, time::Duration};

use serde_json::{Value, json};

use crate::{
    api::{Caller, Scope, View, write},
    fleet::{Batch, Command, Event, Failure, Fleet, Outcome},
    model::{Decision, Kind, ObjectKey, Time, WorkloadKey, kueue, parse_taint_text},
    proto::{self as pb, stored::Delta},
};

#[derive(Clone)]
pub struct World {
    pub fleet: Fleet,
    pub now: Time,
    /// How often a batch may look at the time before it is up.
    pub time_checks_allowed: usize,
    /// How often batches have looked. They do so once for each unit of work, so this measures work with no clock.
    pub time_checks: usize,
}

impl World {
    pub fn with(objects: impl IntoIterator<Item = Value>) -> Self {
        let now = Time::from_micros(1_800_000_000_000_000);
        let mut world = Self { fleet: Fleet::default(), now, time_checks_allowed: usize::MAX, time_checks: 0 };
        world.run(&apply(objects));
        world
    }

    /// Runs one batch. The events are read back from their stored form, as another replica would.
    pub fn batch<T>(&mut self, work: impl FnOnce(&mut Batch<'_>) -> T) -> (T, Vec<Event>) {
        let checks = Cell::new(0);
        let out_of_time = || checks.replace(checks.get() + 1) >= self.time_checks_allowed;
        let mut batch = Batch::new(self.fleet.clone(), self.now, &out_of_time);
        let result = work(&mut batch);
        let (_, events) = batch.finish();
        events.iter().for_each(|event| self.fleet.apply(&Event::decode(event.encode().into()).unwrap()));
        self.time_checks += checks.get();
        self.now = Time::from_micros(self.now.micros() + 1);
        (result, events)
    }

    pub fn start(&mut self, command: &Command) -> Outcome {
        self.batch(|batch| batch.run(command).unwrap()).0
    }

    /// Runs the command, and then batches until nothing is left.
    pub fn run(&mut self, command: &Command) -> Vec<Event> {
        let (_, mut events) = self.batch(|batch| batch.run(command).unwrap());
        events.extend(self.settle());
        events
    }

    pub fn tick(&mut self) -> Vec<Event> {
        let work = |batch: &mut Batch<'_>| {
            batch.fire_deadlines();
            batch.drain_backlog();
        };
        self.batch(work).1
    }

    pub fn settle(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        for _ in 0..2_000 {
            if !self.fleet.has_backlog() && self.fleet.next_deadline().is_none_or(|deadline| deadline > self.now) {
                return events;
            }
            events.extend(self.tick());
        }
        panic!("the work never ends: {:?}", &events[events.len().saturating_sub(10)..]);
    }

    /// Runs the clock forward, stopping at each deadline.
    pub fn wait(&mut self, seconds: u64) -> Vec<Event> {
        let end = self.now.plus(Duration::from_secs(seconds));
        let mut events = self.settle();
        while let Some(deadline) = self.fleet.next_deadline().filter(|deadline| *deadline <= end) {
            self.now = self.now.max(deadline);
            events.extend(self.settle());
        }
        self.now = self.now.max(end);
        events
    }

    pub fn view(&self) -> View<'_> {
        View { fleet: &self.fleet, now: self.now, stale: false, scope: &Scope::All }
    }

    pub fn decision(&self, workload: &str) -> &Decision {
        self.fleet.decision(&key(workload)).unwrap()
    }

    /// The decision as callers see it.
    pub fn answer(&self, workload: &str) -> pb::Decision {
        self.decision(workload).to_message(&key(workload))
    }

    pub fn explain(&self, workload: &str) -> pb::ExplainResponse {
        let WorkloadKey { namespace, name } = key(workload);
        let request =
            pb::ExplainRequest { namespace: namespace.to_string(), name: name.to_string(), ..Default::default() };
        crate::api::explain(&self.view(), &request).unwrap()
    }

    /// Why the objects cannot be applied.
    pub fn refusal(&mut self, objects: impl IntoIterator<Item = Value>) -> String {
        match write::apply(apply_request(objects), &Caller::default()) {
            Err(refusal) => refusal.to_string(),
            Ok(write) => match self.batch(|batch| batch.run(&write.command)) {
                (Err(Failure::Refused(refusal)), events) if events.is_empty() => refusal.to_string(),
                _ => panic!("it is not refused"),
            },
        }
    }

    pub fn targets(&self, workload: &str) -> Vec<&str> {
        let decision = self.fleet.decision(&key(workload));
        decision.iter().flat_map(|decision| decision.targets.keys()).map(|name| name.as_str()).collect()
    }
}

/// `NAME` or `NAMESPACE/NAME`.
pub fn key(workload: &str) -> WorkloadKey {
    let (namespace, name) = workload.split_once('/').unwrap_or(("default", workload));
    WorkloadKey::new(namespace, name)
}

pub fn deltas(events: &[Event]) -> Vec<&Delta> {
    events.iter().filter_map(|event| if let Event::Decided(delta) = event { Some(delta) } else { None }).collect()
}

pub fn apply_request(objects: impl IntoIterator<Item = Value>) -> pb::ApplyRequest {
    let manifest = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)}).to_string();
    pb::ApplyRequest { manifest, ..Default::default() }
}

pub fn apply(objects: impl IntoIterator<Item = Value>) -> Command {
    write::apply(apply_request(objects), &Caller::default()).unwrap().command
}

pub fn delete(kind: Kind, namespace: &str, name: &str) -> Command {
    let object = Some(ObjectKey::new(kind, namespace, name).to_message());
    let request =
        pb::DeleteRequest { deletions: vec![pb::Deletion { object, ..Default::default() }], ..Default::default() };
    write::delete(request, &Caller::default()).unwrap().command
}

pub fn taint(cluster: &str, taint: &str, at: Time) -> Command {
    taint_target(Kind::ManagedCluster, cluster, taint, at)
}

pub fn taint_target(kind: Kind, name: &str, taint: &str, at: Time) -> Command {
    let taint = Some(pb::Taint { time_added: Some(at.to_message()), ..parse_taint_text(taint).unwrap() });
    let request = pb::AddTaintRequest { kind: kind.into(), names: vec![name.into()], taint, ..Default::default() };
    write::add_taint(request, &Caller::default()).unwrap().command
}

pub fn untaint(cluster: &str, key: &str) -> Command {
    let request = pb::RemoveTaintRequest {
        kind: Kind::ManagedCluster.into(),
        names: vec![cluster.into()],
        key: key.into(),
        ..Default::default()
    };
    write::remove_taint(request, &Caller::default()).unwrap().command
}

pub fn approve(name: &str) -> Command {
    write::approve(pb::ApproveRequest { name: name.into(), ..Default::default() }, &Caller::default()).unwrap().command
}

pub fn ready(name: &str, target: &str) -> Command {
    let request = pb::ReportReadyRequest { name: name.into(), target: target.into(), ..Default::default() };
    write::report_ready(request, &Caller::default()).unwrap().command
}

pub fn rebalance(world: &World) -> Command {
    let request = pb::RebalanceRequest { all: true, ..Default::default() };
    write::rebalance(&world.view(), &request, &Caller::default()).unwrap().command
}

pub fn rollback(world: &World, to: &Fleet) -> Command {
    let request = pb::RollbackRequest { to: Some(world.now.to_message()), ..Default::default() };
    let past = |key: &WorkloadKey| to.decision(key).map(AsRef::as_ref);
    write::rollback(&world.view(), &request, &Caller::default(), past).unwrap().command
}

pub fn settings(spec: Value) -> Value {
    object(Kind::Settings, "default", spec)
}

pub fn object(kind: Kind, name: &str, spec: Value) -> Value {
    let (group, version) = (kind.info().group, kind.info().versions[0]);
    let api_version = if group.is_empty() { version.into() } else { format!("{group}/{version}") };
    let key = key(name);
    let metadata = json!({"namespace": *key.namespace, "name": *key.name});
    json!({"apiVersion": api_version, "kind": kind.to_string(), "metadata": metadata, "spec": spec})
}

/// Sets the field at a path such as `metadata.labels`.
pub fn with(mut object: Value, path: &str, value: Value) -> Value {
    *path.split('.').fold(&mut object, |parent, field| &mut parent[field]) = value;
    object
}

pub fn cluster(name: &str, labels: Value) -> Value {
    with(object(Kind::ManagedCluster, name, json!({})), "metadata.labels", labels)
}

pub fn placement(name: &str, spec: Value) -> Value {
    object(Kind::Placement, name, spec)
}

/// The spec of a placement that wants clusters with some labels.
pub fn selecting(count: usize, labels: Value) -> Value {
    json!({"numberOfClusters": count, "predicates": [{"requiredClusterSelector": {"labelSelector": {"matchLabels": labels}}}]})
}

pub fn node(name: &str, cpu: u32) -> Value {
    with(object(Kind::Node, name, json!({})), "status.allocatable", json!({"cpu": cpu, "pods": 1000}))
}

pub fn pod(name: &str, millicores: usize) -> Value {
    let requests = json!({"cpu": format!("{millicores}m")});
    object(Kind::Pod, name, json!({"containers": [{"name": "main", "resources": {"requests": requests}}]}))
}

/// As the bridge states a pod of its own scheduler.
pub fn staying_put(pod: Value) -> Value {
    with(pod, "options", json!({"staysPut": true, "preemptsByDefault": true, "waitsForClaims": true}))
}

pub fn with_priority(workload: Value, priority: i32) -> Value {
    let path = if workload["kind"] == "Job" { "spec.template.spec.priority" } else { "spec.priority" };
    with(workload, path, json!(priority))
}

/// For keys that have dots, which [`with`] would take for a path.
pub fn labelled(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["labels"][key] = json!(value);
    object
}

pub fn queued(workload: Value, queue: &str) -> Value {
    labelled(workload, kueue::QUEUE_NAME, queue)
}

pub fn job(name: &str, pods: usize, millicores: usize) -> Value {
    object(Kind::Job, name, json!({"parallelism": pods, "template": {"spec": pod(name, millicores)["spec"]}}))
}

/// Its pods are `NAME-0` and so on.
pub fn pod_group(name: &str, pods: usize, millicores: usize) -> Vec<Value> {
    let member = |index| {
        let mut pod = labelled(pod(&format!("{name}-{index}"), millicores), kueue::GROUP_NAME, name);
        pod["metadata"]["annotations"][kueue::GROUP_TOTAL] = json!(pods.to_string());
        pod
    };
    (0..pods).map(member).collect()
}

/// The `resourceGroups` of a queue or a cohort that has only CPUs, of the flavor `main`.
pub fn cpu_quota(quota: Value) -> Value {
    json!([{"coveredResources": ["cpu"], "flavors": [{"name": "main", "resources": [with(quota, "name", json!("cpu"))]}]}])
}

/// A ClusterQueue, and a LocalQueue of the same name in `default`.
pub fn queue(name: &str, quota: Value, spec: Value) -> [Value; 2] {
    let spec = with(with(spec, "namespaceSelector", json!({})), "resourceGroups", cpu_quota(quota));
    [object(Kind::ClusterQueue, name, spec), object(Kind::LocalQueue, name, json!({"clusterQueue": name}))]
}

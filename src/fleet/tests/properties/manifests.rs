//! Objects as the manifests that a caller would write.

use serde_json::{Value, json};

use super::steps::{
    Body, CPU, Cel, ClusterQueue, Container, Effect, GroupSize, Key, Labels, LimitRange, MEMORY, NodeTerm, Object,
    PlacementSpec, Pod, Predicate, Prioritizer, Requirement, ResourceGroup, Resources, Selector, Settings, Spread,
    StopPolicy, Taint, Target, TargetKind, Tick, Toleration,
};
use crate::model::Time;

const OCM: &str = "cluster.open-cluster-management.io";
const KUEUE: &str = "kueue.x-k8s.io/v1beta2";

pub fn time(tick: Tick) -> Time {
    Time::from_micros(1_800_000_000_000_000 + tick * 500_000)
}

pub fn effect(kind: TargetKind, effect: Effect) -> &'static str {
    match (kind, effect) {
        (TargetKind::Cluster, Effect::Evicts) => "NoSelect",
        (TargetKind::Cluster, Effect::Bars) => "NoSelectIfNew",
        (TargetKind::Cluster, Effect::Discourages) => "PreferNoSelect",
        (TargetKind::Node, Effect::Evicts) => "NoExecute",
        (TargetKind::Node, Effect::Bars) => "NoSchedule",
        (TargetKind::Node, Effect::Discourages) => "PreferNoSchedule",
    }
}

pub fn list(objects: &[Object], now: Tick) -> String {
    let adoptions = objects.iter().filter_map(|object| match &object.body {
        Body::Placement(placement) if !placement.adopted.is_empty() => Some(adoption(object.key, &placement.adopted)),
        _ => None,
    });
    let items: Vec<_> = objects.iter().map(|object| manifest(object, now)).chain(adoptions).collect();
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

pub fn manifest(object: &Object, now: Tick) -> Value {
    let (kind, (namespace, name)) = object.id();
    let (api_version, mut manifest): (String, _) = match &object.body {
        Body::Settings(spec) => ("berth/v1".into(), json!({"spec": settings(spec)})),
        Body::Namespace(labels) => ("v1".into(), json!({"metadata": {"labels": labels}})),
        Body::LimitRange(range) => ("v1".into(), json!({"spec": limit_range(range)})),
        Body::RuntimeClass(class) => {
            let tolerations = tolerations(TargetKind::Node, class.toleration.as_slice());
            let scheduling = json!({"nodeSelector": class.node_selector, "tolerations": tolerations});
            let overhead = (!class.overhead.is_empty()).then(|| json!({"podFixed": resources(&class.overhead)}));
            ("node.k8s.io/v1".into(), json!({"handler": name, "overhead": overhead, "scheduling": scheduling}))
        }
        Body::PriorityClass(class) => {
            ("scheduling.k8s.io/v1".into(), json!({"value": class.value, "globalDefault": class.global_default}))
        }
        Body::WorkloadPriorityClass(value) => (KUEUE.into(), json!({"value": value})),
        Body::Flavor(flavor) => {
            let spec = json!({
                "nodeLabels": flavor.node_labels,
                "nodeTaints": taints(TargetKind::Node, &flavor.taints, now),
                "tolerations": tolerations(TargetKind::Node, &flavor.tolerations),
            });
            (KUEUE.into(), json!({"spec": spec}))
        }
        Body::ClusterQueue(queue) => (KUEUE.into(), json!({"spec": cluster_queue(queue)})),
        Body::LocalQueue(queue) => (
            KUEUE.into(),
            json!({"spec": {"clusterQueue": queue.cluster_queue, "stopPolicy": stop_policy(queue.stop)}}),
        ),
        Body::ClusterSet(labels) => {
            let by_labels = |labels| json!({"selectorType": "LabelSelector", "labelSelector": label_selector(labels)});
            (format!("{OCM}/v1beta2"), json!({"spec": {"clusterSelector": labels.as_ref().map(by_labels)}}))
        }
        Body::Binding => (format!("{OCM}/v1beta2"), json!({"spec": {"clusterSet": name}})),
        Body::Target(TargetKind::Cluster, target) => (format!("{OCM}/v1"), cluster(target, now)),
        Body::Target(TargetKind::Node, target) => ("v1".into(), node(target, now)),
        Body::Scores(scores) => {
            let values: Vec<_> =
                scores.values.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
            let last = scores.ends_in.map(|ticks| Time::from_micros(time(now + ticks).micros() - 1).to_string());
            (format!("{OCM}/v1alpha1"), json!({"status": {"scores": values, "validUntil": last}}))
        }
        Body::Placement(placement) => {
            let manifest = json!({"metadata": {"labels": placement.labels}, "spec": placement_spec(&placement.spec)});
            (format!("{OCM}/v1beta1"), manifest)
        }
        Body::Pod(stated) => ("v1".into(), pod(stated)),
    };
    manifest["apiVersion"] = json!(api_version);
    manifest["kind"] = json!(format!("{kind:?}"));
    manifest["metadata"]["name"] = json!(name);
    manifest["metadata"]["namespace"] = json!(namespace);
    without_nulls(manifest)
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            let stated = fields.into_iter().filter(|(_, value)| !value.is_null());
            stated.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        scalar => scalar,
    }
}

/// Null if there are no items, which leaves the field out.
fn each<T>(items: &[T], manifest: impl Fn(&T) -> Value) -> Value {
    if items.is_empty() { Value::Null } else { items.iter().map(manifest).collect() }
}

fn settings(settings: &Settings) -> Value {
    json!({
        "defaultTolerationSeconds": settings.default_toleration_seconds,
        "queueing": {
            "manageJobsWithoutQueueName": settings.manage_jobs_without_queue_name,
            "namespaceSelector": settings.namespace_selector.as_ref().map(label_selector),
            "podSelector": label_selector(&settings.pod_selector),
        },
        "heartbeats": {"graceSeconds": settings.grace_seconds, "maxSilentPercent": settings.max_silent_percent},
        "stability": settings.stability.map(|stability| format!("{stability:?}")),
        "evictions": {"maxPerMinute": settings.evictions_per_minute},
    })
}

fn expressions(selector: &Selector) -> Value {
    each(selector, |requirement| match requirement {
        Requirement::In(key, values) => json!({"key": key, "operator": "In", "values": values}),
        Requirement::NotIn(key, values) => json!({"key": key, "operator": "NotIn", "values": values}),
        Requirement::Exists(key) => json!({"key": key, "operator": "Exists"}),
        Requirement::DoesNotExist(key) => json!({"key": key, "operator": "DoesNotExist"}),
        Requirement::Gt(key, bound) => json!({"key": key, "operator": "Gt", "values": [bound.to_string()]}),
        Requirement::Lt(key, bound) => json!({"key": key, "operator": "Lt", "values": [bound.to_string()]}),
    })
}

fn label_selector(selector: &Selector) -> Value {
    match selector.as_slice() {
        [Requirement::In(key, values)] if values.len() == 1 => json!({"matchLabels": {*key: values[0]}}),
        _ => json!({"matchExpressions": expressions(selector)}),
    }
}

fn quantity(resource: &str, amount: i64) -> String {
    match resource {
        CPU => format!("{amount}m"),
        MEMORY => format!("{amount}Mi"),
        _ => amount.to_string(),
    }
}

fn resources(resources: &Resources) -> Value {
    resources.iter().map(|(resource, amount)| (*resource, quantity(resource, *amount))).collect()
}

fn taints(kind: TargetKind, taints: &[Taint], now: Tick) -> Value {
    let after = |ticks| time(now + ticks).to_string();
    each(taints, |taint| {
        json!({
            "key": taint.key,
            "value": taint.value,
            "effect": effect(kind, taint.effect),
            "timeAdded": taint.starts_in.map(after),
            "until": taint.ends_in.map(after),
        })
    })
}

fn tolerations(kind: TargetKind, tolerations: &[Toleration]) -> Value {
    each(tolerations, |toleration| {
        json!({
            "key": toleration.key,
            "operator": if toleration.value.is_some() { "Equal" } else { "Exists" },
            "value": toleration.value,
            "effect": toleration.effect.map(|stated| effect(kind, stated)),
            "tolerationSeconds": toleration.seconds,
        })
    })
}

fn cluster(cluster: &Target, now: Tick) -> Value {
    let status = cluster.status.as_ref().map(|status| {
        let claims: Vec<_> = status.claims.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let allocatable = resources(&status.allocatable);
        json!({"capacity": status.has_capacity.then_some(&allocatable), "allocatable": allocatable, "clusterClaims": claims})
    });
    json!({
        "metadata": {"labels": cluster.labels, "deletionTimestamp": cluster.closed.then(|| time(0).to_string())},
        "spec": {"taints": taints(TargetKind::Cluster, &cluster.taints, now)},
        "status": status,
    })
}

fn node(node: &Target, now: Tick) -> Value {
    json!({
        "metadata": {"labels": node.labels},
        "spec": {"unschedulable": node.closed, "taints": taints(TargetKind::Node, &node.taints, now)},
        "status": node.status.as_ref().map(|status| json!({"allocatable": resources(&status.allocatable)})),
    })
}

fn placement_spec(spec: &PlacementSpec) -> Value {
    let group =
        |(name, selector): &(&str, Predicate)| json!({"groupName": name, "groupClusterSelector": predicate(selector)});
    let group_size = spec.group_size.map(|size| match size {
        GroupSize::Clusters(count) => json!(count),
        GroupSize::Percent(percent) => json!(format!("{percent}%")),
    });
    json!({
        "clusterSets": spec.cluster_sets,
        "numberOfClusters": spec.count,
        "predicates": each(&spec.predicates, |selector| json!({"requiredClusterSelector": predicate(selector)})),
        "prioritizerPolicy": {"mode": spec.exact.then_some("Exact"), "configurations": each(&spec.weights, weight)},
        "spreadPolicy": {"spreadConstraints": each(&spec.spreads, spread)},
        "tolerations": tolerations(TargetKind::Cluster, &spec.tolerations),
        "decisionStrategy": {
            "groupStrategy": {"decisionGroups": each(&spec.groups, group), "clustersPerDecisionGroup": group_size},
        },
        "preferences": each(&spec.preferences, |(weight, labels)| json!({"weight": weight, "labelSelector": label_selector(labels)})),
        "stability": spec.stability.map(|stability| format!("{stability:?}")),
        "failover": {
            "holdWhenNoReplacement": spec.hold_when_no_replacement,
            "failbackSeconds": spec.failback_seconds,
            "handoverSeconds": spec.handover_seconds,
            "approval": spec.needs_approval.then_some("Manual"),
        },
    })
}

fn predicate(predicate: &Predicate) -> Value {
    let source = |cel| match cel {
        Cel::LabelIsNot(key, value) => format!("managedCluster.metadata.labels['{key}'] != '{value}'"),
        Cel::HasClaim(name) => format!("managedCluster.status.clusterClaims.exists(c, c.name == '{name}')"),
        Cel::HasNoTaint(key) => {
            format!("!has(managedCluster.spec.taints) || managedCluster.spec.taints.all(t, t.key != '{key}')")
        }
        Cel::HasPositiveScore(resource, score) => {
            format!("managedCluster.scores('{resource}').exists(s, s.name == '{score}' && s.value > 0)")
        }
    };
    json!({
        "labelSelector": label_selector(&predicate.labels),
        "claimSelector": {"matchExpressions": expressions(&predicate.claims)},
        "celSelector": predicate.cel.map(|cel| json!({"celExpressions": [source(cel)]})),
    })
}

fn weight((prioritizer, weight): &(Prioritizer, i32)) -> Value {
    let coordinate = match *prioritizer {
        Prioritizer::AddOn(resource, score) => {
            json!({"type": "AddOn", "addOn": {"resourceName": resource, "scoreName": score}})
        }
        Prioritizer::Allocatable(CPU) => json!({"builtIn": "ResourceAllocatableCPU"}),
        Prioritizer::Allocatable(_) => json!({"builtIn": "ResourceAllocatableMemory"}),
        built_in => json!({"builtIn": format!("{built_in:?}")}),
    };
    json!({"scoreCoordinate": coordinate, "weight": weight})
}

fn spread(spread: &Spread) -> Value {
    json!({
        "topologyKey": spread.key,
        "topologyKeyType": if spread.by_claim { "Claim" } else { "Label" },
        "maxSkew": spread.max_skew,
        "whenUnsatisfiable": if spread.do_not_schedule { "DoNotSchedule" } else { "ScheduleAnyway" },
    })
}

fn adoption((namespace, placement): Key, clusters: &[&str]) -> Value {
    let labels = json!({format!("{OCM}/placement"): placement});
    json!({
        "apiVersion": format!("{OCM}/v1beta1"),
        "kind": "PlacementDecision",
        "metadata": {"namespace": namespace, "name": format!("{placement}-decision-1"), "labels": labels},
        "status": {"decisions": each(clusters, |name| json!({"clusterName": name}))},
    })
}

fn pod(pod: &Pod) -> Value {
    let mut labels: Labels = pod.labels.clone();
    labels.extend(pod.queue.map(|queue| ("kueue.x-k8s.io/queue-name", queue)));
    labels.extend(pod.workload_priority_class.map(|class| ("kueue.x-k8s.io/priority-class", class)));
    labels.extend(pod.managed.then_some(("kueue.x-k8s.io/managed", "true")));
    let job = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "owner", "uid": "1", "controller": true}]);
    let spec = &pod.spec;
    let required = (!spec.required.is_empty()).then(|| json!({"nodeSelectorTerms": each(&spec.required, node_term)}));
    let preferred = each(&spec.preferred, |(weight, term)| json!({"weight": weight, "preference": node_term(term)}));
    json!({
        "metadata": {
            "labels": labels,
            "uid": pod.uid,
            "annotations": pod.mirror.then(|| json!({"kubernetes.io/config.mirror": "1"})),
            "deletionTimestamp": pod.terminating.then(|| time(0).to_string()),
            "ownerReferences": pod.owned_by_job.then_some(job),
            "creationTimestamp": pod.created.map(|tick| time(tick).to_string()),
        },
        "spec": {
            "containers": containers("main", &spec.containers),
            "initContainers": containers("init", &spec.init_containers),
            "nodeSelector": spec.node_selector,
            "affinity": {"nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": required,
                "preferredDuringSchedulingIgnoredDuringExecution": preferred,
            }},
            "runtimeClassName": spec.runtime_class,
            "priorityClassName": spec.priority_class,
            "priority": spec.priority,
            "tolerations": tolerations(TargetKind::Node, &pod.tolerations),
            "schedulingGates": pod.gated.then(|| json!([{"name": "example.com/approval"}])),
            "nodeName": pod.node_name,
        },
        "status": pod.phase.map(|phase| json!({"phase": format!("{phase:?}")})),
    })
}

fn containers(prefix: &str, containers: &[Container]) -> Value {
    let container = |(index, container): (usize, &Container)| {
        json!({
            "name": format!("{prefix}{index}"),
            "resources": {"requests": resources(&container.requests), "limits": resources(&container.limits)},
            "restartPolicy": container.sidecar.then_some("Always"),
        })
    };
    containers.iter().enumerate().map(container).collect()
}

fn node_term(term: &NodeTerm) -> Value {
    json!({"matchExpressions": expressions(&term.labels), "matchFields": expressions(&term.fields)})
}

fn limit_range(range: &LimitRange) -> Value {
    let cpu = |amount: Option<i64>| amount.map(|amount| json!({CPU: quantity(CPU, amount)}));
    let container = json!({
        "type": "Container",
        "min": cpu(range.min),
        "defaultRequest": cpu(range.default_request),
        "default": cpu(range.default_limit),
        "max": cpu(range.max),
    });
    json!({"limits": [container, {"type": "Pod", "max": cpu(range.pod_max)}]})
}

fn cluster_queue(queue: &ClusterQueue) -> Value {
    let flavor = |(name, quota): &(&str, Resources)| {
        let entry =
            |(resource, amount): (&&str, &i64)| json!({"name": resource, "nominalQuota": quantity(resource, *amount)});
        json!({"name": name, "resources": quota.iter().map(entry).collect::<Value>()})
    };
    let group = |group: &ResourceGroup| {
        let (_, quota) = &group[0];
        json!({"coveredResources": Vec::from_iter(quota.keys()), "flavors": each(group, flavor)})
    };
    json!({
        "namespaceSelector": queue.namespace_selector.as_ref().map(label_selector),
        "resourceGroups": each(&queue.groups, group),
        "queueingStrategy": if queue.strict { "StrictFIFO" } else { "BestEffortFIFO" },
        "stopPolicy": stop_policy(queue.stop),
    })
}

fn stop_policy(policy: Option<StopPolicy>) -> Value {
    json!(policy.map(|policy| format!("{policy:?}")))
}

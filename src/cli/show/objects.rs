//! The table of each kind of object.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Columns, Row, decisions, pairs, queues, some, targets, when};
use crate::cli::output::Page;
use crate::cli::{kinds, time};
use crate::model::{CPU, MEMORY};
use crate::proto::managed_cluster_set::cluster_selector::SelectorType;
use crate::proto::{self as pb, object::Kind};

const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

pub struct Listing<'a> {
    /// Those of the listed workloads.
    pub decisions: &'a [pb::Decision],
    /// Those of the listed clusters or nodes.
    pub targets: &'a [pb::TargetStatus],
    pub columns: Columns<'a>,
    pub now: Timestamp,
}

impl Listing<'_> {
    pub fn table(&self, objects: &[pb::Object]) -> Page {
        let decisions: BTreeMap<_, _> = self.decisions.iter().map(|it| ((&it.namespace, &it.name), it)).collect();
        let targets: BTreeMap<_, _> = self.targets.iter().map(|it| (&it.name, it)).collect();
        let mut rows = Vec::new();
        for object in objects {
            let (Some(kind), Some(metadata)) = (&object.kind, object.metadata()) else { continue };
            let decision = decisions.get(&(&metadata.namespace, &metadata.name)).copied();
            let prefix = when(self.columns.kinds, format_args!("{}/", kinds::name(object.kind())));
            for (index, cells) in
                self.rows(kind, decision, targets.get(&metadata.name).copied()).into_iter().enumerate()
            {
                let is_first = index == 0;
                let mut row = vec![
                    ("NAMESPACE", when(is_first && self.columns.namespaces, &metadata.namespace)),
                    ("NAME", when(is_first, format_args!("{prefix}{}", metadata.name))),
                ];
                row.extend(cells);
                row.push(("REVISION", when(is_first && self.columns.wide, object.revision)));
                rows.push((row, is_first.then_some(&metadata.labels)));
            }
        }
        self.columns.table(rows.into_iter())
    }

    fn rows(&self, kind: &Kind, decision: Option<&pb::Decision>, target: Option<&pb::TargetStatus>) -> Vec<Row> {
        let row = match kind.clone() {
            Kind::ManagedCluster(it) => {
                self.target(target, &it.status.unwrap_or_default().allocatable, &it.spec.unwrap_or_default().taints)
            }
            Kind::Node(it) => {
                let spec = it.spec.unwrap_or_default();
                let mut row = vec![("UNSCHEDULABLE", yes(spec.unschedulable))];
                row.extend(self.target(target, &it.status.unwrap_or_default().allocatable, &spec.taints));
                row
            }
            Kind::Placement(it) => {
                let wants =
                    it.spec.and_then(|spec| spec.number_of_clusters).map_or("all".into(), |count| count.to_string());
                [vec![("WANTS", wants)], self.workload("CLUSTERS", decision)].concat()
            }
            Kind::Pod(it) => {
                let queue = it.metadata.unwrap_or_default().labels.remove(QUEUE_LABEL).unwrap_or_default();
                let phase = it
                    .status
                    .map(|status| status.phase())
                    .filter(|phase| *phase != pb::pod::status::Phase::Unspecified);
                let phase = phase.map_or("", |phase| phase.as_str_name());
                [vec![("QUEUE", queue), ("PHASE", phase.into())], self.workload("NODE", decision)].concat()
            }
            Kind::Job(it) => {
                let queue = it.metadata.unwrap_or_default().labels.remove(QUEUE_LABEL).unwrap_or_default();
                let parallelism = it.spec.and_then(|spec| spec.parallelism).unwrap_or(1).to_string();
                [vec![("QUEUE", queue), ("PARALLELISM", parallelism)], self.workload("NODES", decision)].concat()
            }
            Kind::PersistentVolumeClaim(it) => {
                let spec = it.spec.unwrap_or_default();
                vec![("VOLUME", spec.volume_name), ("STORAGECLASS", spec.storage_class_name.unwrap_or_default())]
            }
            Kind::PersistentVolume(it) => {
                let required = it.spec.and_then(|spec| spec.node_affinity?.required).unwrap_or_default();
                let tests = required.node_selector_terms.iter().flat_map(|term| &term.match_expressions);
                vec![("NODE-AFFINITY", some(&Vec::from_iter(tests.map(requirement))))]
            }
            Kind::StorageClass(it) => {
                let waits = yes(it.volume_binding_mode() == pb::storage_class::VolumeBindingMode::WaitForFirstConsumer);
                vec![("PROVISIONER", it.provisioner), ("WAITS-FOR-CONSUMER", waits)]
            }
            Kind::PodDisruptionBudget(it) => {
                vec![("ALLOWED-DISRUPTIONS", it.status.unwrap_or_default().disruptions_allowed.to_string())]
            }
            Kind::Topology(it) => {
                let levels = it.spec.unwrap_or_default().levels.into_iter().map(|level| level.node_label);
                vec![("LEVELS", Vec::from_iter(levels).join(", "))]
            }
            Kind::Cohort(it) => return queues::cohort(it),
            Kind::ManagedClusterSet(it) => vec![("MEMBERS", members(it))],
            Kind::ManagedClusterSetBinding(it) => vec![("SET", it.spec.unwrap_or_default().cluster_set)],
            Kind::AddOnPlacementScore(it) => {
                let status = it.status.unwrap_or_default();
                let scores: Vec<_> =
                    status.scores.iter().map(|score| format!("{}={}", score.name, score.value)).collect();
                vec![
                    ("SCORES", some(&scores)),
                    ("EXPIRY", status.valid_until.map(|at| self.when(at)).unwrap_or_default()),
                ]
            }
            Kind::RuntimeClass(it) => vec![
                ("HANDLER", it.handler),
                ("OVERHEAD", pairs(&it.overhead.unwrap_or_default().pod_fixed)),
                ("NODE-SELECTOR", pairs(&it.scheduling.unwrap_or_default().node_selector)),
            ],
            Kind::PriorityClass(it) => {
                vec![("VALUE", it.value.to_string()), ("GLOBAL-DEFAULT", yes(it.global_default))]
            }
            Kind::WorkloadPriorityClass(it) => vec![("VALUE", it.value.to_string())],
            Kind::ResourceFlavor(it) => {
                let spec = it.spec.unwrap_or_default();
                vec![("NODE-LABELS", pairs(&spec.node_labels)), ("NODE-TAINTS", self.taints(&spec.node_taints))]
            }
            Kind::LocalQueue(it) => {
                let spec = it.spec.unwrap_or_default();
                vec![("CLUSTERQUEUE", spec.cluster_queue.clone()), ("STOPPED", queues::stopped(spec.stop_policy()))]
            }
            Kind::ClusterQueue(it) => return queues::cluster_queue(it),
            Kind::LimitRange(it) => return limit_range(it),
            Kind::Settings(it) => settings(it.spec.unwrap_or_default()),
            Kind::Namespace(_) | Kind::PlacementDecision(_) | Kind::SavedDecision(_) => Vec::new(),
        };
        vec![row]
    }

    fn target(
        &self,
        status: Option<&pb::TargetStatus>,
        allocatable: &BTreeMap<String, String>,
        taints: &[pb::Taint],
    ) -> Row {
        let amount = |name: &String| match status.and_then(|it| it.resources.iter().find(|it| it.name == *name)) {
            Some(resource) => targets::use_of(resource),
            None => allocatable.get(name).cloned().unwrap_or_default(),
        };
        // Kubernetes' own resources, such as pods and huge pages, have no domain.
        let is_other =
            |name: &&String| name.contains('/') || (self.columns.wide && ![CPU, MEMORY].contains(&name.as_str()));
        let others = allocatable.keys().filter(is_other).map(|name| format!("{name} {}", amount(name)));
        vec![
            ("WORKLOADS", status.map(|it| it.workloads.to_string()).unwrap_or_default()),
            ("CPU", amount(&CPU.into())),
            ("MEMORY", amount(&MEMORY.into())),
            ("OTHER", Vec::from_iter(others).join(", ")),
            ("HEARD", status.and_then(|it| it.last_heartbeat).map(|at| self.when(at)).unwrap_or_default()),
            ("TAINTS", self.taints(taints)),
        ]
    }

    fn workload(&self, targets: &'static str, decision: Option<&pb::Decision>) -> Row {
        let cell = |word: &dyn Fn(&pb::Decision) -> String| decision.map(word).unwrap_or_default();
        let row = vec![
            ("STATE", cell(&|it| it.state().as_str_name().to_owned())),
            (targets, cell(&|it| decisions::targets(it, self.now))),
        ];
        [row, decisions::standing(decision, self.columns.wide)].concat()
    }

    fn taints(&self, taints: &[pb::Taint]) -> String {
        some(&taints.iter().map(|taint| targets::taint(taint, self.now)).collect::<Vec<_>>())
    }

    fn when(&self, at: prost_types::Timestamp) -> String {
        time::relative(time::of(at), self.now)
    }
}

/// A row for each type.
fn limit_range(range: pb::LimitRange) -> Vec<Row> {
    let mut items = range.spec.unwrap_or_default().limits;
    if items.is_empty() {
        items.push(Default::default());
    }
    let row = |mut item: pb::limit_range::Item| {
        item.fill_defaults();
        vec![
            ("TYPE", item.r#type),
            ("MIN", pairs(&item.min)),
            ("MAX", pairs(&item.max)),
            ("DEFAULT-REQUEST", pairs(&item.default_request)),
            ("DEFAULT-LIMIT", pairs(&item.default)),
            ("MAX-RATIO", pairs(&item.max_limit_request_ratio)),
        ]
    };
    items.into_iter().map(row).collect()
}

fn settings(spec: pb::settings::Spec) -> Row {
    fn stated(value: Option<impl ToString>, unit: &str) -> String {
        value.map(|value| value.to_string() + unit).unwrap_or_default()
    }
    let heartbeats = spec.heartbeats.unwrap_or_default();
    let guard = spec.guard.unwrap_or_default();
    let (preemption, queueing) = (spec.preemption.unwrap_or_default(), spec.queueing.clone().unwrap_or_default());
    let stability = Some(spec.stability()).filter(|it| *it != pb::placement::Stability::Unspecified);
    vec![
        ("DEFAULT-TOLERATION", stated(spec.default_toleration_seconds, "s")),
        ("GRACE", stated(heartbeats.grace_seconds, "s")),
        ("MAX-SILENT", stated(heartbeats.max_silent_percent, "%")),
        ("RECOVERY", stated(heartbeats.recovery_seconds, "s")),
        ("STABILITY", stated(stability.map(|it| it.as_str_name()), "")),
        ("MAX-DISRUPTED", stated(guard.max_disrupted_percent, "%")),
        ("MAX-EMPTIED", stated(guard.max_emptied, "")),
        ("EVICTIONS", stated(spec.evictions.unwrap_or_default().max_per_minute, "/min")),
        ("PREEMPTS", yes(preemption.enabled == Some(true))),
        ("NOTICE", stated(preemption.notice_seconds, "s")),
        ("PACKS", yes(spec.scoring.is_some_and(|it| it.strategy() == pb::settings::scoring::Strategy::MostAllocated))),
        ("FAIR-SHARING", yes(queueing.fair_sharing.is_some())),
        ("QUEUES-ALL-PODS", yes(queueing.manage_jobs_without_queue_name)),
    ]
}

fn members(set: pb::ManagedClusterSet) -> String {
    let selector = set.spec.unwrap_or_default().cluster_selector.unwrap_or_default();
    match (selector.selector_type(), selector.label_selector) {
        (SelectorType::LabelSelector, None) => "none".to_owned(),
        (SelectorType::LabelSelector, Some(pb::LabelSelector { match_labels, match_expressions })) => {
            let labels = match_labels.iter().map(|(key, value)| format!("{key}={value}"));
            let terms: Vec<_> = labels.chain(match_expressions.iter().map(requirement)).collect();
            if terms.is_empty() { "all".to_owned() } else { some(&terms) }
        }
        (SelectorType::Unspecified | SelectorType::ExclusiveClusterSetLabel, _) => {
            format!("cluster.open-cluster-management.io/clusterset={}", set.metadata.unwrap_or_default().name)
        }
    }
}

fn requirement(it: &pb::Requirement) -> String {
    let values = if it.values.is_empty() { String::new() } else { format!(" ({})", it.values.join(",")) };
    format!("{} {}{values}", it.key, it.operator().as_str_name())
}

fn yes(flag: bool) -> String {
    if flag { "yes" } else { "" }.to_owned()
}

//! The table of each kind of object.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Row, decisions, pairs, queues, some};
use crate::cli::output::Page;
use crate::cli::time;
use crate::proto::managed_cluster_set::cluster_selector::SelectorType;
use crate::proto::{self as pb, object::Kind};

const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

pub struct Listing<'a> {
    /// Those of the listed workloads.
    pub decisions: &'a [pb::Decision],
    pub all_namespaces: bool,
    pub labels: bool,
    pub now: Timestamp,
}

impl Listing<'_> {
    pub fn table(&self, objects: &[pb::Object]) -> Page {
        let decisions: BTreeMap<_, _> = self.decisions.iter().map(|it| ((&it.namespace, &it.name), it)).collect();
        let mut rows = Vec::new();
        for object in objects {
            let (Some(kind), Some(metadata)) = (&object.kind, object.metadata()) else { continue };
            let decision = decisions.get(&(&metadata.namespace, &metadata.name)).copied();
            for (index, cells) in self.rows(kind, decision).into_iter().enumerate() {
                let once = |shown: bool, text: &str| if shown && index == 0 { text.to_owned() } else { String::new() };
                let mut row = vec![
                    ("NAMESPACE", once(self.all_namespaces, &metadata.namespace)),
                    ("NAME", once(true, &metadata.name)),
                ];
                row.extend(cells);
                row.push(("LABELS", once(self.labels, &pairs(&metadata.labels))));
                rows.push(row);
            }
        }
        let header: Vec<_> = rows.first().into_iter().flatten().map(|(heading, _)| *heading).collect();
        let mut page = Page::default();
        page.table(&header, rows.into_iter().map(|row| row.into_iter().map(|(_, cell)| cell).collect::<Vec<_>>()));
        page
    }

    fn rows(&self, kind: &Kind, decision: Option<&pb::Decision>) -> Vec<Row> {
        let row = match kind.clone() {
            Kind::ManagedCluster(it) => {
                self.target(&it.status.unwrap_or_default().allocatable, &it.spec.unwrap_or_default().taints)
            }
            Kind::Node(it) => {
                let spec = it.spec.unwrap_or_default();
                let mut row = vec![("UNSCHEDULABLE", yes(spec.unschedulable))];
                row.extend(self.target(&it.status.unwrap_or_default().allocatable, &spec.taints));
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
            Kind::Namespace(_) | Kind::PlacementDecision(_) => Vec::new(),
        };
        vec![row]
    }

    fn target(&self, allocatable: &BTreeMap<String, String>, taints: &[pb::Taint]) -> Row {
        let amount = |resource| allocatable.get(resource).cloned().unwrap_or_default();
        vec![("CPU", amount("cpu")), ("MEMORY", amount("memory")), ("TAINTS", self.taints(taints))]
    }

    fn workload(&self, targets: &'static str, decision: Option<&pb::Decision>) -> Row {
        let cell = |word: &dyn Fn(&pb::Decision) -> String| decision.map(word).unwrap_or_default();
        vec![
            ("STATE", cell(&|it| it.state().as_str_name().to_owned())),
            (targets, cell(&|it| decisions::targets(it, self.now))),
            ("MESSAGE", cell(&decisions::shortfall)),
        ]
    }

    fn taints(&self, taints: &[pb::Taint]) -> String {
        let word = |taint: &pb::Taint| {
            let starts =
                taint.time_added.filter(|at| time::of(*at) > self.now).map(|at| format!("starts {}", self.when(at)));
            let plan: Vec<_> =
                starts.into_iter().chain(taint.until.map(|at| format!("ends {}", self.when(at)))).collect();
            let plan = if plan.is_empty() { String::new() } else { format!(" ({})", plan.join(", ")) };
            let equals = if taint.value.is_empty() { "" } else { "=" };
            format!("{}{equals}{}:{}{plan}", taint.key, taint.value, taint.effect().as_str_name())
        };
        some(&taints.iter().map(word).collect::<Vec<_>>())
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

//! What upstream honours and Berth does not.

use super::*;

const HARD_FOR_PODS: [(&str, &str); 9] = [
    (
        "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}",
        "spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution",
    ),
    (
        "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}",
        "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution",
    ),
    (
        "topologySpreadConstraints: [{whenUnsatisfiable: DoNotSchedule}]",
        "spec.topologySpreadConstraints[0].whenUnsatisfiable",
    ),
    ("topologySpreadConstraints: [{maxSkew: 1}]", "spec.topologySpreadConstraints[0].whenUnsatisfiable"),
    ("containers: [{}, {ports: [{hostPort: 80}]}]", "spec.containers[1].ports[0].hostPort"),
    ("initContainers: [{ports: [{hostPort: 80}]}]", "spec.initContainers[0].ports[0].hostPort"),
    ("hostNetwork: true, containers: [{ports: [{containerPort: 80}]}]", "spec.hostNetwork"),
    ("resources: {requests: {cpu: 1}}", "spec.resources"),
    ("resourceClaims: [{name: gpu}]", "spec.resourceClaims"),
];

#[track_caller]
fn assert_warns_of(text: &str, field: &str) {
    let warnings = manifest(text).warnings;
    assert!(matches!(&warnings[..], [only] if only.contains(&format!(": {field}: "))), "{warnings:?}\n{text}");
}

#[test]
fn a_hard_constraint_is_refused_by_name() {
    for (spec, field) in HARD_FOR_PODS {
        assert_refused(&format!("{POD}spec: {{{spec}}}"), field, "not supported");
    }
    let flavor = "apiVersion: kueue.x-k8s.io/v1beta2\nkind: ResourceFlavor\n";
    for (head, spec, field) in [
        (CLUSTER_QUEUE, "admissionChecks: [a]", "spec.admissionChecks"),
        (CLUSTER_QUEUE, "admissionChecksStrategy: {admissionChecks: [{name: a}]}", "spec.admissionChecksStrategy"),
        (flavor, "topologyName: racks", "spec.topologyName"),
    ] {
        assert_refused(&format!("{head}spec: {{{spec}}}"), field, "not supported");
    }
}

#[test]
fn a_pod_that_already_runs_is_recorded_with_a_warning() {
    for (spec, field) in HARD_FOR_PODS {
        assert_warns_of(&format!("{POD}spec: {{nodeName: a, {spec}}}"), field);
    }
}

#[test]
fn a_pod_that_has_ended_with_no_node_is_recorded_with_a_warning() {
    for (spec, field) in HARD_FOR_PODS {
        for ended in ["status: {phase: Failed}", "metadata: {deletionTimestamp: '2026-01-02T15:04:05Z'}"] {
            assert_warns_of(&format!("{POD}spec: {{{spec}}}\n{ended}"), field);
        }
    }
}

#[test]
fn a_running_pod_from_a_newer_kubernetes_is_recorded_without_what_is_new() {
    for (spec, field) in
        [("workloadRef: {name: a}", "spec.workloadRef"), ("tolerations: [{operator: Gt}]", "spec.tolerations[0]")]
    {
        assert_warns_of(&format!("{POD}metadata: {{uid: a}}\nspec: {{nodeName: a, {spec}}}"), field);
        assert!(refusal(&format!("{POD}spec: {{nodeName: a, {spec}}}")).field.starts_with(field));
        assert!(refusal(&format!("{POD}metadata: {{uid: a}}\nspec: {{{spec}}}")).field.starts_with(field));
    }
}

#[test]
fn a_soft_constraint_earns_a_warning() {
    for (head, spec, field) in [
        (
            POD,
            "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{}]}}",
            "spec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution",
        ),
        (
            POD,
            "topologySpreadConstraints: [{whenUnsatisfiable: ScheduleAnyway}]",
            "spec.topologySpreadConstraints[0].whenUnsatisfiable",
        ),
        (POD, "volumes: [{emptyDir: {}}, {persistentVolumeClaim: {claimName: a}}]", "spec.volumes[1]"),
        (POD, "priorityClassName: high, preemptionPolicy: PreemptLowerPriority", "spec.preemptionPolicy"),
        (CLUSTER_QUEUE, "cohort: all", "spec.cohort"),
        (CLUSTER_QUEUE, "cohortName: all", "spec.cohortName"),
        (CLUSTER_QUEUE, "preemption: {withinClusterQueue: LowerPriority}", "spec.preemption.withinClusterQueue"),
        (CLUSTER_QUEUE, "fairSharing: {weight: 2}", "spec.fairSharing"),
        (
            CLUSTER_QUEUE,
            "resourceGroups: [{flavors: [{resources: [{lendingLimit: 5}]}]}]",
            "spec.resourceGroups[0].flavors[0].resources[0].lendingLimit",
        ),
    ] {
        assert_warns_of(&format!("{head}spec: {{{spec}}}"), field);
    }
}

#[test]
fn a_default_asks_for_nothing() {
    for (head, spec) in [
        (POD, "hostNetwork: true, containers: [{ports: []}]"),
        (POD, "hostNetwork: false, containers: [{ports: [{containerPort: 80}]}]"),
        (PLACEMENT, "sortBy: ClusterName, scoreRateLimit: 1m"),
        (
            CLUSTER_QUEUE,
            "cohort: '', admissionChecks: [], flavorFungibility: {whenCanBorrow: Borrow, whenCanPreempt: TryNextFlavor}, \
             preemption: {withinClusterQueue: Never, reclaimWithinCohort: Never, borrowWithinCohort: {policy: Never}}",
        ),
    ] {
        assert_eq!(manifest(&format!("{head}spec: {{{spec}}}")).warnings, [""; 0], "{spec}");
    }
}

#[test]
fn like_warnings_are_folded_into_one() {
    let warnings = manifest(&format!("{CLUSTER_QUEUE}spec: {{cohort: all}}\n---\n").repeat(50)).warnings;
    assert!(matches!(&warnings[..], [only] if only.starts_with("fleet.yaml, document 1: spec.cohort (and 49 more): ")));
}

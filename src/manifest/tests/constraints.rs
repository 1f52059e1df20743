//! What upstream honours and Berth does not.

use super::*;

const CLAIMS: &str = "resourceClaims: [{name: gpu}]";

#[track_caller]
fn assert_warns_of(text: &str, field: &str) {
    let warnings = manifest(text).warnings;
    assert!(matches!(&warnings[..], [only] if only.contains(&format!(": {field}: "))), "{warnings:?}\n{text}");
}

#[test]
fn a_hard_constraint_is_refused_by_name() {
    for (head, spec, field) in [
        (POD, CLAIMS, "spec.resourceClaims"),
        (CLUSTER_QUEUE, "admissionChecks: [a]", "spec.admissionChecks"),
        (CLUSTER_QUEUE, "admissionChecksStrategy: {admissionChecks: [{name: a}]}", "spec.admissionChecksStrategy"),
    ] {
        assert_refused(&format!("{head}spec: {{{spec}}}"), field, "not supported");
    }
}

#[test]
fn a_pod_that_already_runs_is_recorded_with_a_warning() {
    assert_warns_of(&format!("{POD}spec: {{nodeName: a, {CLAIMS}}}"), "spec.resourceClaims");
}

#[test]
fn a_pod_that_has_ended_with_no_node_is_recorded_with_a_warning() {
    for ended in ["status: {phase: Failed}", "metadata: {deletionTimestamp: '2026-01-02T15:04:05Z'}"] {
        assert_warns_of(&format!("{POD}spec: {{{CLAIMS}}}\n{ended}"), "spec.resourceClaims");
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
        (POD, "volumes: [{emptyDir: {}}, {gcePersistentDisk: {pdName: a}}]", "spec.volumes[1]"),
        (CLUSTER_QUEUE, "admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}", "spec.admissionScope"),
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
    let warnings = manifest(&format!("{POD}spec: {{volumes: [{{rbd: {{image: a}}}}]}}\n---\n").repeat(50)).warnings;
    let start = "fleet.yaml, document 1: spec.volumes[0] (and 49 more): ";
    assert!(matches!(&warnings[..], [only] if only.starts_with(start)), "{warnings:?}");
}

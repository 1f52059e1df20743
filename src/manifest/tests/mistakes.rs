//! What is refused, and in which words.

use super::*;

#[test]
fn a_refusal_names_the_file_the_document_and_the_field() {
    let text = format!("{NODE}---\n{PLACEMENT}spec:\n  tolerations:\n  - tolerationSecond: 5");
    assert_eq!(
        refusal(&text).to_string(),
        r#"Invalid: fleet.yaml, document 2: spec.tolerations[0].tolerationSecond: unknown field; did you mean "tolerationSeconds"?"#
    );
}

#[test]
fn a_misspelt_name_is_refused_with_the_near_one() {
    for (head, body, field, meant) in [
        (
            CLUSTER_QUEUE,
            "spec: {namespaceSelector: {matchLabel: {}}}",
            "spec.namespaceSelector.matchLabel",
            "matchLabels",
        ),
        (
            CLUSTER_QUEUE,
            "spec: {namespaceSelector: {matchExpressions: [{operator: in}]}}",
            "spec.namespaceSelector.matchExpressions[0].operator",
            "In",
        ),
        (CLUSTER_QUEUE, "spec: {admissionCheck: [a]}", "spec.admissionCheck", "admissionChecks"),
        (
            CLUSTER_QUEUE,
            "spec: {preemption: {withinClusterQue: Never}}",
            "spec.preemption.withinClusterQue",
            "withinClusterQueue",
        ),
        (PLACEMENT, "spec: {number_of_clusters: 1}", "spec.number_of_clusters", "numberOfClusters"),
        (PLACEMENT, "specs: {}", "specs", "spec"),
        (PLACEMENT, "metadata: {lables: {}}", "metadata.lables", "labels"),
        (POD, "spec: {nodeselector: {}}", "spec.nodeselector", "nodeSelector"),
        (POD, "spec: {toleration: }", "spec.toleration", "tolerations"),
        (POD, "spec: {containers: [{resources: {request: {}}}]}", "spec.containers[0].resources.request", "requests"),
        (POD, "spec: {containers: [{ports: [{hostport: 80}]}]}", "spec.containers[0].ports[0].hostport", "hostPort"),
        (NODE, "spec: {taint: []}", "spec.taint", "taints"),
        ("apiVersion: v1\n", "Kind: Pod", "Kind", "kind"),
        ("kind: Pod\n", "apiversion: v1", "apiversion", "apiVersion"),
        ("apiVersion: v1\n", "kind: pod", "kind", "Pod"),
        ("apiVersion: cluster.open-cluster-management.io/v1\n", "kind: MangedCluster", "kind", "ManagedCluster"),
        ("apiVersion: berth/v1\n", "kind: Configuration", "kind", "Settings"),
        ("apiVersion: v1\n", "kind: List\nitem: []", "item", "items"),
    ] {
        assert_refused(&format!("{head}{body}"), field, &format!("did you mean \"{meant}\"?"));
    }
}

#[test]
fn one_of_berths_kinds_under_a_wrong_api_version_is_not_skipped() {
    for api_version in [
        "",
        "v1",
        "v1beta1",
        "cluster.open-cluster-management.io",
        "cluster.open-cluster-management.io/v9",
        "cluster.open-cluster-managment.io/v1beta1",
        "apps.open-cluster-management.io/v1",
    ] {
        let text = format!("apiVersion: {api_version}\nkind: Placement");
        assert_refused(&text, "apiVersion", "Placement has \"cluster.open-cluster-management.io/v1beta1\"");
    }
    assert_refused("apiVersion: v1\nmetadata: {name: a}", "kind", "is missing");
}

#[test]
fn what_could_be_misread_is_refused_with_its_cause() {
    for (head, body, field, cause) in [
        (PLACEMENT, "spec: {numberOfClusters: 1, numberOfClusters: 2}", "spec.numberOfClusters", "twice"),
        (NODE, "metadata: {labels: {a: 1, 'a': 2}}", "metadata.labels[a]", "twice"),
        (NODE, "metadata: {labels: {<<: {a: 1, a: 2}}}", "metadata.labels[a]", "twice"),
        ("apiVersion: v1\nkind: Service\n", POD, "apiVersion", "\"---\" missing"),
        (NODE, "metadata: {<<: {name: a}, <<: {name: b}}", "metadata", "\"<<\" twice"),
        (NODE, "metadata: {<<: defaults}", "metadata", "not given a mapping"),
        (NODE, "metadata: &self {labels: *self}", "", "its own anchor"),
        (NODE, "metadata:\n  name: {{ .Values.name }}", "metadata.name", "template"),
        (NODE, "metadata: {name: !env NAME}", "metadata.name", "tag"),
        (NODE, "metadata:\n\tname: a", "", "tab"),
        (NODE, "metadata:\n\u{a0}\u{a0}name: a", r"\u{a0}\u{a0}name", "unknown field"),
        (NODE, "metadata:\n  name: a\n labels: {}", "", "line 5"),
        (NODE, "status: {allocatable: {pods: 010}}", "status.allocatable[pods]", "octal"),
        (NODE, "spec: {unschedulable: 1}", "spec.unschedulable", "true or false"),
        (NODE, "spec: {taints: [{timeAdded: '2026-01-02T15:04:05'}]}", "spec.taints[0].timeAdded", "zone"),
        (NODE, "spec: {taints: [{effect: EFFECT_UNSPECIFIED}]}", "spec.taints[0].effect", "not one of"),
        (PLACEMENT, "spec: {numberOfClusters: 010}", "spec.numberOfClusters", "octal"),
        (PLACEMENT, "spec: {numberOfClusters: 1.5}", "spec.numberOfClusters", "whole number"),
        (PLACEMENT, "spec: {numberOfClusters: 4294967297}", "spec.numberOfClusters", "32 bits"),
        (
            PLACEMENT,
            "spec: {tolerations: [{tolerationSeconds: 5m}]}",
            "spec.tolerations[0].tolerationSeconds",
            "whole number",
        ),
        (PLACEMENT, "spec: {clusterSets: prod}", "spec.clusterSets", "a list"),
        (PLACEMENT, "spec:\n  predicates:\n  -\n", "spec.predicates[0]", "not empty"),
        (POD, "spec: {volumes: {name: a}}", "spec.volumes", "a list"),
        ("apiVersion: v1\n", "kind: Ｐｏｄ", "kind", "ASCII"),
        ("", "just words", "", "an object with apiVersion and kind"),
    ] {
        assert_refused(&format!("{head}{body}"), field, cause);
    }
}

#[test]
fn a_misspelt_field_of_a_status_earns_a_warning() {
    assert_eq!(
        manifest(&format!("{NODE}status: {{allocateable: {{cpu: 1}}, nodeInfo: {{}}}}")).warnings,
        [
            r#"fleet.yaml, document 1: status.allocateable: is not read; did you mean "allocatable"?"#,
            "fleet.yaml, document 1: status: has neither allocatable nor capacity, so it sets no limit"
        ]
    );
}

#[test]
fn a_status_that_would_not_do_what_it_seems_to_earns_a_warning() {
    let scores = "apiVersion: cluster.open-cluster-management.io/v1alpha1\nkind: AddOnPlacementScore\n";
    for (kind, status, warning) in [
        (NODE, "{allocatable: ~, cpu: 2}", "status: has neither"),
        (NODE, "{allocatable: {cpu: 2}, taints: [{key: a}]}", "status.taints: is not read"),
        (CLUSTER, "{allocatable: {cpu: 2}}", "status.allocatable: is not scored"),
        (POD, "{conditions: [{type: PodResizeInProgress}]}", "status.conditions[0].type: is ignored"),
        (CLUSTER, "{claims: [{name: a}]}", "status.claims: is not read"),
        (scores, "{scores: [{name: a, score: 50}]}", "status.scores[0]: has no value"),
    ] {
        let warnings = manifest(&format!("{kind}status: {status}")).warnings;
        assert!(warnings.iter().any(|line| line.contains(warning)), "{status}: {warnings:?}");
    }
}

#[test]
fn a_refusal_is_short_and_has_no_control_characters() {
    let message = refusal(&format!("{NODE}spec:\n  ? \"\\e[2J{}\"\n  : 1", "x".repeat(10_000))).to_string();
    assert!(message.len() < 200 && !message.contains(char::is_control), "{message}");
}

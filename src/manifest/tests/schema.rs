//! Upstream's rules for the fields that Berth does not keep.

use super::*;

const NEW_QUEUE: &str = "apiVersion: kueue.x-k8s.io/v1beta2\nkind: ClusterQueue\n";
const LOCAL_QUEUE: &str = "apiVersion: kueue.x-k8s.io/v1beta2\nkind: LocalQueue\n";
const SET: &str = "apiVersion: cluster.open-cluster-management.io/v1beta2\nkind: ManagedClusterSet\n";

/// `X` in the spec is replaced by a value that upstream takes, and then by one that it refuses.
#[test]
fn a_value_that_upstream_refuses_is_refused_by_name() {
    for (head, spec, good, bad, field) in [
        (CLUSTER_QUEUE, "flavorFungibility: {whenCanBorrow: X}", "Borrow", "Sometimes", "whenCanBorrow"),
        (NEW_QUEUE, "flavorFungibility: {whenCanPreempt: X}", "MayStopSearch", "Preempt", "whenCanPreempt"),
        (NEW_QUEUE, "admissionScope: {admissionMode: X}", "NoAdmissionFairSharing", "Fair", "admissionMode"),
        (LOCAL_QUEUE, "fairSharing: {weight: X}", "0.5", "heavy", "weight"),
        (PLACEMENT, "sortBy: X", "Score", "Name", "sortBy"),
        (PLACEMENT, "scoreRateLimit: X", "90s", "1m30s", "scoreRateLimit"),
        (SET, "managedNamespaces: [{name: X}]", "shop", "a.b", "name"),
        (POD, "preemptionPolicy: X", "Never", "Always", "preemptionPolicy"),
    ] {
        let text = |value: &str| format!("{head}spec: {{{}}}", spec.replace('X', value));
        assert_eq!(kept(&text(good)).len(), 1);
        let refusal = refusal(&text(bad));
        assert!(refusal.field.starts_with("spec.") && refusal.field.ends_with(field), "{spec}: {refusal}");
    }
}

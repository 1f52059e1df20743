//! The one workload of a question, and its manifest after admission.

use serde_json::json;

use super::*;
use crate::manifest::{patched, read_workload};

const TEMPLATE: &str = "{metadata: {labels: {app: web}}, spec: {nodeSelector: {disk: ssd}}}";

fn owner(api_version: &str, kind: &str, spec: &str) -> String {
    format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: web, namespace: shop}}\nspec: {spec}\n")
}

#[test]
fn an_owner_stands_for_a_new_pod_in_its_namespace() {
    let direct = format!("{{template: {TEMPLATE}}}");
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": "shop", "labels": {"app": "web"}},
        "spec": {"nodeSelector": {"disk": "ssd"}},
    });
    for (text, path) in [
        (owner("apps/v1", "Deployment", &direct), "spec.template"),
        (owner("apps/v1", "StatefulSet", &direct), "spec.template"),
        (owner("batch/v1", "Job", &direct), "spec.template"),
        (
            owner("batch/v1", "CronJob", &format!("{{jobTemplate: {{spec: {direct}}}}}")),
            "spec.jobTemplate.spec.template",
        ),
    ] {
        let workload = read_workload(&text, true).unwrap();
        assert_eq!((&to_manifest(&workload.object), workload.path), (&pod, path));
        assert!(read_workload(&text, false).unwrap_err().message.contains("cannot be placed"));
    }
}

#[test]
fn a_fault_in_an_owner_is_named_by_its_whole_path() {
    for (spec, field) in [
        ("{replicas: 1}", "spec.template"),
        ("{nodeSelector: {disk: ssd}, template: {}}", "spec.nodeSelector"),
        ("{template: {tolerations: []}}", "spec.template.tolerations"),
        ("{template: {spec: {tolerations: [{operator: exists}]}}}", "spec.template.spec.tolerations[0].operator"),
        ("{template: {spec: {resourceClaims: [{name: gpu}]}}}", "spec.template.spec.resourceClaims"),
    ] {
        assert_eq!(read_workload(&owner("apps/v1", "Deployment", spec), true).unwrap_err().field, field);
    }
}

#[test]
fn a_question_is_about_exactly_one_workload() {
    let service = "apiVersion: v1\nkind: Service\n";
    for (text, words) in [
        ("# nothing".to_owned(), "is empty"),
        (service.to_owned(), "only 1 Service"),
        (format!("{POD}---\n{PLACEMENT}"), "document 2: is a second workload"),
        (format!("{POD}---\n{NODE}"), "Node is not a workload"),
    ] {
        let refusal = read_workload(&text, true).unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
    let beside = read_workload(&format!("{service}---\n{POD}"), true).unwrap();
    assert_eq!(beside.warnings, ["skipped what is not the workload: 1 Service"]);
}

#[test]
fn a_patched_manifest_keeps_every_field_and_its_type() {
    let spec = "{replicas: 2, template: {spec: {hostPID: yes, volumes: [{secret: {defaultMode: 0644}}], \
                containers: [{args: [1.10, no], resources: {limits: {cpu: 0.5, memory: 1e9}}}]}}}";
    let patch = json!([
        {"op": "add", "path": "/metadata/labels", "value": {"managed": "true"}},
        {"op": "add", "path": "/spec/containers/0/resources/requests", "value": {"cpu": "500m"}},
    ]);
    let manifest = patched(&owner("apps/v1", "Deployment", spec), &patch.to_string()).unwrap();
    let resources = json!({"limits": {"cpu": 0.5, "memory": "1e9"}, "requests": {"cpu": "500m"}});
    let template = json!({
        "metadata": {"labels": {"managed": "true"}},
        "spec": {
            "hostPID": true,
            "volumes": [{"secret": {"defaultMode": 420}}],
            "containers": [{"args": ["1.10", "no"], "resources": resources}],
        },
    });
    assert_eq!(manifest["spec"], json!({"replicas": 2, "template": template}));
}

#[test]
fn a_queue_that_only_the_owner_names_earns_a_warning() {
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {labels: {kueue.x-k8s.io/queue-name: q}}, spec: {template: {spec: {}}}}";
    assert!(read_workload(job, true).unwrap().warnings[0].contains("by the labels of their template"));
}

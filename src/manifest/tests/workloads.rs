//! The one workload of a question, and its manifest after admission.

use serde_json::json;

use super::*;
use crate::manifest::{Wanted, patched, read_workload, workload_names};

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
        let workload = read_workload(&text, Wanted::ToAsk("")).unwrap();
        assert_eq!((&to_manifest(&workload.object), workload.path), (&pod, path));
        assert!(read_workload(&text, Wanted::ToPlace).unwrap_err().message.contains("cannot be placed"));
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
        assert_eq!(read_workload(&owner("apps/v1", "Deployment", spec), Wanted::ToAsk("")).unwrap_err().field, field);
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
        let refusal = read_workload(&text, Wanted::ToAsk("")).unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
    let beside = read_workload(&format!("{service}---\n{POD}"), Wanted::ToAsk("")).unwrap();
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
    let manifest = patched(&owner("apps/v1", "Deployment", spec), "", &patch.to_string()).unwrap();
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
    assert!(read_workload(job, Wanted::ToAsk("")).unwrap().warnings[0].contains("place it with a dry run"));
}

#[test]
fn a_daemon_sets_pod_has_the_tolerations_that_its_controller_adds() {
    let tolerations = |kind: &str, spec: &str| {
        let text = owner("apps/v1", kind, &format!("{{template: {{spec: {{{spec}}}}}}}"));
        let pod = to_manifest(&read_workload(&text, Wanted::ToAsk("")).unwrap().object);
        pod["spec"]["tolerations"].as_array().cloned().unwrap_or_default()
    };
    let exists = |key: &str, effect: &str| json!({"key": format!("node.kubernetes.io/{key}"), "operator": "Exists", "effect": effect});
    assert_eq!(tolerations("Deployment", "").len(), 0);

    let timed = "tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]";
    let added = tolerations("DaemonSet", timed);
    assert_eq!((added.len(), &added[0]), (6, &exists("unreachable", "NoExecute")));
    assert!(added.contains(&exists("unschedulable", "NoSchedule")));

    let network = exists("network-unavailable", "NoSchedule");
    assert!(!added.contains(&network) && tolerations("DaemonSet", "hostNetwork: true").contains(&network));
}

const TEST_HOOK: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: probe, annotations: {helm.sh/hook: test}}\n";

#[test]
fn one_of_several_workloads_is_picked_by_name_kind_or_position() {
    let template = |app: &str| format!("{{template: {{metadata: {{labels: {{app: {app}}}}}}}}}");
    let chart =
        [&owner("apps/v1", "Deployment", &template("a")), TEST_HOOK, &owner("batch/v1", "Job", &template("b")), NODE]
            .join("---\n");
    let names = workload_names(&chart).unwrap();
    assert_eq!(names.iter().map(ToString::to_string).collect::<Vec<_>>(), ["Deployment/web", "Job/web"]);

    for (selector, app) in [("deployment/web", json!("a")), (&names[1].selector(), json!("b")), ("probe", json!(null))]
    {
        let workload = read_workload(&chart, Wanted::ToAsk(selector)).unwrap();
        assert_eq!(to_manifest(&workload.object)["metadata"]["labels"]["app"], app, "{selector}");
        assert!(workload.warnings[0].ends_with("applied to the fleet: 1 Node"), "{:?}", workload.warnings);
    }
    for (selector, words) in
        [("web", "#1 for Deployment/web, #3 for Job/web"), ("db", "Deployment/web, Pod/probe, Job/web")]
    {
        let refusal = read_workload(&chart, Wanted::ToAsk(selector)).unwrap_err();
        assert!(refusal.field == "workloadName" && refusal.message.ends_with(words), "{refusal}");
    }
}

#[test]
fn a_file_past_the_limit_of_workloads_can_still_be_picked_from() {
    let text = format!("{POD}---\n").repeat(257);
    assert!(workload_names(&text).unwrap_err().message.contains("limit of 256 workloads"));
    assert!(read_workload(&text, Wanted::ToAsk("#257")).is_ok());
}

#[test]
fn helms_test_hooks_are_skipped_by_name_and_its_other_hooks_are_warned_of() {
    let chart = format!("{TEST_HOOK}---\n{POD}");
    let applied = manifest(&chart);
    assert_eq!((applied.documents.len(), applied.skipped["Helm test hook"]), (1, 1));
    assert!(applied.omissions[0].ends_with("Pod/probe"));
    assert_eq!(read_workload(&chart, Wanted::ToAsk("")).unwrap().warnings, applied.omissions);

    let running = manifest(&format!("{TEST_HOOK}spec: {{nodeName: a}}"));
    assert_eq!((running.documents.len(), running.warnings.len()), (1, 0));
    assert!(manifest(&TEST_HOOK.replace("test", "'pre-install,test'")).warnings[0].contains("runs this pod once"));
    assert!(read_workload(TEST_HOOK, Wanted::ToPlace).unwrap().warnings[0].contains("runs this pod once"));
}

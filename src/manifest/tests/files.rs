//! Files as people save them.

use serde_json::json;

use super::*;
use crate::manifest::text;

const WEB: &str = "\
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: web
  annotations:
    note: Zürich 🚀
spec:
  numberOfClusters: 2
  tolerations:
    - key: drain
      operator: Exists
      tolerationSeconds: 600
";

fn web() -> Value {
    json!({
        "apiVersion": "cluster.open-cluster-management.io/v1beta1",
        "kind": "Placement",
        "metadata": {"name": "web", "annotations": {"note": "Zürich 🚀"}},
        "spec": {"numberOfClusters": 2, "tolerations": [{"key": "drain", "operator": "Exists", "tolerationSeconds": 600}]},
    })
}

#[test]
fn the_way_a_file_is_saved_makes_no_difference() {
    let json = web().to_string();
    for (way, saved) in [
        ("plain", WEB.to_owned()),
        ("CRLF and a byte-order mark", format!("\u{feff}{}", WEB.replace('\n', "\r\n"))),
        ("no final newline", WEB.trim_end().to_owned()),
        ("comments and empty documents", format!("# top\n---\n---\n# nothing\n---\n{WEB}...\n---\nnull\n---\n")),
        ("a version directive", format!("%YAML 1.1\n---\n{WEB}")),
        ("standard tags", WEB.replace("600", "!!int '600'").replace("web", "!!str web")),
        ("nulls", WEB.replace("spec:", "status:\nspec:\n  predicates: null\n  clusterSets: ~")),
        ("an empty enum", WEB.replace("key: drain", "key: drain\n      effect: ''")),
        ("numbers quoted or with a point", WEB.replace("600", "'600'").replace(": 2", ": 2.0")),
        ("an older version", WEB.replace("v1beta1", "v1alpha1")),
        ("JSON", json.clone()),
        ("JSON with tabs and a byte-order mark", format!("\u{feff}{:#}", web()).replace("  ", "\t")),
        ("JSON with ASCII escapes", json.replace('ü', r"\u00fc").replace('🚀', r"\ud83d\ude80").replace('/', r"\/")),
        ("a JSON array", format!("[{json}]")),
        (
            "a List",
            json!({"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": [web()]})
                .to_string(),
        ),
    ] {
        assert_eq!(kept(&saved), [web()], "{way}");
    }
}

#[test]
fn json_objects_may_simply_follow_each_other() {
    assert_eq!(kept(&format!("{0}\n{0:#}{0}\n", web())), [web(), web(), web()]);
    assert_eq!(kept(&format!("{0}\n---\n{0}", web())), [web(), web()]);
    assert!(refusal(&format!("{0}\n{{\"kind\":", web())).message.contains("line 2"));
}

#[test]
fn utf_16_is_read_by_its_byte_order_mark_and_never_guessed() {
    let utf_16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(text(&utf_16(&format!("\u{feff}{WEB}"))).unwrap(), WEB);
    assert_refused(&text(&utf_16(POD)).unwrap(), "", "UTF-16");
    assert!(text(b"note: Z\xfcrich").unwrap_err().message.contains("UTF-8"));
}

#[test]
fn text_and_quantities_stay_as_typed() {
    let node = kept(&format!(
        "{NODE}metadata:\n  labels: {{build: 1.10, on: no, zone: 010, hash: 1e3, 7: true, day: 2026-01-02, blank: }}\n\
         status:\n  allocatable: {{cpu: 0.10, memory: 123456789012345678901, pods: 1e2, gpu: '010'}}"
    ));
    let labels = json!({"build": "1.10", "on": "no", "zone": "010", "hash": "1e3", "7": "true", "day": "2026-01-02", "blank": ""});
    assert_eq!(node[0]["metadata"]["labels"], labels);
    let allocatable = json!({"cpu": "0.10", "memory": "123456789012345678901", "pods": "1e2", "gpu": "010"});
    assert_eq!(node[0]["status"]["allocatable"], allocatable);
}

#[test]
fn absent_empty_and_zero_stay_apart() {
    let spec = |head: &str, spec: &str| kept(&format!("{head}spec: {spec}"))[0]["spec"].clone();
    assert_eq!(spec(CLUSTER_QUEUE, "{namespaceSelector: {}}"), json!({"namespaceSelector": {}}));
    assert_eq!(spec(CLUSTER_QUEUE, "{namespaceSelector: null}"), json!({}));
    assert_eq!(spec(PLACEMENT, "{numberOfClusters: 0}"), json!({"numberOfClusters": 0}));
    assert_eq!(
        spec(PLACEMENT, "{tolerations: [{tolerationSeconds: 0}]}"),
        json!({"tolerations": [{"tolerationSeconds": 0}]})
    );
    assert_eq!(spec(NODE, "{unschedulable: yes}"), json!({"unschedulable": true}));
}

#[test]
fn a_group_size_is_a_count_only_without_quotes() {
    for (typed, size) in [("5", json!(5)), ("'5'", json!("5")), ("25%", json!("25%"))] {
        let text =
            format!("{PLACEMENT}spec: {{decisionStrategy: {{groupStrategy: {{clustersPerDecisionGroup: {typed}}}}}}}");
        assert_eq!(kept(&text)[0]["spec"]["decisionStrategy"]["groupStrategy"]["clustersPerDecisionGroup"], size);
    }
}

#[test]
fn a_time_may_be_in_any_zone() {
    for (typed, time) in [
        ("2026-01-02T15:04:05Z", "2026-01-02T15:04:05Z"),
        ("2026-01-02 17:04:05.250000+02:00", "2026-01-02T15:04:05.250Z"),
        ("1969-12-31T23:59:59.5Z", "1969-12-31T23:59:59.500Z"),
    ] {
        let cluster = kept(&format!("{CLUSTER}spec:\n  taints:\n  - timeAdded: {typed}"));
        assert_eq!(cluster[0]["spec"]["taints"][0]["timeAdded"], time);
    }
}

#[test]
fn own_keys_win_a_merge_and_then_earlier_sources() {
    let pod = kept(&format!(
        "{POD}metadata:\n  labels: &first {{a: first, b: first}}\n  annotations: &second {{b: second, c: second}}\n\
         spec:\n  nodeSelector:\n    a: own\n    <<: [*first, *second]\n  overhead: {{<<: *first, b: own}}"
    ));
    assert_eq!(pod[0]["spec"]["nodeSelector"], json!({"a": "own", "b": "first", "c": "second"}));
    assert_eq!(pod[0]["spec"]["overhead"], json!({"a": "first", "b": "own"}));
}

#[test]
fn the_items_of_a_typed_list_take_its_type() {
    let read = manifest("apiVersion: v1\nkind: NodeList\nitems:\n- metadata: {name: a}\n- {}");
    let found: Vec<_> =
        read.documents.iter().map(|item| (item.object.kind().as_str_name(), item.origin.as_str())).collect();
    assert_eq!(found, [("Node", "fleet.yaml, document 1, item 1 (a)"), ("Node", "fleet.yaml, document 1, item 2")]);
}

#[test]
fn foreign_kinds_are_counted_and_their_faults_are_not_berths() {
    let read = manifest(
        "{apiVersion: v1, kind: ConfigMap, data: {a: 1, a: !vault x, b: {{ c }}}}\n---\n\
         {apiVersion: v1, kind: ConfigMapList, items: [{}]}\n---\n\
         {apiVersion: longhorn.io/v1beta2, kind: Node}\n---\n\
         {apiVersion: apps.open-cluster-management.io/v1, kind: PlacementRule}\n---\n\
         {apiVersion: apps/v1, kind: Deployment}",
    );
    let skipped: Vec<_> = read.skipped.iter().map(|(kind, count)| (kind.as_str(), *count)).collect();
    assert_eq!(skipped, [("ConfigMap", 2), ("Deployment", 1), ("Node.longhorn.io", 1), ("PlacementRule", 1)]);
    assert!(read.documents.is_empty());
}

#[test]
fn a_dump_keeps_only_what_bears_on_scheduling() {
    let dump = manifest(
        "apiVersion: v1
kind: Pod
metadata:
  name: api
  uid: 0f3c
  resourceVersion: '12'
  creationTimestamp: null
  ownerReferences: [{kind: Job, name: j, uid: 9a, blockOwnerDeletion: true}]
  managedFields: [{manager: kubelet, time: '2026-01-02T15:04:05Z', fieldsV1: {'f:status': {'.': {}}}}]
spec:
  preemptionPolicy: PreemptLowerPriority
  resources: {}
  affinity: {podAffinity: {}}
  containers:
  - name: app
    ports: [{containerPort: 80, hostPort: 0}]
    env: [{name: DEBUG, value: true}]
    livenessProbe: {httpGet: {port: 80}}
  volumes: [{name: token, projected: {defaultMode: 0644, sources: []}}, {name: tmp, emptyDir: {sizeLimit: 1}}]
status:
  phase: Running
  fieldOfTheFuture: [1]",
    );
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "api", "uid": "0f3c", "ownerReferences": [{"kind": "Job", "name": "j"}]},
        "spec": {
            "containers": [{"name": "app", "ports": [{"containerPort": 80}]}],
            "affinity": {"podAffinity": {}},
            "resources": {},
            "preemptionPolicy": "PreemptLowerPriority",
        },
        "status": {"phase": "Running"},
    });
    assert_eq!((to_manifest(&dump.documents[0].object), dump.warnings), (pod, vec![]));
}

#[test]
fn the_retired_spelling_of_a_sets_selector_type_is_read() {
    let set = "apiVersion: cluster.open-cluster-management.io/v1beta1\nkind: ManagedClusterSet\n\
               spec: {clusterSelector: {selectorType: LegacyClusterSetLabel}}";
    assert_eq!(kept(set)[0]["spec"]["clusterSelector"]["selectorType"], "ExclusiveClusterSetLabel");
}

#[test]
fn a_key_given_twice_with_one_value_is_read() {
    let many: String = (0..20).map(|index| format!("k{index}: v, ")).collect();
    for others in ["", &many] {
        let node = |second: &str| format!("{NODE}metadata: {{labels: {{app: web, {others}app: {second}}}}}");
        assert_eq!(kept(&node("'web'"))[0]["metadata"]["labels"]["app"], "web");
        assert_refused(&node("db"), "metadata.labels[app]", "twice");
    }
}

#[test]
fn a_list_or_a_mapping_given_twice_is_read_once() {
    let lists = "containers: [{name: a, resources: {requests: {cpu: 1}}}], tolerations: [{operator: Exists}]";
    let once = kept(&format!("{POD}spec: {{{lists}}}"));
    assert_eq!(once[0]["spec"]["containers"].as_array().unwrap().len(), 1);
    assert_eq!(kept(&format!("{POD}spec: {{{lists}, {lists}}}")), once);
    assert_eq!(kept(&format!("{POD}spec: {{{lists}}}\nspec: {{{lists}}}")), once);
}

#[test]
fn a_null_quantity_is_zero() {
    let pod = kept(&format!("{POD}spec: {{containers: [{{resources: {{requests: {{cpu: null}}}}}}]}}"));
    assert_eq!(pod[0]["spec"]["containers"][0]["resources"]["requests"]["cpu"], "0");
}

#[test]
fn an_empty_file_among_others_is_named_but_an_empty_list_is_not() {
    let files = [("nodes", NODE), ("pods", ""), ("notes", "# later\n---\n"), ("none", "{kind: List, items: []}")];
    let files = files.map(|(name, text)| pb::File { name: name.to_owned(), text: text.to_owned() });
    assert_eq!(read(&files).unwrap().omissions, ["pods: is empty", "notes: is empty"]);
}

#[test]
fn yaml_output_escapes_direction_marks_and_reads_back_the_same() {
    for (annotations, start) in [(r#"a: "it's\u2066\\", b: "\u200f""#, "apiVersion: v1\n"), (r#""k\u202e": a"#, "{")] {
        let node = kept(&format!("{NODE}metadata: {{annotations: {{{annotations}}}}}"));
        let yaml = crate::manifest::to_yaml(&node[0]);
        assert!(yaml.is_ascii() && yaml.starts_with(start), "{yaml}");
        assert_eq!(kept(&yaml), node);
    }
}

//! `Admit`: a pod as admitted, and the changes as a JSON Patch.

use serde_json::{Value, json};

use super::{
    View,
    parse::{check_size, default_namespace, no_workload, stated},
    schema,
};
use crate::{
    admit::admit_template,
    manifest::{self, Wanted},
    model::{Kind, ObjectKey, Pod, Refusal, Within},
    proto::{self as pb, admit_request::Workload, object::Kind as Stated},
};

pub fn admit(view: &View<'_>, request: &pb::AdmitRequest) -> Result<pb::AdmitResponse, Refusal> {
    let pb::AdmitRequest { workload, namespace, workload_name, min_revision: _ } = request;
    let manifest::ParsedWorkload { object, mut warnings, path } = match workload.as_ref().ok_or_else(no_workload)? {
        Workload::Pod(pod) => stated(pod.clone(), workload_name)?,
        Workload::Manifest(text) => manifest::read_workload(text, Wanted::ToAsk(workload_name))?,
    };
    warnings.extend(schema::fractional_bytes(&object, path));
    let Some(Stated::Pod(before)) = object.kind else {
        return Err(Refusal::invalid("only a pod is admitted; a placement can go straight to Filter, Score or Place")
            .within("kind"));
    };
    let mut pod = before.clone();
    let metadata = pod.metadata.get_or_insert_default();
    default_namespace(metadata, namespace);
    view.scope.check(ObjectKey::namespace_of(Kind::Pod, &metadata.namespace).within("metadata.namespace")?)?;
    warnings.extend(run_admission(view, &mut pod, path)?.1);
    if path.is_empty() && pod.is_observation() {
        warnings.extend(admit_as_if_new(view, &mut pod));
    }
    Ok(pb::AdmitResponse {
        patch: patch(&before, &pod),
        pod: Some(pod),
        warnings,
        revision: view.revision(),
        stale: view.stale,
    })
}

/// Admits the message as `Place` would, and gives its model and any warnings. `path` is where in its manifest the pod
/// is, and is empty unless it is a template.
pub(super) fn run_admission(view: &View<'_>, pod: &mut pb::Pod, path: &str) -> Result<(Pod, Vec<String>), Refusal> {
    check_size(pod).within(path)?;
    let facts = view.fleet.admission_facts(pod);
    let admit = if path.is_empty() { crate::admit::admit } else { admit_template };
    let warnings = admit(pod, &facts).within(path)?;
    Ok((Pod::parse(pod).within(path)?, warnings))
}

/// An API server admits a new pod even if it names its node, so `Admit` shows what that would do. `Place` takes such a
/// pod as it is, so what admission would refuse is only a warning.
fn admit_as_if_new(view: &View<'_>, pod: &mut pb::Pod) -> Vec<String> {
    const RECORDED: &str = "the pod names its node, so Place and Apply record it as it is";
    let mut admitted = pod.clone();
    match admit_template(&mut admitted, &view.fleet.admission_facts(pod)) {
        Ok(mut warnings) => {
            if admitted != *pod {
                warnings.push(format!("{RECORDED}, without these changes"));
            }
            *pod = admitted;
            warnings
        }
        Err(Refusal { field, message, .. }) => vec![format!("{field}: {message}; {RECORDED}")],
    }
}

/// Each operation sets a whole field, so the patch applies whether or not the manifest had that field.
fn patch(before: &pb::Pod, after: &pb::Pod) -> String {
    let (no_metadata, no_spec, no_resources) = &Default::default();
    let [old, new] = [before, after].map(|pod| pod.metadata.as_ref().unwrap_or(no_metadata));
    let mut metadata = Vec::new();
    changed(&mut metadata, "labels", &old.labels, &new.labels, |labels| json!(labels));
    changed(&mut metadata, "finalizers", &old.finalizers, &new.finalizers, |finalizers| json!(finalizers));

    let [old, new] = [before, after].map(|pod| pod.spec.as_ref().unwrap_or(no_spec));
    let mut spec = Vec::new();
    for (list, old, new) in [
        ("containers", &old.containers, &new.containers),
        ("initContainers", &old.init_containers, &new.init_containers),
    ] {
        for (index, (old, new)) in old.iter().zip(new).enumerate() {
            let Some(resources) = new.resources.as_ref().filter(|_| new.resources != old.resources) else { continue };
            let field = format!("{list}/{index}/resources");
            if old.resources.is_none() {
                spec.push((field.clone(), json!({})));
            }
            let stated = old.resources.as_ref().unwrap_or(no_resources);
            changed(&mut spec, &format!("{field}/requests"), &stated.requests, &resources.requests, |it| json!(it));
            changed(&mut spec, &format!("{field}/limits"), &stated.limits, &resources.limits, |it| json!(it));
        }
    }
    changed(&mut spec, "overhead", &old.overhead, &new.overhead, |overhead| json!(overhead));
    changed(&mut spec, "nodeSelector", &old.node_selector, &new.node_selector, |selector| json!(selector));
    changed(&mut spec, "tolerations", &old.tolerations, &new.tolerations, |all| messages(all));
    changed(&mut spec, "schedulingGates", &old.scheduling_gates, &new.scheduling_gates, |all| messages(all));

    let add =
        |path: String, value: Value| Value::from_iter([("op", "add".into()), ("path", path.into()), ("value", value)]);
    let mut operations = Vec::new();
    for (parent, was_stated, fields) in
        [("metadata", before.metadata.is_some(), metadata), ("spec", before.spec.is_some(), spec)]
    {
        operations.extend((!was_stated && !fields.is_empty()).then(|| add(format!("/{parent}"), json!({}))));
        operations.extend(fields.into_iter().map(|(field, value)| add(format!("/{parent}/{field}"), value)));
    }
    Value::Array(operations).to_string()
}

fn changed<T: PartialEq>(
    fields: &mut Vec<(String, Value)>,
    field: &str,
    old: &T,
    new: &T,
    to_json: impl Fn(&T) -> Value,
) {
    fields.extend((old != new).then(|| (field.to_owned(), to_json(new))));
}

fn messages<M: prost::Name>(all: &[M]) -> Value {
    all.iter().filter_map(pb::to_kubernetes_json).collect()
}

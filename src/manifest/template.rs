//! The pod that a controller would make from its template.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{
    convert,
    field::Field,
    gaps,
    kinds::PodOwner,
    kubernetes::{self, NONE_READ},
    scalar,
    warnings::Warner,
};
use crate::{
    model::{Refusal, kueue},
    proto::{self as pb, object_ref::Kind, taint::Effect, toleration::Operator},
};

/// What the DaemonSet controller lets each of its pods tolerate, for as long as the taint lasts.
const DAEMON_TOLERATIONS: [(&str, Effect); 6] = [
    ("node.kubernetes.io/not-ready", Effect::NoExecute),
    ("node.kubernetes.io/unreachable", Effect::NoExecute),
    ("node.kubernetes.io/disk-pressure", Effect::NoSchedule),
    ("node.kubernetes.io/memory-pressure", Effect::NoSchedule),
    ("node.kubernetes.io/pid-pressure", Effect::NoSchedule),
    ("node.kubernetes.io/unschedulable", Effect::NoSchedule),
];
const HOST_NETWORK_TOLERATION: (&str, Effect) = ("node.kubernetes.io/network-unavailable", Effect::NoSchedule);

pub fn pod_of(owner: &PodOwner, root: &Field, warner: &mut Warner) -> Result<pb::Object, Refusal> {
    root.allow_only(&["apiVersion", "kind", "metadata", "spec", "status"])?;
    let metadata = root.get("metadata");
    let spec = root.get("spec");
    kubernetes::check::<ObjectMeta>(&metadata, NONE_READ)?;
    // This is what finds a nodeSelector that is indented as if it were the Deployment's.
    (owner.check_spec)(&spec, NONE_READ)?;

    let mut object = read(root, owner.template, warner)?;
    let claims = spec.get("volumeClaimTemplates");
    if claims.is_stated() {
        warner.warn(&claims, gaps::VOLUMES);
    }
    let Some(pb::object::Kind::Pod(pod)) = &mut object.kind else { return Ok(object) };

    // The pod that would be made is a new one in its owner's namespace, whatever the template says.
    let pod_metadata = pod.metadata.get_or_insert_default();
    pod_metadata.name.clear();
    metadata.get("namespace").text()?.clone_into(&mut pod_metadata.namespace);
    let labels = metadata.get("labels");
    let queue = labels.get(kueue::QUEUE_NAME);
    if queue.is_stated() && !pod_metadata.labels.contains_key(kueue::QUEUE_NAME) {
        let why = match owner.kind {
            "Job" => {
                "is ignored: this is about one of the Job's pods; to ask about its admission, place it with a dry run"
            }
            _ => "is ignored: Berth queues such pods one by one, by the labels of their template",
        };
        warner.warn(&queue, why);
    }
    if owner.kind == "DaemonSet" {
        let on_host_network = scalar::boolean(&spec.get("template").get("spec").get("hostNetwork")).unwrap_or(false);
        let added = DAEMON_TOLERATIONS.into_iter().chain(on_host_network.then_some(HOST_NETWORK_TOLERATION));
        for (key, effect) in added {
            tolerate(&mut pod.spec.get_or_insert_default().tolerations, key, effect);
        }
    }
    Ok(object)
}

fn read(field: &Field, path: &str, warner: &mut Warner) -> Result<pb::Object, Refusal> {
    if field.is_null() {
        return Err(field.invalid("is missing"));
    }
    if path.is_empty() {
        return convert::object(Kind::Pod, field, warner);
    }
    let (name, rest) = path.split_once('.').unwrap_or((path, ""));
    read(&field.get(name), rest, warner)
}

/// As in the controller, a toleration that differs only in its seconds is replaced.
fn tolerate(tolerations: &mut Vec<pb::Toleration>, key: &str, effect: Effect) {
    let added = pb::Toleration {
        key: key.to_owned(),
        operator: Operator::Exists.into(),
        effect: effect.into(),
        ..Default::default()
    };
    for stated in tolerations.iter_mut() {
        if *stated == (pb::Toleration { toleration_seconds: stated.toleration_seconds, ..added.clone() }) {
            stated.toleration_seconds = None;
        }
    }
    if !tolerations.contains(&added) {
        tolerations.push(added);
    }
}

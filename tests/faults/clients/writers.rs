//! The writes. Each caller has names of its own, and all share the targets and the quota.

use std::{ops::Range, time::Duration};

use berth::{
    messages as pb,
    v1::{self, taint::Effect},
};
use futures_util::future::join_all;
use rand::{RngExt, seq::IndexedRandom};
use tonic::Code;

use super::caller::{Caller, Receipt, Request, read};
use crate::{
    fleet::{self, TOLERATION, WRITE_LABEL},
    history::{Answer, Intent, Mark, Name, Read, Taint, Time, now},
    site::REPLICAS,
    support::{
        Kind,
        objects::{Manifest, Manifests, pod, runtime_class},
    },
};

/// Places, relabels and releases a pod, a queued pod and a placement, with the rarer writes in between.
pub async fn churn(mut caller: Caller) {
    let number = caller.number;
    let mut workloads = [
        fleet::plain_pod(&format!("pod-{number}"), caller.rng.random_range(2..=4)),
        fleet::queued_pod(&format!("job-{number}"), fleet::TEAM_QUEUE, caller.rng.random_range(1..=3)),
        fleet::pool_placement(&format!("placement-{number}"), caller.rng.random_range(1..=3)),
    ]
    .map(|workload| (workload, false));

    while caller.rest(0..60).await {
        match caller.rng.random_range(0..100) {
            0..2 => create_twins(&mut caller).await,
            2..5 => generate(&mut caller).await,
            5..13 => swap(&mut caller).await,
            _ => {
                let (workload, placed) = &mut workloads[caller.rng.random_range(0..3)];
                *placed = !*placed || caller.rng.random_ratio(1, 4);
                if *placed {
                    place(&mut caller, workload.clone()).await;
                } else {
                    release(&mut caller, name_of(workload)).await;
                }
            }
        }
    }
}

/// Asks each replica at the same moment for a queue's only unit. The last round's pods are left standing.
pub async fn race_for_the_last_unit(mut callers: [Caller; REPLICAS]) {
    let racer = |caller: &Caller| Name::from(format!("racer-{}", caller.number));
    loop {
        let entries =
            callers.iter_mut().map(|caller| place(caller, fleet::queued_pod(&racer(caller), fleet::NARROW_QUEUE, 1)));
        join_all(entries).await;
        if !callers[0].rest(20..200).await {
            return;
        }
        join_all(callers.iter_mut().map(|caller| release(caller, racer(caller)))).await;
    }
}

/// Drains the shared targets, now or in a moment. Some taints end, or are replaced, before they evict.
pub async fn taint(mut caller: Caller) {
    let clusters = fleet::CLUSTERS.map(|name| (name, Kind::ManagedCluster));
    let nodes = fleet::NODES.into_iter().chain(fleet::BATCH_NODES).map(|name| (name, Kind::Node));
    let targets: Vec<_> = nodes.chain(clusters).collect();

    while caller.rest(200..700).await && caller.await_rivals().await {
        let &(target, kind) = targets.choose(&mut caller.rng).unwrap();
        let id = caller.next_id();
        let added = now() - TOLERATION / 2 + Duration::from_millis(caller.rng.random_range(0..800));
        let until = added + Duration::from_millis(caller.rng.random_range(800..2500));
        caller.shared.record(|history| history.taints.push(Taint { target: target.into(), added, until: Some(until) }));

        caller.write(&id, Intent::Taint, forced_taint(kind, target, &id, added..until)).await;
    }
}

/// A drain may empty any number of workloads, so it overrides the guard.
pub fn forced_taint(kind: Kind, target: &str, id: &str, during: Range<Time>) -> Request {
    let (kind, effect) = match kind {
        Kind::Node => (v1::object_ref::Kind::Node, Effect::NoExecute),
        _ => (v1::object_ref::Kind::ManagedCluster, Effect::NoSelect),
    };
    let taint = v1::Taint::default().with_key("drain").with_value(id).with_effect(effect);
    let taint = taint.with_time_added(during.start).with_until(during.end);
    Request::AddTaint(
        v1::AddTaintRequest::default().with_kind(kind).with_names([target]).with_taint(taint).with_force(true),
    )
}

/// A fuse is cleared away only after it has been seen to fire, so one that never does is still there at the end.
pub async fn light_fuses(mut caller: Caller) {
    while caller.await_rivals().await {
        let id = caller.next_id();
        let lit = now() - Duration::from_millis(caller.rng.random_range(0..700));
        caller.shared.record(|history| history.taints.push(Taint { target: id.clone(), added: lit, until: None }));
        let fuse = fleet::fuse(&id, lit).map(|object| object.label(WRITE_LABEL, &id));
        caller.write(&id, Intent::Place, apply(fuse)).await;

        if !caller.await_decision(&id, |decision| decision.is_none_or(|it| it.targets.is_empty())).await {
            return;
        }
        let kinds = [v1::object_ref::Kind::Placement, v1::object_ref::Kind::ManagedCluster];
        let request = delete(kinds.map(|kind| (kind, id.clone())));
        caller.write(&id, Intent::Release(id.clone()), request).await;
    }
}

async fn place(caller: &mut Caller, workload: Manifest) {
    let id = caller.next_id();
    caller.write(&id, Intent::Place, place_request(workload, &id)).await;
}

async fn release(caller: &mut Caller, name: Name) {
    let id = caller.next_id();
    let request = pb::ReleaseRequest { name: name.to_string(), ..Default::default() };
    caller.write(&id, Intent::Release(name), Request::Release(request)).await;
}

/// Sends the same request twice, as a caller does that missed the first answer.
async fn generate(caller: &mut Caller) {
    let id = caller.next_id();
    let request = place_request(fleet::pool_placement("", 1).set("metadata.generateName", "generated-"), &id);
    caller.write(&id, Intent::Place, request.clone()).await;
    if let Some(Receipt { placed: Some(name), .. }) = caller.write(&id, Intent::Place, request).await {
        release(caller, name.into()).await;
    }
}

/// Creates two runtime classes in one write, and at once uses one of them on another replica.
async fn create_twins(caller: &mut Caller) {
    let id = caller.next_id();
    let time = now();
    let twins = fleet::twins(&id);
    let request = apply(twins.each_ref().map(|name| runtime_class(name)));
    let Some(Receipt { ack, .. }) = caller.write(&id, Intent::Twins, request).await else { return };

    let [class, _] = twins;
    let workload =
        Some(pb::admit_request::Workload::Manifest(pod("probe").set("spec.runtimeClassName", &*class).text()));
    let request = pb::AdmitRequest { workload, ..Default::default() };
    let found = match read(caller.shared.scheduler((ack.endpoint + 1) % REPLICAS).admit(request)).await {
        Ok(_) => true,
        Err(status) if status.code() == Code::PermissionDenied => false,
        Err(_) => return,
    };
    let read = Read { mark: Mark { revision: ack.revision, time }, answer: Answer::Lookup { class, found } };
    caller.shared.record(|history| history.reads.push(read));
}

/// Reads the register and overwrites it, on the condition that nobody else has meanwhile.
async fn swap(caller: &mut Caller) {
    let request = pb::GetRequest { object: reference(Kind::Namespace, fleet::REGISTER), min_revision: 0 };
    let Ok(response) = read(caller.shared.fleet(caller.first_endpoint()).get(request)).await else { return };
    let id = caller.next_id();
    let expected = response.object.unwrap().revision;

    let labels = [(WRITE_LABEL.into(), id.to_string())].into();
    let metadata = Some(pb::ObjectMeta { name: fleet::REGISTER.into(), labels, ..Default::default() });
    let kind = Some(pb::object::Kind::Namespace(pb::Namespace { metadata }));
    let objects = vec![pb::Object { kind, expected_revision: Some(expected), revision: 0 }];
    caller.write(&id, Intent::Swap(expected), Request::Apply(pb::ApplyRequest { objects, ..Default::default() })).await;
}

pub fn apply(objects: impl Manifests) -> Request {
    Request::Apply(pb::ApplyRequest { manifest: objects.text(), ..Default::default() })
}

pub fn delete(objects: impl IntoIterator<Item = (v1::object_ref::Kind, Name)>) -> Request {
    let references = objects.into_iter().map(|(kind, name)| v1::ObjectRef::default().with_kind(kind).with_name(name));
    Request::Delete(
        v1::DeleteRequest::default().with_deletions(references.map(|it| v1::Deletion::default().with_object(it))),
    )
}

fn place_request(workload: Manifest, id: &str) -> Request {
    let workload = Some(pb::place_request::Workload::Manifest(workload.label(WRITE_LABEL, id).text()));
    Request::Place(Box::new(pb::PlaceRequest { workload, request_id: id.into(), ..Default::default() }))
}

pub fn name_of(workload: &Manifest) -> Name {
    workload.0["metadata"]["name"].as_str().unwrap().into()
}

pub fn reference(kind: Kind, name: &str) -> Option<pb::ObjectRef> {
    Some(pb::ObjectRef { kind: kind.into(), namespace: String::new(), name: name.into() })
}

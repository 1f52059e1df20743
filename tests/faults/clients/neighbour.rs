//! A namespace that is as heavy as the limits allow, now and then.

use berth::{
    messages as pb,
    v1::{self, object_ref::Kind},
};
use futures_util::future::join_all;
use serde_json::json;

use super::{
    Played,
    caller::{Caller, Request},
    writers::apply,
};
use crate::{
    fleet::{NEIGHBOUR, NODE_CPU, WRITE_LABEL},
    history::Intent,
    site::REPLICAS,
    support::{
        PATIENCE,
        objects::{Manifest, Manifests, placement, pod},
    },
};

const STUCK_PODS: u32 = if cfg!(debug_assertions) { 30 } else { 500 };

/// Each time that it is roused, it asks every replica a costly question, places a costly placement and many pods that
/// can never fit, and soon takes them away again.
pub async fn be_heavy(mut caller: Caller) {
    let shared = caller.shared.clone();
    while let Some(turn) = shared.closing.run_until_cancelled(shared.neighbour_turns.acquire()).await {
        turn.unwrap().forget();
        let id = caller.next_id();
        let workload = Some(pb::filter_request::Workload::Manifest(costly(&format!("{id}-question"), 4).text()));
        let question = pb::FilterRequest { workload, ..Default::default() };
        let ask = async |replica| {
            let answer = tokio::time::timeout(PATIENCE, shared.scheduler(replica).filter(question.clone())).await;
            if let Ok(Err(status)) = answer {
                shared.note_failed_question("Filter", &status);
            }
        };
        let stuck = |number| {
            let pod = pod(&stuck_pod(number)).namespace(NEIGHBOUR).select("pool", "nodes");
            pod.request("cpu", &(NODE_CPU + 1 + number).to_string())
        };
        let objects: Vec<_> = (0..STUCK_PODS).map(stuck).chain([costly(&id, 16).label(WRITE_LABEL, &id)]).collect();
        tokio::join!(join_all((0..REPLICAS).map(ask)), caller.write(&id, Intent::Place, apply(objects)));
        shared.note_played(Played::HeavyNeighbour);

        caller.rest(200..1000).await;
        let deletion = |kind, name: String| {
            let object = v1::ObjectRef::default().with_kind(kind).with_namespace(NEIGHBOUR).with_name(name);
            v1::Deletion::default().with_object(object)
        };
        let pods = (0..STUCK_PODS).map(|number| deletion(Kind::Pod, stuck_pod(number)));
        let deletions = pods.chain([deletion(Kind::Placement, NEIGHBOUR.into())]);
        let request = Request::Delete(v1::DeleteRequest::default().with_deletions(deletions));
        caller.write(&id, Intent::Release(NEIGHBOUR.into()), request).await;
    }
}

fn stuck_pod(number: u32) -> String {
    format!("stuck-{number}")
}

/// Each expression is a little under the cost limit, and `unique` keeps any earlier result from being of use.
fn costly(unique: &str, expressions: usize) -> Manifest {
    let numbers: Vec<_> = (0..50).collect();
    let expression = |k| {
        format!(
            "managedCluster.metadata.name != '{unique}' && {numbers:?}.all(a, {numbers:?}.all(b, a + b + {k} >= 0))"
        )
    };
    let selector = json!({"celExpressions": (0..expressions).map(expression).collect::<Vec<_>>()});
    let placement = placement(NEIGHBOUR).namespace(NEIGHBOUR).select("pool", NEIGHBOUR);
    placement.set("spec.predicates.0.requiredClusterSelector.celSelector", selector)
}

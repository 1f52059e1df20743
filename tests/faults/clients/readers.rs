//! Reads of the replicas' memory, to be compared with the stream of changes.

use std::time::Duration;

use berth::messages::{self as pb, object::Kind as Object};
use rand::seq::IndexedRandom;
use tokio::time::{Instant, sleep};

use super::{
    caller::{Caller, read},
    watchers,
    writers::reference,
};
use crate::{
    fleet::QUOTAS,
    history::{Answer, Contents, Mark, Name, Read, now},
    site::{RETENTION, Site},
    support::{Berth, Kind, PATIENCE},
};

/// Lists the decisions, asking to see the newest acknowledged write, and reads a queue's usage.
pub async fn audit(mut caller: Caller) {
    while caller.rest(100..400).await {
        let (replica, time, shared) = (caller.any_replica(), now(), caller.shared.clone());
        let note = |revision, answer| shared.record(|it| it.reads.push(Read { mark: Mark { revision, time }, answer }));

        let min_revision = shared.history.lock().unwrap().acknowledged().next_back().map_or(0, |(_, ack)| ack.revision);
        let request = pb::ListDecisionsRequest { min_revision, ..Default::default() };
        if let Ok(page) = read(shared.scheduler(replica).list_decisions(request)).await {
            let decisions = page.decisions.into_iter().map(Into::into).collect();
            note(page.revision, Answer::Decisions { min_revision, decisions });
        }

        let &(queue, _) = QUOTAS.choose(&mut caller.rng).unwrap();
        let request = pb::GetRequest { object: reference(Kind::ClusterQueue, queue), min_revision: 0 };
        if let Ok(response) = read(shared.fleet(replica).get(request)).await {
            note(response.revision, Answer::Usage { queue, cpu: usage(response.object.unwrap()) });
        }
    }
}

fn usage(object: pb::Object) -> u32 {
    let Some(Object::ClusterQueue(queue)) = object.kind else { panic!("{object:?} is no cluster queue") };
    let resources = queue.status.unwrap().flavors_usage.into_iter().flat_map(|flavor| flavor.resources);
    resources.map(|resource| resource.total.parse::<u32>().unwrap()).sum()
}

/// Takes a snapshot, then resumes from its last cursor on one replica after another.
pub async fn hop(mut caller: Caller) {
    let mut cursor = None;
    for hops in 0.. {
        let (replica, shared) = (caller.any_replica(), caller.shared.clone());
        cursor = watchers::visit(&shared, replica, cursor.filter(|_| hops % 8 != 0), caller.rest(50..600)).await;
        if !caller.rest(0..300).await {
            return;
        }
    }
}

/// The newer half of what retention keeps.
pub async fn recent_history(site: &Site) -> Vec<(u64, Name)> {
    let mut request = pb::ListHistoryRequest { since: Some((now() - RETENTION / 2).into()), ..Default::default() };
    let mut changes = Vec::new();
    loop {
        let page = site.replicas[0].berth.client().list_history(request.clone()).await.unwrap();
        changes.extend(page.changes.into_iter().map(|change| (change.revision, change.decision.unwrap().name.into())));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return changes;
        }
    }
}

/// What the replicas hold and what a new one loads, once no taint is left to run its course.
///
/// If the fleet never comes to rest, this gives it as it is, and the checkers say what is wrong with it.
pub async fn final_contents(site: &Site) -> (Vec<Contents>, Contents) {
    let give_up = Instant::now() + PATIENCE;
    loop {
        let mut memories = Vec::new();
        for replica in &site.replicas {
            memories.push(contents(&replica.berth).await);
        }
        let out_of_patience = Instant::now() > give_up;
        if out_of_patience || memories.iter().all(|memory| is_at_rest(memory) && *memory == memories[0]) {
            let stored = contents(&Berth::on(&site.postgres.store()).await).await;
            // A write whose caller hung up long ago may have landed only now.
            if out_of_patience || contents(&site.replicas[0].berth).await.revision == memories[0].revision {
                return (memories, stored);
            }
        }
        sleep(Duration::from_millis(200)).await;
    }
}

fn is_at_rest(contents: &Contents) -> bool {
    let passing = |taints: &[pb::Taint]| taints.iter().any(|taint| taint.key != "fuse");
    let is_tainted = |object: &pb::Object| match &object.kind {
        Some(Object::ManagedCluster(cluster)) => cluster.spec.as_ref().is_some_and(|spec| passing(&spec.taints)),
        Some(Object::Node(node)) => node.spec.as_ref().is_some_and(|spec| passing(&spec.taints)),
        _ => false,
    };
    let mut targets = contents.decisions.iter().flat_map(|decision| &decision.targets);
    !contents.objects.iter().any(is_tainted) && targets.all(|target| target.is_safe())
}

async fn contents(berth: &Berth) -> Contents {
    let page = berth.client().list_decisions(pb::ListDecisionsRequest::default()).await.unwrap();
    let decisions = page.decisions.into_iter().map(Into::into).collect();
    let mut contents = Contents { revision: page.revision, decisions, objects: Vec::new() };

    for kind in (1..).map_while(|number| Kind::try_from(number).ok()).filter(|&kind| kind != Kind::PlacementDecision) {
        let mut request = pb::ListRequest { kind: kind.into(), ..Default::default() };
        loop {
            let page = berth.client().list(request.clone()).await.unwrap();
            contents.objects.extend(page.objects);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
    }
    contents
}

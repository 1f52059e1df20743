//! Reads of the replicas' memory, to be compared with the stream of changes.

use std::time::Duration;

use berth::{
    messages::{self as pb, object::Kind as Object},
    v1::{self, verdict::Outcome},
};
use rand::{RngExt, seq::IndexedRandom};
use tokio::time::{Instant, sleep};

use super::{
    caller::{Caller, read},
    watchers,
    writers::{name_of, reference},
};
use crate::{
    fleet::{self, QUOTAS},
    history::{Answer, Contents, Decision, Mark, Name, Read, now},
    site::{ENDPOINTS, RETENTION, Site},
    support::{Berth, Kind, PATIENCE, parse_taint},
};

/// Lists the decisions, asking to see the newest acknowledged write, and reads a queue's usage.
pub async fn audit(mut caller: Caller) {
    while caller.rest(100..400).await {
        let replica = caller.any_replica();
        let time = now();
        let shared = caller.shared.clone();
        let note = |revision, answer| shared.record(|it| it.reads.push(Read { mark: Mark { revision, time }, answer }));

        let min_revision = shared.history.lock().unwrap().acknowledged().next_back().map_or(0, |(_, ack)| ack.revision);
        let request = v1::ListDecisionsRequest::default().with_min_revision(min_revision);
        if let Ok(page) = read(shared.scheduler_v1(replica).list_decisions(request)).await {
            let decisions = Decision::in_name_order(page.decisions);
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

/// Has a workload explained that is always there, and a node's outage previewed.
pub async fn inquire(mut caller: Caller) {
    let residents = fleet::residents();
    while caller.rest(100..400).await {
        let endpoint = caller.rng.random_range(0..ENDPOINTS);
        let time = now();
        let shared = caller.shared.clone();
        let note = |revision, answer| shared.record(|it| it.reads.push(Read { mark: Mark { revision, time }, answer }));

        let request = v1::ExplainRequest::default().with_name(name_of(residents.choose(&mut caller.rng).unwrap()));
        match read(shared.scheduler_v1(endpoint).explain(request)).await {
            Ok(response) => note(response.revision, explanation(response)),
            Err(status) => shared.note_failed_question("Explain", &status),
        }

        let &node = fleet::NODES.choose(&mut caller.rng).unwrap();
        let names = vec![node.into()];
        let taint = Some(parse_taint("previewed:NoExecute"));
        let add_taints = vec![pb::AddTaintRequest { kind: Kind::Node.into(), names, taint, ..Default::default() }];
        match read(shared.scheduler(endpoint).preview(pb::PreviewRequest { add_taints, ..Default::default() })).await {
            Ok(response) => note(response.revision, forecast(node, response.forecast.unwrap())),
            Err(status) => shared.note_failed_question("Preview", &status),
        }
    }
}

fn explanation(response: v1::ExplainResponse) -> Answer {
    let chosen = response.verdicts.iter().filter(|verdict| verdict.outcome() == Outcome::Chosen);
    let mut chosen: Vec<_> = chosen.map(|verdict| Name::from(&verdict.target)).collect();
    chosen.sort();
    Answer::Explanation { decision: response.decision.unwrap().into(), chosen }
}

fn forecast(node: &'static str, forecast: pb::Forecast) -> Answer {
    let evictions = forecast.timeline.into_iter().filter(|change| change.removed.iter().any(|it| it.target == node));
    Answer::Forecast { node, evicted: evictions.map(|change| change.decision.unwrap().name.into()).collect() }
}

/// Takes a snapshot, then resumes from its last cursor on one replica after another.
pub async fn hop(mut caller: Caller) {
    let mut cursor = None;
    for hops in 0.. {
        let replica = caller.any_replica();
        let shared = caller.shared.clone();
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
            let stored = contents(&Berth::on(&site.database.primary().store()).await).await;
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
    !contents.objects.iter().any(is_tainted)
        && !contents.decisions.iter().any(|it| it.awaits_failback)
        && targets.all(|target| target.is_safe())
}

async fn contents(berth: &Berth) -> Contents {
    let client = v1::Client::builder([berth.url()]).timeout(PATIENCE).build().unwrap();
    let page = client.list_decisions(v1::ListDecisionsRequest::default()).await.unwrap();
    let decisions = Decision::in_name_order(page.decisions);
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

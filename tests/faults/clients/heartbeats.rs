//! Heartbeats, and their absence.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use berth::{
    messages::{self as pb, decision::Hold},
    services::fleet_service_client::FleetServiceClient,
};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;

use super::{Shared, caller::Caller, connect};
use crate::{
    fleet::{BALANCED, FLOCK, GRACE, LONER, STEADY},
    history::{Heartbeat, now},
    site::{BALANCER, REPLICAS},
};

const INTERVAL: Duration = Duration::from_millis(400);
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Silence {
    silent: Mutex<&'static [&'static str]>,
    /// Cancelled when both kinds of silence have been played through.
    pub rehearsed: CancellationToken,
}

/// Reports to one replica. The flock is always in the same call, so it is always last heard at the same time.
pub async fn beat(shared: Arc<Shared>, replica: usize) {
    // Spread out, so that the next heartbeat after a fault comes soon.
    sleep(INTERVAL * replica as u32 / REPLICAS as u32).await;
    let report = || {
        let shared = shared.clone();
        let silent = *shared.silence.silent.lock().unwrap();
        let clusters: Vec<_> = FLOCK.into_iter().chain([LONER]).filter(|name| !silent.contains(name)).collect();
        async move {
            // A heartbeat is a write too, and must not give a single writer a rival while it is well.
            if let Some(writer) = shared.single_writer().filter(|&writer| writer != replica)
                && send(&shared, shared.fleet(writer), &clusters, STEADY, GRACE / 4).await
            {
                return;
            }
            send(&shared, shared.fleet(replica), &clusters, STEADY, TIMEOUT).await;
        }
    };
    steadily(&shared, report).await;
}

/// Reports on a plain gRPC channel, which keeps its one connection until the other end closes it.
pub async fn beat_through_the_balancer(shared: Arc<Shared>) {
    let client = FleetServiceClient::new(connect(&shared.urls[BALANCER]));
    let report = || {
        let shared = shared.clone();
        let client = client.clone();
        async move {
            send(&shared, client, &[], BALANCED, TIMEOUT).await;
        }
    };
    steadily(&shared, report).await;
}

/// Sends a report at each interval, whether or not the last has been answered.
async fn steadily<Report>(shared: &Shared, report: impl Fn() -> Report)
where
    Report: Future<Output = ()> + Send + 'static,
{
    let mut reports = JoinSet::new();
    while !shared.closed.is_cancelled() {
        reports.spawn(report());
        sleep(INTERVAL).await;
        while let Some(ended) = reports.try_join_next() {
            ended.unwrap();
        }
    }
    reports.shutdown().await;
}

/// Says whether it was acknowledged.
async fn send(
    shared: &Shared,
    mut client: FleetServiceClient<Channel>,
    clusters: &[&'static str],
    node: &'static str,
    patience: Duration,
) -> bool {
    let number = shared.record(|history| {
        history.heartbeats.push(Heartbeat { targets: [clusters, &[node]].concat(), sent: now(), acknowledged: None });
        history.heartbeats.len() - 1
    });
    let clusters = clusters.iter().map(|&name| name.into()).collect();
    let answer = timeout(patience, client.heartbeat(pb::HeartbeatRequest { clusters, nodes: vec![node.into()] })).await;
    let Ok(Ok(_)) = answer else { return false };
    let sent = shared.record(|history| {
        history.heartbeats[number].acknowledged = Some(now());
        history.heartbeats[number].sent
    });
    shared.heard.send_modify(|heard| {
        let newest = heard.entry(node).or_insert(sent);
        *newest = sent.max(*newest);
    });
    true
}

/// Silences the loner until it is evicted, and then the flock until the brake has held it for a while.
pub async fn fall_silent(mut caller: Caller) {
    let shared = caller.shared.clone();
    let silence = |targets| *shared.silence.silent.lock().unwrap() = targets;
    let is_evicted = |decision: Option<&pb::Decision>| decision.is_some_and(|it| it.targets.is_empty());
    let is_braked = |decision: Option<&pb::Decision>| target(decision).is_some_and(|it| it.held() == Hold::Brake);
    let is_well = |decision: Option<&pb::Decision>| {
        target(decision).is_some_and(|it| it.expires_at.is_none() && it.held() == Hold::Unspecified)
    };

    // A target is watched only from its first heartbeat.
    let watches_loner = |beat: &Heartbeat| beat.acknowledged.is_some() && beat.targets.contains(&LONER);
    while !shared.record(|history| history.heartbeats.iter().any(watches_loner)) && caller.rest(40..80).await {}
    while caller.await_decision(FLOCK[0], is_well).await {
        silence(&[LONER]);
        caller.await_decision(LONER, is_evicted).await;
        silence(&[]);
        caller.await_decision(LONER, is_well).await;

        silence(&FLOCK);
        // An eviction is wrong, but it is for the checker to say so.
        caller.await_decision(FLOCK[0], |decision| is_braked(decision) || is_evicted(decision)).await;
        caller.rest(1000..5000).await;
        silence(&[]);
        shared.silence.rehearsed.cancel();
    }
}

fn target(decision: Option<&pb::Decision>) -> Option<&pb::decision::Target> {
    decision?.targets.first()
}

//! Heartbeats, and their absence.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use berth::messages::{self as pb, decision::Hold};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    Shared,
    caller::{Caller, read},
};
use crate::{
    fleet::{FLOCK, LONER},
    history::{Heartbeat, now},
};

const INTERVAL: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Silence {
    silent: Mutex<&'static [&'static str]>,
    /// Cancelled when both kinds of silence have been played through.
    pub rehearsed: CancellationToken,
}

/// Reports to one replica. The flock is always in the same call, so it is always last heard at the same time.
pub async fn beat(shared: Arc<Shared>, replica: usize) {
    while !shared.closed.is_cancelled() {
        let silent = *shared.silence.silent.lock().unwrap();
        let targets: Vec<_> = FLOCK.into_iter().chain([LONER]).filter(|name| !silent.contains(name)).collect();
        let request =
            pb::HeartbeatRequest { clusters: targets.iter().map(|&name| name.into()).collect(), nodes: vec![] };
        let sent = now();
        if read(shared.fleet(replica).heartbeat(request)).await.is_ok() {
            shared.record(|history| history.heartbeats.push(Heartbeat { targets, sent, acknowledged: now() }));
        }
        sleep(INTERVAL).await;
    }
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
    while shared.history.lock().unwrap().heartbeats.is_empty() && caller.rest(40..80).await {}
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

//! The guard, approval, handover and failback. Each has a placement and clusters of its own.

use std::time::Duration;

use berth::v1::{self, decision::Phase};

use super::{
    Played,
    caller::{Caller, Request, read},
    writers::{apply, forced_taint},
};
use crate::{
    fleet::{self, FAILBACK, FAILBACK_HOME, FAILBACK_TIME, GUARDED, HANDOVER, HANDOVER_TIME, MANUAL},
    history::{Intent, Taint, Time, now},
    support::{
        Kind,
        objects::{cluster, runtime_class},
    },
};

/// Mistypes the label that the guarded placements select on. The write also creates twins, which would show if any of
/// it were stored.
pub async fn mistype(mut caller: Caller) {
    // A replica that has written has the guard.
    let mut wrote = caller.shared.wrote.subscribe();
    wrote.wait_for(|sent| sent.iter().all(|&time| time > Time::UNIX_EPOCH)).await.unwrap();
    while caller.rest(500..1500).await {
        let id = caller.next_id();
        let [one, other] = fleet::twins(&id).map(|name| runtime_class(&name));
        caller.write(&id, Intent::Typo, apply([one, cluster(GUARDED).label("pool", "typo"), other])).await;
    }
}

/// Drains the manual placement's cluster, and approves two moves in three. The third is withdrawn when its taint ends.
pub async fn approve(mut caller: Caller) {
    for round in 0.. {
        let Some(until) = drain_present(&mut caller, MANUAL, Duration::from_secs(4)).await else { return };
        let proposal = poll(&mut caller, MANUAL, Some(until), |decision| decision.proposed.is_some()).await;
        if let Some(v1::Decision { version, .. }) = proposal.filter(|_| round % 3 != 1) {
            let id = caller.next_id();
            let request = v1::ApproveRequest::default().with_name(MANUAL).with_version(version);
            if caller.write(&id, Intent::Approve(version), Request::Approve(request)).await.is_some() {
                caller.shared.note_played(Played::Approval);
            }
        }
        rest_until(&mut caller, until).await;
    }
}

/// Drains the placement's cluster. Every other time it reports the new one ready, and otherwise lets the time run out.
pub async fn hand_over(mut caller: Caller) {
    let joiner = |decision: &v1::Decision| {
        decision.targets.iter().find(|target| target.phase() == Phase::Joining).map(|target| target.name.clone())
    };
    for round in 0.. {
        let Some(until) = drain_present(&mut caller, HANDOVER, 2 * HANDOVER_TIME).await else { return };
        let begun = poll(&mut caller, HANDOVER, Some(until), |decision| joiner(decision).is_some()).await;
        if let Some(target) = begun.as_ref().and_then(joiner) {
            let mut played = Played::HandoverUntilItsEnd;
            if round % 2 == 0 {
                let id = caller.next_id();
                let request = v1::ReportReadyRequest::default().with_name(HANDOVER).with_target(&target);
                caller.write(&id, Intent::Ready((&target).into()), Request::ReportReady(request)).await;
                played = Played::HandoverUntilReady;
            }
            if poll(&mut caller, HANDOVER, Some(until), |it| settled_on(it) == Some(target.as_str())).await.is_some() {
                caller.shared.note_played(played);
            }
        }
        rest_until(&mut caller, until).await;
    }
}

/// Drains the placement's first cluster for a moment, and waits for it to go back there.
pub async fn fail_back(mut caller: Caller) {
    while caller.await_rivals().await {
        let until = drain(&mut caller, FAILBACK_HOME, Duration::from_secs(2)).await;
        let left = poll(&mut caller, FAILBACK, Some(until + FAILBACK_TIME), |it| !it.displaced.is_empty()).await;
        rest_until(&mut caller, until + FAILBACK_TIME).await;
        let back = poll(&mut caller, FAILBACK, None, |it| settled_on(it) == Some(FAILBACK_HOME)).await;
        if left.is_some() && back.is_some() {
            caller.shared.note_played(Played::Failback);
        }
    }
}

fn settled_on(decision: &v1::Decision) -> Option<&str> {
    let [target] = decision.targets.as_slice() else { return None };
    (target.phase() == Phase::Unspecified && decision.proposed.is_none()).then_some(target.name.as_str())
}

/// Drains the cluster that the placement has settled on. `None` if the run is over.
async fn drain_present(caller: &mut Caller, placement: &str, length: Duration) -> Option<Time> {
    caller.await_rivals().await;
    let decision = poll(caller, placement, None, |decision| settled_on(decision).is_some()).await?;
    Some(drain(caller, settled_on(&decision)?, length).await)
}

/// Gives the time at which the taint ends.
async fn drain(caller: &mut Caller, cluster: &str, length: Duration) -> Time {
    let id = caller.next_id();
    let added = now();
    let until = added + length;
    caller.shared.record(|history| history.taints.push(Taint { target: cluster.into(), added, until: Some(until) }));
    let request = forced_taint(Kind::ManagedCluster, cluster, &id, added..until);
    caller.write(&id, Intent::Taint, request).await;
    until
}

async fn rest_until(caller: &mut Caller, time: Time) {
    while now() < time && caller.rest(50..100).await {}
}

/// The decision once it is as wanted. `None` if the time to give up, or the end of the run, comes first.
async fn poll(
    caller: &mut Caller,
    name: &str,
    give_up: Option<Time>,
    wanted: impl Fn(&v1::Decision) -> bool,
) -> Option<v1::Decision> {
    while caller.rest(80..200).await && give_up.is_none_or(|time| now() < time) {
        let replica = caller.any_replica();
        let request = v1::GetDecisionRequest::default().with_name(name);
        let answer = read(caller.shared.scheduler_v1(replica).get_decision(request)).await;
        if let Some(decision) = answer.ok().and_then(|answer| answer.decision).filter(&wanted) {
            return Some(decision);
        }
    }
    None
}

//! A preemptor whose victims are under notice: it waits, takes their place, or calls the notice off.

use std::collections::BTreeMap;

use super::{
    gang::Gang,
    grant::{Grant, Victim},
    member::Member,
    trial::Trial,
};
use crate::{
    fleet::plan::queues::{find_free_place, has_quota_for},
    model::{Decision, WorkloadKey},
    proto::preemption::Reason,
};

/// Nobody is evicted on the strength of what was true when the notice was given: when it ends, the preemptor must
/// still fit, and each victim must still be needed. The victims of a notice that is called off are told by being marked
/// dirty, since their preemptor then has no nomination.
///
/// A victim that stays put cannot be evicted when its notice ends. It is marked instead, and a second notice begins, which
/// ends when the last such victim has been deleted.
///
/// `None` if it goes on waiting.
pub fn review<'a>(trial: &Trial<'a>, gang: &Gang<'a>) -> Option<Trial<'a>> {
    let nominated = gang.members.iter().map(|member| (&member.key, trial.allocation(&member.key)));
    let nominated: BTreeMap<_, _> = nominated.filter(|(_, it)| it.nominated_until.is_some()).collect();
    let ends = nominated.values().filter_map(|it| it.nominated_until).min()?;
    let mut called_off = trial.clone();
    nominated.keys().for_each(|key| called_off.release(key));

    let sets = gang.wanting(&called_off);
    let is_same = sets.iter().flat_map(|set| &set.members).all(|member| nominated.contains_key(&member.key));
    if sets.is_empty() || !is_same {
        return Some(called_off);
    }
    let elsewhere = find_free_place(&called_off, gang, &sets);
    if let Some(placed) = elsewhere.and_then(|grant| called_off.clone().taken(gang, &grant).ok()) {
        return Some(placed);
    }

    let victims = nominated.iter().flat_map(|(key, own)| trial.under_notice(key, &own.preempted));
    let kept = trial.nodes.slots_of(nominated.values().flat_map(|allocation| allocation.nodes.keys()));
    let mut grant = Grant {
        sets: sets.into_iter().map(|set| (set.clone(), nominated[&set.first().key].reservation.clone())).collect(),
        among: Some(kept),
        victims: gangs_of(trial, victims),
    };
    if !grant.victims.iter().all(|victim| may_still_evict(trial, gang, victim)) {
        return Some(called_off);
    }
    let is_due = if ends == Decision::UNTIL_DELETED { !grant.awaits_deletion(trial) } else { ends <= trial.now };
    if !is_due && !grant.victims.is_empty() {
        let mut members = grant.sets.iter().flat_map(|(set, quota)| set.members.iter().map(move |it| (it, quota)));
        let is_valid = members.all(|(member, reservation)| {
            let own = &nominated[&member.key].nodes;
            member.with_query((trial.fleet, trial), &trial.nodes, reservation.as_ref(), trial.now, |query| {
                query.feasible_when_empty(&trial.nodes.slots_of(own.keys())).len() == own.len()
            })
        });
        return (!is_valid).then_some(called_off);
    }

    // Other preemptors' room is still their victims', and must not be counted twice.
    let mut room = called_off.without_nominations();
    let fits = |room: &Trial<'a>| has_quota_for(room, gang, &grant) && room.fits(&grant).is_ok();
    grant.victim_keys().for_each(|victim| room.release(victim));
    if !fits(&room) {
        return is_due.then_some(called_off);
    }
    let mut needed = grant.victims.clone();
    needed.retain(|victim| {
        let mut spared = room.clone();
        victim.members.iter().for_each(|key| spared.set(key, trial.allocation(key)));
        let is_needed = !fits(&spared);
        if !is_needed {
            room = spared;
        }
        is_needed
    });
    grant.victims = needed;
    if grant.awaits_deletion(trial) {
        let mut waiting = called_off.clone();
        return Some(waiting.nominate(gang, &grant, Decision::UNTIL_DELETED).map_or(called_off, |()| waiting));
    }

    let Ok(placed) = called_off.without_nominations().taken(gang, &grant) else { return Some(called_off) };
    let mut trial = called_off;
    trial.evict(gang, &grant);
    gang.members.iter().for_each(|Member { key, .. }| trial.set(key, placed.allocation(key)));
    Some(trial)
}

/// Priorities, policies and the settings may all have changed since the notice was given.
fn may_still_evict(trial: &Trial<'_>, gang: &Gang<'_>, victim: &Victim) -> bool {
    let (fleet, own) = (trial.fleet, &gang.leader().pod.requirements.priority);
    let mut theirs = victim.members.iter().filter_map(|key| Some(&fleet.pod(key)?.1.requirements.priority));
    let policies = fleet.cluster_queue(&gang.queue.cluster_queue).map(|queue| queue.preemption);
    let policy = match victim.reason {
        Reason::OnNode => return fleet.may_preempt(own) && theirs.any(|it| fleet.priority(it) < fleet.priority(own)),
        Reason::InClusterQueue => policies.and_then(|it| it.within_queue),
        _ => policies.and_then(|it| it.reclaim),
    };
    policy.is_some_and(|policy| theirs.all(|it| policy.may_evict(gang.order.priority.0, fleet.queue_priority(it))))
}

/// A victim's gang may have gained pods since it was given notice.
fn gangs_of(trial: &Trial<'_>, victims: impl Iterator<Item = WorkloadKey>) -> Vec<Victim> {
    let mut gangs = BTreeMap::new();
    for key in victims {
        let leader = trial.fleet.pod(&key).and_then(|(_, pod)| trial.fleet.gang_leader(&key, pod));
        gangs.entry(leader.unwrap_or(key.clone())).or_insert_with(|| Victim {
            members: Gang::of(trial.fleet, &key).into_iter().flat_map(|gang| gang.members).map(|it| it.key).collect(),
            reason: trial.allocation(&key).preemption.as_ref().map(|it| it.reason()).unwrap_or_default(),
        });
    }
    gangs.into_values().collect()
}

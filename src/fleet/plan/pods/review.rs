//! Whether a Job or a pod group may keep what it has.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    allocation::Allocation,
    commit::Remarks,
    gang::{Gang, PodSet, are_alike, awaits_replacement},
    job,
    member::Member,
    placer::Placer,
    single::PodScheduler,
    trial::Trial,
    wait::{GroupWait, Wait},
};
use crate::{
    fleet::{dirty::WorkItem, plan::proposal::Removal, route::is_draining},
    model::{Name, WorkloadKey},
    proto::{change::removal::Reason, decision::Hold, stored::Assignment},
    schedule::Rejection,
};

/// Each pod keeps its node by the rules for a single pod. Those that must leave theirs get others, under the quota that
/// the gang holds. If any cannot, the whole gang is evicted, and waits again. Pods that stay put are
/// marked instead, and their owner replaces them.
///
/// The members that want a place and may be tried are left as they are, for their queue's next cycle.
pub fn review<'a>(trial: &mut Trial<'a>, remarks: &mut Remarks, gang: &Gang<'a>, item: &WorkItem) {
    let fleet = trial.fleet;
    let had_nodes = gang.members.iter().any(|member| !trial.allocation(&member.key).nodes.is_empty());
    if gang.leader().pod.is_job && !gang.leader().pod.is_ending() {
        job::reconcile(trial, gang.leader());
        remarks.touch(&gang.leader().key);
    }
    let mut has_lost_node = false;
    let mut to_keep_for = kept_for_replacements(trial, gang);
    for member in &gang.members {
        let mut own = Allocation::clone(&trial.allocation(&member.key)).without_stale_notice(fleet, &member.key);
        if let Some(removal) = Removal::of_end(member.pod) {
            let keeps_quota = awaits_replacement(member.pod) && own.is_held() && to_keep_for > 0;
            to_keep_for -= usize::from(keeps_quota);
            remarks.remove_all(&member.key, removal);
            trial.set(
                &member.key,
                if keeps_quota { Allocation { nodes: BTreeMap::new(), ..own } } else { own.released() },
            );
        } else if own.is_held() {
            if let Some(node) = own.nodes.keys().next().filter(|_| own.reservation.is_none()) {
                own.reservation =
                    PodScheduler::new(fleet, &member.key, trial.now).and_then(|it| it.reservation_on(node));
            }
            let mut kept = review_nodes(trial, remarks, member, &own, item);
            own.eviction = None;
            if let Some(node) = own.nodes.keys().next().filter(|_| member.pod.stays_put && kept.is_empty()) {
                own.eviction = remarks.removal(&member.key, node).map(|removal| removal.to_eviction(node));
                kept.insert(node.clone(), Assignment::default());
            }
            has_lost_node |= kept.len() < own.nodes.len();
            trial.set(&member.key, Allocation { nodes: kept, ..own });
        }
    }

    let is_drained = |member: &Member<'_>| {
        let reservation = &trial.allocation(&member.key).reservation;
        reservation.as_ref().is_some_and(|held| is_draining(fleet, &gang.queue, &held.cluster_queue))
    };
    let eviction = match gang.members.iter().any(is_drained) {
        true => Some(Removal::of_drain()),
        // A Job that was first seen running may never have had all its pods, and what runs is recorded as it is.
        false if replace_nodes(trial, gang) || !(has_lost_node || (!had_nodes && has_no_node(trial, gang))) => None,
        false => Some(Removal::new(Reason::Gang, "another of its pods lost its node, and no other fits")),
    };
    for (Member { key, pod, .. }, removal) in gang.members.iter().zip(eviction.iter().cycle()) {
        remarks.remove_all(key, removal.clone());
        let own = trial.allocation(key);
        match own.nodes.keys().next().filter(|_| pod.stays_put && own.is_held()) {
            Some(node) => {
                trial.set(key, Allocation { eviction: Some(removal.to_eviction(node)), ..Allocation::clone(&own) })
            }
            None => trial.release(key),
        }
    }

    let active: BTreeSet<&WorkloadKey> = gang.active().map(|member| &member.key).collect();
    let obstacle = gang.obstacle(fleet);
    for Member { key, pod, .. } in gang.members.iter().filter(|member| trial.is_empty(&member.key)) {
        let own = Wait::of_itself(pod).or((!active.contains(key)).then_some(Wait::Group(GroupWait::Surplus)));
        match own.as_ref().or(obstacle.as_ref()) {
            Some(wait) => remarks.wait(key, pod, wait),
            None => remarks.leave_waiting(key),
        }
    }
}

/// For how many replacements a group's finished pods keep their quota. A group that has ended keeps none.
fn kept_for_replacements(trial: &Trial<'_>, gang: &Gang<'_>) -> usize {
    let is_final = |member: &Member<'_>| member.pod.group.as_ref().is_some_and(|group| !group.is_retriable);
    let has_ended = gang.members.iter().all(|member| member.pod.is_ending()) && gang.members.iter().any(is_final);
    let running = gang.active().filter(|member| trial.allocation(&member.key).is_held()).count();
    if has_ended { 0 } else { gang.to_run.saturating_sub(running) }
}

fn has_no_node(trial: &Trial<'_>, gang: &Gang<'_>) -> bool {
    gang.members.iter().all(|member| trial.allocation(&member.key).nodes.is_empty())
}

/// The nodes that a member keeps. Under pacing, only one of the whole gang's goes at a time.
fn review_nodes(
    trial: &Trial<'_>,
    remarks: &mut Remarks,
    member: &Member<'_>,
    own: &Allocation,
    item: &WorkItem,
) -> BTreeMap<Name, Assignment> {
    let (fleet, nodes) = (trial.fleet, &trial.nodes);
    let present = nodes.slots_of(own.nodes.keys());
    let has_had_its_turn = own.is_marked_for(Reason::Taint);
    let review = member.with_gate(fleet, own.reservation.as_ref(), trial.now, |gate| match has_had_its_turn {
        true => gate.review_unpaced(nodes.in_name_order(&present), |_| 0),
        false => gate.review(nodes.in_name_order(&present), |_| 0),
    });
    let mut kept: BTreeMap<Name, Assignment> =
        review.kept.iter().map(|(slot, it)| (nodes.name(*slot).clone(), *it)).collect();
    for (_, node, deadline) in &review.evicted {
        if remarks.uses_pace && !has_had_its_turn && fleet.settings().eviction_interval.is_some() {
            let (expires_at, held) = (Some(deadline.at.micros()), Hold::Paced.into());
            kept.insert(node.name.clone(), Assignment { expires_at, held, ..Assignment::default() });
        } else {
            remarks.remove(
                &member.key,
                &node.name,
                Removal::new(Reason::Taint, Rejection::Tainted(*deadline).to_string()),
            );
            remarks.uses_pace |= !has_had_its_turn;
        }
    }
    for name in own.nodes.keys().filter(|name| nodes.get(name).is_none()) {
        // A pod may be recorded on a node before that node is applied. It leaves only when one is deleted.
        match item.task.afresh || own.is_marked_for(Reason::TargetDeleted) {
            true => remarks.remove(&member.key, name, Removal::of_deleted_node()),
            false => drop(kept.insert(name.clone(), Assignment::default())),
        }
    }
    kept.iter_mut().for_each(|(name, assignment)| assignment.replicas = own.nodes[name].replicas);
    kept
}

/// Finds nodes for the pods that hold quota and have none. Says whether it did, and otherwise changes nothing.
fn replace_nodes<'a>(trial: &mut Trial<'a>, gang: &Gang<'a>) -> bool {
    let lacks_node = |member: &&Member<'_>| {
        let own = trial.allocation(&member.key);
        own.is_held() && own.pods() < member.pod.requirements.count
    };
    let mut sets = Vec::<PodSet<'a>>::new();
    for member in
        gang.members.iter().filter(|it| !it.pod.is_ending() && !trial.nodes.all().is_empty()).filter(lacks_node)
    {
        let own = trial.allocation(&member.key);
        let is_its_set = |set: &&mut PodSet<'_>| {
            are_alike(set.first().pod, member.pod) && trial.allocation(&set.first().key).reservation == own.reservation
        };
        match sets.iter_mut().find(is_its_set) {
            Some(set) => set.push(member.clone()),
            None => sets.push(PodSet { count: member.pod.requirements.count - own.pods(), ..PodSet::of(member) }),
        }
    }
    let mut next = trial.clone();
    for mut set in sets {
        set.sibling = gang.sibling_of(&set, &next);
        let reservation = next.allocation(&set.first().key).reservation.clone();
        let placer = Placer { trial: &next, set: &set, reservation: reservation.as_ref() };
        let Ok(slots) = placer.place(next.nodes.all()) else { return false };
        for (member, added) in set.members.iter().zip(next.assignments(&set, reservation.as_ref(), &slots)) {
            let mut own = Allocation::clone(&next.allocation(&member.key));
            for (node, assignment) in added {
                own.nodes.entry(node).and_modify(|it| it.replicas += assignment.replicas).or_insert(assignment);
            }
            next.set(&member.key, own);
        }
    }
    *trial = next;
    true
}

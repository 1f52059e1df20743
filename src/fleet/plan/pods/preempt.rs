//! A pod that fits no node, evicting pods of lower priority from one.

use std::cmp::Reverse;

use super::{
    gang::{Gang, PodSet},
    grant::{Grant, Victim},
    member::Member,
    trial::Trial,
};
use crate::{
    model::{Body, DisruptionBudget, Kind, Name},
    proto::{preemption::Reason, stored::QuotaReservation},
    schedule::{Futile, Presence, Rank, Ranks, Resident, Slots, choose_victims},
};

struct Candidates<'s, 'a> {
    trial: &'s Trial<'a>,
    below: i32,
}

impl Ranks for Candidates<'_, '_> {
    /// Room that is kept for another preemptor stays kept.
    fn rank(&self, resident: &Resident<'_>) -> Option<Rank> {
        let fleet = self.trial.fleet;
        let priority = fleet.priority(&resident.pod.requirements.priority);
        let arrival = fleet.pod(resident.key).filter(|_| priority < self.below)?.0.created;
        let started = resident.pod.started.unwrap_or(self.trial.now);
        (resident.presence != Presence::Nominated).then_some(Rank { priority: Reverse(priority), started, arrival })
    }

    fn budgets(&self, Resident { key, pod, .. }: &Resident<'_>) -> Vec<(&Name, &DisruptionBudget)> {
        let stored = self.trial.fleet.objects_in(Kind::PodDisruptionBudget, &key.namespace);
        let budgets = stored.filter_map(|stored| match stored.object.body() {
            Body::DisruptionBudget(budget) => Some((&stored.object.key().name, &**budget)),
            _ => None,
        });
        budgets.filter(|(_, budget)| budget.covers(&key.name, &pod.as_seen.labels)).collect()
    }
}

/// The node and the victims with which the pod would fit. A victim takes its whole gang with it.
pub fn on_node<'a>(
    trial: &Trial<'a>,
    member: &Member<'a>,
    reservation: Option<&QuotaReservation>,
    among: &Slots,
) -> Result<Grant<'a>, Futile> {
    let (fleet, trial) = (trial.fleet, &trial.after_notices());
    let below = fleet.priority(&member.pod.requirements.priority);
    let with_candidates = trial.nodes.pods.nodes_with(|priority| fleet.priority(priority) < below);
    let (node, keys) = member.with_query((fleet, trial), &trial.nodes, reservation, trial.now, |query| {
        if !query.filter(trial.nodes.all()).feasible().is_empty() {
            return Err(Futile::UnderWay);
        }
        let victims = choose_victims(query, among, &with_candidates, &Candidates { trial, below })?;
        Ok((trial.nodes.slots_of([&victims.node.name]), Vec::from_iter(victims.pods.iter().map(|it| it.key.clone()))))
    })?;
    let mut victims = Vec::<Victim>::new();
    for key in &keys {
        if let Some(gang) = Gang::of(fleet, key).filter(|_| !victims.iter().any(|it| it.members.contains(key))) {
            victims
                .push(Victim { members: gang.members.into_iter().map(|it| it.key).collect(), reason: Reason::OnNode });
        }
    }
    let grant = Grant { sets: vec![(PodSet::of(member), reservation.cloned())], among: Some(node), victims };
    // The rest of a victim's gang may have been the partner that the pod needs.
    trial.fits_after_evicting(&grant).map(|()| grant).map_err(|_| Futile::NotEnough)
}

/// The end of the message of a pod that fits no node. It is empty while preemption is off.
pub fn why_not<'a>(trial: &Trial<'a>, member: &Member<'a>, reservation: Option<&QuotaReservation>) -> String {
    let why = match member.pod {
        pod if !trial.fleet.is_preemption_on(&pod.requirements.priority) => return String::new(),
        pod if pod.is_gang() => "a Job or a pod group preempts only by its queue's policy".into(),
        pod if trial.fleet.never_preempts(&pod.requirements.priority) => "its preemptionPolicy is Never".into(),
        _ => match on_node(trial, member, reservation, trial.nodes.all()) {
            Ok(_) => return String::new(),
            Err(_) if is_kept_out(trial, member, reservation) => {
                "the room is kept for another preemptor until its victims' notice ends".into()
            }
            Err(futile) => futile.to_string(),
        },
    };
    format!("; preemption would not help: {why}")
}

/// Whether it could preempt, but for the room that is kept for others.
fn is_kept_out<'a>(trial: &Trial<'a>, member: &Member<'a>, reservation: Option<&QuotaReservation>) -> bool {
    let without_them = || on_node(&trial.without_nominations(), member, reservation, trial.nodes.all());
    !trial.fleet.deadlines().notices.is_empty() && matches!(without_them(), Ok(_) | Err(Futile::UnderWay))
}

//! What a workload of a queue that goes by cycles waits for now, and who has the quota.

use std::cmp::Reverse;

use super::{
    flavors::{Bound, FlavorRejection, Shortage},
    holders::Holders,
    search::{Found, Obstacle, Positions, Search},
};
use crate::{
    fleet::{
        plan::pods::{Gang, QueueWait, Trial, Wait},
        state::{Fleet, QuotaTree},
    },
    model::{Name, Quantity, Time, WorkloadKey},
    text::listed,
};

pub fn waiting_message(fleet: &Fleet, key: &WorkloadKey, now: Time) -> Option<String> {
    let (gang, trial, holders) = (Gang::of(fleet, key)?, Trial::new(fleet, now), Holders::default());
    let (pod, name) = (gang.leader().pod, &gang.queue.cluster_queue);
    if let Some(wait) = gang.obstacle(fleet) {
        return Some(wait.message(pod, ""));
    }
    let sets = gang.wanting(&trial);
    let policy = fleet.cluster_queue(name)?.preemption;
    let (obstacle, preemption) = match Search::new(&trial, Some(&holders), &gang, &sets)?.run(&Positions::new()) {
        Found::Ready(_) => return Some(Wait::InQueue(name.clone(), QueueWait::BehindOthers).message(pod, "")),
        Found::Blocked(_, obstacle) if policy.within_queue.or(policy.reclaim).is_some() => (
            obstacle,
            "; preemption would not help: the workloads that its queue's policy lets it evict hold too little",
        ),
        Found::Blocked(_, obstacle) | Found::Nothing(obstacle) => (obstacle, ""),
    };
    let mut borrowers = String::new();
    if let Obstacle::Quota(Shortage::NoFlavor(rejections)) = &obstacle {
        for (flavor, rejection) in rejections {
            if let FlavorRejection::Short { resource, bound: Some(bound), .. } = rejection {
                borrowers += &borrowers_of(&trial.tree, flavor, resource, bound);
            }
        }
    }
    Some(obstacle.into_wait(&trial, &gang).message(pod, "") + &borrowers + preemption)
}

/// The queues that borrow most of what is short, below the cohort at which it is.
fn borrowers_of(tree: &QuotaTree, flavor: &Name, resource: &Name, Bound { member, slot, .. }: &Bound) -> String {
    let members = &tree.shape.members;
    let mut borrowers: Vec<_> = members[*member].queues.iter().map(|id| (tree.excess(*id, *slot), *id)).collect();
    borrowers.retain(|(excess, _)| *excess > 0);
    borrowers.sort_by_key(|(excess, _)| Reverse(*excess));
    let words =
        borrowers.iter().map(|(excess, id)| format!("{} ({})", members[*id].name, Quantity::of(resource, *excess)));
    match Vec::from_iter(words) {
        words if words.is_empty() => String::new(),
        words => format!("; the {resource} of {flavor} is borrowed by {}", listed(&words, words.len())),
    }
}

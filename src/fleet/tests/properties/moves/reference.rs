//! What the steps have stated, kept apart from the engine, and the rules that each change of a decision must keep.

use std::collections::{BTreeMap, BTreeSet};

use proptest::{prelude::*, test_runner::TestCaseResult};

use super::steps::{Cluster, PLACEMENTS, Spec, Step};
use crate::{
    fleet::{Fleet, tests::world::key},
    proto::{
        change::removal::Reason,
        decision::Phase,
        stored::{Delta, TargetDelta},
    },
};

#[derive(Clone, Default)]
pub struct Reference {
    pub clusters: BTreeMap<&'static str, Cluster>,
    pub specs: BTreeMap<&'static str, Spec>,
    tainted: BTreeSet<&'static str>,
    /// Each is a placement and a cluster.
    approved: BTreeSet<(String, String)>,
    /// The reasons for which a placement may leave a feasible cluster, by what has been asked of it.
    licensed: BTreeSet<(&'static str, Reason)>,
}

impl Reference {
    /// Takes a step that was not refused. `fleet` is as it was before.
    pub fn take(&mut self, step: &Step, fleet: &Fleet) {
        match *step {
            Step::PutCluster(name, cluster) => drop(self.clusters.insert(name, cluster)),
            Step::DeleteCluster(name) => drop((self.clusters.remove(name), self.tainted.remove(name))),
            Step::Taint(name) => drop(self.tainted.insert(name)),
            Step::Untaint(name) => drop(self.tainted.remove(name)),
            Step::PutPlacement(name, spec) => {
                self.licensed.extend(self.specs.insert(name, spec).map(|_| (name, Reason::SpecEdit)));
                self.licensed.extend(spec.failback.map(|_| (name, Reason::Failback)));
            }
            Step::DeletePlacement(name) => drop(self.specs.remove(name)),
            Step::Approve(name) => {
                let proposed = fleet.decision(&key(name)).and_then(|it| it.to_message(&key(name)).proposed);
                self.approved.extend(proposed.into_iter().flat_map(|it| it.removed).map(|it| (name.into(), it)));
            }
            Step::Rebalance => self.licensed.extend(PLACEMENTS.map(|name| (name, Reason::Rebalance))),
            Step::Rollback(_) => self.licensed.extend(PLACEMENTS.map(|name| (name, Reason::Rollback))),
            Step::Pace(_) | Step::Ready(_) | Step::Wait(_) => {}
        }
    }

    /// `fleet` is as the change left it.
    pub fn check(&mut self, delta: &Delta, fleet: &Fleet) -> TestCaseResult {
        let Some((&name, &spec)) = self.specs.get_key_value(delta.name.as_str()).filter(|_| delta.after.is_some())
        else {
            return Ok(());
        };
        for target @ TargetDelta { name: cluster, before, after, .. } in &delta.targets {
            if has_grown(target) {
                prop_assert!(
                    self.room(cluster, fleet) >= 0,
                    "{} has put a new replica beyond the room of {}",
                    name,
                    cluster
                );
            }
            if before.is_none() {
                let is_tolerated = self.tainted.contains(cluster.as_str()) && spec.toleration.is_some();
                prop_assert!(is_tolerated || self.is_feasible(spec, cluster, fleet), "{} was given {}", name, cluster);
            }
            let Some(before) = before.filter(|before| after.is_none() && before.phase() != Phase::Joining) else {
                continue;
            };
            // A handover may have begun before the placement asked for approval.
            let was_approved = self.approved.remove(&(name.into(), cluster.clone()));
            let is_older = before.phase() == Phase::Leaving && self.licensed.contains(&(name, Reason::SpecEdit));
            prop_assert!(!spec.manual || was_approved || is_older, "{} left {} unapproved", name, cluster);
            if spec.is_sticky() && self.is_feasible(spec, cluster, fleet) {
                let reason = target.reason();
                prop_assert!(self.licensed.contains(&(name, reason)), "{} lost {} for {:?}", name, cluster, reason);
            }
        }
        let decision = fleet.decision(&key(name)).unwrap();
        let staying: Vec<_> = decision.targets.values().filter(|it| it.phase() != Phase::Leaving).collect();
        let is_edited = self.licensed.contains(&(name, Reason::SpecEdit));
        prop_assert!(is_edited || staying.len() <= spec.count.unwrap_or(usize::MAX), "{} has too many clusters", name);
        // A cluster that was leaving may be held again, which can take the sum past the count with no new replica.
        let has_grown = delta.targets.iter().any(has_grown);
        if let Some((count, "Even" | "ByFreeCapacity")) = spec.replicas.filter(|_| has_grown) {
            prop_assert!(staying.iter().map(|it| it.replicas).sum::<u32>() <= count, "{} has too many replicas", name);
        }
        Ok(())
    }

    /// Whether the cluster would take the placement as new work, room aside.
    pub fn is_feasible(&self, spec: Spec, name: &str, fleet: &Fleet) -> bool {
        let Some(cluster) = self.clusters.get(name) else { return false };
        let meets_affinity = spec.affinity.is_none_or(|affinity| {
            let leaders = fleet.decision(&key(affinity.leader)).into_iter().flat_map(|it| it.targets.keys());
            let shares_domain = |other: &str| match affinity.by_region {
                true => self.clusters.get(other).is_some_and(|other| other.region == cluster.region),
                false => other == name,
            };
            leaders.map(|leader| leader.as_str()).any(shares_domain) != affinity.is_apart
        });
        cluster.is_european && !self.tainted.contains(name) && meets_affinity
    }

    /// How many more replicas the cluster could take. It is negative if its capacity has fallen below what it has.
    pub fn room(&self, cluster: &str, fleet: &Fleet) -> i64 {
        let sized = self.specs.iter().filter(|(_, spec)| spec.replicas.is_some());
        let assigned = sized.filter_map(|(name, _)| Some(fleet.decision(&key(name))?.targets.get(cluster)?.replicas));
        i64::from(self.clusters.get(cluster).map_or(0, |it| it.cpu)) - i64::from(assigned.sum::<u32>())
    }
}

fn has_grown(TargetDelta { before, after, .. }: &TargetDelta) -> bool {
    after.map_or(0, |it| it.replicas) > before.map_or(0, |it| it.replicas)
}

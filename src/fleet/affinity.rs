//! The graph of leaders and followers that placements' affinities make.

use std::collections::{BTreeMap, BTreeSet};

use super::state::Fleet;
use crate::{
    model::{Name, Placement, Refusal, TargetKind, WorkloadKey, limits},
    schedule::Slots,
};

/// The clusters that each of a placement's leaders has, whatever their phase or hold.
pub fn leaders_clusters(fleet: &Fleet, namespace: &Name, placement: &Placement) -> BTreeMap<Name, Slots> {
    let clusters = |leader: &Name| {
        let key = WorkloadKey::new(namespace.clone(), leader.clone());
        let decision = fleet.decision(&key).filter(|_| fleet.pod(&key).is_none());
        fleet.targets(TargetKind::Cluster).slots_of(decision.iter().flat_map(|decision| decision.targets.keys()))
    };
    placement.affinities.iter().map(|affinity| (affinity.leader.clone(), clusters(&affinity.leader))).collect()
}

pub fn leaders<'a>(fleet: &'a Fleet, key: &WorkloadKey) -> impl Iterator<Item = WorkloadKey> + use<'a> {
    let namespace = key.namespace.clone();
    let affinities = fleet.placement(key).into_iter().flat_map(|placement| &placement.affinities);
    affinities.map(move |affinity| WorkloadKey::new(namespace.clone(), affinity.leader.clone()))
}

/// How many leaders deep each placement is, worked out as it is asked for. Deciding in order of it puts leaders first.
#[derive(Default)]
pub struct Depths(BTreeMap<WorkloadKey, usize>);

impl Depths {
    pub fn of(&mut self, fleet: &Fleet, key: &WorkloadKey) -> usize {
        if !fleet.dependents().has_followers() {
            return 0;
        }
        if let Some(depth) = self.0.get(key) {
            return *depth;
        }
        // No stored graph has a cycle. If one did, this entry would end the search.
        self.0.insert(key.clone(), 0);
        let depth = leaders(fleet, key).map(|leader| self.of(fleet, &leader) + 1).max().unwrap_or(0);
        self.0.insert(key.clone(), depth);
        depth
    }

    /// Every placement whose depth has been worked out, which includes the leaders of each, and theirs.
    pub fn known(&self) -> impl Iterator<Item = (usize, WorkloadKey)> {
        self.0.iter().map(|(key, depth)| (*depth, key.clone()))
    }
}

/// Refuses a cycle, and more placements tied together than one plan may hold. `key` has just been stored.
pub fn check(fleet: &Fleet, key: &WorkloadKey) -> Result<(), Refusal> {
    let mut connected = BTreeSet::from([key.clone()]);
    let mut unvisited = vec![key.clone()];
    while let Some(next) = unvisited.pop() {
        let neighbours = leaders(fleet, &next).chain(fleet.dependents().followers_of(&next).cloned());
        unvisited.extend(neighbours.filter(|other| connected.insert(other.clone())));
        if connected.len() > limits::PLACEMENTS_TIED_BY_AFFINITY {
            let limit = limits::PLACEMENTS_TIED_BY_AFFINITY;
            return Err(Refusal::too_large(format!("ties more than {limit} placements together")));
        }
    }
    match path_back(fleet, key, key, &mut BTreeSet::new()) {
        None => Ok(()),
        Some(path) => {
            let names: Vec<&str> = [key].into_iter().chain(path.iter().rev()).map(|key| key.name.as_str()).collect();
            Err(Refusal::invalid(format!("makes a cycle: {}", names.join(" follows "))))
        }
    }
}

/// The leaders that lead from one placement to `start`, last first.
fn path_back(
    fleet: &Fleet,
    from: &WorkloadKey,
    start: &WorkloadKey,
    visited: &mut BTreeSet<WorkloadKey>,
) -> Option<Vec<WorkloadKey>> {
    leaders(fleet, from).find_map(|leader| {
        let mut path = match leader == *start {
            true => Vec::new(),
            false if visited.insert(leader.clone()) => path_back(fleet, &leader, start, visited)?,
            false => return None,
        };
        path.push(leader);
        Some(path)
    })
}

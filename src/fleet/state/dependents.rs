//! The placements that wait for something other than their own clusters: a leader, a cluster to move to, or room.

use imbl::OrdSet;

use super::deadlines::update_set;
use crate::{
    model::{Name, Placement, Time, WorkloadKey},
    proto::stored::Summary,
    schedule::Update,
};

#[derive(Clone, Default)]
pub struct Dependents {
    /// Each leader, which need not exist, with one of its followers.
    followers: OrdSet<(WorkloadKey, WorkloadKey)>,
    /// Each cluster that a placement does not have but is to move to, by a failback or a move that is held.
    awaited: OrdSet<(Name, WorkloadKey)>,
    /// Those that would place more replicas if a cluster had room.
    pub wanting_room: OrdSet<WorkloadKey>,
    /// When each failback must next be looked at.
    pub failbacks: OrdSet<(Time, WorkloadKey, Name)>,
}

impl Dependents {
    pub fn has_followers(&self) -> bool {
        !self.followers.is_empty()
    }

    pub fn followers_of(&self, leader: &WorkloadKey) -> impl Iterator<Item = &WorkloadKey> + use<'_> {
        paired_with(&self.followers, leader.clone())
    }

    pub fn awaiting(&self, cluster: &Name) -> impl Iterator<Item = &WorkloadKey> + use<'_> {
        paired_with(&self.awaited, cluster.clone())
    }

    pub(super) fn update_placement(&mut self, update: Update, key: &WorkloadKey, placement: &Placement) {
        for affinity in &placement.affinities {
            let leader = WorkloadKey::new(key.namespace.clone(), affinity.leader.clone());
            update_set(&mut self.followers, update, Some((leader, key.clone())));
        }
    }

    pub(super) fn update_decision(&mut self, update: Update, key: &WorkloadKey, summary: &Summary) {
        update_set(&mut self.wanting_room, update, summary.wants_room.then(|| key.clone()));
        for lost in summary.lost.iter().filter(|lost| lost.fails_back) {
            let check = lost.check_at.map(|time| (Time::from_micros(time), key.clone(), Name::from(&lost.name)));
            update_set(&mut self.failbacks, update, check);
        }
        let returning = summary.lost.iter().filter(|lost| lost.fails_back).map(|lost| &lost.name);
        let replacements = summary.moves.iter().map(|it| &it.to).filter(|name| !name.is_empty());
        for name in returning.chain(replacements).chain(&summary.proposed_clusters) {
            update_set(&mut self.awaited, update, Some((name.into(), key.clone())));
        }
    }
}

fn paired_with<K: Ord + Clone>(pairs: &OrdSet<(K, WorkloadKey)>, first: K) -> impl Iterator<Item = &WorkloadKey> {
    let from = pairs.range((first.clone(), WorkloadKey::default())..);
    from.take_while(move |(other, _)| *other == first).map(|(_, key)| key)
}

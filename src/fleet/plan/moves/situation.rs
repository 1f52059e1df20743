//! Where a placement stands before it is decided: the clusters that it has, and the moves that are under way.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    fleet::plan::placement_query::{PlacementQuery, Subject},
    model::{Name, Placement},
    proto::{
        change::removal::Reason,
        decision::Phase,
        stored::{Assignment, LostCluster, Move, Reassignment},
    },
    schedule::{FilterResult, Slots, room_for},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Decide,
    /// One pass of working out a rebalance, on a copy of the fleet. It chooses afresh, and nothing delays a move.
    Rebalance,
}

pub struct Situation<'a> {
    pub subject: Subject<'a>,
    pub query: PlacementQuery<'a>,
    pub mode: Mode,
    /// The stored decision's clusters.
    pub had: BTreeMap<&'a Name, Assignment>,
    /// Those on which it runs for certain: all but the ones that are joining, and any that it is to adopt.
    pub running: BTreeSet<Name>,
    pub moves: Vec<&'a Move>,
    /// The filters' result for the clusters that it has.
    pub own: FilterResult,
}

impl<'a> Situation<'a> {
    pub fn new(subject: Subject<'a>, mode: Mode) -> Self {
        let stored = subject.stored();
        let had: BTreeMap<_, _> =
            stored.iter().flat_map(|it| it.targets.iter()).map(|(name, it)| (name, *it)).collect();
        let query = PlacementQuery::new(subject, &had);
        let own = query.query.filter(&query.query.context.current);
        let settled = had.iter().filter(|(_, it)| it.phase() != Phase::Joining).map(|(name, _)| (*name).clone());
        let adopted = subject.item.task.adopted.iter().map(Name::from);
        let adopted =
            adopted.filter(|name| subject.clusters().slot(name).is_some_and(|slot| own.feasible().contains(slot)));
        let running = settled.chain(adopted).collect();
        // A move is called off once the placement no longer asks for moves of its kind.
        let is_sticky = subject.placement.is_sticky(subject.fleet.settings());
        let moves = stored.iter().flat_map(|it| &it.summary.moves);
        let is_wanted = |it: &&Move| match it.reason() {
            Reason::Score => !is_sticky,
            Reason::Failback => subject.placement.failover.failback.is_some(),
            _ => true,
        };
        let moves = moves.filter(is_wanted).collect();
        Self { subject, query, mode, had, running, moves, own }
    }

    pub fn placement(&self) -> &'a Placement {
        self.subject.placement
    }

    /// What a rebalance or a rollback asks of it.
    pub fn reassignment(&self) -> Option<&'a Reassignment> {
        self.subject.item.task.reassignment.as_ref()
    }

    pub fn is_sticky(&self) -> bool {
        self.placement().is_sticky(self.subject.fleet.settings())
    }

    pub fn slots<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Slots {
        let clusters = self.subject.clusters();
        names.into_iter().filter_map(|name| clusters.slot(name)).collect::<Slots>() & clusters.all()
    }

    pub fn names(&self, slots: &Slots) -> impl Iterator<Item = Name> {
        slots.iter().map(|slot| self.subject.clusters().name(slot).clone())
    }

    /// Those of some clusters that pass every filter, in the order given.
    pub fn feasible<'n>(&self, names: impl Iterator<Item = &'n str> + Clone) -> Vec<Name> {
        let result = self.query.query.filter(&self.slots(names.clone()));
        let is_feasible =
            |name: &&str| self.subject.clusters().slot(name).is_some_and(|it| result.feasible().contains(it));
        names.filter(is_feasible).map(Name::from).collect()
    }

    pub fn move_from(&self, cluster: &str) -> Option<&'a Move> {
        self.moves.iter().copied().find(|it| it.from == cluster)
    }

    /// Whether the placement is moving off a cluster that it could have kept.
    pub fn is_leaving_by_choice(&self, cluster: &str) -> bool {
        self.move_from(cluster).is_some_and(|it| it.voluntary)
    }

    /// How many replicas a cluster could have: those that it has, and those that it has room for.
    pub fn most_replicas_on(&self, cluster: &Name) -> u32 {
        let clusters = self.subject.clusters();
        let room = self.placement().replicas.as_ref().zip(clusters.slot(cluster));
        self.replicas_on(cluster).saturating_add(room.map_or(0, |(replicas, slot)| room_for(clusters, replicas, slot)))
    }

    /// The count, if it is divided over a limited number of clusters. A small cluster then takes the place of one that
    /// could have held more.
    pub fn replicas_in_limited_places(&self) -> Option<u32> {
        let placement = self.placement();
        placement.count.and(placement.replicas.as_ref()).filter(|it| it.is_divided()).map(|it| it.count)
    }

    /// Whether a lost cluster has room for the share that it had, where that matters.
    pub fn has_room_again(&self, lost: &LostCluster) -> bool {
        let has_room = |count: u32| self.most_replicas_on(&Name::from(&lost.name)) >= lost.replicas.min(count);
        self.replicas_in_limited_places().is_none_or(has_room)
    }

    pub fn replicas_on(&self, cluster: &Name) -> u32 {
        self.had.get(cluster).map_or(0, |assignment| assignment.replicas)
    }
}

//! One workload's search for flavors and victims, by Kueue's rules, and for nodes to go with them.

mod fungibility;

use std::{
    borrow::Cow,
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet, VecDeque},
};

use super::{
    fair,
    flavors::Shortage,
    holders::Holders,
    victims::{Chosen, Need},
};
use crate::{
    fleet::{
        plan::pods::{Gang, Grant, NoRoom, PodSet, QueueWait, Trial, Victim, Wait, preempt},
        state::{Demand, FlavorResource, MemberId},
    },
    model::{ClusterQueue, Decision, Kind, Name, ObjectKey},
    schedule::Update,
};

/// When the nodes of a choice of flavors have no room, others are tried, up to this many choices.
const MAX_CHOICES: usize = 32;

/// A workload that so many preemptions in a row have left waiting may not preempt for quota. Each preemption makes its
/// victims one deeper than itself, so every chain of them ends, and the queues come to rest.
pub const MAX_PREEMPTION_DEPTH: u32 = 16;

/// The flavor at which to begin, by the index of a pod set and of one of the resource groups that it asks of.
pub type Positions = BTreeMap<(usize, usize), usize>;

/// A pod set, a resource group and one of its flavors, by their indexes.
type Pick = (usize, usize, usize);

pub struct Search<'s, 'a> {
    /// Without the quota that the gang's finished pods have kept for it.
    trial: Cow<'s, Trial<'a>>,
    after_notices: OnceCell<Trial<'a>>,
    /// `None` if nobody may be preempted.
    holders: Option<&'s Holders>,
    gang: &'s Gang<'a>,
    sets: &'s [PodSet<'a>],
    name: &'a Name,
    queue: &'a ClusterQueue,
    id: MemberId,
}

pub struct Choice<'a> {
    pub grant: Grant<'a>,
    pub demand: Demand,
    /// How far up the tree it borrows.
    pub level: usize,
    /// Where each search that stopped before its last flavor would go on.
    pub positions: Positions,
    picks: Vec<Pick>,
    contested: BTreeSet<FlavorResource>,
}

pub enum Found<'a> {
    /// It fits, in quota and on nodes, once its victims are gone.
    Ready(Choice<'a>),
    /// It has a right to the quota, and nobody whom it may evict for it.
    Blocked(Choice<'a>, Obstacle<'a>),
    Nothing(Obstacle<'a>),
}

pub enum Obstacle<'a> {
    Quota(Shortage<'a>),
    Nodes(Grant<'a>, NoRoom),
    ConflictingFlavors,
}

impl<'s, 'a> Search<'s, 'a> {
    /// `None` if the gang's queue does not exist.
    pub fn new(
        trial: &'s Trial<'a>,
        holders: Option<&'s Holders>,
        gang: &'s Gang<'a>,
        sets: &'s [PodSet<'a>],
    ) -> Option<Self> {
        let stored = trial.fleet.object(&ObjectKey::global(Kind::ClusterQueue, gang.queue.cluster_queue.clone()))?;
        let name = &stored.object.key().name;
        let (queue, id) = trial.fleet.cluster_queue(name).zip(trial.tree.shape.queue(name))?;
        let holders = holders.filter(|_| gang.preemption_depth(trial) < MAX_PREEMPTION_DEPTH);
        let mut refunded = Cow::Borrowed(trial);
        gang.replaced(trial).for_each(|key| refunded.to_mut().release(key));
        Some(Self { trial: refunded, after_notices: OnceCell::new(), holders, gang, sets, name, queue, id })
    }

    /// Kueue's choice stands if its pods find nodes. If they do not, the choice is made again without each of its
    /// flavors in turn. Evicting pods from a node comes last, and only for a single pod that has its quota.
    pub fn run(&self, from: &Positions) -> Found<'a> {
        let mut to_try = VecDeque::from([BTreeSet::<Pick>::new()]);
        let mut seen = BTreeSet::new();
        let (mut first_obstacle, mut with_quota) = (None, Vec::new());
        while let Some(excluded) = to_try.pop_front() {
            let (picks, obstacle) = match self.choose_flavors(from, &excluded) {
                Err((Obstacle::Quota(_), _)) if first_obstacle.is_some() => continue,
                Err((obstacle @ Obstacle::Quota(_), _)) => return Found::Nothing(obstacle),
                Err((obstacle, picks)) => (picks, obstacle),
                Ok((choice, None)) => match self.trial.fits(&choice.grant) {
                    Ok(()) => return Found::Ready(choice),
                    Err(no_room) => {
                        let failure = (choice.picks.clone(), Obstacle::Nodes(choice.grant.clone(), no_room));
                        with_quota.push(choice);
                        failure
                    }
                },
                Ok((mut choice, Some(shortage))) => match self.find_victims(&mut choice) {
                    Some(Ok(())) => return Found::Ready(choice),
                    Some(Err(no_room)) => (choice.picks, Obstacle::Nodes(choice.grant, no_room)),
                    None if first_obstacle.is_some() => continue,
                    None => return Found::Blocked(choice, Obstacle::Quota(shortage)),
                },
            };
            first_obstacle.get_or_insert(obstacle);
            let narrower = picks.into_iter().rev().map(|pick| excluded.iter().copied().chain([pick]).collect());
            to_try.extend(
                narrower.filter(|excluded: &BTreeSet<_>| seen.len() < MAX_CHOICES && seen.insert(excluded.clone())),
            );
        }
        let nothing = || Found::Nothing(first_obstacle.unwrap_or(Obstacle::ConflictingFlavors));
        with_quota.into_iter().find_map(|choice| self.preempt_on_node(choice)).map_or_else(nothing, Found::Ready)
    }

    fn preempt_on_node(&self, choice: Choice<'a>) -> Option<Choice<'a>> {
        let member = self.gang.leader();
        self.holders
            .filter(|_| !member.pod.is_gang() && self.trial.fleet.may_preempt(&member.pod.requirements.priority))?;
        let reservation = choice.grant.sets.first()?.1.as_ref();
        let grant = preempt::on_node(&self.trial, member, reservation, self.trial.nodes.all()).ok()?;
        Some(Choice { grant, ..choice })
    }

    /// Gives the choice its victims. Those that free the quota may free the wrong nodes, and are then chosen again with
    /// the nodes in view. `None` if there are none, or if those under notice for others will leave enough.
    fn find_victims(&self, choice: &mut Choice<'a>) -> Option<Result<(), NoRoom>> {
        let Choice { grant, demand, contested, .. } = choice;
        if self.after_notices().tree.has_room_for(self.id, demand) {
            return None;
        }
        let as_victims = |chosen: Chosen| {
            chosen.into_iter().map(|(it, reason)| Victim { members: it.members.clone(), reason }).collect()
        };
        grant.victims = as_victims(self.victims(demand, contested, None)?);
        let Err(no_room) = self.after_notices().fits_after_evicting(grant) else { return Some(Ok(())) };
        let with_nodes = self.victims(demand, contested, Some(grant));
        Some(with_nodes.map(|chosen| grant.victims = as_victims(chosen)).ok_or(no_room))
    }

    fn victims(
        &self,
        demand: &Demand,
        contested: &BTreeSet<FlavorResource>,
        grant: Option<&Grant<'a>>,
    ) -> Option<Chosen> {
        let policy = self.queue.preemption;
        let holders = self.holders.filter(|_| policy.within_queue.or(policy.reclaim).is_some())?;
        let (trial, order) = (self.after_notices(), &self.gang.order);
        let need = Need { trial, holders, queue: self.id, policy, order, demand, contested, grant };
        match &trial.fleet.settings().fair_sharing {
            Some(strategies) => fair::victims(&need, strategies),
            None => need.classic_victims(),
        }
    }

    fn after_notices(&self) -> &Trial<'a> {
        match self.trial.may_have_notices() {
            true => self.after_notices.get_or_init(|| self.trial.after_notices()),
            false => &self.trial,
        }
    }
}

impl<'a> Obstacle<'a> {
    /// That of [`Self::into_wait`], which can cost a pass over the nodes.
    pub fn reason(&self) -> &'static str {
        if let Self::Quota(_) = self { "InsufficientQuota" } else { Decision::UNSCHEDULABLE }
    }

    pub fn into_wait(self, trial: &Trial<'a>, gang: &Gang<'a>) -> Wait<'a> {
        let wait = match self {
            Self::Quota(shortage) => QueueWait::Quota(shortage),
            Self::ConflictingFlavors => QueueWait::ConflictingFlavors,
            Self::Nodes(grant, no_room) => {
                let reservation = grant.sets.first().and_then(|(_, reservation)| reservation.as_ref());
                let room = grant.describe(trial, no_room);
                QueueWait::Nodes(match grant.victims.is_empty() {
                    true => room + &preempt::why_not(trial, gang.leader(), reservation),
                    false => format!("only by preempting, and its pods would not fit the nodes even then: {room}"),
                })
            }
        };
        Wait::InQueue(gang.queue.cluster_queue.clone(), wait)
    }
}

/// A place for the sets with nobody evicted, if there is one.
pub fn find_free_place<'a>(trial: &Trial<'a>, gang: &Gang<'a>, sets: &[PodSet<'a>]) -> Option<Grant<'a>> {
    if !gang.queue.is_queued() {
        return Some(Grant {
            sets: sets.iter().map(|set| (set.clone(), None)).collect(),
            among: None,
            victims: vec![],
        });
    }
    match Search::new(trial, None, gang, sets)?.run(&Positions::new()) {
        Found::Ready(choice) => Some(choice.grant),
        Found::Blocked(..) | Found::Nothing(_) => None,
    }
}

/// Whether a grant's reservations, which were chosen earlier, have room now.
pub fn has_quota_for(trial: &Trial<'_>, gang: &Gang<'_>, grant: &Grant<'_>) -> bool {
    let mut tree = trial.tree.clone();
    trial.refund(&mut tree, gang.replaced(trial));
    grant.sets.iter().all(|(set, reservation)| {
        let Some(reservation) = reservation else { return true };
        set.members.iter().all(|member| {
            let is_listed = |(queue, demand): &(MemberId, Demand)| {
                let limits = &tree.shape.members[*queue].limits;
                demand.len() == reservation.flavors.len() && demand.keys().all(|slot| limits.contains_key(slot))
            };
            let asked = tree.demand_of(reservation, &member.pod.requirements).filter(is_listed);
            let fitting = asked.filter(|(queue, demand)| tree.has_room_for(*queue, demand));
            fitting.map(|(queue, demand)| tree.update(Update::Add, queue, &demand)).is_some()
        })
    })
}

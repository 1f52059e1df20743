//! The pods that are admitted and evicted together: a Job, a pod group, or one pod by itself.

use std::rc::Rc;

use super::{
    allocation::Allocation,
    member::Member,
    trial::Trial,
    wait::{GroupWait, Wait},
};
use crate::{
    fleet::{
        route::route,
        state::{Fleet, QueueKey, QueueOrder},
    },
    model::{Pod, WorkloadKey, limits},
    proto::pod::status::Phase,
};

pub struct Gang<'a> {
    /// In order of arrival, and never empty. A Job is its gang's only member.
    pub members: Vec<Member<'a>>,
    pub queue: QueueKey,
    /// That of the member that goes first.
    pub order: QueueOrder,
    /// How many of a group's pods are still to run.
    pub(super) to_run: usize,
    /// Why the rest of a group cannot be admitted yet.
    flaw: Option<GroupWait>,
}

/// Pods with equal requirements that want a place. They take their quota from the same flavors.
#[derive(Clone)]
pub struct PodSet<'a> {
    pub members: Vec<Member<'a>>,
    /// The number of members, unless the member is a Job.
    pub count: u32,
    /// What a like pod of the gang already has, if there is one. The set takes its flavors, and keeps to its domain.
    pub sibling: Option<Rc<Allocation>>,
}

impl<'a> PodSet<'a> {
    pub fn of(member: &Member<'a>) -> Self {
        Self { members: vec![member.clone()], count: member.pod.requirements.count, sibling: None }
    }

    pub fn push(&mut self, member: Member<'a>) {
        self.members.push(member);
        self.count += 1;
    }

    pub fn first(&self) -> &Member<'a> {
        &self.members[0]
    }

    /// The member that each pod belongs to.
    pub fn each_pod(&self) -> impl Iterator<Item = &Member<'a>> {
        self.members.iter().cycle().take(self.count as usize)
    }

    /// Splits pods into sets, in Kueue's order, but with those last that need other pods to be near.
    pub fn split(members: impl IntoIterator<Item = Member<'a>>) -> Vec<Self> {
        let mut sets = Vec::<Self>::new();
        for member in members {
            match sets.iter_mut().find(|set| are_alike(set.first().pod, member.pod)) {
                Some(set) => set.push(member),
                None => sets.push(Self::of(&member)),
            }
            if sets.len() > limits::POD_SETS {
                break;
            }
        }
        sets.sort_by_key(|set| (!set.first().pod.requirements.affinity.is_empty(), role(set.first().pod)));
        sets
    }
}

fn role(pod: &Pod) -> Option<&str> {
    pod.group.as_ref().map(|group| group.role.as_str())
}

pub(super) fn are_alike(one: &Pod, other: &Pod) -> bool {
    role(one) == role(other) && one.requirements == other.requirements
}

/// Whether a pod of a group that has finished leaves its quota for another to take over.
pub(super) fn awaits_replacement(pod: &Pod) -> bool {
    pod.group.as_ref().is_some_and(|group| pod.phase == Phase::Failed || (pod.is_finished() && group.is_serving))
}

impl<'a> Gang<'a> {
    /// The gang that a workload is in.
    pub fn of(fleet: &'a Fleet, key: &WorkloadKey) -> Option<Self> {
        let own = Member::find(fleet, key)?;
        let members: Vec<_> = match (fleet.job_of(&key.namespace, own.pod.job.as_ref()), &own.pod.group) {
            (Some(job), _) => vec![Member::find(fleet, &job)?],
            (None, Some(group)) => {
                fleet.group_members(&key.namespace, &group.name).filter_map(|it| Member::find(fleet, it)).collect()
            }
            (None, None) => vec![own],
        };
        let leader = members.first()?.pod;
        let order = members.iter().map(|member| member.order(fleet)).min()?;
        let total = leader.group.as_ref().map_or(1, |group| group.total);
        let succeeded = members.iter().filter(|it| it.pod.is_finished() && !awaits_replacement(it.pod)).count();
        let to_run = (total as usize).saturating_sub(succeeded);
        let mut gang = Self { queue: fleet.queue_of(&key.namespace, leader), members, order, to_run, flaw: None };
        gang.flaw = leader.group.as_ref().and_then(|_| match gang.active().count() {
            active if active < to_run => Some(GroupWait::Incomplete { has: (active + succeeded) as u32, total }),
            _ if gang.active().any(|member| !member.pod.gates.is_empty()) => Some(GroupWait::Gated),
            _ => (PodSet::split(gang.active().cloned()).len() > limits::POD_SETS).then_some(GroupWait::TooManySets),
        });
        Some(gang)
    }

    pub fn leader(&self) -> &Member<'a> {
        &self.members[0]
    }

    /// The members that are to run. Kueue deletes the newest of too many, and Berth leaves those waiting.
    pub fn active(&self) -> impl Iterator<Item = &Member<'a>> {
        self.members.iter().filter(|member| !member.pod.is_ending()).take(self.to_run)
    }

    /// What keeps its active members from being tried, if anything does.
    pub fn obstacle(&self, fleet: &Fleet) -> Option<Wait<'a>> {
        let own = || self.leader().pod.group.is_none().then(|| Wait::of_itself(self.leader().pod)).flatten();
        let blocked = || self.queue.is_queued().then(|| route(fleet, &self.queue).err().map(Wait::Blocked)).flatten();
        self.flaw.map(Wait::Group).or_else(own).or_else(blocked)
    }

    /// The members that want a place and may be tried. They get one all together or not at all.
    pub fn wanting(&self, trial: &Trial<'_>) -> Vec<PodSet<'a>> {
        if self.obstacle(trial.fleet).is_some() {
            return vec![];
        }
        let mut sets = PodSet::split(self.active().filter(|member| trial.is_empty(&member.key)).cloned());
        sets.iter_mut().for_each(|set| set.sibling = self.sibling_of(set, trial));
        sets
    }

    /// One that has a node is better than one that has only quota.
    pub(super) fn sibling_of(&self, set: &PodSet<'_>, trial: &Trial<'_>) -> Option<Rc<Allocation>> {
        let placed = self.members.iter().filter(|it| !trial.is_empty(&it.key) && are_alike(it.pod, set.first().pod));
        placed.map(|member| trial.allocation(&member.key)).min_by_key(|allocation| allocation.nodes.is_empty())
    }

    /// The finished members that have kept their quota. Once the group is complete again, it needs none of that.
    pub fn replaced<'s>(&'s self, trial: &'s Trial<'_>) -> impl Iterator<Item = &'s WorkloadKey> {
        self.members.iter().filter(|it| it.pod.is_finished() && !trial.is_empty(&it.key)).map(|member| &member.key)
    }

    /// How many preemptions in a row led to its waiting.
    pub fn preemption_depth(&self, trial: &Trial<'_>) -> u32 {
        self.members.iter().map(|member| trial.allocation(&member.key).preemption_depth).max().unwrap_or(0)
    }
}

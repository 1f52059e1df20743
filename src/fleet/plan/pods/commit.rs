//! Turning a trial into decisions.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    allocation::Allocation,
    job,
    trial::Trial,
    wait::{QueueWait, Standing, Wait},
};
use crate::{
    fleet::{
        cause,
        plan::{
            planner::Planner,
            proposal::{Proposal, Removal},
        },
    },
    model::{Name, ObjectKey, Pod, WorkloadKey},
    proto::{Cause, Preemption, change::removal::Reason},
};

/// What a trial does not know of its changes: why they are made.
#[derive(Default)]
pub struct Remarks {
    by_workload: BTreeMap<WorkloadKey, Remark>,
    /// Whether an eviction among them counts against `evictions.maxPerMinute`.
    pub uses_pace: bool,
}

#[derive(Default)]
struct Remark {
    cause: Option<Cause>,
    /// If it ends up with nothing.
    wait: Option<(Standing, String)>,
    /// It is yet to be tried, so it gets a decision only if it has just lost something.
    is_left_waiting: bool,
    lost: BTreeMap<Name, Removal>,
    /// For any other node that it loses.
    removal: Option<Removal>,
}

impl Remarks {
    fn of(&mut self, key: &WorkloadKey) -> &mut Remark {
        self.by_workload.entry(key.clone()).or_default()
    }

    pub fn has(&self, key: &WorkloadKey) -> bool {
        self.by_workload.contains_key(key)
    }

    /// It is decided, even if the trial has not changed it.
    pub fn touch(&mut self, key: &WorkloadKey) {
        self.of(key);
    }

    pub fn cause(&mut self, key: &WorkloadKey, cause: Option<Cause>) {
        self.of(key).cause = cause;
    }

    pub fn wait(&mut self, key: &WorkloadKey, pod: &Pod, wait: &Wait<'_>) {
        self.of(key).wait = Some((wait.standing(pod), wait.message(pod, "")));
    }

    pub fn leave_waiting(&mut self, key: &WorkloadKey) {
        self.of(key).is_left_waiting = true;
    }

    pub fn remove(&mut self, key: &WorkloadKey, node: &Name, removal: Removal) {
        self.of(key).lost.insert(node.clone(), removal);
    }

    pub fn removal(&self, key: &WorkloadKey, node: &Name) -> Option<&Removal> {
        self.by_workload.get(key)?.lost.get(node)
    }

    pub fn remove_all(&mut self, key: &WorkloadKey, removal: Removal) {
        self.of(key).removal.get_or_insert(removal);
    }
}

impl Trial<'_> {
    /// Whoever gives something up goes first, so that no node and no quota is overfilled at any revision. A victim that
    /// the trial has put back as it was is not told of its eviction.
    pub fn commit(mut self, mut remarks: Remarks, cause: &Cause, planner: &mut Planner<'_>) {
        let fleet = self.fleet;
        let is_moved = |key: &WorkloadKey| !self.stored(key).has_same_place(&self.allocation(key));
        let (evicted, spared): (Vec<_>, Vec<_>) = self.evicted.clone().into_iter().partition(|(key, _)| is_moved(key));
        let spared: BTreeSet<WorkloadKey> = spared.into_iter().map(|(key, _)| key).collect();
        for (key, allocation) in &evicted {
            self.decide(key, allocation, &Remark::default(), cause, false, planner);
        }

        let mut keys: BTreeSet<WorkloadKey> = self.changed.keys().chain(remarks.by_workload.keys()).cloned().collect();
        let is_job = |key: &&WorkloadKey| fleet.pod(key).is_some_and(|(_, pod)| pod.is_job && !pod.is_ending());
        for job in Vec::from_iter(keys.iter().filter(is_job).cloned()) {
            keys.extend(job::assign_pods(&mut self, &job));
        }
        let mut changes: Vec<_> = keys.into_iter().map(|key| (self.allocation(&key), key)).collect();
        changes.sort_by_key(|(own, _)| (!own.is_empty(), own.is_with_job, own.admission_order));

        // Each admission takes a revision, so numbering them from the fleet's keeps later ones higher.
        let (mut numbered, mut last) = (fleet.revision().0, 0);
        for (own, key) in changes {
            let mut own = Allocation::clone(&own);
            own.preempted.retain(|victim| spared.is_empty() || !spared.contains(&victim.into()));
            if own.admission_order > fleet.revision().0 {
                numbered += u64::from(own.admission_order != last);
                (last, own.admission_order) = (own.admission_order, numbered);
            }
            let of_job = || remarks.by_workload.get(&fleet.job_of(&key.namespace, fleet.pod(&key)?.1.job.as_ref())?);
            let is_decided = own.is_empty() && evicted.binary_search_by(|(other, _)| other.cmp(&key)).is_ok();
            if !is_decided {
                let none = Remark::default();
                let remark =
                    match fleet.pod(&key).and_then(|(_, pod)| Removal::of_end(pod).filter(|_| pod.job.is_some())) {
                        Some(removal) => &Remark { removal: Some(removal), ..Remark::default() },
                        None => remarks.by_workload.get(&key).or_else(of_job).unwrap_or(&none),
                    };
                let has_paced = self.decide(&key, &own, remark, cause, remarks.uses_pace, planner);
                remarks.uses_pace &= !has_paced;
            }
        }
    }

    /// Says whether the decision changed.
    fn decide(
        &self,
        key: &WorkloadKey,
        own: &Allocation,
        remark: &Remark,
        cause: &Cause,
        uses_pace: bool,
        planner: &mut Planner<'_>,
    ) -> bool {
        let Some((_, pod)) = self.fleet.pod(key) else { return false };
        let stored = planner.decision(key);
        let stored = stored.as_deref();
        let had_place = stored.is_some_and(|it| it.holds_anything());
        let was_nominated = stored.is_some_and(|it| it.is_nominated());
        let has_job = self.fleet.job_of(&key.namespace, pod.job.as_ref()).is_some();
        if remark.is_left_waiting && own.is_empty() && !(had_place || was_nominated || has_job) {
            return false;
        }
        let is_new = |it: &&Preemption| stored.is_none_or(|stored| stored.summary.preemption.as_deref() != Some(*it));
        let preemption = own.preemption.as_ref().filter(is_new);
        let said = |wait: Wait<'_>| (wait.standing(pod), wait.message(pod, ""));
        let (standing, message) = match (Wait::of_itself(pod), &remark.wait) {
            (Some(wait), _) if own.is_empty() || pod.is_finished() => said(wait),
            _ if !own.is_empty() => (own.standing(pod), own.message(pod)),
            _ if has_job => said(Wait::Job),
            _ if preemption.is_some() => said(Wait::Preempted),
            (_, Some(wait)) => wait.clone(),
            _ if was_nominated => said(Wait::CalledOff),
            _ => said(Wait::InQueue(self.fleet.queue_of(&key.namespace, pod).cluster_queue, QueueWait::BehindOthers)),
        };
        let removal = |node: &str| {
            let given = || remark.lost.get(node).or(remark.removal.as_ref()).cloned();
            let otherwise = || Removal::new(Reason::Gang, "its Job's pods are on other nodes, or are fewer");
            preemption.filter(|it| it.at.is_none()).map(Removal::of_preemption).or_else(given).unwrap_or_else(otherwise)
        };
        let Some(proposal) = own.propose(pod, stored, standing, removal, true, || message) else {
            planner.keep(key);
            return false;
        };
        let preemptor = preemption.and_then(|it| ObjectKey::parse(it.preemptor.as_ref()?).ok());
        let cause = remark.cause.as_ref().unwrap_or(cause).clone();
        let cause = preemptor.map_or(cause.clone(), |preemptor| cause::of_preemption(&preemptor, cause));
        planner.decide(key, Proposal { uses_pace, ..proposal }, cause);
        true
    }
}

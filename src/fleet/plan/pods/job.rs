//! A Job's own pods. The Job's allocation counts them, and theirs follow from it.

use std::collections::BTreeMap;

use super::{allocation::Allocation, member::Member, trial::Trial, wait::Wait};
use crate::{
    fleet::plan::proposal::Removal,
    model::{Name, WorkloadKey},
    proto::stored::Assignment,
};

fn pods<'a>(trial: &Trial<'a>, job: &WorkloadKey) -> Vec<Member<'a>> {
    trial.fleet.pods_of_job(job).filter_map(|key| Member::find(trial.fleet, key)).collect()
}

/// Makes the Job's nodes agree with where its pods are reported to run, and with how many it is to run.
pub fn reconcile(trial: &mut Trial<'_>, job: &Member<'_>) {
    let [mut occupied, mut reported] = [BTreeMap::<Name, u32>::new(), BTreeMap::new()];
    for Member { key, pod, .. } in pods(trial, &job.key).iter().filter(|it| Removal::of_end(it.pod).is_none()) {
        let Some(node) = trial.allocation(key).nodes.keys().next().cloned() else { continue };
        *occupied.entry(node.clone()).or_default() += 1;
        *reported.entry(node.clone()).or_default() += u32::from(pod.node_name.as_ref() == Some(&node));
        trial.set(key, with_job(node));
    }
    let mut own = Allocation::clone(&trial.allocation(&job.key));
    if own.nominated_until.is_some() && !occupied.is_empty() {
        own = own.released();
    }
    for (node, pods) in &occupied {
        let assignment = own.nodes.entry(node.clone()).or_default();
        assignment.replicas = assignment.replicas.max(*pods);
    }
    // Places that no pod has go first, and then those of pods that are not known to run.
    let mut surplus = own.pods().saturating_sub(job.pod.requirements.count);
    for floor in [&occupied, &reported] {
        for (node, assignment) in own.nodes.iter_mut().rev() {
            let dropped = assignment.replicas.saturating_sub(floor.get(node).copied().unwrap_or(0)).min(surplus);
            assignment.replicas -= dropped;
            surplus -= dropped;
        }
    }
    own.nodes.retain(|_, assignment| assignment.replicas > 0);
    if own != *trial.allocation(&job.key) {
        trial.set(&job.key, own);
    }
}

/// Gives each pod one of the Job's places, or none if none is left. Returns the pods.
pub fn assign_pods(trial: &mut Trial<'_>, job: &WorkloadKey) -> Vec<WorkloadKey> {
    let own = trial.allocation(job);
    let places = own.nodes.iter().filter(|_| own.is_held());
    let mut free: BTreeMap<&Name, u32> = places.map(|(node, assignment)| (node, assignment.pods())).collect();
    let mut pods = pods(trial, job);
    // One that was reported since the Job was last reviewed still counts by itself.
    pods.retain(|it| it.pod.is_finished() || trial.allocation(&it.key).is_with_job || trial.is_empty(&it.key));
    pods.sort_by_key(|member| member.pod.node_name.is_none());

    let mut unplaced = Vec::new();
    for member in &pods {
        let had = trial.allocation(&member.key);
        let node = had.nodes.keys().next().filter(|_| Removal::of_end(member.pod).is_none());
        match node.and_then(|node| free.get_mut(node)).filter(|left| **left > 0) {
            Some(left) => *left -= 1,
            None => unplaced.push(member),
        }
    }
    let mut free = free.into_iter().flat_map(|(node, left)| std::iter::repeat_n(node, left as usize));
    for Member { key, pod, .. } in unplaced {
        let fits_a_place = trial.fleet.pod(job).is_some_and(|(_, job)| pod.resource_beyond(job).is_none());
        let node = (fits_a_place && Wait::of_itself(pod).is_none()).then(|| free.next()).flatten();
        let waiting = || Allocation { preemption: own.released().preemption, ..Allocation::default() };
        trial.set(key, node.cloned().map_or_else(waiting, with_job));
    }
    pods.into_iter().map(|member| member.key).collect()
}

/// The deadlines are on the Job's decision.
fn with_job(node: Name) -> Allocation {
    Allocation { nodes: [(node, Assignment::default())].into(), is_with_job: true, ..Allocation::default() }
}

//! The pods of each pod group and of each Job.

use imbl::{OrdMap, OrdSet};

use super::{Fleet, Stored, deadlines::update_set};
use crate::{
    model::{Kind, Name, Pod, Revision, WorkloadKey},
    schedule::Update,
};

/// In order of arrival.
type Members = OrdSet<(Revision, WorkloadKey)>;

#[derive(Clone, Default)]
pub(super) struct Gangs {
    groups: OrdMap<WorkloadKey, Members>,
    /// By the Job that controls them, which need not be stored.
    jobs: OrdMap<WorkloadKey, Members>,
}

impl Gangs {
    pub fn update(&mut self, update: Update, stored: &Stored) {
        let Some(pod) = stored.object.pod() else { return };
        let key = stored.object.key();
        let group = pod.group.as_ref().map(|group| &group.name);
        for (index, name) in [(&mut self.groups, group), (&mut self.jobs, pod.job.as_ref())] {
            let Some(gang) = name.map(|name| WorkloadKey::new(key.namespace.clone(), name.clone())) else { continue };
            let members = index.entry(gang.clone()).or_default();
            update_set(members, update, Some((stored.created, key.workload())));
            if members.is_empty() {
                index.remove(&gang);
            }
        }
    }
}

impl Fleet {
    pub fn group_members(&self, namespace: &Name, group: &Name) -> impl Iterator<Item = &WorkloadKey> + use<'_> {
        let members = self.gangs.groups.get(&WorkloadKey::new(namespace.clone(), group.clone()));
        members.into_iter().flatten().map(|(_, key)| key)
    }

    pub fn pods_of_job(&self, job: &WorkloadKey) -> impl Iterator<Item = &WorkloadKey> + use<'_> {
        self.gangs.jobs.get(job).into_iter().flatten().map(|(_, key)| key)
    }

    /// The Job that decides for a pod. Once it has ended or gone, the pod stands by itself.
    pub fn job_of(&self, namespace: &Name, job: Option<&Name>) -> Option<WorkloadKey> {
        let key = WorkloadKey::new(namespace.clone(), job?.clone());
        self.object(&key.object(Kind::Job))?.object.pod().filter(|job| !job.is_ending()).map(|_| key)
    }

    /// The workload under whose name a whole gang is decided: the Job, or the first pod of the group. `None` for a pod
    /// that stands by itself.
    pub fn gang_leader(&self, key: &WorkloadKey, pod: &Pod) -> Option<WorkloadKey> {
        let of_group = || self.group_members(&key.namespace, &pod.group.as_ref()?.name).next().cloned();
        pod.is_job.then(|| key.clone()).or_else(|| self.job_of(&key.namespace, pod.job.as_ref())).or_else(of_group)
    }
}

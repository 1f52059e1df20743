//! Whether a placed pod may grow.

use super::{Reference, Refusal, admission::AdmittedPod};
use crate::fleet::tests::properties::steps::{CPU, GPU, Key, MEMORY, TargetKind};

impl Reference {
    /// Stores the pod, if its node and its quota have what it asks for more of.
    pub(super) fn grow(&mut self, key: Key, earlier: &AdmittedPod, resized: &AdmittedPod) -> Result<(), Refusal> {
        let node = self.node_of(key);
        self.pods.insert(key, resized.clone());
        self.extend_reservation(key, node);
        for resource in [CPU, MEMORY, GPU].into_iter().filter(|it| resized.demand(it) > earlier.demand(it)) {
            let target = node.and_then(|name| self.targets.get(&(TargetKind::Node, name)));
            if let Some(allocatable) = target.map(|it| &it.status.allocatable).filter(|it| !it.is_empty()) {
                let there = self.pods.iter().filter(|(key, _)| self.node_of(**key) == node);
                if there.map(|(_, pod)| pod.demand(resource)).sum::<i64>()
                    > allocatable.get(resource).copied().unwrap_or(0)
                {
                    return Err("its node is short");
                }
            }
            let Some(held) = self.reservations.get(&key) else { continue };
            let flavor = held.flavors.get(resource).ok_or("its queue has no such quota")?;
            let groups = self.cluster_queues.get(held.cluster_queue).into_iter().flat_map(|queue| &queue.groups);
            let nominal = groups.flatten().find_map(|(name, quota)| quota.get(resource).filter(|_| name == flavor));
            let quota = [(resource, *nominal.ok_or("its queue has no such quota")?)].into();
            if !self.has_quota(key, held.cluster_queue, flavor, &quota) {
                return Err("its quota is short");
            }
        }
        Ok(())
    }
}

//! One pod or Job as it is stored, and the two ways in which it is set against nodes.

use crate::{
    fleet::{
        as_placed::requirements_as_placed,
        plan::eviction::EvictionGate,
        state::{Fleet, QueueOrder, Stored},
    },
    model::{Pod, Time, WorkloadKey},
    proto::stored::QuotaReservation,
    schedule::{CelEvaluator, Context, Objects, PodContext, Profile, Query, Targets},
};

#[derive(Clone)]
pub struct Member<'a> {
    pub key: WorkloadKey,
    pub stored: &'a Stored,
    pub pod: &'a Pod,
}

impl<'a> Member<'a> {
    pub fn find(fleet: &'a Fleet, key: &WorkloadKey) -> Option<Self> {
        fleet.pod(key).map(|(stored, pod)| Self { key: key.clone(), stored, pod })
    }

    pub fn order(&self, fleet: &Fleet) -> QueueOrder {
        fleet.queue_order(self.stored, self.pod)
    }

    /// A pod's flavors add to its tolerations, so its gate depends on them.
    pub fn with_gate<T>(
        &self,
        fleet: &Fleet,
        reservation: Option<&QuotaReservation>,
        now: Time,
        ask: impl FnOnce(&EvictionGate<'_>) -> T,
    ) -> T {
        let requirements = requirements_as_placed(&self.pod.requirements, reservation);
        ask(&EvictionGate { fleet, workload: &self.key, tolerations: &requirements.tolerations, now })
    }

    /// They add to its node selector too. What the query says may be stored, so it names no pod of another namespace.
    pub fn with_query<T>(
        &self,
        (fleet, objects): (&Fleet, &dyn Objects),
        nodes: &Targets,
        reservation: Option<&QuotaReservation>,
        now: Time,
        ask: impl FnOnce(&Query<'_>) -> T,
    ) -> T {
        let requirements = requirements_as_placed(&self.pod.requirements, reservation);
        let cel = CelEvaluator::unlimited(fleet.cel_caches());
        let pod = Some(PodContext { objects, key: &self.key, may_name: &|_| false });
        let context = Context { pod, ..Context::new(nodes, fleet.add_ons(), &cel, now) };
        ask(&Query { context, profile: Profile::for_pod(self.pod, &requirements, &fleet.settings().scoring) })
    }
}

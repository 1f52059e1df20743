//! A namespace's defaults and bounds for the cpu of its pods.

use super::{Reference, Refusal};
use crate::fleet::tests::properties::steps::{CPU, Container, Name, PodSpec};

impl PodSpec {
    pub(super) fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    /// The larger of two sums: all containers and sidecars, or any one init container and the sidecars before it.
    pub(super) fn peak(&self, amount: impl Fn(&Container) -> i64 + Copy) -> i64 {
        let sidecars = |containers: &[Container]| containers.iter().filter(|it| it.sidecar).map(amount).sum::<i64>();
        let inits = &self.init_containers;
        let running = self.containers.iter().map(amount).sum::<i64>() + sidecars(inits);
        inits.iter().enumerate().map(|(index, init)| amount(init) + sidecars(&inits[..index])).fold(running, i64::max)
    }
}

impl Reference {
    pub(super) fn apply_limit_ranges(&self, namespace: Name, spec: &mut PodSpec) -> Result<(), Refusal> {
        let ranges = self.limit_ranges.iter().filter(|(key, _)| key.0 == namespace).map(|(_, range)| range);
        // Where two ranges have a default, the first by name counts.
        for range in ranges.clone() {
            let default_limit = range.default_limit.or(range.max);
            let default_request = range.default_request.or(default_limit).or(range.min);
            for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
                for (own, default) in
                    [(&mut container.limits, default_limit), (&mut container.requests, default_request)]
                {
                    if let Some(default) = default {
                        own.entry(CPU).or_insert(default);
                    }
                }
            }
        }

        let request = |container: &Container| container.requests.get(CPU).copied();
        let limit = |container: &Container| container.limits.get(CPU).copied();
        if spec.all_containers().any(|it| request(it).zip(limit(it)).is_some_and(|(request, limit)| request > limit)) {
            return Err("a request is above the default limit");
        }
        for range in ranges {
            let is_in_bounds = |it: &Container| {
                range.min.is_none_or(|min| request(it).is_some_and(|request| request >= min))
                    && range.max.is_none_or(|max| limit(it).is_some_and(|limit| limit <= max))
            };
            let total_is_within = |max: i64| {
                spec.all_containers().any(|it| limit(it).is_some())
                    && spec.peak(|it| limit(it).unwrap_or(0)) <= max
                    && spec.peak(|it| request(it).unwrap_or(0)) <= max
            };
            if !spec.all_containers().all(is_in_bounds) || !range.pod_max.is_none_or(total_is_within) {
                return Err("the pod is outside the bounds of a LimitRange");
            }
        }
        Ok(())
    }
}

//! What a pod takes from a node and from its quota.

use std::collections::BTreeMap;

use super::{
    Amount, CPU, MEMORY, Name, Refusal, Resources, Within, limits,
    refusal::{each, known},
    resources::{amount_of_millis, is_extended},
};
use crate::proto::{self as pb, container::RestartPolicy};

/// What the LeastAllocated scorer assumes of a container that requests nothing, in thousandths.
const ASSUMED: [(&str, i128); 2] = [(CPU, 100), (MEMORY, (200 << 20) * 1000)];
/// Above any quota or node, and low enough that no sum over a fleet's pods can overflow.
const MOST: Amount = 10_i128.pow(crate::quantity::MAX_DIGITS + 3);

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Requests {
    /// By name, and none is zero.
    amounts: Vec<(Name, Amount)>,
    /// Cpu and memory, with the assumed requests filled in.
    pub non_zero: [Amount; 2],
}

struct Container {
    requests: Resources,
    limits: Resources,
    sidecar: bool,
}

impl Requests {
    pub(super) fn parse(spec: &pb::pod::Spec) -> Result<Self, Refusal> {
        let containers = each(&spec.containers, limits::CONTAINERS, Container::parse).within("containers")?;
        let inits = each(&spec.init_containers, limits::CONTAINERS, Container::parse).within("initContainers")?;
        let overhead = Resources::parse_requested(&spec.overhead).within("overhead")?;

        let total = |resource: &str, assumed: i128| {
            let ask = |container: &Container| container.millis(resource).unwrap_or(assumed);
            let (mut sidecars, mut starting) = (0, 0);
            for init in &inits {
                starting = starting.max(sidecars + ask(init));
                sidecars += if init.sidecar { ask(init) } else { 0 };
            }
            let running = sidecars + containers.iter().map(ask).sum::<i128>();
            let overhead = overhead.get(resource).map_or(0, |quantity| quantity.millis());
            amount_of_millis(resource, running.max(starting) + overhead).min(MOST)
        };
        let lists = containers.iter().chain(&inits).flat_map(|container| [&container.requests, &container.limits]);
        let mut names: Vec<&Name> = lists.chain([&overhead]).flat_map(Resources::iter).map(|(name, _)| name).collect();
        names.sort();
        names.dedup();
        Refusal::past_limit(names.len(), limits::RESOURCES).within("containers.resources")?;
        let amounts = names.into_iter().map(|name| (name.clone(), total(name, 0))).filter(|(_, amount)| *amount > 0);
        Ok(Self { amounts: amounts.collect(), non_zero: ASSUMED.map(|(resource, assumed)| total(resource, assumed)) })
    }

    pub fn of(&self, resource: &str) -> Amount {
        self.iter().find(|(name, _)| *name == resource).map_or(0, |(_, amount)| amount)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, Amount)> {
        self.amounts.iter().map(|(name, amount)| (name, *amount))
    }
}

impl Container {
    fn parse(message: &pb::Container) -> Result<Self, Refusal> {
        let pb::Container { name: _, image: _, resources, restart_policy } = message;
        let none = BTreeMap::new();
        let (requests, limits) = resources.as_ref().map_or((&none, &none), |both| (&both.requests, &both.limits));
        let limits = Resources::parse_requested(limits).within("resources.limits")?;
        let requests = Resources::parse_requested(requests).within("resources.requests")?;
        for (name, request) in requests.iter() {
            let is_exact = is_extended(name) || name.starts_with("hugepages-");
            let (field, fault) = match limits.get(name) {
                Some(limit) if request.millis() > limit.millis() => {
                    ("requests", format!("is above its limit of {limit}"))
                }
                Some(limit) if is_exact && request.millis() != limit.millis() => {
                    ("requests", format!("must equal its limit of {limit}"))
                }
                None if is_exact => ("limits", "needs an equal limit".to_owned()),
                Some(_) | None => continue,
            };
            let refusal = Refusal::invalid(format!("the request of {request} {name} {fault}"));
            return Err(refusal.within(field).within("resources"));
        }
        let policy: RestartPolicy = known(*restart_policy).within("restartPolicy")?;
        Ok(Self { requests, limits, sidecar: policy == RestartPolicy::Always })
    }

    fn millis(&self, resource: &str) -> Option<i128> {
        self.requests.get(resource).or_else(|| self.limits.get(resource)).map(|quantity| quantity.millis())
    }
}

//! What a pod takes from a node and from its quota.

use std::collections::BTreeMap;

use super::{
    Amount, CPU, MEMORY, Name, Refusal, Resources, Within, limits,
    refusal::{each, ensure, known},
    resources::{amount_of_millis, may_overcommit},
};
use crate::proto::{self as pb, container::RestartPolicy};

/// What the LeastAllocated scorer assumes of a container that requests nothing, in thousandths.
const ASSUMED: [(&str, i128); 2] = [(CPU, 100), (MEMORY, (200 << 20) * 1000)];
/// Above any quota or node, and low enough that no sum over a fleet's pods can overflow.
const MOST: Amount = 10_i128.pow(crate::quantity::MAX_DIGITS + 3);

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Requests {
    /// By name.
    amounts: Vec<(Name, Amount)>,
    /// Cpu and memory, with the assumed requests filled in.
    pub non_zero: [Amount; 2],
    /// Whether the pod as a whole requests anything.
    pub is_pod_level: bool,
}

/// The resources of a pod's containers.
pub struct Containers {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
}

pub struct Container {
    pub requests: Resources,
    pub limits: Resources,
    sidecar: bool,
}

impl Requests {
    pub(super) fn parse(spec: &pb::pod::Spec) -> Result<Self, Refusal> {
        let containers = Containers::parse(spec)?;
        let overhead = Resources::parse_requested(&spec.overhead).within("overhead")?;
        let pod_level = spec.resources.as_ref().map(|stated| containers.pod_level(stated)).transpose()?;
        let pod_level = pod_level.unwrap_or_default();

        let peak = |resource: &str, assumed| containers.peak(|container| container.millis(resource).unwrap_or(assumed));
        let with_overhead = |resource: &str, millis: i128| {
            let overhead = overhead.get(resource).map_or(0, |quantity| quantity.millis());
            amount_of_millis(resource, millis + overhead).min(MOST)
        };
        let total = |name: &Name| with_overhead(name, pod_level.get(name).copied().unwrap_or_else(|| peak(name, 0)));
        let lists = containers.iter().flat_map(|container| [&container.requests, &container.limits]);
        let mut names: Vec<&Name> = lists.chain([&overhead]).flat_map(Resources::iter).map(|(name, _)| name).collect();
        names.extend(pod_level.keys());
        names.sort();
        names.dedup();
        Refusal::past_limit(names.len(), limits::RESOURCES).within("containers.resources")?;
        Ok(Self {
            amounts: names.into_iter().map(|name| (name.clone(), total(name))).collect(),
            non_zero: ASSUMED.map(|(resource, assumed)| with_overhead(resource, peak(resource, assumed))),
            is_pod_level: !pod_level.is_empty(),
        })
    }

    /// What [`Self::non_zero`] is for a new pod. kube-scheduler counts pod-level requests only once the pod runs.
    pub fn non_zero_once_placed(&self) -> [Amount; 2] {
        let amount = |index: usize, resource| match self.is_pod_level && self.names(resource) {
            true => self.of(resource),
            false => self.non_zero[index],
        };
        [amount(0, CPU), amount(1, MEMORY)]
    }

    pub fn of(&self, resource: &str) -> Amount {
        self.iter().find(|(name, _)| *name == resource).map_or(0, |(_, amount)| amount)
    }

    /// Leaves out the requests of zero.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, Amount)> {
        self.amounts.iter().filter(|(_, amount)| *amount > 0).map(|(name, amount)| (name, *amount))
    }

    /// Whether the pod requests the resource, even if it requests zero. Kueue gives it a flavor either way.
    pub fn names(&self, resource: &str) -> bool {
        self.amounts.iter().any(|(name, _)| name == resource)
    }
}

impl Containers {
    pub fn parse(spec: &pb::pod::Spec) -> Result<Self, Refusal> {
        let parse = |containers| each(containers, limits::CONTAINERS, Container::parse);
        Ok(Self {
            containers: parse(&spec.containers).within("containers")?,
            init_containers: parse(&spec.init_containers).within("initContainers")?,
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    /// The requests of the pod as a whole, in thousandths, with the defaults that the API server gives them.
    fn pod_level(&self, stated: &pb::container::Resources) -> Result<BTreeMap<Name, i128>, Refusal> {
        let parse = |field: &str, quantities| {
            let resources = Resources::parse(quantities).within(field)?;
            for (name, _) in resources.iter() {
                let is_known = matches!(name.as_str(), CPU | MEMORY) || name.starts_with("hugepages-");
                let rule = "a pod as a whole can ask only for cpu, memory and huge pages; put this on a container";
                ensure(is_known, &format!("{field}[{name}]"), rule)?;
            }
            Ok::<_, Refusal>(resources)
        };
        let (requests, limits) =
            (parse("resources.requests", &stated.requests)?, parse("resources.limits", &stated.limits)?);
        let of_containers = |name: &str| {
            let is_stated = self.iter().any(|container| container.millis(name).is_some());
            is_stated.then(|| self.peak(|container| container.millis(name).unwrap_or(0)))
        };
        let mut all: BTreeMap<_, _> = requests.iter().map(|(name, request)| (name.clone(), request.millis())).collect();
        for (name, limit) in limits.iter() {
            let request = *all.entry(name.clone()).or_insert_with(|| of_containers(name).unwrap_or(limit.millis()));
            let rule = format!("is above the pod's limit of {limit}");
            ensure(request <= limit.millis(), &format!("resources.requests[{name}]"), &rule)?;
            for (index, container) in self.containers.iter().enumerate() {
                let is_within = container.limits.get(name).is_none_or(|own| own.millis() <= limit.millis());
                ensure(is_within, &format!("containers[{index}].resources.limits[{name}]"), &rule)?;
            }
        }
        for (name, request) in &all {
            let covers = *request >= of_containers(name).unwrap_or(0);
            ensure(covers, &format!("resources.requests[{name}]"), "is less than the containers request together")?;
        }
        Ok(all)
    }

    /// The most that the pod takes at one time: either all its containers and sidecars, or one init container and the
    /// sidecars that started before it.
    pub fn peak(&self, amount: impl Fn(&Container) -> i128) -> i128 {
        let mut sidecars = 0;
        let mut starting = 0;
        for init in &self.init_containers {
            starting = starting.max(sidecars + amount(init));
            if init.sidecar {
                sidecars += amount(init);
            }
        }
        starting.max(sidecars + self.containers.iter().map(amount).sum::<i128>())
    }
}

impl Container {
    fn parse(message: &pb::Container) -> Result<Self, Refusal> {
        let pb::Container { name: _, image: _, resources, restart_policy, ports: _ } = message;
        let none = BTreeMap::new();
        let (requests, limits) = resources.as_ref().map_or((&none, &none), |both| (&both.requests, &both.limits));
        let limits = Resources::parse_requested(limits).within("resources.limits")?;
        let requests = Resources::parse_requested(requests).within("resources.requests")?;
        for (name, request) in requests.iter() {
            let is_exact = !may_overcommit(name);
            let (field, fault) = match limits.get(name) {
                Some(limit) if request.millis() > limit.millis() => {
                    ("requests", format!("is above its limit of {limit}"))
                }
                Some(limit) if is_exact && request.millis() != limit.millis() => {
                    ("requests", format!("must equal its limit of {limit}"))
                }
                None if is_exact => ("limits", format!("needs an equal limit: add limits: {{{name}: {request}}}")),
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

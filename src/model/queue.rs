//! Kueue's flavors, topologies, queues and cohorts.

use std::collections::BTreeSet;

use super::{
    Amount, Fungibility, Labels, Name, Quantity, QueuePreemption, Refusal, Selector, Taint, TargetKind, Toleration,
    Within, check_subdomain, limits,
    pod_requirements::optional_name,
    refusal::{each, ensure, known},
    sharing::parse_weight,
    syntax::check_key,
};
pub use crate::proto::cluster_queue::StopPolicy;
use crate::proto::{self as pb, cluster_queue::QueueingStrategy};

#[derive(Debug)]
pub struct Flavor {
    pub node_labels: Labels,
    pub taints: Vec<Taint>,
    pub tolerations: Vec<Toleration>,
    pub topology: Option<Name>,
}

#[derive(Debug)]
pub struct ClusterQueue {
    /// `None` admits no namespace.
    pub namespaces: Option<Selector>,
    pub groups: Vec<ResourceGroup>,
    /// `StrictFIFO`: a pod that does not fit blocks those behind it.
    pub strict: bool,
    pub stop: StopPolicy,
    pub cohort: Option<Name>,
    pub fungibility: Fungibility,
    pub preemption: QueuePreemption,
    pub weight: f64,
}

#[derive(Debug)]
pub struct Cohort {
    pub parent: Option<Name>,
    pub groups: Vec<ResourceGroup>,
    pub weight: f64,
}

/// Resources that a pod takes from one flavor together.
#[derive(Debug)]
pub struct ResourceGroup {
    pub resources: Vec<Name>,
    pub flavors: Vec<FlavorQuota>,
}

#[derive(Debug)]
pub struct FlavorQuota {
    pub flavor: Name,
    /// In the order of the group's resources.
    pub quotas: Vec<Quota>,
}

/// For one resource of one flavor.
#[derive(Debug, Clone, Copy, Default)]
pub struct Quota {
    pub nominal: Amount,
    pub borrowing_limit: Option<Amount>,
    pub lending_limit: Option<Amount>,
}

#[derive(Debug)]
pub struct LocalQueue {
    pub cluster_queue: Name,
    pub stop: StopPolicy,
}

impl Flavor {
    pub(super) fn parse(spec: &pb::resource_flavor::Spec) -> Result<Self, Refusal> {
        let pb::resource_flavor::Spec { node_labels, node_taints, tolerations, topology_name } = spec;
        ensure(
            topology_name.is_empty() || !node_labels.is_empty(),
            "nodeLabels",
            "needs at least one label when there is a topologyName",
        )?;
        for (field, count) in
            [("nodeLabels", node_labels.len()), ("nodeTaints", node_taints.len()), ("tolerations", tolerations.len())]
        {
            Refusal::past_limit(count, limits::FLAVOR_ENTRIES).within(field)?;
        }
        Ok(Self {
            node_labels: Labels::parse(node_labels).within("nodeLabels")?,
            taints: Taint::parse_all(node_taints, TargetKind::Node).within("nodeTaints")?,
            tolerations: Toleration::parse_all(tolerations, TargetKind::Node).within("tolerations")?,
            topology: optional_name(topology_name).within("topologyName")?,
        })
    }
}

impl ClusterQueue {
    pub(super) fn parse(spec: &pb::cluster_queue::Spec) -> Result<Self, Refusal> {
        let pb::cluster_queue::Spec {
            namespace_selector,
            resource_groups,
            queueing_strategy,
            stop_policy,
            cohort_name,
            flavor_fungibility,
            preemption,
            fair_sharing,
        } = spec;
        let cohort = optional_name(cohort_name).within("cohortName")?;
        let member = Member { has_parent: cohort.is_some(), is_queue: true };
        let strategy: QueueingStrategy = known(*queueing_strategy).within("queueingStrategy")?;
        Ok(Self {
            namespaces: Selector::parse_optional(namespace_selector.as_ref()).within("namespaceSelector")?,
            groups: ResourceGroup::parse_all(resource_groups, member)?,
            strict: strategy == QueueingStrategy::StrictFifo,
            stop: known(*stop_policy).within("stopPolicy")?,
            cohort,
            fungibility: Fungibility::parse(flavor_fungibility.unwrap_or_default()).within("flavorFungibility")?,
            preemption: QueuePreemption::parse(preemption.unwrap_or_default()).within("preemption")?,
            weight: parse_weight(fair_sharing.as_ref())?,
        })
    }

    /// Whether one workload's admission can depend on others that wait or run, beyond the quota that they use.
    pub fn is_shared(&self) -> bool {
        self.cohort.is_some() || self.preemption.within_queue.is_some()
    }

    pub fn flavors(&self) -> impl Iterator<Item = &Name> {
        self.groups.iter().flat_map(|group| &group.flavors).map(|quota| &quota.flavor)
    }
}

impl Cohort {
    pub(super) fn parse(spec: &pb::cohort::Spec) -> Result<Self, Refusal> {
        let pb::cohort::Spec { parent_name, resource_groups, fair_sharing } = spec;
        let parent = optional_name(parent_name).within("parentName")?;
        let groups =
            ResourceGroup::parse_all(resource_groups, Member { has_parent: parent.is_some(), is_queue: false })?;
        Ok(Self { parent, groups, weight: parse_weight(fair_sharing.as_ref())? })
    }
}

pub(super) fn parse_levels(pb::topology::Spec { levels }: &pb::topology::Spec) -> Result<Vec<Name>, Refusal> {
    ensure(!levels.is_empty(), "levels", "needs at least one level")?;
    let mut seen = BTreeSet::new();
    let level = |pb::topology::Level { node_label }: &pb::topology::Level| {
        check_key(node_label).within("nodeLabel")?;
        ensure(!seen.contains(super::HOSTNAME), "nodeLabel", format!("no level can be below {}", super::HOSTNAME))?;
        ensure(seen.insert(Name::from(node_label)), "nodeLabel", "is given twice")?;
        Ok(node_label.into())
    };
    each(levels, limits::TOPOLOGY_LEVELS, level).within("levels")
}

/// Whose quota it is.
#[derive(Clone, Copy)]
struct Member {
    has_parent: bool,
    is_queue: bool,
}

impl Quota {
    fn parse(message: &pb::cluster_queue::ResourceQuota, member: Member) -> Result<Self, Refusal> {
        let pb::cluster_queue::ResourceQuota { name, nominal_quota, borrowing_limit, lending_limit } = message;
        let amount = |text: &str| Quantity::not_negative(text).map(|quantity| quantity.amount(name));
        let limit = |text: &str| {
            let limit = (!text.is_empty()).then(|| amount(text)).transpose()?;
            let who = if member.is_queue { "a queue that is in a cohort" } else { "a cohort that has a parent" };
            ensure(limit.is_none() || member.has_parent, "", format!("may be given only for {who}")).map(|()| limit)
        };
        let quota = Self {
            nominal: amount(nominal_quota).within("nominalQuota")?,
            borrowing_limit: limit(borrowing_limit).within("borrowingLimit")?,
            lending_limit: limit(lending_limit).within("lendingLimit")?,
        };
        let is_own = !member.is_queue || quota.lending_limit.is_none_or(|limit| limit <= quota.nominal);
        ensure(is_own, "lendingLimit", "must not be above nominalQuota").map(|()| quota)
    }
}

impl ResourceGroup {
    fn parse_all(messages: &[pb::cluster_queue::ResourceGroup], member: Member) -> Result<Vec<Self>, Refusal> {
        let (mut resources, mut flavors) = (BTreeSet::new(), BTreeSet::new());
        let group = |message| Self::parse(message, member, &mut resources, &mut flavors);
        each(messages, limits::RESOURCE_GROUPS, group).within("resourceGroups")
    }

    /// The two sets hold the names that the queue's earlier groups have used.
    fn parse<'a>(
        message: &'a pb::cluster_queue::ResourceGroup,
        member: Member,
        resources: &mut BTreeSet<&'a str>,
        flavors: &mut BTreeSet<&'a str>,
    ) -> Result<Self, Refusal> {
        let pb::cluster_queue::ResourceGroup { covered_resources: covered, flavors: quotas } = message;
        ensure(!covered.is_empty(), "coveredResources", "needs at least one resource")?;
        ensure(!quotas.is_empty(), "flavors", "needs at least one flavor")?;
        let resource = |name: &'a String| {
            check_key(name)?;
            ensure(resources.insert(name), "", format!("{name} appears twice in the queue"))?;
            Ok(Name::from(name))
        };
        let quota = |pb::cluster_queue::FlavorQuotas { name, resources }: &'a _| {
            check_subdomain(name).within("name")?;
            ensure(flavors.insert(name), "name", format!("{name} appears twice in the queue"))?;
            let in_order = resources.iter().map(|resource| &resource.name).eq(covered);
            ensure(in_order, "resources", "must list exactly the group's coveredResources, in the same order")?;
            let quotas = each(resources, limits::RESOURCES, |message| Quota::parse(message, member));
            Ok(FlavorQuota { flavor: name.into(), quotas: quotas.within("resources")? })
        };
        Ok(Self {
            resources: each(covered, limits::RESOURCES, resource).within("coveredResources")?,
            flavors: each(quotas, limits::FLAVORS_PER_GROUP, quota).within("flavors")?,
        })
    }
}

impl LocalQueue {
    pub(super) fn parse(
        pb::local_queue::Spec { cluster_queue, stop_policy }: &pb::local_queue::Spec,
    ) -> Result<Self, Refusal> {
        check_subdomain(cluster_queue).within("clusterQueue")?;
        Ok(Self { cluster_queue: cluster_queue.into(), stop: known(*stop_policy).within("stopPolicy")? })
    }
}

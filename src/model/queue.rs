//! Kueue's flavors and queues.

use std::collections::BTreeSet;

use super::{
    Amount, Labels, Name, Quantity, Refusal, Selector, Taint, TargetKind, Toleration, Within, check_subdomain, limits,
    refusal::{each, ensure, known},
    syntax::check_key,
};
pub use crate::proto::cluster_queue::StopPolicy;
use crate::proto::{self as pb, cluster_queue::QueueingStrategy};

#[derive(Debug)]
pub struct Flavor {
    pub node_labels: Labels,
    pub taints: Vec<Taint>,
    pub tolerations: Vec<Toleration>,
}

#[derive(Debug)]
pub struct ClusterQueue {
    /// `None` admits no namespace.
    pub namespaces: Option<Selector>,
    pub groups: Vec<ResourceGroup>,
    /// `StrictFIFO`: a pod that does not fit blocks those behind it.
    pub strict: bool,
    pub stop: StopPolicy,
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
    pub nominal: Vec<Amount>,
}

#[derive(Debug)]
pub struct LocalQueue {
    pub cluster_queue: Name,
    pub stop: StopPolicy,
}

impl Flavor {
    pub(super) fn parse(spec: &pb::resource_flavor::Spec) -> Result<Self, Refusal> {
        let pb::resource_flavor::Spec { node_labels, node_taints, tolerations } = spec;
        for (field, count) in
            [("nodeLabels", node_labels.len()), ("nodeTaints", node_taints.len()), ("tolerations", tolerations.len())]
        {
            Refusal::past_limit(count, limits::FLAVOR_ENTRIES).within(field)?;
        }
        Ok(Self {
            node_labels: Labels::parse(node_labels).within("nodeLabels")?,
            taints: Taint::parse_all(node_taints, TargetKind::Node).within("nodeTaints")?,
            tolerations: Toleration::parse_all(tolerations, TargetKind::Node).within("tolerations")?,
        })
    }
}

impl ClusterQueue {
    pub(super) fn parse(spec: &pb::cluster_queue::Spec) -> Result<Self, Refusal> {
        let pb::cluster_queue::Spec { namespace_selector, resource_groups, queueing_strategy, stop_policy } = spec;
        let mut resources = BTreeSet::new();
        let mut flavors = BTreeSet::new();
        let group = |message| ResourceGroup::parse(message, &mut resources, &mut flavors);
        let strategy: QueueingStrategy = known(*queueing_strategy).within("queueingStrategy")?;
        Ok(Self {
            namespaces: Selector::parse_optional(namespace_selector.as_ref()).within("namespaceSelector")?,
            groups: each(resource_groups, limits::RESOURCE_GROUPS, group).within("resourceGroups")?,
            strict: strategy == QueueingStrategy::StrictFifo,
            stop: known(*stop_policy).within("stopPolicy")?,
        })
    }

    pub fn flavors(&self) -> impl Iterator<Item = &Name> {
        self.groups.iter().flat_map(|group| &group.flavors).map(|quota| &quota.flavor)
    }
}

impl ResourceGroup {
    /// The two sets hold the names that the queue's earlier groups have used.
    fn parse<'a>(
        message: &'a pb::cluster_queue::ResourceGroup,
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
            let nominal =
                each(resources, limits::RESOURCES, |pb::cluster_queue::ResourceQuota { name, nominal_quota }| {
                    Ok(Quantity::not_negative(nominal_quota).within("nominalQuota")?.amount(name))
                });
            Ok(FlavorQuota { flavor: name.into(), nominal: nominal.within("resources")? })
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

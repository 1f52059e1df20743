//! Which flavors a pod can take its quota from.

use std::{fmt, iter};

use crate::{
    fleet::state::{FlavorResource, Fleet, MemberId, charge_for},
    model::{
        Amount, ClusterQueue, Flavor, FlavorQuota, Labels, Lookup, Name, PODS, PodRequirements, Quantity, Quota,
        ResourceGroup, Selector, Severity, Taint,
    },
    proto::stored::QuotaReservation,
};

/// A pod takes one flavor from each group. Of the combinations whose labels agree, no more than this are tried.
const MAX_COMBINATIONS: usize = 256;

/// Finds flavors for one pod in one cluster queue.
pub struct FlavorAssigner<'a> {
    pub fleet: &'a Fleet,
    pub queue_name: &'a Name,
    pub queue: &'a ClusterQueue,
    pub requirements: &'a PodRequirements,
    /// Quota that the pod holds and is giving up.
    pub held: Option<&'a QuotaReservation>,
}

/// Why there is no quota for a pod.
pub enum Shortage<'a> {
    Uncovered(&'a Name),
    /// The rejection of each flavor in a group.
    NoFlavor(Vec<(&'a Name, FlavorRejection<'a>)>),
    NoTopology,
}

pub enum FlavorRejection<'a> {
    Tainted(&'a Taint),
    Unselected,
    /// Its topology, or its having one or none, does not suit the pod.
    Topology(&'static str),
    Short {
        resource: &'a Name,
        by: Amount,
        bound: Option<Bound>,
    },
}

/// Where in a tree of cohorts an amount is short.
pub struct Bound {
    pub member: MemberId,
    pub slot: FlavorResource,
    /// `None` for the queue itself.
    pub cohort: Option<Name>,
    /// It is a borrowing limit, and not the end of the tree's quota.
    pub is_limit: bool,
}

pub(super) type Choice<'a> = (&'a ResourceGroup, &'a Name, &'a Flavor);

impl<'a> FlavorAssigner<'a> {
    /// The reservations that quota allows, in Kueue's order of preference.
    pub fn reservations(&self) -> Result<impl Iterator<Item = QuotaReservation>, Shortage<'a>> {
        self.search(|_| false)
    }

    /// Those that it would allow, were there enough of it.
    pub fn reservations_with_more_quota(&self) -> impl Iterator<Item = QuotaReservation> {
        self.search(|rejection| matches!(rejection, FlavorRejection::Short { .. })).into_iter().flatten()
    }

    fn search(
        &self,
        ignores: fn(&FlavorRejection<'_>) -> bool,
    ) -> Result<impl Iterator<Item = QuotaReservation>, Shortage<'a>> {
        self.check_covered()?;
        let options: Vec<_> = self.groups().map(|group| self.options(group, ignores)).collect::<Result<_, _>>()?;
        let empty = QuotaReservation { cluster_queue: self.queue_name.to_string(), ..QuotaReservation::default() };
        let mut reservations: Box<dyn Iterator<Item = QuotaReservation>> = Box::new(iter::once(empty));
        for options in options {
            let extend = move |reservation: QuotaReservation| {
                options.clone().into_iter().filter_map(move |choice| self.with(reservation.clone(), choice))
            };
            reservations = Box::new(reservations.flat_map(extend).take(MAX_COMBINATIONS));
        }
        Ok(reservations)
    }

    pub fn check_covered(&self) -> Result<(), Shortage<'a>> {
        let is_covered = |resource| self.queue.groups.iter().any(|group| group.resources.contains(resource));
        let uncovered = self.requirements.requests.iter().find(|(resource, _)| !is_covered(resource));
        uncovered.map_or(Ok(()), |(resource, _)| Err(Shortage::Uncovered(resource)))
    }

    /// For a pod that has been resized: a resource that is new to it comes from the flavor that it has of that group.
    pub fn extended(&self, held: &QuotaReservation, node: Option<&Labels>) -> QuotaReservation {
        let mut flavors = self.reservation_on(node).flavors;
        for group in self.groups() {
            let Some(flavor) = group.resources.iter().find_map(|it| held.flavors.get(it.as_str())) else { continue };
            let asked = group.resources.iter().filter(|resource| self.needs_flavor(resource));
            flavors.extend(asked.map(|resource| (resource.to_string(), flavor.clone())));
        }
        flavors.extend(held.flavors.clone());
        QuotaReservation { flavors, ..held.clone() }
    }

    /// For a pod that already runs: the flavors that its node belongs to, whatever quota is left.
    pub fn reservation_on(&self, node: Option<&Labels>) -> QuotaReservation {
        let belongs = |flavor: &Flavor| match node {
            Some(node) => flavor.node_labels.iter().all(|(key, value)| node.value(key) == Some(value)),
            None => selects(self.requirements, &flavor.node_labels),
        };
        let mut reservation =
            QuotaReservation { cluster_queue: self.queue_name.to_string(), ..QuotaReservation::default() };
        for group in self.groups() {
            let own = group.flavors.iter().find(|quota| self.fleet.flavor(&quota.flavor).is_some_and(belongs));
            if let Some(quota) = own.or(group.flavors.first()) {
                self.charge(&mut reservation, group, &quota.flavor);
            }
        }
        reservation
    }

    /// Adds the node labels, the tolerations and the topology of its flavors, as admission would have.
    pub fn with_constraints(&self, reservation: QuotaReservation) -> QuotaReservation {
        self.groups().fold(reservation, |reservation, group| {
            let held = group.resources.iter().find_map(|resource| reservation.flavors.get(resource.as_str()));
            let name = group.flavors.iter().map(|quota| &quota.flavor).find(|name| held.is_some_and(|it| it == *name));
            let choice = name.and_then(|name| Some((group, name, self.fleet.flavor(name)?)));
            choice.and_then(|choice| self.with(reservation.clone(), choice)).unwrap_or(reservation)
        })
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &'a ResourceGroup> {
        self.queue.groups.iter().filter(|group| group.resources.iter().any(|resource| self.needs_flavor(resource)))
    }

    /// As in Kueue, a request of zero gets a flavor too.
    pub(super) fn needs_flavor(&self, resource: &str) -> bool {
        resource == PODS || self.requirements.requests.names(resource)
    }

    pub(super) fn asks(&self, resource: &str) -> Amount {
        charge_for(&self.requirements.requests, resource)
    }

    fn options(
        &self,
        group: &'a ResourceGroup,
        ignores: fn(&FlavorRejection<'_>) -> bool,
    ) -> Result<Vec<Choice<'a>>, Shortage<'a>> {
        let (mut options, mut rejections) = (Vec::new(), Vec::new());
        for quota in &group.flavors {
            let Some(flavor) = self.fleet.flavor(&quota.flavor) else { continue };
            match self.rejection(group, quota, flavor).filter(|rejection| !ignores(rejection)) {
                Some(rejection) => rejections.push((&quota.flavor, rejection)),
                None => options.push((group, &quota.flavor, flavor)),
            }
        }
        if options.is_empty() { Err(Shortage::NoFlavor(rejections)) } else { Ok(options) }
    }

    fn rejection(
        &self,
        group: &'a ResourceGroup,
        quota: &FlavorQuota,
        flavor: &'a Flavor,
    ) -> Option<FlavorRejection<'a>> {
        let shortage = |(resource, Quota { nominal, .. }): (&'a Name, &Quota)| {
            let holds_it = self.held.is_some_and(|held| {
                held.cluster_queue == *self.queue_name && held.flavors.value(resource) == Some(&quota.flavor)
            });
            let more = if holds_it { 0 } else { self.asks(resource) };
            let by = self.fleet.quota().used(self.queue_name, &quota.flavor, resource) + more - nominal;
            (self.asks(resource) > 0 && by > 0).then_some(FlavorRejection::Short { resource, by, bound: None })
        };
        self.mismatch(group, flavor).or_else(|| group.resources.iter().zip(&quota.quotas).find_map(shortage))
    }

    /// Why the pod cannot have a flavor, whatever quota is left.
    pub(super) fn mismatch(&self, group: &ResourceGroup, flavor: &'a Flavor) -> Option<FlavorRejection<'a>> {
        let is_tolerated = |taint| {
            self.requirements.tolerations.iter().chain(&flavor.tolerations).any(|toleration| toleration.matches(taint))
        };
        let tainted =
            flavor.taints.iter().find(|taint| taint.severity() != Severity::Discourages && !is_tolerated(taint));
        tainted
            .map(FlavorRejection::Tainted)
            .or_else(|| (!selects(self.requirements, &flavor.node_labels)).then_some(FlavorRejection::Unselected))
            .or_else(|| self.topology_mismatch(group, flavor).map(FlavorRejection::Topology))
    }

    /// As in Kueue, a flavor with a topology is for the pods that ask for one, unless the queue has no other flavors.
    fn topology_mismatch(&self, group: &ResourceGroup, flavor: &Flavor) -> Option<&'static str> {
        let has_topology = |name: &Name| self.fleet.flavor(name).is_some_and(|flavor| flavor.topology.is_some());
        let levels = flavor.topology.as_ref().and_then(|name| self.fleet.topology(name));
        match (self.requirements.topology.as_deref(), levels) {
            (None, Some(_)) if !self.queue.flavors().all(has_topology) => {
                Some("is only for pods that ask for a topology")
            }
            (Some(_), None) if group.flavors.iter().any(|it| has_topology(&it.flavor)) => Some("has no topology"),
            (Some(request), Some(levels)) if request.level().is_some_and(|level| !levels.contains(level)) => {
                Some("has a topology without the level that the pod asks for")
            }
            _ => None,
        }
    }

    /// `None` if the flavor gives a node label another value than one that is in the reservation already.
    pub(super) fn with(
        &self,
        mut reservation: QuotaReservation,
        (group, name, flavor): Choice<'a>,
    ) -> Option<QuotaReservation> {
        self.charge(&mut reservation, group, name);
        if let Some(levels) = flavor.topology.as_ref().and_then(|name| self.fleet.topology(name)) {
            reservation.topology_levels = levels.iter().map(Name::to_string).collect();
        }
        for (key, value) in flavor.node_labels.iter() {
            if reservation.node_labels.insert(key.to_string(), value.to_string()).is_some_and(|other| other != *value) {
                return None;
            }
        }
        for toleration in
            flavor.tolerations.iter().filter(|toleration| !self.requirements.tolerations.contains(toleration))
        {
            let toleration =
                Some(toleration.to_message()).filter(|toleration| !reservation.tolerations.contains(toleration));
            reservation.tolerations.extend(toleration);
        }
        Some(reservation)
    }

    fn charge(&self, reservation: &mut QuotaReservation, group: &ResourceGroup, flavor: &Name) {
        let asked = group.resources.iter().filter(|resource| self.needs_flavor(resource));
        reservation.flavors.extend(asked.map(|resource| (resource.to_string(), flavor.to_string())));
    }
}

/// Whether a flavor's labels meet the pod's selector and affinity, leaving out the keys that the flavor does not have.
fn selects(requirements: &PodRequirements, labels: &Labels) -> bool {
    let meets =
        |selector: &Selector| selector.unmet(labels).all(|requirement| labels.value(&requirement.key).is_none());
    meets(&requirements.node_selector)
        && (requirements.terms.is_empty() || requirements.terms.iter().any(|term| meets(&term.labels)))
}

impl fmt::Display for Shortage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |(flavor, rejection): &(&Name, FlavorRejection<'_>)| match rejection {
            FlavorRejection::Tainted(taint) => format!("flavor {flavor} has the taint {taint}, which is not tolerated"),
            FlavorRejection::Unselected => format!("flavor {flavor} does not meet the pod's node selector or affinity"),
            FlavorRejection::Topology(why) => format!("flavor {flavor} {why}"),
            FlavorRejection::Short { resource, by, bound } => {
                let place = match bound {
                    None => String::new(),
                    Some(Bound { cohort: None, .. }) => " of the queue's borrowing limit".into(),
                    Some(Bound { cohort: Some(name), is_limit: true, .. }) => {
                        format!(" of the borrowing limit of cohort {name}")
                    }
                    Some(Bound { cohort: Some(name), .. }) => format!(" in cohort {name}"),
                };
                format!("flavor {flavor} is {} {resource} short{place}", Quantity::of(resource, *by))
            }
        };
        match self {
            Self::Uncovered(resource) => write!(f, "it has no quota for {resource}"),
            Self::NoTopology => {
                f.write_str("the pod asks for a topology, and none of the flavors that it would get has one")
            }
            Self::NoFlavor(rejections) => f.write_str(&rejections.iter().map(describe).collect::<Vec<_>>().join(", ")),
        }
    }
}

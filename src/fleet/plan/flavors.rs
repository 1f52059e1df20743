//! Which flavors a pod can take its quota from.

use std::{fmt, iter};

use crate::{
    fleet::state::{Fleet, charge_for},
    model::{
        Amount, ClusterQueue, Flavor, FlavorQuota, Labels, Lookup, Name, PODS, PodRequirements, Quantity,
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
}

pub enum FlavorRejection<'a> {
    Tainted(&'a Taint),
    Unselected,
    Short { resource: &'a Name, by: Amount },
}

type Choice<'a> = (&'a ResourceGroup, &'a Name, &'a Flavor);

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
        let is_covered = |resource| self.queue.groups.iter().any(|group| group.resources.contains(resource));
        if let Some((resource, _)) = self.requirements.requests.iter().find(|(resource, _)| !is_covered(resource)) {
            return Err(Shortage::Uncovered(resource));
        }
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

    fn groups(&self) -> impl Iterator<Item = &'a ResourceGroup> {
        self.queue.groups.iter().filter(|group| group.resources.iter().any(|resource| self.needs_flavor(resource)))
    }

    /// As in Kueue, a request of zero gets a flavor too.
    fn needs_flavor(&self, resource: &str) -> bool {
        resource == PODS || self.requirements.requests.names(resource)
    }

    fn asks(&self, resource: &str) -> Amount {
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
        let is_tolerated = |taint| {
            self.requirements.tolerations.iter().chain(&flavor.tolerations).any(|toleration| toleration.matches(taint))
        };
        let tainted =
            flavor.taints.iter().find(|taint| taint.severity() != Severity::Discourages && !is_tolerated(taint));
        let shortage = |(resource, nominal): (&'a Name, &Amount)| {
            let holds_it = self.held.is_some_and(|held| {
                held.cluster_queue == *self.queue_name && held.flavors.value(resource) == Some(&quota.flavor)
            });
            let more = if holds_it { 0 } else { self.asks(resource) };
            let by = self.fleet.quota().used(self.queue_name, &quota.flavor, resource) + more - nominal;
            (self.asks(resource) > 0 && by > 0).then_some(FlavorRejection::Short { resource, by })
        };
        tainted
            .map(FlavorRejection::Tainted)
            .or_else(|| (!selects(self.requirements, &flavor.node_labels)).then_some(FlavorRejection::Unselected))
            .or_else(|| group.resources.iter().zip(&quota.nominal).find_map(shortage))
    }

    /// `None` if the flavor gives a node label another value than one that is in the reservation already.
    fn with(&self, mut reservation: QuotaReservation, (group, name, flavor): Choice<'a>) -> Option<QuotaReservation> {
        self.charge(&mut reservation, group, name);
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
            FlavorRejection::Short { resource, by } => {
                format!("flavor {flavor} is {} {resource} short", Quantity::of(resource, *by))
            }
        };
        match self {
            Self::Uncovered(resource) => write!(f, "it has no quota for {resource}"),
            Self::NoFlavor(rejections) => f.write_str(&rejections.iter().map(describe).collect::<Vec<_>>().join(", ")),
        }
    }
}

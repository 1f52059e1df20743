//! The trees that cluster queues and cohorts make, and the quota at each of their members.

use std::collections::{BTreeMap, HashMap};

use crate::{
    fleet::state::Fleet,
    model::{Amount, Body, Kind, Name, Quota, ResourceGroup},
};

/// A cluster queue or a cohort. The numbers follow from the names, so they are the same on every replica.
pub type MemberId = usize;

/// One resource of one flavor, which is what quota is counted in.
pub type FlavorResource = usize;

#[derive(Default)]
pub struct Shape {
    pub members: Vec<Member>,
    queues: HashMap<Name, MemberId>,
    cohorts: HashMap<Name, MemberId>,
    /// By flavor, and then by resource.
    ids: HashMap<Name, HashMap<Name, FlavorResource>>,
    /// The flavor and the resource of each id.
    pub names: Vec<(Name, Name)>,
    /// The queues that do not need cycles.
    pub plain_queues: Vec<MemberId>,
}

#[derive(Default)]
pub struct Member {
    pub name: Name,
    pub is_queue: bool,
    pub parent: Option<MemberId>,
    pub children: Vec<MemberId>,
    /// 0 for a queue, and for a cohort one more than for its tallest child.
    pub height: usize,
    pub weight: f64,
    pub limits: BTreeMap<FlavorResource, Limits>,
    /// For a cohort: the most of each resource, over all flavors, that it could give its children.
    pub lendable: BTreeMap<Name, Amount>,
    /// The queues at or below it, and those of them that are `StrictFIFO`.
    pub queues: Vec<MemberId>,
    pub strict_queues: Vec<MemberId>,
    /// A queue that is in a cohort, preempts, or has a flavor with a topology.
    pub needs_cycles: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// Its own, and all that its children lend.
    pub quota: Amount,
    pub borrowing_limit: Option<Amount>,
    lending_limit: Option<Amount>,
}

impl Limits {
    /// The part of the quota that it does not lend.
    pub fn kept(&self) -> Amount {
        self.lending_limit.map_or(0, |limit| (self.quota - limit).max(0))
    }
}

impl Shape {
    pub(super) fn of(fleet: &Fleet) -> Self {
        let mut shape = Self::default();
        for stored in fleet.objects_of(Kind::Cohort) {
            shape.add_cohort(fleet, &stored.object.key().name);
        }
        for stored in fleet.objects_of(Kind::ClusterQueue) {
            let Body::ClusterQueue(queue) = stored.object.body() else { continue };
            let name = &stored.object.key().name;
            let parent = queue.cohort.as_ref().and_then(|cohort| shape.add_cohort(fleet, cohort));
            let id = shape.add(name, parent, &queue.groups, queue.weight);
            let has_topology = queue.flavors().any(|name| fleet.flavor(name).is_some_and(|it| it.topology.is_some()));
            shape.members[id].is_queue = true;
            shape.members[id].needs_cycles = queue.is_shared() || has_topology;
            shape.plain_queues.extend((!shape.members[id].needs_cycles).then_some(id));
            shape.queues.insert(name.clone(), id);
            for above in Vec::from_iter(shape.path(id)) {
                shape.members[above].queues.push(id);
                shape.members[above].strict_queues.extend(queue.strict.then_some(id));
            }
        }
        // A member is added after its parent, so this order finishes each before it lends.
        (0..shape.members.len()).rev().for_each(|id| shape.lend_to_parent(id));
        for id in shape.cohorts.values().copied().collect::<Vec<_>>() {
            for slot in Vec::from_iter(shape.members[shape.root(id)].limits.keys().copied()) {
                let ceiling = shape.ceiling(id, slot);
                *shape.members[id].lendable.entry(shape.names[slot].1.clone()).or_default() += ceiling;
            }
        }
        shape
    }

    /// A cohort that is only named exists all the same. One that has no root is left out, and blocks its queues.
    fn add_cohort(&mut self, fleet: &Fleet, name: &Name) -> Option<MemberId> {
        let mut parent = None;
        for name in fleet.ancestry(name).ok()?.into_iter().rev() {
            let id = self.cohorts.get(&name).copied().unwrap_or_else(|| match fleet.cohort(&name) {
                Some(cohort) => self.add(&name, parent, &cohort.groups, cohort.weight),
                None => self.add(&name, parent, &[], 1.0),
            });
            self.cohorts.insert(name, id);
            parent = Some(id);
        }
        parent
    }

    fn add(&mut self, name: &Name, parent: Option<MemberId>, groups: &[ResourceGroup], weight: f64) -> MemberId {
        let mut member = Member { name: name.clone(), parent, weight, ..Member::default() };
        for group in groups {
            for of_flavor in &group.flavors {
                for (resource, quota) in group.resources.iter().zip(&of_flavor.quotas) {
                    let Quota { nominal, borrowing_limit, lending_limit } = *quota;
                    let limits = Limits { quota: nominal, borrowing_limit, lending_limit };
                    member.limits.insert(self.intern(&of_flavor.flavor, resource), limits);
                }
            }
        }
        let id = self.members.len();
        self.members.push(member);
        if let Some(parent) = parent {
            self.members[parent].children.push(id);
        }
        id
    }

    fn intern(&mut self, flavor: &Name, resource: &Name) -> FlavorResource {
        *self.ids.entry(flavor.clone()).or_default().entry(resource.clone()).or_insert_with(|| {
            self.names.push((flavor.clone(), resource.clone()));
            self.names.len() - 1
        })
    }

    fn lend_to_parent(&mut self, id: MemberId) {
        let Some(parent) = self.members[id].parent else { return };
        let (above, rest) = self.members.split_at_mut(id);
        let (parent, child) = (&mut above[parent], &rest[0]);
        parent.height = parent.height.max(child.height + 1);
        for (slot, limits) in &child.limits {
            parent.limits.entry(*slot).or_default().quota += limits.quota - limits.kept();
        }
    }

    pub fn queue(&self, name: &str) -> Option<MemberId> {
        self.queues.get(name).copied()
    }

    pub fn cohort(&self, name: &str) -> Option<MemberId> {
        self.cohorts.get(name).copied()
    }

    pub fn id_of(&self, flavor: &str, resource: &str) -> Option<FlavorResource> {
        self.ids.get(flavor)?.get(resource).copied()
    }

    /// The member, and then each cohort above it.
    pub fn path(&self, id: MemberId) -> impl Iterator<Item = MemberId> {
        std::iter::successors(Some(id), |id| self.members[*id].parent)
    }

    pub fn root(&self, id: MemberId) -> MemberId {
        self.path(id).last().unwrap_or(id)
    }

    pub fn limits(&self, id: MemberId, slot: FlavorResource) -> Limits {
        self.members[id].limits.get(&slot).copied().unwrap_or_default()
    }

    /// What would be available if nothing were in use.
    pub fn ceiling(&self, id: MemberId, slot: FlavorResource) -> Amount {
        let limits = self.limits(id, slot);
        let Some(parent) = self.members[id].parent else { return limits.quota };
        let most = limits.borrowing_limit.map_or(Amount::MAX, |limit| limits.quota + limit);
        most.min(limits.kept() + self.ceiling(parent, slot))
    }
}

//! The targets of one kind, laid out so that a query reads bitmaps and flat arrays rather than objects.
//!
//! Each target has a slot, a small number that indexes the arrays. Slots differ from replica to replica, so nothing
//! that leaves this layer may depend on their order.

mod add_ons;
mod bitmap;
mod column;
mod images;
mod labels;
mod load;
mod occupants;
mod pods;
mod taints;
mod usage;

use std::sync::{Arc, OnceLock};

use imbl::{OrdMap, OrdSet};

pub use self::{
    add_ons::AddOns,
    bitmap::Bitmap,
    load::NodeLoad,
    pods::{Counts, Effect, PodIndex, Presence},
    usage::{Amounts, NodeUsage},
};
use self::{column::Column, images::ImageIndex, labels::LabelIndex, occupants::Occupants, taints::TaintIndex};
use crate::model::{Amount, Name, NodeSelectorTerm, Pod, Replicas, ScoredResource, Target, Test, Time, WorkloadKey};

pub type Slot = u32;
pub type Slots = Bitmap;

/// Whether something enters an index or leaves it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    Add,
    Remove,
}

impl Update {
    pub fn signed(self, amount: Amount) -> Amount {
        match self {
            Self::Add => amount,
            Self::Remove => -amount,
        }
    }
}

/// Cloning is cheap, and a clone shares all that neither side changes.
#[derive(Clone, Default)]
pub struct Targets {
    /// Also has the names that are only occupied, such as a deleted node that its pods have not left yet.
    slots: OrdMap<Name, Slot>,
    vacant: OrdSet<Slot>,
    names: Column<Name>,
    targets: Column<Option<Arc<Target>>>,
    /// Each slot's position in name order, worked out when a ranking first needs it.
    ranks: Arc<OnceLock<Vec<u32>>>,

    pub(super) labels: LabelIndex,
    pub(super) claims: LabelIndex,
    taints: TaintIndex,
    /// When each target's oldest taint was added.
    tainted_since: Column<Time>,
    pub(super) flags: Arc<Flags>,
    /// [`Target::scored`], with NaN for none, so that it can be read as plain numbers.
    pub(super) scored: [Column<f64>; 2],

    pub(super) images: ImageIndex,

    pub pods: PodIndex,
    pub(super) occupants: Occupants,
    pub(super) usage: Column<NodeUsage>,
    /// These two follow from `usage`. The second has the nodes with no room for [`Amounts::SMALL_POD`].
    pub(super) load: Column<NodeLoad>,
    pub(super) nearly_full: Arc<Slots>,
    /// What is requested of the resources that [`NodeUsage`] does not cover.
    other_requested: OrdMap<(Slot, Name), Amount>,
}

/// The targets that have each property.
#[derive(Clone, Default)]
pub(super) struct Flags {
    pub present: Slots,
    pub closed: Slots,
    pub silent: Slots,
    /// A node that states no `allocatable` has no limit, and is not among these.
    pub limited: Slots,
}

impl Targets {
    pub fn all(&self) -> &Slots {
        &self.flags.present
    }

    pub fn slot(&self, name: &str) -> Option<Slot> {
        self.slots.get(name).copied()
    }

    /// The slots of those of the names that are targets.
    pub fn slots_of<'a>(&self, names: impl IntoIterator<Item = &'a Name>) -> Slots {
        names.into_iter().filter_map(|name| self.slot(name)).filter(|slot| self.at(*slot).is_some()).collect()
    }

    pub fn name(&self, slot: Slot) -> &Name {
        &self.names[slot]
    }

    pub fn at(&self, slot: Slot) -> Option<&Target> {
        self.targets[slot].as_deref()
    }

    pub fn get(&self, name: &str) -> Option<&Target> {
        self.at(self.slot(name)?)
    }

    pub fn each<'a>(&'a self, slots: &Slots) -> impl Iterator<Item = (Slot, &'a Target)> {
        slots.iter().filter_map(|slot| Some((slot, self.at(slot)?)))
    }

    pub fn in_name_order(&self, slots: &Slots) -> Vec<(Slot, &Target)> {
        let (ranks, mut targets) = (self.ranks(), self.each(slots).collect::<Vec<_>>());
        targets.sort_unstable_by_key(|(slot, _)| ranks[*slot as usize]);
        targets
    }

    pub(super) fn ranks(&self) -> &[u32] {
        self.ranks.get_or_init(|| {
            let mut ranks = vec![0; self.slots.len() + self.vacant.len()];
            self.slots.values().zip(0..).for_each(|(slot, rank)| ranks[*slot as usize] = rank);
            ranks
        })
    }

    /// The nodes that match an affinity term.
    pub(super) fn matching(&self, term: &NodeSelectorTerm, among: &Slots) -> Slots {
        let selected = if term.is_empty() { Slots::new() } else { self.labels.select(&term.labels, among) };
        term.fields.iter().fold(selected, |selected, field| match &field.test {
            Test::In(names) => selected & self.slots_of(names),
            _ => retain(&selected, &selected, |slot| field.accepts(Some(self.name(slot)))),
        })
    }

    /// The targets that share their value of a label with one of them.
    pub fn around(&self, target: &Target, key: &str) -> Option<&Slots> {
        self.labels.domain(key, target.labels.get(key)?)
    }

    pub fn occupants(&self, name: &str) -> impl Iterator<Item = &WorkloadKey> {
        self.slot(name).into_iter().flat_map(|slot| self.occupants.on(slot))
    }

    /// What the workloads on a target request of one resource.
    pub(super) fn requested(&self, slot: Slot, resource: &Name) -> Amount {
        let other = || self.other_requested.get(&(slot, resource.clone())).copied().unwrap_or(0);
        self.usage[slot].requested.get(resource).unwrap_or_else(other)
    }

    /// What a target has left of one resource. It is negative if the target has shrunk under its workloads.
    pub fn free(&self, slot: Slot, resource: &Name) -> Amount {
        let other = || self.at(slot).map_or(0, |node| node.room(resource));
        self.usage[slot].allocatable.get(resource).unwrap_or_else(other) - self.requested(slot, resource)
    }

    pub fn put(&mut self, target: Arc<Target>) {
        let slot = self.slot_for(&target.name);
        self.replace(slot, Some(target));
    }

    pub fn remove(&mut self, name: &str) {
        if let Some(slot) = self.slot(name) {
            self.replace(slot, None);
            self.vacate_if_unused(slot);
        }
    }

    /// Puts a workload on some targets, and takes it off others.
    pub fn move_workload(&mut self, workload: &WorkloadKey, joined: &[Name], left: &[Name]) {
        if joined.is_empty() && left.is_empty() {
            return;
        }
        let joined: Vec<_> = joined.iter().map(|name| self.slot_for(name)).collect();
        let left: Vec<_> = left.iter().filter_map(|name| self.slot(name)).collect();
        self.occupants.move_workload(workload, &joined, &left);
        left.into_iter().for_each(|slot| self.vacate_if_unused(slot));
    }

    /// Counts some like pods on the node, or stops counting them.
    pub fn update_pods(&mut self, name: &str, update: Update, pod: &Pod, count: u32, presence: Presence) {
        let Some(slot) = self.slot(name) else { return };
        let (requests, signed) = (&pod.requirements.requests, update.signed(count.into()));
        self.usage[slot].add(requests, signed);
        self.follow_usage(slot);
        for (resource, amount) in requests.iter().filter(|(resource, _)| !Amounts::covers(resource)) {
            self.add_requested(slot, resource, amount * signed);
        }
        self.pods.update(update, slot, pod, count, presence);
    }

    /// Counts what some replicas of a placement that occupies the cluster request, or stops counting it.
    pub fn update_replicas(&mut self, name: &str, update: Update, replicas: &Replicas, count: u32) {
        let Some(slot) = self.slot(name) else { return };
        for (resource, amount) in &replicas.requests {
            self.add_requested(slot, resource, update.signed(amount * Amount::from(count)));
        }
    }

    fn follow_usage(&mut self, slot: Slot) {
        self.load[slot] = NodeLoad::of(&self.usage[slot]);
        match (self.usage[slot].has_room_for(Amounts::SMALL_POD), self.nearly_full.contains(slot)) {
            (true, true) => drop(Arc::make_mut(&mut self.nearly_full).remove(slot)),
            (false, false) => drop(Arc::make_mut(&mut self.nearly_full).insert(slot)),
            _ => {}
        }
    }

    fn add_requested(&mut self, slot: Slot, resource: &Name, amount: Amount) {
        let total = self.requested(slot, resource) + amount;
        match self.usage[slot].requested.get_mut(resource) {
            Some(requested) => *requested = total,
            None if total == 0 => drop(self.other_requested.remove(&(slot, resource.clone()))),
            None => drop(self.other_requested.insert((slot, resource.clone()), total)),
        }
    }

    /// A replica that replays the log has only the two versions, and not the typed change, so it compares them.
    fn replace(&mut self, slot: Slot, new: Option<Arc<Target>>) {
        let old = std::mem::replace(&mut self.targets[slot], new.clone());
        let (old, new) = (old.as_deref(), new.as_deref());
        self.labels.update(slot, old.map(|target| &target.labels), new.map(|target| &target.labels));
        self.claims.update(slot, old.map(|target| &target.claims), new.map(|target| &target.claims));
        self.images.update(slot, old.map(|target| &target.images), new.map(|target| &target.images));
        let [old_taints, new_taints] = [old, new].map(|target| target.map_or(&[][..], |target| &target.taints));
        if old_taints != new_taints {
            self.taints.update(slot, old_taints, new_taints);
            self.tainted_since[slot] = new_taints.iter().map(|taint| taint.time_added).min().unwrap_or(Time::LAST);
        }
        for resource in ScoredResource::ALL {
            self.scored[resource as usize][slot] = new.and_then(|target| target.scored(resource)).unwrap_or(f64::NAN);
        }
        self.usage[slot].allocatable = new.map(Amounts::of_node).unwrap_or_default();
        self.follow_usage(slot);

        let flags = |target: Option<&Target>| {
            target
                .map_or([false; 4], |target| [true, target.closed, target.is_silent(), !target.allocatable.is_empty()])
        };
        if flags(old) != flags(new) {
            let Flags { present, closed, silent, limited } = Arc::make_mut(&mut self.flags);
            for (slots, marked) in [present, closed, silent, limited].into_iter().zip(flags(new)) {
                if marked {
                    slots.insert(slot);
                } else {
                    slots.remove(slot);
                }
            }
        }
    }

    /// Gives the name a slot if it has none.
    fn slot_for(&mut self, name: &Name) -> Slot {
        if let Some(slot) = self.slot(name) {
            return slot;
        }
        let slot = self.vacant.remove_min().unwrap_or(self.slots.len() as Slot);
        self.slots.insert(name.clone(), slot);
        self.ranks = Arc::default();
        self.names.reset(slot);
        self.targets.reset(slot);
        self.scored.iter_mut().for_each(|column| column.reset(slot));
        self.tainted_since.reset(slot);
        self.occupants.reset(slot);
        self.usage.reset(slot);
        self.load.reset(slot);
        self.names[slot] = name.clone();
        slot
    }

    fn vacate_if_unused(&mut self, slot: Slot) {
        if self.at(slot).is_none() && self.occupants.counts[slot] == 0 {
            self.slots.remove(&self.names[slot]);
            self.vacant.insert(slot);
        }
    }
}

/// The slots that pass a test. Those outside `to_test` pass without it.
pub(super) fn retain(slots: &Slots, to_test: &Slots, mut passes: impl FnMut(Slot) -> bool) -> Slots {
    let mut failed = Slots::new();
    (slots & to_test).iter().for_each(|slot| {
        if !passes(slot) {
            failed.insert(slot);
        }
    });
    slots - failed
}

//! The targets of one kind, laid out so that a query reads bitmaps and flat arrays rather than objects.
//!
//! Each target has a slot, a small number that indexes the arrays. Slots differ from replica to replica, so nothing
//! that leaves this layer may depend on their order.

mod add_ons;
mod column;
mod gauge;
mod labels;
mod occupants;
mod taints;

use std::sync::{Arc, OnceLock};

use imbl::{OrdMap, OrdSet};

pub use self::{add_ons::AddOns, gauge::Gauge};
use self::{column::Column, labels::LabelIndex, occupants::Occupants, taints::TaintIndex};
use crate::model::{Amount, Name, NodeSelectorTerm, Requests, Target, Test, Time, WorkloadKey};

pub type Slot = u32;
pub type Slots = roaring::RoaringBitmap;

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
    pub(super) marks: Arc<Marks>,
    /// [`Target::scored`], with NaN for none, so that it can be read as plain numbers.
    pub(super) scored: [Column<f64>; 2],

    pub(super) occupants: Occupants,
    pub(super) gauges: Column<Gauge>,
    /// The load of the resources that a gauge has no place for.
    other_load: OrdMap<(Slot, Name), Amount>,
}

#[derive(Clone, Default)]
pub(super) struct Marks {
    pub present: Slots,
    pub closed: Slots,
    pub silent: Slots,
    /// States what it has to allocate.
    pub limited: Slots,
}

impl Targets {
    pub fn all(&self) -> &Slots {
        &self.marks.present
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
            _ => sift(&selected, &selected, |slot| field.accepts(Some(self.name(slot)))),
        })
    }

    pub fn occupants(&self, name: &str) -> impl Iterator<Item = &WorkloadKey> {
        self.slot(name).into_iter().flat_map(|slot| self.occupants.on(slot))
    }

    /// What the pods on a node take of one resource.
    pub(super) fn load(&self, slot: Slot, resource: &Name) -> Amount {
        match Gauge::position(resource) {
            Some(position) => self.gauges[slot].load[position],
            None => self.other_load.get(&(slot, resource.clone())).copied().unwrap_or(0),
        }
    }

    pub fn put(&mut self, target: Arc<Target>) {
        let slot = self.claim(&target.name);
        self.replace(slot, Some(target));
    }

    pub fn remove(&mut self, name: &str) {
        if let Some(slot) = self.slot(name) {
            self.replace(slot, None);
            self.vacate_if_unused(slot);
        }
    }

    /// Puts a workload on some targets, and takes it off others.
    pub fn shift(&mut self, workload: &WorkloadKey, joined: &[Name], left: &[Name]) {
        if joined.is_empty() && left.is_empty() {
            return;
        }
        let joined: Vec<_> = joined.iter().map(|name| self.claim(name)).collect();
        let left: Vec<_> = left.iter().filter_map(|name| self.slot(name)).collect();
        self.occupants.shift(workload, &joined, &left);
        left.into_iter().for_each(|slot| self.vacate_if_unused(slot));
    }

    /// Adds the demand of a pod that occupies the node, or with a `sign` of -1 takes it off.
    pub fn charge(&mut self, name: &str, requests: &Requests, sign: Amount) {
        let Some(slot) = self.slot(name) else { return };
        self.gauges[slot].charge(requests, sign);
        for (resource, amount) in requests.iter().filter(|(resource, _)| Gauge::position(resource).is_none()) {
            match self.load(slot, resource) + sign * amount {
                0 => self.other_load.remove(&(slot, resource.clone())),
                load => self.other_load.insert((slot, resource.clone()), load),
            };
        }
    }

    fn replace(&mut self, slot: Slot, new: Option<Arc<Target>>) {
        let old = std::mem::replace(&mut self.targets[slot], new.clone());
        let (old, new) = (old.as_deref(), new.as_deref());
        self.labels.update(slot, old.map(|target| &target.labels), new.map(|target| &target.labels));
        self.claims.update(slot, old.map(|target| &target.claims), new.map(|target| &target.claims));
        let [old_taints, new_taints] = [old, new].map(|target| target.map_or(&[][..], |target| &target.taints));
        if old_taints != new_taints {
            self.taints.update(slot, old_taints, new_taints);
            self.tainted_since[slot] = new_taints.iter().map(|taint| taint.time_added).min().unwrap_or(Time::LAST);
        }
        for (column, amount) in self.scored.iter_mut().zip(new.map(|target| target.scored).unwrap_or_default()) {
            column[slot] = amount.unwrap_or(f64::NAN);
        }
        self.gauges[slot].set_room(new);

        let flags = |target: Option<&Target>| {
            target
                .map_or([false; 4], |target| [true, target.closed, target.is_silent(), !target.allocatable.is_empty()])
        };
        if flags(old) != flags(new) {
            let Marks { present, closed, silent, limited } = Arc::make_mut(&mut self.marks);
            for (slots, marked) in [present, closed, silent, limited].into_iter().zip(flags(new)) {
                let _ = if marked { slots.insert(slot) } else { slots.remove(slot) };
            }
        }
    }

    fn claim(&mut self, name: &Name) -> Slot {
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
        self.gauges.reset(slot);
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

/// The slots that pass a test, of which only the `suspects` need take it.
pub(super) fn sift(slots: &Slots, suspects: &Slots, mut passes: impl FnMut(Slot) -> bool) -> Slots {
    let mut failed = Slots::new();
    (slots & suspects).iter().for_each(|slot| {
        if !passes(slot) {
            failed.insert(slot);
        }
    });
    slots - failed
}

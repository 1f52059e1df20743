//! From a target to the workloads that are on it.
//!
//! Every decision writes here once for each of its targets, and a write copies what it touches. So workloads are
//! numbered as targets are, and each target has a bitmap of those numbers.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use roaring::RoaringBitmap;

use super::{Slot, column::Column};
use crate::model::WorkloadKey;

type Number = u32;

#[derive(Clone, Default)]
pub struct Occupants {
    /// Each workload that is on any target, with how many it is on.
    numbers: OrdMap<WorkloadKey, (Number, usize)>,
    workloads: OrdMap<Number, WorkloadKey>,
    vacant: OrdSet<Number>,
    /// In short chunks, because copying one touches each of its reference counts.
    by_slot: Column<Arc<RoaringBitmap>, 32>,
    pub(in crate::schedule) counts: Column<u32>,
}

impl Occupants {
    pub(super) fn reset(&mut self, slot: Slot) {
        self.by_slot.reset(slot);
        self.counts.reset(slot);
    }

    pub(super) fn on(&self, slot: Slot) -> impl Iterator<Item = &WorkloadKey> {
        self.by_slot[slot].iter().filter_map(|number| self.workloads.get(&number))
    }

    pub(super) fn move_workload(&mut self, workload: &WorkloadKey, joined: &[Slot], left: &[Slot]) {
        let (number, mut count) =
            self.numbers.get(workload).copied().unwrap_or_else(|| (self.assign_number(workload), 0));
        for &slot in joined {
            if Arc::make_mut(&mut self.by_slot[slot]).insert(number) {
                self.counts[slot] += 1;
                count += 1;
            }
        }
        for &slot in left {
            if Arc::make_mut(&mut self.by_slot[slot]).remove(number) {
                self.counts[slot] -= 1;
                count -= 1;
            }
        }
        if count > 0 {
            self.numbers.insert(workload.clone(), (number, count));
        } else {
            self.numbers.remove(workload);
            self.workloads.remove(&number);
            self.vacant.insert(number);
        }
    }

    fn assign_number(&mut self, workload: &WorkloadKey) -> Number {
        let number = self.vacant.remove_min().unwrap_or(self.workloads.len() as Number);
        self.workloads.insert(number, workload.clone());
        number
    }
}

//! Kueue's dominant resource share, by which fair sharing ranks the members of a cohort.

use std::collections::BTreeMap;

use super::{MemberId, QuotaTree};
use crate::model::Amount;

/// A borrower of weight 0 ranks above all others. No share is NaN, so any two compare.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Share {
    is_weightless: bool,
    value: f64,
}

impl Share {
    /// As Kueue's status shows it.
    pub fn rounded(self) -> i64 {
        if self.is_weightless { i64::MAX } else { self.value.ceil() as i64 }
    }
}

impl QuotaTree {
    /// The thousandths that it borrows of what its parent can lend, of the resource where that is most, over its weight.
    pub fn share(&self, id: MemberId) -> Share {
        let member = &self.shape.members[id];
        let Some(parent) = member.parent else { return Share::default() };
        let mut borrowed = BTreeMap::<_, Amount>::new();
        for (slot, excess) in member.limits.keys().map(|slot| (*slot, self.excess(id, *slot))).filter(|it| it.1 > 0) {
            *borrowed.entry(&self.shape.names[slot].1).or_default() += excess;
        }
        let thousandths = borrowed.into_iter().filter_map(|(resource, amount)| {
            let lendable = self.shape.members[parent].lendable.get(resource).filter(|lendable| **lendable > 0)?;
            Some(amount as f64 * 1000.0 / *lendable as f64)
        });
        match thousandths.reduce(f64::max) {
            None => Share::default(),
            Some(value) if member.weight == 0.0 => Share { is_weightless: true, value },
            Some(value) => Share { is_weightless: false, value: value / member.weight },
        }
    }

    pub fn borrows(&self, id: MemberId) -> bool {
        self.borrows_any(id, self.shape.members[id].limits.keys())
    }
}

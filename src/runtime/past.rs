//! Rebuilding old decisions. The log holds only differences, so Berth starts from the current decisions and applies the
//! later differences in reverse.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Bound,
    sync::Arc,
};

use super::published::Published;
use crate::{
    api::DecisionFilter,
    model::{Decision, Revision, WorkloadKey},
    proto::stored::Delta,
    store::{self, Direction, LogRange, Store},
};

/// The decisions at some past revision, held as their differences from a published fleet.
pub struct Past {
    present: Arc<Published>,
    differences: HashMap<WorkloadKey, Option<Arc<Decision>>>,
}

impl Past {
    /// At the present, until changes are undone.
    pub fn new(present: Arc<Published>) -> Past {
        Past { present, differences: HashMap::new() }
    }

    pub fn present(&self) -> &Published {
        &self.present
    }

    /// Undoes the changes in a range that ends at `present`, but only those of the workloads that are `wanted`. The
    /// result is right for those alone, and takes memory for those alone.
    pub async fn rewind(
        store: &Store,
        present: Arc<Published>,
        mut range: LogRange,
        wanted: impl Fn(&WorkloadKey) -> bool,
    ) -> Result<Past, store::Error> {
        let mut past = Past::new(present);
        while !range.is_empty() {
            for change in store.changes(&mut range, Direction::Backward).await? {
                if wanted(&change.delta.key()) {
                    past.undo(&change.delta);
                }
            }
        }
        Ok(past)
    }

    /// Goes back by one change, and gives the decision that it had left.
    pub fn undo(&mut self, delta: &Delta) -> Option<Arc<Decision>> {
        let key = delta.key();
        let after = self.decision(&key).cloned();
        self.set(key, Decision::before(after.as_deref(), delta).map(Arc::new));
        after
    }

    /// Goes forward by one change, and gives the decision that it leaves.
    pub fn redo(&mut self, delta: &Delta) -> Option<Arc<Decision>> {
        let key = delta.key();
        let after = Decision::after(self.decision(&key).map(AsRef::as_ref), delta).map(Arc::new);
        self.set(key, after.clone());
        after
    }

    pub fn decision(&self, key: &WorkloadKey) -> Option<&Arc<Decision>> {
        self.differences.get(key).map_or_else(|| self.present.fleet.decision(key), Option::as_ref)
    }

    /// Those that a filter selects, by namespace and then name.
    pub fn select<'a>(
        &'a self,
        filter: &'a DecisionFilter,
    ) -> impl Iterator<Item = (&'a WorkloadKey, &'a Arc<Decision>)> {
        let present = self.present.fleet.decisions(Bound::Unbounded).map(|(key, _)| key);
        let keys: BTreeSet<_> = present.chain(self.differences.keys()).filter(|key| filter.covers(key)).collect();
        keys.into_iter().filter_map(|key| Some((key, self.decision(key)?))).filter(|(key, it)| filter.matches(key, it))
    }

    fn set(&mut self, key: WorkloadKey, decision: Option<Arc<Decision>>) {
        // Forgetting the workloads that came and went bounds this by the size of the fleet, and not of the log.
        if decision.is_none() && self.present.fleet.decision(&key).is_none() {
            self.differences.remove(&key);
        } else {
            self.differences.insert(key, decision);
        }
    }
}

/// The log from just after a revision up to a published state, for one workload or for all.
pub fn range_since(after: Revision, present: &Published, workload: Option<&WorkloadKey>) -> LogRange {
    LogRange { after, through: present.position.revision, within: present.position, workload: workload.cloned() }
}

//! Deciding workloads one after another until time is up, and merging a scan's placements in among them.

use std::collections::BTreeMap;

use super::scheduler::Scheduler;
use crate::{
    fleet::{
        dirty::WorkItem,
        impact::{Scan, Step},
        plan::{Interrupted, Pass},
    },
    model::WorkloadKey,
};

type Items = BTreeMap<WorkloadKey, WorkItem>;

pub struct Decider<'a> {
    pass: Pass<'a>,
    /// The first decision is made however late it is, so that every batch makes progress.
    has_begun: bool,
    pub leftovers: Vec<(WorkloadKey, WorkItem)>,
}

impl<'a> Decider<'a> {
    pub fn new(pass: Pass<'a>) -> Self {
        Self { pass, has_begun: false, leftovers: Vec::new() }
    }

    pub fn decide_or_leave(&mut self, scheduler: &mut Scheduler<'_>, key: WorkloadKey, item: WorkItem) {
        if self.decide(scheduler, &key, &item).is_err() {
            self.leftovers.push((key, item));
        }
    }

    fn decide(&mut self, scheduler: &mut Scheduler<'_>, key: &WorkloadKey, item: &WorkItem) -> Result<(), Interrupted> {
        let has_time = !(self.has_begun && scheduler.is_out_of_time());
        self.has_begun = true;
        if has_time {
            scheduler.decide(key, item.clone(), &self.pass)
        } else {
            Err(Interrupted { is_long_work: false })
        }
    }

    /// Decides the placements that the scan finds, each after those of `in_name_order` that come before it. A placement
    /// that is in `later` keeps its place there. Gives the placement from which the scan must go on, if it stops short.
    ///
    /// The scan's own work is not left by name: there may be tens of thousands of placements to look at, of which few
    /// will move. The exception is one whose CEL is long work. Every namespace shares the scan, so that one is left to its
    /// own namespace's turns.
    pub fn decide_scanned(
        &mut self,
        scheduler: &mut Scheduler<'_>,
        mut scan: Scan<'_>,
        in_name_order: &mut Items,
        later: &mut Items,
    ) -> Option<WorkloadKey> {
        let mut has_tested = false;
        while let Some(key) = scan.peek().cloned() {
            if has_tested && scheduler.is_out_of_time() {
                return Some(key);
            }
            has_tested = true;
            let found = match scan.step() {
                Step::Affected(item) => item,
                Step::Unaffected => continue,
                Step::Interrupted => return Some(key),
            };
            while let Some(earlier) = in_name_order.first_entry().filter(|entry| *entry.key() < key) {
                let (key, item) = earlier.remove_entry();
                self.decide_or_leave(scheduler, key, item);
            }
            if let Some(item) = later.get_mut(&key) {
                item.merge_with(found);
                continue;
            }
            let item = in_name_order.get(&key).cloned().into_iter().chain([found]).reduce(WorkItem::merged_with)?;
            match self.decide(scheduler, &key, &item) {
                Ok(()) => {}
                Err(Interrupted { is_long_work: true }) => self.leftovers.push((key.clone(), item)),
                Err(Interrupted { is_long_work: false }) => return Some(key),
            }
            in_name_order.remove(&key);
        }
        None
    }
}

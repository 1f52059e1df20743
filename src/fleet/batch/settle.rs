//! Working through an agenda for as long as the batch has time.

use std::{collections::BTreeSet, mem::take};

use super::Batch;
use crate::{
    fleet::{
        Event,
        agenda::{Agenda, Item},
        decide::{overdue_since, placement, pod},
        impact::Impact,
    },
    model::{Kind, Name, Object, WorkloadKey},
    proto::stored::{Completion, Deferral, Task},
    schedule::Slots,
};

/// The items that there was no time for.
pub(super) type Leftovers = Vec<(WorkloadKey, Item)>;

impl Batch<'_> {
    /// Follows up every edit so far. Says whether any of the work was put off.
    pub(super) fn settle(&mut self) -> bool {
        let (leftovers, wake_left) = self.work_through();
        let put_off = wake_left || !leftovers.is_empty();
        self.defer(leftovers);
        put_off
    }

    /// Also says whether waiting pods were left untried.
    pub(super) fn work_through(&mut self) -> (Leftovers, bool) {
        let edits = take(&mut self.pending.edits);
        if let Some(before) = self.pending.unedited.take() {
            let impact = Impact { before: &before, after: &self.fleet, edits: &edits, now: self.now };
            impact.assess(&mut self.pending.agenda, &mut self.pending.opening);
        }
        let Agenda { items, clusters } = take(&mut self.pending.agenda);

        // Placements go in name order, and then the pods that may give something up, before any that ask for it.
        let (mut in_order, mut arrivals) = (Vec::new(), Vec::new());
        for (key, item) in items {
            match self.fleet.pod(&key).map(|(stored, pod)| self.fleet.ticket(stored, pod)) {
                Some(ticket) if self.fleet.decision(&key).is_none_or(|decision| !decision.holds_anything()) => {
                    arrivals.push((ticket, item))
                }
                ticket => in_order.push((ticket, key, item)),
            }
        }
        in_order.sort_by(|(a, ..), (b, ..)| a.cmp(b));
        // A free turn goes to whoever is decided first, and belongs to the oldest deadline.
        if self.fleet.settings().eviction_interval.is_some() && self.fleet.next_turn() <= self.now {
            in_order.sort_by_cached_key(|(_, key, _)| overdue_since(&self.fleet, key, &clusters, self.now));
        }
        let (mut leftovers, mut has_decided) = (Leftovers::new(), false);
        for (_, key, item) in in_order {
            if has_decided && (self.out_of_time)() {
                leftovers.push((key, item));
            } else {
                self.decide(&key, item, &clusters, None);
                has_decided = true;
            }
        }
        let wake_left = self.call_lineup(arrivals, &mut leftovers);

        let workloads: Vec<_> = take(&mut self.pending.completed).iter().map(Into::into).collect();
        if !workloads.is_empty() {
            self.emit(Event::Completed(Completion { workloads }));
        }
        (leftovers, wake_left)
    }

    /// Decides one workload, and with that does any task that the backlog has for it.
    pub(super) fn decide(
        &mut self,
        key: &WorkloadKey,
        mut item: Item,
        clusters: &BTreeSet<Name>,
        nodes: Option<&Slots>,
    ) {
        if let Some(owed) = self.fleet.task(key) {
            let mut owed = Item::from(owed.clone()).edited();
            owed.absorb(item);
            item = owed;
        }
        let Item { task, narrow, edited } = item;
        let placement =
            self.fleet.object(&key.object(Kind::Placement)).and_then(|stored| Object::placement(&stored.object));
        let ruling = match placement {
            Some(placement) => {
                Some(placement::decide(&self.fleet, key, placement, &task, narrow.then_some(clusters), self.now))
            }
            None => {
                pod::Case::open(&self.fleet, key, self.now).map(|case| case.decide(&task, nodes.filter(|_| !edited)))
            }
        };
        if let Some(ruling) = ruling {
            self.record(key, ruling, &task.cause.unwrap_or_default(), edited);
        }
    }

    pub(super) fn defer(&mut self, leftovers: Leftovers) {
        for alike in leftovers.chunk_by(|(_, a), (_, b)| a.task == b.task) {
            let task = Task { since: self.fleet.revision().0 + 1, ..alike[0].1.task.clone() };
            self.emit(Event::Deferred(Deferral {
                workloads: alike.iter().map(|(key, _)| key.into()).collect(),
                task: Some(task),
            }));
        }
    }

    /// Does the work that earlier batches put off: evictions, then waiting pods, then the rest. It always does some.
    pub fn drain_backlog(&mut self) {
        /// Enough that the events of completion stay few.
        const STRIDE: usize = 64;
        while self.fleet.has_backlog() {
            let waking =
                self.fleet.control().wake.clone().filter(|_| self.fleet.backlog.in_order(true).next().is_none());
            match waking {
                Some(wake) => self.pending.opening.everywhere(&wake.cause.unwrap_or_default()),
                None => {
                    let urgent = self.fleet.backlog.in_order(true).next().is_some();
                    for (key, task) in self.fleet.backlog.in_order(urgent).take(STRIDE) {
                        self.pending.agenda.add(key, task.clone().into());
                    }
                }
            }
            // Whatever is left over is in the backlog already.
            self.work_through();
            if (self.out_of_time)() {
                break;
            }
        }
    }
}

//! The order in which one cluster queue's workloads become its head, during one run of cycles.
//!
//! The line is never listed whole. It has the first of each group of waiting pods with equal requirements, and the next
//! comes forward only when that one is admitted. So a run costs the number of groups, however many pods wait.

use std::collections::BTreeMap;

use crate::fleet::state::QueueOrder;

#[derive(Default)]
pub struct Line<'a> {
    entries: BTreeMap<QueueOrder, Vec<Rest<'a>>>,
    /// Those that cannot be admitted until a workload of the tree is evicted.
    parked: Vec<(QueueOrder, Vec<Rest<'a>>)>,
    /// It has preempted, and is the head until it is admitted, whatever its priority.
    pub preemptor: Option<QueueOrder>,
}

/// The pods that stand behind an entry, in order.
struct Rest<'a> {
    pods: Box<dyn Iterator<Item = &'a QueueOrder> + 'a>,
    /// Whether they have its requirements, and so would fare no better.
    are_alike: bool,
}

impl<'a> Line<'a> {
    pub fn add(&mut self, order: QueueOrder) {
        self.entries.entry(order).or_default();
    }

    pub fn add_all(&mut self, pods: impl IntoIterator<Item = &'a QueueOrder, IntoIter: 'a>, are_alike: bool) {
        self.bring_forward(Rest { pods: Box::new(pods.into_iter()), are_alike });
    }

    fn bring_forward(&mut self, mut rest: Rest<'a>) {
        if let Some(first) = rest.pods.next() {
            self.entries.entry(first.clone()).or_default().push(rest);
        }
    }

    pub fn head(&self) -> Option<&QueueOrder> {
        self.waiting_preemptor().or_else(|| self.entries.keys().next())
    }

    pub fn waiting_preemptor(&self) -> Option<&QueueOrder> {
        self.preemptor.as_ref().filter(|order| self.entries.contains_key(order))
    }

    /// For one that wants nothing more.
    pub fn remove(&mut self, order: &QueueOrder) {
        self.preemptor.take_if(|preemptor| preemptor == order);
        self.entries.remove(order).into_iter().flatten().for_each(|rest| self.bring_forward(rest));
    }

    /// `with_alike` parks those behind it that have its requirements too.
    pub fn park(&mut self, order: &QueueOrder, with_alike: bool) {
        let behind = self.entries.remove(order).into_iter().flatten();
        let (alike, others): (Vec<_>, Vec<_>) = behind.partition(|rest| with_alike && rest.are_alike);
        others.into_iter().for_each(|rest| self.bring_forward(rest));
        self.parked.push((order.clone(), alike));
    }

    pub fn unpark(&mut self) {
        for (order, alike) in self.parked.drain(..) {
            self.entries.entry(order).or_default().extend(alike);
        }
    }
}

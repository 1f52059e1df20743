//! The order in which namespaces' writes are taken: start-time fair queuing.
//!
//! Each write is given a round, and the lowest round goes first. A namespace's writes get successive rounds, so they keep
//! their order, and a heavy write uses up several. A namespace with nothing queued joins at the next round, ahead of
//! nearly all that a busy namespace has queued. The round only rises as writes are taken, so none waits for ever.

use std::collections::{BTreeMap, HashMap};

use super::write::{Order, Write};
use crate::model::Name;

/// A write uses up one round, and one more for each this many bytes.
const BYTES_PER_ROUND: usize = 4096;

#[derive(Default)]
pub struct FairQueue {
    /// These have no round yet. While a batch is being decided the current round is not known, since the writes that
    /// it has no time for will be put back.
    arrivals: Vec<Write>,
    ordered: BTreeMap<Order, Write>,
    /// That of the last write to be taken.
    round: u64,
    /// The last round that each namespace has used up, unless that has passed.
    used: HashMap<Name, u64>,
    arrived: u64,
}

impl FairQueue {
    pub fn push(&mut self, write: Write) {
        self.arrivals.push(write);
    }

    pub fn is_empty(&self) -> bool {
        self.arrivals.is_empty() && self.ordered.is_empty()
    }

    /// Gives the writes that have arrived their places. Only those that have one can be taken.
    pub fn order_arrivals(&mut self) {
        self.used.retain(|_, used| *used > self.round);
        for mut write in self.arrivals.drain(..) {
            let used = self.used.entry(write.namespace.clone()).or_insert(self.round);
            let round = *used + 1;
            *used = round + (write.weight / BYTES_PER_ROUND) as u64;
            self.arrived += 1;
            write.order = Order { round, weight: write.weight, arrival: self.arrived };
            self.ordered.insert(write.order, write);
        }
    }

    pub fn pop(&mut self) -> Option<Write> {
        let (order, mut write) = self.ordered.pop_first()?;
        write.previous_round = self.round;
        self.round = order.round;
        Some(write)
    }

    /// Undoes a [`FairQueue::pop`].
    pub fn put_back(&mut self, write: Write) {
        self.round = self.round.min(write.previous_round);
        self.ordered.insert(write.order, write);
    }
}

//! A node's room and load in the three resources that every pod uses.

use crate::model::{Amount, CPU, Demand, MEMORY, PODS, Target};

const RESOURCES: [&str; 3] = [CPU, MEMORY, PODS];

/// Each array holds cpu, memory and, where there is a third, pods.
#[derive(Clone, Copy, Default)]
pub struct Gauge {
    pub room: [Amount; 3],
    pub load: [Amount; 3],
    /// The load with [`Demand::padded`] in place of the true requests.
    pub padded: [Amount; 2],
}

impl Gauge {
    pub fn position(resource: &str) -> Option<usize> {
        RESOURCES.iter().position(|known| *known == resource)
    }

    /// What one pod adds to the load.
    pub fn share(demand: &Demand) -> [Amount; 3] {
        [demand.of(CPU), demand.of(MEMORY), 1]
    }

    pub(super) fn set_room(&mut self, node: Option<&Target>) {
        self.room = RESOURCES.map(|resource| node.map_or(0, |node| node.room(resource)));
    }

    pub(super) fn charge(&mut self, demand: &Demand, sign: Amount) {
        let pairs = self.load.iter_mut().zip(Self::share(demand)).chain(self.padded.iter_mut().zip(demand.padded));
        pairs.for_each(|(load, share)| *load += sign * share);
    }
}

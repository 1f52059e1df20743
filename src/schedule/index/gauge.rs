//! A node's room and load in the three resources that every pod uses.

use crate::model::{Amount, CPU, MEMORY, PODS, Requests, Target};

const RESOURCES: [&str; 3] = [CPU, MEMORY, PODS];

/// Each array holds cpu, memory and, where there is a third, pods.
#[derive(Clone, Copy, Default)]
pub struct Gauge {
    pub room: [Amount; 3],
    pub load: [Amount; 3],
    /// The load with [`Requests::non_zero`] in place of the true requests.
    pub non_zero: [Amount; 2],
}

impl Gauge {
    pub fn position(resource: &str) -> Option<usize> {
        RESOURCES.iter().position(|known| *known == resource)
    }

    /// What one pod adds to the load.
    pub fn share(requests: &Requests) -> [Amount; 3] {
        [requests.of(CPU), requests.of(MEMORY), 1]
    }

    pub(super) fn set_room(&mut self, node: Option<&Target>) {
        self.room = RESOURCES.map(|resource| node.map_or(0, |node| node.room(resource)));
    }

    pub(super) fn charge(&mut self, requests: &Requests, sign: Amount) {
        let pairs =
            self.load.iter_mut().zip(Self::share(requests)).chain(self.non_zero.iter_mut().zip(requests.non_zero));
        pairs.for_each(|(load, share)| *load += sign * share);
    }
}

//! How much of the write queue each namespace may fill.
//!
//! A namespace may hold no more than is still free. One busy namespace so gets half of the queue, two get a third each,
//! and there is room left for one that has yet to ask.

use std::collections::HashMap;

use super::write::Write;
use crate::model::Name;

pub const MAX_QUEUED_WRITES: usize = 8192;
const MAX_QUEUED_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Shares {
    total: Usage,
    by_namespace: HashMap<Name, Usage>,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    writes: usize,
    bytes: usize,
}

impl Shares {
    pub fn writes(&self) -> usize {
        self.total.writes
    }

    pub fn has_room_for(&self, write: &Write) -> bool {
        // An empty queue takes a write of any weight.
        if self.total.writes == 0 {
            return true;
        }
        let own = self.by_namespace.get(&write.namespace).copied().unwrap_or_default();
        own.writes + self.total.writes < MAX_QUEUED_WRITES
            && own.bytes + self.total.bytes + write.weight <= MAX_QUEUED_BYTES
    }

    pub fn add(&mut self, write: &Write) {
        for usage in [&mut self.total, self.by_namespace.entry(write.namespace.clone()).or_default()] {
            usage.writes += 1;
            usage.bytes += write.weight;
        }
    }

    pub fn remove(&mut self, write: &Write) {
        let Some(own) = self.by_namespace.get_mut(&write.namespace) else { return };
        for usage in [&mut self.total, &mut *own] {
            usage.writes -= 1;
            usage.bytes -= write.weight;
        }
        if own.writes == 0 {
            self.by_namespace.remove(&write.namespace);
        }
    }
}

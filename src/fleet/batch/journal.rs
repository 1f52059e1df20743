//! A copy of the fleet, and the events that have made it what it is.

use crate::fleet::{event::Event, state::Fleet};

pub struct Journal {
    base: Fleet,
    fleet: Fleet,
    events: Vec<Event>,
}

impl Journal {
    pub fn new(fleet: Fleet) -> Self {
        Self { base: fleet.clone(), fleet, events: Vec::new() }
    }

    pub fn fleet(&self) -> &Fleet {
        &self.fleet
    }

    pub fn len(&self) -> usize {
        self.events.len()
    }

    pub fn events_from(&self, first: usize) -> &[Event] {
        &self.events[first..]
    }

    pub fn append(&mut self, event: Event) {
        self.fleet.apply(&event);
        self.events.push(event);
    }

    /// Keeps only the first events, by replaying them. A copy of the fleet before each command would make this cheap,
    /// but would make every command copy the paths that it writes, and nearly all refusals come before any event.
    pub fn truncate(&mut self, len: usize) {
        self.events.truncate(len);
        self.fleet = self.base.clone();
        self.events.iter().for_each(|event| self.fleet.apply(event));
    }

    pub fn finish(self) -> (Fleet, Vec<Event>) {
        (self.fleet, self.events)
    }
}

//! Which workloads read what an edit changed. Nothing else is decided again: this is the promise of stability.

mod placements;
mod pods;

use super::{
    Fleet,
    agenda::{Agenda, Opening},
};
use crate::{
    model::{Object, ObjectKey, Severity, Target, Time},
    proto::Cause,
};

/// A change to an object that is not a workload.
pub struct Edit {
    pub key: ObjectKey,
    pub before: Option<Object>,
    pub after: Option<Object>,
    pub cause: Cause,
}

/// The edits of one command, and the fleet on either side of them.
pub struct Impact<'a> {
    pub before: &'a Fleet,
    pub after: &'a Fleet,
    pub edits: &'a [Edit],
    pub now: Time,
}

impl Impact<'_> {
    pub fn assess(&self, agenda: &mut Agenda, opening: &mut Opening) {
        self.on_placements(agenda);
        self.on_pods(agenda, opening);
    }
}

impl Edit {
    fn targets(&self) -> [Option<&Target>; 2] {
        [&self.before, &self.after].map(|object| object.as_ref().and_then(Object::target).map(AsRef::as_ref))
    }

    /// Whether the workloads on the target might have to go, or go at another time.
    fn bears_on_occupants(&self) -> bool {
        match self.targets() {
            [Some(before), Some(after)] => {
                !before.taints_that(Severity::Evicts).eq(after.taints_that(Severity::Evicts))
            }
            _ => true,
        }
    }
}

//! The cost of an evaluation. It counts work and not time, so that every replica gives up at the same point.

use super::value::{Fault, Value};

/// What one expression may cost on one cluster. A step is about one operator, one list item or 16 bytes of text.
pub const MAX_STEPS: usize = 30_000;
const BYTES_PER_STEP: usize = 16;

/// Counts the steps of one evaluation. Whatever allocates pays first, so the limit bounds memory too.
#[derive(Default)]
pub struct CostTracker {
    /// What is held to [`MAX_STEPS`].
    steps: usize,
    overhead: usize,
}

impl CostTracker {
    pub fn spend(&mut self, steps: usize) -> Result<(), Fault> {
        self.steps = self.steps.checked_add(steps).filter(|total| *total <= MAX_STEPS).ok_or(Fault::TooCostly)?;
        Ok(())
    }

    pub fn spend_bytes(&mut self, bytes: usize) -> Result<(), Fault> {
        self.spend(bytes / BYTES_PER_STEP)
    }

    /// Counts time that the limit leaves out, such as that of parsing a version. It shows in [`Self::total`], by which
    /// callers share out their time. The limit cannot be tightened to include it, or stored expressions that select
    /// clusters today would begin to fail.
    pub fn add_overhead(&mut self, steps: usize) {
        self.overhead = self.overhead.saturating_add(steps);
    }

    pub fn total(&self) -> usize {
        self.steps.saturating_add(self.overhead)
    }

    /// Pays for one pass over a value, but not over the values inside it.
    pub fn read(&mut self, value: &Value) -> Result<(), Fault> {
        match value {
            Value::String(text) => self.spend_bytes(text.len()),
            Value::Bytes(bytes) => self.spend_bytes(bytes.len()),
            Value::Semver(version) => self.spend_bytes(version.pre.len() + version.build.len()),
            Value::List(items) => self.spend(items.len()),
            _ => Ok(()),
        }
    }

    /// Builds a list, paying for each item as it comes.
    pub fn list(&mut self, items: impl Iterator<Item = impl Into<Value>>) -> Result<Value, Fault> {
        items.map(|item| self.spend(1).map(|()| item.into())).collect()
    }
}

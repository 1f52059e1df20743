//! The cost of an evaluation. It counts work and not time, so that every replica gives up at the same point.

use super::fault::Fault;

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
        let total = self.steps.checked_add(steps).filter(|total| *total <= MAX_STEPS);
        self.steps = total.ok_or(Fault::TooCostly { limit: MAX_STEPS })?;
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
}

//! The cost limit. It counts work and not time, so that every replica gives up at the same point.

use super::value::{Fault, Value};

/// What one expression may cost on one cluster. A step is about one operator, one list item or 16 bytes of text.
pub const MAX_STEPS: usize = 30_000;
const BYTES_PER_STEP: usize = 16;

/// The steps that are left. Whatever allocates pays first, so this bounds memory too.
pub struct Budget(usize);

impl Budget {
    pub fn new() -> Self {
        Self(MAX_STEPS)
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Fault> {
        self.0 = self.0.checked_sub(steps).ok_or(Fault::TooCostly)?;
        Ok(())
    }

    pub fn spend_bytes(&mut self, bytes: usize) -> Result<(), Fault> {
        self.spend(bytes / BYTES_PER_STEP)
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

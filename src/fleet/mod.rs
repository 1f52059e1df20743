//! The whole state, and the pure step from a state, a command and a time to events.
//!
//! A write goes through four stages, each a module: `edit` changes objects, `impact` finds the workloads that read what
//! changed, `decide` rules on one workload, and `batch` records the rulings as events. `state` applies events and runs
//! no rule, so an old log replays the same after an upgrade.

mod agenda;
mod batch;
mod cause;
mod command;
mod decide;
mod edit;
mod event;
mod impact;
mod liveness;
mod state;
#[cfg(test)]
mod tests;

pub use batch::{Batch, Failure};
pub use command::{Action, Command, Note, Outcome, Selection, Submission, Written};
pub use decide::{Evaluation, Workload, pod_as_placed};
pub use event::Event;
pub use liveness::Liveness;
pub use state::{Fleet, Restore, Stored};

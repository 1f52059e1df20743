//! The whole state, and the pure step from a state, a command and a time to events.
//!
//! A write goes through four stages, each a module: `edit` changes objects, `impact` finds the workloads that read what
//! changed, `plan` works out their decisions, and `batch` records the plans as events. `state` applies events and runs
//! no rule, so an old log replays the same after an upgrade.

mod affinity;
mod as_placed;
mod batch;
mod cause;
mod cluster_change;
mod cluster_sets;
mod command;
mod dirty;
mod disruption;
mod edit;
mod evaluation;
mod event;
mod impact;
mod import;
mod liveness;
mod plan;
mod reassign;
mod route;
mod state;
#[cfg(test)]
mod tests;

pub use as_placed::pod_as_placed;
pub use batch::{Batch, Failure};
pub use cluster_change::ClusterChanges;
pub use command::{Action, Changes, Command, Note, Outcome, Prune, Selection, Shares, Submission, Written};
pub use disruption::{Disruption, Losses};
pub use evaluation::{Evaluation, Workload, fresh_difference, quota_in_use, waiting_message};
pub use event::Event;
pub use import::import;
pub use liveness::Liveness;
pub use reassign::{Rebalance, differs, intended_shares, rebalance};
pub use state::{Fleet, MemberId, QuotaTree, Restore, Stored};

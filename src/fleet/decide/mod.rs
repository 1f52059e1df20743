//! Ruling on one workload. Nothing here changes the fleet.

mod evaluation;
mod eviction;
pub mod placement;
pub mod pod;
mod quota;
mod route;
mod view;

pub use self::{
    evaluation::{Evaluation, Workload},
    eviction::{first_notice, overdue_since},
    view::{pod_as_placed, requirements_as_placed},
};
use crate::proto::stored::{Summary, TargetDelta};

/// What a workload's decision should become.
pub struct Ruling {
    /// Without its version.
    pub summary: Summary,
    /// The targets whose assignment differs from the stored one, in name order.
    pub changes: Vec<TargetDelta>,
    /// Whether a taint removes a target, which uses up a turn if evictions are paced.
    pub evicts: bool,
}

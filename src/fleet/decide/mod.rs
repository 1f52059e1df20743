//! Ruling on one workload. Nothing here changes the fleet.

mod eviction;
mod inquiry;
pub mod placement;
pub mod pod;
mod quota;
mod route;
mod view;

pub use self::{
    eviction::{first_notice, overdue_since},
    inquiry::{Inquiry, Workload},
    view::{needs_as_placed, pod_as_placed},
};
use crate::messages::stored::{Summary, TargetDelta};

/// What a workload's decision should become.
pub struct Ruling {
    /// Without its version.
    pub summary: Summary,
    /// The targets whose tenure differs from the stored one, in name order.
    pub changes: Vec<TargetDelta>,
    /// Whether a taint removes a target, which uses up a turn if evictions are paced.
    pub evicts: bool,
}

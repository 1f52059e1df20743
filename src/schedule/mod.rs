//! Filter, score and select: one engine for placements on clusters and for pods on nodes.

mod cel_cache;
mod change;
mod context;
mod divide;
mod filter;
mod index;
mod profile;
mod query;
mod rejection;
mod score;
mod select;
mod spread;
mod summary;
mod tolerance;

pub use cel_cache::{CelCaches, CelEvaluator, CelHalt, MAX_CEL_STEPS};
pub use change::{TargetChange, TargetDiff};
pub use context::Context;
pub use divide::{Share, divide};
pub use filter::{Headroom, blocking_taints, members, passes_predicates, room_for};
pub use index::{AddOns, Slot, Slots, Targets, Update};
pub use profile::Profile;
pub use query::{FilterResult, Query};
pub use rejection::Rejection;
pub use score::{AllocatableRange, Ranking};
pub use select::{is_within_skew, select};
pub use summary::summarize;
pub use tolerance::{TaintDeadline, deadlines};

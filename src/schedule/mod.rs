//! Filter, score and select: one engine for placements on clusters and for pods on nodes.

mod cel_cache;
mod change;
mod context;
mod divide;
mod domains;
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
mod victims;

pub use cel_cache::{CelCaches, CelEvaluator, CelHalt, MAX_CEL_STEPS};
pub use change::{TargetChange, TargetDiff};
pub use context::{Context, Objects, PodContext, Resident};
pub use divide::{Share, divide};
pub use filter::{Headroom, blocking_taints, members, passes_predicates, pods_that_fit, room_for};
pub use index::{AddOns, Presence, Slot, Slots, Targets, Update};
pub use profile::Profile;
pub use query::{FilterResult, Query};
pub use rejection::Rejection;
pub use score::{AllocatableRange, Ranking, extremes};
pub use select::{is_within_skew, select};
pub use summary::summarize;
pub use tolerance::{TaintDeadline, deadlines};
pub use victims::{Futile, Rank, Ranks, choose_victims};

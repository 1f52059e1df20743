//! Filter, score and select: one engine for placements on clusters and for pods on nodes.

mod filter;
mod index;
mod query;
mod rejection;
mod score;
mod select;
mod tolerance;

pub use filter::{FilterResult, members, passes_predicates};
pub use index::{AddOns, Slot, Slots, Targets};
pub use query::{Context, Query};
pub use rejection::Rejection;
pub use score::Ranking;
pub use select::select;
pub use tolerance::{TaintDeadline, bars, notices};

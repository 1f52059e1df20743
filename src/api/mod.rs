//! Requests to answers: the conversions between messages and the model. The server and `--fleet` both ask through here.

mod admit;
pub mod audit;
mod decisions;
mod diff;
mod dump;
mod explain;
mod filter_score;
mod forecast;
pub mod guard;
mod objects;
mod page;
mod parse;
mod preview;
mod queue_status;
mod schema;
mod scope;
mod snapshot;
mod status;
mod targets;
pub mod write;

pub use self::{
    admit::admit,
    decisions::{DecisionFilter, get_decision, list_decisions, page_of_decisions},
    dump::dump,
    explain::explain,
    filter_score::{filter, score},
    objects::{get, list},
    page::ANSWER_BYTES,
    preview::preview,
    scope::{Caller, Scope},
    snapshot::Snapshot,
    status::get_status,
    targets::list_targets,
};
use crate::{fleet::Fleet, model::Time};

/// A fleet as one caller sees it at one moment.
pub struct View<'a> {
    pub fleet: &'a Fleet,
    pub now: Time,
    /// The replica cannot reach its store, and may be behind.
    pub stale: bool,
    pub scope: &'a Scope,
}

impl View<'_> {
    fn revision(&self) -> u64 {
        self.fleet.revision().0
    }
}

//! A write that waits for the writer.

use tokio::sync::oneshot;
use tracing::Span;

use crate::{
    fleet::{Action, Changes, Command, Outcome},
    model::Name,
    runtime::error::Error,
};

/// A heavier write has a batch to itself. That is about 350 small objects, or 10 ms of work.
pub const LARGE_WRITE_BYTES: usize = 128 << 10;

pub type Reply<T> = oneshot::Sender<Result<T, Error>>;

pub struct Write {
    pub command: Command,
    pub span: Span,
    pub reply: Reply<Outcome>,
    pub(super) weight: usize,
    /// Whose turn it takes, and whose share of the queue it fills. Cluster-scoped writes share the empty name.
    pub(super) namespace: Name,
    pub(super) order: Order,
    /// The queue's round before this was taken, to go back to if it is put back.
    pub(super) previous_round: u64,
}

/// A write's place in its queue. Within a round, the lighter goes first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Order {
    pub round: u64,
    pub weight: usize,
    pub arrival: u64,
}

impl Write {
    pub(super) fn new(command: Command, reply: Reply<Outcome>) -> Write {
        Write {
            weight: command.weight(),
            namespace: first_namespace(&command.action).cloned().unwrap_or_default(),
            command,
            span: Span::current(),
            reply,
            order: Order::default(),
            previous_round: 0,
        }
    }

    pub fn is_large(&self) -> bool {
        self.weight > LARGE_WRITE_BYTES
    }
}

/// A write to several namespaces is charged to its first. Were it charged to none, a caller with two namespaces could
/// fill the share that clusters and nodes depend on.
fn first_namespace(action: &Action) -> Option<&Name> {
    match action {
        Action::Apply(Changes { submissions, .. }) | Action::Report(submissions) => {
            Some(&submissions.first()?.object.key().namespace)
        }
        Action::Label(keys, _) => Some(&keys.first()?.namespace),
        Action::Place(submission) => Some(&submission.object.key().namespace),
        Action::Delete(deletions) => Some(&deletions.first()?.0.namespace),
        Action::Release(workload, _) | Action::Approve(workload, _) | Action::ReportReady(workload, _) => {
            Some(&workload.namespace)
        }
        Action::Reassign(_, placements) => Some(&placements.first_key_value()?.0.namespace),
        Action::Retaint(..) | Action::Forget(_) => None,
    }
}

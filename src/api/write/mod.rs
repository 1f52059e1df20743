//! The requests that change a fleet, each turned into a command and a way to answer it.

mod moves;
mod objects;
mod taints;
mod workloads;

pub use self::{
    moves::{approve, rebalance, report_ready, rollback, rollback_filter},
    objects::{apply, delete, label},
    taints::{add_taint, forget, remove_taint},
    workloads::{place, release},
};
use super::{
    Caller, View,
    forecast::effects_of,
    guard,
    page::{ANSWER_BYTES, SizeLimit},
};
use crate::{
    fleet::{Action, Batch, Command, Note, Outcome},
    model::{Refusal, Within, check_text},
    proto as pb,
};

pub struct Write<R> {
    pub command: Command,
    pub dry_run: bool,
    pub reply: Reply<R>,
}

/// What the requests to write have in common.
#[derive(Default)]
struct Options {
    reason: String,
    dry_run: bool,
    force: bool,
}

impl Options {
    /// For a call that has no dry run, and that the guard never checks.
    fn because(reason: String) -> Self {
        Self { reason, ..Self::default() }
    }
}

type Respond<R> = dyn Fn(Outcome, Simulation) -> R + Send + Sync;

pub struct Reply<R>(Box<Respond<R>>);

/// What only the answer to a dry run has.
#[derive(Default)]
struct Simulation {
    forecast: Option<pb::Forecast>,
    stale: bool,
}

impl Simulation {
    /// What the forecast leaves for the answer's lists.
    fn size_limit(&self) -> SizeLimit {
        SizeLimit(if self.forecast.is_some() { ANSWER_BYTES / 4 } else { ANSWER_BYTES })
    }
}

impl<R> Reply<R> {
    pub fn answer(&self, outcome: Outcome) -> R {
        self.0(outcome, Simulation::default())
    }
}

impl<R> Write<R> {
    fn new(
        action: Action,
        Options { reason, dry_run, force }: Options,
        caller: &Caller,
        respond: impl Fn(Outcome, Simulation) -> R + Send + Sync + 'static,
    ) -> Result<Self, Refusal> {
        check_text(&reason).within("reason")?;
        let note = Note { reason, actor: caller.actor.clone(), traceparent: caller.traceparent.clone(), forced: force };
        Ok(Self { command: Command { action, note }, dry_run, reply: Reply(Box::new(respond)) })
    }

    /// Runs the write on a copy of the fleet, for a dry run.
    pub fn simulate(&self, view: &View<'_>) -> Result<R, Refusal> {
        let (mut outcome, forecast) = if let Action::Place(_) = self.command.action {
            (Batch::unhurried(view.fleet.clone(), view.now).simulate(&self.command)?, None)
        } else {
            let (outcome, forecast) = effects_of(view, &self.command)?;
            (outcome, Some(forecast))
        };
        let changes_any = forecast.as_ref().is_some_and(|forecast| !forecast.timeline.is_empty());
        if changes_any || outcome.disruption.moved > 0 {
            let disruption = guard::measure(view, &self.command)?;
            outcome.disruption = disruption.to_message();
            // The forecast is what shows why, so a dry run is warned and not refused.
            if let (true, Err(refusal)) = (guard::applies(view.fleet, &self.command), guard::check(view, &disruption)) {
                outcome.warnings.push(format!("the guard would refuse it: {}", refusal.message));
            }
        }
        // The revisions of the copy will be given to other events, so a caller must not see them.
        outcome.revision = view.fleet.revision();
        for (key, _, revision) in &mut outcome.written {
            *revision = view.fleet.object(key).map(|stored| stored.revision).unwrap_or_default();
        }
        Ok(self.reply.0(outcome, Simulation { forecast, stale: view.stale }))
    }
}

//! `Preview` and dry runs: the batches that a server would run, run on a copy with the clock turned forward.

use std::collections::BTreeSet;

use super::{
    View,
    page::{ANSWER_BYTES, SizeLimit},
};
use crate::{
    fleet::{Batch, Command, Event, Fleet, Outcome},
    model::{Refusal, Revision, TargetKind, Time, WorkloadKey},
    proto as pb,
};

/// A forecast stops after this many events, even if its caller may see few of them.
const MOST_EVENTS: usize = 200_000;

/// Runs the commands now, and then every deadline up to `until`.
pub(super) fn forecast(
    view: &View<'_>,
    commands: &[Command],
    until: Option<Time>,
) -> Result<(Vec<Outcome>, pb::Forecast), Refusal> {
    // What is owed already is no consequence of these changes. In a snapshot that is every undecided workload.
    let mut batch = Batch::unhurried(view.fleet.clone(), view.now);
    batch.drain_backlog();

    let mut batch = Batch::unhurried(batch.finish().0, view.now);
    batch.fire_deadlines();
    let outcomes = commands.iter().map(|command| batch.execute(command)).collect::<Result<_, _>>()?;
    let (mut timeline, mut now) = (Timeline::new(view), view.now);
    loop {
        let (fleet, events) = batch.finish();
        timeline.note(&events, now);
        let releases = TargetKind::ALL.into_iter().filter_map(|kind| fleet.brake_release(kind));
        match releases.chain(fleet.next_deadline()).min().map(|deadline| deadline.max(now)) {
            Some(next) if !timeline.forecast.truncated && until.is_none_or(|until| next <= until.max(view.now)) => {
                now = next;
                batch = Batch::unhurried(fleet, now);
                batch.fire_deadlines();
                batch.release_brakes();
            }
            _ => return Ok((outcomes, timeline.finish(&fleet))),
        }
    }
}

struct Timeline<'a> {
    view: &'a View<'a>,
    forecast: pb::Forecast,
    workloads: BTreeSet<WorkloadKey>,
    budget: SizeLimit,
    events: usize,
}

impl<'a> Timeline<'a> {
    fn new(view: &'a View<'a>) -> Self {
        Self {
            view,
            forecast: pb::Forecast::default(),
            workloads: BTreeSet::new(),
            budget: SizeLimit(ANSWER_BYTES / 2),
            events: 0,
        }
    }

    fn note(&mut self, events: &[Event], time: Time) {
        let scope = self.view.scope;
        self.events += events.len() + 1;
        self.forecast.truncated |= self.events > MOST_EVENTS;
        for event in events {
            let Event::Decided(delta) = event else { continue };
            if !scope.allows(&delta.namespace) {
                continue;
            }
            self.workloads.insert(delta.key());
            let mut change = delta.to_change(Revision(0), time);
            change.cause.take_if(|cause| cause.object.as_ref().is_some_and(|object| !scope.allows(&object.namespace)));
            if self.budget.spend(&change) {
                self.forecast.timeline.push(change)
            } else {
                self.forecast.truncated = true
            }
        }
    }

    fn finish(self, fleet: &Fleet) -> pb::Forecast {
        let summaries = self.workloads.iter().filter_map(|key| Some((key, &fleet.decision(key)?.summary)));
        let short = summaries.filter(|(_, summary)| !summary.satisfied);
        let count = short.clone().count();
        let short =
            SizeLimit(ANSWER_BYTES / 8).fill(short.map(|(key, summary)| summary.to_message(&key.namespace, &key.name)));
        pb::Forecast { truncated: self.forecast.truncated || short.len() < count, short, ..self.forecast }
    }
}

//! `Preview` and dry runs: the batches that a server would run, run on a copy with the clock turned forward.

use std::{collections::BTreeSet, slice};

use prost::Message;

use super::{
    View,
    page::{ANSWER_BYTES, SizeLimit},
};
use crate::{
    fleet::{Batch, Command, Event, Fleet, Outcome},
    model::{Body, Decision, Refusal, Revision, TargetKind, Time, WorkloadKey},
    proto::{self as pb, stored::Delta},
};

/// A forecast stops after this many changes, even if its caller may see few of them.
pub(super) const MAX_CHANGES: usize = 200_000;

/// Runs the commands now, and then every deadline up to `until`.
pub(super) fn forecast(
    view: &View<'_>,
    commands: &[Command],
    until: Option<Time>,
) -> Result<(Vec<Outcome>, pb::Forecast), Refusal> {
    let mut timeline = Timeline::new(view);
    let horizon = Horizon::Until(until.unwrap_or(Time::LAST));
    let Simulated { outcomes, fleet, .. } =
        simulate(without_backlog(view), view.now, commands, horizon, |delta, time| timeline.add(delta, time))?;
    Ok((outcomes, timeline.finish(&fleet)))
}

/// What one command would do, now and at the deadlines that follow, less what would happen without it.
pub(super) fn effects_of(view: &View<'_>, command: &Command) -> Result<(Outcome, pb::Forecast), Refusal> {
    // A decision's version and message depend on its earlier changes, so they do not tell one change from another.
    let identity = |delta: &Delta, time: Time| {
        let targets = Delta { targets: delta.targets.clone(), ..Delta::default() };
        (time, delta.key(), delta.after.as_ref().map(|after| after.reason.clone()), targets.encode_to_vec())
    };
    let fleet = without_backlog(view);
    let mut anyway = BTreeSet::new();
    simulate(fleet.clone(), view.now, &[], Horizon::Until(Time::LAST), |delta, time| {
        anyway.insert(identity(delta, time));
        anyway.len() < MAX_CHANGES
    })?;

    let mut timeline = Timeline::new(view);
    let own = |delta: &Delta, time| anyway.contains(&identity(delta, time)) || timeline.add(delta, time);
    let Simulated { mut outcomes, fleet, .. } =
        simulate(fleet, view.now, slice::from_ref(command), Horizon::Until(Time::LAST), own)?;
    Ok((outcomes.pop().unwrap_or_default(), timeline.finish(&fleet)))
}

/// What is deferred already is no consequence of a change. In a snapshot that is every undecided workload.
pub(super) fn without_backlog(view: &View<'_>) -> Fleet {
    let mut batch = Batch::unhurried(view.fleet.clone(), view.now);
    batch.drain_backlog();
    batch.finish().0
}

/// How far to run the clock.
#[derive(Clone, Copy)]
pub(super) enum Horizon {
    Until(Time),
    /// Until then, and on until no eviction waits for pacing.
    PastPacing(Time),
    /// To the last deadline that the commands set or that follows from those, and for as long as pacing holds an eviction.
    OwnDeadlines,
}

pub(super) struct Simulated {
    pub outcomes: Vec<Outcome>,
    pub fleet: Fleet,
    /// When the last batch ran.
    pub time: Time,
}

/// Tells `observe` of each change of a decision. Once that gives false, the clock is run no further.
pub(super) fn simulate(
    fleet: Fleet,
    mut now: Time,
    commands: &[Command],
    horizon: Horizon,
    mut observe: impl FnMut(&Delta, Time) -> bool,
) -> Result<Simulated, Refusal> {
    let mut batch = Batch::unhurried(fleet, now);
    batch.fire_deadlines();
    let outcomes = commands.iter().map(|command| batch.simulate(command)).collect::<Result<_, _>>()?;
    let (mut fleet, mut events) = batch.finish();
    let mut until = if let Horizon::Until(until) | Horizon::PastPacing(until) = horizon { until.max(now) } else { now };
    let mut follows_pacing = matches!(horizon, Horizon::PastPacing(_));
    let mut wants_more = true;
    loop {
        for event in &events {
            if let Event::Decided(delta) = event {
                wants_more &= observe(delta, now);
            }
        }
        if let Horizon::OwnDeadlines = horizon {
            until = events.iter().filter_map(last_deadline).fold(until, Time::max);
            follows_pacing |= events.iter().any(|event| matches!(event, Event::Decided(_)));
        }
        let releases = TargetKind::ALL.into_iter().filter_map(|kind| fleet.brake_release(kind));
        let next = releases.chain(fleet.next_deadline()).min().map(|deadline| deadline.max(now));
        let is_pacing = follows_pacing && !fleet.deadlines().paced.is_empty();
        match next.filter(|next| wants_more && (*next <= until || is_pacing)) {
            Some(next) => now = next,
            None => return Ok(Simulated { outcomes, fleet, time: now }),
        }
        let mut batch = Batch::unhurried(fleet, now);
        batch.fire_deadlines();
        batch.release_brakes();
        (fleet, events) = batch.finish();
    }
}

/// The latest time at which an event says that something will happen.
fn last_deadline(event: &Event) -> Option<Time> {
    match event {
        Event::Decided(delta) => {
            let notice = delta.after.iter().flat_map(|after| &after.nomination).map(|it| Time::from_micros(it.ends_at));
            let notice = notice.filter(|end| *end != Decision::UNTIL_DELETED);
            delta.targets.iter().filter_map(|target| target.after?.deadline()).chain(notice).max()
        }
        Event::Put(object, _) => match object.body() {
            Body::Scores(scores) => scores.expires_at(),
            _ => object.taints().iter().flat_map(|taint| [Some(taint.time_added), taint.until]).flatten().max(),
        },
        _ => None,
    }
}

struct Timeline<'a> {
    view: &'a View<'a>,
    forecast: pb::Forecast,
    workloads: BTreeSet<WorkloadKey>,
    budget: SizeLimit,
    changes: usize,
}

impl<'a> Timeline<'a> {
    fn new(view: &'a View<'a>) -> Self {
        Self {
            view,
            forecast: pb::Forecast::default(),
            workloads: BTreeSet::new(),
            budget: SizeLimit(ANSWER_BYTES / 2),
            changes: 0,
        }
    }

    /// Says whether there is room for more.
    fn add(&mut self, delta: &Delta, time: Time) -> bool {
        let scope = self.view.scope;
        self.changes += 1;
        self.forecast.truncated |= self.changes > MAX_CHANGES;
        if scope.allows(&delta.namespace) {
            self.workloads.insert(delta.key());
            let mut change = delta.to_change(Revision(0), time);
            change.cause.take_if(|cause| cause.object.as_ref().is_some_and(|object| !scope.allows(&object.namespace)));
            change.decision.iter_mut().for_each(|decision| scope.redact(decision));
            if self.budget.spend(&change) {
                self.forecast.timeline.push(change)
            } else {
                self.forecast.truncated = true
            }
        }
        !self.forecast.truncated
    }

    fn finish(self, fleet: &Fleet) -> pb::Forecast {
        let summaries = self.workloads.iter().filter_map(|key| Some((key, &fleet.decision(key)?.summary)));
        let short = summaries.filter(|(_, summary)| !summary.satisfied);
        let count = short.clone().count();
        let short = SizeLimit(ANSWER_BYTES / 8)
            .fill(short.map(|(key, summary)| self.view.scope.redacted(summary.to_message(&key.namespace, &key.name))));
        pb::Forecast { truncated: self.forecast.truncated || short.len() < count, short, ..self.forecast }
    }
}

//! A server with no I/O: it makes requests of steps, and runs them in batches.

use std::{cell::Cell, collections::BTreeMap};

use super::{
    internals,
    manifests::{self, time},
    steps::{Key, Kind, Name, SECOND, Selection, Step, TargetKind, Tick},
};
use crate::{
    api::{self, Caller, Scope, View, write},
    fleet::{Batch, Command, Event, Failure, Fleet, Liveness},
    model::{self, Time},
    proto as pb,
};

/// No case has enough workloads to need this many events at one moment.
const MOST_EVENTS: usize = 10_000;

#[derive(Clone, Default)]
pub struct Driver {
    pub fleet: Fleet,
    pub now: Tick,
    /// How often a batch may ask whether it is out of time before it is. With a limit, the driver also falls behind: it
    /// runs one batch for each step and for each tick, whatever that leaves undone.
    time_limit: Option<usize>,
    restarts_before_every_batch: bool,
    heard: BTreeMap<(TargetKind, Name), Tick>,
    reconnected: Tick,
}

/// What came of one step.
#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub events: Vec<(Time, Event)>,
    pub refusal: Option<String>,
}

impl Driver {
    pub fn with_time_limit(time_limit: Option<usize>) -> Self {
        Self { time_limit, ..Self::default() }
    }

    pub fn restarting(self) -> Self {
        Self { restarts_before_every_batch: true, ..self }
    }

    pub fn take(&mut self, step: &Step) -> Outcome {
        let mut outcome = Outcome::default();
        match step {
            Step::Wait(seconds) => {
                for _ in 0..seconds * SECOND {
                    self.now += 1;
                    outcome.events.extend(if self.time_limit.is_some() { self.do_some_work() } else { self.settle() });
                }
            }
            Step::Reconnect => self.reconnected = self.now,
            Step::Heartbeats(targets) => {
                self.heard.extend(targets.iter().map(|target| (*target, self.now)));
                let liveness = self.liveness();
                outcome.events = self.batch(|batch| batch.judge(&liveness));
            }
            write => {
                let command = command(write, self.now);
                outcome.events = self.batch(|batch| match batch.run(&command) {
                    Ok(_) => {}
                    Err(Failure::Refused(refusal)) => outcome.refusal = Some(refusal.to_string()),
                    Err(Failure::Panicked) => panic!("the engine panicked"),
                });
            }
        }
        if self.time_limit.is_none() {
            outcome.events.extend(self.settle());
        }
        outcome
    }

    /// Runs batches until nothing is due.
    pub fn settle(&mut self) -> Vec<(Time, Event)> {
        let mut events = Vec::new();
        while internals::has_work(&self.fleet, time(self.now)) {
            let more = self.do_some_work();
            assert!(!more.is_empty() && events.len() < MOST_EVENTS, "the work never ends: {more:?}");
            events.extend(more);
        }
        events
    }

    fn do_some_work(&mut self) -> Vec<(Time, Event)> {
        self.batch(|batch| {
            batch.fire_deadlines();
            batch.drain_backlog();
        })
    }

    fn batch(&mut self, work: impl FnOnce(&mut Batch<'_>)) -> Vec<(Time, Event)> {
        if self.restarts_before_every_batch {
            self.fleet = internals::restored(&self.fleet);
        }
        let (checks, limit) = (Cell::new(0), self.time_limit);
        let out_of_time = || limit.is_some_and(|limit| checks.replace(checks.get() + 1) >= limit);
        let mut batch = Batch::new(self.fleet.clone(), time(self.now), &out_of_time);
        work(&mut batch);
        let (fleet, events) = batch.finish();
        self.fleet = fleet;
        events.into_iter().map(|event| (time(self.now), event)).collect()
    }

    fn liveness(&self) -> Liveness {
        let heard = self.heard.iter().map(|(&(kind, name), tick)| match kind {
            TargetKind::Cluster => (model::TargetKind::Cluster, name.into(), time(*tick)),
            TargetKind::Node => (model::TargetKind::Node, name.into(), time(*tick)),
        });
        Liveness { resumed: time(self.reconnected), heard: heard.collect() }
    }

    pub fn view(&self) -> View<'_> {
        View { fleet: &self.fleet, now: time(self.now), stale: false, scope: &Scope::All }
    }

    pub fn decisions(&self) -> Vec<pb::Decision> {
        api::list_decisions(&self.view(), &pb::ListDecisionsRequest::default()).unwrap().decisions
    }

    pub fn objects(&self, kind: Kind) -> Vec<pb::object::Kind> {
        let request = pb::ListRequest { kind: kind_number(kind), ..Default::default() };
        api::list(&self.view(), &request).unwrap().objects.into_iter().filter_map(|object| object.kind).collect()
    }
}

/// Every generated request is well formed, so only the fleet's state can get one refused.
fn command(step: &Step, now: Tick) -> Command {
    let caller = Caller::default();
    match step {
        Step::Place(object) => {
            let workload = pb::place_request::Workload::Manifest(manifests::manifest(object, now).to_string());
            write::place(pb::PlaceRequest { workload: Some(workload), ..Default::default() }, &caller, 0)
                .unwrap()
                .command
        }
        &Step::Release((namespace, name)) => {
            let request = pb::ReleaseRequest { namespace: namespace.into(), name: name.into(), ..Default::default() };
            write::release(request, &caller).unwrap().command
        }
        &Step::Approve((namespace, name)) => {
            let request = pb::ApproveRequest { namespace: namespace.into(), name: name.into(), ..Default::default() };
            write::approve(request, &caller).unwrap().command
        }
        &Step::ReportReady((namespace, name), cluster) => {
            let request = pb::ReportReadyRequest {
                namespace: namespace.into(),
                name: name.into(),
                target: cluster.into(),
                ..Default::default()
            };
            write::report_ready(request, &caller).unwrap().command
        }
        _ => match preview_request(step, now).expect("the step is a write") {
            pb::PreviewRequest { apply: Some(request), .. } => write::apply(request, &caller).unwrap().command,
            pb::PreviewRequest { delete: Some(request), .. } => write::delete(request, &caller).unwrap().command,
            mut request => match request.add_taints.pop() {
                Some(request) => write::add_taint(request, &caller).unwrap().command,
                None => write::remove_taint(request.remove_taints.remove(0), &caller).unwrap().command,
            },
        },
    }
}

/// The step as `Preview` takes it, if it does.
pub fn preview_request(step: &Step, now: Tick) -> Option<pb::PreviewRequest> {
    let mut request = pb::PreviewRequest::default();
    let effect_number =
        |kind, effect| i32::from(pb::taint::Effect::from_str_name(manifests::effect(kind, effect)).unwrap());
    match step {
        Step::Apply(objects) | Step::Report(objects) => {
            request.apply = Some(pb::ApplyRequest {
                manifest: manifests::list(objects, now),
                status_only: matches!(step, Step::Report(_)),
                ..Default::default()
            });
        }
        Step::Delete(objects) => {
            request.delete =
                Some(pb::DeleteRequest { deletions: objects.iter().map(deletion).collect(), ..Default::default() });
        }
        Step::AddTaint(kind, selection, taint) => {
            let (names, selector) = names_or_selector(selection);
            let taint = Some(pb::Taint {
                key: taint.key.into(),
                value: taint.value.into(),
                effect: effect_number(*kind, taint.effect),
                time_added: taint.starts_in.map(|ticks| time(now + ticks).to_message()),
                until: taint.ends_in.map(|ticks| time(now + ticks).to_message()),
                ..Default::default()
            });
            let kind = kind_number(kind.kind());
            request.add_taints.push(pb::AddTaintRequest { kind, names, selector, taint, ..Default::default() });
        }
        Step::RemoveTaint(kind, selection, key, effect) => {
            let (names, selector) = names_or_selector(selection);
            request.remove_taints.push(pb::RemoveTaintRequest {
                kind: kind_number(kind.kind()),
                names,
                selector,
                key: key.to_string(),
                effect: effect.map_or(0, |effect| effect_number(*kind, effect)),
                ..Default::default()
            });
        }
        Step::Wait(_) => {}
        Step::Place(_)
        | Step::Release(_)
        | Step::Approve(_)
        | Step::ReportReady(..)
        | Step::Heartbeats(_)
        | Step::Reconnect => return None,
    }
    Some(request)
}

fn kind_number(kind: Kind) -> i32 {
    pb::object_ref::Kind::from_str_name(&format!("{kind:?}")).unwrap().into()
}

fn deletion(&(kind, (namespace, name)): &(Kind, Key)) -> pb::Deletion {
    let object = pb::ObjectRef { kind: kind_number(kind), namespace: namespace.into(), name: name.into() };
    pb::Deletion { object: Some(object), ..Default::default() }
}

fn names_or_selector(selection: &Selection) -> (Vec<String>, String) {
    match selection {
        Selection::Named(names) => (names.iter().map(ToString::to_string).collect(), String::new()),
        Selection::Labelled(key, value) => (vec![], format!("{key}={value}")),
    }
}

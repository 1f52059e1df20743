//! What holds however stickiness, failback, approval, handover, replicas, affinity and pacing are combined.

mod reference;
mod steps;

use std::time::Duration;

use proptest::{prelude::*, test_runner::TestCaseResult};
use serde_json::json;

use self::{
    reference::Reference,
    steps::{Cluster, Step, TAINT, case},
};
use super::runner::check;
use crate::{
    api::{self, guard},
    fleet::{
        Command, Event, Fleet,
        tests::world::{self, World, apply, apply_request, delete, deltas, key, with},
    },
    model::Kind,
    proto::{self as pb, decision::Phase, stored::Summary},
};

#[derive(Clone)]
struct Run {
    world: World,
    reference: Reference,
    past: Vec<Fleet>,
}

impl Run {
    fn of(steps: &[Step], time_checks_allowed: usize) -> Result<Self, TestCaseError> {
        let world = World { time_checks_allowed, ..World::with([]) };
        let mut run = Self { world, reference: Reference::default(), past: vec![] };
        steps.iter().try_for_each(|step| run.take(step))?;
        Ok(run)
    }

    /// Checks every change against the reference.
    fn take(&mut self, step: &Step) -> TestCaseResult {
        let before = self.world.fleet.clone();
        self.past.push(before.clone());
        let events = match (step, self.command(step)) {
            (Step::Wait(seconds), _) => self.world.wait(*seconds),
            (_, None) => vec![],
            (_, Some(command)) => match self.world.batch(|batch| batch.run(&command)) {
                (Ok(_), events) => [events, self.world.settle()].concat(),
                (Err(failure), events) => {
                    prop_assert!(
                        matches!(failure, crate::fleet::Failure::Refused(_)) && events.is_empty(),
                        "{:?}",
                        failure
                    );
                    return Ok(());
                }
            },
        };
        self.reference.take(step, &before);
        self.replay(before, &events)
    }

    fn replay(&mut self, mut fleet: Fleet, events: &[Event]) -> TestCaseResult {
        for event in events {
            fleet.apply(event);
            if let Event::Decided(delta) = event {
                prop_assert!(fleet.decision(&delta.key()).is_none_or(|it| !it.is_set_aside()));
                self.reference.check(delta, &fleet)?;
            }
        }
        Ok(())
    }

    fn command(&self, step: &Step) -> Option<Command> {
        Some(match *step {
            Step::PutCluster(name, cluster) => apply([cluster.manifest(name)]),
            Step::DeleteCluster(name) => delete(Kind::ManagedCluster, "", name),
            Step::Taint(name) => world::taint(name, &format!("{TAINT}:NoSelect"), self.world.now),
            Step::Untaint(name) => world::untaint(name, TAINT),
            Step::PutPlacement(name, spec) => apply([spec.manifest(name)]),
            Step::DeletePlacement(name) => delete(Kind::Placement, "default", name),
            Step::Pace(rate) => apply([world::settings(json!({"evictions": {"maxPerMinute": rate}}))]),
            Step::Approve(name) => world::approve(name),
            Step::Ready(name) => {
                let targets = &self.world.fleet.decision(&key(name))?.targets;
                world::ready(name, targets.iter().find(|(_, it)| it.phase() == Phase::Joining)?.0)
            }
            Step::Rebalance => world::rebalance(&self.world),
            Step::Rollback(steps) => world::rollback(&self.world, &self.past[self.past.len().saturating_sub(steps)]),
            Step::Wait(_) => return None,
        })
    }

    fn come_to_rest(&mut self) -> TestCaseResult {
        self.take(&Step::Wait(600))?;
        prop_assert_eq!(self.world.fleet.next_deadline(), None);
        Ok(())
    }
}

/// With no time to spare, each batch decides one placement and defers the rest.
fn any_time_limit() -> impl Strategy<Value = usize> {
    prop_oneof![Just(usize::MAX), 0..3_usize]
}

#[test]
fn every_change_keeps_the_rules_and_everything_comes_to_rest() {
    check(150, || (case(), any_time_limit()), |(steps, time_limit)| Run::of(&steps, time_limit)?.come_to_rest());
}

/// Labelling a placement has it decided again. If that moves it or changes what it proposes, some change had failed to.
#[test]
fn no_placement_misses_a_change() {
    check(
        150,
        || (case(), any_time_limit()),
        |(steps, time_limit)| {
            let Run { mut world, reference, .. } = Run::of(&steps, time_limit)?;
            world.settle();
            for (name, spec) in reference.specs {
                let events = world.run(&apply([with(spec.manifest(name), "metadata.labels", json!({"poked": "yes"}))]));
                for delta in deltas(&events) {
                    let outlook = |summary: &Summary| (summary.to_message("", "").proposed, summary.displaced());
                    prop_assert!(delta.targets.is_empty(), "{:?}", delta);
                    prop_assert_eq!(delta.before.as_ref().map(outlook), delta.after.as_ref().map(outlook));
                }
            }
            Ok(())
        },
    );
}

#[test]
fn reverting_a_typo_restores_every_sticky_decision_that_it_emptied() {
    check(100, case, |steps| {
        let mut run = Run::of(&steps, usize::MAX)?;
        run.come_to_rest()?;
        let Run { mut world, reference, .. } = run;
        let before = world.fleet.clone();
        let clusters = |change: fn(Cluster) -> Cluster| {
            apply(reference.clusters.iter().map(|(name, it)| change(*it).manifest(name)))
        };
        world.run(&clusters(|cluster| Cluster { is_european: false, ..cluster }));
        let emptied = reference.specs.iter().filter(|(name, spec)| spec.is_sticky() && world.targets(name).is_empty());
        let emptied: Vec<_> = emptied.collect();
        world.run(&clusters(|cluster| cluster));

        for (name, spec) in emptied {
            let (had, has) = (&before.decision(&key(name)).unwrap().targets, &world.decision(name).targets);
            let least_share = if let Some((count, "Duplicated")) = spec.replicas { count } else { 0 };
            let would_take_it = had.iter().all(|(cluster, had)| {
                let room =
                    reference.room(cluster, &world.fleet) + i64::from(has.get(cluster).map_or(0, |it| it.replicas));
                reference.is_feasible(*spec, cluster, &world.fleet)
                    && (had.replicas == 0 || room >= i64::from(had.replicas.max(least_share)))
            });
            let is_restored =
                had.iter().all(|(cluster, had)| has.get(cluster).is_some_and(|it| it.replicas >= had.replicas));
            prop_assert!(!would_take_it || is_restored, "{} had {:?}, and has {:?}", name, had, has);
        }
        Ok(())
    });
}

#[test]
fn a_preview_and_the_guard_foretell_what_then_happens() {
    check(100, case, |steps| {
        let Some(last) = steps.iter().rposition(|step| matches!(step, Step::PutCluster(..))) else { return Ok(()) };
        let Step::PutCluster(name, cluster) = steps[last] else { unreachable!() };
        let mut world = Run::of(&steps[..last], usize::MAX)?.world;
        world.settle();
        let at = Some(world.now.plus(Duration::from_secs(600)).to_message());
        let request =
            pb::PreviewRequest { apply: Some(apply_request([cluster.manifest(name)])), at, ..Default::default() };
        let foretold = api::preview(&world.view(), &request).unwrap().forecast.unwrap().timeline;
        let command = apply([cluster.manifest(name)]);
        let measured = guard::admit(&world.view(), &command).unwrap();

        let before = world.fleet.clone();
        let mut events = world.run(&command);
        let is_emptied = |name: &&str| {
            before.decision(&key(name)).is_some_and(|it| it.holds_anything()) && world.targets(name).is_empty()
        };
        prop_assert!(steps::PLACEMENTS.into_iter().filter(is_emptied).count() as u32 <= measured.emptied);

        events.extend(world.wait(600));
        let happened: Vec<_> = deltas(&events).iter().map(|it| (it.name.clone(), it.added(), it.removed())).collect();
        let movement = |it: pb::Change| {
            (it.decision.unwrap().name, it.added, Vec::from_iter(it.removed.into_iter().map(|it| it.target)))
        };
        prop_assert_eq!(Vec::from_iter(foretold.into_iter().map(movement)), happened);
        Ok(())
    });
}

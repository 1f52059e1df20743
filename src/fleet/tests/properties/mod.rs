//! What holds after any sequence of changes and clock steps.

mod driver;
mod reference;
mod steps;

use std::ops::Bound;

use proptest::{collection::vec, prelude::*};

use self::{
    driver::{Driver, placement_key, pod_key, request, target_name, time},
    reference::{Assignment, Reference},
    steps::Step,
};
use crate::api::{Scope, View};
use crate::{
    fleet::{Evaluation, Event, Workload},
    model::{Body, Decision, Kind, Revision, Time},
    proto::{self as pb, decision::Hold, rejection::Rule},
    testing::seeded,
};

const STEPS: std::ops::Range<usize> = 20..60;

fn assignments(decision: &Decision) -> Vec<(String, Option<Time>, bool)> {
    let terms = decision.targets.iter();
    terms
        .map(|(name, assignment)| (name.to_string(), assignment.deadline(), assignment.held() != Hold::Unspecified))
        .collect()
}

fn expected(on_node: bool, assignments: impl IntoIterator<Item = Assignment>) -> Vec<(String, Option<Time>, bool)> {
    assignments
        .into_iter()
        .map(|(target, expiry, held)| (target_name(on_node, target), expiry.map(time), held))
        .collect()
}

/// What must be true of a fleet that has no work left, whatever came before.
fn check_invariants(Driver { fleet, now, .. }: &Driver) {
    for stored in fleet.objects_of(Kind::Placement).chain(fleet.objects_of(Kind::Pod)) {
        let key = stored.object.key().workload();
        let decision = fleet.decision(&key).expect("every workload has a decision");
        let (workload, wanted) = match stored.object.body() {
            Body::Placement(placement) => {
                (Workload::Placement(placement), placement.count.filter(|_| placement.spreads.is_empty()))
            }
            Body::Pod(pod) => (Workload::Pod(pod), (!pod.queued).then_some(1)),
            _ => unreachable!(),
        };
        let evaluation = Evaluation::new(fleet, &key, workload, "", time(*now));
        let query = evaluation.query();
        let sieve = query.sift(&evaluation.among);
        for (slot, target) in query.context.targets.each(&evaluation.among) {
            let reasons = query.objections(slot, target);
            assert_eq!(
                reasons.is_empty(),
                sieve.feasible().contains(slot),
                "the index disagrees on {key}: {reasons:?}"
            );
            match decision.targets.get(&target.name).map(|assignment| assignment.held()) {
                // A node may shrink or be relabelled under its pods.
                Some(Hold::Unspecified) if stored.object.pod().is_some() => {
                    assert!(
                        reasons
                            .iter()
                            .all(|reason| matches!(reason.rule(), Rule::InsufficientResource | Rule::NodeSelector)),
                        "{key}: {reasons:?}"
                    );
                }
                Some(held) => {
                    assert_eq!(reasons.is_empty(), held == Hold::Unspecified, "{key} on {}: {reasons:?}", target.name)
                }
                None if reasons.is_empty() => assert!(
                    wanted.is_none_or(|wanted| decision.targets.len() == wanted),
                    "{key} overlooks {}",
                    target.name
                ),
                None => {}
            }
        }
        assert!(
            decision.targets.keys().all(|name| query.context.targets.get(name).is_some()),
            "{key} has a deleted target"
        );
    }
    let assignments = fleet.decisions(Bound::Unbounded).flat_map(|(_, decision)| decision.targets.values());
    assert_eq!(fleet.census().held, assignments.filter(|assignment| assignment.held() != Hold::Unspecified).count());
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn placements_kept_up_incrementally_equal_the_plain_reference(steps in vec(steps::on_clusters(), STEPS)) {
        let (mut driver, mut reference) = (Driver::default(), Reference::default());
        for step in &steps {
            driver.take(step);
            reference.take(step);
            prop_assert_eq!(driver.fleet.decisions(Bound::Unbounded).count(), reference.clusters.decisions.len());
            for (index, targets) in &reference.clusters.decisions {
                let decision = driver.fleet.decision(&placement_key(*index)).unwrap();
                prop_assert_eq!(assignments(decision), expected(false, targets.clone()), "placement {} after {:?}", index, step);
                prop_assert_eq!(&decision.summary.reason, reference.clusters.reason(*index));
            }
        }
    }

    #[test]
    fn pods_kept_up_incrementally_equal_the_plain_reference(steps in vec(steps::on_nodes(), STEPS)) {
        let (mut driver, mut reference) = (Driver::default(), Reference::default());
        for step in &steps {
            driver.take(step);
            reference.take(step);
            prop_assert_eq!(driver.fleet.decisions(Bound::Unbounded).count(), reference.nodes.pods.len());
            for (index, entry) in &reference.nodes.pods {
                let decision = driver.fleet.decision(&pod_key(*index)).unwrap();
                prop_assert_eq!(assignments(decision), expected(true, reference.nodes.assignment(entry)), "pod {} after {:?}", index, step);
                let flavor = decision.summary.reservation.as_ref().map(|reservation| reservation.flavors["cpu"].clone());
                prop_assert_eq!(flavor, entry.flavor.map(|flavor| format!("p{flavor}")), "pod {} after {:?}", index, step);
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_restart_changes_nothing_that_follows(steps in vec(steps::anything(), STEPS), hurried: bool) {
        let mut driver = Driver { hurried, ..Driver::default() };
        for step in &steps {
            let mut restarted = driver.restarted();
            prop_assert_eq!(driver.take(step), restarted.take(step));
        }
    }

    #[test]
    fn repeating_a_change_emits_nothing(steps in vec(steps::anything(), STEPS)) {
        let mut driver = Driver::default();
        for step in &steps {
            driver.take(step);
            check_invariants(&driver);
            if !matches!(step, Step::Wait(_)) {
                prop_assert_eq!(driver.take(step), vec![], "{:?}", step);
            }
        }
    }

    #[test]
    fn work_that_is_put_off_is_all_done_in_the_end(steps in vec(steps::anything(), STEPS)) {
        let mut driver = Driver { hurried: true, ..Driver::default() };
        for step in &steps {
            driver.take(step);
            let mut settled = driver.clone();
            settled.settle();
            check_invariants(&settled);
        }
    }

    #[test]
    fn a_preview_equals_what_then_happens(steps in vec(steps::anything(), STEPS), seconds in 1..8_i64) {
        let mut driver = Driver::default();
        for step in steps.iter().filter(|step| !matches!(step, Step::Silence { .. })) {
            let view = View { fleet: &driver.fleet, now: time(driver.now), stale: false, scope: &Scope::All };
            let at = Some(time(driver.now + 2 * seconds).to_message());
            let mut real = driver.clone();
            let changed = if matches!(step, Step::Wait(_)) { vec![] } else { real.take(step) };
            match crate::api::preview(&view, &pb::PreviewRequest { at, ..request(step, driver.now) }) {
                Ok(preview) => {
                    let happened = changed.into_iter().chain(real.take(&Step::Wait(seconds))).filter_map(|(time, event)| match event {
                        Event::Decided(delta) => Some(delta.to_change(Revision(0), time)),
                        _ => None,
                    });
                    prop_assert_eq!(preview.forecast.unwrap().timeline, happened.collect::<Vec<_>>());
                }
                Err(refusal) => prop_assert!(changed.is_empty(), "only the preview was refused: {refusal}"),
            }
            driver.take(step);
        }
    }
}

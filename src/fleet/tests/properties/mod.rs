//! What holds after any sequence of changes and clock steps.
//!
//! `generate` makes cases out of `steps`. The `driver` sends each step to the engine as a request, and the `reference`
//! works out the same step by the rules alone. To cover a new field, add it to `steps`, `generate` and `manifests`, and
//! state its rule in `reference`. `moves`, `neighbours` and `sharing` have steps and references of their own.

mod allocations;
mod coverage;
mod driver;
mod generate;
mod internals;
mod invariants;
mod manifests;
mod moves;
mod neighbours;
mod reference;
mod runner;
mod sharing;
mod staying_put;
mod steps;

use proptest::{option, prelude::*, test_runner::TestCaseResult};

use self::{
    driver::{Driver, preview_request},
    generate::Case,
    manifests::time,
    reference::Reference,
    runner::check,
    steps::{SECOND, Step, Tick},
};
use crate::{api, proto as pb};

#[test]
fn placements_kept_up_incrementally_equal_the_plain_reference() {
    check(coverage::CASES, generate::on_clusters, equals_the_reference);
}

#[test]
fn pods_kept_up_incrementally_equal_the_plain_reference() {
    check(coverage::CASES, generate::on_nodes, equals_the_reference);
}

#[test]
fn placements_that_fail_back_need_approval_or_hand_over_equal_the_plain_reference() {
    check(50, generate::on_careful_placements, equals_the_reference);
}

/// Placements and pods share the pace of evictions.
#[test]
fn placements_and_pods_together_equal_the_plain_reference() {
    check(20, generate::on_both, equals_the_reference);
}

fn equals_the_reference(Case(steps): Case) -> TestCaseResult {
    let (mut driver, mut reference) = (Driver::default(), Reference::default());
    for (index, step) in steps.iter().enumerate() {
        let (refusal, expected_refusal) = (driver.take(step).refusal, reference.take(step).err());
        prop_assert_eq!(
            refusal.is_some(),
            expected_refusal.is_some(),
            "step {}: {:?}, {:?}",
            index,
            refusal,
            expected_refusal
        );
        if reference.has_met_known_fault {
            break;
        }
        let (decisions, expected) = (driver.decisions(), reference.decisions());
        prop_assert_eq!(decisions.len(), expected.len(), "after step {}", index);
        for (decision, expected) in decisions.iter().zip(&expected) {
            prop_assert_eq!(comparable(decision, expected), as_message(expected), "after step {}", index);
        }
    }
    Ok(())
}

/// A decision without what the reference does not predict.
fn comparable(decision: &pb::Decision, expected: &reference::Decision) -> pb::Decision {
    let is_expected = expected.reasons.contains(&decision.reason.as_str());
    pb::Decision {
        reason: if is_expected { expected.reasons[0].into() } else { decision.reason.clone() },
        kind: 0,
        message: String::new(),
        version: 0,
        labels: Default::default(),
        ..decision.clone()
    }
}

fn as_message(decision: &reference::Decision) -> pb::Decision {
    let target = |(name, stay): (&&str, &reference::Stay)| pb::decision::Target {
        name: name.to_string(),
        expires_at: stay.expires.map(|tick| time(tick).to_message()),
        held: stay.held.map_or(0, |hold| pb::decision::Hold::from_str_name(&format!("{hold:?}")).unwrap().into()),
        phase: stay.handover.map_or(0, |it| pb::decision::Phase::from_str_name(&format!("{it:?}")).unwrap().into()),
        ..Default::default()
    };
    let displaced = |&(name, returns): &(&str, Option<Tick>)| pb::decision::Displaced {
        name: name.into(),
        returns_at: returns.map(|tick| time(tick).to_message()),
    };
    let proposed = |lists: &[Vec<&str>; 2]| {
        let [added, removed] = lists.each_ref().map(|names| names.iter().map(ToString::to_string).collect::<Vec<_>>());
        pb::decision::Proposal { added, removed }
    };
    let group = |((name, targets), index): (&(&str, Vec<&str>), i32)| pb::decision::Group {
        name: name.to_string(),
        index,
        targets: targets.iter().map(ToString::to_string).collect(),
    };
    let admission = |quota: &reference::Reservation| pb::Admission {
        cluster_queue: quota.cluster_queue.into(),
        flavors: quota.flavors.iter().map(|(resource, flavor)| (resource.to_string(), flavor.to_string())).collect(),
    };
    pb::Decision {
        namespace: decision.key.0.into(),
        name: decision.key.1.into(),
        state: pb::decision::State::from_str_name(decision.state).unwrap().into(),
        satisfied: decision.satisfied,
        reason: decision.reasons[0].into(),
        targets: decision.targets.iter().map(target).collect(),
        groups: decision.groups.iter().zip(0..).map(group).collect(),
        displaced: decision.displaced.iter().map(displaced).collect(),
        proposed: decision.proposed.as_ref().map(proposed),
        admission: decision.reservation.as_ref().map(admission),
        ..Default::default()
    }
}

/// How many checks of the time a batch passes before it runs out.
fn time_limit() -> impl Strategy<Value = usize> {
    prop_oneof![Just(0), 1..6_usize]
}

#[test]
fn a_restart_changes_nothing_that_follows() {
    let cases = || (generate::on_both(), option::weighted(0.7, time_limit()));
    check(20, cases, |(Case(steps), time_limit)| {
        let mut driver = Driver::with_time_limit(time_limit);
        let mut restarting = driver.clone().restarting();
        for step in &steps {
            prop_assert_eq!(driver.take(step), restarting.take(step));
        }
        prop_assert_eq!(driver.settle(), restarting.settle());
        Ok(())
    });
}

#[test]
fn repeating_a_change_emits_nothing() {
    check(20, generate::on_both, |Case(steps)| {
        let mut driver = Driver::default();
        for step in &steps {
            driver.take(step);
            invariants::check_settled(&driver)?;
            if !matches!(step, Step::Wait(_)) {
                prop_assert_eq!(driver.take(step).events, vec![], "{:?}", step);
            }
        }
        Ok(())
    });
}

#[test]
fn work_that_is_put_off_is_all_done_in_the_end() {
    let cases =
        || (prop_oneof![generate::on_both(), generate::on_clusters(), generate::on_crowded_nodes()], time_limit());
    check(45, cases, |(Case(steps), time_limit)| {
        let mut driver = Driver::with_time_limit(Some(time_limit));
        for step in &steps {
            driver.take(step);
            let mut settled = driver.clone();
            settled.settle();
            invariants::check_settled(&settled)?;
        }
        Ok(())
    });
}

#[test]
fn however_work_is_put_off_nothing_is_overfilled_and_priority_is_kept() {
    let cases = || (generate::on_crowded_nodes(), option::weighted(0.9, time_limit()));
    check(60, cases, |(Case(steps), time_limit)| {
        let mut driver = Driver::with_time_limit(time_limit);
        let mut events = Vec::new();
        for step in &steps {
            events.extend(driver.take(step).events);
        }
        events.extend(driver.settle());
        allocations::check_each(&events)?;
        invariants::check_settled(&driver)
    });
}

#[test]
fn a_preview_equals_what_then_happens() {
    let cases = || (generate::on_both(), 1..8_i64);
    check(20, cases, |(Case(steps), seconds)| {
        let mut driver = Driver::default();
        for step in &steps {
            // A preview lets a brake go when its time comes, but here only the next heartbeats do.
            let request = preview_request(step, driver.now).filter(|_| !internals::is_releasing_a_brake(&driver.fleet));
            if let Some(request) = request {
                check_preview(driver.clone(), step, request, seconds)?;
            }
            driver.take(step);
        }
        Ok(())
    });
}

fn check_preview(mut driver: Driver, step: &Step, request: pb::PreviewRequest, seconds: i64) -> TestCaseResult {
    let at = Some(time(driver.now + seconds * SECOND).to_message());
    let preview = api::preview(&driver.view(), &pb::PreviewRequest { at, ..request });
    let written = if matches!(step, Step::Wait(_)) { Default::default() } else { driver.take(step) };
    prop_assert_eq!(preview.as_ref().err().map(ToString::to_string), written.refusal);
    if let Ok(preview) = preview {
        let events = [written.events, driver.take(&Step::Wait(seconds)).events].concat();
        let happened: Vec<_> = events.iter().filter_map(|(time, event)| internals::as_change(event, *time)).collect();
        prop_assert_eq!(preview.forecast.unwrap().timeline, happened);
    }
    Ok(())
}

//! A property says nothing about an outcome that no case reaches, and a change to the generators can lose one unseen.

use std::collections::BTreeSet;

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use super::{
    generate::{self, Case},
    reference::Reference,
};
use crate::testing::seeded;

/// How many cases of each kind are compared with the reference.
pub const CASES: u32 = 100;

#[test]
fn the_cases_on_clusters_reach_every_reason_and_hold() {
    let outcomes = [
        "NoManagedClusterSetBindings",
        "NoIntersection",
        "AllManagedClusterSetsEmpty",
        "NoManagedClusterMatched",
        "NotAllDecisionsScheduled",
        "AllDecisionsScheduled",
        "Brake",
        "NoReplacement",
        "Paced",
    ];
    assert_eq!(unreached(&generate::on_clusters(), &outcomes), BTreeSet::new());
}

#[test]
fn the_cases_on_careful_placements_reach_every_kind_of_move() {
    let outcomes = ["AwaitingApproval", "Approval", "Paced", "Joining", "Leaving", "a failback to come"];
    assert_eq!(unreached(&generate::on_careful_placements(), &outcomes), BTreeSet::new());
}

#[test]
fn the_cases_on_nodes_reach_every_reason_and_hold() {
    let outcomes = [
        "Scheduled",
        "QuotaReserved",
        "Unschedulable",
        "InsufficientQuota",
        "WaitingItsTurn",
        "QueueMissing",
        "QueueStopped",
        "FlavorMissing",
        "NamespaceNotSelected",
        "SchedulingGated",
        "Terminating",
        "Succeeded",
        "Failed",
        "Brake",
        "Paced",
    ];
    assert_eq!(unreached(&generate::on_nodes(), &outcomes), BTreeSet::new());
}

fn unreached(cases: &BoxedStrategy<Case>, outcomes: &[&'static str]) -> BTreeSet<&'static str> {
    let mut unreached = BTreeSet::from_iter(outcomes.iter().copied());
    let mut runner = TestRunner::new(seeded(CASES));
    for _ in 0..CASES {
        let Case(steps) = cases.new_tree(&mut runner).unwrap().current();
        let mut reference = Reference::default();
        for step in &steps {
            reference.take(step).ok();
            for decision in reference.decisions() {
                if let [reason] = decision.reasons[..] {
                    unreached.remove(reason);
                }
                if decision.displaced.iter().any(|(_, returns)| returns.is_some()) {
                    unreached.remove("a failback to come");
                }
                for phase in decision.targets.values().filter_map(|stay| stay.handover) {
                    unreached.remove(format!("{phase:?}").as_str());
                }
                for hold in decision.targets.values().filter_map(|stay| stay.held) {
                    unreached.remove(format!("{hold:?}").as_str());
                }
            }
        }
        if unreached.is_empty() {
            break;
        }
    }
    unreached
}

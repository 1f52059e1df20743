//! Borrowing and reclaim.

use serde_json::{Value, json};

use super::{flavor, is_admitted};
use crate::{
    fleet::tests::{
        pods::{assert_says, waits_for},
        world::{World, apply, cpu_quota, delete, node, object, pod, queue, queued, settings, with},
    },
    model::Kind,
    proto::preemption::Reason,
};

fn member(name: &str, cpus: u32, reclaim: &str) -> [Value; 2] {
    let spec = json!({"cohortName": "all", "preemption": {"reclaimWithinCohort": reclaim}});
    queue(name, json!({"nominalQuota": cpus}), spec)
}

/// `guest` has no quota, and has borrowed all that `owner` has.
fn lent(reclaim: &str, others: impl IntoIterator<Item = Value>) -> World {
    let queues = [member("owner", 4, reclaim), member("guest", 0, "Never")].concat();
    World::with(queues.into_iter().chain(others).chain([flavor(), queued(pod("borrower", 4000), "guest")]))
}

fn claimant() -> Value {
    queued(pod("claimant", 3000), "owner")
}

#[test]
fn explain_says_what_is_short_where_and_who_borrows_it() {
    let mut world = lent("Never", []);
    world.run(&apply([claimant(), queued(pod("second", 1000), "owner")]));
    assert_says(&waits_for(&world, "claimant"), &["ClusterQueue owner", "3 cpu", "ohort all", "borrowed by guest (4)"]);
    let position = world.explain("second").queue.unwrap();
    assert_eq!((position.position, position.waiting), (2, 2));
}

#[test]
fn an_owner_reclaims_with_node_preemption_off_and_the_victim_returns() {
    let mut world = lent("Any", [node("a", 4)]);
    world.run(&apply([claimant()]));
    assert_eq!((world.targets("claimant"), world.targets("borrower")), (vec!["a"], vec![]));
    assert_eq!(world.answer("borrower").preemption.unwrap().reason(), Reason::InCohortReclamation);
    world.run(&delete(Kind::Pod, "default", "claimant"));
    assert_eq!(world.targets("borrower"), ["a"]);
}

#[test]
fn nobody_is_evicted_for_a_workload_that_no_node_would_hold() {
    let mut world = lent("Any", [node("a", 4)]);
    world.run(&apply([with(claimant(), "spec.nodeSelector", json!({"pool": "missing"}))]));
    assert_eq!(["borrower", "claimant"].map(|pod| is_admitted(&world, pod)), [true, false]);
}

#[test]
fn reclaim_gives_notice_and_nobody_else_takes_the_quota() {
    let mut world = lent("Any", [settings(json!({"preemption": {"noticeSeconds": 60}}))]);
    world.run(&apply([claimant()]));
    world.run(&apply([queued(pod("latecomer", 4000), "guest")]));
    let admitted = |world: &World| ["borrower", "claimant", "latecomer"].map(|pod| is_admitted(world, pod));
    world.wait(59);
    assert_eq!(admitted(&world), [true, false, false]);
    world.wait(1);
    assert_eq!(admitted(&world), [false, true, false]);
}

/// Kueue evicts `a2` for `b1`, finds that `a2` has the lower share, admits it again, and so on.
#[test]
fn a_history_on_which_kueue_never_rests_comes_to_rest() {
    let quota = |amount: u32| {
        let resources = ["cpu", "memory"].map(|name| json!({"name": name, "nominalQuota": amount}));
        json!([{"coveredResources": ["cpu", "memory"], "flavors": [{"name": "main", "resources": resources}]}])
    };
    let queues = [("a", "Never"), ("b", "Any")].into_iter().flat_map(|(name, reclaim)| {
        let [cluster_queue, local_queue] = member(name, 0, reclaim);
        [with(cluster_queue, "spec.resourceGroups", quota(0)), local_queue]
    });
    let cohort = object(Kind::Cohort, "all", json!({"resourceGroups": quota(4)}));
    let mut world = World::with(queues.chain([flavor(), cohort, settings(json!({"queueing": {"fairSharing": {}}}))]));
    let memory = json!([{"name": "main", "resources": {"requests": {"memory": 3}}}]);
    for (workload, queue) in
        [(with(pod("a1", 0), "spec.containers", memory), "a"), (pod("a2", 2000), "a"), (pod("b1", 3000), "b")]
    {
        world.run(&apply([queued(workload, queue)]));
    }
    assert_eq!(["a1", "a2", "b1"].map(|pod| is_admitted(&world, pod)), [true, false, true]);
    assert!(world.wait(3600).is_empty());
}

#[test]
fn a_cycle_of_cohorts_is_named_and_admits_nothing_until_it_is_broken() {
    let cohort = |name, parent: Option<&str>| object(Kind::Cohort, name, json!({"parentName": parent}));
    let mut world = lent("Never", [cohort("all", Some("top")), cohort("top", Some("all"))]);
    assert_eq!(world.answer("borrower").reason, "CohortInvalid");
    assert_says(&waits_for(&world, "borrower"), &["cycle", "all", "top"]);
    world.run(&apply([cohort("top", None)]));
    assert!(is_admitted(&world, "borrower"));
}

#[test]
fn what_kueue_refuses_is_refused_by_field_name() {
    let plain = json!({"nominalQuota": 4});
    let in_cohort = json!({"cohortName": "all"});
    let limit = "spec.resourceGroups[0].flavors[0].resources[0]";
    let fungibility = json!({"whenCanBorrow": "MayStopSearch", "preference": "BorrowingOverPreemption"});
    for (quota, spec, field) in [
        (json!({"nominalQuota": 4, "borrowingLimit": 1}), json!({}), format!("{limit}.borrowingLimit")),
        (json!({"nominalQuota": 4, "borrowingLimit": -1}), in_cohort.clone(), format!("{limit}.borrowingLimit")),
        (json!({"nominalQuota": 4, "lendingLimit": 5}), in_cohort, format!("{limit}.lendingLimit")),
        (plain.clone(), json!({"cohortName": "No"}), "spec.cohortName".into()),
        (plain.clone(), json!({"fairSharing": {"weight": "1n"}}), "spec.fairSharing.weight".into()),
        (plain.clone(), json!({"flavorFungibility": fungibility}), "spec.flavorFungibility.preference".into()),
        (
            plain.clone(),
            json!({"preemption": {"withinClusterQueue": "Any"}}),
            "spec.preemption.withinClusterQueue".into(),
        ),
        (plain, json!({"preemption": {"borrowWithinCohort": {"policy": "LowerPriority"}}}), "spec.preemption".into()),
    ] {
        assert_says(&World::with([]).refusal(queue("q", quota, spec)), &[&field]);
    }
    let root = json!({"resourceGroups": cpu_quota(json!({"nominalQuota": 4, "lendingLimit": 1}))});
    assert_says(&World::with([]).refusal([object(Kind::Cohort, "all", root)]), &[&format!("{limit}.lendingLimit")]);
}

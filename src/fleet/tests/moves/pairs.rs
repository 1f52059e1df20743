//! One test for each row of the table in `docs/moves.md` that says how two features combine.

use serde_json::{Value, json};

use super::{european, outage, proposal, shown, sized};
use crate::{
    fleet::tests::world::{
        World, apply, approve, cluster, delete, deltas, placement, ready, rebalance, rollback, settings, untaint,
    },
    model::Kind,
};

/// One placement, `web`, that wants one of some clusters and starts on `a`.
fn web(clusters: &str, failover: Value) -> World {
    let spec = json!({"numberOfClusters": 1, "stability": "Sticky", "failover": failover});
    World::with([european(clusters), vec![placement("web", spec)]].concat())
}

fn follower(leader: &str, kind: &str, failover: Value) -> Value {
    let affinity = json!([{"placement": leader, "type": kind}]);
    placement("cache", json!({"numberOfClusters": 1, "affinity": affinity, "failover": failover}))
}

fn replicated(count: u32, failover: Value) -> Value {
    placement("web", json!({"replicas": {"count": count, "requests": {"cpu": 1}}, "failover": failover}))
}

#[test]
fn an_approval_waits_even_for_a_cluster_that_is_deleted() {
    let mut world = web("ab", json!({"approval": "Manual"}));
    world.run(&delete(Kind::ManagedCluster, "", "a"));
    world.wait(3600);
    assert_eq!((shown(&world, "web"), proposal(&world, "web")), ("a:Approval".into(), "a → b".into()));
    world.run(&approve("web"));
    assert_eq!((shown(&world, "web"), proposal(&world, "web")), ("b".into(), String::new()));
}

#[test]
fn a_proposal_is_kept_current_and_withdrawn_when_its_cause_goes() {
    let mut world = web("abc", json!({"approval": "Manual"}));
    outage(&mut world, "a");
    outage(&mut world, "b");
    assert_eq!(proposal(&world, "web"), "a → c");
    world.run(&untaint("a", "outage"));
    assert_eq!((shown(&world, "web"), proposal(&world, "web")), ("a".into(), String::new()));
    assert!(world.decision("web").summary.satisfied);
}

#[test]
fn no_replacement_comes_before_approval() {
    let mut world = web("a", json!({"approval": "Manual", "holdWhenNoReplacement": true}));
    outage(&mut world, "a");
    assert_eq!(shown(&world, "web"), "a:NoReplacement");
    world.run(&apply(european("b")));
    assert_eq!(shown(&world, "web"), "a:Approval");
}

#[test]
fn an_approval_begins_the_handover_and_covers_a_second_joiner() {
    let mut world = web("abc", json!({"approval": "Manual", "handoverSeconds": 60}));
    outage(&mut world, "a");
    assert_eq!(shown(&world, "web"), "a:Approval");
    world.run(&approve("web"));
    assert_eq!(shown(&world, "web"), "a:Leaving b:Joining");
    world.wait(50);
    outage(&mut world, "b");
    assert_eq!(shown(&world, "web"), "a:Leaving c:Joining");
    world.wait(11);
    assert_eq!(shown(&world, "web"), "c");
}

#[test]
fn a_failback_waits_for_approval() {
    let mut world = web("ab", json!({"approval": "Manual", "failbackSeconds": 10}));
    outage(&mut world, "a");
    world.run(&approve("web"));
    world.run(&untaint("a", "outage"));
    world.wait(11);
    assert_eq!((shown(&world, "web"), proposal(&world, "web")), ("b:Approval".into(), "b → a".into()));
    world.run(&approve("web"));
    assert_eq!(shown(&world, "web"), "a");
}

#[test]
fn a_rebalance_and_a_rollback_only_propose_to_a_manual_placement() {
    let mut world = web("ab", json!({"approval": "Manual"}));
    let at_first = world.fleet.clone();
    outage(&mut world, "a");
    world.run(&approve("web"));
    world.run(&untaint("a", "outage"));
    world.run(&rollback(&world, &at_first));
    assert_eq!((shown(&world, "web"), proposal(&world, "web")), ("b:Approval".into(), "b → a".into()));
    // The two clusters tie, so a rebalance keeps the present one, and withdraws the proposal.
    world.run(&rebalance(&world));
    assert_eq!(shown(&world, "web"), "b");
}

#[test]
fn a_handover_is_called_off_when_its_cause_goes() {
    let mut world = web("ab", json!({"handoverSeconds": 60, "failbackSeconds": 10}));
    outage(&mut world, "a");
    world.run(&untaint("a", "outage"));
    assert_eq!(shown(&world, "web"), "a");
    assert!(world.wait(3600).is_empty());
}

#[test]
fn a_failback_hands_over_and_is_called_off_if_home_fails_again() {
    let mut world = web("ab", json!({"handoverSeconds": 60, "failbackSeconds": 10}));
    outage(&mut world, "a");
    world.run(&ready("web", "b"));
    world.run(&untaint("a", "outage"));
    world.wait(11);
    assert_eq!(shown(&world, "web"), "a:Joining b:Leaving");
    outage(&mut world, "a");
    assert_eq!(shown(&world, "web"), "b");
    world.run(&untaint("a", "outage"));
    world.wait(71);
    assert_eq!(shown(&world, "web"), "a");
}

#[test]
fn a_failback_during_a_handover_takes_the_place_of_the_joiner() {
    let mut world = web("abc", json!({"handoverSeconds": 60, "failbackSeconds": 10}));
    outage(&mut world, "a");
    world.run(&ready("web", "b"));
    outage(&mut world, "b");
    world.run(&apply([cluster("d", json!({}))]));
    assert_eq!(shown(&world, "web"), "b:Leaving c:Joining");
    world.run(&untaint("a", "outage"));
    world.wait(11);
    assert_eq!(shown(&world, "web"), "a:Joining b:Leaving");
}

#[test]
fn a_failback_goes_to_the_first_home_after_two_losses() {
    let mut world = web("abc", json!({"failbackSeconds": 10}));
    outage(&mut world, "a");
    outage(&mut world, "b");
    world.run(&untaint("a", "outage"));
    world.wait(5);
    world.run(&untaint("b", "outage"));
    world.wait(3600);
    assert_eq!(shown(&world, "web"), "a");
    assert_eq!(world.decision("web").summary.displaced(), []);
}

#[test]
fn a_rebalance_ends_the_claim_of_a_lost_cluster_only_if_it_moves_the_placement() {
    let mut world = web("ab", json!({"failbackSeconds": 10}));
    outage(&mut world, "a");
    world.run(&rebalance(&world));
    world.run(&untaint("a", "outage"));
    world.wait(11);
    assert_eq!(shown(&world, "web"), "a");
}

#[test]
fn pacing_spreads_failbacks_out() {
    let spec = json!({"numberOfClusters": 1, "stability": "Sticky", "failover": {"failbackSeconds": 10}});
    let mut world = World::with([european("a"), vec![placement("one", spec.clone()), placement("two", spec)]].concat());
    world.run(&apply(european("b")));
    outage(&mut world, "a");
    world.run(&apply([settings(json!({"evictions": {"maxPerMinute": 1}}))]));
    world.wait(60);
    world.run(&untaint("a", "outage"));
    world.wait(11);
    assert_eq!([shown(&world, "one"), shown(&world, "two")], ["a", "b:Paced"]);
    world.wait(60);
    assert_eq!(shown(&world, "two"), "a");
}

#[test]
fn a_follower_stays_while_its_leader_is_held_and_then_moves_in_the_same_commit() {
    let mut world = web("ab", json!({"approval": "Manual"}));
    world.run(&apply([follower("web", "With", json!({}))]));
    world.run(&apply([placement(
        "web",
        json!({"numberOfClusters": 1, "failover": {"approval": "Manual"}, "predicates": [{"requiredClusterSelector":
            {"labelSelector": {"matchLabels": {"geo": "eu"}}}}]}),
    )]));
    world.run(&apply([cluster("a", json!({"geo": "us"}))]));
    assert_eq!([shown(&world, "web"), shown(&world, "cache")], ["a:Approval", "a"]);

    world.time_checks_allowed = 0;
    let (_, events) = world.batch(|batch| batch.run(&approve("web")).unwrap());
    assert_eq!(deltas(&events).iter().map(|delta| &delta.name).collect::<Vec<_>>(), ["web", "cache"]);
    assert_eq!([shown(&world, "web"), shown(&world, "cache")], ["b", "b"]);
}

#[test]
fn a_follower_passes_its_own_gate() {
    let mut world = web("ab", json!({}));
    let tolerant = super::with(
        follower("web", "With", json!({"approval": "Manual"})),
        "spec.tolerations",
        json!([{"operator": "Exists"}]),
    );
    world.run(&apply([tolerant]));
    outage(&mut world, "a");
    assert_eq!([shown(&world, "web"), shown(&world, "cache")], ["b", "a:Approval"]);
}

#[test]
fn both_ends_of_a_handover_count_as_the_leaders() {
    let mut world = web("abc", json!({"handoverSeconds": 60}));
    world.run(&apply([follower("web", "Apart", json!({}))]));
    assert_eq!(shown(&world, "cache"), "b");
    world.run(&apply([super::with(
        cluster("c", json!({})),
        "spec.taints",
        json!([{"key": "new", "effect": "NoSelectIfNew"}]),
    )]));
    outage(&mut world, "a");
    assert_eq!([shown(&world, "web"), shown(&world, "cache")], ["a:Leaving b:Joining", ""]);
}

#[test]
fn a_follower_keeps_what_it_has_while_its_leader_has_nothing() {
    let mut world = web("ab", json!({}));
    world.run(&apply([follower("web", "With", json!({}))]));
    world.run(&delete(Kind::Placement, "default", "web"));
    assert_eq!(shown(&world, "cache"), "a");
    outage(&mut world, "a");
    assert_eq!(shown(&world, "cache"), "");
}

#[test]
fn a_cluster_with_no_room_does_not_join() {
    let spec = json!({"numberOfClusters": 1, "replicas": {"count": 4, "requests": {"cpu": 1}}, "failover": {"handoverSeconds": 60}});
    let mut world = World::with([sized("a", 4), sized("b", 0), placement("web", spec)]);
    outage(&mut world, "a");
    assert_eq!((shown(&world, "web"), &*world.decision("web").summary.reason), (String::new(), "InsufficientCapacity"));
    world.run(&apply([sized("b", 3)]));
    assert_eq!((shown(&world, "web"), &*world.decision("web").summary.reason), ("b=3".into(), "InsufficientCapacity"));
}

#[test]
fn both_ends_of_a_handover_hold_capacity() {
    let spec = json!({"numberOfClusters": 1, "replicas": {"count": 4, "requests": {"cpu": 1}}, "failover": {"handoverSeconds": 60}});
    let mut world = World::with([sized("a", 4), sized("b", 4), placement("web", spec)]);
    outage(&mut world, "a");
    let other = json!({"replicas": {"count": 4, "requests": {"cpu": 1}}, "tolerations": [{"operator": "Exists"}]});
    world.run(&apply([placement("other", other)]));
    assert_eq!([shown(&world, "web"), shown(&world, "other")], ["a=4:Leaving b=4:Joining", ""]);
    world.run(&ready("web", "b"));
    assert_eq!([shown(&world, "web"), shown(&world, "other")], ["b=4", "a=4"]);
}

#[test]
fn replicas_that_wait_for_approval_are_not_placed_twice() {
    let mut world = World::with([sized("a", 9), sized("b", 9), replicated(6, json!({"approval": "Manual"}))]);
    outage(&mut world, "a");
    assert_eq!(shown(&world, "web"), "a=3:Approval b=3");
    world.run(&approve("web"));
    assert_eq!(shown(&world, "web"), "b=6");
}

#[test]
fn a_cluster_that_returns_gets_its_replicas_back_only_by_failback() {
    for (failover, at_last) in [(json!({}), "b=6"), (json!({"failbackSeconds": 10}), "a=3 b=3")] {
        let mut world = World::with([sized("a", 9), sized("b", 9), replicated(6, failover)]);
        outage(&mut world, "a");
        world.run(&untaint("a", "outage"));
        assert_eq!(shown(&world, "web"), "b=6");
        world.wait(11);
        assert_eq!(shown(&world, "web"), at_last);
    }
}

#[test]
fn scaling_and_reports_move_no_replica() {
    let mut world = World::with([sized("a", 9), replicated(6, json!({}))]);
    world.run(&apply([sized("a", 2), sized("b", 9)]));
    assert_eq!(shown(&world, "web"), "a=6");
    world.run(&apply([replicated(8, json!({}))]));
    assert_eq!(shown(&world, "web"), "a=6 b=2");
    world.run(&apply([replicated(5, json!({}))]));
    assert_eq!(shown(&world, "web"), "a=3 b=2");
}

#[test]
fn a_placement_fails_back_after_every_outage() {
    let mut world = web("ab", json!({"failbackSeconds": 10}));
    for _ in 0..3 {
        outage(&mut world, "a");
        world.run(&untaint("a", "outage"));
        assert_eq!(shown(&world, "web"), "b");
        world.wait(11);
        assert_eq!(shown(&world, "web"), "a");
    }
}

#[test]
fn a_failback_that_waits_ends_with_its_setting() {
    let mut world = web("ab", json!({"approval": "Manual", "failbackSeconds": 0}));
    outage(&mut world, "a");
    world.run(&approve("web"));
    world.run(&untaint("a", "outage"));
    assert_eq!(shown(&world, "web"), "b:Approval");
    world.run(&apply([placement("web", json!({"numberOfClusters": 1, "stability": "Sticky"}))]));
    assert_eq!(shown(&world, "web"), "b");
}

#[test]
fn replicas_go_and_fail_back_only_to_a_cluster_with_room_for_them() {
    let web = super::with(replicated(10, json!({"failbackSeconds": 1})), "spec.numberOfClusters", json!(1));
    let mut world = World::with([sized("a", 1), sized("b", 10), sized("c", 10), web]);
    assert_eq!(shown(&world, "web"), "b=10");
    outage(&mut world, "b");
    world.run(&apply([sized("b", 1)]));
    world.run(&untaint("b", "outage"));
    world.wait(60);
    assert_eq!(shown(&world, "web"), "c=10");
    world.run(&apply([sized("b", 10)]));
    world.wait(2);
    assert_eq!(shown(&world, "web"), "b=10");
}

#[test]
fn a_lost_cluster_is_not_taken_back_against_a_spread() {
    let spread = json!([{"topologyKey": "geo", "topologyKeyType": "Label", "whenUnsatisfiable": "DoNotSchedule"}]);
    let spec = json!({"numberOfClusters": 2, "stability": "Sticky", "spreadPolicy": {"spreadConstraints": spread}});
    let american = ["b", "d"].map(|name| cluster(name, json!({"geo": "us"})));
    let mut world = World::with([european("ac"), american.into(), vec![placement("web", spec)]].concat());
    outage(&mut world, "a");
    world.run(&untaint("a", "outage"));
    outage(&mut world, "b");
    assert_eq!(shown(&world, "web"), "c d");
}

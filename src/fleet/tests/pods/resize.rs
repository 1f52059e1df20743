//! Changing a placed pod's requests.

use serde_json::json;

use super::assert_says;
use crate::{
    fleet::tests::world::{World, apply, node, object, pod, queue, queued},
    model::Kind,
};

#[test]
fn a_pod_grows_only_into_what_its_node_has_left_and_gives_back_what_it_sheds() {
    let mut world = World::with([node("a", 4), pod("p", 1000), pod("neighbour", 1000)]);
    world.run(&apply([node("b", 1)]));
    assert_says(&world.refusal([pod("p", 3500)]), &["spec.containers", "node a is 500m cpu short"]);
    world.run(&apply([pod("p", 3000), pod("waiter", 2000)]));
    assert_eq!((world.targets("p"), world.targets("waiter")), (vec!["a"], vec![]));
    world.run(&apply([pod("p", 1000)]));
    assert_eq!((world.targets("p"), world.targets("waiter")), (vec!["a"], vec!["a"]));
}

#[test]
fn the_same_goes_for_its_quota() {
    let sized = |name, millicores| queued(pod(name, millicores), "team");
    let others = [object(Kind::ResourceFlavor, "main", json!({})), node("a", 64), sized("p", 1000)];
    let mut world = World::with(queue("team", json!({"nominalQuota": 3}), json!({})).into_iter().chain(others));
    assert_says(&world.refusal([sized("p", 4000)]), &["ClusterQueue team is 1 cpu short"]);
    world.run(&apply([sized("p", 3000)]));
    world.run(&apply([sized("waiter", 1000)]));
    assert_eq!(world.answer("waiter").reason, "InsufficientQuota");
    world.run(&apply([sized("p", 2000)]));
    assert_eq!((world.targets("p"), world.targets("waiter")), (vec!["a"], vec!["a"]));
}

//! Pods that stay put, against a plain model of the cluster that runs them: it binds what Berth places, and ends pods
//! whenever it likes.

use std::collections::BTreeMap;

use proptest::{collection::vec, prelude::*, sample::select, test_runner::TestCaseResult};
use serde_json::{Value, json};

use super::{internals, runner::check};
use crate::{fleet::tests::world::*, model::Kind};

const NODES: [&str; 3] = ["a", "b", "c"];
const PODS: [&str; 8] = ["p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7"];
const NODE_CORES: usize = 3;

#[derive(Debug, Clone, Copy)]
enum Step {
    Create(&'static str, Pod),
    Delete(&'static str),
    Taint(&'static str),
    Restart,
    Wait,
}

#[derive(Debug, Clone, Copy)]
struct Pod {
    cores: usize,
    priority: i32,
    node: Option<&'static str>,
}

impl Pod {
    fn manifest(self, name: &str) -> Value {
        with(with_priority(staying_put(pod(name, self.cores * 1000)), self.priority), "spec.nodeName", json!(self.node))
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let pod = (1..=NODE_CORES, 0..3).prop_map(|(cores, priority)| Pod { cores, priority, node: None });
    let step = prop_oneof![
        12 => (select(&PODS), pod).prop_map(|(name, pod)| Step::Create(name, pod)),
        4 => select(&PODS).prop_map(Step::Delete),
        1 => select(&NODES).prop_map(Step::Taint),
        1 => Just(Step::Restart),
        1 => Just(Step::Wait),
    ];
    vec(step, 1..40)
}

#[test]
fn a_bound_pod_never_moves_and_its_room_is_never_given_away() {
    check(60, steps, holds);
}

fn holds(steps: Vec<Step>) -> TestCaseResult {
    let mut world = World::with(NODES.map(|name| node(name, NODE_CORES as u32)));
    let (mut pods, mut tainted) = (BTreeMap::new(), Vec::new());
    for step in steps {
        match step {
            Step::Create(name, pod) if !pods.contains_key(name) => {
                pods.insert(name, pod);
                world.run(&apply([pod.manifest(name)]));
            }
            Step::Delete(name) if pods.remove(name).is_some() => drop(world.run(&delete(Kind::Pod, "default", name))),
            Step::Taint(node) if !tainted.contains(&node) => {
                tainted.push(node);
                world.run(&taint_target(Kind::Node, node, "broken:NoExecute", world.now));
            }
            Step::Restart => world.fleet = internals::restored(&world.fleet),
            Step::Wait => drop(world.wait(3600)),
            _ => {}
        }
        for (name, pod) in pods.iter_mut().filter(|(_, pod)| pod.node.is_none()) {
            pod.node = NODES.into_iter().find(|node| world.targets(name) == [*node]);
            prop_assert!(pod.node.is_none_or(|node| !tainted.contains(&node)), "{name} was put on a tainted node");
            world.run(&apply([pod.manifest(name)]));
        }

        let used = |node| pods.values().filter(|pod| pod.node == Some(node)).map(|pod| pod.cores).sum::<usize>();
        prop_assert!(NODES.into_iter().all(|node| used(node) <= NODE_CORES), "a node is overfilled: {pods:?}");
        let is_marked = |name| world.answer(name).eviction.is_some();
        for (name, pod) in &pods {
            let Some(node) = pod.node else {
                // Room beside a marked pod may be kept for its preemptor.
                let is_settled = |node| pods.iter().all(|(name, it)| it.node != Some(node) || !is_marked(name));
                let takes_it = |node| !tainted.contains(&node) && used(node) + pod.cores <= NODE_CORES;
                prop_assert!(!NODES.into_iter().any(|node| is_settled(node) && takes_it(node)), "{name} is overlooked");
                continue;
            };
            prop_assert_eq!(world.targets(name), [node], "{} moved", name);
            let is_outranked = pods.values().any(|other| other.node.is_none() && other.priority > pod.priority);
            match tainted.contains(&node) {
                true => prop_assert!(is_marked(name), "{name} may stay on a tainted node"),
                false => prop_assert!(!is_marked(name) || is_outranked, "{name} is marked for no reason"),
            }
        }
    }
    Ok(())
}

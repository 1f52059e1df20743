//! Safe moves, by example. `properties/moves` generates their combinations.

mod guard;
mod pairs;
mod refusals;

use serde_json::{Value, json};

use super::world::{World, cluster, key, taint, with};
use crate::proto::decision::{Hold, Phase};

/// A decision's targets, as "a:Leaving b:Joining" or "a=3:Approval".
fn shown(world: &World, workload: &str) -> String {
    let word = |(name, it): (_, &crate::proto::stored::Assignment)| {
        let replicas = if it.replicas > 0 { format!("={}", it.replicas) } else { String::new() };
        let held = if it.held() == Hold::Unspecified { String::new() } else { format!(":{:?}", it.held()) };
        let phase = if it.phase() == Phase::Unspecified { String::new() } else { format!(":{:?}", it.phase()) };
        format!("{name}{replicas}{held}{phase}")
    };
    world.decision(workload).targets.iter().map(word).collect::<Vec<_>>().join(" ")
}

/// As "a,b → c".
fn proposal(world: &World, workload: &str) -> String {
    let proposed = world.decision(workload).to_message(&key(workload)).proposed;
    proposed.map(|it| format!("{} → {}", it.removed.join(","), it.added.join(","))).unwrap_or_default()
}

fn european(names: &str) -> Vec<Value> {
    names.chars().map(|name| cluster(&name.to_string(), json!({"geo": "eu"}))).collect()
}

fn sized(name: &str, cpu: u32) -> Value {
    with(cluster(name, json!({})), "status.allocatable", json!({"cpu": cpu}))
}

fn outage(world: &mut World, cluster: &str) {
    world.run(&taint(cluster, "outage:NoSelect", world.now));
}

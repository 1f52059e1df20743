//! Small fleets in which pods get in each other's way.

use proptest::{collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::fleet::tests::world::{self, labelled, with, with_priority};

pub const NODE_CPUS: u32 = 3;
const NODES: [&str; 5] = ["n0", "n1", "n2", "n3", "n4"];
const PODS: [&str; 10] = ["p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7", "p8", "p9"];

#[derive(Clone, Copy, Debug)]
pub enum Step {
    PutNode(&'static str, Zone),
    DeleteNode(&'static str),
    /// Deletes any pod of that name first.
    PutPod(&'static str, Pod),
    Relabel(&'static str, App),
    DeletePod(&'static str),
}

pub type Zone = Option<&'static str>;
pub type App = &'static str;

/// The pods of an app, by the values of a node label.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub app: App,
    pub key: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub struct Pod {
    pub app: App,
    pub cpus: u32,
    pub priority: i32,
    pub has_port: bool,
    pub affinity: Option<Term>,
    pub anti_affinity: Option<Term>,
    /// With a `maxSkew` of 1.
    pub spread: Option<Term>,
}

pub fn case() -> impl Strategy<Value = Vec<Step>> {
    let app = || select(&["web", "db"][..]);
    let term =
        || option::weighted(0.3, (app(), select(&["host", "zone"][..])).prop_map(|(app, key)| Term { app, key }));
    let pod = (app(), 1..3_u32, 0..3, prop::bool::weighted(0.2), term(), term(), term()).prop_map(
        |(app, cpus, priority, has_port, affinity, anti_affinity, spread)| Pod {
            app,
            cpus,
            priority,
            has_port,
            affinity,
            anti_affinity,
            spread,
        },
    );
    let put_node = || {
        (select(&NODES[..]), option::weighted(0.85, select(&["a", "b", "c"][..])))
            .prop_map(|(name, zone)| Step::PutNode(name, zone))
    };
    let step = prop_oneof![
        2 => put_node(),
        1 => select(&NODES[..]).prop_map(Step::DeleteNode),
        8 => (select(&PODS[..]), pod).prop_map(|(name, pod)| Step::PutPod(name, pod)),
        2 => (select(&PODS[..]), app()).prop_map(|(name, app)| Step::Relabel(name, app)),
        2 => select(&PODS[..]).prop_map(Step::DeletePod),
    ];
    (vec(put_node(), 1..5), vec(step, 1..30)).prop_map(|(nodes, steps)| [nodes, steps].concat())
}

pub fn node(name: &str, zone: Zone) -> Value {
    zone.iter().fold(labelled(world::node(name, NODE_CPUS), "host", name), |node, zone| labelled(node, "zone", zone))
}

impl Pod {
    pub fn manifest(&self, name: &str) -> Value {
        let mut pod =
            with_priority(labelled(world::pod(name, 1000 * self.cpus as usize), "app", self.app), self.priority);
        let term = |Term { app, key }| json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key});
        let spec = &mut pod["spec"];
        for (field, own) in [("podAffinity", self.affinity), ("podAntiAffinity", self.anti_affinity)] {
            spec["affinity"][field]["requiredDuringSchedulingIgnoredDuringExecution"] =
                own.map(term).into_iter().collect();
        }
        let hard = |term| with(with(term, "maxSkew", json!(1)), "whenUnsatisfiable", json!("DoNotSchedule"));
        spec["topologySpreadConstraints"] = self.spread.map(term).map(hard).into_iter().collect();
        if self.has_port {
            spec["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
        }
        pod
    }
}

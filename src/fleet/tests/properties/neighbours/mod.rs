//! What holds however affinity, spread, ports and preemption are combined.

mod reference;
mod steps;

use proptest::{option, prelude::*, test_runner::TestCaseResult};
use serde_json::json;

use self::{
    reference::{Node, Reference},
    steps::{Pod, Step, case},
};
use super::{internals, runner::check};
use crate::{
    fleet::{
        Fleet,
        tests::world::{World, apply, delete, key, settings},
    },
    model::Kind,
};

struct Run {
    world: World,
    reference: Reference,
}

impl Run {
    fn take(&mut self, step: Step) {
        let Self { world, reference: Reference { nodes, pods } } = self;
        match step {
            Step::PutNode(name, zone) => {
                nodes.insert(name, zone);
                world.run(&apply([steps::node(name, zone)]));
            }
            Step::DeleteNode(name) if nodes.remove(name).is_some() => drop(world.run(&delete(Kind::Node, "", name))),
            Step::PutPod(name, pod) => {
                if pods.insert(name, pod).is_some() {
                    world.run(&delete(Kind::Pod, "default", name));
                }
                world.run(&apply([pod.manifest(name)]));
            }
            Step::Relabel(name, app) if pods.contains_key(name) => {
                pods.insert(name, Pod { app, ..pods[name] });
                world.run(&apply([pods[name].manifest(name)]));
            }
            Step::DeletePod(name) if pods.remove(name).is_some() => {
                drop(world.run(&delete(Kind::Pod, "default", name)))
            }
            _ => {}
        }
    }

    fn node_of(&self, pod: &str) -> Option<Node> {
        self.reference.nodes.keys().copied().find(|node| self.world.targets(pod) == [*node])
    }

    fn placed_but(&self, pod: &str) -> Vec<(Pod, Node)> {
        let others = self.reference.pods.iter().filter(|(name, _)| **name != pod);
        others.filter_map(|(name, other)| Some((*other, self.node_of(name)?))).collect()
    }

    fn check_filters(&self, fleet: &Fleet) -> TestCaseResult {
        for (name, pod) in self.reference.pods.iter().filter(|(name, _)| self.node_of(name).is_none()) {
            let (others, verdicts) =
                (self.placed_but(name), internals::verdicts(fleet, "default", name, self.world.now));
            for verdict in verdicts {
                let node = self.reference.nodes.keys().find(|node| **node == verdict.target).unwrap();
                let fits = self.reference.fits(pod, node, &others);
                prop_assert_eq!(
                    [verdict.is_feasible, verdict.broken_rules.is_empty()],
                    [fits; 2],
                    "{} on {}",
                    name,
                    node
                );
                prop_assert!(!fits, "{} waits although it fits {}", name, node);
            }
        }
        Ok(())
    }

    /// A pod that has just been placed keeps every rule that later pods could not have broken for it.
    fn check_newly_placed(&self, before: &Fleet) -> TestCaseResult {
        for (name, pod) in &self.reference.pods {
            let Some(node) = self.node_of(name) else { continue };
            if before.decision(&key(name)).is_none_or(|it| it.node().is_none()) {
                let lasting = Pod { affinity: None, spread: None, ..*pod };
                prop_assert!(self.reference.fits(&lasting, node, &self.placed_but(name)), "{} on {}", name, node);
            }
        }
        Ok(())
    }

    fn check_victims(&self, before: &Fleet) -> TestCaseResult {
        for (name, pod) in &self.reference.pods {
            let had_node = before.decision(&key(name)).is_some_and(|it| it.node().is_some());
            let preemptor = self.world.answer(name).preemption.and_then(|it| it.preemptor).filter(|_| had_node);
            if let Some(preemptor) = preemptor {
                prop_assert!(self.reference.pods[preemptor.name.as_str()].priority > pod.priority, "{}", name);
            }
        }
        Ok(())
    }
}

#[test]
fn the_filters_agree_with_the_rules_and_no_pod_waits_that_would_fit() {
    let strategy = || (case(), option::of(prop_oneof![Just(0), Just(30)]), prop_oneof![Just(usize::MAX), 0..3_usize]);
    check(300, strategy, |(steps, notice, time_checks_allowed)| {
        let preemption = json!({"enabled": notice.is_some(), "noticeSeconds": notice.unwrap_or(0)});
        let world = World { time_checks_allowed, ..World::with([settings(json!({"preemption": preemption}))]) };
        let mut run = Run { world, reference: Reference::default() };
        for step in steps {
            let before = run.world.fleet.clone();
            run.take(step);
            run.world.wait(600);
            prop_assert_eq!(run.world.fleet.next_deadline(), None);
            run.check_filters(&run.world.fleet)?;
            run.check_filters(&internals::restored(&run.world.fleet))?;
            run.check_newly_placed(&before)?;
            run.check_victims(&before)?;
        }
        Ok(())
    });
}

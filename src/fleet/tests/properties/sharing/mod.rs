//! What holds for any tree of queues, any policies, and any order of arrivals.

mod reference;
mod steps;

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::repeat_n,
};

use proptest::{prelude::*, test_runner::TestCaseResult};

use self::{
    reference::{Holding, Reference},
    steps::{Form, Setup, Step, Workload, case},
};
use super::{internals, runner::check};
use crate::{
    api::{Caller, write},
    fleet::{
        Fleet,
        tests::world::{World, apply, delete, key},
    },
    model::{Kind, ObjectKey},
    proto as pb,
};

struct Run {
    world: World,
    setup: Setup,
    nodes: BTreeSet<String>,
    workloads: BTreeMap<&'static str, Workload>,
}

impl Run {
    fn new(setup: Setup, time_checks_allowed: usize) -> Self {
        let world = World { time_checks_allowed, ..World::with(setup.manifests()) };
        let nodes = (0..setup.nodes).map(|index| format!("n{index}")).collect();
        Self { world, setup, nodes, workloads: BTreeMap::new() }
    }

    fn take(&mut self, step: Step) -> TestCaseResult {
        if let Step::Submit(name, _) = step {
            self.take(Step::End(name))?;
        }
        let before = self.world.fleet.clone();
        let mut is_loss_of_node = false;
        match step {
            Step::Submit(name, workload) => {
                self.workloads.insert(name, workload);
                self.world.run(&apply(workload.manifests(name)));
            }
            Step::End(name) => self.end(name),
            Step::ToggleNode(index) if index < self.setup.nodes => {
                let name = format!("n{index}");
                is_loss_of_node = !self.nodes.insert(name.clone()) && self.nodes.remove(&name);
                self.world.run(&if is_loss_of_node {
                    delete(Kind::Node, "", &name)
                } else {
                    apply([steps::node(index)])
                });
            }
            Step::ToggleNode(_) => {}
            Step::Wait(seconds) => drop(self.world.wait(seconds)),
        }
        self.check_bounds(&self.world.fleet)?;
        self.check_bounds(&internals::restored(&self.world.fleet))?;
        self.check_nobody_waits_that_fits()?;
        if is_loss_of_node { Ok(()) } else { self.check_evictions(&before) }
    }

    fn end(&mut self, name: &'static str) {
        let Some(workload) = self.workloads.remove(name) else { return };
        let kind = if workload.form == Form::Job { Kind::Job } else { Kind::Pod };
        let deletion = |name: String| pb::Deletion {
            object: Some(ObjectKey::new(kind, "default", &name).to_message()),
            ..Default::default()
        };
        let deletions = workload.names(name).into_iter().map(deletion).collect();
        let request = pb::DeleteRequest { deletions, ..Default::default() };
        self.world.run(&write::delete(request, &Caller::default()).unwrap().command);
    }

    fn decisions(&self, fleet: &Fleet, name: &str) -> Vec<pb::Decision> {
        let keys = self.workloads[name].names(name).into_iter().map(|name| key(&name));
        keys.filter_map(|key| Some(fleet.decision(&key)?.to_message(&key))).collect()
    }

    /// Fails if a gang holds a part of what it needs.
    fn reference(&self, fleet: &Fleet) -> Result<Reference<'_>, TestCaseError> {
        let mut holdings = BTreeMap::new();
        for (name, workload) in &self.workloads {
            let decisions = self.decisions(fleet, name);
            let targets = decisions.iter().flat_map(|decision| &decision.targets);
            let nodes = Vec::from_iter(targets.flat_map(|it| repeat_n(it.name.clone(), it.replicas.max(1) as usize)));
            let admitted = decisions.iter().filter(|decision| decision.admission.is_some()).count();
            let whole = (decisions.len(), if self.nodes.is_empty() { 0 } else { workload.pods });
            prop_assert!([(0, 0), whole].contains(&(admitted, nodes.len())), "{} is split: {:?}", name, decisions);
            if admitted > 0 {
                holdings.insert(*name, Holding { workload: *workload, nodes });
            }
        }
        Ok(Reference { members: &self.setup.members, nodes: &self.nodes, holdings })
    }

    /// Nothing is past its ceiling, and Berth charges each queue for what its workloads hold and for nothing else.
    fn check_bounds(&self, fleet: &Fleet) -> TestCaseResult {
        let (reference, tree) = (self.reference(fleet)?, fleet.quota_tree());
        let is_room_kept = self.is_room_kept(fleet);
        for member in &self.setup.members {
            prop_assert!(reference.available(member) >= 0, "{} is past its ceiling", member.name);
            let id = tree.shape.queue(member.name).or(tree.shape.cohort(member.name)).unwrap();
            let charged = tree.used(id, tree.shape.id_of("main", "cpu").unwrap());
            let held = 1000 * crate::model::Amount::from(reference.used(member));
            prop_assert!(
                charged == held || (is_room_kept && charged > held),
                "{}: {} for {}",
                member.name,
                charged,
                held
            );
        }
        self.nodes.iter().try_for_each(|node| {
            prop_assert!(reference.free_cpus(node) >= 0, "{} is overfull", node);
            Ok(())
        })
    }

    fn is_room_kept(&self, fleet: &Fleet) -> bool {
        self.workloads.keys().flat_map(|name| self.decisions(fleet, name)).any(|it| it.reason == "WaitingForVictims")
    }

    /// The head of a strict queue may hold others back, in its own queue and in the tree.
    fn check_nobody_waits_that_fits(&self) -> TestCaseResult {
        let reference = self.reference(&self.world.fleet)?;
        let waiting = || self.workloads.iter().filter(|(name, _)| !reference.holdings.contains_key(**name));
        let is_strict =
            |queue| self.setup.members.iter().any(|it| it.name == queue && it.policy.is_some_and(|it| it.is_strict));
        if !self.is_room_kept(&self.world.fleet) && !waiting().any(|(_, workload)| is_strict(workload.queue)) {
            for (name, workload) in waiting() {
                prop_assert!(!reference.fits(workload), "{} waits although it fits", name);
            }
        }
        Ok(())
    }

    /// Whoever lost its quota names a preemptor, which fits with only those that kept theirs.
    fn check_evictions(&self, before: &Fleet) -> TestCaseResult {
        let mut kept = self.reference(&self.world.fleet)?;
        let held_before = |name: &str| self.decisions(before, name).iter().any(|it| it.admission.is_some());
        let victims = Vec::from_iter(
            self.workloads.keys().filter(|name| held_before(name) && !kept.holdings.contains_key(**name)),
        );
        kept.holdings.retain(|name, _| held_before(name));
        for victim in victims {
            let preemptor = self.decisions(&self.world.fleet, victim).remove(0).preemption.and_then(|it| it.preemptor);
            let Some(preemptor) = preemptor else {
                return Err(TestCaseError::fail(format!("{victim} has no preemptor")));
            };
            let name = preemptor.name.split('-').next().unwrap();
            prop_assert!(
                kept.holdings.contains_key(name) || kept.fits(&self.workloads[name]),
                "{} for {}",
                victim,
                name
            );
        }
        Ok(())
    }
}

#[test]
fn quota_is_shared_within_its_bounds_and_everything_comes_to_rest() {
    let strategy = || (case(), prop_oneof![Just(usize::MAX), 0..3_usize]);
    check(400, strategy, |((setup, steps), time_checks_allowed)| {
        let mut run = Run::new(setup, time_checks_allowed);
        steps.into_iter().try_for_each(|step| run.take(step))?;
        (0..40).try_for_each(|_| match run.world.fleet.next_deadline() {
            Some(_) => run.take(Step::Wait(steps::NOTICE_SECONDS)),
            None => Ok(()),
        })?;
        prop_assert_eq!(run.world.fleet.next_deadline(), None);
        Vec::from_iter(run.workloads.keys().copied()).into_iter().try_for_each(|name| run.take(Step::End(name)))
    });
}

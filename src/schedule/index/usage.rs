//! What a node has and what its pods ask for, in the three resources that every pod uses.

use super::Update;
use crate::model::{Amount, CPU, MEMORY, PODS, Requests, Target};

#[derive(Clone, Copy, Default)]
pub struct NodeUsage {
    pub allocatable: Amounts,
    pub requested: Amounts,
    /// What is requested when a container that asks for nothing counts as asking for a little, as in scoring.
    pub non_zero_requested: Amounts,
}

#[derive(Clone, Copy, Default)]
pub struct Amounts {
    pub cpu: Amount,
    pub memory: Amount,
    pub pods: Amount,
}

impl Amounts {
    pub fn of_pod(requests: &Requests) -> Self {
        Self { cpu: requests.of(CPU), memory: requests.of(MEMORY), pods: 1 }
    }

    pub fn non_zero_of_pod(requests: &Requests) -> Self {
        let [cpu, memory] = requests.non_zero;
        Self { cpu, memory, pods: 1 }
    }

    pub(super) fn of_node(node: &Target) -> Self {
        Self { cpu: node.room(CPU), memory: node.room(MEMORY), pods: node.room(PODS) }
    }

    pub fn covers(resource: &str) -> bool {
        Self::default().get(resource).is_some()
    }

    pub fn get(mut self, resource: &str) -> Option<Amount> {
        self.get_mut(resource).copied()
    }

    pub(super) fn get_mut(&mut self, resource: &str) -> Option<&mut Amount> {
        match resource {
            CPU => Some(&mut self.cpu),
            MEMORY => Some(&mut self.memory),
            PODS => Some(&mut self.pods),
            _ => None,
        }
    }

    fn update(&mut self, update: Update, by: Self) {
        self.cpu += update.signed(by.cpu);
        self.memory += update.signed(by.memory);
        self.pods += update.signed(by.pods);
    }
}

impl NodeUsage {
    pub(super) fn update(&mut self, update: Update, requests: &Requests) {
        self.requested.update(update, Amounts::of_pod(requests));
        self.non_zero_requested.update(update, Amounts::non_zero_of_pod(requests));
    }
}

//! What a node has and what its pods ask for, in the three resources that every pod uses.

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
    /// Most pods ask for no more than this, and so need to be tested only against the nodes that lack it.
    pub const SMALL_POD: Self = Self { cpu: 1000, memory: 2 << 30, pods: 1 };

    pub fn is_small(self) -> bool {
        self.cpu <= Self::SMALL_POD.cpu && self.memory <= Self::SMALL_POD.memory
    }

    pub fn cpu_and_memory(self) -> [Amount; 2] {
        [self.cpu, self.memory]
    }

    pub fn of_pod(requests: &Requests) -> Self {
        Self { cpu: requests.of(CPU), memory: requests.of(MEMORY), pods: 1 }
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

    fn add(&mut self, each: Self, count: Amount) {
        self.cpu += each.cpu * count;
        self.memory += each.memory * count;
        self.pods += each.pods * count;
    }
}

impl NodeUsage {
    pub fn has_room_for(&self, pod: Amounts) -> bool {
        let Self { allocatable, requested, .. } = self;
        (pod.cpu == 0 || requested.cpu + pod.cpu <= allocatable.cpu)
            && (pod.memory == 0 || requested.memory + pod.memory <= allocatable.memory)
            && requested.pods < allocatable.pods
    }

    /// `count` is negative for pods that leave.
    pub(super) fn add(&mut self, requests: &Requests, count: Amount) {
        let [cpu, memory] = requests.non_zero_once_placed();
        self.requested.add(Amounts::of_pod(requests), count);
        self.non_zero_requested.add(Amounts { cpu, memory, pods: 1 }, count);
    }
}

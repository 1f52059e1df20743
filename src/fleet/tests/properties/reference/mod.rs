//! The rules of `docs/rules.md`, written again as plainly as they can be: no index, and no code shared with the engine.
//! After every step it looks at every workload and every target.

mod clusters;
mod nodes;

use std::collections::BTreeMap;

use super::steps::{Severity, Step, Tick};

#[derive(Debug, Clone, Copy, PartialEq)]
struct Taint {
    added: Tick,
    until: Option<Tick>,
}

/// One target's taints, by key and severity.
type Taints = BTreeMap<(usize, Severity), Taint>;

/// A target of a decision: its index, when it expires, and whether it is held.
pub type Assignment = (usize, Option<Tick>, bool);

#[derive(Default)]
pub struct Reference {
    pub clusters: clusters::World,
    pub nodes: nodes::World,
    now: Tick,
}

impl Reference {
    pub fn take(&mut self, step: &Step) {
        let Step::Wait(seconds) = step else { return self.change(|world| world.edit(step)) };
        for _ in 0..2 * seconds {
            self.now += 1;
            self.change(|world| {
                let now = world.now;
                for taints in world.clusters.taints.values_mut().chain(world.nodes.taints.values_mut()) {
                    taints.retain(|_, taint| taint.until != Some(now));
                }
                world.clusters.scores.retain(|_, (_, ends)| *ends != Some(now));
            });
        }
    }

    fn change(&mut self, edit: impl FnOnce(&mut Self)) {
        let before = self.clusters.clone();
        edit(self);
        self.clusters.decide_all(&before, self.now);
        self.nodes.decide_all(self.now);
    }

    fn edit(&mut self, step: &Step) {
        let Self { clusters, nodes, now } = self;
        match step.clone() {
            Step::Cluster(index, cluster) => set_target(&mut clusters.clusters, &mut clusters.taints, index, cluster),
            Step::Node(index, node) => set_target(&mut nodes.nodes, &mut nodes.taints, index, node),
            Step::Score { cluster, value, seconds } => {
                clusters.scores.insert(cluster, (value, seconds.map(|seconds| *now + 2 * seconds + 1)));
            }
            Step::Placement(index, placement) => clusters.set_placement(index, placement),
            Step::Bind(bound) => clusters.bound = bound,
            Step::Pod(index, pod) => nodes.set_pod(index, pod),
            Step::Queue(queue) => nodes.queue = Some(queue),
            Step::Taint { on_node, target, key, severity, starts_in, lasts } => {
                let taint = Taint { added: *now + 2 * starts_in, until: lasts.map(|lasts| *now + 2 * lasts + 1) };
                let all = if on_node { &mut nodes.taints } else { &mut clusters.taints };
                all.entry(target).and_modify(|taints| _ = taints.insert((key, severity), taint));
            }
            Step::Untaint { on_node, target, key } => {
                let all = if on_node { &mut nodes.taints } else { &mut clusters.taints };
                all.entry(target).and_modify(|taints| taints.retain(|(other, _), _| *other != key));
            }
            Step::Wait(_) | Step::Pace(_) | Step::Silence { .. } => {
                unreachable!("not an edit that the reference knows")
            }
        }
    }
}

fn set_target<T>(
    targets: &mut BTreeMap<usize, T>,
    taints: &mut BTreeMap<usize, Taints>,
    index: usize,
    target: Option<T>,
) {
    if let Some(target) = target {
        targets.insert(index, target);
        taints.entry(index).or_default();
    } else {
        targets.remove(&index);
        taints.remove(&index);
    }
}

/// When each taint of a severity starts to count. `seconds` says how long a key is tolerated, or `None` for ever.
fn deadlines(taints: &Taints, severity: Severity, seconds: impl Fn(usize) -> Option<i64>) -> Vec<Tick> {
    let deadline = |((key, other), taint): (&(usize, Severity), &Taint)| {
        let deadline = taint.added + 2 * seconds(*key)?;
        (*other == severity && taint.until.is_none_or(|until| deadline < until)).then_some(deadline)
    };
    taints.iter().filter_map(deadline).collect()
}

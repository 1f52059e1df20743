//! Pods on nodes, with quota.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Assignment, Taints, deadlines};
use crate::fleet::tests::properties::steps::{Node, Pod, Queue, Severity, Tick};

#[derive(Default)]
pub struct World {
    pub(super) nodes: BTreeMap<usize, Node>,
    pub(super) taints: BTreeMap<usize, Taints>,
    pub(super) queue: Option<Queue>,
    pub pods: BTreeMap<usize, Entry>,
    arrivals: usize,
    now: Tick,
}

#[derive(Clone)]
pub struct Entry {
    pod: Pod,
    arrival: usize,
    node: Option<usize>,
    pub flavor: Option<usize>,
}

impl Entry {
    fn waits(&self) -> bool {
        self.node.is_none() && self.flavor.is_none()
    }
}

impl World {
    pub(super) fn set_pod(&mut self, index: usize, pod: Option<Pod>) {
        self.arrivals += 1;
        let Some(pod) = pod else { return drop(self.pods.remove(&index)) };
        let entry = self.pods.entry(index).or_insert(Entry {
            pod: pod.clone(),
            arrival: self.arrivals,
            node: None,
            flavor: None,
        });
        // A placed pod may be stated as it was admitted or as it is shown, with its flavor's pool.
        let restated = |pool| Pod { tolerations: pod.tolerations.clone(), pool, ..entry.pod.clone() };
        if entry.waits() {
            entry.pod = pod;
        } else if pod == restated(entry.pod.pool) || pod == restated(entry.flavor.or(entry.pod.pool)) {
            entry.pod.tolerations = pod.tolerations;
        }
    }

    pub fn assignment(&self, entry: &Entry) -> Option<Assignment> {
        entry.node.map(|node| (node, self.deadlines(&entry.pod, node, Severity::Evicts).into_iter().min(), false))
    }

    pub(super) fn decide_all(&mut self, now: Tick) {
        self.now = now;
        let mut order: Vec<usize> = self.pods.keys().copied().collect();
        order.sort_by_key(|index| (Reverse(self.pods[index].pod.priority), self.pods[index].arrival));
        let is_behind = |world: &Self, index: usize| {
            let mut ahead = order.iter().take_while(|other| **other != index).map(|other| &world.pods[other]);
            world.pods[&index].pod.queued && ahead.any(|other| other.pod.queued && other.waits())
        };

        for &index in &order {
            let Entry { pod, node, flavor, .. } = self.pods[&index].clone();
            let must_move = match node {
                Some(node) => !self.nodes.contains_key(&node) || self.due(&pod, node, Severity::Evicts) > 0,
                None => flavor.is_some() && !self.nodes.is_empty(),
            };
            if must_move {
                self.seat(index, (None, None));
                let kept = self.best_node(&pod, flavor).filter(|_| node.is_none()).map(|node| (Some(node), flavor));
                self.seat(
                    index,
                    kept.or_else(|| self.find(&pod).filter(|_| !is_behind(self, index))).unwrap_or_default(),
                );
            }
        }
        let strict = self.queue.as_ref().is_some_and(|queue| queue.strict);
        for &index in &order {
            if self.pods[&index].waits() && !(strict && is_behind(self, index)) {
                self.seat(index, self.find(&self.pods[&index].pod).unwrap_or_default());
            }
        }
    }

    fn seat(&mut self, index: usize, seat: (Option<usize>, Option<usize>)) {
        self.pods.entry(index).and_modify(|entry| (entry.node, entry.flavor) = seat);
    }

    /// A node and a flavor.
    fn find(&self, pod: &Pod) -> Option<(Option<usize>, Option<usize>)> {
        if !pod.queued {
            return Some((Some(self.best_node(pod, None)?), None));
        }
        let quota = self.queue.as_ref()?.quota;
        let used = |flavor| {
            self.pods.values().filter(|entry| entry.flavor == Some(flavor)).map(|entry| entry.pod.cpu).sum::<i64>()
        };
        let mut flavors = (0..2)
            .filter(|flavor| pod.pool.is_none_or(|pool| pool == *flavor) && used(*flavor) + pod.cpu <= quota[*flavor]);
        flavors.find_map(|flavor| {
            let node = self.best_node(pod, Some(flavor));
            (node.is_some() || self.nodes.is_empty()).then_some((node, Some(flavor)))
        })
    }

    fn best_node(&self, pod: &Pod, flavor: Option<usize>) -> Option<usize> {
        let on = |node: usize| self.pods.values().filter(move |entry| entry.node == Some(node));
        let free = |node: usize| self.nodes[&node].cpu - on(node).map(|entry| entry.pod.cpu).sum::<i64>() - pod.cpu;
        let fits = |node: &usize| {
            pod.pool.or(flavor).is_none_or(|pool| pool == self.nodes[node].pool)
                && self.due(pod, *node, Severity::Evicts) + self.due(pod, *node, Severity::Bars) == 0
                && free(*node) >= 0
                && on(*node).count() < 3
        };
        let feasible = self.nodes.keys().copied().filter(fits);
        let softest = feasible.clone().map(|node| self.due(pod, node, Severity::Discourages)).max()?.max(1);
        let total = |node: usize| {
            100 * free(node) / self.nodes[&node].cpu - 3 * (100 * self.due(pod, node, Severity::Discourages) / softest)
        };
        feasible.min_by_key(|node| (Reverse(total(*node)), *node))
    }

    /// A toleration with seconds is for `NoExecute` only, and the first that matches counts.
    fn deadlines(&self, pod: &Pod, node: usize, severity: Severity) -> Vec<Tick> {
        let first = |key| {
            let matches = |(other, seconds): &&(usize, Option<i64>)| {
                *other == key && (severity == Severity::Evicts || seconds.is_none())
            };
            pod.tolerations.iter().find(matches).map_or(Some(0), |(_, seconds)| *seconds)
        };
        deadlines(&self.taints[&node], severity, first)
    }

    fn due(&self, pod: &Pod, node: usize, severity: Severity) -> i64 {
        self.deadlines(pod, node, severity).into_iter().filter(|deadline| *deadline <= self.now).count() as i64
    }
}

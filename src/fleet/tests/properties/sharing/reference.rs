//! Quota in a tree and room on nodes, worked out afresh from who holds what.

use std::collections::{BTreeMap, BTreeSet};

use super::steps::{Member, NODE_CPUS, Workload};

/// An admitted workload, with the node of each of its pods.
#[derive(Clone, Debug)]
pub struct Holding {
    pub workload: Workload,
    pub nodes: Vec<String>,
}

pub struct Reference<'a> {
    pub members: &'a [Member],
    pub nodes: &'a BTreeSet<String>,
    pub holdings: BTreeMap<&'static str, Holding>,
}

impl Reference<'_> {
    fn named(&self, name: &str) -> &Member {
        self.members.iter().find(|member| member.name == name).unwrap()
    }

    fn children(&self, parent: &Member) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.parent == Some(parent.name))
    }

    fn quota(&self, member: &Member) -> i64 {
        member.nominal + self.children(member).map(|child| self.quota(child) - self.kept(child)).sum::<i64>()
    }

    /// What it does not lend.
    fn kept(&self, member: &Member) -> i64 {
        member.lending_limit.map_or(0, |limit| (self.quota(member) - limit).max(0))
    }

    pub fn used(&self, member: &Member) -> i64 {
        let own = self.holdings.values().filter(|it| it.workload.queue == member.name).map(|it| it.workload.demand());
        own.chain(self.children(member).map(|child| (self.used(child) - self.kept(child)).max(0))).sum()
    }

    /// Negative if it is past its ceiling.
    pub fn available(&self, member: &Member) -> i64 {
        let unused = self.quota(member) - self.used(member);
        let Some(parent) = member.parent else { return unused };
        let within_reach = (self.kept(member) - self.used(member)).max(0) + self.available(self.named(parent));
        member.borrowing_limit.map_or(within_reach, |limit| within_reach.min(unused + limit))
    }

    pub fn free_cpus(&self, node: &str) -> i64 {
        let on_node = |it: &Holding| it.workload.cpus * it.nodes.iter().filter(|name| *name == node).count() as i64;
        NODE_CPUS - self.holdings.values().map(on_node).sum::<i64>()
    }

    pub fn fits(&self, workload: &Workload) -> bool {
        let places: i64 = self.nodes.iter().map(|node| self.free_cpus(node) / workload.cpus).sum();
        workload.demand() <= self.available(self.named(workload.queue))
            && (self.nodes.is_empty() || places >= workload.pods as i64)
    }
}

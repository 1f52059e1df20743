//! Kueue's topology-aware scheduling: the rack or block that a set of pods goes to, and the order of its nodes.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::{
    model::{Name, Target, TopologyRequest},
    schedule::{Slot, Targets},
};

/// The nodes that agree on the labels of some first levels. The narrowest domains are single nodes.
#[derive(Clone, Default)]
struct Domain {
    room: u64,
    node: Option<Slot>,
    /// In name order.
    children: Vec<Domain>,
}

/// A node, and how many of the pods it has room for.
type Leaf<'a> = (Slot, &'a Target, u32);

/// The nodes of each domain that has room for `count` pods, in the order in which to fill them. The domain with the
/// least room to spare comes first, which leaves the large ones whole. If there is none, the error is the most room
/// that any has.
///
/// `anchor` is a node that another pod of the set already has.
pub fn domains(
    nodes: &Targets,
    room: &[(Slot, u32)],
    levels: &[String],
    request: Option<&TopologyRequest>,
    anchor: Option<&Target>,
    count: u32,
) -> Result<impl Iterator<Item = Vec<Slot>> + use<>, u32> {
    let level = request.and_then(TopologyRequest::level).and_then(|level| levels.iter().position(|it| it == level));
    let is_required = matches!(request, Some(TopologyRequest::Required(_)));
    let shared = &levels[..level.filter(|_| is_required).map_or(0, |level| level + 1)];
    let counts = |node: &Target| {
        levels.iter().all(|key| node.labels.get(key).is_some())
            && anchor.is_none_or(|anchor| shared.iter().all(|key| node.labels.get(key) == anchor.labels.get(key)))
    };
    let leaves = room.iter().filter_map(|(slot, pods)| Some((*slot, nodes.at(*slot).filter(|it| counts(it))?, *pods)));
    let mut leaves: Vec<Leaf<'_>> = leaves.collect();
    leaves.sort_by_key(|(_, node, _)| &node.name);

    let count = u64::from(count);
    let root = Domain::of(leaves, if level.is_some() { levels } else { &[] });
    // A preference gives way level by level, up to the whole topology.
    let depth = level.map_or(0, |level| level + 1);
    let mut found = Vec::new();
    for depth in (if is_required { depth } else { 0 }..=depth).rev() {
        let mut enough = root.at_depth(depth);
        enough.retain(|domain| domain.room >= count);
        enough.sort_by_key(|domain| domain.room);
        found.extend(enough.into_iter().cloned());
    }
    if found.is_empty() {
        let widest = root.at_depth(if is_required { depth } else { 0 });
        return Err(widest.iter().map(|domain| domain.room as u32).max().unwrap_or(0));
    }
    Ok(found.into_iter().map(move |mut domain| {
        let mut order = Vec::new();
        match level {
            Some(_) => domain.best_fit(count, &mut order),
            // With no level asked for, the fullest nodes are filled first.
            None => {
                domain.children.sort_by_key(|node| node.room);
                order.extend(domain.children.iter().filter_map(|node| node.node));
            }
        }
        order
    }))
}

impl Domain {
    fn of(leaves: Vec<Leaf<'_>>, levels: &[String]) -> Self {
        let children: Vec<Self> = match levels.split_first() {
            None => {
                let node = |(slot, _, pods): Leaf<'_>| Self { room: pods.into(), node: Some(slot), children: vec![] };
                leaves.into_iter().map(node).collect()
            }
            Some((key, below)) => {
                let mut by_value = BTreeMap::<Option<&Name>, Vec<_>>::new();
                leaves.into_iter().for_each(|leaf| by_value.entry(leaf.1.labels.get(key)).or_default().push(leaf));
                by_value.into_values().map(|leaves| Self::of(leaves, below)).collect()
            }
        };
        Self { room: children.iter().map(|child| child.room).sum(), node: None, children }
    }

    fn at_depth(&self, depth: usize) -> Vec<&Self> {
        (0..depth).fold(vec![self], |domains, _| domains.into_iter().flat_map(|domain| &domain.children).collect())
    }

    /// Uses as few children as it can: the largest, until one can take all the rest, and then the smallest that can.
    /// The others follow, in case the pods' terms keep some off those.
    fn best_fit(mut self, mut count: u64, order: &mut Vec<Slot>) {
        order.extend(self.node);
        self.children.sort_by_key(|child| Reverse(child.room));
        for index in 0..self.children.len() {
            let rest = &mut self.children[index..];
            if (1..=rest[0].room).contains(&count) {
                let least = rest.iter().map(|child| child.room).filter(|room| *room >= count).min();
                let tightest = rest.iter().position(|child| Some(child.room) == least).unwrap_or(0);
                rest[..=tightest].rotate_right(1);
            }
            let child = std::mem::take(&mut rest[0]);
            let taken = count.min(child.room);
            count -= taken;
            child.best_fit(taken, order);
        }
    }
}

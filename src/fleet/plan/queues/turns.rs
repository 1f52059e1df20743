//! The order in which the heads of a cycle take their turns.

use std::{cmp::Reverse, collections::BTreeMap};

use super::search::Choice;
use crate::{
    fleet::state::{MemberId, QueueOrder, QuotaTree, Share},
    model::Revision,
    schedule::Update,
};

pub struct Contender<'s, 'a> {
    pub queue: MemberId,
    pub order: &'s QueueOrder,
    /// `None` if it has no flavors.
    pub choice: Option<&'s Choice<'a>>,
}

/// Whoever borrows least goes first, then by priority, and then by arrival. Gives the index of the next.
pub fn next_by_level(heads: &[Contender<'_, '_>]) -> Option<usize> {
    (0..heads.len()).min_by_key(|index| (heads[*index].choice.map_or(0, |choice| choice.level), heads[*index].order))
}

/// Under fair sharing each cohort, from the leaves up, picks one of its children's heads, and the root's pick goes.
pub fn next_by_share(tree: &QuotaTree, heads: &[Contender<'_, '_>]) -> Option<usize> {
    let by_queue: BTreeMap<MemberId, usize> =
        heads.iter().enumerate().map(|(index, head)| (head.queue, index)).collect();
    pick(tree, heads, &by_queue, tree.shape.root(heads.first()?.queue))
}

fn pick(
    tree: &QuotaTree,
    heads: &[Contender<'_, '_>],
    by_queue: &BTreeMap<MemberId, usize>,
    id: MemberId,
) -> Option<usize> {
    let member = &tree.shape.members[id];
    if member.is_queue {
        return by_queue.get(&id).copied();
    }
    let picks = member.children.iter().filter_map(|child| Some((*child, pick(tree, heads, by_queue, *child)?)));
    let judged = picks.map(|(child, index)| (standing(tree, child, &heads[index]), index));
    judged.reduce(|best, other| if other.0 < best.0 { other } else { best }).map(|(_, index)| index)
}

/// How a child of a cohort would stand with its head admitted. The least goes first.
fn standing(tree: &QuotaTree, child: MemberId, head: &Contender<'_, '_>) -> (bool, Share, Reverse<i32>, Revision) {
    let mut tree = tree.clone();
    let demand = head.choice.map(|choice| &choice.demand);
    demand.into_iter().for_each(|demand| tree.update(Update::Add, head.queue, demand));
    let asked = demand.into_iter().flatten().filter(|(_, amount)| **amount > 0).map(|(slot, _)| slot);
    (tree.borrows_any(child, asked), tree.share(child), head.order.priority, head.order.arrival)
}

//! Kueue's preemption under fair sharing: victims come from wherever in the tree the share is highest.

use std::{
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use super::{
    holders::Holder,
    victims::{Chosen, Need, Room},
};
use crate::{
    fleet::state::{MemberId, QuotaTree, Share},
    proto::{preemption::Reason, settings::fair_sharing::Strategy},
    schedule::Update,
};

/// The candidates that are left, by queue and in order. No list is empty.
type Candidates = BTreeMap<MemberId, VecDeque<Rc<Holder>>>;

pub fn victims<'a>(need: &Need<'_, 'a>, strategies: &[Strategy]) -> Option<Chosen> {
    let (start, asker) = (&need.trial.tree, need.queue);
    let queues = start.shape.members[start.shape.root(asker)].queues.iter().copied();
    let queues = queues.filter(|queue| *queue == asker || start.borrows_any(*queue, need.contested));
    let candidates = queues.map(|queue| (queue, VecDeque::from(need.allowed_in(queue))));
    let mut candidates: Candidates = candidates.filter(|(_, list)| !list.is_empty()).collect();

    let mut room = Room::new(need, true);
    // Shares are judged as they would be with the asker admitted.
    let mut shares = start.clone();
    shares.update(Update::Add, asker, need.demand);
    let is_within_quota = !shares.borrows_any(asker, need.contested);

    let mut set_aside = Candidates::new();
    while let Some(queue) = highest_share(&shares, asker, &candidates) {
        let mut list = candidates.remove(&queue)?;
        let (victim, reason) = if queue == asker {
            (list.pop_front(), Reason::InClusterQueue)
        } else if is_within_quota {
            (list.pop_front(), Reason::InCohortReclamation)
        } else {
            let passing = list.iter().position(|holder| is_fair(&shares, asker, holder, strategies[0]));
            set_aside.entry(queue).or_default().extend(list.drain(..passing.unwrap_or(list.len())));
            (list.pop_front(), Reason::InCohortFairSharing)
        };
        candidates.extend((!list.is_empty()).then_some((queue, list)));
        let Some(victim) = victim else { continue };
        shares.update(Update::Remove, queue, &victim.demand);
        if room.evict(&victim, reason) {
            return Some(room.fill_back());
        }
    }

    let second = *strategies.get(1)?;
    set_aside.retain(|_, list| !list.is_empty());
    while let Some(queue) = highest_share(&shares, asker, &set_aside) {
        let first = set_aside.remove(&queue)?.pop_front()?;
        if is_fair(&shares, asker, &first, second) {
            shares.update(Update::Remove, queue, &first.demand);
            if room.evict(&first, Reason::InCohortFairSharing) {
                return Some(room.fill_back());
            }
        }
    }
    None
}

/// Compares the two children of the lowest cohort that has both the asker and the candidate.
fn is_fair(shares: &QuotaTree, asker: MemberId, candidate: &Holder, strategy: Strategy) -> bool {
    let shape = &shares.shape;
    let side = |own: MemberId, other: MemberId| {
        shape.path(own).take_while(|id| !shape.path(other).any(|theirs| theirs == *id)).last().unwrap_or(own)
    };
    let (ours, theirs) = (shares.share(side(asker, candidate.queue)), side(candidate.queue, asker));
    if strategy == Strategy::LessThanInitialShare {
        return ours < shares.share(theirs);
    }
    let mut without = shares.clone();
    without.update(Update::Remove, candidate.queue, &candidate.demand);
    ours <= without.share(theirs)
}

/// The queue to take a candidate from next.
fn highest_share(shares: &QuotaTree, asker: MemberId, candidates: &Candidates) -> Option<MemberId> {
    descend(shares, asker, candidates, shares.shape.root(asker))
}

/// Goes to the child of the highest share, among those that lead to a candidate and either borrow or have the asker.
fn descend(shares: &QuotaTree, asker: MemberId, candidates: &Candidates, from: MemberId) -> Option<MemberId> {
    let members = &shares.shape.members;
    if members[from].is_queue {
        return candidates.contains_key(&from).then_some(from);
    }
    let mut best = None::<((Share, bool), _, MemberId)>;
    for child in members[from].children.iter().copied() {
        let has_asker = shares.shape.path(asker).any(|id| id == child);
        let found = descend(shares, asker, candidates, child).filter(|_| has_asker || shares.borrows(child));
        let Some(queue) = found else { continue };
        // In a tie a cohort beats a queue, and between queues their next candidates decide.
        let share = (shares.share(child), !members[child].is_queue);
        let next = (queue == asker, candidates[&queue][0].rank());
        if best.as_ref().is_none_or(|(most, first, _)| share > *most || (share == *most && next < *first)) {
            best = Some((share, next, queue));
        }
    }
    best.map(|(.., queue)| queue)
}

//! Deciding a placement that has a say in how it moves: it is sticky, fails back, needs approval, hands over or has
//! replicas. Any placement comes here to be rebalanced or rolled back.
//!
//! A decision is made in five steps:
//!
//! 1. `choice` picks the clusters that the placement should have, as if nothing could delay a move.
//! 2. `shares` divides its replicas over them.
//! 3. `pairing` makes a **move** of each cluster that it has and should not, with the cluster that takes its place.
//! 4. The eviction gate carries each move out, holds it, or begins its handover.
//! 5. `lost` remembers the clusters that have gone, and when they return.
//!
//! The moves that are not finished are stored with the decision. They are what it remembers of its last choice, so the
//! next decision goes on with them for as long as their reasons hold, and drops them otherwise.

mod choice;
mod lost;
mod pairing;
mod shares;
mod situation;

use std::collections::{BTreeMap, BTreeSet};

pub use self::situation::Mode;
use self::{lost::LostClusters, shares::Shares, situation::Situation};
use super::{
    eviction::{Review, Stage},
    placement_query::Subject,
    placement_status::{PlacementStatus, describe_hold, summary},
    proposal::{Proposal, Removal},
};
use crate::{
    model::{Name, Placement},
    proto::{
        change::removal::Reason,
        decision::{Hold, Phase},
        rejection::Rule,
        stored::{Assignment, Move, Summary, TargetDelta},
    },
};

type Targets = BTreeMap<Name, Assignment>;

/// Whether OCM's rules alone do not decide it.
pub fn applies_to(subject: Subject<'_>) -> bool {
    let Subject { fleet, placement, item, .. } = subject;
    let failover = &placement.failover;
    failover.needs_approval
        || failover.handover.is_some()
        || placement.replicas.is_some()
        || (placement.ranks_clusters() && (placement.is_sticky(fleet.settings()) || failover.failback.is_some()))
        || item.task.reassignment.is_some()
        || subject.stored().is_some_and(|stored| !stored.summary.moves.is_empty())
}

/// `None` if the decision stays as it is.
pub fn propose(subject: Subject<'_>, mode: Mode) -> Option<Proposal> {
    let situation = Situation::new(subject, mode);
    let lost = LostClusters::of(&situation);
    let (choice, review) = choice::choose(&situation, &lost);
    let held_replicas = situation.names(&review.kept.keys().collect()).map(|name| situation.replicas_on(&name)).sum();
    let wanted = shares::wanted(&situation, &choice, &lost, held_replicas);
    let moves = pairing::moves(&situation, &choice, &wanted, &review);
    let (staged, uses_pace) = match mode {
        Mode::Decide => subject.gate().review_moves(&subject.placement.failover, &subject.item.task, moves),
        Mode::Rebalance => (moves.into_iter().map(|it| (it, Stage::Done)).collect(), false),
    };

    let has = assign(&situation, wanted.clone(), &review, &staged);
    let awaits_approval = staged.iter().any(|(_, stage)| *stage == Stage::Held(Hold::Approval));
    let (done, pending): (Vec<_>, Vec<_>) = staged.into_iter().partition(|(_, stage)| *stage == Stage::Done);
    let [done, pending] = [done, pending].map(|staged| Vec::from_iter(staged.into_iter().map(|(it, _)| it)));
    let running = has.iter().filter(|(_, it)| it.phase() != Phase::Joining).map(|(name, _)| name.clone()).collect();

    let staying = || has.values().filter(|assignment| assignment.phase() != Phase::Leaving);
    let (total, replicas) = (staying().count(), staying().map(|assignment| assignment.replicas));
    let status = status(&situation, total, replicas.collect());
    let status = if awaits_approval { PlacementStatus::AwaitingApproval } else { status };
    let summary = Summary {
        lost: lost.after(&situation, &done, &pending, &running),
        proposed_clusters: wanted
            .keys()
            .filter(|name| awaits_approval && !has.contains_key(*name))
            .map(Name::to_string)
            .collect(),
        wants_room: wants_room(subject.placement, status),
        moves: pending,
        ..summary(subject.placement, status, total)
    };

    let has = has.iter().map(|(name, assignment)| (name, *assignment)).collect();
    let changes = TargetDelta::all(&situation.had, &has, |name| match done.iter().find(|done| done.from == name) {
        Some(done) => Removal::new(done.reason(), &done.why),
        None => {
            let why = situation.query.rejection(name).map_or("it is no longer needed".into(), |removal| removal.why);
            Removal::new(Reason::HandoverCalledOff, format!("it does not join after all: {why}"))
        }
    });
    let eviction = review.first_eviction().filter(|(name, _)| done.iter().any(|done| done.from == *name));
    let message = || status.describe(&situation.query, total) + &describe_hold(&has);
    Proposal { summary, changes, eviction, uses_pace }.if_changed(
        subject.stored(),
        subject.item.refreshes_message,
        message,
    )
}

/// The clusters that the placement has now: those that it wants, but for the replacements of held moves, and those that
/// it cannot leave yet.
fn assign(situation: &Situation<'_>, mut wanted: Shares, review: &Review<'_>, staged: &[(Move, Stage)]) -> Targets {
    let (placement, clusters, gate) = (situation.placement(), situation.subject.clusters(), situation.subject.gate());
    let mut has: Targets = review.kept.iter().map(|(slot, kept)| (clusters.name(*slot).clone(), *kept)).collect();
    let mut replacements = BTreeSet::new();
    let mut joining = BTreeSet::new();
    for (it, stage) in staged {
        let assignment = match *stage {
            Stage::Done => {
                replacements.insert(it.to.as_str());
                continue;
            }
            Stage::Held(hold) => {
                wanted.remove(it.to.as_str());
                let expires_at = (hold == Hold::Paced || it.reason() == Reason::Taint).then_some(it.since);
                Assignment { held: hold.into(), expires_at, ..Assignment::default() }
            }
            Stage::HandingOver => {
                joining.insert(it.to.as_str());
                Assignment { phase: Phase::Leaving.into(), expires_at: it.ends_at, ..Assignment::default() }
            }
        };
        has.insert(Name::from(&it.from), assignment);
    }
    for (name, assignment) in has.iter_mut().filter(|_| placement.replicas.is_some()) {
        assignment.replicas = situation.replicas_on(name);
    }

    if let Some(replicas) = placement.replicas.as_ref().filter(|replicas| replicas.is_divided()) {
        let held: u32 = has.values().filter(|it| it.phase() != Phase::Leaving).map(|it| it.replicas).sum();
        let goes_first = |name: &Name| joining.contains(name.as_str()) || replacements.contains(name.as_str());
        wanted = shares::for_now(situation, wanted, replicas.count.saturating_sub(held), goes_first);
    }
    for (name, replicas) in wanted {
        let phase = if joining.contains(name.as_str()) { Phase::Joining } else { Phase::Unspecified };
        let assignment = clusters.get(&name).map(|cluster| gate.assignment(cluster)).unwrap_or_default();
        has.insert(name, Assignment { phase: phase.into(), replicas, ..assignment });
    }
    for (name, assignment) in &mut has {
        // A cluster that has been deleted stays in the group that it had.
        let earlier = || situation.had.get(name).map_or(0, |earlier| earlier.group_index);
        assignment.group_index = clusters.get(name).map_or_else(earlier, |it| placement.grouping.group_index_of(it));
    }
    has
}

/// `shares` has the replicas of each of the `total` clusters that are not leaving.
fn status(situation: &Situation<'_>, total: usize, shares: Vec<u32>) -> PlacementStatus {
    let Subject { placement, eligible, .. } = situation.subject;
    let by_clusters = PlacementStatus::of(situation.subject.clusters(), placement, eligible, total);
    let Some(replicas) = placement.replicas.as_ref().filter(|_| !eligible.sets.is_empty()) else { return by_clusters };
    let is_short = match replicas.is_divided() {
        true => shares.iter().sum::<u32>() < replicas.count,
        false => shares.iter().any(|share| *share < replicas.count),
    };
    let some_lack_room =
        || situation.query.query.removes_by(situation.query.all_filtered(), Rule::InsufficientResource);
    match by_clusters {
        _ if !is_short && (replicas.is_divided() || replicas.count == 0) => PlacementStatus::Satisfied,
        _ if is_short && total > 0 => PlacementStatus::InsufficientCapacity,
        PlacementStatus::NoneMatched | PlacementStatus::TooFew if some_lack_room() => {
            PlacementStatus::InsufficientCapacity
        }
        other => other,
    }
}

fn wants_room(placement: &Placement, status: PlacementStatus) -> bool {
    let takes_any_with_room = |is_divided: bool| !is_divided && placement.count.is_none();
    placement
        .replicas
        .as_ref()
        .is_some_and(|it| status != PlacementStatus::Satisfied || takes_any_with_room(it.is_divided()))
}

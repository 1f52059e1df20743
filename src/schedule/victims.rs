//! Kubernetes' DefaultPreemption: the node on which a pod does the least harm by evicting others, and which those are.

use std::{cmp::Reverse, collections::BTreeMap, fmt};

use super::{Query, Resident, Slot, Slots};
use crate::model::{Amount, DisruptionBudget, Name, Revision, Target, Time};

/// kube-scheduler looks at this many nodes that would do, or at a tenth of all that might if that is more.
const ENOUGH_NODES: usize = 100;

/// What preemption reads of a pod besides its spec.
pub trait Ranks {
    /// `None` if it may not be a victim.
    fn rank(&self, resident: &Resident<'_>) -> Option<Rank>;
    /// The budgets that cover it, by name.
    fn budgets(&self, resident: &Resident<'_>) -> Vec<(&Name, &DisruptionBudget)>;
}

/// The least is the last to be evicted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub priority: Reverse<i32>,
    pub started: Time,
    pub arrival: Revision,
}

pub struct Victims<'a> {
    pub node: &'a Target,
    pub pods: Vec<Resident<'a>>,
    harm: Harm,
}

/// The fields are in the order in which they decide, and the least is best.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Harm {
    /// The victims that break a budget.
    protected: u32,
    highest_priority: Option<i32>,
    /// Each priority is raised by 2^31, so that a negative one does not make two victims better than one.
    priorities: i64,
    victims: u32,
    /// The earliest among the victims of the highest priority.
    started: Reverse<Time>,
}

/// Why preemption would not help.
#[derive(Clone, Copy)]
pub enum Futile {
    NoNodeWouldDo,
    NoLowerPriority,
    NotEnough,
    /// The pods that are under notice for others will leave it room.
    UnderWay,
}

/// `among` has nodes that the pod does not fit as they are, and `with_candidates` those that have a pod of lower
/// priority. Of two that are equally good, the first by name is taken.
pub fn choose_victims<'a>(
    query: &Query<'a>,
    among: &Slots,
    with_candidates: &Slots,
    ranks: &impl Ranks,
) -> Result<Victims<'a>, Futile> {
    let possible = Some(query.feasible_when_empty(among)).filter(|it| !it.is_empty()).ok_or(Futile::NoNodeWouldDo)?;
    let possible = Some(possible & with_candidates).filter(|it| !it.is_empty()).ok_or(Futile::NoLowerPriority)?;
    let enough = ENOUGH_NODES.max(possible.len() / 10);
    let (mut best, mut found) = (None::<Victims<'a>>, 0);
    for (slot, node) in query.context.targets.in_name_order(&possible) {
        let Some(victims) = victims_on(query, slot, node, ranks) else { continue };
        found += 1;
        if best.as_ref().is_none_or(|best| victims.harm < best.harm) {
            best = Some(victims);
        }
        if found >= enough && best.as_ref().is_some_and(|best| best.harm.protected == 0) {
            break;
        }
    }
    best.ok_or(Futile::NotEnough)
}

/// Takes every candidate off the node, and puts back each with which the pod still fits: first those that a budget
/// protects, and otherwise in order of rank.
fn victims_on<'a>(query: &Query<'a>, slot: Slot, node: &'a Target, ranks: &impl Ranks) -> Option<Victims<'a>> {
    let Query { context, profile } = query;
    let mut candidates: Vec<_> = context.residents(slot).filter_map(|it| Some((ranks.rank(&it)?, it))).collect();
    candidates.sort_by_key(|(rank, _)| *rank);

    let filters: Vec<_> = profile.filters.iter().filter(|filter| filter.reads_pods()).collect();
    let shares_of = |(_, it): &(Rank, Resident<'_>)| filters.iter().map(|f| f.share(context, slot, it)).collect();
    let shares: Vec<Vec<Vec<Amount>>> = candidates.iter().map(shares_of).collect();
    let fits =
        |gone: &[Vec<Amount>]| filters.iter().zip(gone).all(|(f, gone)| f.passes_without(context, slot, node, gone));
    let add = |gone: &mut [Vec<Amount>], shares: &[Vec<Amount>], sign: Amount| {
        gone.iter_mut().flatten().zip(shares.iter().flatten()).for_each(|(sum, share)| *sum += sign * share);
    };
    let mut gone = shares.first()?.clone();
    shares[1..].iter().for_each(|share| add(&mut gone, share, 1));
    if !fits(&gone) {
        return None;
    }

    let protected = protected(&candidates, ranks);
    let mut order: Vec<usize> = (0..candidates.len()).collect();
    order.sort_by_key(|index| !protected[*index]);
    order.retain(|index| {
        add(&mut gone, &shares[*index], -1);
        let must_go = !fits(&gone);
        add(&mut gone, &shares[*index], must_go.into());
        must_go
    });

    let mut harm = Harm::default();
    order.sort_unstable();
    for (index, (rank, resident)) in order.iter().map(|index| (*index, &candidates[*index])) {
        if harm.victims == 0 {
            (harm.highest_priority, harm.started) = (Some(rank.priority.0), Reverse(rank.started));
        }
        harm.protected += resident.count * u32::from(protected[index]);
        harm.priorities += i64::from(resident.count) * (i64::from(rank.priority.0) + (1 << 31));
        harm.victims += resident.count;
    }
    (!order.is_empty()).then(|| Victims { node, pods: order.iter().map(|index| candidates[*index].1).collect(), harm })
}

/// Whether evicting each candidate, with all those before it, would break a budget.
fn protected(candidates: &[(Rank, Resident<'_>)], ranks: &impl Ranks) -> Vec<bool> {
    let mut left = BTreeMap::new();
    let mut charge = |resident: &Resident<'_>| {
        let mut is_protected = false;
        for (name, budget) in ranks.budgets(resident) {
            let left = left.entry((resident.key.namespace.clone(), name)).or_insert(i64::from(budget.allowed));
            *left -= i64::from(resident.count);
            is_protected |= *left < 0;
        }
        is_protected
    };
    candidates.iter().map(|(_, resident)| charge(resident)).collect()
}

impl fmt::Display for Futile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoNodeWouldDo => "no node is ruled out only by the pods on it",
            Self::NoLowerPriority => "no node that could take it has a pod of lower priority",
            Self::NotEnough => "it would fit no node even with every pod of lower priority gone",
            Self::UnderWay => "pods that are already under notice will leave it room",
        })
    }
}

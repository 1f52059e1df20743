//! Which flavors a workload takes: the first that will do, or the best, as its queue's `flavorFungibility` says.

use std::collections::BTreeSet;

use super::{Choice, Obstacle, Pick, Positions, Search};
use crate::{
    fleet::{
        plan::{
            pods::{Grant, PodSet},
            queues::flavors::{Bound, FlavorAssigner, FlavorRejection, Shortage},
        },
        state::{Demand, FlavorResource},
    },
    model::{Amount, Flavor, Name, ResourceGroup},
    proto::{preemption::Reason, stored::QuotaReservation},
    schedule::Update,
};

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Fit,
    /// Only other queues' workloads must go.
    Reclaim,
    Preempt,
    Blocked,
    NoFit,
}

#[derive(Clone, Copy)]
struct Mode {
    verdict: Verdict,
    level: usize,
}

/// One flavor of one group, as it stands for a pod set.
struct Offer<'a> {
    index: usize,
    flavor: &'a Flavor,
    /// That of its worst resource.
    mode: Mode,
    amounts: Vec<(FlavorResource, Amount, Mode)>,
}

impl<'a> Search<'_, 'a> {
    /// A flavor of each group for each pod set, and what is short unless all of it fits. An error has the flavors that
    /// were picked before it.
    pub(super) fn choose_flavors(
        &self,
        from: &Positions,
        excluded: &BTreeSet<Pick>,
    ) -> Result<(Choice<'a>, Option<Shortage<'a>>), (Obstacle<'a>, Vec<Pick>)> {
        let (mut demand, mut contested, mut positions, mut picks) =
            (Demand::new(), BTreeSet::new(), Positions::new(), vec![]);
        let (mut level, mut shortage, mut sets) = (0, None, Vec::new());
        let lacks = |shortage| (Obstacle::Quota(shortage), vec![]);
        for (set_index, set) in self.sets.iter().enumerate() {
            let requirements = &set.first().pod.requirements;
            let Self { name: queue_name, queue, .. } = *self;
            let assigner = FlavorAssigner { fleet: self.trial.fleet, queue_name, queue, requirements, held: None };
            assigner.check_covered().map_err(lacks)?;
            let mut reservation = QuotaReservation { cluster_queue: queue_name.to_string(), ..Default::default() };
            for (group_index, group) in assigner.groups().enumerate() {
                let first = from.get(&(set_index, group_index)).copied().unwrap_or(0);
                let indexes =
                    (first..group.flavors.len()).filter(|it| !excluded.contains(&(set_index, group_index, *it)));
                let mut rejections = Vec::new();
                let Some((offer, has_stopped)) =
                    self.choose_flavor(&assigner, set, group, indexes, &demand, &mut rejections)
                else {
                    return Err(lacks(Shortage::NoFlavor(rejections)));
                };
                let Offer { index, flavor, mode, amounts } = offer;
                if mode.verdict != Verdict::Fit {
                    shortage.get_or_insert(Shortage::NoFlavor(rejections));
                }
                if has_stopped && index + 1 < group.flavors.len() {
                    positions.insert((set_index, group_index), index + 1);
                }
                for (slot, amount, mode) in amounts {
                    demand.insert(slot, amount);
                    contested.extend((mode.verdict != Verdict::Fit).then_some(slot));
                    level = level.max(mode.level);
                }
                picks.push((set_index, group_index, index));
                let extended = assigner.with(reservation, (group, &group.flavors[index].flavor, flavor));
                reservation = extended.ok_or_else(|| (Obstacle::ConflictingFlavors, picks.clone()))?;
            }
            if requirements.topology.is_some() && reservation.topology_levels.is_empty() {
                return Err(lacks(Shortage::NoTopology));
            }
            sets.push((set.clone(), Some(reservation)));
        }
        let grant = Grant { sets, among: None, victims: vec![] };
        Ok((Choice { grant, demand, level, positions, picks, contested }, shortage))
    }

    /// The flavor at which the search stops, or else the best, and whether it stopped. `earlier` is what the gang's
    /// earlier sets take.
    fn choose_flavor(
        &self,
        assigner: &FlavorAssigner<'a>,
        set: &PodSet<'a>,
        group: &'a ResourceGroup,
        indexes: impl Iterator<Item = usize>,
        earlier: &Demand,
        rejections: &mut Vec<(&'a Name, FlavorRejection<'a>)>,
    ) -> Option<(Offer<'a>, bool)> {
        let of_sibling = set.sibling.as_ref().and_then(|sibling| sibling.reservation.as_ref());
        let of_sibling =
            of_sibling.and_then(|held| group.resources.iter().find_map(|it| held.flavors.get(it.as_str())));
        let mut best = None::<Offer<'a>>;
        for index in indexes {
            let name = &group.flavors[index].flavor;
            let Some(flavor) = self.trial.fleet.flavor(name).filter(|_| of_sibling.is_none_or(|own| own == name))
            else {
                continue;
            };
            if let Some(rejection) = assigner.mismatch(group, flavor) {
                rejections.push((name, rejection));
                continue;
            }
            let mut offer = Offer { index, flavor, mode: Mode { verdict: Verdict::Fit, level: 0 }, amounts: vec![] };
            let mut short = None;
            for resource in group.resources.iter().filter(|resource| assigner.needs_flavor(resource)) {
                let slot = self.trial.tree.shape.id_of(name, resource)?;
                let amount = assigner.asks(resource) * Amount::from(set.count) + earlier.get(&slot).unwrap_or(&0);
                let mode = self.judge(slot, amount);
                if mode.verdict != Verdict::Fit {
                    short = Some(self.shortfall(resource, slot, amount));
                }
                offer.mode = std::cmp::max_by_key(offer.mode, mode, |mode| self.preference(*mode));
                offer.amounts.push((slot, amount, mode));
                if mode.verdict == Verdict::NoFit {
                    break;
                }
            }
            rejections.extend(short.map(|rejection| (name, rejection)));
            if self.stops_at(offer.mode) {
                return Some((offer, true));
            }
            let is_better = best.as_ref().is_none_or(|best| self.preference(offer.mode) < self.preference(best.mode));
            if is_better && offer.mode.verdict != Verdict::NoFit {
                best = Some(offer);
            }
        }
        best.map(|offer| (offer, false))
    }

    fn judge(&self, slot: FlavorResource, amount: Amount) -> Mode {
        let (tree, id, policy) = (&self.trial.tree, self.id, self.queue.preemption);
        let lender = &tree.shape.members[tree.lender(id, slot, amount)];
        let mode = |verdict| Mode { verdict, level: lender.height };
        if tree.has_room(id, slot, amount) {
            return mode(Verdict::Fit);
        }
        let is_fair = self.trial.fleet.settings().fair_sharing.is_some();
        let may_claim = amount <= tree.shape.limits(id, slot).quota
            || lender.parent.is_some()
            || policy.while_borrowing.is_some()
            || (is_fair && policy.reclaim.is_some());
        if amount > tree.shape.ceiling(id, slot) || !may_claim {
            return mode(Verdict::NoFit);
        }
        let mut then = self.after_notices().tree.clone();
        let victims = match then.has_room(id, slot, amount) {
            true => Some(vec![]),
            false => self.victims(&[(slot, amount)].into(), &[slot].into(), None),
        };
        let Some(victims) = victims else { return mode(Verdict::Blocked) };
        victims.iter().for_each(|(holder, _)| then.update(Update::Remove, holder.queue, &holder.demand));
        let is_own = victims.iter().any(|(_, reason)| *reason == Reason::InClusterQueue);
        Mode { verdict: if is_own { Verdict::Preempt } else { Verdict::Reclaim }, level: then.level(id, slot, amount) }
    }

    fn shortfall(&self, resource: &'a Name, slot: FlavorResource, amount: Amount) -> FlavorRejection<'a> {
        let (available, member) = self.trial.tree.available(self.id, slot);
        let at = &self.trial.tree.shape.members[member];
        let cohort = (!at.is_queue).then(|| at.name.clone());
        let bound = self.queue.cohort.as_ref().map(|_| Bound { member, slot, cohort, is_limit: at.parent.is_some() });
        FlavorRejection::Short { resource, by: amount - available, bound }
    }

    /// The least is best.
    fn preference(&self, Mode { verdict, level }: Mode) -> (usize, Verdict, usize) {
        match verdict {
            Verdict::Blocked | Verdict::NoFit => (usize::MAX, verdict, level),
            _ => (if self.queue.fungibility.avoids_borrowing { level } else { 0 }, verdict, level),
        }
    }

    fn stops_at(&self, Mode { verdict, level }: Mode) -> bool {
        let fungibility = self.queue.fungibility;
        let is_usable = verdict == Verdict::Fit || (verdict < Verdict::Blocked && fungibility.stops_at_preemption);
        is_usable && (level == 0 || fungibility.stops_at_borrowing)
    }
}

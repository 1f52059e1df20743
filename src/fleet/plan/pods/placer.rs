//! Finding a node for each pod of a set.

use std::{borrow::Cow, iter};

use super::{gang::PodSet, member::Member, topology, trial::Trial};
use crate::{
    model::{Name, TopologyRequest},
    proto::stored::QuotaReservation,
    schedule::{Presence, Query, Slot, Slots, Targets, Update, pods_that_fit, summarize},
};

/// A domain that has the room may still fail the pods' terms. No more than this many are tried.
const MAX_DOMAINS: usize = 8;

pub struct Placer<'s, 'a> {
    pub trial: &'s Trial<'a>,
    pub set: &'s PodSet<'a>,
    pub reservation: Option<&'s QuotaReservation>,
}

/// A node for each pod in turn, or else how many of the pods found one.
type Placed = Result<Vec<Slot>, u32>;

impl Placer<'_, '_> {
    /// With a topology, the pods are packed into as few of its domains as will do. Otherwise they go to the best nodes.
    pub fn place(&self, among: &Slots) -> Placed {
        match self.levels() {
            [] if self.set.count > 1 && self.is_plain() => self.place_in_rounds(among),
            [] if self.set.count > 1 => self.room(among).and_then(|_| self.place_each(among, None)),
            [] => self.place_each(among, None),
            levels => {
                let room = self.room(among)?;
                let anchor =
                    self.set.sibling.iter().flat_map(|it| it.nodes.keys()).find_map(|it| self.trial.nodes.get(it));
                let domains =
                    topology::domains(&self.trial.nodes, &room, levels, self.request(), anchor, self.set.count);
                let mut most = 0;
                for order in domains?.take(MAX_DOMAINS) {
                    match self.fill(&order) {
                        Ok(slots) => return Ok(slots),
                        Err(placed) => most = most.max(placed),
                    }
                }
                Err(most)
            }
        }
    }

    /// The same answer as [`Self::place`] gives, without choosing the nodes where a count will do.
    pub fn fits(&self, among: &Slots) -> Result<(), u32> {
        match self.levels() {
            [] if self.set.count == 1 => self.ask(|query| query.filter(among).feasible().min().map(drop).ok_or(0)),
            [] if self.is_plain() => self.room(among).map(drop),
            _ => self.place(among).map(drop),
        }
    }

    /// Whether the pods would fit these nodes, one each, among the pods that are there. The nodes' own rules are not
    /// asked, since these are nodes that the pods already had.
    pub fn refits(&self, slots: &[Slot]) -> bool {
        let mut nodes = Targets::clone(&self.trial.nodes);
        self.set.each_pod().zip(slots).all(|(member, slot)| {
            let fits = self.ask_on(member, &nodes, |query| !query.feasible_among_pods(&[*slot].into()).is_empty());
            add(&mut nodes, member, *slot, 1);
            fits
        })
    }

    /// Why only `placed` of the pods found a node.
    pub fn describe(&self, placed: u32) -> String {
        let filtered = self.ask(|query| {
            let filtered = query.filter(self.trial.nodes.all());
            filtered.feasible().is_empty().then(|| summarize(query, &filtered))
        });
        let within = match (self.request(), self.levels()) {
            (Some(TopologyRequest::Required(level)), [_, ..]) => format!(" within one {level}"),
            (_, [_, ..]) => " on the nodes that have the labels of its topology".into(),
            (_, []) => String::new(),
        };
        match filtered {
            Some(ruled_out) => format!("no node fits; ruled out: {}", ruled_out.join(", ")),
            None => format!("there is room for only {placed} of {} pods{within}", self.set.count),
        }
    }

    fn levels(&self) -> &[String] {
        self.reservation.map_or(&[], |reservation| &reservation.topology_levels)
    }

    fn request(&self) -> Option<&TopologyRequest> {
        self.set.first().pod.requirements.topology.as_deref()
    }

    /// Whether where one of the pods goes bears on the next only by the resources that it takes.
    fn is_plain(&self) -> bool {
        let is_plain =
            |member: &Member<'_>| !member.pod.has_terms() && !self.trial.nodes.pods.repels(&member.pod.as_seen);
        self.set.first().pod.requirements.host_ports.is_empty() && self.set.members.iter().all(is_plain)
    }

    /// How many of the pods each node has room for. It fails at once if that is too few in all.
    fn room(&self, among: &Slots) -> Result<Vec<(Slot, u32)>, u32> {
        let feasible = self.ask(|query| query.feasible_when_empty(among));
        let room = feasible.iter().map(|it| (it, self.room_on(it)));
        let room: Vec<_> = room.filter(|(_, pods)| *pods > 0).collect();
        match room.iter().fold(0_u32, |sum, (_, pods)| sum.saturating_add(*pods)) {
            total if total < self.set.count => Err(total),
            _ => Ok(room),
        }
    }

    fn room_on(&self, slot: Slot) -> u32 {
        let requirements = &self.set.first().pod.requirements;
        let most = if requirements.host_ports.is_empty() { self.set.count } else { 1 };
        pods_that_fit(&self.trial.nodes, &requirements.requests, slot).min(most)
    }

    /// Takes the nodes in the order given.
    fn fill(&self, order: &[Slot]) -> Placed {
        if !self.is_plain() {
            return self.place_each(&order.iter().collect(), Some(order));
        }
        let slots = order.iter().flat_map(|slot| iter::repeat_n(*slot, self.room_on(*slot) as usize));
        Ok(slots.take(self.set.count as usize).collect())
    }

    /// Ranks the nodes once for many pods. Each of the best takes its share of those that are left, or under
    /// `MostAllocated` all that it can, and then they are ranked again.
    fn place_in_rounds(&self, among: &Slots) -> Placed {
        self.room(among)?;
        let (member, packs) = (self.set.first(), self.trial.fleet.settings().scoring.packs);
        let mut nodes = Targets::clone(&self.trial.nodes);
        let mut slots = Vec::new();
        while let left @ 1.. = self.set.count as usize - slots.len() {
            let best = self
                .ask_on(member, &nodes, |query| query.rank(query.filter(among).feasible()).best(left, &Slots::new()));
            let even = left.checked_div(best.len()).ok_or(slots.len() as u32)?;
            let share = if packs { left } else { even };
            for slot in best {
                let room = pods_that_fit(&nodes, &member.pod.requirements.requests, slot) as usize;
                let count = share.min(room).min(self.set.count as usize - slots.len());
                if count > 0 {
                    add(&mut nodes, member, slot, count as u32);
                    slots.extend(iter::repeat_n(slot, count));
                }
            }
        }
        Ok(slots)
    }

    /// One pod after another, as kube-scheduler would. Each takes the best node, or the first in `order` that it fits.
    fn place_each(&self, among: &Slots, order: Option<&[Slot]>) -> Placed {
        let mut nodes = Cow::Borrowed(&*self.trial.nodes);
        let mut slots = Vec::new();
        for member in self.set.each_pod() {
            let best = self.ask_on(member, &nodes, |query| {
                let filtered = query.filter(among);
                match order {
                    Some(order) => order.iter().copied().find(|slot| filtered.feasible().contains(*slot)),
                    None => query.rank(filtered.feasible()).best(1, &Slots::new()).pop(),
                }
            });
            let slot = best.ok_or(slots.len() as u32)?;
            slots.push(slot);
            if slots.len() < self.set.count as usize {
                add(nodes.to_mut(), member, slot, 1);
            }
        }
        Ok(slots)
    }

    fn ask<T>(&self, ask: impl FnOnce(&Query<'_>) -> T) -> T {
        self.ask_on(self.set.first(), &self.trial.nodes, ask)
    }

    fn ask_on<T>(&self, member: &Member<'_>, nodes: &Targets, ask: impl FnOnce(&Query<'_>) -> T) -> T {
        member.with_query((self.trial.fleet, self.trial), nodes, self.reservation, self.trial.now, ask)
    }
}

fn add(nodes: &mut Targets, member: &Member<'_>, slot: Slot, count: u32) {
    let name: Name = nodes.name(slot).clone();
    nodes.update_pods(&name, Update::Add, member.pod, count, Presence::Running);
}

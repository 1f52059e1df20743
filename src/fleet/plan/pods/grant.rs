//! Giving a gang its quota and its nodes, and taking them from its victims, in a trial.

use std::{collections::BTreeMap, iter, rc::Rc};

use super::{
    allocation::Allocation,
    gang::{Gang, PodSet},
    member::Member,
    placer::Placer,
    trial::Trial,
};
use crate::{
    model::{Decision, Name, Time, WorkloadKey},
    proto::{
        Preemption,
        preemption::Reason,
        stored::{Assignment, QuotaReservation},
    },
    schedule::{Slot, Slots},
};

/// What a gang is to be given.
#[derive(Clone)]
pub struct Grant<'a> {
    /// Each set, with its quota if it needs any.
    pub sets: Vec<(PodSet<'a>, Option<QuotaReservation>)>,
    /// `None` allows every node.
    pub among: Option<Slots>,
    pub victims: Vec<Victim>,
}

/// A gang that is to be evicted.
#[derive(Clone)]
pub struct Victim {
    pub members: Vec<WorkloadKey>,
    pub reason: Reason,
}

/// Only `placed` pods of one of a grant's sets found a node.
#[derive(Clone, Copy)]
pub struct NoRoom {
    set: usize,
    placed: u32,
}

impl<'a> Grant<'a> {
    /// The pod that the victims name as their preemptor, and that lists them.
    pub fn preemptor(&self) -> Option<&Member<'a>> {
        self.members().min_by_key(|member| member.stored.created)
    }

    pub fn members(&self) -> impl Iterator<Item = &Member<'a>> {
        self.sets.iter().flat_map(|(set, _)| &set.members)
    }

    pub fn victim_keys(&self) -> impl Iterator<Item = &WorkloadKey> {
        self.victims.iter().flat_map(|victim| &victim.members)
    }

    /// Whether a victim that stays put holds a node, which only its deletion frees.
    pub fn awaits_deletion(&self, trial: &Trial<'_>) -> bool {
        let stays_put = |key| trial.fleet.pod(key).is_some_and(|(_, pod)| pod.stays_put);
        self.victim_keys().any(|key| stays_put(key) && trial.fleet.decision(key).is_some_and(|it| it.node().is_some()))
    }

    /// When its victims' notice would end. `None` if they go at once.
    pub fn notice_ends(&self, trial: &Trial<'_>) -> Option<Time> {
        let notice = trial.fleet.settings().notice;
        match self.victims.is_empty() || notice.is_zero() {
            true => self.awaits_deletion(trial).then_some(Decision::UNTIL_DELETED),
            false => Some(trial.now.plus(notice)),
        }
    }

    pub fn describe(&self, trial: &Trial<'a>, NoRoom { set, placed }: NoRoom) -> String {
        let (set, reservation) = &self.sets[set];
        Placer { trial, set, reservation: reservation.as_ref() }.describe(placed)
    }
}

impl<'a> Trial<'a> {
    /// Whether the pods would find nodes as things are. The grant's victims are not looked at.
    pub fn fits(&self, grant: &Grant<'a>) -> Result<(), NoRoom> {
        let among = grant.among.as_ref().unwrap_or(self.nodes.all());
        match &grant.sets[..] {
            [(_, Some(_))] if self.nodes.all().is_empty() => Ok(()),
            [(set, reservation)] if !self.evicted.contains_key(&set.first().key) => {
                let placer = Placer { trial: self, set, reservation: reservation.as_ref() };
                placer.fits(among).map_err(|placed| NoRoom { set: 0, placed })
            }
            _ => self.clone().place(grant),
        }
    }

    /// The same, with the victims gone.
    pub fn fits_after_evicting(&self, grant: &Grant<'a>) -> Result<(), NoRoom> {
        let mut trial = self.clone();
        grant.victim_keys().for_each(|victim| trial.release(victim));
        trial.fits(grant)
    }

    /// Carries a grant out, or changes nothing. With a notice time, the victims get their notice and the room is kept.
    pub fn take(&mut self, gang: &Gang<'a>, grant: &Grant<'a>) -> Result<(), NoRoom> {
        match grant.notice_ends(self) {
            Some(until) => self.nominate(gang, grant, until),
            None => self.clone().taken(gang, grant).map(|taken| *self = taken),
        }
    }

    pub(super) fn nominate(&mut self, gang: &Gang<'a>, grant: &Grant<'a>, until: Time) -> Result<(), NoRoom> {
        let then = self.after_notices().taken(gang, grant)?;
        self.mark_victims(gang, grant, Some(until));
        for Member { key, .. } in grant.members() {
            let Allocation { nodes, reservation, .. } = Rc::unwrap_or_clone(then.allocation(key));
            let own = Rc::unwrap_or_clone(self.allocation(key));
            self.set(key, Allocation { nodes, reservation, nominated_until: Some(until), ..own });
        }
        Ok(())
    }

    /// With the victims evicted now, and the gang in their place.
    pub fn taken(mut self, gang: &Gang<'a>, grant: &Grant<'a>) -> Result<Self, NoRoom> {
        self.evict(gang, grant);
        Vec::from_iter(gang.replaced(&self).cloned()).iter().for_each(|key| self.release(key));
        self.place(grant).map(|()| self)
    }

    /// Evicts the victims, and leaves the gang waiting.
    pub fn evict(&mut self, gang: &Gang<'a>, grant: &Grant<'a>) {
        self.mark_victims(gang, grant, None);
    }

    fn mark_victims(&mut self, gang: &Gang<'a>, grant: &Grant<'a>, notice_ends: Option<Time>) {
        let Some(preemptor) = grant.victims.first().and_then(|_| grant.preemptor()) else { return };
        let depth = gang.preemption_depth(self).saturating_add(1);
        let mut own = Allocation { preemption_depth: depth, ..Rc::unwrap_or_clone(self.allocation(&preemptor.key)) };
        for Victim { members, reason } in &grant.victims {
            let mark = Preemption {
                preemptor: Some(preemptor.stored.object.key().to_message()),
                reason: (*reason).into(),
                at: notice_ends.map(Time::to_message),
            };
            for victim in members.iter().filter_map(|key| Member::find(self.fleet, key)) {
                let key = &victim.key;
                let held = self.allocation(key);
                // One that was admitted in this very trial is only not admitted after all.
                let is_real = held.is_held() && (notice_ends.is_some() || self.stored(key).is_held());
                let preemption = if is_real { Some(mark.clone()) } else { held.released().preemption };
                own.preempted.extend(is_real.then(|| victim.stored.object.key().to_message()));
                let marked = Rc::new(match notice_ends {
                    Some(_) => Allocation { preemption, ..Allocation::clone(&held) },
                    None => Allocation { preemption, preemption_depth: depth, ..Allocation::default() },
                });
                if is_real && notice_ends.is_none() {
                    self.evicted.insert(key.clone(), marked.clone());
                }
                self.set(key, marked);
            }
        }
        own.preempted.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        own.preempted.dedup();
        self.set(&preemptor.key, own);
    }

    /// It may leave some sets placed when it fails.
    fn place(&mut self, grant: &Grant<'a>) -> Result<(), NoRoom> {
        self.last_admission += 1;
        for (index, (set, reservation)) in grant.sets.iter().enumerate() {
            let among = grant.among.as_ref().unwrap_or(self.nodes.all());
            let placer = Placer { trial: self, set, reservation: reservation.as_ref() };
            let slots = match self.former_nodes(set, reservation).filter(|slots| placer.refits(slots)) {
                Some(slots) => slots,
                None if reservation.is_some() && self.nodes.all().is_empty() => vec![],
                None => placer.place(among).map_err(|placed| NoRoom { set: index, placed })?,
            };
            let admission_order = if reservation.is_some() { self.last_admission } else { 0 };
            for (member, nodes) in set.members.iter().zip(self.assignments(set, reservation.as_ref(), &slots)) {
                let granted = self.allocation(&member.key).granted(member.pod, nodes, reservation.clone());
                self.set(&member.key, Allocation { admission_order, ..granted });
            }
        }
        Ok(())
    }

    /// The nodes of a set that this trial has evicted and now admits as it was. Given them back, it has never moved.
    fn former_nodes(&self, set: &PodSet<'_>, reservation: &Option<QuotaReservation>) -> Option<Vec<Slot>> {
        let mut slots = Vec::new();
        for Member { key, .. } in &set.members {
            let former = self.evicted.get(key).map(|_| self.stored(key)).filter(|it| it.reservation == *reservation)?;
            for (name, assignment) in &former.nodes {
                slots.extend(iter::repeat_n(self.nodes.slots_of([name]).min()?, assignment.pods() as usize));
            }
        }
        (slots.len() == set.count as usize).then_some(slots)
    }

    /// The nodes of each member, given a node for each pod.
    pub(super) fn assignments(
        &self,
        set: &PodSet<'_>,
        reservation: Option<&QuotaReservation>,
        slots: &[Slot],
    ) -> Vec<BTreeMap<Name, Assignment>> {
        let of_member = |(index, member): (usize, &Member<'_>)| {
            let mut nodes = BTreeMap::<Name, Assignment>::new();
            member.with_gate(self.fleet, reservation, self.now, |gate| {
                for node in slots.iter().skip(index).step_by(set.members.len()).filter_map(|it| self.nodes.at(*it)) {
                    let assignment = nodes.entry(node.name.clone()).or_insert_with(|| gate.assignment(node));
                    assignment.replicas += u32::from(member.pod.is_job);
                }
            });
            nodes
        };
        set.members.iter().enumerate().map(of_member).collect()
    }
}

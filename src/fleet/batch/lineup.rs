//! Giving room and quota to the pods that want them, by priority and then by arrival.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    sync::Arc,
};

use super::{Batch, settle::Leftovers};
use crate::{
    fleet::{
        Event, Fleet,
        agenda::{Item, Opening},
        state::{LineKey, Ticket},
    },
    model::{PodRequirements, TargetKind},
    proto::stored::{Control, Task},
};

/// One pod's try.
#[derive(Default)]
struct Turn {
    /// Set if the pod is on the agenda in its own right.
    item: Option<Item>,
    /// Set if it is the first of the waiting pods that have its needs. The next has a turn only if this one is placed.
    leads: Option<(LineKey, Arc<PodRequirements>)>,
}

impl Batch<'_> {
    /// Tries the `arrivals`, and every waiting pod that the pending opening might let in. Says whether time ran out.
    pub(super) fn call_lineup(&mut self, arrivals: Vec<(Ticket, Item)>, leftovers: &mut Leftovers) -> bool {
        let mut opening = take(&mut self.pending.opening);
        if arrivals.is_empty() && opening.cause.is_none() {
            return false;
        }
        // Nobody may overtake the pods that an earlier batch had no time to try.
        let unfinished = self.fleet.control().wake.clone();
        if let Some(wake) = &unfinished {
            opening.everywhere(&wake.cause.clone().unwrap_or_default());
        }
        let mut turns = leaders(&self.fleet, &opening);
        for (ticket, item) in arrivals {
            turns.entry(ticket).or_default().item = Some(item);
        }
        // A pod that waited for a node fitted none before, so only those that changed can take it now.
        let freed = (!opening.anywhere).then(|| self.fleet.targets(TargetKind::Node).slots_of(&opening.nodes));
        let woken = Item::repair(&opening.cause.unwrap_or_default());

        // A pod that stays where it is does not shorten the next batch's work, so time is not up until one has moved on.
        let mut has_progressed = false;
        while !(has_progressed && (self.out_of_time)())
            && let Some((ticket, Turn { item, leads })) = turns.pop_first()
        {
            let nodes =
                freed.as_ref().filter(|_| item.is_none() && leads.as_ref().is_some_and(|(line, _)| !line.is_queued()));
            has_progressed = item.is_some();
            self.decide(&ticket.pod, item.unwrap_or_else(|| woken.clone()), &BTreeSet::new(), nodes);
            has_progressed |= self.fleet.decision(&ticket.pod).is_some_and(|decision| decision.holds_anything());
            let next = leads.as_ref().and_then(|(line, requirements)| {
                self.fleet.lines.get(line)?.by_requirements.get(requirements)?.get_min()
            });
            if let Some(next) = next.filter(|next| **next > ticket) {
                turns.entry(next.clone()).or_default().leads = leads;
            }
        }

        let is_cut_short = !turns.is_empty();
        let cause = woken.task.cause.filter(|cause| !cause.message.is_empty());
        let first_left = turns.values().find_map(|turn| turn.item.as_ref()?.task.cause.clone());
        let owed = Task { since: self.fleet.revision().0 + 1, cause: cause.or(first_left), ..Task::default() };
        let wake = is_cut_short.then(|| unfinished.clone().unwrap_or(owed));
        if wake != unfinished {
            self.emit(Event::Control(Control { wake, ..self.fleet.control().clone() }));
        }
        leftovers.extend(turns.into_iter().filter_map(|(ticket, turn)| Some((ticket.pod, turn.item?))));
        is_cut_short
    }
}

/// The first pod of each group of equal needs, in the lines that the opening bears on.
fn leaders(fleet: &Fleet, opening: &Opening) -> BTreeMap<Ticket, Turn> {
    let lines: Vec<_> = if opening.anywhere || !opening.nodes.is_empty() {
        fleet.lines.iter().collect()
    } else {
        opening.queues.iter().flat_map(|queue| fleet.lines.of_queue(queue)).filter(|(key, _)| key.is_queued()).collect()
    };
    let open = lines.into_iter().filter(|(key, _)| !key.is_queued() || fleet.route(key).is_ok());
    let groups = open.flat_map(|(key, line)| {
        line.by_requirements.iter().map(move |(requirements, tickets)| (key, requirements, tickets))
    });
    let leader = |(key, requirements, tickets): (&LineKey, &Arc<PodRequirements>, &imbl::OrdSet<Ticket>)| {
        Some((tickets.get_min()?.clone(), Turn { item: None, leads: Some((key.clone(), requirements.clone())) }))
    };
    groups.filter_map(leader).collect()
}

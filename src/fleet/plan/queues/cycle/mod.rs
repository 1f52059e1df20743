//! Kueue's scheduling cycles for one tree of queues, run on a trial until nothing more moves.
//!
//! In each cycle every queue offers its head. All of them search against the same state, and then take turns. As in
//! Kueue, a head that needs victims only evicts them, and competes for the room in the next cycle. The whole run is one
//! plan, so callers see only where it ends.

mod heads;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{
    bounds::Bounds,
    holders::Holders,
    line::Line,
    search::{Choice, Found, MAX_PREEMPTION_DEPTH, Obstacle, Positions},
    turns::{self, Contender},
};
use crate::{
    fleet::{
        dirty::WorkItem,
        plan::{
            Pass, Plan, Planner,
            pods::{Gang, PodSet, Remarks, Trial},
        },
        state::{Fleet, MemberId, QueueOrder, QuotaTree},
    },
    model::{ClusterQueue, WorkloadKey},
    proto::{Cause, cluster_queue::preemption::Policy, preemption::Reason},
    schedule::Update,
};

/// Kueue can evict and readmit the same workload for ever. A preemptor that has lost the room so many times in a row
/// takes it in the turn in which it frees it.
const MAX_LOST_ROUNDS: u32 = MAX_PREEMPTION_DEPTH / 2;

/// Whom to try.
#[derive(Clone, Default)]
pub struct CycleWork {
    /// The leaders of gangs that are dirty in their own right.
    pub arrivals: BTreeMap<WorkloadKey, WorkItem>,
    /// Every waiting workload of the tree, since something has been freed.
    pub is_whole: bool,
}

struct Run<'a> {
    trial: Trial<'a>,
    remarks: Remarks,
    root: MemberId,
    /// The arrivals that have been neither admitted nor parked, and whether the lines have everyone.
    left: CycleWork,
    lines: BTreeMap<MemberId, Line<'a>>,
    /// The queues whose waiting workloads are to be tried, and are not in their lines yet.
    unlisted: BTreeSet<MemberId>,
    /// For the queues in which workloads waited at the start, once all are to be tried.
    bounds: BTreeMap<MemberId, Bounds<'a>>,
    has_evicted: bool,
    holders: Holders,
    /// These are by leader.
    gangs: BTreeMap<WorkloadKey, Rc<Gang<'a>>>,
    parked: BTreeSet<WorkloadKey>,
    served: BTreeSet<WorkloadKey>,
    resumes: BTreeMap<WorkloadKey, Resume>,
    /// The cycle in which each queue's usage last changed.
    changed_in: BTreeMap<MemberId, u64>,
    cycle: u64,
    /// Whether it has done something that a later run will not have to do again.
    has_progressed: bool,
}

/// Where a head that was not admitted goes on with its search for flavors.
struct Resume {
    positions: Positions,
    cycle: u64,
}

struct Head<'a> {
    queue: MemberId,
    policy: &'a ClusterQueue,
    entry: QueueOrder,
    gang: Rc<Gang<'a>>,
    found: Found<'a>,
}

/// What the earlier turns of a cycle have done.
struct Bookings {
    /// With what they booked, and with their victims still there.
    booked: QuotaTree,
    /// The same, with the victims gone.
    freed: QuotaTree,
    victims: BTreeSet<WorkloadKey>,
    has_changed: bool,
    has_parked: bool,
}

/// Also returns what there was no time for.
pub fn run(fleet: &Fleet, root: MemberId, work: &CycleWork, cause: &Cause, pass: &Pass<'_>) -> (Plan, CycleWork) {
    let mut run = Run::new(Trial::new(fleet, pass.now), root, work.clone());
    let mut seen = BTreeSet::new();
    let is_finished = loop {
        // Victims and their preemptor change in one commit.
        let may_stop = run.has_progressed && run.lines.values().all(|line| line.waiting_preemptor().is_none());
        let Some((first, borrowers)) = run.offering_queues() else { break true };
        if may_stop && pass.out_of_time.is_some_and(|out_of_time| out_of_time()) {
            break false;
        }
        match run.cycle(first, borrowers) {
            true => seen.clear(),
            false if seen.insert(run.positions()) => {}
            false => break true,
        }
    };
    if is_finished {
        Vec::from_iter(run.left.arrivals.keys().cloned()).iter().for_each(|key| run.leave_behind(key));
        run.left = CycleWork::default();
    }
    let mut planner = Planner::new(fleet, pass.now);
    run.trial.commit(run.remarks, cause, &mut planner);
    let mut plan = planner.finish();
    // A gang's task in the backlog may be more than its admission.
    let leader = |key: &WorkloadKey| fleet.gang_leader(key, fleet.pod(key)?.1);
    plan.decided.retain(|key| leader(key).is_none_or(|leader| work.arrivals.contains_key(&leader)));
    (plan, run.left)
}

impl<'a> Run<'a> {
    fn new(trial: Trial<'a>, root: MemberId, CycleWork { arrivals, is_whole }: CycleWork) -> Self {
        let (fleet, shape) = (trial.fleet, &trial.fleet.quota_tree().shape);
        let mut run = Self {
            trial,
            remarks: Remarks::default(),
            root,
            left: CycleWork::default(),
            lines: BTreeMap::new(),
            unlisted: BTreeSet::new(),
            bounds: BTreeMap::new(),
            has_evicted: false,
            holders: Holders::default(),
            gangs: BTreeMap::new(),
            parked: BTreeSet::new(),
            served: BTreeSet::new(),
            resumes: BTreeMap::new(),
            changed_in: BTreeMap::new(),
            cycle: 0,
            has_progressed: false,
        };
        arrivals.keys().for_each(|key| run.enqueue(key));
        run.left.arrivals = arrivals;
        // An arrival does not overtake those of its queue that an earlier batch had no time for.
        for (queue, line) in &mut run.lines {
            let pending = fleet.pending().of_cluster_queue(&shape.members[*queue].name);
            pending.for_each(|(_, pending)| line.add_all(pending.untried(), false));
        }
        // The head of a strict queue is never parked, and holds others back.
        let has_head =
            |queue: &MemberId| fleet.pending().of_cluster_queue(&shape.members[*queue].name).next().is_some();
        if is_whole || shape.members[root].strict_queues.iter().any(has_head) {
            run.enqueue_all();
        }
        run
    }

    /// Says whether anyone was admitted, evicted or parked.
    fn cycle(&mut self, first: Vec<MemberId>, borrowers: Vec<MemberId>) -> bool {
        self.cycle += 1;
        let mut heads: Vec<Head<'a>> = first.into_iter().filter_map(|queue| self.head(queue)).collect();
        if !borrowers.is_empty() && !self.will_exhaust(&heads) {
            heads.extend(borrowers.into_iter().filter_map(|queue| self.head(queue)));
        }
        let (booked, freed) = (self.trial.tree.clone(), self.trial.tree.clone());
        let mut bookings = Bookings { booked, freed, victims: BTreeSet::new(), has_changed: false, has_parked: false };
        // Without two heads that have flavors there is nothing to contend for.
        while heads.iter().filter(|head| head.choice().is_some()).nth(1).is_some() {
            let contenders: Vec<_> = heads
                .iter()
                .map(|it| Contender { queue: it.queue, order: &it.gang.order, choice: it.choice() })
                .collect();
            let next = match self.trial.fleet.settings().fair_sharing {
                Some(_) => turns::next_by_share(&bookings.booked, &contenders),
                None => turns::next_by_level(&contenders),
            };
            self.take_turn(heads.swap_remove(next.unwrap_or(0)), &mut bookings);
        }
        heads.into_iter().for_each(|head| self.take_turn(head, &mut bookings));

        if !bookings.victims.is_empty() {
            self.has_evicted = true;
            self.parked.clear();
            self.lines.values_mut().for_each(Line::unpark);
            self.enqueue_all();
            for victim in &bookings.victims {
                let Some(gang) = self.gang(victim) else { continue };
                self.served.remove(&gang.leader().key);
                self.enqueue(victim);
            }
        }
        bookings.has_changed || bookings.has_parked
    }

    fn take_turn(&mut self, Head { queue, policy, entry, gang, found }: Head<'a>, bookings: &mut Bookings) {
        let leader = &gang.leader().key;
        self.resumes.remove(leader);
        let (positions, obstacle) = match found {
            Found::Nothing(obstacle) => (Positions::new(), Some(obstacle)),
            Found::Blocked(choice, obstacle) => {
                if policy.preemption.reclaim != Some(Policy::Any) {
                    bookings.hold_for(queue, &choice);
                }
                (choice.positions, Some(obstacle))
            }
            Found::Ready(choice) if self.admit(queue, policy, &entry, &gang, &choice, bookings) => return,
            Found::Ready(choice) => (choice.positions, None),
        };
        let is_parked = obstacle.is_some() && positions.is_empty() && !policy.strict;
        if !positions.is_empty() {
            self.resumes.insert(leader.clone(), Resume { positions, cycle: self.cycle });
        }
        let Some(obstacle) = obstacle else { return };
        // What keeps out this one need not keep out the next, if it is another pod's anti-affinity or its own depth.
        let is_typical = !self.trial.nodes.pods.repels(&gang.leader().pod.as_seen)
            && gang.preemption_depth(&self.trial) < MAX_PREEMPTION_DEPTH;
        self.explain(&gang, obstacle);
        if let Some(line) = self.lines.get_mut(&queue).filter(|_| is_parked) {
            line.park(&entry, is_typical);
            self.parked.insert(leader.clone());
            bookings.has_parked = true;
        }
    }

    /// Admits a head, or evicts its victims. Says whether it did: an earlier turn may have taken its room or a victim.
    fn admit(
        &mut self,
        queue: MemberId,
        policy: &ClusterQueue,
        entry: &QueueOrder,
        gang: &Gang<'a>,
        Choice { grant, demand, .. }: &Choice<'a>,
        bookings: &mut Bookings,
    ) -> bool {
        let gives_notice = grant.notice_ends(&self.trial).is_some();
        let mut freed = bookings.freed.clone();
        self.trial.refund(&mut freed, gang.replaced(&self.trial).chain(grant.victim_keys()));
        let mut involved = grant.victim_keys().chain(gang.members.iter().map(|member| &member.key));
        let has_room = match gives_notice {
            // Its search has allowed for the other notices, which the bookings do not.
            true => !bookings.has_changed,
            false => !involved.any(|key| bookings.victims.contains(key)) && freed.has_room_for(queue, demand),
        };
        let only_evicts = !gives_notice
            && grant.victims.iter().any(|victim| victim.reason != Reason::OnNode)
            && gang.preemption_depth(&self.trial) < MAX_LOST_ROUNDS;
        let holdings = grant.victim_keys().filter_map(|key| self.trial.allocation(key).reservation.clone());
        let touched: BTreeSet<_> = holdings.filter_map(|it| self.trial.tree.shape.queue(&it.cluster_queue)).collect();
        if has_room && only_evicts && self.trial.fits_after_evicting(grant).is_ok() {
            self.trial.evict(gang, grant);
            self.lines.entry(queue).or_default().preemptor = (!policy.strict).then(|| entry.clone());
        } else if has_room && !only_evicts && self.trial.take(gang, grant).is_ok() {
            self.note_cause(gang, grant.members().map(|member| &member.key));
            self.served.insert(gang.leader().key.clone());
            self.lines.entry(queue).or_default().remove(entry);
            self.bounds.entry(queue).and_modify(|bounds| bounds.note_admitted(gang.order.priority.0));
            self.has_progressed = true;
        } else {
            return false;
        }
        if !gives_notice {
            bookings.freed = freed;
            bookings.victims.extend(grant.victim_keys().cloned());
        }
        bookings.booked.update(Update::Add, queue, demand);
        bookings.freed.update(Update::Add, queue, demand);
        bookings.has_changed = true;
        for changed in touched.into_iter().chain((!only_evicts).then_some(queue)) {
            self.holders.forget(changed);
            self.changed_in.insert(changed, self.cycle);
        }
        true
    }

    /// An arrival's decision has its own cause. Says whether it is one.
    fn note_cause<'k>(&mut self, gang: &Gang<'a>, members: impl Iterator<Item = &'k WorkloadKey>) -> bool {
        let fleet = self.trial.fleet;
        let arrival = self.left.arrivals.remove(&gang.leader().key).map(|item| item.task);
        let Some(task) = arrival.or_else(|| fleet.task(&gang.leader().key).cloned()) else { return false };
        members.for_each(|key| self.remarks.cause(key, task.cause.clone()));
        true
    }

    /// A decision is rewritten if its reason changes, or if its workload is dirty.
    fn explain(&mut self, gang: &Gang<'a>, obstacle: Obstacle<'a>) {
        let sets = gang.wanting(&self.trial);
        let members = || sets.iter().flat_map(|set: &PodSet<'a>| &set.members);
        // A task that stands for the whole tree is stored again if the run stops, so finishing it is no progress.
        let is_for_tree = self.trial.fleet.task(&gang.leader().key).is_some_and(|task| task.afresh);
        let was_arrival = self.left.arrivals.contains_key(&gang.leader().key) && !is_for_tree;
        let is_dirty = self.note_cause(gang, members().map(|member| &member.key));
        self.has_progressed |= was_arrival || (is_dirty && !gang.leader().pod.is_gang() && !self.left.is_whole);
        let says_so = |key: &WorkloadKey| {
            self.trial.fleet.decision(key).is_some_and(|it| it.summary.reason == obstacle.reason())
                && !self.remarks.has(key)
        };
        if is_dirty || !members().all(|member| says_so(&member.key) && !self.trial.has_changed(&member.key)) {
            let wait = obstacle.into_wait(&self.trial, gang);
            members().for_each(|member| self.remarks.wait(&member.key, member.pod, &wait));
        }
    }

    /// For an arrival that never became its queue's head, or that others' bookings kept out.
    fn leave_behind(&mut self, key: &WorkloadKey) {
        let Some(gang) = self.gang(key) else { return };
        let sets = gang.wanting(&self.trial);
        self.note_cause(&gang, sets.iter().flat_map(|set| &set.members).map(|member| &member.key));
    }
}

impl<'a> Head<'a> {
    fn choice(&self) -> Option<&Choice<'a>> {
        match &self.found {
            Found::Ready(choice) | Found::Blocked(choice, _) => Some(choice),
            Found::Nothing(_) => None,
        }
    }
}

impl Bookings {
    /// A head that is blocked keeps later turns from taking the quota that it waits for, as far as it has a right to it.
    fn hold_for(&mut self, queue: MemberId, choice: &Choice<'_>) {
        for (slot, amount) in &choice.demand {
            let may_borrow =
                if choice.level == 0 { Some(0) } else { self.booked.shape.limits(queue, *slot).borrowing_limit };
            let most = may_borrow.map_or(*amount, |limit| (limit - self.booked.excess(queue, *slot)).clamp(0, *amount));
            self.booked.add(queue, *slot, most);
            self.freed.add(queue, *slot, most);
        }
    }
}

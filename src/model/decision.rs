//! The stored answer for one workload, and the differences that the log records.

use super::{Assignments, Kind, Name, Revision, Time, WorkloadKey};
use crate::proto::{
    self as pb,
    change::removal::Reason,
    decision::{Displaced, Hold, Proposal, State},
    pod::status::Phase,
    stored::{Assignment, Delta, Summary, TargetDelta},
};

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    pub summary: Summary,
    pub targets: Assignments,
}

impl Decision {
    /// The reasons of a decision that is set aside.
    pub const SCHEDULER_ERROR: &str = "SchedulerError";
    pub const CEL_TOO_COSTLY: &str = "CelCostLimitExceeded";
    /// The reason of a decision that holds a target for approval.
    pub const AWAITING_APPROVAL: &str = "AwaitingApproval";
    /// The reason of a placement between its adoption of a decision and the repair that follows.
    pub const ADOPTED: &str = "Adopted";
    /// The end of the notice to victims that stay put. No time ends it, but only their deletion.
    pub const UNTIL_DELETED: Time = Time::LAST;
    /// The reason of a victim that has just been evicted.
    pub const PREEMPTED: &str = "Preempted";
    /// The reason of a pod that no node can take.
    pub const UNSCHEDULABLE: &str = "Unschedulable";
    /// The reasons of a pod that is not tried until its group is complete, or its Job has a place for it.
    pub const WAITING_FOR_GROUP: &str = "WaitingForGroup";
    pub const WAITING_FOR_JOB: &str = "WaitingForJob";
    /// The reason of a pod that its Job's decision counts, so that it takes nothing by itself.
    pub const PLACED_WITH_JOB: &str = "PlacedWithJob";

    /// `None` if the workload ended.
    pub fn after(before: Option<&Self>, delta: &Delta) -> Option<Self> {
        Some(Self::moved(before, delta.after.as_ref()?, delta, |target| target.after))
    }

    /// `None` if the decision was new.
    pub fn before(after: Option<&Self>, delta: &Delta) -> Option<Self> {
        Some(Self::moved(after, delta.before.as_ref()?, delta, |target| target.before))
    }

    fn moved(
        from: Option<&Self>,
        summary: &Summary,
        delta: &Delta,
        side: fn(&TargetDelta) -> Option<Assignment>,
    ) -> Self {
        let mut targets = from.map(|decision| decision.targets.clone()).unwrap_or_default();
        for target in &delta.targets {
            match side(target) {
                Some(assignment) => targets.insert(Name::from(&target.name), assignment),
                None => targets.remove(target.name.as_str()),
            }
        }
        Self { summary: summary.clone(), targets }
    }

    /// A pod's node.
    pub fn node(&self) -> Option<&Name> {
        self.targets.first()
    }

    /// Whether room is kept for it while its victims are under notice.
    pub fn is_nominated(&self) -> bool {
        self.summary.nomination.is_some()
    }

    pub fn is_with_job(&self) -> bool {
        self.summary.is_with_job()
    }

    /// Whether it has a target or quota.
    pub fn holds_anything(&self) -> bool {
        !self.targets.is_empty() || self.summary.reservation.is_some()
    }

    /// The holds on its targets.
    pub fn holds(&self) -> impl Iterator<Item = Hold> {
        self.targets.values().map(Assignment::held).filter(|hold| *hold != Hold::Unspecified)
    }

    /// Whether Berth failed to decide it, and left its targets as they were.
    pub fn is_set_aside(&self) -> bool {
        [Self::SCHEDULER_ERROR, Self::CEL_TOO_COSTLY].contains(&self.summary.reason.as_str())
    }

    /// Whether it came with a snapshot, rather than being made by Berth.
    pub fn is_imported(&self) -> bool {
        self.summary.version == 0
    }

    pub fn to_message(&self, key: &WorkloadKey) -> pb::Decision {
        pb::Decision {
            targets: self.targets.iter().map(|(name, assignment)| assignment.to_message(name)).collect(),
            groups: if self.summary.kind() == Kind::Placement { self.groups() } else { vec![] },
            ..self.summary.to_message(&key.namespace, &key.name)
        }
    }

    fn groups(&self) -> Vec<pb::decision::Group> {
        let Summary { group_names: names, group_size, .. } = &self.summary;
        let mut by_index = vec![Vec::new(); names.len() + 1];
        for (cluster, assignment) in self.targets.iter() {
            by_index[names.len().min(assignment.group_index as usize)].push(cluster);
        }
        let size = if *group_size == 0 { usize::MAX } else { *group_size as usize };
        let names = names.iter().map(String::as_str).chain([""]);
        let cuts = names.zip(&by_index).flat_map(|(name, clusters)| clusters.chunks(size).map(move |cut| (name, cut)));
        let group = |((name, cut), index): ((&str, &[&Name]), i32)| pb::decision::Group {
            name: name.into(),
            index,
            targets: cut.iter().map(|name| name.to_string()).collect(),
        };
        let groups: Vec<_> = cuts.zip(0..).map(group).collect();
        // As in OCM, a decision with no clusters has one empty group.
        if groups.is_empty() { vec![pb::decision::Group::default()] } else { groups }
    }
}

impl Summary {
    pub fn is_with_job(&self) -> bool {
        self.reason == Decision::PLACED_WITH_JOB
    }

    /// Without targets and groups.
    pub fn to_message(&self, namespace: &str, name: &str) -> pb::Decision {
        let Self {
            kind,
            state,
            satisfied,
            reason,
            message,
            version,
            labels,
            group_names: _,
            group_size: _,
            reservation: _,
            moves: _,
            lost: _,
            proposed_clusters: _,
            wants_room: _,
            preemption,
            preempted,
            nomination,
            admission_order: _,
            preemption_depth: _,
            eviction,
            workload_revision,
            loss: _,
        } = self;
        // A finished pod is stored as Pending, with its phase as the reason.
        let is_finished = matches!(Phase::from_str_name(reason), Some(Phase::Succeeded | Phase::Failed));
        pb::Decision {
            namespace: namespace.into(),
            name: name.into(),
            kind: *kind,
            state: if is_finished { State::Finished.into() } else { *state },
            targets: vec![],
            groups: vec![],
            satisfied: *satisfied,
            reason: reason.clone(),
            message: message.clone(),
            version: *version,
            labels: labels.clone(),
            admission: self.admission(),
            displaced: self.displaced(),
            proposed: self.proposed(),
            preemption: preemption
                .as_deref()
                .map(|it| pb::Preemption { at: it.deadline().map(Time::to_message), ..it.clone() }),
            preempted: preempted.clone(),
            nominated_nodes: nomination.iter().flat_map(|it| it.nodes.keys()).cloned().collect(),
            eviction: eviction.as_deref().cloned(),
            workload_revision: *workload_revision,
        }
    }

    pub fn admission(&self) -> Option<pb::Admission> {
        let held = self.reservation.as_ref()?;
        Some(pb::Admission { cluster_queue: held.cluster_queue.clone(), flavors: held.flavors.clone() })
    }

    /// The lost clusters that will fail back, but for those whose handover has begun.
    pub fn displaced(&self) -> Vec<Displaced> {
        let is_joining = |name: &str| self.moves.iter().any(|it| it.to == name && it.ends_at.is_some());
        let waiting = self.lost.iter().filter(|lost| lost.fails_back && !is_joining(&lost.name));
        let to_message = |micros| Time::from_micros(micros).to_message();
        waiting.map(|lost| Displaced { name: lost.name.clone(), returns_at: lost.returns_at.map(to_message) }).collect()
    }

    fn proposed(&self) -> Option<Proposal> {
        let unapproved = self.moves.iter().filter(|it| !it.approved && it.ends_at.is_none());
        (self.reason == Decision::AWAITING_APPROVAL).then(|| Proposal {
            added: self.proposed_clusters.clone(),
            removed: unapproved.map(|it| it.from.clone()).collect(),
        })
    }
}

impl pb::Preemption {
    /// When the victim's notice ends, if a time ends it.
    pub(crate) fn deadline(&self) -> Option<Time> {
        Time::parse(self.at.as_ref()?).ok().filter(|end| *end != Decision::UNTIL_DELETED)
    }
}

impl Assignment {
    /// How many pods a pod or a Job has on the node.
    pub fn pods(&self) -> u32 {
        self.replicas.max(1)
    }

    pub fn deadline(&self) -> Option<Time> {
        self.expires_at.map(Time::from_micros)
    }

    fn to_message(self, name: &str) -> pb::decision::Target {
        pb::decision::Target {
            name: name.into(),
            expires_at: self.deadline().map(Time::to_message),
            held: self.held,
            phase: self.phase,
            replicas: self.replicas,
        }
    }
}

impl Delta {
    /// The sum of the changes from one decision to a later one. Of the reasons for a removal it knows only a failback.
    pub fn between(key: &WorkloadKey, before: &Decision, after: &Decision) -> Self {
        let change = |(name, old, new): (Name, _, _)| {
            let stood_in = after.summary.lost.iter().any(|lost| lost.name == name && lost.reason() == Reason::Failback);
            let reason = if stood_in { Reason::Failback } else { Reason::Unspecified };
            TargetDelta { name: name.to_string(), before: old, after: new, why: String::new(), reason: reason.into() }
        };
        Self {
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            before: Some(before.summary.clone()),
            after: Some(after.summary.clone()),
            targets: before.targets.diff(&after.targets).into_iter().map(change).collect(),
            ..Self::default()
        }
    }

    pub fn key(&self) -> WorkloadKey {
        WorkloadKey::new(&self.namespace, &self.name)
    }

    pub fn added(&self) -> Vec<String> {
        self.targets.iter().filter(|target| target.before.is_none()).map(|target| target.name.clone()).collect()
    }

    pub fn removed(&self) -> Vec<String> {
        self.removals().map(|target| target.name.clone()).collect()
    }

    fn removals(&self) -> impl Iterator<Item = &TargetDelta> {
        self.targets.iter().filter(|target| target.after.is_none())
    }

    /// The decision without its groups, and with only the targets that came or whose deadline or hold changed.
    pub fn to_brief_message(&self) -> pb::Decision {
        let summary = self.after.as_ref().or(self.before.as_ref());
        pb::Decision {
            targets: self.targets.iter().filter_map(|target| Some(target.after?.to_message(&target.name))).collect(),
            ..summary.map(|summary| summary.to_message(&self.namespace, &self.name)).unwrap_or_default()
        }
    }

    pub fn to_change(&self, revision: Revision, time: Time) -> pb::Change {
        let removal = |target: &TargetDelta| pb::change::Removal {
            target: target.name.clone(),
            why: target.why.clone(),
            reason: target.reason,
        };
        pb::Change {
            revision: revision.0,
            time: Some(time.to_message()),
            decision: Some(self.to_brief_message()),
            added: self.added(),
            removed: self.removals().map(removal).collect(),
            cause: self.cause.clone(),
            ended: self.after.is_none(),
        }
    }
}

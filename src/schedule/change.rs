//! The ways in which a target can change.
//!
//! Each filter and scorer lists those that can alter its answer, as kube-scheduler's plugins register cluster events.
//! A workload is looked at again only after a change that one of its own has listed.

use std::collections::BTreeSet;

use crate::{
    cel,
    model::{Labels, Lookup, Name, ScoredResource, Severity, Taint, Target, TargetKind},
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum TargetChange {
    /// It was created or deleted, which every workload is taken to have listed.
    Existence,
    /// A cluster's `deletionTimestamp`, or a node's `unschedulable`.
    Closed,
    Label(Name),
    AnyLabel,
    /// A label that some cluster set selects by.
    SetLabel,
    Claim(Name),
    /// A taint that evicts or bars came or went. One whose times changed did both.
    TaintAdded,
    TaintRemoved,
    /// What a cluster is ranked by.
    Allocatable(ScoredResource),
    AddOnScores,
    /// Its `allocatable` changed, or a workload gave up room on it.
    FreeResources,
    /// A part of a cluster as CEL sees it. It stays last, so that it is the greatest.
    Cel(cel::Field),
}

/// What an edit did to a target.
#[derive(Default)]
pub struct TargetDiff {
    /// Those that the two versions of the target show. Sets, add-on scores and CEL are the caller's to add.
    pub changes: BTreeSet<TargetChange>,
    pub taints_added: Vec<Taint>,
    pub taints_removed: Vec<Taint>,
}

impl TargetDiff {
    pub fn between(before: Option<&Target>, after: Option<&Target>) -> Self {
        let (Some(before), Some(after)) = (before, after) else {
            let changes = before.or(after).map(|_| TargetChange::Existence).into_iter().collect();
            return Self { changes, ..Self::default() };
        };
        let only_in = |these: &Target, others: &Target| -> Vec<Taint> {
            these.taints.iter().filter(|taint| !others.taints.contains(taint)).cloned().collect()
        };
        let (taints_added, taints_removed) = (only_in(after, before), only_in(before, after));
        let any_blocks = |taints: &[Taint]| taints.iter().any(|taint| taint.severity() != Severity::Discourages);

        let mut changes = BTreeSet::new();
        changes.extend(changed_keys(&before.labels, &after.labels).map(TargetChange::Label));
        changes.extend(
            (before.kind == TargetKind::Node && before.labels != after.labels).then_some(TargetChange::AnyLabel),
        );
        changes.extend(changed_keys(&before.claims, &after.claims).map(TargetChange::Claim));
        changes.extend((before.closed != after.closed).then_some(TargetChange::Closed));
        changes.extend(any_blocks(&taints_added).then_some(TargetChange::TaintAdded));
        changes.extend(any_blocks(&taints_removed).then_some(TargetChange::TaintRemoved));
        changes.extend((before.allocatable != after.allocatable).then_some(TargetChange::FreeResources));
        let rescored = ScoredResource::ALL.into_iter().filter(|it| before.scored(*it) != after.scored(*it));
        changes.extend(rescored.map(TargetChange::Allocatable));
        Self { changes, taints_added, taints_removed }
    }

    /// Whether the workloads on the target might have to go, or go at another time.
    pub fn may_evict(&self) -> bool {
        self.changes.contains(&TargetChange::Existence)
            || self.taints_added.iter().chain(&self.taints_removed).any(|taint| taint.severity() == Severity::Evicts)
    }
}

fn changed_keys<'a>(before: &'a Labels, after: &'a Labels) -> impl Iterator<Item = Name> {
    let keys = before.iter().chain(after.iter()).map(|(key, _)| key);
    keys.filter(|key| before.value(key) != after.value(key)).cloned()
}

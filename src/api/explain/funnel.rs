//! How many targets each rule removed.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::{
    proto::{explain_response::Stage, rejection::Rule},
    schedule::{Query, Slots},
};

/// A target counts under the first rule that removes it. A rule that removes none has no stage.
pub fn stages(query: &Query<'_>, all: &Slots, rejected: &Slots) -> Vec<Stage> {
    let mut reasons: BTreeMap<Rule, BTreeMap<String, u32>> = BTreeMap::new();
    for (slot, target) in query.context.targets.each(rejected) {
        if let Some(first) = query.reasons(slot, target).first() {
            *reasons.entry(first.rule()).or_default().entry(first.to_string()).or_default() += 1;
        }
    }
    let mut remaining = all.len() as u32;
    let stage = |rule: Rule| {
        let counts = reasons.remove(&rule)?;
        let removed: u32 = counts.values().sum();
        remaining -= removed;
        let (example, _) = counts.into_iter().min_by_key(|(_, count)| Reverse(*count))?;
        Some(Stage { rule: rule.into(), removed, remaining, example })
    };
    query.profile.rules().filter_map(stage).collect()
}

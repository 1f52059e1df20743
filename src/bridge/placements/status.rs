//! A Placement's status, as OCM's controller writes it.

use serde_json::{Value, json};

use super::pages::Page;
use crate::{
    bridge::{
        cache::Object,
        json::{Json, condition},
        resource::Key,
        write::{Verb, Write},
    },
    model::Decision,
    proto as pb,
};

/// Why Berth has set the placement aside, if it has.
pub fn fault(decision: &pb::Decision) -> Option<&str> {
    [Decision::SCHEDULER_ERROR, Decision::CEL_TOO_COSTLY]
        .contains(&decision.reason.as_str())
        .then_some(&decision.message)
}

/// With no decision, only the condition `PlacementMisconfigured` is written.
pub fn next_write(
    key: &Key,
    placement: &Object,
    decided: Option<(&pb::Decision, &[Page<'_>])>,
    fault: Option<&str>,
    now: &str,
) -> Option<Write> {
    let mut status = placement["status"].clone();
    let mut conditions = status["conditions"].items().to_vec();
    let mut set = |wanted @ [kind, ..]: [&str; 4]| {
        let wanted = condition(placement, wanted, now);
        match conditions.iter_mut().find(|it| it["type"] == kind) {
            Some(stored) if ["status", "reason", "message"].iter().all(|it| stored[it] == wanted[it]) => {}
            Some(stored) => *stored = wanted,
            None => conditions.push(wanted),
        }
    };
    set(match fault {
        Some(fault) => ["PlacementMisconfigured", "True", "Misconfigured", fault],
        None => ["PlacementMisconfigured", "False", "Succeedconfigured", "Placement configurations check pass"],
    });
    if let Some((decision, pages)) = decided {
        set(match decision.satisfied {
            true => ["PlacementSatisfied", "True", &decision.reason, "All cluster decisions scheduled"],
            false => ["PlacementSatisfied", "False", &decision.reason, fault.unwrap_or(&decision.message)],
        });
        let group = |pages: &[Page<'_>]| {
            Some(json!({
                "decisionGroupIndex": pages.first()?.group.index,
                "decisionGroupName": pages.first()?.group.name,
                "clusterCount": pages.iter().map(|page| page.clusters.len()).sum::<usize>(),
                "decisions": pages.iter().map(|page| page.key.name.as_str()).collect::<Value>(),
            }))
        };
        status["numberOfSelectedClusters"] = decision.targets.len().into();
        status["decisionGroups"] =
            pages.chunk_by(|one, next| one.group.index == next.group.index).filter_map(group).collect();
    }
    status["conditions"] = conditions.into();
    (status != placement["status"]).then(|| Write::new(key, placement, Verb::ReplaceStatus(status)))
}

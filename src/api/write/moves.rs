//! `Rebalance`, `Rollback`, `Approve` and `ReportReady`.

use std::collections::BTreeMap;

use super::{Options, Simulation, Write};
use crate::{
    api::{Caller, DecisionFilter, Scope, View, forecast::without_backlog, page::abridge},
    fleet::{Action, Batch, Command, Note, Outcome, Rebalance, Shares, differs, intended_shares},
    model::{Decision, Kind, Refusal, Within, WorkloadKey, check_subdomain, limits},
    proto::{self as pb, change::removal::Reason, rollback_response::Unrestored},
};

const DEFAULT_PASSES: u32 = 10;

/// Works the moves out on the view. The command then asks each placement for its result.
pub fn rebalance(
    view: &View<'_>,
    request: &pb::RebalanceRequest,
    caller: &Caller,
) -> Result<Write<pb::RebalanceResponse>, Refusal> {
    let pb::RebalanceRequest { namespace, name, selector, all, max_passes, reason, dry_run, force } = request;
    // Leaving everything out must not move the whole fleet.
    if [!name.is_empty(), !selector.trim().is_empty(), *all].into_iter().filter(|given| *given).count() != 1 {
        return Err(Refusal::invalid("give one of a name, a selector and all").within("name"));
    }
    if *max_passes > limits::REBALANCE_PASSES {
        return Err(Refusal::too_large(format!("must be at most {}", limits::REBALANCE_PASSES)).within("maxPasses"));
    }
    let fleet = without_backlog(view);
    let filter = DecisionFilter::new(namespace, name, selector, "", &caller.scope)?;
    let placements = selected(&View { fleet: &fleet, ..*view }, &filter)?;
    let passes = if *max_passes == 0 { DEFAULT_PASSES } else { *max_passes };
    let Rebalance { shares, unsettled } = crate::fleet::rebalance(&fleet, &placements, passes, view.now);

    let changed: Vec<String> = shares.keys().map(ToString::to_string).collect();
    let warnings = Vec::from_iter(placements.is_empty().then(|| "no placement matches".to_owned()));
    let options = Options { reason: reason.clone(), dry_run: *dry_run, force: *force };
    Write::new(Action::Reassign(Reason::Rebalance, shares), options, caller, move |outcome, simulation: Simulation| {
        let mut size_limit = simulation.size_limit();
        let listed_unsettled = size_limit.fill(unsettled.iter().map(ToString::to_string));
        let listed_changed = size_limit.fill(changed.iter().cloned());
        pb::RebalanceResponse {
            omitted: (changed.len() + unsettled.len() - listed_changed.len() - listed_unsettled.len()) as u32,
            changed: listed_changed,
            unsettled: listed_unsettled,
            disruption: Some(outcome.disruption),
            forecast: simulation.forecast,
            warnings: abridge([warnings.clone(), outcome.warnings].concat()),
            revision: outcome.revision.0,
        }
    })
}

/// The workloads whose past a rollback needs.
pub fn rollback_filter(request: &pb::RollbackRequest, scope: &Scope) -> Result<DecisionFilter, Refusal> {
    request.to.ok_or_else(Refusal::required).within("to")?;
    DecisionFilter::new(&request.namespace, &request.name, &request.selector, "", scope)
}

/// `past` gives a workload's decision at the time to go back to. A placement that did not exist then is left alone.
pub fn rollback<'p>(
    view: &View<'_>,
    request: &pb::RollbackRequest,
    caller: &Caller,
    past: impl Fn(&WorkloadKey) -> Option<&'p Decision>,
) -> Result<Write<pb::RollbackResponse>, Refusal> {
    let pb::RollbackRequest { reason, dry_run, force, to: _, namespace: _, name: _, selector: _ } = request;
    let placements = selected(view, &rollback_filter(request, &caller.scope)?)?;
    let warnings = Vec::from_iter(placements.is_empty().then(|| "no placement matches".to_owned()));
    let earlier = |key: WorkloadKey| {
        let shares = intended_shares(past(&key).filter(|decision| decision.summary.kind() == Kind::Placement)?);
        differs(view.fleet.decision(&key)?, &shares).then_some((key, shares))
    };
    let shares: BTreeMap<WorkloadKey, Shares> = placements.into_iter().filter_map(earlier).collect();

    // Which clusters are feasible now shows only by trying.
    let mut batch = Batch::unhurried(without_backlog(view), view.now);
    batch.simulate(&Command { action: Action::Reassign(Reason::Rollback, shares.clone()), note: Note::default() })?;
    let (after, _) = batch.finish();
    let mut restorable = BTreeMap::new();
    let mut unrestored = Vec::new();
    for (key, shares) in &shares {
        let Some((now, before)) = after.decision(key).zip(view.fleet.decision(key)) else { continue };
        if (&now.targets, &now.summary.moves) != (&before.targets, &before.summary.moves) {
            restorable.insert(key.clone(), shares.clone());
        }
        let is_coming = |cluster: &String| {
            now.summary.moves.iter().any(|it| it.to == *cluster) || now.summary.proposed_clusters.contains(cluster)
        };
        // Shares can be compared only if the placement has not been scaled since.
        let has = intended_shares(now);
        let is_same_size = has.values().sum::<u32>() == shares.values().sum::<u32>();
        let is_restored =
            |cluster: &String| has.get(cluster).is_some_and(|share| !is_same_size || *share >= shares[cluster]);
        let clusters: Vec<String> = shares.keys().filter(|it| !is_restored(it) && !is_coming(it)).cloned().collect();
        if !clusters.is_empty() {
            unrestored.push(Unrestored { namespace: key.namespace.to_string(), name: key.name.to_string(), clusters });
        }
    }

    let options = Options { reason: reason.clone(), dry_run: *dry_run, force: *force };
    // The others are left out of the command, which would end their failbacks.
    let changed: Vec<String> = restorable.keys().map(ToString::to_string).collect();
    Write::new(
        Action::Reassign(Reason::Rollback, restorable),
        options,
        caller,
        move |outcome, simulation: Simulation| {
            let mut size_limit = simulation.size_limit();
            let listed_unrestored = size_limit.fill(unrestored.iter().cloned());
            let listed_changed = size_limit.fill(changed.iter().cloned());
            pb::RollbackResponse {
                omitted: (changed.len() + unrestored.len() - listed_changed.len() - listed_unrestored.len()) as u32,
                changed: listed_changed,
                unrestored: listed_unrestored,
                disruption: Some(outcome.disruption),
                forecast: simulation.forecast,
                warnings: abridge([warnings.clone(), outcome.warnings].concat()),
                revision: outcome.revision.0,
            }
        },
    )
}

/// The placements that a filter matches, in name order.
fn selected(view: &View<'_>, filter: &DecisionFilter) -> Result<Vec<WorkloadKey>, Refusal> {
    if let Some(key) = filter.only().filter(|key| view.fleet.placement(key).is_none()) {
        return Err(Refusal::not_found(format!("there is no placement named {key}")));
    }
    Ok(filter
        .select(view.fleet, None)
        .map(|(key, _)| key.clone())
        .filter(|key| view.fleet.placement(key).is_some())
        .collect())
}

pub fn approve(request: pb::ApproveRequest, caller: &Caller) -> Result<Write<pb::ApproveResponse>, Refusal> {
    let pb::ApproveRequest { namespace, name, version, reason } = request;
    let key = WorkloadKey::parse(&namespace, &name)?;
    caller.scope.check(&key.namespace)?;
    Write::new(Action::Approve(key, version), Options::because(reason), caller, |outcome: Outcome, _| {
        pb::ApproveResponse {
            decision: decision(&outcome),
            disruption: Some(outcome.disruption),
            warnings: outcome.warnings,
            revision: outcome.revision.0,
        }
    })
}

pub fn report_ready(
    request: pb::ReportReadyRequest,
    caller: &Caller,
) -> Result<Write<pb::ReportReadyResponse>, Refusal> {
    let pb::ReportReadyRequest { namespace, name, target, reason } = request;
    let key = WorkloadKey::parse(&namespace, &name)?;
    caller.scope.check(&key.namespace)?;
    check_subdomain(&target).within("target")?;
    Write::new(Action::ReportReady(key, target.into()), Options::because(reason), caller, |outcome: Outcome, _| {
        pb::ReportReadyResponse {
            decision: decision(&outcome),
            disruption: Some(outcome.disruption),
            revision: outcome.revision.0,
        }
    })
}

fn decision(outcome: &Outcome) -> Option<pb::Decision> {
    let (stored, decision) = outcome.placed.as_ref()?;
    Some(decision.as_ref()?.to_message(&stored.object.key().workload()))
}

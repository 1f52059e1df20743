//! `GetDecision` and `ListDecisions`, and the filter that watches and history share with them.

use std::{ops::Bound, sync::Arc};

use super::{
    Scope, View,
    page::{page, resume_after},
};
use crate::{
    fleet::Fleet,
    model::{Decision, Kind, Name, ObjectKey, Refusal, Selector, Within, WorkloadKey, check_subdomain},
    proto::{self as pb, stored::Delta},
};

pub fn get_decision(view: &View<'_>, request: &pb::GetDecisionRequest) -> Result<pb::GetDecisionResponse, Refusal> {
    let key = WorkloadKey::parse(&request.namespace, &request.name)?;
    view.scope.check(&key.namespace)?;
    let decision =
        view.fleet.decision(&key).ok_or_else(|| Refusal::not_found(format!("there is no decision for {key}")))?;
    Ok(pb::GetDecisionResponse {
        decision: Some(view.scope.redacted(decision.to_message(&key))),
        revision: view.revision(),
        stale: view.stale,
    })
}

pub fn list_decisions(
    view: &View<'_>,
    request: &pb::ListDecisionsRequest,
) -> Result<pb::ListDecisionsResponse, Refusal> {
    let filter = DecisionFilter::of_list(request, view.scope)?;
    let selected = filter.select(view.fleet, resume_after(&request.page_token)?);
    Ok(page_of_decisions(selected, request, view.scope)?.with_revision(view.revision()).with_stale(view.stale))
}

/// Takes the decisions that the request's filter selects, in order.
pub fn page_of_decisions<'a>(
    selected: impl Iterator<Item = (&'a WorkloadKey, &'a Arc<Decision>)>,
    request: &pb::ListDecisionsRequest,
    scope: &Scope,
) -> Result<pb::ListDecisionsResponse, Refusal> {
    let pb::ListDecisionsRequest { page_size, page_token, unsatisfied, held, .. } = request;
    let after = resume_after(page_token)?;
    let listed = selected.filter(|(key, decision)| {
        Some(*key) > after.as_ref()
            && !(*unsatisfied && decision.summary.satisfied)
            && (!held || decision.holds().next().is_some())
    });
    let (decisions, next_page_token) =
        page(listed.map(|(key, decision)| (key.clone(), scope.redacted(decision.to_message(key)))), *page_size);
    Ok(pb::ListDecisionsResponse { decisions, next_page_token, ..Default::default() })
}

#[derive(Debug, Clone)]
pub struct DecisionFilter {
    /// An empty name stands for the whole namespace, and an empty namespace for all.
    workload: WorkloadKey,
    selector: Selector,
    target: Option<Name>,
    scope: Scope,
}

impl DecisionFilter {
    /// An empty argument narrows nothing, except that a name with no namespace is in `default`.
    pub fn new(namespace: &str, name: &str, selector: &str, target: &str, scope: &Scope) -> Result<Self, Refusal> {
        let workload = match (namespace, name) {
            ("", "") => WorkloadKey::default(),
            (_, "") => WorkloadKey::new(ObjectKey::namespace_of(Kind::Pod, namespace).within("namespace")?, ""),
            _ => WorkloadKey::parse(namespace, name)?,
        };
        scope.check(&workload.namespace)?;
        let target = (!target.is_empty())
            .then(|| check_subdomain(target).map(|()| target.into()))
            .transpose()
            .within("target")?;
        Ok(Self { workload, selector: selector.parse().within("selector")?, target, scope: scope.clone() })
    }

    pub fn of_list(request: &pb::ListDecisionsRequest, scope: &Scope) -> Result<Self, Refusal> {
        Self::new(&request.namespace, "", &request.selector, &request.target, scope)
    }

    /// Whether the selector matches the workload's labels on either side of a change.
    pub fn selects(&self, delta: &Delta) -> bool {
        delta.before.iter().chain(&delta.after).any(|summary| self.selector.matches(&summary.labels))
    }

    /// The one workload that it names, if it does.
    pub fn only(&self) -> Option<&WorkloadKey> {
        Some(&self.workload).filter(|workload| !workload.name.is_empty())
    }

    /// Whether any decision of this workload could match.
    pub fn covers(&self, key: &WorkloadKey) -> bool {
        self.spans(key) && self.scope.allows(&key.namespace)
    }

    fn spans(&self, key: &WorkloadKey) -> bool {
        let WorkloadKey { namespace, name } = &self.workload;
        (namespace.is_empty() || *namespace == key.namespace) && (name.is_empty() || *name == key.name)
    }

    pub fn matches(&self, key: &WorkloadKey, decision: &Decision) -> bool {
        self.covers(key)
            && self.selector.matches(&decision.summary.labels)
            && self.target.as_ref().is_none_or(|target| decision.targets.contains_key(target))
    }

    /// The decisions that match, by namespace and then name.
    pub fn select<'a>(
        &self,
        fleet: &'a Fleet,
        after: Option<WorkloadKey>,
    ) -> impl Iterator<Item = (&'a WorkloadKey, &'a Arc<Decision>)> {
        let from = after
            .filter(|after| *after >= self.workload)
            .map_or(Bound::Included(self.workload.clone()), Bound::Excluded);
        fleet
            .decisions(from)
            .take_while(|(key, _)| self.spans(key))
            .filter(|(key, decision)| self.matches(key, decision))
    }
}

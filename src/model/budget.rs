//! A PodDisruptionBudget, as preemption reads it.

use std::collections::BTreeSet;

use super::{Labels, Name, Refusal, Selector, Within};
use crate::proto::{self as pb, pod_disruption_budget::Status};

#[derive(Debug)]
pub struct DisruptionBudget {
    selector: Selector,
    pub allowed: i32,
    /// The pods that `allowed` already counts as gone.
    disrupted: BTreeSet<Name>,
}

impl DisruptionBudget {
    pub(super) fn parse(message: &pb::PodDisruptionBudget) -> Result<Self, Refusal> {
        let pb::PodDisruptionBudget { metadata: _, spec, status } = message;
        let selector = spec.as_ref().and_then(|spec| spec.selector.as_ref());
        let Status { disruptions_allowed, disrupted_pods } = status.clone().unwrap_or_default();
        Ok(Self {
            selector: Selector::parse_optional(selector).within("spec.selector")?.unwrap_or_default(),
            allowed: disruptions_allowed,
            disrupted: disrupted_pods.into_keys().map(Name::from).collect(),
        })
    }

    /// Whether evicting a pod of its namespace takes from it. kube-scheduler reads an empty selector as matching no
    /// pod, and a pod with no labels as matching no selector.
    pub fn covers(&self, name: &str, labels: &Labels) -> bool {
        !self.selector.0.is_empty()
            && !labels.is_empty()
            && self.selector.matches(labels)
            && !self.disrupted.contains(name)
    }
}

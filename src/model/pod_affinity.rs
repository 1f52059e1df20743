//! Pod affinity and anti-affinity.

use std::{fmt, sync::Arc};

use super::{
    Labels, Lookup, Name, Refusal, Requirement, Selector, Test, Within, limits,
    refusal::{each, ensure},
    syntax::{check_key, check_namespace},
};
use crate::proto::{
    self as pb,
    pod_affinity::{Preferred, Term},
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// All that a term or a spread constraint can see of a pod.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodLabels {
    pub namespace: Name,
    pub labels: Labels,
}

/// The pod that a term or a spread constraint belongs to.
#[derive(Clone, Copy)]
pub(super) struct Owner<'a> {
    pub pod: &'a PodLabels,
    /// An API server has taken it, and so has merged its label keys into its selectors.
    pub is_merged: bool,
}

/// The pods that match a selector, which draw a pod to their domains or keep it from them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodTerm {
    /// `None` matches no pod.
    pub selector: Option<Selector>,
    /// Sorted. A pod must be in one of these, or in one that `namespace_selector` matches.
    pub namespaces: Vec<Name>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: Name,
    /// Whether the selector matches its owner, so that pods with equal terms fit the same nodes.
    selects_owner: bool,
}

/// Either the affinity of a pod or its anti-affinity.
#[derive(Default)]
pub(super) struct PodTerms {
    pub required: Vec<Arc<PodTerm>>,
    /// With their weights.
    pub preferred: Vec<(i32, Arc<PodTerm>)>,
}

impl PodTerms {
    pub fn parse(message: Option<&pb::PodAffinity>, owner: Owner<'_>) -> Result<Self, Refusal> {
        let Some(pb::PodAffinity {
            required_during_scheduling_ignored_during_execution: required,
            preferred_during_scheduling_ignored_during_execution: preferred,
        }) = message
        else {
            return Ok(Self::default());
        };
        let term = |message: &Term| PodTerm::parse(message, owner).map(Arc::new);
        let preference = |Preferred { weight, pod_affinity_term }: &Preferred| {
            ensure((1..=100).contains(weight), "weight", "must be from 1 to 100")?;
            Ok((*weight, term(pod_affinity_term.as_ref().unwrap_or(&Term::default())).within("podAffinityTerm")?))
        };
        Ok(Self {
            required: each(required, limits::POD_TERMS, term).within(REQUIRED)?,
            preferred: each(preferred, limits::POD_TERMS, preference).within(PREFERRED)?,
        })
    }
}

impl PodTerm {
    fn parse(message: &Term, owner: Owner<'_>) -> Result<Self, Refusal> {
        let Term {
            label_selector,
            namespaces,
            topology_key,
            namespace_selector,
            match_label_keys,
            mismatch_label_keys,
        } = message;
        check_key(topology_key).within("topologyKey")?;
        let selector = owner.selector(label_selector.as_ref(), match_label_keys, mismatch_label_keys)?;
        let namespace_selector = Selector::parse_optional(namespace_selector.as_ref()).within("namespaceSelector")?;
        let mut namespaces = each(namespaces, limits::LABELS, |name| check_namespace(name).map(|()| Name::from(name)))
            .within("namespaces")?;
        if namespaces.is_empty() && namespace_selector.is_none() {
            namespaces.push(owner.pod.namespace.clone());
        }
        namespaces.sort();
        namespaces.dedup();
        let selects_owner = selector.as_ref().is_some_and(|selector| selector.matches(&owner.pod.labels));
        Ok(Self { selector, namespaces, namespace_selector, topology_key: topology_key.into(), selects_owner })
    }

    /// `namespace` has the labels of the pod's namespace.
    pub fn matches(&self, pod: &PodLabels, namespace: &impl Lookup) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
            && (self.namespaces.binary_search(&pod.namespace).is_ok()
                || self.namespace_selector.as_ref().is_some_and(|selector| selector.matches(namespace)))
    }
}

/// As in "a pod with app=web".
impl fmt::Display for PodTerm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.selector {
            None => f.write_str("a pod that matches a term with no labelSelector"),
            Some(selector) if selector.0.is_empty() => f.write_str("a pod"),
            Some(selector) => write!(f, "a pod with {selector}"),
        }
    }
}

impl Owner<'_> {
    /// The selector, with a requirement for each of the keys that the owner has as a label.
    pub fn selector(
        self,
        message: Option<&pb::LabelSelector>,
        same: &[String],
        other: &[String],
    ) -> Result<Option<Selector>, Refusal> {
        let mut selector = Selector::parse_optional(message).within("labelSelector")?;
        for (field, keys, is_same) in [("matchLabelKeys", same, true), ("mismatchLabelKeys", other, false)] {
            if keys.is_empty() {
                continue;
            }
            let selector = selector.as_mut().ok_or_else(|| Refusal::invalid("needs a labelSelector").within(field))?;
            let merge = |key: &String| {
                check_key(key)?;
                ensure(!(is_same && other.contains(key)), "", "is in mismatchLabelKeys too")?;
                let named = selector.0.iter().filter(|requirement| requirement.key == *key).count();
                let value = self.pod.labels.get(key).filter(|_| !(self.is_merged && named > 0));
                let is_twice = named + usize::from(value.is_some()) > 1;
                ensure(self.is_merged || !is_same || !is_twice, "", "is in the labelSelector too")?;
                let test = if is_same { Test::In } else { Test::NotIn };
                selector.0.extend(value.map(|value| Requirement { key: key.into(), test: test(vec![value.clone()]) }));
                Ok(())
            };
            each(keys, limits::TERMS, merge).within(field)?;
        }
        Ok(selector)
    }
}

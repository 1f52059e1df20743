//! Node affinity.

use super::{
    Class, Refusal, Requirement, Selector, Target, Test, Within, check_subdomain, limits,
    refusal::{each, ensure},
    syntax::check_value,
};
use crate::proto::{self as pb, node_affinity::Preferred};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// Every part must hold, but a term with no parts matches nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeSelectorTerm {
    pub labels: Selector,
    /// Tests of the node's name.
    pub fields: Vec<Requirement>,
}

#[derive(Debug)]
pub struct Preference {
    pub weight: i32,
    pub term: NodeSelectorTerm,
}

/// The terms of which one is required, if there are any, and the preferences.
pub(super) fn parse(message: &pb::NodeAffinity) -> Result<(Vec<NodeSelectorTerm>, Vec<Preference>), Refusal> {
    let pb::NodeAffinity {
        required_during_scheduling_ignored_during_execution: required,
        preferred_during_scheduling_ignored_during_execution: preferred,
    } = message;
    let terms = required.as_ref().map(|required| required.node_selector_terms.as_slice());
    ensure(terms.is_none_or(|terms| !terms.is_empty()), REQUIRED, "needs at least one term")?;
    let preference = |Preferred { weight, preference }: &Preferred| {
        let weight = weight.unwrap_or(0);
        ensure((1..=100).contains(&weight), "weight", "must be from 1 to 100")?;
        let term = preference.as_ref().map(NodeSelectorTerm::parse).transpose().within("preference")?;
        Ok(Preference { weight, term: term.unwrap_or_default() })
    };
    Ok((
        each(terms.unwrap_or_default(), limits::TERMS, NodeSelectorTerm::parse).within(REQUIRED)?,
        each(preferred, limits::TERMS, preference).within(PREFERRED)?,
    ))
}

/// Kubernetes admits some terms that its scheduler cannot evaluate, such as `Gt 1.5`, and they match no node. This puts
/// the empty term in their place.
pub(super) fn clear_invalid_terms(message: &mut pb::NodeAffinity) {
    let required = message.required_during_scheduling_ignored_during_execution.iter_mut();
    let preferred = message.preferred_during_scheduling_ignored_during_execution.iter_mut();
    let terms = required.flat_map(|required| &mut required.node_selector_terms);
    for term in terms.chain(preferred.filter_map(|preferred| preferred.preference.as_mut())) {
        if NodeSelectorTerm::parse(term).is_err_and(|refusal| refusal.class == Class::Invalid) {
            *term = pb::NodeSelectorTerm::default();
        }
    }
}

impl NodeSelectorTerm {
    /// Matches only the node of that name.
    pub(super) fn of_node(name: &str) -> Self {
        Self { labels: Selector::default(), fields: vec![Requirement::equals("metadata.name", name)] }
    }

    pub(super) fn parse(
        pb::NodeSelectorTerm { match_expressions, match_fields }: &pb::NodeSelectorTerm,
    ) -> Result<Self, Refusal> {
        let label = |message| Requirement::parse(message, check_value);
        let field = |message: &pb::Requirement| {
            ensure(message.key == "metadata.name", "key", "must be metadata.name")?;
            let requirement = Requirement::parse(message, check_subdomain)?;
            ensure(matches!(requirement.test, Test::In(_) | Test::NotIn(_)), "operator", "must be In or NotIn")?;
            ensure(message.values.len() == 1, "values", "must have exactly one name")?;
            Ok(requirement)
        };
        Ok(Self {
            labels: Selector(each(match_expressions, limits::TERMS, label).within("matchExpressions")?),
            fields: each(match_fields, limits::TERMS, field).within("matchFields")?,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.labels.0.is_empty() && self.fields.is_empty()
    }

    pub fn unmet_fields<'a>(&'a self, node: &'a Target) -> impl Iterator<Item = &'a Requirement> {
        self.fields.iter().filter(|field| !field.accepts(Some(&node.name)))
    }
}

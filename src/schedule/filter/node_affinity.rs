//! A node must match one required term, if there are any.

use super::selector;
use crate::{
    model::{NodeSelectorTerm, Target},
    proto::rejection::Rule,
    schedule::{Context, Rejection, Slots, TargetChange},
};

pub(super) fn feasible(context: &Context<'_>, terms: &[NodeSelectorTerm], slots: &Slots) -> Slots {
    if terms.is_empty() {
        slots.clone()
    } else {
        Slots::union(terms.iter().map(|term| context.targets.matching(term, slots)))
    }
}

/// The reasons of the term that the node comes nearest to matching.
pub(super) fn reasons<'a>(terms: &'a [NodeSelectorTerm], node: &'a Target) -> Vec<Rejection<'a>> {
    if terms.is_empty() {
        return vec![];
    }
    let rule = Rule::NodeAffinity;
    let reasons = |term: &'a NodeSelectorTerm| {
        let names =
            term.unmet_fields(node).map(|requirement| Rejection::Unmet { rule, requirement, found: Some(&node.name) });
        selector::reasons(rule, &term.labels, &node.labels).chain(names).collect::<Vec<_>>()
    };
    let nearest = terms.iter().filter(|term| !term.is_empty()).map(reasons).min_by_key(Vec::len);
    nearest.unwrap_or_else(|| vec![Rejection::EmptyAffinity])
}

pub(super) fn affected_by(terms: &[NodeSelectorTerm]) -> Vec<TargetChange> {
    terms.iter().flat_map(|term| selector::keys(&term.labels)).map(TargetChange::Label).collect()
}

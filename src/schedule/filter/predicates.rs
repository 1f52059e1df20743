//! A cluster must pass one predicate, if there are any: its labels, its claims and its CEL.

use super::selector;
use crate::{
    cel::Program,
    model::{Predicate, Target},
    proto::rejection::Rule,
    schedule::{Context, Rejection, Slots, TargetChange, index::retain},
};

pub(super) fn feasible(context: &Context<'_>, predicates: &[Predicate], slots: &Slots) -> Slots {
    if predicates.is_empty() {
        return slots.clone();
    }
    let targets = context.targets;
    predicates.iter().fold(Slots::new(), |passed, predicate| {
        let selected = targets.claims.select(&predicate.claims, &targets.labels.select(&predicate.labels, slots));
        if predicate.programs.is_empty() {
            return passed | selected;
        }
        let passes =
            |slot| targets.at(slot).is_some_and(|cluster| cel_reasons(context, predicate, cluster).next().is_none());
        retain(&selected, &(&selected - &passed), passes) | passed
    })
}

/// The reasons of the predicate that the cluster comes nearest to passing.
pub(super) fn reasons<'a>(
    context: &Context<'_>,
    predicates: &'a [Predicate],
    cluster: &'a Target,
) -> Vec<Rejection<'a>> {
    let reasons = predicates.iter().map(|predicate| reasons_of(context, predicate, cluster).collect::<Vec<_>>());
    reasons.min_by_key(Vec::len).unwrap_or_default()
}

pub(in crate::schedule) fn predicate_changes(predicate: &Predicate) -> impl Iterator<Item = TargetChange> {
    let of_program = |program: &Program| {
        let fields = program.reads().iter().copied().map(TargetChange::Cel);
        fields.chain(program.reads_scores().then_some(TargetChange::AddOnScores)).collect::<Vec<_>>()
    };
    selector::keys(&predicate.labels)
        .map(TargetChange::Label)
        .chain(selector::keys(&predicate.claims).map(TargetChange::Claim))
        .chain(predicate.programs.iter().flat_map(of_program))
}

/// The cluster need not be one of the context's targets.
pub fn passes_predicates(context: &Context<'_>, predicates: &[Predicate], cluster: &Target) -> bool {
    predicates.is_empty() || predicates.iter().any(|predicate| reasons_of(context, predicate, cluster).next().is_none())
}

fn reasons_of<'a>(
    context: &Context<'_>,
    predicate: &'a Predicate,
    cluster: &'a Target,
) -> impl Iterator<Item = Rejection<'a>> {
    selector::reasons(Rule::LabelSelector, &predicate.labels, &cluster.labels)
        .chain(selector::reasons(Rule::ClaimSelector, &predicate.claims, &cluster.claims))
        .chain(cel_reasons(context, predicate, cluster))
}

fn cel_reasons<'a>(
    context: &Context<'_>,
    predicate: &'a Predicate,
    cluster: &'a Target,
) -> impl Iterator<Item = Rejection<'a>> {
    predicate.programs.iter().filter_map(move |program: &'a Program| {
        let result = context.cel.evaluate(program, cluster, context.add_ons);
        (result != Ok(true)).then(|| Rejection::Cel { source: program.source(), error: result.err() })
    })
}

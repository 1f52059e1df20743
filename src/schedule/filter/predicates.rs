//! A cluster must pass one predicate, if there are any: its labels, its claims and its CEL.

use super::unmet;
use crate::{
    model::{Predicate, Target, cel::Program},
    proto::rejection::Rule,
    schedule::{AddOns, Context, Rejection, Slots, index::sift},
};

pub(super) fn keep(context: &Context<'_>, predicates: &[Predicate], slots: &Slots) -> Slots {
    if predicates.is_empty() {
        return slots.clone();
    }
    let Context { targets, add_ons, .. } = context;
    predicates.iter().fold(Slots::new(), |passed, predicate| {
        let selected = targets.claims.select(&predicate.claims, &targets.labels.select(&predicate.labels, slots));
        if predicate.programs.is_empty() {
            return passed | selected;
        }
        let passes =
            |slot| targets.at(slot).is_some_and(|cluster| failures(add_ons, predicate, cluster).next().is_none());
        sift(&selected, &(&selected - &passed), passes) | passed
    })
}

/// The reasons of the predicate that the cluster comes nearest to passing.
pub(super) fn object<'a>(add_ons: &AddOns, predicates: &'a [Predicate], cluster: &'a Target) -> Vec<Rejection<'a>> {
    let reasons = predicates.iter().map(|predicate| reasons(add_ons, predicate, cluster).collect::<Vec<_>>());
    reasons.min_by_key(Vec::len).unwrap_or_default()
}

pub fn passes_predicates(add_ons: &AddOns, predicates: &[Predicate], cluster: &Target) -> bool {
    predicates.is_empty() || predicates.iter().any(|predicate| reasons(add_ons, predicate, cluster).next().is_none())
}

fn reasons<'a>(add_ons: &AddOns, predicate: &'a Predicate, cluster: &'a Target) -> impl Iterator<Item = Rejection<'a>> {
    unmet(Rule::LabelSelector, &predicate.labels, &cluster.labels)
        .chain(unmet(Rule::ClaimSelector, &predicate.claims, &cluster.claims))
        .chain(failures(add_ons, predicate, cluster))
}

fn failures<'a>(
    add_ons: &AddOns,
    predicate: &'a Predicate,
    cluster: &'a Target,
) -> impl Iterator<Item = Rejection<'a>> {
    predicate.programs.iter().filter_map(move |program: &'a Program| {
        let scores = if program.reads_scores() { add_ons.of_cluster(&cluster.name) } else { vec![] };
        let result = program.evaluate(cluster.subject(), &scores);
        (result != Ok(true)).then(|| Rejection::Cel { source: program.source(), error: result.err() })
    })
}

//! Why targets were ruled out, in a few phrases such as `3 like n1 (needs more cpu)`.

use super::{Context, FilterResult, Query, Rejection, Slots, filter::Filter, index::retain};
use crate::proto::rejection::Rule;

/// One filter's further reasons are counted together.
const MAX_REASONS: usize = 3;

/// Each phrase is true of every target that it counts.
pub fn summarize(query: &Query<'_>, result: &FilterResult) -> Vec<String> {
    let by_filter = query.profile.filters.iter().zip(result.removed());
    by_filter.flat_map(|(filter, removed)| phrases(&query.context, filter, removed)).collect()
}

fn phrases<'a>(context: &Context<'a>, filter: &Filter<'a>, mut removed: Slots) -> Vec<String> {
    let targets = context.targets;
    let mut phrases = Vec::new();
    while phrases.len() < MAX_REASONS
        && let ranks = targets.ranks()
        && let Some(first) = removed.iter().min_by_key(|slot| ranks[*slot as usize])
        && let Some(target) = targets.at(first)
        && let Some(reason) = filter.reasons(context, first, target).into_iter().next()
    {
        removed.remove(first);
        let alike = sharing(context, filter, &reason, &removed);
        phrases.push(match alike.len() {
            0 => format!("{} ({reason})", target.name),
            others => format!("{} like {} ({})", others + 1, target.name, reason.in_general()),
        });
        removed -= alike;
    }
    if !removed.is_empty() {
        phrases.push(format!("{} for other reasons", removed.len()));
    }
    phrases
}

/// Those of the targets that a filter removed of which the reason, put generally, is also true.
fn sharing<'a>(context: &Context<'a>, filter: &Filter<'a>, reason: &Rejection<'_>, removed: &Slots) -> Slots {
    let targets = context.targets;
    match reason {
        Rejection::Unmet { requirement, .. } if requirement.key == "metadata.name" => {
            retain(removed, removed, |slot| !requirement.accepts(Some(targets.name(slot))))
        }
        Rejection::Unmet { rule, requirement, .. } => {
            let index = if *rule == Rule::ClaimSelector { &targets.claims } else { &targets.labels };
            removed - index.meeting(requirement, removed)
        }
        Rejection::Lacks { resource, requested, .. } => {
            retain(removed, removed, |slot| targets.free(slot, resource) < *requested)
        }
        Rejection::Cel { .. } | Rejection::Tainted(_) | Rejection::Silent | Rejection::Volume { .. } => {
            retain(removed, removed, |slot| {
                let reasons = targets.at(slot).map(|target| filter.reasons(context, slot, target)).unwrap_or_default();
                reasons.iter().any(|other| match (reason, other) {
                    (Rejection::Cel { source: a, .. }, Rejection::Cel { source: b, .. }) => a == b,
                    (Rejection::Tainted(a), Rejection::Tainted(b)) => a.taint.same_taint(b.taint),
                    (Rejection::Volume { .. }, _) => reason.to_string() == other.to_string(),
                    _ => other.rule() == reason.rule(),
                })
            })
        }
        Rejection::OutsideSets
        | Rejection::Deleting
        | Rejection::Unschedulable
        | Rejection::EmptyAffinity
        | Rejection::Affinity(_)
        | Rejection::NoLeader(_)
        | Rejection::PortTaken { .. }
        | Rejection::Skewed { .. }
        | Rejection::NoPartner(_)
        | Rejection::Repelled { .. }
        | Rejection::NoTopologyKey(_) => removed.clone(),
    }
}

//! Decisions as they stand.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{FEW, pairs, some};
use crate::cli::output::{BOLD, GREEN, PLAIN, Page, YELLOW};
use crate::cli::{kinds, time};
use crate::proto::Decision;
use crate::proto::decision::{Hold, Target};

/// "web", or "shop/web" outside the default namespace.
pub fn workload(decision: &Decision) -> String {
    match decision.namespace.as_str() {
        "default" => decision.name.clone(),
        namespace => format!("{namespace}/{}", decision.name),
    }
}

/// "expires in 4m10s", or why the target is held. `None` if nothing threatens it.
pub fn terms(target: &Target, now: Timestamp) -> Option<String> {
    let held = match target.held() {
        Hold::Unspecified => {
            return target.expires_at.map(|at| format!("expires {}", time::relative(time::of(at), now)));
        }
        Hold::Brake => "held by the brake",
        Hold::NoReplacement => "held for want of a replacement",
        Hold::Paced => "held for its turn",
    };
    Some(held.to_owned())
}

/// Those with terms come first, so that they are never among those that are only counted.
pub fn targets(decision: &Decision, now: Timestamp) -> String {
    let mut threatened = Vec::new();
    let mut safe = Vec::new();
    for target in &decision.targets {
        match terms(target, now) {
            Some(terms) => threatened.push(format!("{} ({terms})", target.name)),
            None => safe.push(target.name.clone()),
        }
    }
    threatened.append(&mut safe);
    some(&threatened)
}

/// What the decision lacks. Empty if it has all that was asked for.
pub fn shortfall(decision: &Decision) -> String {
    if decision.satisfied { String::new() } else { decision.message.clone() }
}

pub fn table(decisions: &[Decision], all_namespaces: bool, labels: bool, now: Timestamp) -> Page {
    let rows = decisions.iter().map(|decision| {
        [
            if all_namespaces { decision.namespace.clone() } else { String::new() },
            decision.name.clone(),
            decision.kind().as_str_name().to_owned(),
            decision.state().as_str_name().to_owned(),
            targets(decision, now),
            shortfall(decision),
            if labels { pairs(&decision.labels) } else { String::new() },
        ]
    });
    let mut page = Page::default();
    page.table(&["NAMESPACE", "NAME", "KIND", "STATE", "TARGETS", "MESSAGE", "LABELS"], rows);
    page
}

/// "placement/web is Placed on a, b", then what it lacks and what quota it holds.
pub fn headline(page: &mut Page, decision: &Decision, now: Timestamp) {
    let subject = super::object(&kinds::reference(decision.kind(), &decision.namespace, &decision.name));
    let state = (if decision.satisfied { GREEN } else { YELLOW }, decision.state().as_str_name());
    let place = if decision.targets.is_empty() { String::new() } else { format!(" on {}", targets(decision, now)) };
    page.styled(&[(BOLD, &subject), (PLAIN, " is "), state, (PLAIN, &place)]);
    if !decision.satisfied {
        page.line(format!("  {}", decision.message));
    }
    if let Some(admission) = &decision.admission {
        let flavors: Vec<_> =
            admission.flavors.iter().map(|(resource, flavor)| format!("{resource} from {flavor}")).collect();
        page.line(format!("  holds quota of {}: {}", admission.cluster_queue, flavors.join(", ")));
    }
}

/// The headline, and every target if the headline cannot say it all.
pub fn details(decision: &Decision, now: Timestamp) -> Page {
    let mut page = Page::default();
    headline(&mut page, decision, now);
    let grouped = decision.groups.len() > 1;
    if !grouped && decision.targets.len() <= FEW {
        return page;
    }
    let mut groups = BTreeMap::new();
    for group in decision.groups.iter().filter(|_| grouped) {
        let label = format!("{} {}", group.index, group.name);
        groups.extend(group.targets.iter().map(|target| (target, label.clone())));
    }
    let rows = decision.targets.iter().map(|target| {
        [target.name.clone(), groups.remove(&target.name).unwrap_or_default(), terms(target, now).unwrap_or_default()]
    });
    page.gap();
    page.table(&["CLUSTER", "GROUP", "TERMS"], rows);
    page
}

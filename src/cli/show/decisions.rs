//! Decisions as they stand.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Columns, FEW, Row, counted, some, when};
use crate::cli::output::{BOLD, GREEN, PLAIN, Page, YELLOW};
use crate::cli::{kinds, time};
use crate::proto::decision::{Displaced, Hold, Phase, Proposal, Target};
use crate::proto::{Decision, ObjectRef, Preemption, object_ref::Kind};

pub fn workload(decision: &Decision) -> String {
    super::workload(&decision.namespace, &decision.name)
}

/// "3 replicas, expires in 4m10s", or why the target is held. `None` if there is nothing to say of it.
pub fn terms(decision: &Decision, target: &Target, now: Timestamp) -> Option<String> {
    let deadline = target.expires_at.map(|at| time::relative(time::of(at), now));
    let outlook = match (target.held(), target.phase()) {
        _ if decision.eviction.is_some() => Some("to be evicted".to_owned()),
        (Hold::Brake, _) => Some("held by the brake".to_owned()),
        (Hold::NoReplacement, _) => Some("held for want of a replacement".to_owned()),
        (Hold::Approval, _) => Some("held for approval".to_owned()),
        (Hold::Paced, _) => Some("held for its turn".to_owned()),
        (Hold::Unspecified, Phase::Leaving) => deadline.map(|when| format!("leaves {when} at the latest")),
        (Hold::Unspecified, Phase::Joining | Phase::Unspecified) => deadline.map(|when| format!("expires {when}")),
    };
    let unit = if decision.kind() == Kind::Job { "pod" } else { "replica" };
    let replicas = (target.replicas > 0).then(|| counted(target.replicas as usize, unit));
    let joining = (target.phase() == Phase::Joining).then(|| "joining".to_owned());
    let terms: Vec<_> = [replicas, joining, outlook].into_iter().flatten().collect();
    (!terms.is_empty()).then(|| terms.join(", "))
}

/// "returns to paris in 9m", for each cluster that the placement will fail back to.
pub fn failbacks(decision: &Decision, now: Timestamp) -> Vec<String> {
    let word = |Displaced { name, returns_at }: &Displaced| match returns_at.map(time::of) {
        Some(at) if at > now => format!("returns to {name} {}", time::relative(at, now)),
        Some(_) => format!("is due to return to {name}"),
        None => format!("returns to {name} once it has recovered"),
    };
    decision.displaced.iter().map(word).collect()
}

/// Those with terms come first, so that they are never among those that are only counted.
pub fn targets(decision: &Decision, now: Timestamp) -> String {
    let mut threatened = Vec::new();
    let mut safe = Vec::new();
    for target in &decision.targets {
        match terms(decision, target, now) {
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

pub fn table(decisions: &[Decision], columns: &Columns<'_>, now: Timestamp) -> Page {
    columns.table(decisions.iter().map(|decision| {
        let row = vec![
            ("NAMESPACE", when(columns.namespaces, &decision.namespace)),
            ("NAME", decision.name.clone()),
            ("KIND", decision.kind().as_str_name().to_owned()),
            ("STATE", decision.state().as_str_name().to_owned()),
            ("TARGETS", targets(decision, now)),
        ];
        ([row, standing(Some(decision), columns.wide)].concat(), Some(&decision.labels))
    }))
}

/// The last columns of a workload.
pub(super) fn standing(decision: Option<&Decision>, wide: bool) -> Row {
    let cell = |word: &dyn Fn(&Decision) -> String| decision.map(word).unwrap_or_default();
    vec![
        ("COUNT", cell(&|it| when(wide, it.targets.len()))),
        ("REASON", cell(&|it| when(wide, &it.reason))),
        ("VERSION", cell(&|it| when(wide, it.version))),
        ("CLUSTERQUEUE", cell(&|it| when(wide, it.admission.as_ref().map_or("", |held| &held.cluster_queue)))),
        ("MESSAGE", cell(&shortfall)),
    ]
}

/// "placement/web is Placed on a, b", then what it lacks and what quota it holds.
pub fn headline(page: &mut Page, decision: &Decision, now: Timestamp) {
    let subject = super::object(&kinds::reference(decision.kind(), &decision.namespace, &decision.name));
    let state = (if decision.satisfied { GREEN } else { YELLOW }, decision.state().as_str_name());
    let place = if decision.targets.is_empty() { String::new() } else { format!(" on {}", targets(decision, now)) };
    page.styled(&[(BOLD, &subject), (PLAIN, " is "), state, (PLAIN, &place)]);
    if !decision.satisfied || decision.eviction.is_some() {
        page.line(format!("  {}", decision.message));
    }
    if let Some(Proposal { added, removed }) = &decision.proposed {
        let replacement = if added.is_empty() { "nothing".to_owned() } else { added.join(", ") };
        page.line(format!("  proposes to replace {} with {replacement}", removed.join(", ")));
        let Decision { namespace, name, version, .. } = decision;
        page.line(format!("  to carry it out: berth approve -n {namespace} {name} --version {version}"));
    }
    if !decision.displaced.is_empty() {
        page.line(format!("  {}", some(&failbacks(decision, now))));
    }
    if !decision.preempted.is_empty() {
        let verb = if decision.reason == "WaitingForVictims" { "preempts" } else { "preempted" };
        page.line(format!("  {verb} {}", some(&Vec::from_iter(decision.preempted.iter().map(other)))));
    }
    if let Some(Preemption { preemptor: Some(preemptor), at, .. }) = &decision.preemption {
        page.line(match at {
            Some(at) => format!("  is to be preempted by {} {}", other(preemptor), time::relative(time::of(*at), now)),
            None if decision.eviction.is_some() => format!("  is being preempted by {}", other(preemptor)),
            None => format!("  was preempted by {}", other(preemptor)),
        });
    }
    if let Some(admission) = &decision.admission {
        let flavors: Vec<_> =
            admission.flavors.iter().map(|(resource, flavor)| format!("{resource} from {flavor}")).collect();
        page.line(format!("  holds quota of {}: {}", admission.cluster_queue, flavors.join(", ")));
    }
}

/// The caller is not told the name of a workload outside its namespaces.
fn other(workload: &ObjectRef) -> String {
    match workload.name.is_empty() {
        true => format!("a {} of another namespace", kinds::name(workload.kind())),
        false => super::object(workload),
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
        [
            target.name.clone(),
            groups.remove(&target.name).unwrap_or_default(),
            terms(decision, target, now).unwrap_or_default(),
        ]
    });
    page.gap();
    page.table(&[&kinds::target_name(decision.kind()).to_uppercase(), "GROUP", "TERMS"], rows);
    page
}

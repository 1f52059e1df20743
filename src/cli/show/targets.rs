//! Clusters and nodes.

use jiff::Timestamp;

use super::{attribution, pairs};
use crate::cli::output::Page;
use crate::cli::time;
use crate::proto::{self as pb, target_status::Resource};

/// "3/8", or "8" for a caller who may not see the use.
pub fn use_of(Resource { used, allocatable, .. }: &Resource) -> String {
    if used.is_empty() { allocatable.clone() } else { format!("{used}/{allocatable}") }
}

/// With its start if that is to come, and its end.
pub fn taint(taint: &pb::Taint, now: Timestamp) -> String {
    let starts =
        taint.time_added.map(time::of).filter(|at| *at > now).map(|at| format!("starts {}", time::relative(at, now)));
    let ends = taint.until.map(|at| format!("ends {}", time::relative(time::of(at), now)));
    let plan: Vec<_> = starts.into_iter().chain(ends).collect();
    let plan = if plan.is_empty() { String::new() } else { format!(" ({})", plan.join(", ")) };
    let equals = if taint.value.is_empty() { "" } else { "=" };
    format!("{}{equals}{}:{}{plan}", taint.key, taint.value, taint.effect().as_str_name())
}

/// The same, with since when, by whom and why.
pub fn taint_and_origin(stated: &pb::Taint, now: Timestamp) -> String {
    let began =
        stated.time_added.map(time::of).filter(|at| *at <= now).map(|at| format!(", set {}", time::relative(at, now)));
    let origin = stated.origin.clone().unwrap_or_default();
    format!("{}{}{}", taint(stated, now), began.unwrap_or_default(), attribution(&origin.actor, &origin.reason))
}

pub fn details(page: &mut Page, target: &pb::TargetStatus, now: Timestamp) {
    let heard = target.last_heartbeat.map_or("not watched".into(), |at| time::relative(time::of(at), now));
    let resource = |it: &Resource| match it.used.is_empty() {
        true => format!("{} {}", it.name, use_of(it)),
        false => format!("{} {} ({}%)", it.name, use_of(it), it.used_percent),
    };
    let facts = [
        ("Labels", vec![pairs(&target.labels)]),
        ("Taints", target.taints.iter().map(|taint| taint_and_origin(taint, now)).collect()),
        ("Schedulable", Vec::from_iter(target.unschedulable.then(|| "no".to_owned()))),
        ("Heartbeat", vec![heard]),
        ("Use", target.resources.iter().map(resource).collect()),
        ("Workloads", vec![target.workloads.to_string()]),
    ];
    for (name, values) in facts {
        for (index, value) in values.iter().filter(|value| !value.is_empty()).enumerate() {
            page.line(format!("  {:13}{value}", if index == 0 { name } else { "" }));
        }
    }
}

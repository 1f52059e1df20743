//! Answers in words and tables, for people.

pub mod changes;
pub mod decisions;
pub mod disruption;
pub mod explanation;
pub mod objects;
mod queues;

use std::collections::BTreeMap;

use super::{kinds, output::Page};
use crate::proto as pb;

/// Cells with their column's heading. Every row of a kind has the same columns.
type Row = Vec<(&'static str, String)>;

/// How many names a cell or a sentence lists before it counts the rest.
const FEW: usize = 4;

/// "a, b, c, d and 3496 more".
pub fn some(items: &[impl AsRef<str>]) -> String {
    let listed: Vec<_> = items.iter().take(FEW).map(AsRef::as_ref).collect();
    match items.len() - listed.len() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "cluster/paris", or "pod/web in shop" outside the default namespace.
pub fn object(reference: &pb::ObjectRef) -> String {
    let kind = kinds::name(reference.kind());
    let name = &reference.name;
    match reference.namespace.as_str() {
        "" | "default" => format!("{kind}/{name}"),
        namespace => format!("{kind}/{name} in {namespace}"),
    }
}

/// What a write did to an object, as kubectl words it.
pub fn outcome(reference: &pb::ObjectRef, verb: &str, dry_run: bool) -> String {
    format!("{} {verb}{}", object(reference), if dry_run { " (dry run)" } else { "" })
}

/// The placements that a rebalance or a rollback has changed.
pub fn reassigned(page: &mut Page, names: &[String], omitted: u32, verb: &str, dry_run: bool) {
    for name in names {
        page.line(format!("{name} {verb}{}", if dry_run { " (dry run)" } else { "" }));
    }
    if omitted > 0 {
        page.line(format!("and {omitted} more"));
    } else if names.is_empty() && !dry_run {
        page.line("No decision changed.");
    }
}

pub fn reasons(reasons: &[pb::Rejection]) -> String {
    reasons.iter().map(|reason| reason.message.as_str()).collect::<Vec<_>>().join("; ")
}

fn pairs(map: &BTreeMap<String, String>) -> String {
    map.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

//! Answers in words and tables, for people.

pub mod causes;
pub mod changes;
pub mod decisions;
pub mod disruption;
pub mod explanation;
pub mod objects;
mod queues;
pub mod status;
pub mod targets;
pub mod writes;

use std::collections::BTreeMap;

use super::{
    kinds,
    output::{Headers, Page},
};
use crate::proto as pb;

/// Cells with their column's heading. Every row of a kind has the same columns.
type Row = Vec<(&'static str, String)>;

/// What a table has besides its kind's own columns.
#[derive(Clone, Copy, Default)]
pub struct Columns<'a> {
    pub headers: Headers,
    pub namespaces: bool,
    /// Each name has its kind before it.
    pub kinds: bool,
    pub wide: bool,
    /// A column for each.
    pub labels: &'a [String],
    pub all_labels: bool,
}

impl Columns<'_> {
    /// Every row has the same headings. Each comes with the labels of its object, if it is that object's first row.
    fn table<'r>(&self, rows: impl Iterator<Item = (Row, Option<&'r BTreeMap<String, String>>)>) -> Page {
        let mut header = Vec::new();
        let cells = rows.map(|(row, labels)| {
            if header.is_empty() {
                let of_labels = self.labels.iter().map(|key| key.rsplit('/').next().unwrap_or(key).to_uppercase());
                header.extend(
                    row.iter().map(|(heading, _)| heading.to_string()).chain(of_labels).chain(["LABELS".into()]),
                );
            }
            // A column that was asked for is shown, even if no object has the label.
            let value = |key| {
                labels.map(|labels| labels.get(key).map_or("<none>", String::as_str).to_owned()).unwrap_or_default()
            };
            let all = labels.filter(|_| self.all_labels).map(pairs).unwrap_or_default();
            Vec::from_iter(row.into_iter().map(|(_, cell)| cell).chain(self.labels.iter().map(value)).chain([all]))
        });
        let cells: Vec<_> = cells.collect();
        let mut page = Page::with(self.headers);
        page.table(&header, cells);
        page
    }
}

/// The cell, if it is to be shown. A column of empty cells is left out.
fn when(is_shown: bool, cell: impl ToString) -> String {
    if is_shown { cell.to_string() } else { String::new() }
}

/// "web", or "shop/web" outside the default namespace.
fn workload(namespace: &str, name: &str) -> String {
    if namespace == "default" { name.to_owned() } else { format!("{namespace}/{name}") }
}

/// "(ana: ticket 4711)", with a space before it, or as much of that as is known.
fn attribution(actor: &str, reason: &str) -> String {
    match (actor, reason) {
        ("", "") => String::new(),
        (only, "") | ("", only) => format!(" ({only})"),
        _ => format!(" ({actor}: {reason})"),
    }
}

/// How many names a cell or a sentence lists before it counts the rest.
const FEW: usize = 4;

/// "a, b, c, d and 3496 more".
pub fn some(items: &[impl AsRef<str>]) -> String {
    some_of(items, items.len())
}

/// The same, given only the first of them.
fn some_of(first: &[impl AsRef<str>], total: usize) -> String {
    let listed: Vec<_> = first.iter().take(FEW).map(AsRef::as_ref).collect();
    match total.saturating_sub(listed.len()) {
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

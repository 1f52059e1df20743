//! History, with a line for each cause.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::{changes, decisions, some, when};
use crate::cli::output::Page;
use crate::proto::{self as pb, decision::State};

/// A large write is decided in several commits, which follow each other at least this closely.
const PAUSE: SignedDuration = SignedDuration::from_secs(1);

pub fn table(page: &mut Page, all: &[pb::Change]) {
    // One write reaches its workloads through many objects, so the object is no part of what changes share.
    let likeness = |change: &pb::Change| {
        let pb::Cause { r#type, taint, actor, reason, object, .. } = change.cause.clone().unwrap_or_default();
        (r#type, taint, actor, reason, object.map(|object| object.kind))
    };
    let is_same = |one: &pb::Change, next: &pb::Change| {
        likeness(one) == likeness(next) && changes::time_of(next).duration_since(changes::time_of(one)) <= PAUSE
    };
    let row = |group: &[pb::Change]| {
        let first = group.first()?;
        let causes: BTreeSet<_> = group.iter().filter_map(|change| Some(&change.cause.as_ref()?.message)).collect();
        let others = when(causes.len() > 1, format_args!(", and {} more like it", causes.len().saturating_sub(1)));
        let workloads = |is_counted: &dyn Fn(&pb::Change) -> bool| -> BTreeSet<_> {
            group.iter().filter(|it| is_counted(it)).flat_map(|it| &it.decision).map(decisions::workload).collect()
        };
        let is_moved = |change: &pb::Change| !change.removed.is_empty() && !change.ended;
        let is_emptied =
            |change: &pb::Change| is_moved(change) && change.decision.iter().any(|it| it.state() != State::Placed);
        Some([
            format!("{:.3}", changes::time_of(first)),
            group.len().to_string(),
            workloads(&is_moved).len().to_string(),
            workloads(&is_emptied).len().to_string(),
            format!("{}{others}", changes::cause(first.cause.as_ref()?)),
            some(&Vec::from_iter(workloads(&|_| true))),
        ])
    };
    page.table(&["TIME", "CHANGES", "MOVED", "EMPTIED", "CAUSE", "WORKLOADS"], all.chunk_by(is_same).filter_map(row));
}

//! The one screen of `berth status`, with the worst first.

use jiff::{SignedDuration, Timestamp};

use super::{changes, counted, decisions, some, some_of, targets, workload, writes};
use crate::cli::output::{BOLD, DIM, GREEN, PLAIN, Page, RED, YELLOW};
use crate::cli::{kinds, time};
use crate::proto::get_status_response::{Tainted, Trouble, trouble::Type};
use crate::proto::{self as pb, decision::Hold, taint::origin::Source};

/// How many entries each part lists, so that the page fits a screen. JSON has more.
const MOST: usize = 4;

pub fn page(status: &pb::GetStatusResponse) -> Page {
    let now = time::of(status.time.unwrap_or_default());
    let mut page = Page::default();
    totals(&mut page, status);
    for brake in &status.brakes {
        let end = brake.releases_at.map_or("until enough are heard again".into(), |at| {
            format!("and lets go {}", time::relative(time::of(at), now))
        });
        let kind = kinds::name(brake.kind());
        page.styled(&[(RED, &format!("The brake is on: so many {kind}s are silent that none is left for it, {end}."))]);
    }
    status.troubles.iter().take(MOST).for_each(|it| trouble(&mut page, it, now));
    if status.troubles.len() > MOST {
        page.line("  More: berth get decisions -A --unsatisfied");
    }
    approvals(&mut page, status);
    part(&mut page, "Taints", &status.taints, |page, group| tainted(page, group, now));
    part(&mut page, "Next", &status.deadlines, |page, deadline| {
        let when = time::relative(time::of(deadline.time.unwrap_or_default()).max(now), now);
        page.styled(&[(DIM, &format!("  {when:10}  ")), (PLAIN, &deadline.message)]);
    });
    part(&mut page, "Last writes", &status.writes, |page, write| {
        // The edits too come newest first.
        let write = write.clone().with_edits(write.edits.iter().rev().cloned());
        writes::line(page, &write, |at| format!("  {:10}", time::relative(at.min(now), now)))
    });
    page
}

fn totals(page: &mut Page, status: &pb::GetStatusResponse) {
    let (workloads, targets) = (status.workloads.unwrap_or_default(), status.targets.unwrap_or_default());
    let mut line = |total: String, all_well: &str, counts: &[(u32, &str)]| {
        let counts: Vec<_> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
        let (style, state) = if counts.is_empty() { (GREEN, all_well.into()) } else { (YELLOW, counts.join(", ")) };
        page.styled(&[(BOLD, &total), (PLAIN, ": "), (style, &state)]);
    };
    let short = workloads.unsatisfied() - workloads.empty();
    let counts = [(workloads.empty(), "with no target"), (short, "otherwise unsatisfied"), (workloads.held(), "held")];
    line(counted(workloads.total() as usize, "workload"), "all satisfied", &counts);
    let kinds =
        [(targets.clusters(), "cluster"), (targets.nodes(), "node")].into_iter().filter(|(count, _)| *count > 0);
    let total = Vec::from_iter(kinds.map(|(count, kind)| counted(count as usize, kind))).join(" and ");
    let total = if total.is_empty() { "0 targets".into() } else { total };
    line(total, "none silent or tainted", &[(targets.silent(), "silent"), (targets.tainted(), "tainted")]);
}

fn part<T>(page: &mut Page, heading: &str, entries: &[T], show: impl Fn(&mut Page, &T)) {
    if !entries.is_empty() {
        page.heading(heading);
        entries.iter().take(MOST).for_each(|entry| show(page, entry));
    }
}

fn trouble(page: &mut Page, trouble: &Trouble, now: Timestamp) {
    let since = trouble.since.map(time::of);
    let (style, state) = match trouble.r#type() {
        Type::Lost => (RED, format!("lost every target {}", time::relative(since.unwrap_or(now).min(now), now))),
        Type::Held => (YELLOW, format!("held {}", Hold::from_str_name(&trouble.reason).unwrap_or_default().why())),
        Type::Short => (YELLOW, format!("short ({})", trouble.reason)),
        Type::Waiting | Type::Unspecified => (YELLOW, format!("waiting ({})", trouble.reason)),
    };
    let names = Vec::from_iter(trouble.workloads.iter().map(|it| workload(&it.namespace, &it.name)));
    page.gap();
    page.styled(&[
        (style.bold(), &format!("{} {state}", trouble.count)),
        (PLAIN, &format!(": {}", some_of(&names, trouble.count as usize))),
    ]);
    page.line(format!("  {}: {}", names.first().map_or("", String::as_str), trouble.message));
    if let Some((cause, since)) = trouble.cause.as_ref().zip(since) {
        page.line(format!("  Cause: {}", changes::cause(cause)));
        let before = since.checked_sub(SignedDuration::from_millis(1)).unwrap_or(since);
        // The write that set a deadline came long before the loss.
        let which = match cause.object.as_ref().filter(|_| cause.r#type() == pb::cause::Type::Deadline) {
            Some(object) if object.namespace.is_empty() => super::object(object),
            Some(object) => format!("-n {} {}/{}", object.namespace, kinds::name(object.kind()), object.name),
            None => format!("--since {before:.3}"),
        };
        page.styled(&[(DIM, &format!("  See the write: berth history --objects {which}"))]);
        page.styled(&[(
            DIM,
            &format!("  Once it is undone, to put each back where it was: berth rollback --to {before:.3}"),
        )]);
    }
}

fn approvals(page: &mut Page, status: &pb::GetStatusResponse) {
    let waiting = status.workloads.unwrap_or_default().awaiting_approval();
    part(page, &format!("{waiting} waiting for approval"), &status.approvals, |page, decision| {
        let pb::decision::Proposal { added, removed } = decision.proposed.clone().unwrap_or_default();
        let added = if added.is_empty() { "nothing".into() } else { some(&added) };
        let pb::Decision { namespace, name, version, .. } = decision;
        page.styled(&[
            (PLAIN, &format!("  {}: {} → {added}  ", decisions::workload(decision), some(&removed))),
            (DIM, &format!("berth approve -n {namespace} {name} --version {version}")),
        ]);
    });
}

fn tainted(page: &mut Page, group: &Tainted, now: Timestamp) {
    let taint = group.taint.clone().unwrap_or_default();
    let what = match taint.origin.iter().any(|origin| origin.source() == Source::Heartbeat) {
        true => format!(
            "silent, the first {}",
            time::relative(time::of(taint.time_added.unwrap_or_default()).min(now), now)
        ),
        false => targets::taint_and_origin(&taint, now),
    };
    let count = counted(group.count as usize, kinds::name(group.kind()));
    page.line(format!("  {count}, {what}: {}", some_of(&group.targets, group.count as usize)));
}

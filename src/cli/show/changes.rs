//! Changes of decisions: live, past and foreseen.

use jiff::Timestamp;

use super::{FEW, counted, decisions, some};
use crate::cli::output::{BOLD, DIM, GREEN, PLAIN, Page, RED, YELLOW};
use crate::cli::time;
use crate::messages::watch_decisions_response::Type;
use crate::messages::{self as pb, Change, Decision};

/// "a → b", "+ b" or "- a". Empty if the targets are the same.
fn movement(removed: &[impl AsRef<str>], added: &[String]) -> String {
    match (removed.is_empty(), added.is_empty()) {
        (true, true) => String::new(),
        (true, false) => format!("+ {}", some(added)),
        (false, true) => format!("- {}", some(removed)),
        (false, false) => format!("{} → {}", some(removed), some(added)),
    }
}

/// What changed, given a decision that lists only the targets that came or whose terms changed.
fn summary(brief: &Decision, removed: &[impl AsRef<str>], added: &[String], at: Timestamp) -> String {
    let new_terms = brief.targets.iter().filter_map(|target| match decisions::terms(target, at) {
        Some(terms) => Some(format!("{} {terms}", target.name)),
        None => (!added.contains(&target.name)).then(|| format!("{} stays", target.name)),
    });
    let mut parts = vec![movement(removed, added), some(&new_terms.collect::<Vec<_>>())];
    parts.retain(|part| !part.is_empty());
    if parts.is_empty() || brief.state() != pb::decision::State::Placed {
        parts.push(brief.state().as_str_name().to_owned());
    }
    parts.join("; ")
}

fn cause(cause: Option<&pb::Cause>) -> String {
    cause.map(|cause| cause.message.clone()).unwrap_or_default()
}

/// A row for each change, and under it why its targets went and what it still lacks.
pub fn timeline(page: &mut Page, changes: &[Change], when: impl Fn(Timestamp) -> String) {
    let mut rows = Vec::new();
    for change in changes {
        let Some(decision) = &change.decision else { continue };
        let at = time::of(change.time.unwrap_or_default());
        let removed: Vec<_> = change.removed.iter().map(|removal| removal.target.as_str()).collect();
        let mut details = Vec::new();
        let what = if change.ended {
            "ended".to_owned()
        } else {
            details.extend(change.removed.iter().take(FEW).map(|it| format!("{}: {}", it.target, it.why)));
            details.extend((!decision.satisfied).then(|| decision.message.clone()));
            summary(decision, &removed, &change.added, at)
        };
        rows.push([when(at), decisions::workload(decision), what, cause(change.cause.as_ref())]);
        rows.extend(details.iter().map(|detail| [String::new(), String::new(), String::new(), format!("  {detail}")]));
    }
    page.table(&["WHEN", "WORKLOAD", "CHANGE", "WHY"], rows);
}

/// Adds nothing unless there is a forecast.
pub fn forecast(page: &mut Page, forecast: Option<&pb::Forecast>, now: Timestamp) {
    let Some(pb::Forecast { timeline: changes, short, truncated }) = forecast else { return };
    page.gap();
    if changes.is_empty() {
        return page.line("No decision would change.");
    }
    // A forecast has no past, even if this machine's clock is ahead of the store's.
    timeline(page, changes, |at| time::relative(at.max(now), now));
    if *truncated {
        page.line("The timeline is cut here, to fit the answer.");
    }
    page.gap();
    if short.is_empty() {
        return page.styled(&[(GREEN, "No workload would be left short.")]);
    }
    page.styled(&[(YELLOW, &format!("{} would be left short:", counted(short.len(), "workload")))]);
    for decision in short {
        page.line(format!("  {}: {}", decisions::workload(decision), decision.message));
    }
}

/// Words the events of a watch that has `changes_only`. Its columns grow to fit what has come so far.
#[derive(Default)]
pub struct Feed {
    name_width: usize,
}

impl Feed {
    pub fn with_name_width(name_width: usize) -> Self {
        Self { name_width }
    }

    /// One line that starts with `stamp`. Nothing for an event that carries no decision.
    pub fn line(&mut self, event: &pb::WatchDecisionsResponse, stamp: &str) -> Page {
        let mut page = Page::default();
        let Some(decision) = &event.decision else { return page };
        let at = event.time.map_or_else(Timestamp::now, time::of);
        let mut why = cause(event.cause.as_ref());
        let (style, what) = match event.r#type() {
            Type::Removed => (RED, "removed".to_owned()),
            Type::Changed if event.added.is_empty() => (YELLOW, summary(decision, &event.removed, &[], at)),
            Type::Changed => (GREEN, summary(decision, &event.removed, &event.added, at)),
            _ if decision.targets.is_empty() => (PLAIN, decision.state().as_str_name().to_owned()),
            _ => (PLAIN, format!("on {}", decisions::targets(decision, at))),
        };
        if !decision.satisfied && event.r#type() != Type::Removed {
            why = if why.is_empty() { decision.message.clone() } else { format!("{why}; {}", decision.message) };
        }
        let name = decisions::workload(decision);
        self.name_width = self.name_width.max(name.len());
        let name = format!("  {name:0$}  ", self.name_width);
        let why = if why.is_empty() {
            why
        } else {
            format!("{:1$}  {why}", "", 24_usize.saturating_sub(what.chars().count()))
        };
        page.styled(&[(DIM, stamp), (BOLD, &name), (style, &what), (DIM, &why)]);
        page
    }
}

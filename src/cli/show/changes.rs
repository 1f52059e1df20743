//! Changes of decisions, live, past or foreseen, each under the cause that set it off.

use clap::builder::styling::Style;
use jiff::Timestamp;

use super::{FEW, attribution, counted, decisions, some};
use crate::cli::output::{BOLD, DIM, GREEN, PLAIN, Page, RED, SCREENFUL, YELLOW};
use crate::cli::time;
use crate::proto::watch_decisions_response::Type;
use crate::proto::{self as pb, Change, Decision, decision::State};

/// Words changes as they come. Its columns grow to fit what it has seen.
#[derive(Default)]
pub struct Feed {
    heading: (String, String),
    stamp_width: usize,
    name_width: usize,
}

impl Feed {
    /// Takes the events of a watch that has `changes_only`. Deadlines count from `at`. Markers add nothing.
    pub fn event(&mut self, page: &mut Page, event: &pb::WatchDecisionsResponse, at: Timestamp, stamp: &str) {
        let Some(decision) = &event.decision else { return };
        self.heading(page, stamp, event.cause.as_ref().map_or_else(|| "as things stand".to_owned(), cause));
        match event.r#type() {
            Type::Removed => {
                return self.entry(page, decision, (RED, if event.ended { "ended" } else { "removed" }.to_owned()));
            }
            Type::Changed => self.entry(page, decision, summary(decision, &event.removed, &event.added, at)),
            _ if decision.targets.is_empty() => self.entry(page, decision, summary(decision, &[], &[], at)),
            _ => self.entry(page, decision, (PLAIN, format!("on {}", decisions::targets(decision, at)))),
        }
        self.detail(page, &decisions::shortfall(decision));
    }

    fn change(&mut self, page: &mut Page, change: &Change, stamp: &str) {
        let (Some(decision), Some(why)) = (&change.decision, &change.cause) else { return };
        self.heading(page, stamp, cause(why));
        if change.ended {
            return self.entry(page, decision, (RED, "ended".to_owned()));
        }
        let removed: Vec<_> = change.removed.iter().map(|removal| removal.target.clone()).collect();
        self.entry(page, decision, summary(decision, &removed, &change.added, time_of(change)));
        // The heading has already named its own taint.
        for removal in change.removed.iter().filter(|it| why.taint.is_empty() || !it.why.contains(&why.taint)).take(FEW)
        {
            self.detail(page, &format!("{}: {}", removal.target, removal.why));
        }
        self.detail(page, &decisions::shortfall(decision));
    }

    /// Changes that share a time and a cause share a heading.
    fn heading(&mut self, page: &mut Page, stamp: &str, cause: String) {
        if self.heading.0 != stamp || self.heading.1 != cause {
            self.stamp_width = self.stamp_width.max(stamp.len());
            page.styled(&[(DIM, &format!("{stamp:0$}  ", self.stamp_width)), (PLAIN, &cause)]);
            self.heading = (stamp.to_owned(), cause);
        }
    }

    fn entry(&mut self, page: &mut Page, decision: &Decision, (style, what): (Style, String)) {
        let name = decisions::workload(decision);
        self.name_width = self.name_width.max(name.len());
        let name = format!("{name:0$}  ", self.name_width);
        page.styled(&[(PLAIN, &" ".repeat(self.stamp_width + 4)), (BOLD, &name), (style, &what)]);
    }

    fn detail(&self, page: &mut Page, text: &str) {
        if !text.is_empty() {
            page.styled(&[(PLAIN, &" ".repeat(self.stamp_width + 4 + self.name_width + 2)), (DIM, text)]);
        }
    }
}

pub fn timeline(page: &mut Page, changes: &[Change], when: impl Fn(Timestamp) -> String) {
    let stamps: Vec<_> = changes.iter().map(|change| when(time_of(change))).collect();
    let names = changes.iter().flat_map(|change| &change.decision).map(decisions::workload);
    let mut feed = Feed {
        stamp_width: stamps.iter().map(String::len).max().unwrap_or(0),
        name_width: names.map(|name| name.len()).max().unwrap_or(0),
        ..Feed::default()
    };
    for (change, stamp) in changes.iter().zip(&stamps) {
        feed.change(page, change, stamp);
    }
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
    page.gap();
    if !short.is_empty() {
        page.styled(&[(YELLOW, &format!("{} would be left short:", counted(short.len(), "workload")))]);
    }
    for decision in short.iter().take(SCREENFUL) {
        page.line(format!("  {}: {}", decisions::workload(decision), decision.message));
    }
    if short.len() > SCREENFUL {
        page.line(format!("  and {} more", short.len() - SCREENFUL));
    }
    if *truncated {
        page.styled(&[(YELLOW, "The forecast is cut here to fit the answer, so more may change or be left short.")]);
    } else if short.is_empty() {
        page.styled(&[(GREEN, "No workload would be left short.")]);
    }
}

pub(super) fn time_of(change: &Change) -> Timestamp {
    time::of(change.time.unwrap_or_default())
}

pub(super) fn cause(cause: &pb::Cause) -> String {
    let pb::Cause { message, actor, reason, forced, .. } = cause;
    format!("{message}{}{}", if *forced { ", by force" } else { "" }, attribution(actor, reason))
}

/// What changed, given a decision that lists only the targets that came or whose terms changed.
fn summary(brief: &Decision, removed: &[String], added: &[String], at: Timestamp) -> (Style, String) {
    let (style, movement) = match (removed, added) {
        ([], []) => (YELLOW, String::new()),
        ([], _) => (GREEN, format!("+ {}", some(added))),
        (_, []) => (RED, format!("- {}", some(removed))),
        _ => (GREEN, format!("{} → {}", some(removed), some(added))),
    };
    let new_terms = brief.targets.iter().filter_map(|target| match decisions::terms(brief, target, at) {
        Some(terms) => Some(format!("{} {terms}", target.name)),
        None => (!added.contains(&target.name)).then(|| format!("{} stays", target.name)),
    });
    let mut parts = vec![movement, some(&new_terms.collect::<Vec<_>>()), some(&decisions::failbacks(brief, at))];
    parts.retain(|part| !part.is_empty());
    if parts.is_empty() || brief.state() != State::Placed {
        parts.push(format!("is {}", brief.state().as_str_name()));
    }
    (style, parts.join("; "))
}

//! The figures of a run, and its verdict.

use std::{fmt, time::Duration};

use berth::messages::decision::Hold;

use crate::{
    check::{CHECKERS, Timeline},
    fleet::NARROW_QUEUE,
    history::{History, Injection, Intent, Outcome, Watch, WatchFailure, between},
    nemesis::{FAULTS, Fault},
};

/// Later violations are mostly echoes of the first.
const SHOWN: usize = 5;

pub struct Report<'r> {
    seed: u64,
    history: &'r History,
    timeline: &'r Timeline<'r>,
    verdicts: Vec<(&'static str, Vec<String>)>,
}

impl<'r> Report<'r> {
    pub fn new(seed: u64, history: &'r History, timeline: &'r Timeline<'r>) -> Self {
        let verdicts = CHECKERS.iter().map(|&(name, check)| (name, check(history, timeline))).collect();
        Self { seed, history, timeline, verdicts }
    }

    pub fn violations(&self) -> usize {
        self.verdicts.iter().map(|(_, violations)| violations.len()).sum()
    }

    /// What a run must have seen for its lack of violations to mean something, and did not.
    pub fn unexercised(&self) -> Vec<&'static str> {
        self.coverage().into_iter().filter(|&(_, count)| count == 0).map(|(what, _)| what).collect()
    }

    fn coverage(&self) -> Vec<(&'static str, usize)> {
        let Self { history, timeline, .. } = self;
        let decisions = || timeline.steps.iter().filter_map(|step| step.change.after());
        let held = |hold| decisions().filter(|it| it.targets.iter().any(|target| target.held == hold)).count();
        let failures = history.watches.iter().filter_map(|watch| watch.failure.as_ref());
        vec![
            ("acknowledged writes", history.acknowledged().count()),
            ("  of them made after a dump and excused", history.acknowledged().count() - history.binding().count()),
            ("  of them conditional", history.binding().filter(|(it, _)| matches!(it.intent, Intent::Swap(_))).count()),
            ("acknowledged heartbeats", history.heartbeats.len()),
            ("changes of decisions", timeline.steps.len()),
            ("  of them read back as history", history.recounted.len()),
            ("evictions", timeline.evictions().count()),
            ("held by the brake", held(Hold::Brake)),
            ("held for want of a replacement", held(Hold::NoReplacement)),
            ("held by the pace", held(Hold::Paced)),
            (
                "left waiting for the last unit",
                decisions().filter(|it| it.queue == NARROW_QUEUE && !it.has_quota).count(),
            ),
            ("watches", history.watches.len()),
            (
                "  of them in a lost future",
                failures.filter(|(it, _)| matches!(it, WatchFailure::ForeignCursor)).count(),
            ),
            ("reads", history.reads.len()),
        ]
    }

    /// The longest time, overlapping the fault, in which the other replicas acknowledged no write.
    fn gap_in_writes(&self, Injection { victim, during, .. }: &Injection) -> Option<Duration> {
        let acks = self.history.acknowledged().filter(|(_, ack)| ack.replica != *victim);
        let mut times: Vec<_> = acks.map(|(_, ack)| ack.time).collect();
        times.sort();
        let overlapping = times.windows(2).filter(|pair| during.start < pair[1] && pair[0] < during.end);
        overlapping.map(|pair| between(pair[0], pair[1])).max()
    }

    /// The longest wait from a deadline that fell due during the fault until a watcher saw it acted on: by an
    /// eviction, or by a hold that delays one on purpose.
    fn gap_in_expiry(&self, Injection { during, .. }: &Injection) -> Option<Duration> {
        let waits = self.timeline.steps.iter().filter_map(|step| {
            let is_acted_on = |name| step.change.decision.target(name).is_none_or(|it| it.held != Hold::Unspecified);
            let running = step.before?.targets.iter().filter(|target| target.held == Hold::Unspecified);
            let deadlines = running.filter(|target| is_acted_on(&target.name)).filter_map(|target| target.expires);
            Some(between(deadlines.filter(|due| during.contains(due)).min()?, step.arrived))
        });
        waits.max()
    }

    fn injections(&self, fault: Fault) -> impl Iterator<Item = &Injection> {
        self.history.faults.iter().filter(move |injection| injection.fault == fault)
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row =
            |f: &mut fmt::Formatter<'_>, what: &str, figure: &dyn fmt::Display| writeln!(f, "{what:<44}{figure:>9}");
        let sent = self.history.writes.iter().map(|write| write.sent);
        let length = sent.clone().min().zip(sent.max()).map(|(first, last)| between(first, last)).unwrap_or_default();
        let build = if cfg!(debug_assertions) { "debug" } else { "release" };
        writeln!(f, "\nSeed {}, {} s, {build} build\n", self.seed, length.as_secs())?;

        row(f, "faults", &self.history.faults.len())?;
        for (fault, _, name) in FAULTS {
            row(f, &format!("  {name}"), &self.injections(fault).count())?;
        }
        for (what, count) in self.coverage() {
            row(f, what, &count)?;
        }
        let overtaken = self.history.writes.iter().filter(|write| matches!(write.outcome, Outcome::Overtaken));
        row(f, "writes refused as out of date", &overtaken.count())?;
        let is_pruned = |watch: &&Watch| matches!(watch.failure, Some((WatchFailure::Pruned, _)));
        row(f, "watches overtaken by pruning", &self.history.watches.iter().filter(is_pruned).count())?;

        for (fault, name) in [(Fault::KillOne, "kill -9"), (Fault::Freeze, "freeze")] {
            let writes = self.injections(fault).filter_map(|it| self.gap_in_writes(it)).max();
            let expiry = self.injections(fault).filter_map(|it| self.gap_in_expiry(it)).max();
            for (what, gap) in [("writes", writes), ("expiry", expiry)] {
                let gap = gap.map_or("none due".into(), |gap| format!("{} ms", gap.as_millis()));
                row(f, &format!("longest gap in {what} after a {name}"), &gap)?;
            }
        }

        row(f, "violations", &self.violations())?;
        for (name, violations) in &self.verdicts {
            row(f, &format!("  {name}"), &violations.len())?;
            violations.iter().take(SHOWN).try_for_each(|violation| writeln!(f, "    {violation}"))?;
        }
        Ok(())
    }
}

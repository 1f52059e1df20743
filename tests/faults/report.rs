//! The figures of a run, and its verdict.

use std::{fmt, time::Duration};

use berth::v1::decision::{Hold, Phase};

use crate::{
    check::{CHECKERS, Timeline},
    deck::{FAULTS, Fault},
    fleet::{BALANCED, FAILBACK, FAILBACK_HOME, HANDOVER, MANUAL, NARROW_QUEUE, NEIGHBOUR},
    history::{Answer, History, Injection, Intent, Outcome, Time, Watch, WatchFailure, between},
    site::{BALANCER, REPLICAS},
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
        let held = |hold| decisions().filter(|it| it.holds(hold)).count();
        let failures = history.watches.iter().filter_map(|watch| watch.failure.as_ref());
        let heard = || history.heartbeats.iter().filter(|beat| beat.acknowledged.is_some());
        let answers =
            |is_wanted: fn(&Answer) -> bool| history.trusted_reads().filter(|it| is_wanted(&it.answer)).count();
        let swaps = history.faults.iter().filter(|it| matches!(it.fault, Fault::Swap(_)));
        let typos = history.writes.iter().filter(|write| matches!(write.outcome, Outcome::TooDisruptive));
        let approved = timeline.changes_of(MANUAL).filter(|(step, _)| !step.change.removed.is_empty());
        let failbacks = timeline.changes_of(FAILBACK).filter(|(step, _)| step.change.added == [FAILBACK_HOME]);
        let (reported, timed_out): (Vec<_>, Vec<_>) = (timeline.changes_of(HANDOVER))
            .filter_map(|(step, before)| Some((step, before.target(step.change.removed.first()?)?)))
            .filter(|(_, left)| left.phase == Phase::Leaving)
            .partition(|(step, left)| Some(step.mark().time) < left.expires);
        let preempted = timeline.steps.iter().filter(|step| step.gang().is_some() && step.loses_quota());
        vec![
            ("faults with a compare-and-swap in flight", swaps.count()),
            ("acknowledged writes", history.acknowledged().count()),
            ("  of them made after a dump and excused", history.acknowledged().count() - history.binding().count()),
            ("  of them conditional", history.binding().filter(|(it, _)| matches!(it.intent, Intent::Swap(_))).count()),
            ("  of them through the balancer", history.acknowledged().filter(|it| it.1.endpoint == BALANCER).count()),
            ("acknowledged heartbeats", heard().count()),
            ("  of them through the balancer", heard().filter(|beat| beat.targets.contains(&BALANCED)).count()),
            ("heartbeats that failed", history.heartbeats.len() - heard().count()),
            ("changes of decisions", timeline.steps.len()),
            ("  of them read back as history", history.recounted.len()),
            ("  of them of the costly placement", decisions().filter(|it| it.name == NEIGHBOUR).count()),
            ("evictions", timeline.evictions().count()),
            ("held by the brake", held(Hold::Brake)),
            ("held for want of a replacement", held(Hold::NoReplacement)),
            ("held by the pace", held(Hold::Paced)),
            (
                "left waiting for the last unit",
                decisions().filter(|it| it.queue == NARROW_QUEUE && !it.has_quota).count(),
            ),
            ("typos refused by the guard", typos.count()),
            ("approved moves", approved.count()),
            ("handovers ended by ReportReady", reported.len()),
            ("handovers ended by their time", timed_out.len()),
            ("failbacks", failbacks.count()),
            ("Jobs and pods preempted by a reclaim", preempted.count()),
            ("watches", history.watches.len()),
            (
                "  of them in a lost future",
                failures.filter(|(it, _)| matches!(it, WatchFailure::ForeignCursor)).count(),
            ),
            ("reads", history.reads.len()),
            ("  of them Explain", answers(|it| matches!(it, Answer::Explanation { .. }))),
            ("  of them Preview", answers(|it| matches!(it, Answer::Forecast { .. }))),
        ]
    }

    /// The longest time, overlapping a fault of this kind, in which the other replicas acknowledged no write.
    fn gap_in_writes(&self, fault: Fault) -> Option<Duration> {
        let beside = |victim: usize| {
            let acks = self.history.acknowledged().map(|(_, ack)| ack);
            let mut times: Vec<_> =
                acks.filter(|it| ![victim, BALANCER].contains(&it.endpoint)).map(|it| it.time).collect();
            times.sort();
            let longest_gap = |Injection { during, .. }: &Injection| {
                let from_last_before = &times[times.partition_point(|&time| time <= during.start).saturating_sub(1)..];
                let overlapping = from_last_before.windows(2).take_while(|pair| pair[0] < during.end);
                overlapping.map(|pair| between(pair[0], pair[1])).max()
            };
            self.injections(fault).filter(|it| it.victim == victim).filter_map(longest_gap).max()
        };
        (0..REPLICAS).filter_map(beside).max()
    }

    /// The longest wait from a deadline that fell due during a fault of this kind until a watcher saw it acted on: by
    /// an eviction, or by a hold that delays one on purpose.
    fn gap_in_expiry(&self, fault: Fault) -> Option<Duration> {
        let periods: Vec<_> = self.injections(fault).map(|it| &it.during).collect();
        let is_in_a_fault = |due: &Time| periods.iter().any(|during| during.contains(due));
        let waits = self.timeline.steps.iter().filter(|step| !step.is_of_a_mover()).filter_map(|step| {
            let is_acted_on = |name| step.change.decision.target(name).is_none_or(|it| it.held != Hold::Unspecified);
            let running = step.before?.targets.iter().filter(|target| target.held == Hold::Unspecified);
            let deadlines = running.filter(|target| is_acted_on(&target.name)).filter_map(|target| target.expires);
            Some(between(deadlines.filter(is_in_a_fault).min()?, step.arrived))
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

        let faults = self.history.faults.len();
        writeln!(f, "{:<44}{faults:>9}{:>9} ms each", "faults", length.as_millis() / faults as u128)?;
        for (fault, _, name) in FAULTS {
            let count = self.injections(fault).count();
            let spent: Duration =
                self.injections(fault).map(|it| between(it.with_recovery.start, it.with_recovery.end)).sum();
            writeln!(f, "  {name:<42}{count:>9}{:>9}", spent.as_millis() / count as u128)?;
        }
        for (what, count) in self.coverage() {
            row(f, what, &count)?;
        }
        let overtaken = self.history.writes.iter().filter(|write| matches!(write.outcome, Outcome::Overtaken));
        row(f, "writes refused as out of date", &overtaken.count())?;
        let is_pruned = |watch: &&Watch| matches!(watch.failure, Some((WatchFailure::Pruned, _)));
        row(f, "watches overtaken by pruning", &self.history.watches.iter().filter(is_pruned).count())?;

        for (fault, name) in [(Fault::KillOne, "kill -9"), (Fault::Freeze, "freeze")] {
            for (what, gap) in [("writes", self.gap_in_writes(fault)), ("expiry", self.gap_in_expiry(fault))] {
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

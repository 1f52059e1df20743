//! Shows that each checker can fail: a sound history passes them all, and each flaw put into it is caught.

use std::{
    ops::Range,
    time::{Duration, UNIX_EPOCH},
};

use berth::{
    messages as pb,
    v1::decision::{Hold, Phase},
};

use super::{CHECKERS, Timeline};
use crate::{
    deck::Fault,
    fleet::{BALANCED, FAILBACK, FAILBACK_HOME, FLOCK, HANDOVER, LONER, MANUAL, NARROW_QUEUE, STEADY},
    history::*,
};

fn at(milliseconds: u64) -> Time {
    UNIX_EPOCH + Duration::from_secs(1000) + Duration::from_millis(milliseconds)
}

/// A workload on these targets, each with its deadline if it has one.
fn on(name: &str, targets: &[(&str, Option<u64>)]) -> Decision {
    let target = |&(name, expires): &(&str, Option<u64>)| Target {
        name: name.into(),
        expires: expires.map(at),
        held: Hold::Unspecified,
        phase: Phase::Unspecified,
        pods: 1,
    };
    Decision {
        name: name.into(),
        write: name.into(),
        targets: targets.iter().map(target).collect(),
        ..Default::default()
    }
}

fn pod(name: &str, cpu: u32, node: &str) -> Decision {
    Decision { cpu, ..on(name, &[(node, None)]) }
}

fn racer(name: &str) -> Decision {
    Decision { queue: NARROW_QUEUE.into(), has_quota: true, ..pod(name, 1, "batch-a") }
}

/// `web` is placed, tainted and evicted; two pods are placed; two watchers see it all. `more` follows, in the same way.
fn history(more: impl IntoIterator<Item = (u64, Decision)>) -> History {
    let story = [
        (100, on("web", &[("cluster-a", None)])),
        (200, on("web", &[("cluster-a", Some(1200))])),
        (1200, on("web", &[("cluster-b", None)])),
        (1300, pod("big", 6, "node-a")),
        (1400, racer("first")),
    ];
    let mut history = History::default();
    let mut changes = Vec::new();
    for (revision, (time, mut decision)) in (1..).zip(story.into_iter().chain(more)) {
        let standing = &mut history.stored.decisions;
        let before = standing.extract_if(.., |it| it.name == decision.name).next().unwrap_or_default();
        (decision.version, decision.digest) = (before.version + 1, revision);
        let only_in = |one: &Decision, other: &Decision| {
            one.targets.iter().map(|it| it.name.clone()).filter(|name| other.target(name).is_none()).collect()
        };
        let added = only_in(&decision, &before);
        let removed = only_in(&before, &decision);
        standing.push(decision.clone());
        changes.push((
            Change { mark: Mark { revision, time: at(time) }, decision, ended: false, added, removed },
            at(time),
        ));
        history.stored.revision = revision;
    }
    history.stored.decisions.sort_by(|one, other| one.name.cmp(&other.name));
    history.memories = vec![history.stored.clone()];

    let watch = || Watch {
        changes: changes.clone(),
        end: changes.last().unwrap().0.mark,
        ..Watch::starting_at(Mark { revision: 0, time: at(0) }, Some(Vec::new()))
    };
    history.watches = vec![watch(), watch()];
    history.taints = vec![taint("cluster-a", 200)];
    history.writes = vec![acknowledged("web", Intent::Place, 1, 100)];
    history
}

fn taint(target: &str, added: u64) -> Taint {
    Taint { target: target.into(), added: at(added), until: Some(at(added + 1500)) }
}

fn acknowledged(id: &str, intent: Intent, revision: u64, time: u64) -> Write {
    let outcome = Outcome::Acknowledged(Ack { revision, time: at(time), endpoint: 0 });
    Write { id: id.into(), intent, sent: at(time - 10), outcome }
}

fn read(revision: u64, answer: Answer) -> Read {
    Read { mark: Mark { revision, time: at(5000) }, answer }
}

fn restore(revision: u64, dumped: u64) -> Restore {
    Restore { revision, dumped: at(dumped), restored: at(dumped + 500), recovered: at(dumped + 600) }
}

fn with(mut history: History, flaw: impl FnOnce(&mut History)) -> History {
    flaw(&mut history);
    history
}

fn flawed(flaw: impl FnOnce(&mut History)) -> History {
    with(history([]), flaw)
}

fn violations(history: &History) -> Vec<String> {
    let timeline = Timeline::of(history);
    let named = |(name, check): &(&str, super::Checker)| {
        check(history, &timeline).into_iter().map(|what| format!("{name}: {what}")).collect::<Vec<_>>()
    };
    CHECKERS.iter().flat_map(named).collect()
}

#[track_caller]
fn assert_caught(history: History, checker: &str, words: &str) {
    let violations = violations(&history);
    let caught = violations.iter().any(|what| what.starts_with(checker) && what.contains(words));
    assert!(caught, "{checker} does not say {words:?}: {violations:#?}");
}

#[test]
fn a_sound_history_passes() {
    assert_eq!(violations(&history([])), [""; 0]);
}

#[test]
fn a_lost_write_is_caught() {
    for intent in [Intent::Place, Intent::Twins, Intent::Release("web".into())] {
        assert_caught(flawed(|it| it.writes.push(acknowledged("lost", intent, 5, 2000))), "durable", "was lost");
    }
}

#[test]
fn a_restore_excuses_only_the_writes_made_after_its_dump() {
    let lose_a_write_at = |time| {
        flawed(|it| {
            it.writes.push(acknowledged("lost", Intent::Place, 6, time));
            it.restores.push(restore(5, 2000));
        })
    };
    assert_caught(lose_a_write_at(1900), "durable", "was lost");
    assert_eq!(violations(&lose_a_write_at(2100)), [""; 0]);
    assert_caught(lose_a_write_at(2600), "durable", "was lost");
}

#[test]
fn half_a_write_and_an_unexplained_error_are_caught() {
    let metadata = Some(pb::ObjectMeta { name: "half-a".into(), ..Default::default() });
    let kind = Some(pb::object::Kind::RuntimeClass(pb::RuntimeClass { metadata, ..Default::default() }));
    let half = flawed(|it| {
        it.writes.push(Write { outcome: Outcome::Unknown, ..acknowledged("half", Intent::Twins, 5, 2000) });
        it.stored.objects.push(pb::Object { kind, ..Default::default() });
    });
    assert_caught(half, "durable", "half there");
    assert_caught(flawed(|it| it.writes[0].outcome = Outcome::Refused("Internal".into())), "durable", "failed");
}

#[test]
fn a_write_that_took_effect_twice_is_caught() {
    let twin = Decision { write: "web".into(), ..on("web-2", &[]) };
    assert_caught(history([(2000, twin)]), "safe to retry", "second workload");
    let swaps = ["one", "two"].map(|id| acknowledged(id, Intent::Swap(3), 5, 2000));
    assert_caught(flawed(|it| it.writes.extend(swaps)), "safe to retry", "both overwrote");
}

#[test]
fn an_early_expiry_is_caught() {
    let a_microsecond = Duration::from_micros(1);
    assert_caught(flawed(|it| it.watches[0].changes[2].0.mark.time -= a_microsecond), "on time", "1µs early");
    assert_caught(flawed(|it| it.watches[1].changes[2].1 -= a_microsecond), "on time", "1µs early");
}

#[test]
fn a_deadline_that_is_reset_or_fires_twice_or_never_is_caught() {
    assert_caught(flawed(|it| it.taints = vec![taint("cluster-a", 150)]), "on time", "no taint accounts for");
    let back = (1500, on("web", &[("cluster-a", Some(1200))]));
    assert_caught(history([back.clone(), (1600, on("web", &[]))]), "on time", "twice");
    assert_caught(history([back]), "on time", "never lost");
}

#[test]
fn half_a_decision_and_a_read_from_the_past_are_caught() {
    let list =
        |min_revision, decisions| flawed(|it| it.reads.push(read(3, Answer::Decisions { min_revision, decisions })));
    let web = history([]).watches[0].changes[2].0.decision.clone();
    assert_caught(list(0, vec![Decision { targets: vec![], ..web.clone() }]), "whole decisions", "a list has");
    assert_caught(list(4, vec![web]), "whole decisions", "older than its min_revision");
    assert_caught(flawed(|it| it.watches[0].changes[2].0.removed.clear()), "whole decisions", "as its event says");
}

#[test]
fn a_duplicate_event_is_caught() {
    let duplicate = flawed(|it| {
        let event = it.watches[1].changes[1].clone();
        it.watches[1].changes.insert(1, event);
    });
    assert_caught(duplicate, "gapless watch", "in place of");
}

#[test]
fn a_missing_or_misplaced_event_is_caught() {
    assert_caught(flawed(|it| drop(it.watches[1].changes.remove(1))), "gapless watch", "in place of");
    assert_caught(flawed(|it| it.watches[1].changes.swap(3, 4)), "gapless watch", "in place of");
    assert_caught(flawed(|it| drop(it.watches[1].changes.pop())), "gapless watch", "got a bookmark");
    let missed_by_all = flawed(|it| it.watches.iter_mut().for_each(|watch| drop(watch.changes.remove(1))));
    assert_caught(missed_by_all, "gapless watch", "from version 1 to 3");
    assert_caught(flawed(|it| it.watches[1].snapshot = Some(vec![on("web", &[])])), "gapless watch", "a snapshot has");
}

#[test]
fn a_cursor_that_fails_without_cause_or_outlives_a_restore_is_caught() {
    for failure in [WatchFailure::Pruned, WatchFailure::ForeignCursor] {
        assert_caught(flawed(|it| it.watches[0].failure = Some((failure, at(2000)))), "gapless watch", "without cause");
    }
    assert_caught(flawed(|it| it.restores.push(restore(3, 850))), "gapless watch", "from a lost future");
}

#[test]
fn a_needless_move_or_event_is_caught() {
    assert_caught(history([(2000, pod("big", 6, "node-b"))]), "stable", "for no reason");
    assert_caught(flawed(|it| it.watches[0].changes[1].0.decision.digest = 1), "stable", "nothing but its version");
}

#[test]
fn a_node_or_a_queue_over_its_limit_is_caught() {
    assert_caught(history([(2000, pod("small", 1, "node-a"))]), "within capacity", "node-a to 7 of 6");
    assert_caught(history([(2000, racer("second"))]), "within capacity", "narrow to 2 of 1");
    assert_caught(history([(2000, Decision { has_quota: false, ..racer("second") })]), "within capacity", "without");
}

#[test]
fn leaked_room_is_caught() {
    let usage = read(4, Answer::Usage { queue: NARROW_QUEUE, cpu: 1 });
    assert_caught(flawed(|it| it.reads.push(usage)), "no quota leaked", "counts 1 in use, and its pods hold 0");
    assert_caught(history([(2000, Decision { cpu: 1, ..on("small", &[]) })]), "no quota leaked", "node-b has room");
}

#[test]
fn a_replica_that_is_out_of_date_is_caught() {
    let denial = read(5, Answer::Lookup { class: "gvisor".into(), found: false });
    assert_caught(flawed(|it| it.reads.push(denial)), "no refusal from a cache", "gvisor");
    assert_caught(flawed(|it| it.memories[0].decisions.clear()), "replicas equal the store", "replica 0 differs");
    assert_caught(flawed(|it| it.stored.decisions.clear()), "replicas equal the store", "the store has None");
}

#[test]
fn a_taint_for_a_silence_that_was_none_is_caught() {
    let tainted_at_5000 = || history([(2000, on(LONER, &[(LONER, None)])), (5000, on(LONER, &[(LONER, Some(6000))]))]);
    let beat = Heartbeat { targets: vec![LONER], sent: at(3001), acknowledged: Some(at(3010)) };
    assert_caught(with(tainted_at_5000(), |it| it.heartbeats.push(beat)), "heartbeats count", "after a heartbeat");

    let outage = |from, to| Injection {
        fault: Fault::BlackHoleAll,
        victim: 0,
        during: at(from)..at(to),
        with_recovery: at(from)..at(to),
    };
    let after = |outages| with(tainted_at_5000(), |it| it.faults = outages);
    assert_caught(after(vec![outage(1500, 4000)]), "heartbeats count", "no fresh grace");
    let second_outage = violations(&after(vec![outage(0, 1000), outage(1500, 4000)]));
    assert!(!second_outage.iter().any(|what| what.starts_with("heartbeats count")), "{second_outage:#?}");
    assert_caught(after(vec![outage(0, 1000), outage(1500, 5500)]), "heartbeats count", "no fresh grace");
    let heard_between = with(after(vec![outage(0, 1000), outage(1500, 4000)]), |it| {
        it.heartbeats.push(Heartbeat { targets: vec![LONER], sent: at(1200), acknowledged: Some(at(1210)) });
    });
    assert_caught(heard_between, "heartbeats count", "no fresh grace");
}

/// The target's workload is evicted at 30 s, and heartbeats that nobody answers are sent at these times.
fn evicted_for_silence(target: &'static str, sent: impl IntoIterator<Item = u64>) -> History {
    let mut history = history([(2000, on(target, &[(target, None)])), (30_000, on(target, &[]))]);
    let beat = |time| Heartbeat { targets: vec![target], sent: at(time), acknowledged: None };
    history.heartbeats = sent.into_iter().map(beat).collect();
    history
}

fn steadily(times: Range<u64>) -> impl Iterator<Item = u64> {
    times.step_by(400)
}

#[test]
fn the_eviction_of_a_target_that_kept_sending_heartbeats_is_caught() {
    for target in [STEADY, BALANCED, LONER] {
        assert_caught(evicted_for_silence(target, steadily(2000..40_000)), "live targets stay", "every 400ms");
    }
    let silent_long_ago = steadily(2000..5000).chain(steadily(26_000..30_000));
    assert_caught(evicted_for_silence(LONER, silent_long_ago), "live targets stay", "every 400ms");
    let restored_long_ago = with(evicted_for_silence(LONER, steadily(2000..40_000)), |it| {
        it.restores.push(restore(6, 20_000));
    });
    assert_caught(restored_long_ago, "live targets stay", "every 400ms");
}

#[test]
fn a_target_that_stopped_sending_heartbeats_may_be_evicted() {
    let evicted = |target, sent: Vec<u64>| evicted_for_silence(target, sent);
    let others_sent = with(evicted(STEADY, steadily(2000..40_000).collect()), |it| {
        it.heartbeats.iter_mut().for_each(|beat| beat.targets = vec![LONER]);
    });
    let restored = with(evicted(LONER, steadily(2000..40_000).collect()), |it| it.restores.push(restore(6, 28_000)));
    for (case, history) in [
        ("it stopped", evicted(STEADY, steadily(2000..27_000).collect())),
        ("it came back too late", evicted(STEADY, steadily(29_900..40_000).collect())),
        ("a longer toleration looks further back", evicted(BALANCED, steadily(26_000..40_000).collect())),
        ("only others sent any", others_sent),
        ("a restore brought its silence back", restored),
    ] {
        assert_eq!(violations(&history), [""; 0], "{case}");
    }
}

#[test]
fn a_false_explanation_or_forecast_is_caught() {
    let answered = |revision, answer| flawed(|it| it.reads.push(read(revision, answer)));
    let web = history([]).watches[0].changes[2].0.decision.clone();
    let explanation = |chosen: &str| Answer::Explanation { decision: web.clone(), chosen: vec![chosen.into()] };
    assert_eq!(violations(&answered(3, explanation("cluster-b"))), [""; 0]);
    assert_caught(answered(2, explanation("cluster-b")), "true answers", "Explain has");
    assert_caught(answered(3, explanation("cluster-a")), "true answers", "Explain has");

    let forecast = |evicted: &str| Answer::Forecast { node: "node-a", evicted: vec![evicted.into()] };
    assert_eq!(violations(&answered(4, forecast("big"))), [""; 0]);
    assert_caught(answered(4, forecast("first")), "true answers", "leaves big on node-a");
    assert_caught(flawed(|it| it.failed_questions.push("Explain failed".into())), "true answers", "failed");
}

#[test]
fn an_eviction_past_the_brake_the_hold_or_the_pace_is_caught() {
    let evict = |name, target, time| [(1450, on(name, &[(target, Some(1200))])), (time, on(name, &[]))];
    assert_caught(history(evict(FLOCK[0], FLOCK[0], 2000)), "brake and hold", "most clusters were silent");
    assert_caught(history(evict("holder-1", "cluster-a", 2000)), "brake and hold", "no replacement");
    let burst = [evict("one", "cluster-a", 2000), evict("two", "cluster-a", 2004)];
    assert_caught(history(burst.concat()), "pace", "4ms after");
}

#[test]
fn a_history_that_skips_a_change_is_caught() {
    let skipping = flawed(|it| it.recounted = vec![(3, "web".into()), (5, "first".into())]);
    assert_caught(skipping, "history equals the stream", "in place of Some((4");
}

#[test]
fn a_typo_that_gets_past_the_guard_or_leaves_a_trace_is_caught() {
    let typo = |outcome| Write { outcome, ..acknowledged("typo", Intent::Typo, 5, 2000) };
    let refused = || flawed(|it| it.writes.push(typo(Outcome::TooDisruptive)));
    assert_eq!(violations(&refused()), [""; 0]);
    assert_caught(flawed(|it| it.writes.push(acknowledged("typo", Intent::Typo, 5, 2000))), "guard", "got past");

    let metadata = Some(pb::ObjectMeta { name: "typo-b".into(), ..Default::default() });
    let kind = Some(pb::object::Kind::RuntimeClass(pb::RuntimeClass { metadata, ..Default::default() }));
    let trace = with(refused(), |it| it.stored.objects.push(pb::Object { kind, ..Default::default() }));
    assert_caught(trace, "guard", "yet stored");
    let emptied = history([(2000, on("guarded-0", &[("guarded", None)])), (2100, on("guarded-0", &[]))]);
    assert_caught(emptied, "guard", "changed");
    assert_caught(flawed(|it| it.writes[0].outcome = Outcome::TooDisruptive), "durable", "failed at the guard");
}

#[test]
fn a_move_that_nobody_approved_is_caught() {
    let held = |hold| {
        let mut decision = on(MANUAL, &[("manual-a", None)]);
        decision.targets[0].held = hold;
        decision
    };
    let moved = |holds: &[Hold], version| {
        let decisions = holds.iter().map(|&hold| held(hold)).chain([on(MANUAL, &[("manual-b", None)])]);
        let approval = acknowledged("approval", Intent::Approve(version), 5, 1900);
        with(history((2000..).zip(decisions)), |it| it.writes.push(approval))
    };
    assert_eq!(violations(&moved(&[Hold::Approval], 1)), [""; 0]);
    assert_eq!(violations(&moved(&[Hold::Approval, Hold::Paced], 1)), [""; 0]);
    assert_caught(moved(&[Hold::Approval], 2), "approval", "unapproved");
    assert_caught(moved(&[Hold::Unspecified], 1), "approval", "unapproved");
    assert_caught(moved(&[Hold::Approval, Hold::Unspecified, Hold::Approval], 1), "approval", "unapproved");
}

#[test]
fn a_handover_that_is_skipped_or_ends_early_or_twice_or_never_is_caught() {
    let settled = |time, cluster| (time, on(HANDOVER, &[(cluster, None)]));
    let leaving = |time, end| {
        let mut decision = on(HANDOVER, &[("a", Some(end)), ("b", None)]);
        decision.targets[0].phase = Phase::Leaving;
        decision.targets[1].phase = Phase::Joining;
        (time, decision)
    };
    let ends_at = |time| history([leaving(2000, 5000), settled(time, "b")]);
    let reported_at =
        |time| with(ends_at(3000), |it| it.writes.push(acknowledged("ready", Intent::Ready("b".into()), 5, time)));
    assert_eq!(violations(&ends_at(5000)), [""; 0]);
    assert_eq!(violations(&reported_at(3000)), [""; 0]);
    assert_caught(ends_at(4999), "handover", "1ms early");
    assert_caught(reported_at(1900), "handover", "2s early");
    assert_caught(history([settled(2000, "a"), settled(2100, "b")]), "handover", "no handover");
    assert_caught(history([leaving(2000, 5000), leaving(3000, 6000)]), "handover", "new time");
    let twice = [leaving(2000, 5000), settled(5000, "b"), leaving(5100, 5000), settled(5200, "b")];
    assert_caught(history(twice), "handover", "twice");
    assert_caught(history([leaving(2000, 5000)]), "on time", "never lost");
}

#[test]
fn a_failback_that_comes_early_or_never_is_caught() {
    let home = |time| (time, on(FAILBACK, &[(FAILBACK_HOME, None)]));
    let away = || (2100, on(FAILBACK, &[("failback-b", None)]));
    let drained = |history| with(history, |it| it.taints.push(taint(FAILBACK_HOME, 2000)));
    assert_eq!(violations(&drained(history([home(1500), away(), home(4500)]))), [""; 0]);
    assert_caught(drained(history([home(1500), away(), home(4499)])), "failback", "1ms early");
    assert_caught(drained(history([home(1500), away()])), "failback", "never failed back");
    assert_caught(history([home(1500), away(), home(4500)]), "failback", "for no reason");
}

/// With so many pods on each of these nodes, and with quota if there are any.
fn gang(name: &str, nodes: &[(&str, u32)]) -> Decision {
    let mut decision = on(name, &Vec::from_iter(nodes.iter().map(|(node, _)| (*node, None))));
    decision.targets.iter_mut().zip(nodes).for_each(|(target, (_, pods))| target.pods = *pods);
    Decision { has_quota: !nodes.is_empty(), ..decision }
}

#[test]
fn a_gang_that_is_split_is_caught() {
    let group = |second| {
        history([(2000, gang("owner-group-0", &[("gang-a", 1)])), (second, gang("owner-group-1", &[("gang-a", 1)]))])
    };
    assert_eq!(violations(&group(2000)), [""; 0]);
    assert_caught(group(2001), "whole gangs", "1 of 2");
    assert_caught(history([(2000, gang("guest-job", &[("gang-a", 2)]))]), "whole gangs", "2 of 3");
}

#[test]
fn quota_that_is_given_twice_or_taken_from_its_owner_is_caught() {
    let borrower = || (2000, gang("guest-job", &[("gang-a", 1), ("gang-b", 1), ("gang-c", 1)]));
    let owner = || (2100, gang("owner-job", &[("gang-a", 1), ("gang-b", 1), ("gang-c", 1)]));
    assert_eq!(violations(&history([borrower(), (2100, gang("guest-job", &[])), owner()])), [""; 0]);
    assert_caught(history([borrower(), owner()]), "shared quota", "[3, 3, 3]");
    assert_caught(history([(2000, gang("owner-job", &[("gang-a", 3)]))]), "shared quota", "[6, 0, 0]");
    assert_caught(history([owner(), (2200, gang("owner-job", &[]))]), "shared quota", "had not borrowed");
    let modest = [(2000, gang("guest-pair", &[("gang-a", 2)])), (2100, gang("guest-pair", &[]))];
    assert_caught(history(modest), "shared quota", "had not borrowed");
}

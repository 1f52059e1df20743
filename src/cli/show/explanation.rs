//! Why a workload is where it is.

use jiff::Timestamp;

use super::{counted, decisions, reasons, some};
use crate::cli::output::{DIM, GREEN, PLAIN, Page};
use crate::cli::{kinds, time};
use crate::proto::explain_response::{Difference, QueuePosition, RunnerUp};
use crate::proto::{ExplainResponse, Verdict, rejection::Rule, verdict::Outcome};

const BAR_WIDTH: u64 = 20;

pub fn of_workload(answer: &ExplainResponse) -> Page {
    let now = time_of(answer);
    let mut page = Page::default();
    let Some(decision) = &answer.decision else { return page };
    let noun = kinds::target_name(decision.kind());
    overview(&mut page, answer);

    page.gap();
    page.table(&[&noun.to_uppercase(), "VERDICT", "SCORE", "WHY"], answer.verdicts.iter().map(row));
    if answer.omitted > 0 {
        page.line(format!("and {} more; ask about one with --target", answer.omitted));
    }

    page.gap();
    if let Some(queue) = &answer.queue {
        page.line(place_in_line(queue, &decision.message));
    }
    if let Some(next_best) = &answer.runner_up {
        page.line(runner_up(next_best));
    }
    if let Some(difference) = &answer.fresh {
        page.line(afresh(difference));
    }
    for upcoming in &answer.upcoming {
        let when = upcoming.time.map(|at| format!(", {}", time::relative(time::of(at), now))).unwrap_or_default();
        page.line(format!("Next{when}: {}", upcoming.message));
    }
    page.trimmed()
}

pub fn of_target(verdict: &Verdict) -> Page {
    let mut page = Page::default();
    page.line(format!("{} is {}", verdict.target, verdict.message));
    for reason in verdict.reasons.iter().filter(|reason| !verdict.message.contains(&reason.message)) {
        page.line(format!("  {}", reason.message));
    }
    if !verdict.remedies.is_empty() {
        page.gap();
        page.line("To let it in:");
        for remedy in &verdict.remedies {
            page.line(format!("  {remedy}"));
        }
    }
    if !verdict.scores.is_empty() {
        let rows = verdict.scores.iter().map(|it| {
            let points = i64::from(it.score) * i64::from(it.weight);
            [it.scorer.clone(), it.score.to_string(), it.weight.to_string(), points.to_string()]
        });
        let total = ["total".to_owned(), String::new(), String::new(), verdict.total.to_string()];
        page.gap();
        page.table(&["SCORER", "SCORE", "WEIGHT", "POINTS"], rows.chain([total]));
    }
    page
}

/// The decision, and a bar for what each rule leaves, between all the targets and the chosen ones.
pub fn overview(page: &mut Page, answer: &ExplainResponse) {
    let Some(decision) = &answer.decision else { return };
    decisions::headline(page, decision, time_of(answer));
    page.gap();

    let all = u64::from(answer.targets);
    let mut stages = vec![(format!("all {}s", kinds::target_name(decision.kind())), all, PLAIN, String::new())];
    for stage in answer.funnel.iter().filter(|stage| stage.removed > 0) {
        let removed = format!("  -{}: {}", stage.removed, stage.example);
        stages.push((rule(stage.rule()).to_owned(), stage.remaining.into(), PLAIN, removed));
    }
    stages.push(("chosen".to_owned(), decision.targets.len() as u64, GREEN, String::new()));

    let label_width = stages.iter().map(|(label, ..)| label.len()).max().unwrap_or(0);
    let count_width = all.to_string().len();
    for (label, count, style, removed) in stages {
        // Rounded up, so that one of 10,000 still shows.
        let filled = (count * BAR_WIDTH).div_ceil(all.max(1)).min(BAR_WIDTH) as usize;
        page.styled(&[
            (PLAIN, &format!("  {label:label_width$}  ")),
            (style, &"█".repeat(filled)),
            (DIM, &"·".repeat(BAR_WIDTH as usize - filled)),
            (PLAIN, &format!("  {count:>count_width$}")),
            (DIM, &removed),
        ]);
    }
}

fn time_of(answer: &ExplainResponse) -> Timestamp {
    answer.time.map_or_else(Timestamp::now, time::of)
}

fn rule(rule: Rule) -> &'static str {
    match rule {
        Rule::ClusterSet => "cluster sets",
        Rule::Deleting => "being deleted",
        Rule::LabelSelector => "labels",
        Rule::ClaimSelector => "claims",
        Rule::CelSelector => "CEL",
        Rule::Unschedulable => "unschedulable",
        Rule::UntoleratedTaint => "taints",
        Rule::TolerationExpired => "tolerations",
        Rule::Silent => "silence",
        Rule::NodeSelector => "node selector",
        Rule::NodeAffinity => "node affinity",
        Rule::InsufficientResource => "resources",
        Rule::TopologyKey => "spread key",
        Rule::PlacementAffinity => "affinity",
        Rule::HostPort => "host ports",
        Rule::Volume => "volumes",
        Rule::TopologySpread => "spread",
        Rule::PodAffinity => "pod affinity",
        Rule::PodAntiAffinity => "anti-affinity",
        Rule::Unspecified => "other rules",
    }
}

fn outcome(verdict: &Verdict) -> &'static str {
    match verdict.outcome() {
        Outcome::Chosen => "chosen",
        Outcome::Feasible => "feasible",
        Outcome::Rejected => "rejected",
        Outcome::Unspecified => "unknown",
    }
}

/// The score, scorer by scorer, or else the reasons.
fn row(verdict: &Verdict) -> [String; 4] {
    let counting = verdict.scores.iter().filter(|it| it.score != 0 && it.weight != 0).map(|it| match it.weight {
        1 => format!("{} {}", it.scorer, it.score),
        weight => format!("{} {}×{weight}", it.scorer, it.score),
    });
    let why =
        if verdict.reasons.is_empty() { counting.collect::<Vec<_>>().join(", ") } else { reasons(&verdict.reasons) };
    let total = if verdict.rank > 0 { verdict.total.to_string() } else { String::new() };
    [verdict.target.clone(), outcome(verdict).to_owned(), total, why]
}

/// Adds what the pod waits for now, if that is not what the decision `said` at its last change.
fn place_in_line(QueuePosition { cluster_queue, position, waiting, message }: &QueuePosition, said: &str) -> String {
    let line = if cluster_queue.is_empty() { "for a node".to_owned() } else { format!("in {cluster_queue}") };
    let news = if message == said { String::new() } else { format!(" At present: {message}") };
    format!("Number {position} of {waiting} waiting {line}.{news}")
}

fn runner_up(RunnerUp { target, rival, behind_by }: &RunnerUp) -> String {
    let points = counted(behind_by.unsigned_abs() as usize, "point");
    match behind_by {
        0 => format!("Runner-up: {target}, level with {rival}."),
        1.. => format!("Runner-up: {target}, {points} behind {rival}."),
        _ => format!("Runner-up: {target}, {points} ahead of {rival}, which stays for stability or spread."),
    }
}

fn afresh(Difference { added, removed }: &Difference) -> String {
    let parts = [("add", added), ("drop", removed)].into_iter().filter(|(_, targets)| !targets.is_empty());
    let parts: Vec<_> = parts.map(|(verb, targets)| format!("{verb} {}", some(targets))).collect();
    format!("Deciding afresh would {}.", parts.join(", and "))
}

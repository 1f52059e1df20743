//! Why.

use berth::messages::{rejection::Rule, verdict::Outcome};

use super::*;
use crate::support::{moment, seconds, this_second};

/// `web` wants one cluster in prod. `best` and `second` qualify; the rest each fail in their own way.
async fn fleet() -> Berth {
    let berth = Berth::start().await;
    let prod = |name| cluster(name).label("env", "prod");
    berth
        .apply([
            prod("best"),
            prod("second").taint("costly:PreferNoSelect"),
            prod("flooded").taint("flood=yes:NoSelect"),
            cluster("dev"),
            cluster("doubly").taint("flood=yes:NoSelect"),
            placement("web").count(1).select("env", "prod").tolerate_for("drain", 600),
        ])
        .await;
    berth
}

async fn verdict(berth: &Berth, name: &str, target: &str) -> pb::Verdict {
    let request = pb::ExplainRequest { target: target.into(), ..Default::default() };
    let [verdict] = berth.explain(name, request).await.verdicts.try_into().unwrap();
    verdict
}

#[tokio::test]
async fn the_funnel_counts_a_target_under_the_first_rule_that_removes_it() {
    let explanation = fleet().await.explain("web", Default::default()).await;
    let stages =
        explanation.funnel.iter().filter(|stage| stage.removed > 0).map(|s| (s.rule(), s.removed, s.remaining));
    assert_eq!(explanation.targets, 5);
    assert_eq!(Vec::from_iter(stages), [(Rule::LabelSelector, 2, 3), (Rule::UntoleratedTaint, 1, 2)]);
}

#[tokio::test]
async fn each_target_has_a_verdict_with_all_its_reasons_or_its_scores() {
    let explanation = fleet().await.explain("web", Default::default()).await;
    let verdicts = explanation.verdicts.iter().map(|verdict| {
        assert_eq!(verdict.total, verdict.scores.iter().map(|score| score.score * score.weight).sum::<i32>());
        (
            verdict.target.as_str(),
            verdict.outcome(),
            verdict.total,
            Vec::from_iter(verdict.reasons.iter().map(|r| r.rule())),
        )
    });
    assert_eq!(
        Vec::from_iter(verdicts),
        [
            ("best", Outcome::Chosen, 200, vec![]),
            ("second", Outcome::Feasible, -200, vec![]),
            ("dev", Outcome::Rejected, 0, vec![Rule::LabelSelector]),
            ("doubly", Outcome::Rejected, 0, vec![Rule::LabelSelector, Rule::UntoleratedTaint]),
            ("flooded", Outcome::Rejected, 0, vec![Rule::UntoleratedTaint]),
        ]
    );
    let runner_up = explanation.runner_up.unwrap();
    assert_eq!((runner_up.target.as_str(), runner_up.rival.as_str(), runner_up.behind_by), ("second", "best", 400));
}

#[tokio::test]
async fn a_rejected_target_comes_with_what_would_let_it_in() {
    let berth = fleet().await;
    berth.apply([node("small").allocatable("cpu", "1"), pod("job").request("cpu", "1500m")]).await;
    for (name, target, words) in [("web", "flooded", "flood"), ("web", "dev", "env"), ("job", "small", "500m")] {
        let remedies = verdict(&berth, name, target).await.remedies;
        assert!(remedies.len() == 1 && remedies[0].contains(words), "{target}: {remedies:?}");
    }
}

#[tokio::test]
async fn a_coming_eviction_is_announced_with_its_time() {
    let berth = fleet().await;
    let added = this_second();
    berth.apply(cluster("best").label("env", "prod").taint_added("drain:NoSelect", added)).await;

    let next = berth.explain("web", Default::default()).await.upcoming.remove(0);
    assert_eq!(moment(next.time), added + seconds(600));
    assert!(next.message.contains("best") && next.message.contains("drain"), "{}", next.message);
}

#[tokio::test]
async fn it_says_when_a_fresh_decision_would_differ() {
    let berth = Berth::start().await;
    let balance = json!({"mode": "Exact", "configurations": [{"scoreCoordinate": {"builtIn": "Balance"}}]});
    berth.apply([cluster("a"), cluster("b"), placement("web").count(1).set("spec.prioritizerPolicy", balance)]).await;
    assert_eq!(berth.explain("web", Default::default()).await.fresh, None);

    berth.place(single("crowd")).await;
    let explanation = berth.explain("web", Default::default()).await;
    let fresh = explanation.fresh.unwrap();
    assert_eq!((fresh.removed, fresh.added), (vec!["a".to_owned()], vec!["b".to_owned()]));
    assert_eq!(explanation.decision.unwrap().version, 1);
}

#[tokio::test]
async fn a_placed_pod_is_not_counted_against_its_own_node() {
    let berth = Berth::start().await;
    berth.apply([node("a").allocatable("cpu", "1"), pod("job").request("cpu", "1")]).await;
    let verdict = verdict(&berth, "job", "a").await;
    assert_eq!((verdict.outcome(), verdict.reasons), (Outcome::Chosen, vec![]));
}

#[tokio::test]
async fn a_cel_error_is_the_reason_for_that_cluster_alone() {
    let berth = fleet().await;
    let selector = json!({"celSelector": {"celExpressions": ["managedCluster.metadata.labels.env == 'prod'"]}});
    berth.place(placement("cel").push("spec.predicates", json!({"requiredClusterSelector": selector}))).await;

    assert_eq!(berth.targets("cel").await, ["best", "second"]);
    let reason = verdict(&berth, "cel", "dev").await.reasons.remove(0);
    assert!(reason.rule() == Rule::CelSelector && reason.message.contains("no such key"), "{reason:?}");
}

//! Kubernetes' tests of the TaintToleration score, on today's scale of 0 to 100.

use berth::messages as pb;
use serde_json::json;

use crate::support::{Berth, objects::*, parse_taint};

const ARM: &str = "arch=arm:PreferNoSchedule";
const SSD: &str = "disk=ssd:PreferNoSchedule";
const BLUE: &str = "team=blue:PreferNoSchedule";

/// The score of each node, given its taints, for a pod that tolerates exactly `tolerated`.
async fn scores(berth: &Berth, tolerated: &[&str], nodes: &[&[&str]]) -> Vec<i32> {
    let pod = tolerated.iter().map(|text| parse_taint(text)).fold(pod("web"), |pod, taint| {
        let effect = taint.effect().as_str_name();
        pod.push(
            "spec.tolerations",
            json!({"key": taint.key, "operator": "Equal", "value": taint.value, "effect": effect}),
        )
    });
    let tainted = |(n, taints): (usize, &&[&str])| taints.iter().fold(node(&format!("n{n}")), |node, t| node.taint(t));
    let manifest = Vec::from_iter(nodes.iter().enumerate().map(tainted)).text();
    let request = pb::ScoreRequest {
        workload: Some(pb::score_request::Workload::Manifest(pod.text())),
        candidates: Some(pb::Candidates { manifest, ..Default::default() }),
        ..Default::default()
    };
    let mut ranking = berth.client().score(request).await.unwrap().ranking;
    ranking.sort_by(|a, b| a.target.cmp(&b.target));
    ranking
        .iter()
        .flat_map(|ranked| &ranked.scores)
        .filter(|s| s.scorer == "TaintToleration")
        .map(|s| s.score)
        .collect()
}

#[tokio::test]
async fn a_node_scores_by_its_untolerated_soft_taints() {
    type Case<'a> = (&'a str, &'a [&'a str], &'a [&'a [&'a str]], &'a [i32]);
    let cases: [Case; 5] = [
        ("a tolerated taint beats one that is not", &[BLUE], &[&[BLUE], &["team=red:PreferNoSchedule"]], &[100, 0]),
        ("tolerated taints cost nothing, however many", &[ARM, SSD], &[&[], &[ARM], &[ARM, SSD]], &[100, 100, 100]),
        ("each untolerated taint costs", &[BLUE], &[&[], &[ARM], &[ARM, SSD]], &[100, 50, 0]),
        (
            "taints and tolerations of other effects play no part",
            &["arch=arm:NoSchedule", "disk=ssd:NoSchedule"],
            &[&[], &["arch=arm:NoSchedule"], &[ARM, SSD]],
            &[100, 100, 0],
        ),
        ("a pod with no tolerations prefers a clean node", &[], &[&[], &[ARM]], &[100, 0]),
    ];
    let berth = Berth::start().await;
    for (rule, tolerated, nodes, expected) in cases {
        assert_eq!(scores(&berth, tolerated, nodes).await, expected, "{rule}");
    }
}

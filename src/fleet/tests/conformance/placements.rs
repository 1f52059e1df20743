//! Open Cluster Management's decisions.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Asker, Comparison, names, ranked, replay, same, totals};
use crate::model::{Class, Time};

#[derive(Deserialize)]
struct Case {
    now: String,
    objects: Vec<Value>,
    /// The one to decide, as namespace/name.
    placement: String,
    expect: Answer,
}

#[derive(Deserialize)]
struct Answer {
    misconfigured: bool,
    feasible: Vec<String>,
    scores: BTreeMap<String, i32>,
    selected: Vec<String>,
    groups: Vec<Group>,
    satisfied: bool,
    reason: String,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Group {
    name: String,
    index: i32,
    clusters: Vec<String>,
}

fn check(Case { now, mut objects, placement, expect }: Case) -> Comparison {
    let now = time(&now);
    let is_asked_about = |object: &Value| {
        let metadata = &object["metadata"];
        object["kind"] == "Placement" && placement == [text(&metadata["namespace"]), text(&metadata["name"])].join("/")
    };
    let index = objects.iter().position(is_asked_about).unwrap();
    if expect.misconfigured {
        let placement = objects.remove(index);
        let refusal =
            Asker::new(&objects, &placement, now)?.place().err().ok_or("a misconfigured placement is taken")?;
        return same(&refusal.to_string(), (refusal.class, refusal.field.starts_with("spec.")), (Class::Invalid, true));
    }
    if objects
        .iter()
        .flat_map(|object| list(&object["spec"]["taints"]))
        .any(|taint| taint["effect"] == "PreferNoSelect")
    {
        let configurations = &mut objects[index]["spec"]["prioritizerPolicy"]["configurations"];
        let off = json!({"scoreCoordinate": {"builtIn": "TaintToleration"}, "weight": 0});
        *configurations = list(configurations).iter().cloned().chain([off]).collect();
    }

    let asker = Asker::new(&objects, &objects[index], now)?;
    same("feasible", asker.filter()?.feasible, expect.feasible)?;
    same("ranking", totals(&asker.score()?), ranked(&expect.scores))?;
    let decision = asker.place()?;
    same("selected", names(&decision), expect.selected)?;
    same("outcome", (decision.satisfied, decision.reason), (expect.satisfied, expect.reason))?;
    let groups = decision.groups.into_iter().map(|group| Group {
        name: group.name,
        index: group.index,
        clusters: group.targets,
    });
    same("groups", filled(groups), filled(expect.groups))?;
    decision.targets.iter().try_for_each(|target| {
        let is_target =
            |object: &&Value| object["kind"] == "ManagedCluster" && object["metadata"]["name"] == target.name;
        let expected = expiry(objects.iter().find(is_target).unwrap(), &objects[index]);
        same(&format!("expiry of {}", target.name), target.expires_at, expected.map(|time| time.to_message()))
    })
}

/// With nothing selected OCM has one empty group, which says nothing.
fn filled(groups: impl IntoIterator<Item = Group>) -> Vec<Group> {
    groups.into_iter().filter(|group| !group.clusters.is_empty()).collect()
}

/// When the first of the cluster's `NoSelect` taints outlasts every toleration of it.
fn expiry(cluster: &Value, placement: &Value) -> Option<Time> {
    let deadline = |taint: &Value| {
        let tolerations = list(&placement["spec"]["tolerations"]).iter().filter(|toleration| {
            ["effect", "key"].iter().all(|field| ["", text(&taint[field])].contains(&text(&toleration[field])))
                && (toleration["operator"] == "Exists" || text(&toleration["value"]) == text(&taint["value"]))
        });
        let seconds: Vec<i64> =
            tolerations.map(|toleration| toleration["tolerationSeconds"].as_i64()).collect::<Option<_>>()?;
        Some(time(text(&taint["timeAdded"])).plus_seconds(seconds.into_iter().max()?))
    };
    list(&cluster["spec"]["taints"]).iter().filter(|taint| taint["effect"] == "NoSelect").filter_map(deadline).min()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn time(text: &str) -> Time {
    Time::from_micros(text.parse::<jiff::Timestamp>().unwrap().as_microsecond())
}

#[test]
fn taints_are_tolerated_as_in_ocm() {
    replay("taints", 150, check);
}

#[test]
fn sets_and_selectors_choose_as_in_ocm() {
    replay("selectors", 150, check);
}

#[test]
fn prioritizers_score_as_in_ocm() {
    replay("prioritizers", 150, check);
}

#[test]
fn decisions_are_grouped_as_in_ocm() {
    replay("groups", 150, check);
}

#[test]
fn cel_selectors_choose_as_in_ocm() {
    replay("cel", 150, check);
}

#[test]
fn all_the_rules_together_decide_as_in_ocm() {
    replay("mixed", 150, check);
}

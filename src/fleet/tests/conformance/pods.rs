//! Kubernetes' admission and scheduling.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Asker, Comparison, names, ranked, replay, same, totals};
use crate::{
    fleet::tests::world::settings,
    manifest,
    model::{Quantity, Refusal, Time},
};

#[derive(Deserialize)]
struct Case<Answer> {
    objects: Vec<Value>,
    pod: Value,
    expect: Answer,
}

impl<Answer> Case<Answer> {
    fn asker(&self) -> Result<Asker, Refusal> {
        self.asker_with(settings(json!({"defaultTolerationSeconds": 300})))
    }

    fn asker_with(&self, settings: Value) -> Result<Asker, Refusal> {
        // No recorded answer depends on the time.
        let now = Time::from_micros(1_800_000_000_000_000);
        Asker::new(&[&[settings], self.objects.as_slice()].concat(), &self.pod, now)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Admission {
    allowed: bool,
    reason: String,
    field: String,
    #[serde(flatten)]
    spec: AdmittedSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AdmittedSpec {
    node_selector: BTreeMap<String, String>,
    tolerations: Vec<Toleration>,
    overhead: BTreeMap<String, Value>,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
    toleration_seconds: Option<i64>,
}

impl AdmittedSpec {
    fn overhead_amounts(&self) -> BTreeMap<&str, i128> {
        let nanos = |amount: &Value| amount.to_string().trim_matches('"').parse::<Quantity>().unwrap().nanos();
        self.overhead.iter().map(|(resource, amount)| (resource.as_str(), nanos(amount))).collect()
    }
}

fn check_admission(case: Case<Admission>) -> Comparison {
    let (answer, expect) = (case.asker()?.admit(), case.expect);
    if !expect.allowed {
        let refusal = answer.err().ok_or_else(|| format!("admitted, but upstream blames {:?}", expect.field))?;
        let field = expect.field.replace("spec.resources.containers", "spec.containers");
        let path = match field.split_once('[') {
            Some((list, rest)) if rest.starts_with(|first: char| first.is_ascii_digit()) => {
                format!("{list}[{}]", rest.split(']').next().unwrap())
            }
            Some((map, _)) => map.to_owned(),
            None => field,
        };
        let agrees = refusal.to_string().starts_with(&expect.reason) && refusal.field.starts_with(&path);
        return if agrees {
            Ok(())
        } else {
            Err(format!("{refusal}, but upstream has {}: {path}", expect.reason).into())
        };
    }
    // Judged by the patched manifest, which is what a caller goes on to use.
    let admitted = manifest::patched(&case.pod.to_string(), "", &answer?.patch)?;
    let spec = AdmittedSpec::deserialize(&admitted["spec"])?;
    same("overhead", spec.overhead_amounts(), expect.spec.overhead_amounts())?;
    same("nodeSelector", spec.node_selector, expect.spec.node_selector)?;
    same("tolerations", spec.tolerations, expect.spec.tolerations)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scheduling {
    feasible: Vec<String>,
    rejected: BTreeMap<String, Value>,
    /// Empty with fewer than two feasible nodes, when upstream does not score.
    totals: BTreeMap<String, i32>,
    scores: BTreeMap<String, BTreeMap<String, i32>>,
}

fn check_scheduling(case: Case<Scheduling>) -> Comparison {
    let (asker, expect) = (case.asker()?, case.expect);
    let filtered = asker.filter()?;
    same("feasible", &filtered.feasible, &expect.feasible)?;
    let explained = filtered.rejected.iter().filter(|node| !node.reasons.is_empty());
    same("rejected", explained.map(|node| &node.target).collect::<Vec<_>>(), expect.rejected.keys().collect())?;

    let mut best = expect.feasible;
    if !expect.totals.is_empty() {
        let ranking = asker.score()?;
        for row in &ranking {
            for (scorer, recorded) in &expect.scores[&row.target] {
                let score = row.scores.iter().find(|score| score.scorer == *scorer).map_or(0, |score| score.score);
                same(&format!("{scorer} of {}", row.target), score, *recorded)?;
            }
        }
        same("ranking", totals(&ranking), ranked(&expect.totals))?;
        best = vec![ranking[0].target.clone()];
    }
    same("chosen node", names(&asker.place()?), best)
}

#[derive(Deserialize)]
struct Preemption {
    node: Option<String>,
    preempted: Vec<Victim>,
}

#[derive(Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd)]
struct Victim {
    namespace: String,
    name: String,
}

fn check_preemption(case: Case<Preemption>) -> Comparison {
    let answer = case.asker_with(settings(json!({"preemption": {"enabled": true}})))?.dry_run()?;
    let Preemption { node, preempted } = case.expect;
    let node = Vec::from_iter(node.filter(|name| !name.is_empty()));
    same("chosen node", names(&answer.decision.unwrap_or_default()), node)?;
    let victims = answer.preempted.into_iter().map(|it| Victim { namespace: it.namespace, name: it.name });
    same("victims", BTreeSet::from_iter(victims), BTreeSet::from_iter(preempted))
}

#[test]
fn runtime_classes_are_applied_as_in_kubernetes() {
    replay("runtimeclass", 300, check_admission);
}

#[test]
fn pods_are_validated_as_in_kubernetes() {
    replay("validation", 148, check_admission);
}

#[test]
fn nodes_are_filtered_and_scored_as_in_kubernetes() {
    replay("scheduling", 300, check_scheduling);
}

#[test]
fn terms_constraints_and_ports_are_validated_as_in_kubernetes() {
    replay("neighbours-validation", 150, check_admission);
}

#[test]
fn other_pods_filter_and_score_nodes_as_in_kubernetes() {
    replay("neighbours", 300, check_scheduling);
}

#[test]
fn victims_are_chosen_as_in_kubernetes() {
    replay("preemption", 150, check_preemption);
}

//! Replays the answers that upstream gave, recorded in `tests/conformance/`.

mod placements;
mod pods;
mod queues;

use std::{
    fmt::Debug,
    fs::File,
    io::{BufRead, BufReader},
};

use flate2::read::GzDecoder;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::api::{Caller, Scope, Snapshot, View, write};
use crate::{
    model::{Quantity, Refusal, Time},
    proto as pb,
};

/// Agreement, or the first difference in words.
type Comparison = Result<(), Box<dyn std::error::Error>>;

/// Checks every case before failing, so that one run shows how far a fault reaches.
fn replay<Case: DeserializeOwned>(family: &str, recorded: usize, check: fn(Case) -> Comparison) {
    let path = format!("{}/tests/conformance/{family}.jsonl.gz", env!("CARGO_MANIFEST_DIR"));
    let lines = BufReader::new(GzDecoder::new(File::open(path).unwrap())).lines();
    let outcomes: Vec<_> = lines.map(|line| check(serde_json::from_str(&line.unwrap()).unwrap())).collect();
    assert_eq!(outcomes.len(), recorded, "the number of cases");
    let differences: Vec<_> = (1..)
        .zip(outcomes)
        .filter_map(|(line, outcome): (u32, _)| Some(format!("line {line}: {}", outcome.err()?)))
        .collect();
    assert!(differences.is_empty(), "{} cases of {family} differ:\n{}", differences.len(), differences.join("\n"));
}

fn same<T: PartialEq + Debug>(what: &str, berth: T, upstream: T) -> Comparison {
    if berth == upstream { Ok(()) } else { Err(format!("{what}: {berth:?}, but upstream has {upstream:?}").into()) }
}

/// Best first, and ties by name.
fn ranked<'a>(totals: impl IntoIterator<Item = (&'a String, &'a i32)>) -> Vec<(String, i32)> {
    let mut ranking: Vec<_> = totals.into_iter().map(|(name, total)| (name.clone(), *total)).collect();
    ranking.sort_by_key(|(name, total)| (-total, name.clone()));
    ranking
}

fn totals(ranking: &[pb::score_response::Ranked]) -> Vec<(String, i32)> {
    ranking.iter().map(|row| (row.target.clone(), row.total)).collect()
}

fn names(decision: &pb::Decision) -> Vec<String> {
    decision.targets.iter().map(|target| target.name.clone()).collect()
}

/// One workload's questions of one snapshot, as `--fleet` asks them.
struct Asker {
    snapshot: Snapshot,
    now: Time,
    workload: String,
}

impl Asker {
    fn new(objects: &[Value], workload: &Value, now: Time) -> Result<Self, Refusal> {
        let text = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        let snapshot = Snapshot::read(&[pb::File { name: "fleet.json".to_owned(), text }], now)?;
        Ok(Self { snapshot, now, workload: workload.to_string() })
    }

    fn view(&self) -> View<'_> {
        View { fleet: &self.snapshot.fleet, now: self.now, stale: false, scope: &Scope::All }
    }

    fn admit(&self) -> Result<pb::AdmitResponse, Refusal> {
        let workload = Some(pb::admit_request::Workload::Manifest(self.workload.clone()));
        crate::api::admit(&self.view(), &pb::AdmitRequest { workload, ..Default::default() })
    }

    fn filter(&self) -> Result<pb::FilterResponse, Refusal> {
        let workload = Some(pb::filter_request::Workload::Manifest(self.workload.clone()));
        crate::api::filter(&self.view(), &pb::FilterRequest { workload, ..Default::default() })
    }

    fn score(&self) -> Result<Vec<pb::score_response::Ranked>, Refusal> {
        let workload = Some(pb::score_request::Workload::Manifest(self.workload.clone()));
        Ok(crate::api::score(&self.view(), &pb::ScoreRequest { workload, ..Default::default() })?.ranking)
    }

    fn place(&self) -> Result<pb::Decision, Refusal> {
        Ok(self.dry_run()?.decision.unwrap_or_default())
    }

    fn dry_run(&self) -> Result<pb::PlaceResponse, Refusal> {
        let workload = Some(pb::place_request::Workload::Manifest(self.workload.clone()));
        let request = pb::PlaceRequest { workload, dry_run: true, ..Default::default() };
        write::place(request, &Caller::default(), 0)?.simulate(&self.view())
    }
}

#[test]
fn quantities_are_valid_and_print_as_in_kubernetes() {
    #[derive(Deserialize)]
    struct Case {
        input: String,
        valid: bool,
        canonical: String,
    }

    replay("quantity", 300, |Case { input, valid, canonical }| {
        let printed = input.parse::<Quantity>().ok().map(|quantity| quantity.to_string());
        same(&format!("{input:?}"), printed, valid.then_some(canonical))
    });
}

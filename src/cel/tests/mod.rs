mod bounds;
mod fields;
mod language;
mod library;

use super::{Dialect, Program, Subject};
use crate::proto as pb;
use crate::proto::add_on_placement_score::Score;
use crate::proto::managed_cluster::{Claim, Spec, Status};

fn cluster() -> pb::ManagedCluster {
    let pairs =
        |pairs: &[(&str, &str)]| pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    let taint = pb::Taint {
        key: "drain".into(),
        effect: pb::taint::Effect::NoSelect.into(),
        time_added: Some(prost_types::Timestamp { seconds: 86_400, nanos: 5_000 }),
        ..Default::default()
    };
    pb::ManagedCluster {
        metadata: Some(pb::ObjectMeta {
            name: "edge-1".into(),
            labels: pairs(&[("env", "prod"), ("canary", ""), ("zone", "b")]),
            ..Default::default()
        }),
        spec: Some(Spec { taints: vec![taint], ..Default::default() }),
        status: Some(Status {
            allocatable: pairs(&[("cpu", "16000m"), ("memory", "1.5Gi")]),
            cluster_claims: vec![Claim { name: "gpus".into(), value: r#"{"count": 4, "kinds": ["h100"]}"#.into() }],
            ..Default::default()
        }),
    }
}

fn evaluate_on(cluster: &pb::ManagedCluster, source: &str) -> Result<bool, String> {
    let usage = [Score { name: "cpu".into(), value: 70 }, Score { name: "memory".into(), value: -20 }];
    let program = Program::compile(source).unwrap_or_else(|refusal| panic!("{source}: {refusal}"));
    program.evaluate_with_cost(&Subject::new(cluster), &[("usage", &usage), ("blank", &[])]).0
}

#[track_caller]
fn assert_hold(sources: &[&str]) {
    for source in sources {
        assert_eq!(evaluate_on(&cluster(), source), Ok(true), "{source}");
    }
}

/// Each expression compiles, and fails on the cluster with these words.
#[track_caller]
fn assert_fail(cases: &[(&str, &str)]) {
    for (source, words) in cases {
        let result = evaluate_on(&cluster(), source);
        assert!(result.as_ref().is_err_and(|error| error.contains(words)), "{source}: {result:?}");
    }
}

#[track_caller]
fn assert_refused(cases: &[(&str, &str)]) {
    for (source, words) in cases {
        let result = Program::compile(source).map(drop);
        assert!(result.as_ref().is_err_and(|refusal| refusal.message.contains(words)), "{source}: {result:?}");
    }
}

//! Stores that the first release wrote open whole. `tests/fixtures/cd1c858/README.md` says how they were made.
//!
//! Answers are compared as that release's messages, so a field that was added since makes no difference.

use std::{fs, io::Read};

use berth::messages::{self as pb, cause, decision::State, watch_decisions_response::Type};
use flate2::read::GzDecoder;
use prost_reflect::{DescriptorPool, DynamicMessage};
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

use crate::support::{Berth, Kind, Store, Watcher, names, objects::pod, on_both_stores};

fn fixture(name: &str) -> Vec<u8> {
    let file = fs::File::open(format!("{}/tests/fixtures/cd1c858/{name}.gz", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut bytes = Vec::new();
    GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

/// Fills the store as the release left it, and serves it. Gives the answers that the release gave about it.
async fn open_released(store: &Store) -> (Berth, Value) {
    let answers = match store {
        Store::Sqlite(folder) => {
            fs::write(folder.path().join("berth.db"), fixture("berth.db")).unwrap();
            fixture("sqlite.json")
        }
        Store::Postgres { .. } => {
            let dump = String::from_utf8(fixture("postgres.sql")).unwrap();
            sqlx::raw_sql(AssertSqlSafe(dump)).execute(&mut store.connect().await).await.unwrap();
            fixture("postgres.json")
        }
    };
    (Berth::with(store, &["--retention", "36500d"], &[]).await, serde_json::from_slice(&answers).unwrap())
}

fn message<M: prost::Name + Default>(json: &Value) -> M {
    let pool = DescriptorPool::decode(&include_bytes!("../../proto/released/cd1c858.binpb")[..]).unwrap();
    let descriptor = pool.get_message_by_name(&M::full_name()).unwrap();
    DynamicMessage::deserialize(descriptor, json).unwrap().transcode_to().unwrap()
}

/// The second, the workload and the target of each eviction that a deadline will cause.
fn evictions(forecast: pb::Forecast) -> Vec<(i64, String, String)> {
    let mut evictions = Vec::new();
    for pb::Change { time, decision, removed, cause, .. } in forecast.timeline {
        if cause.unwrap().r#type() == cause::Type::Deadline {
            let (second, workload) = (time.unwrap().seconds, decision.unwrap().name);
            evictions.extend(removed.into_iter().map(|removal| (second, workload.clone(), removal.target)));
        }
    }
    evictions
}

on_both_stores! {
    async fn every_object_decision_and_change_is_found(store: Store) {
        let (berth, released) = open_released(&store).await;
        let client = berth.client();
        let kinds = (1..).map_while(|number| Kind::try_from(number).ok());
        for kind in kinds.filter(|kind| *kind != Kind::PlacementDecision) {
            let expected: pb::ListResponse = message(&released["lists"][kind.as_str_name()]);
            assert!(!expected.objects.is_empty(), "the fixture has no {kind}");
            assert_eq!(client.list(pb::ListRequest { kind: kind.into(), ..Default::default() }).await.unwrap(), expected);
        }
        assert_eq!(client.list_decisions(Default::default()).await.unwrap(), message(&released["decisions"]));
        assert_eq!(client.list_history(Default::default()).await.unwrap(), message(&released["history"]));

        let expected = evictions(message(&released["forecast"]));
        assert_eq!(expected.len(), 4);
        assert_eq!(evictions(client.preview(Default::default()).await.unwrap().forecast.unwrap()), expected);
    }

    async fn a_stored_pod_can_be_sent_again_even_without_its_runtime_class(store: Store) {
        let (berth, _) = open_released(&store).await;
        let files = [include_str!("../fixtures/cd1c858/fleet.yaml"), include_str!("../fixtures/cd1c858/queued.yaml")];
        let documents = files.iter().flat_map(|file| file.split("---\n"));
        let pods = Vec::from_iter(documents.filter(|document| document.contains("kind: Pod,"))).join("---\n");
        assert_eq!(berth.apply(&pods).await.unchanged, 6);
        berth.delete(Kind::RuntimeClass, "sandbox").await;
        assert_eq!(berth.apply(&pods).await.unchanged, 6);
    }

    // The release took such a pod with warnings, and stored it without these fields.
    async fn a_stored_pod_keeps_its_node_and_gains_the_fields_that_were_dropped(store: Store) {
        let (berth, _) = open_released(&store).await;
        let before = berth.decision("admitted").await;
        let term = json!({"topologyKey": "rack", "labelSelector": {}});
        let preference = json!({"weight": 1, "podAffinityTerm": term});
        let as_sent = pod("admitted")
            .queue("experiments")
            .set("spec.containers", json!([{"name": "main", "ports": [{"containerPort": 8080}]}]))
            .request("cpu", "3")
            .push("spec.volumes", json!({"name": "data", "persistentVolumeClaim": {"claimName": "scratch"}}))
            .push("spec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution", preference)
            .push("spec.topologySpreadConstraints", json!({"maxSkew": 1, "topologyKey": "row", "whenUnsatisfiable": "ScheduleAnyway"}));
        berth.apply(&as_sent).await;
        assert_eq!(berth.decision("admitted").await, before);
        let stored = berth.run(&["get", "pod", "admitted", "-o", "yaml"], "").await.success();
        assert!(["8080", "scratch", "rack", "row"].iter().all(|word| stored.contains(word)), "{stored}");
        assert_eq!(berth.apply(&as_sent).await.unchanged, 1);
    }

    async fn an_old_cursor_resumes_and_the_queue_moves_on(store: Store) {
        let (berth, released) = open_released(&store).await;
        let cursor = released["cursor"].as_str().unwrap().to_owned();
        let mut watcher = Watcher::open(berth.client(), pb::WatchDecisionsRequest { cursor, ..Default::default() }).await;
        let missed: Vec<pb::WatchDecisionsResponse> = released["changes"].as_array().unwrap().iter().map(message).collect();
        assert_eq!(missed.last().unwrap().r#type(), Type::Removed);
        for expected in missed {
            assert_eq!(watcher.change().await, expected);
        }

        berth.release("admitted").await;
        assert_eq!(watcher.change().await.removed, ["spot-1"]);
        let next = watcher.change().await.decision.unwrap();
        assert_eq!(next.name, "queued-urgent");
        assert_eq!(names(&next), ["spot-1"]);
        assert_eq!(berth.decision("queued").await.state(), State::Queued);
    }
}

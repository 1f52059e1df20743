//! Each limit gives a refusal that names it, and what is within them harms nobody. `docs/limits.md` lists them.

use std::time::{Duration, SystemTime};

use berth::{
    messages as pb,
    services::{fleet_service_client::FleetServiceClient, scheduler_service_client::SchedulerServiceClient},
};
use futures_util::future::join_all;
use prost::{Message, encoding::bytes};
use serde_json::{Value, json};
use tonic::{Code, Request, Status, client::Grpc};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_prost::ProstCodec;

use crate::{
    access::{applying, code},
    errors::{cause, field},
    support::{Berth, Kind, Store, Upload, eventually, moment, names, objects::*, on_both_stores},
};

const MIB: usize = 1 << 20;

#[track_caller]
fn assert_too_large(status: &Status, limit: &str) {
    assert_eq!(cause(status), (Code::InvalidArgument, "TOO_LARGE".into()), "{status:?}");
    assert!(status.message().contains(limit), "{limit}: {status:?}");
}

/// Sends bytes as they are, as an `ApplyRequest`.
async fn send(berth: &Berth, request: Vec<u8>) -> Status {
    let upload = Upload::begin(&berth.channel(), request.len()).await;
    upload.send(request);
    upload.finish().await
}

/// A length-delimited protobuf field.
fn wrap(number: u32, content: Vec<u8>) -> Vec<u8> {
    let mut field = Vec::new();
    bytes::encode(number, &content, &mut field);
    field
}

#[tokio::test]
async fn a_list_may_be_as_long_as_its_limit_and_no_longer() {
    fn each(count: usize, item: impl Fn(String) -> Value) -> Value {
        (0..count).map(|index| item(format!("k{index}"))).collect()
    }
    fn map(count: usize) -> Value {
        Value::Object((0..count).map(|index| (format!("k{index}"), "1".into())).collect())
    }
    fn selecting(selector: Value) -> Manifest {
        placement("web").push("spec.predicates", json!({"requiredClusterSelector": selector}))
    }
    fn requiring(requirements: Value) -> Manifest {
        selecting(json!({"labelSelector": {"matchExpressions": requirements}}))
    }
    type Sized = fn(usize) -> Manifest;
    let lists: [(&str, usize, Sized); 9] = [
        ("metadata.labels", 1024, |n| node("a").set("metadata.labels", map(n))),
        ("status.allocatable", 256, |n| node("a").set("status.allocatable", map(n))),
        ("spec.taints", 128, |n| {
            node("a").set("spec.taints", each(n, |key| json!({"key": key, "effect": "NoSchedule"})))
        }),
        ("spec.tolerations", 128, |n| placement("web").set("spec.tolerations", each(n, |key| json!({"key": key})))),
        ("spec.containers", 256, |n| pod("job").set("spec.containers", each(n, |name| json!({"name": name})))),
        ("spec.predicates", 128, |n| placement("web").set("spec.predicates", each(n, |_| json!({})))),
        ("matchExpressions", 128, |n| requiring(each(n, |key| json!({"key": key, "operator": "Exists"})))),
        ("values", 10_000, |n| requiring(json!([{"key": "k", "operator": "In", "values": each(n, Value::from)}]))),
        ("spreadConstraints", 8, |n| {
            let constraints = each(n, |key| json!({"topologyKey": key, "topologyKeyType": "Label"}));
            placement("web").set("spec.spreadPolicy.spreadConstraints", constraints)
        }),
    ];

    let berth = Berth::start().await;
    for (path, limit, sized) in lists {
        berth.try_apply(sized(limit)).await.unwrap_or_else(|status| panic!("{path}: {status:?}"));
        let status = berth.try_apply(sized(limit + 1)).await.unwrap_err();
        assert_too_large(&status, &limit.to_string());
        assert!(field(&status).ends_with(path), "{status:?}");
    }
}

#[tokio::test]
async fn text_has_limits_of_length_nesting_and_expansion() {
    let berth = Berth::start().await;
    let aliases = (1..9).map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(10)));
    let bomb = format!("l0: &l0 {}\n{}", "x".repeat(1000), aliases.collect::<String>());
    let heavy = node("a").set("metadata.annotations", json!({"note": "x".repeat(MIB)}));
    let crowd = pb::ApplyRequest { objects: vec![pb::Object::default(); 200_001], ..Default::default() };

    for (request, limit) in [
        (applying("- ".repeat(100_000)), "100 levels"),
        (applying(bomb), "16 MiB"),
        (applying(heavy), "1048576"),
        (crowd, "200000"),
        (pb::ApplyRequest { reason: "x".repeat(1025), ..applying(node("a")) }, "1024"),
    ] {
        assert_too_large(&berth.client().apply(request).await.unwrap_err(), limit);
    }
    let selector = pb::ListDecisionsRequest { selector: "a=b,".repeat(20_000), ..Default::default() };
    assert_too_large(&berth.client().list_decisions(selector).await.unwrap_err(), "65536");
    let everyone = pb::HeartbeatRequest { clusters: vec!["x".repeat(250); 13_000], nodes: vec![] };
    assert_too_large(&berth.client().heartbeat(everyone).await.unwrap_err(), "3 MiB");
}

#[tokio::test]
async fn cel_has_limits_of_length_and_cost() {
    let berth = Berth::start().await;
    let cel = |expression: String| {
        let selector = json!({"requiredClusterSelector": {"celSelector": {"celExpressions": [expression]}}});
        placement("web").push("spec.predicates", selector)
    };
    berth.apply(cluster("a")).await;
    let long = berth.try_place(cel(format!("'{}' != ''", "x".repeat(8192)))).await.unwrap_err();
    assert!(long.code() == Code::InvalidArgument && long.message().contains("8192"), "{long:?}");

    let loops = |depth| format!("{}true{}", "[0,1,2,3,4,5,6,7,8,9].all(x, ".repeat(depth), ")".repeat(depth));
    assert_eq!(names(&berth.place(cel(loops(2))).await), ["a"]);
    assert!(berth.place(cel(loops(12))).await.targets.is_empty());
}

#[tokio::test]
async fn a_request_may_be_64_mib_and_a_larger_one_is_refused_unread() {
    let berth = Berth::start().await;
    let mut request = applying(cluster("a")).encode_to_vec();
    // A field that Berth does not have, which protobuf skips. Its key and length take five bytes.
    request.extend(wrap(15, vec![0; 64 * MIB - request.len() - 5]));
    assert_eq!(request.len(), 64 * MIB);
    assert_eq!(send(&berth, request).await.code(), Code::Ok);
    berth.get(Kind::ManagedCluster, "a").await.unwrap();

    let announced = Upload::begin(&berth.channel(), 64 * MIB + 1).await;
    eventually(async || announced.is_answered(), true).await;
    assert_too_large(&announced.finish().await, "64 MiB");
    assert_too_large(&berth.try_apply(" ".repeat(64 * MIB)).await.unwrap_err(), "64 MiB");
}

#[tokio::test]
async fn a_request_that_would_swell_in_memory_is_refused_before_it_is_decoded() {
    let berth = Berth::start().await;
    let empty_item = wrap(1, vec![]);
    assert_too_large(&send(&berth, empty_item.repeat(500_001)).await, "500000 values");
    let long_list = wrap(1, wrap(99, vec![]).repeat(450_000));
    assert_too_large(&send(&berth, long_list.repeat(9)).await, "4000000 values");
}

#[tokio::test]
async fn a_request_that_is_not_one_whole_message_stores_nothing() {
    let berth = Berth::start().await;
    let request = applying(cluster("a")).encode_to_vec();
    for declared in [request.len() - 1, request.len() + 1] {
        let upload = Upload::begin(&berth.channel(), declared).await;
        upload.send(request.clone());
        assert_eq!(upload.finish().await.code(), Code::InvalidArgument);
    }
    assert_eq!(send(&berth, [request, vec![0xff; 2000]].concat()).await.code(), Code::InvalidArgument);
    assert_eq!(code(berth.get(Kind::ManagedCluster, "a").await), Code::NotFound);
}

#[tokio::test]
async fn uploads_past_the_budget_are_shed_while_small_calls_go_on() {
    let berth = Berth::start().await;
    let channel = berth.channel();
    let mut uploads = join_all((0..8).map(|_| Upload::begin(&channel, 63 * MIB))).await;
    eventually(async || uploads.iter().filter(|upload| upload.is_answered()).count(), 5).await;
    for shed in uploads.extract_if(.., |upload| upload.is_answered()).collect::<Vec<_>>() {
        assert_eq!(cause(&shed.finish().await), (Code::ResourceExhausted, "OVERLOADED".into()));
    }

    let mut fleet = FleetServiceClient::new(channel.clone());
    let large = || applying(format!("{}#{}", cluster("b"), " ".repeat(4 * MIB)));
    assert_eq!(code(fleet.apply(large()).await), Code::ResourceExhausted);
    fleet.apply(applying(cluster("a"))).await.unwrap();
    HealthClient::new(channel).check(HealthCheckRequest::default()).await.unwrap();

    join_all(uploads.into_iter().map(Upload::finish)).await;
    fleet.apply(large()).await.unwrap();
}

#[tokio::test]
async fn heartbeats_are_heard_when_every_other_call_is_shed() {
    let berth = Berth::start().await;
    let mut fleet = FleetServiceClient::new(berth.channel());
    let channel = berth.channel();
    // Each weighs 1 MiB. Until the last has come, a probe could take its place.
    let uploads = join_all((0..257).map(|_| Upload::begin(&channel, MIB - 32 * 1024))).await;
    eventually(async || uploads.iter().any(Upload::is_answered), true).await;
    eventually(async || code(fleet.list(pb::ListRequest::default()).await), Code::ResourceExhausted).await;
    fleet.heartbeat(pb::HeartbeatRequest { clusters: vec!["a".into()], nodes: vec![] }).await.unwrap();
}

#[tokio::test]
async fn lists_of_names_fit_an_answer_and_count_what_they_leave_out() {
    const NODES: usize = 17_000;
    let berth = Berth::start().await;
    let label = "x".repeat(60);
    let names = Vec::from_iter((0..NODES).map(|index| format!("{label}.{label}.{label}.{label}.n{index}")));
    let metadata = |name: &String| Some(pb::ObjectMeta { name: name.clone(), ..Default::default() });
    let node = |name| pb::object::Kind::Node(pb::Node { metadata: metadata(name), ..Default::default() });
    let objects = names.iter().map(|name| pb::Object { kind: Some(node(name)), ..Default::default() }).collect();
    // These clients keep gRPC's default limit.
    let mut fleet = FleetServiceClient::new(berth.channel());
    fleet.apply(pb::ApplyRequest { objects, ..Default::default() }).await.unwrap();

    let workload = Some(pb::filter_request::Workload::Pod(pb::Pod::default()));
    let mut scheduler = SchedulerServiceClient::new(berth.channel());
    let filtered = scheduler.filter(pb::FilterRequest { workload, ..Default::default() }).await.unwrap().into_inner();
    assert_eq!(filtered.feasible.len() + filtered.omitted_feasible as usize, NODES);

    let (kind, selector) = (Kind::Node.into(), "!absent".into());
    let request = pb::RemoveTaintRequest { kind, selector, key: "k".into(), ..Default::default() };
    let untainted = fleet.remove_taint(request).await.unwrap().into_inner();
    assert_eq!(untainted.unchanged.len() + untainted.omitted as usize, NODES);

    let deletion =
        |name| pb::Deletion { object: Some(pb::ObjectRef { kind, name, ..Default::default() }), ..Default::default() };
    let request = pb::DeleteRequest { deletions: names.into_iter().map(deletion).collect(), ..Default::default() };
    let deleted = fleet.delete(request).await.unwrap().into_inner();
    assert_eq!(deleted.deleted.len() + deleted.omitted as usize, NODES);
}

#[tokio::test]
async fn a_caller_that_reads_no_answers_holds_up_only_large_ones() {
    let berth = Berth::start().await;
    let heavy = |name| node(name).set("metadata.annotations", json!({"note": "x".repeat(MIB - 1000)}));
    berth.apply(["a", "b", "c"].map(heavy)).await;
    let nodes = || pb::ListRequest { kind: Kind::Node.into(), ..Default::default() };

    // As a stream, a call returns at its headers and leaves its 3 MiB unread.
    let mut deaf = Grpc::new(berth.channel());
    let mut unread = Vec::new();
    let shed = loop {
        assert!(unread.len() < 100, "the server holds every answer");
        deaf.ready().await.unwrap();
        let path = "/berth.v1.FleetService/List".parse().unwrap();
        match deaf.server_streaming(Request::new(nodes()), path, ProstCodec::<_, ()>::default()).await {
            Ok(answer) => unread.push(answer),
            Err(status) => break status,
        }
    };
    assert_eq!(cause(&shed), (Code::ResourceExhausted, "OVERLOADED".into()));
    assert!(unread.len() >= 192 / 3, "{}", unread.len());

    let mut fleet = FleetServiceClient::new(berth.channel());
    fleet.apply(applying(format!("{}#{}", cluster("a"), " ".repeat(4 * MIB)))).await.unwrap();
    berth.get(Kind::ManagedCluster, "a").await.unwrap();
    drop(unread);
    eventually(async || code(fleet.list(nodes()).await), Code::Ok).await;
}

#[tokio::test]
async fn a_watch_past_the_limit_is_refused_until_another_ends() {
    let berth = Berth::start().await;
    let watch = async |channel| {
        SchedulerServiceClient::new(channel).watch_decisions(pb::WatchDecisionsRequest::default()).await
    };
    let mut watches = Vec::new();
    // Over many connections, since a client closes one on which too many events lie unread.
    for _ in 0..50 {
        watches
            .extend(join_all(vec![berth.channel(); 200].into_iter().map(watch)).await.into_iter().map(Result::unwrap));
    }
    assert_eq!(cause(&watch(berth.channel()).await.unwrap_err()), (Code::ResourceExhausted, "TOO_MANY_WATCHES".into()));
    watches.pop();
    eventually(async || code(watch(berth.channel()).await), Code::Ok).await;
}

on_both_stores! {
    async fn extreme_requests_harm_none_that_share_their_batch(store: Store) {
        let mut berth = Berth::on(&store).await;
        berth.apply([cluster("a").taint("drain:NoSelect"), node("n")]).await;
        let nul = "x\0y";
        let kinds = |round| {
            let name = |kind| format!("{kind}-{round}");
            [
                (applying(placement(&name("plain")).tolerate("drain")), Code::Ok),
                (applying(placement(&name("forever")).tolerate_for("drain", i64::MAX)), Code::Ok),
                (applying(placement(&name("never")).tolerate_for("drain", i64::MIN)), Code::Ok),
                (applying(pod(&name("noted")).set("metadata.annotations", json!({"note": nul}))), Code::Ok),
                (applying(pod(&name("labelled")).label("key", nul)), Code::InvalidArgument),
                (applying(pod(nul)), Code::InvalidArgument),
                (pb::ApplyRequest { reason: nul.into(), ..applying(pod(&name("reasoned"))) }, Code::InvalidArgument),
            ]
        };
        let fleet = FleetServiceClient::new(berth.channel());
        join_all((0..20).flat_map(kinds).map(async |(request, expected)| {
            assert_eq!(code(fleet.clone().apply(request.clone()).await), expected, "{request:?}");
        }))
        .await;

        berth.restart().await;
        let decisions = berth.client().list_decisions(Default::default()).await.unwrap().decisions;
        assert_eq!(decisions.len(), 4 * 20);
        let next_century = SystemTime::now() + Duration::from_hours(100 * 365 * 24);
        for decision in decisions {
            assert_eq!(decision.targets.is_empty(), decision.name.starts_with("never"), "{decision:?}");
            assert!(decision.targets.iter().all(|it| it.expires_at.is_none() || moment(it.expires_at) > next_century));
        }
    }
}

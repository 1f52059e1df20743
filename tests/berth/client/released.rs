//! What a program written against the first release may do. A change that stops this file compiling breaks such programs.

use std::{fmt::Debug, hash::Hash, process::ExitCode, time::Duration};

use berth::{
    client::{Builder, Client, Error, Watch},
    messages::{self as pb, decision::State, object, object_ref::Kind, place_request::Workload},
    server::{self, Config, Server},
    services::{fleet_service_client::FleetServiceClient, scheduler_service_client::SchedulerServiceClient},
};
use sha2::{Digest, Sha256};
use tonic::transport::ClientTlsConfig;

#[test]
fn the_descriptor_set_that_the_frozen_api_is_generated_from_is_the_released_one() {
    let digest = Sha256::digest(include_bytes!("../../../proto/released/cd1c858.binpb"));
    assert_eq!(hex::encode(digest), "2062a89f3cd162e32e83e746d3864724e9a941e02ffd1fa1fbc86593a1832542");
}

#[test]
fn the_traits_and_signatures_are_those_of_the_release() {
    fn shared<T: Clone + Debug + Send + Sync + 'static>() {}
    fn sent<T: Send + 'static>() {}
    fn error<T: std::error::Error + Send + Sync + 'static>() {}
    fn key<T: Eq + Hash + prost::Name>() {}
    fn copied<T: Copy>() {}
    shared::<Client>();
    sent::<(Builder, Watch, Config, Server)>();
    error::<Error>();
    error::<server::Error>();
    key::<pb::ObjectRef>();
    copied::<(pb::ReleaseResponse, pb::placement::Failover, pb::pod::Status, Kind)>();
    let _: fn() -> ExitCode = berth::cli::main;
    let _: fn(Builder, ClientTlsConfig) -> Builder = Builder::tls;
    let _: fn(clap::Command) -> clap::Command = <Config as clap::Args>::augment_args;

    assert_eq!(format!("{:>5}", Kind::Pod), "  Pod");
    let node = pb::Node { metadata: None, spec: None, status: None };
    let expected = pb::Object { kind: Some(object::Kind::Node(node.clone())), expected_revision: None, revision: 0 };
    assert_eq!(pb::Object::from(node), expected);
}

#[tokio::test]
async fn messages_are_spelled_in_full_and_enums_matched_with_no_wildcard() {
    let folder = tempfile::tempdir().unwrap();
    let mut config = Config::default();
    config.listen = ([127, 0, 0, 1], 0).into();
    config.data_dir = folder.path().to_owned();
    config.database_url = None::<String>;
    config.retention = Duration::from_secs(60);
    config.retention_bytes = 1_u64 << 30;
    config.insecure = false;
    for file in [&config.tls_cert, &config.tls_key, &config.tls_client_ca, &config.access_file] {
        assert_eq!(file, &None::<std::path::PathBuf>);
    }
    let server = Server::start(config).await.unwrap();
    let url = format!("http://{}", server.address());

    let program = async {
        let metadata = Some(pb::ObjectMeta { name: "one".into(), ..Default::default() });
        let node = pb::Node { metadata: metadata.clone(), spec: None, status: None };
        let mut fleet = FleetServiceClient::connect(url.clone()).await.unwrap();
        fleet.apply(pb::ApplyRequest { objects: vec![node.into()], ..Default::default() }).await.unwrap();

        let client =
            Client::builder([&url]).timeout(Duration::from_secs(60)).retry_for(Duration::ZERO).build().unwrap();
        let request = pb::PlaceRequest {
            workload: Some(Workload::Pod(pb::Pod { metadata, spec: None, status: None })),
            namespace: String::new(),
            dry_run: false,
            expected_revision: Some(0),
            request_id: String::new(),
            reason: String::new(),
            min_revision: 0,
        };
        // Spawning needs the call's future to be `Send`.
        tokio::spawn(async move { client.place(request).await }).await.unwrap().unwrap();

        let mut scheduler = SchedulerServiceClient::connect(url.clone()).await.unwrap();
        let request =
            pb::GetDecisionRequest { namespace: String::new(), name: "one".into(), at: None, min_revision: 0 };
        let pb::GetDecisionResponse { decision, revision: _, stale: _ } =
            scheduler.get_decision(request).await.unwrap().into_inner();
        match decision.unwrap().state() {
            State::Placed => {}
            state @ (State::Unspecified | State::Queued | State::Gated | State::Pending) => panic!("{state:?}"),
        }
    };
    server.run_until(program).await;
}

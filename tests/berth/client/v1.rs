//! `berth::v1`, used as another crate must use it.

use std::time::{Duration, UNIX_EPOCH};

use berth::v1::{
    ApplyRequest, Client, GetRequest, ManagedCluster, ObjectMeta, ObjectRef, PlaceRequest, Placement, Taint,
    Toleration, WatchDecisionsRequest, fleet_service_client::FleetServiceClient, managed_cluster, object,
    object_ref::Kind, placement, taint::Effect, toleration::Operator, watch_decisions_response::Type,
};

use crate::support::{Berth, patiently};

#[tokio::test]
async fn setters_build_every_shape_of_field() {
    let berth = Berth::start().await;
    let client = Client::new([berth.url()]).unwrap();
    let taint = Taint::default().with_key("gpu").with_effect(Effect::NoSelect);
    let cluster = ManagedCluster::default()
        .with_metadata(ObjectMeta::default().with_name("paris").with_labels([("region", "eu")]))
        .with_spec(
            managed_cluster::Spec::default().with_taints([taint.with_time_added(UNIX_EPOCH + Duration::from_secs(60))]),
        );
    client.apply(ApplyRequest::default().with_objects([cluster])).await.unwrap();

    let tolerations = [Toleration::default().with_operator(Operator::Exists)];
    let web = Placement::default()
        .with_metadata(ObjectMeta::default().with_name("web"))
        .with_spec(placement::Spec::default().with_number_of_clusters(1).with_tolerations(tolerations));
    client.place(PlaceRequest::default().with_placement(web).with_expected_revision(0)).await.unwrap();

    let event = patiently("a snapshot", client.watch(WatchDecisionsRequest::default()).next()).await.unwrap();
    assert_eq!(event.r#type(), Type::Snapshot);
    assert_eq!(event.decision.unwrap().targets[0].name, "paris");

    let paris = ObjectRef::default().with_kind(Kind::ManagedCluster).with_name("paris");
    let answer = FleetServiceClient::new(berth.channel()).get(GetRequest::default().with_object(paris)).await.unwrap();
    let Some(object::Kind::ManagedCluster(stored)) = answer.into_inner().object.unwrap().kind else { panic!() };
    assert_eq!(stored.metadata.unwrap().labels["region"], "eu");
    assert_eq!(stored.spec.unwrap().taints[0].time_added.unwrap().seconds, 60);
}

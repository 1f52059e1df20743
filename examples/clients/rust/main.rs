//! Places a workload on one cluster, and follows it until it is released, as `docs/consumers.md` advises.

use std::{env, error::Error};

use berth::{
    tonic::{Code, Status},
    v1::{
        Client, Decision, ObjectMeta, PlaceRequest, Placement, ReportReadyRequest, WatchDecisionsRequest,
        decision::Phase, placement, watch_decisions_response::Type,
    },
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let address = env::args().nth(1).unwrap_or_else(|| "127.0.0.1:50051".into());
    let client = Client::new([format!("http://{address}")])?;

    let spec = placement::Spec::default()
        .with_number_of_clusters(1)
        .with_stability(placement::Stability::Sticky)
        .with_failover(placement::Failover::default().with_handover_seconds(600));
    let web = Placement::default().with_metadata(ObjectMeta::default().with_name("web")).with_spec(spec);
    client.place(PlaceRequest::default().with_placement(web)).await?;

    while let Err(status) = follow(&client).await {
        // These two say that the cursor is pruned or foreign, so changes were missed. A new snapshot replaces them.
        if !matches!(status.code(), Code::OutOfRange | Code::FailedPrecondition) {
            return Err(status.into());
        }
    }
    println!("web was released");
    Ok(())
}

/// Returns once the workload has ended. The watch resumes by itself when its connection is lost or its replica is stale.
async fn follow(client: &Client) -> Result<(), Status> {
    let mut watch = client.watch(WatchDecisionsRequest::default().with_name("web"));
    let mut current = None;
    loop {
        let event = watch.next().await?;
        match event.r#type() {
            Type::Snapshot => current = event.decision,
            Type::Synced => match &current {
                Some(decision) => act_on(client, decision).await?,
                None => return Ok(()),
            },
            Type::Changed => act_on(client, &event.decision.unwrap_or_default()).await?,
            Type::Removed => return Ok(()),
            _ => {}
        }
    }
}

/// The workload runs on every target, whatever its phase or hold.
async fn act_on(client: &Client, decision: &Decision) -> Result<(), Status> {
    let targets: Vec<_> = decision.targets.iter().map(|target| target.name.as_str()).collect();
    println!("web runs on [{}]", targets.join(" "));
    for target in decision.targets.iter().filter(|target| target.phase() == Phase::Joining) {
        // A real consumer first waits until the workload serves there.
        let report = ReportReadyRequest::default().with_name("web").with_target(&target.name);
        match client.report_ready(report).await {
            // The decision has changed since, and the watch will say how.
            Err(status) if matches!(status.code(), Code::NotFound | Code::Aborted) => {}
            result => drop(result?),
        }
    }
    Ok(())
}

//! Places a workload on one cluster, and follows it until it is released.

use std::{env, error::Error};

use berth::{
    client::Client,
    messages::{PlaceRequest, WatchDecisionsRequest, place_request::Workload, watch_decisions_response::Type},
};

const PLACEMENT: &str = "
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {name: web}
spec: {numberOfClusters: 1}
";

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let address = env::args().nth(1).unwrap_or_else(|| "127.0.0.1:50051".into());
    let client = Client::new([format!("http://{address}")])?;

    client.place(PlaceRequest { workload: Some(Workload::Manifest(PLACEMENT.into())), ..Default::default() }).await?;

    // The watch resumes by itself when its connection is lost.
    let mut watch = client.watch(WatchDecisionsRequest { name: "web".into(), ..Default::default() });
    loop {
        let event = watch.next().await?;
        if event.r#type() == Type::Removed {
            println!("web was released");
            return Ok(());
        }
        if let Some(decision) = event.decision {
            let targets: Vec<_> = decision.targets.into_iter().map(|target| target.name).collect();
            println!("web runs on [{}]", targets.join(" "));
        }
    }
}

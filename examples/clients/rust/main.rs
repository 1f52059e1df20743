//! Places a workload on one cluster, and follows it until it is released.

use std::{env, error::Error};

use berth::v1::{
    Client, ObjectMeta, PlaceRequest, Placement, WatchDecisionsRequest, placement, watch_decisions_response::Type,
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let address = env::args().nth(1).unwrap_or_else(|| "127.0.0.1:50051".into());
    let client = Client::new([format!("http://{address}")])?;

    let web = Placement::default()
        .with_metadata(ObjectMeta::default().with_name("web"))
        .with_spec(placement::Spec::default().with_number_of_clusters(1));
    client.place(PlaceRequest::default().with_placement(web)).await?;

    // The watch resumes by itself when its connection is lost.
    let mut watch = client.watch(WatchDecisionsRequest::default().with_name("web"));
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

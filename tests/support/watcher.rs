//! A watch whose every wait has an end.

use berth::{
    client::{Client, Watch},
    messages::{self as pb, watch_decisions_response::Type},
};
use tonic::Status;

use super::patiently;

/// It stands on the public client, so it resumes by itself after a restart.
pub struct Watcher {
    watch: Watch,
    /// The decisions that came before the `Synced` marker.
    pub snapshot: Vec<pb::Decision>,
    /// That of the last event taken.
    pub cursor: String,
}

impl Watcher {
    /// Without a cursor, returns once the snapshot is over.
    pub async fn open(client: &Client, request: pb::WatchDecisionsRequest) -> Self {
        let mut watcher = Self { cursor: request.cursor.clone(), watch: client.watch(request), snapshot: Vec::new() };
        while watcher.cursor.is_empty() {
            let event = watcher.next().await.unwrap();
            watcher.snapshot.extend(event.decision);
        }
        watcher
    }

    /// The next event of any type.
    pub async fn next(&mut self) -> Result<pb::WatchDecisionsResponse, Status> {
        let event = patiently("an event on the watch", self.watch.next()).await?;
        self.cursor.clone_from(&event.cursor);
        Ok(event)
    }

    /// The next `Changed` or `Removed` event.
    pub async fn change(&mut self) -> pb::WatchDecisionsResponse {
        self.change_where(|_| true).await
    }

    /// The next `Changed` or `Removed` event that is `wanted`. Those before it are dropped.
    pub async fn change_where(
        &mut self,
        wanted: impl Fn(&pb::WatchDecisionsResponse) -> bool,
    ) -> pb::WatchDecisionsResponse {
        let search = async {
            loop {
                let event = self.next().await.unwrap();
                if matches!(event.r#type(), Type::Changed | Type::Removed) && wanted(&event) {
                    return event;
                }
            }
        };
        patiently("a change on the watch", search).await
    }
}

//! A stream of decisions that outlives its connections.

use async_stream::try_stream;
use futures_util::{Stream, StreamExt, stream::BoxStream};
use tonic::{Code, Status};

use super::{Client, Failure, calls::scheduler};
use crate::proto::{WatchDecisionsRequest, WatchDecisionsResponse, watch_decisions_response::Type};

/// Made by [`Client::watch`]: one snapshot, its marker, then every change once and in order.
#[must_use = "a watch connects at its first `next`"]
pub struct Watch {
    events: BoxStream<'static, Result<WatchDecisionsResponse, Status>>,
}

impl Watch {
    /// Waits for the next event, through any outage. Safe to cancel.
    ///
    /// An error ends the watch: the request or the credentials were refused, or the cursor is pruned or belongs to
    /// another store. After a cursor error, changes have been missed, so start a new watch without one.
    pub async fn next(&mut self) -> Result<WatchDecisionsResponse, Status> {
        self.events.next().await.unwrap_or_else(|| Err(Status::failed_precondition("the watch has already failed")))
    }
}

impl Client {
    /// Follows decisions. When its connection breaks or its replica goes stale, the watch resumes from its last
    /// cursor on any replica.
    pub fn watch(&self, request: WatchDecisionsRequest) -> Watch {
        self.watch_reporting(request, |status| tracing::warn!(cause = status.message(), "the watch is reconnecting"))
    }

    /// As [`Self::watch`], and calls `interrupted` with the first failure of each outage.
    pub fn watch_reporting(
        &self,
        request: WatchDecisionsRequest,
        interrupted: impl FnMut(&Status) + Send + 'static,
    ) -> Watch {
        Watch { events: follow(self.clone(), request, interrupted).boxed() }
    }
}

fn follow(
    client: Client,
    mut request: WatchDecisionsRequest,
    mut interrupted: impl FnMut(&Status),
) -> impl Stream<Item = Result<WatchDecisionsResponse, Status>> {
    request.min_revision = if request.cursor.is_empty() { client.at_least_seen(request.min_revision) } else { 0 };
    try_stream! {
        let mut retries = client.replicas.retries();
        let mut reported = false;
        loop {
            let replica = retries.replica();
            let asked = &request;
            let opened = replica.attempt(|link| async move { scheduler(link).watch_decisions(asked.clone()).await }).await;
            // A snapshot that is cut off starts over, so none of it is handed out before it is whole.
            let mut snapshot = Vec::new();
            let failure = match opened {
                Err(failure) => failure,
                Ok(mut stream) => loop {
                    match stream.message().await {
                        Ok(Some(event)) if event.r#type() == Type::Snapshot => snapshot.push(event),
                        Ok(Some(event)) => {
                            retries.succeeded();
                            reported = false;
                            client.note_revision(event.revision);
                            request.cursor.clone_from(&event.cursor);
                            // From here on the cursor says where to start, and knows a restored store when it meets one.
                            request.min_revision = 0;
                            for decision in std::mem::take(&mut snapshot) {
                                yield decision;
                            }
                            let is_stale = event.stale;
                            yield event;
                            if is_stale {
                                break Failure::NotRun(replica.cut_off());
                            }
                        }
                        Ok(None) => break Failure::InDoubt(replica.cannot_reach("the stream ended")),
                        // How a stream that is cut in mid-message, or by a proxy, looks from here.
                        Err(status) if matches!(status.code(), Code::Internal | Code::Unknown | Code::Cancelled) => {
                            break Failure::InDoubt(replica.cannot_reach(status.message()));
                        }
                        Err(status) => break replica.judge(status),
                    }
                },
            };
            match failure {
                Failure::Final(status) => Err(client.note_refusal(status))?,
                Failure::NotRun(status) | Failure::InDoubt(status) => {
                    if !std::mem::replace(&mut reported, true) {
                        interrupted(&status);
                    }
                }
            }
            retries.move_on().await;
        }
    }
}

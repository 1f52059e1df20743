//! A stream of decisions that outlives its connections.

use async_stream::try_stream;
use futures_util::{Stream, StreamExt, stream::BoxStream};
use prost::Message;
use tonic::{Code, Status};

use super::{calls::Client, replica::Failure, session::Session};
use crate::proto::{WatchDecisionsRequest, WatchDecisionsResponse, watch_decisions_response::Type};

const PATH: &str = "/berth.v1.SchedulerService/WatchDecisions";

/// Made by [`Client::watch`]: one snapshot, its marker, then every change once and in order.
#[must_use = "a watch connects at its first `next`"]
pub struct Watch(Events<WatchDecisionsResponse>);

impl Watch {
    /// Waits for the next event, through any outage. Safe to cancel.
    ///
    /// An error ends the watch: the request or the credentials were refused, or the cursor is pruned or belongs to
    /// another store. After a cursor error, changes have been missed, so start a new watch without one.
    pub async fn next(&mut self) -> Result<WatchDecisionsResponse, Status> {
        self.0.next().await
    }
}

impl Client {
    /// Follows decisions. When its connection breaks or its replica goes stale, the watch resumes from its last
    /// cursor on any replica.
    pub fn watch(&self, request: WatchDecisionsRequest) -> Watch {
        self.watch_reporting(request, log_interruption)
    }

    /// As [`Self::watch`], and calls `interrupted` with the first failure of each outage.
    pub fn watch_reporting(
        &self,
        request: WatchDecisionsRequest,
        interrupted: impl FnMut(&Status) + Send + 'static,
    ) -> Watch {
        Watch(Events::follow(self.session.clone(), request, interrupted))
    }
}

pub fn log_interruption(status: &Status) {
    tracing::warn!(cause = status.message(), "the watch is reconnecting");
}

/// A `WatchDecisionsResponse`: today's, or the frozen one.
pub trait Event: Message + Default + 'static {
    fn header(&self) -> Header<'_>;
}

/// The fields of an event that resuming depends on.
pub struct Header<'a> {
    pub is_snapshot: bool,
    pub revision: u64,
    pub cursor: &'a str,
    pub stale: bool,
}

impl Event for WatchDecisionsResponse {
    fn header(&self) -> Header<'_> {
        let is_snapshot = self.r#type() == Type::Snapshot;
        Header { is_snapshot, revision: self.revision, cursor: &self.cursor, stale: self.stale }
    }
}

pub struct Events<E>(BoxStream<'static, Result<E, Status>>);

impl<E: Event> Events<E> {
    pub fn follow(
        session: Session,
        request: WatchDecisionsRequest,
        interrupted: impl FnMut(&Status) + Send + 'static,
    ) -> Self {
        Self(resuming(session, request, interrupted).boxed())
    }

    pub async fn next(&mut self) -> Result<E, Status> {
        self.0.next().await.unwrap_or_else(|| Err(Status::failed_precondition("the watch has already failed")))
    }
}

fn resuming<E: Event>(
    session: Session,
    mut request: WatchDecisionsRequest,
    mut interrupted: impl FnMut(&Status),
) -> impl Stream<Item = Result<E, Status>> {
    request.min_revision = if request.cursor.is_empty() { session.at_least_seen(request.min_revision) } else { 0 };
    try_stream! {
        let mut retries = session.retries();
        let mut reported = false;
        loop {
            let replica = retries.replica();
            // A snapshot that is cut off starts over, so none of it is handed out before it is whole.
            let mut snapshot = Vec::new();
            let failure = match replica.stream::<_, E>(PATH, request.clone()).await {
                Err(failure) => failure,
                Ok(mut stream) => loop {
                    match stream.message().await {
                        Ok(Some(event)) if event.header().is_snapshot => snapshot.push(event),
                        Ok(Some(event)) => {
                            let Header { revision, cursor, stale, is_snapshot: _ } = event.header();
                            session.note_revision(revision);
                            cursor.clone_into(&mut request.cursor);
                            // From here on the cursor says where to start, and the server checks it against the store.
                            request.min_revision = 0;
                            for decision in std::mem::take(&mut snapshot) {
                                yield decision;
                            }
                            yield event;
                            if stale {
                                break replica.leave_stale();
                            }
                            retries.succeeded();
                            reported = false;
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
                Failure::Final(status) => Err(session.note_refusal(status))?,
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

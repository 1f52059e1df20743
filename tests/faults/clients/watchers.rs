//! Watchers: faithful ones that see everything, and awkward ones that stall, hop and come back late.

use std::{mem, pin::pin, sync::Arc, time::Duration};

use berth::v1::{self as pb, Client, scheduler_service_client::SchedulerServiceClient, watch_decisions_response::Type};
use tokio::time::sleep;
use tonic::{Status, Streaming, transport::Endpoint};
use tonic_types::StatusExt;

use super::{Shared, caller::is_passing};
use crate::{
    database::Console,
    history::{Decision, Mark, Watch, WatchFailure, now},
    support::{Store, eventually, moment, patiently},
};

type Event = pb::WatchDecisionsResponse;

/// So small that the server soon feels it when a watcher does not read.
const WINDOW_BYTES: u32 = 4096;

#[derive(Clone)]
pub struct Cursor {
    text: String,
    pub mark: Mark,
}

/// Follows the whole run through the public client. It has its snapshot when this returns.
pub async fn witness(shared: Arc<Shared>, urls: Vec<String>) -> impl Future<Output = ()> {
    let open = move |recorder: &Recorder| Client::new(urls.clone()).unwrap().watch(recorder.request());

    let mut recorder = Recorder::new(&shared, None);
    let mut watch = open(&recorder);
    while recorder.cursor.is_none() {
        recorder.note(patiently("a snapshot", watch.next()).await);
    }
    async move {
        while let Some(event) = shared.closed.run_until_cancelled(watch.next()).await {
            if !recorder.note(event) {
                // A new snapshot would hide the first changes after a restore from every watcher.
                let was_restored = matches!(recorder.failure(), Some(WatchFailure::ForeignCursor));
                let cursor = shared.safe_cursor.lock().unwrap().clone().filter(|_| was_restored);
                recorder = Recorder::new(&shared, cursor);
                watch = open(&recorder);
                sleep(Duration::from_millis(100)).await;
            }
        }
        let last = shared.scheduler_v1(0).list_decisions(pb::ListDecisionsRequest::default()).await.unwrap();
        while !recorder.has_reached(last.get_ref().revision) && recorder.note(watch.next().await) {}
    }
}

/// Opens a watch, stops reading it for `length`, and then catches up. The watch is open when this returns.
pub async fn stall(shared: Arc<Shared>, replica: usize, length: Duration) -> impl Future<Output = ()> {
    let mut recorder = Recorder::new(&shared, None);
    let open = async {
        loop {
            match recorder.open(replica).await {
                Some(stream) => return stream,
                None => sleep(Duration::from_millis(25)).await,
            }
        }
    };
    let mut stream = patiently("a watch to open", open).await;
    async move {
        shared.closing.run_until_cancelled(sleep(length)).await;
        recorder.catch_up(&mut stream).await;
    }
}

/// Resumes from the oldest change that is left, and reads on only when the log has been pruned past it.
pub async fn resume_at_the_edge(shared: Arc<Shared>, replica: usize, servers: [Store; 2]) {
    let oldest_on = async |server: usize| Console::open(&servers[server]).await.ok()?.oldest_revision().await.ok();
    let oldest = async || oldest_on(0).await.or(oldest_on(1).await);
    loop {
        sleep(Duration::from_millis(100)).await;
        let Some(edge) = oldest().await else { continue };
        let cursor = shared.cursors.borrow().iter().find(|cursor| cursor.mark.revision >= edge).cloned();
        let Some(cursor) = cursor else { continue };

        let mut recorder = Recorder::new(&shared, Some(cursor.clone()));
        let Some(mut stream) = recorder.open(replica).await else { continue };
        while oldest().await.is_none_or(|oldest| oldest <= cursor.mark.revision + 1) {
            sleep(Duration::from_millis(500)).await;
        }
        return recorder.catch_up(&mut stream).await;
    }
}

/// Resumes from a cursor for one event, or one refusal.
pub async fn resume_once(shared: &Arc<Shared>, replica: usize, cursor: &Cursor) {
    let is_answered = async || {
        let mut recorder = Recorder::new(shared, Some(cursor.clone()));
        let spoke = match recorder.open(replica).await {
            Some(mut stream) => recorder.take(&mut stream).await,
            None => false,
        };
        spoke || recorder.failure().is_some()
    };
    eventually(is_answered, true).await;
}

/// Reads until `leave` is ready, and gives the cursor to go on from.
pub async fn visit(shared: &Arc<Shared>, replica: usize, from: Option<Cursor>, leave: impl Future) -> Option<Cursor> {
    let mut recorder = Recorder::new(shared, from);
    let follow = async {
        let Some(mut stream) = recorder.open(replica).await else { return };
        while recorder.take(&mut stream).await {}
    };
    futures_util::future::select(pin!(follow), pin!(leave)).await;
    recorder.cursor.clone().filter(|_| recorder.failure().is_none())
}

/// Turns events into a [`Watch`], which goes into the history when this is dropped.
struct Recorder {
    shared: Arc<Shared>,
    snapshot: Vec<pb::Decision>,
    /// Both are absent until the snapshot is over.
    watch: Option<Watch>,
    cursor: Option<Cursor>,
}

impl Recorder {
    fn new(shared: &Arc<Shared>, cursor: Option<Cursor>) -> Self {
        let watch = cursor.as_ref().map(|cursor| Watch::starting_at(cursor.mark, None));
        Self { shared: shared.clone(), snapshot: Vec::new(), watch, cursor }
    }

    fn request(&self) -> pb::WatchDecisionsRequest {
        let cursor = self.cursor.as_ref().map(|cursor| cursor.text.clone()).unwrap_or_default();
        pb::WatchDecisionsRequest::default().with_cursor(cursor)
    }

    /// A stream on a connection of its own, which does not resume by itself.
    async fn open(&mut self, replica: usize) -> Option<Streaming<Event>> {
        let endpoint = Endpoint::from_shared(self.shared.urls[replica].clone()).unwrap();
        let mut client = SchedulerServiceClient::new(endpoint.initial_stream_window_size(WINDOW_BYTES).connect_lazy());
        let opened = client.watch_decisions(self.request()).await;
        opened.map(tonic::Response::into_inner).map_err(|status| self.fail(&status)).ok()
    }

    /// Notes the stream's next event, and says whether more can follow.
    async fn take(&mut self, stream: &mut Streaming<Event>) -> bool {
        stream.message().await.transpose().is_some_and(|event| self.note(event))
    }

    /// Reads up to the present, or until the stream fails.
    async fn catch_up(&mut self, stream: &mut Streaming<Event>) {
        let present = self.shared.cursors.borrow().last().map(|cursor| cursor.mark.time);
        while self.cursor.as_ref().map(|cursor| cursor.mark.time) < present && self.take(stream).await {}
    }

    /// Says whether more can follow.
    fn note(&mut self, event: Result<Event, Status>) -> bool {
        let Ok(mut event) = event.map_err(|status| self.fail(&status)) else { return false };
        if event.r#type() == Type::Snapshot && self.watch.is_none() {
            self.snapshot.extend(event.decision);
            return true;
        }
        // Such a bookmark pairs the watch's revision with its replica's time. After a restore the two may be of
        // different histories, and would make a false mark.
        if event.r#type() == Type::Bookmark && event.stale {
            return true;
        }
        let mark = Mark { revision: event.revision, time: moment(event.time) };
        let cursor = self.cursor.insert(Cursor { text: mem::take(&mut event.cursor), mark });
        match (event.r#type(), &mut self.watch) {
            (Type::Synced, None) => {
                let snapshot = Decision::in_name_order(mem::take(&mut self.snapshot));
                self.watch = Some(Watch::starting_at(mark, Some(snapshot)));
            }
            (Type::Bookmark, Some(watch)) => watch.end = mark,
            (Type::Changed | Type::Removed, Some(watch)) => {
                watch.end = mark;
                watch.changes.push((event.into(), now()));
                self.shared.cursors.send_if_modified(|cursors| {
                    let is_newest = cursors.last().is_none_or(|last| last.mark.time < mark.time);
                    cursors.extend(is_newest.then(|| cursor.clone()));
                    is_newest
                });
            }
            (r#type, _) => panic!("a {type:?} event is out of place at revision {}", mark.revision),
        }
        true
    }

    fn fail(&mut self, status: &Status) {
        let failure = match status.get_details_error_info().map(|info| info.reason).as_deref() {
            Some("PRUNED") => WatchFailure::Pruned,
            Some("FOREIGN_CURSOR") => WatchFailure::ForeignCursor,
            _ if is_passing(status) => return,
            _ => WatchFailure::Other(status.to_string()),
        };
        if let Some(watch) = &mut self.watch {
            watch.failure = Some((failure, now()));
        }
    }

    fn failure(&self) -> Option<&WatchFailure> {
        self.watch.as_ref()?.failure.as_ref().map(|(failure, _)| failure)
    }

    fn has_reached(&self, revision: u64) -> bool {
        self.cursor.as_ref().is_some_and(|cursor| cursor.mark.revision >= revision)
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.shared.record(|history| history.watches.extend(self.watch.take()));
    }
}

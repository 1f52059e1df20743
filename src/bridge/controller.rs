//! One role at work, from its full sync until something calls for another.

use std::{collections::BTreeSet, convert::Infallible, time::Duration};

use futures_util::{FutureExt, future::OptionFuture};
use http::StatusCode;
use jiff::Timestamp;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, MissedTickBehavior, interval_at, sleep_until},
};
use tracing::Instrument;

use super::{
    Context, Error,
    cache::{self, Cache, Change},
    json::Json,
    mirror::{Mirror, check_owner},
    progress::Syncing,
    queue::WorkQueue,
    resource::Key,
    role::{Role, Step},
    shadow::Shadow,
    write::{Write, Written},
};
use crate::{
    proto::{self as pb, watch_decisions_response::Type},
    telemetry,
};

/// Enough to keep etcd committing several at a time.
const MAX_WRITES_IN_FLIGHT: usize = 32;
/// Changes that come together share one write to Berth, up to this many.
const MAX_UPDATES_AT_ONCE: usize = 4096;
/// How often what Berth has refused is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);
/// How often Berth's objects are listed, to find any that someone has deleted there.
const RESYNC_INTERVAL: Duration = Duration::from_secs(30);

struct Controller<'a, R> {
    context: &'a Context,
    role: R,
    cache: Cache,
    mirror: Mirror<'a>,
    queue: WorkQueue,
    /// Each with its workload. Dropping them ends them.
    writes: JoinSet<(Key, Box<Write>, Result<Written, Error>)>,
    shadow: Option<Shadow>,
}

pub async fn run<R: Role>(
    context: &Context,
    syncing: Option<Syncing<'_>>,
    mut forced: Option<&mut mpsc::UnboundedReceiver<String>>,
) -> Result<Infallible, Error> {
    let syncing = syncing.unwrap_or_else(|| context.progress.syncing());
    // Berth comes first, so that the cluster is not listed again and again while Berth is down.
    check_owner::<R>(context).await?;
    let mut this = Controller {
        context,
        role: R::new(&context.scheduler_name),
        cache: Cache::default(),
        mirror: Mirror::of_what_berth_has::<R>(context).await?,
        queue: WorkQueue::default(),
        writes: JoinSet::new(),
        shadow: None,
    };
    let (sender, mut updates) = mpsc::channel(MAX_UPDATES_AT_ONCE);
    let _watches: JoinSet<()> =
        R::WATCHES.iter().map(|it| cache::follow(context.cluster.clone(), *it, sender.clone())).collect();
    while !R::WATCHES.iter().all(|resource| this.cache.is_listed(*resource)) {
        let changes = updates.recv().await.map(|update| this.cache.update(update));
        this.observe(changes.into_iter().flatten());
    }
    this.mirror.flush(&this.role, &this.cache).await?;

    // The client reads its own writes, so the snapshot is from after the sync.
    let mut decisions = context.berth.watch(pb::WatchDecisionsRequest::default());
    loop {
        match decisions.next().await? {
            event if event.r#type() == Type::Synced => break,
            event => this.mirror.observe(event)?,
        }
    }
    this.shadow = context.recorder.is_none().then(|| Shadow::new(&this.role, &this.cache));
    tracing::info!(role = R::NAME, "synced");
    telemetry::bridge().synced(R::NAME);
    syncing.finish();

    let [mut retries, mut resyncs] = [RETRY_INTERVAL, RESYNC_INTERVAL].map(|period| {
        let mut ticks = interval_at(Instant::now() + period, period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        ticks
    });
    loop {
        // Berth hears of all that is known before any step is planned.
        this.mirror.flush(&this.role, &this.cache).await?;
        this.work().await?;
        tokio::select! {
            () = std::future::ready(()), if this.mirror.is_dirty() => {}
            Some(update) = updates.recv() => {
                let more = std::iter::from_fn(|| updates.try_recv().ok()).take(MAX_UPDATES_AT_ONCE);
                let changes: Vec<_> = [update].into_iter().chain(more).flat_map(|it| this.cache.update(it)).collect();
                this.observe(changes);
            }
            event = decisions.next() => {
                this.mirror.observe(event?)?;
                for event in std::iter::from_fn(|| decisions.next().now_or_never()).take(MAX_UPDATES_AT_ONCE) {
                    this.mirror.observe(event?)?;
                }
            }
            Some(first) = this.writes.join_next() => {
                let done: Vec<_> = [first].into_iter().chain(std::iter::from_fn(|| this.writes.try_join_next())).collect();
                for done in done {
                    let (workload, write, result) = done.map_err(|error| Error::Diverged(error.to_string()))?;
                    this.finish(workload, *write, result);
                }
            }
            Some(()) = OptionFuture::from(this.queue.next_timer().map(sleep_until)) => this.queue.fire_timers(),
            Some(Some(names)) = OptionFuture::from(forced.as_mut().map(|forced| forced.recv())) => {
                this.mirror.force(&this.role, &this.cache, &names).await?
            }
            _ = retries.tick() => this.mirror.retry(&this.role, &this.cache).await?,
            _ = resyncs.tick() => this.mirror.restate_the_missing::<R>().await?,
        }
    }
}

impl<R: Role> Controller<'_, R> {
    fn observe(&mut self, changes: impl IntoIterator<Item = Change>) {
        let mut affected = BTreeSet::new();
        for change in changes {
            self.role.observe(&self.cache, &change, &mut affected);
            affected.insert(change.0);
        }
        for key in affected {
            self.mirror.mark_dirty(&key);
            if key.resource == R::WORKLOADS {
                self.queue.add(key);
            }
        }
    }

    /// Starts the next write of each workload that needs one, as far as there is room.
    async fn work(&mut self) -> Result<(), Error> {
        let answered = std::mem::take(&mut self.mirror.answered);
        answered.into_iter().filter(|key| key.resource == R::WORKLOADS).for_each(|key| self.queue.add(key));
        let now = format!("{:.0}", Timestamp::now());
        while self.writes.len() < MAX_WRITES_IN_FLIGHT
            && let Some(key) = self.queue.next()
        {
            let answer = self.mirror.answer(&key, self.cache.get(&key).map_or("", |object| object.uid()));
            if let Some(shadow) = &mut self.shadow {
                let choice = self.role.incumbents_choice(&self.cache, &key);
                let verdict = shadow.compare(self.context, &key, choice, answer.decision).await?;
                verdict.look_again_at.into_iter().for_each(|time| self.queue.add_at(key.clone(), time));
                if verdict.must_adopt {
                    self.mirror.adopt_again(&key);
                }
                continue;
            }
            match self.role.next_step(&self.cache, &key, answer, &now) {
                None => self.queue.forget(&key),
                Some(Step::ChooseAgain) => self.mirror.choose_again(&key),
                Some(Step::Write(write)) => {
                    let (cluster, berth) = (self.context.cluster.clone(), self.context.berth.clone());
                    let span = tracing::info_span!("write", verb = write.verb.name(), object = %write.key);
                    self.queue.begin(key.clone());
                    self.writes.spawn(async move {
                        let result = write.send(&cluster, &berth).instrument(span).await;
                        (key, write, result)
                    });
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self, workload: Key, Write { key, object, verb, event }: Write, result: Result<Written, Error>) {
        let change = match result {
            // Something undoes the write, such as a mutating webhook. Repeating it at once would spin.
            Ok(Written::Stored(stored)) if stored.version() == object.version() => Err("failed"),
            Ok(Written::Stored(stored)) => Ok(self.cache.written(key, stored)),
            Ok(Written::Assumed(assumed)) => Ok(self.cache.assume(key, &object, assumed)),
            // The watch is about to bring whatever the write met.
            Err(Error::Cluster(error)) if error.is(StatusCode::CONFLICT) || error.is(StatusCode::NOT_FOUND) => {
                Err("conflict")
            }
            Err(error) => {
                tracing::warn!(object = %key, verb = verb.name(), %error, "a write failed, and will be planned again");
                Err("failed")
            }
        };
        telemetry::bridge().write(verb.name(), change.as_ref().err().unwrap_or(&"ok"));
        self.queue.end(workload, change.is_ok());
        if let Ok(change) = change {
            self.context.recorder.iter().zip(event).for_each(|(recorder, event)| recorder.record(event));
            self.observe(change);
        }
    }
}

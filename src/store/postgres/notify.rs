//! `NOTIFY`, by which a replica tells the others to read the log.
//!
//! A notification adds a quarter to the cost of a small commit, so a replica that is alone sends none. Each replica
//! announces itself every second, and is alone if it hears no other. A mistake only adds delay, since replicas also
//! poll.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::Stream;
use sqlx::{
    AssertSqlSafe,
    postgres::{PgConnectOptions, PgListener, PgPoolOptions},
};
use tokio::time::{Instant, sleep, timeout_at};

use super::{connect::Connector, session};
use crate::store::{error::Error, timeout::with_timeout};

const CHANNEL: &str = "berth";
const ANNOUNCE: Duration = Duration::from_secs(1);
const ALONE_AFTER: Duration = Duration::from_secs(3);

pub struct Notifier {
    /// Signs this replica's notifications, so that it can ignore them.
    sender: String,
    alone: AtomicBool,
}

impl Default for Notifier {
    fn default() -> Notifier {
        Notifier { sender: rand::random::<u64>().to_string(), alone: AtomicBool::new(false) }
    }
}

impl Notifier {
    /// The SQL expression that sends a notification, if anybody may be listening.
    pub fn expression(&self) -> Option<String> {
        (!self.alone.load(Ordering::Relaxed)).then(|| format!("pg_notify('{CHANNEL}', '{}')", self.sender))
    }

    pub fn listen(self: Arc<Self>, connector: Arc<Connector>) -> impl Stream<Item = ()> {
        async_stream::stream! {
            loop {
                if let Ok(listener) = connector.connect(connect).await {
                    let now = Instant::now();
                    let mut session = Session { notifier: &self, listener, next_announcement: now, last_heard: now };
                    while session.next_notification().await.is_ok() {
                        yield;
                    }
                }
                self.alone.store(false, Ordering::Relaxed);
                sleep(ANNOUNCE).await;
            }
        }
    }
}

async fn connect(options: PgConnectOptions) -> Result<PgListener, Error> {
    let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(options);
    let mut listener = PgListener::connect_with(&pool).await?;
    listener.eager_reconnect(false);
    // This session needs `lock_timeout` too. `NOTIFY` takes a lock that a commit keeps while it waits for a standby,
    // and a backend that waits for a lock does not notice that its client has gone, so each retry would leak one.
    sqlx::raw_sql(session::SET_UP).execute(&mut listener).await?;
    Ok(listener)
}

struct Session<'a> {
    notifier: &'a Notifier,
    listener: PgListener,
    next_announcement: Instant,
    last_heard: Instant,
}

impl Session<'_> {
    async fn next_notification(&mut self) -> Result<(), Error> {
        let Notifier { sender, alone } = self.notifier;
        loop {
            if Instant::now() >= self.next_announcement {
                // This also finds out a connection that has died in silence.
                let announce = AssertSqlSafe(format!("LISTEN {CHANNEL}; NOTIFY {CHANNEL}, '{sender}'"));
                with_timeout(sqlx::raw_sql(announce).execute(&mut self.listener)).await?;
                self.next_announcement = Instant::now() + ANNOUNCE;
            }
            match timeout_at(self.next_announcement, self.listener.try_recv()).await {
                Ok(received) => {
                    if received?.ok_or(sqlx::Error::PoolClosed)?.payload() != sender {
                        self.last_heard = Instant::now();
                        alone.store(false, Ordering::Relaxed);
                        return Ok(());
                    }
                }
                Err(_) => alone.store(self.last_heard.elapsed() > ALONE_AFTER, Ordering::Relaxed),
            }
        }
    }
}

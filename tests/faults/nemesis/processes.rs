//! Faults of the replicas' processes, and of Postgres.

use std::{ops::Range, time::Duration};

use futures_util::future::join_all;
use tokio::time::sleep;

use super::{Nemesis, others};
use crate::{
    history::{Mark, Restore, Time, now},
    support::{Signal, patiently},
};

impl Nemesis<'_> {
    /// The victim stays down until the others have shown that they manage without it.
    pub(super) async fn kill_one(&mut self, victim: usize) -> Range<Time> {
        let began = now();
        self.site.replicas[victim].berth.kill();
        self.crowd.await_writes(&others(victim), "a kill").await;
        self.pause(50..300).await;
        let ended = now();
        self.site.replicas[victim].berth.restart().await;
        began..ended
    }

    pub(super) async fn kill_all(&mut self) {
        self.site.replicas.iter_mut().for_each(|replica| replica.berth.kill());
        self.pause(0..500).await;
        join_all(self.site.replicas.iter_mut().map(|replica| replica.berth.restart())).await;
    }

    pub(super) async fn freeze(&mut self, victim: usize) -> Range<Time> {
        let mut console = self.site.database.console().await;
        let berth = &self.site.replicas[victim].berth;
        let catch_it = async {
            loop {
                let began = now();
                berth.signal(Signal::STOP);
                // Asked twice, in case a statement was still on its way.
                if console.holds_lock(victim).await && after(20, console.holds_lock(victim)).await {
                    return began;
                }
                berth.signal(Signal::CONT);
                sleep(Duration::from_millis(3)).await;
            }
        };
        let began = patiently("the replica to hold the lock", catch_it).await;
        self.crowd.await_writes(&others(victim), "a freeze").await;
        berth.signal(Signal::CONT);
        began..now()
    }

    pub(super) async fn crash_postgres(&mut self) {
        self.site.database.primary_mut().crash();
        self.pause(0..300).await;
        self.site.database.primary_mut().restart().await;
    }

    /// The primary's last commits never reach the standby, so nobody must have been told of them.
    pub(super) async fn fail_over(&mut self) {
        self.site.database.await_standby().await;
        self.site.database.replication().black_hole();
        self.pause(50..300).await;
        self.site.database.lose_primary();
        self.site.database.promote().await;
    }

    /// The replicas keep running, with a future in their memory that the store no longer has.
    pub(super) async fn restore(&mut self, laggard: usize) {
        self.crowd.note_safe_cursor();
        let dumped = now();
        let dump = self.site.database.primary().dump().await;
        let doomed = self.crowd.await_cursor_after(now()).await;

        // The laggard comes back when the new log has perhaps overtaken the lost one, and revisions tell it nothing.
        self.site.proxy(laggard).black_hole();
        self.site.proxy(laggard).cut();
        let Mark { revision, time: restored } = self.site.database.restore(&dump).await;
        self.crowd.await_writes(&others(laggard), "a restore").await;
        self.pause(0..1000).await;
        self.site.proxy(laggard).heal();
        self.crowd.await_writes(&[laggard], "a restore").await;

        self.crowd
            .with_history(|history| history.restores.push(Restore { revision, dumped, restored, recovered: now() }));
        self.crowd.resume_everywhere(&doomed).await;
        self.crowd.play_everything_again();
    }
}

async fn after<T>(milliseconds: u64, future: impl Future<Output = T>) -> T {
    sleep(Duration::from_millis(milliseconds)).await;
    future.await
}

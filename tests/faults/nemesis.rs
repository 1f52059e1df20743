//! Breaks things, one at a time, and after each waits for every replica to write again.

use std::{iter, ops::Range, time::Duration};

use futures_util::future::join_all;
use rand::{RngExt, rngs::StdRng, seq::SliceRandom};
use tokio::time::{Instant, sleep};

use crate::{
    clients::Crowd,
    fleet::GRACE,
    history::{History, Injection, Mark, Restore, Time, now},
    site::{Console, REPLICAS, Site},
    support::{Signal, eventually, patiently},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillOne,
    KillAll,
    Freeze,
    RestartPostgres,
    CrashPostgres,
    TerminateSessions,
    TerminateListeners,
    BlackHoleOne,
    BlackHoleAll,
    CutAfterCommit,
    StallWatcher,
    PruneUnderWatcher,
    Restore,
}

/// Each fault, how many of it a shuffled deck holds, and its name in the report. The quick ones come more often.
pub const FAULTS: [(Fault, usize, &str); 13] = [
    (Fault::KillOne, 6, "kill -9 of one replica"),
    (Fault::KillAll, 2, "kill -9 of all replicas"),
    (Fault::Freeze, 2, "SIGSTOP while holding the lock"),
    (Fault::RestartPostgres, 1, "Postgres restarted"),
    (Fault::CrashPostgres, 2, "Postgres crashed"),
    (Fault::TerminateSessions, 4, "all sessions terminated"),
    (Fault::TerminateListeners, 2, "LISTEN sessions terminated"),
    (Fault::BlackHoleOne, 2, "black hole for one replica"),
    (Fault::BlackHoleAll, 1, "black hole for all replicas"),
    (Fault::CutAfterCommit, 6, "cut after COMMIT"),
    (Fault::StallWatcher, 1, "watcher stops reading"),
    (Fault::PruneUnderWatcher, 1, "pruning under a resuming watcher"),
    (Fault::Restore, 1, "restore from an older dump"),
];

/// What a run must reach, besides one fault of each kind.
#[derive(Default)]
pub struct Goal {
    pub length: Duration,
    pub faults: usize,
    pub writes: usize,
}

pub async fn run(site: &mut Site, crowd: &mut Crowd, rng: &mut StdRng, goal: Goal) {
    let end = Instant::now() + goal.length;
    let is_reached = |history: &mut History| {
        Instant::now() >= end && history.faults.len() >= goal.faults && history.acknowledged().count() >= goal.writes
    };
    let mut nemesis = Nemesis { site, crowd, rng };
    for fault in nemesis.shuffled(|_| 1) {
        nemesis.strike(fault).await;
    }
    loop {
        for fault in nemesis.shuffled(|copies| copies) {
            if nemesis.crowd.with_history(is_reached) {
                return;
            }
            nemesis.strike(fault).await;
        }
    }
}

struct Nemesis<'a> {
    site: &'a mut Site,
    crowd: &'a mut Crowd,
    rng: &'a mut StdRng,
}

impl Nemesis<'_> {
    fn shuffled(&mut self, copies: fn(usize) -> usize) -> Vec<Fault> {
        let mut deck: Vec<_> = FAULTS.iter().flat_map(|&(fault, n, _)| iter::repeat_n(fault, copies(n))).collect();
        deck.shuffle(self.rng);
        deck
    }

    async fn strike(&mut self, fault: Fault) {
        self.pause(200..600).await;
        let victim = self.rng.random_range(0..REPLICAS);
        let began = now();
        let during = match fault {
            Fault::KillOne => self.kill_one(victim).await,
            Fault::Freeze => self.freeze(victim).await,
            Fault::BlackHoleAll => self.black_hole_all().await,
            Fault::KillAll => timed(self.kill_all()).await,
            Fault::RestartPostgres => timed(self.site.postgres.restart()).await,
            Fault::CrashPostgres => timed(self.crash_postgres()).await,
            Fault::TerminateSessions => timed(self.terminate("%")).await,
            Fault::TerminateListeners => timed(self.terminate("LISTEN%")).await,
            Fault::BlackHoleOne => timed(self.black_hole_one(victim)).await,
            Fault::CutAfterCommit => {
                timed(patiently("a COMMIT to cut", self.site.replicas[victim].proxy.cut_after_commit())).await
            }
            Fault::Restore => timed(self.restore(victim)).await,
            // These two go on while other faults strike.
            Fault::StallWatcher => {
                self.crowd.stall_a_watcher(victim, Duration::from_secs(self.rng.random_range(2..30))).await;
                began..began
            }
            Fault::PruneUnderWatcher => {
                self.crowd.resume_at_the_edge(victim, self.site.postgres.store());
                began..began
            }
        };
        self.crowd.with_history(|history| history.faults.push(Injection { fault, victim, during }));
        self.crowd.await_writes(0..REPLICAS, &format!("{fault:?}")).await;
    }

    /// The victim stays down until the others have shown that they manage without it.
    async fn kill_one(&mut self, victim: usize) -> Range<Time> {
        let began = now();
        self.site.replicas[victim].berth.kill();
        self.crowd.await_writes(others(victim), "a kill").await;
        self.pause(200..600).await;
        let ended = now();
        self.site.replicas[victim].berth.restart().await;
        began..ended
    }

    async fn kill_all(&mut self) {
        self.site.replicas.iter_mut().for_each(|replica| replica.berth.kill());
        self.pause(0..800).await;
        join_all(self.site.replicas.iter_mut().map(|replica| replica.berth.restart())).await;
    }

    async fn freeze(&mut self, victim: usize) -> Range<Time> {
        let mut console = self.console().await;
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
        self.crowd.await_writes(others(victim), "a freeze").await;
        berth.signal(Signal::CONT);
        began..now()
    }

    async fn crash_postgres(&mut self) {
        self.site.postgres.crash();
        self.pause(0..500).await;
        self.site.postgres.restart().await;
    }

    async fn terminate(&self, statement: &str) {
        let mut console = self.console().await;
        eventually(async || console.terminate(statement).await > 0, true).await;
    }

    async fn black_hole_one(&mut self, victim: usize) {
        self.site.replicas[victim].proxy.black_hole();
        // Sometimes past the replica's timeouts, so that what was held back arrives after it has given up.
        let length = if self.rng.random_ratio(1, 3) { 5000..6000 } else { 200..2000 };
        self.pause(length).await;
        self.site.replicas[victim].proxy.heal();
    }

    /// Lasts longer than a heartbeat's grace.
    async fn black_hole_all(&mut self) -> Range<Time> {
        self.site.replicas.iter().for_each(|replica| replica.proxy.black_hole());
        let began = now();
        sleep(GRACE).await;
        self.pause(500..1500).await;
        let ended = now();
        self.site.replicas.iter().for_each(|replica| replica.proxy.heal());
        began..ended
    }

    /// The replicas keep running, with a future in their memory that the store no longer has.
    async fn restore(&mut self, laggard: usize) {
        self.crowd.note_safe_cursor();
        let dumped = now();
        let dump = self.site.postgres.dump().await;
        let doomed = self.crowd.await_cursor_after(now()).await;

        // The laggard comes back when the new log has perhaps overtaken the lost one, and revisions tell it nothing.
        let proxy = &self.site.replicas[laggard].proxy;
        proxy.black_hole();
        proxy.cut();
        let Mark { revision, time: restored } = self.site.restore(&dump).await;
        self.crowd.await_writes(others(laggard), "a restore").await;
        self.pause(0..1000).await;
        self.site.replicas[laggard].proxy.heal();
        self.crowd.await_writes(iter::once(laggard), "a restore").await;

        self.crowd
            .with_history(|history| history.restores.push(Restore { revision, dumped, restored, recovered: now() }));
        self.crowd.resume_everywhere(&doomed).await;
    }

    async fn console(&self) -> Console {
        Console::open(&self.site.postgres.store()).await.unwrap()
    }

    async fn pause(&mut self, milliseconds: Range<u64>) {
        sleep(Duration::from_millis(self.rng.random_range(milliseconds))).await;
    }
}

fn others(victim: usize) -> impl Iterator<Item = usize> + Clone {
    (0..REPLICAS).filter(move |&replica| replica != victim)
}

async fn timed(fault: impl Future<Output = ()>) -> Range<Time> {
    let began = now();
    fault.await;
    began..now()
}

async fn after<T>(milliseconds: u64, future: impl Future<Output = T>) -> T {
    sleep(Duration::from_millis(milliseconds)).await;
    future.await
}

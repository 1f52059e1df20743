//! Breaks things, and after each fault waits for every endpoint to take writes again.

mod network;
mod processes;
mod swaps;

use std::{ops::Range, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::time::{Instant, sleep};

use crate::{
    clients::Crowd,
    deck::{self, Fault},
    fleet::STEADY,
    history::{History, Injection, Time, now},
    site::{BALANCER, ENDPOINTS, REPLICAS, Site},
    support::patiently,
};

/// What a run must reach, besides one fault of each kind.
#[derive(Default)]
pub struct Goal {
    pub length: Duration,
    pub faults: usize,
    pub writes: usize,
}

pub async fn run(site: &mut Site, crowd: &mut Crowd, rng: &mut StdRng, goal: Goal) {
    let began = Instant::now();
    let is_reached = |history: &mut History| {
        began.elapsed() >= goal.length
            && history.faults.len() >= goal.faults
            && history.acknowledged().count() >= goal.writes
    };
    // How many numbers the faults draw depends on timing, so the deck does not share their generator.
    let mut nemesis = Nemesis { site, crowd, rng: StdRng::seed_from_u64(rng.random()), single_writer: None };
    for fault in deck::one_of_each(rng) {
        nemesis.strike(fault).await;
    }
    'decks: loop {
        for fault in deck::full(rng) {
            if nemesis.crowd.with_history(is_reached) {
                break 'decks;
            }
            nemesis.strike(fault).await;
        }
        let faults = nemesis.crowd.with_history(|history| history.faults.len());
        eprintln!("{faults} faults after {} s", began.elapsed().as_secs());
    }
    nemesis.set_single_writer(None);
}

struct Nemesis<'a> {
    site: &'a mut Site,
    crowd: &'a mut Crowd,
    rng: StdRng,
    single_writer: Option<usize>,
}

impl Nemesis<'_> {
    async fn strike(&mut self, fault: Fault) {
        let chosen = now();
        let mut victim = self.rng.random_range(0..REPLICAS);
        if let Fault::Swap(_) = fault {
            victim = self.single_writer.unwrap_or(victim);
            self.set_single_writer(Some(victim));
        } else {
            self.set_single_writer(None);
        }

        let during = self.inject(fault, victim).await;
        if !fault.is_in_the_background() {
            let endpoints = self.single_writer.map_or((0..ENDPOINTS).collect(), |writer| vec![writer, BALANCER]);
            let after = format!("{fault:?}");
            // Otherwise a series of faults could keep a node from being heard, with no one of them to blame.
            let heard = patiently("a heartbeat", self.crowd.await_heartbeat(STEADY));
            tokio::join!(self.crowd.await_writes(&endpoints, &after), heard);
            self.pause(10..120).await;
        }
        self.record(Injection { fault, victim, during, with_recovery: chosen..now() });
    }

    async fn inject(&mut self, fault: Fault, victim: usize) -> Range<Time> {
        match fault {
            Fault::KillOne => self.kill_one(victim).await,
            Fault::KillAll => timed(self.kill_all()).await,
            Fault::Freeze => self.freeze(victim).await,
            Fault::RestartPostgres => timed(self.site.database.primary_mut().restart()).await,
            Fault::CrashPostgres => timed(self.crash_postgres()).await,
            Fault::FailOver => timed(self.fail_over()).await,
            Fault::Restore => timed(self.restore(victim)).await,
            Fault::BlackHoleStandby => timed(self.black_hole_standby()).await,
            Fault::BlackHoleOne => timed(self.black_hole_one(victim)).await,
            Fault::BlackHoleAll => self.black_hole_all().await,
            Fault::Isolate => timed(self.isolate(victim)).await,
            Fault::CutClients => timed(async { self.site.balancer.cut() }).await,
            Fault::Session(fault) => timed(self.end_sessions(fault, victim)).await,
            Fault::Swap(fault) => timed(self.upset_a_swap(fault, victim)).await,
            Fault::StallWatcher => {
                let length = Duration::from_secs(self.rng.random_range(2..30));
                timed(self.crowd.stall_a_watcher(victim, length)).await
            }
            Fault::PruneUnderWatcher => {
                let servers = self.site.database.servers.each_ref().map(|server| server.store());
                timed(async { self.crowd.resume_at_the_edge(victim, servers) }).await
            }
            Fault::HeavyNeighbour => timed(async { self.crowd.rouse_the_neighbour() }).await,
        }
    }

    /// Sends every client to one replica first, or each to its own again.
    fn set_single_writer(&mut self, writer: Option<usize>) {
        if writer == self.single_writer {
            return;
        }
        self.single_writer = writer;
        self.crowd.set_single_writer(writer);
        match writer {
            Some(replica) => self.site.balancer.pin(replica),
            None => self.site.balancer.unpin(),
        }
    }

    fn record(&self, injection: Injection) {
        self.crowd.with_history(|history| history.faults.push(injection));
    }

    async fn pause(&mut self, milliseconds: Range<u64>) {
        sleep(Duration::from_millis(self.rng.random_range(milliseconds))).await;
    }
}

fn others(victim: usize) -> Vec<usize> {
    (0..REPLICAS).filter(|&replica| replica != victim).collect()
}

async fn timed(fault: impl Future<Output = ()>) -> Range<Time> {
    let began = now();
    fault.await;
    began..now()
}

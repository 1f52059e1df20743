//! Faults of the connections to Postgres.

use std::{ops::Range, time::Duration};

use rand::{RngExt, seq::IndexedRandom};
use tokio::time::{Instant, sleep, timeout};

use super::{Nemesis, others, timed};
use crate::{
    deck::{Fault, SessionFault},
    fleet::{BALANCED, BALANCED_TOLERATION, GRACE},
    history::{Injection, Time, now},
    site::REPLICAS,
    support::{eventually, patiently},
};

/// Longer than a replica waits for Postgres, so that what was held back arrives after it has given up.
const PAST_ITS_TIMEOUTS: Duration = Duration::from_millis(5500);

impl Nemesis<'_> {
    pub(super) async fn end_sessions(&mut self, fault: SessionFault, victim: usize) {
        match fault {
            SessionFault::TerminateAll => self.terminate("%").await,
            SessionFault::TerminateListeners => self.terminate("LISTEN%").await,
            SessionFault::CutAfterCommit => {
                patiently("a COMMIT to cut", self.site.proxy(victim).cut_after_commit()).await;
            }
        }
    }

    async fn terminate(&self, statement: &str) {
        let mut console = self.site.database.console().await;
        eventually(async || console.terminate(statement).await > 0, true).await;
    }

    /// Every commit waits meanwhile.
    pub(super) async fn black_hole_standby(&mut self) {
        self.site.database.replication().black_hole();
        if self.rng.random_ratio(1, 10) {
            sleep(PAST_ITS_TIMEOUTS).await;
        }
        self.pause(50..400).await;
        self.site.database.replication().heal();
    }

    pub(super) async fn black_hole_one(&mut self, victim: usize) {
        self.site.proxy(victim).black_hole();
        self.pause(50..600).await;
        self.site.proxy(victim).heal();
    }

    /// Lasts longer than a heartbeat's grace.
    pub(super) async fn black_hole_all(&mut self) -> Range<Time> {
        (0..REPLICAS).for_each(|replica| self.site.proxy(replica).black_hole());
        let began = now();
        sleep(GRACE).await;
        self.pause(500..1500).await;
        let ended = now();
        (0..REPLICAS).for_each(|replica| self.site.proxy(replica).heal());
        began..ended
    }

    /// Cuts off the replica that the balancer's clients are connected to, while the other two meet faults of their own.
    ///
    /// It lasts until the agent behind the balancer has been heard through another replica. If the victim keeps the
    /// agent's connection, it lasts until the agent's pod has been evicted, which a checker then reports.
    pub(super) async fn isolate(&mut self, victim: usize) {
        self.site.balancer.pin(victim);
        patiently("a heartbeat through the balancer", self.crowd.await_heartbeat(BALANCED)).await;
        self.site.balancer.unpin();
        self.site.proxy(victim).black_hole();

        let end = Instant::now() + PAST_ITS_TIMEOUTS;
        let others = others(victim);
        self.crowd.await_writes(&others, "a black hole").await;
        while Instant::now() < end {
            let chosen = now();
            let victim = *others.choose(&mut self.rng).unwrap();
            let faults = [SessionFault::CutAfterCommit, SessionFault::TerminateAll, SessionFault::TerminateListeners];
            let fault = *faults.choose(&mut self.rng).unwrap();
            self.pause(10..120).await;
            let during = timed(self.end_sessions(fault, victim)).await;
            self.crowd.await_writes(&others, &format!("{fault:?} beside a black hole")).await;
            self.record(Injection { fault: Fault::Session(fault), victim, during, with_recovery: chosen..now() });
        }

        timeout(2 * GRACE + BALANCED_TOLERATION, self.crowd.await_heartbeat(BALANCED)).await.ok();
        self.site.proxy(victim).heal();
    }
}

//! Faults that meet a compare-and-swap commit, which a replica uses only while it has no rival.

use rand::seq::IndexedRandom;

use super::Nemesis;
use crate::{
    deck::SwapFault,
    support::{Leg, patiently},
};

impl Nemesis<'_> {
    /// The writer's proxy first catches a commit, either before Postgres has seen it or after it has been stored. The
    /// writer cannot tell which.
    pub(super) async fn upset_a_swap(&mut self, fault: SwapFault, writer: usize) {
        if fault == SwapFault::FailOver {
            self.site.database.await_standby().await;
        }
        let leg = *[Leg::Request, Leg::Answer].choose(&mut self.rng).unwrap();
        patiently("a compare-and-swap to catch", self.site.proxy(writer).catch_swap(leg)).await;
        match fault {
            // A request outlives its sender, and finds that others may have written.
            SwapFault::Kill => {
                self.site.replicas[writer].berth.kill();
                self.pause(0..100).await;
                self.site.proxy(writer).heal();
                self.site.replicas[writer].berth.restart().await;
            }
            SwapFault::Cut => self.drop_what_was_caught(writer),
            // The others write meanwhile, if only heartbeats.
            SwapFault::Delay => {
                self.crowd.set_single_writer(None);
                self.pause(400..600).await;
                self.site.proxy(writer).heal();
                self.crowd.set_single_writer(Some(writer));
            }
            SwapFault::CrashPostgres => {
                self.site.database.primary_mut().crash();
                self.drop_what_was_caught(writer);
                self.site.database.primary_mut().restart().await;
            }
            SwapFault::FailOver => {
                self.site.database.lose_primary();
                self.drop_what_was_caught(writer);
                self.site.database.promote().await;
            }
        }
    }

    fn drop_what_was_caught(&self, writer: usize) {
        self.site.proxy(writer).cut();
        self.site.proxy(writer).heal();
    }
}

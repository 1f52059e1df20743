//! The kinds of fault, and how often each comes.

use std::iter;

use rand::{RngExt, rngs::StdRng, seq::SliceRandom};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    KillOne,
    KillAll,
    Freeze,
    RestartPostgres,
    CrashPostgres,
    FailOver,
    BlackHoleStandby,
    BlackHoleOne,
    BlackHoleAll,
    Isolate,
    CutClients,
    StallWatcher,
    PruneUnderWatcher,
    HeavyNeighbour,
    Restore,
    Session(SessionFault),
    Swap(SwapFault),
}

/// Ends connections to Postgres. These are quick, and also strike while a replica is isolated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SessionFault {
    TerminateAll,
    TerminateListeners,
    CutAfterCommit,
}

/// Strikes while one replica does all the writing, and a compare-and-swap commit of its is in flight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SwapFault {
    Kill,
    Cut,
    Delay,
    CrashPostgres,
    FailOver,
}

impl Fault {
    /// Whether it goes on while the next faults strike.
    pub fn is_in_the_background(self) -> bool {
        matches!(self, Self::StallWatcher | Self::PruneUnderWatcher | Self::HeavyNeighbour)
    }

    /// A black hole for one replica can, if that one holds the lock.
    pub fn can_stop_every_replica(self) -> bool {
        let spares_some = matches!(
            self,
            Self::KillOne
                | Self::CutClients
                | Self::Session(SessionFault::TerminateListeners | SessionFault::CutAfterCommit)
        );
        !spares_some && !self.is_in_the_background()
    }
}

/// Each fault, how many of it a full deck holds, and its name in the report. The quick ones come more often.
pub const FAULTS: [(Fault, usize, &str); 23] = [
    (Fault::KillOne, 20, "kill -9 of one replica"),
    (Fault::KillAll, 4, "kill -9 of all replicas"),
    (Fault::Freeze, 2, "SIGSTOP while holding the lock"),
    (Fault::RestartPostgres, 2, "Postgres restarted"),
    (Fault::CrashPostgres, 2, "Postgres crashed"),
    (Fault::FailOver, 1, "standby promoted"),
    (Fault::BlackHoleStandby, 5, "black hole for the standby"),
    (Fault::BlackHoleOne, 12, "black hole for one replica"),
    (Fault::BlackHoleAll, 1, "black hole for all replicas"),
    (Fault::Isolate, 1, "long black hole behind the balancer"),
    (Fault::CutClients, 8, "the balancer's connections cut"),
    (Fault::StallWatcher, 3, "watcher stops reading"),
    (Fault::PruneUnderWatcher, 3, "pruning under a resuming watcher"),
    (Fault::HeavyNeighbour, 4, "heavy neighbour"),
    (Fault::Restore, 1, "restore from an older dump"),
    (Fault::Session(SessionFault::TerminateAll), 14, "all sessions terminated"),
    (Fault::Session(SessionFault::TerminateListeners), 5, "LISTEN sessions terminated"),
    (Fault::Session(SessionFault::CutAfterCommit), 28, "cut after COMMIT"),
    (Fault::Swap(SwapFault::Kill), 3, "in a compare-and-swap: kill -9"),
    (Fault::Swap(SwapFault::Cut), 3, "in a compare-and-swap: cut"),
    (Fault::Swap(SwapFault::Delay), 1, "in a compare-and-swap: delay"),
    (Fault::Swap(SwapFault::CrashPostgres), 1, "in a compare-and-swap: Postgres crashed"),
    (Fault::Swap(SwapFault::FailOver), 1, "in a compare-and-swap: standby promoted"),
];

pub fn one_of_each(rng: &mut StdRng) -> Vec<Fault> {
    shuffled(FAULTS.iter().map(|&(fault, ..)| fault), rng)
}

pub fn full(rng: &mut StdRng) -> Vec<Fault> {
    shuffled(FAULTS.iter().flat_map(|&(fault, copies, _)| iter::repeat_n(fault, copies)), rng)
}

/// The faults that need a single writer stay together, as one stretch.
fn shuffled(faults: impl Iterator<Item = Fault>, rng: &mut StdRng) -> Vec<Fault> {
    let (mut stretch, mut deck): (Vec<_>, Vec<_>) = faults.partition(|fault| matches!(fault, Fault::Swap(_)));
    stretch.shuffle(rng);
    deck.shuffle(rng);
    let place = rng.random_range(0..=deck.len());
    deck.splice(place..place, stretch);
    deck
}

//! Hands each commit's changes to the watches that are keeping up.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use prost::Message;
use tokio::sync::mpsc;

use crate::{
    fleet::Fleet,
    model::{Decision, WorkloadKey},
    proto::stored::Delta,
    runtime::{Published, replica::Replica},
    store::LoggedChange,
};

/// What the changes that wait for one watch may weigh. Past that it is cut off, and reads from the log.
pub const MAX_BACKLOG: usize = 16_384;
/// A change weighs one, and one more for each changed target and each this many bytes.
const BYTES_PER_WEIGHT: usize = 1024;

pub struct Change {
    pub logged: LoggedChange,
    /// The whole decision that it left.
    pub after: Option<Arc<Decision>>,
}

/// Changes in order, shared by every watch that gets them.
#[derive(Clone)]
pub struct Parcel {
    pub changes: Arc<[Arc<Change>]>,
    weight: usize,
}

impl Parcel {
    fn new(changes: Arc<[Arc<Change>]>) -> Parcel {
        let weigh = |delta: &Delta| 1 + delta.targets.len() + delta.encoded_len() / BYTES_PER_WEIGHT;
        Parcel { weight: changes.iter().map(|change| weigh(&change.logged.delta)).sum(), changes }
    }
}

#[derive(Default)]
pub struct Hub {
    /// Under `None` are the watches that name no workload. The others are woken only by their own.
    outlets: HashMap<Option<WorkloadKey>, Vec<Outlet>>,
}

struct Outlet {
    sender: mpsc::UnboundedSender<Parcel>,
    backlog: Arc<AtomicUsize>,
}

impl Hub {
    /// `fleet` is the state after the last of the changes.
    pub fn deliver(&mut self, fleet: &Fleet, changes: impl DoubleEndedIterator<Item = LoggedChange>) {
        if self.outlets.is_empty() {
            return;
        }
        // Going backwards, most decisions are simply the fleet's. Only one that changed again must be rebuilt.
        let wants_all = self.outlets.contains_key(&None);
        let mut next_change = HashMap::<WorkloadKey, Arc<Change>>::new();
        let mut wanted = Vec::new();
        for logged in changes.rev() {
            let key = logged.delta.key();
            let name = Some(key.clone()).filter(|key| self.outlets.contains_key(&Some(key.clone())));
            if wants_all || name.is_some() {
                let after = match next_change.get(&key) {
                    Some(next) => Decision::before(next.after.as_deref(), &next.logged.delta).map(Arc::new),
                    None => fleet.decision(&key).cloned(),
                };
                let change = Arc::new(Change { logged, after });
                next_change.insert(key, change.clone());
                wanted.push((name, change));
            }
        }

        for (name, change) in wanted.iter().rev().filter(|(name, _)| name.is_some()) {
            self.send(name, &Parcel::new(Arc::new([change.clone()])));
        }
        if wants_all && !wanted.is_empty() {
            self.send(&None, &Parcel::new(wanted.into_iter().rev().map(|(_, change)| change).collect()));
        }
    }

    fn send(&mut self, name: &Option<WorkloadKey>, parcel: &Parcel) {
        self.retain(name, |outlet| {
            outlet.backlog.fetch_add(parcel.weight, Ordering::Relaxed) < MAX_BACKLOG
                && outlet.sender.send(parcel.clone()).is_ok()
        });
    }

    fn retain(&mut self, name: &Option<WorkloadKey>, keep: impl FnMut(&Outlet) -> bool) {
        if let Some(outlets) = self.outlets.get_mut(name) {
            outlets.retain(keep);
            if outlets.is_empty() {
                self.outlets.remove(name);
            }
        }
    }

    /// Has every watch look at the published state.
    pub fn wake_all(&self) {
        let nothing = Parcel::new(Arc::new([]));
        self.outlets.values().flatten().for_each(|outlet| _ = outlet.sender.send(nothing.clone()));
    }

    pub fn cut_off_all(&mut self) {
        self.outlets.clear();
    }
}

/// Every change after some published state, until it is cut off. It never skips one.
pub struct Feed {
    replica: Arc<Replica>,
    name: Option<WorkloadKey>,
    receiver: mpsc::UnboundedReceiver<Parcel>,
    backlog: Arc<AtomicUsize>,
}

impl Feed {
    pub fn open(replica: Arc<Replica>, name: Option<WorkloadKey>) -> (Arc<Published>, Feed) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let backlog = Arc::<AtomicUsize>::default();
        let start = {
            let mut hub = replica.hub();
            hub.outlets.entry(name.clone()).or_default().push(Outlet { sender, backlog: backlog.clone() });
            replica.published()
        };
        (start, Feed { replica, name, receiver, backlog })
    }

    /// `None` once the feed is cut off and empty.
    pub async fn next(&mut self) -> Option<Parcel> {
        let parcel = self.receiver.recv().await?;
        self.backlog.fetch_sub(parcel.weight, Ordering::Relaxed);
        Some(parcel)
    }

    /// The published state, if every change up to it has been taken.
    pub fn drained(&self) -> Option<Arc<Published>> {
        let _hub = self.replica.hub();
        (self.receiver.is_empty() && !self.receiver.is_closed()).then(|| self.replica.published())
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.replica.hub().retain(&self.name, |outlet| !Arc::ptr_eq(&outlet.backlog, &self.backlog));
    }
}

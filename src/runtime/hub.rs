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
    store::LoggedChange,
};

/// What the changes that wait for one watch may weigh. Past that it is unsubscribed, and reads from the log.
pub const MAX_UNREAD_WEIGHT: usize = 16_384;
/// A change weighs one, and one more for each changed target and each this many bytes.
const BYTES_PER_WEIGHT: usize = 1024;

pub struct Change {
    pub logged: LoggedChange,
    /// The whole decision that it left.
    pub after: Option<Arc<Decision>>,
}

/// Changes in order, shared by every watch that gets them.
#[derive(Clone)]
pub struct ChangeBatch {
    pub changes: Arc<[Arc<Change>]>,
    pub weight: usize,
}

impl ChangeBatch {
    pub fn new(changes: Arc<[Arc<Change>]>) -> ChangeBatch {
        let weigh = |delta: &Delta| 1 + delta.targets.len() + delta.encoded_len() / BYTES_PER_WEIGHT;
        ChangeBatch { weight: changes.iter().map(|change| weigh(&change.logged.delta)).sum(), changes }
    }
}

#[derive(Default)]
pub struct Hub {
    /// Under `None` are the watches that name no workload. The others are woken only by their own.
    subscribers: HashMap<Option<WorkloadKey>, Vec<Subscriber>>,
}

struct Subscriber {
    sender: mpsc::UnboundedSender<ChangeBatch>,
    unread_weight: Arc<AtomicUsize>,
}

/// The watch's end of a [`Subscriber`].
pub struct Subscription {
    workload: Option<WorkloadKey>,
    receiver: mpsc::UnboundedReceiver<ChangeBatch>,
    unread_weight: Arc<AtomicUsize>,
}

impl Hub {
    /// To the changes of one workload, or with `None` of all.
    pub fn subscribe(&mut self, workload: Option<WorkloadKey>) -> Subscription {
        let (sender, receiver) = mpsc::unbounded_channel();
        let unread_weight = Arc::<AtomicUsize>::default();
        let subscriber = Subscriber { sender, unread_weight: unread_weight.clone() };
        self.subscribers.entry(workload.clone()).or_default().push(subscriber);
        Subscription { workload, receiver, unread_weight }
    }

    pub fn unsubscribe(&mut self, subscription: &Subscription) {
        self.retain(&subscription.workload, |other| !Arc::ptr_eq(&other.unread_weight, &subscription.unread_weight));
    }

    pub fn unsubscribe_all(&mut self) {
        self.subscribers.clear();
    }

    /// `fleet` is the state after the last of the changes.
    pub fn deliver(&mut self, fleet: &Fleet, changes: impl DoubleEndedIterator<Item = LoggedChange>) {
        if self.subscribers.is_empty() {
            return;
        }
        // Going backwards, most decisions are simply the fleet's. Only one that changed again must be rebuilt.
        let wants_all = self.subscribers.contains_key(&None);
        let mut next_change = HashMap::<WorkloadKey, Arc<Change>>::new();
        let mut wanted = Vec::new();
        for logged in changes.rev() {
            let key = logged.delta.key();
            let name = Some(key.clone()).filter(|key| self.subscribers.contains_key(&Some(key.clone())));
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
            self.send(name, &ChangeBatch::new(Arc::new([change.clone()])));
        }
        if wants_all && !wanted.is_empty() {
            self.send(&None, &ChangeBatch::new(wanted.into_iter().rev().map(|(_, change)| change).collect()));
        }
    }

    fn send(&mut self, workload: &Option<WorkloadKey>, batch: &ChangeBatch) {
        self.retain(workload, |subscriber| {
            subscriber.unread_weight.fetch_add(batch.weight, Ordering::Relaxed) < MAX_UNREAD_WEIGHT
                && subscriber.sender.send(batch.clone()).is_ok()
        });
    }

    fn retain(&mut self, workload: &Option<WorkloadKey>, keep: impl FnMut(&Subscriber) -> bool) {
        if let Some(subscribers) = self.subscribers.get_mut(workload) {
            subscribers.retain(keep);
            if subscribers.is_empty() {
                self.subscribers.remove(workload);
            }
        }
    }

    /// Has every watch look at the published state.
    pub fn wake_all(&self) {
        let nothing = ChangeBatch::new(Arc::new([]));
        for subscriber in self.subscribers.values().flatten() {
            let _ = subscriber.sender.send(nothing.clone());
        }
    }
}

impl Subscription {
    /// `None` once the hub has dropped the subscriber, and all that it had sent has been read.
    pub async fn next(&mut self) -> Option<ChangeBatch> {
        let batch = self.receiver.recv().await?;
        self.unread_weight.fetch_sub(batch.weight, Ordering::Relaxed);
        Some(batch)
    }

    /// Whether it has read every change that the hub has delivered.
    pub fn is_up_to_date(&self) -> bool {
        self.receiver.is_empty() && !self.receiver.is_closed()
    }
}

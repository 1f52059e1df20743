//! A watch's subscription to the changes that are published after it.

use std::sync::Arc;

use crate::{
    model::WorkloadKey,
    runtime::{
        hub::{ChangeBatch, Subscription},
        published::Published,
        replica::Replica,
    },
};

/// Every change after some published state, until the watch falls too far behind. It never skips one.
pub struct Feed {
    replica: Arc<Replica>,
    subscription: Subscription,
}

impl Feed {
    /// Also gives the state that the feed begins after.
    pub fn open(replica: &Arc<Replica>, workload: Option<&WorkloadKey>) -> (Arc<Published>, Feed) {
        let mut hub = replica.hub();
        let subscription = hub.subscribe(workload.cloned());
        (replica.published(), Feed { replica: replica.clone(), subscription })
    }

    /// `None` once the feed has ended.
    pub async fn next(&mut self) -> Option<ChangeBatch> {
        self.subscription.next().await
    }

    /// The published state, if every change up to it has been taken.
    pub fn drained(&self) -> Option<Arc<Published>> {
        let _hub = self.replica.hub();
        self.subscription.is_up_to_date().then(|| self.replica.published())
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.replica.hub().unsubscribe(&self.subscription);
    }
}

//! A concurrency limit that no single caller can fill.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{call::Flow, error::Error};

type Flows = Arc<Mutex<HashMap<Flow, FlowState>>>;

/// A call needs a permit from its flow's semaphore, and then one from the shared semaphore, which has twice as many.
///
/// One flow can therefore hold only half of the shared permits, and a second flow starts at once. When more flows are
/// busy, each has only its share of calls in the shared semaphore's queue, however many it has sent. That queue is first
/// in, first out, so the flows are served round-robin.
pub struct FairSemaphore {
    shared: Arc<Semaphore>,
    permits_per_flow: usize,
    bytes_per_flow: usize,
    flows: Flows,
}

/// A flow is kept for as long as it has a call that waits or runs.
struct FlowState {
    permits: Arc<Semaphore>,
    calls: usize,
    bytes: usize,
}

/// The right to run, given back on drop.
pub struct Permit {
    _shared: OwnedSemaphorePermit,
    _own: OwnedSemaphorePermit,
    _call: CountedCall,
}

/// Counts a call in its flow until it is dropped.
struct CountedCall {
    flows: Flows,
    flow: Flow,
    bytes: usize,
}

impl FairSemaphore {
    pub fn new(permits_per_flow: usize) -> Self {
        let shared = Arc::new(Semaphore::new(2 * permits_per_flow));
        Self { shared, permits_per_flow, bytes_per_flow: usize::MAX, flows: Flows::default() }
    }

    /// Refuses a call whose flow's calls already weigh this much.
    pub fn with_bytes_per_flow(self, bytes_per_flow: usize) -> Self {
        Self { bytes_per_flow, ..self }
    }

    /// Dropping the future gives up its place in the queue.
    pub async fn acquire(&self, flow: Flow, bytes: usize) -> Result<Permit, Error> {
        let (call, permits) = self.count(flow, bytes)?;
        let own = permits.acquire_owned().await.map_err(|_| Error::Internal)?;
        let shared = self.shared.clone().acquire_owned().await.map_err(|_| Error::Internal)?;
        Ok(Permit { _shared: shared, _own: own, _call: call })
    }

    fn count(&self, flow: Flow, bytes: usize) -> Result<(CountedCall, Arc<Semaphore>), Error> {
        let mut flows = self.flows.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || FlowState { permits: Arc::new(Semaphore::new(self.permits_per_flow)), calls: 0, bytes: 0 };
        let state = flows.entry(flow.clone()).or_insert_with(new);
        if state.bytes >= self.bytes_per_flow {
            return Err(Error::TooManyQuestions);
        }
        state.calls += 1;
        state.bytes += bytes;
        Ok((CountedCall { flows: self.flows.clone(), flow, bytes }, state.permits.clone()))
    }
}

impl Drop for CountedCall {
    fn drop(&mut self) {
        let mut flows = self.flows.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(state) = flows.get_mut(&self.flow) {
            state.calls -= 1;
            state.bytes -= self.bytes;
            if state.calls == 0 {
                flows.remove(&self.flow);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn flow(name: &str) -> Flow {
        Flow::Principal(name.into())
    }

    #[test]
    fn a_new_flow_goes_before_the_backlog_of_busy_ones_and_idle_flows_are_forgotten() {
        let queue = FairSemaphore::new(1);
        let acquire = |name| Box::pin(queue.acquire(flow(name), 1));
        let first = acquire("a").now_or_never().unwrap().unwrap();
        let mut backlog = acquire("a");
        assert!((&mut backlog).now_or_never().is_none());
        let second = acquire("b").now_or_never().expect("one flow leaves room for another").unwrap();
        let mut newcomer = acquire("c");
        assert!((&mut newcomer).now_or_never().is_none());

        drop(first);
        assert!((&mut backlog).now_or_never().is_none());
        assert!(newcomer.now_or_never().is_some());

        drop((backlog, second));
        assert!(queue.flows.lock().unwrap().is_empty());
    }
}

//! The API's calls, whatever their transport: each takes a [`Call`] and a message, and gives a message.
//!
//! Role checks, redaction and the choice of CPU pool are all made here. A front end only authenticates its caller,
//! decodes the request, and encodes the answer or the [`Error`].

mod budget;
mod call;
mod error;
mod fair_semaphore;
mod fleet;
pub mod limits;
mod moves;
mod overview;
mod pools;
mod scheduler;

use std::sync::Arc;

use tokio::sync::watch;
use tracing::Span;

pub use self::{
    budget::{ByteBudget, Reservation},
    call::Call,
    error::Error,
};
use self::{
    limits::CALL_BYTES,
    pools::{Cost, CpuPools, Purpose},
};
use crate::{
    access::Rpc,
    api::{Caller, View, guard, write::Write},
    model::Refusal,
    runtime::{Published, Runtime, WriteFault},
    telemetry,
};

pub struct Service {
    runtime: Runtime,
    pools: CpuPools,
    request_budget: ByteBudget,
    /// If other calls could crowd heartbeats out, overload would make live targets look silent.
    heartbeat_budget: ByteBudget,
}

/// Whether a replica in this state should get calls: it follows its store, and can write to it.
pub fn is_healthy(published: &Published) -> bool {
    !published.stale && published.write_fault.is_none()
}

impl Service {
    pub fn new(runtime: Runtime) -> Self {
        let updates = runtime.updates();
        let causes = WriteFault::ALL.map(WriteFault::name).into();
        telemetry::observe_write_fault(causes, move || updates.borrow().write_fault.map(WriteFault::name));
        Self {
            runtime,
            pools: CpuPools::new(),
            request_budget: ByteBudget::default(),
            heartbeat_budget: ByteBudget::default(),
        }
    }

    pub fn updates(&self) -> watch::Receiver<Arc<Published>> {
        self.runtime.updates()
    }

    /// Makes room for a call. The front end grows the reservation by the request's size before reading it, and holds it
    /// until the call is answered.
    pub fn reserve(&self, rpc: Rpc) -> Result<Reservation, Error> {
        let budget = if rpc == Rpc::Heartbeat { &self.heartbeat_budget } else { &self.request_budget };
        budget.reserve(CALL_BYTES)
    }

    /// Awaits a future that begins by decoding the call's request. If that is large, it is decoded in a CPU pool.
    pub fn decode<F>(&self, rpc: Rpc, call: &Call, future: F) -> impl Future<Output = Result<F::Output, Error>>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let purpose = if rpc == Rpc::Heartbeat { Purpose::Heartbeat } else { Purpose::Request };
        self.pools.run_until_pending(call, purpose, future)
    }

    /// Answers from this replica's snapshot.
    async fn ask<A: Send + 'static>(
        &self,
        call: &Call,
        cost: Cost,
        min_revision: u64,
        question: impl Fn(&View) -> Result<A, Refusal> + Send + Sync + 'static,
    ) -> Result<A, Error> {
        self.run_on_snapshot(call, Purpose::Question, cost, min_revision, question).await
    }

    async fn run_on_snapshot<A: Send + 'static>(
        &self,
        call: &Call,
        purpose: Purpose,
        cost: Cost,
        min_revision: u64,
        question: impl Fn(&View) -> Result<A, Refusal> + Send + Sync + 'static,
    ) -> Result<A, Error> {
        let asking = Arc::new((question, call.principal.clone()));
        let ask = |published: Arc<Published>| {
            let asking = asking.clone();
            let now = self.runtime.now();
            self.pools.run(call, purpose, cost, move || {
                let (question, principal) = &*asking;
                question(&View { fleet: &published.fleet, now, stale: published.stale, scope: &principal.scope })
            })
        };

        let published = self.runtime.read(min_revision).await?;
        let seen = published.fleet.revision();
        let mut result = ask(published).await?;
        // An object that is missing here may have just been written through another replica.
        if result.as_ref().is_err_and(|refusal| refusal.rests_on_absence) {
            let latest = self.runtime.catch_up().await?;
            if latest.fleet.revision() != seen {
                result = ask(latest).await?;
            }
        }
        Ok(result?)
    }

    /// Validates a request into a write that its caller may make.
    async fn prepare<A: Send + 'static>(
        &self,
        call: &Call,
        purpose: Purpose,
        cost: Cost,
        parse: impl FnOnce(&Caller) -> Result<Write<A>, Refusal> + Send + 'static,
    ) -> Result<Write<A>, Error> {
        let principal = call.principal.clone();
        let traceparent = telemetry::traceparent(&Span::current());
        let prepared = self.pools.run(call, purpose, cost, move || {
            let (actor, scope) = (principal.name.clone(), principal.scope.clone());
            let write = parse(&Caller { actor, traceparent, scope, writes_only_workloads: !principal.is_admin() })?;
            principal.check_write(&write.command)?;
            Ok::<_, Refusal>(write)
        });
        Ok(prepared.await??)
    }

    /// Commits a write, or answers its dry run with a forecast.
    async fn commit_or_forecast<A: Send + 'static>(&self, call: &Call, write: Write<A>) -> Result<A, Error> {
        if write.dry_run {
            // A forecast has no field to say that it is stale, and an operator acts on it.
            self.runtime.catch_up().await?;
            return self.ask(call, Cost::High, 0, move |view| write.simulate(view)).await;
        }
        self.commit(call, write).await
    }

    /// A guarded write is first measured here, on a snapshot, so the writer never pays for the guard.
    async fn commit<A>(&self, call: &Call, Write { command, reply, .. }: Write<A>) -> Result<A, Error> {
        let mut measured = None;
        if guard::applies(&self.runtime.read(0).await?.fleet, &command) {
            let command = command.clone();
            let admit = move |view: &View| guard::admit(view, &command);
            measured = Some(self.run_on_snapshot(call, Purpose::Request, Cost::Moderate, 0, admit).await?);
        }
        let mut outcome = self.runtime.write(command).await?;
        outcome.disruption = measured.unwrap_or(outcome.disruption);
        Ok(reply.answer(outcome))
    }
}

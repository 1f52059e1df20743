//! The two shapes that a call takes: a question to a snapshot, and a write.

use std::sync::Arc;

use prost::Message;
use tonic::{Request, Response, Status};
use tracing::Span;

use super::{
    error::Error,
    lanes::{Lane, Lanes},
    outbox::Outbox,
};
use crate::{
    access::Principal,
    api::{Caller, View, write::Write},
    model::Refusal,
    runtime::{Published, Runtime},
    telemetry,
};

pub type Answer<A> = Result<Response<A>, Status>;

pub fn answer<A>(result: Result<A, impl Into<Error>>) -> Answer<A> {
    result.map(Response::new).map_err(|error| error.into().into())
}

/// What the layers found out about a request.
pub struct Call {
    pub principal: Arc<Principal>,
    /// The least that its size calls for.
    lane: Lane,
}

impl Call {
    pub fn open<Q>(request: Request<Q>) -> Result<(Self, Q), Error> {
        let (_, mut extensions, message) = request.into_parts();
        let (principal, lane) = extensions.remove().zip(extensions.remove()).ok_or(Error::Internal)?;
        Ok((Self { principal, lane }, message))
    }

    pub fn at_least(self, lane: Lane) -> Self {
        Self { lane: self.lane.max(lane), ..self }
    }
}

pub struct Handlers {
    pub runtime: Runtime,
    pub outbox: Outbox,
    lanes: Lanes,
}

impl Handlers {
    pub fn new(runtime: Runtime, lanes: Lanes) -> Self {
        Self { runtime, outbox: Outbox::default(), lanes }
    }

    /// Answers from this replica's snapshot.
    pub async fn ask<A: Message + 'static>(
        &self,
        call: Call,
        min_revision: u64,
        question: impl Fn(&View) -> Result<A, Refusal> + Send + Sync + 'static,
    ) -> Answer<A> {
        let asking = Arc::new((question, call.principal));
        let ask = |published: Arc<Published>| {
            let asking = asking.clone();
            let now = self.runtime.now();
            self.lanes.run(call.lane, move || {
                let (question, principal) = &*asking;
                question(&View { fleet: &published.fleet, now, stale: published.stale, scope: &principal.scope })
            })
        };

        let published = self.runtime.read(min_revision).await.map_err(Error::from)?;
        let seen = published.fleet.revision();
        let mut result = ask(published).await?;
        // Promise 9: what is missing here may have just been written through another replica.
        if result.as_ref().is_err_and(|refusal| refusal.rests_on_absence) {
            let latest = self.runtime.catch_up().await.map_err(Error::from)?;
            if latest.fleet.revision() != seen {
                result = ask(latest).await?;
            }
        }
        Ok(self.outbox.post(result.map_err(Error::from)?)?)
    }

    /// Validates a request into a write that its caller may make.
    pub async fn prepare<A: Send + 'static>(
        &self,
        call: &Call,
        parse: impl FnOnce(&Caller) -> Result<Write<A>, Refusal> + Send + 'static,
    ) -> Result<Write<A>, Error> {
        let principal = call.principal.clone();
        let traceparent = telemetry::traceparent(&Span::current());
        let prepared = self.lanes.run(call.lane, move || {
            let write = parse(&Caller { actor: principal.name.clone(), traceparent, scope: principal.scope.clone() })?;
            principal.check_write(&write.command)?;
            Ok::<_, Refusal>(write)
        });
        Ok(prepared.await??)
    }

    pub async fn commit<A>(&self, write: Write<A>) -> Answer<A> {
        answer(self.runtime.write(write.command).await.map(|outcome| write.reply.answer(outcome)))
    }

    /// Makes a write whose dry run is a forecast.
    pub async fn write<A: Message + 'static>(
        &self,
        call: Call,
        parse: impl FnOnce(&Caller) -> Result<Write<A>, Refusal> + Send + 'static,
    ) -> Answer<A> {
        let write = self.prepare(&call, parse).await?;
        if write.dry_run {
            // Its answer cannot say that it is stale, and an operator acts on it.
            self.runtime.catch_up().await.map_err(Error::from)?;
            return self.ask(call.at_least(Lane::Long), 0, move |view| write.simulate(view)).await;
        }
        self.commit(write).await
    }
}

//! The Lease by which two bridges agree on which of them plays a role. It follows client-go's leader election: a lease has
//! run out once this process has seen it unchanged for its duration, so no two clocks are compared.

use std::time::Duration;

use http::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{
    Context,
    cluster::{Error, JSON},
    events::micro_time,
    json::{Json, retain},
    resource::{Key, Resource},
};
use crate::telemetry;

/// An operator sets this on the lease to let through the changes that the guard has refused.
pub const FORCE: &str = "berth/force";

const DURATION: Duration = Duration::from_secs(15);
/// A holder that has not renewed for this long stops, well before another may begin.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

pub struct Lease<'a> {
    context: &'a Context,
    role: &'static str,
    key: Key,
    /// The lease's spec as last read, and since when it has been so.
    seen: (Value, Instant),
}

impl<'a> Lease<'a> {
    pub fn new(context: &'a Context, role: &'static str) -> Self {
        Self { context, role, key: Self::key(context, role), seen: (Value::Null, Instant::now()) }
    }

    pub fn key(context: &Context, role: &str) -> Key {
        Resource::Lease.key(context.cluster.namespace(), &format!("{}-{role}", context.scheduler_name))
    }

    /// Waits for the lease, and calls `standing_by` meanwhile. Gives a future that keeps it and ends when it is lost, and
    /// the values of [`FORCE`] that this finds.
    pub async fn acquire<'s>(
        &'s mut self,
        mut standing_by: impl FnMut(),
    ) -> (impl Future<Output = ()> + 's, mpsc::UnboundedReceiver<String>) {
        let (forced, receiver) = mpsc::unbounded_channel();
        telemetry::bridge().leading(self.role, false);
        let mut renewed = loop {
            let began = Instant::now();
            match self.claim(&forced).await {
                Ok(true) => break began,
                Ok(false) => standing_by(),
                Err(error) => tracing::warn!(lease = %self.key, %error, "cannot take the lease"),
            }
            sleep(RETRY).await;
        };
        tracing::info!(lease = %self.key, "took the lease");
        telemetry::bridge().leading(self.role, true);
        let keep = async move {
            loop {
                let deadline = renewed + RENEW_DEADLINE;
                let renewal = async {
                    sleep(RETRY).await;
                    (Instant::now(), self.claim(&forced).await)
                };
                match timeout_at(deadline, renewal).await {
                    Ok((began, Ok(true))) if began < deadline => renewed = began,
                    Ok((_, Err(error))) => tracing::warn!(lease = %self.key, %error, "cannot renew the lease"),
                    Ok(_) | Err(_) => return,
                }
            }
        };
        (keep, receiver)
    }

    /// Takes or renews the lease, unless another holds it.
    async fn claim(&mut self, forced: &mpsc::UnboundedSender<String>) -> Result<bool, Error> {
        let Context { cluster, identity, .. } = self.context;
        let stored = cluster.get(&self.key).await?;
        let (method, path) =
            if stored.is_some() { (Method::PUT, self.key.path()) } else { (Method::POST, self.key.collection()) };
        let mut lease = stored.unwrap_or_else(|| json!({"metadata": {"name": self.key.name.as_str()}}));
        if lease["spec"] != self.seen.0 {
            self.seen = (lease["spec"].clone(), Instant::now());
        }
        let (spec, now) = (&self.seen.0, micro_time());
        let holder = spec["holderIdentity"].text();
        if holder != identity {
            if !holder.is_empty() && self.seen.1.elapsed() < DURATION {
                return Ok(false);
            }
            let transitions = spec["leaseTransitions"].as_u64().map_or(0, |count| count + 1);
            lease["spec"] = json!({"holderIdentity": identity, "acquireTime": now, "leaseTransitions": transitions});
        }
        (lease["spec"]["renewTime"], lease["spec"]["leaseDurationSeconds"]) = (now.into(), DURATION.as_secs().into());
        let asked = lease.annotation(FORCE).map(str::to_owned);
        retain(lease.pointer_mut("/metadata/annotations"), |key| key != FORCE);
        match cluster.send(method, &path, JSON, &lease).await {
            Err(error) if error.is(StatusCode::CONFLICT) && holder != identity => return Ok(false),
            written => written?,
        };
        asked.map(|asked| forced.send(asked));
        Ok(true)
    }

    /// Lets another bridge take over at once. If this fails, the lease runs out.
    pub async fn release(self) {
        let Context { cluster, identity, recorder, .. } = self.context;
        let release = async {
            let mut lease = cluster.get(&self.key).await.ok()??;
            (lease["spec"]["holderIdentity"] == *identity).then_some(())?;
            lease["spec"]["holderIdentity"] = "".into();
            cluster.send(Method::PUT, &self.key.path(), JSON, &lease).await.ok()
        };
        if recorder.is_some() {
            let _ = timeout(RETRY, release).await;
        }
    }
}

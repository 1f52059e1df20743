//! Joins Berth to a Kubernetes API server, as OCM's placement controller or as a scheduler of pods.
//!
//! The bridge is a client of both sides, and stores nothing. Each role is one `controller`:
//!
//! ```text
//! API server ── watch ──▶ cache ── statements ──▶ mirror ── Apply ──▶ Berth
//!      ▲                    │                                           │
//!      └──── write ◀── next step ◀────────── decisions ◀──── watch ─────┘
//! ```
//!
//! What to state and what to write next are pure functions of the cache and a decision, in `placements` and `pods`. So a
//! bridge that starts afresh takes up where any other stopped.

mod cache;
mod cluster;
mod controller;
mod events;
mod gate;
mod json;
mod lease;
mod mirror;
mod placements;
mod pods;
mod progress;
mod queue;
mod resource;
mod role;
mod shadow;
mod statement;
mod webhook;
mod write;

use std::{convert::Infallible, path::PathBuf, time::Duration};

use futures_util::future::{OptionFuture, try_join};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tonic::Status;

pub use self::webhook::Config as Webhook;
use self::{
    cluster::Cluster, events::Recorder, lease::Lease, placements::Placements, pods::Pods, progress::Progress,
    role::Role,
};
use crate::{telemetry, v1::Client};

/// Between attempts at anything that failed as a whole.
const PAUSE: Duration = Duration::from_secs(1);
const PROBE_INTERVAL: Duration = Duration::from_secs(5);

pub struct Config {
    pub berth: Client,
    /// Without it: `KUBECONFIG`, `~/.kube/config`, or the pod's service account.
    pub kubeconfig: Option<PathBuf>,
    pub placements: bool,
    pub pods: bool,
    pub scheduler_name: String,
    pub webhook: Option<Webhook>,
    pub shadow: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Trying again would not help.
    #[error("{0}")]
    Fatal(String),
    #[error("the API server: {0}")]
    Cluster(#[from] cluster::Error),
    #[error("Berth: {}", .0.message())]
    Berth(#[from] Status),
    /// Berth no longer has what it was told.
    #[error("{0}")]
    Diverged(String),
}

/// What the roles share.
struct Context {
    berth: Client,
    cluster: Cluster,
    /// The UID of the namespace `kube-system`, which marks what is mirrored as this cluster's.
    cluster_id: String,
    /// This process, among the bridges of one cluster.
    identity: String,
    scheduler_name: String,
    /// `None` in shadow, where nothing is written to the cluster.
    recorder: Option<Recorder>,
    progress: Progress,
}

/// Runs until `stop`, through any outage of either side.
pub async fn run(config: Config, stop: CancellationToken) -> Result<(), Error> {
    let Config { berth, kubeconfig, placements, pods, scheduler_name, webhook, shadow } = config;
    let cluster = Cluster::connect(kubeconfig.as_deref()).await?;
    let webhook = OptionFuture::from(webhook.map(webhook::Listener::bind)).await.transpose()?;
    let roles = async {
        let Some(cluster_id) = stop.run_until_cancelled(persevere(async || Ok(cluster.id().await?))).await else {
            return Ok(());
        };
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "berth".into());
        let identity = format!("{host:.100}_{:08x}", rand::random::<u32>());
        let context = Context {
            berth: berth.clone(),
            cluster: cluster.clone(),
            cluster_id: cluster_id?,
            recorder: (!shadow).then(|| Recorder::start(cluster.clone(), &scheduler_name, &identity)),
            identity,
            scheduler_name: scheduler_name.clone(),
            progress: Progress::default(),
        };
        let serving = webhook.map(|listener| listener.serve(&context));
        let leading = async {
            // Even taking a lease is a write, so both roles make sure of their Berth before either begins.
            let check = async || {
                OptionFuture::from(placements.then(|| mirror::check_owner::<Placements>(&context)))
                    .await
                    .transpose()?;
                OptionFuture::from(pods.then(|| mirror::check_owner::<Pods>(&context))).await.transpose().map(drop)
            };
            stop.run_until_cancelled(persevere(check)).await.transpose()?;
            try_join(play::<Placements>(placements, &context, &stop), play::<Pods>(pods, &context, &stop))
                .await
                .map(drop)
        };
        tokio::select! {
            ended = leading => ended,
            Some(never) = OptionFuture::from(serving) => match never {},
        }
    };
    tokio::select! {
        ended = roles => ended,
        never = probe(&berth, &cluster) => match never {},
    }
}

/// Runs a role's controller whenever this bridge holds its lease, or in shadow always.
async fn play<R: Role>(is_on: bool, context: &Context, stop: &CancellationToken) -> Result<(), Error> {
    if !is_on {
        return Ok(());
    }
    let mut syncing = Some(context.progress.syncing());
    let mut lease = Lease::new(context, R::NAME);
    let playing = async {
        loop {
            let term = OptionFuture::from(context.recorder.is_some().then(|| lease.acquire(|| syncing = None))).await;
            let (kept, mut forced) = term.unzip();
            let leading = persevere(async || controller::run::<R>(context, syncing.take(), forced.as_mut()).await);
            // Biased, so that a process that was frozen learns that its term is over before it does anything else.
            tokio::select! {
                biased;
                Some(()) = OptionFuture::from(kept) => tracing::warn!(role = R::NAME, "lost the lease"),
                ended = leading => return ended.map(|never: Infallible| match never {}),
            }
        }
    };
    let ended = stop.run_until_cancelled(playing).await.unwrap_or(Ok(()));
    lease.release().await;
    ended
}

/// Tries until it works, or fails in a way that no retry can mend.
async fn persevere<T>(mut attempt: impl AsyncFnMut() -> Result<T, Error>) -> Result<T, Error> {
    let mut pause = PAUSE;
    loop {
        let began = tokio::time::Instant::now();
        match attempt().await {
            Err(error @ (Error::Cluster(_) | Error::Berth(_) | Error::Diverged(_))) => {
                tracing::warn!(%error, "starting again")
            }
            done => return done,
        }
        // Each attempt may list the whole cluster, so those that keep failing at once come ever less often.
        pause = if began.elapsed() > 2 * pause { PAUSE } else { (2 * pause).min(16 * PAUSE) };
        sleep(pause).await;
    }
}

/// The bridge is ready while it reaches both sides.
async fn probe(berth: &Client, cluster: &Cluster) -> Infallible {
    loop {
        let (berth, cluster) = tokio::join!(berth.is_serving(""), cluster.is_reachable());
        let berth = berth.unwrap_or(false);
        telemetry::bridge().reachable("berth", berth);
        telemetry::bridge().reachable("cluster", cluster);
        telemetry::set_ready(berth && cluster);
        sleep(PROBE_INTERVAL).await;
    }
}

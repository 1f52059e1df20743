use std::{net::SocketAddr, path::PathBuf};

use clap::ArgGroup;
use tokio_util::sync::CancellationToken;

use super::serve::{Observing, stop_signal};
use crate::bridge::{self, Config, Webhook};
use crate::cli::Error;
use crate::cli::connection::Connection;
use crate::model::check_namespace;

const EXAMPLES: &str = "Examples:
  berth bridge --placements --shadow                          compare Berth with OCM's controller, and write nothing
  berth bridge --placements                                   take that controller's place
  berth bridge --pods --shadow --scheduler-name default-scheduler
  berth bridge --pods                                         schedule the pods that have schedulerName: berth";

/// Decide a hub's placements, or a cluster's pods, through its API server
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(ArgGroup::new("role").args(["placements", "pods"]).required(true).multiple(true)))]
pub struct Bridge {
    /// The cluster's kubeconfig [default: KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Be the placement controller of an Open Cluster Management hub
    #[arg(long)]
    placements: bool,
    /// Be a scheduler of pods
    #[arg(long)]
    pods: bool,
    /// The schedulerName of the pods to schedule. It also names the leases
    #[arg(long, value_name = "NAME", default_value = "berth", value_parser = scheduler_name)]
    scheduler_name: String,
    /// Write nothing to the cluster, and print where Berth disagrees with what decides there now
    #[arg(long)]
    shadow: bool,
    /// Serve the admission webhook on this address
    #[arg(long, value_name = "ADDR", requires_all = ["pods", "webhook_cert", "webhook_key"], conflicts_with = "shadow")]
    webhook_listen: Option<SocketAddr>,
    /// The webhook's certificate chain (PEM). A renewed one is read with no restart
    #[arg(long, value_name = "FILE", requires = "webhook_listen")]
    webhook_cert: Option<PathBuf>,
    /// Its private key (PEM)
    #[arg(long, value_name = "FILE", requires = "webhook_listen")]
    webhook_key: Option<PathBuf>,
    #[command(flatten)]
    observing: Observing,
    #[command(flatten)]
    connection: Connection,
}

impl Bridge {
    pub async fn run(self) -> Result<(), Error> {
        let Self { kubeconfig, placements, pods, scheduler_name, shadow, connection, .. } = self;
        let signal = stop_signal()?;
        let telemetry = self.observing.start().await?;
        let berth = connection.builder(&connection.servers)?.build()?;
        let files = self.webhook_cert.zip(self.webhook_key);
        let webhook =
            self.webhook_listen.zip(files).map(|(listen, (certificate, key))| Webhook { listen, certificate, key });

        let stop = CancellationToken::new();
        let stopper = stop.clone();
        tokio::spawn(async move {
            signal.await;
            stopper.cancel();
        });
        let ended =
            bridge::run(Config { berth, kubeconfig, placements, pods, scheduler_name, webhook, shadow }, stop).await;
        telemetry.shutdown().await;
        ended.map_err(Error::failed)
    }
}

/// An Event's `reportingController` and a lease's name must take it.
fn scheduler_name(text: &str) -> Result<String, String> {
    text.split('.').try_for_each(check_namespace).map(|()| text.to_owned()).map_err(|refusal| refusal.message)
}

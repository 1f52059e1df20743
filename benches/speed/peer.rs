//! The real kube-scheduler, API server and etcd, run by `benches/peer`.

use std::{collections::BTreeMap, process::Stdio};

use rustix::process::{Signal, kill_process};
use serde::Deserialize;
use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
};

use crate::{Options, Result, process::Pid, server::Berth};

const DRIVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peer/bench_kube_scheduler.py");

pub enum Setup<'a> {
    EveryNode,
    DefaultSample,
    /// The default sample too.
    Spread,
    /// No kube-scheduler, but a bridge to this server.
    Bridge(&'a Berth),
}

#[derive(Deserialize)]
pub struct Run {
    pub version: String,
    pub bound: usize,
    pub pods_per_second: f64,
    peak_rss_mib: BTreeMap<String, f64>,
}

impl Run {
    pub fn peak_bytes(&self) -> f64 {
        self.peak_rss_mib.values().sum::<f64>() * 1024.0 * 1024.0
    }
}

pub async fn run(options: &Options, nodes: usize, pods: usize, setup: Setup<'_>) -> Result<Run> {
    let mut command = Command::new("python3");
    command.args(["-B", DRIVER, &format!("--nodes={nodes}"), &format!("--pods={pods}")]);
    command.arg(format!("--seconds={}", options.peer_seconds));
    match setup {
        Setup::EveryNode => command.arg("--score-all"),
        Setup::DefaultSample => &mut command,
        Setup::Spread => command.arg("--spread"),
        Setup::Bridge(berth) => command.arg("--bridge").arg(&options.berth).arg(berth.address()),
    };
    if let Some(folder) = &options.peer_bin {
        command.arg("--bin").arg(folder);
    }
    let mut driver = Driver(command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?);
    eprintln!("  peer: pid {}", Pid::of(&driver.0)?.0);

    let mut json = String::new();
    driver.0.stdout.take().ok_or("no standard output")?.read_to_string(&mut json).await?;
    ensure!(driver.0.wait().await?.success(), "kube-scheduler did not run: see --peer-bin and --no-peer");
    Ok(serde_json::from_str(&json)?)
}

/// Asked to stop when dropped. If it were killed, it could not end the control plane that it started.
struct Driver(Child);

impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(pid) = Pid::of(&self.0).ok().and_then(|pid| rustix::process::Pid::from_raw(pid.0)) {
            kill_process(pid, Signal::TERM).ok();
        }
    }
}

//! One `berth bridge` process.

use std::{
    fs,
    process::{Command, Stdio},
    thread,
};

use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::Plane;
use crate::support::{Berth, Port, Process, Signal, command, eventually};

/// A failing test prints the end of its log.
pub struct Bridge {
    pub process: Process,
    metrics: Port,
    stdout: NamedTempFile,
    log: NamedTempFile,
}

impl Bridge {
    pub fn command(plane: &Plane, berth: &Berth, args: &[&str]) -> Command {
        let mut command = command();
        command.args(["bridge", "--server", &berth.url(), "--kubeconfig"]).arg(&plane.kubeconfig).args(args);
        command.env_remove("HTTPS_PROXY").env_remove("https_proxy");
        command
    }

    /// Returns once it has synced.
    pub async fn start(plane: &Plane, berth: &Berth, args: &[&str]) -> Self {
        let bridge = Self::spawn(Self::command(plane, berth, args), Port::reserve());
        bridge.syncs(1).await;
        bridge
    }

    pub fn spawn(mut command: Command, metrics: Port) -> Self {
        let (stdout, log) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.env("BERTH_METRICS_LISTEN", metrics.address().to_string());
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(log.reopen().unwrap());
        Self { process: Process::spawn(&mut command), metrics, stdout, log }
    }

    pub async fn stop(mut self) {
        self.process.signal(Signal::TERM);
        assert_eq!(self.process.wait().await.code(), Some(0));
    }

    /// The lines of standard output with this `event`. No line may be anything but JSON.
    pub fn printed(&self, event: &str) -> Vec<Value> {
        let output = fs::read_to_string(&self.stdout).unwrap();
        let lines = output.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str::<Value>(line).unwrap()).filter(|line| line["event"] == event).collect()
    }

    /// Waits until it has finished at least this many full syncs.
    pub async fn syncs(&self, count: usize) {
        eventually(async || ("syncs", self.printed("synced").len().min(count)), ("syncs", count)).await;
    }

    /// The whole answer, with its head. Empty until the bridge listens.
    pub async fn fetch(&self, path: &str) -> String {
        let mut answer = String::new();
        if let Ok(mut connection) = TcpStream::connect(self.metrics.address()).await {
            connection.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
            connection.read_to_string(&mut answer).await.unwrap();
        }
        answer
    }

    /// The sum of the series of `berth_bridge_NAME` that have all these label values, if there is one.
    pub async fn metric(&self, name: &str, values: &[&str]) -> Option<u64> {
        let (page, name) = (self.fetch("/metrics").await, format!("berth_bridge_{name}"));
        let is_wanted = |series: &str| {
            series.split('{').next() == Some(name.as_str())
                && values.iter().all(|value| series.contains(&format!("\"{value}\"")))
        };
        let samples = page.lines().filter_map(|line| line.rsplit_once(' ')).filter(|(series, _)| is_wanted(series));
        samples.map(|(_, value)| value.parse::<u64>().unwrap()).reduce(|sum, value| sum + value)
    }

    pub async fn reports(&self, name: &str, values: &[&str], want: u64) {
        eventually(async || (name, self.metric(name, values).await), (name, Some(want))).await;
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        if thread::panicking() {
            let log = fs::read_to_string(&self.log).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- bridge {}\n{}", self.process.id(), lines[lines.len().saturating_sub(20)..].join("\n"));
        }
    }
}

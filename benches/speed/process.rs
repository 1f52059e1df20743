//! Servers as child processes, and what Linux says that a process uses.

use std::{fs, process::Stdio, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};
use tonic::transport::{Channel, Endpoint};

use crate::Result;

/// Killed when dropped.
pub struct Process {
    child: Child,
    pub pid: Pid,
    pub endpoint: Endpoint,
}

impl Process {
    /// Starts a server and waits until it prints where it listens.
    pub async fn start(name: &str, command: &mut Command) -> Result<Self> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().map_err(|error| format!("cannot start {name}: {error}"))?;
        let pid = Pid::of(&child)?;
        eprintln!("  {name}: pid {}", pid.0);

        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().ok_or("no standard output")?).read_line(&mut line).await?;
        let (_, address) = line.split_once("listening on ").ok_or_else(|| format!("{name} did not start"))?;
        Ok(Self { child, pid, endpoint: format!("http://{}", address.trim()).parse()? })
    }

    pub async fn connect(&self, connections: usize) -> Result<Vec<Channel>> {
        let mut channels = Vec::new();
        for _ in 0..connections {
            channels.push(self.endpoint.connect().await?);
        }
        Ok(channels)
    }

    pub async fn kill(&mut self) -> Result<()> {
        Ok(self.child.kill().await?)
    }
}

#[derive(Clone, Copy)]
pub struct Pid(pub i32);

impl Pid {
    pub fn of(child: &Child) -> Result<Self> {
        Ok(Self(child.id().ok_or("the process has ended")?.try_into()?))
    }

    pub fn parent(self) -> Result<Self> {
        Ok(Self(self.field("status", "PPid:")?.try_into()?))
    }

    pub fn peak_bytes(self) -> Result<f64> {
        Ok(self.field("status", "VmHWM:")? as f64 * 1024.0)
    }

    /// Brings the peak down to what is resident now. See proc_pid_clear_refs(5).
    pub fn reset_peak(self) -> Result<()> {
        Ok(fs::write(format!("/proc/{}/clear_refs", self.0), "5")?)
    }

    pub fn proportional_bytes(self) -> Result<f64> {
        Ok(self.field("smaps_rollup", "Pss:")? as f64 * 1024.0)
    }

    /// User and system time, with that of the children that have ended.
    pub fn cpu_time(self) -> Result<Duration> {
        const TICK: Duration = Duration::from_millis(10);
        let stat = self.read("stat")?;
        let (_, after_name) = stat.rsplit_once(')').ok_or("unreadable process statistics")?;
        // utime, stime, cutime and cstime of proc_pid_stat(5).
        after_name.split_whitespace().skip(11).take(4).map(|ticks| Ok(TICK * ticks.parse()?)).sum()
    }

    fn field(self, file: &str, label: &str) -> Result<u64> {
        let text = self.read(file)?;
        let value = text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
        Ok(value.ok_or_else(|| format!("no {label} for process {}", self.0))?.parse()?)
    }

    fn read(self, file: &str) -> Result<String> {
        let path = format!("/proc/{}/{file}", self.0);
        Ok(fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?)
    }
}

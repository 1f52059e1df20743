//! Child processes that cannot outlive their test, and ports that stay theirs.

use std::{
    net::{Ipv4Addr, SocketAddr},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{net::TcpSocket, process::ChildStdout};

use super::eventually;

/// A child that ends when this is dropped, or when the test binary is killed and nothing is dropped.
pub struct Process {
    child: Child,
    fatal: Signal,
    /// A shell that waits for its input to close, which only the death of the test binary brings about.
    reaper: Child,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with_fatal_signal(command, Signal::KILL)
    }

    pub fn spawn_with_fatal_signal(command: &mut Command, fatal: Signal) -> Self {
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        let reaper = Command::new("sh")
            .arg("-c")
            .arg(format!("read -r _; kill -{} {}", fatal.as_raw(), child.id()))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        Self { child, fatal, reaper }
    }

    /// The output of a child that was spawned with `Stdio::piped()`.
    pub fn stdout(&mut self) -> ChildStdout {
        ChildStdout::from_std(self.child.stdout.take().expect("the output is piped")).unwrap()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// How the process ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().unwrap()?;
        // The id is free for reuse now, so nothing may signal it.
        self.reaper.kill().unwrap();
        self.reaper.wait().unwrap();
        Some(status)
    }

    pub async fn wait(&mut self) -> ExitStatus {
        eventually(async || self.status().is_some(), true).await;
        self.status().unwrap()
    }

    /// Returns once the process is gone.
    pub fn kill(&mut self) {
        if self.status().is_none() {
            self.signal(self.fatal);
            self.child.wait().unwrap();
            self.status();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A loopback port that the system gives to nobody else, even while its server is down.
///
/// The socket is bound but never listens, so a server that sets `SO_REUSEADDR` can take the port.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind((Ipv4Addr::UNSPECIFIED, 0).into()).unwrap();
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.0.local_addr().unwrap().port()).into()
    }
}

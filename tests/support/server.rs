//! One `berth serve` process.

use std::{
    fs,
    net::SocketAddr,
    process::{Command, ExitStatus, Stdio},
    thread,
};

use berth::client::Client;
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader};
use tonic::transport::{Channel, Endpoint};

use super::{Output, PATIENCE, Port, Process, Signal, Store, cli, command, patiently};

/// A running server. A failing test prints the end of its log.
pub struct Berth {
    // First, so that it is dropped before its store.
    process: Process,
    command: Command,
    client: Client,
    port: Port,
    log: NamedTempFile,
    store: Store,
}

impl Berth {
    /// A server on a store of its own: SQLite, unless `TESTS_ON_POSTGRES` is set.
    pub async fn start() -> Self {
        let postgres = std::env::var_os("TESTS_ON_POSTGRES").and_then(|_| Store::postgres());
        Self::on(&postgres.unwrap_or_else(Store::sqlite)).await
    }

    /// Servers on the same Postgres store are replicas.
    pub async fn on(store: &Store) -> Self {
        Self::with(store, &[], &[]).await
    }

    /// With more arguments and environment for `berth serve`.
    pub async fn with(store: &Store, args: &[&str], env: &[(&str, &str)]) -> Self {
        let (port, log) = (Port::reserve(), NamedTempFile::new().unwrap());
        let mut command = command();
        command.arg("serve").args(store.args()).args(args);
        command.env("BERTH_LISTEN", port.address().to_string()).envs(env.iter().copied());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log.reopen().unwrap());

        let client = Client::builder([format!("http://{}", port.address())]).timeout(PATIENCE).build().unwrap();
        let process = Process::spawn(&mut command);
        let mut berth = Self { process, command, client, port, log, store: store.clone() };
        berth.ready().await;
        berth
    }

    async fn ready(&mut self) {
        let mut lines = BufReader::new(self.process.stdout()).lines();
        let line = patiently("the server to start", lines.next_line()).await.unwrap();
        let line = line.expect("the server exited");
        assert!(line.starts_with("berth: listening on "), "the server said {line:?}");
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// A connection for the generated clients, which neither retry nor resume.
    pub fn channel(&self) -> Channel {
        Endpoint::from_shared(self.url()).unwrap().connect_lazy()
    }

    /// It stays the same across restarts.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address())
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// All that the server has written to standard error, across restarts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills the server if it still runs, and starts it again.
    pub async fn restart(&mut self) {
        self.kill();
        self.process = Process::spawn(&mut self.command);
        self.ready().await;
    }

    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Waits for the server to exit.
    pub async fn wait(&mut self) -> ExitStatus {
        self.process.wait().await
    }

    /// Runs `berth ARGS` against this server.
    pub async fn run(&self, args: &[&str], stdin: &str) -> Output {
        cli(&[args, &["--server", &self.url()]].concat(), stdin).await
    }
}

impl Drop for Berth {
    fn drop(&mut self) {
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- berth at {}\n{}", self.address(), lines[lines.len().saturating_sub(20)..].join("\n"));
        }
    }
}

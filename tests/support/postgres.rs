//! A Postgres server of one test's own, to stop, crash, restore and promote.

use std::{
    fs::{self, File},
    net::SocketAddr,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use rustix::process::geteuid;
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

use super::{Port, Process, Signal, Store, eventually, finish, program};

/// Postgres refuses to run as root.
const NOBODY: u32 = 65534;

pub struct OwnPostgres {
    // First, so that it is dropped before its folder.
    process: Option<Process>,
    programs: PathBuf,
    folder: TempDir,
    port: Port,
}

impl OwnPostgres {
    /// Skips the test if Postgres is not installed.
    pub async fn start() -> Option<Self> {
        let mut postgres = Self::without_data()?;
        postgres.run("initdb", &["-D", "data", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"], "").await;
        postgres.restart().await;
        Some(postgres)
    }

    /// A streaming standby of the server at this address.
    pub async fn standby_of(primary: SocketAddr) -> Option<Self> {
        let mut postgres = Self::without_data()?;
        postgres.follow(primary).await;
        Some(postgres)
    }

    fn without_data() -> Option<Self> {
        let (programs, folder) = (programs()?, TempDir::new().unwrap());
        if geteuid().is_root() {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Some(Self { process: None, programs, folder, port: Port::reserve() })
    }

    /// Throws its data away, and comes back on the same port as a streaming standby of the server at this address.
    pub async fn follow(&mut self, primary: SocketAddr) {
        self.crash();
        self.run("/bin/rm", &["-rf", "data"], "").await;
        let source = format!("postgres://postgres@{primary}/");
        let options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"];
        self.run("pg_basebackup", &[["-D", "data", "-d", &source], options].concat(), "").await;
        self.restart().await;
    }

    /// Returns once the standby has become a primary.
    pub async fn promote(&self) {
        self.run("pg_ctl", &["promote", "-D", "data"], "").await;
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn store(&self) -> Store {
        Store::Postgres { url: self.url(), lease: None }
    }

    fn url(&self) -> String {
        format!("postgres://postgres@{}/postgres", self.port.address())
    }

    /// Shuts down cleanly, ending every session.
    pub async fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.signal(Signal::INT);
            process.wait().await;
        }
    }

    /// Quits with no checkpoint and no flush, so that the next start must recover.
    pub fn crash(&mut self) {
        self.process = None;
    }

    /// Stops the server if it still runs, and starts it on the same port.
    pub async fn restart(&mut self) {
        self.stop().await;
        let log = File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.port.address().port().to_string()]);
        // With a slow WAL writer, a crash really loses any commit that did not wait for its flush.
        command.args(["-c", "wal_writer_delay=10s"]).stderr(log);
        // A backend that is ended while it waits for a standby can fall back to prompting on its standard streams.
        command.stdin(Stdio::null()).stdout(Stdio::null());
        self.process = Some(Process::spawn_with_fatal_signal(&mut command, Signal::QUIT));

        // Not over TLS, which a test may have broken on purpose.
        let url = format!("{}?sslmode=disable", self.url());
        eventually(async || PgConnection::connect(&url).await.map(drop).map_err(|error| error.to_string()), Ok(()))
            .await;
    }

    /// Restarts with TLS on. Both are PEM.
    pub async fn serve_tls(&mut self, certificate: &str, key: &str) {
        let write = "umask 077 && cat >>\"data/$0\"";
        for (file, text) in [("server.crt", certificate), ("server.key", key), ("postgresql.conf", "ssl = on\n")] {
            self.run("/bin/sh", &["-c", write, file], text).await;
        }
        self.restart().await;
    }

    /// A backup, as SQL.
    pub async fn dump(&self) -> String {
        self.run("pg_dump", &["--clean", "--if-exists", &self.url()], "").await
    }

    /// Puts a backup in place of the tables, as `docs/operations.md` says to. Gives the rows that it selects.
    pub async fn restore(&self, dump: &str) -> String {
        self.run("psql", &["-XqAt", "--set=ON_ERROR_STOP=1", &self.url()], dump).await
    }

    async fn run(&self, program: &str, args: &[&str], stdin: &str) -> String {
        let mut command = self.command(program);
        command.args(args);
        finish(command, stdin).await.success()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(&self.folder);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

/// The folder of the server's programs, which Debian keeps out of `PATH`.
fn programs() -> Option<PathBuf> {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = debian.map(|version| version.path().join("bin/initdb")).filter(|path| path.is_file()).max();
    newest.or_else(|| program("initdb"))?.parent().map(Path::to_owned)
}

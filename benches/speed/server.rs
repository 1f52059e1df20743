//! `berth serve`, with its default settings.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::process::Command;

use crate::{Result, api::Api, load::CONNECTIONS, postgres::Database, process::Process};

pub struct Berth {
    pub api: Api,
    pub process: Process,
    pub database: Arc<Database>,
    binary: PathBuf,
}

impl Berth {
    pub async fn start(binary: &Path, database: Arc<Database>) -> Result<Self> {
        let mut command = Command::new(binary);
        command.args(["serve", "--listen", "127.0.0.1:0"]).env("DATABASE_URL", &database.url).env("RUST_LOG", "warn");
        let process = Process::start("berth", &mut command).await?;
        let api = Api::new(process.connect(CONNECTIONS).await?);
        Ok(Self { api, process, database, binary: binary.into() })
    }

    /// Another server on the same database.
    pub async fn replica(&self) -> Result<Self> {
        Self::start(&self.binary, self.database.clone()).await
    }

    pub fn address(&self) -> String {
        self.process.endpoint.uri().to_string().trim_end_matches('/').into()
    }

    pub async fn apply_file(&self, file: &Path) -> Result<()> {
        let mut command = Command::new(&self.binary);
        let output = command.args(["apply", "--server", &self.address(), "-f"]).arg(file).output().await?;
        ensure!(output.status.success(), "berth apply failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    /// Connections of their own, so that a watcher or a reader does not queue behind the callers.
    pub async fn connect(&self, connections: usize) -> Result<Api> {
        Ok(Api::new(self.process.connect(connections).await?))
    }
}

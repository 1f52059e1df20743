use std::net::SocketAddr;

use tokio::signal::unix::{SignalKind, signal};

use crate::cli::{Error, output};
use crate::server::{Config, Server, open_files};
use crate::telemetry::{self, Telemetry};

const EXAMPLES: &str = "Examples:
  berth serve                                              one process, with its state in SQLite
  berth serve --http-listen 127.0.0.1:8080                 with the console
  DATABASE_URL=postgres://berth@db/berth berth serve       one of any number of equal replicas";

/// Run a server
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Serve {
    #[command(flatten)]
    config: Config,
    #[command(flatten)]
    observing: Observing,
}

/// The flags of a process that runs for long.
#[derive(clap::Args)]
pub struct Observing {
    /// How to write logs, which go to standard error
    #[arg(long, value_enum, value_name = "FORMAT", env = "BERTH_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// Serve Prometheus metrics, /healthz and /readyz on this address
    #[arg(long, value_name = "ADDR", env = "BERTH_METRICS_LISTEN")]
    metrics_listen: Option<SocketAddr>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Observing {
    pub async fn start(&self) -> Result<Telemetry, Error> {
        let Self { log_format, metrics_listen } = *self;
        telemetry::init(telemetry::Options { json_logs: log_format == LogFormat::Json, metrics_listen })
            .await
            .map_err(Error::failed)
    }
}

impl Serve {
    pub async fn run(self) -> Result<(), Error> {
        let mut stop = Box::pin(stop_signal()?);
        let telemetry = self.observing.start().await?;
        open_files::raise_limit();
        let server = tokio::select! {
            server = Server::start(self.config) => server.map_err(Error::failed)?,
            () = &mut stop => return Ok(()),
        };
        // A server serves whether or not anyone reads this.
        let _ = output::print(&format!("berth: listening on {}\n", server.address()));
        if let Some(address) = server.http_address() {
            let _ = output::print(&format!("berth: serving HTTP on {address}\n"));
        }
        server.run_until(stop).await;
        telemetry.shutdown().await;
        Ok(())
    }
}

/// Ends at SIGTERM or SIGINT. It listens from this call on, so that none is lost while the server starts.
pub fn stop_signal() -> Result<impl Future<Output = ()>, Error> {
    let listen = |kind| signal(kind).map_err(Error::because("cannot listen for signals"));
    let mut terminate = listen(SignalKind::terminate())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

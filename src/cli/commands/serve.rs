use std::net::SocketAddr;

use tokio::signal::unix::{SignalKind, signal};

use crate::cli::{Error, output};
use crate::server::{Config, Server, open_files};
use crate::telemetry;

const EXAMPLES: &str = "Examples:
  berth serve                                              one process, with its state in SQLite
  DATABASE_URL=postgres://berth@db/berth berth serve       one of any number of equal replicas";

/// Run a server
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Serve {
    #[command(flatten)]
    config: Config,
    /// How to write logs, which go to standard error
    #[arg(long, value_enum, value_name = "FORMAT", env = "BERTH_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// Serve Prometheus metrics on this address
    #[arg(long, value_name = "ADDR", env = "BERTH_METRICS_LISTEN")]
    metrics_listen: Option<SocketAddr>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Serve {
    pub async fn run(self) -> Result<(), Error> {
        let mut stop = Box::pin(stop_signal()?);
        let options =
            telemetry::Options { json_logs: self.log_format == LogFormat::Json, metrics_listen: self.metrics_listen };
        let telemetry = telemetry::init(options).await.map_err(Error::failed)?;
        open_files::raise_limit();
        let server = tokio::select! {
            server = Server::start(self.config) => server.map_err(Error::failed)?,
            () = &mut stop => return Ok(()),
        };
        // A server serves whether or not anyone reads this.
        let _ = output::print(&format!("berth: listening on {}\n", server.address()));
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

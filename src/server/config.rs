//! A replica's settings. None of them changes an answer: what does is stored, so that all replicas agree.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use clap::builder::BoolishValueParser;
use jiff::{Span, SpanRelativeTo};

use crate::model::{Quantity, check_subdomain};

const LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 50051);
const DATA_DIR: &str = "berth-data";
const RETENTION: &str = "7d";
const RETENTION_BYTES: &str = "10Gi";

// No `Debug`: the database's URL may hold a password.
#[derive(clap::Args, Clone)]
#[non_exhaustive]
pub struct Config {
    /// The address to serve gRPC on
    #[arg(long, env = "BERTH_LISTEN", value_name = "ADDR", default_value_t = LISTEN)]
    pub listen: SocketAddr,

    /// Also serve HTTP on this address: the console, the Connect protocol, and Argo CD's plugin generator
    #[arg(long, env = "BERTH_HTTP_LISTEN", value_name = "ADDR")]
    pub http_listen: Option<SocketAddr>,

    /// A name by which browsers and programs reach that address. Needed behind a proxy, or with no TLS and no access file
    #[arg(long, env = "BERTH_HTTP_HOST", value_name = "NAME", value_delimiter = ',', value_parser = host)]
    pub http_host: Vec<String>,

    /// The Postgres database that holds the state. Replicas share one
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<String>,

    /// Where the state is kept, in SQLite, when there is no database URL
    #[arg(long, env = "BERTH_DATA_DIR", value_name = "DIR", default_value = DATA_DIR)]
    pub data_dir: PathBuf,

    /// How long the log is kept, for history and for resuming watches
    #[arg(long, env = "BERTH_RETENTION", value_name = "DURATION", default_value = RETENTION, value_parser = duration)]
    pub retention: Duration,

    /// How much of the log is kept at most
    #[arg(long, env = "BERTH_RETENTION_BYTES", value_name = "SIZE", default_value = RETENTION_BYTES, value_parser = size)]
    pub retention_bytes: u64,

    /// The server's certificate chain (PEM), which turns TLS on
    #[arg(long, env = "BERTH_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,

    /// The server's private key (PEM)
    #[arg(long, env = "BERTH_TLS_KEY", hide_env_values = true, value_name = "FILE")]
    pub tls_key: Option<PathBuf>,

    /// The authorities (PEM) that sign client certificates. With no access file, every such client is an admin
    #[arg(long, env = "BERTH_TLS_CLIENT_CA", value_name = "FILE")]
    pub tls_client_ca: Option<PathBuf>,

    /// The callers and their roles (YAML). Changes take effect with no restart
    #[arg(long, env = "BERTH_ACCESS_FILE", value_name = "FILE")]
    pub access_file: Option<PathBuf>,

    /// Allow listening beyond loopback with no authentication
    #[arg(long, env = "BERTH_INSECURE", value_parser = BoolishValueParser::new())]
    pub insecure: bool,
}

impl Default for Config {
    /// The flags' defaults. The environment is not read.
    fn default() -> Self {
        Self {
            listen: LISTEN,
            http_listen: None,
            http_host: Vec::new(),
            database_url: None,
            data_dir: DATA_DIR.into(),
            retention: duration(RETENTION).expect("the default is a duration"),
            retention_bytes: size(RETENTION_BYTES).expect("the default is a size"),
            tls_cert: None,
            tls_key: None,
            tls_client_ca: None,
            access_file: None,
            insecure: false,
        }
    }
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let signed = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let positive = signed.ok().filter(|duration| duration.is_positive());
    positive.map(|duration| duration.unsigned_abs()).ok_or("give a positive duration, such as 7d, 12h or 90s")
}

fn host(text: &str) -> Result<String, &'static str> {
    let name = text.trim().to_ascii_lowercase();
    check_subdomain(&name)
        .map(|()| name)
        .map_err(|_| "give a host's name, such as berth.example.com, with no scheme or port")
}

fn size(text: &str) -> Result<u64, &'static str> {
    let bytes = text.parse::<Quantity>().ok().and_then(|size| u64::try_from(size.nanos() / 1_000_000_000).ok());
    bytes.filter(|&bytes| bytes > 0).ok_or("give a positive number of bytes, such as 10Gi or 500M")
}
